"""A `Config`'s slot rules: an extended resource that caps how many pods share a node."""

import re
from collections.abc import Collection, Sequence
from fractions import Fraction

from msgspec.structs import replace

from bayplan.inputs.nodes.fields import Field
from bayplan.inputs.nodes.kubelet import read_percentage
from bayplan.inputs.nodes.labels import EKS_COMPUTE_TYPE, read_labels
from bayplan.inputs.nodes.spec import STANDARD_RESOURCES, is_node_resource
from bayplan.model.frozen import EMPTY, FrozenDict, Value
from bayplan.model.nodes import Node
from bayplan.model.quantity import Units, is_extended
from bayplan.model.selectors import LabelSelector


class SlotRule(Value, frozen=True):
    resource: str
    selector: LabelSelector
    count: int | None = None
    per_slot: Units = EMPTY
    up_to_percent: Fraction = Fraction(100)

    def slots(self, capacity: Units) -> int:
        """90% of 128Gi is 115.2Gi, which holds 5 slots of 20Gi."""
        if self.count is not None:
            return self.count
        return min(
            capacity.get(name, 0) * self.up_to_percent // (100 * size)
            for name, size in self.per_slot.items()
        )


def read_slot_rule(field: Field) -> SlotRule:
    field.refuse_unknown(("resource", "nodeSelector", "count", "perSlot", "upTo"))
    resource = field["resource"].required_text()
    if not (is_extended(resource) and is_node_resource(resource)):
        raise field["resource"].error("must be a name with a domain, such as example.com/slot.")
    selector = LabelSelector.of(read_labels(field["nodeSelector"]))
    if field["count"]:
        if field["perSlot"] or field["upTo"]:
            raise field["count"].error("cannot be used together with perSlot or upTo.")
        return SlotRule(resource, selector, count=field["count"].count())
    per_slot = read_resources(field["perSlot"])
    if not per_slot or not all(per_slot.values()):
        raise field.error("needs a count, or a perSlot with sizes above 0.")
    up_to = read_percentage(field["upTo"]) if field["upTo"] else Fraction(100)
    return SlotRule(resource, selector, per_slot=per_slot, up_to_percent=up_to)


def read_resources(field: Field) -> Units:
    field.refuse_unknown([*STANDARD_RESOURCES, *filter(is_node_resource, field.entries())])
    return field.quantities()


def wanted_slots(node: Node, rules: Sequence[SlotRule]) -> dict[str, int]:
    """By resource. The first rule that matches decides, and the node's annotation beats it.

    Raises ValueError for an annotation that cannot be understood.
    """
    if not rules or node.labels.get(EKS_COMPUTE_TYPE) == "fargate":
        return {}  # A Fargate node is made for its one pod.
    slots: dict[str, int] = {}
    for rule in rules:
        if rule.resource not in slots and rule.selector.matches(node.labels):
            slots[rule.resource] = rule.slots(node.capacity or node.allocatable)
    if node.slot_override is None:
        return slots
    return slots | _read_override(node.slot_override, slots, [rule.resource for rule in rules])


def _read_override(text: str, matched: Collection[str], named: Sequence[str]) -> dict[str, int]:
    """`3`, or `example.com/slot=3,example.com/seat=0`.

    Only resources that a rule names may be set: a kubelet can annotate its own node, and that
    must not make the controller advertise GPUs.
    """
    if "=" not in text:
        count = _read_count(text)
        if not matched and len(set(named)) > 1:
            raise ValueError(f"no rule matches the node, so write {named[0]}={count}")
        return dict.fromkeys(matched or named, count)
    slots = {}
    for entry in text.split(","):
        resource, _, number = (part.strip() for part in entry.partition("="))
        if resource not in named:
            raise ValueError(f"no slot rule of the Config names {resource[:80]!r}")
        if resource in slots:
            raise ValueError(f"it gives {resource} twice")
        slots[resource] = _read_count(number)
    return slots


def _read_count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()):
        raise ValueError(f"{text[:80]!r} is not a whole number of up to 9 digits")
    return int(text)


def is_zeroed(node: Node, resource: str) -> bool:
    """As a kubelet leaves every extended resource when it registers again."""
    return node.capacity.get(resource) == 0 and not node.allocatable.get(resource)


def with_slots(node: Node, rules: Sequence[SlotRule]) -> Node:
    """A figure that the node advertises stands, unless it is zeroed or annotated otherwise."""
    try:
        wanted = wanted_slots(node, rules)
    except ValueError:
        return node  # The controller does not guess either.
    overridden = overridden_slots(node, rules)
    slots = {
        resource: count
        for resource, count in wanted.items()
        if resource not in node.capacity | node.allocatable
        or is_zeroed(node, resource)
        or resource in overridden
    }
    if not slots:
        return node
    capacity, allocatable = FrozenDict(node.capacity | slots), FrozenDict(node.allocatable | slots)
    return replace(node, capacity=capacity, allocatable=allocatable)


def overridden_slots(node: Node, rules: Sequence[SlotRule]) -> Collection[str]:
    """The resources that the node's annotation sets. Raises as `wanted_slots` does."""
    if node.slot_override is None or not wanted_slots(node, rules):
        return ()
    matched = {rule.resource for rule in rules if rule.selector.matches(node.labels)}
    return _read_override(node.slot_override, matched, [rule.resource for rule in rules])
