import pytest

from tests.inputs.merge.build import dumped, job, node, owned_by, pod, template, thing, workload
from tests.inputs.results import assumed, findings, ids

KAFKA = thing("kafka.strimzi.io/v1beta2", "Kafka", "bus", spec={})


def webhook(*resources):
    hooks = [{"rules": [{"resources": list(resources)}]}]
    return thing(
        "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "w", webhooks=hooks
    )


def vertical_autoscaler(mode):
    spec = {"updatePolicy": {"updateMode": mode}}
    return thing("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "web", spec=spec)


@pytest.mark.parametrize(
    "irrelevant",
    [
        thing("v1", "ConfigMap", "a", data={"run.sh": "${HOME}"}),
        thing("v1", "ServiceAccount", "a"),
        thing("rbac.authorization.k8s.io/v1", "Role", "a"),
        thing("networking.k8s.io/v1", "Ingress", "a"),
        thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a", spec={"replicas": 1}),
        webhook("certificaterequests"),
        vertical_autoscaler("Off"),
    ],
    ids=lambda each: each["kind"],
)
def test_what_cannot_affect_placement_passes_in_silence(load, irrelevant):
    cluster = load([irrelevant])
    assert cluster.findings == cluster.assumptions == ()


def test_unknown_kinds_share_one_assumption(load):
    topic = thing("kafka.strimzi.io/v1beta2", "KafkaTopic", "t", spec={"replicas": 3})
    idle = thing("example.com/v1", "Cache", "c", spec={"replicas": 0})
    cluster = load([topic, idle, thing("longhorn.io/v1beta2", "Node", "n1")])
    (sentence,) = cluster.assumptions
    assert sentence.endswith("Cache, KafkaTopic and Node.")
    assert cluster.findings == cluster.nodes == ()


@pytest.mark.parametrize(
    ("changer", "words"),
    [
        (webhook("pods"), "admission may change"),
        (vertical_autoscaler("Recreate"), "VerticalPodAutoscaler may change"),
    ],
)
def test_what_may_change_pods_is_an_assumption(load, changer, words):
    assert assumed(load([changer]), words)


@pytest.mark.parametrize(
    "resource",
    [
        KAFKA,
        thing("serving.knative.dev/v1", "Service", "bus"),
        thing(
            "batch.volcano.sh/v1alpha1", "Job", "bus", spec={"tasks": [{"template": template()}]}
        ),
        thing("postgresql.cnpg.io/v1", "Cluster", "bus", spec={"instances": 3}),
    ],
    ids=lambda each: each["kind"],
)
def test_a_resource_that_stands_for_unseen_pods_is_not_modelled(load, resource):
    cluster = load([resource])
    assert findings(cluster) == [("not-modelled", f"{resource['kind'].lower()}/default/bus")]
    assert cluster.workloads == cluster.services == cluster.assumptions == ()


def test_a_resource_whose_pods_are_shown_through_another_raises_nothing(load):
    api = "core.strimzi.io/v1beta2"
    pod_set = thing(api, "StrimziPodSet", "set", metadata=owned_by("Kafka", "bus", api))
    broker = dumped(pod(owner=owned_by("StrimziPodSet", "set", api), nodeName="n1"))
    assert load([node(), KAFKA, pod_set, broker]).findings == ()
    assert findings(load([node(), KAFKA, broker])) == [("not-modelled", "kafka/default/bus")]


def test_a_release_is_shown_by_the_labels_of_its_running_workloads(load):
    release = thing(
        "helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", metadata={"namespace": "flux"}
    )
    live = dumped(workload(), labels={"helm.toolkit.fluxcd.io/name": "shop"})
    assert load([release, live]).findings == ()


@pytest.mark.parametrize(
    ("api_version", "kind", "fix"),
    [
        ("apps/v1", "Deploymnet", "`kind: Deployment`"),
        ("apps/v1", "deployment", "`kind: Deployment`"),
        ("app/v1", "Deployment", "`apiVersion: apps/v1`"),
        ("v1", "Deployment", "`apiVersion: apps/v1`"),
        ("apps/v2", "Deployment", "`apiVersion: apps/v1`"),
        ("scheduling.k8.io/v1", "PriorityClass", "`apiVersion: scheduling.k8s.io/v1`"),
        (None, "Deployment", "`apiVersion: apps/v1`"),
        ("apps/v1", None, "`kind`"),
    ],
)
def test_a_near_miss_is_invalid(load, api_version, kind, fix):
    written = workload() | {"apiVersion": api_version, "kind": kind}
    lines = (f"{key}: {value}\n" for key, value in written.items() if value)
    (finding,) = load("".join(lines)).findings
    assert (finding.code, finding.severity, finding.line) == ("invalid", "error", 1)
    assert fix in finding.fix


def test_documents_that_are_no_objects_share_one_assumption(load):
    cluster = load([node()], "replicaCount: 3\n---\nimage: a\n", "name: chart\nversion: 1.0.0\n")
    (sentence,) = cluster.assumptions
    assert sentence.count("1.yaml:1") == sentence.count("2.yaml:1") == 1
    assert cluster.findings == ()


def test_hooks_that_an_install_does_not_run_are_not_planned(load):
    hooks = {"a": "test", "b": "pre-delete, post-rollback", "c": "pre-install,pre-delete"}
    cluster = load(
        [job(n, metadata={"annotations": {"helm.sh/hook": h}}) for n, h in hooks.items()]
    )
    assert ids(cluster.workloads) == ["job/default/c"]
    assert assumed(cluster, "job/default/a and job/default/b")
