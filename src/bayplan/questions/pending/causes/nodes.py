"""Causes that lie in the node itself: its taints, labels, ports and room."""

import numpy as np

from bayplan.model.pods import PodTemplate
from bayplan.model.quantity import CPU, PODS, describe_amount, describe_units
from bayplan.model.selectors import LabelSelector, Requirement
from bayplan.model.taints import Taint
from bayplan.model.wording import listed
from bayplan.questions.pending.causes.cause import (
    Cause,
    absent_label,
    agreeing,
    labels_rule,
    sentence,
    size,
    these,
    wanted_labels,
)
from bayplan.simulation.arrays import Mask
from bayplan.simulation.scheduler.fit_error import FitError
from bayplan.simulation.scheduler.framework import Check
from bayplan.simulation.scheduler.plugins.node_ports import HostPortCheck
from bayplan.simulation.scheduler.plugins.node_resources_fit import (
    ResourceFitCheck,
    ResourceRequest,
)
from bayplan.simulation.scheduler.plugins.taint_toleration import TaintCheck
from bayplan.simulation.state.nodes import NodeTable

_SET_BY_KUBERNETES = ("node.kubernetes.io/", "node-role.kubernetes.io/")
_LIKELY_MILLICORES = 50
"""From this many CPUs up, a request that fits no node has more likely lost its `m`."""


def cordoned(failure: FitError, check: Check, nodes: Mask) -> Cause:
    text = sentence(f"{these(failure, nodes)} {agreeing(nodes, 'is', 'are')} cordoned")
    return Cause(text, "Uncordon a node, or add one.", common=text)


def tainted(failure: FitError, check: TaintCheck, nodes: Mask) -> Cause:
    taints = [taint for taint, on in check.first_taints().items() if (on & nodes).any()]
    named = " or ".join(map(str, taints[:3]))
    text = f"{these(failure, nodes)} {agreeing(nodes, 'is', 'are')} tainted {named}"
    return Cause(
        sentence(f"{text}, which the pod does not tolerate"),
        _past_taints(taints, failure.cycle.incoming.template),
        common=f"The nodes that would suit them are tainted {named}, which they do not tolerate.",
    )


def _past_taints(taints: list[Taint], template: PodTemplate) -> str:
    """Tolerating a node's ill health, or the control plane, is not advice to give."""
    chosen = [taint for taint in taints if not taint.key.startswith(_SET_BY_KUBERNETES)]
    if not chosen:
        if all(taint.key.startswith("node-role.") for taint in taints):
            return "Add a worker node."
        return "Bring the node back into service, or replace it."
    for taint in chosen:
        if any(toleration.key == taint.key for toleration in template.tolerations):
            return f"Its toleration of {taint.key} has another value or effect: match {taint}."
    return f"Tolerate {chosen[0]}, or add a node without that taint."


def not_selected(failure: FitError, check: Check, nodes: Mask) -> Cause:
    incoming = failure.cycle.incoming
    table, terms = incoming.nodes, incoming.required_node_affinity or ()
    selector = LabelSelector.of(incoming.template.node_selector)
    rules = [("nodeSelector", each) for each in selector.requirements]
    if not table.matching(terms or None).any():
        rules += (("affinity.nodeAffinity", each) for term in terms for each in term.expressions)
    for rule, requirement in rules:
        if not table.meeting([requirement]).any():
            return _nothing_meets(requirement, table, rule)
    names = [name for term in terms for field in term.fields for name in field.values]
    if names and not table.named(names).any():
        text = f"Its node affinity names {listed(names)}, and there is no such node."
        return Cause(text, "Name a node that exists.", "affinity.nodeAffinity", table.exists)
    text = f"It asks for {wanted_labels(incoming)}, and no node has all of that."
    return Cause(text, "Label a node, or ask for less.", labels_rule(incoming), table.exists)


def outside_profile(failure: FitError, check: Check, nodes: Mask) -> Cause:
    text = f"{these(failure, nodes)} {agreeing(nodes, 'is', 'are')} outside the scheduler profile's"
    return Cause(sentence(f"{text} addedAffinity"), "Widen addedAffinity, or add a node within it.")


def _nothing_meets(requirement: Requirement, table: NodeTable, rule: str) -> Cause:
    name = "nodeSelector" if rule == "nodeSelector" else "node affinity"
    asks, values = f"for {requirement}, but", table.domains(requirement.key).values
    if not values:
        return absent_label(f"Its {name} asks {asks}", requirement.key, table, rule)
    asks += f" the nodes have only {listed(sorted(values))} for that label."
    fix = "Ask for a value that the nodes have, or add a node with it."
    return Cause(f"Its {name} asks {asks}", fix, rule, table.exists, common=f"They ask {asks}")


def ports_taken(failure: FitError, check: HostPortCheck, nodes: Mask) -> Cause:
    ports = failure.cycle.incoming.admitted.host_ports
    taken = dict.fromkeys(str(p.port) for p in ports if (check.taken(p) & nodes).any())
    text = f"Its host port {' or '.join(taken)} is already in use on {these(failure, nodes)}."
    return Cause(text, "A host port allows one pod a node: add nodes, or use a Service instead.")


def no_room(failure: FitError, check: ResourceFitCheck, nodes: Mask) -> Cause:
    shortages = {name: short & nodes for name, short in check.shortages().items()}
    demands = sorted(check.demands, key=lambda each: -size(shortages[each.resource]))
    texts: list[str] = []
    unexplained = nodes
    for demand in demands:
        if (short := shortages[demand.resource] & unexplained).any():
            texts.append(_shortage(failure, demand, short))
            unexplained = unexplained & ~short
    fix = _more_room(failure, demands[0], nodes)
    big_enough = np.all([each.allocatable >= each.request for each in demands], axis=0)
    has_a_choice = failure.cycle.incoming.pod.only_node is None
    full = np.packbits(nodes).tobytes() if has_a_choice and (big_enough & nodes).any() else None
    return Cause(" ".join(texts), fix, resource=demands[0].resource, full_nodes=full)


def _shortage(failure: FitError, demand: ResourceRequest, nodes: Mask) -> str:
    resource, which = demand.resource, these(failure, nodes)
    largest = int(demand.allocatable[nodes].max())
    if resource == PODS:
        limit = f"of {largest} pods" if demand.allocatable[nodes].min() == largest else "on pods"
        return sentence(f"{which} {agreeing(nodes, 'is at its', 'are at their')} limit {limit}")
    asks = f"It asks for {describe_amount(resource, demand.request)}"
    has, at_most = agreeing(nodes, "has", "have"), agreeing(nodes, "only", "at most")
    none = "neither node has any" if which.startswith("both ") else f"{which} {has} none"
    if not largest:
        return f"{asks}, and {none}."
    if largest < demand.request:
        most = describe_units(resource, largest)
        return f"{asks}, and {which} {has} {at_most} {most} even when empty."
    free = int((demand.allocatable - demand.requested)[nodes].max())
    left = f"{which} {has} {at_most} {describe_units(resource, free)}" if free > 0 else none
    return f"{asks}, and {left} left."


def _more_room(failure: FitError, demand: ResourceRequest, nodes: Mask) -> str:
    largest = demand.allocatable[nodes].max()
    if not largest and demand.resource != PODS:
        return f"Add nodes that offer {demand.resource}."
    if demand.resource == CPU and demand.request > max(largest, _LIKELY_MILLICORES * 1000 - 1):
        return (
            "Lower its cpu request, or add a larger node. "
            "Without the suffix m, a figure counts whole CPUs."
        )
    if largest < demand.request:
        return f"Lower its {demand.resource} request, or add a larger node."
    if failure.cycle.incoming.pod.only_node is not None:
        return "Give it a higher PriorityClass, so that it can preempt, or make room on the node."
    if demand.resource == PODS:
        return "Add nodes, or raise their max pods."
    return f"Add nodes, or lower the {demand.resource} requests."
