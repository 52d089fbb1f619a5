"""Seeded random Services in every routing mode, each over its own choice of a layout's pods."""

import random
from typing import NamedTuple

from tests.conformance.control_plane import Manifest
from tests.conformance.traffic.layouts import (
    HOSTNAME,
    RACK,
    REGION,
    ZONE,
    Pod,
    random_nodes,
    random_pods,
)

MODE = "service.kubernetes.io/topology-mode"
OLD_MODE = "service.kubernetes.io/topology-aware-hints"
SERVICE_NAME = "kubernetes.io/service-name"
DISTRIBUTIONS = ("PreferClose", "PreferSameZone", "PreferSameNode")

_AUTO = ({MODE: "Auto"}, {MODE: "auto"}, {OLD_MODE: "auto"}, {MODE: "Auto", OLD_MODE: "Auto"})
_NOT_AUTO = (
    {MODE: "Disabled"},
    {OLD_MODE: "disabled"},
    {MODE: "AUTO"},
    {MODE: "PreferZone"},
    {MODE: "Auto", OLD_MODE: "Disabled"},
)
_NUMBERED = {"name": "plain", "port": 80, "targetPort": 9000}
_NAMED = {"name": "named", "port": 81, "targetPort": "web"}
_KEY_LISTS = (
    [HOSTNAME],
    [HOSTNAME, "*"],
    [ZONE],
    [REGION],
    [HOSTNAME, ZONE, REGION, "*"],
    [RACK],
    [RACK, ZONE, "*"],
    ["*"],
)
_DOUBTFUL_KEY_LISTS = (
    ["*", ZONE],
    [ZONE, HOSTNAME, ZONE],
    ["not a key"],
    [f"example.com/key-{index}" for index in range(17)],
    [f"example.com/key-{index}" for index in range(16)],
)


class Layout(NamedTuple):
    namespace: str
    nodes: list[Manifest]
    pods: list[Pod]
    services: list[Manifest]
    slices: list[Manifest]
    """For Services without a selector. They hold what no controller would write."""


def random_layout(seed: int, *, topology_keys: bool, routed: bool) -> Layout:
    """Only a `routed` layout has the Services that matter to kube-proxy alone."""
    dice = random.Random(seed)
    namespace = f"layout-{seed}"
    nodes = random_nodes(dice)
    layout = Layout(namespace, nodes, random_pods(nodes, namespace, dice), [], [])
    if topology_keys:
        _add_keyed(layout, dice)
    else:
        _add_hinted(layout, dice)
    if routed:
        _add_policies(layout, dice, topology_keys)
    if routed and not topology_keys:
        for annotations in ({}, dice.choice(_AUTO), *_NOT_AUTO[:-1]):
            _add_selectorless(layout, dice, annotations)
    return layout


def service(name: str, namespace: str, spec: Manifest, annotations: Manifest) -> Manifest:
    metadata = {"name": name, "namespace": namespace, "annotations": annotations}
    spec = {"ports": [_NUMBERED], **spec}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def endpoint_slice(owner: Manifest, endpoints: list[Manifest], api_version: str) -> Manifest:
    name, namespace = owner["metadata"]["name"], owner["metadata"]["namespace"]
    return {
        "apiVersion": api_version,
        "kind": "EndpointSlice",
        "metadata": {"name": name, "namespace": namespace, "labels": {SERVICE_NAME: name}},
        "addressType": "IPv4",
        "ports": [{"name": _NUMBERED["name"], "port": _NUMBERED["targetPort"]}],
        "endpoints": endpoints,
    }


def _add_hinted(layout: Layout, dice: random.Random) -> None:
    _add(layout, dice, {}, dice.choice(_AUTO), layout.pods)
    for _ in range(3):
        _add(layout, dice, {}, dice.choice(_AUTO))
    for value in DISTRIBUTIONS:
        _add(layout, dice, {"trafficDistribution": value}, {})
    for annotations in (dice.choice(_AUTO), dice.choice(_NOT_AUTO)):
        _add(layout, dice, {"trafficDistribution": dice.choice(DISTRIBUTIONS)}, annotations)


def _add_keyed(layout: Layout, dice: random.Random) -> None:
    shuffled = [dice.sample((HOSTNAME, ZONE, REGION, RACK), dice.randint(1, 3)) for _ in range(2)]
    for keys in (*_KEY_LISTS, *shuffled, *_DOUBTFUL_KEY_LISTS):
        kind = dice.choice(("ClusterIP", "ClusterIP", "NodePort"))
        _add(layout, dice, {"topologyKeys": keys, "type": kind}, {})
    local = {"type": "NodePort", "externalTrafficPolicy": "Local"}
    _add(layout, dice, {"topologyKeys": [ZONE], **local}, {})
    # Hints are behind a feature gate that is off in these releases.
    _add(layout, dice, {}, {OLD_MODE: "auto"}, layout.pods)


def _add_policies(layout: Layout, dice: random.Random, topology_keys: bool) -> None:
    leaving = [pod for pod in layout.pods if pod.state != "ready"]
    _add(layout, dice, {}, {})
    for internal in ("Cluster",) if topology_keys else ("Cluster", "Local"):
        for external in ("Cluster", "Local"):
            spec = {"type": dice.choice(("NodePort", "LoadBalancer"))}
            spec["externalTrafficPolicy"] = external
            if not topology_keys:
                spec["internalTrafficPolicy"] = internal
            preference = {} if topology_keys else {"trafficDistribution": "PreferClose"}
            _add(layout, dice, spec, dice.choice(({}, {OLD_MODE: "auto"})))
            _add(layout, dice, spec | preference, {}, leaving + dice.sample(layout.pods, 1))
            _add(layout, dice, spec | dice.choice(({}, preference)), {}, leaving)


def _add(
    layout: Layout,
    dice: random.Random,
    spec: Manifest,
    annotations: Manifest,
    pods: list[Pod] | None = None,
) -> None:
    name = f"s{len(layout.services)}"
    if pods is None:
        pods = dice.sample(layout.pods, dice.randint(1, len(layout.pods)))
    for pod in pods:
        pod.manifest["metadata"]["labels"][name] = "member"
    ports = dice.choice(([_NUMBERED], [_NUMBERED], [_NUMBERED], [_NAMED], [_NUMBERED, _NAMED]))
    spec = {"selector": {name: "member"}, "ports": ports, **spec}
    if dice.random() < 0.15:
        spec["publishNotReadyAddresses"] = True
    layout.services.append(service(name, layout.namespace, spec, annotations))


def _add_selectorless(layout: Layout, dice: random.Random, annotations: Manifest) -> None:
    """Hints whatever the Service asks for, which shows whether kube-proxy reads the annotation."""
    zones = {
        node["metadata"]["name"]: node["metadata"]["labels"].get(ZONE) for node in layout.nodes
    }
    named_zones = sorted({zone for zone in zones.values() if zone})
    by_node = dice.random() < 0.4
    endpoints = []
    for pod in [each for each in layout.pods if each.state == "ready"][:6]:
        hinted = dice.sample(named_zones, min(len(named_zones), dice.choice((1, 1, 2))))
        hints = {"forZones": [{"name": zone} for zone in hinted]}
        if by_node:
            hints["forNodes"] = [{"name": dice.choice(list(zones))}]
        endpoint = {
            "addresses": [pod.manifest["status"]["podIP"]],
            "conditions": dice.choice(({}, {"ready": True}, {"ready": True}, {"ready": False})),
            "targetRef": {"kind": "Pod", "name": pod.manifest["metadata"]["name"]},
            "nodeName": pod.node,
            "zone": zones.get(pod.node),
        }
        endpoints.append(endpoint | ({"hints": hints} if dice.random() < 0.95 else {}))
    owner = service(f"s{len(layout.services)}", layout.namespace, {}, annotations)
    layout.services.append(owner)
    layout.slices.append(endpoint_slice(owner, endpoints, "discovery.k8s.io/v1"))
