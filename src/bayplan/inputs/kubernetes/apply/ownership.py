"""Groups pods and ReplicaSets under their workloads, and finds each one's revision and count."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import blake2s
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.inputs.kubernetes.apply.decoding import AppliedObject
from bayplan.inputs.kubernetes.apply.template_changes import same_template, written_template
from bayplan.inputs.kubernetes.objects.pods import PodObject
from bayplan.inputs.kubernetes.objects.schema import Owner
from bayplan.inputs.kubernetes.objects.workloads import WorkloadObject
from bayplan.model.names import object_id
from bayplan.model.pods import Pod
from bayplan.model.selectors import LabelSelector, Requirement
from bayplan.model.workloads import Workload

HASH_LABELS = {"Deployment": "pod-template-hash", "Rollout": "rollouts-pod-template-hash"}
_SPREAD_BY_DEFAULT = ("ReplicaSet", "StatefulSet", "ReplicationController")

_REVISION_LABELS = HASH_LABELS | dict.fromkeys(
    ("StatefulSet", "DaemonSet"), "controller-revision-hash"
)


@dataclass
class OwnerTree:
    """A top-level workload and its ReplicaSets, Jobs and pods in the input."""

    entry: AppliedObject[WorkloadObject]
    root: WorkloadObject
    template_entry: AppliedObject[WorkloadObject]
    """Where its template is written: `entry`, unless it has a `workloadRef`."""
    children: list[AppliedObject[WorkloadObject]] = field(default_factory=list)
    """Its ReplicaSets or Jobs."""
    pods: list[Pod] = field(default_factory=list)


class Ownership:
    def __init__(self, workloads: Iterable[AppliedObject[WorkloadObject]]) -> None:
        self.trees: dict[str, OwnerTree] = {}
        self.pods: list[Pod] = []
        self.standalone_pods: list[tuple[AppliedObject[PodObject], Workload]] = []
        """Pods that are planned as workloads of their own."""
        self.lacking_templates: list[tuple[AppliedObject[WorkloadObject], Owner]] = []
        """Rollouts whose `workloadRef` names something that is not in the input."""
        self._objects = {entry.id: entry for entry in workloads}
        self._tree_of: dict[str, OwnerTree] = {}
        self._controllers: dict[object, tuple[OwnerTree | None, LabelSelector | None]] = {}
        self._build_trees()

    def _build_trees(self) -> None:
        references = (entry.value.template_from for entry in self._objects.values())
        referenced = {each.workload for each in references if each}
        parents = {id: self._parent(entry.value) for id, entry in self._objects.items()}
        for id, entry in self._objects.items():
            if not (parents[id] or id in referenced or _is_finished_or_obsolete(entry.value)):
                self._add_tree(entry)
        for id, entry in self._objects.items():
            tree = self.trees.get(parents[id] or id)
            if tree and not entry.value.finished:
                self._tree_of[id] = tree
                if parents[id]:
                    tree.children.append(entry)

    def _add_tree(self, entry: AppliedObject[WorkloadObject]) -> None:
        root, template_entry = entry.value, entry
        if reference := root.template_from:
            if reference.workload not in self._objects:
                self.lacking_templates.append((entry, reference))
                return
            template_entry = self._objects[reference.workload]
            referent = template_entry.value
            workload = replace(
                root.workload,
                template=referent.workload.template,
                selector=root.workload.selector or referent.workload.selector,
            )
            root = replace(root, workload=workload, injectors=referent.injectors)
        self.trees[entry.id] = OwnerTree(entry, root, template_entry)

    def _parent(self, child: WorkloadObject) -> str | None:
        workload, owner = child.workload, child.owner
        if workload.kind not in ("ReplicaSet", "Job"):
            return None
        if owner:
            return owner.workload if owner.workload in self._objects else None
        if workload.kind == "Job":
            return None
        labels = workload.template.labels
        return self._named_parent(workload.kind, workload.namespace, workload.name, labels)

    def _named_parent(
        self, kind: str, namespace: str, name: str, labels: Mapping[str, str]
    ) -> str | None:
        """A ReplicaSet is named `<parent>-<hash>`, and a CronJob's Job `<parent>-<minute>`."""
        stem, _, suffix = name.rpartition("-")
        if kind == "ReplicaSet":
            kinds = [parent for parent, key in HASH_LABELS.items() if labels.get(key) == suffix]
        else:
            kinds = ["CronJob"] if kind == "Job" and suffix.isdecimal() else []
        ids = (object_id(parent, namespace, stem) for parent in kinds)
        return next((id for id in ids if id in self._objects), None)

    def add_pod(self, entry: AppliedObject[PodObject]) -> None:
        found = entry.value
        if found.finished:
            return
        pod, owner = found.pod, found.owner
        tree, selector = self._controller(owner, pod) if owner else (None, None)
        spreads = owner is not None and owner.kind in _SPREAD_BY_DEFAULT
        if tree and (found.exists or not spreads):
            pod = replace(pod, workload=tree.entry.id, controller_selector=selector)
            tree.pods.append(pod)
        elif pod.terminating or (owner and pod.node):
            owner_id = object_id(owner.kind, pod.template.namespace, owner.name) if owner else None
            pod = replace(pod, controller_selector=selector, unplanned_owner=owner_id)
        else:
            pod = replace(pod, workload=entry.id, controller_selector=selector)
            self.standalone_pods.append((entry, as_workload(pod)))
            if not found.exists:
                return
        self.pods.append(pod)

    def _controller(self, owner: Owner, pod: Pod) -> tuple[OwnerTree | None, LabelSelector | None]:
        known = self._controllers.get(owner)
        if known is None:
            known = self._controllers[owner] = self._find_controller(owner, pod)
        return known

    def _find_controller(
        self, owner: Owner, pod: Pod
    ) -> tuple[OwnerTree | None, LabelSelector | None]:
        if owner.workload is None:
            return None, None
        if owner.workload in self._objects:
            selector = self._objects[owner.workload].value.workload.selector
            spreads = owner.kind in _SPREAD_BY_DEFAULT
            return self._tree_of.get(owner.workload), selector if spreads else None
        labels = pod.template.labels
        parent = self._named_parent(owner.kind, pod.template.namespace, owner.name, labels)
        tree = self.trees.get(parent or "")
        if tree is None and owner.kind == "ReplicaSet":
            return self._deployment_by_name(owner, pod)
        if tree is None or owner.kind == "Job":
            return tree, None
        workload = tree.root.workload
        key = HASH_LABELS[workload.kind]
        revision = Requirement(key, "In", (labels[key],))
        return tree, (workload.selector or LabelSelector()).plus(revision)

    def _deployment_by_name(
        self, owner: Owner, pod: Pod
    ) -> tuple[OwnerTree | None, LabelSelector | None]:
        """A pod written by hand may lack the hash, and would be counted beside its Deployment."""
        stem, labels = owner.name.rpartition("-")[0], pod.template.labels
        tree = self.trees.get(object_id("Deployment", pod.template.namespace, stem))
        selector = tree.root.workload.selector if tree else None
        if selector and selector.matches(labels) and labels.keys().isdisjoint(HASH_LABELS.values()):
            return tree, selector
        return None, None


def _is_finished_or_obsolete(each: WorkloadObject) -> bool:
    """A finished Job, or a past revision of something that is not in the input."""
    workload = each.workload
    emptied = workload.kind == "ReplicaSet" and each.owner is not None and not workload.replicas
    return each.finished or emptied


def as_workload(pod: Pod) -> Workload:
    template = pod.template
    return Workload(
        "Pod", template.namespace, pod.name, template, 1, pod.controller_selector, source=pod.source
    )


class Revision(NamedTuple):
    hash: str
    changed: bool = False
    compared: bool = True
    """False where its pods are shown but the template that they came from is not."""


def revision_of(tree: OwnerTree) -> Revision:
    fresh = blake2s(tree.entry.id.encode(), digest_size=5).hexdigest()
    if not tree.pods:
        return Revision(fresh)
    wanted, before = tree.template_entry, tree.template_entry.running_version()
    sets = _replica_sets(tree)
    if not sets and before is None:
        # A dump can be edited by hand in place, but nothing would show it.
        compared = wanted.identity.from_server or _is_written_with_its_pods(tree)
        return Revision(_running_hash(tree) or fresh, _is_mid_update(tree), compared)
    template = written_template(wanted)
    matching = (each for each in sets if same_template(written_template(each), template))
    match = next(matching, None)
    if match is not None and match is sets[0]:
        return Revision(_hash_of(match.value) or fresh)
    if before is not None and same_template(written_template(before), template):
        return Revision(_running_hash(tree) or fresh, _is_mid_update(tree))
    # Going back to an earlier template revives its ReplicaSet.
    return Revision((_hash_of(match.value) if match else "") or fresh, changed=True)


def _is_mid_update(tree: OwnerTree) -> bool:
    """A StatefulSet whose template is corrected already can still wait for a broken old pod."""
    kind, strategy = tree.root.workload.kind, tree.root.workload.strategy
    if kind != "StatefulSet" or not strategy or strategy.type == "OnDelete" or strategy.partition:
        return False
    key, revision = _REVISION_LABELS[kind], _running_hash(tree)
    unready = (pod for pod in tree.pods if not pod.ready)
    return any(pod.template.labels.get(key, revision) != revision for pod in unready)


def wanted_replicas(tree: OwnerTree) -> int:
    workload = tree.root.workload
    living = sum(not pod.terminating for pod in tree.pods)
    if workload.kind == "CronJob":
        # Runs that overlap, or that began before it was suspended, go on to their end.
        return max(workload.replicas, living)
    if tree.root.states_replicas or workload.kind == "DaemonSet":
        return workload.replicas
    live = tree.entry.running_version()
    if live and live.value.states_replicas:
        is_running = live.identity.from_server or bool(tree.pods)
        return live.value.workload.replicas if is_running else workload.replicas
    in_sets = sum(each.value.workload.replicas for each in tree.children)
    return in_sets or living or workload.replicas


def is_scaled(tree: OwnerTree, replicas: int) -> bool:
    """Whether a later file changes the count. A dump alone may show surge pods, which stay."""
    if not tree.pods or tree.root.workload.kind in ("DaemonSet", "CronJob"):
        return False
    live = tree.entry.running_version()
    if live:
        return live.value.workload.replicas != replicas
    is_manifest = not tree.entry.identity.from_server and not _is_written_with_its_pods(tree)
    return is_manifest and len(tree.pods) != replicas


def _is_written_with_its_pods(tree: OwnerTree) -> bool:
    return tree.pods[0].source.file == tree.template_entry.identity.source.file


def _replica_sets(tree: OwnerTree) -> list[AppliedObject[WorkloadObject]]:
    """A Deployment's, newest first. Argo edits a Rollout's templates, so they are not compared."""
    if tree.root.workload.kind != "Deployment":
        return []
    return sorted(tree.children, key=lambda child: _age_order(child.value), reverse=True)


def _age_order(replica_set: WorkloadObject) -> tuple[int, bool, str]:
    metadata = replica_set.metadata
    number = metadata.annotations.revision
    revision = int(number) if number.isdecimal() and len(number) < 20 else 0
    return revision, replica_set.workload.replicas > 0, metadata.creation_timestamp


def _hash_of(replica_set: WorkloadObject) -> str:
    return replica_set.workload.template.labels.get(HASH_LABELS["Deployment"], "")


def _running_hash(tree: OwnerTree) -> str:
    for entry in (tree.entry, tree.entry.running_version()):
        if entry and entry.value.workload.revision:
            return entry.value.workload.revision
    key = _REVISION_LABELS.get(tree.root.workload.kind, "")
    return newest_pod(tree.pods).template.labels.get(key, "")


def newest_pod(pods: list[Pod]) -> Pod:
    """One that has not started yet counts as newer than any that has."""
    return max(
        pods, key=lambda pod: (not pod.terminating, inf if pod.started is None else pod.started)
    )
