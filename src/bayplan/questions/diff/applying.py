"""Applies a change over the base as it runs.

The base is simulated once. Its pods, volumes and launched nodes then become facts in the cluster
after the change, just as a dump's are, so that nothing moves unless the change moves it.
"""

from collections.abc import Collection, Iterable, Mapping
from hashlib import blake2s
from typing import Any

from msgspec.structs import replace

from bayplan.model.changes import declared_objects, id_of
from bayplan.model.cluster import Cluster
from bayplan.model.frozen import FrozenDict
from bayplan.model.immutable_fields import refused_changes
from bayplan.model.nodes import Node, NodeGroup
from bayplan.model.pods import Pod
from bayplan.model.source import NOWHERE
from bayplan.model.storage import Storage
from bayplan.model.workloads import Workload
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import UNPLACED, SimPod

_ROLLS_OUT = ("Deployment", "StatefulSet", "DaemonSet", "Rollout")
_NUMBERS_ITS_PODS = (
    "Deployment",
    "ReplicaSet",
    "ReplicationController",
    "Rollout",
    "Job",
    "CronJob",
)
_DELETABLE = (
    *("workloads", "services", "autoscalers", "disruption_budgets", "quotas", "limit_ranges"),
    *("priority_classes", "runtime_classes", "namespaces"),
)


def without_removed(after: Cluster, base: Cluster) -> Cluster:
    """What only the base's files declare is deleted, even if a dump under both still shows it."""
    removed = base.manifests.keys() - after.manifests.keys()

    def kept(holder: object, *fields: str) -> dict[str, Any]:
        return {
            field: tuple(each for each in getattr(holder, field) if id_of(each) not in removed)
            for field in fields
        }

    storage = replace(after.storage, **kept(after.storage, "classes", "claims"))
    return replace(after, storage=storage, **kept(after, *_DELETABLE))


def drifted(nodes: Iterable[Node], base: Cluster, after: Cluster) -> set[str]:
    """Names those that Karpenter replaces because the change takes them out of their NodePool.

    A label that a node lacks is not taken for drift, as inputs are often trimmed.
    """
    old, new = ({g.name: g.node_pool for g in each.node_groups} for each in (base, after))

    def drifts(node: Node) -> bool:
        was, pool = old.get(node.group or ""), new.get(node.group or "")
        if not (was and pool):
            return False
        return was.taints != pool.taints or any(
            rule.key in node.labels and not rule.allows(node.labels[rule.key])
            for rule in pool.requirements
            if rule not in was.requirements
        )

    return {node.name for node in nodes if drifts(node)}


def with_rejected_kept(after: Cluster, base: Cluster) -> Cluster:
    """A workload whose new version the API server would reject goes on running as it was."""
    running = {each.id: each for each in base.workloads}
    both = base.manifests.keys() & after.manifests.keys()
    old, new = (
        {id: each for id, each in declared_objects(side, both).items() if id in both}
        | {each.id: each for each in side.workloads if each.kind in _ROLLS_OUT}
        for side in (base, after)
    )
    immutable = [
        change.finding(id, getattr(each, "source", NOWHERE))
        for id, each in new.items()
        for change in refused_changes(old.get(id), each)
    ]
    findings = (*after.findings, *immutable)
    invalid = {f.object for f in findings if f.code == "invalid" and f.severity == "error"}
    rejected = invalid & {
        *(f.object for f in immutable),
        *(w.id for w in after.unplanned_workloads),
    }
    kept = {id: each for id, each in running.items() if id in rejected}
    return replace(
        after,
        workloads=tuple(({each.id: each for each in after.workloads} | kept).values()),
        manifests=FrozenDict(after.manifests | {id: base.manifests.get(id, "") for id in kept}),
        findings=findings,
    )


def applied_over(base: Simulator, after: Cluster, new_templates: Collection[str]) -> Cluster:
    """`base` has run. `new_templates` has the ids of workloads whose pod template changes."""
    state = base.state
    nodes = _nodes(base, after)
    workloads = {each.id: each for each in after.workloads}
    staying = {
        row
        for row, node in enumerate(state.nodes)
        if node.name in nodes and is_same_machine(node, nodes[node.name])
    }

    def stays(pod: SimPod) -> bool:
        is_placed = pod.row in staying or (pod.row == UNPLACED and pod.observed)
        if pod.workload is None:
            return is_placed
        workload = workloads.get(pod.workload)
        is_recreated = workload and workload.id in new_templates and workload.kind not in _ROLLS_OUT
        return is_placed and workload is not None and not is_recreated

    dumped = {pod.id: pod for pod in base.cluster.pods}
    with state.journal.trial():
        state.remove_all([pod for pod in base.all_pods() if not stays(pod)])
        pods = [_as_dumped(pod, dumped, base) for pod in base.all_pods()]
        used = {quota.id: FrozenDict(amounts) for quota, amounts in state.quotas.used.items()}
    running = {pod.workload for pod in pods}
    return replace(
        after,
        nodes=tuple(nodes.values()),
        pods=tuple(pods),
        workloads=tuple(
            _updated(each, base, each.id in new_templates) if each.id in running else each
            for each in after.workloads
        ),
        quotas=tuple(replace(each, used=each.used and used.get(each.id)) for each in after.quotas),
        storage=_storage(base, after.storage),
    )


def _updated(workload: Workload, base: Simulator, has_new_template: bool) -> Workload:
    controller = base.controller_of[workload.id]
    revision = controller.workload.revision
    if has_new_template:
        revision = blake2s(revision.encode(), digest_size=5).hexdigest()
    return replace(
        workload,
        revision=revision,
        template_changed=has_new_template or controller in base.stuck,
        scaled=workload.replicas != controller.workload.replicas,
    )


def _as_dumped(pod: SimPod, dumped: Mapping[str, Pod], base: Simulator) -> Pod:
    node = None if pod.row == UNPLACED else base.state.nodes[pod.row].name
    if pod.observed:
        return replace(dumped[pod.id], node=node)
    claims = tuple(name for name in pod.claims if not pod.is_ephemeral(name))
    template = replace(pod.admitted.template, claims=claims)
    selector = pod.admitted.controller_selector
    name, kind = pod.name, base.controller_of[pod.workload or ""].workload.kind
    if kind in _NUMBERS_ITS_PODS and not template.ephemeral_claims:
        # New pods are numbered on from the count of these, which may have gaps.
        name = "-0".join(name.rsplit("-", 1))
    return Pod(name, template, node, pod.workload, selector, pod.ready, pod.terminating)


def _nodes(base: Simulator, after: Cluster) -> dict[str, Node]:
    """A planned node's zone depends on the other groups' sizes, so the base's is kept."""
    before = {group.name: _templates(group) for group in base.cluster.node_groups}
    templates = {group.name: _templates(group) for group in after.node_groups}
    same_groups = {name for name in templates if templates[name] == before.get(name)}
    planned = {n.name: n for n in base.cluster.nodes if n.planned and n.group in same_groups}
    nodes = {n.name: planned.get(n.name, n) if n.planned else n for n in after.nodes}
    launched = [base.state.nodes[each.row] for each in base.launches]
    gone = drifted(launched, base.cluster, after)
    for node in launched:
        choices = () if node.name in gone else templates.get(node.group or "", ())
        if any(_could_launch(each, node) for each in choices):
            nodes.setdefault(node.name, node)
    return nodes


def _templates(group: NodeGroup) -> list[Node]:
    return [replace(each, source=NOWHERE) for each in group.templates]


def _could_launch(template: Node, node: Node) -> bool:
    is_alike = (template.allocatable, template.taints) == (node.allocatable, node.taints)
    return is_alike and template.labels.items() <= node.labels.items()


def is_same_machine(old: Node, new: Node) -> bool:
    """A planned node that differs in anything that pods go by is a replacement, and empty."""
    if not (old.planned or new.planned):
        return True
    return (old.labels, old.taints, old.allocatable) == (new.labels, new.taints, new.allocatable)


def _storage(base: Simulator, after: Storage) -> Storage:
    """Bindings last, and so do the claims and volumes that the base's controllers made."""
    given, now = base.cluster.storage, base.state.volumes
    claims = {(each.namespace, each.name): each for each in after.claims}
    deleted = {(each.namespace, each.name) for each in given.claims} - claims.keys()
    claims |= {k: c for k, c in now.claims.items() if c.bind_completed and k not in deleted}
    volumes = {each.name: each for each in after.volumes}
    volumes |= {name: each for name, each in now.volumes.items() if each.claim in claims}
    return replace(after, claims=tuple(claims.values()), volumes=tuple(volumes.values()))
