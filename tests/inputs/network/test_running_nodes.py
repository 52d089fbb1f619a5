"""Nodes that AWS shows to be running, none of which may be counted twice."""

import pytest

from bayplan.model.network import Eni
from bayplan.model.taints import Taint
from tests.inputs.aws.build import (
    eksctl_group,
    eni,
    instance,
    listed,
    managed_group,
    member,
    of_group,
    reservations,
    scaling_group,
    subnet,
)
from tests.inputs.network.build import assumes, networks, node, subnets
from tests.inputs.nodes.build import config, eksctl
from tests.inputs.results import severities

PRIMARY = eni("10.0.0.20", 10)
SECOND = eni("10.0.0.40", index=1, prefixes=["10.0.0.64/28"], Description="aws-K8S-i-n1")
WEB = eksctl("managedNodeGroups: [{name: web, desiredCapacity: 2, maxSize: 3}]")


def sizes(cluster):
    members = [each.group for each in cluster.nodes]
    return {each.name: (members.count(each.name), each.max_count) for each in cluster.node_groups}


def test_a_node_has_its_instances_enis_and_other_instances_are_tenants(load):
    reply = reservations(
        instance("i-n1", PRIMARY, SECOND),
        instance("i-stopped", eni("10.0.0.100", 2), state="stopped", tagged=of_group()),
        instance("i-gone", eni("10.0.0.110"), state="terminated", tagged=of_group()),
        instance("i-other", eni("10.0.0.120"), tagged=of_group(cluster="other")),
    )
    named = node(labels={"alpha.eksctl.io/cluster-name": "shop"})
    cluster = load(named, reply, subnets=["10.0.0.0/24"])
    enis = (Eni("subnet-a", "primary", 9), Eni("subnet-a", "secondary", 0, 1))
    assert networks(cluster.nodes, "enis") == [enis]
    assert subnets(cluster, "cidr", "used", "other_tenants") == {
        "subnet-a": ("10.0.0.0/24", None, 3)
    }
    assert (cluster.assumptions, cluster.findings) == ((), ())


def test_a_listing_gives_each_eni_its_role(load):
    trunk = eni("10.0.0.50", index=2, InterfaceType="trunk")
    on_trunk = {"vpcresources.k8s.aws/trunk-eni-id": trunk["NetworkInterfaceId"]}
    listing = [
        listed(trunk, "i-n1"),
        listed(PRIMARY, "i-n1"),
        listed(eni("10.0.0.51", InterfaceType="branch"), tagged=on_trunk),
        listed(eni("10.0.0.52", index=3), "i-n1", {"node.k8s.amazonaws.com/no_manage": "true"}),
        listed(eni("10.0.0.53", index=4, InterfaceType="efa"), "i-n1"),
    ]
    roles = [each.role for each in load(node(), listing).nodes[0].network.enis]
    assert roles == ["primary", "trunk", "branch", "unmanaged", "unmanaged"]


@pytest.mark.parametrize(
    ("free", "used", "blocks"), [(223, 28, 11), (200, 51, None), (None, 28, 11)]
)
def test_free_prefixes_are_exact_only_from_a_complete_listing(load, free, used, blocks):
    # Blocks 1, 2 and 4 are spoilt; the address in block 0 costs nothing more.
    listing = [listed(PRIMARY, "i-n1"), listed(SECOND, "i-n1"), listed(eni("10.0.0.5"))]
    cluster = load(node(), subnet(free=free), {"NetworkInterfaces": listing})
    figures = subnets(cluster, "used", "other_tenants", "free_prefixes")
    assert figures == {"subnet-a": (used, 0, blocks)}


def test_a_listing_that_lacks_a_running_node_is_not_the_subnets_whole_use(load):
    cluster = load(node(ip="10.0.0.20"), subnet(free=None), [listed(eni("10.0.0.5"))])
    assert subnets(cluster, "used", "other_tenants") == {"subnet-a": (None, 1)}


def test_planned_nodes_stand_for_their_groups_instances(load):
    running = instance("i-1", PRIMARY, type="m5.xlarge", zone="eu-west-1c", tagged=of_group())
    cluster = load(WEB, reservations(running), subnet(zone="eu-west-1c", free=241))
    first = cluster.nodes[0]
    assert networks(cluster.nodes, "running") == [True, False]
    assert (first.zone, first.network.instance.name) == ("eu-west-1c", "m5.xlarge")
    assert first.network.enis == (Eni("subnet-a", "primary", 9),)
    assert subnets(cluster, "used", "other_tenants")["subnet-a"] == (10, 0)


def test_an_instance_that_has_not_joined_yet_is_added_to_its_dumped_group(load):
    joining = instance("i-2", eni("10.0.0.90"), zone="eu-west-1b", tagged=of_group())
    cluster = load(node(), reservations(instance("i-n1", PRIMARY, tagged=of_group()), joining))
    assert [(n.group, n.zone) for n in cluster.nodes] == [
        ("web", "eu-west-1a"),
        ("web", "eu-west-1b"),
    ]


@pytest.mark.parametrize(
    ("tagged", "names"), [(of_group(), ["web-1"]), ({}, ["m5-large-1", "m5-large-2"])]
)
def test_instances_alone_become_the_nodes(load, tagged, names):
    reply = reservations(instance("i-1", PRIMARY, tagged=tagged), instance("i-2", eni("10.0.0.9")))
    cluster = load(reply)
    assert [each.name for each in cluster.nodes if each.network.running] == names
    assert subnets(cluster, "other_tenants") == {"subnet-a": 2 - len(names)}


def test_pieces_cut_out_by_query_are_put_together_again(load):
    members = [[member("i-n1"), member("i-n2")]]
    cluster = load([eksctl_group(desired=3, type="m5.large")], members, [[PRIMARY, SECOND]])
    assert networks(cluster.nodes, "running") == [True] * 3
    assert [enis and len(enis) for enis in networks(cluster.nodes, "enis")] == [2, None, None]
    assert subnets(cluster, "other_tenants")["subnet-a"] == 0


def test_enis_of_an_instance_that_matches_no_node_are_pointed_out(load):
    cluster = load([[PRIMARY, SECOND]], nodes=["1:m5.large"], subnets=["10.0.0.0/24"])
    assert subnets(cluster, "other_tenants") == {"subnet-a": 27}
    assert assumes(cluster, "other tenants: i-n1")


def test_a_group_that_aws_reports_is_running_up_to_its_reported_size(load):
    cluster = load(
        [eksctl_group()], subnet(free=100), config("nodeGroups: [{name: web, count: 5}]")
    )
    assert networks(cluster.nodes, "running") == [True] * 4 + [False]
    assert sizes(cluster) == {"web": (5, 6)}
    assert assumes(cluster, "running already")


def test_scaling_groups_add_up_and_amend_the_group_that_they_are_behind(load):
    reply = [
        scaling_group("a", member("i-1"), member("i-x", state="Terminating"), tagged=of_group()),
        scaling_group("eks-web-0123abcd-1", member("i-2"), member("i-3"), most=4),
        scaling_group("bastion", member("i-4")),
        scaling_group("b", member("i-5"), tagged=of_group(cluster="other")),
    ]
    assert sizes(load(WEB, {"AutoScalingGroups": reply})) == {"web": (3, 10)}


def test_a_dumped_group_gets_its_maximum_through_its_instances(load):
    cluster = load(node(), scaling_group("anything", member("i-n1"), most=7))
    assert sizes(cluster) == {"web": (1, 7)}
    assert networks(cluster.node_groups[0].templates) == ["subnet-a"]


def test_eks_describes_a_group_on_its_own(load):
    cluster = load(managed_group(), subnet())
    first = cluster.nodes[0]
    assert sizes(cluster) == {"web": (2, 5)}
    assert (first.labels["tier"], first.taints) == ("front", (Taint("only", "NoSchedule", "web"),))
    assert (first.zone, first.allocatable["pods"]) == ("eu-west-1a", 58)


def test_a_reported_group_of_no_known_type_is_not_modelled(load):
    assert severities(load([eksctl_group(type="-")])) == [("not-modelled", "warning")]
