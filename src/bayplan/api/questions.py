"""The questions that can be asked of a Cluster."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from bayplan.api.arguments import as_list, require_at_least
from bayplan.model.cluster import Cluster
from bayplan.model.errors import UsageError
from bayplan.model.replies.consolidate import Consolidation
from bayplan.model.replies.plan import Addresses, Drain, Explanation, Outage, Plan, Rollout
from bayplan.model.replies.route import Route
from bayplan.questions import explain as explaining
from bayplan.questions import plan as planning
from bayplan.questions.addresses import question as addresses
from bayplan.questions.consolidate import question as consolidating
from bayplan.questions.context import PlanContext, Progress, no_progress
from bayplan.questions.drain import question as drains
from bayplan.questions.limits import limits_for
from bayplan.questions.outage import question as outages
from bayplan.questions.rollout import question as rolling
from bayplan.questions.suppression import waived
from bayplan.questions.traffic import route as routes
from bayplan.questions.traffic.route import RouteRequest


def plan(
    cluster: Cluster,
    *,
    only: str | Iterable[str] | None = None,
    seed: int = 0,
    pods: bool = False,
    detail: bool = False,
    runs: int = 20,
    max_memory: float | None = None,
    max_cpu: float | None = None,
    progress: Progress = no_progress,
) -> Plan:
    """Places the workloads and asks every question, or `only` those named.

    The seed settles what Kubernetes leaves to chance. With `pods`, every pod is listed. `detail`
    adds what the HTML page draws: the cost of each loss, and a run of each rollout. The other
    arguments are as for `rollout`.
    """
    asked = planning.chosen([only] if isinstance(only, str) else only)
    limits = limits_for(cluster, max_memory, max_cpu)
    require_at_least(1, runs=runs)
    context = PlanContext(
        cluster, seed, asked, runs=runs, limits=limits, progress=progress, detail=detail
    )
    all_asked = len(asked) == len(planning.QUESTIONS)
    return waived(planning.plan(context, pods=pods), cluster, all_asked=all_asked)


def explain(
    cluster: Cluster, target: str, *, namespace: str = "default", seed: int = 0
) -> Explanation:
    """Checks one pod against every node. `target` is as in kubectl: `deploy/web`, `pod/x`.

    A pod is judged at its turn in the plan; a workload by its first Pending replica, or else by
    one more. Raises UsageError if the target is not in the plan.
    """
    return waived(explaining.explain(cluster, target, namespace=namespace, seed=seed), cluster)


def ips(
    cluster: Cluster,
    *,
    pods: int | None = None,
    burst: int | None = None,
    steps: bool = False,
    tune: bool = False,
    seed: int = 0,
) -> Addresses:
    """Counts the addresses that each node takes from each subnet, now and at maximum size.

    With `pods`, every node runs that many pods that need an address, in place of the planned
    ones. `steps` adds the busiest node's pool pod by pod, and `tune` the settings that fit best.
    `burst` adds how long each node takes to give addresses to that many more pods at once.
    """
    require_at_least(0, pods=pods, burst=burst)
    reply = addresses.ips(cluster, pods=pods, burst=burst, steps=steps, tune=tune, seed=seed)
    return waived(reply, cluster)


def rollout(
    cluster: Cluster,
    target: str,
    *,
    namespace: str = "default",
    replicas: int | None = None,
    times: int = 1,
    max_memory: float | None = None,
    max_cpu: float | None = None,
    steps: bool = False,
    runs: int = 20,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Rollout:
    """Simulates a workload's next update, or with `replicas` a change of scale, and bounds it.

    `max_memory` and `max_cpu` are shares of a node's capacity; memory's is 0.9 unless a Config
    says otherwise. `times` adds the drift over that many updates in a row, and `steps` one run in
    full. `progress` is called now and then with what is being done, how much, and of how much.
    """
    require_at_least(0, replicas=replicas)
    require_at_least(1, times=times, runs=runs)
    limits = limits_for(cluster, max_memory, max_cpu)
    request = rolling.RolloutRequest(target, namespace, replicas, times, limits, steps, runs, seed)
    return waived(rolling.rollout(cluster, request, progress), cluster)


def outage(
    cluster: Cluster,
    *,
    by: str | Sequence[str] = (),
    lose: str | None = None,
    count: int = 1,
    group_by: str | Sequence[str] = (),
    runs: int = 20,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Outage:
    """Loses each node, rack and zone, or each value of the labels in `by`, `count` at a time.

    `lose` names one loss as `LABEL=VALUE`. `group_by` gives the pod labels that make a shard.
    """
    require_at_least(1, count=count, runs=runs)
    context = PlanContext(cluster, seed, runs=runs, progress=progress)
    reply = outages.outage(
        context, by=as_list(by), lose=lose, count=count, group_by=as_list(group_by)
    )
    return waived(reply, cluster)


def drain(
    cluster: Cluster,
    *,
    nodes: str | Sequence[str] = (),
    group: str | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Drain:
    """Simulates draining each node alone, the `nodes` together, or the upgrade of a `group`."""
    context = PlanContext(cluster, seed, progress=progress)
    return waived(drains.drain(context, nodes=as_list(nodes), group=group), cluster)


def consolidate(
    cluster: Cluster,
    *,
    at: datetime | str | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Consolidation:
    """What Karpenter will delete or replace, the saving, and what holds each node that stays.

    `at` is the time for schedules and waits, in UTC unless it names an offset. The default is the
    latest time that the input shows. Raises UsageError if the input has no NodePool.
    """
    now = None if at is None else _seconds_since_epoch(at)
    context = PlanContext(cluster, seed, progress=progress)
    return waived(consolidating.consolidate(context, now), cluster)


def _seconds_since_epoch(at: datetime | str) -> float:
    problem = UsageError(f"{at!r} is not a time after 1970, such as 2026-03-04T12:00:00Z")
    try:
        time = datetime.fromisoformat(at) if isinstance(at, str) else at
    except ValueError:
        raise problem from None
    if not 1970 < time.year < 9999:
        raise problem
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def route(
    cluster: Cluster,
    target: str,
    *,
    namespace: str = "default",
    calls_from: str | None = None,
    port: str | int | None = None,
    external: bool = False,
    compare: bool = False,
    replicas: tuple[int, int] | None = None,
    runs: int = 20,
    seed: int = 0,
) -> Route:
    """Follows a Service's calls from each node to its pods, now and after updates and outages.

    Clients are all nodes equally, the pods of the workload `calls_from`, or with `external` those
    outside the cluster. `replicas` is a range to examine in place of the autoscaler's, and
    `compare` adds every routing mode side by side.
    """
    require_at_least(1, runs=runs)
    if replicas is not None and not 1 <= replicas[0] <= replicas[1]:
        raise UsageError(f"replicas must be a range from 1 up, not {replicas[0]} to {replicas[1]}")
    named_port = None if port is None else str(port)
    request = RouteRequest(target, namespace, calls_from, named_port, external, compare, replicas)
    return waived(routes.route(PlanContext(cluster, seed, runs=runs), request), cluster)
