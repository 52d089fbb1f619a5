"""Seeded slips in valid manifests: the mistakes of a person editing YAML, and worse."""

from collections.abc import Iterator
from copy import deepcopy
from random import Random
from typing import Any

from tests.inputs.validation.samples import VALID

_STRINGS = ("", "a b", "Upper", "a_b", "a.b", "a/b", "/a", "../a", "-a", "1", "0", "0%", "150%")
_MORE_STRINGS = ("a" * 64, "a" * 254, "1GB", "-1", "5Gi", "1m", "None", "Always", "Exists", "x ")
_NUMBERS = (-1, 0, 1, 2, 101, 70000, 2**31)
_OTHER_TYPES = (None, True, 7, 1.5, "text", [], {}, ["text"], [{}], {"a": "b"})


def mutants(seed: int, count: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with a description. Kinds come in proportion to their number of fields."""
    random = Random(seed)
    places = [(kind, path) for kind, manifest in VALID.items() for path in _paths(manifest)]
    places = [place for place in places if place[1] not in (("apiVersion",), ("kind",))]
    for _ in range(count):
        kind, path = random.choice(places)
        manifest = parent = deepcopy(VALID[kind])
        for step in path[:-1]:
            parent = parent[step]
        mutate = random.choice(_MUTATIONS)
        mutate(random, parent, path[-1])
        yield f"{kind} {mutate.__name__} {'.'.join(map(str, path))}: {parent!r:.200}", manifest


def _paths(value: Any) -> Iterator[tuple[str | int, ...]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (key,)
            yield from ((key, *rest) for rest in _paths(item))


def _delete(random: Random, parent: Any, key: Any) -> None:
    del parent[key]


def _change_type(random: Random, parent: Any, key: Any) -> None:
    parent[key] = deepcopy(random.choice(_OTHER_TYPES))


def _change_value(random: Random, parent: Any, key: Any) -> None:
    value = parent[key]
    if isinstance(value, bool):
        parent[key] = not value
    elif isinstance(value, str):
        parent[key] = random.choice((*_STRINGS, *_MORE_STRINGS, value.lower(), value[:-1]))
    elif isinstance(value, int | float):
        parent[key] = random.choice(_NUMBERS)
    else:
        parent[key] = type(value)()


def _misspell(random: Random, parent: Any, key: Any) -> None:
    """An item of a list has no name, so it is repeated instead."""
    if isinstance(parent, list):
        parent.append(deepcopy(parent[key]))
    else:
        parent[random.choice((key[:-1], f"{key}s", key.capitalize()))] = parent.pop(key)


def _outdent(random: Random, parent: Any, key: Any) -> None:
    inner = parent[key]
    if isinstance(parent, dict) and isinstance(inner, dict) and inner:
        moved = random.choice(list(inner))
        parent.setdefault(moved, inner.pop(moved))
    else:
        _change_value(random, parent, key)


_MUTATIONS = (_delete, _change_type, _change_value, _change_value, _misspell, _outdent)
