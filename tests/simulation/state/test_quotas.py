import pytest

from tests import builders as b
from tests.replies import codes, planned

NODE = b.node("a1", 64, "256Gi", has={"example.com/gpu": "8"})


@pytest.mark.parametrize(
    ("hard", "spec", "created", "figures"),
    [
        ({"pods": "3"}, {}, 3, ("pods=1", "pods=3", "pods=3")),
        ({"cpu": "2"}, {"cpu": "750m"}, 2, ("cpu=750m", "cpu=1500m", "cpu=2")),
        (
            {"limits.memory": "5Gi"},
            {"memory": "1Gi", "limits": {"memory": "2Gi"}},
            2,
            ("limits.memory=2Gi", "limits.memory=4Gi", "limits.memory=5Gi"),
        ),
        (
            {"requests.example.com/gpu": "1"},
            {"limits": {"example.com/gpu": 2}},
            0,
            tuple(f"requests.example.com/gpu={count}" for count in (2, 0, 1)),
        ),
    ],
)
def test_pods_past_the_quota_are_never_created(hard, spec, created, figures):
    reply = b.plan(NODE, b.quota(hard), b.deployment("web", 5, **spec))

    web = planned(reply, "web")
    assert (web.placed, web.pending, web.not_created) == (created, 0, 5 - created)
    assert codes(reply) == [("error", "quota-exceeded")]
    expected = "exceeded quota: team, requested: {}, used: {}, limited: {}".format(*figures)
    assert reply.findings[0].quote == expected


def test_pending_and_running_pods_use_quota_too():
    reply = b.plan(
        NODE,
        b.quota({"pods": "4"}),
        b.running("old", "a1"),
        b.deployment("huge", 2, cpu=100),
        b.deployment("web", 5),
    )

    assert planned(reply, "web").placed == 1


def test_every_container_must_state_what_the_quota_covers():
    containers = [b.container("app", 1), b.container("proxy")]

    reply = b.plan(NODE, b.quota({"requests.cpu": "9"}), b.deployment(containers=containers))

    assert planned(reply, "web").not_created == 1
    assert reply.findings[0].quote == "failed quota: team: must specify requests.cpu for: proxy"


def test_a_limit_ranges_defaults_count_as_stated():
    defaults = b.limit_range(default={"cpu": 1})

    reply = b.plan(NODE, b.quota({"limits.cpu": "2"}), defaults, b.deployment("web", 3))

    assert planned(reply, "web").placed == 2


HIGH = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}


@pytest.mark.parametrize(
    ("scope", "inside", "outside"),
    [
        ({"scopes": ["BestEffort"]}, {}, {"cpu": 1}),
        ({"scopes": ["NotBestEffort"]}, {"limits": {"memory": "1Mi"}}, {}),
        ({"scopes": ["Terminating"]}, {"activeDeadlineSeconds": 60}, {}),
        ({"scopeSelector": HIGH}, {"priorityClassName": "high"}, {}),
        ({}, {}, {"namespace": "other"}),
    ],
)
def test_a_quota_binds_only_the_pods_in_its_scope(scope, inside, outside):
    policies = (b.priority_class("high", 9), b.quota({"pods": "0"}, **scope))

    reply = b.plan(NODE, *policies, b.pod("inside", **inside), b.pod("outside", **outside))

    assert (planned(reply, "inside").placed, planned(reply, "outside").placed) == (0, 1)


def test_a_stateful_set_stops_at_the_claim_that_the_quota_refuses():
    database = b.stateful_set("db", 3, storage="gp3")

    reply = b.plan(NODE, b.storage_class(), b.quota({"requests.storage": "2Gi"}), database)

    assert planned(reply, "db").placed == 2
    assert "requested: requests.storage=1Gi, used: requests.storage=2Gi" in reply.findings[0].quote


def test_a_dumped_quota_knows_of_pods_that_the_input_lacks():
    dumped = b.dumped(b.quota({"pods": "9"})) | {"status": {"used": {"pods": "7"}}}

    reply = b.plan(NODE, dumped, b.running("old", "a1"), b.deployment("web", 5))

    assert planned(reply, "web").placed == 2


def test_pods_held_back_behind_a_pending_one_never_meet_the_quota():
    reply = b.plan(NODE, b.quota({"pods": "2"}), b.stateful_set("db", 5, cpu=100))

    assert codes(reply) == [("error", "pending")]
