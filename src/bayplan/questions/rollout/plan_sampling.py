"""Samples rollouts and changes of scale under the one work budget that `plan` has for all.

The search goes first where a worst case would be a finding. The other figures have a smaller
budget, and raise none: that one node could get all of a workload's pods is true of most workloads.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from bayplan.model.findings import Finding
from bayplan.model.workloads import SCALABLE, HorizontalPodAutoscaler
from bayplan.questions.context import PlanContext
from bayplan.questions.limits import Budget, Limits
from bayplan.questions.pending.reason import why_short
from bayplan.questions.rollout import scenarios
from bayplan.questions.rollout.findings import (
    allowed_skew,
    ends_too_skewed,
    findings_of,
    skewed,
    stuck,
)
from bayplan.questions.rollout.sampler import RolloutSampler
from bayplan.questions.worst_case.bounds import always_finishes
from bayplan.questions.worst_case.figures import Skew
from bayplan.questions.worst_case.model import UnprovableError, model_of
from bayplan.simulation.chooser import SeededChooser, run_seed
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.replica_ranges import scale_to
from bayplan.simulation.rollouts import update_for
from bayplan.simulation.rollouts.deployment import surge_and_unavailable
from bayplan.simulation.rollouts.scaling import Scaling
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import MOST_REPLICAS, SimPod

SAMPLED_PLACEMENTS = 6_000
SEARCH_STEPS = 40_000
_SEARCH_STEPS_FOR_EACH_EVENT = 250
_MOST_EVENTS_GIVEN_STEPS = 2_000
STEPS_FOR_FIGURES = 8_000
_STEPS_FOR_ONE = 2_000
_STEPS_TO_REPLAY_A_POD = 20
_NODES_THAT_DOUBLE_THE_COST = 2_000
_COST_OF_A_CYCLE = 3
_COST_OF_A_PENDING_POD = 40
_MOST_SHARES_OF_THE_SEARCH = 4
_LEFT_TO_FIT = ("pending", "waits-for-node", "preempts")


class BudgetedSampler:
    def __init__(
        self, context: PlanContext, controllers: Sequence[Controller], events: int
    ) -> None:
        """`events` is how many samplers are expected, counting the controllers' updates."""
        self.context = context
        self._cost_of_a_pod = 1 + len(context.state.nodes) // _NODES_THAT_DOUBLE_THE_COST
        costs = {each: self._cost(each) for each in controllers}
        # The input's changes are run together, so none of them can be left out.
        total = sum(
            n for c, n in costs.items() if n <= SAMPLED_PLACEMENTS or c.workload.template_changed
        )
        self.runs = min(max(SAMPLED_PLACEMENTS // max(total, 1), 1), context.runs)
        self._sampling = Budget(SAMPLED_PLACEMENTS)
        # As much again is kept for the workloads that are not proved to finish, which matter most.
        self._reserve = Budget(SAMPLED_PLACEMENTS)
        self._first_runs = Budget(SAMPLED_PLACEMENTS)
        in_all = min(events, _MOST_EVENTS_GIVEN_STEPS) * _SEARCH_STEPS_FOR_EACH_EVENT
        self._searching = Budget(max(SEARCH_STEPS, in_all))
        self._for_figures = Budget(STEPS_FOR_FIGURES)
        self._done, self._events = 0, events
        self.searched_out: list[str] = []
        self.unsampled: set[str] = set()
        self.unchecked: dict[str, str] = {}
        self.undisturbed: set[Controller] = set()
        """Their pods are all well, and no Pending pod can take the room that they leave."""

    def examine(self, sampler: RolloutSampler, *, for_figures: bool = False) -> None:
        self.context.progress("rollout", self._done, max(self._events, self._done + 1))
        if sampler.with_enough_nodes(partial(self._sample_and_search, sampler, for_figures)):
            self.searched_out.append(sampler.controller.id)
        self._done += 1
        start, is_alone = sampler.unstarted, len(sampler.others.begins) == 1
        if (
            for_figures
            and is_alone
            and not (sampler.is_change or start.unready or start.terminating)
        ):
            self.undisturbed.add(sampler.controller)

    def _sample_and_search(self, sampler: RolloutSampler, for_figures: bool) -> bool:
        """True if a search that could give a finding ran out of budget."""
        self._sample(sampler)
        wanted = [s for s in sampler.figures.skews.values() if _may_exceed_max_skew(sampler, s)]
        if sampler.worst_case and self.runs < self.context.runs:
            sampler.worst_case.tolerated = {s: allowed_skew(sampler, s) or 0 for s in wanted}
        if wanted or sampler.may_get_stuck:
            to_come = min(self._events - self._done, _MOST_SHARES_OF_THE_SEARCH)
            part = self._searching.share(to_come)
            sampler.search_worst(wanted, part)
            self._searching.take_back(part)
        searched_out = sampler.searched_out
        pods = self._cost(sampler.controller) + _cost_of_rivals(sampler)
        if for_figures and _affords(self._for_figures, pods * _STEPS_TO_REPLAY_A_POD):
            part = self._for_figures.share(self._for_figures.left // _STEPS_FOR_ONE)
            sampler.search_worst(sampler.figures.all(), part)
            sampler.linger()
            self._for_figures.take_back(part)
        return searched_out

    def _sample(self, sampler: RolloutSampler) -> None:
        cost, runs = self._cost(sampler.controller), self.runs
        if sampler.rivals and not sampler.is_change:
            cost += _cost_of_rivals(sampler)
            runs = min(max(SAMPLED_PLACEMENTS // (cost * max(self._events, 1) + 1), 1), runs)
        if self.runs < self.context.runs and _rules_out_findings(sampler, self.context.limits):
            runs = 1
        for run in range(runs):
            if sampler.will_restart:
                return
            is_owed = not run and sampler.may_get_stuck
            budgets = (self._sampling, *[self._first_runs] * (not run), *[self._reserve] * is_owed)
            if any(_affords(each, cost) for each in budgets):
                sampler.sample([run_seed(self.context.seed, run)])
            elif not run:
                self.unsampled.add(sampler.controller.id)

    def _cost(self, controller: Controller) -> int:
        """A pod with volumes of its own needs a scheduling cycle of its own."""
        weight = _COST_OF_A_CYCLE if controller.workload.claim_templates else 1
        return max(len(controller.pods), controller.wanted) * self._cost_of_a_pod * weight


def is_only_scaled(controller: Controller) -> bool:
    workload = controller.workload
    return workload.scaled and not workload.template_changed and workload.kind in SCALABLE


def scales_in_the_input(budgeted: BudgetedSampler) -> Iterator[Finding]:
    """Simulates the input's changes of scale. Scale-ins go first, as they free room."""
    context = budgeted.context
    simulator = Simulator(context.cluster, SeededChooser(context.seed))
    scaled = filter(is_only_scaled, simulator.queue)
    for controller in sorted(scaled, key=lambda each: each.wanted > len(each.pods)):
        with scenarios.scaling(simulator, controller, controller.wanted) as sampler:
            budgeted.examine(sampler)
            found = findings_of(sampler, context.limits, 0)
        yield from (finding for finding in found if finding.code not in _LEFT_TO_FIT)
        simulator.scale_in(controller)
        controller.sync()
        simulator.autoscale([controller])


def across_range(
    budgeted: BudgetedSampler,
    controller: Controller,
    hpa: HorizontalPodAutoscaler,
    *,
    stuck_now: bool,
) -> list[Finding]:
    """Scales out to the HPA's maximum, checks an update there, then scales in to its minimum."""
    simulator, low, high = budgeted.context.simulator, hpa.fewest_running, hpa.max_replicas
    grows = high > controller.wanted
    if controller in budgeted.undisturbed and _has_room_throughout(simulator, controller, high):
        return []
    with simulator.state.branch(SeededChooser(budgeted.context.seed)):
        scale_to(simulator, {controller: max(high, controller.wanted)})
        if not controller.is_settled:
            budgeted.unchecked[controller.id] = "it does not fit at its autoscaler's maximum"
            is_reported = "fit" in budgeted.context.asked
            return [] if is_reported else list(_short_at_maximum(simulator, controller, high))
        found = _update_at_maximum(budgeted, controller) if grows and not stuck_now else []
        if low < controller.wanted and any(r.hard for r in controller.workload.template.spread):
            with scenarios.scaling(simulator, controller, low) as sampler:
                budgeted.examine(sampler)
                found += skewed(sampler)
    return found


def _has_room_throughout(simulator: Simulator, controller: Controller, high: int) -> bool:
    """Whether its maximum and an update's surge there fit beside its present pods, in any order.

    Hard spread rules, and a claim for each pod, make that more than a count.
    """
    workload, template = controller.workload, controller.workload.template
    is_constrained = any(rule.hard for rule in template.spread) or template.ephemeral_claims
    if workload.kind != "Deployment" or is_constrained or high > MOST_REPLICAS:
        return False
    with simulator.state.branch(SeededChooser(0)):
        controller.scale(controller.wanted + high + surge_and_unavailable(workload, high)[0])
        probe = controller.one_more()
        if not isinstance(probe, SimPod) or simulator.scheduler.bypass(probe):
            return False
        try:
            return always_finishes(model_of(Scaling(controller), probe))
        except UnprovableError:
            return False


def _rules_out_findings(sampler: RolloutSampler, limits: Limits) -> bool:
    """Whether further runs could only refine its typical figures. One finds the addresses."""
    proof, figures = sampler.worst_case, sampler.figures
    if proof is None or sampler.may_get_stuck:
        return False
    peaks = ((figures.memory, limits.memory), (figures.cpu, limits.cpu))
    return not any(_may_exceed_max_skew(sampler, each) for each in figures.skews.values()) and all(
        limit is None or not proof.can_cross(peak, limit) for peak, limit in peaks
    )


def _cost_of_rivals(sampler: RolloutSampler) -> int:
    """A Pending pod is tried again and again."""
    starts = [each.start for each in sampler.rivals]
    return sum(each.wanted_new + len(each.pending) * _COST_OF_A_PENDING_POD for each in starts)


def _affords(budget: Budget, cost: int) -> bool:
    """A workload that is too large leaves what there is to the smaller ones after it."""
    return cost <= budget.left and budget.spend(cost)


def _may_exceed_max_skew(sampler: RolloutSampler, skew: Skew) -> bool:
    proof, allowed = sampler.worst_case, allowed_skew(sampler, skew)
    if proof is None or allowed is None or proof.bounds[skew] <= allowed:
        return False
    return not any(ends_too_skewed(sampler, skew, run) for run in sampler.runs)


def _update_at_maximum(budgeted: BudgetedSampler, controller: Controller) -> list[Finding]:
    if not update_for(controller):
        return []
    with scenarios.next_update(budgeted.context.simulator, controller, pending=False) as sampler:
        if not sampler.may_get_stuck:
            return []
        sampler.event_name = f"an update at its autoscaler's maximum of {controller.wanted:,}"
        budgeted.examine(sampler)
        if sampler.finishes == "unknown" and not sampler.stuck:
            budgeted.unchecked[controller.id] = "not proved to finish at its autoscaler's maximum"
        return [
            replace(finding, severity="warning") if finding.severity == "error" else finding
            for finding in stuck(sampler)
            if finding.code == "rollout-stuck"
        ]


def _short_at_maximum(simulator: Simulator, controller: Controller, high: int) -> Iterator[Finding]:
    pending, reason = controller.pending, why_short(simulator, controller)
    if reason is None or reason.bypass:
        return
    cause = reason.cause
    placed = len(controller.pods) - len(pending)
    text = (
        f"Its autoscaler allows {high:,} pods, but there is room for only {placed:,}. {cause.text}"
    )
    source = controller.workload.source_of(cause.rule or "")
    yield Finding.at(source, "warning", "pending", controller.id, text, cause.fix)
