"""Findings that must not cry wolf, advice that can be followed, and what `route` leaves out."""

import pytest

from tests import builders as b
from tests.cli.command import run
from tests.replies import codes
from tests.traffic.build import (
    AUTO,
    NODES,
    autoscaler,
    endpoint_slice,
    moment,
    pods_on,
    route,
    service,
)

SIX = b.zoned("a1", "a2", "b1", "b2", "c1", "c2")
CONTROL_PLANE = b.node("cp", zone="a", taints=["node-role.kubernetes.io/control-plane=:NoSchedule"])


@pytest.mark.parametrize(
    ("nodes", "severity"),
    [(("a1", "a1", "b1", "b1", "c1"), "note"), (("a1", "a1", "a1", "a1", "b1", "c1"), "warning")],
)
def test_a_hot_pod_that_no_placement_avoids_is_a_note(nodes, severity):
    reply = route(*NODES, *pods_on(*nodes), service(trafficDistribution="PreferClose"))

    assert codes(reply) == [(severity, "hot-endpoint")]


@pytest.mark.parametrize(
    ("others", "severity"), [([], "note"), ([b.running("job", "cp")], "error")]
)
def test_local_drops_calls_for_certain_only_where_a_client_can_be(others, severity):
    agent = (b.daemon_set("web"), service(internalTrafficPolicy="Local"))

    assert codes(route(*NODES, CONTROL_PLANE, *agent, *others)) == [(severity, "traffic-dropped")]


def test_a_local_node_port_gets_advice_about_calls_from_outside():
    outside = service(type="NodePort", externalTrafficPolicy="Local")

    (finding,) = route(*NODES, *pods_on("a1"), outside, external=True).findings

    assert finding.severity == "warning"
    assert "externalTrafficPolicy: Cluster" in finding.fix


@pytest.mark.parametrize("policy", ["Local", "Cluster"])
def test_a_balancer_uses_the_nodes_that_each_mode_reports_healthy(policy):
    balanced = service(type="LoadBalancer", externalTrafficPolicy=policy)

    reply = route(*NODES, *pods_on("a1", "a1", "a1", "b1"), balanced, external=True, compare=True)

    local = moment(reply.modes, "externalTrafficPolicy: Local").traffic
    assert (local.dropped_share, local.hottest_to_mean) == (0, 2)
    assert moment(reply.modes, "default").traffic.cross_zone_share == pytest.approx(2 / 3)


def test_a_local_balancer_follows_the_pods_through_an_update():
    balanced = service(type="LoadBalancer", externalTrafficPolicy="Local")

    reply = route(*SIX, b.deployment("web", 3), balanced, external=True, runs=3)

    assert moment(reply.life, "after an update").traffic.endpoints == 3
    assert {each.traffic.dropped_share for each in reply.life} == {0}


@pytest.mark.parametrize(
    ("span", "version", "fix"),
    [
        ((1, 3), "1.30", "Set minReplicas to 3."),
        ((3, 8), "1.30", "Keep it at 12 replicas or more."),
        ((1, 3), "1.32", "trafficDistribution: PreferClose"),
        ((1, 3), "1.34", "trafficDistribution: PreferSameZone"),
    ],
)
def test_advice_on_hints_fits_the_autoscaler_and_the_release(span, version, fix):
    web = (b.deployment("web", 3), service(AUTO), autoscaler(*span))

    (finding,) = route(*NODES, *web, version=version, runs=1).findings

    assert fix in finding.fix


def test_no_range_is_given_where_no_count_would_get_hints():
    reply = route(*NODES, b.node("bare"), *pods_on("a1", "b1", "c1"), service(AUTO))

    assert (reply.hints, reply.replica_range) == (False, None)


def test_clients_in_another_namespace_are_found():
    gateway = b.deployment("gateway", namespace="edge")

    reply = route(*NODES, *pods_on("a1"), service(), gateway, calls_from="deploy/gateway")

    assert reply.calls_from == "1 pod of deployment/edge/gateway"


def test_replicas_with_no_node_and_an_update_that_sticks_are_stated():
    web = b.deployment("web", 3, affinity=b.away_from(b.term("web")))

    text = run("route", "svc/web", "-", stdin=[*NODES, web, service(), autoscaler(3, 5)]).stdout

    assert "20 of 20 runs; 2 with no node" in text
    assert "No update of deployment/default/web finishes" in text
    assert "Pods are by zone: a/b/c" in text


def test_slices_alone_are_enough_to_lose_a_zone():
    listed = ({"addresses": [f"10.0.0.{n}"], "nodeName": on} for n, on in enumerate(("a1", "b1")))

    reply = route(*NODES, service(), endpoint_slice(*listed))

    assert [each.endpoints_by_zone for each in reply.life] == [{"b": 1}, {"a": 1}, {"a": 1, "b": 1}]
