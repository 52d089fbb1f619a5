"""`capacity` without a target: the fewest nodes of each group."""

import itertools
import random

import pytest

import bayplan
from bayplan.questions.capacity import fewest_nodes, search
from bayplan.questions.capacity.search import SizingRunner
from tests import builders as b
from tests.karpenter.build import TYPE, pool, rule

MIRROR = "kubernetes.io/config.mirror"


def group(name="pool", count=3, cpu=4, **fields):
    return {"name": name, "count": count, "capacity": {"cpu": cpu, "memory": "64Gi"}} | fields


def reply_for(*manifests, runs=2, **goal):
    return bayplan.capacity(b.load(*manifests), runs=runs, **goal)


def sized(*manifests, **goal):
    return reply_for(*manifests, **goal).nodes


def needed(answer):
    return {each.name: each.needed for each in answer.groups}


@pytest.mark.parametrize("count", [0, 1, 4, 40])
def test_a_group_grows_or_shrinks_with_its_daemons(count):
    answer = sized(
        b.config(group(count=count)), b.daemon_set(cpu=1), b.deployment("web", 10, cpu=1)
    )

    assert (answer.needed, answer.lower_bound, answer.fewest) == (4, 4, True)
    assert answer.groups[0].cpu == 14 / 16


def test_one_group_grows_while_another_shrinks():
    groups = [group("web", 9), group("gpu", 1, labels={"gpu": "yes"}, taints=["gpu:NoSchedule"])]
    on_gpus = {"nodeSelector": {"gpu": "yes"}, "tolerations": [{"operator": "Exists"}]}
    workloads = [b.deployment("web", 5, cpu=1), b.deployment("train", 3, cpu=3, **on_gpus)]

    answer = sized(b.config(*groups), *workloads)

    assert (needed(answer), answer.fewest) == ({"web": 2, "gpu": 3}, True)


def test_a_group_within_its_limit_grows_before_one_beyond():
    groups = [group("small", 1, maxCount=9), group("large", 1, cpu=8, maxCount=1)]

    answer = sized(b.config(*groups), b.deployment("web", 16, cpu=1))

    assert needed(answer) == {"small": 2, "large": 1}


def test_anti_affinity_takes_a_node_for_each_pod():
    web = b.deployment("web", 11, affinity=b.away_from(b.term("web")))

    answer = sized(b.config(group()), web)

    assert (answer.needed, answer.fewest) == (11, True)


def test_where_the_scheduler_packs_badly_the_answer_is_not_called_fewest():
    workloads = [b.deployment("small", 4, cpu=1), b.deployment("large", 1, cpu=4)]

    answer = sized(b.config(group(count=6)), *workloads)

    assert (answer.needed, answer.lower_bound, answer.fewest) == (5, 2, False)


def test_a_target_use_leaves_headroom():
    answer = sized(b.config(group()), b.deployment("web", 20, cpu=1), target_use=0.5)

    assert (answer.needed, answer.fewest, answer.groups[0].cpu) == (10, True, 0.5)


def test_surviving_a_zone_keeps_enough_in_the_other_two():
    config = b.config(group(zones=["a", "b", "c"]))

    answer = sized(config, b.deployment("web", 16, cpu=1), survive="zone")

    assert (answer.needed, answer.fewest) == (6, True)
    assert answer.groups[0].zones == {"a": 2, "b": 2, "c": 2}


def test_surviving_a_rack():
    racked = [
        b.node(f"n{n}", zone="a", labels={"placement/partition": f"{n % 5}"}) for n in range(20)
    ]

    answer = sized(*racked, b.deployment("web", 32, cpu=1), survive="rack")

    assert (answer.needed, answer.fewest) == (10, True)


def test_a_volume_in_the_lost_zone_is_reported_and_sizes_nothing():
    config = b.config(group(zones=["a", "b", "c"]))
    db = b.stateful_set("db", 3, storage="gp3", parallel=True, cpu=1)

    reply = reply_for(config, b.storage_class(), db, survive="zone")

    assert (reply.nodes.needed, reply.nodes.unrecovered) == (3, 1)
    assert [(each.code, each.severity) for each in reply.findings] == [("no-recovery", "warning")]


def test_pods_that_no_node_suits_are_an_error_and_the_rest_is_sized():
    workloads = [b.deployment("web", 5, cpu=1), b.deployment("huge", 2, cpu=5)]

    reply = reply_for(b.config(group()), *workloads)

    assert (reply.nodes.needed, reply.nodes.unplaceable) == (2, 2)
    assert [(f.code, f.object) for f in reply.findings] == [("pending", "deployment/default/huge")]


def test_a_waiver_applies():
    config = b.config(group()) | {"waivers": [{"code": "pending", "reason": "known"}]}

    reply = reply_for(config, b.deployment("huge", 2, cpu=5))

    assert (reply.findings, len(reply.waived)) == ((), 1)


def test_a_capped_pool_of_addresses_takes_more_nodes():
    cluster = b.load(b.deployment("web", 20), nodes="2:m5.xlarge", cni="MINIMUM_IP_TARGET=6")

    reply = bayplan.capacity(cluster, runs=2)

    assert (reply.nodes.needed, reply.findings) == (4, ())
    assert not any("do not fit" in each for each in reply.assumptions)


def test_a_subnet_that_is_too_small_is_an_error():
    cluster = b.load(b.deployment("web", 40), nodes="1:m5.xlarge", subnets="10.0.0.0/27")

    assert "no-address" in {each.code for each in bayplan.capacity(cluster, runs=1).findings}


def in_three_zones(bits):
    cidrs = {f"us-east-1{zone}": f"10.0.{n}.0/{bits}" for n, zone in enumerate("abc")}
    nodes = {"name": "web", "instanceType": "m5.xlarge", "count": 6, "zones": list(cidrs)}
    return b.config(nodes, subnets=[{"cidr": cidr, "zone": zone} for zone, cidr in cidrs.items()])


@pytest.mark.parametrize(
    ("bits", "codes"),
    [(24, set()), (26, {"subnet-exhausted"}), (27, {"subnet-exhausted", "no-address"})],
)
def test_a_short_subnet_is_reported_and_changes_no_size(bits, codes):
    reply = reply_for(in_three_zones(bits), b.deployment("web", 36, cpu="500m"), survive="zone")

    assert (reply.nodes.needed, {each.code for each in reply.findings}) == (9, codes)


def test_no_node_is_removed_where_that_would_fill_a_subnet():
    subnets = [
        {"name": "small", "cidr": "10.0.0.0/27", "zone": "us-east-1a"},
        {"name": "large", "cidr": "10.0.1.0/24", "zone": "us-east-1a"},
    ]
    groups = [
        {"name": "a", "instanceType": "m5.2xlarge", "count": 1, "subnets": ["small"]},
        {"name": "b", "instanceType": "m5.xlarge", "count": 6, "subnets": ["large"]},
    ]

    reply = reply_for(b.config(*groups, subnets=subnets), b.deployment("web", 40, cpu="100m"))

    assert reply.nodes.needed < 7
    assert "no-address" not in {each.code for each in reply.findings}


def test_a_large_cluster_shrinks_although_one_try_spends_the_budget(monkeypatch):
    monkeypatch.setattr(fewest_nodes, "PLACEMENTS", 1)
    workloads = [b.deployment("small", 300, cpu=1), b.deployment("large", 1, cpu=4)]

    answer = sized(b.config(group(count=1000)), *workloads, runs=1)

    assert (answer.lower_bound, answer.searched_out) == (76, True)
    assert 301 <= answer.needed <= 320


def test_nodes_without_groups_are_grouped_by_size_and_labels():
    nodes = [
        *(b.node(f"s{n}", 4) for n in range(3)),
        *(b.node(f"l{n}", 16, "64Gi") for n in range(2)),
        b.node("d0", 4, labels={"disk": "ssd"}),
    ]
    db = b.deployment("db", 2, cpu=3, nodeSelector={"disk": "ssd"})

    answer = sized(*nodes, db, b.deployment("web", 12, cpu=1))

    assert needed(answer) == {"4cpu-16Gi": 0, "16cpu-64Gi": 1, "ssd": 2}


def test_a_node_pool_grows_by_a_size_that_its_pods_need():
    general = pool(rule(TYPE, "m5.large", "m5.4xlarge"), name="general")
    labels = {"karpenter.sh/nodepool": "general", TYPE: "m5.large"}

    reply = reply_for(general, b.node("n1", 2, labels=labels), b.deployment("web", 2, cpu=10))

    assert (reply.nodes.unplaceable, reply.findings) == (0, ())
    assert "m5.4xlarge" in reply.nodes.groups[0].size


def operator_pod(name, on, cpu):
    return b.running(name, on, owner=b.manifest("Gadget", "gadget"), cpu=cpu)


def test_a_tight_running_cluster_is_not_told_to_grow():
    small = [operator_pod(f"small{n}", "n0", 1) for n in range(4)]

    answer = sized(*map(b.node, ["n0", "n1", "n2"]), *small, operator_pod("large", "n2", 4))

    assert (answer.needed, answer.afresh, answer.groups[0].spare) == (2, False, ("n1",))


def test_the_node_with_the_smallest_pods_is_the_one_to_drain():
    small = [operator_pod(f"s{n}", f"n{n % 2}", 1) for n in range(4)]

    answer = sized(*map(b.node, ["n0", "n1", "n2"]), operator_pod("large", "n2", 4), *small)

    assert (answer.needed, answer.afresh, answer.groups[0].spare) == (2, False, ("n1",))


def test_the_node_with_the_largest_pod_is_drained_first():
    sizes = {"n0": ["2500m"], "n1": ["2500m"], "n2": ["500m", "500m"], "n3": ["1500m"]}
    pods = [operator_pod(f"{on}-{n}", on, cpu) for on in sizes for n, cpu in enumerate(sizes[on])]

    answer = sized(*map(b.node, sizes), *pods)

    assert (answer.needed, answer.afresh, answer.groups[0].spare) == (2, False, ("n3", "n2"))


def test_it_says_when_draining_the_spare_nodes_is_not_enough():
    large = [operator_pod(f"large{n}", f"n{n}", 2) for n in range(3)]
    small = [operator_pod(f"small{n}", f"n{n}", 1) for n in range(2)]

    answer = sized(*map(b.node, ["n0", "n1", "n2"]), *large, *small)

    assert (answer.needed, answer.afresh) == (2, True)


def test_the_control_plane_and_pinned_nodes_stay_and_cordoned_ones_go():
    master = {"labels": {"node-role.kubernetes.io/control-plane": ""}, "taints": ["cp:NoSchedule"]}
    nodes = [b.node("m", **master), b.node("n0", unschedulable=True), b.node("n1"), b.node("n2")]

    answer = sized(*nodes, b.pod("tied", cpu=1, nodeName="n2"), b.deployment("web", 2, cpu=1))

    assert {name for each in answer.groups for name in each.spare} == {"n0", "n1"}
    assert answer.fewest


def test_a_bound_volume_keeps_a_node_in_its_zone():
    web = b.deployment("web", 1, claims=["data"])

    answer = sized(*b.zoned("a1", "b1", "c1"), *b.bound_claim("data", "c"), web)

    assert (answer.needed, answer.groups[0].zones) == (1, {"c": 1})


def test_a_search_out_of_budget_says_so(monkeypatch):
    monkeypatch.setattr(fewest_nodes, "PLACEMENTS", 1)
    monkeypatch.setattr(search, "LEAST_TRIES", 1)

    reply = reply_for(b.config(group(count=9)), b.deployment("web", 5, cpu=1))

    assert (reply.nodes.needed, reply.nodes.searched_out, reply.nodes.fewest) == (9, True, False)


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        ({"survive": "zone"}, "all in one zone"),
        ({"survive": "rack"}, "no node's rack is known"),
        ({"survive": "node"}, "zone or rack"),
        ({"target_use": 0.2}, "daemons alone request 25%"),
        ({"target_use": 80}, "share"),
        ({"target": "deploy/web", "survive": "zone"}, "cannot go with a TARGET"),
    ],
)
def test_a_goal_that_cannot_be_met_is_refused(goal, words):
    with pytest.raises(bayplan.UsageError, match=words):
        sized(*b.zoned("a1", "a2"), b.daemon_set(cpu=1), b.deployment("web"), **goal)


def packs(rooms, pods):
    """By trying every way. A pod is its CPU, and the pools that take it."""
    if not pods:
        return True
    (cpu, pools), *rest = pods
    choices = {each: n for n, each in enumerate(rooms) if each[0] in pools and each[1] >= cpu}
    return any(
        packs([*rooms[:n], (pool, room - cpu), *rooms[n + 1 :]], rest)
        for (pool, room), n in choices.items()
    )


@pytest.mark.parametrize("seed", range(12, 24))
def test_the_answer_holds_in_a_plan_and_nothing_packs_below_the_bound(seed):
    dice = random.Random(seed)
    cpus = {"x": dice.choice([4, 5]), "y": dice.choice([4, 6, 8])}
    counts = {name: dice.randint(1, 5) for name in cpus}
    drawn = [(dice.randint(1, 3), dice.randint(1, 4), dice.choice(["x", "y", "xy"])) for _ in "abc"]
    workloads = [
        b.deployment(f"w{n}", replicas, cpu=cpu, nodeSelector={"p": on} if on in cpus else {})
        for n, (replicas, cpu, on) in enumerate(drawn)
    ]

    def config(sizes):
        return b.config(*(group(p, sizes[p], cpus[p], labels={"p": p}) for p in cpus))

    answer = sized(config(counts), *workloads, runs=8)

    assert not any(each.pending for each in b.plan(config(needed(answer)), *workloads).workloads)
    pods = [(cpu, on) for replicas, cpu, on in drawn for _ in range(replicas)]
    most = {p: max(counts[p], needed(answer)[p]) for p in cpus}
    for x, y in itertools.product(range(most["x"] + 1), range(most["y"] + 1)):
        if x + y < answer.lower_bound:
            assert not packs([("x", cpus["x"])] * x + [("y", cpus["y"])] * y, pods)


@pytest.mark.parametrize("goal", [{}, {"target_use": 0.5}])
def test_growth_ends_where_use_only_creeps_towards_what_it_cannot_reach(goal, monkeypatch):
    """Each node's daemon takes all but a sliver of the target, or one node is overfull for good."""
    tried, run = [], SizingRunner.run
    monkeypatch.setattr(SizingRunner, "run", lambda *a: tried.append(sum(a[1])) or run(*a))
    overfull = b.running("stray", "a1", cpu="400", metadata={"annotations": {MIRROR: "x"}})

    sized(*b.zoned("a1", "b1"), overfull, b.daemon_set(cpu="1999m"), b.deployment(cpu="2"), **goal)

    assert 0 < max(tried) < 50


def test_workloads_that_a_loss_strands_for_one_cause_share_a_finding():
    databases = [b.stateful_set(f"db-{n}", storage="gp3") for n in range(4)]

    reply = reply_for(
        b.config(group(zones=["a", "b", "c"])), b.storage_class(), *databases, survive="zone"
    )

    [finding] = reply.findings
    assert [part.code for part in finding.parts] == ["no-recovery"] * 4
