import pytest

from tests import builders as b
from tests.replies import codes, node_by_pod, planned

HIGH = b.priority_class("high", 100)


def low(name, on, cpu=4, priority=0, **fields):
    return b.running(name, on, cpu=cpu, priority=priority, **fields)


def preemption(*objects, nodes=("a1",), cpu=4, **spec):
    new = b.pod(cpu=cpu, priorityClassName="high", **spec)
    return b.explain(*b.zoned(*nodes), HIGH, *objects, new).preemption


def test_a_pod_of_equal_priority_is_no_victim():
    assert preemption(low("peer", "a1", priority=100)) is None


@pytest.mark.parametrize(
    ("objects", "victim"),
    [
        pytest.param([low("x", "a1", 2, 5), low("y", "a1", 2, 1)], "y", id="the lower priority"),
        pytest.param([low("x", "a1", 2, day=2), low("y", "a1", 2)], "x", id="the younger"),
        pytest.param([low("x", "a1", 3, 5), low("y", "a1", 1, 1)], "x", id="no more than needed"),
        pytest.param(
            [low("x", "a1", 2, 5), low("y", "a1", 2, 1), b.budget("y", "y", minAvailable=1)],
            "x",
            id="the one without a budget",
        ),
    ],
)
def test_which_pod_goes(objects, victim):
    assert preemption(*objects, cpu=2).victims == (f"pod/default/{victim}",)


@pytest.mark.parametrize(
    ("objects", "tied"),
    [
        pytest.param(
            [low("x", "a1"), low("y", "a2", 4, 50), b.budget("x", "x", minAvailable=1)],
            ("a2",),
            id="fewest broken budgets",
        ),
        pytest.param(
            [low("x", "a1", 4, 9), low("y", "a2", 2, 8), low("z", "a2", 2, 8)],
            ("a2",),
            id="lowest top priority",
        ),
        pytest.param(
            [low("x", "a1", 4, 8), low("y", "a2", 2, 8), low("z", "a2", 2, -5)],
            ("a1",),
            id="one victim before two, even of negative priority",
        ),
        pytest.param([low("x", "a1"), low("y", "a2", day=2)], ("a2",), id="the latest start"),
        pytest.param([low("x", "a1"), low("y", "a2")], ("a1", "a2"), id="a tie"),
    ],
)
def test_which_node_is_cleared(objects, tied):
    assert preemption(*objects, nodes=("a1", "a2")).tied_nodes == tied


def test_a_budget_is_only_a_preference():
    assert preemption(low("x", "a1"), b.budget("x", "x", minAvailable=1)).node == "a1"


def test_a_conflict_on_another_node_of_the_zone_is_not_resolved():
    rules = {"affinity": b.away_from(b.term("x", b.ZONE)), "nodeSelector": {b.HOST: "a2"}}

    assert preemption(low("x", "a1"), nodes=("a1", "a2"), **rules) is None


def test_a_plan_removes_the_victims_and_says_so():
    urgent = b.deployment("urgent", 3, cpu=4, priorityClassName="high")

    reply = b.plan(*b.zoned("a1", "a2"), HIGH, low("x", "a1"), low("y", "a2"), urgent)

    assert planned(reply, "urgent").nodes == {"a1": 1, "a2": 1}
    assert not {"x", "y"} & set(node_by_pod(reply))
    assert codes(reply) == [("error", "pending"), ("warning", "preempts")]
    assert "deletes 2 pods of lower priority" in reply.findings[1].message


def test_a_victims_controller_replaces_it_elsewhere():
    web = b.dumped(b.workload("ReplicaSet", "web", 1, cpu=4))
    urgent = b.pod("urgent", cpu=4, priorityClassName="high", nodeSelector={b.HOST: "a1"})

    reply = b.plan(*b.zoned("a1", "a2"), HIGH, web, low("x", "a1", app="web", owner=web), urgent)

    assert (planned(reply, "urgent").nodes, planned(reply, "web").nodes) == ({"a1": 1}, {"a2": 1})


def test_a_pod_whose_victim_is_still_terminating_preempts_no_other():
    victim = low("victim", "a1", terminating=True)
    mark = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    victim["status"]["conditions"].append(mark)
    waiting = low("urgent", None, priority=100)
    waiting["status"] = {"phase": "Pending", "nominatedNodeName": "a1"}

    reply = b.plan(*b.zoned("a1", "a2"), victim, low("bystander", "a2"), waiting)

    assert node_by_pod(reply).get("bystander") == "a2"
