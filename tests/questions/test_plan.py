import pytest

import bayplan
from tests import builders as b
from tests.replies import codes, planned

GI = 2**30
NODES = b.zoned("a1", "a2", "b1")
TOO_BIG = b.deployment("big", cpu=9)
IDLE = b.deployment("idle", affinity=b.away_from(b.term("nobody")))
INVALID = b.deployment("broken", -1)


def statuses(reply):
    return {answer.question: answer.status for answer in reply.answers}


def test_use_is_summed_by_node_and_by_zone():
    reply = b.plan(*NODES, b.daemon_set(cpu="500m"), b.running("old", "a2", memory="12Gi"))

    assert reply.nodes[1].requested == {"cpu": 500, "memory": 12 * GI, "pods": 2}
    assert [(z.name, z.nodes, z.requested["cpu"], z.allocatable["cpu"]) for z in reply.zones] == [
        ("a", 2, 1000, 8000),
        ("b", 1, 500, 4000),
    ]
    assert reply.answers[1].summary == "4 of 4 pods placed; fullest node 75% memory"


def test_a_listed_pod_has_its_node_zone_and_rack():
    racked = b.node(
        "a1", zone="a", labels={"placement/group-name": "g", "placement/partition": "2"}
    )

    (listed,) = b.plan(racked, b.pod()).pods

    assert (listed.pod, listed.node, listed.zone, listed.rack) == (
        "pod/default/new",
        "a1",
        "a",
        "g/a/2",
    )


def test_findings_come_worst_first_with_their_object_file_and_line():
    reply = b.plan(*NODES, b.service("lonely", "nobody"), IDLE, TOO_BIG)

    assert [(f.severity, f.object, f.file, f.line) for f in reply.findings] == [
        ("error", "deployment/default/big", "<stdin>", 6),
        ("warning", "deployment/default/idle", "<stdin>", 5),
        ("note", "service/default/lonely", "<stdin>", 4),
    ]
    assert statuses(reply).items() >= {("rules", "warn"), ("fit", "fail")}
    assert reply.complete


@pytest.mark.parametrize(
    ("replicas", "start"),
    [(4, "1 of 4 pods stays Pending."), (1003, "1,000 of 1,003 pods stay Pending.")],
)
def test_one_cause_gives_one_finding(replicas, start):
    (finding,) = b.plan(*NODES, b.deployment("web", replicas, cpu=4)).findings

    assert finding.message.startswith(start)


def test_a_stateful_set_says_how_many_are_held_back():
    (finding,) = b.plan(*NODES, b.stateful_set("db", 6, cpu=4)).findings

    assert finding.message.startswith("1 of 6 pods stays Pending, which holds back 2 more.")


def test_an_invalid_object_is_left_out_and_the_rest_is_planned():
    reply = b.plan(*NODES, INVALID, b.deployment(), valid=False)

    assert codes(reply) == [("error", "invalid")]
    assert [(each.name, each.placed) for each in reply.workloads] == [("deployment/default/web", 1)]
    assert statuses(reply)["rules"] == "fail"


@pytest.mark.parametrize(
    ("only", "found"), [("fit", ("error", "pending")), (["rules"], ("warning", "idle-rule"))]
)
def test_only_the_named_questions_are_asked(only, found):
    reply = b.plan(*NODES, IDLE, TOO_BIG, only=only)

    assert (len(reply.answers), codes(reply)) == (1, [found])


def test_what_the_plan_leaves_out_is_reported_whatever_is_asked():
    assert codes(b.plan(*NODES, INVALID, only="fit", valid=False)) == [("error", "invalid")]


@pytest.mark.parametrize("only", [["fit", "speed"], []])
def test_an_unknown_question_is_a_usage_error(only):
    with pytest.raises(bayplan.UsageError, match="the questions are rules"):
        b.plan(*NODES, only=only)


CLAIMING = b.deployment(resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpu"}])


@pytest.mark.parametrize("only", [None, "rules"])
@pytest.mark.parametrize(
    "objects",
    [[b.deployment()], [*NODES, b.deployment(schedulerName="volcano")], [*NODES, CLAIMING]],
    ids=["no nodes", "another scheduler", "dynamic resources"],
)
def test_pods_that_are_not_modelled_make_the_plan_incomplete(objects, only):
    reply = b.plan(*objects, only=only)

    assert (reply.complete, codes(reply)) == (False, [("warning", "not-modelled")])
    assert statuses(reply).get("fit") != "ok"


def test_a_gated_pod_is_only_a_warning():
    reply = b.plan(*NODES, b.deployment(schedulingGates=[{"name": "example.com/quota"}]))

    assert (reply.complete, codes(reply)) == (True, [("warning", "pending")])
    assert "example.com/quota" in reply.findings[0].message


def test_an_assumed_add_on_raises_no_finding_but_takes_room():
    reply = b.plan(b.deployment("web", 28), nodes="1:m5.large")

    assert planned(reply, "web").placed == 29 - 2
    assert [each.object for each in reply.findings] == ["deployment/default/web"]


@pytest.mark.parametrize(
    ("options", "words", "assumed"),
    [
        ({"version": "1.27"}, "1.27 is scheduled as 1.29", True),
        ({"version": "1.40"}, "1.40 is scheduled as 1.36", True),
        ({"version": "1.30.3"}, "is scheduled as", False),
        ({"nodes": "98:cpu=1,memory=1Gi"}, "Every node is scored", True),
        ({"nodes": "97:cpu=1,memory=1Gi"}, "Every node is scored", False),
    ],
)
def test_an_assumption_is_listed_only_where_it_applies(options, words, assumed):
    assert any(words in each for each in b.plan(*NODES, **options).assumptions) is assumed
