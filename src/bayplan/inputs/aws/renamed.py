"""Subnets whose keys `--query` has renamed, as in `Subnets[].{id:SubnetId,cidr:CidrBlock}`."""

import re
from typing import Any

from bayplan.inputs.nodes.zones import AWS_ZONE

_KEY_BY_VALUE = {
    "SubnetId": re.compile(r"subnet-[0-9a-f]+"),
    "VpcId": re.compile(r"vpc-[0-9a-f]+"),
    "CidrBlock": re.compile(r"[0-9.]{7,15}/[0-9]{1,2}"),
    "AvailabilityZone": AWS_ZONE,
}
_FREE = re.compile("free|avail", re.IGNORECASE)


def as_subnet(record: dict[str, Any]) -> dict[str, Any] | None:
    """The record under EC2's own keys. None unless it is plainly a subnet, and all is clear."""
    found: dict[str, Any] = {}
    for key, value in record.items():
        own_key = _own_key(key, value)
        if own_key in found or (own_key is None and type(value) is int):
            return None
        if own_key:
            found[own_key] = value
    return found if "CidrBlock" in found else None


def _own_key(key: str, value: Any) -> str | None:
    if type(value) is int:
        return "AvailableIpAddressCount" if _FREE.search(key) else None
    if isinstance(value, str):
        return next((own for own, form in _KEY_BY_VALUE.items() if form.fullmatch(value)), None)
    return key if key == "Tags" else None
