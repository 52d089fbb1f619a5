"""`rebalance`: plans the evictions for a cluster, and explains what stays unbalanced."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bayplan.model.cluster import Cluster
from bayplan.model.errors import UsageError
from bayplan.model.findings import Finding, Severity
from bayplan.model.nodes import Autoscaler
from bayplan.model.pods import Pod, PodTemplate
from bayplan.model.quantity import CPU, MEMORY
from bayplan.model.replies.rebalance import Imbalance, LeftAlone, Move, Rebalance
from bayplan.model.targets import not_found, parse_target
from bayplan.model.wording import counted, listed
from bayplan.model.workloads import SCALABLE, Workload
from bayplan.questions.context import PlanContext, Progress
from bayplan.questions.limits import limits_for
from bayplan.questions.replies import common_fields
from bayplan.remedies.rebalance.eviction import PlannedEviction
from bayplan.remedies.rebalance.exclusions import EvictionExclusions
from bayplan.remedies.rebalance.goals import BalanceGoal, NodeLimitRule, OverloadedNodeGoal
from bayplan.remedies.rebalance.planner import (
    EvictionPlanner,
    InitialImbalance,
    best_plan,
    lower_bound,
)
from bayplan.remedies.rebalance.rule_index import RuleIndex
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.state.pods import SimPod

_ALTERNATIVES_SHOWN = 8
_SAMPLED_ABOVE_NODES = 100

_CONDITION = (
    "Pods move one at a time, each replacement is like the pod that it replaces and becomes Ready, "
    "and nothing else changes meanwhile. Where the scheduler has a tie, later moves build on the "
    "node that helps least."
)
_SAMPLED = (
    "A move is sure to help only on the top-scoring nodes, which that sample may miss. --apply "
    "stops if a replacement lands where it does not help."
)
_NOTHING_RUNS = (
    "The input shows no running pod, so there is nothing to evict. Use --live, or a snapshot."
)
_PACKED = (
    "Nodes that Karpenter or the scheduler packs on purpose have no memory limit, unless "
    "--max-memory or a Config sets one."
)

_SCHEDULING_FIELDS = (
    *("spread", "pod_affinity", "pod_anti_affinity"),
    *("node_selector", "node_affinity", "tolerations"),
)
_DEFAULT_TEMPLATE = PodTemplate()

UNBALANCED = "unbalanced"
_STOPPED_SHORT = "The plan stops at --max-moves."


class RebalanceOptions(NamedTuple):
    even: Sequence[str] = ()
    namespace: str = "default"
    max_memory: float | None = None
    max_cpu: float | None = None
    max_moves: int | None = None
    seed: int = 0


class Proposal(NamedTuple):
    reply: Rebalance
    foreseen: frozenset[str]
    """The nodes on which the first move's replacement is expected."""


def propose(cluster: Cluster, options: RebalanceOptions, progress: Progress) -> Proposal:
    if not cluster.nodes:
        raise UsageError("the input has no nodes to rebalance; use --live, or a snapshot")
    context = PlanContext(_as_running(cluster), options.seed)
    simulator, state = context.simulator, context.state
    state.addresses()
    node_limits, packed = _node_limits(context, options)
    even = [_controller(context, target, options.namespace) for target in options.even]
    rules = RuleIndex(simulator, node_limits, list(dict.fromkeys(even)))
    planner = EvictionPlanner(simulator, rules, EvictionExclusions(cluster, simulator))
    found = [*cluster.findings, *context.gaps()]
    assumptions = [*context.assumptions(), *_assumptions(cluster, packed)]

    initial = {goal: InitialImbalance.of(goal) for goal in planner.unmet()}
    excluded = list(_excluded_pods(initial, planner))
    mark = state.journal.mark()
    planner.run(progress)
    steps = best_plan(planner, list(initial.values()), mark)
    foreseen = _expected_nodes(steps[0], planner) if steps else frozenset()
    moves = tuple(_moves(steps[: options.max_moves], planner))

    unmet = planner.unmet()
    if len(moves) < len(steps):
        reasons = dict.fromkeys(unmet, _STOPPED_SHORT)
    else:
        reasons = {g: _why_unmet(g, planner, planner.rejection_limit(unmet)) for g in unmet}
    found += (_unbalanced_finding(goal, reason, planner) for goal, reason in reasons.items())
    bound = lower_bound(initial.values())
    reply = Rebalance(
        **common_fields(state, found, assumptions),
        cluster=cluster.name,
        running_pods=sum(pod.node is not None for pod in cluster.pods),
        moves=moves,
        lower_bound=bound,
        fewest=len(moves) == bound,
        imbalances=tuple(
            Imbalance(
                object=goal.title.object,
                goal=goal.title.what,
                before=initial[goal].description if goal in initial else "met",
                after=goal.describe(),
                restored=goal not in reasons,
                reason=reasons.get(goal),
            )
            for goal in dict.fromkeys((*initial, *unmet))
        ),
        left_alone=tuple(excluded),
    )
    return Proposal(reply, foreseen)


def _controller(context: PlanContext, text: str, namespace: str) -> Controller:
    target, controllers = parse_target(text, namespace), context.simulator.controllers
    found = next((each for each in controllers if each.id == target.id), None)
    if found is None:
        raise not_found(target, (each.id for each in controllers))
    if found.workload.kind not in SCALABLE:
        raise UsageError(
            f"{found.id} cannot be evened out, since the pods of a {found.workload.kind} are never "
            "moved; give a Deployment or a StatefulSet"
        )
    return found


def _node_limits(
    context: PlanContext, options: RebalanceOptions
) -> tuple[list[NodeLimitRule], bool]:
    """Also returns whether any node is exempt from the default limit."""
    cluster, state = context.cluster, context.state
    limits = limits_for(cluster, options.max_memory, options.max_cpu)
    nobody = packed = np.zeros(len(state.nodes), np.bool_)
    if not (options.max_memory or cluster.memory_limit):
        pools = {
            group.name for group in cluster.node_groups if group.autoscaler == Autoscaler.KARPENTER
        }
        packs = any(each.scoring_strategy.type != "LeastAllocated" for each in cluster.profiles)
        packed = np.array([packs or node.group in pools for node in state.nodes], np.bool_)
    wanted = ((MEMORY, limits.memory, packed), (CPU, limits.cpu, nobody))
    node_limits = [
        NodeLimitRule(state, name, share, exempt) for name, share, exempt in wanted if share
    ]
    return node_limits, bool(packed.any())


def _assumptions(cluster: Cluster, packed: bool) -> Iterator[str]:
    if _is_sampled(cluster):
        yield _SAMPLED
    if packed:
        yield _PACKED
    yield _CONDITION if any(pod.node for pod in cluster.pods) else _NOTHING_RUNS


def _is_sampled(cluster: Cluster) -> bool:
    samples = any(profile.percentage_of_nodes_to_score < 100 for profile in cluster.profiles)
    return samples and len(cluster.nodes) > _SAMPLED_ABOVE_NODES


def _expected_nodes(step: PlannedEviction, planner: EvictionPlanner) -> frozenset[str]:
    state = planner.state
    rows = step.ties + (planner.checker.improving_nodes(step) if _is_sampled(state.cluster) else [])
    return frozenset(state.nodes[row].name for row in rows)


def _moves(steps: list[PlannedEviction], planner: EvictionPlanner) -> Iterator[Move]:
    """Applies the evictions to the planner, and describes each."""
    nodes, moved = planner.state.nodes, set()
    for step in steps:
        controller = planner.exclusions.controller_of(step.pod)
        others = [row for row in step.ties[: _ALTERNATIVES_SHOWN + 1] if row != step.target]
        yield Move(
            pod=step.pod.id,
            from_=nodes[step.source].name,
            to=nodes[step.target].name,
            workload=controller.id,
            ties=len(step.ties),
            alternatives=tuple(nodes[row].name for row in others[:_ALTERNATIVES_SHOWN]),
            helps=tuple(dict.fromkeys(str(rule.title) for rule in step.helps)),
            overrides=tuple(dict.fromkeys(str(rule.title) for rule in step.overrides)),
            only_replica=controller.wanted == 1,
            again=step.pod in moved and controller.workload.kind != "StatefulSet",
        )
        moved.add(step.pod)
        planner.take(step)


def _as_running(cluster: Cluster) -> Cluster:
    """The cluster as it runs now: no pending update, scaling, CronJob run or node launch."""
    active = Counter(pod.workload for pod in cluster.pods if not pod.terminating)
    templates = {each.id: each.template for each in cluster.workloads if not each.template_changed}
    completed = cache(_with_rules_of)

    def as_made(pod: Pod) -> Pod:
        # The API server gives every pod a priority. One written by hand may omit its rules.
        if pod.template.priority is not None or pod.workload not in templates:
            return pod
        return replace(pod, template=completed(pod.template, templates[pod.workload]))

    return replace(
        cluster,
        workloads=tuple(
            _without_pending_changes(each, active[each.id]) for each in cluster.workloads
        ),
        pods=tuple(map(as_made, cluster.pods)),
        node_groups=tuple(replace(g, templates=(), node_pool=None) for g in cluster.node_groups),
    )


def _without_pending_changes(workload: Workload, active: int) -> Workload:
    if workload.kind == "CronJob" or workload.template_changed or workload.scaled:
        return replace(workload, replicas=active, template_changed=False, scaled=False)
    return workload


def _with_rules_of(own: PodTemplate, workload: PodTemplate) -> PodTemplate:
    unstated = (
        name
        for name in _SCHEDULING_FIELDS
        if getattr(own, name) == getattr(_DEFAULT_TEMPLATE, name)
    )
    return replace(own, **{name: getattr(workload, name) for name in unstated})


def _why_unmet(goal: BalanceGoal, planner: EvictionPlanner, rejection_limit: int) -> str:
    """Explains a goal for which the planner has no move left."""
    exclusions = Counter(map(planner.exclusions.reason, planner.relevant_pods(goal)))
    movable = exclusions.pop(None, 0)
    candidates = list(islice(planner.candidates(goal), rejection_limit + 1))
    sentences = []
    if candidates:
        sentences.append(_why_rejected(candidates[0], goal, planner))
        if len(candidates) > rejection_limit:
            sentences.append(f"For speed, only {rejection_limit:,} pods were tried.")
        elif len(candidates) > 1:
            sentences.append("No other eviction is sure to help either.")
    elif movable and isinstance(goal, OverloadedNodeGoal):
        sentences.append("The pods that may be evicted are too small to bring it within the limit.")
    if exclusions:
        reasons = (
            f"{counted(count, 'pod')} ({reason})" for reason, count in exclusions.most_common()
        )
        sentences.append(f"Left alone: {listed(reasons, most=3)}.")
    return " ".join(sentences) or "No pod is in a place from which moving it would help."


def _why_rejected(pod: SimPod, goal: BalanceGoal, planner: EvictionPlanner) -> str:
    verdict = planner.checker.why_no_node_fits(pod, goal) or planner.checker.step(pod, goal)
    assert not isinstance(verdict, PlannedEviction), "the planner ended with a move left"
    return f"Evicting {pod.id} from {planner.state.nodes[pod.row].name} is no use: {verdict}."


def _excluded_pods(goals: Iterable[BalanceGoal], planner: EvictionPlanner) -> Iterator[LeftAlone]:
    pods = dict.fromkeys(
        pod for goal in goals for pod in planner.relevant_pods(goal) if pod.observed
    )
    for pod in pods:
        if reason := planner.exclusions.reason(pod):
            yield LeftAlone(pod.id, planner.state.nodes[pod.row].name, reason)


def _unbalanced_finding(goal: BalanceGoal, reason: str, planner: EvictionPlanner) -> Finding:
    title = goal.title
    text = f"Its {title.what} stays unmet, at {goal.describe()}. {reason}"
    severity: Severity = "note" if goal.strength == "preferred" else "warning"
    pod = None if reason == _STOPPED_SHORT else next(planner.candidates(goal), None)
    cure = planner.checker.cure(pod, goal) if pod else None
    return Finding.at(title.source, severity, UNBALANCED, title.object, text, cure)
