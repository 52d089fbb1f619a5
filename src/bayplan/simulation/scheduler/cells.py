"""Nodes grouped so that, within a group, only their local scores tell them apart."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence

import numpy as np

from bayplan.simulation.arrays import Ints, Mask

# A member is one integer, score above row, so that a sorted list orders nodes by score.
_ROW_BITS = 20
_ROW_MASK = (1 << _ROW_BITS) - 1


class Cell:
    __slots__ = ("best", "members", "slot", "successor", "tied")

    def __init__(self, members: list[int]) -> None:
        self.members = members
        self.successor: Cell | None = None
        """Where its nodes go once they have one more pod, if that sets them apart."""
        self.slot = -1
        """Its index in the arrays of the batch."""
        self.best = 0
        self.tied = 0
        """How many of its nodes have the best score."""
        self._find_best()

    @property
    def representative(self) -> int:
        """Its worst node, which is the last to leave."""
        return self.members[0] & _ROW_MASK

    def tied_row(self, index: int) -> int:
        return self.members[index - self.tied] & _ROW_MASK

    def take(self, index: int) -> int:
        """Removes one of the tied nodes, and returns its row."""
        row = self.members.pop(index - self.tied) & _ROW_MASK
        self.tied -= 1
        if not self.tied:
            self._find_best()
        return row

    def add(self, row: int, score: int) -> None:
        insort(self.members, score << _ROW_BITS | row)
        if score > self.best or not self.tied:
            self.best, self.tied = score, 1
        elif score == self.best:
            self.tied += 1

    def _find_best(self) -> None:
        if self.members:
            self.best = self.members[-1] >> _ROW_BITS
            self.tied = len(self.members) - bisect_left(self.members, self.best << _ROW_BITS)


class TiedRows(Sequence[int]):
    """The best nodes of several cells as one sequence, without copying thousands of rows."""

    __slots__ = ("_cells", "_length")

    def __init__(self, cells: list[Cell]) -> None:
        self._cells = cells
        self._length = cells[0].tied if len(cells) == 1 else sum([cell.tied for cell in cells])

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> int:  # type: ignore[override]
        cell, within = self.locate(index)
        return cell.tied_row(within)

    def locate(self, index: int) -> tuple[Cell, int]:
        for cell in self._cells:
            if index < cell.tied:
                return cell, index
            index -= cell.tied
        raise IndexError(index)


def partition(rows: Ints, scores: Ints, traits: Iterable[Ints | Mask]) -> list[Cell]:
    """A cell for each combination of traits. `scores` and each trait cover all nodes."""
    if not len(rows):
        return []
    members = scores[rows] << _ROW_BITS | rows
    member_bits = int(members.max()).bit_length()
    keys = _combine((trait[rows] for trait in traits), len(rows), 1 << (62 - member_bits))
    ordered = np.sort(keys << member_bits | members)
    keys = ordered >> member_bits
    ends = [*(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(rows)]
    listed = (ordered & ((1 << member_bits) - 1)).tolist()
    return [Cell(listed[start:end]) for start, end in zip([0, *ends], ends, strict=False)]


def _combine(traits: Iterable[Ints | Mask], count: int, limit: int) -> Ints:
    """One number below `limit` for each combination, built up digit by digit."""
    keys, span = np.zeros(count, np.int64), 1
    for trait in traits:
        lowest, highest = int(trait.min()), int(trait.max())
        if lowest == highest:
            continue
        keys = keys * (highest - lowest + 1) + trait - lowest
        span *= highest - lowest + 1
        if span > min(limit, 1 << 31):
            keys, span = np.unique(keys, return_inverse=True)[1], count
    return keys
