"""Required terms: own affinity, then own anti-affinity, then other pods' anti-affinity."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from bayplan.model.selectors import LabelSelector
from bayplan.simulation.arrays import Mask, Rows
from bayplan.simulation.scheduler.framework import Check, Extra, Incoming, Watch
from bayplan.simulation.scheduler.tally import Tally
from bayplan.simulation.state.census import Counted
from bayplan.simulation.state.pods import PodSet, Term


class NoCompanion(Check):
    """Only a pod that matches all the terms counts, and it must be near for each of them."""

    reason = "node(s) didn't match pod affinity rules"

    def __init__(self, incoming: Incoming, terms: Sequence[Term]) -> None:
        self.terms = terms
        companions = _intersection([term.targets for term in terms])
        self._is_own_companion = companions.includes(incoming.shape)
        keys = dict.fromkeys(term.topology_key for term in terms)
        self.tallies = [_tally(incoming, key, [companions]) for key in keys]

    def none_placed(self) -> bool:
        return not any(tally.counts.any() for tally in self.tallies)

    def failing(self, rows: Rows, extra: Extra = 0) -> Mask:
        # The first pod of a group that keeps to itself may go wherever the labels are.
        is_first = self._is_own_companion and self.none_placed()
        met = [t.domains.has_label[rows] if is_first else t.at(rows) > 0 for t in self.tallies]
        for other in met[1:]:
            met[0] = met[0] & other
        return ~met[0]

    def unresolvable(self) -> bool:
        return True

    def view_from(self, row: int) -> Hashable:
        return (super().view_from(row), *(tally.counts.sum() for tally in self.tallies))


class DomainTaken(Check):
    def __init__(self, tally: Tally, terms: Sequence[Term], *, own: bool) -> None:
        self.tally = tally
        self.tallies = (tally,)
        self.terms = terms
        self.own = own
        self.reason = (
            "node(s) didn't match pod anti-affinity rules"
            if own
            else "node(s) didn't satisfy existing pods anti-affinity rules"
        )

    def failing(self, rows: Rows, extra: Extra = 0) -> Mask:
        return self.tally.at(rows) > 0

    def watch(self, rows: list[int]) -> Watch:
        counts, codes = self.tally.count_of, [self.tally.code_of[row] for row in rows]

        def failing() -> tuple[bool, ...]:
            return tuple([counts[code] > 0 for code in codes])

        at_first = failing()
        return (lambda: at_first) if self.tally.domains.one_node_each else failing


def checks(incoming: Incoming) -> list[Check]:
    required = [term for term in incoming.shape.own_terms if not term.weight]
    affinity = [term for term in required if term.kind == "affinity"]
    anti_affinity = [term for term in required if term.kind == "anti-affinity"]
    found: list[Check] = [NoCompanion(incoming, affinity)] if affinity else []
    for term in anti_affinity:
        tally = _tally(incoming, term.topology_key, [term.targets])
        found.append(DomainTaken(tally, [term], own=True))
    for key, terms in _terms_against(incoming, anti_affinity).items():
        found.append(DomainTaken(_tally(incoming, key, terms), terms, own=False))
    return found


def _terms_against(incoming: Incoming, own: list[Term]) -> dict[str, list[Term]]:
    """The required anti-affinity terms that select the pod, by topology key."""
    census = incoming.state.census
    by_key: defaultdict[str, list[Term]] = defaultdict(list)
    for term in census.terms.selecting(incoming.shape):
        if term.kind != "anti-affinity" or term.weight:
            continue
        # The usual rule, one pod to a domain, closes the same nodes from both sides.
        mirrors_own = term in own and all(map(term.targets.includes, census.shapes_in(term)))
        if not mirrors_own:
            by_key[term.topology_key].append(term)
    return by_key


def _tally(incoming: Incoming, key: str, sets: Sequence[PodSet | Term]) -> Tally:
    counted = [(Counted(pods), 1) for pods in sets]
    return Tally(incoming.state.census, incoming.nodes.domains(key), counted)


def _intersection(sets: list[PodSet]) -> PodSet:
    selector = LabelSelector()
    for pods in sets:
        if pods.selector is None:
            return pods
        selector = selector.plus(*pods.selector.requirements)
    limited = [pods.namespaces for pods in sets if pods.namespaces is not None]
    return PodSet(frozenset.intersection(*limited) if limited else None, selector)
