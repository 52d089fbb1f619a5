"""The VPC CNI: its variables as ipamd parses them, its branch ENIs, and the blocks of a VPC."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from bayplan.inputs.eks.kubelet import with_resources
from bayplan.inputs.fields import Field
from bayplan.model.frozen import FrozenDict
from bayplan.model.instance_types import InstanceType
from bayplan.model.network import POD_ENI, CniSettings, Variable
from bayplan.model.nodes import Node
from bayplan.model.wording import nearest

PREFIXES = "ENABLE_PREFIX_DELEGATION"
CUSTOM_NETWORKING = "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"
IPV4 = "ENABLE_IPv4"
IPV6 = "ENABLE_IPv6"
MULTI_NIC = "ENABLE_MULTI_NIC"
CLUSTER_NAME = "CLUSTER_NAME"
ENI_CONFIG_LABEL = "ENI_CONFIG_LABEL_DEF"
ENI_CONFIG_ANNOTATION = "ENI_CONFIG_ANNOTATION_DEF"
_COOLDOWN = "IP_COOLDOWN_PERIOD"
_TARGETS = ("WARM_PREFIX_TARGET", "WARM_IP_TARGET", "MINIMUM_IP_TARGET")
_ENFORCING = ("strict", "standard")
_UNMODELLED = (MULTI_NIC, "DISABLE_NETWORK_RESOURCE_PROVISIONING", "ENABLE_IMDS_ONLY_MODE")

# What ipamd takes where a variable is absent or cannot be parsed.
_NUMBERS = {"WARM_ENI_TARGET": 1, **dict.fromkeys(_TARGETS, 0), "MAX_ENI": 0, _COOLDOWN: 30}
_SWITCHES = {
    **dict.fromkeys((PREFIXES, CUSTOM_NETWORKING, IPV4, IPV6, MULTI_NIC), False),
    "ENABLE_POD_ENI": False,
    "ENABLE_SUBNET_DISCOVERY": True,
    "AWS_MANAGE_ENIS_NON_SCHEDULABLE": False,
}
MODELLED = (*_NUMBERS, *_SWITCHES, CLUSTER_NAME, ENI_CONFIG_LABEL, ENI_CONFIG_ANNOTATION)

STOCK = {
    "WARM_ENI_TARGET": "1",
    "WARM_PREFIX_TARGET": "1",
    **dict.fromkeys((IPV4, "ENABLE_SUBNET_DISCOVERY"), "true"),
    **dict.fromkeys((PREFIXES, CUSTOM_NETWORKING, IPV6, MULTI_NIC, "ENABLE_POD_ENI"), "false"),
}
"""What the stock manifest sets."""
IPV6_FAMILY = {IPV6: "true", IPV4: "false", PREFIXES: "true"}
"""What EKS sets in an IPv6 cluster."""

_OTHERS = frozenset(
    """ADDITIONAL_ENI_TAGS ANNOTATE_POD_IP AWS_DEFAULT_REGION AWS_EC2_ENDPOINT
    AWS_EXTERNAL_SERVICE_CIDRS AWS_REGION AWS_VPC_CNI_NODE_PORT_SUPPORT AWS_VPC_ENI_MTU
    AWS_VPC_K8S_CNI_BACKING_STORE AWS_VPC_K8S_CNI_CONFIGURE_RPFILTER AWS_VPC_K8S_CNI_CONNMARK
    AWS_VPC_K8S_CNI_EXCLUDE_SNAT_CIDRS AWS_VPC_K8S_CNI_EXTERNALSNAT AWS_VPC_K8S_CNI_LOGLEVEL
    AWS_VPC_K8S_CNI_LOG_FILE AWS_VPC_K8S_CNI_RANDOMIZESNAT AWS_VPC_K8S_CNI_VETHPREFIX
    AWS_VPC_K8S_PLUGIN_LOG_FILE AWS_VPC_K8S_PLUGIN_LOG_LEVEL CLUSTER_ENDPOINT
    DISABLE_INTROSPECTION DISABLE_LEAKED_ENI_CLEANUP DISABLE_METRICS
    DISABLE_NETWORK_RESOURCE_PROVISIONING DISABLE_POD_V6 DISABLE_TCP_EARLY_DEMUX
    ENABLE_BANDWIDTH_PLUGIN ENABLE_IMDS_ONLY_MODE ENABLE_NFTABLES ENABLE_V4_EGRESS
    ENABLE_V6_EGRESS INTROSPECTION_BIND_ADDRESS MY_NODE_NAME MY_POD_NAME
    NETWORK_POLICY_ENFORCING_MODE POD_MTU POD_SECURITY_GROUP_ENFORCING_MODE VPC_CNI_VERSION
    VPC_ID""".split()  # noqa: SIM905
)
_SHORT_FORMS = {"CUSTOM_NETWORKING": CUSTOM_NETWORKING, "MIN_IP_TARGET": "MINIMUM_IP_TARGET"}

# Go's strconv.Atoi and strconv.ParseBool.
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}

Environment = Mapping[str, str]


_BY_VCPUS = ((1, 4), (2, 9), (4, 18), (8, 38))
_CHECKED_FAMILIES = frozenset(
    {"c5", "c5a", "c5ad", "m6a", "m6g", "m6gd", "m6i", "m7a", "m7g", "m7gd"}
)
_CHECKED_TYPES = frozenset(
    {"m5.large", "m5.xlarge", "m5.2xlarge", "m5.4xlarge", "m5.24xlarge", "m5a.xlarge", "r6i.xlarge"}
)
_EXCEPTIONS = {"a1.medium": 10, "m5zn.large": 13, "m5zn.xlarge": 29, "m6in.metal": 106}
_FLEX_BY_VCPUS = {2: 3, 4: 8, 8: 18, 16: 34, 32: 54}

_LARGEST, _SMALLEST = 16, 28


def meant_by(name: str) -> str | None:
    """The modelled variable that `name` misspells, if any."""
    if name in MODELLED or name in _OTHERS:
        return None
    guess = _SHORT_FORMS.get(name.upper()) or nearest(name, (*MODELLED, *_OTHERS))
    return guess if guess in MODELLED else None


def _number(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) and int(text) >= 0 else None


def number(environment: Environment, name: str) -> int:
    parsed = _number(environment.get(name, ""))
    return _NUMBERS[name] if parsed is None else parsed


def is_on(environment: Environment, name: str) -> bool:
    return _BOOLEANS.get(environment.get(name, ""), _SWITCHES[name])


def why_ignored(name: str, text: str) -> str | None:
    if text and name in _NUMBERS and name != _COOLDOWN and _number(text) is None:
        outcome = f"uses {_NUMBERS[name]}" if _NUMBERS[name] else "takes it as unset"
        return f"{name} is {text!r}, which is not a whole number of 0 or more, so ipamd {outcome}."
    if text and name in _SWITCHES and text not in _BOOLEANS:
        default = str(_SWITCHES[name]).lower()
        return f"{name} is {text!r}, which is neither true nor false, so ipamd uses {default}."
    return None


def parse_settings(environment: Environment) -> CniSettings:
    return CniSettings(
        warm_eni_target=number(environment, "WARM_ENI_TARGET"),
        warm_ip_target=number(environment, "WARM_IP_TARGET"),
        minimum_ip_target=number(environment, "MINIMUM_IP_TARGET"),
        warm_prefix_target=number(environment, "WARM_PREFIX_TARGET"),
        max_eni=number(environment, "MAX_ENI"),
        cooldown_seconds=number(environment, _COOLDOWN),
        prefix_delegation=is_on(environment, PREFIXES),
        custom_networking=is_on(environment, CUSTOM_NETWORKING),
        pod_eni=is_on(environment, "ENABLE_POD_ENI"),
        subnet_discovery=is_on(environment, "ENABLE_SUBNET_DISCOVERY"),
        ipv6=is_on(environment, IPV6),
        manages_cordoned_nodes=is_on(environment, "AWS_MANAGE_ENIS_NON_SCHEDULABLE"),
    )


class Refusal(NamedTuple):
    """Why aws-node would not start."""

    variables: tuple[str, ...]
    cause: str
    fix: str


def refusals(environment: Environment) -> Iterator[Refusal]:
    """The checks of ipamd's `isConfigValid`, and of its entrypoint's `validateEnvVars`."""
    settings = parse_settings(environment)
    if settings.ipv6 and is_on(environment, IPV4):
        cause = f"{IPV4} and {IPV6} are both true, and it has no dual stack"
        yield Refusal((IPV6, IPV4), cause, f"For IPv6, set {IPV4}=false and {PREFIXES}=true.")
    # Releases before 1.10 have neither variable, so a manifest without ENABLE_IPv4 may be sound.
    if IPV4 in environment and not (settings.ipv6 or is_on(environment, IPV4)):
        yield Refusal((IPV4, IPV6), f"neither {IPV4} nor {IPV6} is true", f"Set {IPV4}=true.")
    if settings.ipv6 and not settings.prefix_delegation:
        cause = f"{IPV6} is true and {PREFIXES} is not"
        yield Refusal((IPV6, PREFIXES), cause, f"Set {PREFIXES}=true.")
    if settings.ipv6 and settings.custom_networking:
        cause = f"{IPV6} and {CUSTOM_NETWORKING} are both true"
        yield Refusal((CUSTOM_NETWORKING, IPV6), cause, f"Set {CUSTOM_NETWORKING}=false.")
    # The entrypoint compares these as text.
    if settings.prefix_delegation and all(environment.get(name, "0") <= "0" for name in _TARGETS):
        cause = f"{PREFIXES} is true, and none of {', '.join(_TARGETS)} is above 0"
        fix = "Set WARM_PREFIX_TARGET=1, or a WARM_IP_TARGET."
        yield Refusal((PREFIXES, *_TARGETS), cause, fix)
    for name, text in environment.items():
        if expected := _expected_instead(name, text, settings):
            cause = f"{name} is {text!r}, and must be {expected}"
            yield Refusal((name,), cause, f"Correct {name}, or remove it.")


def _expected_instead(name: str, text: str, settings: CniSettings) -> str | None:
    value, least_mtu = _number(text), 1280 if settings.ipv6 else 576
    match name:
        case "IP_COOLDOWN_PERIOD" if value is None:
            return "a whole number of 0 or more"
        case "AWS_VPC_ENI_MTU" | "POD_MTU" if not least_mtu <= (value or 0) <= 9001:
            return f"a number from {least_mtu} to 9001"
        case "AWS_VPC_K8S_CNI_VETHPREFIX" if len(text) > 4 or text in ("eth", "lo", "vlan"):
            return "at most 4 characters, and not eth, lo or vlan"
        case "AWS_VPC_K8S_PLUGIN_LOG_FILE" if text == "stdout":
            return "stderr or a file"
        case "POD_SECURITY_GROUP_ENFORCING_MODE" if settings.pod_eni and text not in _ENFORCING:
            return "strict or standard"
        case "NETWORK_POLICY_ENFORCING_MODE" if text.lower() not in (*_ENFORCING, "none"):
            return "strict, standard or none"
    return None


def unmodelled_switch(environment: Environment) -> str | None:
    """One that is on, and with which ipamd keeps further pools or does not fill its own."""
    return next((name for name in _UNMODELLED if _BOOLEANS.get(environment.get(name, ""))), None)


def read_variables(mapping: Field) -> FrozenDict[str, Variable]:
    entries = mapping.entries().items()
    return FrozenDict({name: Variable(each.scalar(), each.source) for name, each in entries})


@cache
def branch_limit(instance: InstanceType) -> int:
    """How many pods with security groups of their own a node can hold. 0 if it has no trunk.

    No API gives the figure. The VPC resource controller has a table, which this rule reproduces
    for the common families.
    """
    if not instance.nitro or re.match(r"t[0-9]", instance.name):
        return 0
    if instance.name in _EXCEPTIONS:
        return _EXCEPTIONS[instance.name]
    if "-flex." in instance.name and instance.vcpus in _FLEX_BY_VCPUS:
        return _FLEX_BY_VCPUS[instance.vcpus]
    for vcpus, limit in _BY_VCPUS:
        if instance.vcpus <= vcpus:
            return limit
    if instance.max_enis >= 15:
        return 107
    newer_x86 = instance.architecture == "amd64" and re.match(r"[cmr][6-9]", instance.name)
    return {32: 84, 48: 114}.get(instance.vcpus, 54) if newer_x86 else 54


def is_estimate(instance: InstanceType) -> bool:
    name = instance.name
    checked = name.partition(".")[0] in _CHECKED_FAMILIES or name in (*_CHECKED_TYPES, *_EXCEPTIONS)
    return branch_limit(instance) > 0 and not checked


def observed_limits(nodes: Iterable[tuple[Node, InstanceType]]) -> dict[str, int]:
    """By type, from dumped nodes."""
    return {
        instance.name: node.capacity[POD_ENI]
        for node, instance in nodes
        if not node.planned and node.capacity.get(POD_ENI)
    }


def with_branches(node: Node, limit: int) -> Node:
    is_lacking = limit and POD_ENI not in node.capacity
    return with_resources(node, {POD_ENI: limit}) if is_lacking else node


def parse_cidr(text: str, smallest: int = _SMALLEST) -> IPv4Network:
    """Raises ValueError with words that can follow the text."""
    if ":" in text:
        raise ValueError("is IPv6, and only IPv4 addresses are counted")
    try:
        block = IPv4Network(text if "/" in text else "", strict=False)
    except ValueError:
        raise ValueError("is not a block such as 10.0.0.0/24") from None
    if str(block.network_address) != text.partition("/")[0]:
        raise ValueError(f"has host bits set; the block that holds it is {block}")
    if not _LARGEST <= block.prefixlen <= smallest:
        raise ValueError(f"is a /{block.prefixlen}, outside /{_LARGEST} to /{smallest}")
    return block


def read_cidr(field: Field, smallest: int = _SMALLEST) -> IPv4Network:
    text = field.required_text()
    try:
        return parse_cidr(text, smallest)
    except ValueError as error:
        raise field.error(f"{text} {error}.") from None


def parse_address(text: str | None) -> int | None:
    """None for one that is missing or has been blanked out, such as `10.x.x.x`."""
    try:
        return int(IPv4Address(text)) if text else None
    except ValueError:
        return None
