"""Placement groups and partitions in nodes' labels: what running nodes show, and new ones get."""

import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks.labels import NEVER_JOINS, label_problem
from bayplan.inputs.infrastructure.context import WorkloadNeeds
from bayplan.inputs.infrastructure.merge import MergedSpec
from bayplan.inputs.infrastructure.rack_labels import group_label, read_rack_labels
from bayplan.inputs.specs import (
    GROUP_SLOT,
    PARTITION_SLOT,
    ZONE_SLOT,
    BootLabel,
    InstanceSpec,
    NodeGroupSpec,
    group_id,
)
from bayplan.model.errors import InputError
from bayplan.model.frozen import FrozenDict, Value
from bayplan.model.names import PARTITION_KEYS, PLACEMENT_GROUP_KEYS
from bayplan.model.nodes import Node, NodeGroup
from bayplan.model.placement_groups import MOST_IN_A_ZONE, PlacementGroup
from bayplan.model.selectors import Labels
from bayplan.model.wording import counted, listed

NAME_KEY, ID_KEY = PLACEMENT_GROUP_KEYS
PARTITIONS = tuple(str(number) for number in range(1, MOST_IN_A_ZONE + 1))

_NUMBER = re.compile(r"[0-9]+")


class ObservedPlacement(Value, frozen=True):
    group: str | None = None
    """Empty where EC2 says that the instance is in none."""
    partition: str | None = None
    """A number, or else a label's value as it stands."""
    by_ec2: bool = False
    """EC2 gave the partition."""
    strategy: str | None = None
    """Of the group, where the controller has labelled the node with it."""


class PlacementObserver:
    """What EC2 and a node's labels each say of its placement group and partition."""

    def __init__(
        self, nodes: Sequence[Node], merged: MergedSpec, named: Iterable[str] = ()
    ) -> None:
        """`named` has the placement groups that descriptions name."""
        self._instances = merged.instances
        self._instance_of = merged.instance_of
        known = (
            *named,
            *(each.placement_group for each in self._instances.values()),
            *(each.name for each in merged.placement_groups),
        )
        self._by_label = {group_label(name): name for name in set(known) if name}
        self._names = self._names_by_id(nodes, merged)
        self._contradicted: list[tuple[Node, ObservedPlacement, ObservedPlacement]] = []

    def _names_by_id(self, nodes: Sequence[Node], merged: MergedSpec) -> dict[str, str]:
        pairs = [(n.labels.get(ID_KEY), self._labelled_group(n.labels)) for n in nodes]
        pairs += [
            (node.labels.get(ID_KEY), instance.placement_group)
            for node in nodes
            if not node.planned and (instance := self._instance_of(node))
        ]
        pairs += [(i.placement_group_id, i.placement_group) for i in self._instances.values()]
        pairs += [(each.id, each.name) for each in merged.placement_groups]
        return {id: name for id, name in pairs if id and name}

    def _labelled_group(self, labels: Labels) -> str | None:
        """The controller rewrites a name that is not a valid label value."""
        value = labels.get(NAME_KEY)
        return self._by_label.get(value or "", value)

    def name_of(self, id: str | None) -> str | None:
        """A group that nothing names goes by its id."""
        return self._names.get(id, id) if id else None

    def of_instance(self, instance: InstanceSpec) -> ObservedPlacement:
        group = instance.placement_group or self.name_of(instance.placement_group_id)
        partition = str(instance.partition) if instance.partition else None
        return ObservedPlacement(
            group or instance.placement_group, partition, partition is not None
        )

    def of_node(self, node: Node, labels: Labels, spec: NodeGroupSpec | None) -> ObservedPlacement:
        """EC2 beats `labels`, which beat the description of the node's group."""
        instance = self._instance_of(node)
        seen = self.of_instance(instance) if instance else ObservedPlacement()
        named = self._labelled_group(labels) or self.name_of(labels.get(ID_KEY))
        group = seen.group or named or (spec.placement_group if spec else None)
        scripted = spec.boot_labels if spec else {}
        strategy, partition = read_rack_labels(labels) or (
            None,
            _labelled_partition(labels, node.zone, named or group, scripted),
        )
        labelled = ObservedPlacement(named, partition)
        if _contradicts(seen, labelled) and not node.planned:
            self._contradicted.append((node, seen, labelled))
            return ObservedPlacement(
                group if seen.group is None else seen.group, seen.partition, seen.by_ec2
            )
        if seen.group == "":
            return seen
        return ObservedPlacement(group, seen.partition or labelled.partition, seen.by_ec2, strategy)

    def others(self, nodes: Sequence[Node]) -> list[tuple[str | None, ObservedPlacement]]:
        """The zone and place of running instances that are no nodes: they take up room too."""
        ours = {instance.id for node in nodes if (instance := self._instance_of(node))}
        rest = (each for each in self._instances.values() if each.running and each.id not in ours)
        return [(each.zone, self.of_instance(each)) for each in rest]

    def report_contradictions(self, diagnostics: Diagnostics) -> None:
        if not self._contradicted:
            return
        node, seen, labelled = self._contradicted[0]
        more = len(self._contradicted) - 1
        diagnostics.warn(
            "placement-mismatch",
            node.id,
            node.source,
            f"Its labels say {_in_words(labelled)}, but EC2 has it in {_in_words(seen)}"
            + (f", and the two disagree on {counted(more, 'more node')}" if more else "")
            + ". The scheduler goes by the labels, so pods that it keeps apart may share a rack.",
            "Correct the labels, and whatever sets them.",
        )


def _pattern_of(value: str, zone: str | None, group: str | None) -> BootLabel | None:
    """What a partition label would be on other nodes. None unless one number stands out in it."""
    named = [(text, slot) for text, slot in ((zone, ZONE_SLOT), (group, GROUP_SLOT)) if text]
    pattern = value
    for text, slot in sorted(named, key=lambda pair: -len(pair[0])):
        if text != value:
            pattern = re.sub(rf"(?<![^-_.]){re.escape(text)}(?![^-_.])", slot, pattern, count=1)
    pattern, numbers = _NUMBER.subn(PARTITION_SLOT, pattern)
    return BootLabel(pattern) if numbers == 1 else None


def _labelled_partition(
    labels: Labels, zone: str | None, group: str | None, scripted: Mapping[str, BootLabel]
) -> str | None:
    """A bare number where it can be told, so that EC2's and planned nodes' racks compare equal."""
    given = {key: labels[key] for key in PARTITION_KEYS if labels.get(key)}
    patterns = [
        *((key, each) for key, each in scripted.items() if PARTITION_SLOT in each.pattern),
        *((key, each) for key in given if (each := _pattern_of(given[key], zone, group))),
    ]
    # With no group to tell them apart, `web-1` and `cache-1` must stay two racks.
    numbers = (
        number
        for key, pattern in (patterns if group else ())
        for number in PARTITIONS
        if key in labels and pattern.value(zone, group, number) == labels[key]
    )
    return next(numbers, None) or next(iter(given.values()), None)


def _contradicts(seen: ObservedPlacement, labelled: ObservedPlacement) -> bool:
    if seen.group == "":
        return bool(labelled.group or labelled.partition)
    # A name that is no valid label value has to be spelt differently in one.
    comparable = seen.group and labelled.group and not label_problem(NAME_KEY, seen.group)
    if comparable and seen.group != labelled.group:
        return True
    return labelled.partition in PARTITIONS and seen.partition not in (None, labelled.partition)


def _in_words(shown: ObservedPlacement) -> str:
    parts = (
        shown.partition and f"partition {shown.partition}",
        shown.group and f"placement group {shown.group}",
    )
    return " of ".join(filter(None, parts)) or "no placement group"


class BootLabeller:
    """For one node group. Its script says how labels are made, or else its dumped nodes do."""

    def __init__(
        self, group: NodeGroup, spec: NodeGroupSpec | None, dumped: Sequence[Node]
    ) -> None:
        self._group = group
        self._scripted = spec.boot_labels if spec else FrozenDict[str, BootLabel]()
        observed = (
            _patterns_of_nodes(dumped, group.placement_group) if group.placement_group else {}
        )
        stated = spec.labels if spec else ()
        self._patterns = {key: each for key, each in observed.items() if key not in stated} | {
            key: each for key, each in self._scripted.items() if _is_understood(each)
        }
        self._lacking: set[str] = set()
        self._invalid: dict[str, str] = {}

    def labelled(self, node: Node, partition: str | None) -> Node:
        group = node.placement.group if node.placement else None
        labels = {}
        for key, pattern in self._patterns.items():
            value = pattern.value(node.zone, group, partition)
            if value is not None and label_problem(key, value):
                self._invalid.setdefault(key, value)
            elif value is not None:
                labels[key] = value
        self._lacking |= self._scripted.keys() - labels.keys() - node.labels.keys()
        return replace(node, labels=FrozenDict(node.labels | labels)) if labels else node

    def report(
        self,
        placed_in: PlacementGroup | None,
        adds_nodes: bool,
        needs: WorkloadNeeds,
        diagnostics: Diagnostics,
    ) -> None:
        owner = group_id(self._group.name)
        for key, label in self._scripted.items():
            if value := self._invalid.get(key):
                cause = (
                    f"A script sets the label {key}={value}, which is not valid: "
                    f"{label_problem(key, value)}. {NEVER_JOINS}"
                )
                hint = "Shorten or rename the placement group, or leave its name out of the label."
                diagnostics.invalid(owner, InputError(cause, label.source, hint))
            elif key in self._lacking and adds_nodes and (users := needs.users_of(key)):
                why, fix = _why_lacking(key, label, placed_in)
                message = (
                    f"{why}, so its planned nodes lack it, and the rules of "
                    f"{listed(each.id for each in users)} use it."
                )
                diagnostics.not_modelled(owner, self._group.source, message, fix)


def _is_understood(label: BootLabel) -> bool:
    return label.value("zone", "group", "1") is not None


def _patterns_of_nodes(dumped: Sequence[Node], group: str) -> dict[str, BootLabel]:
    found: dict[str, BootLabel] = {}
    for node in dumped:
        found |= {k: BootLabel(node.labels[k]) for k in PLACEMENT_GROUP_KEYS if k in node.labels}
        for key in PARTITION_KEYS:
            if pattern := _pattern_of(node.labels.get(key, ""), node.zone, group):
                found[key] = pattern
    return found


def _why_lacking(key: str, label: BootLabel, group: PlacementGroup | None) -> tuple[str, str]:
    """The cause, and its fix."""
    if not _is_understood(label) or not any(
        slot in label.pattern for slot in (GROUP_SLOT, PARTITION_SLOT)
    ):
        return (
            f"A script works out the label {key} at boot",
            "Add a dump of the running nodes, or give the label in a bayplan Config group of "
            "the same name.",
        )
    start = f"A script makes the label {key} from the node's placement, but"
    if group is None:
        return f"{start} the group is in no placement group", "Set placement.groupName."
    if group.strategy in (None, "partition"):
        return (
            f"{start} the input does not give the partitions of {group.name}",
            "Add the output of `aws ec2 describe-placement-groups`, or a bayplan Config with "
            f"`placementGroups: [{{name: {group.name}, strategy: partition, partitions: 7}}]`.",
        )
    return (
        f"{start} {group.name} is a {group.strategy} group, which has no partitions",
        "Use a partition group, or leave the partition out of the label.",
    )
