"""Repeats Karpenter's disruption decisions, applying each, and says why the other nodes stay."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, get_args

from bayplan.model.names import CAPACITY_TYPE
from bayplan.model.nodes import Node
from bayplan.model.prices import SPOT, offering_of
from bayplan.model.replies.consolidate import BlockedNode, ConsolidationStep, PricedNode
from bayplan.questions.blockers import BlockerCause, describe_blocker
from bayplan.questions.context import PlanContext
from bayplan.simulation.autoscaling.karpenter.candidates import (
    DisruptionBlocker,
    DisruptionCandidate,
    DisruptionReason,
    by_pool,
)
from bayplan.simulation.autoscaling.karpenter.disruption import (
    DisruptionCommand,
    DisruptionController,
)
from bayplan.simulation.autoscaling.karpenter.requirements import ANY, requirements_of

MOST_WORK = 100_000
"""As `DisruptionController.work` counts it."""
_SHARE_FOR_REASONS = 0.5
"""Of that again, for finding what holds the nodes that stay."""
_NEEDED = ("not-cheaper", "several-nodes", "unschedulable")
"""The checks that show a node to be needed, whatever else holds it."""

_Verdict = DisruptionCommand | DisruptionBlocker | None
"""What consolidating a node would come to. None if there was no work left to find out."""


class HeldNode(NamedTuple):
    node: BlockedNode
    cause: BlockerCause
    is_drifted: bool
    could_go: bool
    """Karpenter would remove it but for the cause."""


class Consolidator:
    """It changes the state, so callers wrap it in a trial."""

    def __init__(self, context: PlanContext, now: float | None) -> None:
        self._context, self._state = context, context.state
        self._prices = context.cluster.prices
        self.controller = DisruptionController(context.simulator, now)
        self.is_cut_short = False
        self.unexamined: list[str] = []
        self._has_spot_prices = any(each.capacity_type == SPOT for each in self._prices.given)

    def steps(self) -> Iterator[ConsolidationStep]:
        controller = self.controller
        while controller.work <= MOST_WORK and (command := controller.decide(MOST_WORK)):
            percent = min(100 * controller.work // MOST_WORK, 100)
            self._context.progress("consolidate (percent of the work allowed)", percent, 100)
            if step := self._apply(command):
                yield step
        self.is_cut_short = controller.work > MOST_WORK

    def _apply(self, command: DisruptionCommand) -> ConsolidationStep | None:
        """None, with the state as it was, if a drain would never finish."""
        state, controller = self._state, self.controller
        first_new = len(state.nodes)
        if (planned := controller.carry_out(command)) is None:
            return None
        unplanned = [row for row in range(first_new, len(state.nodes)) if row not in planned]
        removed = self._priced(each.node for each in command.candidates)
        replacements, others = (
            self._priced(state.nodes[row] for row in rows) for rows in (planned, unplanned)
        )
        if _listed_price((*replacements, *others)) >= _listed_price(removed) - 1e-9:
            # Consolidating these in turn could go round for ever, as it does in real clusters.
            controller.excluded |= dict.fromkeys(unplanned, DisruptionBlocker("relaunched"))
        return ConsolidationStep(
            reason=command.reason,
            decision="replace" if command.replacements else "delete",
            nodes=tuple(each.name for each in removed),
            replacements=replacements,
            saves_hourly=_saving(removed, [each.hourly for each in (*replacements, *others)]),
            removed=removed,
            also_launched=others,
            evicted=sum(len(each.pods) for each in command.candidates),
        )

    def held_nodes(self) -> Iterator[HeldNode]:
        """Once `steps` has ended. Nodes that it cannot account for go into `unexamined`."""
        controller = self.controller
        every = controller.rules.candidates()
        merges = {} if self.is_cut_short else self._merges_over_budget(every)
        budgets = {
            reason: controller.budgets(every, reason) for reason in get_args(DisruptionReason)
        }
        for done, each in enumerate(sorted(every, key=lambda each: each.row)):
            self._context.progress("explain", done, len(every))
            reason = _reason_to_disrupt(each)
            budget, merge = budgets[reason][each.group.name], merges.get(each.row)
            blocker, verdict = self._why_it_stays(each, reason, budget, merge)
            if blocker:
                yield self._held(each, blocker, verdict)
            else:
                self.unexamined.append(each.node.name)

    def _merges_over_budget(
        self, every: Sequence[DisruptionCandidate]
    ) -> dict[int, DisruptionCommand]:
        """By row. The default of 10% never lets a pool of up to ten nodes merge two."""
        free = [c for c in every if c.pods and not self.controller.blocker(c, "Underutilized")]
        commands = filter(
            None, map(self.controller.multi_node_consolidation, by_pool(free).values())
        )
        return {each.row: command for command in commands for each in command.candidates}

    def _why_it_stays(
        self,
        candidate: DisruptionCandidate,
        reason: DisruptionReason,
        budget: DisruptionBlocker,
        merge: DisruptionCommand | None,
    ) -> tuple[DisruptionBlocker | None, _Verdict]:
        """A setting comes first, then the lack of another place for its pods, then the budget."""
        controller = self.controller
        has_work_left = controller.work <= MOST_WORK * (1 + _SHARE_FOR_REASONS)
        verdict = outcome = controller.consolidation([candidate]) if has_work_left else None
        if blocker := controller.blocker(candidate, reason):
            return blocker, verdict
        if reason == "Drifted":
            outcome = controller.replacement(candidate) if has_work_left else None
        elif merge and budget.number < len(merge.candidates) and not _could_go(verdict):
            return budget, merge
        if isinstance(outcome, DisruptionBlocker):
            return outcome, verdict
        if not budget.number:
            return budget, verdict
        # It could go now, though it could not when the steps ended.
        is_by_chance = has_work_left and not self.is_cut_short
        return DisruptionBlocker("tie") if is_by_chance else None, verdict

    def _held(
        self, candidate: DisruptionCandidate, blocker: DisruptionBlocker, verdict: _Verdict
    ) -> HeldNode:
        cause = self._cause(blocker, candidate)
        [node] = self._priced([candidate.node])
        blocked = BlockedNode(
            node=node.name,
            cause=cause.text,
            check=blocker.check,
            object=cause.object,
            fix=cause.fix,
            instance_type=node.instance_type,
            hourly=None if node.stand_in else node.hourly,
            could_save_hourly=self._could_save(verdict),
        )
        return HeldNode(blocked, cause, candidate.is_drifted, _could_go(verdict))

    def _cause(self, blocker: DisruptionBlocker, candidate: DisruptionCandidate) -> BlockerCause:
        cause = describe_blocker(blocker, candidate, self._context.simulator)
        may_be_spot = requirements_of(candidate.pool.requirements).get(CAPACITY_TYPE, ANY).has(SPOT)
        if blocker.check == "not-cheaper" and may_be_spot and not self._has_spot_prices:
            return cause._replace(text=f"{cause.text} At real spot prices one may be cheaper.")
        return cause

    def _could_save(self, command: _Verdict) -> float | None:
        """One node's share of what the command would save."""
        if not isinstance(command, DisruptionCommand):
            return 0.0 if command and command.check in _NEEDED else None
        new = [
            claim.pool.hourly[
                claim.pool.to_buy(claim.offerings, flexible=bool(claim.min_values))[0]
            ]
            for claim in command.replacements
        ]
        saving = _saving(self._priced(each.node for each in command.candidates), new)
        return saving and round(saving / len(command.candidates), 6)

    def _priced(self, nodes: Iterable[Node]) -> tuple[PricedNode, ...]:
        prices, offerings = self._prices, ((node, offering_of(node)) for node in nodes)
        return tuple(
            PricedNode(node.name, node.group, *each, prices.hourly(each), prices.is_stand_in(each))
            for node, each in offerings
        )


def _reason_to_disrupt(candidate: DisruptionCandidate) -> DisruptionReason:
    if candidate.is_drifted:
        return "Drifted"
    return "Underutilized" if candidate.pods else "Empty"


def _could_go(verdict: _Verdict) -> bool:
    return isinstance(verdict, DisruptionCommand)


def _listed_price(nodes: Iterable[PricedNode]) -> float:
    return sum(each.hourly or 0 for each in nodes)


def _saving(removed: Sequence[PricedNode], added: Sequence[float | None]) -> float | None:
    """Spot never costs more than on-demand, so a stand-in for a new node only understates it."""
    old = [None if each.stand_in else each.hourly for each in removed]
    if None in old or None in added:
        return None
    return round(sum(filter(None, old)) - sum(filter(None, added)), 6)
