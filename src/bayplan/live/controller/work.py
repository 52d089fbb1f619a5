"""The nodes that are to be looked at, each at most once in the queue."""

import heapq
import time
from itertools import chain
from threading import Condition


class WorkQueue:
    """Threads share it. A node that one has taken goes to no other until it is `done`."""

    def __init__(self) -> None:
        self._urgent: dict[str, None] = {}
        self._usual: dict[str, None] = {}
        self._later: list[tuple[float, str]] = []
        self._due: dict[str, float] = {}
        self._in_hand: set[str] = set()
        self._condition = Condition()

    def __len__(self) -> int:
        return len(self._urgent) + len(self._usual)

    def add(self, name: str, *, urgent: bool = False) -> None:
        with self._condition:
            if urgent or name in self._urgent:
                self._usual.pop(name, None)
                self._urgent[name] = None
            else:
                self._usual[name] = None
            self._condition.notify()

    def add_later(self, name: str, seconds: float) -> None:
        """Of two times for one node, the earlier holds."""
        due = time.monotonic() + seconds
        with self._condition:
            if due < self._due.get(name, float("inf")):
                self._due[name] = due
                heapq.heappush(self._later, (due, name))

    def take(self, patience: float) -> str | None:
        with self._condition:
            now = time.monotonic()
            while self._later and self._later[0][0] <= now:
                due, name = heapq.heappop(self._later)
                if self._due.get(name) == due:
                    del self._due[name]
                    self.add(name)
            if self._next() is None:
                self._condition.wait(
                    min(patience, self._later[0][0] - now if self._later else patience)
                )
            if taken := self._next():
                self._urgent.pop(taken, None)
                self._usual.pop(taken, None)
                self._in_hand.add(taken)
            return taken

    def done(self, name: str) -> None:
        with self._condition:
            self._in_hand.remove(name)

    def _next(self) -> str | None:
        free = (name for name in chain(self._urgent, self._usual) if name not in self._in_hand)
        return next(free, None)
