"""Runs the real kube-proxy as one node after another, and notes the rules that it writes."""

import itertools
import time
from collections.abc import Iterator
from typing import NamedTuple

from tests.conformance.control_plane import ControlPlane, Manifest, wait_for
from tests.conformance.control_plane.process import LOOPBACK, Process, free_ports
from tests.conformance.traffic import network_namespace, rulesets
from tests.conformance.traffic.layouts import HOSTNAME, ZONE
from tests.conformance.traffic.recording import Recording, Rule
from tests.conformance.traffic.rulesets import Entrance, Ruleset
from tests.conformance.traffic.services import MODE, endpoint_slice, service
from tests.conformance.traffic.stage import has_topology_keys, slice_versions

_NEAR, _FAR = "10.3.0.1", "10.3.0.2"
_LOOKS = 20
_NUMBERS = itertools.count()


class _Barrier(NamedTuple):
    service: Manifest
    slice: Manifest
    expected: set[str]


def note_rules(plane: ControlPlane, recording: Recording, node: Manifest, mode: str) -> None:
    name = node["metadata"]["name"]
    ruleset = wait_for(lambda: _ruleset(plane, recording, node, mode), "kube-proxy to see its node")
    pods = {pod["status"].get("podIP"): pod["metadata"]["name"] for pod in recording.pods}
    recording.proxies[name] = mode
    for outcome in recording.outcomes:
        for port, entrance in _entrances(outcome.stored) if outcome.stored else ():
            chosen = sorted(pods[address] for address in ruleset.addresses(entrance))
            outcome.rules.append(Rule(name, port, entrance[0] is None, chosen))


def _entrances(stored: Manifest) -> Iterator[tuple[str, Entrance]]:
    for port in stored["spec"]["ports"]:
        yield port["name"], (stored["spec"]["clusterIP"], port["port"])
        if "nodePort" in port:
            yield port["name"], (None, port["nodePort"])


def _ruleset(
    plane: ControlPlane, recording: Recording, node: Manifest, mode: str
) -> Ruleset | None:
    """Now and then a kube-proxy that starts under load never routes by its zone. Another does."""
    network_namespace.require_inside()
    rulesets.clear()
    process = plane.run("kube-proxy", _flags(plane, node["metadata"]["name"], mode))
    # The old releases may write rules when they are only part way through their first list of
    # Services. The second barrier cannot be in that list, and so comes after all of it.
    for _ in range(2 if has_topology_keys(recording.version) else 1):
        if (ruleset := _at_barrier(plane, process, _barrier(recording, node), mode)) is None:
            break
    process.stop()
    return ruleset


def _at_barrier(
    plane: ControlPlane, process: Process, barrier: _Barrier, mode: str
) -> Ruleset | None:
    ((_, entrance),) = _entrances(plane.client.create(barrier.service))
    plane.client.create(barrier.slice)

    def written() -> Ruleset | None:
        process.check_alive()
        ruleset = rulesets.read(mode)
        return ruleset if ruleset.addresses(entrance) else None

    try:
        for _ in range(_LOOKS):
            ruleset = wait_for(written, "kube-proxy to write its rules", interval=0.1)
            if ruleset.addresses(entrance) == barrier.expected:
                return ruleset
            time.sleep(0.1)
        return None
    finally:
        plane.client.delete(barrier.service)
        plane.client.delete(barrier.slice)


def _barrier(recording: Recording, node: Manifest) -> _Barrier:
    """A Service that is routed as expected only once kube-proxy has the labels of its node.

    It writes all rules in one transaction, but may do so once before the labels arrive.
    """
    name, labels = f"barrier-{next(_NUMBERS)}", node["metadata"]["labels"]
    if has_topology_keys(recording.version):
        barrier = service(name, recording.namespace, {"topologyKeys": [HOSTNAME]}, {})
        near, far = ({"topology": {HOSTNAME: host}} for host in (labels[HOSTNAME], "far"))
        expected = {_NEAR}
    else:
        barrier = service(name, recording.namespace, {}, {MODE: "Auto"})
        zones = (labels.get(ZONE, "near"), "far")
        near, far = ({"hints": {"forZones": [{"name": zone}]}} for zone in zones)
        expected = {_NEAR} if ZONE in labels else {_NEAR, _FAR}
    endpoints = [{"addresses": [_NEAR], **near}, {"addresses": [_FAR], **far}]
    api_version = slice_versions(recording.version)[0]
    return _Barrier(barrier, endpoint_slice(barrier, endpoints, api_version), expected)


def _flags(plane: ControlPlane, node: str, mode: str) -> list[str]:
    health_port, metrics_port = free_ports(2)
    return [
        f"--kubeconfig={plane.kubeconfig}",
        f"--hostname-override={node}",
        f"--proxy-mode={mode}",
        f"--healthz-bind-address={LOOPBACK}:{health_port}",
        f"--metrics-bind-address={LOOPBACK}:{metrics_port}",
        "--iptables-min-sync-period=0",
        # The size of the conntrack table belongs to the machine, not to the namespace.
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
        "--oom-score-adj=0",
    ]
