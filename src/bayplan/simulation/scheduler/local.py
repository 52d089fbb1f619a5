"""A cycle's local checks and scores as one number for each node, worked out as seldom as can be.

Most of the cost is the arithmetic on requests, which is the same for all pods of one size and
changes only where pods come or go. So it is kept from one cycle to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayplan.simulation.arrays import ALL_ROWS, Ints, Mask, Rows
from bayplan.simulation.scheduler.cycle import Cycle
from bayplan.simulation.scheduler.framework import Check, Extra, LocalScore
from bayplan.simulation.state.nodes import NodeTable

FULL = -(1 << 40)
"""The score of a node that fails a check. No sum of other scores brings it up to 0."""

_Weighted = Sequence[tuple[int, LocalScore]]


@dataclass
class _Kept:
    scores: Ints
    """Two rows: as the nodes are, and with one more of these pods on each."""
    nodes: NodeTable | None = None
    as_of: int = -1


class LocalScores:
    def __init__(self, cycle: Cycle) -> None:
        self._incoming = cycle.incoming
        self._closed = ~cycle.incoming.nodes.exists | (cycle.refusal is not None)
        checks = [check for check in cycle.checks if not check.tallies]
        scores = [(w, s) for _, w, s in cycle.weighted_scores if isinstance(s, LocalScore)]
        self._room_checks = [check for check in checks if check.by_requests]
        self._other_checks = [check for check in checks if not check.by_requests]
        self._room_scores = [each for each in scores if each[1].by_requests]
        self._other_scores = [each for each in scores if not each[1].by_requests]

    def at(self, rows: Rows, extra: Extra) -> Ints:
        """Negative where a check fails."""
        return self._with_others(self._by_requests(rows, extra), rows, extra)

    def now_and_next(self) -> tuple[Ints, Ints]:
        """`at` all nodes with no extra pod, and with one."""
        now, with_one_more = self._kept().scores
        return self._with_others(now, ALL_ROWS, 0), self._with_others(with_one_more, ALL_ROWS, 1)

    def _by_requests(self, rows: Rows, extra: Extra) -> Ints:
        nothing = np.zeros(len(self._closed[rows]), np.int64)
        return _summed(nothing, self._room_scores, self._room_checks, None, rows, extra)

    def _with_others(self, by_requests: Ints, rows: Rows, extra: Extra) -> Ints:
        closed = self._closed[rows]
        return _summed(by_requests, self._other_scores, self._other_checks, closed, rows, extra)

    def _kept(self) -> _Kept:
        incoming = self._incoming
        state, shape, count = incoming.state, incoming.shape, len(incoming.nodes)
        sizes = (shape.requests, shape.score_requests, shape.load)
        key = (incoming.profile, len(self._room_checks), *(tuple(each.items()) for each in sizes))
        kept = state.derived.get(key, lambda: _Kept(np.zeros((2, 0), np.int64)))
        changed = (state.changed_at > kept.as_of).nonzero()[0]
        if kept.nodes is not incoming.nodes or 2 * len(changed) > count:
            kept.scores = np.array([self._by_requests(ALL_ROWS, extra) for extra in (0, 1)])
        elif len(changed):
            rows, extra = np.concatenate((changed, changed)), _ZERO_AND_ONE.repeat(len(changed))
            kept.scores[extra, rows] = self._by_requests(rows, extra)
        kept.nodes, kept.as_of = incoming.nodes, state.changes
        return kept


_ZERO_AND_ONE = np.arange(2)


def _summed(
    start: Ints,
    scores: _Weighted,
    checks: Sequence[Check],
    failing: Mask | None,
    rows: Rows,
    extra: Extra,
) -> Ints:
    total = start.copy()
    for weight, score in scores:
        # What is the same on every node cannot change which is best.
        if not isinstance(points := score.scores(rows, extra), int):
            total += points if weight == 1 else points * weight
    for check in checks:
        fails = check.failing(rows, extra)
        failing = fails if failing is None else failing | fails
    if failing is not None:
        np.putmask(total, failing, FULL)
    return total
