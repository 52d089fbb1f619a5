"""Builds a cluster's workloads and pods from the applied objects."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.kubernetes.apply.applying import AppliedObjects
from bayplan.inputs.kubernetes.apply.decoding import AppliedObject
from bayplan.inputs.kubernetes.apply.injected_sidecars import Sidecars
from bayplan.inputs.kubernetes.apply.ownership import (
    Ownership,
    OwnerTree,
    as_workload,
    is_scaled,
    revision_of,
    wanted_replicas,
)
from bayplan.inputs.kubernetes.apply.template_changes import hides_values, written_template
from bayplan.inputs.kubernetes.objects.pods import PodObject
from bayplan.inputs.kubernetes.objects.schema import Owner
from bayplan.inputs.kubernetes.objects.workloads import WorkloadObject, read_rule_lines
from bayplan.model.findings import NOT_MODELLED, Finding
from bayplan.model.pods import Pod
from bayplan.model.workloads import HorizontalPodAutoscaler, Workload

_NO_PODS_DUMPED = (
    "The dump shows none of the pods of {}, so they are placed as new. Add pods to the dump to "
    "plan from where they run."
)
_NOT_COMPARED = (
    "The input shows pods of {} but not the template that they came from, so it is assumed to be "
    "unchanged. Add the running workloads to the dump to plan a rollout."
)
_VALUES_HIDDEN = (
    "A snapshot holds no environment values, commands or arguments, so these are assumed to be "
    "unchanged in {}."
)
_CLAMPED = "A HorizontalPodAutoscaler moves the replica count into its range: {}."
_PAUSED = "A paused workload is planned as if it were resumed: {}."


class MergedWorkloads(NamedTuple):
    planned: tuple[Workload, ...]
    invalid: tuple[Workload, ...]
    pods: tuple[Pod, ...]


def merge_workloads(applied: AppliedObjects, diagnostics: Diagnostics) -> MergedWorkloads:
    ownership = Ownership(applied.entries(WorkloadObject))
    for entry in applied.entries(PodObject):
        ownership.add_pod(entry)
    resolver = _WorkloadResolver(applied, ownership.pods, diagnostics)
    by_id = {id: resolver.resolve(tree) for id, tree in ownership.trees.items()}
    by_id |= {
        entry.id: _with_rule_lines(resolver.sidecars.of_pod(workload, entry), entry)
        for entry, workload in ownership.standalone_pods
    }
    diagnostics.add(*(_lacks_template(*each) for each in ownership.lacking_templates))
    planned = tuple(by_id[id] for id in applied.in_force if id in by_id)
    return MergedWorkloads(planned, tuple(_invalid_workloads(applied)), tuple(ownership.pods))


class _WorkloadResolver:
    """Resolves each workload's template and replica count, and records its assumptions."""

    def __init__(self, applied: AppliedObjects, pods: list[Pod], diagnostics: Diagnostics) -> None:
        self._autoscalers = {a.target: a for a in applied.values(HorizontalPodAutoscaler)}
        self.sidecars = Sidecars(applied, pods, diagnostics)
        self._diagnostics = diagnostics

    def resolve(self, tree: OwnerTree) -> Workload:
        id, workload = tree.entry.id, tree.root.workload
        revision, replicas = revision_of(tree), self._replicas(tree)
        if not revision.compared:
            self._diagnostics.assume(_NOT_COMPARED, id)
        elif not revision.changed and _is_applied_over_a_snapshot(tree):
            self._diagnostics.assume(_VALUES_HIDDEN, id)
        if tree.root.paused and (revision.changed or not tree.pods):
            self._diagnostics.assume(_PAUSED, id)
        if replicas and not tree.pods and _should_have_pods(tree):
            self._diagnostics.assume(_NO_PODS_DUMPED, id)
        resolved = replace(
            workload,
            replicas=replicas,
            revision=revision.hash,
            template_changed=revision.changed,
            scaled=is_scaled(tree, replicas),
            applied_replicas=self._applied_replicas(tree),
        )
        return _with_rule_lines(self.sidecars.of_workload(resolved, tree), tree.template_entry)

    def _applied_replicas(self, tree: OwnerTree) -> int | None:
        is_stated = tree.root.states_replicas and not tree.entry.identity.from_server
        autoscaler, replicas = self._autoscalers.get(tree.entry.id), tree.root.workload.replicas
        return replicas if is_stated and autoscaler and autoscaler.is_active_at(replicas) else None

    def _replicas(self, tree: OwnerTree) -> int:
        replicas, autoscaler = wanted_replicas(tree), self._autoscalers.get(tree.entry.id)
        if autoscaler is None or tree.root.workload.kind == "DaemonSet":
            return replicas
        clamped = autoscaler.clamp(replicas)
        if clamped != replicas:
            self._diagnostics.assume(_CLAMPED, f"{tree.entry.id} from {replicas} to {clamped}")
        return clamped


def _is_applied_over_a_snapshot(tree: OwnerTree) -> bool:
    running = tree.template_entry.running_version()
    if running is None or tree.template_entry.identity.from_server or not tree.pods:
        return False
    return running.identity.from_server and hides_values(written_template(running))


def _should_have_pods(tree: OwnerTree) -> bool:
    dumped = (tree.entry.running_version() or tree.entry).identity.from_server
    # These two have no pods between runs, or where no node suits them.
    return dumped and tree.root.workload.kind not in ("CronJob", "DaemonSet")


def _with_rule_lines(workload: Workload, entry: AppliedObject[Any]) -> Workload:
    if entry.document is None or entry.identity.source.file != workload.source.file:
        return workload
    lines = read_rule_lines(entry.document, workload.template)
    return replace(workload, rule_lines=lines) if lines else workload


def _invalid_workloads(applied: AppliedObjects) -> Iterator[Workload]:
    for entry in applied.rejected.values():
        if isinstance(entry.value, WorkloadObject):
            yield _with_rule_lines(entry.value.workload, entry)
        elif isinstance(entry.value, PodObject):
            yield _with_rule_lines(as_workload(entry.value.pod), entry)


def _lacks_template(rollout: AppliedObject[Any], reference: Owner) -> Finding:
    return Finding.at(
        rollout.identity.source,
        "warning",
        NOT_MODELLED,
        rollout.id,
        f"Its pod template is in {reference.kind} {reference.name}, which is missing from the "
        "input or invalid, so its new pods are not planned.",
        f"Add that {reference.kind} to the input.",
    )
