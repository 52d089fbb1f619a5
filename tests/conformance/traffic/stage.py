"""Puts a layout before the real EndpointSlice controller, and notes what it makes of it."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from tests.conformance.control_plane import ApiError, Client, Manifest, wait_for
from tests.conformance.traffic.layouts import Pod
from tests.conformance.traffic.recording import Outcome, Recording
from tests.conformance.traffic.services import MODE, OLD_MODE, SERVICE_NAME, Layout, service

_GRACE_SECONDS = 3600
# These would make up most of a compressed recording.
_NOISE = ("managedFields", "uid", "resourceVersion", "selfLink", "ownerReferences")


def minor(version: str) -> int:
    return int(version.split(".")[1])


def has_topology_keys(version: str) -> bool:
    return minor(version) <= 21


def slice_versions(version: str) -> list[str]:
    served = {"v1beta1": minor(version) <= 24, "v1": minor(version) >= 21}
    return [f"discovery.k8s.io/{name}" for name, is_served in served.items() if is_served]


@contextmanager
def staged(client: Client, layout: Layout, version: str, seed: int) -> Iterator[Recording]:
    """The Services come last, so that the controller meets each with no earlier hints."""
    client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": layout.namespace}})
    nodes = [client.create(node) for node in layout.nodes]
    pods = [_start(client, pod) for pod in layout.pods]
    _let_controller_catch_up(client, layout, version)
    outcomes = [_submit(client, each) for each in layout.services]
    for each in layout.slices:
        client.create(each)
    accepted = [each for each in outcomes if each.stored]
    slices = _settled_slices(client, layout, accepted, version)
    if not has_topology_keys(version):
        _note_events(client, layout.namespace, accepted)
    yield Recording(version, seed, layout.namespace, _quiet(nodes), _quiet(pods), slices, outcomes)
    # The pods can stay: nothing selects them any more.
    for each in accepted:
        client.delete(each.submitted)
    client.request("DELETE", _path(slice_versions(version)[0], layout.namespace, "endpointslices"))
    for node in nodes:
        client.delete(node)


def _start(client: Client, pod: Pod) -> Manifest:
    client.create(pod.manifest)
    started = client.patch(pod.manifest, {"status": pod.manifest["status"]}, "status")
    if pod.state.startswith("terminating"):
        return client.delete(pod.manifest, _GRACE_SECONDS)
    return started


def _let_controller_catch_up(client: Client, layout: Layout, version: str) -> None:
    """Watches keep their order: a controller that has the last pod and node has all the others."""
    labels = {"role": "barrier"}
    barrier = service("barrier", layout.namespace, {"selector": labels, "clusterIP": "None"}, {})
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "barrier", "namespace": layout.namespace, "labels": labels},
        "spec": layout.pods[0].manifest["spec"]
        | {"nodeName": layout.nodes[-1]["metadata"]["name"]},
        "status": {"phase": "Running", "podIP": "10.2.0.1", "podIPs": [{"ip": "10.2.0.1"}]},
    }
    _start(client, Pod(pod, "unready"))

    def has_endpoint() -> bool:
        # A node's arrival does not make the controller look at a Service again, but this does.
        client.patch(barrier, {"metadata": {"annotations": {"try": str(next(tries))}}})
        slices = _list(client, slice_versions(version)[0], layout.namespace, "endpointslices")
        return any(each["endpoints"] for each in slices)

    tries = itertools.count()
    client.create(barrier)
    wait_for(has_endpoint, "the controller to see the nodes and pods")
    client.delete(barrier)


def _submit(client: Client, manifest: Manifest) -> Outcome:
    reply = client.request("POST", client.collection_path(manifest), manifest)
    if reply.ok:
        return Outcome(manifest, stored=_quiet(reply.body))
    if reply.status != HTTPStatus.UNPROCESSABLE_ENTITY:
        raise ApiError(reply)
    causes = reply.body["details"]["causes"]
    return Outcome(manifest, refusals=[f"{each['field']}: {each['message']}" for each in causes])


def _settled_slices(
    client: Client, layout: Layout, accepted: list[Outcome], version: str
) -> dict[str, list[Manifest]]:
    """A Service may get several slices. They are written one by one, and then no more."""
    api_versions = slice_versions(version)
    names = {each.name for each in accepted}

    def read(api_version: str) -> list[Manifest]:
        return [
            {"apiVersion": api_version, "kind": "EndpointSlice", **_quiet(each)}
            for each in _list(client, api_version, layout.namespace, "endpointslices")
            if each["metadata"]["labels"][SERVICE_NAME] in names
        ]

    # With one worker, the controller has finished with each Service when it turns to the next.
    last = service("last", layout.namespace, {"selector": {"no": "pod"}, "clusterIP": "None"}, {})
    client.create(last)
    path = _path(api_versions[0], layout.namespace, "endpointslices")
    wait_for(
        lambda: client.request("GET", path, labelSelector=f"{SERVICE_NAME}=last").body["items"],
        "the controller to write the slices",
    )
    client.delete(last)
    return {api_version: read(api_version) for api_version in api_versions}


def _note_events(client: Client, namespace: str, accepted: list[Outcome]) -> None:
    """Under Auto the controller always speaks, either to enable hints or to withhold them."""
    awaited = {each.name for each in accepted if asks_for_auto(each.submitted)}

    def all_events() -> list[Manifest] | None:
        events = _list(client, "v1", namespace, "events")
        events = [each for each in events if each["reason"].startswith("TopologyAwareHints")]
        return events if awaited <= {each["involvedObject"]["name"] for each in events} else None

    warnings = {
        event["involvedObject"]["name"]: event["message"]
        for event in wait_for(all_events, "the controller's events")
        if event["type"] == "Warning"
    }
    for outcome in accepted:
        outcome.withheld = warnings.get(outcome.name)


def asks_for_auto(manifest: Manifest) -> bool:
    annotations = manifest["metadata"]["annotations"]
    value = annotations.get(OLD_MODE, annotations.get(MODE))
    return value in ("Auto", "auto") and "selector" in manifest["spec"]


def _path(api_version: str, namespace: str, resource: str) -> str:
    root = "apis" if "/" in api_version else "api"
    return f"/{root}/{api_version}/namespaces/{namespace}/{resource}"


def _list(client: Client, api_version: str, namespace: str, resource: str) -> list[Manifest]:
    return client.request("GET", _path(api_version, namespace, resource)).body["items"]


def _quiet(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _quiet(each) for key, each in value.items() if key not in _NOISE}
    return [_quiet(each) for each in value] if isinstance(value, list) else value
