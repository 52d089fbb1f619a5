"""PodDisruptionBudgets, HPAs, priority and runtime classes, LimitRanges and quotas."""

from collections.abc import Iterable
from itertools import combinations

from bayplan.documents.diagnostics import suggestion
from bayplan.inputs.kubernetes.validation.field_errors import (
    ApiFieldError,
    ApiFieldErrors,
    StructFields,
    Validator,
    forbidden,
    invalid,
    required,
    under,
    unsupported,
)
from bayplan.inputs.kubernetes.validation.rules.basic import (
    all_of,
    between,
    count_or_share,
    dns_label,
    each,
    in_versions,
    label_key,
    needs,
    no_repeats,
    not_blank,
    one_of,
    path_segment,
    positive,
    unique,
)
from bayplan.inputs.kubernetes.validation.rules.containers import (
    OBJECT_COUNTS,
    amounts,
    container_resource_name,
)
from bayplan.inputs.kubernetes.validation.rules.metadata import labels, named, operator_and_values
from bayplan.model.quantity import CPU, EPHEMERAL_STORAGE, HUGEPAGES_PREFIX, MEMORY, parse_millis

_HIGHEST_USER_PRIORITY = 1_000_000_000
_SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}
_ASCENDING_LIMITS = ("min", "defaultRequest", "default", "max")
_QUOTA_RESOURCES = (
    *OBJECT_COUNTS,
    "requests.storage",
    *(
        side + name
        for side in ("", "requests.", "limits.")
        for name in (CPU, MEMORY, EPHEMERAL_STORAGE)
    ),
)

_scope = one_of(
    "BestEffort",
    "CrossNamespacePodAffinity",
    "NotBestEffort",
    "NotTerminating",
    "PriorityClass",
    "Terminating",
    "VolumeAttributesClass",
)

_METRIC_SOURCES = {
    "ContainerResource": "containerResource",
    "External": "external",
    "Object": "object",
    "Pods": "pods",
    "Resource": "resource",
}

_autoscaler = all_of(named(), needs("spec"))


def _budget(spec: StructFields) -> ApiFieldErrors:
    if "minAvailable" in spec and "maxUnavailable" in spec:
        why = "minAvailable and maxUnavailable cannot be both set"
        yield forbidden(("maxUnavailable",), why, "Keep one of the two.")


def _priority(priority_class: StructFields) -> ApiFieldErrors:
    name, value = priority_class.get("metadata", {}).get("name", ""), priority_class.get("value", 0)
    if name.startswith("system-"):
        if _SYSTEM_PRIORITIES.get(name) != value:
            why = "priority class names with 'system-' prefix are reserved for system use only"
            yield forbidden(("metadata", "name"), why, "Choose another name.")
    elif value > _HIGHEST_USER_PRIORITY:
        why = f"maximum allowed value of a user defined priority is {_HIGHEST_USER_PRIORITY}"
        yield forbidden(("value",), why)


def _limit_range_metadata(limit_range: StructFields) -> Iterable[ApiFieldError]:
    """The server makes up a name for one that has none."""
    metadata = limit_range.get("metadata", {})
    return named()({"metadata": metadata | {"name": metadata.get("name") or "made-up"}})


def _limit_type(item: StructFields) -> ApiFieldErrors:
    kind = item.get("type", "")
    if "/" not in kind:
        yield from under(("type",), one_of("Container", "Pod", "PersistentVolumeClaim")(kind))
    yield from under(("type",), label_key(kind))
    if kind == "Pod":
        for name in ("default", "defaultRequest"):
            if item.get(name):
                yield forbidden((name,), "may not be specified when `type` is 'Pod'")
    if kind in ("Container", "Pod"):
        for bound in (*_ASCENDING_LIMITS, "maxLimitRequestRatio"):
            names = item.get(bound, ())
            yield from under((bound,), filter(None, map(container_resource_name, names)))
    bounded = (*item.get("min", ()), *item.get("max", ()))
    if kind == "PersistentVolumeClaim" and "storage" not in bounded:
        yield forbidden((), "either minimum or maximum storage value is required")


def _limit_order(item: StructFields) -> ApiFieldErrors:
    for lower, upper in combinations(_ASCENDING_LIMITS, 2):
        for name, low in item.get(lower, {}).items():
            high = item.get(upper, {}).get(name)
            if high is not None and parse_millis(low) > parse_millis(high):
                why = f"{lower} value {low} is greater than {upper} value {high}"
                yield invalid((lower, name), low, why)._replace(cause=f"{item.get('type')} {name}")
    for name, ratio in item.get("maxLimitRequestRatio", {}).items():
        if parse_millis(ratio) < 1000:
            yield invalid(("maxLimitRequestRatio", name), ratio, f"ratio {ratio} is less than 1")


def _quota_names(hard: StructFields) -> ApiFieldErrors:
    for name in hard:
        yield from under((name,), label_key(name))
        is_pages = name.removeprefix("requests.").startswith(HUGEPAGES_PREFIX)
        if "/" not in name and name not in _QUOTA_RESOURCES and not is_pages:
            fix = suggestion(name, _QUOTA_RESOURCES)
            yield invalid((name,), name, "must be a standard resource for quota", fix)


POLICY_RULES: dict[str, Validator] = {
    "PodDisruptionBudget": named(path_segment),
    "PodDisruptionBudgetSpec": all_of(_budget, not_blank("minAvailable", "maxUnavailable")),
    "PodDisruptionBudgetSpec.minAvailable": count_or_share,
    "PodDisruptionBudgetSpec.maxUnavailable": count_or_share,
    "PodDisruptionBudgetSpec.unhealthyPodEvictionPolicy": in_versions(
        one_of("AlwaysAllow", "IfHealthyBudget"), since=27
    ),
    "PriorityClass": all_of(named(namespaced=False), _priority, not_blank("preemptionPolicy")),
    "PriorityClass.preemptionPolicy": one_of("PreemptLowerPriority", "Never"),
    "RuntimeClass": all_of(named(namespaced=False), needs("handler")),
    "RuntimeClass.handler": dns_label,
    "Scheduling.nodeSelector": labels,
    "Scheduling.tolerations": no_repeats,
    "LimitRange": _limit_range_metadata,
    "LimitRangeSpec.limits": unique("type"),
    "LimitRangeItem": all_of(_limit_type, _limit_order),
    "ResourceQuota": named(),
    "ResourceQuotaSpec.hard": all_of(_quota_names, amounts),
    "ResourceQuotaSpec.scopes": each(_scope),
    "ScopedResourceSelectorRequirement": all_of(
        needs("scopeName", "operator"), operator_and_values
    ),
    "ScopedResourceSelectorRequirement.scopeName": _scope,
    "ScopedResourceSelectorRequirement.operator": one_of("In", "NotIn", "Exists", "DoesNotExist"),
}


def _replica_range(spec: StructFields) -> ApiFieldErrors:
    least, most = spec.get("minReplicas", 1), spec.get("maxReplicas", 0)
    if 0 < most < least:
        why = "must be greater than or equal to `minReplicas`"
        yield invalid(("maxReplicas",), most, why, f"Raise it to {least}, or lower minReplicas.")
    # HPAScaleToZero is on from 1.37, and needs a metric that exists without pods.
    can_wake = any(each.get("type") in ("Object", "External") for each in spec.get("metrics", ()))
    if least < 1:
        error = invalid(("minReplicas",), least, "must be greater than or equal to 1")
        yield error.between(until=36) if least == 0 and can_wake else error


def _target_group(target: StructFields) -> ApiFieldErrors:
    api_version = target.get("apiVersion", "")
    if target and "/" not in api_version and target.get("kind") != "ReplicationController":
        why = "apiVersion must specify API group"
        fix = "Give the target's own apiVersion, such as apps/v1."
        yield invalid(("apiVersion",), api_version, why, fix).between(since=34)


def _metric(metric: StructFields) -> ApiFieldErrors:
    kind = metric.get("type", "")
    if kind not in _METRIC_SOURCES:
        yield unsupported(("type",), kind, list(_METRIC_SOURCES))
    elif _METRIC_SOURCES[kind] not in metric:
        yield required(
            (_METRIC_SOURCES[kind],), "must populate information for the given metric source"
        )
    else:
        for other in metric:
            if other not in ("type", _METRIC_SOURCES[kind]):
                yield forbidden((other,), "must populate the given metric source only")


def _target_has(*names: str, only_one: bool = False) -> Validator:
    def rule(source: StructFields) -> ApiFieldErrors:
        given = [name for name in names if name in source.get("target", ())]
        if not given:
            yield required(("target", names[0]), f"must set {' or '.join(names)}")
        elif only_one and len(given) > 1:
            yield forbidden(("target", given[1]), f"may not set both {' and '.join(names)}")

    return rule


def _positive_quantity(quantity: str) -> ApiFieldErrors:
    if parse_millis(quantity) <= 0:
        yield invalid((), quantity, "must be positive")


_hpa_spec = all_of(needs("scaleTargetRef", "maxReplicas"), _replica_range)
_usage_target = _target_has("averageUtilization", "averageValue", only_one=True)

HPA_RULES: dict[str, Validator] = {
    "HorizontalPodAutoscaler": _autoscaler,
    "HorizontalPodAutoscalerV1": _autoscaler,
    "HorizontalPodAutoscalerSpec": _hpa_spec,
    "HorizontalPodAutoscalerSpecV1": _hpa_spec,
    "HorizontalPodAutoscalerSpec.maxReplicas": positive,
    "HorizontalPodAutoscalerSpecV1.maxReplicas": positive,
    "HorizontalPodAutoscalerSpecV1.targetCPUUtilizationPercentage": positive,
    "CrossVersionObjectReference": needs("kind", "name"),
    "CrossVersionObjectReferenceV1": needs("kind", "name"),
    "CrossVersionObjectReference.kind": path_segment,
    "CrossVersionObjectReference.name": path_segment,
    "HorizontalPodAutoscalerSpec.scaleTargetRef": _target_group,
    "HorizontalPodAutoscalerSpecV1.scaleTargetRef": _target_group,
    "MetricSpec": _metric,
    "ResourceMetricSource": all_of(needs("name"), _usage_target),
    "ContainerResourceMetricSource": in_versions(
        all_of(needs("name", "container"), _usage_target), since=27
    ),
    "PodsMetricSource": all_of(needs("metric"), _target_has("averageValue")),
    "ObjectMetricSource": all_of(
        needs("metric", "describedObject"), _target_has("value", "averageValue")
    ),
    "ExternalMetricSource": all_of(
        needs("metric"), _target_has("value", "averageValue", only_one=True)
    ),
    "MetricIdentifier": needs("name"),
    "MetricIdentifier.name": path_segment,
    "HPAScalingRules": not_blank("selectPolicy"),
    "MetricTarget": needs("type"),
    "MetricTarget.type": one_of("Utilization", "Value", "AverageValue"),
    "MetricTarget.averageUtilization": positive,
    "MetricTarget.averageValue": _positive_quantity,
    "MetricTarget.value": _positive_quantity,
    "HPAScalingRules.stabilizationWindowSeconds": between(0, 3600),
    "HPAScalingRules.selectPolicy": one_of("Disabled", "Max", "Min"),
    "HPAScalingPolicy": needs("type", "value", "periodSeconds"),
    "HPAScalingPolicy.type": one_of("Percent", "Pods"),
    "HPAScalingPolicy.value": positive,
    "HPAScalingPolicy.periodSeconds": between(1, 1800),
}
