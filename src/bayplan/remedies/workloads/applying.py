"""What applying a changed pod template does to the pods that run, which is part of its price."""

from collections.abc import Iterable, Sequence

from bayplan.model.cluster import Cluster
from bayplan.model.workloads import Workload
from bayplan.remedies.edits.edit import Edit
from bayplan.remedies.edits.workspace import Workspace

_IMMUTABLE = ("Job", "Pod")


def _changes_pods(edit: Edit) -> bool:
    is_a_pod = (edit.id or "").startswith("pod/")
    return edit.path[:2] == ("spec", "template") or (is_a_pod and edit.path[:1] == ("spec",))


def refusal(workspace: Workspace, edits: Iterable[Edit]) -> str | None:
    """Why the API server would not take the patch, in words that follow `but`."""
    for edit in filter(_changes_pods, edits):
        if (kind := (edit.id or "").partition("/")[0].title()) in _IMMUTABLE:
            metadata = (workspace.data(edit.object, edit.id) or {}).get("metadata") or {}
            if metadata.get("uid") or metadata.get("resourceVersion"):
                return f"a {kind} that exists cannot take it. Change its source, and recreate it."
    return None


def replaced(cluster: Cluster, edits: Sequence[Edit]) -> list[Workload]:
    ids = {edit.id for edit in edits if _changes_pods(edit)}
    return [each for each in cluster.workloads if each.id in ids]


def effect(workload: Workload, *, has_pending: bool) -> str:
    strategy = workload.strategy.type if workload.strategy else None
    if workload.kind in _IMMUTABLE:
        return f"A {workload.kind} that exists already must be deleted and created again."
    if strategy == "Recreate":
        return "All of its pods stop before new ones start, as its strategy is Recreate."
    if strategy != "RollingUpdate":
        return "Pods that exist keep the old template until they are deleted."
    if workload.ordered and has_pending:
        return "Delete its Pending pod afterwards, or the StatefulSet goes on waiting for it."
    if workload.kind == "StatefulSet" and workload.replicas == 1:
        return "Its only pod is down while it is replaced."
    return "Its pods are replaced, in a rolling update."
