"""An edit to one field of one object, applied to plain data, and the diff between two values."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple, Protocol

from bayplan.documents import FieldPath, format_path
from bayplan.model.errors import BayplanError
from bayplan.model.source import Source


class Remove:
    """The value of an Edit that takes its key, or its list item, away."""


REMOVE = Remove()


class Edit(NamedTuple):
    object: Source
    """Any line of the document, such as a workload's `source`."""
    path: FieldPath
    """Missing parents are made. An index one past the end of a list appends."""
    value: Any
    """Plain data, or REMOVE."""
    id: str | None = None
    """The object's id, which tells it from others on the same line, as in minified JSON."""


class InputObject(Protocol):
    """Such as a workload, a Service or a budget."""

    @property
    def source(self) -> Source: ...
    @property
    def id(self) -> str: ...


def edit_of(object: InputObject, path: FieldPath, value: Any) -> Edit:
    return Edit(object.source, path, value, object.id)


class EditError(BayplanError):
    """A change cannot be made faithfully, or a file cannot be replaced."""


class PatchOperation(NamedTuple):
    """As in a JSON Patch: `add` makes a key, or inserts a list item before the index."""

    op: Literal["add", "replace", "remove"]
    path: FieldPath
    value: Any = None


def deep_copy(value: Any) -> Any:
    """Unlike `deepcopy`, this gives each place of an alias a value of its own."""
    if isinstance(value, Mapping):
        return {key: deep_copy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [deep_copy(item) for item in value]
    return value


def same_value(one: Any, other: Any) -> bool:
    """Equality in which true is not 1."""
    return bool(one == other) and _same_booleans(one, other)


def _same_booleans(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return all(_same_booleans(item, other[key]) for key, item in one.items())
    if isinstance(one, list):
        return all(map(_same_booleans, one, other))
    return isinstance(one, bool) == isinstance(other, bool)


def with_value(data: Any, path: FieldPath, value: Any) -> Any:
    """A copy of `data` with `value` at `path`. Removing what is not there changes nothing."""
    if not path and not isinstance(value, Mapping):
        raise EditError("a whole object cannot be removed, or replaced by a single value")
    if isinstance(value, Remove):
        return _without(data, path)
    value = deep_copy(value)
    _refuse_other_types(value, path)
    return _with(data, path, 0, value)


def _refuse_other_types(value: Any, path: FieldPath) -> None:
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _refuse_other_types(item, path)
        return
    is_number = isinstance(value, float) and math.isfinite(value)
    if not (is_number or value is None or isinstance(value, str | int)):
        raise EditError(f"{format_path(path)} cannot hold {value!r}, which JSON has no form for")


def _with(data: Any, path: FieldPath, depth: int, value: Any) -> Any:
    if depth == len(path):
        return value
    step, parent = path[depth], format_path(path[:depth]) or "the object"
    if isinstance(step, str):
        if not isinstance(data, dict | None):
            raise EditError(f"{parent} is not a mapping, so it cannot be given `{step}`")
        data = data or {}
        return {**data, step: _with(data.get(step), path, depth + 1, value)}
    if not isinstance(data, list | None):
        raise EditError(f"{parent} is not a list")
    data = data or []
    if not 0 <= step <= len(data):
        raise EditError(f"{parent} has no item {step}")
    item = _with(data[step] if step < len(data) else None, path, depth + 1, value)
    return [*data[:step], item, *data[step + 1 :]]


def _without(data: Any, path: FieldPath) -> Any:
    step: Any = path[0]
    if not isinstance(data, dict | list):
        return data
    if step not in (data if isinstance(data, dict) else range(len(data))):
        return data
    data = data.copy()
    if len(path) == 1:
        del data[step]
    else:
        data[step] = _without(data[step], path[1:])
    return data


def operations_between(old: Any, new: Any, path: FieldPath = ()) -> Iterator[PatchOperation]:
    """The operations that turn `old` into `new`. Equal parts are left, so their comments stay."""
    if same_value(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        # Adding comes first, so that a mapping is not emptied on the way.
        for key, value in new.items():
            if key in old:
                yield from operations_between(old[key], value, (*path, key))
            else:
                yield PatchOperation("add", (*path, key), value)
        yield from (PatchOperation("remove", (*path, key)) for key in old if key not in new)
    elif isinstance(old, list) and isinstance(new, list):
        yield from _list_operations(old, new, path)
    else:
        yield PatchOperation("replace", path, new)


def _list_operations(old: list[Any], new: list[Any], path: FieldPath) -> Iterator[PatchOperation]:
    first, old_end, new_end = 0, len(old), len(new)
    while first < min(old_end, new_end) and same_value(old[first], new[first]):
        first += 1
    while first < min(old_end, new_end) and same_value(old[old_end - 1], new[new_end - 1]):
        old_end, new_end = old_end - 1, new_end - 1
    paired = min(old_end, new_end)
    for index in range(first, paired):
        yield from operations_between(old[index], new[index], (*path, index))
    yield from (
        PatchOperation("add", (*path, index), new[index]) for index in range(paired, new_end)
    )
    yield from (
        PatchOperation("remove", (*path, index)) for index in reversed(range(paired, old_end))
    )
