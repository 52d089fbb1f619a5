"""Checks changes for many findings together, so that the work does not grow with their number.

Each round applies the changes that have held so far and one more for each object, and asks only
about the objects that got one. When there is none left to add, the whole set is checked in full.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from bayplan.model.errors import BayplanError
from bayplan.model.findings import Finding, identity
from bayplan.model.replies.fix import Attempt, Treatment
from bayplan.questions.context import Progress
from bayplan.remedies.candidate import Candidate
from bayplan.remedies.dry_run import DryRun
from bayplan.remedies.edits.edit import REMOVE, Edit
from bayplan.remedies.findings import is_skew_of_a_scale
from bayplan.remedies.selection import (
    ChangeSelector,
    VerifiedChange,
    immutable_field_error,
    is_acceptable_trade,
    moves_pods,
    why_it_remains,
)

_FEW_CHANGES = 4
_FEWEST_RUNS = 5
_TRACED_AMONG_MANY = ("outage-total", "traffic-dropped", "rollout-stuck", "hints-off", "idle-rule")
"""Other warnings on unchanged objects are the sum of many moves, so no one change is to blame."""

Attempts = defaultdict[str, list[Attempt]]
"""By the finding's identity."""


class _Change(NamedTuple):
    finding: Finding
    candidate: Candidate

    @property
    def objects(self) -> set[str]:
        return {self.finding.object, *(edit.id for edit in self.candidate.edits if edit.id)}


_WhyHarmful = Callable[[DryRun], str | None]


class Batch:
    def __init__(
        self,
        base: DryRun,
        untried: dict[Finding, list[Candidate]],
        selector: ChangeSelector,
        attempts: Attempts,
    ) -> None:
        """`untried` has the most serious finding first. What fails is added to `attempts`."""
        self._base, self._untried = base, untried
        self._selector, self._attempts = selector, attempts
        self._kept: list[_Change] = []
        self._has_second_change: set[Finding] = set()
        self._warnings: dict[Finding, list[Finding]] = {}

    def run(self, progress: Progress) -> tuple[list[Treatment], DryRun] | None:
        """The changes that hold together, and the input with them. None if there is none."""
        total, dry_run, applied = len(self._untried), self._base, list[_Change]()
        while (added := self._add_changes()) or self._kept:
            progress("checking changes together", total - len(self._waiting()), total)
            try:
                if applied != self._kept:
                    dry_run, applied = self._after(self._kept), list(self._kept)
                if added:
                    self._drop_failures(self._narrowed(dry_run, added))
                elif not (self._drop_failures(dry_run) or self._drop_harmful(dry_run)):
                    return list(self._treatments(dry_run)), dry_run
            except BayplanError:
                if not self._drop_first(_why_not_loaded):
                    raise
        return None

    def _after(self, changes: Sequence[_Change]) -> DryRun:
        edits = tuple(edit for each in changes for edit in each.candidate.edits)
        return self._base.after(Candidate("", edits, ""))

    def _narrowed(self, dry_run: DryRun, changes: Sequence[_Change]) -> DryRun:
        """Asks what these changes can touch: every question, if they move pods."""
        ids = {id for each in changes for id in each.objects}
        if any(moves_pods(each.candidate) for each in changes):
            narrow = dry_run.about(ids)
            # With few workloads to sample it would take more runs than a whole plan does.
            sampled = max([_FEWEST_RUNS, *(each.runs for each in self._base.plan.rollouts)])
            narrow.context.runs = min(narrow.context.runs, sampled)
            return narrow
        findings = [each.finding for each in changes]
        return dry_run.about(ids, self._base.findings.questions_behind(findings))

    def _waiting(self) -> dict[Finding, list[Candidate]]:
        """The findings that have no change yet, and still have one to try."""
        treated = {each.finding for each in self._kept}
        return {f: untried for f, untried in self._untried.items() if untried and f not in treated}

    def _add_changes(self) -> list[_Change]:
        """One for each object at most, so that what it brings there is known to be its doing."""
        added, taken = [], set[str]()
        edits = _by_object(edit for each in self._kept for edit in each.candidate.edits)
        for finding, candidates in self._waiting().items():
            change = _Change(finding, candidates[0])
            if refused := immutable_field_error(self._base.workspace, candidates[0].edits):
                self._record(change, refused)
                candidates.pop(0)
            elif taken.isdisjoint(change.objects) and not any(
                _overlap(one, other) for one in candidates[0].edits for other in edits[one.id]
            ):
                candidates.pop(0)
                taken |= change.objects
                added.append(change)
        self._kept += added
        return added

    def _record(self, change: _Change, reason: str) -> None:
        self._attempts[identity(change.finding)].append(Attempt(change.candidate.title, reason))

    def _drop(self, change: _Change, reason: str) -> None:
        self._record(change, reason)
        self._kept.remove(change)

    def _drop_failures(self, dry_run: DryRun) -> bool:
        """Judges each change in focus by what becomes of its own objects."""
        before, after, count = self._base.findings, dry_run.findings, len(self._kept)
        is_asked = dry_run.context.is_in_focus
        judged = [each for each in self._kept if is_asked(each.finding.object)]
        for change in judged:
            self._warnings[change.finding] = []
            if after.still_has(change.finding, before):
                self._drop(change, why_it_remains(change.finding, dry_run))
        for new in after.new_since(before):
            own = [each for each in judged if new.object in each.objects]
            # Scaling in heeds no rule, so its skew follows from where pods happen to land.
            is_chance = before.is_shortage(new) or is_skew_of_a_scale(new)
            if own and own[-1] in self._kept and not is_chance:
                self._blame(own, new, dry_run)
        # A finding that a change for another has cured needs none of its own.
        holding = {each.finding.object for each in judged}
        holding -= {each.finding.object for each in judged if each not in self._kept}
        for finding in [each for each in self._untried if each.object in holding]:
            was_asked = {*before.questions_behind([finding])} <= {*dry_run.context.asked}
            if was_asked and not (finding in self._warnings or after.still_has(finding, before)):
                del self._untried[finding]
        return len(self._kept) < count

    def _blame(self, own: Sequence[_Change], new: Finding, dry_run: DryRun) -> None:
        if outweighing := next((c for c in own if _outweighs(c.finding, new)), None):
            self._warnings[outweighing.finding].append(new)
            return
        finding, candidate = own[-1]
        self._drop(own[-1], self._base.findings.describe_harm(new))
        # A rule that starts to take effect often needs another update strategy too.
        sources = {edit.id: edit.object for edit in candidate.edits}
        changed = {(edit.id, edit.path) for edit in candidate.edits}
        for second in (
            () if finding in self._has_second_change else self._selector.automatic(dry_run, new)
        ):
            undoes_it = any((edit.id, edit.path) in changed for edit in second.edits)
            if not undoes_it and all(edit.id in sources for edit in second.edits):
                edits = tuple(edit._replace(object=sources[edit.id]) for edit in second.edits)
                both = candidate.combined_with(second._replace(edits=edits), "; and ")
                self._untried[finding].insert(0, both)
                self._has_second_change.add(finding)
                return

    def _drop_harmful(self, dry_run: DryRun) -> bool:
        """Finds the changes behind what has got worse elsewhere, asking only about that."""
        base, after = self._base, dry_run.findings
        new = after.new_since(base.findings)
        if dry_run.regression_since(base):
            errors = [each for each in new if each.severity == "error"]
            asked, focus = after.questions_behind(errors), {each.object for each in errors}
            return self._drop_all(
                lambda each: each.about(focus, asked).regression_since(base)
            ) or self._drop_first(lambda each: each.regression_since(base))
        own = {each for change in self._kept for each in self._warnings[change.finding]}
        aside = own | {each.finding for each in self._kept}
        is_few = len(self._kept) <= _FEW_CHANGES
        others = [f for f in new if f not in own and (is_few or f.code in _TRACED_AMONG_MANY)]
        for code in dict.fromkeys(each.code for each in others):
            found = [each for each in others if each.code == code]
            is_milder = all(_outweighs(each.finding, found[0]) for each in self._kept)
            has_grown = after.has_grown(code, base.findings, aside)
            if has_grown and not is_milder and self._drop_causes_of(found, dry_run):
                return True
        return False

    def _drop_causes_of(self, warnings: Sequence[Finding], dry_run: DryRun) -> bool:
        """Drops the changes that bring these warnings, unless they fix something more serious."""
        asked, focus = dry_run.findings.questions_behind(warnings), {w.object for w in warnings}
        before, identities = self._base.about(focus, asked).findings, set(map(identity, warnings))

        def why_harmful(each: DryRun) -> str | None:
            new = each.about(focus, asked).findings.new_since(before)
            return next((before.describe_harm(f) for f in new if identity(f) in identities), None)

        return self._drop_all(why_harmful, lambda each: _outweighs(each.finding, warnings[0]))

    def _drop_all(
        self, why_harmful: _WhyHarmful, is_excused: Callable[[_Change], bool] = lambda _: False
    ) -> bool:
        count = len(self._kept)
        while self._drop_first(why_harmful, is_excused):
            pass
        return len(self._kept) < count

    def _drop_first(
        self, why_harmful: _WhyHarmful, is_excused: Callable[[_Change], bool] = lambda _: False
    ) -> bool:
        """Bisects for the change that does harm on top of those before it."""
        reasons: dict[int, str | None] = {}

        def is_harmful(last: int) -> bool:
            try:
                reasons[last] = why_harmful(self._after(self._kept[: last + 1]))
            except BayplanError as error:
                reasons[last] = f"the change cannot be made: {error}"
            return reasons[last] is not None

        last = len(self._kept) - 1
        if last < 0 or not is_harmful(last):
            return False
        index = bisect_left(range(last), True, key=is_harmful)
        if is_excused(self._kept[index]):
            return False
        self._drop(self._kept[index], reasons[index] or "")
        return True

    def _treatments(self, dry_run: DryRun) -> Iterator[Treatment]:
        before, after = self._base.findings, dry_run.findings
        treated = {each.finding for each in self._kept}
        cured = [f for f in before.faults if f not in treated and not after.still_has(f, before)]
        how = "with the changes that were checked together with it, " * (len(self._kept) > 1)
        for index, (finding, candidate) in enumerate(self._kept):
            priced = candidate if index else dry_run.with_node_costs(candidate, self._base, how)
            checked = VerifiedChange(priced, dry_run, self._warnings[finding])
            # Only a change to something shared, such as aws-node, cures other objects' findings.
            is_shared = finding.object not in {edit.id for edit in candidate.edits}
            is_shared &= not moves_pods(candidate)
            also = [
                each
                for each in cured
                if each.object == finding.object or (is_shared and each.code == finding.code)
                if not before.is_shortage(each)
            ]
            cured = [each for each in cured if each not in also] if also else cured
            yield Treatment(
                finding=finding,
                chosen=self._selector.option(finding, checked, with_diff=False),
                also_cures=tuple(also),
                tried=tuple(self._attempts[identity(finding)]),
            )


def _why_not_loaded(dry_run: DryRun) -> None:
    dry_run.workspace.load()


def _outweighs(fixed: Finding, new: Finding) -> bool:
    return new.severity != "error" and is_acceptable_trade(fixed, [new])


def _by_object(edits: Iterable[Edit]) -> defaultdict[str | None, list[Edit]]:
    by_object = defaultdict(list)
    for edit in edits:
        by_object[edit.id].append(edit)
    return by_object


def _overlap(one: Edit, other: Edit) -> bool:
    """Both were worked out without the other. Removing a list's item moves those after it."""
    paths = [
        each.path[:-1] if each.value is REMOVE and isinstance(each.path[-1], int) else each.path
        for each in (one, other)
    ]
    return all(a == b for a, b in zip(*paths, strict=False))
