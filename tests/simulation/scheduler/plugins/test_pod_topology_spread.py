import pytest

from tests import builders as b
from tests.builders import HOST, ZONE, spread
from tests.replies import fitting, reasons, scores

SPREAD = "PodTopologySpread"
NODES = b.zoned("a1", "b1", "c1")


def web_on(*nodes, **fields):
    fields = {"app": "web"} | fields
    return [b.running(f"web-{n}", name, **fields) for n, name in enumerate(nodes)]


def judge(cluster, *constraints, **fields):
    fields = {"app": "web"} | fields
    return b.explain(*cluster, b.pod(topologySpreadConstraints=list(constraints), **fields))


@pytest.mark.parametrize(("skew", "expected"), [(1, ["c1"]), (2, ["b1", "c1"])])
def test_a_domain_may_lead_the_emptiest_by_max_skew(skew, expected):
    cluster = [*NODES, *web_on("a1", "a1", "b1")]

    assert fitting(judge(cluster, spread(ZONE, "web", skew))) == expected


def test_a_pod_that_its_own_rule_does_not_select_adds_nothing():
    cluster = [*NODES, *web_on("a1", "a1", "b1")]

    assert fitting(judge(cluster, spread(ZONE, "web"), app="api")) == ["b1", "c1"]


@pytest.mark.parametrize(
    ("old", "constraint"),
    [
        ({"terminating": True}, spread(ZONE, "web")),
        ({"namespace": "other"}, spread(ZONE, "web")),
        ({}, spread(ZONE, None)),
        ({}, spread(ZONE, None, labelSelector={})),
        ({"labels": {"app": "web", "rev": "1"}}, spread(ZONE, "web", matchLabelKeys=["rev"])),
    ],
    ids=["terminating", "another namespace", "no selector", "empty selector", "another revision"],
)
def test_pods_that_are_not_counted(old, constraint):
    cluster = [*NODES, *web_on("a1", "a1", **old)]

    reply = judge(cluster, constraint, labels={"app": "web", "rev": "2"})

    assert fitting(reply) == ["a1", "b1", "c1"]


@pytest.mark.parametrize(
    ("taints", "options", "spec", "expected"),
    [
        (["dead:NoSchedule"], {}, {}, []),
        (["dead:NoSchedule"], {"nodeTaintsPolicy": "Honor"}, {}, ["a1"]),
        (["dead:NoSchedule"], {"nodeTaintsPolicy": "Honor", "minDomains": 2}, {}, []),
        ([], {}, {"nodeSelector": {ZONE: "a"}}, ["a1"]),
        ([], {"nodeAffinityPolicy": "Ignore"}, {"nodeSelector": {ZONE: "a"}}, []),
    ],
)
def test_whether_a_closed_node_still_makes_a_domain(taints, options, spec, expected):
    cluster = [*b.zoned("a1"), *b.zoned("b1", taints=taints), *web_on("a1")]

    assert fitting(judge(cluster, spread(ZONE, "web", **options), **spec)) == expected


def test_a_node_without_the_key_is_ruled_out_and_makes_no_domain():
    reply = judge([*b.zoned("a1"), b.node("bare"), *web_on("a1")], spread(ZONE, "web"))

    assert reasons(reply) == {
        "bare": "node(s) didn't match pod topology spread constraints (missing required label)"
    }


def test_the_system_defaults_score_two_one_and_no_pods_50_75_and_100():
    reply = judge([*NODES, b.service("web", "web"), *web_on("a1", "a1", "b1")])

    assert scores(reply, SPREAD) == [2 * 50, 2 * 75, 2 * 100]


def test_the_defaults_need_a_service_or_a_controller():
    assert scores(judge([*NODES, *web_on("a1")]), SPREAD) == [None] * 3


def test_one_hard_constraint_turns_the_defaults_off():
    reply = judge([*NODES, b.service("web", "web"), *web_on("a1")], spread(HOST, "web", 9))

    assert scores(reply, SPREAD) == [None] * 3


def test_a_soft_rule_gives_nothing_to_a_node_without_its_key():
    # With ln(3 + 2) for each pod, the raw figures are 3, 2 and 0.
    cluster = [*NODES, b.node("bare"), *web_on("a1", "a1", "b1")]

    assert scores(judge(cluster, spread(ZONE, "web", hard=False)), SPREAD) == [0, 66, 200, 0]
