"""`capacity TARGET`: how many more replicas fit, and what stops the next one."""

import random

import pytest

import bayplan
from bayplan.questions.capacity import filling
from tests import builders as b
from tests.karpenter import build
from tests.karpenter.build import TYPE, rule


def more(*manifests, target="deploy/web", **options):
    return bayplan.capacity(b.load(*manifests, **options), target).replicas


def test_it_counts_the_room_on_each_node_and_quotes_the_scheduler():
    nodes = [b.node("a1", 4, zone="a"), b.node("b1", 8, zone="b")]

    answer = more(*nodes, b.deployment("web", 2, cpu=1), b.pod("db", cpu=3, nodeName="a1"))

    assert (answer.placed, answer.more, sum(answer.where.zones.values())) == (2, 7, 7)
    assert answer.stopped_by.message.startswith("0/2 nodes are available: 2 Insufficient cpu.")
    assert "asks for 1 CPU" in answer.stopped_by.cause


def test_a_hard_spread_stops_at_the_smallest_zone():
    nodes = [b.node("a1", 2, zone="a"), b.node("b1", 30, zone="b")]
    web = b.deployment("web", 1, cpu=1, topologySpreadConstraints=[b.spread(b.ZONE, "web")])

    answer = more(*nodes, web)

    assert answer.more == 4
    assert "maxSkew" in answer.stopped_by.cause


def test_a_quota_stops_it_before_the_nodes_do():
    answer = more(b.node("n1", 16), b.deployment("web", 2, cpu=1), b.quota({"requests.cpu": "5"}))

    assert (answer.more, answer.stopped_by.by) == (3, "admission")
    assert answer.stopped_by.message.startswith("exceeded quota")


def test_attach_limits_stop_a_stateful_set():
    storage = [b.storage_class(), b.attach_limit("n1", 5)]

    answer = more(b.node("n1"), *storage, b.stateful_set("db", 2, storage="gp3"), target="sts/db")

    assert answer.more == 3
    assert "exceed max volume count" in answer.stopped_by.message


def test_a_shared_disk_serves_only_its_own_node():
    web = b.deployment("web", 1, cpu=1, claims=["data"])

    answer = more(*b.zoned("a1", "a2"), b.storage_class(), b.claim(), web)

    assert (answer.more, answer.schedulable, answer.stopped_by.by) == (0, 7, "volume")


def test_preemption_is_named_and_not_counted():
    web = b.deployment("web", 1, cpu=1, priorityClassName="high")

    answer = more(b.node("n1"), b.priority_class("high", 10), web, b.pod("low", cpu=2))

    assert (answer.more, answer.stopped_by.could_preempt) == (1, ("pod/default/low",))


def test_a_workload_with_pending_pods_has_room_for_none():
    reply = bayplan.capacity(b.load(b.node("n1"), b.deployment("web", 6, cpu=1)), "deploy/web")

    assert (reply.replicas.placed, reply.replicas.more) == (4, 0)
    assert [each.code for each in reply.findings] == ["pending"]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"subnets": "10.0.0.0/27"}, "subnet"), ({"cni": "MINIMUM_IP_TARGET=6"}, "only 6 pods")],
    ids=["a small subnet", "a capped pool"],
)
def test_addresses_stop_it_where_a_plan_first_lacks_one(options, words):
    def lacks_addresses(replicas):
        cluster = b.load(b.deployment("web", replicas, cpu="10m"), nodes="1:m5.xlarge", **options)
        return any(node.pods_without_address for node in bayplan.ips(cluster).nodes)

    answer = more(b.deployment("web", 1, cpu="10m"), nodes="1:m5.xlarge", **options)

    assert answer.stopped_by.by == "addresses"
    assert words in answer.stopped_by.cause
    assert answer.schedulable == 55
    assert (lacks_addresses(1 + answer.more), lacks_addresses(2 + answer.more)) == (False, True)


def group(**fields):
    return b.config({"name": "pool", "count": 1, "capacity": {"cpu": 4, "memory": "16Gi"}} | fields)


def test_autoscaled_nodes_are_counted_apart_and_with_their_daemons():
    config = group(maxCount=4, autoscaled=True)

    answer = more(config, b.daemon_set(cpu=1), b.deployment("web", 1, cpu=1))

    (pool,) = answer.autoscaled.groups
    assert (answer.more, answer.autoscaled.more) == (2, 11)
    assert (pool.nodes, pool.per_node, pool.more) == (3, 3, 9)


def test_a_maximum_alone_adds_no_node():
    assert more(group(maxCount=4), b.deployment("web", 1, cpu=1)).autoscaled is None


def pool(**spec):
    return build.pool(rule(TYPE, "m5.xlarge"), name="general", **spec)


def test_a_node_pool_grows_to_its_limits_or_without_end():
    web = b.deployment("web", 1, cpu=1)

    limited = more(b.node("n1"), pool(limits={"cpu": "20"}), web).autoscaled
    endless = more(b.node("n1"), pool(), web).autoscaled
    by_quota = more(b.node("n1"), pool(), web, b.quota({"pods": "6"})).autoscaled

    assert (limited.groups[0].nodes, limited.more) == (5, 3 + 5 * 3)
    assert (endless.more, endless.stopped_by) == (None, None)
    assert (by_quota.more, by_quota.stopped_by.by) == (5, "admission")


def test_a_pod_stands_for_more_like_it():
    assert more(b.node("n1"), b.pod("one", cpu=1), target="pod/one").more == 3


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("ds/agent", "one pod on each node"),
        ("svc/web", "no pods"),
        ("deploy/wep", "not in the plan"),
    ],
)
def test_a_target_without_a_count_is_refused(target, words):
    with pytest.raises(bayplan.UsageError, match=words):
        more(b.node("n1"), b.daemon_set(), b.deployment("web"), target=target)


def test_a_count_that_is_cut_short_is_given_as_a_floor(monkeypatch):
    monkeypatch.setattr(filling, "NODES_IN_SINGLE_CYCLES", 20_000)
    cluster = b.load(b.node("n1"), b.storage_class(), b.stateful_set("db", 1, storage="gp3"))

    reply = bayplan.capacity(cluster, "sts/db")

    assert (reply.replicas.more, reply.replicas.stopped_by) == (20, None)
    assert any("room for 109 at most" in each for each in reply.assumptions)


RULES = (
    {},
    {"topologySpreadConstraints": [b.spread(b.ZONE, "web")]},
    {"topologySpreadConstraints": [b.spread(b.HOST, "web", 3)]},
    {"topologySpreadConstraints": [b.spread(b.ZONE, "web", 20, minDomains=4)]},
    {"affinity": b.away_from(b.term("db"))},
)


@pytest.mark.parametrize("seed", range(20))
def test_the_count_is_the_most_that_a_plan_places_in_bulk_too(seed, monkeypatch):
    dice = random.Random(seed)
    nodes = [b.node(f"n{n}", dice.randint(3, 9), zone=dice.choice("abc")) for n in range(6)]
    others = [*nodes, b.deployment("db", 2, cpu=1)]
    kind = b.deployment if seed < 15 else b.stateful_set

    def web(replicas):
        return kind("web", replicas, cpu="300m", **RULES[seed % len(RULES)])

    target = "deploy/web" if seed < 15 else "sts/web"
    one_by_one = more(*others, web(3), target=target)
    monkeypatch.setattr(filling, "MOST_SCORED", 0)
    in_bulk = more(*others, web(3), target=target)

    assert one_by_one.more == in_bulk.more == b.plan(*others, web(500)).workloads[-1].placed - 3
    assert one_by_one.where.zones == in_bulk.where.zones


def test_a_scheduler_that_checks_no_resources_is_asked_only_until_it_passes_the_limit_on_pods():
    lax = b.scheduler_config()
    lax["profiles"][0]["plugins"] = {"filter": {"disabled": [{"name": "NodeResourcesFit"}]}}
    manifests = (lax, b.node("n1", has={"pods": 10}), b.deployment("web", 1, cpu=1))

    reply = bayplan.capacity(b.load(*manifests), "deploy/web")

    assert bayplan.render(reply).startswith("deployment/default/web: at least 10 more")
