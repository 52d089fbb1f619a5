"""Why no node is launched for a pod: each group's reason with its figures, and what to change."""

from collections.abc import Callable, Sequence

import numpy as np

from bayplan.model.names import HOSTNAME, INSTANCE_TYPE, NODE_POOL
from bayplan.model.nodes import Autoscaler, NodeGroup
from bayplan.model.quantity import (
    EPHEMERAL_STORAGE,
    PODS,
    describe_amount,
    describe_units,
    is_extended,
)
from bayplan.model.wording import capitalized, counted, domain_word, listed
from bayplan.questions.pending.causes.cause import Cause
from bayplan.questions.pending.causes.writers import cause_of
from bayplan.simulation.autoscaling.karpenter.requirements import ANY, ValueSet
from bayplan.simulation.autoscaling.node_groups import ScaleUp
from bayplan.simulation.autoscaling.refusals import Refusal
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.node_drivers import DEVICE_PLUGINS
from bayplan.simulation.scheduler.fit_error import FitError
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import SimPod

_MOST_GROUPS = 3


def with_refusals(
    cause: Cause, refusals: Sequence[Refusal], pod: SimPod, simulator: Simulator
) -> Cause:
    """What stops a new node comes first, since the present ones are full as a matter of course."""
    if not refusals:
        return _launched_in_vain(cause, pod, simulator)
    ranked = sorted(refusals, key=lambda each: list(_WRITERS).index(each.check))
    causes = [_cause(each, pod, simulator) for each in ranked[:_MOST_GROUPS]]
    sentences = [each.text for each in causes]
    if others := ranked[_MOST_GROUPS:]:
        sentences.append(f"{capitalized(counted(len(others), 'other group'))} cannot take it.")
    if simulator.state.nodes.row_of:
        sentences.append(f"Of the present nodes: {cause.text}")
    at_limit = ranked[0].check in ("max-size", "limit")
    # More nodes are no cure for present ones that fail to advertise what they have.
    is_unadvertised = bool(cause.common and cause.resource)
    fixes = (cause.fix, causes[0].fix) if is_unadvertised else (causes[0].fix or cause.fix,)
    return cause._replace(
        text=" ".join(dict.fromkeys(sentences)),
        fix=" ".join(dict.fromkeys(filter(None, fixes))) or None,
        daemon_set=causes[0].daemon_set or cause.daemon_set,
        rule=causes[0].rule or cause.rule,
        full_nodes=cause.full_nodes if at_limit else None,
        common=causes[0].key[0] if causes[0].common or _is_about_the_group(ranked[0]) else None,
    )


def _launched_in_vain(cause: Cause, pod: SimPod, simulator: Simulator) -> Cause:
    """An autoscaler expects a type's devices, whether or not their plugin will run."""
    first = len(simulator.state.nodes)
    with simulator.state.branch(SeededChooser(0)):
        simulator.provision([pod])
        on_new_node = _cause_from_row(first, pod, simulator)
        if on_new_node and on_new_node.daemon_set:
            name = simulator.state.nodes[first].name
            text = f"The autoscaler would launch {name} for it, which does not help."
            return on_new_node._replace(text=f"{text} {on_new_node.text}")
    text = "Nodes that the autoscaler launches for it do not help."
    return cause._replace(text=f"{cause.text} {text}")


def _is_about_the_group(refusal: Refusal) -> bool:
    return refusal.check in ("max-size", "limit", "skipped", "taint", "label", "unavailable")


def _cause(refusal: Refusal, pod: SimPod, simulator: Simulator) -> Cause:
    written = _WRITERS[refusal.check](refusal)
    if not (refusal.check == "filters" and refusal.group and refusal.node):
        return written
    with simulator.node_groups.preview([ScaleUp(refusal.group, 1, [refusal.node])]) as rows:
        simulator.start_daemons()
        cause = _cause_from_row(rows.start, pod, simulator)
    if cause is None:
        return Cause(f"A new node of {refusal.group.name} would be taken by other pods.")
    return cause._replace(text=f"{written.text} {cause.text}")


def _cause_from_row(first: int, pod: SimPod, simulator: Simulator) -> Cause | None:
    """Why the nodes from this row on refuse the pod. None if one takes it, or there is none."""
    failure = FitError(simulator.scheduler.cycle(pod))
    is_new = np.arange(len(simulator.state.nodes)) >= first
    is_refused = is_new.any() and not failure.filtered.feasible[is_new].any()
    return cause_of(failure, among=is_new) if is_refused else None


def _name(group: NodeGroup | None) -> str:
    assert group is not None
    return f"NodePool {group.node_pool.name}" if group.node_pool else f"Group {group.name}"


def _restricted(refusal: Refusal) -> Cause:
    if refusal.key == NODE_POOL:
        text = f"Karpenter ignores it, since it requires nodes without the label {NODE_POOL}."
        return Cause(text, "Add room on the nodes that Karpenter does not manage.")
    text = f"Karpenter ignores it, since it selects nodes by {refusal.key}."
    return Cause(text, "Select by a label that a NodePool gives its nodes.")


def _unbound(refusal: Refusal) -> Cause:
    text = f"Karpenter ignores it until its claim {refusal.key} is bound."
    return Cause(text, "Use a StorageClass with volumeBindingMode: WaitForFirstConsumer.")


def _priority(refusal: Refusal) -> Cause:
    return Cause(
        f"{Autoscaler.CLUSTER_AUTOSCALER} adds no node for it, since its priority of "
        f"{refusal.found:,} is below the cutoff of {refusal.wanted:,}.",
        f"Give it a priority of at least {refusal.wanted:,}, or lower "
        "--expendable-pods-priority-cutoff.",
    )


def _skipped(refusal: Refusal) -> Cause:
    text, _, fix = refusal.key.partition(". ")
    return Cause(f"{_name(refusal.group)} is not used: {text.removesuffix('.')}.", fix or None)


def _taint(refusal: Refusal) -> Cause:
    text = f"{_name(refusal.group)} has the taint {refusal.key}, which it does not tolerate."
    return Cause(text, f"Tolerate {refusal.key.partition(':')[0].partition('=')[0]}.")


def _port(refusal: Refusal) -> Cause:
    text = f"A DaemonSet holds host port {refusal.key} on every node of {_name(refusal.group)}."
    return Cause(text, "Use another host port.")


def _driver(refusal: Refusal) -> Cause:
    return Cause(
        f"Its volume needs the driver {refusal.key}, which does not run on the EKS Auto Mode nodes "
        f"of {_name(refusal.group)}.",
        "Use a StorageClass with the provisioner ebs.csi.eks.amazonaws.com.",
    )


def _label(refusal: Refusal) -> Cause:
    key, name = refusal.key, _name(refusal.group)
    wanted = _in_words((refusal.requirements or {}).get(key, ANY))
    needs = f"{'its volume' if refusal.check == 'volume' else 'it'} needs"
    if key == HOSTNAME:
        return Cause(f"No new node of {name} is the one that its volume is on.")
    if refusal.offered is None or refusal.offered.is_empty:
        text = f"{name} gives its nodes no label {key}, where {needs} {wanted}."
        return Cause(text, f"Add {key} to the NodePool's labels or requirements.")
    text = f"{name} offers {key} {_in_words(refusal.offered)}, where {needs} {wanted}."
    return Cause(text, f"Allow {wanted} for {key} in the NodePool, or ask for what it offers.")


def _in_words(values: ValueSet) -> str:
    if not values.complement:
        return listed(sorted(values.values), most=5) if values.values else "no such label"
    parts = [f"not {listed(sorted(values.values))}"] if values.values else []
    parts += [f"at least {values.least}"] if values.least is not None else []
    parts += [f"at most {values.most}"] if values.most is not None else []
    return " and ".join(parts) or "any value"


def _spread(refusal: Refusal) -> Cause:
    name, word, counts = _name(refusal.group), domain_word(refusal.key), refusal.counts or {}
    if not counts:
        text = f"{name} gives its nodes no label {refusal.key} to spread over."
        return Cause(text, f"Add {refusal.key} to the NodePool's requirements, with its values.")
    lowest = min(counts.values())
    emptiest = sorted(domain for domain, count in counts.items() if count == lowest)
    text = (
        f"Karpenter counts every {word} that any NodePool offers as a domain. With "
        f"{counted(lowest, 'pod')} in {listed(emptiest)}, a node of {name} anywhere that it "
        f"could go would exceed maxSkew {refusal.wanted}."
    )
    if refusal.offered and any(map(refusal.offered.has, emptiest)):
        text = (
            f"Karpenter spreads it over {len(counts):,} values of {refusal.key} and picks an "
            f"emptiest one at random, but {name} can launch only {_in_words(refusal.offered)}."
        )
    return Cause(
        text,
        f"Require in its node affinity only the values of {refusal.key} that it can use, or make "
        "the constraint ScheduleAnyway.",
    )


def _affinity(refusal: Refusal) -> Cause:
    name, word = _name(refusal.group), domain_word(refusal.key)
    if refusal.key == HOSTNAME:
        text = f"A new node of {name} would not run the pods that it must share a node with."
        return Cause(text, "Make the pod affinity preferred, or use the zone as its topologyKey.")
    text = f"{name} can launch in no {word} that has the pods that it must be near."
    return Cause(text, "Make the pod affinity preferred, or let the NodePool launch there.")


def _anti_affinity(refusal: Refusal) -> Cause:
    word = domain_word(refusal.key)
    text = f"Every {word} where {_name(refusal.group)} can launch has a pod that it must avoid."
    return Cause(text, "Use a spread constraint in place of the required anti-affinity.")


def _size(refusal: Refusal) -> Cause:
    resource, node, name = refusal.key, refusal.node, _name(refusal.group)
    most = node.allocatable.get(resource, 0) if node else 0
    if node is None or not most:
        text = f"No instance type of {name} has {resource}, as far as Karpenter knows."
        if is_extended(resource) and resource not in DEVICE_PLUGINS:
            fix = f"Declare {resource} in a NodeOverlay, so that Karpenter launches nodes for it."
            return Cause(text, fix, common=text)
        return Cause(text, f"Allow types that have {resource}, or drop the request.", common=text)
    asked = describe_amount(resource, refusal.wanted)
    if refusal.found:
        asked += f" plus {describe_units(resource, refusal.found)} for DaemonSets"
    offered = describe_units(resource, most)
    if resource == EPHEMERAL_STORAGE:
        disk = describe_units(resource, node.capacity[resource])
        text = f"It needs {asked}, and the {disk} disk of {name} leaves {offered}."
        fix = "Set a larger volumeSize in the node class, or instanceStorePolicy: RAID0."
        return Cause(text, fix)
    largest = node.labels[INSTANCE_TYPE]
    text = f"It needs {asked}, and the largest type of {name}, {largest}, has {offered}."
    other_way = "raise maxPods" if resource == PODS else "lower the requests"
    return Cause(text, f"Allow larger types in the NodePool, or {other_way}.")


def _min_values(refusal: Refusal) -> Cause:
    return Cause(
        f"{_name(refusal.group)} needs minValues {refusal.wanted} of {refusal.key}, and the types "
        f"that suit it have {refusal.found}.",
        "Lower minValues, or allow more types.",
    )


def _limit(refusal: Refusal) -> Cause:
    assert refusal.group is not None
    limit, left = (describe_units(refusal.key, max(n, 0)) for n in (refusal.wanted, refusal.found))
    text = (
        f"{_name(refusal.group)} suits it, but reaches its limit: {left} of {limit} "
        f"{refusal.key} is left."
    )
    return Cause(text, f"Raise the limits of {refusal.group.name}.")


def _max_size(refusal: Refusal) -> Cause:
    assert refusal.group is not None
    size = f" of {counted(refusal.wanted, 'node')}" if refusal.wanted else ""
    text = f"{_name(refusal.group)} suits it, but reaches its limit{size}."
    return Cause(text, f"Raise the maximum size of {refusal.group.name}.")


def _unavailable(refusal: Refusal) -> Cause:
    return Cause(
        f"{_name(refusal.group)} suits it, but EC2 can start no such node: what would do is not "
        "offered, or is in a lost domain, a full subnet or a full spread placement group.",
        "Allow more instance types, zones or subnets.",
    )


def _filters(refusal: Refusal) -> Cause:
    assert refusal.group is not None
    return Cause(f"A new node of {refusal.group.name} would not take it.")


_WRITERS: dict[str, Callable[[Refusal], Cause]] = {
    "restricted-label": _restricted,
    "unbound-claim": _unbound,
    "priority": _priority,
    "max-size": _max_size,
    "limit": _limit,
    "unavailable": _unavailable,
    "min-values": _min_values,
    "spread": _spread,
    "affinity": _affinity,
    "anti-affinity": _anti_affinity,
    "driver": _driver,
    "skipped": _skipped,
    "size": _size,
    "volume": _label,
    "port": _port,
    "filters": _filters,
    "label": _label,
    "taint": _taint,
}
"""By how near the group came to taking the pod. The nearest is likeliest to be meant for it."""
