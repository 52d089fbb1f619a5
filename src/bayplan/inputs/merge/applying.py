"""Applies entries in order, as `kubectl apply` would: a rejected one changes nothing."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from bayplan.inputs.merge.entries import Entry
from bayplan.inputs.merge.updates import changed_selector, updated
from bayplan.inputs.validation import validate
from bayplan.model.findings import Finding
from bayplan.model.version import KubernetesVersion

T = TypeVar("T")


@dataclass
class Applied:
    findings: list[Finding] = field(default_factory=list)
    in_force: dict[str, Entry] = field(default_factory=dict)
    """By id, in the order in which each first appeared."""
    rejected: dict[str, Entry] = field(default_factory=dict)
    """By id, where the last word on an object was invalid."""
    _by_type: dict[type, list[Entry]] = field(default_factory=dict)

    def entries(self, value_type: type) -> list[Entry]:
        if not self._by_type:
            for entry in self.in_force.values():
                self._by_type.setdefault(type(entry.value), []).append(entry)
        return self._by_type.get(value_type, [])

    def values(self, value_type: type[T]) -> tuple[T, ...]:
        values = (entry.value for entry in self.entries(value_type))
        return tuple(value for value in values if isinstance(value, value_type))


def apply_in_order(entries: Iterable[Entry], version: KubernetesVersion | None) -> Applied:
    applied = Applied()
    for entry in entries:
        earlier = applied.in_force.get(entry.id)
        findings = _check(entry, earlier, version) if entry.unchecked else []
        applied.findings += findings
        if findings and _rejects(findings):
            applied.rejected[entry.id] = entry
            continue
        if earlier is not None:
            entry.replaces = earlier
            entry.value = updated(earlier, entry)
        applied.in_force[entry.id] = entry
        applied.rejected.pop(entry.id, None)
    return applied


def _check(entry: Entry, earlier: Entry | None, version: KubernetesVersion | None) -> list[Finding]:
    findings = validate(entry.document, entry.id, version) if entry.document else []
    if _rejects(findings):
        return findings
    if entry.fault:
        message = f"This {entry.identity.kind} cannot be read: {_in_plain_words(entry.fault)}."
        return [*findings, Finding.at(entry.identity.source, "error", "invalid", entry.id, message)]
    refusal = changed_selector(earlier, entry) if earlier else None
    return [*findings, refusal] if refusal else findings


def _rejects(findings: list[Finding]) -> bool:
    return any(finding.code == "invalid" and finding.severity == "error" for finding in findings)


_WRONG_TYPE = re.compile(r"Expected `(.*)`, got `(.*)` - at `\$\.(.*)`")
_TYPE_NAMES = {
    "array": "a list",
    "bool": "true or false",
    "float": "a number",
    "int": "a whole number",
    "object": "a mapping",
    "str": "text",
}


def _in_plain_words(fault: str) -> str:
    found = _WRONG_TYPE.fullmatch(fault)
    if found is None:
        return fault
    wanted = " or ".join(_TYPE_NAMES[name] for name in found[1].split(" | ") if name in _TYPE_NAMES)
    return f"{found[3]} must be {wanted}, not {_TYPE_NAMES.get(found[2], found[2])}"
