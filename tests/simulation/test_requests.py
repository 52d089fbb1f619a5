import pytest

from tests.builders import container, explain, node, pod


def sidecar(name, cpu):
    return container(name, cpu, restartPolicy="Always")


def requests(version=None, **spec):
    return explain(node("a1"), pod(**spec), version=version).requests


@pytest.mark.parametrize(
    ("before", "cpus"),
    [
        pytest.param([], 2, id="containers add up"),
        pytest.param([container("x", 5), container("y", 3)], 5, id="the largest init container"),
        pytest.param([container("x", 1)], 2, id="a small init container adds nothing"),
        pytest.param([sidecar("x", 1), sidecar("y", 1)], 4, id="sidecars run beside the app"),
        pytest.param([sidecar("x", 1), container("y", 5)], 6, id="and beside later init ones"),
        pytest.param([container("x", 5), sidecar("y", 1)], 5, id="but not beside earlier ones"),
    ],
)
def test_a_pod_asks_for_its_heaviest_moment(before, cpus):
    containers = [container("one", 1), container("two", 1)]

    assert requests(containers=containers, initContainers=before) == {"cpu": cpus * 1000}


def test_each_resource_has_its_own_heaviest_moment():
    found = requests(cpu=1, memory="2Ki", initContainers=[container("x", 3, "1Ki")])

    assert found == {"cpu": 3000, "memory": 2048}


def test_the_total_is_rounded_and_not_each_container():
    halves = [container(name, memory="500m") for name in ("one", "two")]

    assert requests(containers=halves) == {"memory": 1}


@pytest.mark.parametrize(("version", "millis"), [("1.33", 1000), ("1.34", 3000)])
def test_pod_level_requests_replace_the_containers_from_1_34(version, millis):
    found = requests(version, cpu=1, memory="1Ki", resources={"requests": {"cpu": 3}})

    assert found == {"cpu": millis, "memory": 1024}


def test_a_pod_level_limit_stands_in_only_where_no_container_asks():
    found = requests(cpu=1, resources={"limits": {"cpu": 3, "memory": "2Ki"}})

    assert found == {"cpu": 1000, "memory": 2048}
