"""Equal shapes share one model value, so a dump's many pods cost little more than their names."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import msgspec

P = ParamSpec("P")
T = TypeVar("T")

# A dump lists siblings together, so forgetting everything now and then loses little.
_MOST_REMEMBERED = 16_384

_encode = msgspec.json.Encoder().encode


def interned(convert: Callable[P, T]) -> Callable[P, T]:
    """Like `lru_cache`, for arguments that hold dicts: the key is their JSON."""
    known: dict[bytes, T] = {}

    @wraps(convert)
    def convert_once(*args: P.args, **kwargs: P.kwargs) -> T:
        key = _encode((args, kwargs))
        value = known.get(key)
        if value is None:
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            value = known[key] = convert(*args, **kwargs)
        return value

    return convert_once
