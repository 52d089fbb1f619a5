"""The undo log. Branching is done by trying something and rewinding, never by copying."""

from collections.abc import Callable, Iterable, Iterator, MutableMapping
from contextlib import contextmanager
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Journal:
    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []

    def record(self, undo: Callable[[], object]) -> None:
        self._undo.append(undo)

    def put(self, mapping: MutableMapping[K, V], key: K, value: V) -> None:
        if key in mapping:
            before = mapping[key]
            self.record(lambda: mapping.__setitem__(key, before))
        else:
            self.record(lambda: mapping.pop(key))
        mapping[key] = value

    def extend(self, items: list[V], more: Iterable[V]) -> None:
        added = slice(len(items), None)
        items.extend(more)
        self.record(lambda: items.__delitem__(added))

    def mark(self) -> int:
        return len(self._undo)

    def rewind(self, mark: int) -> None:
        while len(self._undo) > mark:
            self._undo.pop()()

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Undoes every change made inside the block."""
        mark = self.mark()
        try:
            yield
        finally:
            self.rewind(mark)
