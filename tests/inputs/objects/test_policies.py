import pytest

from bayplan.model.selectors import LabelSelector, Requirement
from bayplan.model.workloads import IntOrPercent
from tests.inputs.objects.reading import read


def test_a_limit_range_fills_in_its_own_defaults_for_containers_only():
    container, pod = read(
        "LimitRange",
        """
        spec:
          limits:
          - {type: Container, max: {cpu: 2}, min: {cpu: 1, memory: 5}}
          - {type: Pod, max: {cpu: 4}}
        """,
    ).items
    assert container.default == {"cpu": 2000}
    assert container.default_request == {"cpu": 2000, "memory": 5000}
    assert pod.default == pod.default_request == {}


def test_a_quota_joins_its_scopes_and_its_scope_selector():
    quota = read(
        "ResourceQuota",
        """
        spec:
          hard: {pods: 3}
          scopes: [BestEffort]
          scopeSelector:
            matchExpressions: [{scopeName: PriorityClass, operator: In, values: [low]}]
        """,
    )
    assert (quota.hard, quota.used) == ({"pods": 3000}, None)
    assert quota.scopes == (
        Requirement("BestEffort", "Exists"),
        Requirement("PriorityClass", "In", ("low",)),
    )


def test_a_namespace_is_labelled_with_its_name():
    assert read("Namespace").namespace.labels == {"kubernetes.io/metadata.name": "x"}


def test_a_runtime_class():
    found = read(
        "RuntimeClass", "overhead: {podFixed: {cpu: 250m}}\nscheduling: {nodeSelector: {a: b}}"
    )
    assert (found.overhead, found.node_selector) == ({"cpu": 250}, {"a": "b"})


@pytest.mark.parametrize(
    ("api_version", "selector"), [("policy/v1", LabelSelector()), ("policy/v1beta1", None)]
)
def test_a_budgets_empty_selector_depends_on_its_version(api_version, selector):
    body = "spec: {selector: {}, minAvailable: 50%}"
    budget = read("PodDisruptionBudget", body, api_version=api_version)
    assert (budget.selector, budget.min_available) == (selector, IntOrPercent(50, percent=True))


@pytest.mark.parametrize(("metadata", "allowed"), [("{name: x}", None), ("{name: x, uid: u}", 0)])
def test_a_budgets_status_of_zeros_counts_only_from_a_server(metadata, allowed):
    body = "status: {disruptionsAllowed: 0, expectedPods: 0}"
    assert read("PodDisruptionBudget", body, metadata=metadata).disruptions_allowed == allowed


@pytest.mark.parametrize("api_version", ["autoscaling/v1", "autoscaling/v2beta2"])
def test_an_autoscaler_names_its_target(api_version):
    body = "spec: {scaleTargetRef: {kind: StatefulSet, name: db}, maxReplicas: 4}"
    found = read("HorizontalPodAutoscaler", body, api_version=api_version)
    assert (found.target, found.min_replicas) == ("statefulset/default/db", 1)


def test_a_service_with_an_empty_selector_selects_nothing():
    service = read("Service", "spec: {selector: {}, clusterIP: None}")
    assert (service.selector, service.headless, service.type) == (None, True, "ClusterIP")
