"""The functions behind the command. Import them from `bayplan` itself."""

import os
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from bayplan.inputs.load import load_cluster
from bayplan.model.cluster import Cluster
from bayplan.model.results import Explanation, Plan
from bayplan.questions import explain as explaining
from bayplan.questions import plan as planning

Path = str | os.PathLike[str]


def load(
    paths: Path | Sequence[Path],
    *,
    namespace: str = "default",
    nodes: str | Sequence[str] = (),
    kubernetes_version: str | None = None,
    stdin: BinaryIO | None = None,
) -> Cluster:
    """Reads files, folders and `-` in order, as `kubectl apply` would.

    `namespace` is for objects that state none. `nodes` adds planned nodes, written as for
    `--nodes`. Raises InputError for what cannot be read, and UsageError for a malformed
    argument. An object that the API server would reject becomes a finding instead.
    """
    return load_cluster(
        [paths] if isinstance(paths, str | os.PathLike) else paths,
        namespace=namespace,
        nodes=[nodes] if isinstance(nodes, str) else nodes,
        kubernetes_version=kubernetes_version,
        stdin=stdin,
    )


def plan(
    cluster: Cluster, *, only: str | Iterable[str] | None = None, seed: int = 0, pods: bool = False
) -> Plan:
    """Places the workloads and asks every question, or `only` those named.

    The seed settles what Kubernetes leaves to chance. With `pods`, every pod is listed.
    """
    names = [only] if isinstance(only, str) else only
    return planning.plan(cluster, only=names, seed=seed, pods=pods)


def explain(
    cluster: Cluster, target: str, *, namespace: str = "default", seed: int = 0
) -> Explanation:
    """Judges one pod against every node. `target` is as in kubectl: `deploy/web`, `pod/x`.

    A pod is judged at its turn in the plan; a workload by its first Pending replica, or else by
    one more. Raises UsageError if the target is not in the plan.
    """
    return explaining.explain(cluster, target, namespace=namespace, seed=seed)
