"""A bounded cache, so that memory does not grow with the number of workloads."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")


class RecentCache:
    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        entries = self._entries
        if key in entries:
            entries.move_to_end(key)
            return cast(T, entries[key])
        value = entries[key] = build()
        if len(entries) > self._size:
            entries.popitem(last=False)
        return value
