"""`fix`: takes the findings from the most serious down, and keeps each change that works.

A few findings are taken one by one. Of many, changes to workloads are checked in batches, and
changes to nodes once for each cause.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.findings import Finding, identity
from bayplan.model.replies.fix import MAX_SEPARATE_FINDINGS, Fix, Treatment, cause_of
from bayplan.questions.context import Progress
from bayplan.questions.cost import price_assumptions
from bayplan.questions.suppression import new_parts
from bayplan.remedies.batch import Attempts, Batch
from bayplan.remedies.candidate import Candidate
from bayplan.remedies.catalog import REMEDIES, candidates_for, remedies_for
from bayplan.remedies.density.comparison import comparison_of
from bayplan.remedies.dry_run import DryRun
from bayplan.remedies.selection import ChangeSelector, moves_pods, severity_rank

MAX_PODS_FOR_ALTERNATIVES = 300
_NOTES_WORTH_FIXING = ("idle-rule", "unknown-domain")
_NOTES_FIXED_ON_REQUEST = {
    code for code in REMEDIES if remedies_for(code, of_nodes=False) and code != "outage-total"
}
"""Tried only if `--only` names the code. As a note, `outage-total` is about a single replica or a
single zone, which no rule can help.
"""


class FixInterrupted(KeyboardInterrupt):
    """Ctrl-C during `fix`. `reply` has the changes that had passed their checks."""

    def __init__(self, reply: Fix) -> None:
        super().__init__()
        self.reply = reply


class _Checked(NamedTuple):
    """Replaced whole, so that an interrupt cannot part the changes from their result."""

    dry_run: DryRun
    fixed: tuple[Treatment, ...] = ()


class Fixer:
    def __init__(
        self,
        start: DryRun,
        only: Sequence[str],
        known: Sequence[Finding],
        *,
        allow_weaker: bool,
        progress: Progress,
    ) -> None:
        self._start, self._checked = start, _Checked(start)
        self._only, self._known, self._progress = only, known, progress
        pods = sum(each.replicas for each in start.plan.workloads)
        self._has_few_pods = pods <= MAX_PODS_FOR_ALTERNATIVES
        self._is_small = self._has_few_pods and not self._has_many_findings()
        self._selector = ChangeSelector(allow_weaker=allow_weaker, with_alternatives=self._is_small)
        self._failed: dict[Finding, Treatment] = {}
        """Of those taken one by one, since the last change."""
        self._failed_before: set[str] = set()
        self._attempts: Attempts = defaultdict(list)
        self._node_changes: dict[object, Treatment] = {}
        """What came of changing the nodes, by cause."""
        self._checked_together = False

    @property
    def _current(self) -> DryRun:
        return self._checked.dry_run

    def _open_findings(self) -> list[Finding]:
        return sorted(filter(self._is_wanted, self._not_in_baseline()), key=severity_rank)

    def _has_many_findings(self) -> bool:
        return len(self._open_findings()) > MAX_SEPARATE_FINDINGS

    def _not_in_baseline(self) -> list[Finding]:
        return new_parts(self._current.findings.all, self._known)

    def _is_wanted(self, finding: Finding) -> bool:
        if finding.severity == "note" and finding.code not in _NOTES_WORTH_FIXING:
            return finding.code in self._only and finding.code in _NOTES_FIXED_ON_REQUEST
        names = (finding.code, finding.object)
        return not self._only or any(fnmatchcase(n, each) for each in self._only for n in names)

    def _not_tried(self) -> Iterator[Finding]:
        for finding in self._not_in_baseline():
            is_fixable = finding.severity != "note" or finding.code in _NOTES_FIXED_ON_REQUEST
            if is_fixable and not self._is_wanted(finding):
                yield finding

    def run(self, *, write: bool) -> Fix:
        """Raises FixInterrupted in place of KeyboardInterrupt, unless it has begun to write."""
        try:
            unfixed = self._retry_with_nodes_first(self._fix_all())
            # Each comparison samples four updates, and fills a screen.
            overloaded = (t.finding.object for t in unfixed if t.finding.code == "node-overload")
            compared = () if len(unfixed) > MAX_SEPARATE_FINDINGS else overloaded
            comparisons = [comparison_of(self._current.context, each) for each in compared]
        except KeyboardInterrupt:
            left = [Treatment(finding=each, chosen=None) for each in self._open_findings()]
            reply = replace(self._reply(left, written=False), interrupted=True)
            raise FixInterrupted(reply) from None
        reply = self._reply(unfixed, written=write and bool(self._current.workspace.write()))
        return replace(reply, pods_per_node=tuple(filter(None, comparisons)))

    def _reply(self, unfixed: Sequence[Treatment], *, written: bool) -> Fix:
        workspace = self._current.workspace
        # Patches are only printed, so they fix nothing yet.
        plan = (self._current if written and not workspace.patches() else self._start).plan
        new = set(self._current.findings.new_since(self._start.findings))
        return Fix(
            complete=plan.complete,
            kubernetes_version=plan.kubernetes_version,
            assumptions=tuple(dict.fromkeys((*plan.assumptions, *self._assumptions()))),
            findings=plan.findings,
            waived=plan.waived,
            fixed=self._checked.fixed,
            unfixed=tuple(replace(each, is_new=each.finding in new) for each in unfixed),
            not_tried=tuple(self._not_tried()),
            pods_per_node=(),
            diff=workspace.diff(),
            files=workspace.files(),
            written=written,
            patches=workspace.patches(),
        )

    def _keep(self, treatments: Sequence[Treatment], dry_run: DryRun) -> None:
        self._checked = _Checked(dry_run, (*self._checked.fixed, *treatments))
        self._failed.clear()

    def _fix_all(self, first: Collection[str] = ()) -> list[Treatment]:
        """Returns what was tried for the findings that are left."""
        while self._fix_some() if self._has_many_findings() else self._fix_one(first):
            pass
        return [self._failed.get(f) or self._left_among_many(f) for f in self._open_findings()]

    def _retry_with_nodes_first(self, unfixed: list[Treatment]) -> list[Treatment]:
        """Nodes added for one finding may fix an earlier one too, and save that change."""
        now = self._checked
        growing = {identity(each.finding) for each in now.fixed[1:] if _added_nodes([each])}
        growing &= set(map(identity, self._start.findings.faults))
        if not (growing and self._is_small):
            return unfixed
        again = Fixer(
            self._start,
            self._only,
            self._known,
            allow_weaker=self._selector.allow_weaker,
            progress=self._progress,
        )
        left, fixed = again._fix_all(growing), again._checked.fixed
        is_no_worse = len(left) <= len(unfixed) and _added_nodes(fixed) <= _added_nodes(now.fixed)
        if is_no_worse and len(fixed) < len(now.fixed):
            self._checked = again._checked
            return left
        return unfixed

    def _fix_one(self, first: Collection[str]) -> bool:
        """False once every finding has failed against the input as it now is."""
        findings = self._open_findings()
        # After a change, what has failed before comes last: it will most likely fail again.
        for finding in sorted(
            findings, key=lambda f: (identity(f) not in first, identity(f) in self._failed_before)
        ):
            self._progress("checking changes", len(self._failed), len(findings))
            candidates = candidates_for(self._current.target(finding, findings))
            treatment, dry_run = self._selector.select(
                self._current, finding, candidates, only_automatic=False
            )
            if dry_run is not None:
                self._keep([treatment], dry_run)
                return True
            self._failed[finding] = treatment
            self._failed_before.add(identity(finding))
        return False

    def _fix_some(self) -> bool:
        """Changes that move no pod go first: they seldom fail, and are then safely in hand."""
        untried = {}
        for finding in filter(self._is_to_try, self._open_findings()):
            # Smaller warm pools take no search, so they can share the first batch's check.
            of_nodes = finding.object.startswith("subnet/") and not self._checked.fixed
            candidates = self._selector.automatic(self._current, finding, of_nodes=of_nodes)
            untried[finding] = self._untried(finding, candidates)
        moving_none = {
            finding: list(takewhile(lambda c: not moves_pods(c), candidates))
            for finding, candidates in untried.items()
        }
        batch = moving_none if any(moving_none.values()) else untried
        if not any(batch.values()):
            return self._fix_by_changing_nodes()
        if found := Batch(self._current, batch, self._selector, self._attempts).run(self._progress):
            self._keep(*found)
            self._checked_together = True
        return True

    def _is_to_try(self, finding: Finding) -> bool:
        """Warnings come and go as pods move, and each batch takes a plan. Those that have come are
        pursued only where files change, since a second run would then start from them.
        """
        at_the_start = map(cause_of, self._start.findings.same_as(finding))
        return (
            finding.severity == "error"
            or cause_of(finding) in at_the_start
            or bool(self._current.workspace.files())
            or any(
                each.finding.severity == "error"
                for each in self._checked.fixed
                if each.finding.object == finding.object
            )
        )

    def _untried(self, finding: Finding, candidates: Iterable[Candidate]) -> list[Candidate]:
        titles = {each.title for each in self._attempts[identity(finding)]}
        return [each for each in candidates if each.title not in titles]

    def _fix_by_changing_nodes(self) -> bool:
        findings = self._open_findings()
        for done, finding in enumerate(findings):
            if (cause := _cause_in_the_nodes(finding)) not in self._node_changes:
                self._progress("checking changes to nodes", done, len(findings))
                for_speed = not self._is_worth_counting_nodes_for(finding)
                target = self._current.target(finding, findings, among_many=for_speed)
                candidates = self._untried(finding, candidates_for(target, of_nodes=True))
                treatment, dry_run = self._selector.select(
                    self._current, finding, candidates, only_automatic=for_speed
                )
                if dry_run is not None:
                    self._keep([treatment], dry_run)
                    if _added_nodes([treatment]):
                        self._attempts.clear()  # With more room, what has failed may work.
                    return True
                self._node_changes[cause] = treatment
        return False

    def _is_worth_counting_nodes_for(self, finding: Finding) -> bool:
        """Even if no file can take the change. That is slow, so only for one error of a cause."""
        tried = (cause_of(each.finding) for each in self._node_changes.values())
        return self._has_few_pods and finding.severity == "error" and cause_of(finding) not in tried

    def _left_among_many(self, finding: Finding) -> Treatment:
        of_nodes = self._node_changes[_cause_in_the_nodes(finding)]
        others = candidates_for(self._current.target(finding, among_many=True), of_nodes=False)
        manual = (each.title for each in others if self._selector.is_manual(each))
        return replace(
            of_nodes,
            finding=finding,
            alternatives=of_nodes.alternatives if of_nodes.finding == finding else (),
            tried=(*self._attempts[identity(finding)], *of_nodes.tried),
            unchecked=(*manual, *of_nodes.unchecked),
        )

    def _assumptions(self) -> Iterator[str]:
        yield (
            "Each change was checked by asking every question again with the same seed, on top of "
            "the changes before it."
        )
        replaces_pods = any(
            each.chosen and each.chosen.when_applied for each in self._checked.fixed
        )
        if replaces_pods and not self._start.context.cluster.pods:
            yield (
                "The input shows no running pods, so the update that brings a change in is not "
                "simulated. A snapshot or --live before the files adds it."
            )
        options = (
            o for each in self._checked.fixed for o in (each.chosen, *each.alternatives) if o
        )
        if any(option.monthly_change for option in options):
            context = self._current.context
            yield from price_assumptions(context.state.nodes, context.cluster.prices)
        if self._checked_together:
            yield (
                "For speed, changes were checked together. A lack of room or a skew that then "
                "arises elsewhere is marked as new, and not traced to any one of them."
            )
        if not self._is_small:
            yield (
                "For speed, only the first change that works is sought for each finding. --only "
                "OBJECT narrows the work."
            )


def _cause_in_the_nodes(finding: Finding) -> object:
    """Errors that read alike may still be about different node groups."""
    return cause_of(finding), finding.message if finding.severity == "error" else None


def _added_nodes(treatments: Sequence[Treatment]) -> int:
    return sum(each.chosen.added_nodes for each in treatments if each.chosen)
