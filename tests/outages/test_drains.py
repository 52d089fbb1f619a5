"""Evictions under disruption budgets, and where the replacements go."""

import pytest

from tests.builders import (
    ZONE,
    away_from,
    budget,
    config,
    daemon_set,
    deployment,
    manifest,
    node,
    plan,
    priority_class,
    running,
    spread,
    stateful_set,
    storage_class,
    term,
    zoned,
)
from tests.outages.build import drain, found, group, shown, warnings

NODES = zoned("a1", "b1", "c1")
ONE_AT_A_TIME = budget("web", "web", maxUnavailable=1)


@pytest.mark.parametrize(
    ("spec", "allowed"),
    [
        ({"minAvailable": 7}, 0),
        ({"minAvailable": 9}, 0),
        ({"minAvailable": 5}, 2),
        ({"minAvailable": 0}, 7),
        ({"minAvailable": "50%"}, 3),
        ({"minAvailable": "86%"}, 0),
        ({"maxUnavailable": 0}, 0),
        ({"maxUnavailable": 2}, 2),
        ({"maxUnavailable": "1%"}, 1),
        ({"maxUnavailable": "50%"}, 4),
        ({"maxUnavailable": "100%"}, 7),
        ({}, 0),
        ({"minAvailable": 7, "selector": {}}, 0),
        ({"minAvailable": 7, "selector": None}, 7),
        ({"minAvailable": 7, "namespace": "other"}, 7),
    ],
)
def test_with_nowhere_to_go_as_many_of_7_are_evicted_as_the_budget_allows(spec, allowed):
    (only,) = drain(node("n1"), deployment("web", 7), budget("web", "web", **spec)).nodes

    assert (only.evicted, only.drains) == (allowed, allowed == 7)


def test_a_budget_expects_the_replicas_of_every_workload_that_it_covers():
    placed = deployment("web", 4, labels={"app": "web", "part": "a"})
    pending = deployment("big", 2, labels={"app": "web", "part": "b"}, cpu=99)

    (only,) = drain(node("n1"), placed, pending, budget("web", "web", maxUnavailable=3)).nodes

    assert only.evicted == 1


def test_a_drain_waits_for_each_replacement_and_leaves_daemons():
    web = shown("web", "a1", "a1", "a1")

    reply = drain(*NODES, daemon_set(), *web, ONE_AT_A_TIME, nodes="a1")

    assert [(each.drains, each.evicted, each.stranded) for each in reply.nodes] == [(True, 3, 0)]
    assert not reply.findings


def test_two_budgets_on_one_pod_refuse_however_lax():
    budgets = [budget(name, "web", minAvailable=0) for name in ("one", "two")]

    (finding,) = drain(*NODES, deployment("web", 3), *budgets).findings

    assert "more than one PodDisruptionBudget" in finding.quote
    assert "one and two" in finding.message


@pytest.mark.parametrize(
    ("spec", "drains"), [({"maxUnavailable": 1}, False), ({"minAvailable": 1}, True)]
)
def test_pods_without_a_controller_suit_only_a_whole_min_available(spec, drains):
    pods = [running("p1", "a1", app="web"), running("p2", "b1", app="web")]

    assert drain(*NODES, *pods, budget("web", "web", **spec), nodes="a1").nodes[0].drains == drains


@pytest.mark.parametrize(
    ("on", "spec", "fix"),
    [
        ("a1", {"minAvailable": 2}, None),
        ("a1", {"minAvailable": 3}, "AlwaysAllow"),
        ("a1", {"minAvailable": 3, "unhealthyPodEvictionPolicy": "AlwaysAllow"}, None),
        ("b1", {"minAvailable": 2}, "Get its pods Ready"),
        ("b1", {"minAvailable": 1}, None),
    ],
)
def test_with_the_pod_on_a1_not_ready(on, spec, fix):
    web = shown("web", "a1", "b1", "c1", unready=[0])

    reply = drain(*NODES, *web, budget("web", "web", **spec), nodes=on)

    assert reply.nodes[0].drains == (fix is None)
    assert [fix in each.fix for each in reply.findings] == [True] * bool(fix)


@pytest.mark.parametrize(
    ("workload", "words"),
    [
        (deployment("web", 6, cpu=2), "CPU"),
        (stateful_set("web", 6, storage="gp3"), "volume"),
        (deployment("web", 6, topologySpreadConstraints=[spread(ZONE, "web")]), "maxSkew 1"),
    ],
)
def test_the_first_eviction_succeeds_and_its_replacement_cannot_be_placed(workload, words):
    reply = drain(*NODES, storage_class(), workload, ONE_AT_A_TIME, nodes="a1")

    assert [(each.drains, each.evicted, each.stranded) for each in reply.nodes] == [(False, 1, 1)]
    (finding,) = reply.findings
    assert (finding.code, finding.object) == (
        "drain-blocked",
        f"{workload['kind'].lower()}/default/web",
    )
    assert "needs 5 healthy and has 5, since the replacement for pod/" in finding.message
    assert words in finding.message


def test_a_pod_left_pending_by_one_node_holds_up_the_next():
    web = deployment("web", 3, affinity=away_from(term("web")))

    alone = drain(*NODES, web, ONE_AT_A_TIME)
    together = drain(*NODES, web, ONE_AT_A_TIME, nodes=["a1", "b1"])

    assert [(each.drains, each.stranded) for each in alone.nodes] == [(True, 1)] * 3
    assert warnings(alone) == [("no-recovery", "deployment/default/web")]
    assert [each.drains for each in together.nodes] == [True, False]


def test_the_victim_of_a_replacement_is_counted():
    web = shown("web", "a1", cpu=3, priorityClassName="high", priority=9)
    others = [priority_class("high", 9), *shown("low", "b1", cpu=3)]

    reply = drain(*NODES[:2], *web, *others, nodes="a1")

    assert warnings(reply) == [("no-recovery", "deployment/default/low")]


def test_a_pod_of_an_unknown_owner_is_not_blamed_on_the_budget():
    owner = manifest("Cluster", "pg") | {"apiVersion": "example.com/v1"}
    pods = [running(f"pg-{n}", "a1", app="web", owner=owner) for n in range(2)]

    reply = drain(*NODES, *pods, budget("web", "web", minAvailable=1), nodes="a1")

    (finding,) = found(reply, "drain-blocked")
    assert "does not show what would replace pod/default/pg-0" in finding.message


@pytest.mark.parametrize(("most", "code"), [(5, "waits-for-node"), (3, "drain-blocked")])
def test_an_autoscaler_frees_a_drain_within_its_limit(most, code):
    nodes = config(group(maxCount=most, autoscaled=True))

    reply = drain(nodes, deployment("web", 6, cpu=2), ONE_AT_A_TIME)

    assert [each.code for each in reply.findings] == [code]


def test_nodes_added_for_two_drains_are_different_nodes():
    nodes = config(group(maxCount=9, autoscaled=True))
    web = deployment("web", 3, affinity=away_from(term("web")))

    reply = drain(nodes, web, ONE_AT_A_TIME, nodes=["apps-1", "apps-2", "apps-3"])

    assert [(each.drains, each.stranded) for each in reply.nodes] == [(True, 0)] * 3


def test_plan_names_a_budget_once_and_counts_the_nodes():
    web = shown("web", "a1", "b1")

    reply = plan(*NODES, *web, budget("web", "web", minAvailable=2), only=["drain"])

    assert reply.answers[0].summary == "2 of 3 nodes cannot be drained"
    assert warnings(reply) == [("drain-blocked", "poddisruptionbudget/default/web")]
