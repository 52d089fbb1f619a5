"""Pools that share subnets, and that follow the simulation."""

from random import Random

import pytest
from msgspec.structs import replace

from bayplan.model.instance_types import find_instance_type
from bayplan.model.network import CniSettings, Network, NodeNetwork, Subnet
from bayplan.questions.context import PlanContext
from bayplan.simulation.cni import aws_node
from bayplan.simulation.cni.aws_node import IpDemand
from bayplan.simulation.cni.pool import IpPool
from bayplan.simulation.cni.subnets import Allocation, held_by
from bayplan.simulation.cni.vpc import PodsByNode, VpcIpState
from tests.addresses.build import group
from tests.builders import deployment, load

NOTHING = PodsByNode((), ())
TEMPLATE = load(group()).nodes[0]


def node(subnet="a", type="m5a.xlarge", pod_subnet=None, **fields):
    network = NodeNetwork(find_instance_type(type), subnet, pod_subnet, can_trunk=True)
    return replace(TEMPLATE, network=network, **fields)


def ip_state_of(cidr="10.0.0.0/26", **settings):
    cni = CniSettings(**settings)
    return VpcIpState(Network(cni, cni, subnets=(Subnet("a", cidr=cidr),)), NOTHING)


def follow(ip_state, nodes, *pods):
    return ip_state.following(PodsByNode(nodes, [IpDemand(count) for count in pods]))


def addresses(ip_state):
    return [host.pool.addresses for _, host in sorted(ip_state.hosts.items())]


def in_rotation(before, rules, needs):
    """One step for each node in turn, with no short cut, until nobody has one left."""
    accounts = dict(before.accounts)
    pools = [before.hosts[row].pool if before.hosts else IpPool() for row in range(len(needs))]
    waiting = list(range(len(needs)))
    while waiting:
        row = waiting.pop(0)
        after = aws_node.step(rules[row], pools[row], needs[row], lambda s: accounts[s].room())
        if after is not None:
            for pool, sign in ((pools[row], -1), (after, 1)):
                for name, held in held_by(pool.enis).items():
                    accounts[name] = accounts[name].debited(Allocation().plus(held, sign))
            pools[row] = after
            waiting.append(row)
    return pools, accounts


def random_network(dice):
    cni = CniSettings(
        warm_ip_target=dice.choice((0, 0, 2, 7)),
        minimum_ip_target=dice.choice((0, 0, 12)),
        prefix_delegation=dice.random() < 0.3,
        custom_networking=dice.random() < 0.2,
        pod_eni=dice.random() < 0.2,
        subnet_discovery=dice.random() < 0.8,
    )
    tagged = dice.random() < 0.3
    subnets = tuple(
        Subnet(name, cidr=f"10.{i}.0.0/{dice.randint(22, 27)}", cni_role=(tagged and i > 0) or None)
        for i, name in enumerate("abc")
    )
    return Network(cni, cni, subnets=subnets)


def test_settling_in_bulk_equals_taking_turns():
    dice, outcomes = Random(0), set()
    for _ in range(120):
        network = random_network(dice)
        nodes = [
            node(dice.choice("ab"), dice.choice(("m5.large", "m5a.xlarge")), "c") for _ in range(9)
        ]
        ip_state = VpcIpState(network, NOTHING)
        for counts in ((3, 16), (0, 17, 30)):
            needs = [IpDemand(dice.choice(counts), 2 * network.cni.pod_eni) for _ in nodes]
            before, ip_state = ip_state, ip_state.following(PodsByNode(nodes, needs))
            hosts = [host for _, host in sorted(ip_state.hosts.items())]
            pools, accounts = in_rotation(before, [host.rules for host in hosts], needs)
            assert [host.pool for host in hosts] == pools, network
            assert ip_state.accounts == accounts
            assert all(each.used <= each.subnet.usable for each in accounts.values())
            outcomes.add(any(map(ip_state.is_starved, hosts)))
    assert outcomes == {True, False}


def test_a_refused_pool_grows_once_another_gives_addresses_back():
    nodes = [node(), node()]
    short = follow(ip_state_of(), nodes, 1, 1)
    assert addresses(short) == [30, 15]
    emptied = follow(short, nodes, 0, 1)
    assert addresses(emptied.after_cooldown()) == [15, 30]
    assert addresses(short) == [30, 15]


def test_a_deleted_node_frees_its_addresses():
    nodes = [node(), node()]
    ip_state = follow(
        follow(ip_state_of(), nodes, 1, 1), [replace(nodes[0], network=None), nodes[1]], 0, 1
    )
    assert (addresses(ip_state), ip_state.accounts["a"].used) == ([30], 30)


@pytest.mark.parametrize(("managed", "left"), [(False, 45), (True, 15)])
def test_a_cordon_freezes_the_enis_unless_ipamd_is_told_to_manage_them(managed, left):
    busy = follow(ip_state_of(manages_cordoned_nodes=managed), [node()], 20)
    assert addresses(follow(busy, [node(unschedulable=True)], 0).after_cooldown()) == [left]


def test_the_journal_undoes_what_the_pools_did():
    context = PlanContext(load(group(), deployment(replicas=20), subnets="10.0.0.0/24"), 0)
    state, web = context.state, next(c for c in context.simulator.queue if c.id.endswith("/web"))
    assert addresses(state.addresses()) == [45]
    with state.journal.trial():
        web.scale(40)
        context.simulator.sync_until_stable([web])
        assert addresses(state.addresses()) == [60]
    # Had the pods merely left, those that stay would pin the fourth ENI.
    assert addresses(state.addresses()) == [45]
    assert state.addresses().accounts["10.0.0.0/24"].used == 45
