"""What a call to the API server can end in, by what the caller does next. All are ClusterErrors."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from bayplan.model.errors import ClusterError

_LONGEST_QUOTE = 600
_SHORTEST_SECRET = 6
_TOKEN = re.compile(r"k8s-aws-v1\.[\w=-]+|eyJ[\w-]{8,}\.[\w.=-]+|(?<=Bearer )[\w.+/=~-]{16,}")


class KubeconfigError(ClusterError):
    """No cluster is configured, or its configuration cannot be used."""


class CredentialsError(ClusterError):
    """There is nothing to log in with: an exec plugin failed, or a token file is unreadable."""


class UnreachableError(ClusterError):
    """No whole answer came. A write may or may not have been carried out."""


class TlsError(ClusterError):
    """One side does not trust the other's certificate."""


class ApiError(ClusterError):
    """The server answered, and not with success."""

    def __init__(self, message: str, status: int = 0, reply: Mapping[str, Any] | None = None):
        super().__init__(message)
        self.status = status
        self.reply = reply or {}
        """The server's Status object, with its `reason`, `message` and `details`."""
        self.retry_after: float | None = None
        """The seconds that the server asks to be left alone."""


class UnauthorizedError(ApiError):
    """401, even with fresh credentials."""


class ForbiddenError(ApiError):
    """403."""

    permission = ""
    """As `kubectl auth can-i` takes it: `list deployments.apps`."""


class NotFoundError(ApiError):
    """404."""


class ConflictError(ApiError):
    """409: the object has changed, or a precondition does not hold."""


class GoneError(ApiError):
    """410: the resourceVersion or continue token is too old. List again."""


class TooManyRequestsError(ApiError):
    """429: the server is busy, or a disruption budget refuses an eviction."""


_BY_STATUS = {404: NotFoundError, 409: ConflictError, 410: GoneError, 429: TooManyRequestsError}


def refusal(status: int, reply: Mapping[str, Any], call: str, server: str, login: str) -> ApiError:
    """`call` is from `permission`, and `login` says where the credentials came from."""
    said = f": {reply['message']}" if reply.get("message") else ""
    if status == 401:
        message = (
            f"{server} does not accept {login} (401 Unauthorized).\n"
            "The credentials have expired, or are for another cluster. Log in again."
        )
        return UnauthorizedError(message, status, reply)
    if status == 403:
        error = ForbiddenError(f"no permission to {call} (403 Forbidden){said}", status, reply)
        error.permission = call
        return error
    message = f"cannot {call}: {server} answers {status}{said}"
    return _BY_STATUS.get(status, ApiError)(message, status, reply)


def permission(method: str, path: str, watch: bool = False) -> str:
    """What RBAC must allow for a request: `patch nodes/status`, `list jobs.batch`."""
    steps = path.partition("?")[0].strip("/").split("/")
    group, rest = (steps[1:2], steps[3:]) if steps[0] == "apis" else ([], steps[2:])
    if steps[0] not in ("api", "apis") or not rest:
        return f"{method.lower()} {path}"
    scope = ""
    if rest[0] == "namespaces" and len(rest) > 2:
        scope, rest = f" in namespace {rest[1]}", rest[2:]
    reading = "watch" if watch else "get" if len(rest) > 1 else "list"
    verb = {"GET": reading, "POST": "create", "PUT": "update"}.get(method, method.lower())
    resource = "/".join([".".join([rest[0], *group]), *rest[2:3]])
    return f"{verb} {resource}{scope}"


def quotable(text: str, secrets: Iterable[str] = ()) -> str:
    """Another program's words as one short line, with no token and no terminal control in it."""
    for secret in secrets:
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[hidden]")
    line = " ".join(_TOKEN.sub("[hidden]", text).split())
    line = "".join(letter if letter.isprintable() else "?" for letter in line[: _LONGEST_QUOTE + 1])
    return line if len(line) <= _LONGEST_QUOTE else f"{line[:_LONGEST_QUOTE]}..."
