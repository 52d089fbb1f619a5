"""What `plan` works out by counting, or passes over, changes no finding; one cause gives one."""

from collections import Counter
from functools import cache
from random import Random

import pytest

from bayplan.model.findings import parts_of
from bayplan.questions.context import PlanContext
from bayplan.questions.drain.drainer import BudgetCount
from bayplan.questions.drain.question import _one_at_a_time
from bayplan.questions.outage import question as outage_question
from bayplan.questions.plan import QUESTIONS
from bayplan.questions.rollout import plan_sampling
from bayplan.questions.worst_case.search import WorstCase
from bench.realistic_dump import Dump
from tests import builders as b
from tests.cli.command import run
from tests.outages.build import shown
from tests.rollouts.build import hpa

NAMES = ("a1", "a2", "b1", "b2")


def budgeted_cluster(seed):
    dice, manifests = Random(seed), []
    for name in ("web", "api"):
        nodes = dice.choices(NAMES, k=dice.randint(1, 4))
        unready = [0] if dice.random() < 0.25 else []
        manifests += shown(name, *nodes, unready=unready, cpu=dice.choice((1, 1, 2)))
        for number in range(dice.choice((0, 1, 1, 1, 1, 2))):
            limit = {dice.choice(("minAvailable", "maxUnavailable")): dice.choice((0, 1, 2, "50%"))}
            manifests.append(b.budget(f"{name}-{number}", name, **limit))
    return b.load(*b.zoned(*NAMES, cpu=dice.choice((3, 8))), *manifests)


def test_counting_blocks_the_same_drains_as_simulating():
    def blocks(result):
        return result.node.drains, [(p.object, p.text) for p in result.problems if p.blocks]

    seen = Counter()
    for seed in range(80):
        context = PlanContext(budgeted_cluster(seed), seed)
        count = BudgetCount(context.simulator)
        for row, simulated in enumerate(_one_at_a_time(context, range(len(NAMES)))):
            counted = count.drain(row)
            assert counted is None or blocks(counted) == blocks(simulated), (seed, row)
            seen[counted and counted.node.drains] += 1

    assert min(seen[True], seen[False], seen[None]) >= 20, seen


@cache
def realistic():
    dump = Dump(9, 3)
    return b.load(*dump.items, dump.subnets())


def findings(question, focus=None):
    return QUESTIONS[question](PlanContext(realistic(), 0, runs=5, focus=focus)).findings


@pytest.mark.parametrize("question", ["outage", "drain", "traffic"])
def test_a_focus_keeps_the_findings_about_its_objects(question):
    warnings = [part for part in parts_of(findings(question)) if part.severity == "warning"]
    ids = {warnings[0].object, warnings[-1].object}

    narrow = parts_of(findings(question, ids))

    assert {part.subject for part in narrow if part.object in ids} >= {
        part.subject for part in warnings if part.object in ids
    }


@pytest.mark.parametrize("question", ["drain", "traffic"])
def test_what_is_out_of_focus_is_passed_over(question):
    assert findings(question)
    assert not findings(question, {"deployment/default/absent"})


def test_a_cluster_that_is_too_small_is_one_finding_with_each_workloads_own_cause():
    [room] = (each for each in findings("outage") if "have no room" in each.message)

    assert any("can reach its volume" in part.message for part in room.parts)
    assert len({part.object for part in room.parts}) == len(room.parts)


def test_budgets_that_block_at_an_autoscalers_minimum_share_a_warning():
    names = [f"web-{number}" for number in range(4)]
    workloads = (b.deployment(name, 2) for name in names)
    budgets = (b.budget(name, name, minAvailable=1) for name in names)
    autoscalers = (hpa(name, 1, 3) for name in names)

    [blocked] = b.plan(
        *b.zoned(*NAMES), *workloads, *budgets, *autoscalers, only=["drain"]
    ).findings

    assert [part.object for part in blocked.parts] == [
        f"poddisruptionbudget/default/{name}" for name in names
    ]


def test_a_range_that_is_counted_out_has_no_finding_when_simulated(monkeypatch):
    def cluster(dice):
        manifests = [*b.zoned(*NAMES, cpu=dice.choice((2, 4)))]
        for name in ("web", "api"):
            apart = {"affinity": b.away_from(b.term(name))} if dice.random() < 0.3 else {}
            manifests.append(b.deployment(name, 1, cpu=dice.choice(("500m", 1)), **apart))
            manifests.append(hpa(name, 1, dice.randint(2, 7)))
        quota = [b.quota({"pods": dice.randint(4, 12)})] if dice.random() < 0.3 else []
        return b.load(*manifests, *quota)

    count, counted, with_findings = plan_sampling._has_room_throughout, Counter(), 0

    def noting(*arguments):
        counted[has_room := count(*arguments)] += 1
        return has_room

    for seed in range(60):
        results = []
        for has_room in (noting, lambda *_: False):
            monkeypatch.setattr(plan_sampling, "_has_room_throughout", has_room)
            results.append(QUESTIONS["rollout"](PlanContext(cluster(Random(seed)), 0, runs=2)))
        assert results[0] == results[1], seed
        with_findings += bool(results[0].findings)

    assert min(counted[True], counted[False], with_findings) >= 15, (counted, with_findings)


def test_a_pod_without_room_is_not_said_to_wait_for_the_dead_nodes_to_go():
    cluster = b.load(*(dump := Dump(20, 1)).items, dump.subnets())

    found = QUESTIONS["outage"](PlanContext(cluster, 0)).findings

    waits = [each for each in parts_of(found) if "until the dead Nodes" in each.message]
    assert waits
    assert [each.object for each in waits if each.fix.startswith("Add nodes")] == []


def test_a_workload_with_no_pod_placed_is_unchecked():
    manifests = (*b.zoned(*NAMES), b.deployment("web", 4), b.deployment("big", 2, cpu=64))

    outage = b.plan(*manifests, only=["fit", "outage"]).answers[1]

    assert (outage.status, outage.unchecked) == ("unknown", ("deployment/default/big",))


def test_strict_fails_an_outage_whose_recoveries_were_not_all_simulated(monkeypatch):
    manifests = [*b.zoned(*NAMES), b.deployment("web", 4, cpu=3)]
    assert run("outage", "-", "--strict", stdin=manifests).exit_code == 0

    monkeypatch.setattr(outage_question, "REPLACED_PODS", 1)
    result = run("outage", "-", "--strict", stdin=manifests)

    assert (result.exit_code, "recovery is not simulated" in result.stdout) == (1, True)


def test_a_large_plan_stops_at_the_first_skew_that_is_a_finding(monkeypatch):
    def rollouts():
        return QUESTIONS["rollout"](PlanContext(realistic(), 0, runs=50))

    def skewed(result):
        return {each.subject for each in parts_of(result.findings) if each.code == "rollout-skew"}

    short = rollouts()
    monkeypatch.setattr(WorstCase, "tolerated", property(lambda _: {}, lambda *_: None), False)

    assert skewed(short) == skewed(rollouts()) != set()


def test_a_quota_on_claims_still_stops_an_update_at_the_maximum():
    volumes = [{"name": "e", "ephemeral": {"volumeClaimTemplate": {"spec": b.claim_spec()}}}]
    web, quota = b.deployment("web", 2, volumes=volumes), b.quota({"persistentvolumeclaims": "6"})
    web["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}

    reply = b.plan(
        *b.zoned(*NAMES), b.storage_class(), web, hpa("web", 2, 6), quota, only=["rollout"]
    )

    assert [each.code for each in reply.findings] == ["rollout-stuck"]
