import pytest

from tests.builders import container, explain, node, pod, running
from tests.replies import reasons

TAKEN = {"a1": "node(s) didn't have free ports for the requested pod ports"}


def listening(name="main", port=80, restart=None, **fields):
    ports = [{"containerPort": 8080, "hostPort": port, **fields}]
    return [container(name, ports=ports, restartPolicy=restart)]


@pytest.mark.parametrize(
    ("held", "wanted", "clash"),
    [
        ({}, {}, True),
        ({}, {"port": 81}, False),
        ({}, {"protocol": "UDP"}, False),
        ({}, {"hostIP": "10.0.0.1"}, True),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "0.0.0.0"}, True),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.1"}, True),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}, False),
    ],
)
def test_a_clash_needs_the_same_port_protocol_and_address(held, wanted, clash):
    old = running("old", "a1", containers=listening(**held))

    reply = explain(node("a1"), node("a2"), old, pod(containers=listening(**wanted)))

    assert reasons(reply) == (TAKEN if clash else {})


@pytest.mark.parametrize(("version", "expected"), [("1.33", {}), ("1.34", TAKEN)])
def test_a_sidecars_port_counts_from_1_34(version, expected):
    new = pod(initContainers=listening("proxy", restart="Always"))

    reply = explain(node("a1"), running("old", "a1", port=80), new, version=version)

    assert reasons(reply) == expected
