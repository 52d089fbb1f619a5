"""`plan` and `diff` on a NodePool that no longer allows its nodes."""

import pytest

import bayplan
from bayplan.questions import blockers
from tests import builders as b
from tests.karpenter.dumps import claim, node, pool, web

POOL, WEB = "nodepool/apps", "replicaset/default/web"
NODES = [node(name, capacity="spot") for name in "abc"]
FULL = web(*"abc", cpu=3)


def limited(cpus):
    made = pool()
    made["spec"]["limits"] = {"cpu": cpus}
    return made


BLOCKED = {
    "budget": (pool(budgets=[{"nodes": "0"}]), FULL, POOL, 'nodes: "0"'),
    "limit": (limited(8), FULL, WEB, "limit"),
    "annotation": (pool(), web(*"abc", cpu=3, annotation="true"), WEB, "do-not-disrupt"),
    "no type": (pool(), web(*"abc", cpu="3990m"), WEB, "no other place"),
    "pdb": (
        pool(),
        [*FULL, b.budget("pdb", "web", maxUnavailable=0)],
        "poddisruptionbudget/default/pdb",
        "udget pdb",
    ),
}


def plan(*manifests):
    return bayplan.plan(b.load(*manifests), only="drain")


def diff(changed, *rest):
    base = b.load(pool(capacity="spot"), *NODES, *rest)
    return bayplan.diff(b.load(changed, *NODES, *rest), base=base, only=["fit", "drain"])


def serious(reply):
    return [each for each in reply.findings if each.severity != "note"]


@pytest.mark.parametrize("cause", BLOCKED)
def test_plan_reports_it_once(cause):
    changed, pods, object, words = BLOCKED[cause]

    reply = plan(changed, *NODES, *pods)

    [finding] = serious(reply)
    assert (finding.code, finding.object, finding.size) == ("drain-blocked", object, 3)
    assert words in finding.message
    assert reply.answers[0].status == "warn"


@pytest.mark.parametrize("cause", BLOCKED)
def test_diff_reports_it_once(cause):
    changed, pods, object, _ = BLOCKED[cause]

    reply = diff(changed, *pods)

    code = "pending" if cause in ("limit", "no type") else "drain-blocked"
    assert [(each.code, each.object) for each in serious(reply)] == [(code, object)]
    assert {each.status for each in reply.answers} & {"warn", "fail"}


def test_diff_sees_a_new_taint_as_drift():
    taints = {"taints": [{"key": "team", "effect": "PreferNoSchedule"}]}

    reply = diff(pool(capacity="spot", template=taints, budgets=[{"nodes": "0"}]), *FULL)

    assert [(each.code, each.object) for each in serious(reply)] == [("drain-blocked", POOL)]


def test_the_last_node_stays_although_each_alone_could_go():
    reply = plan(limited(1), *NODES, *web(*"abc"))

    assert reply.answers[0].summary == "Karpenter cannot replace 1 drifted node"


def test_workloads_that_one_limit_holds_share_a_finding():
    pods = [each for name in "abc" for each in web(name, cpu=3, name=f"on-{name}")]

    [finding] = serious(plan(limited(8), *NODES, *pods))

    assert len(finding.parts) == 3


@pytest.mark.parametrize(
    "manifests",
    [
        [limited(12), *FULL],
        [pool(budgets=[{"nodes": "0", "schedule": "@daily", "duration": "8h"}]), *FULL],
        [pool(), *web(*"abc", cpu=3, annotation="4h")],
        [pool(), *FULL, claim("a", deletionTimestamp="2026-03-04T12:00:00Z"), *map(claim, "bc")],
    ],
)
def test_what_only_delays_drift_is_no_finding(manifests):
    reply = plan(*NODES, *manifests)

    assert (serious(reply), reply.answers[0].status) == ([], "ok")


def test_nodes_beyond_the_limit_of_work_are_unchecked(monkeypatch):
    monkeypatch.setattr(blockers, "MOST_WORK_FOR_DRIFT", 1)

    for reply in (plan(pool(), *NODES, *FULL), diff(pool(), *FULL)):
        answer = reply.answers[-1]
        assert (answer.status, answer.unchecked) == ("unknown", ("node/b", "node/c"))


def test_nodes_that_a_pool_without_known_types_rules_out_are_no_model_for_new_ones():
    changed = pool(capacity="spot")
    changed["spec"]["template"]["spec"]["requirements"][0]["values"] = ["m5.xlarg"]

    for reply in (plan(changed, *NODES, *FULL), diff(changed, *FULL)):
        assert [(each.code, each.object) for each in serious(reply)] == [("not-modelled", POOL)]
