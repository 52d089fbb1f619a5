"""What a partial input leaves out: classes, claims, volumes, and the nodes of some pods.

Charts name a StorageClass and do not ship it, and `kubectl get all` has no PriorityClasses,
RuntimeClasses or claims. A gap is filled only where a running pod proves that the object exists,
or the input holds nothing at all of that kind. Anything else that is missing is really missing,
and gets the scheduler's own answer.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.kubernetes.apply.decoding import AppliedObject
from bayplan.inputs.kubernetes.objects.workloads import WorkloadObject
from bayplan.model.cluster import Cluster
from bayplan.model.findings import NOT_MODELLED, Finding
from bayplan.model.names import ZONE
from bayplan.model.pods import Pod, PodTemplate
from bayplan.model.policies import PriorityClass, RuntimeClass
from bayplan.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from bayplan.model.storage import Claim, ClaimSpec, StorageClass, Volume
from bayplan.model.wording import counted, listed
from bayplan.model.workloads import Workload

BUILT_IN_CLASSES = ("system-cluster-critical", "system-node-critical")

_DEFAULT_CLASS = "(default)"
_SHARED_MODES = frozenset({"ReadWriteMany", "ReadOnlyMany"})

_ClaimKey = tuple[str, str]


def _with_classes_of_pods(cluster: Cluster, diagnostics: Diagnostics) -> Cluster:
    priorities = _priority_classes_of(cluster.priority_classes, cluster.pods, cluster.workloads)
    runtimes = _runtime_classes_of(cluster.runtime_classes, cluster.pods)
    diagnostics.assume(
        "Classes that the input lacks are taken from pods that use them: {}.",
        *(f"PriorityClass {each.name}" for each in priorities),
        *(f"RuntimeClass {each.name}" for each in runtimes),
    )
    return replace(
        cluster,
        priority_classes=(*cluster.priority_classes, *priorities),
        runtime_classes=(*cluster.runtime_classes, *runtimes),
    )


def _priority_classes_of(
    known: Sequence[PriorityClass], pods: Sequence[Pod], workloads: Iterable[Workload]
) -> list[PriorityClass]:
    names = {*BUILT_IN_CLASSES, *(each.name for each in known)}
    inferred = {
        name: PriorityClass(name, t.priority, False, t.preemption_policy or "PreemptLowerPriority")
        for pod in pods
        if (name := (t := pod.template).priority_class) and name not in names
        if t.priority is not None
    }
    if inferred and not any(each.global_default for each in known):
        default = _default_class(pods, workloads)
        if default in inferred:
            inferred[default] = replace(inferred[default], global_default=True)
    return list(inferred.values())


def _default_class(pods: Sequence[Pod], workloads: Iterable[Workload]) -> str | None:
    """The one class, if there is one, of all pods whose template names none."""
    classless = {w.id for w in workloads if not (w.template.priority_class or w.template_changed)}
    given = {pod.template.priority_class for pod in pods if pod.workload in classless}
    return given.pop() if len(given) == 1 else None


def _runtime_classes_of(known: Sequence[RuntimeClass], pods: Sequence[Pod]) -> list[RuntimeClass]:
    names = {each.name for each in known}
    overheads = {
        name: pod.template.overhead
        for pod in pods
        if (name := pod.template.runtime_class) and name not in names
    }
    return [RuntimeClass(name, overhead) for name, overhead in overheads.items()]


def with_inferred_objects(
    given: Cluster, entries: Iterable[AppliedObject[Any]], diagnostics: Diagnostics
) -> Cluster:
    cluster = _with_classes_of_pods(given, diagnostics)
    templates = _idle_templates(cluster, entries)
    priorities = [] if given.priority_classes else _priority_classes(cluster, templates)
    runtimes = [] if given.runtime_classes else _runtime_classes(cluster, templates)
    claims = [] if given.storage.claims or given.storage.volumes else _claims(cluster, templates)
    diagnostics.assume(
        "Objects that dumped workloads refer to are assumed to exist: {}.",
        *(f"PriorityClass {name} (at priority 0)" for name in priorities),
        *(f"RuntimeClass {name}" for name in runtimes),
        *(f"claim {namespace}/{name}" for namespace, name in claims),
    )
    storage = cluster.storage
    return replace(
        cluster,
        priority_classes=(*cluster.priority_classes, *(PriorityClass(n, 0) for n in priorities)),
        runtime_classes=(*cluster.runtime_classes, *map(RuntimeClass, runtimes)),
        storage=replace(storage, claims=(*storage.claims, *(_bound_claim(*c) for c in claims))),
    )


def _idle_templates(cluster: Cluster, entries: Iterable[AppliedObject[Any]]) -> list[PodTemplate]:
    """Templates of dumped workloads that need no pods now. Others without pods may be stuck."""
    dumped = (entry.value for entry in entries if entry.identity.from_server)
    workloads = (each.workload for each in dumped if isinstance(each, WorkloadObject))
    planned = {workload.id for workload in cluster.workloads}
    return [
        each.template
        for each in workloads
        if each.id in planned and (not cluster.pods or each.kind == "CronJob" or not each.replicas)
    ]


def _priority_classes(cluster: Cluster, templates: list[PodTemplate]) -> list[str]:
    known = {*BUILT_IN_CLASSES, *(each.name for each in cluster.priority_classes)}
    return sorted({each.priority_class for each in templates if each.priority_class} - known)


def _runtime_classes(cluster: Cluster, templates: list[PodTemplate]) -> list[str]:
    known = {each.name for each in cluster.runtime_classes}
    return sorted({each.runtime_class for each in templates if each.runtime_class} - known)


def _claims(cluster: Cluster, templates: list[PodTemplate]) -> list[tuple[str, str]]:
    named = {(each.namespace, name) for each in templates for name in each.claims}
    if not named:
        return []
    bound = (pod.template for pod in cluster.pods if pod.node)
    return sorted(named - {(each.namespace, name) for each in bound for name in each.claims})


def with_assumed_storage(cluster: Cluster, diagnostics: Diagnostics) -> Cluster:
    storage, zones = cluster.storage, _zones_of_mounted_claims(cluster)
    classes = [] if storage.classes else _classes_for_new_claims(cluster)
    known = {(claim.namespace, claim.name) for claim in storage.claims}
    claims = [_bound_claim(*key) for key in zones if key not in known]
    unseen = [] if storage.volumes else [c for c in storage.claims if c.phase == "Bound"]
    volumes = [
        _assumed_volume(c, zones.get((c.namespace, c.name), set())) for c in (*unseen, *claims)
    ]
    diagnostics.assume(
        "The input has no StorageClass, so volumes of {} are assumed to be created once their pod "
        "has a node.",
        *("the default class" if each.default else each.name for each in classes),
    )
    if volumes:
        diagnostics.assume(
            f"The input lacks the volume of {counted(len(volumes), 'bound claim')}. Each is "
            "assumed to be in the zone where a pod mounts it, and to count against no attach limit."
        )
    return replace(
        cluster,
        storage=replace(
            storage,
            classes=(*storage.classes, *classes),
            claims=(*(_with_binding(c) if unseen else c for c in storage.claims), *claims),
            volumes=(*storage.volumes, *volumes),
        ),
    )


def _classes_for_new_claims(cluster: Cluster) -> list[StorageClass]:
    specs = [claim.spec for claim in cluster.storage.claims if claim.phase is None]
    for workload in cluster.workloads:
        templates = workload.claim_templates + workload.template.ephemeral_claims
        specs += (template.spec for template in templates)
    static = {volume.storage_class for volume in cluster.storage.volumes if volume.available}
    shared: dict[str | None, bool] = {}
    for spec in specs:
        name = spec.storage_class
        if name != "" and not spec.volume_name and (name or "") not in static:
            shared[name] = shared.get(name, False) or _is_shared(spec)
    disk = "ebs.csi.aws.com" if cluster.eks else "assumed-disk"
    return [
        StorageClass(
            name or _DEFAULT_CLASS,
            provisioner="assumed-file-system" if is_shared else disk,
            wait_for_first_consumer=True,
            default=name is None,
        )
        for name, is_shared in shared.items()
    ]


def _zones_of_mounted_claims(cluster: Cluster) -> dict[_ClaimKey, set[str | None]]:
    nodes = {node.name: node for node in cluster.nodes}
    zones: dict[_ClaimKey, set[str | None]] = {}
    for pod in cluster.pods:
        if pod.template.claims and pod.node in nodes:
            for name in pod.template.claims:
                key = (pod.template.namespace, name)
                zones.setdefault(key, set()).add(nodes[pod.node].labels.get(ZONE))
    return zones


def _bound_claim(namespace: str, name: str) -> Claim:
    return _with_binding(Claim(namespace, name, phase="Bound"))


def _with_binding(claim: Claim) -> Claim:
    if claim.phase != "Bound":
        return claim
    volume_name = claim.spec.volume_name or f"of-{claim.namespace}-{claim.name}"
    return replace(claim, spec=replace(claim.spec, volume_name=volume_name), bind_completed=True)


def _assumed_volume(claim: Claim, zones: set[str | None]) -> Volume:
    reach: NodeSelector | None = None
    zone = next(iter(zones)) if len(zones) == 1 else None
    if zone is not None and not _is_shared(claim.spec):
        reach = (NodeSelectorTerm((Requirement(ZONE, "In", (zone,)),)),)
    name = _with_binding(claim).spec.volume_name or ""
    return Volume(name, node_affinity=reach, claim=(claim.namespace, claim.name), available=False)


def _is_shared(spec: ClaimSpec) -> bool:
    return not _SHARED_MODES.isdisjoint(spec.access_modes)


def without_orphan_pods(cluster: Cluster, diagnostics: Diagnostics) -> Cluster:
    """Drops pods on unknown nodes, and clears references to workloads that are not planned."""
    planned = {None, *(workload.id for workload in cluster.workloads)}
    pods = [
        pod if pod.workload in planned else replace(pod, workload=None)
        for pod in cluster.pods
        if pod.node or pod.workload in planned
    ]
    names = {None, *(node.name for node in cluster.nodes)}
    orphans = [pod for pod in pods if pod.node not in names] if cluster.nodes else []
    if orphans:
        diagnostics.add(_orphans_finding(orphans))
        pods = [pod for pod in pods if pod.node in names]
    return replace(cluster, pods=tuple(pods))


def _orphans_finding(orphans: list[Pod]) -> Finding:
    nodes = dict.fromkeys(pod.node for pod in orphans if pod.node)
    unowned = sum(pod.workload is None for pod in orphans)
    if not unowned:
        outcome = "Their workloads are placed on the nodes given instead."
    elif unowned == len(orphans):
        outcome = "They are left out."
    else:
        outcome = (
            "Their workloads are placed on the nodes given instead, leaving out "
            f"{counted(unowned, 'pod')} whose workload is not in the input either."
        )
    return Finding.at(
        orphans[0].source,
        "warning",
        NOT_MODELLED,
        orphans[0].id,
        f"The input has {counted(len(orphans), 'pod')} on {counted(len(nodes), 'node')} that it "
        f"does not describe ({listed(nodes, most=2)}). {outcome}",
        "Add the nodes to the input: kubectl get nodes -o json.",
    )
