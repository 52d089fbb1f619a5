"""Why Karpenter leaves a node alone, in words, and which drifted nodes it never replaces."""

import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from bayplan.model.findings import Finding, folded_by, parts_of
from bayplan.model.pods import DO_NOT_DISRUPT
from bayplan.model.source import Source
from bayplan.model.wording import counted, listed
from bayplan.questions.pending.causes import Cause
from bayplan.questions.pending.causes.autoscalers import with_refusals
from bayplan.simulation.autoscaling.karpenter.candidates import (
    DisruptionBlocker,
    DisruptionCandidate,
    why_drifted,
)
from bayplan.simulation.autoscaling.karpenter.disruption import (
    SPOT_TO_SPOT_TYPES,
    DisruptionController,
)
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import SimPod

CLAIMS_ASSUMED = (
    "The input has no NodeClaims, so each node of a NodePool is taken to have one that is "
    "initialized, with no recent pod event."
)
NEED_NO_FIX = ("static", "consolidate-after", "uninitialized", "relaunched", "tie")
"""Checks that need no change, and so give no finding."""
MOST_WORK_FOR_DRIFT = 60_000
"""As `DisruptionController.work` counts it."""

_OF_THE_NODE = {
    "static": Cause(
        "Its NodePool is static. Those are not consolidated, and their drift is not modelled."
    ),
    "no-claim": Cause(
        "It has no NodeClaim, so Karpenter does not manage it.",
        "If it has one, add the output of `kubectl get nodeclaims -o json`.",
    ),
    "uninitialized": Cause("Its NodeClaim is not initialized yet."),
    "deleting": Cause("It is being deleted already, and its drain does not finish."),
    "node-annotation": Cause(
        f"It has the annotation {DO_NOT_DISRUPT}.", "Remove the annotation from the node."
    ),
    "unpriced": Cause("Its instance type has no known price, so no saving can be worked out."),
    "not-cheaper": Cause("Its pods do not fit on the other nodes, nor on a cheaper new one."),
    "tie": Cause(
        "Whether it goes depends on a tie between zones, which Karpenter breaks at random."
    ),
    "relaunched": Cause(
        "It was launched for pods that kube-scheduler placed otherwise than Karpenter expected. "
        "Karpenter may keep replacing it."
    ),
}


class BlockerCause(NamedTuple):
    object: str
    """What to change."""
    source: Source
    text: str
    fix: str | None


class BlockedDrift(NamedTuple):
    held: list[Finding]
    """One for each object that holds nodes, with their number as its size."""
    unchecked: dict[str, str]

    @property
    def summary(self) -> str:
        nodes = int(sum(each.size or 0 for each in self.held))
        return f"Karpenter cannot replace {counted(nodes, 'drifted node')}"

    def findings_beside(self, others: Iterable[Finding]) -> list[Finding]:
        """One for each cause. An object that blocks drains or is Pending has its finding."""
        blocking = (
            f for f in parts_of(others) if f.code == "drain-blocked" or f.severity == "error"
        )
        reported = {each.object for each in blocking}
        return folded_by((f for f in self.held if f.object not in reported), lambda f: f.fix)


def blocked_drift(simulator: Simulator, seed: int, names: Collection[str] = ()) -> BlockedDrift:
    """Has Karpenter replace the named nodes, or else all that have drifted, and says which stay.

    No time is given, so only what holds a node for good counts.
    """
    state, pools = simulator.state, {g.name: g.node_pool for g in simulator.cluster.node_groups}
    names = names or {
        node.name
        for node in simulator.cluster.nodes
        if (pool := pools.get(node.group or "")) and why_drifted(node, pool)
    }
    if not names:
        return BlockedDrift([], {})
    held: dict[Hashable, list[tuple[str, BlockerCause]]] = {}
    unchecked = {}
    with state.branch(SeededChooser(seed)):
        controller = DisruptionController(simulator, None, only_drifted=names)
        controller.finish_deletions()
        while controller.work <= MOST_WORK_FOR_DRIFT and (command := controller.decide()):
            controller.carry_out(command)
        for each, blocker in _left_drifted(controller, names):
            if blocker is None:
                unchecked[each.node.id] = "replacing it for drift is over the budget"
            elif blocker.check not in NEED_NO_FIX:
                cause = describe_blocker(blocker, each, simulator)
                held.setdefault((cause.object, blocker.check), []).append((each.node.name, cause))
    findings = [
        held_finding([name for name, _ in nodes], nodes[0][1], is_drifted=True).sized(len(nodes))
        for nodes in held.values()
    ]
    return BlockedDrift(findings, unchecked)


def _left_drifted(
    controller: DisruptionController, names: Collection[str]
) -> Iterator[tuple[DisruptionCandidate, DisruptionBlocker | None]]:
    every, is_finished = controller.rules.candidates(), controller.work <= MOST_WORK_FOR_DRIFT
    budgets = controller.budgets(every, "Drifted")
    for each in sorted((c for c in every if c.node.name in names), key=lambda c: c.row):
        budget = budgets[each.group.name]
        blocker = controller.blocker(each, "Drifted") or (None if budget.number else budget)
        yield each, blocker or (controller.irreplaceable.get(each.row) if is_finished else None)


def held_finding(nodes: Sequence[str], cause: BlockerCause, *, is_drifted: bool) -> Finding:
    """For nodes that Karpenter would remove, but for one cause."""
    which = f"node {nodes[0]}" if len(nodes) == 1 else f"{len(nodes):,} nodes ({listed(nodes, 2)})"
    if is_drifted:
        text = f"Karpenter does not replace {which}, which drifted. {cause.text}"
        return Finding.at(cause.source, "warning", "drain-blocked", cause.object, text, cause.fix)
    text = f"Karpenter could remove {which}, but does not. {cause.text}"
    return Finding.at(cause.source, "note", "consolidation-blocked", cause.object, text, cause.fix)


def describe_blocker(
    blocker: DisruptionBlocker, candidate: DisruptionCandidate, simulator: Simulator
) -> BlockerCause:
    node, group = candidate.node, candidate.group
    if blocker.check in _OF_THE_NODE:
        cause = _OF_THE_NODE[blocker.check]
        return BlockerCause(node.id, node.source, cause.text, cause.fix)
    if (pod := blocker.pod) is None:
        cause = _of_the_pool(blocker, candidate)
        return BlockerCause(f"nodepool/{candidate.pool.name}", group.source, cause.text, cause.fix)
    if blocker.pdbs:
        pdb, cause = blocker.pdbs[0], _of_pdbs(blocker, pod)
        return BlockerCause(pdb.id, pdb.source, cause.text, cause.fix)
    owner = simulator.controller_of.get(pod.workload)
    cause = (
        _annotated(pod) if blocker.check == "pod-annotation" else _no_place(blocker, pod, simulator)
    )
    source = owner.workload.source_of(cause.rule or "") if owner else node.source
    return BlockerCause(owner.id if owner else pod.id, source, cause.text, cause.fix)


def as_time(seconds: float) -> str:
    last = datetime(9999, 12, 31, tzinfo=UTC).timestamp()
    return datetime.fromtimestamp(min(seconds, last), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _as_duration(seconds: float) -> str:
    unit, name = next(((u, n) for u, n in ((3600, "h"), (60, "m")) if not seconds % u), (1, "s"))
    return f"{seconds / unit:g}{name}"


def _of_the_pool(blocker: DisruptionBlocker, candidate: DisruptionCandidate) -> Cause:
    pool = f"NodePool {candidate.pool.name}"
    match blocker.check:
        case "never":
            return Cause(f"{pool} has consolidateAfter: Never.", "Set a duration, such as 5m.")
        case "only-when-empty":
            fix = "Set consolidationPolicy: WhenEmptyOrUnderutilized."
            return Cause(f"{pool} removes only empty nodes (WhenEmpty).", fix)
        case "consolidate-after":
            wait = candidate.pool.disruption.consolidate_after_seconds or 0
            since = (candidate.claim and candidate.claim.last_pod_event) or 0
            return Cause(
                f"{pool} waits {_as_duration(wait)} after a pod comes or goes (consolidateAfter), "
                f"which here is until {as_time(since + wait)}.",
                "Wait, or shorten consolidateAfter.",
            )
        case "several-nodes":
            text = (
                f"Its pods would need {blocker.number} new nodes, and Karpenter launches only one."
            )
            return Cause(text)
        case "min-values":
            text = f"The minValues of {pool} need more than the {blocker.number} cheaper types."
            return Cause(text, "Lower minValues.")
        case "spot-to-spot":
            return Cause(
                "Its pods do not fit on the other nodes, and Karpenter does not replace one spot "
                "node with another.",
                "Turn on the feature gate SpotToSpotConsolidation.",
            )
        case "few-spot-types":
            return Cause(
                f"Replacing a spot node takes {SPOT_TO_SPOT_TYPES} cheaper instance types, and "
                f"{pool} has {blocker.number}.",
                "Allow more instance types.",
            )
    return _of_the_budget(blocker, pool)


def _of_the_budget(blocker: DisruptionBlocker, pool: str) -> Cause:
    budget = blocker.budget
    if budget is None:
        return Cause(f"Every node of {pool} is NotReady or being deleted.")
    written = f'nodes: "{budget.nodes}{"%" if budget.is_percent else ""}"'
    if budget.reasons:
        written += f" for {listed(budget.reasons)}"
    if budget.schedule:
        written += f', for {_as_duration(budget.duration_seconds)} from "{budget.schedule}"'
    text = f"The disruption budget of {pool} ({written}) allows "
    if blocker.number:
        text += f"{counted(blocker.number, 'node')} at a time, too few to merge it with others."
        return Cause(text, "Raise the budget.")
    if budget.nodes:
        fix = "Raise the budget, check its schedule, or repair nodes that are NotReady."
        return Cause(f"{text}no more, as nodes that are NotReady or being deleted count.", fix)
    fix = "Narrow its schedule, or wait for it to end." if budget.schedule else "Raise the budget."
    return Cause(f"{text}no node to go.", fix)


def _of_pdbs(blocker: DisruptionBlocker, pod: SimPod) -> Cause:
    names = listed(sorted(each.name for each in blocker.pdbs))
    if len(blocker.pdbs) > 1:
        return Cause(
            f"PodDisruptionBudgets {names} each cover {pod.id}, and eviction supports only one.",
            "Change their selectors so that no pod matches two.",
        )
    if blocker.check == "drain":
        return Cause(
            f"Karpenter would start to drain it, and PodDisruptionBudget {names} would never let "
            f"{pod.id} go.",
            "Run `bayplan drain --node` on it for the reason.",
        )
    return Cause(
        f"PodDisruptionBudget {names} allows no disruption, and covers {pod.id}.",
        "Allow one with maxUnavailable: 1, and get all its pods Ready.",
    )


def _annotated(pod: SimPod) -> Cause:
    text = f"It runs {pod.id}, which has the annotation {DO_NOT_DISRUPT}"
    seconds = pod.admitted.template.do_not_disrupt_seconds
    if seconds == math.inf:
        return Cause(f"{text}.", "Remove the annotation, or give it a duration such as 4h.")
    until = f", until {as_time(pod.started + seconds)}" if pod.started else " from its start"
    return Cause(f"{text} for {_as_duration(seconds)}{until}.", "Wait, or shorten the duration.")


def _no_place(blocker: DisruptionBlocker, pod: SimPod, simulator: Simulator) -> Cause:
    text = f"Karpenter finds no other place for {pod.id}."
    if not blocker.refusals:
        return Cause(f"{text} No NodePool is usable, or its only place is a node still starting.")
    cause = with_refusals(Cause("none takes it."), blocker.refusals, pod, simulator)
    return cause._replace(text=f"{text} {cause.text}")
