"""Label selectors and node selectors. An absent selector is None and matches nothing."""

import re
from collections.abc import Mapping
from typing import Self

from bayplan.model.frozen import FrozenDict, Value

Labels = FrozenDict[str, str]

_INTEGER = re.compile(r"[+-]?[0-9]{1,30}")


class Requirement(Value, frozen=True):
    key: str
    operator: str
    """In, NotIn, Exists or DoesNotExist; for nodes also Gt and Lt."""
    values: tuple[str, ...] = ()

    def allows(self, value: str | None) -> bool:
        """Whether an object passes if its label has this value, None standing for no label."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        own, bound = _int64(value), _int64(self.values[0] if self.values else None)
        if own is None or bound is None:
            return False
        return own > bound if self.operator == "Gt" else own < bound

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) == 1:
            sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}.get(self.operator, "?")
            return f"{self.key}{sign}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


def _int64(text: str | None) -> int | None:
    if text is None or not _INTEGER.fullmatch(text):
        return None
    return int(text) if -(2**63) <= int(text) < 2**63 else None


class LabelSelector(Value, frozen=True):
    """All requirements must hold, so one with none matches everything.

    `matchLabels` entries are held as `In` requirements of one value.
    """

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: Mapping[str, str]) -> Self:
        return cls(tuple(Requirement(key, "In", (labels[key],)) for key in sorted(labels)))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(rule.allows(labels.get(rule.key)) for rule in self.requirements)

    def plus(self, *requirements: Requirement) -> Self:
        return type(self)(tuple(dict.fromkeys((*self.requirements, *requirements))))

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements)) or "{}"


class NodeSelectorTerm(Value, frozen=True):
    """All requirements must hold, but a term with none matches no node."""

    expressions: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()
    """`matchFields`, whose only key is `metadata.name`."""

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return (
            bool(self.expressions or self.fields)
            and all(rule.allows(labels.get(rule.key)) for rule in self.expressions)
            and all(rule.allows(name) for rule in self.fields)
        )

    def __str__(self) -> str:
        return ",".join(map(str, (*self.expressions, *self.fields))) or "{}"


NodeSelector = tuple[NodeSelectorTerm, ...]
"""A node must match any one term."""


class PreferredNodeTerm(Value, frozen=True):
    weight: int
    term: NodeSelectorTerm


class NodeAffinity(Value, frozen=True):
    required: NodeSelector | None = None
    preferred: tuple[PreferredNodeTerm, ...] = ()
