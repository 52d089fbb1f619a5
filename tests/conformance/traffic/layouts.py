"""Seeded random nodes and pods, for Services to select from."""

import random
from typing import NamedTuple

from tests.conformance.control_plane import Manifest
from tests.conformance.control_plane.process import LOOPBACK

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
RACK = "example.com/rack"
ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")

_STATES = {
    "ready": 80,
    "unready": 6,
    "terminating": 8,
    "terminating-unready": 3,
    "starting": 2,
    "finished": 1,
}


class Pod(NamedTuple):
    manifest: Manifest
    state: str

    @property
    def node(self) -> str:
        return self.manifest["spec"]["nodeName"]


def random_nodes(dice: random.Random) -> list[Manifest]:
    zones = [f"zone-{each}" for each in "abcde"[: dice.choice((1, 2, 2, 2, 3, 3, 3, 3, 4, 5))]]
    # Equal zones are the usual case, and the one that has ties and rounding at the threshold.
    if dice.random() < 0.4:
        sized = [(zone, "4") for zone in zones * dice.randint(1, 2)]
    else:
        homes = zones + dice.choices(zones, k=dice.randint(0, 4))
        sized = [(zone, dice.choice(("1930m", "2", "3920m", "4", "4", "8"))) for zone in homes]
    nodes = [_node(f"n{index}", zone, cpu, dice) for index, (zone, cpu) in enumerate(sized)]
    for _ in range(dice.choice((0, 0, 1, 1, 2))):
        node = _node(f"n{len(nodes)}", dice.choice([*zones, "zone-x"]), "4", dice)
        for oddity in dice.sample(_ODDITIES, dice.choice((1, 1, 2))):
            oddity(node, dice)
        nodes.append(node)
    return nodes


def random_pods(nodes: list[Manifest], namespace: str, dice: random.Random) -> list[Pod]:
    names = [node["metadata"]["name"] for node in nodes]
    count = dice.randint(6, 22)
    if dice.random() < 0.4:
        homes = (names * count)[:count]
    else:
        homes = dice.choices(names, [dice.choice((1, 1, 3, 9)) for _ in names], k=count)
    if dice.random() < 0.08:
        homes.append("deleted-node")
    states = dice.choices(list(_STATES), list(_STATES.values()), k=len(homes))
    return [
        Pod(_pod(index, namespace, home, state, dice), state)
        for index, (home, state) in enumerate(zip(homes, states, strict=True))
    ]


def _node(name: str, zone: str, cpu: str, dice: random.Random) -> Manifest:
    labels = {
        HOSTNAME: name if dice.random() < 0.7 else f"host-{name}",
        ZONE: zone,
        REGION: "east" if zone in ("zone-a", "zone-b") else "west",
        RACK: dice.choice(("r1", "r2")),
    }
    resources = {"memory": "16Gi", "pods": "110"}
    status = {
        "capacity": {"cpu": "8", **resources},
        "allocatable": {"cpu": cpu, **resources},
        "conditions": [{"type": "Ready", "status": "True"}],
        "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
    }
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {}, "status": status}


def _unready(node: Manifest, dice: random.Random) -> None:
    node["status"]["conditions"][0]["status"] = dice.choice(("False", "Unknown"))


def _control_plane(node: Manifest, dice: random.Random) -> None:
    node["metadata"]["labels"][dice.choice(ROLES)] = dice.choice(("", "true"))


def _unlabelled(node: Manifest, dice: random.Random) -> None:
    for key in dice.choice(([ZONE], [ZONE, REGION])):
        node["metadata"]["labels"].pop(key, None)


def _cordoned(node: Manifest, _: random.Random) -> None:
    taint = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    node["spec"] = {"unschedulable": True, "taints": [taint]}


def _without_cpu(node: Manifest, _: random.Random) -> None:
    node["status"]["allocatable"]["cpu"] = "0"


def _unlabelled_control_plane(node: Manifest, dice: random.Random) -> None:
    """It is not counted, so only a pod on it stands in the way of hints."""
    _unlabelled(node, dice)
    _control_plane(node, dice)


_ODDITIES = (
    *[_unready, _control_plane] * 3,
    *[_unlabelled, _unlabelled_control_plane, _cordoned] * 2,
    _without_cpu,
)


def _pod(index: int, namespace: str, node: str, state: str, dice: random.Random) -> Manifest:
    container: Manifest = {"name": "app", "image": "app"}
    # Each number that the name stands for gets a slice of its own, and so does having none.
    if number := dice.choice((8080, 8080, 8080, 8081, None)):
        container["ports"] = [{"name": "web", "containerPort": number}]
    restart = "Never" if state == "finished" else "Always"
    ready = state in ("ready", "terminating")
    status: Manifest = {
        "phase": {"starting": "Pending", "finished": "Succeeded"}.get(state, "Running"),
        "conditions": [{"type": "Ready", "status": str(ready)}],
    }
    if state != "starting":
        address = f"10.1.0.{index + 1}"
        status |= {"podIP": address, "podIPs": [{"ip": address}]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": f"p{index}", "namespace": namespace, "labels": {}},
        "spec": {"nodeName": node, "containers": [container], "restartPolicy": restart},
        "status": status,
    }
