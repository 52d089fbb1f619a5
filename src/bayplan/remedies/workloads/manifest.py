"""Reads and edits the scheduling rules in a workload's manifest."""

from collections.abc import Iterator
from typing import Any

from bayplan.documents import FieldPath, dig
from bayplan.model.workloads import Workload
from bayplan.remedies.candidate import FixTarget
from bayplan.remedies.edits.edit import Edit, edit_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
SPREAD = "topologySpreadConstraints"

_POD_SPECS: dict[str, FieldPath] = {
    "Pod": ("spec",),
    "CronJob": ("spec", "jobTemplate", "spec", "template", "spec"),
}

ManifestRule = tuple[FieldPath, dict[str, Any]]
"""A path below the pod's spec, and what is written there."""


class WorkloadManifest:
    def __init__(self, target: FixTarget, workload: Workload) -> None:
        self.workload = workload
        self._pod_spec = _POD_SPECS.get(workload.kind, ("spec", "template", "spec"))
        self._written = target.value_at(workload.source, workload.id, self._pod_spec)

    @classmethod
    def of(cls, target: FixTarget) -> "list[WorkloadManifest]":
        """The manifest of the finding's workload: one, or none if the input lacks it."""
        found = [cls(target, target.workload)] if target.workload else []
        return [each for each in found if isinstance(each._written, dict)]

    def at(self, *path: str | int) -> Any:
        return dig(self._written, *path)

    def rules(self, *path: str) -> list[ManifestRule]:
        items = self.at(*path)
        listed = enumerate(items if isinstance(items, list) else ())
        return [((*path, n), item) for n, item in listed if isinstance(item, dict)]

    def hard_spread(self) -> list[ManifestRule]:
        return [r for r in self.rules(SPREAD) if r[1].get("whenUnsatisfiable") == "DoNotSchedule"]

    def pod_affinity_terms(self, kind: str) -> Iterator[ManifestRule]:
        yield from self.rules("affinity", kind, REQUIRED)
        for path, weighted in self.rules("affinity", kind, PREFERRED):
            if isinstance(term := weighted.get("podAffinityTerm"), dict):
                yield (*path, "podAffinityTerm"), term

    def own_selector(self) -> dict[str, Any] | None:
        """A labelSelector for its own pods."""
        labels, selector = self.workload.template.labels, self.workload.selector
        keys = [each.key for each in selector.requirements] if selector else []
        chosen = {key: labels[key] for key in keys if key in labels} or dict(labels)
        return {"matchLabels": chosen} if chosen else None

    def set(self, path: FieldPath, value: Any) -> Edit:
        """`path` starts at the pod's spec."""
        return edit_of(self.workload, (*self._pod_spec, *path), value)

    def append(self, path: tuple[str, ...], item: Any) -> Edit:
        count = len(self.at(*path) or ())
        return self.set((*path, count), item) if count else self.set(path, [item])
