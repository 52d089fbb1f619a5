"""The benchmark's cluster: like nodes in zones and racks, and four kinds of Deployment."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import yaml

from tests.conformance.control_plane import Manifest

REPLICAS = 100
MIDDLING = "3,000 pods on 100 nodes"
_ZONES = 3
_RACKS_PER_ZONE = 7
_HOSTNAME = "kubernetes.io/hostname"
_ZONE = "topology.kubernetes.io/zone"
_RACK = "example.com/rack"
_SIZES = (("100m", "256Mi"), ("250m", "512Mi"), ("500m", "1Gi"), ("200m", "2Gi"), ("750m", "768Mi"))


def node(index: int) -> Manifest:
    name = f"node-{index:04}"
    zone = f"zone-{index % _ZONES}"
    labels = {
        _HOSTNAME: name,
        _ZONE: zone,
        _RACK: f"{zone}-rack-{index // _ZONES % _RACKS_PER_ZONE}",
        "node.kubernetes.io/instance-type": "m5.8xlarge",
        "placement/partition": str(index // _ZONES % _RACKS_PER_ZONE + 1),
        "pool": ("general", "batch")[index % 2],
    }
    room = {"cpu": "32", "memory": "128Gi", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"providerID": f"aws:///{zone}/i-{index:017x}"},
        "status": {
            "nodeInfo": {"kubeletVersion": "v1.34.3-eks-0000000"},
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def deployment(index: int, replicas: int = REPLICAS) -> Manifest:
    name = f"app-{index:04}"
    cpu, memory = _SIZES[index % len(_SIZES)]
    resources = {"requests": {"cpu": cpu, "memory": memory}}
    container = {"name": "main", "image": "app:1", "resources": resources}
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [container], **_rules(index, name)},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"replicas": replicas, "selector": _selector(name), "template": template},
    }


def service(index: int) -> Manifest:
    """In equal parts: no setting, Auto, PreferSameZone."""
    name = f"app-{index:04}"
    metadata: Manifest = {"name": name, "namespace": "default"}
    spec: Manifest = {"selector": {"app": name}, "ports": [{"port": 80}]}
    if index % 3 == 1:
        metadata["annotations"] = {"service.kubernetes.io/topology-mode": "Auto"}
    elif index % 3 == 2:
        spec["trafficDistribution"] = "PreferSameZone"
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def write_files(
    nodes: Sequence[Manifest], deployments: Sequence[Manifest], folder: Path
) -> list[Path]:
    """In the forms that operators have them: nodes as a JSON dump, and workloads as YAML."""
    nodes_file, deployments_file = folder / "nodes.json", folder / "deployments.yaml"
    nodes_file.write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": nodes}, indent=4)
    )
    deployments_file.write_text(yaml.dump_all(deployments, Dumper=yaml.CSafeDumper))
    return [nodes_file, deployments_file]


@contextmanager
def cluster(
    nodes: int, deployments: int, *, replicas: int = REPLICAS, services: bool = False
) -> Iterator[list[Path]]:
    workloads = [deployment(index, replicas) for index in range(deployments)]
    workloads += map(service, range(deployments if services else 0))
    with tempfile.TemporaryDirectory() as folder:
        files = write_files(list(map(node, range(nodes))), workloads, Path(folder))
        # A child's peak memory starts from that of its parent.
        del workloads
        yield files


def middling_cluster(*, services: bool = False) -> AbstractContextManager[list[Path]]:
    return cluster(100, 100, replicas=30, services=services)


def subnet_options() -> list[str]:
    """Two of the largest subnets in each zone, which 5,000 such nodes do not exhaust."""
    return [f"--subnet=10.{n}.0.0/16@zone-{n % _ZONES}" for n in range(2 * _ZONES)]


def replica_set_and_pods(source: Manifest) -> Iterator[Manifest]:
    """What the controllers would make of a Deployment. Default spreading needs the owner."""
    name = source["metadata"]["name"]
    template = source["spec"]["template"]
    yield {**source, "kind": "ReplicaSet"}
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name}
    metadata = {**template["metadata"], "ownerReferences": [{**owner, "controller": True}]}
    for ordinal in range(REPLICAS):
        yield {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {**metadata, "name": f"{name}-{ordinal}"},
            "spec": template["spec"],
        }


def _selector(name: str) -> Manifest:
    return {"matchLabels": {"app": name}}


def _rules(index: int, name: str) -> Manifest:
    def spread(key: str, when: str) -> Manifest:
        constraint = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": when}
        return {"topologySpreadConstraints": [{**constraint, "labelSelector": _selector(name)}]}

    term = {"topologyKey": _HOSTNAME, "labelSelector": _selector(name)}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    kinds: tuple[Manifest, ...] = (
        {},
        spread(_ZONE, "DoNotSchedule"),
        {"affinity": apart},
        {"nodeSelector": {"pool": "batch"}, **spread(_RACK, "ScheduleAnyway")},
    )
    return kinds[index % len(kinds)]
