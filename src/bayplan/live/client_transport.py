"""One HTTP exchange with the API server: logged in, limited in time, its failures translated."""

import contextlib
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import urllib3
from urllib3 import BaseHTTPResponse, HTTPHeaderDict, exceptions

from bayplan.live import client_pools
from bayplan.live.client_errors import (
    ApiError,
    TlsError,
    UnreachableError,
    quotable,
    refusal,
)
from bayplan.live.client_waiting import reply_within
from bayplan.live.credentials import Credentials
from bayplan.live.credentials_plugin import Login
from bayplan.live.kubeconfig import Context
from bayplan.model.errors import ClusterError

_CONNECT_SECONDS = 10.0
_BLOCK_BYTES = 2**18
_FAILURES = (exceptions.HTTPError, OSError)


class DroppedError(UnreachableError):
    """The connection broke after it was made, so a read is worth repeating."""


class Transport:
    def __init__(self, context: Context, timeout: float) -> None:
        url = client_pools.server_url(context.cluster)
        self.server = url.url
        self._cluster = context.cluster
        self._proxy = client_pools.proxy_url(context.cluster)
        # Credentials never cross a network in the clear.
        self._logs_in = url.scheme == "https" or (client_pools.is_loopback(url) and not self._proxy)
        self._credentials = Credentials(context, timeout)
        self._timeout = timeout
        self._login = Login("a call with no credentials, which are never sent over plain http")
        self._pools: urllib3.PoolManager | None = None
        self._lock = threading.Lock()
        self._replies: set[BaseHTTPResponse] = set()
        self.closed = False

    def close(self) -> None:
        """Takes no lock, so that a signal handler may call it."""
        self.closed = True
        for reply in list(self._replies):
            with contextlib.suppress(ValueError, RuntimeError, OSError):
                reply.shutdown()
        _close(self._pools)

    @contextlib.contextmanager
    def exchange(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        content_type: str = "application/json",
        *,
        silence: float,
    ) -> Iterator[BaseHTTPResponse]:
        """A 401 is repeated once if there are newer credentials: nothing was carried out."""
        login = self._credentials.current() if self._logs_in else self._login
        with self._open(self._send(login, method, target, body, content_type, silence)) as reply:
            refused = reply.status == 401 and self._logs_in
            fresh = self._credentials.renewed(login) if refused else None
            if fresh is None:
                yield reply
                return
        with self._open(self._send(fresh, method, target, body, content_type, silence)) as reply:
            yield reply

    @contextlib.contextmanager
    def _open(self, reply: BaseHTTPResponse) -> Iterator[BaseHTTPResponse]:
        self._replies.add(reply)
        try:
            yield reply
        finally:
            self._replies.discard(reply)
            # A reply that was read to its end has given its connection back already.
            reply.close()
            reply.release_conn()

    def blocks(self, reply: BaseHTTPResponse, seconds: float) -> Iterator[bytes]:
        """The body as it arrives. A server that drips bytes has `seconds` for all of it."""
        deadline = time.monotonic() + seconds
        try:
            while not self.closed and (block := reply.read1(_BLOCK_BYTES, decode_content=True)):
                yield block
                if time.monotonic() > deadline:
                    message = f"{self.server} did not finish its answer within {seconds:g} s"
                    raise UnreachableError(message)
        except _FAILURES as error:
            raise self._translated(error) from error

    def refusal(self, status: int, reply: Any, call: str) -> ApiError:
        """`reply` is a Status object, or the bytes that a server or a proxy sent."""
        if isinstance(reply, bytes):
            try:
                reply = msgspec.json.decode(reply, type=dict)
            except (ValueError, msgspec.DecodeError, RecursionError):
                reply = {"message": reply.decode(errors="replace")}
        said = quotable(str(reply.get("message") or ""), [self._login.secret])
        return refusal(status, {**reply, "message": said}, call, self.server, self._login.origin)

    def _send(
        self,
        login: Login,
        method: str,
        target: str,
        body: bytes | None,
        content_type: str,
        silence: float,
    ) -> BaseHTTPResponse:
        if self.closed:
            raise UnreachableError(f"the connection to {self.server} has been closed")
        headers = HTTPHeaderDict({"Accept": "application/json", "User-Agent": "bayplan"})
        if not self._cluster.disable_compression:
            headers["Accept-Encoding"] = "gzip"
        if body is not None:
            headers["Content-Type"] = content_type
        if login.secret:
            headers["Authorization"] = f"{login.scheme} {login.secret}"
        headers.extend(self._credentials.impersonation())
        timeout = urllib3.Timeout(connect=min(_CONNECT_SECONDS, self._timeout), read=silence)
        try:
            request = partial(
                self._pools_for(login).urlopen,
                method,
                self.server + target,
                body=body,
                headers=headers,
                timeout=timeout,
                redirect=False,
                preload_content=False,
            )
            return reply_within(request, timeout=silence + self._timeout, stop=lambda: self.closed)
        except (*_FAILURES, ValueError) as error:
            raise self._translated(error) from error

    def _pools_for(self, login: Login) -> urllib3.PoolManager:
        """A connection keeps the certificate that it began with, so a new one needs new pools."""
        with self._lock:
            if self._pools is None or login.certificate != self._login.certificate:
                _close(self._pools)
                self._pools = client_pools.open_pools(self._cluster, login)
            self._login = login
            return self._pools

    def _translated(self, error: Exception) -> ClusterError:
        root = _root_cause(error)
        words = quotable(str(getattr(root, "strerror", None) or root), [self._login.secret])
        way = f" through the proxy {self._proxy.host}" if self._proxy else ""
        if isinstance(root, ssl.SSLCertVerificationError):
            return TlsError(
                f"cannot trust {self.server}{way}: {root.verify_message.rstrip('.')}.\n"
                "Check the kubeconfig's certificate-authority and tls-server-name."
            )
        if isinstance(root, ssl.SSLError) and not isinstance(root, ssl.SSLEOFError):
            reason = str(getattr(root, "reason", None) or words).lower().replace("_", " ")
            return TlsError(f"cannot set up TLS with {self.server}{way}: {reason}")
        if isinstance(root, TimeoutError):
            return UnreachableError(
                f"cannot reach {self.server}{way}: it did not answer in time.\n"
                "Check the network, or the VPN for a private endpoint."
            )
        if isinstance(root, socket.gaierror):
            words = "the name is not known"
        kind = DroppedError if isinstance(error, exceptions.ProtocolError) else UnreachableError
        return kind(f"cannot reach {self.server}{way}: {words}")


def _root_cause(error: BaseException) -> BaseException:
    """urllib3 wraps the operating system's error, as a cause or as an argument."""
    chain = [error]
    while not isinstance(chain[-1], ssl.SSLError | TimeoutError):
        last = chain[-1]
        inner = [last.__cause__, *last.args, getattr(last, "socket_err", None)]
        found = [item for item in inner if isinstance(item, BaseException) and item not in chain]
        if not found:
            break
        chain.append(found[0])
    return chain[-1]


def _close(manager: urllib3.PoolManager | None) -> None:
    """`clear` alone would leave the sockets to the garbage collector."""
    if manager is not None:
        for key in manager.pools.keys():  # noqa: SIM118
            if pool := manager.pools.get(key):
                pool.close()
        manager.clear()
