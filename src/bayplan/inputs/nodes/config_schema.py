"""The JSON Schema of a `Config`, for editors and linters.

It never refuses what the reader takes. It leaves to the reader what needs two values, arithmetic
or the catalog: a repeated name, `count` above `maxCount`, a size too small, an unknown type.
"""

from typing import Any

from bayplan.inputs.network.variables import MODELLED
from bayplan.inputs.nodes.config import API_VERSION
from bayplan.inputs.nodes.eks import AMI_FAMILIES
from bayplan.inputs.nodes.kubelet import EVICTION_SIGNALS, RESERVABLE
from bayplan.inputs.nodes.spec import STANDARD_RESOURCES
from bayplan.model.nodes import TAINT_EFFECTS

Schema = dict[str, Any]

_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DOMAIN = "[a-z0-9]([-a-z0-9.]*[a-z0-9])?"
_KEY = f"({_DOMAIN}/)?{_WORD}"
_PERCENT = r"(100(\.0{1,9})?|0?[0-9]{1,2}(\.[0-9]{1,9})?)%"
_AMOUNT = r"\s*\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?\s*"

_FLAG: Schema = {"type": "boolean"}
_TEXT: Schema = {"type": "string"}
_NAME: Schema = {"type": "string", "minLength": 1}
_SCALAR: Schema = {"type": ["string", "number", "boolean"]}


def _text(pattern: str) -> Schema:
    return {"type": "string", "pattern": f"^({pattern})$"}


def _count(least: int = 0) -> Schema:
    return {"type": "integer", "minimum": least, "maximum": 2**31 - 1}


def _choice(*words: str) -> Schema:
    return {"type": "string", "enum": list(words)}


def _amount(pattern: str) -> Schema:
    return _text(pattern) | {"type": ["string", "number"], "minimum": 0}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _optional(schema: Schema) -> Schema:
    """A key with nothing after it counts as absent."""
    if "type" not in schema:
        return schema
    kinds = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    choices = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return schema | {"type": [*kinds, "null"]} | choices


def _given(name: str, kind: str) -> Schema:
    return {"required": [name], "properties": {name: {"type": kind}}}


def _record(*required: str, **fields: tuple[Schema, str]) -> Schema:
    """Each field is its schema and its description."""
    properties = {
        name: {"description": text, **(schema if name in required else _optional(schema))}
        for name, (schema, text) in fields.items()
    }
    needs = {"required": list(required)} if required else {}
    return {"type": "object", "properties": properties, **needs, "additionalProperties": False}


def _map(keys: Schema, value: Schema, suggested: tuple[str, ...] = ()) -> Schema:
    named = {"properties": dict.fromkeys(suggested, value)} if suggested else {}
    return {"type": "object", "propertyNames": keys, **named, "additionalProperties": value}


def _reserved(*names: str) -> Schema:
    amount = _amount(f"{_AMOUNT}|{_PERCENT}")
    return _record(**dict.fromkeys(names, (amount, "An amount, or a percentage of capacity.")))


_LABEL_VALUE = _text(f"({_WORD})?") | _SCALAR | {"minimum": 0}
_LABELS = _map(_text(_KEY), _optional(_LABEL_VALUE))
_ZONE = _LABEL_VALUE | {"minLength": 1}
_RESOURCES = _map(
    _text("|".join((*STANDARD_RESOURCES, "hugepages-.+", f"{_DOMAIN}/{_WORD}"))),
    _amount(_AMOUNT),
    STANDARD_RESOURCES,
)

_TAINT_AS_TEXT = _text(f"{_KEY}(=({_WORD})?)?:({'|'.join(TAINT_EFFECTS)})")
_TAINT = _record(
    *("key", "effect"),
    key=(_text(_KEY), "Written as a label's key."),
    value=(_LABEL_VALUE, "Written as a label's value."),
    effect=(_choice(*TAINT_EFFECTS), "What it does to pods that do not tolerate it."),
)

_GROUP = _record(
    "name",
    name=(_text("[A-Za-z0-9][-A-Za-z0-9_.]{0,55}"), "The name of an eksctl group amends it."),
    count=(_count(), "Nodes, dumped ones included. By default those dumped, or 1."),
    maxCount=(_count(), "The most nodes that it can grow to."),
    autoscaled=(_FLAG, "Whether it grows for Pending pods."),
    instanceType=(_NAME, "An EC2 type, with EKS's reservations and labels."),
    capacity=(_RESOURCES, "Of one node. Beside instanceType it replaces the catalog's figures."),
    amiFamily=(_choice(*AMI_FAMILIES), "By default AmazonLinux2023."),
    managed=(_FLAG, "Whether EKS sets max pods as for a managed group. By default true."),
    volumeSize=(_count(1), "An instance's disk in GiB. By default 80."),
    systemReserved=(_reserved(*RESERVABLE), "Kept from pods, for the operating system."),
    kubeReserved=(_reserved(*RESERVABLE), "Kept from pods, for kubelet and the runtime."),
    evictionHard=(_reserved(*EVICTION_SIGNALS), "kubelet's thresholds, also kept from pods."),
    maxPods=(_count(1), "kubelet's limit. By default EKS's, or 110."),
    labels=(_LABELS, "Of each node."),
    taints=(_list({"anyOf": [_TAINT, _TAINT_AS_TEXT]}), "Each a mapping, or key=value:Effect."),
    zones=(_list(_ZONE), "By default the cluster's."),
    subnets=(_list(_NAME), "Names from the subnets section or from eksctl, or subnet ids."),
    placementGroup=(_NAME, "The placement group that its nodes start in."),
)

_PLACEMENT_GROUP = _record(
    *("name", "strategy"),
    name=(_NAME, "As in EC2."),
    strategy=(_NAME | {"examples": ["cluster", "partition", "spread"]}, "As in EC2."),
    partitions=(_count(1), "In each zone. Only for the partition strategy."),
) | {
    "if": _given("partitions", "integer"),
    "then": {"properties": {"strategy": {"const": "partition"}}},
}

_SUBNET = _record(
    name=(_TEXT, "For node groups to name it by. With a subnet id, another file can give cidr."),
    cidr=(_text(r"[0-9]{1,3}(\.[0-9]{1,3}){3}/[0-9]{1,2}"), "Such as 10.0.0.0/24."),
    zone=(_ZONE, "Such as us-west-2a."),
    used=(_count(), "Addresses in use, running nodes' included."),
    pods=(_FLAG, "Whether it is a pod subnet, for custom networking."),
) | {
    "anyOf": [
        _given("cidr", "string"),
        {"required": ["name"], "properties": {"name": _text("subnet-.*")}},
    ]
}

_SLOT_RULE = _record(
    "resource",
    resource=(_text(f"{_DOMAIN}/{_WORD}"), "An extended resource, such as example.com/slot."),
    nodeSelector=(_LABELS, "The nodes that get it. The first rule that matches decides."),
    count=(_count(), "Slots on each node, in place of perSlot and upTo."),
    perSlot=(_RESOURCES, "What one slot stands for, such as memory: 20Gi."),
    upTo=(_text(_PERCENT), "The share of a node's capacity to divide. By default 100%."),
) | {
    "if": _given("count", "integer"),
    "then": {"properties": {"perSlot": {"type": "null"}, "upTo": {"type": "null"}}},
    "else": {
        "required": ["perSlot"],
        "properties": {"perSlot": {"type": "object", "minProperties": 1}},
    },
}

_WAIVER = _record(
    "code",
    code=(_NAME, "A finding's code. * stands for any text."),
    object=(_NAME, "Such as deployment/dev/*. By default any object."),
    reason=(_TEXT, "Shown with the waived finding."),
)

_VERSION = _text(r"\s*v?1\.[0-9]{1,3}(\.[0-9]{1,3})?([-+].*)?\s*|auto|default|latest|") | {
    "type": ["string", "number"],
    "exclusiveMinimum": 1,
    "exclusiveMaximum": 2,
}
_VARIABLES = _map(_text("[A-Z][A-Za-z0-9_]*"), _optional(_SCALAR), MODELLED)
_LIMITS = _record(
    nodeMemory=(_text(_PERCENT), "The share of a node's memory that a rollout may request.")
)

CONFIG_SCHEMA = _record(
    *("apiVersion", "kind"),
    apiVersion=(_choice(API_VERSION), "The version of this format."),
    kind=(_choice("Config"), "What the document is."),
    metadata=({}, "Not read."),
    kubernetesVersion=(_VERSION, "The release to follow, such as 1.34. It beats eksctl's."),
    nodeGroups=(_list(_GROUP), "Nodes to plan, or amendments to eksctl's groups."),
    placementGroups=(_list(_PLACEMENT_GROUP), "EC2 placement groups. They beat AWS's output."),
    subnets=(_list(_SUBNET), "The subnets of nodes and pods."),
    cni=(_VARIABLES, "aws-node's environment variables."),
    slots=(_list(_SLOT_RULE), "Extended resources that cap how many pods share a node."),
    limits=(_LIMITS, "What counts as an overloaded node."),
    waivers=(_list(_WAIVER), "Findings to accept."),
)
