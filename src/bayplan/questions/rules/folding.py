"""One cause gives one finding, however many objects or questions meet it."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping

from msgspec.structs import replace

from bayplan.model.findings import SEVERITIES, Finding, folded, parts_of
from bayplan.model.wording import capitalized, counted, listed

_MAX_SEPARATE_FINDINGS = {"error": 2, "warning": 2, "note": 1}
_ABSENT_LABEL = re.compile(r"no node has the label \S*\w( \(nearest: \S+\))?")
WAITS = "waits-for-node"
_OCCASIONS = {"rollout": "in an update", "outage": "after an outage", "drain": "in a drain"}


def by_message(findings: Iterable[Finding]) -> Iterator[Finding]:
    """A chart repeats one rule, or one misspelt field, in each of its workloads."""
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.code, finding.severity, finding.message), []).append(finding)
    for group in groups.values():
        are_few = len(group) <= _MAX_SEPARATE_FINDINGS[group[0].severity]
        yield from group if are_few else [folded(group)]


def one_wait(by_question: Mapping[str, Iterable[Finding]]) -> Iterator[Finding]:
    """A cluster without spare room waits for nodes at every turn. Each object has one part."""
    waits = {name: [f for f in found if f.code == WAITS] for name, found in by_question.items()}
    asked = [name for name in waits if waits[name]]
    if not asked:
        return
    first = waits[asked[0]]
    whole = first[0] if len(first) == 1 else folded(first)
    parts: dict[str, Finding] = {}
    for part in parts_of(each for name in asked for each in waits[name]):
        parts.setdefault(part.object, part)
    also = (
        f" Pods also wait for a node {listed(_OCCASIONS[name] for name in asked[1:])}."
        if asked[1:]
        else ""
    )
    yield replace(
        whole, message=whole.message + also, parts=tuple(parts.values()) if len(parts) > 1 else ()
    )


def by_absent_label(findings: Iterable[Finding]) -> Iterator[Finding]:
    """A label that no node has keeps some workloads Pending, and idles the rules of others."""
    groups: dict[Finding | str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(_absent_label(finding) or finding, []).append(finding)
    for problem, group in groups.items():
        parts = [part for each in group for part in each.unfolded]
        parts.sort(key=lambda part: SEVERITIES.index(part.severity))
        if isinstance(problem, str) and len(group) > 1 and len(parts) > 2:
            yield _summed(problem, parts)
        else:
            yield from group


def _absent_label(finding: Finding) -> str | None:
    if finding.code not in ("pending", "idle-rule"):
        return None
    found = (_ABSENT_LABEL.search(part.message) for part in finding.unfolded)
    problems = {each and each[0] for each in found}
    return problems.pop() if len(problems) == 1 else None


def _summed(problem: str, parts: list[Finding]) -> Finding:
    text = f"{capitalized(problem)}."
    for code, effect in (
        ("pending", "keeps pods of {} Pending"),
        ("idle-rule", "idles rules of {}"),
    ):
        if names := dict.fromkeys(part.object for part in parts if part.code == code):
            text += f" That {effect.format(counted(len(names), 'workload'))}: {listed(names)}."
    return replace(parts[0], message=text, parts=tuple(parts), size=None)
