"""Kinds whose pod template is not judged as written when the object is applied.

Rules know a field's type but not the kind around it, so their faults are put right here.
"""

from collections.abc import Iterable

from bayplan.inputs.validation.faults import Fault, Faults, Fields

_POD_SPEC = ("spec", "template", "spec")
_ALWAYS_CHECKED = ((*_POD_SPEC, "restartPolicy"), (*_POD_SPEC, "activeDeadlineSeconds"))
# The first minor version that checks each part of a StatefulSet before its pods are made.
_CHECKED_SINCE = {
    _POD_SPEC: 34,
    ("spec", "serviceName"): 33,
    ("spec", "volumeClaimTemplates"): 34,
}


def in_context(kind: str, data: Fields, faults: Iterable[Fault], minor: int) -> Iterable[Fault]:
    if kind == "StatefulSet":
        return _in_stateful_set(data, faults, minor)
    if kind == "Rollout":
        # To the API server a custom resource's template is only data.
        return (f.in_pods() if f.path[:2] == ("spec", "template") else f for f in faults)
    return faults


def _in_stateful_set(data: Fields, faults: Iterable[Fault], minor: int) -> Faults:
    unchecked = [part for part, since in _CHECKED_SINCE.items() if minor < since]
    for fault in faults:
        path = fault.path
        if _is_in_replaced_volume(data, fault):
            continue
        is_late = path not in _ALWAYS_CHECKED and any(path[: len(p)] == p for p in unchecked)
        yield fault.in_pods() if is_late else fault


def _is_in_replaced_volume(data: Fields, fault: Fault) -> bool:
    """A claim template takes the place of the volume with its name."""
    if fault.path[:4] != (*_POD_SPEC, "volumes") or len(fault.path) < 5:
        return False
    name = data["spec"]["template"]["spec"]["volumes"][fault.path[4]].get("name")
    claims = data["spec"].get("volumeClaimTemplates", ())
    return bool(name) and any(claim.get("metadata", {}).get("name") == name for claim in claims)
