import numpy as np
import pytest

from bayplan.simulation.arrays import distinct_rows


@pytest.mark.parametrize("rows", [0, 1, 5, 200])
def test_distinct_rows_are_numpys(rows):
    table = np.random.default_rng(rows).integers(-1, 2, (rows, 3))
    _, firsts, kinds = np.unique(table, axis=0, return_index=True, return_inverse=True)

    found = distinct_rows(table)

    assert (found[0].tolist(), found[1].tolist()) == (firsts.tolist(), kinds.ravel().tolist())
