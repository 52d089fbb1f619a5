"""Remedies for how many pods may be down: update strategies and PodDisruptionBudgets."""

import shlex
from collections import Counter
from collections.abc import Iterator

from bayplan.model.workloads import HorizontalPodAutoscaler, IntOrPercent, PodDisruptionBudget
from bayplan.remedies.candidate import Candidate, FixTarget
from bayplan.remedies.edits.edit import REMOVE, Edit, edit_of
from bayplan.remedies.workloads.manifest import WorkloadManifest

_STRATEGY_FIELDS = {"Deployment": "strategy", "DaemonSet": "updateStrategy"}


def disable_surge(target: FixTarget) -> Iterator[Candidate]:
    """For an update that is stuck because a new pod must start before any old one stops."""
    for manifest in WorkloadManifest.of(target):
        workload, strategy = manifest.workload, manifest.workload.strategy
        if not (
            workload.kind in _STRATEGY_FIELDS and strategy and strategy.type == "RollingUpdate"
        ):
            continue
        controller = target.context.simulator.controller_of.get(workload.id)
        replicas = controller.wanted if controller else 1
        allowed = max(strategy.max_unavailable.of(replicas, round_up=False), 1)
        path = ("spec", _STRATEGY_FIELDS[workload.kind], "rollingUpdate")
        written = target.value_at(workload.source, workload.id, path) or {}
        wanted = {"maxSurge": 0, "maxUnavailable": 1} if allowed == 1 else {"maxSurge": 0}
        edits = [edit_of(workload, (*path, k), v) for k, v in wanted.items() if written.get(k) != v]
        if edits:
            yield Candidate(
                ", ".join(f"{key}: {value}" for key, value in wanted.items()),
                tuple(edits),
                _update_cost(workload.kind, replicas, allowed),
                weakens=replicas == 1,
            )


def loosen_budget(target: FixTarget) -> Iterator[Candidate]:
    """For a PodDisruptionBudget that never lets a drain finish."""
    for budget in target.cluster.disruption_budgets:
        if budget.id == target.finding.object:
            yield from _budget_candidates(target, budget)


def one_budget_field(target: FixTarget) -> Iterator[Candidate]:
    """The API server refuses a budget with both. maxUnavailable also holds after a scale-in."""
    finding, fields = target.finding, ("minAvailable", "maxUnavailable")
    if " and ".join(fields) not in finding.message:
        return
    spec = target.value_at(finding.source, finding.object, ("spec",)) or {}
    for removed, kept in (fields, fields[::-1]) if all(each in spec for each in fields) else ():
        yield Candidate(
            f"{kept}: {spec[kept]} alone, without {removed}",
            (Edit(finding.source, ("spec", removed), REMOVE, finding.object),),
            f"The budget takes effect, and drains heed only its {kept}.",
        )


def leave_replicas_to_autoscaler(target: FixTarget) -> Iterator[Candidate]:
    """Never chosen: without the step, the next client-side apply scales the workload to 1."""
    if workload := target.workload:
        name = shlex.join((f"{workload.kind.lower()}/{workload.name}", "-n", workload.namespace))
        yield Candidate(
            "no replicas in its manifest",
            (edit_of(workload, ("spec", "replicas"), REMOVE),),
            "A fresh install starts with one pod, until its autoscaler scales it out.",
            optional=True,
            steps=(
                "With client-side apply, first remove replicas from what was last applied:",
                f"kubectl apply edit-last-applied {name}",
            ),
        )


def _update_cost(kind: str, replicas: int, unavailable: int) -> str:
    if kind == "DaemonSet":
        return "Each node is without this pod while it is replaced, so availability is lower."
    if replicas == 1:
        return "Its only pod is down during every update."
    return (
        f"Only {replicas - unavailable:,} of {replicas:,} pods serve during an update, and the "
        "update takes longer."
    )


def _budget_candidates(target: FixTarget, budget: PodDisruptionBudget) -> Iterator[Candidate]:
    pods = target.context.state.budgets.pods_of(budget)
    running = Counter(pod.workload or "" for pod in pods if not pod.terminating)
    hpas = {each.target: each for each in target.cluster.hpas if each.target in running}
    # The budget has to allow a drain at the autoscalers' minimum too.
    count = sum(min(n, hpas[id].fewest_running) if id in hpas else n for id, n in running.items())
    if not budget.always_evict_unhealthy and not all(pod.ready for pod in pods):
        yield Candidate(
            "unhealthyPodEvictionPolicy: AlwaysAllow",
            (edit_of(budget, ("spec", "unhealthyPodEvictionPolicy"), "AlwaysAllow"),),
            "A drain evicts pods that are not Ready, without waiting for them to recover.",
        )
    max_unavailable = budget.max_unavailable
    if max_unavailable is None or max_unavailable.of(count, round_up=True) < 1:
        # A lower minAvailable would be one line, and would block again after a scale-in.
        floor = (edit_of(budget, ("spec", "minAvailable"), REMOVE),) if budget.min_available else ()
        yield Candidate(
            "maxUnavailable: 1, in place of minAvailable" if floor else "maxUnavailable: 1",
            (edit_of(budget, ("spec", "maxUnavailable"), 1), *floor),
            _drain_cost(count),
            weakens=count == 1,
        )
    if budget.min_available and count > 1:
        yield Candidate(
            f"minAvailable: {count - 1}",
            (edit_of(budget, ("spec", "minAvailable"), count - 1),),
            f"{_drain_cost(count)} It blocks again if they are scaled in.",
            optional=_has_replica_count(target, budget),
        )
    owners = {pod.workload for pod in pods}
    if budget.min_available and len(owners) == 1 and not hpas:
        owner = target.context.simulator.controller_of.get(owners.pop())
        if owner and (workload := owner.workload).kind == "Deployment":
            more = workload.replicas + 1
            yield Candidate(
                f"replicas: {more} for {workload.id}",
                (edit_of(workload, ("spec", "replicas"), more),),
                "One more pod runs all the time, and the budget keeps its floor.",
                optional=True,
            )
    if budget.min_available and len(running) == 1 and (hpa := hpas.get(next(iter(running)))):
        yield from _higher_minimum(hpa, budget.min_available)


def _higher_minimum(hpa: HorizontalPodAutoscaler, floor: IntOrPercent) -> Iterator[Candidate]:
    # Below 100%, a hundred pods always leave one to spare.
    counts = range(hpa.fewest_running + 1, min(hpa.max_replicas, floor.value + 100) + 1)
    if count := next((n for n in counts if floor.of(n, round_up=True) < n), None):
        yield Candidate(
            f"{hpa.min_field}: {count} for {hpa.id}",
            (edit_of(hpa, ("spec", hpa.min_field), count),),
            f"{count:,} pods run all the time, and the budget keeps its floor.",
            optional=True,
        )


def _has_replica_count(target: FixTarget, budget: PodDisruptionBudget) -> bool:
    """maxUnavailable needs a replica count to measure against."""
    owners = {pod.workload or "" for pod in target.context.state.budgets.pods_of(budget)}
    return not any(each.startswith(("pod/", "daemonset/", "job/")) or not each for each in owners)


def _drain_cost(count: int) -> str:
    if count == 1:
        return "Its only pod is down during a drain."
    verb = "serves" if count == 2 else "serve"
    return f"Only {count - 1:,} of {count:,} pods {verb} during a drain."
