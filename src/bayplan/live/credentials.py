"""What a request logs in with. Files are read again each time, since they are rotated."""

import base64
import threading
from pathlib import Path
from urllib.parse import quote

from bayplan.live.client_errors import CredentialsError
from bayplan.live.credentials_plugin import Login, run_plugin
from bayplan.live.kubeconfig import Context, pem


class Credentials:
    """Safe to share between threads, which then run an exec plugin once between them."""

    def __init__(self, context: Context, timeout: float) -> None:
        self._context = context
        self._user = context.user
        self._timeout = timeout
        self._from_plugin: Login | None = None
        self._last_token: str | None = None
        self._lock = threading.Lock()

    def current(self) -> Login:
        """As in kubectl, a plugin is run only for a user with no other credentials."""
        user = self._user
        certificate = pem(
            user.client_certificate_data, user.client_certificate, "client-certificate"
        )
        key = pem(user.client_key_data, user.client_key, "client-key")
        whose = f"of user {self._context.user_name!r}"
        if token := self._token():
            origin = f"the token in {user.token_file}" if user.token_file else f"the token {whose}"
            return Login(origin, "Bearer", token, certificate, key)
        if user.username:
            pair = base64.b64encode(f"{user.username}:{user.password or ''}".encode()).decode()
            return Login(f"the password {whose}", "Basic", pair, certificate, key)
        if certificate:
            return Login(f"the client certificate {whose}", certificate=certificate, key=key)
        if user.exec:
            with self._lock:
                if self._from_plugin is None or self._from_plugin.has_expired():
                    self._from_plugin = run_plugin(user.exec, self._context.cluster, self._timeout)
                return self._from_plugin
        return Login(f"a call with no credentials, and context {self._context.name!r} has none")

    def renewed(self, refused: Login) -> Login | None:
        """Other credentials than those that got a 401, if there are any."""
        with self._lock:
            if self._from_plugin is refused:
                self._from_plugin = None
        fresh = self.current()
        return None if fresh == refused else fresh

    def impersonation(self) -> list[tuple[str, str]]:
        user = self._user
        headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
        headers += [("Impersonate-Group", group) for group in user.as_groups or ()]
        for key, values in (user.as_user_extra or {}).items():
            headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
        return [(name, value) for name, value in headers if value]

    def _token(self) -> str | None:
        user = self._user
        if user.token_file:
            return self._token_in(Path(user.token_file))
        if user.token or not user.auth_provider:
            return (user.token or "").strip()
        provider = user.auth_provider
        if provider.name == "oidc" and (token := (provider.config or {}).get("id-token")):
            return token
        raise CredentialsError(
            f"user {self._context.user_name!r} logs in with the auth-provider {provider.name!r}, "
            "which bayplan cannot run. Use the provider's exec plugin."
        )

    def _token_in(self, path: Path) -> str:
        """The last good token bridges the moment in which the file is being replaced."""
        problem = "it is empty"
        try:
            self._last_token = path.read_text("utf-8", "replace").strip() or self._last_token
        except OSError as error:
            problem = str(error.strerror)
        if token := self._last_token or self._user.token:
            return token
        raise CredentialsError(f"cannot read the token file {path}: {problem}")
