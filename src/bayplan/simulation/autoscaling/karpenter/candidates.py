"""Which nodes Karpenter may disrupt at a given time: what blocks each, budgets, and the order."""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from bayplan.model.cluster import Cluster
from bayplan.model.cron import parse_schedule
from bayplan.model.karpenter import NodeClaimStatus, NodePool, NodePoolBudget
from bayplan.model.nodes import Node, NodeGroup
from bayplan.model.taints import NO_SCHEDULE, Taint
from bayplan.model.workloads import IntOrPercent, PodDisruptionBudget
from bayplan.simulation.autoscaling.karpenter.requirements import requirements_of
from bayplan.simulation.autoscaling.refusals import Refusal
from bayplan.simulation.state.cluster_state import ClusterState
from bayplan.simulation.state.pods import SimPod

DisruptionReason = Literal["Empty", "Drifted", "Underutilized"]

_DISRUPTED = Taint("karpenter.sh/disrupted", NO_SCHEDULE)
_TIMES_OF_A_YEAR = range(365 * 86_400, 2 * 365 * 86_400, 433 * 60)
"""The step is a prime number of minutes, so that these fall at all times of the day and week."""


class DisruptionBlocker(NamedTuple):
    """Why Karpenter leaves a node alone, as facts. The questions put them into words."""

    check: Literal[
        "static",
        "no-claim",
        "uninitialized",
        "deleting",
        "node-annotation",
        "pod-annotation",
        "pdb",
        "never",
        "only-when-empty",
        "consolidate-after",
        "budget",
        "unpriced",
        "unschedulable",
        "several-nodes",
        "not-cheaper",
        "min-values",
        "spot-to-spot",
        "few-spot-types",
        "relaunched",
        "drain",
        "tie",
    ]
    pod: SimPod | None = None
    pdbs: Sequence[PodDisruptionBudget] = ()
    number: int = 0
    """Of new nodes, of cheaper types, or of the nodes that a budget allows."""
    budget: NodePoolBudget | None = None
    refusals: Sequence[Refusal] = ()


class DisruptionCandidate(NamedTuple):
    """A node of a NodePool."""

    row: int
    node: Node
    group: NodeGroup
    pool: NodePool
    claim: NodeClaimStatus | None
    pods: list[SimPod]
    """Those that would need another node."""
    cost: float
    """Karpenter's measure of the harm of disrupting it. The lowest goes first."""

    @property
    def is_drifted(self) -> bool:
        return bool(why_drifted(self.node, self.pool))


def latest_time(cluster: Cluster) -> float | None:
    """The last thing that the input shows to have happened, in seconds since the epoch."""
    claims = (node.claim for node in cluster.nodes if node.claim)
    times = [time for claim in claims for time in (claim.created, claim.last_pod_event)]
    times += (cluster.snapshot_time, *(pod.started for pod in cluster.pods))
    return max(filter(None, times), default=None)


class DisruptionRules:
    def __init__(self, state: ClusterState, now: float | None) -> None:
        """With no time, every wait is over and each schedule is at its most permissive."""
        self._state, self.now = state, now
        cluster = state.cluster
        self._groups = {group.name: group for group in cluster.node_groups if group.node_pool}
        self._mirrors = {pod.id for pod in cluster.pods if pod.mirror}
        self._pdb_figures: dict[str, tuple[int, int]] = {}
        dumped = [node for node in cluster.nodes if node.group in self._groups and not node.planned]
        self.assumes_claims = bool(dumped) and not any(node.claim for node in cluster.nodes)

    def candidates(self) -> list[DisruptionCandidate]:
        """Blocked ones too, the cheapest to disrupt first."""
        nodes = self._state.nodes
        found = (self._candidate(r, n) for r, n in enumerate(nodes) if n.group in self._groups)
        return sorted(found, key=lambda each: (each.cost, each.node.name))

    def _candidate(self, row: int, node: Node) -> DisruptionCandidate:
        group = self._groups[node.group or ""]
        pool, claim = group.node_pool, node.claim
        assert pool is not None
        if claim is None and (node.planned or self.assumes_claims):
            has_grace = pool.disruption.has_termination_grace_period
            claim = NodeClaimStatus(node.name, has_termination_grace_period=has_grace)
        cost = math.fsum(map(_eviction_cost, self._state.pods_on[row])) * self._life_left(claim)
        return DisruptionCandidate(row, node, group, pool, claim, self.movable_pods(row), cost)

    def _life_left(self, claim: NodeClaimStatus | None) -> float:
        if not (claim and claim.created and claim.expire_after_seconds and self.now):
            return 1
        return min(max(1 - (self.now - claim.created) / claim.expire_after_seconds, 0), 1)

    def movable_pods(self, row: int) -> list[SimPod]:
        return list(filter(self.is_movable, self._state.pods_on[row]))

    def is_movable(self, pod: SimPod) -> bool:
        """A StatefulSet replaces a pod only once it is gone, so a terminating one still counts."""
        kind = (pod.workload or "").partition("/")[0]
        is_mirror = bool(self._mirrors) and pod.id in self._mirrors
        return (
            kind != "daemonset" and not is_mirror and (kind == "statefulset" or not pod.terminating)
        )

    def blocker(
        self, candidate: DisruptionCandidate, reason: DisruptionReason
    ) -> DisruptionBlocker | None:
        claim = candidate.claim
        if candidate.pool.static:
            return DisruptionBlocker("static")
        if claim is None:
            return DisruptionBlocker("no-claim")
        if claim.deleting or not claim.initialized:
            return DisruptionBlocker("deleting" if claim.deleting else "uninitialized")
        if candidate.node.do_not_disrupt:
            return DisruptionBlocker("node-annotation")
        if reason == "Drifted":
            return None if claim.has_termination_grace_period else self.pod_blocker(candidate)
        return self.pod_blocker(candidate) or self._policy_blocker(candidate, claim)

    def pod_blocker(self, candidate: DisruptionCandidate) -> DisruptionBlocker | None:
        pods = [pod for pod in self._state.pods_on[candidate.row] if not pod.terminating]
        if protected := next(filter(self._is_protected, pods), None):
            return DisruptionBlocker("pod-annotation", protected)
        for pod in pods:
            pdbs = self._pdbs_of(pod)
            if len(pdbs) > 1 or (pdbs and not self._evictions_allowed(pdbs[0])):
                return DisruptionBlocker("pdb", pod, pdbs)
        return None

    def _evictions_allowed(self, pdb: PodDisruptionBudget) -> int:
        """Many nodes share a budget, so it is worked out once while no pod moves."""
        changes, allowed = self._pdb_figures.get(pdb.id, (-1, 0))
        if changes != self._state.changes:
            allowed = self._state.budgets.allowed(pdb)
            self._pdb_figures[pdb.id] = self._state.changes, allowed
        return allowed

    def _policy_blocker(
        self, candidate: DisruptionCandidate, claim: NodeClaimStatus
    ) -> DisruptionBlocker | None:
        policy = candidate.pool.disruption
        if policy.consolidate_after_seconds is None:
            return DisruptionBlocker("never")
        if policy.only_when_empty and candidate.pods:
            return DisruptionBlocker("only-when-empty")
        wait, since = policy.consolidate_after_seconds, claim.last_pod_event
        if wait and since and self.now is not None and self.now - since < wait:
            return DisruptionBlocker("consolidate-after")
        return None

    def _is_protected(self, pod: SimPod) -> bool:
        seconds = pod.admitted.template.do_not_disrupt_seconds
        if not seconds or self.now is None:
            return seconds == math.inf
        return pod.started is None or self.now - pod.started < seconds

    def _pdbs_of(self, pod: SimPod) -> list[PodDisruptionBudget]:
        """Those that Karpenter consults before it would evict the pod."""
        pdbs = self._state.budgets.covering(pod.admitted)
        if not pdbs or goes_down_with_node(pod) or pod.id in self._mirrors:
            return []
        return [] if len(pdbs) == 1 and pdbs[0].always_evict_unhealthy and not pod.ready else pdbs

    def can_ever_move(self, pod: SimPod) -> bool:
        """Drift launches nothing for a pod that only the termination grace period will remove."""
        pdbs = self._pdbs_of(pod)
        return not (self._is_protected(pod) or len(pdbs) > 1 or any(map(_never_allows, pdbs)))

    def budget(
        self,
        members: Sequence[DisruptionCandidate],
        reason: DisruptionReason,
        leaving: Collection[int],
    ) -> DisruptionBlocker:
        """Its `number` is how many more of one pool's nodes may be disrupted now."""
        counted = [each for each in members if each.claim and each.claim.initialized]
        down = sum(
            not each.node.ready or each.row in leaving or bool(each.claim and each.claim.deleting)
            for each in counted
        )
        budgets = members[0].pool.disruption.budgets
        allowed, strictest = _allowed(budgets, reason, len(counted), self.now)
        return DisruptionBlocker("budget", number=max(allowed - down, 0), budget=strictest)


def why_drifted(node: Node, pool: NodePool) -> str:
    """A label that the node lacks is not taken for drift, as inputs are often trimmed."""
    if node.claim and node.claim.drifted_because:
        return node.claim.drifted_because
    labels = {} if node.planned else node.labels
    wanted = requirements_of(pool.requirements)
    differs = any(key in labels and not values.has(labels[key]) for key, values in wanted.items())
    return "RequirementsDrifted" if differs else ""


def goes_down_with_node(pod: SimPod) -> bool:
    """Karpenter does not evict a pod that tolerates its taint, so no budget holds one."""
    return any(each.tolerates(_DISRUPTED) for each in pod.admitted.template.tolerations)


def by_pool(candidates: Iterable[DisruptionCandidate]) -> dict[str, list[DisruptionCandidate]]:
    pools: dict[str, list[DisruptionCandidate]] = {}
    for each in candidates:
        pools.setdefault(each.group.name, []).append(each)
    return pools


def _eviction_cost(pod: SimPod) -> float:
    return min(max(1 + pod.deletion_cost / 2**27 + pod.admitted.priority / 2**25, -10), 10)


def _never_allows(pdb: PodDisruptionBudget) -> bool:
    most = pdb.max_unavailable
    return (most is not None and not most.value) or pdb.min_available == IntOrPercent(100, True)


@lru_cache(maxsize=1024)
def _allowed(
    budgets: tuple[NodePoolBudget, ...], reason: str, nodes: int, now: float | None
) -> tuple[int, NodePoolBudget | None]:
    """With the budget that sets the figure."""
    applying = [each for each in budgets if reason in each.reasons or not each.reasons]

    def at(time: float) -> tuple[int, NodePoolBudget | None]:
        figures = ((_allowed_by(each, nodes, time), each) for each in applying)
        return min(figures, key=lambda each: each[0], default=(nodes, None))

    if now is None and any(each.schedule for each in applying):
        return max(map(at, _TIMES_OF_A_YEAR), key=lambda each: each[0])
    return at(now or 0)


def _allowed_by(budget: NodePoolBudget, nodes: int, now: float) -> int:
    if budget.schedule:
        try:
            schedule = parse_schedule(budget.schedule)
        except ValueError:
            return 0  # as Karpenter does
        if not schedule.fired_within(budget.duration_seconds, now):
            return nodes
    return -(-nodes * budget.nodes // 100) if budget.is_percent else budget.nodes
