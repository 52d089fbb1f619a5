"""Which changes `fix` finds for other inputs than the cases, and which it must leave alone."""

import json

import pytest

import bayplan
from bayplan.remedies.workloads.spelling import correct_word
from tests import builders as b
from tests.cli.command import run
from tests.remedies.build import NODES, fix, offered, titles
from tests.traffic import build as t

ONE_TAINTED = [*b.zoned("a1", "a2"), b.node("b1", zone="b", taints=["edge=true:NoSchedule"])]
BY_ZONE = [b.spread(b.ZONE, "web")]
RACK = "placement/partition"
OLDER_AUTO = "topology-aware-hints: Auto"


def stuck(name):
    return b.deployment(name, 3, affinity=b.away_from(b.term(name)))


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("ngnix", "nginx"),
        ("genral", "general"),
        ("Web", "web"),
        ("web_api", "web-api"),
        ("us-west2a", "us-west-2a"),
        ("chekout-v2", "checkout-v2"),
        ("backand", "backend"),
    ],
)
def test_a_single_typo_is_corrected(word, meant):
    assert correct_word(word, [meant, "other"]) == meant


@pytest.mark.parametrize(
    ("word", "other"),
    [
        ("arm64", "amd64"),
        ("m5.xlarge", "m5.large"),
        ("m5a.large", "m5.large"),
        ("payments-ui", "payments-api"),
        ("frontend-v2", "frontend"),
        ("redis-cluster", "redis-master"),
        ("shop-api", "shop-app"),
        ("pool-a", "pool-b"),
        ("us-east-1a", "us-west-1a"),
        ("v1.12", "v11.2"),
        ("shard12", "shard21"),
    ],
)
def test_a_name_that_is_only_alike_is_not(word, other):
    assert correct_word(word, [other]) is None


@pytest.mark.parametrize(
    ("spec", "title"),
    [
        ({"affinity": b.on_nodes(b.node_term("pool", "In", "mian"))}, "main, in place of mian"),
        (
            {"topologySpreadConstraints": [b.spread(b.HOST, "copied-from-elsewhere", hard=False)]},
            f"a labelSelector for its own pods, on its rule over {b.HOST}",
        ),
        (
            {
                "topologySpreadConstraints": [
                    b.spread(b.HOST, "web", whenUnsatisfiable="DoNotShedule")
                ]
            },
            "whenUnsatisfiable: DoNotSchedule, in place of DoNotShedule",
        ),
    ],
)
def test_a_typo_in_a_rule_is_corrected(spec, title):
    nodes = b.zoned("a1", "b1", labels={"pool": "main"})

    assert titles(fix(*nodes, b.deployment("web", 2, **spec)))[0] == title


def test_a_mistyped_toleration_is_corrected():
    nodes = b.zoned("a1", "b1", taints=["dedicated=batch:NoSchedule"])
    web = b.deployment("web", 2, tolerations=[{"key": "dedicatd", "value": "batch"}])

    assert titles(fix(*nodes, web)) == ["key: dedicated in its toleration, in place of dedicatd"]


def test_an_anti_affinity_for_absent_pods_is_only_offered_its_own():
    reply = fix(*NODES, b.deployment("web", 2, affinity=b.away_from(b.term("database"))))

    assert not reply.fixed
    assert offered(reply) == [f"a labelSelector for its own pods, on its rule over {b.HOST}"]


@pytest.mark.parametrize(
    ("name", "selector", "label", "chosen"),
    [
        ("web", "wbe", "web", ["app=web in its selector, in place of app=wbe"]),
        ("web", "web", "wbe", ["app=web in its template's labels, in place of app=wbe"]),
        ("site", "web", "wbe", []),
    ],
)
def test_a_selector_and_labels_that_differ_follow_the_name(name, selector, label, chosen):
    web = b.deployment(name, labels={"app": label}, own={"selector": b.selecting(selector)})

    assert titles(fix(*NODES, web)) == chosen


@pytest.mark.parametrize(("containers", "moves"), [(["one"], True), (["one", "two"], False)])
def test_a_field_at_the_wrong_depth_moves_if_it_has_one_home(containers, moves):
    web = b.deployment(containers=list(map(b.container, containers)), imagePullPolicy="Always")

    expected = ["imagePullPolicy moved to spec.template.spec.containers[0].imagePullPolicy"]
    assert titles(fix(*NODES, web)) == expected * moves


def test_a_job_that_exists_gets_no_patch_that_the_api_server_would_refuse():
    job = b.job("web", own={"parallelism": 3}, topologySpreadConstraints=BY_ZONE)
    job["spec"]["template"]["metadata"] = {"labels": {"app": "web"}}

    written, dumped = fix(*ONE_TAINTED, job), fix(*ONE_TAINTED, b.dumped(job))

    assert "deleted and created again" in written.fixed[0].chosen.when_applied
    assert not dumped.patches
    assert "a Job that exists cannot take it" in dumped.unfixed[0].tried[0].failed_because


@pytest.mark.parametrize(
    ("build", "own", "effect"),
    [
        (b.deployment, {}, "in a rolling update"),
        (b.deployment, {"strategy": {"type": "Recreate"}}, "All of its pods stop"),
        (b.stateful_set, {}, "Delete its Pending pod"),
        (b.stateful_set, {"updateStrategy": {"type": "OnDelete"}}, "until they are deleted"),
    ],
)
def test_a_changed_template_says_what_becomes_of_the_running_pods(build, own, effect):
    web = build("web", 2, topologySpreadConstraints=BY_ZONE, own=own)

    reply = fix(*ONE_TAINTED, web, only="pending")

    assert effect in reply.fixed[0].chosen.when_applied
    assert any("the update that brings a change in" in each for each in reply.assumptions)


def test_a_changed_strategy_replaces_no_pod():
    assert fix(*NODES, stuck("web"), only="rollout-stuck").fixed[0].chosen.when_applied is None


@pytest.mark.parametrize(
    ("version", "keys", "settings", "title"),
    [
        ("1.23", [b.ZONE, "*"], {}, "no topologyKeys"),
        ("1.25", [b.ZONE, "*"], {}, f"{OLDER_AUTO}, in place of topologyKeys"),
        ("1.34", [b.HOST], {}, "trafficDistribution: PreferSameNode, in place of topologyKeys"),
        ("1.34", [b.HOST, "*"], {"trafficDistribution": "PreferClose"}, "no topologyKeys"),
    ],
)
def test_topology_keys_become_what_the_release_reads(version, keys, settings, title):
    nodes = b.zoned("a1", "a2", "b1", "b2", "c1", "c2")
    pods, service = t.pods_on("a1", "b1", "c1"), t.service(topologyKeys=keys, **settings)

    reply = fix(*nodes, *pods, service, version=version)

    assert (titles(reply), reply.unfixed) == ([title], ())


def test_an_annotation_that_is_too_new_becomes_the_older_one():
    reply = fix(*NODES, b.deployment("web", 6), t.service(t.AUTO), version="1.25")

    assert titles(reply) == [OLDER_AUTO]
    assert json.loads(reply.patches[0].patch)["metadata"]["annotations"] == {
        "service.kubernetes.io/topology-aware-hints": "Auto",
        "service.kubernetes.io/topology-mode": None,
    }


@pytest.mark.parametrize(
    ("scaling", "title"),
    [
        ([], "replicas: 6 for deployment/default/web"),
        ([t.autoscaler(4, 7)], "minReplicas: 6 for horizontalpodautoscaler/default/web"),
    ],
)
def test_more_replicas_are_offered_for_hints(scaling, title):
    web = b.deployment("web", None if scaling else 4)

    reply = fix(*NODES, web, t.service(t.AUTO), *scaling, version="1.29")

    assert offered(reply) == [title]


def test_only_refuses_a_name_that_the_input_lacks():
    with pytest.raises(bayplan.UsageError, match="Did you mean deployment/default/shop"):
        fix(*NODES, stuck("shop"), only="deploy/shpo")


def test_only_does_not_hide_the_other_faults():
    result = run(
        "fix", "-", "--only", "deploy/api", stdin=[*NODES, stuck("web"), b.deployment("api")]
    )

    assert result.stdout.startswith("No change to propose: 2 findings left, 2 not tried")
    assert "Outside --only: rollout-stuck deployment/default/web" in result.stdout


def test_a_note_is_tried_when_its_code_is_named():
    edge = b.node("edge", zone="a", taints=["edge=true:NoSchedule"])
    manifests = (*NODES, edge, b.daemon_set("web"), t.service(internalTrafficPolicy="Local"))

    unasked, asked = fix(*manifests), fix(*manifests, only="traffic-dropped", allow_weaker=True)

    assert unasked.fixed == unasked.unfixed == ()
    assert [(f.severity, f.code) for f in unasked.not_tried] == [("note", "traffic-dropped")]
    assert titles(asked) == ["trafficDistribution: PreferSameNode"]


def test_replicas_that_run_in_one_rack_are_spread_over_racks():
    nodes = [b.node(f"n{n}", zone="a", labels={RACK: str(n % 3 + 1)}) for n in range(6)]
    db = b.stateful_set("db", 2)
    pods = (b.running(f"db-{n}", on, owner=db, app="db") for n, on in enumerate(("n0", "n3")))

    reply = fix(*nodes, b.dumped(db), *pods)

    assert titles(reply) == [f"a hard spread over {RACK}, with maxSkew: 1"]


def test_running_pods_whose_rule_has_a_key_that_no_node_has():
    db = b.stateful_set(
        "db", 2, topologySpreadConstraints=[b.spread(key, "db") for key in (b.HOST, RACK)]
    )
    pods = (b.running(f"db-{n}", on, owner=db, app="db") for n, on in enumerate(("a1", "b1")))

    reply = fix(*NODES, b.dumped(db), *pods)

    assert "rollout-stuck" in {each.finding.code for each in reply.unfixed}


def test_among_many_findings_what_cannot_be_chosen_is_named_and_not_checked():
    manifests = (*NODES, *(stuck(f"web{n}") for n in range(7)))

    every, one = fix(*manifests), fix(*manifests, only="deploy/web0")

    (title,) = offered(one)
    assert (len(every.fixed), offered(every)) == (7, [])
    assert [each.unchecked for each in every.unfixed] == [(title,)] * 7


def test_nodes_that_are_needed_anyway_spare_a_change_of_strategy():
    group = b.config({"name": "main", "count": 3, "instanceType": "m5.large"})

    (treatment,) = fix(group, stuck("web")).fixed

    assert treatment.chosen.added_nodes == 2
    assert [each.code for each in treatment.also_cures] == ["rollout-stuck"]


def test_a_misplaced_field_moves_although_that_reveals_an_idle_rule():
    term = {"labelSelector": b.selecting("web")}
    affinity = {"podAntiAffinity": {b.REQUIRED: [term], "topologyKey": "example.com/rack"}}

    reply = fix(*NODES, b.deployment("web", 2, affinity=affinity))

    assert titles(reply)[0].startswith("topologyKey moved to")
    assert "invalid" in {each.code for each in reply.fixed[0].also_cures}


@pytest.mark.parametrize(
    ("fields", "title"),
    [
        ({"minAvailable": 1, "maxUnavailable": 1}, "maxUnavailable: 1 alone, without minAvailable"),
        ({"minAvailable": 2, "maxUnavailable": 0}, "minAvailable: 2 alone, without maxUnavailable"),
    ],
)
def test_a_budget_with_both_fields_keeps_one_that_lets_nodes_drain(fields, title):
    reply = fix(*NODES, b.deployment("web", 3), b.budget("web", "web", **fields))

    assert (titles(reply), reply.unfixed) == ([title], ())


def test_the_same_typo_in_two_containers_takes_two_changes():
    containers = [b.container(name, imagePullPolicy="Alwyas") for name in ("app", "proxy")]

    reply = fix(*NODES, b.deployment("web", 3, containers=containers))

    assert reply.unfixed == ()
    assert reply.patches[0].patch.count("Always") == 2
