"""Rollouts, outages, addresses, traffic, rules and `explain` on nodes that autoscalers launch."""

import random
from pathlib import Path

import pytest
from msgspec.structs import replace

import bayplan
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.simulator import Simulator
from tests import builders as b
from tests.karpenter.build import CAPACITY_TYPE, TYPE, pool, rule
from tests.replies import codes, fitting
from tests.rollouts.build import hpa, live, rolling

CASES = Path(__file__).parents[1] / "cases" / "autoscalers"
ZONES = [f"eu-west-1{letter}" for letter in "abc"]
NO_GAP = rolling(1, 0)
GROUP = "apps"


def subnets(*lengths):
    return [
        {"name": zone[-1], "zone": zone, "cidr": f"10.0.{16 * n}.0/{length}"}
        for n, (zone, length) in enumerate(zip(ZONES, lengths or (20, 20, 20), strict=False))
    ]


def karpenter(*requirements, types=("m5.large",), cpus=None, sizes=(), groups=(), kubelet=None):
    """A NodePool with no node yet. An m5.large holds one pod of 1 CPU."""
    rules = [rule(key, *values, operator=operator) for key, operator, *values in requirements]
    rules += [rule(TYPE, *types)] if types else []
    node_class = {
        "role": "node",
        "amiSelectorTerms": [{"alias": "al2023@latest"}],
        "subnetSelectorTerms": [{"tags": {"use": "nodes"}}],
        "securityGroupSelectorTerms": [{"tags": {"use": "nodes"}}],
    } | ({"kubelet": kubelet} if kubelet else {})
    return [
        b.config(*groups, subnets=subnets(*sizes)),
        pool(*rules, **{"limits": {"cpu": cpus}} if cpus else {}),
        b.manifest("EC2NodeClass", "default", spec=node_class)
        | {"apiVersion": "karpenter.k8s.aws/v1"},
    ]


def cluster_autoscaler(most=60, count=0, zones=ZONES):
    """An eksctl group of m5.large over three zones, and room for the autoscaler itself."""
    system = {"name": "system", "instanceType": "m5.large", "desiredCapacity": 1}
    system |= {"taints": [{"key": "CriticalAddonsOnly", "effect": "NoSchedule"}]}
    apps = {"name": GROUP, "instanceType": "m5.large", "availabilityZones": zones}
    apps |= {"desiredCapacity": count, "minSize": 0, "maxSize": most}
    command = ["./cluster-autoscaler", "--cloud-provider=aws"]
    command += ["--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled"]
    image = "registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.0"
    return [
        {
            "apiVersion": "eksctl.io/v1alpha5",
            "kind": "ClusterConfig",
            "metadata": {"name": "demo", "region": "eu-west-1"},
            "availabilityZones": ZONES,
            "addonsConfig": {"disableDefaultAddons": True},
            "addons": [{"name": "vpc-cni"}, {"name": "kube-proxy"}],
            "managedNodeGroups": [system, apps],
        },
        b.deployment(
            "cluster-autoscaler",
            namespace="kube-system",
            nodeSelector={"eks.amazonaws.com/nodegroup": "system"},
            tolerations=[{"key": "CriticalAddonsOnly", "operator": "Exists"}],
            containers=[b.container("cluster-autoscaler") | {"image": image, "command": command}],
        ),
    ]


def up_to(kind, nodes):
    return karpenter(cpus=2 * nodes) if kind is karpenter else cluster_autoscaler(nodes)


either = pytest.mark.parametrize("kind", [karpenter, cluster_autoscaler])


def web(replicas=3, cpu=1, **fields):
    return b.deployment("web", replicas, cpu=cpu, **{"own": NO_GAP} | fields)


def over_zones(app="web"):
    return {"topologySpreadConstraints": [b.spread(b.ZONE, app)]}


def finding(reply, code, object="deployment/default/web"):
    parts = (part for each in reply.findings for part in each.unfolded)
    (found,) = (each for each in parts if (each.code, each.object) == (code, object))
    return found


def loss_of(reply, name="deployment/default/web"):
    (found,) = (each for each in reply.domains[0].workloads if each.name == name)
    return found


def case(name):
    return bayplan.plan(bayplan.load(CASES / f"{name}.yaml"), runs=2)


@either
def test_a_surge_gets_a_node_and_the_update_is_proved_to_finish(kind):
    reply = bayplan.rollout(b.load(*kind(), web()), "deploy/web", runs=4, times=2)

    assert (reply.finishes, reply.stuck_runs) == ("always", 0)
    assert "apps-new-4" in reply.final.nodes
    assert "wait for 1 node to be launched: 1 m5.large" in finding(reply, "waits-for-node").message
    assert [each.finished for each in reply.drift] == [4, 4]


def test_the_peak_of_addresses_counts_the_node_of_the_surge():
    cluster = b.load(*karpenter(), web())
    settled = sum(each.wanted for each in bayplan.ips(cluster).subnets)

    peak = bayplan.rollout(cluster, "deploy/web", runs=2).peak_addresses

    assert sum(peak.values()) == settled // 3 * 4


def test_an_update_that_needs_a_node_in_each_zone_gets_them_all():
    rule = b.spread(b.ZONE, "web", matchLabelKeys=["pod-template-hash"])
    apart = b.away_from(b.term("web"))
    cluster = b.load(*karpenter(), web(topologySpreadConstraints=[rule], affinity=apart))

    reply = bayplan.rollout(cluster, "deploy/web", runs=8)

    assert reply.finishes == "always"
    assert reply.final.zones == dict.fromkeys(ZONES, 1)


@either
def test_an_update_is_stuck_where_no_node_can_come_and_says_why(kind):
    reply = bayplan.rollout(b.load(*up_to(kind, 3), web()), "deploy/web", runs=2)

    assert reply.finishes == "never"
    assert "apps suits it, but reaches its limit" in finding(reply, "rollout-stuck").message


@either
def test_scaling_out_from_nothing_launches_nodes(kind):
    reply = bayplan.rollout(b.load(*kind(), web(0)), "deploy/web", replicas=5, runs=2)

    assert reply.finishes == "always"
    assert len(reply.final.nodes) == 5


@either
@pytest.mark.parametrize(("nodes", "is_short"), [(9, False), (6, True)])
def test_an_hpa_is_short_only_of_what_the_autoscaler_cannot_launch(kind, nodes, is_short):
    cluster = b.load(*up_to(kind, nodes), web(), hpa("web", 3, 8))

    reply = bayplan.plan(cluster, only="rollout", runs=2)

    assert reply.answers[0].status == ("warn" if is_short else "ok")
    if is_short:
        assert "room for only 6. " in finding(reply, "pending").message
        assert "reaches its limit" in finding(reply, "pending").message


def test_the_inputs_own_change_gets_the_same_nodes_in_the_plan_and_in_its_rollout():
    before = live(web(cpu="100m"), "small", "small", "small")
    cluster = b.load(*karpenter(), b.node("small", cpu="500m", zone=ZONES[0]), *before, web())

    plan = bayplan.plan(cluster, only=("fit", "rollout"), runs=2)
    alone = bayplan.rollout(cluster, "deploy/web", runs=2)

    launched = tuple(each.name for each in plan.launches)
    assert [each.status for each in plan.answers] == ["ok", "ok"]
    assert (plan.rollouts[0].finishes, plan.rollouts[0].launched) == ("always", launched)
    assert tuple(alone.final.nodes) == launched
    assert set(alone.final.zones) == {each.zone for each in plan.launches}


def test_with_no_node_and_none_to_come_every_command_still_answers():
    cluster = b.load(*karpenter(), web(cpu=64), b.service("web", "web"))

    statuses = {each.question: each.status for each in bayplan.plan(cluster).answers}
    reply = bayplan.rollout(cluster, "deploy/web", runs=2)

    assert {statuses[each] for each in ("rollout", "outage", "traffic")} == {"unknown"}
    assert "the largest type of NodePool apps" in finding(reply, "rollout-stuck").message


@either
def test_a_lost_launched_node_is_replaced_by_another(kind):
    reply = bayplan.outage(b.load(*kind(), web()), by="node", runs=1)

    loss = loss_of(reply)
    assert (loss.lost.start, loss.pending_while_unreachable, loss.pending_after_deletion) == (
        1,
        0,
        0,
    )
    assert [each.code for each in reply.findings if each.object == loss.name] == ["waits-for-node"]


def test_no_node_is_launched_into_the_lost_zone():
    cluster = b.load(*karpenter(), web(nodeSelector={b.ZONE: ZONES[0]}))

    reply = bayplan.outage(cluster, by="zone", runs=1)

    assert loss_of(reply).pending_after_deletion == 3
    assert "EC2 can start no such node" in finding(reply, "no-recovery").message
    assert "none would be launched" in finding(reply, "outage-total").fix


def test_a_hard_spread_keeps_karpenter_to_the_lost_zone_and_the_cure_named_works():
    def outage(hard):
        pods = web(topologySpreadConstraints=[b.spread(b.ZONE, "web", hard=hard)])
        return bayplan.outage(b.load(*karpenter(), pods), by="zone", runs=1)

    found, cured = finding(outage(hard=True), "no-recovery"), loss_of(outage(hard=False))

    assert "Karpenter still counts the lost zone" in found.message
    assert "ScheduleAnyway" in found.fix
    assert (cured.lost.start, cured.pending_while_unreachable) == (1, 0)


def test_a_node_pool_with_nothing_to_launch_for_leaves_its_addresses_unchecked():
    assert bayplan.ips(b.load(*karpenter()), pods=20).answer.status == "unknown"


@pytest.mark.parametrize(("allowed", "pending"), [(("spot", "on-demand"), 0), (("spot",), 3)])
def test_lost_spot_nodes_are_replaced_only_by_another_capacity_type(allowed, pending):
    cluster = b.load(*karpenter((CAPACITY_TYPE, "In", *allowed)), web())

    reply = bayplan.outage(cluster, lose=f"{CAPACITY_TYPE}=spot", runs=1)

    assert loss_of(reply).pending_after_deletion == pending
    assert any("another capacity type" in each.message for each in reply.findings) == bool(pending)


def test_a_replacement_on_a_launched_node_that_lacks_addresses_is_not_recovered():
    pods = web(20, "10m", affinity=b.preferring((1, b.node_term(b.ZONE, "In", ZONES[0]))))
    cluster = b.load(*karpenter(sizes=(24, 28)), pods)

    reply = bayplan.outage(cluster, lose=f"zone={ZONES[0]}", runs=1)

    # Of the 11 addresses of a /28, the first ENI takes 10 and gives 9 to pods.
    assert loss_of(reply).pending_after_deletion == 11
    assert "11 replacements" in finding(reply, "no-address", "cluster").message


@pytest.mark.parametrize(("label", "domain"), [(b.HOST, "node"), (b.ZONE, "zone")])
def test_the_cure_named_for_replicas_that_karpenter_packs_together_works(label, domain):
    def outage(**fields):
        return bayplan.outage(b.load(*karpenter(), web(cpu="100m", **fields)), by=domain, runs=1)

    cured = outage(topologySpreadConstraints=[b.spread(label, "web", minDomains=2)])

    assert "DoNotSchedule and minDomains: 2" in finding(outage(), "outage-total").fix
    assert loss_of(cured).lost.start < 3


@pytest.mark.parametrize(("zones", "warns"), [(ZONES, True), (ZONES[:1], False)])
def test_a_zonal_volume_is_at_risk_only_in_a_group_of_several_zones(zones, warns):
    database = b.stateful_set(storage="gp3", cpu=1)
    cluster = b.load(*cluster_autoscaler(count=1, zones=zones), b.storage_class(), database)

    reply = bayplan.outage(cluster, by="node", runs=1)

    assert any("may come up in another zone" in each.message for each in reply.findings) == warns


def test_traffic_recovers_on_launched_nodes_outside_the_lost_zone():
    pods = web(topologySpreadConstraints=[b.spread(b.ZONE, "web", hard=False)])
    cluster = b.load(*karpenter(), pods, b.service("web", "web"), hpa("web", 3, 6))

    life = {each.name: each for each in bayplan.route(cluster, "svc/web", runs=2).life}

    assert life["after an update"].traffic.endpoints == 3
    assert life["after scaling out to 6"].traffic.endpoints == 6
    assert life[f"once {ZONES[0]}'s pods are replaced"].traffic.endpoints == 3


def test_a_node_pool_at_maximum_size_is_what_its_hpas_make_karpenter_launch():
    pool = karpenter(types=("c5.large", "m5.xlarge", "m5.4xlarge"), cpus=1000)
    scaled = bayplan.ips(b.load(*pool, web(1), hpa("web", 1, 13)), tune=True)

    assert [(n.group, n.launched, n.instance_type) for n in scaled.nodes] == [
        (GROUP, True, "c5.large")
    ]
    # A c5.large with one pod holds two ENIs of 10 addresses, and an m5.4xlarge two of 30.
    assert sum(each.at_maximum.wanted for each in scaled.subnets) == 20 + 60
    assert scaled.tuning.present.addresses == 80
    assert scaled.tuning.leanest.addresses == 13 + 2 + 2


def test_max_pods_that_is_too_high_for_several_types_is_one_finding_for_the_pool():
    pool = karpenter(types=("c5.large", "m5.xlarge"), kubelet={"maxPods": 110})
    apart = b.deployment("api", cpu=3, affinity=b.away_from(b.term("web")))

    found = finding(bayplan.ips(b.load(*pool, web(1), apart)), "no-address", "nodegroup/apps")

    assert "27 of 108 on c5.large and 56 of 108 on m5.xlarge" in found.message
    assert "remove kubelet.maxPods" in found.fix


@pytest.mark.parametrize(
    ("key", "value", "is_idle"),
    [
        (CAPACITY_TYPE, "spot", False),
        (CAPACITY_TYPE, "on-demand", True),
        ("team", "red", False),
        ("team", "green", True),
        ("karpenter.sh/initialized", "true", False),
        ("karpenter.sh/nodepool", GROUP, False),
        ("karpenter.k8s.aws/instance-family", "r6i", False),
        ("colour", "red", True),
    ],
)
def test_a_preference_is_idle_only_if_no_node_pool_can_meet_it(key, value, is_idle):
    pool = karpenter((CAPACITY_TYPE, "In", "spot"), ("team", "In", "red", "blue"), types=())
    pods = web(0, affinity=b.preferring((1, b.node_term(key, "In", value))))

    assert codes(b.plan(*pool, pods, only="rules")) == [("note", "idle-rule")] * is_idle


@pytest.mark.parametrize("key", [CAPACITY_TYPE, "team"])
def test_a_hard_rule_may_use_a_label_that_is_chosen_at_launch(key):
    affinity = b.on_nodes(b.node_term(key, "Exists"))
    pods = web(0, topologySpreadConstraints=[b.spread(key, "web")], affinity=affinity)

    assert codes(b.plan(*karpenter(("team", "Exists")), pods, only="rules")) == []


@either
def test_explain_judges_a_pod_at_its_turn_on_the_node_launched_for_it(kind):
    reply = b.explain(*kind(), b.pod(cpu=1))

    assert (reply.node, fitting(reply)) == ("apps-new-1", ["apps-new-1"])
    assert reply.moment == "at its turn in the plan, once its node is launched"


@either
def test_explain_gives_one_more_replica_a_node_or_the_reason_why_none_comes(kind):
    roomy, full = (b.explain(*up_to(kind, n), web(), target="deploy/web") for n in (4, 3))

    assert fitting(roomy) == ["apps-new-4"]
    assert fitting(full) == []
    assert "reaches its limit" in full.cause


def random_workloads(dice):
    for name in ("web", "api", "jobs")[: dice.randint(1, 3)]:
        rules = dice.choice([{}, over_zones(name), {"affinity": b.away_from(b.term(name))}])
        cpu = dice.choice(["50m", "300m", "900m"])
        yield b.deployment(name, dice.randint(2, 9), cpu=cpu, **rules)
        yield b.service(name, name)
    yield b.daemon_set(cpu="50m")


def as_a_dump(infrastructure, workloads, seed):
    """The nodes and pods of the plan as running objects, with nothing left to launch."""
    simulator = Simulator(b.load(*infrastructure, *workloads), SeededChooser(seed))
    simulator.run()
    assert simulator.launches
    nodes, objects = simulator.state.nodes, []
    for node in nodes:
        made = b.node(node.name, labels=dict(node.labels), taints=map(str, node.taints))
        if not node.labels.get("karpenter.sh/nodepool"):
            made["metadata"]["labels"]["eks.amazonaws.com/nodegroup"] = node.group
        for field in ("capacity", "allocatable"):
            units = getattr(node, field)
            made["status"][field] = {k: f"{n}m" if k == "cpu" else str(n) for k, n in units.items()}
        objects.append(b.dumped(made))
    for each in workloads:
        found = (c for c in simulator.controllers if c.workload.name == each["metadata"]["name"])
        if each["kind"] == "Deployment":
            rows = [pod.row for pod in next(found).pods]
            objects += live(each, *(nodes[row].name for row in rows if row >= 0))
        else:
            objects.append(each)
    return b.load(*infrastructure, *objects)


@either
@pytest.mark.parametrize("seed", range(6))
def test_a_cluster_that_an_autoscaler_builds_answers_as_its_dump_does(kind, seed):
    dice = random.Random(seed)
    workloads = list(random_workloads(dice))
    mixed = ("c5.large", "m5.xlarge", "r5.2xlarge")
    infrastructure = karpenter(types=mixed) if kind is karpenter else cluster_autoscaler(count=3)
    if kind is cluster_autoscaler:
        workloads.append(b.deployment("large", 4, cpu=1))

    def answers(cluster):
        ips, outage = bayplan.ips(cluster, seed=seed), bayplan.outage(cluster, runs=1, seed=seed)
        traffic = bayplan.plan(cluster, only="traffic", seed=seed).traffic
        ours = {f"deployment/default/{each['metadata']['name']}" for each in workloads}
        return {
            "pools": {
                n.name: replace(n, launched=False, addresses_at_maximum=0) for n in ips.nodes
            },
            "subnets": [(s.name, s.nodes, s.used, s.warm) for s in ips.subnets],
            "losses": [
                (axis.label, w.name, w.lost.start, w.pending_after_deletion)
                for axis in outage.domains
                for w in axis.workloads
                if w.name in ours
            ],
            "domains": [axis.table for axis in outage.domains],
            "traffic": [replace(each, hottest_pod=None) for each in traffic],
        }

    built = answers(b.load(*infrastructure, *workloads))

    assert all(built.values())
    assert built == answers(as_a_dump(infrastructure, workloads, seed))


@pytest.mark.parametrize("is_node_pool", [True, False])
def test_every_question_checks_an_app_that_runs_only_on_launched_nodes(is_node_pool):
    system = {"name": "system", "count": 3, "instanceType": "m5.large"}
    system["taints"] = ["CriticalAddonsOnly=true:NoSchedule"]
    apps = {"name": GROUP, "count": 0, "instanceType": "m5.large", "autoscaled": True}
    categories = ("karpenter.k8s.aws/instance-category", "In", "c", "m", "r")
    pool = karpenter(categories, ("kubernetes.io/arch", "In", "amd64"), types=(), groups=[system])
    app = [
        b.deployment("web", 3, cpu="500m", memory="512Mi"),
        b.service("web", "web"),
        b.budget("web", "web", minAvailable=3),
    ]

    reply = bayplan.plan(b.load(*(pool if is_node_pool else [b.config(system, apps)]), *app))

    statuses = {each.question: each.status for each in reply.answers}
    assert [statuses[each] for each in ("rollout", "outage", "traffic")] == ["ok", "warn", "ok"]
    assert {"drain-blocked", "outage-total"} <= {code for _, code in codes(reply)}


@pytest.mark.parametrize(
    ("name", "code", "object"),
    [
        ("karpenter-addresses-ok", "subnet-exhausted", "subnet/"),
        ("karpenter-maxpods-no-prefix", "no-address", "nodegroup/default"),
        ("one-subnet-dry", "subnet-exhausted", "subnet/subnet-0aaa"),
    ],
)
def test_launched_nodes_can_run_out_of_addresses(name, code, object):
    reply = case(name)

    assert {each.question: each.status for each in reply.answers}["addresses"] == "fail"
    errors = (each for each in reply.findings if each.severity == "error")
    assert any(each.code == code and each.object.startswith(object) for each in errors)


def test_a_volume_that_depends_on_a_group_of_several_zones_is_warned_of_while_it_works():
    found = finding(case("volume-zone-still-works"), "no-recovery", "statefulset/default/db")

    assert found.severity == "warning"
    assert "the node may come up in another zone" in found.message


def test_a_hard_spread_that_one_node_satisfies_needs_min_domains():
    found = finding(case("karpenter-hostname-spread-with-system-nodes"), "outage-total")

    assert found.severity == "warning"
    assert "add minDomains: 2" in found.fix
