"""The kinds of array that the engine passes around. Unless stated, the one axis is the nodes."""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

Rows = Ints | slice
"""The nodes to look at: their row numbers, or `ALL_ROWS`."""
ALL_ROWS = slice(None)

LARGEST_AMOUNT = 2**55
"""Far beyond any node, and low enough that sums and percentages stay within 64 bits."""


def resized(column: Ints, node_count: int) -> Ints:
    """Cut short, or padded with zeros."""
    padding = np.zeros(max(node_count - len(column), 0), np.int64)
    return np.concatenate([column[:node_count], padding])


def distinct_rows(table: Ints) -> tuple[Ints, Ints]:
    """The first row of each kind, in sorted order, and each row's kind.

    `np.unique` with an axis gives the same, and is far slower.
    """
    order = np.lexsort(table.T[::-1])
    ordered = table[order]
    starts = np.ones(len(table), np.bool_)
    starts[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    kinds = np.empty(len(table), np.int64)
    kinds[order] = starts.cumsum() - 1
    return order[starts], kinds
