import pytest

from tests import builders as b
from tests.replies import reasons

FULL = {"a1": "node(s) exceed max volume count"}


@pytest.mark.parametrize(
    ("limit", "claims", "expected"),
    [
        pytest.param(2, ["two"], {}, id="the last slot"),
        pytest.param(2, ["two", "unbound"], FULL, id="an unbound claim counts"),
        pytest.param(1, ["two"], FULL, id="no slot left"),
        pytest.param(1, ["one"], {}, id="a volume that is there already"),
    ],
)
def test_distinct_volumes_count_against_a_nodes_limit(limit, claims, expected):
    storage = (b.storage_class(), *b.bound_claim("one"), *b.bound_claim("two"), b.claim("unbound"))
    residents = [b.running(name, "a1", claims=["one"]) for name in "xy"]
    nodes = (*b.zoned("a1", "a2"), b.attach_limit("a1", limit))

    assert reasons(b.explain(*nodes, *storage, *residents, b.pod(claims=claims))) == expected
