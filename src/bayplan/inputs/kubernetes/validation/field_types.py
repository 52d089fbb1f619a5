"""The API's types, and the pass that checks an object against them.

The pass finds unknown fields and wrong types, and notes which rules apply where. Like the API
server, we run rules only on an object that decodes, so no rule has to check a type.

The tables of Kubernetes, eksctl and Karpenter come from `scripts/generate_field_table.py`. A type
in one is a scalar, the name of a struct, `[]T` for a list, `{}T` for a map or `=A|B` for a choice.
`T 35 36` is a field that Kubernetes 1.35 added and 1.36 removed.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from bayplan.documents.document import FieldPath
from bayplan.inputs.kubernetes.validation.field_errors import (
    ApiFieldError,
    Validator,
    invalid,
    unsupported,
)
from bayplan.inputs.kubernetes.validation.rules import RULES
from bayplan.model.quantity import parse_millis
from bayplan.model.version import DEFAULT_VERSION

_NAMES = {
    str: "a string",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    list: "a list",
    dict: "a map",
}
_is_time = re.compile(
    r"\d{4}-\d\d-\d\dT\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:\d\d)", re.ASCII
).fullmatch
_BYTES = re.compile(r"([0-9.]+) *([kmgtp])(?:i?b?)", re.IGNORECASE)
_UNQUOTE = "Remove the quotes."

LinkedPath = tuple["LinkedPath", str | int] | None
"""A path as a linked list, which costs less to extend than a flat one."""

KUBERNETES = "kubernetes"

# Of these types we check only the fields that a plan reads.
_PARTLY_KNOWN = {
    "NodeStatus": {"capacity": "{}quantity", "allocatable": "{}quantity"},
    "Rollout": {"metadata": "ObjectMeta", "spec": "RolloutSpec"},
    "RolloutSpec": {
        "replicas": "int32",
        "selector": "LabelSelector",
        "template": "PodTemplateSpec",
        "workloadRef": "any",
    },
}


def wrong_type(value: object, wanted: str, fix: str | None = None) -> ApiFieldError:
    why = f"must be {wanted}, not {_NAMES.get(type(value), 'this')}"
    if isinstance(value, list | dict):
        return ApiFieldError((), f"Invalid value: {why}", fix)
    return invalid((), value, why, fix)


def _string(value: Any) -> ApiFieldError | None:
    if type(value) is str:
        return None
    if type(value) is bool:
        fix = "Put it in quotes: YAML reads true, false, yes, no, y, n, on and off as booleans."
        return wrong_type(value, "a string", fix)
    is_number = type(value) in (int, float)
    return wrong_type(value, "a string", "Put it in quotes." if is_number else None)


def _boolean(value: Any) -> ApiFieldError | None:
    if type(value) is bool:
        return None
    return wrong_type(value, "a boolean", "Write true or false, without quotes.")


def _integer(bits: int) -> Callable[[Any], ApiFieldError | None]:
    limit = 2 ** (bits - 1)

    def check(value: Any) -> ApiFieldError | None:
        # Clients send 3.0 as 3.
        if type(value) is float and not value.is_integer():
            return invalid((), value, "must be a whole number")
        if type(value) not in (int, float):
            is_quoted = type(value) is str and value.lstrip("-").isdecimal()
            return wrong_type(value, "a whole number", _UNQUOTE if is_quoted else None)
        return None if -limit <= value < limit else invalid((), value, f"must fit in {bits} bits")

    return check


_int32 = _integer(32)


def _int_or_string(value: Any) -> ApiFieldError | None:
    if type(value) in (int, float):
        return _int32(value)
    return None if type(value) is str else wrong_type(value, "a whole number or a string")


def _quantity(value: Any) -> ApiFieldError | None:
    if type(value) not in (str, int, float):
        return wrong_type(value, "a quantity")
    try:
        parse_millis(value)
    except ValueError as error:
        return invalid((), value, str(error), _quantity_fix(value))
    return None


def _quantity_fix(value: object) -> str:
    found = _BYTES.fullmatch(value) if isinstance(value, str) else None
    if found is None or found[0].endswith(" m"):
        return "Write a number with an optional suffix, such as 2, 500m or 512Mi."
    return f"Write {found[1]}{found[2].upper()}i."


def _time(value: Any) -> ApiFieldError | None:
    if type(value) is not str:
        return wrong_type(value, "a time")
    if _is_time(value):
        return None
    return invalid((), value, "must be a time such as 2025-01-31T12:00:00Z")


SCALARS: dict[str, Callable[[Any], ApiFieldError | None]] = {
    "string": _string,
    "boolean": _boolean,
    "int32": _int32,
    "int64": _integer(64),
    "int-or-string": _int_or_string,
    "quantity": _quantity,
    "time": _time,
    "any": lambda value: None,
}


def _choice(words: list[str]) -> Callable[[Any], ApiFieldError | None]:
    # eksctl ignores case in some of its choices, and its schema does not say in which.
    accepted = {"", *map(str.lower, words)}
    return lambda value: (
        _string(value) or (None if value.lower() in accepted else unsupported((), value, words))
    )


def path_of(linked_path: LinkedPath) -> FieldPath:
    return () if linked_path is None else (*path_of(linked_path[0]), linked_path[1])


class TypeCheck:
    """The result of checking one object's types."""

    __slots__ = ("is_plain", "mistyped", "pending_rules", "unknown")

    def __init__(self) -> None:
        self.unknown: list[FieldPath] = []
        self.mistyped: list[ApiFieldError] = []
        self.pending_rules: list[tuple[Validator, Any, LinkedPath]] = []
        self.is_plain = True
        """False if there are nulls or unknown fields, which rules do not expect."""

    def mismatch(
        self, value: object, linked_path: LinkedPath, wanted: str, fix: str | None
    ) -> None:
        if value is None:
            self.is_plain = False
        else:
            self.mistyped.append(wrong_type(value, wanted, fix)._replace(path=path_of(linked_path)))


class FieldType(ABC):
    exact: type | None = None
    """A Python type whose every value is right, so that a visit can be skipped."""

    @abstractmethod
    def visit(self, value: Any, linked_path: LinkedPath, check: TypeCheck) -> None: ...

    @abstractmethod
    def decoded(self, value: Any) -> Any:
        """A copy as Go would hold it: unknown and null fields gone, other nulls as zeros."""


class ScalarType(FieldType):
    def __init__(self, name: str) -> None:
        self.check = SCALARS.get(name) or _choice(name[1:].split("|"))
        self.exact = {"string": str, "boolean": bool}.get(name)
        self.zero = "" if name == "string" else 0

    def visit(self, value: Any, linked_path: LinkedPath, check: TypeCheck) -> None:
        if value is None:
            check.is_plain = False
        elif error := self.check(value):
            check.mistyped.append(error._replace(path=path_of(linked_path)))

    def decoded(self, value: Any) -> Any:
        return self.zero if value is None else value


class ListType(FieldType):
    def __init__(self, item: FieldType) -> None:
        self.item = item

    def visit(self, value: Any, linked_path: LinkedPath, check: TypeCheck) -> None:
        if type(value) is not list:
            check.mismatch(value, linked_path, "a list", "Start each item with `- `.")
            return
        field_type = self.item
        for index, item in enumerate(value):
            if type(item) is not field_type.exact:
                field_type.visit(item, (linked_path, index), check)

    def decoded(self, value: Any) -> Any:
        return [self.item.decoded(item) for item in value or ()]


def _map_fix(value: object) -> str | None:
    if isinstance(value, list):
        return "Write `key: value` lines, without `- `."
    if isinstance(value, str) and (":" in value or "=" in value):
        return "Write `key: value`, with a space after the colon."
    return None


class MapType(FieldType):
    def __init__(self, item: FieldType) -> None:
        self.item = item

    def visit(self, value: Any, linked_path: LinkedPath, check: TypeCheck) -> None:
        if type(value) is not dict:
            check.mismatch(value, linked_path, "a map", _map_fix(value))
            return
        field_type = self.item
        for key, item in value.items():
            if type(item) is not field_type.exact:
                field_type.visit(item, (linked_path, key), check)

    def decoded(self, value: Any) -> Any:
        return {key: self.item.decoded(item) for key, item in (value or {}).items()}


class StructType(FieldType):
    def __init__(
        self,
        name: str,
        fields: dict[str, tuple[FieldType, Validator | None]],
        rule: Validator | None,
        is_open: bool,
    ) -> None:
        self.name = name
        self.fields = fields
        self.rule = rule
        self.is_open = is_open
        """We know only some of its fields, so the others are not reported."""

    def visit(self, value: Any, linked_path: LinkedPath, check: TypeCheck) -> None:
        if type(value) is not dict:
            check.mismatch(value, linked_path, "a map", _map_fix(value))
            return
        fields, pending_rules = self.fields, check.pending_rules
        if self.rule:
            pending_rules.append((self.rule, value, linked_path))
        for key, item in value.items():
            if key in fields:
                field_type, rule = fields[key]
                # For nearly all fields, Go cannot tell an empty string from none.
                if rule and item != "":
                    pending_rules.append((rule, item, (linked_path, key)))
                if type(item) is not field_type.exact:
                    field_type.visit(item, (linked_path, key), check)
            elif not self.is_open:
                check.unknown.append(path_of((linked_path, key)))
                check.is_plain = False

    def decoded(self, value: Any) -> Any:
        return {
            key: self.fields[key][0].decoded(item)
            for key, item in (value or {}).items()
            if key in self.fields and item is not None
        }


def table_file(project: str) -> Path:
    return Path(__file__).with_name(f"{project}_fields.json")


@cache
def _table(project: str) -> dict[str, dict[str, str]]:
    table: dict[str, dict[str, str]] = json.loads(table_file(project).read_bytes())
    if project == KUBERNETES:
        table["Node"]["status"] = "NodeStatus"
        table |= _PARTLY_KNOWN
    return table


def releases_with(struct: str, field: str) -> range | None:
    """The minor versions of Kubernetes that have the field. None if the table knows of none."""
    written = _table(KUBERNETES)[struct].get(field)
    return None if written is None else _releases(written)


def _releases(written: str) -> range:
    since, removed = [*map(int, written.split()[1:]), 0, 0][:2]
    return range(since, removed or 1000)


@cache
def struct_fields(
    project: str = KUBERNETES, minor: int = DEFAULT_VERSION.minor
) -> dict[str, dict[str, str]]:
    return {
        name: {
            field: written.partition(" ")[0]
            for field, written in fields.items()
            if " " not in written or minor in _releases(written)
        }
        for name, fields in _table(project).items()
    }


@cache
def struct_named(name: str, project: str, minor: int = 0) -> StructType:
    rules = RULES if project == KUBERNETES else {}
    fields = {
        field: (_type_named(written, project, minor), rules.get(f"{name}.{field}"))
        for field, written in struct_fields(project, minor)[name].items()
    }
    return StructType(name, fields, rules.get(name), is_open=name in _PARTLY_KNOWN)


@cache
def _type_named(written: str, project: str, minor: int) -> FieldType:
    if written.startswith("[]"):
        return ListType(_type_named(written[2:], project, minor))
    if written.startswith("{}"):
        return MapType(_type_named(written[2:], project, minor))
    if written in SCALARS or written.startswith("="):
        return ScalarType(written)
    return struct_named(written, project, minor)


def check_types(struct: StructType, data: Any) -> TypeCheck:
    check = TypeCheck()
    struct.visit(data, None, check)
    return check
