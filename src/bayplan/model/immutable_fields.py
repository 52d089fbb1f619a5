"""Changes that the API server refuses to make to an object that exists.

Jobs and bare pods are left out, since the tools that deploy them delete and create them again.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from bayplan.model.findings import Finding
from bayplan.model.policies import PriorityClass
from bayplan.model.selectors import LabelSelector
from bayplan.model.source import Source
from bayplan.model.storage import Claim, StorageClass, Volume
from bayplan.model.workloads import Service, Workload


class RefusedChange(NamedTuple):
    path: tuple[str, ...]
    message: str
    fix: str

    def finding(self, object: str, source: Source) -> Finding:
        return Finding.at(source, "error", "invalid", object, self.message, self.fix)


def refused_changes(old: Any, new: Any) -> Iterator[RefusedChange]:
    """Of two versions of one object."""
    (kind, before), (_, after) = _immutable_fields(old), _immutable_fields(new)
    for path, value in after.items():
        if _differ(before.get(path), value):
            yield _refused(kind, path, before[path], value)
    match old, new:
        case Claim(), Claim() if _shrinks(old, new.spec.size_bytes):
            message = "A PersistentVolumeClaim that exists cannot ask for less storage."
            yield RefusedChange(
                ("spec", "resources"), message, "Keep the size, or make a new claim."
            )
        # The reverse is accepted: a Service that states no clusterIP keeps the one that it has.
        case Service(headless=False), Service(headless=True) if old.type != "ExternalName":
            yield _refused("Service", "spec.clusterIP", "an address", "None")


def _shrinks(claim: Claim, size_bytes: int) -> bool:
    """Since 1.32 an expansion that has not succeeded may be made smaller."""
    is_still_expanding = claim.capacity_bytes is not None and size_bytes > claim.capacity_bytes
    return size_bytes < claim.spec.size_bytes and not is_still_expanding


def _immutable_fields(value: object) -> tuple[str, dict[str, object]]:
    """Its kind, and the fields by path. None is for one that is not stated, and so is kept."""
    match value:
        case Workload(kind="Deployment" | "DaemonSet" | "ReplicaSet"):
            return value.kind, {"spec.selector": value.selector}
        case Workload(kind="StatefulSet"):
            return value.kind, {
                "spec.selector": value.selector,
                "spec.serviceName": value.service_name,
                "spec.podManagementPolicy": "OrderedReady" if value.ordered else "Parallel",
                "spec.volumeClaimTemplates": value.claim_templates,
            }
        case Claim(spec=spec):
            return "PersistentVolumeClaim", {
                "spec.storageClassName": spec.storage_class,
                "spec.accessModes": spec.access_modes,
                "spec.volumeMode": spec.volume_mode,
                "spec.volumeName": spec.volume_name,
                "spec.selector": spec.selector,
            }
        case Volume():
            return "PersistentVolume", {
                "spec.volumeMode": value.volume_mode,
                "spec.nodeAffinity": value.node_affinity,
            }
        case StorageClass():
            mode = "WaitForFirstConsumer" if value.wait_for_first_consumer else "Immediate"
            return "StorageClass", {"provisioner": value.provisioner, "volumeBindingMode": mode}
        case PriorityClass():
            return "PriorityClass", {
                "value": value.value,
                "preemptionPolicy": value.preemption_policy,
            }
    return "", {}


def _differ(before: object, after: object) -> bool:
    if isinstance(before, LabelSelector) and isinstance(after, LabelSelector):
        return set(before.requirements) != set(after.requirements)
    return before is not None and after is not None and before != after


def _refused(kind: str, path: str, before: object, after: object) -> RefusedChange:
    steps = tuple(path.split("."))
    how = "" if isinstance(after, tuple) else f", and this changes it from {before} to {after}"
    return RefusedChange(
        steps,
        f"The {steps[-1]} of a {kind} that exists cannot be changed{how}.",
        f"Keep the {steps[-1]}, or delete the {kind} before applying this.",
    )
