"""Pods and pod templates, with their eviction and sidecar injection annotations."""

import math
import re
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import field
from msgspec.structs import replace

from bayplan.inputs.kubernetes.objects.scheduling import (
    AffinitySchema,
    TolerationSchema,
    TopologySpreadConstraintSchema,
    read_labels,
    read_node_affinity,
    read_pod_affinity,
    read_spread,
    read_tolerations,
)
from bayplan.inputs.kubernetes.objects.schema import (
    AnnotationsSchema,
    ApiSchema,
    ConditionSchema,
    NameSchema,
    ObjectIdentity,
    ObjectMetaSchema,
    ObjectSchema,
    Owner,
    Quantities,
    ResourceRequirementsSchema,
    Strings,
    condition_status,
    interned,
    read_millis,
    read_owner,
)
from bayplan.inputs.kubernetes.objects.storage import PodVolumeSchema, read_claim_spec, read_disks
from bayplan.model.frozen import EMPTY, FrozenDict, Value
from bayplan.model.names import DEFAULT_SCHEDULER
from bayplan.model.pods import DO_NOT_DISRUPT, Container, Pod, PodTemplate, Port
from bayplan.model.storage import ClaimTemplate

_DO_NOT_EVICT = "karpenter.sh/do-not-evict"
_PREFER_NO_EVICTION = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_EVICT = "descheduler.alpha.kubernetes.io/evict"

_POD_SWITCHES = {
    "sidecar.istio.io/inject": "Istio",
    "linkerd.io/inject": "Linkerd",
    "vault.hashicorp.com/agent-inject": "Vault",
    "consul.hashicorp.com/connect-inject": "Consul",
    "dapr.io/enabled": "Dapr",
    "kuma.io/sidecar-injection": "Kuma",
    "appmesh.k8s.aws/sidecarInjectorWebhook": "App Mesh",
    "sidecar.opentelemetry.io/inject": "OpenTelemetry",
}
_NAMESPACE_SWITCHES = {
    "istio-injection": "Istio",
    "istio.io/rev": "Istio",
    "kuma.io/sidecar-injection": "Kuma",
    "appmesh.k8s.aws/sidecarInjectorWebhook": "App Mesh",
}
_OFF = frozenset({"", "false", "disabled", "no", "off"})

_RESIZE_INFEASIBLE = ConditionSchema("PodResizePending", "True", "Infeasible")

_DURATION_PART = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(h|ms|m|s)"
_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


class EvictionVeto(NamedTuple):
    """What a pod's annotations say against evicting it."""

    annotation: str = ""
    do_not_disrupt_seconds: float = 0


_NO_VETO = EvictionVeto()


class PodAnnotationsSchema(AnnotationsSchema, frozen=True):
    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")
    do_not_disrupt: str | None = field(default=None, name=DO_NOT_DISRUPT)
    do_not_evict: str | None = field(default=None, name=_DO_NOT_EVICT)
    prefer_no_eviction: str | None = field(default=None, name=_PREFER_NO_EVICTION)
    safe_to_evict: str | None = field(default=None, name=_SAFE_TO_EVICT)
    evict: str | None = field(default=None, name=_EVICT)

    def eviction_veto(self) -> EvictionVeto:
        return _NO_VETO if self == _NO_ANNOTATIONS else eviction_veto(msgspec.to_builtins(self))


_NO_ANNOTATIONS = PodAnnotationsSchema()


class PodMetadataSchema(ObjectMetaSchema, frozen=True):
    annotations: PodAnnotationsSchema = _NO_ANNOTATIONS
    uid: str = ""


def eviction_veto(annotations: Mapping[str, str | None]) -> EvictionVeto:
    # Karpenter ignores a value that is neither `true` nor a duration.
    value = annotations.get(DO_NOT_DISRUPT) or ""
    seconds = math.inf if value == "true" else duration_seconds(value)
    return EvictionVeto(_vetoing_annotation(annotations), seconds)


def duration_seconds(text: str) -> float:
    """Of a duration as Go writes it, such as `1h30m`. 0 for any other text."""
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        return 0
    return sum(float(n) * _UNIT_SECONDS[unit] for n, unit in re.findall(_DURATION_PART, text))


def _vetoing_annotation(annotations: Mapping[str, str | None]) -> str:
    """The annotation that forbids eviction, or nothing. A doubtful value forbids it too."""
    for name in (DO_NOT_DISRUPT, _DO_NOT_EVICT, _PREFER_NO_EVICTION):
        if (value := annotations.get(name)) is not None and value.lower() != "false":
            return name
    for name in (_SAFE_TO_EVICT, _EVICT):
        if (annotations.get(name) or "").lower() == "false":
            return name
    return ""


def injector_switches(labels: Strings, annotations: Strings) -> tuple[tuple[str, bool], ...]:
    """Each injector that the pod turns on or off."""
    written = {**annotations, **labels}
    return tuple(
        (injector, written[key].lower() not in _OFF)
        for key, injector in _POD_SWITCHES.items()
        if key in written
    )


def namespace_injector(metadata: ObjectMetaSchema) -> str | None:
    if metadata.annotations.linkerd_inject not in _OFF:
        return "Linkerd"
    for key, injector in _NAMESPACE_SWITCHES.items():
        if key in metadata.labels:
            return None if metadata.labels[key] in _OFF else injector
    return None


class _ContainerPortSchema(ApiSchema, frozen=True):
    container_port: int = 0
    host_port: int = 0
    protocol: str = ""
    host_ip: str = field(default="", name="hostIP")
    name: str = ""


class _ContainerSchema(ApiSchema, frozen=True):
    name: str = ""
    image: str = ""
    resources: ResourceRequirementsSchema = ResourceRequirementsSchema()
    ports: tuple[_ContainerPortSchema, ...] = ()
    restart_policy: str = ""


class PodSpecSchema(ApiSchema, frozen=True):
    containers: tuple[_ContainerSchema, ...] = ()
    init_containers: tuple[_ContainerSchema, ...] = ()
    resources: ResourceRequirementsSchema = ResourceRequirementsSchema()
    overhead: Quantities = EMPTY
    node_name: str = ""
    node_selector: Strings = EMPTY
    affinity: AffinitySchema = AffinitySchema()
    topology_spread_constraints: tuple[TopologySpreadConstraintSchema, ...] = ()
    tolerations: tuple[TolerationSchema, ...] = ()
    priority_class_name: str = ""
    priority: int | None = None
    preemption_policy: str = ""
    runtime_class_name: str = ""
    scheduler_name: str = ""
    scheduling_gates: tuple[NameSchema, ...] = ()
    resource_claims: tuple[NameSchema, ...] = ()
    host_network: bool = False
    volumes: tuple[PodVolumeSchema, ...] = ()
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int = 30


class _TemplateMetadataSchema(ApiSchema, frozen=True):
    labels: Strings = EMPTY
    annotations: Strings = EMPTY


class PodTemplateSchema(ApiSchema, frozen=True):
    metadata: _TemplateMetadataSchema = _TemplateMetadataSchema()
    spec: PodSpecSchema = PodSpecSchema()


@interned
def read_template(
    namespace: str, labels: Strings, spec: PodSpecSchema, veto: EvictionVeto = _NO_VETO
) -> PodTemplate:
    volumes = spec.volumes
    return PodTemplate(
        namespace=namespace,
        labels=read_labels(labels),
        containers=_containers(spec.containers, init=False),
        init_containers=_containers(spec.init_containers, init=True),
        requests=read_millis(spec.resources.requests),
        limits=read_millis(spec.resources.limits),
        overhead=read_millis(spec.overhead),
        node_name=spec.node_name or None,
        node_selector=read_labels(spec.node_selector),
        node_affinity=read_node_affinity(spec.affinity.node_affinity),
        pod_affinity=read_pod_affinity(spec.affinity.pod_affinity),
        pod_anti_affinity=read_pod_affinity(spec.affinity.pod_anti_affinity),
        spread=tuple(map(read_spread, spec.topology_spread_constraints)),
        tolerations=read_tolerations(spec.tolerations),
        priority_class=spec.priority_class_name or None,
        priority=spec.priority,
        preemption_policy=spec.preemption_policy or None,
        runtime_class=spec.runtime_class_name or None,
        scheduler_name=spec.scheduler_name or DEFAULT_SCHEDULER,
        scheduling_gates=tuple(gate.name for gate in spec.scheduling_gates),
        resource_claims=tuple(claim.name for claim in spec.resource_claims),
        host_network=spec.host_network,
        claims=tuple(
            v.persistent_volume_claim.claim_name for v in volumes if v.persistent_volume_claim
        ),
        ephemeral_claims=tuple(
            ClaimTemplate(v.name, read_claim_spec(v.ephemeral.volume_claim_template))
            for v in volumes
            if v.ephemeral
        ),
        disks=tuple(disk for volume in volumes for disk in read_disks(volume)),
        local_storage=any(volume.empty_dir or volume.host_path for volume in volumes),
        has_deadline=spec.active_deadline_seconds is not None,
        grace_period_seconds=spec.termination_grace_period_seconds,
        eviction_veto=veto.annotation,
        do_not_disrupt_seconds=veto.do_not_disrupt_seconds,
    )


@interned
def _containers(schemas: tuple[_ContainerSchema, ...], *, init: bool) -> tuple[Container, ...]:
    return tuple(
        Container(
            name=schema.name,
            image=schema.image,
            requests=read_millis(schema.resources.requests),
            limits=read_millis(schema.resources.limits),
            ports=tuple(
                Port(p.container_port, p.host_port, p.protocol or "TCP", p.host_ip, p.name)
                for p in schema.ports
            ),
            sidecar=init and schema.restart_policy == "Always",
        )
        for schema in schemas
    )


class _ContainerStatusSchema(ApiSchema, frozen=True):
    name: str = ""
    resources: ResourceRequirementsSchema | None = None
    allocated_resources: Quantities = EMPTY


class _PodStatusSchema(ApiSchema, frozen=True):
    phase: str = ""
    conditions: tuple[ConditionSchema, ...] = ()
    nominated_node_name: str = ""
    start_time: str = ""
    container_statuses: tuple[_ContainerStatusSchema, ...] = ()
    init_container_statuses: tuple[_ContainerStatusSchema, ...] = ()


class PodSchema(ObjectSchema, frozen=True):
    metadata: PodMetadataSchema = PodMetadataSchema()
    spec: PodSpecSchema = PodSpecSchema()
    status: _PodStatusSchema = _PodStatusSchema()


class PodObject(Value, frozen=True):
    pod: Pod
    """Not yet tied to its workload."""
    owner: Owner | None
    finished: bool
    exists: bool
    """It is bound, dumped, or has an owner and a phase. Otherwise it is still to be created."""


def read_pod(schema: PodSchema, identity: ObjectIdentity) -> PodObject:
    metadata, spec, status = schema.metadata, schema.spec, schema.status
    owner = read_owner(metadata, identity.namespace)
    node = spec.node_name or None
    template = _template(
        identity.namespace,
        metadata.labels,
        _shared_spec(spec, owner),
        status.container_statuses + status.init_container_statuses,
        _RESIZE_INFEASIBLE in status.conditions,
        metadata.annotations.eviction_veto(),
    )
    ready = condition_status(status.conditions, "Ready")
    pod = Pod(
        name=identity.name,
        template=template,
        node=node,
        ready=(node is not None and status.phase != "Pending") if ready is None else ready,
        terminating=bool(metadata.deletion_timestamp),
        nominated_node=status.nominated_node_name or None,
        started=_seconds(status.start_time) if status.start_time else None,
        deletion_cost=_deletion_cost(metadata.annotations.deletion_cost),
        source=identity.source,
        uid=metadata.uid,
        mirror=metadata.annotations.mirror is not None,
        phase_pending=status.phase == "Pending",
    )
    finished = status.phase in ("Succeeded", "Failed")
    exists = identity.from_server or node is not None or bool(owner and status.phase)
    return PodObject(pod, owner, finished, exists)


def _shared_spec(spec: PodSpecSchema, owner: Owner | None) -> PodSpecSchema:
    """The spec without the fields that differ between siblings and do not affect placement."""
    affinity = spec.affinity
    if spec.node_name and owner and owner.kind == "DaemonSet":
        unpinned = replace(
            affinity.node_affinity, required_during_scheduling_ignored_during_execution=None
        )
        affinity = replace(affinity, node_affinity=unpinned)
    # The service account's token volume has a different name in every pod.
    volumes = tuple([volume for volume in spec.volumes if volume.bears_on_placement])
    return replace(spec, node_name="", affinity=affinity, volumes=volumes)


@interned
def _template(
    namespace: str,
    labels: Strings,
    spec: PodSpecSchema,
    statuses: tuple[_ContainerStatusSchema, ...],
    infeasible: bool,
    veto: EvictionVeto,
) -> PodTemplate:
    template = read_template(namespace, labels, spec, veto)
    by_name = {status.name: status for status in statuses}
    resized = replace(
        template,
        containers=tuple(_resized(c, by_name.get(c.name), infeasible) for c in template.containers),
        init_containers=tuple(
            _resized(c, by_name.get(c.name), infeasible) if c.sidecar else c
            for c in template.init_containers
        ),
    )
    return template if resized == template else resized


def _resized(
    container: Container, status: _ContainerStatusSchema | None, infeasible: bool
) -> Container:
    """During an in-place resize a container counts for the most that it asks for or still holds."""
    if status is None or status.resources is None:
        return container
    amounts = [read_millis(status.resources.requests), read_millis(status.allocated_resources)]
    if not infeasible:
        amounts.append(container.requests)
    most = {name: max(a.get(name, 0) for a in amounts) for amount in amounts for name in amount}
    if most == container.requests:
        return container
    return replace(container, resized_requests=FrozenDict(most))


def _seconds(timestamp: str) -> float:
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except (ValueError, OverflowError, OSError) as error:
        raise ValueError(f"status.startTime: {timestamp} is not a time") from error


def _deletion_cost(annotation: str) -> int:
    return int(annotation) if annotation.removeprefix("-").isdecimal() else 0
