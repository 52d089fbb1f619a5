"""What EC2 says of an instance type."""

from bayplan.model.frozen import Value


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

    @property
    def eni_max_pods(self) -> int:
        """A pod for each secondary address, and aws-node and kube-proxy, which need none."""
        return self.max_enis * (self.ips_per_eni - 1) + 2
