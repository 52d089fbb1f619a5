from bayplan.model.policies import PriorityClass, RuntimeClass
from tests.inputs.merge.build import (
    container,
    dumped,
    node,
    replica,
    running,
    template,
    thing,
    workload,
)
from tests.inputs.results import assumed

PROXY = container("proxy", resources={"requests": {"cpu": "100m"}})


def names(containers):
    return [each.name for each in containers]


def test_new_pods_get_the_containers_injected_into_their_siblings(load):
    dump = running(containers=[PROXY, container()], initContainers=[container("iptables")])
    cluster = load(dump, [workload(template=template("app:2"))])
    found = cluster.workloads[0].template
    assert [(c.name, c.image) for c in found.containers] == [("proxy", "app:1"), ("app", "app:2")]
    assert found.containers[0].requests == {"cpu": 100}
    assert names(found.init_containers) == ["iptables"]
    assert assumed(cluster, "deployment/default/web (iptables, proxy)")


def test_a_container_that_the_update_removes_does_not_come_back(load):
    both = [container(), PROXY]
    live = dumped(workload(template=template(containers=both)))
    cluster = load([node(), live, replica("a", containers=both)], [workload()])
    assert names(cluster.workloads[0].template.containers) == ["app"]


def test_an_update_that_opts_out_of_injection_loses_the_sidecar(load):
    update = workload(template=template(labels={"sidecar.istio.io/inject": "false"}))
    cluster = load(running(containers=[container(), PROXY]), [update])
    assert names(cluster.workloads[0].template.containers) == ["app"]


def test_a_sidecar_that_no_pod_shows_is_an_assumption(load):
    meshed = thing(
        "v1", "Namespace", "default", metadata={"labels": {"istio-injection": "enabled"}}
    )
    out = workload(name="out", template=template(annotations={"sidecar.istio.io/inject": "false"}))
    vault = template(annotations={"vault.hashicorp.com/agent-inject": "true"})
    istio, other = load([meshed, workload(template=vault), out]).assumptions
    assert istio.startswith("Istio's proxy is added to the pods of deployment/default/web. ")
    assert other.endswith("not counted for deployment/default/web (Vault).")


def test_classes_that_the_input_lacks_are_taken_from_running_pods(load):
    spec = {"priorityClassName": "normal", "priority": 50, "runtimeClassName": "kata"}
    cluster = load(running(overhead={"cpu": "250m"}, **spec))
    assert cluster.priority_classes == (PriorityClass("normal", 50, global_default=True),)
    assert cluster.runtime_classes == (RuntimeClass("kata", {"cpu": 250}),)
    assert assumed(cluster, "PriorityClass normal and RuntimeClass kata")


def test_a_class_is_not_the_default_if_other_pods_went_without(load):
    cluster = load([*running(priorityClassName="high", priority=9), replica("plain")])
    assert cluster.priority_classes == (PriorityClass("high", 9),)


def test_a_class_in_the_input_is_not_inferred_again(load):
    given = thing("scheduling.k8s.io/v1", "PriorityClass", "high", value=7)
    cluster = load([given, *running(priorityClassName="high", priority=9)])
    assert cluster.priority_classes == (PriorityClass("high", 7),)


def test_a_renamed_container_is_not_taken_for_a_sidecar(load):
    cluster = load([node(), replica("a", containers=[container("old-name")])], [workload()])
    assert names(cluster.workloads[0].template.containers) == ["app"]
