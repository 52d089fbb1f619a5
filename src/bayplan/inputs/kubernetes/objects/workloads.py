"""The kinds that own pods, their update strategies, and their PodDisruptionBudgets."""

from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from bayplan.documents.document import Document, FieldPath
from bayplan.inputs.kubernetes.objects.pods import (
    PodTemplateSchema,
    eviction_veto,
    injector_switches,
    read_template,
)
from bayplan.inputs.kubernetes.objects.scheduling import LabelSelectorSchema, read_selector
from bayplan.inputs.kubernetes.objects.schema import (
    ApiSchema,
    ConditionSchema,
    ObjectIdentity,
    ObjectMetaSchema,
    ObjectReferenceSchema,
    ObjectSchema,
    Owner,
    Strings,
    as_owner,
    condition_status,
    read_int_or_percent,
    read_owner,
)
from bayplan.inputs.kubernetes.objects.storage import ClaimTemplateSchema, read_claim_spec
from bayplan.model.frozen import EMPTY, FrozenDict, Value
from bayplan.model.pods import PodTemplate
from bayplan.model.selectors import LabelSelector
from bayplan.model.storage import ClaimTemplate
from bayplan.model.workloads import (
    PodDisruptionBudget,
    UpdateStrategy,
    Workload,
)

_ROLLING_UPDATE = "RollingUpdate"
# (maxSurge, maxUnavailable)
_DEFAULT_ROLLING_UPDATE: dict[str, tuple[int | str, int | str]] = {
    "Deployment": ("25%", "25%"),
    "Rollout": ("25%", "25%"),
    "DaemonSet": (0, 1),
    "StatefulSet": (0, 1),
}

_JOB_FINISHED_CONDITIONS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class _RollingUpdateSchema(ApiSchema, frozen=True):
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None
    partition: int = 0


class UpdateStrategySchema(ApiSchema, frozen=True):
    type: str = ""
    rolling_update: _RollingUpdateSchema = _RollingUpdateSchema()
    canary: _RollingUpdateSchema = _RollingUpdateSchema()
    blue_green: ApiSchema | None = None


@lru_cache(maxsize=1024)
def read_strategy(kind: str, schema: UpdateStrategySchema) -> UpdateStrategy | None:
    if kind not in _DEFAULT_ROLLING_UPDATE:
        return None
    if kind == "Rollout":
        if schema.blue_green:
            return UpdateStrategy("BlueGreen")
        return _rolling_update(kind, "Canary", schema.canary)
    if schema.type in ("", _ROLLING_UPDATE):
        return _rolling_update(kind, _ROLLING_UPDATE, schema.rolling_update)
    return UpdateStrategy(schema.type)


def _rolling_update(kind: str, type: str, pace: _RollingUpdateSchema) -> UpdateStrategy:
    surge, unavailable = _DEFAULT_ROLLING_UPDATE[kind]
    return UpdateStrategy(
        type,
        read_int_or_percent(surge if pace.max_surge is None else pace.max_surge),
        read_int_or_percent(unavailable if pace.max_unavailable is None else pace.max_unavailable),
        pace.partition,
    )


class _OrdinalsSchema(ApiSchema, frozen=True):
    start: int = 0


class _WorkloadSpecSchema(ApiSchema, frozen=True):
    replicas: int | None = None
    selector: LabelSelectorSchema | None = None
    template: PodTemplateSchema = PodTemplateSchema()
    min_ready_seconds: int = 0
    # Deployment and Rollout
    strategy: UpdateStrategySchema = UpdateStrategySchema()
    paused: bool = False
    workload_ref: ObjectReferenceSchema | None = None
    # StatefulSet and DaemonSet
    update_strategy: UpdateStrategySchema = UpdateStrategySchema()
    service_name: str | None = None
    pod_management_policy: str = ""
    ordinals: _OrdinalsSchema = _OrdinalsSchema()
    volume_claim_templates: tuple[ClaimTemplateSchema, ...] = ()
    # Job
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False


class _WorkloadStatusSchema(ApiSchema, frozen=True):
    update_revision: str = ""
    current_pod_hash: str = ""
    succeeded: int = 0
    active: int = 0
    conditions: tuple[ConditionSchema, ...] = ()


class WorkloadSchema(ObjectSchema, frozen=True):
    spec: _WorkloadSpecSchema = _WorkloadSpecSchema()
    status: _WorkloadStatusSchema = _WorkloadStatusSchema()


class WorkloadObject(Value, frozen=True):
    workload: Workload
    """As this one object states it. Its `revision` is the one in its status, if any."""
    metadata: ObjectMetaSchema
    owner: Owner | None
    states_replicas: bool
    finished: bool
    paused: bool
    template_from: Owner | None
    """An Argo Rollout's `workloadRef`."""
    injectors: tuple[tuple[str, bool], ...]
    """Each sidecar injector that its template turns on or off."""


def read_workload(schema: WorkloadSchema, identity: ObjectIdentity) -> WorkloadObject:
    kind, namespace = identity.kind, identity.namespace
    spec, status, pod = schema.spec, schema.status, schema.spec.template
    is_job = kind in ("Job", "CronJob")
    replicas = _job_pods(spec, status) if is_job else spec.replicas
    if schema.metadata.deletion_timestamp:
        replicas = 0
    selector = read_selector(spec.selector)
    if selector is None and pod.metadata.labels and "beta" in identity.api_version and not is_job:
        selector = LabelSelector.of(pod.metadata.labels)
    updates = spec.update_strategy if kind in ("StatefulSet", "DaemonSet") else spec.strategy
    veto = eviction_veto(pod.metadata.annotations)
    workload = Workload(
        kind=kind,
        namespace=namespace,
        name=identity.name,
        template=read_template(namespace, pod.metadata.labels, pod.spec, veto),
        replicas=1 if replicas is None else max(replicas, 0),
        selector=selector,
        revision=status.update_revision or status.current_pod_hash,
        strategy=read_strategy(kind, updates),
        min_ready_seconds=spec.min_ready_seconds,
        ordered=kind == "StatefulSet" and spec.pod_management_policy != "Parallel",
        service_name=spec.service_name or None,
        first_ordinal=spec.ordinals.start,
        claim_templates=tuple(
            ClaimTemplate(claim.metadata.name, read_claim_spec(claim))
            for claim in spec.volume_claim_templates
        ),
        source=identity.source,
    )
    reference = spec.workload_ref if kind == "Rollout" else None
    return WorkloadObject(
        workload=workload,
        metadata=schema.metadata,
        owner=read_owner(schema.metadata, namespace),
        states_replicas=replicas is not None,
        finished=is_job
        and any(condition_status(status.conditions, ending) for ending in _JOB_FINISHED_CONDITIONS),
        paused=spec.paused,
        template_from=as_owner(reference, namespace) if reference else None,
        injectors=injector_switches(pod.metadata.labels, pod.metadata.annotations),
    )


def _job_pods(spec: _WorkloadSpecSchema, status: _WorkloadStatusSchema) -> int:
    if spec.suspend:
        return 0
    if spec.completions is not None:
        return min(spec.parallelism, spec.completions - status.succeeded)
    # Without `completions`, one success means that no further pod is started.
    return status.active if status.succeeded else spec.parallelism


class _JobTemplateSchema(ApiSchema, frozen=True):
    spec: _WorkloadSpecSchema = _WorkloadSpecSchema()


class _CronJobSpecSchema(ApiSchema, frozen=True):
    job_template: _JobTemplateSchema = _JobTemplateSchema()
    suspend: bool = False


class CronJobSchema(ObjectSchema, frozen=True):
    spec: _CronJobSpecSchema = _CronJobSpecSchema()


def read_cron_job(schema: CronJobSchema, identity: ObjectIdentity) -> WorkloadObject:
    job = schema.spec.job_template.spec
    job = replace(job, suspend=job.suspend or schema.spec.suspend)
    return read_workload(WorkloadSchema(schema.metadata, job), identity)


class _ReplicationControllerSpecSchema(ApiSchema, frozen=True):
    replicas: int | None = None
    selector: Strings = EMPTY
    template: PodTemplateSchema = PodTemplateSchema()
    min_ready_seconds: int = 0


class ReplicationControllerSchema(ObjectSchema, frozen=True):
    spec: _ReplicationControllerSpecSchema = _ReplicationControllerSpecSchema()


def read_replication_controller(
    schema: ReplicationControllerSchema, identity: ObjectIdentity
) -> WorkloadObject:
    old = schema.spec
    selector = LabelSelectorSchema(old.selector or old.template.metadata.labels)
    spec = _WorkloadSpecSchema(old.replicas, selector, old.template, old.min_ready_seconds)
    return read_workload(WorkloadSchema(schema.metadata, spec), identity)


class _PdbSpecSchema(ApiSchema, frozen=True):
    selector: LabelSelectorSchema | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = ""


class _PdbStatusSchema(ApiSchema, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int | None = None
    expected_pods: int | None = None
    disrupted_pods: Strings = EMPTY


class PdbSchema(ObjectSchema, frozen=True):
    spec: _PdbSpecSchema = _PdbSpecSchema()
    status: _PdbStatusSchema = _PdbStatusSchema()


def read_pdb(schema: PdbSchema, identity: ObjectIdentity) -> PodDisruptionBudget:
    spec, status = schema.spec, schema.status
    selector = read_selector(spec.selector)
    if identity.api_version == "policy/v1beta1" and selector == LabelSelector():
        selector = None  # In v1 an empty selector matches the whole namespace; here, nothing.
    # `kubectl create --dry-run` writes a status of zeros that no controller has worked out.
    blank = status.expected_pods == 0 and not (identity.from_server or status.observed_generation)
    least, most = spec.min_available, spec.max_unavailable
    return PodDisruptionBudget(
        namespace=identity.namespace,
        name=identity.name,
        selector=selector,
        min_available=None if least is None else read_int_or_percent(least),
        max_unavailable=None if most is None else read_int_or_percent(most),
        always_evict_unhealthy=spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        disruptions_allowed=None if blank else status.disruptions_allowed,
        disrupted_pods=frozenset(status.disrupted_pods),
        source=identity.source,
    )


def template_path(kind: str) -> tuple[str, ...]:
    if kind == "Pod":
        return ()
    return (
        ("spec", "jobTemplate", "spec", "template") if kind == "CronJob" else ("spec", "template")
    )


def read_rule_lines(document: Document, template: PodTemplate) -> FrozenDict[str, int]:
    spec = (*template_path(document.kind), "spec")
    lines = {name: document.locate((*spec, *path)).line for name, path in _rule_paths(template)}
    return FrozenDict({name: line for name, line in lines.items() if line is not None})


def _rule_paths(template: PodTemplate) -> Iterator[tuple[str, FieldPath]]:
    if template.node_selector:
        yield "nodeSelector", ("nodeSelector",)
    if template.node_affinity.required is not None or template.node_affinity.preferred:
        yield "affinity.nodeAffinity", ("affinity", "nodeAffinity")
    for path, count in (
        (("topologySpreadConstraints",), len(template.spread)),
        (("affinity", "podAffinity", _REQUIRED), len(template.pod_affinity.required)),
        (("affinity", "podAffinity", _PREFERRED), len(template.pod_affinity.preferred)),
        (("affinity", "podAntiAffinity", _REQUIRED), len(template.pod_anti_affinity.required)),
        (("affinity", "podAntiAffinity", _PREFERRED), len(template.pod_anti_affinity.preferred)),
    ):
        for index in range(count):
            yield f"{'.'.join(path)}[{index}]", (*path, index)
