"""What `plan` says of outages: true, once, and with the change to make."""

import pytest

from tests.builders import (
    HOST,
    ZONE,
    away_from,
    deployment,
    job,
    node,
    plan,
    spread,
    stateful_set,
    term,
    zoned,
)
from tests.outages.build import RACK, found, outage, racked, shown, warnings

NODES = zoned("a1", "a2", "b1")


def asked(*manifests):
    return plan(*manifests, only=("fit", "outage", "drain"))


def spreading(*arguments, **fields):
    return {"topologySpreadConstraints": [spread(*arguments, **fields)]}


@pytest.mark.parametrize(
    ("spec", "fix"),
    [
        ({}, f"Spread it by {ZONE}, with maxSkew: 1"),
        (spreading(HOST, "web"), f"Spread it by {ZONE}, with maxSkew: 1"),
        (spreading(ZONE, "web", hard=False), "set whenUnsatisfiable: DoNotSchedule"),
        (spreading(ZONE, "wbe"), "does not select its own pods"),
        (spreading(ZONE, "web", 2), "maxSkew of 2 allows this"),
        (spreading(ZONE, "web"), "binds only new pods"),
        ({"affinity": away_from(term("web", ZONE), weight=1)}, "make it required"),
        ({"affinity": away_from(term("web", "zone"))}, f"which no node has: use {ZONE}"),
        ({"nodeSelector": {ZONE: "a"}}, "No node outside zone a can take it"),
    ],
)
def test_the_fix_for_a_total_loss_starts_from_the_rule_that_is_there(spec, fix):
    (finding,) = found(asked(*NODES, *shown("web", "a1", "a2", **spec)), "outage-total")

    assert (finding.severity, finding.message) == ("warning", "Losing zone a takes both replicas.")
    assert fix in finding.fix


def test_a_total_loss_is_said_for_the_smallest_domain():
    nodes = [*racked(a1=1, a2=1, a3=2), *racked("b", b1=1)]

    (finding,) = found(asked(*nodes, *shown("web", "a1", "a2")), "outage-total")

    assert finding.message == "Losing rack a/1 takes both replicas."
    assert RACK in finding.fix


@pytest.mark.parametrize(("workloads", "findings"), [(3, 3), (4, 1)])
def test_many_workloads_with_one_fault_share_a_finding(workloads, findings):
    together = [each for n in range(workloads) for each in shown(f"t{n}", "a1", "a2")]
    stuck = [deployment(f"s{n}", 4, **spreading(ZONE, f"s{n}")) for n in range(workloads)]

    codes = [code for code, _ in warnings(asked(*NODES, *together, *stuck))]

    assert codes == ["outage-total"] * findings + ["no-recovery"] * findings


def test_a_one_zone_cluster_gets_one_note():
    reply = asked(*zoned("a1", "a2"), *(deployment(f"w{n}", 2) for n in range(5)))

    assert [(f.severity, f.object) for f in reply.findings] == [("note", "cluster")]


def test_single_replicas_get_one_note_and_jobs_none():
    (finding,) = asked(*NODES, *(deployment(f"w{n}") for n in range(7)), job()).findings

    assert finding.severity == "note"
    assert finding.message.startswith("7 workloads run one replica")


def test_one_placed_pod_of_two_is_not_called_a_single_replica():
    nodes = [node("a1", zone="a"), node("b1", 1, zone="b")]

    assert [each.code for each in asked(*nodes, deployment("web", 2, cpu=3)).findings] == [
        "pending"
    ]


def test_stateful_sets_get_one_note():
    reply = outage(*zoned("a1", "b1"), *(stateful_set(f"db{n}", 2) for n in range(3)))

    assert [each.severity for each in found(reply, "no-recovery")] == ["note"]


def test_what_only_another_install_would_lose_is_a_note_of_outage_alone():
    manifests = [*zoned("a1", "b1"), deployment("web", 2)]

    assert not asked(*manifests).findings
    assert [(f.code, f.severity) for f in outage(*manifests).findings] == [("outage-total", "note")]


def test_a_workload_that_is_pending_already_is_not_reported_again():
    web = deployment("web", 4, affinity=away_from(term("web")))

    assert [each.code for each in asked(*NODES, web).findings] == ["pending"]


@pytest.mark.parametrize(("nodes", "severity"), [(("a1", "b1"), "warning"), (("b1", "c1"), "note")])
def test_plan_warns_of_unknown_racks_only_beside_known_ones(nodes, severity):
    reply = asked(*racked(a1=1, a2=2), *zoned("b1", "c1"), *shown("web", *nodes))

    assert [each.severity for each in found(reply, "unknown-domain")] == [severity]


def test_nodes_without_zones_are_owned_up_to():
    reply = asked(node("n1"), node("n2"), deployment("web", 2))

    assert f"No node has the label {ZONE}, so all of them may fail together." in reply.assumptions
