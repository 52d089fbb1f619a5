"""Takes one document through the API server's steps: version, decoding, then validation."""

from collections.abc import Iterable
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from bayplan.documents import dig, format_path
from bayplan.documents.document import Document, FieldPath
from bayplan.inputs.kubernetes.validation.field_errors import (
    REQUIRED,
    ApiFieldError,
    ApiFieldErrors,
    StructFields,
    required,
)
from bayplan.inputs.kubernetes.validation.field_types import (
    KUBERNETES,
    StructType,
    TypeCheck,
    check_types,
    path_of,
    struct_named,
)
from bayplan.inputs.kubernetes.validation.rules.services import topology_key_errors
from bayplan.inputs.kubernetes.validation.unknown_fields import describe_unknown
from bayplan.model.findings import Finding
from bayplan.model.version import DEFAULT_VERSION, KubernetesVersion

_CORE = (
    "LimitRange",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Pod",
    "ReplicationController",
    "ResourceQuota",
    "Service",
)

_LAST_WITH_TOPOLOGY_KEYS = 21

PODS_REJECTED = "but its pods will be rejected"

_POD_SPEC = ("spec", "template", "spec")
_CLAIMS = ("spec", "volumeClaimTemplates")
_ALWAYS_CHECKED = ((*_POD_SPEC, "restartPolicy"), (*_POD_SPEC, "activeDeadlineSeconds"))
# The first minor version that checks each part of a StatefulSet before its pods are made.
_CHECKED_SINCE = {_POD_SPEC: 34, _CLAIMS: 34, ("spec", "serviceName"): 33}


class ServedVersion(NamedTuple):
    struct: str | None
    """Its type in the table of fields; None for an old form that differs from today's."""
    since: int = 0
    removed: int = 1000


_OLD_APPS = dict.fromkeys(
    ("extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"), ServedVersion(None, removed=16)
)

# The preferred version comes first.
SERVED: dict[str, dict[str, ServedVersion]] = {
    **{kind: {"v1": ServedVersion(kind)} for kind in _CORE},
    **{
        kind: {"apps/v1": ServedVersion(kind), **_OLD_APPS}
        for kind in ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")
    },
    "Job": {"batch/v1": ServedVersion("Job")},
    "CronJob": {
        "batch/v1": ServedVersion("CronJob", since=21),
        "batch/v1beta1": ServedVersion("CronJob", removed=25),
    },
    "HorizontalPodAutoscaler": {
        "autoscaling/v2": ServedVersion("HorizontalPodAutoscaler", since=23),
        "autoscaling/v2beta2": ServedVersion("HorizontalPodAutoscaler", removed=26),
        "autoscaling/v2beta1": ServedVersion(None, removed=25),
        "autoscaling/v1": ServedVersion("HorizontalPodAutoscalerV1"),
    },
    "PodDisruptionBudget": {
        "policy/v1": ServedVersion("PodDisruptionBudget", since=21),
        "policy/v1beta1": ServedVersion("PodDisruptionBudget", removed=25),
    },
    "PriorityClass": {
        "scheduling.k8s.io/v1": ServedVersion("PriorityClass"),
        "scheduling.k8s.io/v1beta1": ServedVersion("PriorityClass", removed=22),
    },
    "RuntimeClass": {
        "node.k8s.io/v1": ServedVersion("RuntimeClass", since=20),
        "node.k8s.io/v1beta1": ServedVersion("RuntimeClass", removed=25),
    },
    **{
        kind: {
            "storage.k8s.io/v1": ServedVersion(kind),
            "storage.k8s.io/v1beta1": ServedVersion(kind, removed=22),
        }
        for kind in ("CSINode", "StorageClass")
    },
    "Rollout": {"argoproj.io/v1alpha1": ServedVersion("Rollout")},
}


def is_known_kind(api_version: str, kind: str) -> bool:
    """False for Knative's Service or Volcano's Job: a custom resource's group has a dot."""
    versions = SERVED.get(kind)
    if versions is None or api_version in versions:
        return versions is not None
    group = api_version.rpartition("/")[0]
    is_built_in = "." not in group or any(known.startswith(f"{group}/") for known in versions)
    return is_built_in and kind != "Rollout"


def api_version_error(api_version: str, kind: str, minor: int) -> ApiFieldError | None:
    versions = SERVED[kind]
    served = versions.get(api_version)
    if served and served.since <= minor < served.removed:
        return None
    current = [name for name, its in versions.items() if its.since <= minor < its.removed]
    fix = f"Use apiVersion: {current[0]}." if current else None
    if not api_version:
        return required(("apiVersion",), fix=fix)
    error = f'no matches for kind "{kind}" in version "{api_version}"'
    if served and minor >= served.removed:
        error += f", which Kubernetes 1.{served.removed} removed"
    elif served:
        error += f", which needs Kubernetes 1.{served.since}"
    return ApiFieldError(("apiVersion",), error, fix)


def validate(
    document: Document, object_id: str, version: KubernetesVersion | None
) -> list[Finding]:
    """Never raises, and finds nothing in a kind that it does not know."""
    kind, api_version = document.kind, document.api_version
    if not is_known_kind(api_version, kind):
        return []
    minor = (version or DEFAULT_VERSION).minor
    if error := api_version_error(api_version, kind, minor):
        return [] if document.from_server else [_invalid_finding(document, object_id, error)]
    name = SERVED[kind][api_version].struct
    if name is None:
        return []
    struct, data = struct_named(name, KUBERNETES, minor), document.data
    check = check_types(struct, data)
    findings = []
    for path in check.unknown:
        if unknown := describe_unknown(struct, data, path, minor):
            code, message, fix = unknown
            findings.append(
                Finding.at(document.locate(path), "warning", code, object_id, message, fix)
            )
    errors = check.mistyped
    if not errors and not _is_stored_pod(document):
        errors = _rule_errors(struct, data, check, minor)
    if kind == "Service" and (version is None or minor <= _LAST_WITH_TOPOLOGY_KEYS):
        errors = [*errors, *topology_key_errors(data.get("spec"))]
    return findings + [_invalid_finding(document, object_id, error) for error in errors]


def _is_stored_pod(document: Document) -> bool:
    """A stored pod has fields that a new one may not have, such as merged selectors.

    A phase identifies it even after a tool has stripped the server's metadata from a dump.
    """
    return document.kind == "Pod" and bool(
        document.from_server or dig(document.data, "status", "phase")
    )


def _rule_errors(
    struct: StructType, data: Any, check: TypeCheck, minor: int
) -> list[ApiFieldError]:
    if not check.is_plain:
        data = struct.decoded(data)
        check = check_types(struct, data)
    errors = [
        error._replace(path=path_of(trail) + error.path)
        for rule, value, trail in check.pending_rules
        for error in rule(value)
    ]
    return errors and _distinct(_adjust_for_context(struct.name, data, errors, minor), minor)


def _distinct(errors: Iterable[ApiFieldError], minor: int) -> list[ApiFieldError]:
    """Keeps the first error for each cause or field, since outer rules know more context."""
    kept = []
    seen: set[object] = set()
    missing: set[FieldPath] = set()
    for error in errors:
        path, cause = error.path, error.cause or error.path
        if not error.since <= minor <= error.until or path in seen or cause in seen:
            continue
        if missing.isdisjoint(path[:depth] for depth in range(len(path))):
            kept.append(error)
            seen |= {path, cause}
            if error.message.startswith(REQUIRED):
                missing.add(path)
    return kept


def _invalid_finding(document: Document, object_id: str, error: ApiFieldError) -> Finding:
    message = f"{format_path(error.path)}: {error.message}" if error.path else error.message
    if error.pods_only and document.kind != "Pod":
        message += f". The {document.kind} is accepted, {PODS_REJECTED}."
    return Finding.at(
        document.locate(error.path), "error", "invalid", object_id, message, error.fix
    )


def _adjust_for_context(
    kind: str, data: StructFields, errors: Iterable[ApiFieldError], minor: int
) -> Iterable[ApiFieldError]:
    """A rule knows a field's type but not its parents, which can change what the server does."""
    errors = [error for error in errors if not _is_ignored_by_server(data, error.path)]
    if kind == "StatefulSet":
        return _in_stateful_set(data, errors, minor)
    if kind == "Rollout":
        # To the API server a custom resource's template is only data.
        return (f.in_pods() if f.path[:2] == ("spec", "template") else f for f in errors)
    return errors


def _is_ignored_by_server(data: StructFields, path: FieldPath) -> bool:
    """A metric's labels belong to the monitoring system.

    Trust bundles and whole image volumes are dropped unless their feature gates are on.
    """
    is_metrics = path[:2] == ("spec", "metrics") and path[4:6] == ("metric", "selector")
    return is_metrics or "clusterTrustBundle" in path or "image" in (_volume_at(data, path) or ())


def _volume_at(data: Any, path: FieldPath) -> StructFields | None:
    for depth, step in enumerate(path):
        if isinstance(step, int) and path[depth - 1] == "volumes":
            volume: StructFields = reduce(getitem, path[: depth + 1], data)
            return volume
    return None


def _in_stateful_set(
    data: StructFields, errors: Iterable[ApiFieldError], minor: int
) -> ApiFieldErrors:
    unchecked = [part for part, since in _CHECKED_SINCE.items() if minor < since]
    templates = data.get("spec", {}).get("volumeClaimTemplates", ())
    claims = {each.get("metadata", {}).get("name") for each in templates} - {None, ""}
    for error in errors:
        path, volume = error.path, _volume_at(data, error.path)
        name = None if volume is None else volume.get("name", "")
        # A claim template takes the place of the volume with its name.
        if name in claims or _is_set_by_controller(path):
            continue
        is_late = path not in _ALWAYS_CHECKED and any(path[: len(p)] == p for p in unchecked)
        yield error.in_pods() if is_late or name == "" else error


def _is_set_by_controller(path: FieldPath) -> bool:
    """The controller writes these itself, in whole or in part."""
    if path[:2] == _CLAIMS and path[3:4] == ("metadata",):
        return path[4:5] != ("name",)
    return path in ((*_POD_SPEC, "hostname"), (*_POD_SPEC, "subdomain"))
