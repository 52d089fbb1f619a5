import pytest

from tests.builders import explain, node, pod, priority_class, running

DEALLOCATE = "no new claims to deallocate, "
NOT_HELPFUL = "Preemption is not helpful for scheduling"
NO_VICTIMS = "No preemption victims found for incoming pod"
HIGH = priority_class("high", 9)


def test_the_message_counts_the_nodes_for_the_filters_and_for_preemption():
    nodes = (node("a1", taints=["x:NoSchedule"]), node("a2"), node("a3"))

    reply = explain(*nodes, running("x", "a2", cpu=4), running("y", "a3", cpu=4), pod(cpu=1))

    assert reply.message == (
        "0/3 nodes are available: 1 node(s) had untolerated taint(s), 2 Insufficient cpu. "
        f"{DEALLOCATE}preemption: 0/3 nodes are available: 1 {NOT_HELPFUL}, 2 {NO_VICTIMS}."
    )


def test_reasons_are_sorted_as_text_and_a_node_can_give_several():
    nodes = [node(f"a{n}", 1, "1Gi" if n < 2 else "9Gi") for n in range(10)]

    assert explain(*nodes, pod(cpu=2, memory="2Gi")).message.startswith(
        "0/10 nodes are available: 10 Insufficient cpu, 2 Insufficient memory. "
    )


@pytest.mark.parametrize(
    ("version", "start", "verdict"), [("1.33", "", NO_VICTIMS), ("1.34", DEALLOCATE, NOT_HELPFUL)]
)
def test_a_pod_larger_than_the_node_is_past_preemptions_help_from_1_34(version, start, verdict):
    assert explain(node("a1"), pod(cpu=5), version=version).message == (
        "0/1 nodes are available: 1 Insufficient cpu. "
        f"{start}preemption: 0/1 nodes are available: 1 {verdict}."
    )


def test_preemption_says_what_is_left_once_every_lower_pod_is_gone():
    residents = (running("low", "a1", port=80), running("peer", "a1", cpu=4, priority=9))

    reply = explain(node("a1"), HIGH, *residents, pod(cpu=1, port=80, priorityClassName="high"))

    assert reply.message.endswith("preemption: 0/1 nodes are available: 1 Insufficient cpu.")


def test_a_successful_preemption_leaves_no_suffix():
    new = pod(cpu=1, priorityClassName="high")

    reply = explain(node("a1"), HIGH, running("low", "a1", cpu=4), new)

    assert reply.message == "0/1 nodes are available: 1 Insufficient cpu."


def test_a_pod_that_never_preempts_says_so():
    patient = priority_class("high", 9, preemptionPolicy="Never")
    new = pod(cpu=1, priorityClassName="high")

    reply = explain(node("a1"), patient, running("low", "a1", cpu=4), new)

    assert reply.message.endswith("preemption: not eligible due to preemptionPolicy=Never.")


def test_without_nodes():
    assert explain(pod()).message == "no nodes available to schedule pods"
