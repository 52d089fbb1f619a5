"""What each loss costs workloads, disruption budgets, Services and shards."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from bayplan.model import assumptions as standing
from bayplan.model.errors import UsageError
from bayplan.model.findings import Finding
from bayplan.model.names import CAPACITY_TYPE, ZONE
from bayplan.model.quantity import PODS
from bayplan.model.replies.detail import DomainLoss, WorkloadHit
from bayplan.model.replies.outage import AxisLoss, BudgetFloor, Domain, Shard, WorkloadLoss
from bayplan.model.replies.rollout import Range
from bayplan.model.selectors import LabelSelector
from bayplan.model.wording import counted, listed
from bayplan.questions.context import PlanContext
from bayplan.questions.limits import Budget
from bayplan.questions.outage import exposure, findings
from bayplan.questions.outage.exposure import UnplannedOwner, rows_of, serving_rows
from bayplan.questions.outage.failure_domains import RACK, FailureDomainKey, Loss, default_keys
from bayplan.questions.outage.findings import (
    failed_recoveries,
    is_costly,
    is_long_running,
    total_losses,
)
from bayplan.questions.outage.recovery import LossSimulator, Recovery, Shortfall
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.disruption import settled
from bayplan.simulation.replica_ranges import maxima
from bayplan.simulation.state.cluster_state import ClusterState
from bayplan.simulation.state.pods import PodSet, SimPod

_NODES_THAT_DOUBLE_THE_COST = 500
_UNHEALTHY_ZONE_SHARE = 0.55
_NO_SHORTFALL = Shortfall()
REPLACED_PODS_IN_DETAIL = 300_000


class OutageAnalysis:
    """Simulates the losses of each key, as many as the work budget allows."""

    def __init__(
        self, context: PlanContext, keys: Sequence[FailureDomainKey], replaced_pods: int
    ) -> None:
        self._context = context
        self.keys = [key.growing_by(context.simulator.node_groups.autoscaled) for key in keys]
        everyone = context.simulator.owners.values()
        self.controllers = [c for c in everyone if not c.workload.assumed and exposure.rows_of(c)]
        self._rows = {each: exposure.rows_of(each) for each in self.controllers}
        self.unplanned = exposure.unplanned_owners(context.simulator)
        self.skipped: list[str] = []
        self.recoveries: dict[FailureDomainKey, dict[Loss, Recovery]] = {}
        budget = Budget(replaced_pods)
        with settled(context.simulator, context.seed) as self._assumed:
            self._losses = LossSimulator(context.simulator, context.seed)
            for index, key in enumerate(self.keys):
                part = budget.share(len(keys) - index)
                self.recoveries[key] = dict(self._simulate(key, part))
                budget.take_back(part)

    def _simulate(self, key: FailureDomainKey, budget: Budget) -> Iterator[tuple[Loss, Recovery]]:
        """Of the losses that counting leaves open, the heaviest is simulated whatever it costs."""
        state = self._context.state
        known = key.codes >= 0
        pods = np.bincount(key.codes[known], state.requested(PODS)[known], len(key.names))
        losses = sorted(self._losses_of(key), key=lambda loss: -pods[list(loss)].sum())
        weight = 1 + len(state.nodes) // _NODES_THAT_DOUBLE_THE_COST
        is_first = True
        for index, loss in enumerate(losses):
            self._context.progress(f"outage by {key.word}", index, len(losses))
            if recovery := self._losses.absorbed(key, loss):
                yield loss, recovery
            elif budget.spend(int(pods[list(loss)].sum()) * weight) or is_first:
                is_first = False
                yield loss, self._losses.simulate(key, loss)
            else:
                self.skipped.append(f"{key.word}/{key.name(loss)}")

    def _losses_of(self, key: FailureDomainKey) -> list[Loss]:
        if key.only is None and key.count == 1:
            return [(code,) for code in self._domains_in_focus(key)]
        worst = (key.worst(key.counts(rows)) for rows in self._rows.values())
        return list(dict.fromkeys(worst))

    def _domains_in_focus(self, key: FailureDomainKey) -> Sequence[int]:
        if self._context.is_in_focus("cluster"):
            return range(len(key.names))
        placements = (rows for c, rows in self._rows.items() if self._context.is_in_focus(c.id))
        return np.flatnonzero(key.counts([row for rows in placements for row in rows])).tolist()

    def results(
        self, ranges: dict[Controller, list[Range]], group_by: Sequence[str] = ()
    ) -> list[AxisLoss]:
        """`ranges` has, for each workload, one range for each key."""
        state = self._context.state
        shards = shards_of(state, group_by)
        return [
            AxisLoss(
                label=key.label,
                count=key.count,
                named=None if key.only is None else key.name(key.only),
                unknown_nodes=int((key.codes < 0).sum()),
                played=len(self.recoveries[key]),
                workloads=(
                    *(self._loss_of(c, key, ranges[c][index]) for c in self.controllers),
                    *(self._loss_of_unplanned(each, key) for each in self.unplanned),
                ),
                table=self._table(key),
                budgets_broken=tuple(budgets_broken(state, key)),
                services_without_endpoints=dict(services_without_endpoints(state, key)),
                shards=tuple(shared_domains(shards, key)),
            )
            for index, key in enumerate(self.keys)
        ]

    def _loss_of(self, controller: Controller, key: FailureDomainKey, lost: Range) -> WorkloadLoss:
        """Reports the loss that it recovers from worst, among its fullest domains."""
        rows = self._rows[controller]
        counts = key.counts(rows)
        tied = [key.worst(counts)]
        if key.only is None and key.count == 1:
            tied = [(code,) for code in np.flatnonzero(counts == counts.max()).tolist()]
        simulated = [self.recoveries[key][loss] for loss in tied if loss in self.recoveries[key]]

        def missing(recovery: Recovery) -> tuple[int, int]:
            phases = (recovery.after_deletion, recovery.while_unreachable)
            after, during = (phase.get(controller, _NO_SHORTFALL) for phase in phases)
            return after.unrecovered, during.unrecovered

        worst = max(simulated, key=missing, default=None)
        after, during = missing(worst) if worst else (None, None)
        domain = key.name(worst.loss if worst else tied[0]) if counts.any() or key.only else None
        return WorkloadLoss(
            controller.id, len(rows), lost, key.unknown_among(rows), domain, during, after
        )

    def _loss_of_unplanned(self, owner: UnplannedOwner, key: FailureDomainKey) -> WorkloadLoss:
        rows, counts = owner.rows, key.counts(owner.rows)
        lost = exposure.observed_range(self._context.state.nodes, rows, key)
        domain = key.name(key.worst(counts)) if counts.any() or key.only else None
        return WorkloadLoss(owner.id, len(rows), lost, key.unknown_among(rows), domain, None, None)

    @cached_property
    def replicated(self) -> list[list[int]]:
        """The rows of each workload that counts on its replicas being apart."""
        every = [rows for each, rows in self._rows.items() if is_long_running(each)]
        every += (each.rows for each in self.unplanned if each.is_long_running)
        return [rows for rows in every if len(rows) > 1]

    def _table(self, key: FailureDomainKey) -> tuple[Domain, ...]:
        codes = key.codes.tolist()
        replicas: list[Counter[str]] = [Counter() for _ in key.names]
        planned = ((controller.id, rows) for controller, rows in self._rows.items())
        for name, rows in (*planned, *((each.id, each.rows) for each in self.unplanned)):
            for row in rows:
                if codes[row] >= 0:
                    replicas[codes[row]][name] += 1
        nodes = Counter(codes)
        return tuple(Domain(name, nodes[n], dict(replicas[n])) for n, name in enumerate(key.names))

    def findings(self, *, in_a_plan: bool) -> list[Finding]:
        recoveries = [each for simulated in self.recoveries.values() for each in simulated.values()]
        own = self.judged_in_a_plan if in_a_plan else set(self.controllers)
        found = [
            *total_losses(self.controllers, self.keys, self._losses),
            *findings.total_losses_of_unplanned(self.unplanned, self.keys),
            *failed_recoveries(recoveries, own),
        ]
        for key in self.keys:
            # A plan does not warn of a group that was never meant to be in a placement group.
            replicated = [rows for rows in self.replicated if not in_a_plan or key.taken_from(rows)]
            found += findings.unknown_domains(key, self._context.state.nodes, replicated)
        return found

    @cached_property
    def judged_in_a_plan(self) -> set[Controller]:
        """What keeps pods Pending now is reported by *fit*, and keeps replacements so too."""
        has_fit = "fit" in self._context.asked
        return {each for each in self.controllers if not (has_fit and self._is_stuck(each))}

    def unchecked(self) -> dict[str, str]:
        """In a plan: the losses, and the workloads, whose recovery is not known."""
        own = (c for c in self._context.simulator.owners.values() if not c.workload.assumed)
        stuck = (c.id for c in own if c not in self.judged_in_a_plan and self._is_stuck(c))
        idle = (each.id for each in maxima(self._context.simulator) if not each.wanted)
        return (
            dict.fromkeys(self.skipped, "its recovery is over the budget; see `bayplan outage`")
            | dict.fromkeys(stuck, "recovery not judged while it has Pending pods")
            | dict.fromkeys(idle, "it is at 0 replicas until its autoscaler starts it; use --scale")
            | {each.id: "the input does not show what replaces its pods" for each in self.unplanned}
        )

    def _is_stuck(self, controller: Controller) -> bool:
        status = self._context.workloads[controller.id]
        return len(status.pending) > status.waiting_for_node and not (
            status.fits_after_terminations
        )

    def assumptions(self) -> Iterator[str]:
        state = self._context.state
        yield standing.OUTAGE
        yield from self._assumed
        for key in self.keys:
            if self._is_chosen_at_launch(key):
                yield f"Karpenter is not made to try another value of {key.label} after a loss."
        if self.skipped:
            losses = counted(len(self.skipped), "lightest loss", "lightest losses")
            yield f"For speed, recovery is not simulated for the {losses}."
        if not any(node.zone for node in state.nodes):
            yield f"No node has the label {ZONE}, so all of them may fail together."
        elif not any(node.rack or "rack" in node.labels for node in state.nodes):
            yield "No node's rack is known, so any nodes of one zone may fail together."
        if unowned := sum(len(each.rows) for each in self.unplanned):
            pods = counted(unowned, "pod whose owner is", "pods whose owners are")
            yield f"Recoveries leave out {pods} not in the input."
        if self._may_halt_evictions():
            yield (
                "Pods on lost nodes are taken to be evicted. Kubernetes slows or stops that when, "
                "as here, 3 or more nodes and 55% of a zone, but not all of it, fail at once."
            )

    def _is_chosen_at_launch(self, key: FailureDomainKey) -> bool:
        """Whether a NodePool leaves the label's value open, so that its templates lack it."""
        return any(
            key.label != CAPACITY_TYPE and any(r.key == key.label for r in pool.requirements)
            for group in self._context.simulator.karpenter.groups
            if (pool := group.node_pool) and not any(map(key.domain_of, group.templates))
        )

    def _may_halt_evictions(self) -> bool:
        nodes = self._context.state.nodes
        in_zone = Counter(node.zone for node in nodes)
        return any(
            count > 2 and _UNHEALTHY_ZONE_SHARE <= count / in_zone[zone] < 1
            for key, simulated in self.recoveries.items()
            for loss in simulated
            for zone, count in Counter(nodes[row].zone for row in key.rows(loss)).items()
        )


def racks_by_node(context: PlanContext) -> dict[str, str]:
    nodes = context.state.nodes
    return {
        node.name: key.names[code]
        for key in default_keys(nodes)
        if key.label == RACK
        for node, code in zip(nodes, key.codes.tolist(), strict=True)
        if code >= 0
    }


def losses_by_domain(context: PlanContext) -> Iterator[DomainLoss]:
    """The cost of each single loss. It runs its own analysis, so that asking for detail cannot
    change the plan's findings.
    """
    analysis = OutageAnalysis(context, default_keys(context.state.nodes), REPLACED_PODS_IN_DETAIL)
    serving = {c: serving_rows(c) for c in analysis.controllers if is_long_running(c)}
    for key in analysis.keys:
        lost = _lost_by_domain(analysis, key)
        budgets = budgets_broken_by_domain(context.state, key)
        unplanned = _unplanned_hits(analysis, key)
        serves_from = {c: _sole_domain(key, rows) for c, rows in serving.items()}
        taking_all = {_sole_domain(key, rows) for rows in analysis.replicated}
        taking_all |= {code for c, code in serves_from.items() if len(rows_of(c)) > 1}
        services: defaultdict[str, list[str]] = defaultdict(list)
        for service, domain in services_without_endpoints(context.state, key):
            services[domain].append(service)
        for code, name in enumerate(key.names):
            recovery = analysis.recoveries[key].get((code,))
            down = {each for each in lost[code] if serves_from.get(each) == code}
            fails = recovery is not None and is_costly(recovery, analysis.judged_in_a_plan)
            yield DomainLoss(
                kind=key.word,
                name=name,
                played=recovery is not None,
                workloads=(*_hits(lost[code], recovery, down), *unplanned[code]),
                budgets_broken=tuple(budgets[name]),
                services_without_endpoints=tuple(services[name]),
                without_address=recovery.without_address if recovery else 0,
                costly=not key.is_whole_cluster and (code in taking_all or fails),
            )


def budgets_broken(state: ClusterState, key: FailureDomainKey) -> Iterator[BudgetFloor]:
    """A budget does not stop an outage. Below its floor it blocks every drain until recovery."""
    for budget in state.cluster.disruption_budgets:
        counts = key.counts(_serving(state.budgets.pods_of(budget)))
        health, lost = state.budgets.health(budget), key.lost(counts)
        is_broken = health.is_countable and health.healthy - lost < health.desired
        if budget.source.file and lost and is_broken:
            domain = key.name(key.worst(counts))
            yield BudgetFloor(budget.id, health.desired, health.healthy - lost, domain)


def budgets_broken_by_domain(
    state: ClusterState, key: FailureDomainKey
) -> defaultdict[str, list[BudgetFloor]]:
    broken: defaultdict[str, list[BudgetFloor]] = defaultdict(list)
    for budget in state.cluster.disruption_budgets:
        health = state.budgets.health(budget)
        if budget.source.file and health.is_countable:
            counts = key.counts(_serving(state.budgets.pods_of(budget))).tolist()
            for domain, lost in zip(key.names, counts, strict=True):
                if lost and (left := health.healthy - lost) < health.desired:
                    broken[domain].append(BudgetFloor(budget.id, health.desired, left, domain))
    return broken


def services_without_endpoints(
    state: ClusterState, key: FailureDomainKey
) -> Iterator[tuple[str, str]]:
    for service in state.cluster.services:
        if service.selector and service.source.file:
            pods = PodSet(frozenset([service.namespace]), LabelSelector.of(service.selector))
            rows = _serving(
                [pod for admitted in state.pod_counts.templates_in(pods) for pod in admitted.placed]
            )
            counts = key.counts(rows)
            if rows and key.lost(counts) == len(rows):
                yield service.id, key.name(key.worst(counts))


def shards_of(state: ClusterState, keys: Sequence[str]) -> dict[str, list[SimPod]]:
    """Pods of one namespace that agree in all these labels, whichever workloads they belong to."""
    shards: defaultdict[str, list[SimPod]] = defaultdict(list)
    for admitted in state.pod_counts.templates.all if keys else ():
        if all(key in admitted.labels for key in keys):
            values = ",".join(f"{key}={admitted.labels[key]}" for key in keys)
            shards[f"{admitted.namespace}/{values}"] += (
                p for p in admitted.placed if not p.terminating
            )
    if keys and not shards:
        known = sorted(
            {key for admitted in state.pod_counts.templates.all for key in admitted.labels}
        )
        raise UsageError(
            f"no pod is labelled {listed(keys)}. The labels are {listed(known, most=20)}"
        )
    return shards


def shared_domains(shards: dict[str, list[SimPod]], key: FailureDomainKey) -> Iterator[Shard]:
    for name, pods in shards.items():
        counts = key.counts([pod.row for pod in pods])
        loss = key.worst(counts)
        if key.lost(counts) > len(loss) or key.lost(counts) == len(pods) > 1:
            together = tuple(sorted(pod.id for pod in pods if key.codes[pod.row] in loss))
            yield Shard(name, key.name(loss), together, len(pods))


def _lost_by_domain(
    analysis: OutageAnalysis, key: FailureDomainKey
) -> defaultdict[int, dict[Controller, int]]:
    lost: defaultdict[int, dict[Controller, int]] = defaultdict(dict)
    for controller in analysis.controllers:
        counts = key.counts(rows_of(controller))
        for code in np.flatnonzero(counts).tolist():
            lost[code][controller] = counts.item(code)
    return lost


def _unplanned_hits(
    analysis: OutageAnalysis, key: FailureDomainKey
) -> defaultdict[int, list[WorkloadHit]]:
    hits: defaultdict[int, list[WorkloadHit]] = defaultdict(list)
    for id, _, rows in analysis.unplanned:
        for code, lost in Counter(key.codes[rows].tolist()).items():
            hits[code].append(
                WorkloadHit(
                    id, lost, running=len(rows), recovery_unknown=True, down=lost == len(rows)
                )
            )
    return hits


def _sole_domain(key: FailureDomainKey, rows: list[int]) -> int | None:
    domains = set(key.codes[rows].tolist())
    return domains.pop() if len(domains) == 1 else None


def _hits(
    lost: dict[Controller, int], recovery: Recovery | None, down: set[Controller]
) -> Iterator[WorkloadHit]:
    """A workload that loses nothing is here too if replacements preempt it."""
    during = recovery.while_unreachable if recovery else {}
    after = recovery.after_deletion if recovery else {}
    for controller in dict.fromkeys((*lost, *during, *after)):
        if not controller.workload.assumed:
            first, second = (phase.get(controller, Shortfall()) for phase in (during, after))
            cause = second.cause or first.cause
            yield WorkloadHit(
                name=controller.id,
                lost=lost.get(controller, 0),
                pending_while_unreachable=first.missing,
                pending_after_deletion=second.unrecovered,
                waiting_for_node=first.waiting_for_node,
                cause=cause.text if cause else None,
                down=controller in down,
            )


def _serving(pods: Sequence[SimPod]) -> list[int]:
    return [pod.row for pod in pods if pod.ready and not pod.terminating]
