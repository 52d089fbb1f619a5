"""Puts a scenario's objects into the API server, playing kubelet and the controllers."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from tests.conformance.control_plane import Client, Manifest, wait_for
from tests.conformance.scheduler.generator.scenario import PodPlan
from tests.conformance.scheduler.generator.vocabulary import manifest

_EPOCH = datetime(2025, 1, 1, tzinfo=UTC)
_GRACE_SECONDS = 3600
_VOLATILE_METADATA = ("creationTimestamp", "managedFields", "resourceVersion", "uid")


def bare_pod(name: str, namespace: str, **spec: str) -> Manifest:
    containers = [{"name": "main", "image": "tiny:1"}]
    return manifest("v1", "Pod", name, namespace, spec={"containers": containers, **spec})


class Stage:
    """A context manager that takes away, at the end, all that was put on it."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._objects: dict[str, Manifest] = {}
        self._started: Counter[str] = Counter()

    def __enter__(self) -> "Stage":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            for wanted in self._objects.values():
                self._remove(wanted)

    def put(self, wanted: Manifest) -> Manifest:
        """Returns the object as stored, less what differs from one run to the next."""
        self._objects[self._client.path(wanted)] = wanted
        metadata = dict(wanted["metadata"])
        grace_seconds = metadata.pop("deletionGracePeriodSeconds", None)
        stored = self._client.create({**wanted, "metadata": metadata}, fieldValidation="Strict")
        if "status" in wanted and wanted["kind"] != "Node":
            stored = self._client.patch(wanted, {"status": wanted["status"]}, "status")
        if grace_seconds is not None:
            stored = self._client.delete(wanted, grace_seconds)
        return _steady(stored)

    def settle(self, plan: PodPlan, node: str) -> Manifest:
        status = {
            "phase": "Succeeded" if plan.fate == "Succeeded" else "Running",
            "startTime": self._start_time(node),
        }
        pod = {**plan.pod, "spec": {**plan.pod["spec"], "nodeName": node}, "status": status}
        if plan.fate == "Terminating":
            pod["metadata"] = {**pod["metadata"], "deletionGracePeriodSeconds": _GRACE_SECONDS}
        return self.put(pod)

    def revive(self, pod_id: str) -> None:
        """Puts a preempted pod back as it was."""
        _, namespace, name = pod_id.split("/")
        wanted = self._objects[self._client.path(bare_pod(name, namespace))]
        self._remove(wanted)
        self.put(wanted)

    def await_priority_classes(self, objects: Iterable[Manifest]) -> None:
        """Admission reads them from a cache, which shows only in how it treats a pod."""
        default = next((each["value"] for each in objects if each.get("globalDefault")), 0)
        probe = bare_pod("probe", "default")
        wait_for(
            lambda: self._client.create(probe, dryRun="All")["spec"]["priority"] == default,
            "admission to see the default PriorityClass",
        )

    def await_watch_cache(self) -> None:
        """A starting scheduler lists from the API server's watch cache, which trails etcd."""
        for kind in {(each["apiVersion"], each["kind"]) for each in self._objects.values()}:
            wait_for(lambda kind=kind: self._is_cached(*kind), f"the watch cache of {kind}")

    def _is_cached(self, api_version: str, kind: str) -> bool:
        def versions(**query: str) -> set[str]:
            items = self._client.list(api_version, kind, **query)
            return {item["metadata"]["resourceVersion"] for item in items}

        return versions(resourceVersion="0") == versions()

    def _start_time(self, node: str) -> str:
        """Unique on a node, where a tie would leave the order of victims to chance.

        Times are out of step with creation order, and repeat across nodes so that those can tie.
        """
        self._started[node] += 1
        return _timestamp(minutes=self._started[node] * 37 % 101)

    def _remove(self, wanted: Manifest) -> None:
        if "finalizers" in wanted["metadata"]:
            self._client.patch(wanted, {"metadata": {"finalizers": None}})
        else:
            self._client.delete(wanted)


def _timestamp(minutes: int) -> str:
    return (_EPOCH + timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")


def _steady(stored: Manifest) -> Manifest:
    metadata = stored["metadata"]
    for field in _VOLATILE_METADATA:
        metadata.pop(field, None)
    if "deletionTimestamp" in metadata:
        metadata["deletionTimestamp"] = _timestamp(minutes=600)
    stored.get("status", {}).pop("lastPhaseTransitionTime", None)
    return stored
