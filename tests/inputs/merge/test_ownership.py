import pytest

from bayplan.model.selectors import LabelSelector
from tests.inputs.merge.build import (
    dumped,
    job,
    node,
    owned_by,
    pod,
    replica,
    replica_set,
    running,
    template,
    thing,
    without,
    workload,
)
from tests.inputs.results import assumed, findings, ids

WEB = "deployment/default/web"
COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}


@pytest.mark.parametrize("dump", [running(), without("ReplicaSet", running()), running()[::-1]])
def test_pods_belong_to_their_deployment_with_or_without_its_replica_set(load, dump):
    cluster = load(dump)
    (web,) = cluster.workloads
    assert (web.id, web.replicas, web.revision, web.template_changed) == (WEB, 2, "aaa", False)
    selector = LabelSelector.of({"app": "web", "pod-template-hash": "aaa"})
    assert [(p.workload, p.controller_selector) for p in cluster.pods] == [(WEB, selector)] * 2
    assert cluster.pods[0].template is cluster.pods[1].template
    assert cluster.findings == cluster.assumptions == ()


@pytest.mark.parametrize(
    ("labels", "workload_id"),
    [
        ({"app": "web"}, WEB),
        ({"app": "other"}, None),
        ({"app": "web", "pod-template-hash": "another"}, None),
    ],
)
def test_a_pod_without_the_hash_belongs_to_the_namesake_that_selects_it(load, labels, workload_id):
    written = pod(owner=owned_by("ReplicaSet", "web-aaa"), labels=labels, nodeName="n1")
    assert [p.workload for p in load([node(), workload(), written]).pods] == [workload_id]


def test_overlapping_dumps_count_nothing_twice(load):
    cluster = load(running(), running())
    assert (len(cluster.nodes), len(cluster.workloads), len(cluster.pods)) == (1, 1, 2)
    assert not cluster.workloads[0].template_changed


def test_a_replica_set_stands_in_for_a_missing_deployment_unless_it_is_empty(load):
    cluster = load([*without("Deployment", running()), replica_set("old", 1, 0)])
    assert ids(cluster.workloads) == ["replicaset/default/web-aaa"]


def test_a_workload_that_an_operator_owns_is_still_a_workload(load):
    owner = owned_by("Prometheus", "main", "monitoring.coreos.com/v1")
    cluster = load([dumped(workload("StatefulSet"), **owner)])
    assert ids(cluster.workloads) == ["statefulset/default/web"]


def test_pods_of_an_unknown_controller_are_fixed_load_or_else_planned_alone(load):
    owner = owned_by("StatefulSet", "web", "apps.kruise.io/v1beta1")
    pods = [dumped(pod("bound", owner=owner, nodeName="n1")), dumped(pod("waits", owner=owner))]
    cluster = load([node(), workload("StatefulSet"), *pods])
    assert [p.workload for p in cluster.pods] == [None, "pod/default/waits"]
    assert ids(cluster.workloads) == ["statefulset/default/web", "pod/default/waits"]


def test_a_pod_without_an_owner_is_a_workload_and_exists_only_if_bound_or_dumped(load):
    cluster = load([node(), pod("new"), pod("bound", nodeName="n1"), dumped(pod("waits"))])
    assert [w.name for w in cluster.workloads] == ["new", "bound", "waits"]
    assert [p.workload for p in cluster.pods] == ["pod/default/bound", "pod/default/waits"]


def test_a_terminating_pod_without_an_owner_holds_its_node_and_is_not_replaced(load):
    leaving = dumped(pod(nodeName="n1"), deletionTimestamp="2026-01-01T00:00:00Z")
    cluster = load([node(), leaving])
    assert cluster.workloads == ()
    assert [(p.workload, p.terminating) for p in cluster.pods] == [(None, True)]


def test_a_written_pod_spreads_by_the_selector_of_the_controller_that_it_names(load):
    written = pod(owner=owned_by("ReplicaSet", "web"), labels={"app": "web"})
    cluster = load([workload("ReplicaSet", replicas=0), written])
    assert cluster.workloads[1].id == "pod/default/p"
    assert cluster.workloads[1].selector == LabelSelector.of({"app": "web"})
    assert cluster.pods == ()


def test_finished_pods_and_jobs_are_ignored(load):
    evicted = replica("evicted") | {"status": {"phase": "Failed"}}
    cluster = load([*running(), evicted, dumped(job(status=COMPLETE))])
    assert (ids(cluster.workloads), len(cluster.pods)) == ([WEB], 2)


def test_a_finished_job_runs_again_only_as_a_hook(load):
    dump = [dumped(job(status=COMPLETE))]
    assert load(dump, [job()]).workloads == ()
    hook = job(metadata={"annotations": {"helm.sh/hook": "pre-upgrade"}})
    assert ids(load(dump, [hook]).workloads) == ["job/default/task"]


def test_overlapping_runs_of_a_cron_job_all_count(load):
    spec = {"schedule": "* * * * *", "jobTemplate": {"spec": job()["spec"]}}
    shown_job = dumped(job("tick-100"), **owned_by("CronJob", "tick"))
    pods = [
        dumped(pod(f"{name}-x", owner=owned_by("Job", name), nodeName="n1"))
        for name in ("tick-100", "tick-101")
    ]
    cluster = load([node(), thing("batch/v1", "CronJob", "tick", spec=spec), shown_job, *pods])
    assert [(w.id, w.replicas) for w in cluster.workloads] == [("cronjob/default/tick", 2)]
    assert [(p.workload, p.controller_selector) for p in cluster.pods] == [
        ("cronjob/default/tick", None)
    ] * 2


def rollout():
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"replicas": 5, "workloadRef": reference, "strategy": {"canary": {}}}
    return thing("argoproj.io/v1alpha1", "Rollout", "canary", spec=spec)


def test_a_rollout_takes_the_place_of_the_deployment_that_it_refers_to(load):
    (found,) = load([rollout(), workload(template=template("app:9"))]).workloads
    assert (found.id, found.replicas) == ("rollout/default/canary", 5)
    assert found.template.containers[0].image == "app:9"
    assert found.selector == LabelSelector.of({"app": "web"})


def test_a_rollout_whose_template_is_missing_is_not_modelled(load):
    cluster = load([rollout()])
    assert cluster.workloads == ()
    assert findings(cluster) == [("not-modelled", "rollout/default/canary")]


def test_a_dump_without_pods_is_placed_afresh(load):
    cluster = load(without("Pod", running()), [workload(template=template("app:2"))])
    assert WEB in assumed(cluster, "placed as new")[0]
    assert (cluster.workloads[0].replicas, cluster.workloads[0].template_changed) == (2, False)


def test_pods_on_missing_nodes_give_one_finding(load):
    cluster = load([*running(), replica("a", nodeName="gone"), replica("b", nodeName="lost")])
    assert findings(cluster) == [("not-modelled", "pod/default/a")]
    assert "2 pods on 2 nodes" in cluster.findings[0].message
    assert {p.node for p in cluster.pods} == {"n1"}


def test_with_no_nodes_at_all_bound_pods_stay_and_raise_nothing(load):
    cluster = load(without("Node", running()))
    assert (len(cluster.pods), cluster.findings) == (2, ())


def test_a_written_pod_that_has_a_phase_is_one_of_its_controllers_replicas(load):
    waiting = pod(owner=owned_by("ReplicaSet", "web"), status={"phase": "Pending"})
    cluster = load([workload("ReplicaSet"), waiting])
    assert (
        ids(cluster.workloads) == [p.workload for p in cluster.pods] == ["replicaset/default/web"]
    )
