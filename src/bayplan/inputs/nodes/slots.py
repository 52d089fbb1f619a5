"""A `Config`'s slot rules: an extended resource that caps how many pods share a node."""

from collections.abc import Sequence
from fractions import Fraction

from msgspec.structs import replace

from bayplan.inputs.nodes.fields import Field
from bayplan.inputs.nodes.kubelet import read_percentage
from bayplan.inputs.nodes.labels import read_labels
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


def with_slots(node: Node, rules: Sequence[SlotRule]) -> Node:
    """The first rule that matches decides, and a figure that the node advertises beats them all."""
    for rule in rules:
        if rule.resource in node.allocatable or rule.resource in node.capacity:
            continue
        if rule.selector.matches(node.labels):
            slots = {rule.resource: rule.slots(node.capacity or node.allocatable)}
            node = replace(
                node,
                capacity=FrozenDict(node.capacity | slots),
                allocatable=FrozenDict(node.allocatable | slots),
            )
    return node
