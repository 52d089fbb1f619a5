"""One cause gives one finding, and each verdict line says why it is not `ok`."""

import pytest

import bayplan
from bayplan.model import assumptions as conditions
from tests import builders as b
from tests.cli.command import run
from tests.karpenter.test_questions import karpenter
from tests.replies import codes

NODES = b.zoned("a1", "b1")
FILLER = b.deployment("filler", 2, cpu="3500m")


def apps(names="abc", replicas=2, **spec):
    return [b.deployment(name, replicas, **spec) for name in names]


def answer(question, *manifests, **options):
    (found,) = b.plan(*manifests, only=[question], **options).answers
    return found.status, found.summary


def test_a_full_cluster_is_one_finding_with_the_total_shortfall():
    reply = b.plan(*NODES, FILLER, *apps(cpu=1))

    (finding,) = reply.findings
    assert finding.message == (
        "6 pods of 3 workloads stay Pending for lack of room: deployment/default/a, "
        "deployment/default/b and deployment/default/c. Together they ask for 6 CPU, and the "
        "2 nodes open to them have 1 left, at most 500m on one."
    )
    assert [part.object[-1] for part in finding.parts] == ["a", "b", "c"]
    stuck = [each for each in reply.workloads if each.pending]
    assert [(each.pending, "Insufficient cpu" in each.pending_reason) for each in stuck] == [
        (2, True)
    ] * 3


def test_each_resource_that_runs_short_is_summed_over_all_the_pods():
    hog = b.deployment("hog", 2, cpu=3, memory="15Gi")

    (finding,) = b.plan(*NODES, hog, *apps("ac", cpu=2), *apps("b", cpu=1, memory="2Gi")).findings

    assert "ask for 10 CPU" in finding.message
    assert "ask for 4Gi of memory" in finding.message


def test_nodes_at_their_pod_limit_are_one_finding():
    (finding,) = b.plan(b.node("n1", has={"pods": 2}), *apps("abcd")).findings

    assert finding.message.startswith("6 pods of 3 workloads stay Pending")
    assert finding.message.endswith("Node n1 is at its limit on pods.")
    assert "raise max pods" in finding.fix


def test_pods_held_back_by_a_stateful_set_count_towards_the_shortfall():
    (finding,) = b.plan(*NODES, FILLER, *apps("ab", cpu=1), b.stateful_set("db", 3, cpu=1)).findings

    assert "5 pods of 3 workloads stay Pending for lack of room, and hold back 2" in finding.message
    assert "ask for 7 CPU" in finding.message


def test_a_pod_too_big_for_any_node_is_another_cause():
    reply = b.plan(*NODES, FILLER, *apps(cpu=1), b.deployment("huge", cpu=9))

    assert [len(each.unfolded) for each in reply.findings] == [3, 1]


def test_two_workloads_keep_a_finding_each():
    reply = b.plan(*NODES, FILLER, *apps("ab", cpu=1))

    assert [each.object[-1] for each in reply.findings] == ["a", "b"]


def test_each_full_pool_is_a_cause_of_its_own():
    in_a, in_b = (
        apps(names, cpu=1, nodeSelector={b.ZONE: zone})
        for names, zone in (("pqr", "a"), ("stu", "b"))
    )

    first, second = b.plan(*NODES, FILLER, *in_a, *in_b).findings

    assert "node a1 has 500m left" in first.message
    assert "node b1 has 500m left" in second.message


def test_one_workload_of_a_full_cluster_can_be_waived_alone():
    waiver = {"code": "pending", "object": "deployment/default/a", "reason": "known"}
    config = {"apiVersion": "bayplan/v1", "kind": "Config", "waivers": [waiver]}

    (finding,) = b.plan(*NODES, FILLER, *apps(cpu=1), config).findings

    assert [part.object[-1] for part in finding.unfolded] == ["b", "c"]


def test_updates_that_all_lack_room_for_a_surge_pod_are_one_finding():
    reply = b.plan(*NODES, *apps("abcd", cpu=1), only=["rollout"])

    assert codes(reply) == [("error", "rollout-stuck")]
    assert len(reply.findings[0].parts) == 4


@pytest.mark.parametrize("weight", [5, None], ids=["preferred", "required"])
def test_one_idle_rule_in_many_workloads_is_one_finding(weight):
    reply = b.plan(*NODES, *apps(affinity=b.away_from(b.term("ghost"), weight=weight)))

    assert [len(each.parts) for each in reply.findings] == [3]
    assert reply.answers[0].summary == "3 idle rules"


@pytest.mark.parametrize("question", ["rollout", "outage", "drain"])
def test_no_question_is_ok_while_a_workload_is_left_out(question):
    broken = b.deployment("broken", -1)

    (found,) = b.plan(*NODES, *apps("a", cpu=1), broken, valid=False, only=[question]).answers

    assert (found.status, found.unchecked) == ("unknown", ("deployment/default/broken",))


def test_an_update_that_finishes_but_overloads_says_so_in_the_verdict():
    status, summary = answer("rollout", *NODES, b.deployment("big", 6, memory="4Gi"))

    assert (status, summary.rpartition("; ")[2]) == ("warn", "1 can overload a node")


def test_a_failed_recovery_shows_in_the_verdict():
    assert answer("outage", *NODES, FILLER) == (
        "warn",
        "as placed, a node takes 1 of 2 replicas, a zone 1 of 2; 1 workload may not recover",
    )


def test_workloads_without_requests_are_pointed_out():
    reply = b.plan(*NODES, *apps("ab"), *apps("c", memory="1Gi"))

    assert any(each.startswith("2 workloads request no CPU") for each in reply.assumptions)


def test_what_every_plan_assumes_takes_one_line_unless_verbose():
    stdin = [*apps("a", cpu=1), b.service("a", "a")]
    brief, full = (
        run("plan", "-", "--nodes", "3:m5.large", *more, stdin=stdin).stdout
        for more in ([], ["-v"])
    )

    for each in (conditions.ADDRESSES, conditions.ROLLOUT, conditions.OUTAGE, conditions.TRAFFIC):
        assert conditions.IN_BRIEF[each] in brief.splitlines()[-1]
        assert each in full
        assert each not in brief


def test_the_schedulers_remark_that_preemption_cannot_help_is_for_verbose():
    stdin = [*NODES, b.deployment(cpu=9)]

    assert "2 Insufficient cpu.\n" in run("plan", "-", stdin=stdin).stdout
    assert "preemption: 0/2 nodes" in run("plan", "-", "-v", stdin=stdin).stdout


def test_the_list_of_pods_leaves_assumed_add_ons_to_verbose():
    call = ("plan", "-", "--nodes", "2:m5.large", "--pods", "--only", "fit")

    brief = run(*call, stdin=apps("a")).stdout

    assert ("pod/kube-system" in brief, "and 4 more add-on pods" in brief) == (False, True)
    assert run(*call, "-v", stdin=apps("a")).stdout.count("pod/kube-system") == 4


def test_after_a_loss_a_cause_speaks_of_the_nodes_that_remain():
    apart = b.deployment("web", 3, cpu=1, affinity=b.away_from(b.term("web")))

    (finding,) = b.plan(*b.zoned("a1", "b1", "c1"), apart, only=["outage"]).findings

    assert "both remaining nodes already have one" in finding.message


def test_a_cluster_in_one_zone_says_so_in_the_verdict():
    assert answer("outage", *b.zoned("a1", "a2"), *apps("a", cpu=1)) == (
        "ok",
        "as placed, a node takes 1 of 2 replicas; all replicas share one zone",
    )


def test_a_rollout_over_many_nodes_counts_them_unless_verbose():
    call = ("rollout", "deploy/a", "-", "--nodes", "6:cpu=4,memory=8Gi", "--runs", 1)
    stdin = apps("a", 8, cpu=1)

    assert "Start: 2 nodes with 2 and 4 nodes with 1;" in run(*call, stdin=stdin).stdout
    assert "nodes with" not in run(*call, "-v", stdin=stdin).stdout


ARCH = "kubernetes.io/arch"
AMD64 = b.zoned("a1", "b1", labels={ARCH: "amd64"})
TAINTED = b.zoned("a1", "b1", taints=["team=ml:NoSchedule"])
SHARED_CAUSES = {
    "arm64": (
        AMD64,
        {"nodeSelector": {ARCH: "arm64"}},
        "arch=arm64, but the nodes have only amd64",
    ),
    "arm64 with Karpenter": (
        karpenter(),
        {"nodeSelector": {ARCH: "arm64"}},
        "where it needs arm64",
    ),
    "a taint": (TAINTED, {}, "tainted team=ml:NoSchedule"),
    "a misspelt label": (
        AMD64,
        {"nodeSelector": {"kubernetes.io/arh": "amd64"}},
        f"nearest: {ARCH}",
    ),
    "a StorageClass": (
        [*NODES, b.storage_class()],
        {"storage": "fast"},
        "StorageClass fast is not",
    ),
    "a PriorityClass": (NODES, {"priorityClassName": "high"}, "PriorityClass high, which is not"),
    "a quota": ([*NODES, b.quota({"requests.cpu": "0"})], {}, "ResourceQuota team is used up"),
}


@pytest.mark.parametrize(("cluster", "spec", "cause"), SHARED_CAUSES.values(), ids=SHARED_CAUSES)
def test_one_cause_across_workloads_is_one_error_with_each_as_a_part(cluster, spec, cause):
    sets = [b.stateful_set(f"s{n}", n, parallel=True, cpu=f"{n}m", **spec) for n in range(1, 9)]

    (finding,) = b.plan(*sets, *cluster, only=["rules", "fit"]).findings

    assert (finding.severity, finding.size, cause in finding.message) == ("error", 36, True)
    assert [(part.object, part.line, part.size) for part in finding.parts] == [
        (f"statefulset/default/s{n}", n, n) for n in range(1, 9)
    ]


def test_causes_that_differ_stay_apart():
    quotas = [b.quota({"pods": "0"}, namespace=name) for name in "xy"]
    given = [
        *apps("abc", nodeSelector={ARCH: "arm64"}),
        *apps("def", nodeSelector={b.ZONE: "z"}),
        *apps("ghi", priorityClassName="high"),
        *apps("jkl", priorityClassName="low"),
        *apps("mno", namespace="x"),
        *apps("pqr", namespace="y"),
    ]

    found = b.plan(*AMD64, *quotas, *given).findings

    assert ["".join(part.object[-1] for part in each.parts) for each in found] == [
        *("abc", "def", "ghi", "jkl", "mno", "pqr")
    ]


def test_idle_rules_join_the_pending_cause_that_they_repeat():
    typo = "topology.kubernetes.io/zon"
    given = [
        b.daemon_set(nodeSelector={typo: "a"}),
        b.deployment("soft", topologySpreadConstraints=[b.spread(typo, "soft", hard=False)]),
        b.deployment("hard", topologySpreadConstraints=[b.spread(typo, "hard")]),
        *apps("ab", nodeSelector={typo: "a"}),
    ]

    reply = b.plan(*NODES, *given, only=["rules", "fit"])

    (finding,) = reply.findings
    assert finding.message.startswith(f"No node has the label {typo} (nearest: {b.ZONE}).")
    assert [part.severity for part in finding.parts] == [*["error"] * 3, "warning", "note"]
    assert [each.status for each in reply.answers] == ["warn", "fail"]


def test_fix_corrects_every_part(tmp_path):
    path = tmp_path / "apps.json"
    path.write_text(b.as_json(*AMD64, *apps("abcd", nodeSelector={"kubernetes.io/arh": "amd64"})))

    reply = bayplan.fix(path, only=["pending"])

    assert ([each.finding.object[-1] for each in reply.fixed], reply.unfixed) == (list("abcd"), ())


def test_preemptions_are_one_warning_sized_by_their_victims():
    victims = [b.running(f"low-{n}", "n1", cpu=1) for n in range(4)]
    urgent = apps(replicas=1, cpu=1, priorityClassName="high")

    reply = b.plan(b.node("n1"), b.priority_class("high", 9), *victims, *urgent, only=["fit"])

    (finding,) = (each for each in reply.findings if each.code == "preempts")
    assert (finding.size, [part.size for part in finding.parts]) == (3, [1, 1, 1])


def test_pods_behind_an_unready_one_are_reported():
    db = b.dumped(b.stateful_set("db", 3))
    first = b.running("db-0", "a1", app="db", owner=db)
    first["status"]["conditions"][0]["status"] = "False"

    (finding,) = b.plan(*NODES, db, first, only=["fit"]).findings

    assert finding.message.startswith("2 of 3 pods are not created while db-0 is not Ready")


@pytest.mark.parametrize(
    ("given", "unchecked"),
    [
        (apps("a", nodeSelector={"disk": "ssd"}), ("deployment/default/a",)),
        (apps("a", affinity=b.away_from(b.term("a"))), ()),
        ([*NODES, b.service("web", "web", namespace="other")], ("service/other/web",)),
    ],
    ids=["a selector without nodes", "a rule by hostname", "a Service without its namespace"],
)
def test_rules_lists_what_it_could_not_check(given, unchecked):
    (found,) = b.plan(*given, only=["rules"]).answers

    assert (found.status, found.unchecked) == ("unknown" if unchecked else "ok", unchecked)


def test_one_misspelt_field_in_many_workloads_is_one_finding():
    (finding,) = b.plan(*apps("abcd", nodeSelectr={"disk": "ssd"}), *NODES, valid=False).findings

    assert (finding.code, [part.line for part in finding.parts]) == ("unknown-field", [1, 2, 3, 4])


def test_a_full_node_is_one_cause_whatever_size_of_surge_pod_it_turns_away():
    sizes = {"a": "400m", "b": "800m", "c": "1200m", "d": "1500m"}
    workloads = (b.deployment(name, 1, cpu=cpu) for name, cpu in sizes.items())

    [stuck] = b.plan(b.node("a1", cpu=4), *workloads, only=["rollout"]).findings

    assert (stuck.code, len(stuck.parts)) == ("rollout-stuck", 4)


def test_updates_that_end_skewed_for_one_reason_are_one_warning():
    rules = {name: [b.spread(b.ZONE, name)] for name in "abcd"}
    workloads = (b.deployment(name, 3, topologySpreadConstraints=r) for name, r in rules.items())

    [skew] = b.plan(*b.zoned("a1", "b1", "c1"), *workloads, only=["rollout"]).findings

    assert (skew.severity, skew.code, len(skew.parts)) == ("warning", "rollout-skew", 4)
