"""NodeAffinity: `nodeSelector`, required and preferred node affinity, and a profile's own."""

import numpy as np

from bayplan.model.selectors import Labels, LabelSelector, NodeSelector
from bayplan.simulation.arrays import Mask
from bayplan.simulation.scheduler.framework import (
    Check,
    Excluded,
    Incoming,
    Refusal,
    ShareOfHighest,
    excluding,
)
from bayplan.simulation.state.nodes import NodeTable

NOT_NAMED = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
ENFORCED = "node(s) didn't match scheduler-enforced node affinity"
MISMATCH = "node(s) didn't match Pod's node affinity/selector"


def selected(nodes: NodeTable, node_selector: Labels, required: NodeSelector | None) -> Mask:
    def match() -> Mask:
        return nodes.meeting(LabelSelector.of(node_selector).requirements) & nodes.matching(
            required
        )

    return nodes.cached(("selected", node_selector, required), match)


def checks(incoming: Incoming) -> list[Check] | Refusal:
    nodes, required = incoming.nodes, incoming.required_node_affinity
    names = _named_nodes(required)
    if names is not None and not names:
        return Refusal("pod affinity terms conflict")
    found: list[Check] = []
    if names is not None:
        found.append(Excluded(NOT_NAMED, ~nodes.named(names), before_filters=True))
    if incoming.profile.added_affinity.required is not None:
        found += excluding(ENFORCED, ~nodes.matching(incoming.profile.added_affinity.required))
    return found + excluding(MISMATCH, ~selected(nodes, incoming.template.node_selector, required))


def _named_nodes(required: NodeSelector | None) -> set[str] | None:
    """The only nodes worth filtering, if every term lists some by name."""
    if not required:
        return None
    names: set[str] = set()
    for term in required:
        lists = [set(field.values) for field in term.fields if field.operator == "In"]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names


def score(incoming: Incoming) -> ShareOfHighest | None:
    terms = incoming.profile.added_affinity.preferred + incoming.template.node_affinity.preferred
    if not terms:
        return None
    raw = np.zeros(len(incoming.nodes), np.int64)
    for preferred in terms:
        raw += preferred.weight * incoming.nodes.matching_term(preferred.term)
    return ShareOfHighest(raw)
