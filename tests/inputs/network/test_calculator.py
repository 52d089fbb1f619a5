import pytest

import bayplan
from bayplan.model.errors import UsageError
from tests.inputs.network.build import CUSTOM, PREFIXES, networks, node, subnets

A, B = "10.0.0.0/24", "10.0.1.0/24"


@pytest.mark.parametrize(
    ("arguments", "zones", "used"),
    [
        ({"count": 2}, ["us-west-2a", "us-west-2b"], ["us-west-2a", "us-west-2b"]),
        ({"count": 2, "subnets": [A]}, ["us-west-2a"] * 2, [A, A]),
        ({"count": 2, "subnets": [A, B]}, ["us-west-2a", "us-west-2b"], [A, B]),
        ({"count": 2, "zones": 1, "subnets": [A, B]}, ["us-west-2a"] * 2, [A, B]),
        ({"count": 2, "zones": ["x", "y"], "subnets": [A]}, ["x", "y"], [A, A]),
        ({"count": 2, "subnets": [f"{A}@eu-west-1b", B]}, ["eu-west-1b", "eu-west-1a"], [A, B]),
        ({"count": 2, "zones": ["x", "y"], "subnets": [f"{A}@y"]}, ["x", "y"], ["x", A]),
    ],
)
def test_zones_and_subnets(arguments, zones, used):
    cluster = bayplan.instances("m5.large", **arguments)
    assert [each.zone for each in cluster.nodes] == zones
    assert networks(cluster.nodes) == used
    assert list(subnets(cluster, "cidr")) == sorted(set(used))


@pytest.mark.parametrize(
    ("type", "arguments", "pods"),
    [
        ("m5.4xlarge", {}, 234),
        ("m5.large", {"cni": [f"{PREFIXES}=true"]}, 110),
        ("m4.4xlarge", {"cni": [f"{PREFIXES}=true"]}, 234),
        ("m5.large", {"cni": [f"{PREFIXES}=true"], "max_pods": 500}, 500),
    ],
)
def test_max_pods(type, arguments, pods):
    assert bayplan.instances(type, **arguments).nodes[0].allocatable["pods"] == pods


def test_under_custom_networking_a_zones_second_subnet_is_for_pods():
    given = [f"{A}@x", f"{B}@x", "10.0.2.0/24@y"]
    cluster = bayplan.instances("m5.large", count=2, cni=[f"{CUSTOM}=true"], subnets=given)
    assert networks(cluster.nodes) == [A, "10.0.2.0/24"]
    assert networks(cluster.nodes, "pod_subnet") == [B, "y-pods"]
    assert subnets(cluster, "cidr")["y-pods"] is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"instance_type": "m5.larg"}, "Did you mean m5.large"),
        ({"count": 0}, "number of nodes"),
        ({"zones": 0}, "number of zones"),
        ({"max_pods": 0}, "--max-pods"),
        ({"cni": ["MAX_ENI"]}, "NAME=VALUE"),
        ({"zones": ["x"], "subnets": [f"{A}@y"]}, "names y"),
        ({"subnets": ["10.0.0.1/24"]}, "host bits set; the block that holds it is 10.0.0.0/24"),
        ({"subnets": ["10.0.0.0/29"]}, "outside /16 to /28"),
        ({"subnets": ["10.0.0.0/8"]}, "outside /16 to /28"),
        ({"subnets": ["10.0.0.0"]}, "not a block"),
        ({"subnets": ["2001:db8::/64"]}, "IPv6"),
        ({"subnets": [f"{A}@"]}, "write a zone"),
        ({"subnets": [A, "10.0.0.128/25"]}, "10.0.0.0/24 and 10.0.0.128/25 overlap"),
        ({"subnets": [f"{A}@x", f"{A}@y"]}, "overlap"),
    ],
)
def test_a_bad_argument_is_named(arguments, words):
    with pytest.raises(UsageError, match=words):
        bayplan.instances(**{"instance_type": "m5.large", **arguments})


def test_max_pods_is_set_on_planned_nodes_and_templates_only(load):
    cluster = load(node(), nodes=["1:m5.large"], max_pods=50)
    assert [each.allocatable["pods"] for each in cluster.nodes] == [29, 50]
    assert {t.capacity["pods"] for group in cluster.node_groups for t in group.templates} == {50}
