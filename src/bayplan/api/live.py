"""`snapshot` and `rebalance`. The Kubernetes client is slow to import, so it is loaded on use."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from bayplan.api.arguments import as_list, require_at_least
from bayplan.api.loading import as_inputs, load
from bayplan.model.cluster import Cluster
from bayplan.model.errors import UsageError
from bayplan.model.replies.rebalance import Rebalance
from bayplan.model.source import NOWHERE, Input, InputText
from bayplan.questions.context import Progress, no_progress
from bayplan.questions.suppression import waived
from bayplan.remedies.rebalance.plan import RebalanceOptions, propose


def snapshot(
    *,
    kubeconfig: str | os.PathLike[str] | None = None,
    context: str | None = None,
    aws: bool = False,
    timeout: float = 30,
    format: Literal["json", "yaml"] = "json",
    progress: Callable[[str, int, int], None] | None = None,
    warn: Callable[[str], None] | None = None,
) -> InputText:
    """Reads a cluster, and writes nothing to it: `load([snapshot(), "manifests/"])`.

    The cluster is found as kubectl finds it. `aws` adds what EC2, EKS and Auto Scaling know, and
    needs boto3. `timeout` is how many seconds the server or an exec plugin may stay silent. The
    reply's `data` is the file that `bayplan snapshot` writes.

    Raises ClusterError if the cluster cannot be reached, or its pods or nodes may not be listed.
    Any other kind that is refused makes every result from the snapshot incomplete, and `warn` is
    told of it.
    """
    from bayplan.inputs.kubernetes.apply.snapshots import unlisted_findings
    from bayplan.live.client import connect
    from bayplan.live.snapshot.cluster import read_cluster

    if format not in ("json", "yaml"):
        raise UsageError(f"a snapshot's format is json or yaml, not {format!r}")
    if aws:
        from bayplan.live.aws import require_boto3

        require_boto3()
    with connect(kubeconfig, context, timeout) as client:
        taken = read_cluster(client, aws=aws, progress=progress)
    if warn:
        for finding in unlisted_findings(taken.header, NOWHERE):
            warn(finding.message)
    return taken.text(format)


def rebalance(
    cluster: Cluster,
    *,
    even: str | Sequence[str] = (),
    namespace: str = "default",
    max_memory: float | None = None,
    max_cpu: float | None = None,
    max_moves: int | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Rebalance:
    """Plans the fewest evictions that restore spread rules and node limits. It evicts nothing.

    `even` names workloads, as `deploy/web`, of which each node should also hold its share.
    `max_memory` and `max_cpu` are shares of a node's capacity; memory's is 0.9 unless a Config
    says otherwise. `max_moves` cuts the plan short.
    """
    require_at_least(1, max_moves=max_moves)
    request = RebalanceOptions(as_list(even), namespace, max_memory, max_cpu, max_moves, seed)
    return waived(propose(cluster, request, progress).reply, cluster)


def apply_rebalance(
    paths: Input | Sequence[Input] = (),
    *,
    confirm: Callable[[Rebalance], bool],
    even: str | Sequence[str] = (),
    namespace: str = "default",
    max_memory: float | None = None,
    max_cpu: float | None = None,
    max_moves: int | None = None,
    seed: int = 0,
    wait: float = 300,
    kubeconfig: str | os.PathLike[str] | None = None,
    context: str | None = None,
    aws: bool = False,
    timeout: float = 30,
    load_arguments: Mapping[str, Any] | None = None,
    tell: Callable[[str], None] = lambda news: None,
) -> Rebalance:
    """Plans as `rebalance` does for a live cluster, and evicts the pods one at a time.

    `confirm` is shown the plan before the first eviction, and again before any that it did not
    cover. `paths` may describe the cluster further, as a Config does, and may not change what it
    runs. `wait` is the seconds allowed for a budget to give way, for the API server to come back,
    and for a replacement to become Ready. The cluster is found as by `snapshot`. Once a pod has
    been evicted, whatever stops the run is told in the reply's `applied`, and not raised.
    """
    from bayplan.live.client import connect
    from bayplan.live.rebalance import Planned, Rebalancer, refuse_changes, refuse_gaps
    from bayplan.live.snapshot.cluster import read_cluster

    require_at_least(1, max_moves=max_moves)
    if not wait > 0:
        raise UsageError(f"wait must be above 0 seconds, not {wait}")
    files, arguments = as_inputs(paths), {"namespace": namespace, **(load_arguments or {})}
    if arguments.get("scale") or arguments.get("set_group"):
        raise UsageError("--apply acts on the cluster as it is, without --scale or --set-group")
    if "-" in files:
        raise UsageError("--apply reads its files before every move, so - cannot be one of them")
    request = RebalanceOptions(as_list(even), namespace, max_memory, max_cpu, None, seed)

    # One client throughout, so that a change of the current context cannot change the cluster.
    with connect(kubeconfig, context, timeout) as client:

        def plan() -> Planned:
            snapshot = read_cluster(client, aws=aws).text()
            cluster = load([snapshot, *files], **arguments)
            refuse_gaps(cluster)
            if files or arguments.get("nodes"):
                refuse_changes(load(snapshot), cluster)
            return Planned(cluster, propose(cluster, request, no_progress), request)

        first = plan()
        tell(f"context {client.context}, at {client.server}")
        reply = Rebalancer(client, plan, confirm, tell, wait, max_moves).run(first)
    return waived(reply, first.cluster)
