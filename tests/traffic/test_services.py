"""Where endpoints come from, and the Services that have none to route to."""

import json

import pytest

import bayplan
from tests import builders as b
from tests.cli.command import CASES, run
from tests.replies import codes
from tests.traffic.build import AUTO, NODES, answering, endpoint_slice, pods_on, route, service


def listed(name, node, hint=None, **fields):
    target = {"kind": "Pod", "name": name}
    hints = {"hints": {"forZones": [{"name": hint}]}} if hint else {}
    return (
        {"addresses": ["10.0.0.1"], "targetRef": target, "nodeName": node, "zone": node[0]}
        | hints
        | fields
    )


CROSSED = endpoint_slice(listed("web-0", "a1", "b"), listed("web-1", "b1", "a"))


def test_a_dumps_hints_are_taken_as_they_stand():
    reply = route(*NODES, *pods_on("a1", "b1"), service(AUTO), CROSSED)

    assert reply.hints
    assert answering(reply) == {"a1": ["b1"], "b1": ["a1"], "c1": ["a1", "b1"]}


def test_one_ready_endpoint_without_a_hint_turns_them_off_for_all():
    slices = endpoint_slice(listed("web-0", "a1", "a"), listed("web-1", "b1"))

    reply = route(*NODES, service(trafficDistribution="PreferClose"), slices)

    assert answering(reply)["a1"] == ["a1", "b1"]
    assert "1 ready endpoint without one" in reply.findings[0].message


@pytest.mark.parametrize("pods", [[], pods_on("a1", "b1")])
def test_a_service_applied_over_a_dump_gets_new_hints(pods):
    before, after = b.dumped(service(AUTO)), service(trafficDistribution="PreferClose")

    assert answering(route(*NODES, *pods, before, CROSSED, after))["a1"] == ["a1"]


@pytest.mark.parametrize(("replicas", "from_slices"), [(3, True), (4, False)])
def test_a_pod_on_a_missing_node_does_not_set_the_slices_aside(replicas, from_slices):
    owner = b.dumped(b.workload("ReplicaSet", "web", replicas))
    pods = pods_on("a1", "b1", "gone", owner=owner)
    slices = endpoint_slice(*(listed(f"web-{n}", on) for n, on in enumerate(("a1", "b1", "gone"))))

    reply = route(*NODES, owner, *pods, service(), slices)

    assert len(reply.endpoints) == replicas
    assert ("gone" in answering(reply)["a1"]) == from_slices


def test_v1beta1_slices_carry_their_places_in_topology():
    old = {"addresses": ["10.0.0.1"], "topology": {b.HOST: "b1", b.ZONE: "b"}}

    reply = route(*NODES, service(topologyKeys=[b.ZONE]), endpoint_slice(old, version="v1beta1"))

    assert answering(reply) == {"a1": [], "b1": ["b1"], "c1": []}
    assert reply.load[0].pod == "10.0.0.1"


def test_a_dual_stack_service_counts_each_pod_once():
    slices = [endpoint_slice(listed("x", "a1"), name=f.lower(), family=f) for f in ("IPv6", "IPv4")]

    assert route(*NODES, service(), *slices).traffic.endpoints == 1


@pytest.mark.parametrize(
    ("spec", "statement"),
    [
        ({"selector": {"app": "wbe"}}, "selects no pods: none matches app=wbe"),
        ({"selector": None}, "has no selector"),
        ({"clusterIP": "None", "internalTrafficPolicy": "Local"}, "headless"),
        ({"type": "ExternalName", "externalName": "db.example.com"}, "alias of db.example.com"),
    ],
)
def test_a_service_that_kube_proxy_does_not_route_gets_a_statement(spec, statement):
    manifests = (*NODES, *pods_on("a1"), service(**spec))

    reply, plan = route(*manifests), b.plan(*manifests, only="traffic")

    assert statement in reply.traffic.statement
    assert plan.traffic[0].statement == reply.traffic.statement
    assert not reply.has_findings("error")
    assert statement in run("route", "svc/web", "-", stdin=manifests).stdout


def test_without_zone_labels_no_share_of_crossing_calls_is_claimed():
    reply = route(b.node("n1"), b.node("n2"), *pods_on("n1"), service())

    assert reply.cross_zone_share is None
    assert any("lack the label topology.kubernetes.io/zone" in a for a in reply.assumptions)


def test_a_named_port_that_no_pod_has_drops_every_call():
    container = b.container(ports=[{"name": "http", "containerPort": 80}])
    pods = pods_on("a1", containers=[container])

    reply = route(*NODES, *pods, service(ports=[{"port": 80, "targetPort": "htp"}]))

    assert codes(reply) == [("error", "traffic-dropped")]
    assert reply.findings[0].fix == "Did you mean http?"


def test_calls_from_a_workload_are_weighed_by_where_its_pods_are():
    caller = b.deployment("front", 2, nodeSelector={b.ZONE: "a"})
    local = service(internalTrafficPolicy="Local")

    reply = route(*NODES, *pods_on("a1"), caller, local, calls_from="deploy/front")

    assert [client.calls for client in reply.clients] == [1, 0, 0]
    assert codes(reply) == []


def test_pending_pods_are_not_reported_a_second_time_as_dropped_calls():
    plan = b.plan(*NODES, b.deployment(cpu="64"), service(), only=("fit", "traffic"))

    assert codes(plan) == [("error", "pending")]


@pytest.mark.parametrize(
    ("target", "options", "error"),
    [
        ("svc/wbe", {}, "which has service/default/web"),
        ("svc/web", {"port": 81}, "has no port 81"),
        ("svc/web", {"external": True}, "no calls from outside"),
        ("svc/web", {"calls_from": "deploy/x"}, "not in the plan"),
        ("svc/web", {"replicas": (5, 2)}, "range"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(target, options, error):
    with pytest.raises(bayplan.UsageError, match=error):
        bayplan.route(b.load(*NODES, b.deployment(), service()), target, **options)


def test_the_json_has_the_fields_of_the_contract():
    result = run("route", "svc/nginx", CASES / "topology-keys.yaml", "-o", "json")

    reply = json.loads(result.stdout)
    assert (result.exit_code, reply["hints"], reply["cross_zone_share"]) == (1, False, 0)
    master, _, edge = reply["clients"]
    assert (master["zone"], edge["endpoints"]) == ("beijing", [])
    assert master["endpoints"][0].items() >= {"node": "master", "share": 1}.items()
