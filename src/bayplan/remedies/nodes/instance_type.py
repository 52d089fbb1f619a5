"""Offers a larger instance type for a group, where that costs less than more of its nodes."""

import re
from collections.abc import Callable
from functools import partial
from math import ceil, inf

from bayplan.model.cluster import Cluster
from bayplan.model.instance_types import InstanceType, find_instance_type, node_instance_types
from bayplan.model.names import INSTANCE_TYPE
from bayplan.model.nodes import NodeGroup
from bayplan.model.prices import offering_of
from bayplan.model.quantity import CPU, MEMORY, MI
from bayplan.model.wording import counted
from bayplan.questions.cost import cost_of
from bayplan.remedies.candidate import Candidate, FixTarget, cluster_after, context_after

_MAX_TYPES = 4
_BALANCE = re.compile(r"^[cmr](?=\d)")
"""The letter that says how much memory goes with each CPU: c5, m5 and r5 differ only in that."""

LeastCount = Callable[[Callable[[int], Cluster], int], int | None]
"""The fewest nodes that fix the finding, given the cluster at each count and the highest count."""


def larger_type(
    target: FixTarget, group: NodeGroup, grown: Candidate | None, most: int, least: LeastCount
) -> Candidate | None:
    """`grown` adds nodes of the present type, and is None if no number of them is enough. `most`
    is how many nodes the group then has, or the most that were tried.
    """
    own = {template.labels.get(INSTANCE_TYPE, "") for template in group.templates}
    present = find_instance_type(own.pop()) if len(own) == 1 else None
    own_price = target.cluster.prices.of_node(group.templates[0])
    if present is None or own_price is None or not (grown or _lacks_room(target)):
        return None
    size = sum(node.group == group.name for node in target.context.state.nodes)
    # Fewer nodes than zones would trade this finding for another.
    floor = max(min(size, len({template.zone for template in group.templates})), 1)
    budget = most * own_price if grown else inf
    best = None
    for price, name in _larger_types(target, group, present)[:_MAX_TYPES]:
        with_count = partial(_retyped, target, group, name, size)
        affordable = most if budget == inf else ceil(budget / price - 1e-9) - 1

        def cluster_with(step: int, make: Callable[[int], Candidate] = with_count) -> Cluster:
            return cluster_after(target, make(floor + step - 1))

        if affordable >= floor and (steps := least(cluster_with, affordable - floor + 1)):
            best, budget = with_count(floor + steps - 1), (floor + steps - 1) * price
    # An autoscaler adds to the count, so only a simulation gives the cost.
    if best and grown and _hourly(target, best) >= _hourly(target, grown):
        return None
    return best


def _lacks_room(target: FixTarget) -> bool:
    status = target.context.workloads.get(target.finding.object)
    return bool(status and status.reason and status.reason.lacks_room)


def _larger_types(
    target: FixTarget, group: NodeGroup, present: InstanceType
) -> list[tuple[float, str]]:
    """Those of its generation and make that could hold one of the pods, cheapest first."""
    prices, found = target.cluster.prices, []
    controller = target.context.simulator.controller_of.get(target.finding.object)
    requests = controller.pods[-1].admitted.requests if controller and controller.pods else {}
    for other in node_instance_types():
        if other == present or _series(other) != _series(present) or "metal" in other.name:
            continue
        is_larger = other.vcpus >= present.vcpus and other.memory_mib >= present.memory_mib
        holds = other.vcpus * 1000 > requests.get(CPU, 0)
        holds &= other.memory_mib * MI > requests.get(MEMORY, 0)
        offerings = [offering_of(t)._replace(instance_type=other.name) for t in group.templates]
        price = prices.hourly(offerings[0])
        if is_larger and holds and price and all(map(prices.is_available, offerings)):
            found.append((price, other.name))
    return sorted(found)


def _series(instance: InstanceType) -> str:
    return _BALANCE.sub("", instance.name.partition(".")[0])


def _retyped(target: FixTarget, group: NodeGroup, type: str, size: int, count: int) -> Candidate:
    option = f"{group.name}={count}:{type}"
    old = group.templates[0].labels[INSTANCE_TYPE]
    return Candidate(
        f"{group.name}: {counted(count, f'{type} node')}, from {size:,} {old}",
        (),
        "Every node of the group is replaced, and the loss of one takes more pods.",
        added_nodes=max(count - size, 0),
        steps=(
            f"Replace the node group {group.name} with one of {counted(count, f'{type} node')}. "
            f"--set-group {option} plans that.",
        ),
        dry_run_options=(("set_group", (*target.workspace.options.get("set_group", ()), option)),),
        is_cheaper=True,
    )


def _hourly(target: FixTarget, candidate: Candidate) -> float:
    context = context_after(target, candidate)
    return cost_of(context.state.nodes, context.cluster.prices).hourly
