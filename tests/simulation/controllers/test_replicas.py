import pytest

from tests import builders as b
from tests.replies import codes, node_by_pod, planned

NODES = b.zoned("a1", "b1", "c1")
CRON_JOB = b.manifest(
    "CronJob",
    "web",
    spec={"schedule": "@daily", "jobTemplate": {"spec": b.job(own={"parallelism": 2})["spec"]}},
)


def live(*nodes, replicas=None, each=None, **spec):
    """A dump of the Deployment `web`, with a pod on each of the nodes and the youngest last."""
    web = b.dumped(b.deployment("web", replicas or len(nodes), **spec))
    labels = {"app": "web", "pod-template-hash": "abc"}
    owner = b.dumped(b.workload("ReplicaSet", "web-abc", len(nodes), labels=labels, **spec))
    owner["metadata"]["ownerReferences"] = [b.reference_to(web)]
    common = {"owner": owner, "labels": labels, **spec}
    pods = [
        b.running(f"web-{n}", name, day=n + 1, **common, **(each or {}).get(n, {}))
        for n, name in enumerate(nodes)
    ]
    return [web, owner, *pods]


@pytest.mark.parametrize(
    ("workload", "pods"),
    [
        (b.deployment("web", None), 1),
        (b.deployment("web", 0), 0),
        (b.workload("ReplicaSet", "web", 4), 4),
        (b.job("web", own={"parallelism": 5, "completions": 3}), 3),
        (b.job("web", own={"suspend": True}), 0),
        (CRON_JOB, 2),
        (b.pod("web"), 1),
    ],
)
def test_how_many_pods_a_workload_runs_at_once(workload, pods):
    web = planned(b.plan(*NODES, workload), "web")

    assert (web.replicas, web.placed) == (pods, pods)


def test_a_deployment_spreads_over_zones_by_default():
    assert planned(b.plan(*NODES, b.deployment("web", 6)), "web").zones == {"a": 2, "b": 2, "c": 2}


def test_running_pods_stay_where_they_are_even_when_the_manifest_is_applied_again():
    reply = b.plan(*NODES, *live("a1", "a1", cpu=3), b.deployment("web", 2, cpu=3))

    assert node_by_pod(reply) == {"web-0": "a1", "web-1": "a1"}


def test_a_scale_out_adds_only_the_difference():
    reply = b.plan(*NODES, *live("a1", "a1"), b.deployment("web", 4))

    assert planned(reply, "web").nodes == {"a1": 2, "b1": 1, "c1": 1}


NOT_READY = {"conditions": [{"type": "Ready", "status": "False"}]}
CHEAP = {"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-1"}}}


@pytest.mark.parametrize(
    ("replicas", "each", "kept"),
    [
        pytest.param(2, {}, ["web-0", "web-2"], id="the younger on the fuller node"),
        pytest.param(1, {}, ["web-2"], id="ranked once, so the fuller node is emptied"),
        pytest.param(2, {2: CHEAP}, ["web-0", "web-1"], id="a lower deletion cost"),
    ],
)
def test_which_pods_a_scale_in_removes(replicas, each, kept):
    reply = b.plan(*NODES, *live("a1", "a1", "b1", each=each), b.deployment("web", replicas))

    assert sorted(node_by_pod(reply)) == kept


def test_a_pod_that_is_not_ready_goes_before_any_other():
    dump = live("a1", "a1", "b1", each={0: CHEAP})
    dump[-1]["status"] |= NOT_READY

    assert sorted(node_by_pod(b.plan(*NODES, *dump, b.deployment("web", 2)))) == ["web-0", "web-1"]


def test_a_changed_template_replaces_the_old_pods():
    reply = b.plan(*NODES, *live("a1", "a1", "a1", cpu=1), b.deployment("web", 3, cpu=3))

    assert [node.requested["cpu"] for node in reply.nodes] == [3000, 3000, 3000]
    assert any("update of deployment/default/web" in each for each in reply.assumptions)


def test_a_terminating_pod_is_replaced_and_still_holds_its_room():
    reply = b.plan(*NODES[:2], *live("a1", cpu=3, each={0: {"terminating": True}}))

    assert planned(reply, "web").nodes == {"b1": 1}
    assert [node.requested["cpu"] for node in reply.nodes] == [3000, 3000]


def test_a_replacement_that_waits_only_for_the_old_pod_is_a_warning():
    reply = b.plan(NODES[0], *live("a1", cpu=3, each={0: {"terminating": True}}))

    assert codes(reply) == [("warning", "pending")]
    assert reply.findings[0].message.endswith("There is room once the terminating pods are gone.")


def test_a_job_can_be_selected_by_the_labels_that_its_controller_adds():
    own = b.term(None, labelSelector={"matchLabels": {"batch.kubernetes.io/job-name": "batch"}})

    reply = b.plan(*NODES, b.job(own={"parallelism": 4}, affinity=b.away_from(own)))

    assert (planned(reply, "batch").placed, planned(reply, "batch").pending) == (3, 1)
