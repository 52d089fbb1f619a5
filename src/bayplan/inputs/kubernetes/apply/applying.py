"""Applies objects in order, as `kubectl apply` would.

A rejected object changes nothing. An accepted one keeps the state that the cluster gave the
object that it replaces.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.kubernetes.apply.decoding import AppliedObject
from bayplan.inputs.kubernetes.apply.template_changes import same_template, written_template
from bayplan.inputs.kubernetes.objects.hpas import InactiveScaledObject
from bayplan.inputs.kubernetes.objects.nodes import NodeObject
from bayplan.inputs.kubernetes.objects.pods import PodObject
from bayplan.inputs.kubernetes.objects.policies import NamespaceObject
from bayplan.inputs.kubernetes.objects.schema import explain_decode_error
from bayplan.inputs.kubernetes.objects.workloads import WorkloadObject
from bayplan.inputs.kubernetes.validation import validate
from bayplan.model.findings import Finding
from bayplan.model.frozen import FrozenDict
from bayplan.model.immutable_fields import refused_changes
from bayplan.model.policies import Namespace, ResourceQuota
from bayplan.model.storage import Claim, Volume
from bayplan.model.version import KubernetesVersion
from bayplan.model.workloads import (
    SCALED_OBJECT,
    HorizontalPodAutoscaler,
    PodDisruptionBudget,
    Service,
)

T = TypeVar("T")


@dataclass
class AppliedObjects:
    in_force: dict[str, AppliedObject[Any]] = field(default_factory=dict)
    """By id, in the order in which each first appeared."""
    rejected: dict[str, AppliedObject[Any]] = field(default_factory=dict)
    """By id, the objects whose last version was invalid."""
    _by_type: dict[type, list[AppliedObject[Any]]] = field(default_factory=dict)

    def entries(self, value_type: type[T]) -> list[AppliedObject[T]]:
        if not self._by_type:
            for entry in self.in_force.values():
                self._by_type.setdefault(type(entry.value), []).append(entry)
        return self._by_type.get(value_type, [])

    def values(self, value_type: type[T]) -> tuple[T, ...]:
        return tuple(entry.value for entry in self.entries(value_type))


def apply_in_order(
    entries: Iterable[AppliedObject[Any]],
    version: KubernetesVersion | None,
    diagnostics: Diagnostics,
) -> AppliedObjects:
    applied = AppliedObjects()
    for entry in entries:
        earlier = applied.in_force.get(entry.id)
        if entry.needs_validation:
            findings = _admission_findings(entry, earlier, version)
            diagnostics.add(*findings)
            if _rejects(findings):
                applied.rejected[entry.id] = entry
                continue
        if earlier is not None:
            entry.replaces = earlier
            entry.value = _apply_over(earlier, entry)
        applied.in_force[entry.id] = entry
        applied.rejected.pop(entry.id, None)
    _drop_hpas_of_keda(applied.in_force)
    return applied


def _drop_hpas_of_keda(in_force: dict[str, AppliedObject[Any]]) -> None:
    """KEDA makes or takes over an HPA for each ScaledObject, and keeps it in step with that."""
    scalers = [
        (entry, entry.value.target)
        for entry in in_force.values()
        if isinstance(entry.value, HorizontalPodAutoscaler | InactiveScaledObject)
    ]
    of_keda = {target for entry, target in scalers if entry.identity.kind == SCALED_OBJECT}
    for entry, target in scalers:
        is_running = entry.identity.from_server or entry.identity.name.startswith("keda-hpa-")
        if entry.identity.kind != SCALED_OBJECT and target in of_keda and is_running:
            del in_force[entry.id]


def _admission_findings(
    entry: AppliedObject[Any], earlier: AppliedObject[Any] | None, version: KubernetesVersion | None
) -> list[Finding]:
    findings = validate(entry.document, entry.id, version) if entry.document else []
    if _rejects(findings):
        return findings
    if entry.decode_error:
        cause = explain_decode_error(entry.decode_error)
        message = f"This {entry.identity.kind} cannot be read: {cause}."
        return [*findings, Finding.at(entry.identity.source, "error", "invalid", entry.id, message)]
    versions = earlier.versions() if earlier else ()
    stored = next((each for each in versions if each.identity.from_server), None)
    if stored and entry.document:
        values = (stored.value, entry.value)
        old, new = (each.workload if isinstance(each, WorkloadObject) else each for each in values)
        for change in refused_changes(old, new):
            findings.append(change.finding(entry.id, entry.document.locate(change.path)))
    return findings


def _rejects(findings: list[Finding]) -> bool:
    return any(finding.code == "invalid" and finding.severity == "error" for finding in findings)


def _apply_over(earlier: AppliedObject[Any], later: AppliedObject[Any]) -> object:
    if later.identity.from_server:
        return later.value
    match earlier.value, later.value:
        case PodObject(exists=True, finished=False), PodObject(exists=False):
            return earlier.value
        case WorkloadObject() as old, WorkloadObject() as new:
            # Applying a finished Job again does not run it again. Helm deletes a hook first.
            done = old.finished and not new.metadata.annotations.helm_hook
            done = done and same_template(written_template(earlier), written_template(later))
            return replace(new, owner=new.owner or old.owner, finished=new.finished or done)
        case NodeObject() as old, NodeObject() as new if not new.node.allocatable:
            return _relabelled(old, new)
        case NamespaceObject() as old, NamespaceObject() as new if earlier.identity.from_server:
            labels = FrozenDict(old.namespace.labels | new.namespace.labels)
            injector = new.injector or (old.injector if _keeps_labels(old, labels) else None)
            return NamespaceObject(Namespace(new.namespace.name, labels), injector)
    return _with_status(earlier.value, later.value)


def _keeps_labels(old: NamespaceObject, labels: FrozenDict[str, str]) -> bool:
    return old.namespace.labels.items() <= labels.items()


def _relabelled(old: NodeObject, new: NodeObject) -> NodeObject:
    """A Node without a status can only be meant to label, taint or cordon the one before."""
    node = replace(
        old.node,
        labels=FrozenDict(old.node.labels | new.node.labels),
        taints=new.node.taints or old.node.taints,
        unschedulable=new.node.unschedulable or old.node.unschedulable,
        slot_override=new.node.slot_override or old.node.slot_override,
    )
    return replace(old, node=node)


def _with_status(earlier: object, later: object) -> object:
    match earlier, later:
        case Claim() as old, Claim(phase=None) as new if old.phase or old.bind_completed:
            # Of a claim that exists, only the size can be changed.
            spec = replace(old.spec, size_bytes=new.spec.size_bytes)
            return replace(old, spec=spec, source=new.source)
        case Volume() as old, Volume(claim=None) as new if old.claim:
            return replace(new, claim=old.claim, available=old.available)
        case ResourceQuota() as old, ResourceQuota(used=None) as new if old.scopes == new.scopes:
            return replace(new, used=old.used)
        case Service() as old, Service() as new:
            changed = old.routing_changed or _routes(old) != _routes(new)
            return replace(new, routing_changed=changed)
        case PodDisruptionBudget() as old, PodDisruptionBudget(disruptions_allowed=None) as new:
            kept = replace(
                new, disruptions_allowed=old.disruptions_allowed, disrupted_pods=old.disrupted_pods
            )
            return kept if replace(kept, source=old.source) == old else new
    return later


def _routes(service: Service) -> tuple[object, ...]:
    return (service.selector, service.ports, service.routing, service.publishes_not_ready)
