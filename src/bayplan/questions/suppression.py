"""Takes accepted findings out of a reply: by waiver into `waived`, by baseline into `known`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from msgspec.structs import astuple, replace

from bayplan.model.cluster import Cluster
from bayplan.model.codes import CODES
from bayplan.model.findings import (
    SEVERITIES,
    Finding,
    Severity,
    Waived,
    Waiver,
    folded,
    identity,
    parts_of,
)
from bayplan.model.replies.plan import Answer, Reply, Status
from bayplan.model.source import Source
from bayplan.model.wording import listed, nearest
from bayplan.questions.context import in_order, status_of, with_notes_collapsed

IDLE = "idle-waiver"
AnyReply = TypeVar("AnyReply", bound=Reply)


def waived(reply: AnyReply, cluster: Cluster, *, all_asked: bool = False) -> AnyReply:
    """`complete` stays as it is. Only with `all_asked` does an unused waiver tell anything."""
    if not cluster.waivers:
        return reply
    kept: list[Finding] = []
    accepted = list(reply.waived)
    for finding in reply.findings:
        waivers = [(part, _waiver_of(part, cluster)) for part in finding.unfolded]
        accepted += (Waived(*astuple(part), waiver=by) for part, by in waivers if by)
        kept += _remaining(finding, [part for part, by in waivers if not by])
    reply = replace(reply, findings=tuple(kept), waived=tuple(accepted))
    remarks = with_notes_collapsed(_idle(reply, cluster, all_asked))
    return replace(_with_statuses(reply), findings=in_order((*kept, *remarks)))


def against_baseline(reply: AnyReply, earlier: Iterable[Finding], name: str) -> AnyReply:
    """Moves the findings that an earlier reply had, and that are no worse, into `known`."""
    return with_known(reply, _matched(parts_of(reply.findings), earlier), name)


def new_parts(findings: Iterable[Finding], earlier: Iterable[Finding]) -> list[Finding]:
    """Those that are new or worse, object by object."""
    parts = parts_of(findings)
    known = _matched(parts, earlier)
    return [part for part in parts if part not in known]


def with_known(reply: AnyReply, known: Collection[Finding], baseline: str) -> AnyReply:
    kept = (
        left
        for finding in reply.findings
        for left in _remaining(finding, [part for part in finding.unfolded if part not in known])
    )
    moved = (*reply.known, *(part for part in parts_of(reply.findings) if part in known))
    return _with_statuses(replace(reply, findings=tuple(kept), known=moved, baseline=baseline))


def _waiver_of(finding: Finding, cluster: Cluster) -> Waiver | None:
    return next((waiver for waiver in cluster.waivers if waiver.covers(finding)), None)


def _idle(reply: Reply, cluster: Cluster, all_asked: bool) -> Iterator[Finding]:
    for waiver in cluster.waivers:
        if waiver.code == IDLE or any(map(waiver.covers, reply.waived)):
            continue
        if not any(fnmatchcase(code, waiver.code) for code in CODES):
            remark = _misspelt(waiver)
        elif all_asked:
            remark = _unused(waiver, reply)
        else:
            continue
        # Only by name, so that a `*` which waives nothing cannot hide that it does so.
        if not any(each.code == IDLE and each.covers(remark) for each in cluster.waivers):
            yield remark


def _misspelt(waiver: Waiver) -> Finding:
    guess = nearest(waiver.code, CODES)
    fix = f"Did you mean {guess}?" if guess else "Give a finding's code, such as outage-total."
    return _remark(waiver, "warning", f"No finding has the code {waiver.code!r}.", fix)


def _unused(waiver: Waiver, reply: Reply) -> Finding:
    parts = parts_of(reply.findings)
    objects = dict.fromkeys(part.object for part in parts if fnmatchcase(part.code, waiver.code))
    text = f"The waiver of {waiver.code} matches no finding of this plan."
    fix = "Remove it, unless another command needs it."
    if objects:
        guess = nearest(waiver.object, objects)
        fix = f"Remove it, or name what has that finding: {guess or listed(objects)}."
    return _remark(waiver, "note", text, fix)


def _remark(waiver: Waiver, severity: Severity, text: str, fix: str) -> Finding:
    object = "cluster" if waiver.object == "*" else waiver.object
    return Finding.at(Source(waiver.file, waiver.line), severity, IDLE, object, text, fix)


def _matched(parts: Sequence[Finding], earlier: Iterable[Finding]) -> set[Finding]:
    """Matches each earlier finding with at most one current finding that is no worse."""
    unmatched: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in earlier:
        for part in finding.unfolded:
            unmatched[identity(part)].append(part)
    known: set[Finding] = set()
    # Those that read as they did are paired first, so that what is left over is the new one.
    for matches in (_is_unchanged, _is_no_worse):
        for part in parts:
            candidates = () if part in known else unmatched[identity(part)]
            if earlier_match := next((each for each in candidates if matches(each, part)), None):
                unmatched[identity(part)].remove(earlier_match)
                known.add(part)
    return known


def _is_unchanged(earlier: Finding, now: Finding) -> bool:
    return earlier.message == now.message and _is_no_worse(earlier, now)


def _is_no_worse(earlier: Finding, now: Finding) -> bool:
    """A finding that has become less severe is no worse, whatever its size."""
    if earlier.severity != now.severity:
        return SEVERITIES.index(earlier.severity) < SEVERITIES.index(now.severity)
    return earlier.size is None or now.size is None or now.size <= earlier.size


def _remaining(finding: Finding, parts: Sequence[Finding]) -> list[Finding]:
    """The finding, if only these of its parts remain."""
    if len(parts) == len(finding.unfolded):
        return [finding]
    return [folded(parts)] if parts else []


def _with_statuses(reply: AnyReply) -> AnyReply:
    """An answer never turns `ok`, since what its summary says is still so."""
    changes: dict[str, Any] = {}
    if isinstance(answer := getattr(reply, "answer", None), Answer):
        changes["answer"] = _with_status(answer, reply)
    if answers := getattr(reply, "answers", ()):
        changes["answers"] = tuple(_with_status(each, reply) for each in answers)
    return replace(reply, **changes)


def _with_status(answer: Answer, reply: Reply) -> Answer:
    causes = None if answer.causes is None else set(answer.causes)

    def own(findings: Iterable[Finding]) -> list[Finding]:
        parts = (part for each in findings if each.severity != "note" for part in each.unfolded)
        return [part for part in parts if causes is None or part.subject in causes]

    if answer.status not in ("warn", "fail") or not own((*reply.waived, *reply.known)):
        return answer
    status: Status = "known" if own(reply.known) else "waived"
    if left := own(reply.findings):
        status = status_of(left) if answer.status == "fail" else "warn"
    return replace(answer, status=status)
