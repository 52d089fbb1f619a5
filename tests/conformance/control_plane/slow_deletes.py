"""An admission webhook that allows every pod deletion, after a pause.

Real clusters have such webhooks. They widen the gap between a ReplicaSet choosing its victims and
those being marked as terminating, in which the scheduler still counts them.
"""

import base64
import json
import random
import ssl
import threading
import time
from collections import Counter
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from tests.conformance.control_plane.client import Manifest
from tests.conformance.control_plane.plane import ControlPlane
from tests.conformance.control_plane.process import LOOPBACK

DELAYING_LABEL = "example.com/slow-deletes"
"""Deletions are delayed in the namespaces that have this label."""

_PAUSE_SECONDS = (0.05, 0.4)


class SlowDeletes:
    """A context manager. `delayed` counts the deletions that it held up, by namespace."""

    def __init__(self, plane: ControlPlane) -> None:
        self.delayed: Counter[str] = Counter()
        self._plane = plane

    def __enter__(self) -> Self:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._plane.certificate, self._plane.key)
        self._server = _Server((LOOPBACK, 0), _Reviewer)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self._server.delayed = self.delayed
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self._registered = self._plane.client.create(self._configuration())
        return self

    def __exit__(self, *_: object) -> None:
        self._plane.client.delete(self._registered)
        self._server.shutdown()
        self._server.server_close()

    def _configuration(self) -> Manifest:
        pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
        # The kubelet's last word on a pod is a deletion too, and is not held up.
        first = {"name": "first", "expression": "!has(oldObject.metadata.deletionTimestamp)"}
        webhook = {
            "name": "slow-deletes.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": [{"operations": ["DELETE"], **pods}],
            "matchConditions": [first],
            "namespaceSelector": {
                "matchExpressions": [{"key": DELAYING_LABEL, "operator": "Exists"}]
            },
            "clientConfig": {
                "url": f"https://{LOOPBACK}:{self._server.server_port}/",
                "caBundle": base64.b64encode(self._plane.certificate.read_bytes()).decode(),
            },
        }
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "slow-deletes"},
            "webhooks": [webhook],
        }


class _Server(ThreadingHTTPServer):
    delayed: Counter[str]
    request_queue_size = 128

    def handle_error(self, *_: object) -> None:
        """The API server drops the connections that it keeps open when it is killed."""


class _Reviewer(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Server

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        self.server.delayed[request["namespace"]] += 1
        time.sleep(random.Random(request["uid"]).uniform(*_PAUSE_SECONDS))
        body = json.dumps(review | {"response": {"uid": request["uid"], "allowed": True}}).encode()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Keeps each request out of the test output."""
