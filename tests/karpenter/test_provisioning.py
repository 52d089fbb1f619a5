"""From NodePools and Pending pods to launched nodes, and the reasons why none comes."""

from pathlib import Path

import pytest

import bayplan
from tests import builders as b
from tests.karpenter.build import CAPACITY_TYPE, TYPE, pool, rule
from tests.replies import codes, planned

CASES = Path(__file__).parent.parent / "cases" / "autoscalers"
AWS = "karpenter.k8s.aws/instance-"
ZONES = ["us-west-2a", "us-west-2b", "us-west-2c"]
WAITS = [("note", "waits-for-node")]
WEB = b.deployment("web", 3, cpu="500m", memory="512Mi")


M5, ON_DEMAND = rule(AWS + "family", "m5"), rule(CAPACITY_TYPE, "on-demand")


def karpenter(kind, name="default", api="karpenter.sh/v1", **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, **fields}


def node_class(**spec):
    return karpenter("EC2NodeClass", api="karpenter.k8s.aws/v1", spec=spec)


def offering(type, hourly, zone=ZONES[0], **fields):
    return {"instanceType": type, "zone": zone, "hourly": hourly, **fields}


def plan(*objects, **options):
    return b.plan(*objects, only="fit", **options)


def types(reply):
    return sorted(each.instance_type for each in reply.launches)


def case(name):
    return bayplan.plan(bayplan.load(CASES / f"{name}.yaml"), only="fit")


def test_a_pool_alone_launches_the_cheapest_node_that_holds_the_pods():
    reply = plan(pool(M5, ON_DEMAND), WEB)

    (node,), web = reply.launches, planned(reply, "web")
    assert (node.by, node.group, node.round) == ("Karpenter", "apps", 1)
    assert (node.instance_type, node.capacity_type, node.hourly) == ("m5.large", "on-demand", 0.096)
    assert node.pods == {"deployment/default/web": 3}
    assert (reply.nodes, web.placed, web.pending, web.waiting_for_node) == ((), 0, 3, 3)
    assert (reply.cost.hourly, reply.cost.currency, reply.cost.unpriced) == (0.096, "USD", 0)
    assert codes(reply) == WAITS


def test_daemon_sets_weigh_on_the_choice():
    assert types(plan(pool(M5), WEB, b.daemon_set(cpu="500m"))) == ["m5.xlarge"]


def test_only_the_offerings_of_a_config_are_bought_and_spot_only_where_it_is_cheaper():
    offerings = [
        offering("m5.large", 0.1, available=False),
        offering("m5.xlarge", 0.2),
        offering("m5.2xlarge", 0.15, ZONES[1], capacityType="spot"),
    ]
    dear = [*offerings[:2], offerings[2] | {"hourly": 0.25}]

    (node,) = plan(pool(M5), WEB, b.config(offerings=offerings)).launches

    assert (node.instance_type, node.zone, node.capacity_type) == ("m5.2xlarge", ZONES[1], "spot")
    assert node.hourly == 0.15
    assert types(plan(pool(M5), WEB, b.config(offerings=dear))) == ["m5.xlarge"]


def test_accelerators_are_bought_only_for_pods_that_ask():
    either = pool(rule(TYPE, "m5.4xlarge", "g4dn.xlarge"))
    training = b.deployment(limits={"nvidia.com/gpu": 1})

    assert types(plan(either, WEB)) == ["m5.4xlarge"]
    assert types(plan(either, training)) == ["g4dn.xlarge"]


def test_a_node_gets_the_open_labels_that_its_pods_select():
    teams = pool(M5, {"key": "team", "operator": "Exists"})
    blue = b.deployment(nodeSelector={"team": "blue", CAPACITY_TYPE: "on-demand"})

    (node,) = plan(teams, blue).launches

    assert (node.labels["team"], node.placed) == ("blue", {"deployment/default/web": 1})


def test_each_pod_of_an_ordered_stateful_set_takes_a_round():
    db = b.stateful_set("db", 3, affinity=b.away_from(b.term("db")))

    reply = plan(pool(M5), db)

    assert [each.round for each in reply.launches] == [1, 2, 3]
    assert planned(reply, "db").waiting_for_node == 3


def test_the_subnets_that_a_node_class_selects_by_tag_decide_the_zone():
    def subnet(number, **tags):
        listed = [{"Key": key, "Value": value} for key, value in tags.items()]
        place = {"AvailabilityZone": ZONES[number], "CidrBlock": f"10.0.{number}.0/24"}
        return {
            "SubnetId": f"subnet-{number}",
            "AvailableIpAddressCount": 251,
            "Tags": listed,
        } | place

    subnets = {"Subnets": [subnet(0), subnet(1, use="nodes"), subnet(2, use="other")]}
    selecting = node_class(subnetSelectorTerms=[{"tags": {"use": "nodes"}}])
    apart = b.deployment("web", 6, affinity=b.away_from(b.term("web")))

    assert {each.zone for each in plan(pool(M5), selecting, subnets, apart).launches} == {ZONES[1]}


def test_pods_spread_over_the_partitions_of_a_node_classs_placement_group():
    key = "karpenter.k8s.aws/placement-group-partition"
    racks = b.config(placementGroups=[{"name": "racks", "strategy": "partition", "partitions": 3}])
    spread = b.deployment("web", 3, topologySpreadConstraints=[b.spread(key, "web", minDomains=3)])

    reply = plan(pool(M5), node_class(placementGroupSelector={"name": "racks"}), racks, spread)

    assert sorted(each.labels[key] for each in reply.launches) == ["1", "2", "3"]


def test_a_claim_that_has_no_node_yet_takes_pods_before_another_is_launched():
    size = {"cpu": "2", "memory": "8Gi", "pods": "29"}
    status = {
        "capacity": size,
        "allocatable": size,
        "conditions": [{"type": "Launched", "status": "True"}],
    }
    claim = karpenter("NodeClaim", "apps-x", status=status)
    claim["metadata"]["labels"] = {"karpenter.sh/nodepool": "apps"}

    reply = plan(pool(M5), claim, WEB)

    assert (planned(reply, "web").nodes, reply.launches) == ({"apps-x": 3}, ())


def test_eksctls_auto_mode_has_its_built_in_pools():
    cluster = karpenter("ClusterConfig", api="eksctl.io/v1alpha5", autoModeConfig={"enabled": True})
    cluster["metadata"]["region"] = "us-west-2"

    reply = plan(cluster, WEB)

    assert "general-purpose" in {each.group for each in reply.launches}
    assert any("Auto Mode" in each and "verified" in each for each in reply.assumptions)
    assert reply.complete


@pytest.mark.parametrize(
    ("objects", "cause", "fix"),
    [
        ([pool(M5, limits={"cpu": 1})], "1 of 1 cpu is left", "Raise the limits of apps"),
        ([pool(M5, limits={"nodes": 0})], "reaches its limit", "maximum size"),
        (
            [pool(M5, rule(TYPE, operator="Exists", minValues=40))],
            "minValues 40",
            "Lower minValues",
        ),
        ([pool(M5), b.config(offerings=[offering("c5.large", 0.1)])], "not offered", "Allow more"),
    ],
)
def test_the_reason_why_no_node_comes_has_its_figures(objects, cause, fix):
    (finding,) = [each for each in plan(*objects, WEB).findings if each.code == "pending"]

    assert cause in finding.message
    assert fix in finding.fix


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"nodeSelector": {"team": "blue"}}, "gives its nodes no label team"),
        ({"nodeSelector": {"kubernetes.io/arch": "arm64"}}, "arch amd64, where it needs arm64"),
        ({"nodeSelector": {b.HOST: "a1"}}, "ignores it, since it selects nodes by"),
        ({"cpu": 200}, "the largest type of NodePool apps"),
        (
            {"limits": {"example.com/slot": 1}},
            "No instance type of NodePool apps has example.com/slot",
        ),
    ],
)
def test_what_a_pool_cannot_give_a_pod_is_named(fields, cause):
    reply = plan(pool(M5), b.deployment(**fields))

    assert (codes(reply), reply.launches) == ([("error", "pending")], ())
    assert cause in reply.findings[0].message


@pytest.mark.parametrize(
    ("broken", "field"),
    [
        (pool(rule(b.HOST, "a")), "requirements[0].key"),
        (pool(rule(CAPACITY_TYPE, "ondemand")), "requirements[0].values"),
        (pool(rule(AWS + "family", "m5", minValues=2)), "requirements[0].minValues"),
        (pool(M5, disruption={"consolidateAfter": "5 minutes"}), "consolidateAfter"),
        (pool(M5, disruption={"budgets": [{"nodes": "1", "schedule": "@daily"}]}), "budgets[0]"),
    ],
)
def test_a_pool_that_karpenter_would_refuse_is_a_finding_that_names_the_field(broken, field):
    (finding,) = [
        each for each in plan(broken, WEB, valid=False).findings if each.code == "invalid"
    ]

    assert field in finding.message


@pytest.mark.parametrize(
    "objects",
    [
        [pool(M5), karpenter("NodeOverlay", api="karpenter.sh/v1alpha1", spec={"price": "1"})],
        [pool(M5), node_class(capacityReservationSelectorTerms=[{"id": "cr-1"}])],
        [pool(M5), pool(M5, name="fixed", replicas=3)],
    ],
    ids=["overlay", "reservation", "static pool"],
)
def test_what_is_not_modelled_leaves_no_answer_about_nodes_ok(objects):
    reply = bayplan.plan(b.load(*objects, WEB))

    assert not reply.complete
    assert [each.question for each in reply.answers if each.status == "ok"] == ["rules"]


@pytest.mark.parametrize(
    "name",
    [
        "automode-nodeclass-disk",
        "karpenter-raid0",
        "karpenter-raid0-with-dump",
        "karpenter-volume-in-empty-zone",
        "karpenter-windows",
    ],
)
def test_reported_clusters_where_a_node_comes(name):
    reply = case(name)

    assert codes(reply) == WAITS
    assert all(each.pending == each.waiting_for_node for each in reply.workloads)


@pytest.mark.parametrize(
    ("name", "waiting", "cause", "fix"),
    [
        ("automode-wrong-provisioner", 0, "ebs.csi.aws.com", "ebs.csi.eks.amazonaws.com"),
        (
            "karpenter-daemonset-overhead",
            0,
            "28Gi of memory plus 775Mi for DaemonSets, and the largest type of NodePool default, "
            "m6a.2xlarge, has 28.63Gi",
            "larger types",
        ),
        ("karpenter-ephemeral-disk", 0, "the 20Gi disk", "RAID0"),
        ("karpenter-host-affinity", 0, "must share a node with", "Make the pod affinity preferred"),
        ("karpenter-not-ready", 0, "not Ready", "node class"),
        ("karpenter-subnet-zone-vs-pool", 0, "where it has a subnet, us-west-2a", "select subnets"),
        ("karpenter-unrelated-pool-zone", 2, "With 0 pods in us-west-2c", "node affinity"),
    ],
)
def test_reported_clusters_where_none_comes(name, waiting, cause, fix):
    reply = case(name)

    (finding,) = [each for each in reply.findings if each.severity == "error"]
    (workload,) = [each for each in reply.workloads if each.name == finding.object]
    assert (finding.code, workload.waiting_for_node) == ("pending", waiting)
    assert cause in finding.message
    assert fix in finding.fix


def test_every_type_is_a_domain_of_a_spread_over_instance_types():
    reply = case("karpenter-spread-instance-type")
    web = planned(reply, "web")

    assert web.pending - web.waiting_for_node > web.replicas / 2
    assert "can launch only c6i.large and m6i.large" in reply.findings[0].message


def test_an_expression_for_max_pods_is_planned_and_not_modelled():
    reply = case("karpenter-cel")

    assert codes(reply) == [("warning", "not-modelled"), *WAITS]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("tag", "is_kept"), [("shop", True), ("other", False)])
def test_a_manifest_is_applied_over_a_dumped_node_class(order, tag, is_kept):
    dumped = node_class(subnetSelectorTerms=[{"tags": {"cluster": "shop"}}])
    dumped["metadata"]["uid"] = "1"
    dumped["status"] = {"subnets": [{"id": "subnet-1", "zone": ZONES[1]}]}
    edited = node_class(subnetSelectorTerms=[{"tags": {"cluster": tag}}], kubelet={"maxPods": 9})

    cluster = b.load(pool(M5), *[dumped, edited][::order])

    templates = cluster.node_groups[0].templates
    assert ({each.zone for each in templates} == {ZONES[1]}) is is_kept
    assert {each.allocatable["pods"] for each in templates} == {9}
