"""`--replicas`, and an HPA's range in `plan`."""

import pytest

from bayplan import UsageError
from tests import builders as b
from tests.replies import codes
from tests.rollouts.build import exactly, hpa, live, nodes, plan, rollout

APART = b.away_from(b.term("web"))
BY_ZONE = [b.spread(b.ZONE, "web")]


def test_a_scale_out_keeps_its_pods_and_can_crowd_one_node():
    reply = rollout(*nodes(2), *live(b.deployment("web", 2), "n1", "n2"), replicas=6)

    assert (reply.event, reply.finishes) == ("scaling from 2 to 6", "always")
    assert (reply.final_pods_per_node.typical, exactly(reply.final_pods_per_node)) == (3, 5)
    assert exactly(reply.fewest_serving) == 2


@pytest.mark.parametrize("web", [b.deployment, b.stateful_set])
def test_a_scale_out_past_the_room_leaves_pods_pending(web):
    made = web("web", 1, affinity=APART)

    reply = rollout(*nodes(3), made, target=f"{made['kind']}/web", replicas=5)

    assert (reply.finishes, codes(reply)) == ("never", [("error", "pending")])
    assert reply.findings[0].message.startswith("Scaling to 5 can never finish, with 3 of 5 pods")


def test_a_scale_in_empties_the_fullest_node():
    web = live(b.deployment("web", 5), "n1", "n1", "n1", "n2", "n2")

    reply = rollout(*nodes(2), *web, replicas=2)

    assert (reply.final.nodes, exactly(reply.final_skew[b.HOST])) == ({"n2": 2}, 2)


def test_a_scale_to_nothing_finishes():
    reply = rollout(*nodes(2), b.deployment("web", 2), replicas=0)

    assert (reply.finishes, reply.final.nodes, exactly(reply.fewest_serving)) == ("always", {}, 0)


def test_a_stateful_set_loses_its_highest_ordinals():
    db = live(b.stateful_set("db", 3), "n2", "n1", "n1")

    assert rollout(*nodes(2), *db, target="sts/db", replicas=2).final.nodes == {"n1": 1, "n2": 1}


def test_a_daemon_set_cannot_be_scaled():
    with pytest.raises(UsageError, match="no replica count"):
        rollout(*nodes(1), b.daemon_set(), target="ds/agent", replicas=2)


@pytest.mark.parametrize(
    ("high", "code", "words"),
    [
        (3, "rollout-stuck", "An update at its autoscaler's maximum of 3 can never finish"),
        (5, "pending", "allows 5 pods, but there is room for only 3"),
    ],
)
def test_what_goes_wrong_at_an_hpas_maximum_is_a_warning(high, code, words):
    reply = plan(*nodes(3), b.deployment("web", 2, affinity=APART), hpa("web", 2, high))

    assert codes(reply) == [("warning", code)]
    assert words in reply.findings[0].message


def test_a_range_that_fits_raises_nothing():
    assert plan(*nodes(3), b.deployment("web", 1, affinity=APART), hpa("web", 1, 2)).findings == ()


def test_a_fault_at_every_size_is_told_once():
    reply = plan(*nodes(3), b.deployment("web", 3, affinity=APART), hpa("web", 2, 3))

    assert codes(reply) == [("error", "rollout-stuck")]


def test_the_way_back_to_the_minimum_can_break_a_hard_spread():
    rule = b.spread(b.ZONE, "web", matchLabelKeys=["pod-template-hash"])
    web = b.deployment("web", 2, topologySpreadConstraints=[rule])

    # From 2 and 2, both victims can be in one zone.
    reply = plan(*b.zoned("a1", "b1"), web, hpa("web", 2, 4), runs=20)

    (finding,) = reply.findings
    assert (finding.severity, finding.code) == ("warning", "rollout-skew")
    assert "scaling to 2 ends with a skew of up to 2" in finding.message
    assert "matchLabelKeys" not in finding.fix
