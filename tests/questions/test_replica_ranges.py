"""HPAs and ScaledObjects: how they are read, and what is checked at both ends of their range."""

import pytest

import bayplan
from bayplan.live.snapshot.kinds import listed_kinds
from tests import builders as b
from tests.outages.build import found, group, shown

NODES = b.zoned("a1", "b1", "c1", cpu=3)
ON_CPU = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "60"}}
ON_QUEUE = {"type": "rabbitmq", "metadata": {"host": "amqp://user:secret@queue"}}
PAUSED, PAUSED_AT = "autoscaling.keda.sh/paused", "autoscaling.keda.sh/paused-replicas"


def hpa(target="web", low=1, high=5, *metrics, name=None):
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": target}
    spec = {"scaleTargetRef": reference, "minReplicas": low, "maxReplicas": high}
    spec |= {"metrics": list(metrics)} if metrics else {}
    return b.manifest("HorizontalPodAutoscaler", name or target, spec=spec)


def scaled_object(trigger=ON_QUEUE, annotations=None, **spec):
    spec = {"scaleTargetRef": {"name": "web"}, "triggers": [trigger], **spec}
    made = b.manifest("ScaledObject", "web", metadata={"annotations": annotations or {}}, spec=spec)
    return made | {"apiVersion": "keda.sh/v1alpha1"}


def metric(resource="cpu", container=None, **target):
    target = target or {"type": "Utilization", "averageUtilization": 70}
    source = {"name": resource, "target": target}
    if container:
        return {"type": "ContainerResource", "containerResource": source | {"container": container}}
    return {"type": "Resource", "resource": source}


def fit(*manifests):
    return b.plan(*manifests, only=["fit"])


def drains(*manifests):
    return b.plan(*NODES, *manifests, only=["drain"])


@pytest.mark.parametrize(
    ("written", "scaler", "span", "planned"),
    [
        (2, scaled_object(), (0, 100), 2),
        (0, scaled_object(), (0, 100), 0),
        (0, scaled_object(ON_CPU), (1, 100), 1),
        (0, scaled_object(minReplicaCount=3), (3, 100), 3),
        (0, scaled_object(minReplicaCount=3, idleReplicaCount=0), (3, 100), 0),
        (9, scaled_object(maxReplicaCount=4), (0, 4), 4),
        (2, scaled_object(annotations={PAUSED_AT: "0"}, minReplicaCount=3), (0, 0), 0),
        (2, scaled_object(annotations={PAUSED_AT: "7", PAUSED: "true"}), (7, 7), 7),
        (2, scaled_object(annotations={PAUSED: "true"}, minReplicaCount=3), None, 2),
        (2, scaled_object(annotations={PAUSED: "false"}, minReplicaCount=3), (3, 100), 3),
    ],
)
def test_a_scaled_object_has_kedas_defaults_and_replaces_the_hpa_that_it_runs(
    written, scaler, span, planned
):
    its_own = b.dumped(hpa("web", 1, 50, name="keda-hpa-web"))

    cluster = b.load(b.deployment("web", written), its_own, scaler)

    ranges = {each.id: (each.min_replicas, each.max_replicas) for each in cluster.hpas}
    assert ranges == ({"scaledobject/default/web": span} if span else {})
    assert cluster.workloads[0].replicas == planned


@pytest.mark.parametrize(
    ("scaler", "words"),
    [
        (scaled_object(minReplicaCount=101), "maxReplicaCount, which is 100"),
        (scaled_object(minReplicaCount="two"), "must be a whole number"),
        (scaled_object(scaleTargetRef={}), "scaleTargetRef.name"),
        (scaled_object(annotations={PAUSED_AT: "yes"}), "must be a count"),
    ],
)
def test_a_scaled_object_that_keda_cannot_use_is_invalid(scaler, words):
    cluster = b.load(b.deployment(), scaler, valid=False)

    [finding] = cluster.findings
    assert (finding.code, finding.line, cluster.hpas) == ("invalid", 2, ())
    assert words in finding.message


@pytest.mark.parametrize(
    "scaler",
    [
        scaled_object(ON_CPU, minReplicaCount=2, idleReplicaCount=0),
        scaled_object(annotations={PAUSED_AT: "3"}),
        hpa("web", 2, 4, metric("memory", "main")),
    ],
)
def test_a_snapshot_keeps_what_is_read_of_an_autoscaler_and_no_password(scaler):
    [kind] = (each for each in listed_kinds() if each.kind == scaler["kind"])

    kept = kind.trim(b.dumped(scaler))

    assert b.load(kept).hpas == b.load(b.dumped(scaler)).hpas
    assert "secret" not in b.as_json(kept)


def test_kedas_minimum_can_leave_pods_pending():
    plan = fit(*NODES, b.deployment("web", 2, cpu=1), scaled_object(ON_CPU, minReplicaCount=30))

    assert [(each.code, each.severity) for each in plan.findings] == [("pending", "error")]
    assert (plan.workloads[0].placed, plan.workloads[0].pending) == (9, 21)


def two_autoscaled(high):
    workloads = (b.deployment(name, 2, cpu=1) for name in "ab")
    return [*workloads, hpa("a", 2, high), hpa("b", 2, high)]


def test_maxima_that_each_fit_may_not_fit_together():
    [finding] = fit(*NODES, *two_autoscaled(6)).findings

    assert (finding.code, finding.severity, finding.size) == ("pending", "warning", 3)
    assert "would have 12 pods, of which 9 fit" in finding.message
    assert not fit(*NODES, *two_autoscaled(4)).findings


def test_a_maximum_that_does_not_fit_is_one_finding_in_a_whole_plan():
    manifests = (*NODES, b.deployment("web", 2, cpu=1), hpa("web", 2, 2_000_000_000))

    [finding] = found(b.plan(*manifests, only=["fit", "rollout"]), "pending")

    assert "room for only 9" in finding.message


@pytest.mark.parametrize(("most_nodes", "short"), [(3, [4]), (4, [])])
def test_nodes_are_launched_for_the_maxima_up_to_the_groups_limit(most_nodes, short):
    nodes = b.config(group(count=2, maxCount=most_nodes, autoscaled=True))

    assert [each.size for each in found(fit(nodes, *two_autoscaled(8)), "pending")] == short


def test_the_maxima_share_a_quota():
    [finding] = fit(*NODES, *two_autoscaled(4), b.quota({"pods": "7"})).findings

    assert (finding.object, finding.size) == ("deployment/default/b", 1)
    assert "team" in finding.message


def test_a_maximum_can_preempt_a_workload_that_is_not_autoscaled():
    web = b.deployment("web", 2, cpu=1, priorityClassName="high")
    others = (b.priority_class("high", 10), b.deployment("batch", 5, cpu=1))

    [finding] = fit(*NODES, web, hpa("web", 2, 6), *others).findings

    assert (finding.object, finding.size) == ("deployment/default/batch", 2)


@pytest.mark.parametrize(("scaler", "short"), [(scaled_object(), [91]), (hpa("web", 1, 100), [])])
def test_keda_scales_up_from_zero_and_an_hpa_does_not(scaler, short):
    plan = fit(*NODES, b.deployment("web", 0, cpu=1), scaler)

    assert [each.size for each in plan.findings] == short


BARE, MAIN = b.container("proxy"), b.container("main", cpu="100m")
BOTH = {"containers": [MAIN, BARE]}
SIDECAR = BARE | {"restartPolicy": "Always"}


@pytest.mark.parametrize(
    ("spec", "others", "is_idle"),
    [
        (BOTH, [hpa("web", 1, 5, metric())], True),
        (BOTH, [hpa()], True),
        (BOTH, [scaled_object(ON_CPU)], True),
        (BOTH, [scaled_object()], False),
        (BOTH, [b.dumped(hpa())], False),
        (BOTH, [hpa("web", 1, 5, metric(container="main"))], False),
        (BOTH, [hpa("web", 1, 5, metric(container="proxy"))], True),
        (BOTH, [hpa(), b.limit_range(defaultRequest={"cpu": "10m"})], False),
        (BOTH | {"resources": {"requests": {"cpu": 1}}}, [hpa()], False),
        (BOTH, [hpa("web", 1, 5, metric(type="AverageValue", averageValue=1))], False),
        ({"containers": [MAIN, b.container("proxy", limits={"cpu": 1})]}, [hpa()], False),
        ({"containers": [MAIN], "initContainers": [BARE]}, [hpa()], False),
        ({"containers": [MAIN], "initContainers": [SIDECAR]}, [hpa()], True),
        ({"containers": [MAIN]}, [hpa("web", 1, 5, metric("memory"))], True),
    ],
)
def test_utilization_needs_a_request_in_every_container_that_it_measures(spec, others, is_idle):
    plan = b.plan(*NODES, b.deployment("web", 2, **spec), *others, only=["rules"])

    expected = [("idle-rule", f"{others[0]['kind'].lower()}/default/web")] if is_idle else []
    assert [(each.code, each.object) for each in plan.findings] == expected


@pytest.mark.parametrize(
    ("scaler", "limit", "blocked_at"),
    [
        (hpa("web", 1, 9), {"minAvailable": 1}, 1),
        (hpa("web", 2, 9), {"minAvailable": 1}, None),
        (hpa("web", 4, 9), {"minAvailable": "80%"}, 4),
        (hpa("web", 5, 9), {"minAvailable": "80%"}, None),
        (hpa("web", 1, 9), {"maxUnavailable": 1}, None),
        (scaled_object(), {"minAvailable": 1}, 1),
    ],
)
def test_a_budget_is_tried_at_the_autoscalers_minimum(scaler, limit, blocked_at):
    manifests = (b.deployment("web", 6), scaler, b.budget("web", "web", **limit))

    plan = drains(*manifests)

    assert bayplan.drain(b.load(*NODES, *manifests)).findings == plan.findings
    if blocked_at is None:
        assert (plan.answers[0].status, plan.findings) == ("ok", ())
        return
    [finding] = plan.findings
    assert (plan.answers[0].status, finding.code) == ("warn", "drain-blocked")
    assert f"takes deployment/default/web to {blocked_at}," in finding.message


def test_a_budget_that_blocks_now_is_not_reported_again_at_the_minimum():
    plan = drains(*shown("web", "a1", "b1"), hpa(), b.budget("web", "web", minAvailable=2))

    assert [each.message[:11] for each in plan.findings] == ["Draining a1"]


@pytest.mark.parametrize(
    ("scaler", "field"),
    [(hpa(), "minReplicas"), (scaled_object(maxReplicaCount=5), "minReplicaCount")],
)
def test_fix_offers_a_higher_minimum_and_does_not_give_up_the_last_pod(scaler, field, tmp_path):
    manifests = (b.deployment("web", 3, cpu="100m"), scaler, b.budget("web", "web", minAvailable=1))
    (tmp_path / "in.json").write_text(b.as_json(*NODES, *manifests))

    reply = bayplan.fix(tmp_path / "in.json", only="drain-blocked", runs=2)

    [treatment] = reply.unfixed
    options = {each.title.partition(" for ")[0]: each.weakens for each in treatment.alternatives}
    assert options == {f"{field}: 2": False, "maxUnavailable: 1, in place of minAvailable": True}


def test_fix_adds_the_nodes_for_pending_pods_although_the_maximum_is_out_of_reach(tmp_path):
    manifests = (b.config(group()), b.deployment("web", cpu=1), scaled_object(minReplicaCount=14))
    (tmp_path / "in.json").write_text(b.as_json(*manifests))

    [treatment] = bayplan.fix(tmp_path / "in.json", only="pending", runs=1).fixed

    assert (treatment.finding.severity, treatment.chosen.added_nodes) == ("error", 1)


def test_the_maximum_of_an_operators_resource_is_unchecked():
    scaler = scaled_object(scaleTargetRef={"kind": "KafkaConnect", "name": "sink"})

    [answer] = fit(*NODES, b.deployment(), scaler).answers

    assert (answer.status, answer.unchecked) == ("unknown", ("scaledobject/default/web",))


@pytest.mark.parametrize("second", [hpa(name="other"), scaled_object()])
def test_two_autoscalers_of_one_workload_are_an_idle_rule(second):
    web = b.deployment("web", 2, cpu="100m")

    (finding,) = b.plan(*NODES, web, hpa(), second, only=["rules"]).findings

    assert (finding.severity, finding.code) == ("warning", "idle-rule")
    assert "It shares deployment/default/web with" in finding.message
    assert not b.plan(*NODES, web, second, only=["rules"]).findings


def test_the_total_at_maximum_is_given_once():
    quota = b.quota({"pods": "3"}, namespace="other")
    capped = b.deployment("c", 1, namespace="other"), hpa("c", 1, 9)
    capped[1]["metadata"]["namespace"] = "other"

    findings = fit(*NODES, *two_autoscaled(12), quota, *capped).findings

    assert [len(each.unfolded) for each in findings] == [2, 1]
    assert ["At maximum" in each.message for each in findings] == [True, False]
    assert "deployment/default/a and deployment/default/b lack pods" in findings[0].message
