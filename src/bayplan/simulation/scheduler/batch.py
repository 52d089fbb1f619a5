"""Places a run of equal pods with the choices of a full cycle for each, but far less work.

Between one such pod and the next, only two things change: the chosen node is fuller, and the
tallies of its domains move. So nodes are grouped into cells that the tallies cannot tell apart.
Local checks and scores are worked out once for all nodes, and again only for nodes that take
a pod. Checks and scores that read tallies are asked about one node from each cell.

No rule is restated here: it is the cycle's own checks and scores that are asked.
"""

from typing import NamedTuple

import numpy as np

from bayplan.simulation.arrays import ALL_ROWS, Ints, Rows
from bayplan.simulation.scheduler.cells import Cell, TiedRows, partition
from bayplan.simulation.scheduler.cycle import Cycle
from bayplan.simulation.scheduler.framework import Extra, LocalScore, RelativeScore, Scoring

_FULL = -1
"""The local score of a node that fails a local check."""
_STALE = -2
_CACHED_CONTESTS = 64


class _Contest(NamedTuple):
    """The cells that are feasible at some moment, with the scores prepared for them."""

    cells: list[Cell]
    slots: Ints
    scorings: list[tuple[Ints, Scoring]]


class Batch:
    """It moves the cycle's tallies but not the state. The caller places the rows afterwards."""

    def __init__(self, cycle: Cycle) -> None:
        incoming, scores = cycle.incoming, cycle.weighted_scores
        self._cycle = cycle
        self._choose = incoming.state.chooser.choose
        self._domain_checks = cycle.domain_checks
        self._local_scores = [(w, s) for _, w, s in scores if isinstance(s, LocalScore)]
        self._relative_scores = [(w, s) for _, w, s in scores if isinstance(s, RelativeScore)]

        tallies = cycle.tallies
        self._steps = [(t, step) for t in tallies if (step := t.step_for(incoming.shape))]
        self._pods_set_nodes_apart = any(t.domains.one_node_each for t, _ in self._steps)
        traits = [trait for tally in tallies for trait in tally.traits()]
        traits += (trait for _, score in self._relative_scores for trait in score.traits())

        local = self._local_score(ALL_ROWS, 0)
        self._cells = partition(np.flatnonzero(local != _FULL), local, traits)
        self._added = np.zeros(len(local), np.int64)
        self._with_one_more = self._local_score(ALL_ROWS, 1) if self._cells else local
        self._regroup()

    def rows(self, count: int) -> list[int]:
        """A node for each of `count` pods, or for as many as fit."""
        rows: list[int] = []
        while len(rows) < count and (cells := self._winning_cells()):
            tied = TiedRows(cells)
            cell, index = tied.locate(self._choose("node", tied))
            rows.append(self._fill(cell, index))
        return rows

    def _local_score(self, rows: Rows, extra: Extra) -> Ints:
        fits = self._cycle.passes_local_checks(rows, extra)
        total = np.zeros(len(fits), np.int64)
        for weight, score in self._local_scores:
            total += score.scores(rows, extra) * weight
        total[~fits] = _FULL
        return total

    def _regroup(self) -> None:
        """Needed whenever a cell appears, empties or loses its representative."""
        for cell in self._cells:
            cell.slot = -1
        self._cells = [cell for cell in self._cells if cell.members]
        for slot, cell in enumerate(self._cells):
            cell.slot = slot
        self._representative_rows = [cell.representative for cell in self._cells]
        self._representatives = np.array(self._representative_rows, np.int64)
        self._best = np.array([cell.best for cell in self._cells], np.int64)
        self._sizes = np.array([len(cell.members) for cell in self._cells], np.int64)
        self._contests: dict[bytes, _Contest] = {}

    def _winning_cells(self) -> list[Cell]:
        cells, slots, scorings = self._contest()
        if len(cells) < 2:
            return cells
        total = self._best[slots]
        if scorings:
            sizes = self._sizes[slots]
            for weights, scoring in scorings:
                total += scoring(sizes) * weights
        return [cells[i] for i in (total == total[total.argmax()]).nonzero()[0].tolist()]

    def _contest(self) -> _Contest:
        failing = None
        for check in self._domain_checks:
            fails = check.failing(self._representatives)
            failing = fails if failing is None else failing | fails
        key = b"" if failing is None else failing.tobytes()
        contest = self._contests.get(key)
        if contest is None:
            if len(self._contests) >= _CACHED_CONTESTS:
                self._contests.clear()
            slots = np.arange(len(self._cells)) if failing is None else np.flatnonzero(~failing)
            contest = self._contests[key] = self._contest_among(slots)
        return contest

    def _contest_among(self, slots: Ints) -> _Contest:
        rows = self._representatives[slots]
        contested = self._relative_scores if len(slots) > 1 else []
        scorings = [(np.full(len(rows), weight), score.among(rows)) for weight, score in contested]
        return _Contest([self._cells[slot] for slot in slots.tolist()], slots, scorings)

    def _fill(self, cell: Cell, index: int) -> int:
        row = cell.take(index)
        for tally, step in self._steps:
            tally.add(row, step)
        score = self._next_local_score(row)
        home = None if score == _FULL else self._home_after(cell)
        if home is not None:
            home.add(row, score)
            if home.slot < 0:
                self._cells.append(home)
        lost_representative = home is not cell and row == self._representative_rows[cell.slot]
        if lost_representative or (home is not None and home.slot < 0):
            self._regroup()
            return row
        self._best[cell.slot], self._sizes[cell.slot] = cell.best, len(cell.members)
        if home is not None and home is not cell:
            self._best[home.slot], self._sizes[home.slot] = home.best, len(home.members)
        return row

    def _home_after(self, cell: Cell) -> Cell:
        if not self._pods_set_nodes_apart:
            return cell
        if cell.successor is None:
            cell.successor = Cell([])
        return cell.successor

    def _next_local_score(self, row: int) -> int:
        """Scores are worked out one pod ahead, and for all used-up nodes at once."""
        score: int = self._with_one_more.item(row)
        if score == _STALE:
            stale = np.flatnonzero(self._with_one_more == _STALE)
            self._with_one_more[stale] = self._local_score(stale, self._added[stale] + 1)
            score = self._with_one_more.item(row)
        self._with_one_more[row] = _STALE
        self._added[row] += 1
        return score
