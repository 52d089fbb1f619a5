"""Objects that exist, and updates to them. The real API server judges the same ones."""

from typing import NamedTuple

from tests.inputs.merge.build import template, thing, workload


class Update(NamedTuple):
    live: dict
    changes: dict
    """To its spec, or to the object itself if it has none."""
    is_refused: bool = True

    @property
    def manifest(self):
        if "spec" in self.live:
            return self.live | {"spec": self.live["spec"] | self.changes}
        return self.live | self.changes

    def __str__(self):
        return f"{self.live['kind']} {' '.join(self.changes)}"


def size(amount):
    return {"resources": {"requests": {"storage": amount}}}


def claim_templates(amount):
    spec = {"accessModes": ["ReadWriteOnce"], **size(amount)}
    return {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]}


def in_zone(zone):
    rule = {"key": "zone", "operator": "In", "values": [zone]}
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}}


_MODES = {"accessModes": ["ReadWriteOnce"]}
_FRONT = {"app": "web", "tier": "front"}
_SELECTOR = {"selector": {"matchLabels": _FRONT}, "template": template(labels=_FRONT)}
_SET = workload("StatefulSet", serviceName="web", **claim_templates("1Gi"))
_CLAIM_SPEC = {"storageClassName": "gp3", "volumeName": "a", **_MODES, **size("2Gi")}
_CLAIM = thing("v1", "PersistentVolumeClaim", "data", spec=_CLAIM_SPEC)
_DISK = {"capacity": {"storage": "1Gi"}, "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": "a"}}
_VOLUME = thing("v1", "PersistentVolume", "a", spec=_MODES | _DISK | in_zone("a"))
_CLASS = thing("storage.k8s.io/v1", "StorageClass", "gp3", provisioner="ebs.csi.aws.com")
_PRIORITY = thing("scheduling.k8s.io/v1", "PriorityClass", "high", value=10)
_SERVICE = thing("v1", "Service", "web", spec={"ports": [{"port": 80}]})

UPDATES = [
    *(Update(workload(kind), _SELECTOR) for kind in ("Deployment", "DaemonSet", "ReplicaSet")),
    Update(_SET, _SELECTOR),
    Update(_SET, {"serviceName": "other"}),
    Update(_SET, {"podManagementPolicy": "Parallel"}),
    Update(_SET, claim_templates("2Gi")),
    Update(_SET, {"replicas": 3, "podManagementPolicy": "OrderedReady"}, is_refused=False),
    Update(_SET, claim_templates("1024Mi"), is_refused=False),
    Update(_CLAIM, {"storageClassName": "io2"}),
    Update(_CLAIM, {"accessModes": ["ReadWriteMany"]}),
    Update(_CLAIM, {"volumeMode": "Block"}),
    Update(_CLAIM, {"volumeName": "b"}),
    Update(_CLAIM, size("1Gi")),
    Update(_CLAIM, {"volumeMode": "Filesystem"}, is_refused=False),
    Update(_VOLUME, in_zone("b")),
    Update(_VOLUME, {"volumeMode": "Block"}),
    Update(_VOLUME, {"capacity": {"storage": "2Gi"}}, is_refused=False),
    Update(_CLASS, {"provisioner": "efs.csi.aws.com"}),
    Update(_CLASS, {"volumeBindingMode": "WaitForFirstConsumer"}),
    Update(_CLASS, {"allowVolumeExpansion": True}, is_refused=False),
    Update(_PRIORITY, {"value": 20}),
    Update(_PRIORITY, {"preemptionPolicy": "Never"}),
    Update(_PRIORITY, {"description": "urgent"}, is_refused=False),
    Update(_SERVICE, {"clusterIP": "None"}),
    Update(_SERVICE, {"type": "NodePort"}, is_refused=False),
]
