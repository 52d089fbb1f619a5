"""Preferred terms, in both directions, and the pull of placed pods' required affinity."""

from collections import defaultdict

import numpy as np

from bayplan.simulation.arrays import Ints
from bayplan.simulation.scheduler.framework import MAX_SCORE, Incoming, RelativeScore, Scoring
from bayplan.simulation.scheduler.tally import Tally
from bayplan.simulation.state.census import Counted
from bayplan.simulation.state.pods import Term


class Attraction(RelativeScore):
    def __init__(self, incoming: Incoming, by_key: dict[str, list[tuple[Counted, int]]]) -> None:
        census, domains = incoming.state.census, incoming.nodes.domains
        self.tallies = [Tally(census, domains(key), pulls) for key, pulls in by_key.items()]
        self.skipped = not any(tally.counted_any for tally in self.tallies)

    def among(self, rows: Ints) -> Scoring:
        reads = [(tally.counts, tally.codes[rows]) for tally in self.tallies]
        zeros = np.zeros(len(rows))

        def scoring(sizes: Ints) -> Ints:
            raw = zeros
            for counts, codes in reads:
                raw = raw + counts[codes]
            lowest, highest = raw[raw.argmin()], raw[raw.argmax()]
            # Dividing first, as upstream does, makes 29 of 100 score 28.
            shares = (raw - lowest) / (highest - lowest) if highest > lowest else zeros
            return (shares * MAX_SCORE).astype(np.int64)

        return scoring


def score(incoming: Incoming) -> Attraction | None:
    profile = incoming.profile
    preferred = [term for term in incoming.shape.own_terms if term.weight]
    if profile.ignore_preferred_terms_of_existing_pods and not preferred:
        return None
    by_key: defaultdict[str, list[tuple[Counted, int]]] = defaultdict(list)
    for term in preferred:
        by_key[term.topology_key].append((Counted(term.targets), _pull(term, 0)))
    for term in incoming.state.census.terms.selecting(incoming.shape):
        if pull := _pull(term, profile.hard_pod_affinity_weight):
            by_key[term.topology_key].append((Counted(term), pull))
    return Attraction(incoming, by_key) if by_key else None


def _pull(term: Term, of_required_affinity: int) -> int:
    if term.kind == "anti-affinity":
        return -term.weight
    return term.weight or of_required_affinity
