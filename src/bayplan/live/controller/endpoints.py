"""`/healthz`, `/readyz` and `/metrics`."""

import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread

from bayplan.live.controller.status import Status
from bayplan.model.errors import UsageError

_POLL_SECONDS = 0.1


def read_address(text: str) -> tuple[str, int]:
    """`127.0.0.1:8080` or `[::1]:8080`. No host is implied: all interfaces must be asked for."""
    match = re.fullmatch(r"\[?([^\[\]\s]+)\]?:([0-9]{1,5})", text)
    if not match or int(match[2]) > 65535:
        raise UsageError(f"--listen takes HOST:PORT, such as 127.0.0.1:8080, or off; not {text!r}")
    return match[1], int(match[2])


@contextmanager
def serving(address: tuple[str, int], status: Status) -> Iterator[str]:
    """Gives the address that was bound, which differs if the port is 0."""
    host, port = address
    try:
        server = _Server(address, status)
    except (OSError, TypeError) as error:
        hint = "Choose another address with --listen, or none with --listen off."
        raise UsageError(f"cannot listen on port {port} of {host}: {error}\n{hint}") from error
    with server:
        Thread(target=server.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
        try:
            yield f"{f'[{host}]' if ':' in host else host}:{server.server_address[1]}"
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    """Not HTTPServer, which looks its own name up in DNS before it serves."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: tuple[str, int], status: Status) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.status = status
        super().__init__(address, _Handler)

    def handle_error(self, request: object, client_address: object) -> None:
        """A probe that hangs up is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        status, path = self.server.status, self.path.partition("?")[0]
        checks = {"/healthz": status.is_alive, "/readyz": status.is_ready}
        if path == "/metrics":
            self._reply(HTTPStatus.OK, status.metrics(), "text/plain; version=0.0.4")
        elif path not in checks:
            self._reply(HTTPStatus.NOT_FOUND, "There are /healthz, /readyz and /metrics.\n")
        elif checks[path]:
            self._reply(HTTPStatus.OK, "ok\n")
        else:
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, "not ok\n")

    def _reply(self, code: HTTPStatus, text: str, type: str = "text/plain") -> None:
        body = text.encode()
        self.send_response(code)
        self.send_header("Content-Type", f"{type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        pass
