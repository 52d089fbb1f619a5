"""`consolidate`, and `drain --group` for a NodePool."""

import json

import pytest
from msgspec.structs import replace

import bayplan
from bayplan.model.karpenter import KarpenterSettings
from bayplan.questions.consolidate import steps
from tests import builders as b
from tests.cli.command import CASES, run
from tests.karpenter.dumps import DO_NOT_DISRUPT, claim, node, pool, web
from tests.live.fake_server import FakeServer

NOW = "2026-03-04T12:00:00Z"
ALL_AT_ONCE = [{"nodes": "100%"}]
LARGE, XLARGE = 0.096, 0.192


def consolidate(*manifests, at=NOW):
    return bayplan.consolidate(b.load(*manifests), at=at)


def upgrade(*manifests):
    return bayplan.drain(b.load(*manifests), group="apps")


def summary(reply):
    return [
        (s.reason, s.decision, s.nodes, [each.instance_type for each in s.replacements])
        for s in reply.steps
    ]


def checks(reply):
    return {each.node: each.check for each in reply.blocked}


def test_it_goes_on_until_nothing_changes():
    reply = consolidate(pool(), node("a"), node("b"), node("idle"), *web("a", "b", cpu="500m"))

    assert summary(reply) == [
        ("Empty", "delete", ("idle",), []),
        ("Underutilized", "delete", ("a",), []),
        ("Underutilized", "replace", ("b",), ["m5.large"]),
    ]
    assert reply.saves_hourly == pytest.approx(3 * XLARGE - LARGE)
    assert reply.saves_monthly == pytest.approx(730 * reply.saves_hourly)
    assert (reply.nodes_before, reply.nodes_after) == (3, 1)
    assert checks(reply) == {"apps-new-1": "not-cheaper"}
    assert any("no NodeClaims" in each for each in reply.assumptions)


@pytest.mark.parametrize(("nodes", "where"), [(("a", "b"), "on one node"), (("a", "a"), None)])
def test_it_warns_only_if_replicas_were_apart_before(nodes, where):
    reply = consolidate(pool(), node("a"), node("b"), *web(*nodes))

    found = [f.message for f in reply.findings if f.code == "outage-total"]
    assert [where in each for each in found] == ([True] if where else [])


def test_it_warns_of_replicas_left_in_one_zone():
    nodes = node("a", "b"), node("b"), node("c")

    reply = consolidate(pool(), *nodes, *web("a", "b", "b", "c", "c", "c"))

    [finding] = reply.findings
    assert (finding.severity, finding.object) == ("warning", "replicaset/default/web")
    assert "in one zone, us-east-1a" in finding.message


@pytest.mark.parametrize(
    ("disruption", "more", "annotation", "check", "words"),
    [
        ({"budgets": [{"nodes": "0"}]}, [], None, "budget", 'nodes: "0"'),
        ({"consolidateAfter": "Never"}, [], None, "never", "Never"),
        ({"consolidationPolicy": "WhenEmpty"}, [], None, "only-when-empty", "WhenEmpty"),
        ({"consolidateAfter": "2h"}, [claim("a")], None, "consolidate-after", "T13:00:00Z"),
        ({}, [b.budget("pdb", "web", maxUnavailable=0)], None, "pdb", "allows no disruption"),
        ({}, [], "true", "pod-annotation", DO_NOT_DISRUPT),
        ({}, [], "20000h", "pod-annotation", "until 2027-04-14"),
    ],
)
def test_it_says_what_holds_a_node_and_what_that_costs(disruption, more, annotation, check, words):
    reply = consolidate(pool(**disruption), node("a"), *web("a", annotation=annotation), *more)

    [held] = reply.blocked
    assert (reply.steps, held.check, held.hourly) == ((), check, XLARGE)
    assert words in held.cause
    assert held.could_save_hourly == pytest.approx(XLARGE - LARGE)


@pytest.mark.parametrize("annotation", ["1h30m", "false", "yes"])
def test_an_annotation_that_has_run_out_or_is_no_duration_holds_nothing(annotation):
    assert consolidate(pool(), node("a"), *web("a", annotation=annotation)).steps


def test_an_annotated_node_stays_even_when_empty():
    reply = consolidate(pool(), node("a", annotations={DO_NOT_DISRUPT: "true"}))

    assert checks(reply) == {"a": "node-annotation"}
    assert [(f.code, f.severity) for f in reply.findings] == [("consolidation-blocked", "note")]


def test_a_node_without_a_claim_is_unmanaged_if_others_have_one():
    reply = consolidate(pool(), node("a"), node("b"), claim("a"))

    assert (reply.steps[0].nodes, checks(reply)) == (("a",), {"b": "no-claim"})


def test_a_static_pool_is_not_consolidated():
    static = pool()
    static["spec"]["replicas"] = 1

    assert checks(consolidate(static, node("a"))) == {"a": "static"}


def test_a_node_of_a_pool_that_the_input_lacks_makes_it_incomplete():
    assert not consolidate(pool(), b.node("a", labels={"karpenter.sh/nodepool": "other"})).complete


def test_a_deletion_under_way_is_no_step_and_frees_the_budget():
    claims = claim("a", deletionTimestamp=NOW), claim("b")

    reply = consolidate(pool(), node("a"), node("b"), *claims)

    assert [step.nodes for step in reply.steps] == [("b",)]


def test_the_default_budget_is_named_where_it_keeps_two_nodes_from_merging():
    dearer = b.config(
        offerings=[
            {
                "instanceType": size,
                "zone": "us-east-1a",
                "capacityType": "on-demand",
                "hourly": price,
            }
            for size, price in (("m5.large", 0.1), ("m5.xlarge", 0.15))
        ]
    )
    nodes = [node(name, size="m5.large") for name in "ab"]
    for each in nodes:
        each["status"]["allocatable"]["cpu"] = "2"
    rest = dearer, *nodes, *web("a", "b", cpu="1500m")

    assert checks(consolidate(pool(), *rest)) == {"a": "budget", "b": "budget"}
    assert summary(consolidate(pool(budgets=ALL_AT_ONCE), *rest)) == [
        ("Underutilized", "replace", ("a", "b"), ["m5.xlarge"])
    ]


@pytest.mark.parametrize(("at", "goes"), [(NOW, False), ("2026-03-04T13:00:00-05:00", True)])
def test_a_scheduled_budget_follows_the_time(at, goes):
    office_hours = [{"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "8h"}]

    assert bool(consolidate(pool(budgets=office_hours), node("a"), at=at).steps) == goes


def test_the_default_time_is_the_latest_in_the_input():
    reply = consolidate(pool(), node("a"), claim("a"), *web("a"), at=None)

    assert reply.at == "2026-03-04T11:00:00Z"
    assert reply.at in reply.assumptions[0]


def test_a_snapshots_own_time_is_the_default():
    header = {"apiVersion": "snapshot.bayplan/v1", "kind": "Snapshot", "takenAt": NOW}
    given = (pool(consolidateAfter="30m"), node("n1"), claim("n1"))

    assert not consolidate(*given, at=None).steps
    assert consolidate(header, *given, at=None).steps


def test_the_policy_balanced_is_not_modelled():
    reply = consolidate(pool(consolidationPolicy="Balanced"), node("n1"), claim("n1"))

    assert not reply.complete
    assert "Balanced" in reply.findings[0].message


def test_no_saving_is_claimed_from_a_stand_in_price():
    reply = consolidate(pool(capacity="spot"), node("a", capacity="spot"))

    assert ([step.saves_hourly for step in reply.steps], reply.saves_hourly) == ([None], 0)
    assert "The saving is unknown" in bayplan.render(reply)


def test_one_spot_node_is_replaced_only_with_the_gate_and_enough_types():
    cluster = b.load(pool(capacity="spot"), node("a", capacity="spot"), *web("a"))
    gated = replace(cluster, karpenter=KarpenterSettings(spot_to_spot=True))

    assert checks(bayplan.consolidate(cluster)) == {"a": "spot-to-spot"}
    assert checks(bayplan.consolidate(gated)) == {"a": "few-spot-types"}


def test_a_node_that_the_pool_no_longer_allows_has_drifted():
    manifests = node("a", size="c5.xlarge"), *web("a")

    assert summary(consolidate(pool(), *manifests)) == [
        ("Drifted", "replace", ("a",), ["m5.large"])
    ]
    held = consolidate(
        pool(budgets=[{"nodes": "0", "reasons": ["Drifted"]}], consolidateAfter="Never"), *manifests
    )
    assert [(f.code, f.severity) for f in held.findings] == [("drain-blocked", "warning")]


def test_pods_whose_owner_is_not_in_the_input_still_need_room():
    owner = {"apiVersion": "example.com/v1", "kind": "Worker", "metadata": {"name": "w"}}
    pods = [b.running(f"w-{on}", on, owner=owner, cpu="1500m") for on in "abc"]

    reply = consolidate(pool(), node("a"), node("b"), node("c"), *pods)

    assert reply.cost_after.hourly == pytest.approx(XLARGE + LARGE)


def test_a_pod_with_no_controller_is_lost():
    reply = consolidate(pool(), node("a"), b.running("lone", "a", cpu=1))

    assert [(f.code, f.object) for f in reply.findings] == [("no-recovery", "pod/default/lone")]


def test_the_step_budget_says_what_was_left(monkeypatch):
    monkeypatch.setattr(steps, "MOST_WORK", 5)

    reply = consolidate(pool(), *map(node, "abcd"))

    assert (len(reply.steps), reply.unexamined, reply.complete) == (2, ("c", "d"), False)


@pytest.mark.parametrize("output", ["text", "json", "markdown", "sarif", "html"])
def test_the_command_gives_the_same_bytes_in_every_format(output):
    call = "consolidate", CASES / "autoscalers/upgrade-peak-nodes.yaml", "-o", output
    first, second = run(*call), run(*call)

    assert (first.exit_code, first.stdout) == (0, second.stdout)
    assert "consolidat" in first.stdout.lower() or json.loads(first.stdout)["steps"]


def test_it_reads_a_live_cluster_under_a_changed_pool(tmp_path):
    running = map(b.dumped, (pool(), node("a"), node("idle"), claim("a"), claim("idle")))
    with FakeServer(*running, *web("a")) as server:
        call = "consolidate", "--live", "--kubeconfig", server.kubeconfig(tmp_path), "-o", "json"
        as_it_is, changed = run(*call), run(*call, "-", stdin=[pool(consolidateAfter="Never")])

    assert [each["nodes"] for each in json.loads(as_it_is.stdout)["steps"]] == [["idle"], ["a"]]
    assert [each["check"] for each in json.loads(changed.stdout)["blocked"]] == ["never", "never"]


def test_a_baseline_and_a_waiver_accept_a_warning(tmp_path):
    manifests = [pool(), node("a"), node("b"), *web("a", "b")]
    strict = "consolidate", "-", "--fail-on", "warning"
    (tmp_path / "known.json").write_text(run(*strict, "-o", "json", stdin=manifests).stdout)
    manifests_waived = json.loads(json.dumps(manifests))
    manifests_waived[3]["metadata"]["annotations"] = {"bayplan/waive": "outage-total"}

    assert run(*strict, stdin=manifests).exit_code == 1
    assert run(*strict, "--baseline", tmp_path / "known.json", stdin=manifests).exit_code == 0
    assert run(*strict, stdin=manifests_waived).exit_code == 0


@pytest.mark.parametrize(
    ("manifests", "options", "words"),
    [([b.node("a")], (), "has no NodePool"), ([pool()], ("--at", "noon"), "is not a time")],
)
def test_bad_calls_are_explained(manifests, options, words):
    result = run("consolidate", "-", *options, stdin=manifests)

    assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.mark.parametrize(("budget", "at_once"), [("10%", 1), ("2", 2), ("100%", 4)])
def test_drift_launches_replacements_first_for_as_many_as_the_budget_allows(budget, at_once):
    reply = upgrade(pool(budgets=[{"nodes": budget}]), *map(node, "abcd"), *web(*"abcd", cpu=3))

    found = reply.upgrade
    assert (found.finishes, found.at_once, found.peak_nodes) == (True, at_once, 4 + at_once)
    assert not reply.findings


@pytest.mark.parametrize(("duration", "finishes"), [("23h", True), ("24h", False)])
def test_a_scheduled_budget_only_delays_drift_unless_it_never_ends(duration, finishes):
    budgets = [{"nodes": "0", "schedule": "@daily", "duration": duration}]

    assert upgrade(pool(budgets=budgets), node("a"), *web("a")).upgrade.finishes == finishes


@pytest.mark.parametrize(
    "held", [web("a", annotation="true"), [*web("a"), b.budget("pdb", "web", maxUnavailable=0)]]
)
def test_a_termination_grace_period_overrides_what_pods_ask(held):
    patient, forced = (
        upgrade(pool(template=template), node("a"), *held)
        for template in ({}, {"terminationGracePeriod": "1h"})
    )

    assert (patient.upgrade.finishes, forced.upgrade.finishes) == (False, True)
    assert not forced.has_findings("warning")
    assert any("terminationGracePeriod" in each.message for each in forced.findings)


def test_a_pools_nodes_are_not_upgraded_as_a_managed_group():
    with pytest.raises(bayplan.UsageError, match="lacks that NodePool"):
        upgrade(node("a"))


def case(name):
    return bayplan.load(CASES / f"autoscalers/{name}.yaml")


def test_drift_names_both_the_budget_and_the_annotation():
    reply = bayplan.drain(case("do-not-disrupt-ignored"), group="apps")

    assert (reply.upgrade.finishes, reply.upgrade.added) == (False, 0)
    assert {(f.code, f.object) for f in reply.findings} == {
        ("drain-blocked", "deployment/default/web"),
        ("drain-blocked", "nodepool/apps"),
    }


def test_do_not_disrupt_stops_karpenter_but_not_kubectl():
    cluster = case("karpenter-do-not-disrupt")

    [finding] = bayplan.drain(cluster, group="default").findings
    assert (finding.code, DO_NOT_DISRUPT in finding.message) == ("drain-blocked", True)
    assert bayplan.drain(cluster, nodes="k1").nodes[0].drains


def test_the_peak_of_drift_is_accounted_for():
    found = bayplan.drain(case("upgrade-peak-nodes"), group="apps").upgrade

    assert (found.finishes, found.nodes_before, found.added, found.peak_nodes) == (True, 3, 1, 4)


def test_a_budget_blocks_the_drain_of_a_launched_node():
    reply = bayplan.plan(case("karpenter-pdb-unseen"), only="drain")

    assert [(f.code, f.object) for f in reply.findings if f.severity == "warning"] == [
        ("drain-blocked", "poddisruptionbudget/default/web")
    ]
