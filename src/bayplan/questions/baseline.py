"""Moves the findings that an earlier reply had already out of `findings`, into `known`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from bayplan.model.findings import SEVERITIES, Finding
from bayplan.model.identity import identity
from bayplan.questions.setting_aside import AnyReply, left_of, with_statuses


def against_baseline(reply: AnyReply, earlier: Iterable[Finding], name: str) -> AnyReply:
    parts = [part for finding in reply.findings for part in finding.unfolded]
    known = _matched(parts, earlier)
    kept = (
        left
        for finding in reply.findings
        for left in left_of(finding, [part for part in finding.unfolded if part not in known])
    )
    in_order = (*reply.known, *(part for part in parts if part in known))
    return with_statuses(replace(reply, findings=tuple(kept), known=in_order, baseline=name))


def _matched(parts: Sequence[Finding], earlier: Iterable[Finding]) -> set[Finding]:
    """Each earlier finding excuses one finding, and only one that is no more severe."""
    unspent: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in earlier:
        for part in finding.unfolded:
            unspent[identity(part)].append(part)
    known: set[Finding] = set()
    # Those that read as they did are paired first, so that what is left over is the new one.
    for excuses in (_reads_alike, _is_as_severe):
        for part in parts:
            candidates = () if part in known else unspent[identity(part)]
            if excuse := next((each for each in candidates if excuses(each, part)), None):
                unspent[identity(part)].remove(excuse)
                known.add(part)
    return known


def _reads_alike(earlier: Finding, now: Finding) -> bool:
    return (earlier.severity, earlier.message) == (now.severity, now.message)


def _is_as_severe(earlier: Finding, now: Finding) -> bool:
    return SEVERITIES.index(earlier.severity) <= SEVERITIES.index(now.severity)
