"""The labels that Karpenter derives from an instance type."""

import re

from bayplan.inputs.nodes.labels import system_labels, type_labels
from bayplan.model.instance_types import InstanceType

AWS = "karpenter.k8s.aws"
AUTO_MODE = "eks.amazonaws.com"
CAPACITY_TYPE = "karpenter.sh/capacity-type"

_CATEGORY_AND_GENERATION = re.compile(r"([a-z]+)(?:-[0-9]+tb)?([0-9]*)")


def _facts(instance: InstanceType) -> dict[str, object]:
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


def instance_labels(instance: InstanceType, provider: str, os: str) -> dict[str, str | None]:
    """Every key that the catalog can answer for, with None for a label that this type lacks."""
    own = {
        f"{provider}/instance-{name}": None if value is None else str(value)
        for name, value in _facts(instance).items()
    }
    return {**system_labels(os, instance.architecture), **type_labels(instance.name), **own}
