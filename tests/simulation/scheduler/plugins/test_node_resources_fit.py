import pytest

from tests.builders import container, explain, node, pod, running, scheduler_config
from tests.replies import fitting, reasons, scores

FIT, GPU = "NodeResourcesFit", "example.com/gpu"


def test_a_pod_fits_to_the_last_millicore():
    residents = (running("x", "a1", cpu=3), running("y", "a2", cpu="3001m"))

    reply = explain(node("a1"), node("a2"), *residents, pod(cpu=1))

    assert reasons(reply) == {"a2": "Insufficient cpu"}


def test_every_short_resource_is_listed():
    full = (node("a1", has={"pods": "1"}), running("old", "a1"))

    reply = explain(*full, pod(cpu=5, memory="17Gi", limits={GPU: 1}))

    expected = f"Too many pods, Insufficient cpu, Insufficient memory, Insufficient {GPU}"
    assert reasons(reply) == {"a1": expected}


def test_an_overfull_node_takes_a_pod_that_asks_for_none_of_that():
    assert fitting(explain(node("a1"), running("x", "a1", cpu=9), pod(memory="1Gi"))) == ["a1"]


def test_a_terminating_pod_keeps_its_room():
    assert not fitting(explain(node("a1"), running("x", "a1", cpu=4, terminating=True), pod(cpu=1)))


def test_a_profile_can_ignore_an_extended_resource():
    ignoring = scheduler_config(NodeResourcesFit={"ignoredResources": [GPU]})

    assert fitting(explain(ignoring, node("a1"), pod(limits={GPU: 1}))) == ["a1"]


def test_three_and_four_big_pods_score_37_and_21():
    big = {"cpu": 10, "memory": "20Gi"}
    residents = [running(f"x{n}", "a1" if n < 3 else "a2", **big) for n in range(7)]

    reply = explain(node("a1", 64, "128Gi"), node("a2", 64, "128Gi"), *residents, pod(**big))

    assert scores(reply, FIT) == [37, 21]


@pytest.mark.parametrize(
    ("containers", "expected"),
    [
        pytest.param([container(name) for name in "xyz"], 55, id="300m and 600Mi: 70 and 40"),
        pytest.param([container("x", "0", "0")], 100, id="an explicit zero stays zero"),
    ],
)
def test_a_container_without_requests_is_scored_at_100m_and_200mi(containers, expected):
    assert scores(explain(node("a1", 1, "1000Mi"), pod(containers=containers)), FIT) == [expected]


def by_ratio(*points):
    shape = [{"utilization": used, "score": score} for used, score in points]
    return {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": shape}}


WEIGHTED = [{"name": "cpu", "weight": 3}, {"name": "memory"}, {"name": GPU, "weight": 9}]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        pytest.param({"type": "MostAllocated"}, 37, id="(25 + 50) // 2"),
        pytest.param({"type": "LeastAllocated", "resources": WEIGHTED}, 68, id="(225 + 50) // 4"),
        pytest.param(by_ratio((0, 0), (100, 10)), 38, id="37.5 rounds up"),
        pytest.param(by_ratio((0, 10), (30, 0)), 17, id="100 - 83, and memory's 0 drops out"),
    ],
)
def test_strategies_with_a_quarter_of_the_cpu_and_half_the_memory(strategy, expected):
    profile = scheduler_config(NodeResourcesFit={"scoringStrategy": strategy})

    reply = explain(profile, node("a1", has={GPU: "2"}), pod(cpu=1, memory="8Gi"))

    assert scores(reply, FIT) == [expected]
