"""What a loss takes: replicas, budgets' floors, endpoints and shards."""

import pytest

from tests.builders import (
    ZONE,
    budget,
    deployment,
    node,
    running,
    service,
    spread,
    zoned,
)
from tests.cli.command import run
from tests.outages.build import found, loss_of, outage, racked, shown, warnings

NODES = zoned("a1", "a2", "b1", "c1")
WEB = shown("web", "a1", "a1", "a2", "b1", "b1", "c1")


def figures(reply):
    lost = loss_of(reply).lost
    return lost.start, lost.worst, lost.bound


@pytest.mark.parametrize(
    ("options", "lost"),
    [
        ({"by": "node"}, 2),
        ({"by": "zone"}, 3),
        ({"by": ["zone", ZONE]}, 3),
        ({"by": "node", "count": 2}, 4),
        ({"by": "zone", "count": 2}, 5),
        ({"by": "zone", "count": 9}, 6),
        ({"lose": "zone=c"}, 1),
        ({"lose": "zone=a,c"}, 4),
        ({"lose": "node=a2"}, 1),
    ],
)
def test_running_pods_are_facts(options, lost):
    assert figures(outage(*NODES, *WEB, **options)) == (lost, lost, lost)


def test_only_the_pods_still_to_be_placed_can_move():
    reply = outage(*NODES, *shown("web", "a1", "b1", "c1"), deployment("web", 5), by="zone")

    assert figures(reply)[1:] == (3, 3)


def test_a_bound_covers_a_plan_that_later_pods_would_now_forbid():
    rule = spread(ZONE, "web")
    first = deployment("web", 2, labels={"app": "web", "n": "1"}, topologySpreadConstraints=[rule])
    later = deployment("more", 3, labels={"app": "web", "n": "2"}, nodeSelector={ZONE: "a"})
    nodes = [node("a1", zone="a"), node("b1", zone="b")]

    start, worst, bound = figures(outage(*nodes, first, later, lose="zone=a"))

    assert (start, worst, bound) == (1, 1, 2)


def test_any_label_makes_domains():
    nodes = [node(f"n{n}", labels={"feed": feed}) for n, feed in enumerate("xxy")]

    loss = loss_of(outage(*nodes, *shown("web", "n0", "n1", "n2"), by="feed"))

    assert (loss.lost.worst, loss.worst_domain) == (2, "x")


def test_a_named_loss_bounds_that_domain_alone():
    nodes = [node("a1", 8, zone="a"), node("b1", 2, zone="b")]

    assert figures(outage(*nodes, deployment("web", 5, cpu=1), lose="zone=b"))[1:] == (2, 2)


def test_two_zones_of_an_even_spread_cost_two_thirds():
    web = deployment("web", 6, topologySpreadConstraints=[spread(ZONE, "web")])

    assert figures(outage(*NODES, web, by="zone", count=2)) == (4, 4, 4)


def test_the_table_keeps_equal_partitions_of_two_zones_apart():
    nodes = [*racked("a", a1=1, a2=1, a3=2), *racked("b", b1=1)]

    (axis,) = outage(*nodes, *shown("web", "a1", "a2", "b1"), by="rack").domains

    table = [(each.name, each.nodes, sum(each.replicas.values())) for each in axis.table]
    assert table == [("a/1", 2, 2), ("a/2", 1, 0), ("b/1", 1, 1)]


@pytest.mark.parametrize("options", [{"by": "rack"}, {"lose": "rack=a/1"}])
def test_pods_on_nodes_of_unknown_rack_count_towards_the_bound(options):
    nodes = racked(n1=1, n2=2, n3=None, n4=None)

    reply = outage(*nodes, *shown("web", "n1", "n2", "n3", "n4"), **options)

    assert figures(reply) == (1, 1, 3)
    assert warnings(reply) == [("unknown-domain", "cluster")]


def test_a_workload_wholly_on_unknown_racks_is_not_shown_as_safe():
    manifests = [*racked(n1=1, n2=2, n3=None, n4=None), *shown("web", "n3", "n4")]

    assert "at most 2 of 2 (deployment/default/web); the rack of 2 of them is unknown" in (
        run("outage", "-", stdin=manifests).stdout
    )
    assert "a rack up to 2 of 2" in run("plan", "-", stdin=manifests).stdout


@pytest.mark.parametrize(
    ("spec", "broken"),
    [
        ({"minAvailable": 3}, []),
        ({"minAvailable": 4}, [(4, 3, "a")]),
        ({"maxUnavailable": "20%"}, [(4, 3, "a")]),
        ({"maxUnavailable": "34%"}, []),
    ],
)
def test_a_budget_is_listed_if_a_loss_goes_below_its_floor(spec, broken):
    (axis,) = outage(*NODES, *WEB, budget("web", "web", **spec), by="zone").domains

    assert [(each.needs, each.left, each.domain) for each in axis.budgets_broken] == broken


@pytest.mark.parametrize(("unready", "bare"), [((), {}), ((1,), {"service/default/web": "a"})])
def test_a_service_depends_on_its_ready_pods_only(unready, bare):
    web = shown("web", "a1", "b1", unready=unready)

    (axis,) = outage(*NODES, *web, service("web", "web"), by="zone").domains

    assert axis.services_without_endpoints == bare


def test_a_shard_whose_pods_share_a_zone_is_named():
    places = {"s1-primary": "a1", "s1-replica": "a2", "s2-primary": "a1", "s2-replica": "b1"}
    pods = [running(name, on, labels={"shard": name[:2]}) for name, on in places.items()]

    (finding,) = found(outage(*NODES, *pods, group_by="shard"), "shard-together")

    assert finding.message == (
        "2 of the 2 pods of shard default/shard=s1 share zone a: "
        "pod/default/s1-primary and pod/default/s1-replica."
    )
