"""EC2's instance types, from the catalog that `scripts/generate_instance_catalog.py` writes.

The catalog is read on first use, and a row is parsed only when its type is asked for.
"""

from functools import cache
from pathlib import Path
from typing import Any

from bayplan.model.frozen import Value
from bayplan.model.wording import nearest


class InstanceType(Value, frozen=True):
    name: str
    vcpus: int
    memory_mib: int
    architecture: str
    """As `kubernetes.io/arch` has it: amd64 or arm64."""
    max_enis: int
    """Of the default network card, the only one that the VPC CNI uses."""
    ips_per_eni: int
    """IPv4 addresses, the ENI's own included."""
    nitro: bool
    """Nitro or bare metal: the types that take prefixes."""
    gpus: int = 0
    gpu_manufacturer: str = ""
    gpu_name: str = ""
    gpu_memory_mib: int = 0
    """Of one GPU."""
    neuron_devices: int = 0
    """Inferentia or Trainium chips."""
    neuron_cores: int = 0
    neuron_name: str = ""
    hypervisor: str = ""
    """nitro or xen; empty on bare metal."""
    cpu_manufacturer: str = ""
    local_nvme_gb: int = 0
    cpu_mhz: int = 0
    """Sustained."""
    ebs_mbps: int = 0
    """The most, where EBS optimization is always on."""
    network_mbps: int = 0
    """The baseline."""
    encryption_in_transit: str = ""
    """true or false; empty where it is not known."""
    efa_interfaces: int = 0
    ebs_attachments: int = 0
    """The most EBS volumes, the root included. 0 where it is not known."""
    ebs_shared: int = 0
    """1 if each ENI past the first takes one of those attachments."""

    @property
    def eni_max_pods(self) -> int:
        """A pod for each secondary address, and aws-node and kube-proxy, which need none."""
        return self.max_enis * (self.ips_per_eni - 1) + 2


_TEXT_COLUMNS = ("name", "architecture", "hypervisor", "manufacturer", "in_transit")


@cache
def _table() -> tuple[list[str], dict[str, str]]:
    header, *lines = Path(__file__).with_name("instance_types.csv").read_text().splitlines()
    return header.split(","), {line.partition(",")[0]: line for line in lines}


@cache
def find_instance_type(name: str) -> InstanceType | None:
    columns, lines = _table()
    if name not in lines:
        return None
    row: dict[str, Any] = {
        column: cell if column.endswith(_TEXT_COLUMNS) else int(cell or 0)
        for column, cell in zip(columns, lines[name].split(","), strict=True)
    }
    return InstanceType(nitro=row["hypervisor"] != "xen", **row)


@cache
def all_instance_types() -> tuple[InstanceType, ...]:
    return tuple(filter(None, map(find_instance_type, _table()[1])))


def node_instance_types() -> list[InstanceType]:
    """Those that can be Kubernetes nodes: all but the Macs."""
    return [found for found in all_instance_types() if not found.name.startswith("mac")]


def unknown_type_message(name: str) -> str:
    names = _table()[1]
    family = name.lower().partition(".")[0] + "."
    # Among 1,400 similar names the closest is often of another family, which is seldom meant.
    guess = nearest(name, [known for known in names if known.startswith(family)] or names)
    message = f"{name} is not in the catalog of EC2 instance types."
    return f"{message} Did you mean {guess}?" if guess else message
