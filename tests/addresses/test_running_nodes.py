"""What runs already is counted once, whichever files show it."""

import pytest

from tests.addresses.build import PREFIXES, TRUNK, dumped_node, only, running_pods, survey
from tests.builders import deployment
from tests.inputs.aws.build import (
    eksctl_group,
    eni,
    instance,
    listed,
    member,
    of_group,
    reservations,
    scaling_group,
    subnet,
)
from tests.inputs.network.build import eni_config
from tests.replies import codes

ENIS = [eni("10.0.0.20", 10), eni("10.0.0.40", 10, index=1)]
DUMP = [dumped_node(), *running_pods(5)]
SUBNETS = {"Subnets": [subnet(free=251 - 27)]}
INSTANCES = reservations(instance("i-n1", *ENIS, tagged=of_group()))
LISTING = {
    "NetworkInterfaces": [*(listed(each, "i-n1") for each in ENIS), listed(eni("10.0.0.99", 7))]
}


@pytest.mark.parametrize(
    "replies", [[], [INSTANCES], [LISTING], [INSTANCES, LISTING], [INSTANCES, SUBNETS, INSTANCES]]
)
def test_a_dumped_node_is_inside_its_subnets_total(replies):
    reply = survey(*DUMP, SUBNETS, *replies)
    row, node = only(reply.subnets), only(reply.nodes)
    assert (row.used, row.other_tenants, node.addresses, node.warm) == (27, 7, 20, 13)
    assert node.observed == bool(replies)


def test_without_a_total_the_listing_or_the_estimate_is_counted():
    assert only(survey(*DUMP, LISTING, INSTANCES, subnets="10.0.0.0/24").subnets).used == 27
    assert only(survey(*DUMP, subnets="10.0.0.0/24").subnets).used == 20


def test_observed_enis_beat_the_estimate():
    grown = reservations(instance("i-n1", *ENIS, eni("10.0.0.60", 10, index=2)))
    assert only(survey(*DUMP, grown).nodes).addresses == 30


@pytest.mark.parametrize("replies", [[], [INSTANCES]])
@pytest.mark.parametrize(("replicas", "used"), [(4, 27), (5, 37)])
def test_new_pods_add_only_what_the_pool_grows_by(replies, replicas, used):
    assert (
        only(survey(*DUMP, SUBNETS, *replies, deployment(replicas=replicas)).subnets).used == used
    )


def test_eksctl_and_auto_scaling_describe_the_same_nodes():
    eksctl = {
        "apiVersion": "eksctl.io/v1alpha5",
        "kind": "ClusterConfig",
        "metadata": {"name": "shop", "region": "eu-west-1"},
        "addonsConfig": {"disableDefaultAddons": True},
        "addons": [{"name": "vpc-cni"}],
        "vpc": {"subnets": {"public": {"eu-west-1a": {"id": "subnet-a"}}}},
        "managedNodeGroups": [{"name": "web", "desiredCapacity": 2, "maxSize": 3}],
    }
    scaling = scaling_group("eks-web", member("i-1"), member("i-2"), most=3, tagged=of_group())
    row = only(survey(eksctl, {"AutoScalingGroups": [scaling]}, SUBNETS).subnets)
    # The third node, with one pod, has two ENIs of 10.
    assert (row.nodes, row.used, row.at_maximum.nodes, row.at_maximum.used) == (2, 27, 3, 47)


def test_a_group_in_pieces_grows_in_every_zone_that_it_runs_in():
    members = [member(f"i-{n}", f"eu-west-1{zone}") for n, zone in enumerate("acac")]
    second = eni("10.0.0.40", 10, index=1, Description="aws-K8S-i-0")
    reply = survey([eksctl_group(type="m5.large")], [members], [[ENIS[0], second]])
    assert [node.addresses for node in reply.nodes] == [20, 10, 10, 10]
    assert [each.at_maximum.nodes for each in reply.subnets] == [3, 3]


def test_a_count_of_pods_is_taken_to_be_running_if_the_total_allows():
    def used(pods):
        return only(
            survey([eksctl_group(desired=4)], subnet(free=251 - 130), pods=pods).subnets
        ).used

    assert used(10) == 130
    # 4 x 45 cannot be inside 130, so idle pools of 15 grow to that.
    assert used(20) == 130 + 4 * 30


def test_changed_settings_replace_the_running_pools():
    assert only(survey(*DUMP, SUBNETS, INSTANCES, WARM_IP_TARGET=2).subnets).used == 7 + 8


def test_an_estimate_gives_back_no_more_than_was_seen_in_use():
    assert only(survey(*DUMP, subnet(free=251 - 12), WARM_IP_TARGET=2).subnets).used == 8


def config(variables):
    return {"apiVersion": "bayplan/v1", "kind": "Config", "cni": variables}


BRANCH = {"asks": {"vpc.amazonaws.com/pod-eni": 1}, "limits": {"vpc.amazonaws.com/pod-eni": 1}}


def test_branch_enis_that_describe_instances_omits_are_not_added_to_the_total():
    trunked = instance("i-n1", ENIS[0], eni("10.0.0.50", index=1, InterfaceType="trunk"))
    reply = survey(
        dumped_node(), *running_pods(3, **BRANCH), config(TRUNK), SUBNETS, reservations(trunked)
    )
    assert (only(reply.subnets).used, only(reply.nodes).addresses) == (27, 14)


def test_a_node_whose_enis_leave_no_position_for_a_trunk():
    full = reservations(instance("i-n1", *ENIS, eni("10.0.0.60", 10, index=2)))
    node = dumped_node(capacity={"pods": 20, "vpc.amazonaws.com/pod-eni": 9})
    reply = survey(node, config(TRUNK), full, deployment(replicas=2, **BRANCH))
    assert codes(reply) == [("error", "no-address")]
    assert reply.findings[0].message.startswith("2 pods would be scheduled")


def test_addresses_from_before_prefix_mode_serve_no_new_pod():
    half = reservations(instance("i-n1", eni("10.0.0.20", 5)))
    node = only(survey(dumped_node(), config(PREFIXES), half, deployment(replicas=1)).nodes)
    assert (node.slots, node.addresses) == (2, 5 + 32)


def test_a_node_without_its_eni_config_is_reported_once():
    custom = config({"AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG": "true"})
    reply = survey(*DUMP, custom, eni_config("other", "subnet-p"))
    assert codes(reply) == [("error", "no-address")]


def test_nodes_whose_pods_are_not_shown_are_not_called_ok():
    bare = survey(dumped_node(), subnets="10.0.0.0/24")
    assert bare.answer.status == "unknown"
    assert any("kubectl get pods" in sentence for sentence in bare.assumptions)
    assert survey(*DUMP, subnets="10.0.0.0/24").answer.status == "ok"
    assert survey(dumped_node(), SUBNETS).answer.status == "ok"


def test_a_group_that_is_missing_from_the_plan_is_not_called_ok():
    reply = survey(*DUMP, SUBNETS, [eksctl_group("hidden", type="-")])
    assert (reply.complete, reply.answer.status) == (False, "unknown")
