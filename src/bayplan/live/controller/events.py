"""Kubernetes Events on nodes, which `kubectl describe node` shows."""

import time
from collections import deque
from datetime import UTC, datetime
from threading import Lock

from bayplan.live.client import Client, Manifest
from bayplan.live.controller.observed import ObservedNode
from bayplan.live.controller.status import Note, Status
from bayplan.model.errors import ClusterError

COMPONENT = "bayplan-controller"

# The API server takes Events about an object without a namespace in this one only.
_EVENTS = "/api/v1/namespaces/default/events"
_REPEAT_SECONDS = 60
_LONGEST_NAME = 200
_LONGEST_MESSAGE = 1000


class Events:
    """Any thread may record, and one sends."""

    def __init__(self, client: Client, status: Status) -> None:
        self._client, self._status = client, status
        self._recent: dict[tuple[str, Note], float] = {}
        self._lock = Lock()
        self.unsent: deque[Manifest] = deque()

    def record(self, observed: ObservedNode, note: Note) -> None:
        """Only keeps it for `send`, so that nodes that are waiting can go first."""
        if self._is_repeat(observed.uid, note):
            return
        name, now = observed.node.name, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        event = {
            "metadata": {"name": f"{name[:_LONGEST_NAME].rstrip('.-')}.{time.time_ns():x}"},
            "involvedObject": {
                "apiVersion": "v1",
                "kind": "Node",
                "name": name,
                "uid": observed.uid,
            },
            "type": "Warning" if note.warning else "Normal",
            "reason": note.reason,
            "message": " ".join(note.message.split())[:_LONGEST_MESSAGE],
            "source": {"component": COMPONENT},
            "reportingComponent": COMPONENT,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self.unsent.append(event)

    def send_all(self) -> None:
        while self.unsent:
            self.send()

    def send(self) -> None:
        """The oldest. One that is lost is logged, and not tried again."""
        try:
            self._client.post(_EVENTS, self.unsent.popleft())
        except ClusterError as error:
            self._status.error("event", str(error))

    def _is_repeat(self, uid: str, note: Note) -> bool:
        """Whatever keeps undoing a change must not fill etcd with Events."""
        with self._lock:
            now = time.monotonic()
            while self._recent and now - next(iter(self._recent.values())) > _REPEAT_SECONDS:
                del self._recent[next(iter(self._recent))]
            is_repeat = (uid, note) in self._recent
            self._recent.setdefault((uid, note), now)
            return is_repeat
