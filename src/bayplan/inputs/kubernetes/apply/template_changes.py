"""Whether applying a pod template would start a rollout.

Any field counts, not just those that bear on placement, so this compares the templates as they
were written, once both are stripped of what the API server fills in or tidies.
"""

from typing import Any

from bayplan.inputs.kubernetes.apply.decoding import AppliedObject
from bayplan.inputs.kubernetes.apply.snapshots import LEFT_OUT
from bayplan.inputs.kubernetes.objects.schema import ApiSchema
from bayplan.inputs.kubernetes.objects.workloads import template_path
from bayplan.model.quantity import parse_millis

_DEFAULTS: dict[str, Any] = {
    "apiVersion": "v1",
    "defaultMode": 0o644,
    "divisor": 0,
    "dnsPolicy": "ClusterFirst",
    "enableServiceLinks": True,
    "expirationSeconds": 3600,
    "failureThreshold": 3,
    "periodSeconds": 10,
    "protocol": "TCP",
    "schedulerName": "default-scheduler",
    "scheme": "HTTP",
    "successThreshold": 1,
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "timeoutSeconds": 1,
    "volumeMode": "Filesystem",
}
_DEFAULTS_WITHIN = {("spec", "restartPolicy"): "Always", ("httpGet", "path"): "/"}
# The server drops these when they are false or 0. Elsewhere those differ from saying nothing.
_DROPPED_WHEN_ZERO = frozenset(
    """hostIPC hostNetwork hostPID hostPort initialDelaySeconds readOnly stdin stdinOnce
    tty""".split()  # noqa: SIM905
)
_SIGNIFICANT_WHEN_EMPTY = ("labelSelector", "namespaceSelector")
_FREE_FORM = ("annotations", "labels", "matchLabels", "nodeSelector", "volumeAttributes")
_RESOURCE_LISTS = ("limits", "overhead", "requests")
_QUANTITIES = ("divisor", "sizeLimit")
_ADDED_BY_CONTROLLERS = frozenset(
    """batch.kubernetes.io/controller-uid batch.kubernetes.io/job-name controller-uid job-name
    pod-template-hash rollouts-pod-template-hash""".split()  # noqa: SIM905
)
_NEVER_DEFAULTED = ("args", "command")
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


class _RawTemplateSpecSchema(ApiSchema, frozen=True):
    template: Any = None
    job_template: Any = None


class _RawWorkloadSchema(ApiSchema, frozen=True):
    spec: _RawTemplateSpecSchema | None = None


def written_template(entry: AppliedObject[Any]) -> dict[str, Any]:
    """A workload's pod template as it was written. Empty if it has none."""
    spec = entry.document.decode(_RawWorkloadSchema).spec if entry.document else None
    data: Any = {
        "spec": {"template": spec.template, "jobTemplate": spec.job_template} if spec else {}
    }
    for key in template_path(entry.identity.kind):
        data = _mapping(data.get(key))
    return dict(data)


def same_template(running: dict[str, Any], wanted: dict[str, Any]) -> bool:
    old_metadata, new_metadata = _metadata(running), _metadata(wanted)
    # `kubectl rollout restart` writes this, and `kubectl apply` keeps it.
    if _RESTARTED_AT not in new_metadata["annotations"]:
        old_metadata["annotations"].pop(_RESTARTED_AT, None)
    if old_metadata["annotations"].keys() != new_metadata["annotations"].keys():
        return False
    if not _matches(old_metadata, new_metadata):
        return False
    if running.get("spec") == wanted.get("spec"):
        return True
    old, new = _pod_spec(running), _pod_spec(wanted)
    # A snapshot keeps the names of environment variables and leaves out their values.
    if not any("value" in variable for variable in _variables(old)):
        for variable in _variables(new):
            variable.pop("value", None)
    return _matches(old, new)


def hides_values(template: dict[str, Any]) -> bool:
    """Whether it is from a snapshot that left out something in which a manifest could differ."""
    variables = _variables(_mapping(template.get("spec")))
    if any("value" in variable for variable in variables):
        variables = []
    return any("valueFrom" not in variable for variable in variables) or _holds_left_out(template)


def _holds_left_out(data: Any) -> bool:
    items = data.values() if isinstance(data, dict) else data if isinstance(data, list) else None
    return data == LEFT_OUT if items is None else any(map(_holds_left_out, items))


def _matches(old: Any, new: Any) -> bool:
    """What a snapshot left out matches any value, or an absent one: it may be a default."""
    if old in (new, LEFT_OUT, [LEFT_OUT]):
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        return all((key in old) == (key in new) for key in _NEVER_DEFAULTED) and all(
            _matches(old.get(key), new.get(key)) for key in old.keys() | new.keys()
        )
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_matches, old, new))
    return False


def _metadata(template: dict[str, Any]) -> dict[str, dict[str, Any]]:
    metadata = _mapping(template.get("metadata"))
    labels = _free_form(metadata.get("labels"))
    return {
        "labels": {key: text for key, text in labels.items() if key not in _ADDED_BY_CONTROLLERS},
        "annotations": _free_form(metadata.get("annotations")),
    }


def _pod_spec(template: dict[str, Any]) -> dict[str, Any]:
    spec = _mapping(_normalized(template.get("spec"), "spec"))
    if "serviceAccount" in spec:
        spec.setdefault("serviceAccountName", spec.pop("serviceAccount"))
    for container in _containers(spec):
        container.setdefault("imagePullPolicy", _pull_policy(str(container.get("image", ""))))
        for port in _mappings(container.get("ports")) if spec.get("hostNetwork") else ():
            port.setdefault("hostPort", port.get("containerPort"))
    return spec


def _normalized(data: Any, name: str) -> Any:
    """A copy of the field called `name`, without defaults and with quantities as numbers."""
    if name in _FREE_FORM:
        return _free_form(data)
    if name in _RESOURCE_LISTS:
        return {key: _quantity(amount) for key, amount in _free_form(data).items()}
    if name in _QUANTITIES:
        return _quantity(data)
    if isinstance(data, list):
        return [_normalized(item, f"{name}[]") for item in data]
    if isinstance(data, dict):
        fields = ((key, _normalized(item, key)) for key, item in data.items() if item is not None)
        return {key: item for key, item in fields if not _is_default(name, key, item)}
    return data


def _is_default(parent: str, name: str, value: Any) -> bool:
    if value in ("", [], {}):
        return name not in _SIGNIFICANT_WHEN_EMPTY
    if name in _DROPPED_WHEN_ZERO:
        return not value
    return bool(value == _DEFAULTS.get(name, _DEFAULTS_WITHIN.get((parent, name))))


def _pull_policy(image: str) -> str:
    name, _, digest = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"


def _quantity(amount: Any) -> Any:
    try:
        return parse_millis(str(amount))
    except ValueError:
        return amount


def _containers(spec: dict[str, Any]) -> list[dict[str, Any]]:
    return _mappings(spec.get("containers")) + _mappings(spec.get("initContainers"))


def _variables(spec: dict[str, Any]) -> list[dict[str, Any]]:
    return [item for container in _containers(spec) for item in _mappings(container.get("env"))]


def _free_form(data: Any) -> dict[str, Any]:
    return {key: item for key, item in _mapping(data).items() if item is not None}


def _mapping(data: Any) -> dict[str, Any]:
    return data if isinstance(data, dict) else {}


def _mappings(data: Any) -> list[dict[str, Any]]:
    return [item for item in data if isinstance(item, dict)] if isinstance(data, list) else []
