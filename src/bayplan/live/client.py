"""The one way to a Kubernetes API server: raw paths and plain dicts, over urllib3.

    with connect(context="production") as client:
        nodes = client.list("/api/v1/nodes")
        for event in client.watch("/api/v1/nodes", nodes.resource_version, 300):
            ...

Keyword arguments become query parameters. Every failure is a ClusterError of `client_errors`.
Reads are repeated while the server is busy or drops the connection; writes never are.
"""

import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self
from urllib.parse import urlencode

import msgspec

from bayplan.live.client_errors import ApiError, GoneError, UnreachableError, permission
from bayplan.live.client_transport import DroppedError, Transport
from bayplan.live.kubeconfig import Context, find_context
from bayplan.model.errors import ClusterError, UsageError

Manifest = dict[str, Any]
PatchKind = Literal["merge", "strategic", "json", "apply"]

TIMEOUT_SECONDS = 30.0
PAGE_SIZE = 500
_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
    "apply": "application/apply-patch+yaml",
}
_PASSING_STATUSES = (429, 500, 502, 503, 504)
_PAUSES_SECONDS = (0.1, 0.3, 0.6, 1.0, 2.0)
_LONGEST_PAUSE_SECONDS = 5.0
_TIMEOUTS_PER_REPLY = 4
_LONGEST_TIMEOUT_SECONDS = 86_400


@dataclass(frozen=True)
class Listing:
    items: list[Any]
    """Manifests, each with the apiVersion and kind that the server leaves out of a list."""
    resource_version: str


@dataclass(frozen=True)
class Event:
    type: str
    """ADDED, MODIFIED, DELETED, or BOOKMARK, whose object has nothing but a resourceVersion."""
    object: Manifest

    @property
    def resource_version(self) -> str:
        return str((self.object.get("metadata") or {}).get("resourceVersion", ""))


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str | None = msgspec.field(default=None, name="continue")


class _Page(msgspec.Struct, rename="camel"):
    items: list[Manifest] | None
    api_version: str = ""
    kind: str = ""
    metadata: _ListMetadata = msgspec.field(default_factory=_ListMetadata)


def connect(
    kubeconfig: str | os.PathLike[str] | None = None,
    context: str | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> "Client":
    """Reads the configuration, and calls nothing yet.

    `timeout` is the longest that the server or an exec plugin may stay silent, in seconds.
    """
    if not 0 < timeout <= _LONGEST_TIMEOUT_SECONDS:
        raise UsageError(f"the timeout must be above 0 seconds and at most a day, not {timeout}")
    return Client(find_context(kubeconfig, context), timeout)


class Client:
    """A context manager. Threads may share it."""

    def __init__(self, context: Context, timeout: float) -> None:
        self._transport = Transport(context, timeout)
        self._timeout = timeout
        self.context = context.name
        self.server = self._transport.server
        self.namespace = context.namespace

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """From another thread or a signal handler, this also ends an open watch."""
        self._transport.close()

    def get(self, path: str, **params: object) -> Manifest:
        return self._decode(self._read(path, params), Manifest)  # type: ignore[no-any-return]

    def list(
        self, path: str, *, convert: Callable[[Manifest], Any] | None = None, **params: object
    ) -> Listing:
        """All pages, as of one moment. `convert` shrinks each item as it arrives.

        If a continue token expires the list starts again, and the third time in one piece.
        """
        for _ in range(2):
            try:
                return self._list(path, {"limit": PAGE_SIZE, **params}, convert)
            except GoneError:
                continue
        return self._list(path, {**params, "limit": None}, convert)

    def patch(
        self,
        path: str,
        body: object,
        kind: PatchKind = "merge",
        dry_run: bool = False,
        **params: object,
    ) -> Manifest:
        return self._write("PATCH", path, body, _PATCH_TYPES[kind], dry_run, params)

    def post(self, path: str, body: object, dry_run: bool = False, **params: object) -> Manifest:
        return self._write("POST", path, body, "application/json", dry_run, params)

    def watch(
        self, path: str, resource_version: str, timeout: float = 300, **params: object
    ) -> Iterator[Event]:
        """Changes after `resource_version`, until `timeout` seconds pass or the server ends it.

        The caller then watches again from the last event, and after a GoneError lists again.
        """
        seconds = max(1, math.ceil(timeout))
        query = {
            "watch": True,
            "allowWatchBookmarks": True,
            "resourceVersion": resource_version or None,
            "timeoutSeconds": seconds,
            **params,
        }
        call, patience = permission("GET", path, watch=True), seconds + self._timeout
        transport = self._transport
        try:
            with transport.exchange("GET", _target(path, query), silence=patience) as reply:
                blocks = transport.blocks(reply, patience)
                if reply.status != 200:
                    raise transport.refusal(reply.status, b"".join(blocks), call)
                for line in _lines(blocks):
                    event: Event = self._decode(line, Event)
                    if event.type == "ERROR":
                        raise transport.refusal(event.object.get("code", 500), event.object, call)
                    yield event
        except UnreachableError:
            if not transport.closed:
                raise

    def _list(
        self, path: str, params: dict[str, object], convert: Callable[[Manifest], Any] | None
    ) -> Listing:
        items = []
        tokens: set[str] = set()
        while True:
            page: _Page = self._decode(self._read(path, params), _Page)
            of_type = {"apiVersion": page.api_version, "kind": page.kind.removesuffix("List")}
            for item in page.items or ():
                items.append(convert(of_type | item) if convert else of_type | item)
            token = page.metadata.next_page
            if not token:
                return Listing(items, page.metadata.resource_version)
            if token in tokens:
                raise ClusterError(f"{self.server} gives the same page of {path} again and again")
            tokens.add(token)
            params = {**params, "continue": token, "resourceVersion": None}

    def _read(self, path: str, params: dict[str, object]) -> bytes:
        for pause in _PAUSES_SECONDS:
            try:
                return self._call("GET", path, params)
            except DroppedError:
                time.sleep(pause)
            except ApiError as error:
                if error.status not in _PASSING_STATUSES:
                    raise
                time.sleep(min(error.retry_after or pause, _LONGEST_PAUSE_SECONDS))
        return self._call("GET", path, params)

    def _write(
        self,
        method: str,
        path: str,
        body: object,
        content_type: str,
        dry_run: bool,
        params: dict[str, object],
    ) -> Manifest:
        query = {"fieldManager": "bayplan", "dryRun": "All" if dry_run else None, **params}
        data = self._call(method, path, query, msgspec.json.encode(body), content_type)
        return self._decode(data or b"{}", Manifest)  # type: ignore[no-any-return]

    def _call(
        self,
        method: str,
        path: str,
        params: dict[str, object],
        body: bytes | None = None,
        content_type: str = "",
    ) -> bytes:
        transport, target = self._transport, _target(path, params)
        with transport.exchange(method, target, body, content_type, silence=self._timeout) as reply:
            data = b"".join(transport.blocks(reply, self._timeout * _TIMEOUTS_PER_REPLY))
        if transport.closed:
            raise UnreachableError(f"the connection to {self.server} has been closed")
        if 200 <= reply.status < 300:
            return data
        error = transport.refusal(reply.status, data, permission(method, path))
        wait = reply.headers.get("Retry-After", "")
        error.retry_after = float(wait) if wait.isdecimal() else None
        raise error

    def _decode(self, data: bytes, shape: Any) -> Any:
        try:
            return msgspec.json.decode(data, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            message = f"{self.server} does not answer like a Kubernetes API server: {error}"
            raise ClusterError(message) from error


def _target(path: str, params: dict[str, object]) -> str:
    query = {
        name: str(value).lower() if isinstance(value, bool) else value
        for name, value in params.items()
        if value is not None
    }
    return f"{path}{'&' if '?' in path else '?'}{urlencode(query)}" if query else path


def _lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Whole lines only: what a broken stream ends with is sent again when the watch resumes."""
    rest = b""
    for block in blocks:
        *lines, rest = (rest + block).split(b"\n")
        yield from filter(bytes.strip, lines)
