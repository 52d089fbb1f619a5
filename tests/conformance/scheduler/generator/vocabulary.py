"""The names that nodes, pods and policies share. They are few, so that rules often meet."""

from typing import Any

from tests.conformance.control_plane import Manifest

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
RACK = "example.com/rack"
TOPOLOGY_KEYS = (HOSTNAME, ZONE, RACK)

ZONES = ("zone-a", "zone-b", "zone-c", "zone-d")
NODE_LABELS = {"pool": ("general", "batch", "edge"), "disk": ("ssd", "hdd")}
NUMERIC_LABEL = "generation"
TAINT_KEYS = ("dedicated", "example.com/spot", "maintenance")
TAINT_VALUES = ("", "yes", "batch")
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")

POD_LABELS = {
    "app": ("web", "api", "db", "cache"),
    "tier": ("front", "back"),
    "version": ("v1", "v2"),
}

GPU = "example.com/gpu"
SLOT = "vendor.example/slot"
HUGEPAGES = "hugepages-2Mi"
EPHEMERAL = "ephemeral-storage"

IMAGE_MEBIBYTES = {
    "tiny:1": 9,
    "web:latest": 180,
    "api:2.1": 470,
    "shop/db:16": 1150,
    "model:7": 3900,
    "mirror:5000/tool:latest": 640,
}


def manifest(
    api_version: str, kind: str, name: str, namespace: str | None = None, **fields: Any
) -> Manifest:
    metadata = {"name": name, **fields.pop("metadata", {})}
    if namespace is not None:
        metadata["namespace"] = namespace
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
