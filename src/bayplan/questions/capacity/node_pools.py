"""What Karpenter makes of a NodePool. A pool allows thousands of templates, so it is asked."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.cluster import Cluster
from bayplan.model.frozen import EMPTY, FrozenDict
from bayplan.model.instance_types import find_instance_type
from bayplan.model.names import CAPACITY_TYPE, INITIALIZED, INSTANCE_TYPE, REGISTERED
from bayplan.model.nodes import Node, NodeGroup
from bayplan.questions.pending.reason import PendingReason, why_short
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import AdmittedTemplate, SimPod

_PODS_TO_FILL_A_NODE = 750
"""About what the largest types hold."""


class LaunchedNodes(NamedTuple):
    """What the autoscalers add to a cluster, as nodes."""

    planned: Sequence[Node] = ()
    """In the plan."""
    proposed: Sequence[Node] = ()
    """In the plan, with the NodePools kept to current instance types where that places as much."""
    samples: Sequence[Node] = ()
    """For the NodePools that launch nothing: what they would if no other node were there."""
    refused: Mapping[str, PendingReason] = EMPTY
    """By workload: why the plan launches no node for it, where that is not for a group's limit."""


def launched_nodes(cluster: Cluster, seed: int, *, for_headroom: bool) -> LaunchedNodes:
    if not any(group.autoscaler for group in cluster.node_groups):
        return LaunchedNodes()
    plan = _run(cluster, seed)
    proposed = _of_current_types(plan, seed)
    launched = LaunchedNodes(_launches(plan), proposed, refused=_refused(plan))
    used = {node.group for node in (*cluster.nodes, *proposed)}
    idle = [group for group in cluster.node_groups if group.node_pool and group.name not in used]
    if not (idle and (_pending(plan) or for_headroom)):
        return launched
    unlimited = tuple(replace(group, limits=EMPTY, max_count=None) for group in idle)
    bare = replace(cluster, nodes=(), pods=(), node_groups=unlimited)
    return launched._replace(samples=_of_current_types(_run(bare, seed), seed))


def _run(cluster: Cluster, seed: int) -> Simulator:
    simulator = Simulator(cluster, SeededChooser(seed))
    simulator.run()
    return simulator


def _launches(plan: Simulator) -> list[Node]:
    return [plan.state.nodes[each.row] for each in plan.launches]


def _pending(plan: Simulator) -> int:
    return sum(len(each.pending) for each in plan.owners.values())


def _refused(plan: Simulator) -> dict[str, PendingReason]:
    reasons = {}
    for owner in plan.owners.values():
        checks = {each.check for pod in owner.pending[:1] for each in plan.refusals.get(pod, ())}
        if checks and not checks & {"limit", "max-size"} and (reason := why_short(plan, owner)):
            reasons[owner.id] = reason
    return reasons


def _of_current_types(plan: Simulator, seed: int) -> list[Node]:
    cluster, nodes = plan.cluster, _launches(plan)
    pools = {group.name for group in cluster.node_groups if group.node_pool}
    if all(is_current(type_of(node)) for node in nodes if node.group in pools):
        return nodes

    def modern(group: NodeGroup) -> NodeGroup:
        current = tuple(each for each in group.templates if is_current(type_of(each)))
        return replace(group, templates=current) if current and group.node_pool else group

    groups = tuple(map(modern, cluster.node_groups))
    other = _run(replace(cluster, node_groups=groups), seed)
    return _launches(other) if _pending(other) <= _pending(plan) else nodes


def type_of(node: Node) -> str:
    return node.labels.get(INSTANCE_TYPE, "")


def is_current(instance_type: str) -> bool:
    """The types from before Nitro count as previous generations, and so does the first Graviton."""
    instance = find_instance_type(instance_type)
    return instance is not None and instance.nitro and not instance_type.startswith("a1.")


def templates_like(group: NodeGroup, models: Iterable[Node]) -> tuple[Node, ...]:
    """The NodePool's templates of these nodes' types, with the labels that Karpenter chose."""
    assert group.node_pool is not None
    keys = {rule.key for rule in group.node_pool.requirements} - group.node_pool.instance_labels
    keys |= {CAPACITY_TYPE, INITIALIZED, REGISTERED}
    chosen = dict.fromkeys(
        (type_of(node), FrozenDict({k: v for k, v in node.labels.items() if k in keys}))
        for node in models
    )
    templates = (
        replace(template, labels=FrozenDict(labels | template.labels))
        for instance_type, labels in chosen
        for template in group.templates
        if type_of(template) == instance_type
    )
    return tuple(dict.fromkeys(templates))


def next_node(
    simulator: Simulator, group: NodeGroup, admitted: AdmittedTemplate, owner: str
) -> Node | None:
    """The fullest node that this NodePool would launch in a large scale-out of such pods."""
    state, karpenter = simulator.state, simulator.karpenter
    with state.journal.trial():
        simulator.node_groups.mark_down(lambda template: template.group != group.name)
        # The present nodes count against the limits, but are to take none of the pods.
        rows = state.nodes.row_of.values()
        state.change_nodes({row: replace(state.nodes[row], unschedulable=True) for row in rows})
        pods = [SimPod(f"probe-{n}", admitted, owner) for n in range(_PODS_TO_FILL_A_NODE)]
        claims = sorted(karpenter.solve(pods).claims, key=lambda claim: -len(claim.pods))
        return next((state.nodes[row] for row in karpenter.launch(claims[:1])), None)
