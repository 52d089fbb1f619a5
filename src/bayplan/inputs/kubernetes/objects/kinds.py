"""The kinds that bayplan reads. To add one, write a schema and a reader, and list them here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from bayplan.documents import Document, FieldPath, refuse_placeholders
from bayplan.inputs.kubernetes.objects import (
    hpas,
    nodes,
    pods,
    policies,
    services,
    storage,
    workloads,
)
from bayplan.inputs.kubernetes.objects.schema import ObjectIdentity, ObjectSchema

_CORE = ("v1",)
_APPS = ("apps/v1", "apps/v1beta2", "apps/v1beta1", "extensions/v1beta1")
_BATCH = ("batch/v1", "batch/v1beta1", "batch/v2alpha1")
_ARGO = ("argoproj.io/v1alpha1",)
_AUTOSCALING = ("autoscaling/v2", "autoscaling/v1", "autoscaling/v2beta2", "autoscaling/v2beta1")
_DISCOVERY = ("discovery.k8s.io/v1", "discovery.k8s.io/v1beta1")
_KEDA = ("keda.sh/v1alpha1",)
_POLICY = ("policy/v1", "policy/v1beta1")
_SCHEDULING = ("scheduling.k8s.io/v1", "scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1alpha1")
_NODE = ("node.k8s.io/v1", "node.k8s.io/v1beta1")
_STORAGE = ("storage.k8s.io/v1", "storage.k8s.io/v1beta1")


@dataclass(frozen=True)
class ResourceKind:
    name: str
    api_versions: tuple[str, ...]
    """The current one first. Whether an older one is still served is for validation to say."""
    schema: type[ObjectSchema]
    read: Callable[[Any, ObjectIdentity], object]
    """Takes a `schema`. Raises ValueError for a malformed value."""
    namespaced: bool = True


_NAMESPACED = (
    ResourceKind("Deployment", _APPS, workloads.WorkloadSchema, workloads.read_workload),
    ResourceKind("StatefulSet", _APPS[:3], workloads.WorkloadSchema, workloads.read_workload),
    ResourceKind("DaemonSet", _APPS, workloads.WorkloadSchema, workloads.read_workload),
    ResourceKind("ReplicaSet", _APPS, workloads.WorkloadSchema, workloads.read_workload),
    ResourceKind("Job", _BATCH[:1], workloads.WorkloadSchema, workloads.read_workload),
    ResourceKind("CronJob", _BATCH, workloads.CronJobSchema, workloads.read_cron_job),
    ResourceKind("Rollout", _ARGO, workloads.WorkloadSchema, workloads.read_workload),
    ResourceKind(
        "ReplicationController",
        _CORE,
        workloads.ReplicationControllerSchema,
        workloads.read_replication_controller,
    ),
    ResourceKind("Pod", _CORE, pods.PodSchema, pods.read_pod),
    ResourceKind("Service", _CORE, services.ServiceSchema, services.read_service),
    ResourceKind("EndpointSlice", _DISCOVERY, services.EndpointSliceSchema, services.read_slice),
    ResourceKind("HorizontalPodAutoscaler", _AUTOSCALING, hpas.HpaSchema, hpas.read_hpa),
    ResourceKind("ScaledObject", _KEDA, hpas.ScaledObjectSchema, hpas.read_scaled_object),
    ResourceKind("PodDisruptionBudget", _POLICY, workloads.PdbSchema, workloads.read_pdb),
    ResourceKind("LimitRange", _CORE, policies.LimitRangeSchema, policies.read_limit_range),
    ResourceKind("ResourceQuota", _CORE, policies.ResourceQuotaSchema, policies.read_quota),
    ResourceKind(
        "PersistentVolumeClaim", _CORE, storage.PersistentVolumeClaimSchema, storage.read_claim
    ),
    ResourceKind(
        "CSIStorageCapacity", _STORAGE, storage.CsiStorageCapacitySchema, storage.read_capacity
    ),
)
_CLUSTER_WIDE = (
    ResourceKind("Node", _CORE, nodes.NodeSchema, nodes.read_node),
    ResourceKind("CSINode", _STORAGE, nodes.CsiNodeSchema, nodes.read_csi_node),
    ResourceKind("Namespace", _CORE, ObjectSchema, policies.read_namespace),
    ResourceKind(
        "PriorityClass", _SCHEDULING, policies.PriorityClassSchema, policies.read_priority_class
    ),
    ResourceKind("RuntimeClass", _NODE, policies.RuntimeClassSchema, policies.read_runtime_class),
    ResourceKind("PersistentVolume", _CORE, storage.PersistentVolumeSchema, storage.read_volume),
    ResourceKind("StorageClass", _STORAGE, storage.StorageClassSchema, storage.read_storage_class),
    ResourceKind("CSIDriver", _STORAGE, storage.CsiDriverSchema, storage.read_driver),
    ResourceKind(
        "VolumeAttachment", _STORAGE, storage.VolumeAttachmentSchema, storage.read_attachment
    ),
)
KINDS = (*_NAMESPACED, *(replace(kind, namespaced=False) for kind in _CLUSTER_WIDE))

_BY_TYPE = {(version, kind.name): kind for kind in KINDS for version in kind.api_versions}


def kind_of(api_version: str, name: str) -> ResourceKind | None:
    return _BY_TYPE.get((api_version, name))


def _field_paths(text: str) -> tuple[FieldPath, ...]:
    return tuple(tuple(path.split(".")) for path in text.split())


def _paths_under(prefix: str, paths: tuple[FieldPath, ...]) -> tuple[FieldPath, ...]:
    return tuple((*start, *path) for start in _field_paths(prefix) for path in paths)


_IDENTITY = _field_paths("apiVersion kind metadata.name metadata.namespace metadata.labels")
_POD_SPEC = (
    *_field_paths(
        """affinity nodeSelector nodeName tolerations topologySpreadConstraints resources overhead
        priority priorityClassName preemptionPolicy runtimeClassName schedulerName schedulingGates
        hostNetwork terminationGracePeriodSeconds volumes.*.persistentVolumeClaim
        volumes.*.ephemeral.volumeClaimTemplate.spec"""
    ),
    *_paths_under("containers.* initContainers.*", _field_paths("resources ports restartPolicy")),
)
_TEMPLATE = (("metadata", "labels"), *_paths_under("spec", _POD_SPEC))
_WORKLOAD_SPEC = (
    *_field_paths(
        """replicas selector parallelism completions suspend workloadRef minReadySeconds
        podManagementPolicy updateStrategy strategy.type strategy.rollingUpdate
        strategy.canary.maxSurge strategy.canary.maxUnavailable
        volumeClaimTemplates.*.metadata.name volumeClaimTemplates.*.spec"""
    ),
    *_paths_under("template", _TEMPLATE),
)
_FIELDS_BY_KINDS = {
    "Pod": _paths_under("spec", _POD_SPEC),
    "Deployment StatefulSet DaemonSet ReplicaSet ReplicationController Job Rollout": _paths_under(
        "spec", _WORKLOAD_SPEC
    ),
    "CronJob": (("spec", "suspend"), *_paths_under("spec.jobTemplate.spec", _WORKLOAD_SPEC)),
    "Service": _paths_under(
        "spec",
        _field_paths(
            """selector ports type internalTrafficPolicy externalTrafficPolicy trafficDistribution
            topologyKeys"""
        ),
    ),
    "HorizontalPodAutoscaler": _paths_under(
        "spec", _field_paths("scaleTargetRef minReplicas maxReplicas")
    ),
    "ScaledObject": _paths_under(
        "spec", _field_paths("scaleTargetRef minReplicaCount maxReplicaCount")
    ),
    "PodDisruptionBudget LimitRange ResourceQuota PersistentVolumeClaim": _field_paths("spec"),
    "PersistentVolume": _paths_under(
        "spec",
        _field_paths("capacity accessModes storageClassName nodeAffinity claimRef csi.driver"),
    ),
    "StorageClass": _field_paths("provisioner volumeBindingMode allowedTopologies"),
    "PriorityClass": _field_paths("value globalDefault preemptionPolicy"),
    "RuntimeClass": _field_paths("overhead scheduling"),
    "Node": _field_paths("spec.taints spec.unschedulable status.capacity status.allocatable"),
    "CSINode": _field_paths("spec.drivers"),
    "Namespace": (),
}
_FIELDS = {
    kind: (*_IDENTITY, *fields)
    for kinds, fields in _FIELDS_BY_KINDS.items()
    for kind in kinds.split()
}


def refuse_workload_placeholders(document: Document) -> None:
    """Checks the fields that bear on placement. Of an unrelated kind, only the kind matters."""
    refuse_placeholders(document, *_FIELDS.get(document.kind, [("kind",)]))
