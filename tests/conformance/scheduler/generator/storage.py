"""The storage that a cluster has before any claim: classes, drivers, limits and free volumes."""

from collections.abc import Sequence
from typing import Any

from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.generator import vocabulary as words
from tests.conformance.scheduler.generator.dice import Dice

EBS_DRIVER = "ebs.csi.aws.com"
LVM_DRIVER = "lvm.example.com"
_STORAGE = "storage.k8s.io/v1"


def random_storage(dice: Dice, nodes: Sequence[str]) -> list[Manifest]:
    objects = _classes(dice)
    tracked = {"storageCapacity": dice.chance(0.85)}
    objects.append(words.manifest(_STORAGE, "CSIDriver", LVM_DRIVER, spec=tracked))
    objects += [_capacity(dice, zone) for zone in dice.some(words.ZONES[:3], 0, 3)]
    objects += [_csi_node(dice, node) for node in nodes if dice.chance(0.9)]
    objects += [_free_volume(dice, f"free-{index}", nodes) for index in range(dice.randint(1, 5))]
    for index, node in enumerate(dice.some(nodes, 0, 3)):
        name = f"left-behind-{index}"
        objects += [volume(name, "zonal"), attachment(name, node)]
    return objects


def volume(name: str, storage_class: str, **spec: Any) -> Manifest:
    defaults = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "10Gi"},
        "csi": {"driver": EBS_DRIVER, "volumeHandle": f"vol-{name}"},
        "storageClassName": storage_class,
    }
    return words.manifest(
        "v1", "PersistentVolume", name, spec=defaults | spec, status={"phase": "Bound"}
    )


def attachment(volume_name: str, node: str) -> Manifest:
    spec = {
        "attacher": EBS_DRIVER,
        "nodeName": node,
        "source": {"persistentVolumeName": volume_name},
    }
    return words.manifest(_STORAGE, "VolumeAttachment", f"attached-{volume_name}", spec=spec)


def pinned_to(key: str, values: Sequence[str]) -> Manifest:
    expression = {"key": key, "operator": "In", "values": list(values)}
    return {"required": {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}}


def _classes(dice: Dice) -> list[Manifest]:
    delayed = {"volumeBindingMode": "WaitForFirstConsumer"}
    allowed = [
        {"matchLabelExpressions": [{"key": words.ZONE, "values": dice.some(words.ZONES, 1, 2)}]}
    ]
    classes = {
        "immediate": {"provisioner": EBS_DRIVER},
        "zonal": {"provisioner": EBS_DRIVER, **delayed},
        "fenced": {"provisioner": EBS_DRIVER, "allowedTopologies": allowed, **delayed},
        "static": {"provisioner": "kubernetes.io/no-provisioner", **delayed},
        "lvm": {"provisioner": LVM_DRIVER, **delayed},
    }
    return [
        words.manifest(_STORAGE, "StorageClass", name, **rest) for name, rest in classes.items()
    ]


def _capacity(dice: Dice, zone: str) -> Manifest:
    fields = {
        "storageClassName": "lvm",
        "nodeTopology": {"matchLabels": {words.ZONE: zone}},
        "capacity": dice.pick("2Gi", "10Gi", "100Gi"),
    }
    if dice.chance(0.3):
        fields["maximumVolumeSize"] = "6Gi"
    return words.manifest(_STORAGE, "CSIStorageCapacity", f"lvm-{zone}", "default", **fields)


def _csi_node(dice: Dice, node: str) -> Manifest:
    driver: Manifest = {"name": EBS_DRIVER, "nodeID": node}
    if dice.chance(0.9):
        driver["allocatable"] = {"count": dice.pick(0, 1, 2, 2, 3, 25, 25)}
    # As kubelet writes it. It makes inline EBS volumes count towards the CSI driver's limit.
    annotations = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
    metadata = {"annotations": annotations}
    return words.manifest(_STORAGE, "CSINode", node, metadata=metadata, spec={"drivers": [driver]})


def _free_volume(dice: Dice, name: str, nodes: Sequence[str]) -> Manifest:
    free = volume(
        name,
        dice.pick("static", "static", "static", "fenced"),
        accessModes=dice.pick(["ReadWriteOnce"], ["ReadWriteOnce", "ReadWriteMany"]),
        capacity={"storage": dice.pick("2Gi", "10Gi", "50Gi")},
        volumeMode="Block" if dice.chance(0.1) else "Filesystem",
        nodeAffinity=dice.pick(
            pinned_to(words.HOSTNAME, dice.some(nodes, 1, 2)),
            pinned_to(words.ZONE, dice.some(words.ZONES[:3], 1, 2)),
        ),
    )
    free["metadata"]["labels"] = {"speed": dice.pick("fast", "slow")}
    free["status"]["phase"] = "Released" if dice.chance(0.1) else "Available"
    return free
