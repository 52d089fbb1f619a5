"""The bases of every model value: immutable and hashable, so that equal values can be interned."""

from typing import Any, NoReturn, TypeVar

import msgspec

K = TypeVar("K")
V = TypeVar("V")


class Value(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """An immutable record. Values never form cycles, so the garbage collector can skip them."""


class FrozenDict(dict[K, V]):
    """A dict that can be hashed. It stays a real dict because look-ups sit on hot paths."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a FrozenDict cannot be changed")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse


EMPTY: FrozenDict[Any, Any] = FrozenDict()
