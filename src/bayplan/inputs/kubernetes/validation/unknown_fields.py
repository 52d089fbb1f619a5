"""Says what an unknown field was probably meant to be: misspelt, misplaced, new or removed."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from bayplan.documents import format_path
from bayplan.documents.diagnostics import suggestion
from bayplan.documents.document import FieldPath
from bayplan.inputs.kubernetes.validation.field_types import (
    FieldType,
    ListType,
    MapType,
    StructType,
    releases_with,
)

_EFFECT = "kubectl's strict validation rejects the object; other clients drop the field"
_MAX_SEARCH_DEPTH = 4

# Struct and field to the first minor version without it, and what to do about that. Most are older
# than the table of fields.
_REMOVED = {
    ("ServiceSpec", "topologyKeys"): (
        22,
        "Use trafficDistribution or internalTrafficPolicy: `bayplan route` gives the nearest form.",
    ),
    ("ServiceSpec", "ipFamily"): (20, "Use ipFamilies and ipFamilyPolicy."),
    ("ObjectMeta", "clusterName"): (25, "Remove it."),
    ("ObjectMeta", "initializers"): (16, "Remove it."),
    ("DeploymentSpec", "rollbackTo"): (16, "Remove it, and use kubectl rollout undo."),
    ("DaemonSetSpec", "templateGeneration"): (16, "Remove it."),
    ("PodResourceClaim", "source"): (31, "Move its contents up beside `name`."),
    ("VolumeResourceRequirements", "claims"): (29, "Remove it."),
}


class UnknownField(NamedTuple):
    code: str
    message: str
    fix: str | None


class _CandidateParent(NamedTuple):
    path: FieldPath
    struct: StructType
    written: Any
    """What the object has there; None if nothing."""

    def lacks(self, field: str) -> bool:
        is_written = isinstance(self.written, dict) and field in self.written
        return field in self.struct.fields and not is_written


def describe_unknown(
    root: StructType, data: Any, path: FieldPath, minor: int
) -> UnknownField | None:
    """None if the cluster is old enough to have the field."""
    *_, parent = _parents_along(root, data, path[:-1])
    field, written = (parent.struct.name, str(path[-1])), format_path(path)
    unknown, releases = unknown_message(path), releases_with(*field)
    if releases and minor < releases.start:
        message = (
            f"{unknown} Kubernetes 1.{releases.start} added it, and the plan is for 1.{minor}."
        )
        fix = "Remove it, or give --kubernetes-version if the cluster is newer."
        return UnknownField("unknown-field", message, fix)
    if removal := _REMOVED.get(field) or (releases and (releases.stop, "Remove it.")):
        gone, fix = removal
        message = f"{written} was removed in Kubernetes 1.{gone}: {_EFFECT}."
        return UnknownField("removed-field", message, fix) if minor >= gone else None
    return UnknownField("unknown-field", unknown, likely_fix(root, data, path))


def unknown_message(path: FieldPath) -> str:
    return f'unknown field "{format_path(path)}": {_EFFECT}.'


def likely_fix(root: StructType, data: Any, path: FieldPath) -> str | None:
    """An indentation slip into a written neighbour is likeliest, then a typo, then the rest."""
    field, parents = str(path[-1]), _parents_along(root, data, path[:-1])
    *above, here = parents
    below = _parents_below(here)
    neighbours = [parent for parent in below if parent.written is not None] + above[-1:]
    home = next((parent for parent in neighbours if parent.lacks(field)), None)
    if home is None and (typo := suggestion(field, here.struct.fields)):
        return typo
    home = home or _distant_parent(field, below, above)
    if home is None:
        return None
    return f"Move it: {field} belongs at {format_path((*home.path, field))}."


def _distant_parent(
    field: str, below: list[_CandidateParent], above: list[_CandidateParent]
) -> _CandidateParent | None:
    for _ in range(_MAX_SEARCH_DEPTH):
        homes = [parent for parent in below if parent.lacks(field)]
        homes = [parent for parent in homes if parent.written is not None] or homes
        if len(homes) == 1:
            return homes[0]
        if homes:
            break
        below = [inner for parent in below for inner in _parents_below(parent)]
    return next((parent for parent in reversed(above) if parent.lacks(field)), None)


def _parents_along(root: StructType, data: Any, path: FieldPath) -> Iterator[_CandidateParent]:
    field_type: FieldType = root
    yield _CandidateParent((), root, data)
    for depth, step in enumerate(path, 1):
        data = data[step]
        if isinstance(field_type, StructType):
            field_type = field_type.fields[str(step)][0]
        elif isinstance(field_type, ListType | MapType):
            field_type = field_type.item
        if isinstance(field_type, StructType):
            yield _CandidateParent(path[:depth], field_type, data)


def _parents_below(parent: _CandidateParent) -> list[_CandidateParent]:
    """For a list, its last item: that is the one a slipped line follows."""
    found = []
    for field, (field_type, _) in parent.struct.fields.items():
        path = (*parent.path, field)
        written = parent.written.get(field) if isinstance(parent.written, dict) else None
        if isinstance(field_type, ListType):
            items = written if isinstance(written, list) and written else [None]
            field_type, path, written = field_type.item, (*path, len(items) - 1), items[-1]
        if isinstance(field_type, StructType):
            found.append(_CandidateParent(path, field_type, written))
    return found
