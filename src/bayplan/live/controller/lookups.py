"""Remembers where each node's instance is, and decides when to ask EC2.

The asking has a thread of its own, so that slots are kept while EC2 is slow or throttling.
"""

import random
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from threading import Event, Lock

from msgspec.structs import replace

from bayplan.live.controller.decision import Placement, Unknown
from bayplan.live.controller.observed import Machine, ObservedNode
from bayplan.live.controller.placements import Answer, Placements
from bayplan.live.controller.status import Status
from bayplan.live.ec2 import MOST_FILTER_VALUES

REFRESH_SECONDS = 600
OVERDUE_SECONDS = 15
_SHORTEST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 30


@dataclass
class _Entry:
    machine: Machine
    since: float
    due: float
    answer: Answer


class Lookups:
    def __init__(
        self,
        placements: Placements,
        status: Status,
        changed: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`changed` is given the name of each node for which there is a new answer."""
        self._placements, self._status = placements, status
        self._changed, self._clock = changed, clock
        self._entries: dict[str, _Entry] = {}
        self._lock = Lock()
        self._news = Event()
        self._pause = _SHORTEST_PAUSE_SECONDS

    def want(self, nodes: Iterable[ObservedNode]) -> None:
        """Nodes that are given together are asked about together."""
        with self._lock:
            for observed in nodes:
                self._entry(observed)

    def placement_of(self, observed: ObservedNode) -> Answer | None:
        """Never waits."""
        with self._lock:
            entry = self._entry(observed)
            return entry.answer if entry else None

    def forget(self, name: str) -> None:
        with self._lock:
            self._entries.pop(name, None)

    def _entry(self, observed: ObservedNode) -> _Entry | None:
        name, machine = observed.node.name, observed.machine
        if machine is None:
            self._entries.pop(name, None)
        elif name not in self._entries or self._entries[name].machine != machine:
            now = self._clock()
            self._entries[name] = _Entry(machine, now, now, Unknown("EC2 is being asked."))
            self._news.set()
        return self._entries.get(name)

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            self._news.clear()
            if pause := self.ask_due():
                stop.wait(pause)
            else:
                self._news.wait(_SHORTEST_PAUSE_SECONDS)

    def ask_due(self) -> float:
        """Asks about one batch. Returns how long to leave EC2 alone, or 0 if nothing was due."""
        batch = self._batch()
        if not batch:
            return 0
        self._status.count("ec2_lookups")
        answers = self._placements.ask(entry.machine.address for _, entry in batch)
        for name, entry in batch:
            if self._record(entry, answers[entry.machine.address]):
                self._changed(name)
        failures = {a.why for a in answers.values() if isinstance(a, Unknown) and a.failed}
        for why in sorted(failures):
            self._status.error("ec2", why)
        # The VPC CNI draws on the same allowance of calls, and needs it more.
        if failures and not any(isinstance(each, Placement) for each in answers.values()):
            self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS)
            return self._pause * random.uniform(0.5, 1)
        self._pause = _SHORTEST_PAUSE_SECONDS
        return self._pause

    def _batch(self) -> list[tuple[str, _Entry]]:
        """Once one is due, all that lack an answer come along, the newest first."""
        now = self._clock()
        with self._lock:
            entries = list(self._entries.items())
        if all(entry.due > now for _, entry in entries):
            return []
        asked = [(n, e) for n, e in entries if e.due <= now or isinstance(e.answer, Unknown)]
        asked.sort(key=lambda pair: (pair[1].due > now, -pair[1].since))
        return asked[:MOST_FILTER_VALUES]

    def _record(self, entry: _Entry, answer: Answer) -> bool:
        now, before = self._clock(), entry.answer
        if isinstance(answer, Placement):
            # At the same moment for all nodes, so that they share calls.
            entry.answer, entry.due = answer, (now // REFRESH_SECONDS + 1) * REFRESH_SECONDS
            return answer != before
        age = now - entry.since
        entry.due = now + min(max(age / 4, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        if isinstance(before, Unknown):  # What EC2 has said stands until it says otherwise.
            entry.answer = replace(answer, overdue=age >= OVERDUE_SECONDS)
        return entry.answer != before
