"""Kubernetes quantities, parsed exactly and never through a float.

Two units are in use. Manifests are held in *millis*, thousandths of the written value, which is
all that the API server keeps. The scheduler's *units* are millicores for CPU and whole numbers
(bytes, pods, devices) for everything else; a pod is converted once, on its total.
"""

import re
from fractions import Fraction
from functools import lru_cache
from math import ceil

from bayplan.model.frozen import FrozenDict

CPU = "cpu"
MEMORY = "memory"
EPHEMERAL_STORAGE = "ephemeral-storage"
PODS = "pods"
HUGEPAGES_PREFIX = "hugepages-"

KI, MI, GI = 2**10, 2**20, 2**30

Millis = FrozenDict[str, int]
"""Resource name to thousandths: `cpu: 100m` is 100 and `memory: 1Ki` is 1,024,000."""
Units = FrozenDict[str, int]
"""Resource name to scheduler units: `cpu: 100m` is 100 and `memory: 1Ki` is 1,024."""

_BINARY = {"Ei": 2**60, "Pi": 2**50, "Ti": 2**40, "Gi": GI, "Mi": MI, "Ki": KI}
_DECIMAL = {"E": 18, "P": 15, "T": 12, "G": 9, "M": 6, "k": 3, "": 0, "m": -3, "u": -6, "n": -9}
_SHAPE = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?([eEinumkKMGTP]*[-+]?[0-9]*)")
_EXPONENT = re.compile(r"[eE][-+]?[0-9]+")
_LARGEST_MILLIS = (2**63 - 1) * 1000
# Past this a number is beyond the cap or below a milli, and need not be worked out.
_LARGEST_EXPONENT = 400

_BAD_SHAPE = (
    "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
)
_BAD_SUFFIX = "unable to parse quantity's suffix"


@lru_cache(maxsize=4096)
def parse_millis(quantity: str | int | float) -> int:
    """Raises ValueError with the API server's own words."""
    text = str(quantity).strip()
    shape = _SHAPE.fullmatch(text)
    if not text or shape is None or len(text) > _LARGEST_EXPONENT:
        raise ValueError(_BAD_SHAPE)
    sign, whole, decimals, suffix = shape.groups("")
    number = Fraction(int(whole + decimals or "0"), 10 ** len(decimals))
    millis = min(ceil(number * _multiplier(suffix) * 1000), _LARGEST_MILLIS)
    return -millis if sign == "-" else millis


def _multiplier(suffix: str) -> Fraction:
    if suffix in _BINARY:
        return Fraction(_BINARY[suffix])
    if suffix in _DECIMAL:
        return Fraction(10) ** _DECIMAL[suffix]
    if _EXPONENT.fullmatch(suffix):
        return Fraction(10) ** max(-_LARGEST_EXPONENT, min(int(suffix[1:]), _LARGEST_EXPONENT))
    raise ValueError(_BAD_SUFFIX)


def to_units(resource: str, millis: int) -> int:
    return millis if resource == CPU else -(-millis // 1000)


def parse_units(resource: str, quantity: str | int | float) -> int:
    return to_units(resource, parse_millis(quantity))


def is_bytes(resource: str) -> bool:
    return resource in (MEMORY, EPHEMERAL_STORAGE) or resource.startswith(HUGEPAGES_PREFIX)


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def format_millis(resource: str, millis: int) -> str:
    """The shortest exact form, as the API server prints it: `1500m`, `2`, `512Mi`, `1G`."""
    if millis % 1000:
        return f"{millis}m"
    whole = millis // 1000
    scales = dict(_BINARY) if is_bytes(resource) else {}
    scales |= {suffix: 10**power for suffix, power in _DECIMAL.items() if power > 0}
    forms = [f"{whole // by}{suffix}" for suffix, by in scales.items() if whole and not whole % by]
    return min(forms, key=len, default=str(whole))


def describe_amount(resource: str, units: int) -> str:
    """`250m CPU`, `6.8Gi of memory`."""
    return f"{describe_units(resource, units)} {'CPU' if resource == CPU else f'of {resource}'}"


def describe_units(resource: str, units: int) -> str:
    """A rounded form for people to read: `250m`, `3.92`, `6.8Gi`."""
    if resource == CPU:
        return f"{units}m" if 0 < abs(units) < 1000 else f"{units / 1000:.10g}"
    if is_bytes(resource):
        for suffix, scale in _BINARY.items():
            if abs(units) >= scale:
                return f"{round(units / scale, 2):g}{suffix}"
    return str(units)
