"""kubelet's settings, and how it gets from a machine's capacity to what pods may use."""

import re
import struct
from collections.abc import Mapping
from fractions import Fraction

from bayplan.inputs.nodes.fields import Field
from bayplan.model.frozen import EMPTY, FrozenDict, Value
from bayplan.model.quantity import CPU, EPHEMERAL_STORAGE, HUGEPAGES_PREFIX, MEMORY, MI, PODS, Units

DEFAULT_MAX_PODS = 110
RESERVABLE = (CPU, MEMORY, EPHEMERAL_STORAGE)
EVICTION_SIGNALS = {"memory.available": MEMORY, "nodefs.available": EPHEMERAL_STORAGE}
"""The only thresholds that reduce allocatable."""

_PERCENTAGE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,9})?)%")

Amount = int | Fraction
"""Scheduler units, or as a Fraction a percentage of capacity."""
Amounts = FrozenDict[str, Amount]


class Kubelet(Value, frozen=True):
    """Holds only what was set. Each map is keyed by resource."""

    max_pods: int | None = None
    pods_per_core: int | None = None
    kube_reserved: Amounts = EMPTY
    system_reserved: Amounts = EMPTY
    eviction_hard: Amounts = EMPTY

    def overlaid(self, later: "Kubelet") -> "Kubelet":
        return Kubelet(
            later.max_pods or self.max_pods,
            later.pods_per_core or self.pods_per_core,
            FrozenDict(self.kube_reserved | later.kube_reserved),
            FrozenDict(self.system_reserved | later.system_reserved),
            FrozenDict(self.eviction_hard | later.eviction_hard),
        )

    def pod_limit(self, cpu_millis: int) -> int:
        most = self.max_pods or DEFAULT_MAX_PODS
        return min(most, self.pods_per_core * cpu_millis // 1000) if self.pods_per_core else most


UPSTREAM_DEFAULTS = Kubelet(
    eviction_hard=FrozenDict({MEMORY: 100 * MI, EPHEMERAL_STORAGE: Fraction(10)})
)


def capacity_and_allocatable(machine: Mapping[str, int], kubelet: Kubelet) -> tuple[Units, Units]:
    capacity = {PODS: kubelet.pod_limit(machine[CPU]), **machine}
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


def read_percentage(field: Field) -> Fraction:
    found = _PERCENTAGE.fullmatch(field.scalar())
    if found is None or Fraction(found[1]) > 100:
        raise field.error(f"must be a percentage from 0% to 100%, not {field.scalar()!r}.")
    return Fraction(found[1])


def _read_amounts(field: Field, resources: Mapping[str, str], percentages: bool) -> Amounts:
    return FrozenDict(
        {
            resource: read_percentage(entry)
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


def read_kubelet(field: Field, *, percentages: bool = False) -> Kubelet:
    """From KubeletConfiguration's keys. Only a `Config` may reserve a percentage."""
    return Kubelet(
        field["maxPods"].count() or None,
        field["podsPerCore"].count() or None,
        read_reserved(field["kubeReserved"], percentages=percentages),
        read_reserved(field["systemReserved"], percentages=percentages),
        read_eviction(field["evictionHard"]),
    )
