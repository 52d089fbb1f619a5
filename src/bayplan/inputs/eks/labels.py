"""The labels and taints of described nodes: the well-known ones, and checks on the user's own."""

import re

from bayplan.inputs.fields import Field
from bayplan.inputs.kubernetes.validation.syntax import label_key_problem, label_value_problem
from bayplan.model.instance_types import InstanceType
from bayplan.model.names import (
    ARCH,
    EKS_CAPACITY_TYPE,
    HOSTNAME,
    INSTANCE_TYPE,
    LEGACY_REGION,
    LEGACY_ZONE,
    OS,
    REGION,
    ZONE,
)
from bayplan.model.taints import NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE, TAINT_EFFECTS, Taint

EKS_GROUP = "eks.amazonaws.com/nodegroup"
EKS_COMPUTE_TYPE = "eks.amazonaws.com/compute-type"
EKSCTL_CLUSTER = "alpha.eksctl.io/cluster-name"
EKSCTL_GROUP = "alpha.eksctl.io/nodegroup-name"
PROVISIONER = "karpenter.sh/provisioner-name"
LEGACY_INSTANCE_TYPE = "beta.kubernetes.io/instance-type"
UNKNOWN_VALUE = "unknown"

NEVER_JOINS = "kubelet will not start, so the nodes never join."
RESERVED_PREFIX_HINT = "Use a prefix outside kubernetes.io and k8s.io, or node.kubernetes.io."

_LEGACY_OS = "beta.kubernetes.io/os"
_LEGACY_ARCH = "beta.kubernetes.io/arch"
_OPEN_TO_KUBELET = frozenset(
    {HOSTNAME, OS, ARCH, ZONE, REGION, LEGACY_ZONE, LEGACY_REGION}
    | {_LEGACY_OS, _LEGACY_ARCH, LEGACY_INSTANCE_TYPE}
)

KARPENTER_AWS = "karpenter.k8s.aws"
AUTO_MODE = "eks.amazonaws.com"

_CATEGORY_AND_GENERATION = re.compile(r"([a-z]+)(?:-[0-9]+tb)?([0-9]*)")


def system_labels(os: str, architecture: str) -> dict[str, str]:
    return {OS: os, ARCH: architecture, _LEGACY_OS: os, _LEGACY_ARCH: architecture}


def type_labels(instance_type: str) -> dict[str, str]:
    return {INSTANCE_TYPE: instance_type, LEGACY_INSTANCE_TYPE: instance_type}


def managed_group_labels(group: str, capacity_type: str | None = None) -> dict[str, str]:
    return {EKS_GROUP: group, EKS_CAPACITY_TYPE: capacity_type or "ON_DEMAND"}


def cloud_labels(group: str, *, managed: bool) -> dict[str, str]:
    """Those of the cloud controller, and of EKS on a managed group. Only AWS knows some values."""
    labels = {"k8s.io/cloud-provider-aws": UNKNOWN_VALUE}
    if managed:
        labels |= managed_group_labels(group) | {f"{EKS_GROUP}-image": UNKNOWN_VALUE}
    return labels


def label_problem(key: str, value: str) -> str | None:
    if problem := label_key_problem(key):
        return f"its key's {problem}" if " part " in problem else f"its key {problem}"
    if "/" in value:
        return "a value cannot contain '/'"
    if label_value_problem(value):
        return (
            "a value has at most 63 letters, digits, '-', '_' or '.', "
            "with a letter or digit at each end"
        )
    return None


def taint_problem(taint: Taint) -> str | None:
    if taint.effect not in TAINT_EFFECTS:
        return f"its effect must be {NO_SCHEDULE}, {PREFER_NO_SCHEDULE} or {NO_EXECUTE}"
    return label_problem(taint.key, taint.value)


def kubelet_may_set(key: str) -> bool:
    """kubelet refuses to start with most labels under kubernetes.io and k8s.io."""
    domain = "." + key.rpartition("/")[0]
    return (
        not domain.endswith((".kubernetes.io", ".k8s.io"))
        or domain.endswith((".node.kubernetes.io", ".kubelet.kubernetes.io"))
        or key in _OPEN_TO_KUBELET
    )


def parse_taint(text: str) -> Taint:
    """`key=value:Effect`, as kubectl and kubelet write it. The result is not checked."""
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return Taint(key, effect, value)


def taint_effect(written: str) -> str:
    """EKS's API writes NoSchedule as NO_SCHEDULE."""
    return written.title().replace("_", "")


def read_label(key: str, field: Field) -> str:
    if problem := label_problem(key, field.scalar()):
        raise field.error(f"is not a valid label: {problem}.")
    return field.scalar()


def read_zone(field: Field) -> str:
    if not field.scalar():
        raise field.error("must name a zone.")
    return read_label(ZONE, field)


def read_labels(field: Field) -> dict[str, str]:
    return {key: read_label(key, entry) for key, entry in field.entries().items()}


def checked_taint(taint: Taint, field: Field) -> Taint:
    if problem := taint_problem(taint):
        raise field.error(f"is not a valid taint: {problem}.")
    return taint


def read_taint(field: Field) -> Taint:
    taint = Taint(field["key"].text(), field["effect"].text(), field["value"].scalar())
    return checked_taint(taint, field)


def instance_labels(instance: InstanceType, provider: str, os: str) -> dict[str, str | None]:
    """The labels that Karpenter derives from a type, with None for each that this type lacks."""
    own = {
        f"{provider}/instance-{name}": None if value is None else str(value)
        for name, value in _instance_facts(instance).items()
    }
    return {**system_labels(os, instance.architecture), **type_labels(instance.name), **own}


def _instance_facts(instance: InstanceType) -> dict[str, object]:
    """None where Karpenter sets no label."""
    family, _, size = instance.name.partition(".")
    parts = _CATEGORY_AND_GENERATION.match(family)
    return {
        "category": parts[1] if parts else None,
        "generation": parts[2] or None if parts else None,
        "family": family,
        "size": size,
        "cpu": instance.vcpus,
        "cpu-manufacturer": instance.cpu_manufacturer,
        "cpu-sustained-clock-speed-mhz": instance.cpu_mhz or None,
        "ebs-bandwidth": instance.ebs_mbps or None,
        "network-bandwidth": instance.network_mbps or None,
        "encryption-in-transit-supported": instance.encryption_in_transit or None,
        "memory": instance.memory_mib,
        "hypervisor": instance.hypervisor,
        "capability-flex": str("-flex" in family).lower(),
        "local-nvme": instance.local_nvme_gb or None,
        "gpu-name": instance.gpu_name or None,
        "gpu-manufacturer": instance.gpu_manufacturer or None,
        "gpu-count": instance.gpus or None,
        "gpu-memory": instance.gpu_memory_mib or None,
        "accelerator-name": instance.neuron_name or None,
        "accelerator-manufacturer": "aws" if instance.neuron_devices else None,
        "accelerator-count": instance.neuron_devices or None,
    }
