"""`bayplan diff`: what it says of a change, and that it says nothing of chance."""

import json
import random
import subprocess

import pytest

import bayplan
from bench.realistic_dump import dump_text
from tests import builders as b
from tests.cli.command import run
from tests.rollouts.build import hpa

APPS = {"name": "apps", "count": 3, "instanceType": "m5.xlarge"}
POOL = b.manifest(
    "NodePool",
    "pool",
    spec={
        "template": {
            "spec": {
                "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "a"},
                "requirements": [
                    {
                        "key": "node.kubernetes.io/instance-type",
                        "operator": "In",
                        "values": ["m5.xlarge"],
                    }
                ],
            }
        }
    },
)


def text(*manifests, name="input"):
    return bayplan.InputText(name, b.as_json(*manifests).encode())


def diff(before, after, under=(), **options):
    shared = [text(*under, name="dump")] if under else []
    return bayplan.diff([*shared, text(*after)], base=[*shared, text(*before)], **options)


def subjects(findings):
    return {part.subject for each in findings for part in each.unfolded}


def changes(reply):
    return {
        w.name.rpartition("/")[2]: (w.change, w.replicas.before, w.replicas.after)
        for w in reply.workloads
    }


def test_it_states_what_is_removed_added_and_scaled():
    cluster = b.config(APPS | {"instanceType": "m5.4xlarge"})
    before = [
        cluster,
        b.deployment("web", 3, cpu=1),
        b.deployment("search", 3, cpu=1),
        b.deployment("same"),
    ]
    after = [
        cluster,
        b.deployment("web", 30, cpu=1),
        b.deployment("new", 2, cpu=1),
        b.deployment("same"),
    ]

    reply = diff(before, after, only="fit")

    assert changes(reply) == {
        "web": ("changed", 3, 30),
        "search": ("removed", 3, 0),
        "new": ("added", 0, 2),
    }
    assert reply.totals.pods.after - reply.totals.pods.before == 26
    assert reply.totals.cpu.after - reply.totals.cpu.before == 26_000
    assert reply.totals.free_cpu.before - reply.totals.free_cpu.after == 26_000
    assert reply.totals.hourly.before == reply.totals.hourly.after == pytest.approx(3 * 0.768)


def test_more_pending_pods_are_worse_and_fewer_are_not():
    def cluster(replicas):
        return [b.node("a1"), b.deployment("web", replicas, cpu=1)]

    worse, better, cured = (diff(cluster(6), cluster(n), only="fit") for n in (8, 5, 4))

    assert (
        subjects(worse.findings) == subjects(worse.worsened) == {"pending deployment/default/web"}
    )
    assert (better.findings, better.resolved, len(better.known)) == ((), (), 1)
    assert subjects(cured.resolved) == {"pending deployment/default/web"}


def test_running_pods_keep_their_room_from_a_workload_that_comes_first_in_the_files():
    old = b.deployment("old", 4, cpu=1)

    reply = diff(
        [b.node("a1"), old], [b.node("a1"), b.deployment("new", 1, cpu=1), old], only="fit"
    )

    assert subjects(reply.findings) == {"pending deployment/default/new"}


def test_either_of_two_workloads_that_race_for_room_may_stay_pending():
    before, after = (
        [b.node("a1"), *(b.deployment(name, n, cpu=1) for name in "xy")] for n in (1, 3)
    )

    reply = diff(before, after, only="fit")

    assert [(each.severity, each.subject) for each in reply.findings] == [
        ("error", "pending deployment/default/y"),
        ("warning", "pending deployment/default/x"),
    ]


def test_a_change_of_an_environment_variable_is_rolled_out_and_its_value_is_not_shown():
    def cluster(value):
        container = b.container(cpu=2, env=[{"name": "KEY", "value": value}])
        return [b.node("a1"), b.deployment("web", 2, containers=[container])]

    reply = diff(cluster("first-secret"), cluster("second-secret"), only="fit")

    assert changes(reply) == {"web": ("changed", 2, 2)}
    assert subjects(reply.findings) == {"pending deployment/default/web"}
    assert "-secret" not in bayplan.render(reply, "json")


def test_a_default_that_is_written_out_is_no_change():
    before, after = b.deployment(cpu=1), b.deployment(cpu="1000m", dnsPolicy="ClusterFirst")

    assert diff([b.node("a1"), before], [b.node("a1"), after], only="fit").workloads == ()


def test_a_workload_that_leaves_the_files_is_deleted_from_a_dump_under_both():
    web, other = b.deployment("web", 1, cpu=3), b.deployment("other", 1, cpu=3)
    owner = b.dumped(b.workload("ReplicaSet", "web-1", 1, labels={"app": "web"}, cpu=3))
    owner["metadata"]["ownerReferences"] = [b.reference_to(web)]
    dump = [
        b.node("a1"),
        b.dumped(web),
        owner,
        b.running("web-1-a", "a1", owner=owner, app="web", cpu=3),
    ]

    reply = diff([web], [other], under=dump, only="fit")

    assert changes(reply) == {"web": ("removed", 1, 0), "other": ("added", 0, 1)}
    assert reply.findings == ()


@pytest.mark.parametrize(
    "after",
    [
        b.deployment("web", 2, labels={"app": "renamed"}),
        b.deployment("web", 2, cpu=2, limits={"cpu": 1}),
    ],
    ids=["selector", "invalid"],
)
def test_a_rejected_change_is_an_error_and_leaves_the_old_pods_running(after):
    reply = diff([b.node("a1"), b.deployment("web", 2)], [b.node("a1"), after], only="fit")

    assert subjects(reply.findings) == {"invalid deployment/default/web"}
    assert reply.totals.pods.after == 2


def test_a_volume_stays_in_the_zone_where_the_base_made_it():
    rest = [b.storage_class(), b.stateful_set(storage="gp3")]
    group = APPS | {"count": 1, "zones": ["us-east-1a"]}

    reply = diff(
        [b.config(group), *rest], [b.config(group | {"zones": ["us-east-1b"]}), *rest], only="fit"
    )

    assert subjects(reply.findings) == {"pending statefulset/default/db"}
    assert reply.node_groups[0].details == ("zones from us-east-1a to us-east-1b",)


@pytest.mark.parametrize(
    ("before", "after", "nodes"), [(3, 9, (1, 3)), (9, 0, (3, 0)), (9, 9, (3, 3))]
)
def test_launched_nodes_come_and_go_with_their_cost(before, after, nodes):
    reply = diff(*([POOL, b.deployment("web", n, cpu=1)] for n in (before, after)), only="fit")

    assert (reply.totals.nodes.before, reply.totals.nodes.after) == nodes
    assert reply.totals.hourly.after == pytest.approx(0.192 * nodes[1])


def test_without_a_base_it_compares_the_what_if_options():
    objects = [
        b.config(APPS),
        b.deployment("web", 3, cpu=1, nodeSelector={"kubernetes.io/arch": "amd64"}),
    ]

    result = run(
        "diff",
        "-",
        "--set-group",
        "apps=2:m7g.xlarge",
        "--only",
        "fit",
        "-o",
        "json",
        stdin=objects,
    )

    reply = json.loads(result.stdout)
    assert (result.exit_code, reply["totals"]["nodes"]) == (1, {"before": 3, "after": 2})
    assert "type from m5.xlarge to m7g.xlarge" in reply["node_groups"][0]["details"]
    assert any("image" in each and "arm64" in each for each in reply["assumptions"])


def test_with_nothing_to_compare_it_is_a_usage_error():
    result = run("diff", "-", stdin=[b.node("a1"), b.deployment()])

    assert (result.exit_code, "--base-ref" in result.stderr) == (2, True)


def test_a_base_that_cannot_be_read_is_an_error(tmp_path):
    with pytest.raises(bayplan.InputError, match="in the base"):
        bayplan.diff(text(b.node("a1")), base=tmp_path / "absent.yaml")


def test_a_base_of_manifests_alone_runs_on_the_nodes_of_the_other_paths():
    paths = [text(b.node("a1"), name="nodes"), text(b.deployment("web", 2))]

    reply = bayplan.diff(paths, base=text(b.deployment("web", 1)), only="fit")

    assert (reply.totals.pods.before, reply.totals.pods.after, reply.complete) == (1, 2, True)


def test_the_comment_leads_with_the_change_and_leaves_old_findings_out():
    stuck = b.deployment("stuck", cpu=99)
    reply = diff(
        [b.config(APPS), stuck],
        [b.config(APPS | {"count": 4}), stuck, b.deployment("web")],
        only="fit",
    )

    comment = bayplan.render(reply, "markdown")

    assert comment.startswith(
        "### ✅ bayplan diff: Adds 1 workload, adds 1 node and costs 140 USD a month more"
    )
    assert "| Nodes | 3 | 4 | +1 |" in comment
    assert "default/stuck" not in comment


def random_cluster(chooser):
    nodes = chooser.choice([[b.config(APPS)], [POOL], b.zoned("a1", "a2", "b1")])
    objects = [*nodes, b.storage_class(), b.daemon_set(cpu="100m"), b.quota({"pods": "30"})]
    for number in range(4):
        name, cpu = f"app-{number}", chooser.choice(["250m", "1", "2"])
        rules = {"topologySpreadConstraints": [b.spread(b.ZONE, name, hard=chooser.random() < 0.5)]}
        make = chooser.choice(
            [b.deployment, lambda *a, **k: b.stateful_set(*a, storage="gp3", **k)]
        )
        objects += [make(name, chooser.randint(1, 4), cpu=cpu, **rules), b.service(name, name)]
        objects.append(b.budget(name, name, maxUnavailable=1))
    return objects


@pytest.mark.parametrize("seed", range(8))
def test_an_input_against_itself_differs_in_nothing_and_has_the_totals_of_its_plan(seed):
    objects = random_cluster(random.Random(seed))

    reply = diff(objects, objects, seed=seed, runs=2)

    plan = bayplan.plan(b.load(*objects), only=["fit", "addresses"], seed=seed).after_launches()
    assert reply.workloads + reply.node_groups + reply.objects == ()
    assert reply.findings + reply.resolved == ()
    assert all(
        each["before"] == each["after"]
        for each in json.loads(bayplan.render(reply, "json"))["totals"].values()
    )
    assert reply.totals.nodes.after == len(plan.nodes)
    assert reply.totals.pods.after == sum(each.placed for each in plan.workloads)
    assert (reply.totals.addresses.after or 0) == sum(each.wanted for each in plan.subnets)


def test_it_gives_the_values_of_namespaces_quotas_and_selectors():
    def cluster(value, pods):
        return [
            b.node("a1", labels={"tier": value}),
            {
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": {"name": "default", "labels": {"team": value}},
            },
            b.quota({"pods": pods}),
            b.deployment("web", nodeSelector={"tier": value}),
        ]

    reply = diff(cluster("a", "9"), cluster("b", "5"), only="fit")

    assert {text for each in (*reply.workloads, *reply.objects) for text in each.details} == {
        "nodeSelector tier from a to b",
        "label team from a to b",
        "pods from 9 to 5",
    }


def claim(size="2Gi", **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "gp3"} | spec
    return b.manifest(
        "PersistentVolumeClaim", "data", spec=spec | {"resources": {"requests": {"storage": size}}}
    )


def priority(value):
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": "high"},
        "value": value,
    }


def parallel(stateful_set):
    return stateful_set | {"spec": stateful_set["spec"] | {"podManagementPolicy": "Parallel"}}


@pytest.mark.parametrize(
    ("before", "after", "errors"),
    [
        (claim(), claim("1Gi"), 1),
        (claim(), claim("3Gi"), 0),
        (claim(), claim(storageClassName="io2"), 1),
        (priority(1), priority(2), 1),
        (b.stateful_set(), parallel(b.stateful_set()), 1),
    ],
)
def test_a_field_that_cannot_be_changed_is_an_error_and_the_change_is_stated(before, after, errors):
    reply = diff([b.node("a1"), before], [b.node("a1"), after], only="fit")

    assert [each.code for each in reply.findings] == ["invalid"] * errors
    assert [each.change for each in (*reply.workloads, *reply.objects)] == ["changed"]


def test_a_priority_class_that_leaves_the_files_is_deleted_from_a_dump_under_both():
    before, after = (b.deployment("web", n, priorityClassName="high") for n in (1, 2))

    reply = diff([priority(1), before], [after], [b.node("a1"), b.dumped(priority(1))], only="fit")

    assert [(each.name, each.change) for each in reply.objects] == [
        ("priorityclass/high", "removed")
    ]
    assert reply.totals.pending.after == 1


@pytest.mark.parametrize(
    ("after", "severity"),
    [
        ([b.deployment("web"), b.service("web", "typo")], "error"),
        ([b.deployment("other"), b.service("web", "web")], "warning"),
    ],
)
def test_a_service_that_loses_its_pods_is_more_than_a_note(after, severity):
    before = [b.node("a1"), b.deployment("web"), b.service("web", "web")]

    reply = diff(before, [b.node("a1"), *after], only="rules")

    assert [(f.severity, f.object) for f in reply.findings] == [(severity, "service/default/web")]


def test_pods_that_replace_those_of_lost_nodes_get_names_of_their_own():
    rest = [b.deployment("web", 6, cpu="100m"), b.service("web", "web")]

    reply = diff(
        [*b.zoned("a1", "b1", "c1"), *rest], [*b.zoned("a1", "b1"), *rest], only="traffic", runs=1
    )

    assert reply.findings == ()


def test_dumped_nodes_that_a_changed_node_pool_no_longer_allows_are_replaced():
    labels = {"karpenter.sh/nodepool": "pool", "node.kubernetes.io/instance-type": "m5.xlarge"}
    dump = [b.dumped(b.node("a1", labels=labels | {"kubernetes.io/arch": "amd64"}))]
    moved, web = (
        json.loads(json.dumps(POOL).replace("m5.xlarge", "m7g.xlarge")),
        b.deployment("web", cpu=1),
    )

    reply = diff([POOL, web], [moved, web], under=dump, only="fit")

    assert reply.totals.hourly.after < reply.totals.hourly.before
    assert reply.node_groups[0].details == (
        "node.kubernetes.io/instance-type from m5.xlarge to m7g.xlarge",
        "images must exist for arm64 (not checked)",
    )


@pytest.mark.parametrize(
    ("change", "found"), [({"instanceType": "m6i.xlarge"}, 1), ({"count": 4}, 0)]
)
def test_a_budget_that_blocks_drains_counts_once_its_nodes_are_replaced(change, found):
    rest = [b.deployment("web", 2), b.budget("web", "web", maxUnavailable=0)]

    reply = diff([b.config(APPS), *rest], [b.config(APPS | change), *rest], only="drain")

    assert [each.code for each in reply.findings] == ["drain-blocked"] * found


def test_a_finding_that_is_no_longer_checked_is_not_resolved():
    before, after = ([*b.zoned("a1", "b1"), b.deployment("web", n, cpu=3)] for n in (2, 3))

    reply = diff(before, after, only=["fit", "outage"])

    assert subjects(diff(before, before, only="outage").known) == {
        "no-recovery deployment/default/web"
    }
    assert reply.resolved == ()


def test_added_nodes_without_a_price_do_not_cost_the_same():
    reply = diff([b.config(APPS)], [b.config(APPS), b.node("a1")], only="fit")

    assert (reply.totals.hourly.before, reply.totals.hourly.after) == (pytest.approx(0.576), None)


def test_free_addresses_count_the_same_subnets_on_both_sides():
    subnets = [{"cidr": f"10.0.{n}.0/24", "zone": f"us-east-1{z}"} for n, z in enumerate("abc")]

    totals = diff(
        *([b.config(APPS | {"count": n}, subnets=subnets)] for n in (2, 3)), only="addresses"
    ).totals

    used, free = totals.addresses, totals.free_addresses
    assert free.before - free.after == used.after - used.before > 0


def test_taking_the_room_of_another_update_is_found_and_giving_it_back_resolves_it():
    roomy, full = (
        [b.node("a1"), b.deployment("web", 1, cpu=2), b.deployment("filler", n, cpu=1)]
        for n in (0, 1)
    )

    taken, same, freed = (
        diff(*sides, only="rollout", runs=2)
        for sides in ((roomy, full), (full, full), (full, roomy))
    )

    assert (
        subjects(taken.findings)
        == subjects(same.known)
        == subjects(freed.resolved)
        == {"rollout-stuck deployment/default/web"}
    )


def test_a_path_that_git_has_under_another_name_is_compared_with_that(tmp_path, monkeypatch):
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *arguments], check=True)

    def write(path, *objects):
        (tmp_path / path).write_text(
            json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent=1)
        )

    monkeypatch.chdir(tmp_path)
    (tmp_path / "apps").mkdir()
    write("nodes.json", b.node("a1"))
    write("apps/web.json", b.deployment("web", 1))
    write("apps/old.json", b.deployment("old", 1))
    for command in (
        "init -q",
        "add .",
        "commit -qm base",
        "mv apps shop",
        "mv nodes.json n.json",
        "rm -qf shop/old.json",
    ):
        git(*command.split())
    write("shop/web.json", b.deployment("web", 2))

    reply = bayplan.diff(["n.json", "shop"], base_ref="HEAD", only="fit")

    assert changes(reply) == {"web": ("changed", 1, 2), "old": ("removed", 1, 0)}
    assert reply.totals.nodes.before == 1


@pytest.mark.parametrize(("replicas", "blamed"), [(2, False), (12, True)])
def test_an_old_shortage_at_maximum_is_blamed_on_a_change_only_if_it_grows_much(replicas, blamed):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    hpa = b.manifest(
        "HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": target, "maxReplicas": 40}
    )
    rest = [b.node("a1"), b.deployment("web", 1, cpu="200m"), hpa]

    reply = diff(*([*rest, b.deployment("api", n, cpu="200m")] for n in (1, replicas)), only="fit")

    assert subjects(reply.findings) == ({"pending deployment/default/web"} if blamed else set())


def test_what_a_base_without_nodes_could_not_check_is_not_known():
    web = b.deployment("web", 1, cpu=3)

    reply = diff([web], [b.node("a1", cpu=4), web])

    assert "rollout-stuck deployment/default/web" in subjects(reply.findings)


def test_a_change_without_the_nodes_of_its_base_is_refused():
    with pytest.raises(bayplan.UsageError, match="the base has nodes and the change has none"):
        diff([b.node("a1"), b.deployment("web", 1)], [b.deployment("web", 2)])


def test_one_more_pod_does_not_worsen_a_subnet_that_holds_no_more_now():
    """At maximum size the pods land elsewhere by chance, and private-b is then shorter."""
    dump = bayplan.InputText("dump", dump_text(25, 2).encode())

    reply = bayplan.diff(dump, scale="deployment/team-3/svc-13=3", only="addresses")

    assert reply.totals.addresses.before == reply.totals.addresses.after
    assert (reply.findings, "subnet-exhausted subnet/private-b" in subjects(reply.known)) == (
        (),
        True,
    )
    assert any("no more than chance" in each for each in reply.assumptions)


def test_a_tight_subnet_that_the_change_exhausts_at_maximum_size_is_new():
    a, z = "us-west-2a", "us-west-2b"
    groups = [
        {"name": name, "instanceType": "m5.xlarge", "count": count, "zones": [zone]}
        for name, count, zone in (("a", 3, a), ("b", 4, z))
    ]
    subnets = [
        {"name": "big", "cidr": "10.0.0.0/20", "zone": a},
        {"name": "small", "cidr": "10.1.0.0/25", "zone": z},
    ]

    def pinned(name, replicas, zone):
        return b.deployment(name, replicas, cpu="10m", nodeSelector={b.ZONE: zone})

    rest = [b.config(*groups, subnets=subnets), pinned("other", 4, z), hpa("web", 2, 80)]

    reply = diff([*rest, pinned("web", 2, a)], [*rest, pinned("web", 2, z)], only="addresses")

    assert subjects(reply.findings) == {"subnet-exhausted subnet/small"}
