"""ScheduleAnyway constraints, and the system defaults: emptier domains score higher.

A node's raw figure is the sum over constraints of count * ln(domains + 2) + maxSkew - 1. With
the defaults and 2, 1 and 0 pods on three nodes in three zones, that is 12, 9 and 6, which score
50, 75 and 100.
"""

from collections.abc import Sequence
from math import log

import numpy as np

from bayplan.model.names import HOSTNAME
from bayplan.model.pods import SpreadConstraint
from bayplan.simulation.arrays import Floats, Ints, Mask
from bayplan.simulation.scheduler.framework import MAX_SCORE, Incoming, RelativeScore, Scoring
from bayplan.simulation.scheduler.plugins.pod_topology_spread import constraints
from bayplan.simulation.scheduler.tally import Tally


class Spread(RelativeScore):
    def __init__(self, incoming: Incoming, soft: list[SpreadConstraint]) -> None:
        nodes = incoming.nodes
        self._constraints = soft
        # A node that lacks a key scores 0, except under the system defaults.
        lenient = constraints.uses_system_defaults(incoming)
        self._scored = nodes.exists if lenient else constraints.with_every_key(nodes, soft)
        self.tallies = [self._tally(incoming, constraint) for constraint in soft]

    def _tally(self, incoming: Incoming, constraint: SpreadConstraint) -> Tally:
        census, domains = incoming.state.census, incoming.nodes.domains(constraint.topology_key)
        counted = [(constraints.counted_pods(constraint, incoming.shape), 1)]
        if constraint.topology_key == HOSTNAME:
            # Upstream counts the node's own pods, whatever its label says.
            return Tally(census, domains.split_by_node, counted)
        eligible = constraints.eligible_nodes(incoming, constraint, self._scored)
        return Tally(census, domains, counted, eligible)

    def traits(self) -> Sequence[Ints | Mask]:
        return (self._scored,)

    def among(self, rows: Ints) -> Scoring:
        scored = self._scored[rows]
        if scored.all():
            return self._among_scored(rows)
        scores = np.zeros(len(rows), np.int64)
        if not scored.any():
            return lambda sizes: scores
        of_scored = self._among_scored(rows[scored])

        def scoring(sizes: Ints) -> Ints:
            scores[scored] = of_scored(sizes[scored])
            return scores

        return scoring

    def _among_scored(self, rows: Ints) -> Scoring:
        pairs = list(zip(self._constraints, self.tallies, strict=True))
        terms = [_Term(tally, rows, each.topology_key == HOSTNAME) for each, tally in pairs]
        # The half makes the truncation below round.
        base = np.full(len(rows), 0.5)
        for constraint, tally in pairs:
            base += (constraint.max_skew - 1) * tally.domains.has_label[rows]

        def scoring(sizes: Ints) -> Ints:
            figure = base
            for term in terms:
                figure = figure + term.weighted_counts(sizes)
            raw = figure.astype(np.int64)
            lowest, highest = raw[raw.argmin()], raw[raw.argmax()]
            if not highest:
                return raw + MAX_SCORE
            scores: Ints = (highest + lowest - raw) * MAX_SCORE // highest
            return scores

        return scoring


class _Term:
    """One constraint's part in the raw figure of a fixed set of rows."""

    def __init__(self, tally: Tally, rows: Ints, by_hostname: bool) -> None:
        self._counts = tally.counts
        self._codes = tally.codes[rows]
        self._own_domain: Ints | None = None
        if tally.domains.one_node_each:
            own_domain = tally.domains.has_label[rows] | by_hostname
            self._own_domain = own_domain.astype(np.int64)
            # Nodes without the label make one more domain between them.
            self._shared_domains = 0 if own_domain.all() else 1
        else:
            self._shared_domains = int(np.count_nonzero(np.bincount(self._codes)))

    def weighted_counts(self, sizes: Ints) -> Floats:
        domains = self._shared_domains
        if self._own_domain is not None:
            domains += int(sizes.dot(self._own_domain))
        return self._counts[self._codes] * log(domains + 2)


def score(incoming: Incoming) -> Spread | None:
    soft = constraints.in_force(incoming, hard=False)
    return Spread(incoming, soft) if soft else None
