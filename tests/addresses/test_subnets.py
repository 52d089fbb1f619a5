"""Subnets that last, run dry or break up. A /26 has 59 addresses and a /24 251."""

import pytest

from tests.addresses.build import (
    CUSTOM,
    PREFIXES,
    by_subnet,
    calculate,
    dumped_node,
    group,
    only,
    running_pods,
    survey,
)
from tests.builders import daemon_set, deployment
from tests.inputs.aws.build import eni, listed, subnet
from tests.replies import codes

EXHAUSTED = ("error", "subnet-exhausted")
FRAGMENTED = ("warning", "subnet-fragmented")


def test_the_columns_add_up():
    reply = calculate(count=3, subnets="10.0.0.0/24")
    row = only(reply.subnets)
    # 30 pods and 6 ENIs are in use, and each node has 28 slots for its 10 pods.
    assert (row.usable, row.used, row.in_use, row.warm, row.free) == (251, 90, 36, 54, 161)
    assert (reply.answer.status, reply.findings) == ("ok", ())


def test_pods_on_the_hosts_network_take_no_address():
    reply = survey(group(), daemon_set(hostNetwork=True), deployment(replicas=3, hostNetwork=True))
    assert (only(reply.nodes).in_use, only(reply.nodes).addresses) == (0, 15)


def test_a_node_is_stuck_with_14_addresses_free():
    reply = calculate(pods=50, subnets="10.0.0.0/26")
    row, node = only(reply.subnets), only(reply.nodes)
    assert (row.free, row.wanted, node.in_use, node.pods_without_address) == (14, 60, 42, 8)
    assert codes(reply) == [EXHAUSTED]
    assert "8 pods would be scheduled but get no address" in reply.findings[0].message


def test_top_ups_drain_a_subnet_to_its_last_address():
    reply = calculate(pods=14, subnets="10.0.0.0/28")
    assert (only(reply.subnets).free, only(reply.nodes).in_use) == (0, 10)


def test_short_warm_pools_are_an_error_before_any_pod_goes_without():
    reply = calculate(count=9, subnets="10.0.0.0/24")
    assert [node.pods_without_address for node in reply.nodes] == [0] * 9
    assert only(reply.findings).message.startswith("Its 9 nodes need 270 addresses")
    assert "--tune" in reply.findings[0].fix


def test_tuning_is_not_suggested_where_the_pods_alone_overflow():
    finding = only(calculate(count=40, subnets="10.0.0.0/27").findings)
    assert "13 nodes could not even start" in finding.message
    assert finding.fix.startswith("Use a /21 subnet")


def test_a_full_node_subnet_is_not_blamed_on_the_pod_subnet():
    subnets = ["10.0.0.0/28", "100.64.0.0/16"]
    reply = calculate(count=12, max_pods=44, subnets=subnets, **CUSTOM)
    assert [finding.object for finding in reply.findings] == ["subnet/10.0.0.0/28"]


SETTINGS = [{}, {"WARM_IP_TARGET": 3}, {"WARM_ENI_TARGET": 2}, PREFIXES]


@pytest.mark.parametrize("variables", SETTINGS)
@pytest.mark.parametrize("pods", [0, 10, 33])
def test_the_node_at_which_it_fails_is_the_first_that_does(variables, pods):
    def reply(count):
        return calculate(pods=pods, count=count, subnets="10.0.0.0/23", **variables)

    last = only(reply(2).subnets).fails_at_node
    assert EXHAUSTED not in codes(reply(last - 1))
    assert EXHAUSTED in codes(reply(last))
    assert only(reply(last + 3).subnets).fails_at_node == last


@pytest.mark.parametrize("variables", SETTINGS)
@pytest.mark.parametrize("count", [2, 8, 9, 35])
def test_the_smallest_cidr_does_and_the_next_smaller_does_not(variables, count):
    def status(length):
        return calculate(count=count, subnets=f"10.0.0.0/{length}", **variables).answer.status

    length = int(only(calculate(count=count, **variables).subnets).smallest_cidr[1:])
    assert status(length) == "ok"
    assert status(length + 1) in ("warn", "fail")


def test_no_cidr_is_named_beyond_a_16():
    reply = calculate(count=2200, subnets="10.0.0.0/16")
    assert only(reply.subnets).smallest_cidr is None
    assert "more subnets" in only(reply.findings).fix


def test_a_subnet_with_no_room_for_one_more_node_gets_a_note():
    assert codes(calculate(count=8, subnets="10.0.0.0/24")) == [("note", "subnet-tight")]
    assert codes(calculate(count=7, subnets="10.0.0.0/24")) == []


def test_an_unknown_size_is_never_ok():
    reply = calculate(ask="tune")
    row = only(reply.subnets)
    assert (reply.answer.status, reply.tuning.present.fits) == ("unknown", None)
    assert (row.usable, row.free, row.fails_at_node, row.used) == (None, None, None, 30)


def with_second_subnet(tag, *, zone="eu-west-1a", own_tag=None, **variables):
    """A node that wants 45 addresses in a /27, which has 27."""

    def tagged(value):
        return None if value is None else {"kubernetes.io/role/cni": value}

    own = subnet(cidr="10.0.0.0/27", free=26, tagged=tagged(own_tag))
    other = subnet("subnet-b", "10.0.1.0/24", zone, tagged=tagged(tag))
    listing = [listed(eni("10.0.0.20"), "i-n1")]
    return survey(
        dumped_node(type="m5a.xlarge"), own, other, listing, deployment(replicas=20), **variables
    )


def test_discovery_puts_new_enis_in_the_emptier_tagged_subnet():
    reply = with_second_subnet("1")
    assert (by_subnet(reply), codes(reply)) == ({"subnet-a": 15, "subnet-b": 30}, [])


@pytest.mark.parametrize(
    "case",
    [
        {"tag": None},
        {"tag": "0"},
        {"tag": "1", "zone": "eu-west-1b"},
        {"tag": "1", "ENABLE_SUBNET_DISCOVERY": "false"},
    ],
)
def test_discovery_passes_over_other_subnets(case):
    reply = with_second_subnet(**case)
    assert (only(reply.nodes).pods_without_address, codes(reply)) == (6, [EXHAUSTED])


def test_a_subnet_tagged_0_serves_no_pods():
    assert by_subnet(with_second_subnet("1", own_tag="0")) == {"subnet-a": 1, "subnet-b": 45}


def test_free_blocks_are_a_range_without_a_listing():
    # Of 14 blocks, 4 are prefixes, and each of 2 ENIs' own addresses may break another.
    reply = calculate("m5.large", 5, count=2, subnets="10.0.0.0/24", **PREFIXES)
    blocks = only(reply.subnets).free_prefixes
    assert (blocks.least, blocks.most, codes(reply)) == (8, 10, [])


def test_blocks_that_may_be_broken_are_a_warning():
    assert codes(calculate("m5.large", 5, count=5, subnets="10.0.0.0/24", **PREFIXES)) == [
        FRAGMENTED
    ]


def scattered(blocks, *more):
    """A node with the prefix in block 1 of a /24, and a stranger in each of `blocks`."""
    own = listed(eni("10.0.0.4", prefixes=["10.0.0.16/28"]), "i-n1")
    strangers = [listed(eni(f"10.0.0.{16 * block + 1}")) for block in blocks]
    free = 251 - 17 - len(strangers)
    return survey(dumped_node(ip="10.0.0.4"), subnet(free=free), [own, *strangers], *more)


def test_free_blocks_are_exact_from_a_listing():
    blocks = only(scattered(range(2, 10), prefix_mode()).subnets).free_prefixes
    assert (blocks.least, blocks.most) == (5, 5)


def prefix_mode():
    return {"apiVersion": "bayplan/v1", "kind": "Config", "cni": PREFIXES}


def test_free_addresses_but_no_free_block():
    idle = scattered(range(2, 15), prefix_mode())
    busy = scattered(range(2, 15), prefix_mode(), deployment(replicas=20))
    assert (codes(idle), codes(busy)) == ([FRAGMENTED], [EXHAUSTED])
    for reply in (idle, busy):
        assert "221 free addresses but no free /28 block" in reply.findings[0].message
    assert only(busy.nodes).pods_without_address == 4


def test_a_subnet_that_is_seen_to_be_full():
    reply = survey(dumped_node(), *running_pods(5), subnet(free=0))
    assert codes(reply) == [EXHAUSTED]
    assert "All 251 of its addresses are taken" in reply.findings[0].message
