"""Nodes as `bayplan controller` leaves them: with their slots, and new ones without its taint."""

import re
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks.kubelet import with_resources
from bayplan.inputs.eks.labels import EKS_COMPUTE_TYPE
from bayplan.inputs.specs import SlotRule
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import SLOTS_ANNOTATION, STARTUP_TAINT
from bayplan.model.nodes import Node

BAD_ANNOTATION = "slot-annotation"
ANNOTATION_HINT = "Write a whole number, or RESOURCE=NUMBER with commas between several."

_ZEROED = (
    "The slots of {} are 0, as a restarted kubelet leaves them. The plan has them as "
    "`bayplan controller` repairs them; until it does, no pod that needs one can go there."
)
_OVERRIDDEN = (
    f"The slots of {{}} are planned as their {SLOTS_ANNOTATION} annotation says, though they "
    "advertise another number until `bayplan controller` changes it."
)
_KEPT = (
    "The slots of {} are planned as advertised, though the Config gives another number, which "
    "`bayplan controller` would set."
)
_LIFTED = f"`bayplan controller` lifts the taint {STARTUP_TAINT} from new nodes of {{}}."


def without_own_slots(node: Node, rules: Sequence[SlotRule], diagnostics: Diagnostics) -> Node:
    """Takes a zeroed or annotated figure off a dumped node, so that no new node is modelled on it.

    `with_controller_slots` then gives each node the right one.
    """
    try:
        wanted, overridden = wanted_slots(node, rules), overridden_slots(node, rules)
    except ValueError as error:
        diagnostics.warn(BAD_ANNOTATION, node.id, node.source, unusable(error), ANNOTATION_HINT)
        return node
    for resource, count in wanted.items():
        if node.allocatable.get(resource, count) != count:
            own = _OVERRIDDEN if resource in overridden else _KEPT
            diagnostics.assume(_ZEROED if is_zeroed(node, resource) else own, node.name)
    dropped = {each for each in wanted if each in overridden or is_zeroed(node, each)}
    if not dropped:
        return node
    capacity, allocatable = (
        FrozenDict({name: amount for name, amount in amounts.items() if name not in dropped})
        for amounts in (node.capacity, node.allocatable)
    )
    return replace(node, capacity=capacity, allocatable=allocatable)


def unusable(error: ValueError) -> str:
    return f"Its {SLOTS_ANNOTATION} annotation cannot be used: {error}. Its slots stay as they are."


def with_controller_slots(
    nodes: Iterable[Node], rules: Sequence[SlotRule], diagnostics: Diagnostics
) -> tuple[Node, ...]:
    return tuple(with_slots(_started(node, diagnostics), rules) for node in nodes)


def _started(node: Node, diagnostics: Diagnostics) -> Node:
    """A dumped node that still has the taint keeps it: something is holding the controller up."""
    if not (node.planned and any(taint.key == STARTUP_TAINT for taint in node.taints)):
        return node
    diagnostics.assume(_LIFTED, node.group or node.name)
    return replace(node, taints=tuple(t for t in node.taints if t.key != STARTUP_TAINT))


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
    return with_resources(node, slots) if slots else node


def overridden_slots(node: Node, rules: Sequence[SlotRule]) -> Collection[str]:
    """The resources that the node's annotation sets. Raises as `wanted_slots` does."""
    if node.slot_override is None or not wanted_slots(node, rules):
        return ()
    matched = {rule.resource for rule in rules if rule.selector.matches(node.labels)}
    return _read_override(node.slot_override, matched, [rule.resource for rule in rules])
