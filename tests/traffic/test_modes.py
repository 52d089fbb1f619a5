from random import Random

import pytest

import bayplan
from tests import builders as b
from tests.cli.command import CASES
from tests.replies import codes
from tests.traffic.build import AUTO, NODES, answering, pods_on, route, service

REGION = "topology.kubernetes.io/region"
FOUR = b.zoned("a1", "a2", "b1", "c1")


def test_hints_off_has_none_at_eleven_and_names_the_other_counts():
    reply = bayplan.route(bayplan.load(CASES / "hints-off.yaml"), "svc/web", replicas=(3, 20))

    assert (reply.hints, reply.hints_off_at) == (False, (4, 5, 8, 11))
    assert reply.cross_zone_share == pytest.approx(2 / 3)
    assert "Run 10 or 12 replicas" in reply.findings[0].fix


def test_topology_keys_keeps_calls_on_the_node_and_drops_them_on_edge():
    reply = bayplan.route(bayplan.load(CASES / "topology-keys.yaml"), "svc/nginx")

    assert answering(reply) == {"master": ["master"], "worker": ["worker"], "edge": []}
    assert codes(reply) == [("error", "traffic-dropped"), ("warning", "removed-field")]
    assert (reply.cross_zone_share, reply.traffic.dropped_share) == (0, pytest.approx(1 / 3))


@pytest.mark.parametrize(
    ("spec", "version", "from_a1", "from_a2", "from_c1"),
    [
        ({}, "1.34", "a1 b1", "a1 b1", "a1 b1"),
        ({"trafficDistribution": "PreferClose"}, "1.31", "a1", "a1", "a1 b1"),
        ({"trafficDistribution": "PreferClose"}, "1.30", "a1 b1", "a1 b1", "a1 b1"),
        ({"trafficDistribution": "PreferSameNode"}, "1.34", "a1", "a1", "a1 b1"),
        ({"internalTrafficPolicy": "Local"}, "1.34", "a1", "", ""),
        ({"internalTrafficPolicy": "Local"}, "1.21", "a1 b1", "a1 b1", "a1 b1"),
        ({"topologyKeys": [b.HOST]}, "1.21", "a1", "", ""),
        ({"topologyKeys": [b.HOST, "*"]}, "1.19", "a1", "a1 b1", "a1 b1"),
        ({"topologyKeys": ["example.com/rack", b.ZONE]}, None, "a1", "a1", ""),
        ({"topologyKeys": [b.HOST]}, "1.22", "a1 b1", "a1 b1", "a1 b1"),
    ],
)
def test_each_mode_follows_the_release(spec, version, from_a1, from_a2, from_c1):
    chosen = answering(route(*FOUR, *pods_on("a1", "b1"), service(**spec), version=version))

    assert [" ".join(chosen[node]) for node in ("a1", "a2", "c1")] == [from_a1, from_a2, from_c1]


@pytest.mark.parametrize(("version", "reached"), [("1.20", ["a1"]), ("1.21", [])])
def test_slices_carry_a_region_only_up_to_1_20(version, reached):
    nodes = b.zoned("a1", "b1", labels={REGION: "west"})

    reply = route(*nodes, *pods_on("a1"), service(topologyKeys=[REGION]), version=version)

    assert answering(reply)["b1"] == reached
    assert (("warning", "idle-rule") in codes(reply)) == (not reached)


@pytest.mark.parametrize(("version", "reached"), [("1.20", ["b1"]), ("1.21", [])])
def test_on_1_21_an_unready_endpoint_wins_its_key_and_the_call_is_dropped(version, reached):
    pods = pods_on("a1", "b1", unready=[0])

    reply = route(*NODES, *pods, service(topologyKeys=[b.HOST, "*"]), version=version)

    assert answering(reply)["a1"] == reached
    assert any("not ready" in each.message for each in reply.findings) == (not reached)


@pytest.mark.parametrize(
    ("spec", "error"),
    [
        ({"topologyKeys": ["*", b.ZONE]}, "must be the last value"),
        ({"topologyKeys": [b.ZONE, b.ZONE]}, "Duplicate value"),
        ({"topologyKeys": ["not a key"]}, "Invalid value"),
        ({"topologyKeys": [f"k{n}" for n in range(17)]}, "at most 16"),
        (
            {"topologyKeys": ["*"], "type": "NodePort", "externalTrafficPolicy": "Local"},
            "may not be specified",
        ),
    ],
)
def test_invalid_topology_keys_are_refused_with_the_reason(spec, error):
    with pytest.raises(bayplan.UsageError, match=error):
        route(*NODES, service(**spec), valid=False)


def test_auto_lends_endpoints_across_zones_where_prefer_close_overloads_one():
    pods = pods_on("a1", "a1", "a1", "a1", "b1", "c1")

    auto = route(*NODES, *pods, service(AUTO))
    close = route(*NODES, *pods, service(trafficDistribution="PreferClose"))

    assert answering(auto) == {"a1": ["a1", "a1"], "b1": ["a1", "b1"], "c1": ["a1", "c1"]}
    assert (auto.traffic.hottest_to_mean, codes(auto)) == (1, [])
    assert (close.traffic.hottest_to_mean, codes(close)) == (2, [("warning", "hot-endpoint")])


@pytest.mark.parametrize(
    ("nodes", "on", "event", "cause"),
    [
        (NODES, "a1 b1", "Insufficient number of endpoints (2 endpoints, 3 zones)", "1+1+1"),
        (NODES, "a1 a1 b1 c1", "Unable to allocate minimum", "2+2+2"),
        ([*NODES, b.node("bare")], "a1 b1 c1", "Insufficient Node information", "see bare"),
        (b.zoned("a1", "a2"), "a1 a2", "Insufficient Node information", "two zones"),
        (
            [*NODES, b.node("boss", labels={"node-role.kubernetes.io/master": ""})],
            "a1 b1 boss",
            "One or more endpoints do not have a zone",
            "see boss",
        ),
    ],
)
def test_each_reason_for_withholding_hints_is_given(nodes, on, event, cause):
    reply = route(*nodes, *pods_on(*on.split()), service(AUTO))

    (finding,) = reply.findings
    assert (reply.hints, finding.code) == (False, "hints-off")
    assert finding.quote.startswith(event)
    assert cause in finding.message


def test_the_annotation_wins_even_when_it_withholds():
    reply = route(*NODES, *pods_on("a1", "b1"), service(AUTO, trafficDistribution="PreferClose"))

    assert not reply.hints
    assert reply.findings[0].fix.startswith("Remove the annotation")


@pytest.mark.parametrize(
    ("annotations", "version", "text"),
    [(AUTO, "1.26", "not read before 1.27"), (dict.fromkeys(AUTO, "AUTO"), "1.34", "'AUTO'")],
)
def test_an_annotation_that_does_nothing_is_pointed_out(annotations, version, text):
    reply = route(*NODES, *pods_on("a1", "b1", "c1"), service(annotations), version=version)

    assert not reply.hints
    assert text in reply.findings[0].message


@pytest.mark.parametrize(
    ("states", "spec", "version", "reached"),
    [
        ({"unready": [0]}, {}, None, ["b1"]),
        ({"terminating": [0]}, {}, None, ["b1"]),
        ({"terminating": [0], "unready": [1]}, {}, None, ["a1"]),
        ({"terminating": [0], "unready": [1]}, {}, "1.25", []),
        ({"terminating": [0]}, {"internalTrafficPolicy": "Local"}, None, ["a1"]),
        ({"unready": [0, 1]}, {"publishNotReadyAddresses": True}, None, ["a1", "b1"]),
    ],
)
def test_unready_and_terminating_endpoints(states, spec, version, reached):
    reply = route(*NODES, *pods_on("a1", "b1", **states), service(**spec), version=version)

    assert answering(reply)["a1"] == reached


def test_a_balancer_with_the_local_policy_shares_by_node_and_drops_nothing():
    balanced = service(type="LoadBalancer", externalTrafficPolicy="Local")
    manifests = (*NODES, *pods_on("a1", "a1", "a1", "b1"), balanced)

    outside, inside = route(*manifests, external=True), route(*manifests)

    assert (outside.load[0].node, outside.load[0].share) == ("b1", 0.5)
    assert codes(outside) == [("warning", "hot-endpoint")]
    assert inside.traffic.hottest_to_mean == 1


@pytest.mark.parametrize("seed", range(40))
def test_the_figures_are_the_sums_of_what_each_client_gets(seed):
    dice = Random(seed)
    names = [f"{dice.choice('abc')}{n}" for n in range(dice.randint(2, 7))]
    setting = dice.choice(
        [
            {},
            {"annotations": AUTO},
            {"trafficDistribution": "PreferSameNode"},
            {"internalTrafficPolicy": "Local"},
            {"topologyKeys": [b.HOST, b.ZONE]},
        ]
    )
    pods = pods_on(*dice.choices(names, k=dice.randint(1, 12)))

    reply = route(*b.zoned(*names), *pods, service(**setting), runs=1)

    calls = [(c, e) for c in reply.clients for e in c.endpoints]
    served = sum(bool(client.endpoints) for client in reply.clients)
    crossing = sum(e.share for c, e in calls if c.zone != e.zone) / served
    assert reply.cross_zone_share == pytest.approx(crossing)
    assert reply.traffic.dropped_nodes == len(names) - served
    for pod in reply.load:
        assert pod.share == pytest.approx(
            sum(e.share for _, e in calls if e.pod == pod.pod) / served
        )
