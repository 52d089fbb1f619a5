"""kubelet's settings, and how it gets from a machine's capacity to what pods may use."""

import struct
from collections.abc import Mapping
from fractions import Fraction

from msgspec.structs import replace

from bayplan.inputs.fields import Field
from bayplan.inputs.specs import Amount, Amounts, KubeletSpec
from bayplan.model.errors import UsageError
from bayplan.model.frozen import FrozenDict
from bayplan.model.nodes import Node
from bayplan.model.quantity import CPU, EPHEMERAL_STORAGE, HUGEPAGES_PREFIX, MEMORY, MI, PODS, Units

DEFAULT_MAX_PODS = 110
RESERVABLE = (CPU, MEMORY, EPHEMERAL_STORAGE)
EVICTION_SIGNALS = {"memory.available": MEMORY, "nodefs.available": EPHEMERAL_STORAGE}
"""The only thresholds that reduce allocatable."""


UPSTREAM_DEFAULTS = KubeletSpec(
    eviction_hard=FrozenDict({MEMORY: 100 * MI, EPHEMERAL_STORAGE: Fraction(10)})
)


def capacity_and_allocatable(
    machine: Mapping[str, int], kubelet: KubeletSpec
) -> tuple[Units, Units]:
    pods = kubelet.max_pods or DEFAULT_MAX_PODS
    if kubelet.pods_per_core:
        pods = min(pods, kubelet.pods_per_core * machine[CPU] // 1000)
    capacity = {PODS: pods, **machine}
    allocatable = dict(capacity)
    for resource in RESERVABLE:
        whole = capacity[resource]
        allocatable[resource] -= (
            _reserved(kubelet.kube_reserved.get(resource, 0), whole)
            + _reserved(kubelet.system_reserved.get(resource, 0), whole)
            + _threshold(kubelet.eviction_hard.get(resource, 0), whole)
        )
    allocatable[MEMORY] -= sum(
        size for name, size in capacity.items() if name.startswith(HUGEPAGES_PREFIX)
    )
    return FrozenDict(capacity), FrozenDict({name: max(n, 0) for name, n in allocatable.items()})


def with_resources(node: Node, units: Mapping[str, int]) -> Node:
    """For those of which kubelet reserves nothing."""
    capacity, allocatable = ({**each, **units} for each in (node.capacity, node.allocatable))
    return replace(node, capacity=FrozenDict(capacity), allocatable=FrozenDict(allocatable))


def _reserved(amount: Amount, whole: int) -> int:
    return amount if isinstance(amount, int) else whole * amount // 100


def _threshold(amount: Amount, whole: int) -> int:
    """kubelet holds a percentage as a 32-bit float, so 10% is 0.10000000149 of the disk."""
    if isinstance(amount, int):
        return amount
    if amount == 100:  # kubelet's way to switch a threshold off
        return 0
    return int(whole * _float32(_float32(float(amount)) / 100))


def _float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def _read_amounts(field: Field, resources: Mapping[str, str], percentages: bool) -> Amounts:
    return FrozenDict(
        {
            resource: entry.percentage()
            if percentages and entry.scalar().endswith("%")
            else entry.quantity(resource)
            for key, resource in resources.items()
            if (entry := field[key])
        }
    )


def read_reserved(field: Field, *, percentages: bool = False) -> Amounts:
    return _read_amounts(field, {name: name for name in RESERVABLE}, percentages)


def read_eviction(field: Field) -> Amounts:
    return _read_amounts(field, EVICTION_SIGNALS, percentages=True)


def read_kubelet(field: Field, *, percentages: bool = False) -> KubeletSpec:
    """From KubeletConfiguration's keys. Only a `Config` may reserve a percentage."""
    return KubeletSpec(
        field["maxPods"].count() or None,
        field["podsPerCore"].count() or None,
        read_reserved(field["kubeReserved"], percentages=percentages),
        read_reserved(field["systemReserved"], percentages=percentages),
        read_eviction(field["evictionHard"]),
    )


def check_max_pods(max_pods: int) -> None:
    if not 1 <= max_pods < 2**31:
        raise UsageError(f"--max-pods must be from 1 to {2**31 - 1:,}, not {max_pods:,}.")
