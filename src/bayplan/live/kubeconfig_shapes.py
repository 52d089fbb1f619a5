"""The fields of a kubeconfig. Any of them may be null."""

from typing import Any

import msgspec


class _Shape(msgspec.Struct, rename="kebab", frozen=True):
    def __repr__(self) -> str:
        # A traceback or a log line must not show a token or a key.
        return f"<{type(self).__name__}>"


class Extension(_Shape, frozen=True):
    name: str = ""
    extension: Any = None


class ClusterEntry(_Shape, frozen=True):
    server: str | None = None
    certificate_authority: str | None = None
    certificate_authority_data: str | None = None
    insecure_skip_tls_verify: bool | None = None
    tls_server_name: str | None = None
    proxy_url: str | None = None
    disable_compression: bool | None = None
    extensions: list[Extension] | None = None


class Variable(_Shape, frozen=True):
    name: str
    value: str | None = None


class ExecPlugin(_Shape, rename="camel", frozen=True):
    command: str | None = None
    api_version: str | None = None
    args: list[str] | None = None
    env: list[Variable] | None = None
    install_hint: str | None = None
    provide_cluster_info: bool | None = None
    interactive_mode: str | None = None


class AuthProvider(_Shape, frozen=True):
    name: str = ""
    config: dict[str, str] | None = None


class UserEntry(_Shape, frozen=True):
    token: str | None = None
    token_file: str | None = msgspec.field(default=None, name="tokenFile")
    client_certificate: str | None = None
    client_certificate_data: str | None = None
    client_key: str | None = None
    client_key_data: str | None = None
    username: str | None = None
    password: str | None = None
    exec: ExecPlugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str | None = msgspec.field(default=None, name="as")
    as_uid: str | None = None
    as_groups: list[str] | None = None
    as_user_extra: dict[str, list[str]] | None = None


class ContextEntry(_Shape, frozen=True):
    cluster: str | None = None
    user: str | None = None
    namespace: str | None = None


class Named(_Shape, frozen=True):
    """An item of any of the three lists."""

    name: str = ""
    cluster: ClusterEntry | None = None
    user: UserEntry | None = None
    context: ContextEntry | None = None


class KubeconfigFile(_Shape, frozen=True):
    current_context: str | None = None
    clusters: list[Named] | None = None
    users: list[Named] | None = None
    contexts: list[Named] | None = None
