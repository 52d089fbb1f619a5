import pytest

from tests.builders import deployment, node, plan
from tests.replies import planned


@pytest.mark.parametrize("state", [{"unschedulable": True}, {"taints": ["x:NoSchedule"]}])
def test_node_name_passes_over_what_only_the_scheduler_checks(state):
    reply = plan(node("a1", **state), node("a2"), deployment("web", 2, nodeName="a1"))

    assert planned(reply, "web").nodes == {"a1": 2}


@pytest.mark.parametrize(
    ("state", "spec", "placed", "why"),
    [
        ({}, {"cpu": 3}, 1, "cpu"),
        ({}, {"port": 80}, 1, "free ports"),
        ({}, {"nodeSelector": {"disk": "ssd"}}, 0, "affinity/selector"),
        ({"taints": ["x:NoExecute"]}, {}, 0, "x:NoExecute"),
        ({}, {"nodeName": "gone"}, 0, "no such node"),
    ],
)
def test_the_kubelet_still_turns_pods_away(state, spec, placed, why):
    reply = plan(node("a1", **state), node("a2"), deployment("web", 2, **{"nodeName": "a1"} | spec))

    assert planned(reply, "web").placed == placed
    assert why in planned(reply, "web").pending_reason
    assert reply.has_findings("error")
