"""The way to a cluster: its address, whom to trust, and through which proxy."""

import ipaddress
import os
import re
import ssl
import tempfile
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3.exceptions import InsecureRequestWarning
from urllib3.util import Url, parse_url

from bayplan.live.client_errors import CredentialsError, KubeconfigError
from bayplan.live.credentials_plugin import Login
from bayplan.live.kubeconfig import pem
from bayplan.live.kubeconfig_shapes import ClusterEntry

_IDLE_CONNECTIONS = 8


def server_url(cluster: ClusterEntry) -> Url:
    """Without a user or password, so that it can be shown."""
    url = _parse(cluster.server or "", "https", ("http", "https"), "the kubeconfig's server")
    return Url(url.scheme, None, url.host, url.port, (url.path or "").rstrip("/") or None)


def is_loopback(url: Url) -> bool:
    address = _address(url)
    return address.is_loopback if address else url.host == "localhost"


def proxy_url(cluster: ClusterEntry) -> Url | None:
    """`proxy-url`, or else the environment's proxy, which as in kubectl is never for loopback."""
    server = server_url(cluster)
    text = cluster.proxy_url
    if not text and not is_loopback(server) and not _is_exempt(server):
        text = _variable(f"{server.scheme}_proxy")
    schemes = ("http", "https", "socks5", "socks5h")
    return _parse(text, "http", schemes, "the proxy") if text else None


def open_pools(cluster: ClusterEntry, login: Login) -> urllib3.PoolManager:
    settings: dict[str, Any] = {"maxsize": _IDLE_CONNECTIONS, "retries": False}
    if server_url(cluster).scheme == "https":
        context = _tls_context(cluster, login)
        settings |= {"ssl_context": context, "server_hostname": cluster.tls_server_name or None}
        if cluster.insecure_skip_tls_verify:
            settings["cert_reqs"] = ssl.CERT_NONE
            # The user chose this, and kubectl does not warn of it on every call either.
            host = re.escape((server_url(cluster).host or "").strip("[]"))
            warnings.filterwarnings("ignore", f".*'{host}'", InsecureRequestWarning)
    proxy = proxy_url(cluster)
    if proxy is None:
        return urllib3.PoolManager(**settings)
    address = f"{proxy.host}:{proxy.port}" if proxy.port else proxy.host
    user, _, password = map(unquote, (proxy.auth or "").partition(":"))
    if proxy.scheme in ("http", "https"):
        headers = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}" if user else None)
        return urllib3.ProxyManager(
            f"{proxy.scheme}://{address}", proxy_headers=headers, **settings
        )
    from urllib3.contrib.socks import SOCKSProxyManager

    # kubectl lets the proxy resolve the name, which for a private endpoint only the proxy can.
    return SOCKSProxyManager(f"socks5h://{address}", user or None, password or None, **settings)


def _tls_context(cluster: ClusterEntry, login: Login) -> ssl.SSLContext:
    """Not Python's default one, whose strict checks refuse the CAs of many older clusters."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    authority = pem(
        cluster.certificate_authority_data, cluster.certificate_authority, "certificate-authority"
    )
    if cluster.insecure_skip_tls_verify and authority:
        raise KubeconfigError(
            "the kubeconfig sets both certificate-authority and insecure-skip-tls-verify"
        )
    if cluster.insecure_skip_tls_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority is None:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError) as error:
            message = "the kubeconfig's certificate-authority is not a PEM certificate"
            raise KubeconfigError(message) from error
    if login.certificate:
        _present(context, login.certificate + b"\n" + (login.key or b""))
    return context


def _present(context: ssl.SSLContext, certificate_and_key: bytes) -> None:
    """`ssl` takes a key only from a file. This one's folder is private, and goes at once."""
    try:
        with tempfile.TemporaryDirectory(prefix="bayplan-") as folder:
            path = Path(folder, "client.pem")
            path.write_bytes(certificate_and_key)
            # With no password given, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(path, password="")
    except ssl.SSLError as error:
        message = "the client certificate and key are not a matching, unencrypted PEM pair"
        raise CredentialsError(message) from error
    except OSError as error:
        message = f"a client certificate needs a temporary folder: {error.strerror}"
        raise CredentialsError(message) from error


def _parse(text: str, default_scheme: str, schemes: tuple[str, ...], what: str) -> Url:
    try:
        url = parse_url(text.strip() if "://" in text else f"{default_scheme}://{text.strip()}")
    except ValueError:
        url = Url()
    if not url.host or url.scheme not in schemes:
        # The text is not quoted: a URL may hold a password.
        raise KubeconfigError(f"{what} is not a URL that starts with {' or '.join(schemes)}")
    return url


def _is_exempt(server: Url) -> bool:
    """NO_PROXY as Go reads it. Python's own reading knows no CIDR blocks."""
    host, address = server.host or "", _address(server)
    port = server.port or (443 if server.scheme == "https" else 80)
    for entry in _variable("no_proxy").lower().replace(" ", "").split(","):
        name = entry.removesuffix(f":{port}").removeprefix("*.").removeprefix(".")
        if entry == "*" or (name and f".{host}".endswith(f".{name}")):
            return True
        try:
            if address and address in ipaddress.ip_network(entry, strict=False):
                return True
        except ValueError:
            continue
    return False


def _address(url: Url) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address((url.host or "").strip("[]"))
    except ValueError:
        return None


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name) or ""
