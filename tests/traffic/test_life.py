import pytest

from tests import builders as b
from tests.replies import codes
from tests.traffic.build import AUTO, NODES, autoscaler, moment, route, service

SIX = b.zoned("a1", "a2", "b1", "b2", "c1", "c2")
CLOSE = service(trafficDistribution="PreferClose")


def web(replicas, **fields):
    return b.deployment(
        "web", replicas, topologySpreadConstraints=[b.spread(b.ZONE, "web")], **fields
    )


def test_hints_that_are_on_now_are_reported_off_in_the_autoscalers_range():
    plan = b.plan(*NODES, web(6), autoscaler(6, 15), service(AUTO), only="traffic")

    (finding,) = plan.findings
    assert "hints are off at 8 and 11" in finding.message
    assert finding.fix.startswith("Set minReplicas to 12")


def test_an_autoscaler_above_every_such_count_raises_nothing():
    assert not b.plan(*NODES, web(12), autoscaler(12, 40), service(AUTO), only="traffic").findings


def test_a_skewed_update_sends_an_empty_zones_calls_elsewhere():
    reply = route(*SIX, web(3), CLOSE)

    after = moment(reply.life, "after an update")
    assert (reply.cross_zone_share, sorted(after.endpoints_by_zone.values())) == (0, [1, 2])
    assert after.traffic.cross_zone_share == pytest.approx(1 / 3)


def test_a_scale_in_that_leaves_a_node_without_its_endpoint_is_a_warning_in_a_plan():
    local = service(internalTrafficPolicy="Local")
    rule = b.spread(b.HOST, "web", matchLabelKeys=["pod-template-hash"])
    workload = b.deployment("web", 3, topologySpreadConstraints=[rule])

    plan = b.plan(*NODES, workload, autoscaler(2, 3), local, only="traffic")

    assert codes(plan) == [("warning", "traffic-dropped")]
    assert plan.findings[0].message.startswith("After scaling in to 2")


def test_losing_a_zone_can_turn_hints_off_until_the_pods_are_replaced():
    reply = route(*NODES, web(3), service(AUTO))

    at_once = moment(reply.life, "just after losing a")
    later = moment(reply.life, "once a's pods are replaced")
    assert (at_once.traffic.endpoints, at_once.traffic.hints) == (2, True)
    assert (later.traffic.endpoints, later.traffic.hints) == (3, False)


def test_the_comparison_shows_every_mode_and_what_the_cluster_is_too_old_for():
    reply = route(*SIX, web(3), service(), compare=True, version="1.31")

    figures = [(m.traffic.cross_zone_share, m.traffic.dropped_share, m.remark) for m in reply.modes]
    assert figures == [
        (pytest.approx(2 / 3), 0, None),
        (0, 0, None),
        (0, 0, None),
        (0, 0, "needs 1.34"),
        (0, 0.5, None),
    ]


@pytest.mark.parametrize(
    ("keys", "version", "setting", "difference"),
    [
        ([b.HOST], None, "internalTrafficPolicy: Local", None),
        ([b.ZONE, "*"], None, "trafficDistribution: PreferSameZone", None),
        ([b.ZONE, b.HOST, "*"], "1.32", "trafficDistribution: PreferClose", None),
        ([b.HOST, b.ZONE, "*"], "1.20", "trafficDistribution: PreferSameNode", None),
        ([b.HOST, "*"], None, "trafficDistribution: PreferSameNode", "prefers its own zone"),
        ([b.ZONE], None, "trafficDistribution: PreferSameZone", "dropped it"),
        ([b.ZONE, "*"], "1.29", "topology-mode: Auto", "turns itself off"),
        (["example.com/rack", "*"], None, "default", "never carried"),
    ],
)
def test_the_modern_form_of_topology_keys(keys, version, setting, difference):
    form = route(*SIX, web(3), service(topologyKeys=keys), version=version, runs=1).modern_form

    assert form.setting == setting
    if difference:
        assert difference in " ".join(form.differences)
    else:
        assert (form.differences, form.nodes_routed_otherwise) == ((), 0)
