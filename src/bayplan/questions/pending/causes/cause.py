"""The cause of a Pending pod, what it needs of a node, and phrases that causes share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayplan.model.quantity import PODS
from bayplan.model.selectors import LabelSelector
from bayplan.model.wording import capitalized, counted, listed, nearest_label_key
from bayplan.simulation.arrays import ALL_ROWS, Mask
from bayplan.simulation.scheduler.cycle import Blocked
from bayplan.simulation.scheduler.fit_error import FitError
from bayplan.simulation.scheduler.framework import Check, CycleState
from bayplan.simulation.scheduler.plugins import node_affinity, node_unschedulable, volume_zone
from bayplan.simulation.scheduler.plugins.inter_pod_affinity import AffinityCheck, AntiAffinityCheck
from bayplan.simulation.scheduler.plugins.node_ports import HostPortCheck
from bayplan.simulation.scheduler.plugins.node_resources_fit import ResourceFitCheck
from bayplan.simulation.scheduler.plugins.node_volume_limits import AttachLimitCheck
from bayplan.simulation.scheduler.plugins.pod_topology_spread.filtering import (
    MaxSkewCheck,
    TopologyKeyCheck,
)
from bayplan.simulation.scheduler.plugins.taint_toleration import TaintCheck
from bayplan.simulation.scheduler.plugins.volume_binding import VolumeBindingCheck
from bayplan.simulation.state.nodes import NodeTable

_STATES_BY_REASON = {
    node_unschedulable.REASON: "cordoned",
    node_affinity.MISMATCH: "outside the pod's node selector or affinity",
    node_affinity.ENFORCED: "outside the scheduler profile's addedAffinity",
    volume_zone.REASON: "out of reach of the volume",
}
_STATES_BY_CHECK = {
    HostPortCheck: "already using the host port",
    AttachLimitCheck: "at the limit of attached volumes",
    VolumeBindingCheck: "out of reach of the volume",
    TopologyKeyCheck: "without a label that the pod spreads by",
    MaxSkewCheck: "closed by a spread rule",
    AffinityCheck: "away from the pods that the pod must be near",
    AntiAffinityCheck: "closed by anti-affinity",
}


class Cause(NamedTuple):
    text: str
    fix: str | None = None
    rule: str | None = None
    """The rule at fault, as a key of `Workload.rule_lines`."""
    covers: Mask | None = None
    """Other nodes that the text has already accounted for."""
    resource: str | None = None
    """What the pod asks too much of."""
    full_nodes: bytes | None = None
    """The nodes that lack room, as `np.packbits` of their mask, if emptying one would do."""
    common: str | None = None
    """The root cause alone, in words that hold for every workload that has it."""
    daemon_set: str | None = None
    """The id of a device plugin that is at fault."""

    @property
    def key(self) -> tuple[str, str | None]:
        """Equal for workloads that have the same cause."""
        return self.common or self.text, self.fix


class NodeNeed(NamedTuple):
    met_by: Mask
    singular: str
    plural: str
    """What those nodes do, as in "Only node a1 has disk=ssd"."""
    rule: str | None = None


def states(failure: FitError, among: Mask) -> Iterator[tuple[int, str]]:
    """What is wrong with these nodes: how many are in each state, as in "2 are cordoned"."""
    for blocked in failure.filtered.blocked:
        nodes = blocked.nodes & among
        if nodes.any() and not blocked.check.before_filters:
            yield size(nodes), _state(blocked, nodes)


def passes_all_but(failure: FitError, kind: type[Check]) -> bool:
    """Whether some node passes every check of any other kind."""
    cycle = failure.cycle
    others = [check.failing(ALL_ROWS) for check in cycle.checks if not isinstance(check, kind)]
    return bool((cycle.incoming.nodes.exists & ~np.any(others, axis=0)).any())


def size(nodes: Mask) -> int:
    return int(np.count_nonzero(nodes))


def these(failure: FitError, nodes: Mask) -> str:
    """`node a1`, `all 8 nodes`, `3 nodes`."""
    table = failure.cycle.incoming.nodes
    count = size(nodes)
    if count == 1:
        return f"node {table.where(nodes)[0].name}"
    if count == len(table.row_of):
        after_a_loss = count < len(table)
        noun = "remaining nodes" if after_a_loss else "nodes"
        return f"both {noun}" if count == 2 else f"all {count:,} {noun}"
    return counted(count, "node")


def agreeing(nodes: Mask, singular: str, plural: str) -> str:
    return singular if size(nodes) == 1 else plural


def sentence(text: str) -> str:
    return f"{capitalized(text)}."


def nearest_key(key: str, nodes: NodeTable) -> str | None:
    keys = nodes.cached("label keys", lambda: {key for node in nodes for key in node.labels})
    return nearest_label_key(key, keys)


def no_node_has(key: str, nodes: NodeTable) -> tuple[str, str]:
    """The words for a label key that is on no node, and the fix."""
    if near := nearest_key(key, nodes):
        return f"no node has the label {key} (nearest: {near})", f"Use {near}, or label the nodes."
    return f"no node has the label {key}", "Label the nodes, or use a label that they have."


def absent_label(text: str, key: str, nodes: NodeTable, rule: str | None) -> Cause:
    """`text` opens the sentence, and names the rule that uses the label."""
    problem, fix = no_node_has(key, nodes)
    return Cause(f"{text} {problem}.", fix, rule, nodes.exists, common=sentence(problem))


def need_behind(failure: FitError, check: Check, stopped: Mask) -> NodeNeed | None:
    """What the pod needs that only some nodes will ever have, such as a label or a size.

    If such nodes exist and are closed for another reason, that reason is the cause: a pod kept off
    the one GPU node by a taint is not short of GPUs. None if the stopped nodes could pass the check
    later.
    """
    if isinstance(check, ResourceFitCheck):
        return _size(check, stopped)
    passing, incoming = ~check.failing(ALL_ROWS), failure.cycle.incoming
    if check.reason == node_affinity.MISMATCH:
        wanted = wanted_labels(incoming)
        return NodeNeed(passing, f"has {wanted}", f"have {wanted}", labels_rule(incoming))
    if isinstance(check, VolumeBindingCheck) or check.reason == volume_zone.REASON:
        return NodeNeed(passing, "can reach its volumes", "can reach its volumes")
    if isinstance(check, AffinityCheck):
        near = f"near a pod matching {companions(check)}"
        return NodeNeed(passing, f"is {near}", f"are {near}")
    return None


def wanted_labels(incoming: CycleState) -> str:
    selector = LabelSelector.of(incoming.template.node_selector)
    terms = " or ".join(map(str, incoming.required_node_affinity or ()))
    return " and ".join(filter(None, [str(selector) if selector.requirements else "", terms]))


def labels_rule(incoming: CycleState) -> str:
    return "nodeSelector" if incoming.template.node_selector else "affinity.nodeAffinity"


def companions(check: AffinityCheck) -> str:
    selectors = (str(term.targets.selector or "no selector") for term in check.terms)
    return " and ".join(dict.fromkeys(selectors))


def _state(blocked: Blocked, nodes: Mask) -> str:
    check = blocked.check
    if isinstance(check, TaintCheck):
        taints = (str(taint) for taint, on in check.first_taints().items() if (on & nodes).any())
        return f"tainted ({listed(taints, most=2)})"
    if isinstance(check, ResourceFitCheck):
        short = [name for name, on in check.shortages().items() if (on & nodes).any()]
        return f"short of {' or '.join('pod slots' if name == PODS else name for name in short)}"
    by_check = _STATES_BY_CHECK.get(type(check))
    return by_check or _STATES_BY_REASON.get(check.reason, "unable to mount the volume")


def _size(check: ResourceFitCheck, stopped: Mask) -> NodeNeed | None:
    too_small = {each.resource: each.allocatable < each.request for each in check.demands}
    any_too_small = np.any(list(too_small.values()), axis=0)
    # A node without GPUs is no contender for a GPU pod, even where those with some are full.
    lacks_it = any((each.allocatable[stopped] == 0).any() for each in check.demands)
    if not (lacks_it or any_too_small[stopped].all()):
        return None
    enough = f"enough {listed(name for name, small in too_small.items() if small[stopped].any())}"
    return NodeNeed(np.logical_not(any_too_small), f"has {enough}", f"have {enough}")
