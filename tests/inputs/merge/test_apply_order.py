import pytest

from bayplan.model.selectors import LabelSelector
from tests.inputs.merge.build import (
    container,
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
DUMPS = {
    "everything": running(),
    "no replica sets": without("ReplicaSet", running()),
    "no deployments": without("Deployment", running()),
}
each_dump = pytest.mark.parametrize("dump", DUMPS.values(), ids=DUMPS)


def state(cluster):
    (web,) = cluster.workloads
    return web.replicas, web.template_changed, web.revision


def test_a_later_object_replaces_one_of_the_same_namespace_and_keeps_its_place(load):
    other = workload(metadata={"namespace": "other"})
    later = workload(replicas=7, metadata={"namespace": "shop"})
    cluster = load([workload(replicas=3), other], [later], namespace="shop")
    assert [(w.namespace, w.replicas) for w in cluster.workloads] == [("shop", 7), ("other", 1)]


def test_generated_names_never_collide(load):
    generated = job() | {"metadata": {"generateName": "task-"}}
    assert [w.name for w in load([generated, generated]).workloads] == ["task-00001", "task-00002"]


@each_dump
def test_a_changed_count_is_a_scale(load, dump):
    assert state(load(dump, [workload(replicas=5)])) == (5, False, "aaa")


@each_dump
def test_an_omitted_count_keeps_the_live_one(load, dump):
    assert state(load(dump, [workload()])) == (2, False, "aaa")


def test_an_omitted_count_does_not_keep_that_of_a_mere_manifest(load):
    assert load([workload(replicas=3)], [workload()]).workloads[0].replicas == 1


@each_dump
def test_a_changed_template_is_a_rollout(load, dump):
    _, changed, revision = state(load(dump, [workload(template=template("app:2"))]))
    assert changed
    assert revision not in ("", "aaa")


def test_a_change_that_a_later_file_undoes_is_none(load):
    dump, changed = DUMPS["no replica sets"], workload(template=template("app:2"))
    assert state(load(dump, [changed], [workload()])) == (2, False, "aaa")


def test_a_dump_edited_in_place_is_a_rollout(load):
    edited = dumped(workload(replicas=2, template=template("app:2")))
    assert load([edited, *DUMPS["no deployments"]]).workloads[0].template_changed


def test_a_rollback_revives_the_old_revision(load):
    dump = [*running(), replica_set("old", 1, 0, "app:0")]
    assert state(load(dump, [workload(template=template("app:0"))])) == (2, True, "old")


def test_pods_alone_give_the_count_but_cannot_show_a_change(load):
    cluster = load([node(), replica("a"), replica("b")], [workload(template=template("app:2"))])
    assert state(cluster) == (2, False, "aaa")
    assert assumed(cluster, "assumed to be unchanged")


def test_a_stateful_set_takes_its_revision_from_its_status(load):
    live = dumped(workload("StatefulSet")) | {"status": {"updateRevision": "web-2"}}
    labels = {"controller-revision-hash": "web-1"}
    old = pod("web-0", owner=owned_by("StatefulSet", "web"), labels=labels, nodeName="n1")
    assert state(load([node(), live, old], [workload("StatefulSet")])) == (1, False, "web-2")


def test_fresh_revisions_differ_between_workloads_and_not_between_runs(load):
    objects = [workload(name="a"), workload(name="b")]
    first, second = ([w.revision for w in load(objects).workloads] for _ in range(2))
    assert first == second
    assert first[0] != first[1]


def test_an_invalid_update_leaves_the_earlier_version_in_force(load):
    broken = template(containers=[container(resources={"requests": {"memory": "1GB"}})])
    cluster = load(running(), [workload(replicas=9, template=broken)])
    assert findings(cluster) == [("invalid", WEB)]
    assert state(cluster) == (2, False, "aaa")
    assert [w.replicas for w in cluster.unplanned_workloads] == [9]


def test_the_selector_of_a_live_workload_cannot_change(load):
    labels = {"app": "web", "tier": "front"}
    update = workload(selector={"matchLabels": labels}, template=template(labels=labels))
    cluster = load(running(), [update])
    assert findings(cluster) == [("invalid", WEB)]
    assert cluster.workloads[0].selector == LabelSelector.of({"app": "web"})
    assert load([workload()], [update]).findings == ()


@pytest.mark.parametrize(
    "broken",
    [
        workload(name="bad", replicas="three"),
        dumped(workload(name="bad", replicas=[])),
        workload(name="bad") | {"spec": "text"},
        workload() | {"metadata": None},
        workload() | {"metadata": ["web"]},
        workload(name="bad", strategy={"rollingUpdate": {"maxSurge": "lots"}}),
        dumped(pod(status={"startTime": "noon"})),
        node() | {"status": {"capacity": {"cpu": "many"}}},
    ],
)
def test_an_unreadable_object_is_invalid_and_the_rest_is_planned(load, broken):
    cluster = load([broken, workload(name="good")])
    assert {(f.code, f.severity) for f in cluster.findings} == {("invalid", "error")}
    assert (ids(cluster.workloads), cluster.nodes) == (["deployment/default/good"], ())


def test_a_manifest_does_not_unbind_a_claim_or_a_pod(load):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = thing("v1", "PersistentVolumeClaim", "data", spec=spec)
    bound = dumped(claim) | {"spec": spec | {"volumeName": "v"}, "status": {"phase": "Bound"}}
    cluster = load([node(), bound, dumped(pod(nodeName="n1"))], [claim, pod()])
    assert cluster.storage.claims[0].spec.volume_name == "v"
    assert [p.node for p in cluster.pods] == ["n1"]


def test_a_node_without_a_status_relabels_the_dumped_one(load):
    update = thing("v1", "Node", "n1", metadata={"labels": {"rack": "r1"}})
    (found,) = load([dumped(node(labels={"zone": "a"}))], [update]).nodes
    assert (found.labels, found.allocatable["cpu"]) == ({"zone": "a", "rack": "r1"}, 4000)


@pytest.mark.parametrize(("floor", "allowed"), [(1, 4), (2, None)])
def test_a_budget_keeps_its_status_only_while_its_spec_is_the_same(load, floor, allowed):
    def budget(floor):
        spec = {"minAvailable": floor, "selector": {}}
        return thing("policy/v1", "PodDisruptionBudget", "web", spec=spec)

    live = dumped(budget(1)) | {"status": {"disruptionsAllowed": 4}}
    assert load([live], [budget(floor)]).disruption_budgets[0].disruptions_allowed == allowed


@pytest.mark.parametrize(("written", "planned"), [(1, 3), (4, 4), (9, 5), (0, 0)])
def test_an_autoscaler_keeps_the_count_in_its_range_unless_it_is_zero(load, written, planned):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 5}
    autoscaler = thing("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)
    cluster = load([workload(replicas=written), autoscaler])
    assert cluster.workloads[0].replicas == planned
    assert bool(assumed(cluster, f"from {written} to {planned}")) == (written != planned)
