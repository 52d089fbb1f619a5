"""How many slots each node gets, and the fewest `Config` rules that say so."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction

from bayplan.inputs.nodes.slots import SlotRule
from bayplan.model.density_results import NodeSlots
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import HOSTNAME, INSTANCE_TYPE
from bayplan.model.nodes import Node
from bayplan.model.quantity import CPU, MEMORY
from bayplan.model.selectors import LabelSelector
from bayplan.remedies.density.ground import Ground, capacity_of

Counts = dict[str, int]
"""Slots by node name."""


def counts_by_size(ground: Ground) -> Counts:
    """Other pods move, so each node is taken to be as busy as the busiest of its size."""
    fewest: dict[Hashable, int] = {}
    for site in ground.sites:
        size = _size_of(site.node)
        fewest[size] = min(fewest.get(size, site.under_limit), site.under_limit)
    return {site.node.name: fewest[_size_of(site.node)] for site in ground.sites}


def counts_by_node(ground: Ground) -> Counts:
    return {site.node.name: site.under_limit for site in ground.sites}


def _size_of(node: Node) -> Hashable:
    """Machines of one type report slightly different memory."""
    return node.labels.get(INSTANCE_TYPE) or (capacity_of(node, CPU), capacity_of(node, MEMORY))


def rules_for(
    resource: str, counts: Counts, ground: Ground, shares: Mapping[str, float]
) -> list[SlotRule]:
    """One rule by size serves node sizes that come later too, so it is tried first."""
    nodes = [site.node for site in ground.sites]
    per_slot = FrozenDict(
        {name: ground.requests[name] for name in shares if name in ground.requests}
    )
    highest = int(round(max(shares[name] for name in per_slot) * 100, 6))
    candidates = [
        SlotRule(resource, LabelSelector(), per_slot=per_slot, up_to_percent=Fraction(percent))
        for percent in range(highest, -1, -1)
    ]
    kinds: defaultdict[tuple[FrozenDict[str, int], int], list[Node]] = defaultdict(list)
    for node in nodes:
        kinds[node.capacity or node.allocatable, counts[node.name]].append(node)

    def misses(rule: SlotRule) -> list[Node]:
        wrong = (alike for (size, count), alike in kinds.items() if rule.slots(size) != count)
        return [node for alike in wrong for node in alike]

    general = min(candidates, key=lambda rule: len(misses(rule)))
    if not misses(general):
        return [general]
    if key := _telling_label(nodes, counts):
        by_value = {node.labels[key]: counts[node.name] for node in nodes}
        return [SlotRule(resource, LabelSelector.of({key: v}), n) for v, n in by_value.items()]
    if all(HOSTNAME in node.labels for node in misses(general)):
        own = ((n.labels[HOSTNAME], counts[n.name]) for n in misses(general))
        return [*(SlotRule(resource, LabelSelector.of({HOSTNAME: h}), n) for h, n in own), general]
    # No selector tells them apart, so all get a rule that gives none too many.
    return [next(r for r in candidates if all(r.slots(size) <= count for size, count in kinds))]


def _telling_label(nodes: Sequence[Node], counts: Counts) -> str | None:
    """A label whose value settles the count, and that a new node would share with a present one."""
    telling = {}
    for key in sorted(nodes[0].labels.keys() - {HOSTNAME}):
        pairs = {(node.labels.get(key), counts[node.name]) for node in nodes}
        values = {value for value, _ in pairs}
        if None not in values and len(values) == len(pairs):
            telling[key] = len(values)
    return (
        INSTANCE_TYPE
        if INSTANCE_TYPE in telling
        else min(telling, key=telling.__getitem__, default=None)
    )


def sizes_of(ground: Ground, counts: Counts, resource: str) -> tuple[NodeSlots, ...]:
    alike = defaultdict(list)
    for site in ground.sites:
        alike[_size_of(site.node), counts[site.node.name]].append(site)
    return tuple(
        NodeSlots(
            capacity={name: capacity_of(sites[0].node, name) for name in (CPU, MEMORY)},
            others=max(site.others[resource] for site in sites),
            slots=count,
            nodes=tuple(site.node.name for site in sites),
        )
        for (_, count), sites in alike.items()
    )
