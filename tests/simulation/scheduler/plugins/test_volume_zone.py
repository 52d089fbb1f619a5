import pytest

from tests import builders as b
from tests.replies import reasons


@pytest.mark.parametrize(
    ("labels", "closed"),
    [
        ({b.ZONE: "a"}, ["b1", "c1"]),
        ({b.ZONE: "a__c"}, ["b1"]),
        ({"failure-domain.beta.kubernetes.io/zone": "b"}, ["a1", "c1"]),
    ],
)
def test_a_volumes_label_closes_other_zones_but_not_nodes_without_one(labels, closed):
    nodes = (*b.zoned("a1", "b1", "c1"), b.node("bare"))

    reply = b.explain(*nodes, *b.bound_claim(labels=labels), b.pod(claims=["data"]))

    assert reasons(reply) == dict.fromkeys(closed, "node(s) had no available volume zone")
