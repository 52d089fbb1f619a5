"""Keeps a fault that many workloads share from filling the report."""

from collections.abc import Hashable, Iterable, Iterator

from msgspec.structs import replace

from bayplan.model.findings import Finding
from bayplan.model.spelling import listed

_MOST_SAID_APART = {"error": 3, "warning": 3, "note": 1}


def said_once(findings: Iterable[tuple[Hashable, Finding]]) -> Iterator[Finding]:
    """Each comes with its fault. A few warnings stay apart, as each has its own line to edit."""
    by_fault: dict[Hashable, list[Finding]] = {}
    for fault, finding in findings:
        by_fault.setdefault((fault, finding.severity), []).append(finding)
    for first, *others in by_fault.values():
        if len(others) < _MOST_SAID_APART[first.severity]:
            yield from (first, *others)
        else:
            names = listed((each.object for each in others), most=8)
            yield replace(first, message=f"{first.message} Likewise {names}.")
