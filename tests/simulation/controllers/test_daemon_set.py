import pytest

from tests import builders as b
from tests.replies import codes, planned

PREFIX = "node.kubernetes.io/"


@pytest.mark.parametrize(
    ("state", "spec", "gets_one"),
    [
        ({"unschedulable": True, "taints": [f"{PREFIX}unschedulable:NoSchedule"]}, {}, True),
        (
            {"taints": [f"{PREFIX}{r}-pressure:NoSchedule" for r in ("disk", "memory", "pid")]},
            {},
            True,
        ),
        ({"taints": [f"{PREFIX}unreachable:NoExecute", f"{PREFIX}not-ready:NoExecute"]}, {}, True),
        ({"taints": [f"{PREFIX}not-ready:NoSchedule"]}, {}, False),
        ({"taints": [f"{PREFIX}network-unavailable:NoSchedule"]}, {}, False),
        ({"taints": [f"{PREFIX}network-unavailable:NoSchedule"]}, {"hostNetwork": True}, True),
        ({"taints": ["gpu:PreferNoSchedule"]}, {}, True),
        ({"taints": ["gpu:NoSchedule"]}, {"tolerations": [{"key": "gpu"}]}, True),
        ({}, {"nodeSelector": {b.HOST: "a2"}}, False),
        ({}, {"affinity": b.on_nodes(b.node_term(b.HOST, "NotIn", "a1"))}, False),
        ({}, {"nodeName": "a2"}, False),
    ],
)
def test_which_nodes_get_a_pod(state, spec, gets_one):
    agent = planned(b.plan(b.node("a1", **state), b.node("a2"), b.daemon_set(**spec)), "agent")

    assert list(agent.nodes) == (["a1", "a2"] if gets_one else ["a2"])
    assert agent.replicas == agent.placed == len(agent.nodes)


def test_a_full_node_still_gets_a_pod_which_stays_pending():
    full = (b.node("a1"), b.running("old", "a1", cpu=4))

    agent = planned(b.plan(*full, b.node("a2"), b.daemon_set(cpu=1)), "agent")

    assert (agent.replicas, agent.nodes, agent.pending) == (2, {"a2": 1}, 1)
    assert agent.pending_reason.startswith(
        "0/2 nodes are available: 1 Insufficient cpu, "
        "1 node(s) didn't satisfy plugin(s) [NodeAffinity]."
    )


def test_a_critical_daemon_preempts_on_its_own_node():
    critical = b.daemon_set(cpu=1, priorityClassName="system-node-critical")

    reply = b.plan(b.node("a1"), b.node("a2"), b.running("old", "a1", cpu=4), critical)

    assert planned(reply, "agent").nodes == {"a1": 1, "a2": 1}
    assert codes(reply) == [("warning", "preempts")]


def test_only_nodes_that_lack_a_pod_get_a_new_one_and_a_new_taint_evicts_none():
    agent = b.dumped(b.daemon_set())
    pods = [b.running(f"agent-{on}x", on, app="agent", owner=agent) for on in ("a1", "a2")]
    nodes = (b.node("a1"), b.node("a2", taints=["gpu:NoSchedule"]), b.node("a3"))

    assert planned(b.plan(*nodes, agent, *pods), "agent").nodes == {"a1": 1, "a2": 1, "a3": 1}


def test_a_changed_template_can_move_it_to_other_nodes():
    agent = b.dumped(b.daemon_set(nodeSelector={b.HOST: "a1"}))
    old = b.running("agent-x", "a1", app="agent", owner=agent, nodeSelector={b.HOST: "a1"})
    changed = b.daemon_set(nodeSelector={b.HOST: "a2"})

    assert planned(b.plan(*b.zoned("a1", "a2"), agent, old, changed), "agent").nodes == {"a2": 1}
