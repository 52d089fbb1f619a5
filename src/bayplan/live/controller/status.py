"""What the controller tells of itself: notes for its log, and figures for its endpoints."""

import time
from collections import Counter
from collections.abc import Callable
from threading import Lock

from bayplan.model.frozen import Value

_REPEAT_SECONDS = 60
_STUCK_SECONDS = 600
_PREFIX = "bayplan_controller_"
_COUNTERS = {
    "writes": ("Changes written to nodes.", "kind", ("labels", "slots", "taint")),
    "errors": ("Calls that failed.", "source", ("ec2", "event", "node", "watch")),
    "ec2_lookups": ("Batches of instances that EC2 was asked about.", "", ("",)),
    "lists": ("Times that all nodes were listed.", "", ("",)),
}
_GAUGES = {
    "ready": "1 while nodes are being watched.",
    "nodes": "Nodes in the cluster.",
    "nodes_waiting": "Nodes that cannot be given their labels or slots yet.",
    "nodes_held": "Nodes whose pods use more slots than the node should have.",
    "queue_length": "Nodes that are due to be looked at.",
}


class Note(Value, frozen=True):
    """One line of the log."""

    object: str | None
    reason: str
    message: str
    warning: bool = False


Log = Callable[[Note], None]


class Status:
    """Threads share it."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.gauges = dict.fromkeys(_GAUGES, 0)
        self.last_turn = time.monotonic()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._logged: dict[str, float] = {}
        self._lock = Lock()

    @property
    def is_alive(self) -> bool:
        """A restart cures no outage of the API server or of EC2, so neither counts here."""
        return time.monotonic() - self.last_turn < _STUCK_SECONDS

    @property
    def is_ready(self) -> bool:
        return bool(self.gauges["ready"])

    def count(self, name: str, label: str = "") -> None:
        with self._lock:
            self._counts[name, label] += 1

    def error(self, source: str, message: str, object: str | None = None) -> None:
        """Each is counted, and the same words are logged once a minute."""
        self.count("errors", source)
        now = time.monotonic()
        with self._lock:
            self._logged = {m: at for m, at in self._logged.items() if now - at < _REPEAT_SECONDS}
            if message in self._logged:
                return
            self._logged[message] = now
        self.log(Note(object, "CallFailed", message, warning=True))

    def metrics(self) -> str:
        """In Prometheus's text format. No user's text is in it, so nothing needs escaping."""
        lines = []
        for name, (meaning, key, values) in _COUNTERS.items():
            metric = f"{_PREFIX}{name}_total"
            lines += [f"# HELP {metric} {meaning}", f"# TYPE {metric} counter"]
            for value in values:
                label = f'{{{key}="{value}"}}' if key else ""
                lines.append(f"{metric}{label} {self._counts[name, value]}")
        for name, meaning in _GAUGES.items():
            metric = f"{_PREFIX}{name}"
            lines += [f"# HELP {metric} {meaning}", f"# TYPE {metric} gauge"]
            lines.append(f"{metric} {self.gauges[name]}")
        return "\n".join(lines) + "\n"
