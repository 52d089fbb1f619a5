"""The stand-in's HTTP server, and the switches that make it misbehave."""

import re
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Self

from botocore.model import OperationModel

from tests.ec2 import wire
from tests.ec2.account import REGION, Account
from tests.ec2.operations import OPERATIONS
from tests.ec2.selection import page
from tests.ec2.wire import Record, RefusalError

_SCOPE = re.compile(r"Credential=[^/]+/\d+/(?P<region>[^/]+)/(?P<service>[^/]+)/")
_THROTTLED = {
    "ec2": ("RequestLimitExceeded", 503),
    "autoscaling": ("Throttling", 400),
    "eks": ("TooManyRequestsException", 429),
}
_DENIED = {
    "ec2": "UnauthorizedOperation",
    "autoscaling": "AccessDenied",
    "eks": "AccessDeniedException",
}


@dataclass(frozen=True)
class Call:
    action: str
    """`ec2:DescribeInstances`."""
    region: str
    parameters: Record
    refused: str | None
    """The error's code."""


class StandIn:
    """A context manager. A mistake of its own, such as a malformed reply, is raised on exit."""

    def __init__(self) -> None:
        self.account = Account()
        self.regions = {REGION: self.account}
        """Any other region is empty."""
        self.calls: list[Call] = []
        self.throttled: float = 0
        """How many more calls are throttled: `math.inf` for all."""
        self.denied: set[str] = set()
        """Actions that IAM does not allow."""
        self.refusal: RefusalError | None = None
        """Answers every call, as expired credentials would."""
        self.page_size: int | None = None
        """AWS may give fewer items than were asked for."""
        self.empty_first_page = False
        self._mistakes: list[Exception] = []

    def __enter__(self) -> Self:
        self._server = _Server(self)
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        if self._mistakes:
            raise self._mistakes[0]

    @property
    def environment(self) -> dict[str, str]:
        """Points boto3 here, and nowhere else."""
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._server.server_port}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def answer(self, method: str, target: str, signature: str, body: bytes) -> tuple[int, bytes]:
        try:
            # One endpoint serves them all: only the signature names the service and the region.
            ((region, service),) = _SCOPE.findall(signature)
            model = wire.service_model(service)
            return self._answer(region, *wire.read_request(model, method, target, body))
        except Exception as mistake:
            self._mistakes.append(mistake)
            return 400, str(mistake).encode()

    def _answer(self, region: str, operation: OperationModel, request: Record) -> tuple[int, bytes]:
        service = operation.service_model.service_name
        action = f"{service}:{operation.name}"
        try:
            self._admit(service, action)
            reply = OPERATIONS[action](self.regions.get(region, Account()), request)
        except RefusalError as refusal:
            self.calls.append(Call(action, region, request, refusal.code))
            return refusal.status, wire.write_refusal(operation.service_model, refusal)
        self.calls.append(Call(action, region, request, None))
        if {"NextToken", "nextToken"} & operation.output_shape.members.keys():
            reply = page(reply, request, self.page_size, self.empty_first_page)
        return 200, wire.write_reply(operation, reply)

    def _admit(self, service: str, action: str) -> None:
        if self.refusal:
            raise self.refusal
        if self.throttled > 0:
            self.throttled -= 1
            code, status = _THROTTLED[service]
            raise RefusalError(code, "Request limit exceeded.", status)
        if action in self.denied:
            raise RefusalError(_DENIED[service], f"Not authorized to perform {action}.", 403)


class _Server(ThreadingHTTPServer):
    def __init__(self, stand_in: StandIn) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.stand_in = stand_in

    def handle_error(self, *_: object) -> None:
        """Tests kill clients in the middle of a call."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        signature = self.headers.get("Authorization", "")
        status, body = self.server.stand_in.answer(self.command, self.path, signature, request)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, *_: object) -> None:
        pass
