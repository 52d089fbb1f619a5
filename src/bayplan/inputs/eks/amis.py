"""What an EC2 instance offers once an EKS machine image has configured kubelet on it."""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence

from bayplan.inputs.eks.kubelet import DEFAULT_MAX_PODS, UPSTREAM_DEFAULTS
from bayplan.inputs.specs import KubeletSpec, NodeGroupSpec
from bayplan.model.frozen import FrozenDict
from bayplan.model.instance_types import InstanceType
from bayplan.model.quantity import CPU, EPHEMERAL_STORAGE, GI, KI, MEMORY, MI
from bayplan.model.version import KubernetesVersion

_DEFAULT_VOLUME_BYTES = 80 * GI


AL2023 = "AmazonLinux2023"
AL2 = "AmazonLinux2"
BOTTLEROCKET = "Bottlerocket"
UBUNTU = "Ubuntu"
WINDOWS = "Windows"
AMI_FAMILIES = (AL2023, AL2, BOTTLEROCKET, UBUNTU, WINDOWS)

EFA = "vpc.amazonaws.com/efa"
GPU_PRESENT = "nvidia.com/gpu.present"
UNSEEN_LAUNCH_TEMPLATE = "The launch template of {} changes nothing about its disk or kubelet."

_FAMILY_BY_AMI_TYPE = {"AL2_": AL2, "BOTTLEROCKET": BOTTLEROCKET, "WINDOWS": WINDOWS}
_DATA_DEVICES: dict[str | None, str] = {BOTTLEROCKET: "/dev/xvdb", WINDOWS: "/dev/sda1"}
_WINDOWS_BUILDS = {"2019": "10.0.17763", "2022": "10.0.20348", "2025": "10.0.26100"}
_FIRST_WITH_GPU_LABEL = 35
_ADDRESSES_PER_PREFIX = 16
_GPU_RESOURCES = {"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}

_LONGEST_EXPRESSION = 300
_CONDITIONAL = re.compile(r"([^?:]+)\?([^?:]+):(.+)")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def family_of(group: NodeGroupSpec) -> str:
    return group.ami_family or AL2023


def volume_of(group: NodeGroupSpec) -> int:
    return _DEFAULT_VOLUME_BYTES if group.volume_bytes is None else group.volume_bytes


def ami_family(name: str) -> str | None:
    """`UbuntuPro2204` and `WindowsServer2022CoreContainer` count as Ubuntu and Windows."""
    return next((known for known in AMI_FAMILIES if name.lower().startswith(known.lower())), None)


def family_of_ami_type(ami_type: str | None) -> str:
    """From a managed group's `amiType`, such as `BOTTLEROCKET_x86_64`."""
    families = _FAMILY_BY_AMI_TYPE.items()
    return next((name for start, name in families if (ami_type or "").startswith(start)), AL2023)


def is_stock(ami_type: str | None) -> bool:
    return not (ami_type or "").startswith(("CUSTOM", "ami-"))


def data_device(family: str | None) -> str:
    """The disk that kubelet uses."""
    return _DATA_DEVICES.get(family, "/dev/xvda")


def default_volume(family: str | None) -> int:
    """Of EKS's API and of Karpenter. eksctl's is larger."""
    return (50 if family == WINDOWS else 20) * GI


def windows_build(image: str) -> str | None:
    """Of a family or alias such as `WindowsServer2022CoreContainer` or `windows2022@latest`."""
    found = re.search("windows(?:server)?([0-9]{4})", image.lower())
    return _WINDOWS_BUILDS.get(found[1]) if found else None


def image_labels(instance: InstanceType, family: str, version: KubernetesVersion) -> dict[str, str]:
    """Those that nodeadm sets from the hardware."""
    has_label = family == AL2023 and version.at_least(_FIRST_WITH_GPU_LABEL)
    is_nvidia = instance.gpu_manufacturer == "nvidia"
    return {GPU_PRESENT: "true"} if has_label and is_nvidia else {}


def reserved_cpu_millis(cpu_millis: int) -> int:
    """6% of the first core, 1% of the second, 0.5% of the next two, and 0.25% of the rest."""
    bands = ((0, 1000, 600), (1000, 2000, 100), (2000, 4000, 50), (4000, cpu_millis, 25))
    return sum(max(min(cpu_millis, end) - start, 0) * rate // 10_000 for start, end, rate in bands)


def reserved_memory_bytes(pods: int) -> int:
    return (255 + 11 * pods) * MI


def estimated_memory_bytes(instance: InstanceType) -> int:
    """Karpenter's estimate of what the kernel will report. It errs on the low side."""
    mib = instance.memory_mib - (64 if instance.architecture == "arm64" else 0)
    return (mib - -(-mib * 75 // 1000)) * MI


def disk_bytes(volume_bytes: int, family: str) -> int:
    """The volume less its other partitions and file system overhead, as seen on real nodes."""
    if family == BOTTLEROCKET:
        return volume_bytes * 20_624_592 // (20 * GI) * KI
    return max(volume_bytes - (77_844 if family == AL2023 else 12_308) * KI, 0)


def devices(instance: InstanceType) -> dict[str, int]:
    """The extended resources that the maker's device plugin would advertise."""
    counts = {
        _GPU_RESOURCES.get(instance.gpu_manufacturer, ""): instance.gpus,
        "aws.amazon.com/neuron": instance.neuron_devices,
        "aws.amazon.com/neuroncore": instance.neuron_cores,
    }
    return {name: count for name, count in counts.items() if name and count}


def machine(instance: InstanceType, family: str, volume_bytes: int) -> dict[str, int]:
    return {
        CPU: instance.vcpus * 1000,
        MEMORY: estimated_memory_bytes(instance),
        EPHEMERAL_STORAGE: disk_bytes(volume_bytes, family),
        **devices(instance),
    }


def managed_max_pods(choices: Sequence[InstanceType], *, prefixes: bool) -> int:
    """EKS sets one figure for a whole group, so the type that allows the fewest decides."""
    return min(_managed_max_pods(instance, prefixes) for instance in choices)


def _managed_max_pods(instance: InstanceType, prefixes: bool) -> int:
    per_slot = _ADDRESSES_PER_PREFIX if prefixes and instance.nitro else 1
    pods = instance.max_enis * (instance.ips_per_eni - 1) * per_slot + 2
    return min(pods, 110 if instance.vcpus < 30 else 250)


def image_max_pods(instance: InstanceType | None, family: str) -> int:
    """What the image picks by itself. No image looks at the CNI's settings."""
    if instance is None:
        return DEFAULT_MAX_PODS
    # Windows pods take their addresses from the first interface only.
    return instance.ips_per_eni - 1 if family == WINDOWS else instance.eni_max_pods


def eks_kubelet(family: str, cpu_millis: int, image_pods: int, given: KubeletSpec) -> KubeletSpec:
    """The image's settings with `given` on top.

    Raising max pods reserves more memory only on Bottlerocket. The other images have worked out
    the reservation from their own figure, `image_pods`, before they see the override.
    """
    pods = given.max_pods if family == BOTTLEROCKET and given.max_pods else image_pods
    reserved = {
        CPU: reserved_cpu_millis(cpu_millis),
        MEMORY: reserved_memory_bytes(pods),
        EPHEMERAL_STORAGE: GI,
    }
    image = KubeletSpec(
        image_pods,
        kube_reserved=FrozenDict(reserved),
        eviction_hard=UPSTREAM_DEFAULTS.eviction_hard,
    )
    return image.overlaid(given)


def evaluate_max_pods(expression: str, instance: InstanceType) -> int | None:
    """nodeadm's `maxPodsExpression`. None unless it is integer arithmetic and `a ? b : c`."""
    if len(expression) > _LONGEST_EXPRESSION:
        return None
    names = {
        "default_enis": instance.max_enis,
        "ips_per_eni": instance.ips_per_eni,
        "max_pods": instance.eni_max_pods,
    }
    try:
        pods = _evaluate_text(" ".join(expression.split()), names)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError):
        return None
    return pods if 0 < pods < 2**31 else None


def _evaluate_text(text: str, names: Mapping[str, int]) -> int:
    if parts := _CONDITIONAL.fullmatch(text):
        return _evaluate_text(parts[2] if _evaluate_text(parts[1], names) else parts[3], names)
    return _evaluate(ast.parse(text.strip(), mode="eval").body, names)


def _evaluate(node: ast.expr, names: Mapping[str, int]) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            return names[name]
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            return _OPERATORS[type(sign)](_evaluate(left, names), _evaluate(right, names))
    raise ValueError("not integer arithmetic")
