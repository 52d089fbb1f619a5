"""Follows kube-scheduler's JSON log, the only place where it tells its scores."""

import json
from collections import deque
from collections.abc import Collection

from tests.conformance.control_plane import Manifest, wait_for
from tests.conformance.control_plane.process import Process

FLAGS = ("--logging-format=json", "-v=10")

PLUGIN_SCORE = "Plugin scored node for pod"
TOTAL_SCORE = "Calculated node's final score for pod"
POTENTIAL_VICTIM = "Pod is a potential preemption victim on node"
PREEMPTED = "Preemptor Pod preempted victim Pod"
BOUND = "Successfully bound pod to node"
VERDICTS = (BOUND, "Unable to schedule pod; no fit; waiting", "Error scheduling pod; retrying")
CACHE_UPDATE = "Update event for scheduled pod"

_WANTED = (PLUGIN_SCORE, TOTAL_SCORE, POTENTIAL_VICTIM, PREEMPTED, CACHE_UPDATE, *VERDICTS)
_MARKERS = tuple(f'"msg":"{message}"'.encode() for message in _WANTED)


class SchedulerLog:
    def __init__(self, scheduler: Process) -> None:
        self._scheduler = scheduler
        self._offset = 0
        self._unread: deque[Manifest] = deque()

    def read_until(self, messages: Collection[str], pod: str) -> list[Manifest]:
        """The entries since the last call, ending with one of these messages about this pod."""
        entries: list[Manifest] = []
        while True:
            wait_for(self._fill, f"the scheduler to log {messages} for {pod}", interval=0.002)
            entries.append(entry := self._unread.popleft())
            if entry["msg"] in messages and entry["pod"]["name"] == pod:
                return entries

    def _fill(self) -> bool:
        if self._unread:
            return True
        self._scheduler.check_alive()
        with self._scheduler.log.open("rb") as file:
            file.seek(self._offset)
            # The last line may be half written.
            whole, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole) + len(newline)
        for line in whole.splitlines():
            if any(marker in line for marker in _MARKERS):
                self._unread.append(json.loads(line))
        return bool(self._unread)
