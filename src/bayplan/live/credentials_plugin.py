"""Runs a kubeconfig's exec plugin, such as `aws eks get-token`."""

import base64
import contextlib
import os
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, TextIO

import msgspec

from bayplan.live.client_errors import CredentialsError, quotable
from bayplan.live.kubeconfig import pem
from bayplan.live.kubeconfig_shapes import ClusterEntry, ExecPlugin

_GROUP = "client.authentication.k8s.io"
_VERSIONS = (f"{_GROUP}/v1", f"{_GROUP}/v1beta1")
_EXPIRY_MARGIN = timedelta(seconds=10)
_PATIENCE_WITH_A_PERSON = 6
"""At a terminal, someone may be typing a code or logging in with a browser."""


@dataclass(frozen=True)
class Login:
    origin: str
    """For messages: `the token from aws`."""
    scheme: str = ""
    secret: str = field(default="", repr=False)
    certificate: bytes | None = field(default=None, repr=False)
    key: bytes | None = field(default=None, repr=False)
    expires: datetime | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        # The HTTP library would refuse it too, and quote it.
        if not (self.secret.isascii() and self.secret.isprintable()):
            raise CredentialsError(f"{self.origin} has characters that no token has")

    def has_expired(self) -> bool:
        return self.expires is not None and datetime.now(UTC) + _EXPIRY_MARGIN >= self.expires


class _Status(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str = ""
    status: _Status | None = None


def run_plugin(plugin: ExecPlugin, cluster: ClusterEntry, timeout: float) -> Login:
    if not plugin.command:
        raise CredentialsError("the kubeconfig's exec plugin has no command")
    if plugin.api_version not in _VERSIONS:
        raise CredentialsError(
            f"the exec plugin {plugin.command} is declared as {plugin.api_version!r}, and must be "
            f"{' or '.join(_VERSIONS)}.\nFor EKS: aws eks update-kubeconfig --name CLUSTER"
        )
    interactive = plugin.interactive_mode != "Never" and _is_terminal(sys.stdin)
    if plugin.interactive_mode == "Always" and not interactive:
        raise CredentialsError(
            f"the exec plugin {plugin.command} needs a terminal (interactiveMode: Always)"
        )
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    environment = {
        **os.environ,
        **{variable.name: variable.value or "" for variable in plugin.env or ()},
        "KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode(),
    }
    return _login(plugin, _output(plugin, environment, interactive, timeout))


def _output(
    plugin: ExecPlugin, environment: dict[str, str], interactive: bool, timeout: float
) -> bytes:
    attended = _is_terminal(sys.stderr)
    # A group of its own lets a timeout end the plugin's children too, but takes the terminal away.
    own_group = not (attended or interactive)
    timeout *= 1 if own_group else _PATIENCE_WITH_A_PERSON
    try:
        process = subprocess.Popen(
            [plugin.command or "", *(plugin.args or ())],
            env=environment,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if own_group else None,
            start_new_session=own_group,
        )
    except (OSError, ValueError) as error:
        hint = f"\n{quotable(plugin.install_hint)}" if plugin.install_hint else ""
        cause = getattr(error, "strerror", error)
        message = f"cannot run the exec plugin {plugin.command}: {cause}{hint}"
        raise CredentialsError(message) from error
    with process:
        try:
            output, complaint = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired as error:
            _end(process, own_group)
            message = f"the exec plugin {plugin.command} gave no credentials within {timeout:g} s"
            raise CredentialsError(message + _quoted(error.stderr)) from None
        except BaseException:
            _end(process, own_group)
            raise
    if process.returncode:
        raise CredentialsError(
            f"cannot get credentials: the exec plugin {plugin.command} "
            f"ended with status {process.returncode}{_quoted(complaint)}"
        )
    return output


def _end(process: subprocess.Popen[bytes], own_group: bool) -> None:
    if own_group and sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _quoted(complaint: bytes | None) -> str:
    """The last lines, which is where a traceback or a usage message has the cause."""
    lines = (complaint or b"").decode(errors="replace").strip().splitlines()
    return f": {quotable(' '.join(lines[-3:]))}" if lines else ""


def _login(plugin: ExecPlugin, output: bytes) -> Login:
    who = f"the exec plugin {plugin.command}"
    try:
        reply = msgspec.json.decode(output, type=_ExecCredential)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CredentialsError(f"{who} did not print an ExecCredential: {error}") from None
    if reply.api_version != plugin.api_version:
        raise CredentialsError(
            f"{who} answers as {quotable(reply.api_version)!r}, "
            f"and the kubeconfig declares it as {plugin.api_version}"
        )
    status = reply.status or _Status()
    certificate, key = status.client_certificate_data, status.client_key_data
    if not status.token and not (certificate and key):
        raise CredentialsError(f"{who} gave neither a token nor a certificate with its key")
    expires = status.expiration_timestamp
    return Login(
        f"the credentials from {who}",
        "Bearer",
        (status.token or "").strip(),
        certificate.encode() if certificate else None,
        key.encode() if key else None,
        expires.replace(tzinfo=expires.tzinfo or UTC) if expires else None,
    )


def _cluster_info(cluster: ClusterEntry) -> dict[str, Any]:
    authority = pem(
        cluster.certificate_authority_data, cluster.certificate_authority, "certificate-authority"
    )
    extensions = {item.name: item.extension for item in cluster.extensions or ()}
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": authority and base64.b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": extensions.get(f"{_GROUP}/exec"),
    }
    return {name: value for name, value in info.items() if value}


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and not stream.closed and stream.isatty()
