"""Remedies that change node groups, the CNI's settings and boot scripts."""

import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
import yaml

import bayplan
from bayplan.remedies.edits.edit import EditError
from bayplan.remedies.nodes.partition_labels import partition_script
from tests import builders as b
from tests.remedies.build import RECREATE, ZONES

RACK = "placement/partition"
PARTITIONS = {"placementGroups": [{"name": "edge", "strategy": "partition", "partitions": 7}]}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def eksctl(*, managed=True, top=None, **group):
    return {
        "apiVersion": "eksctl.io/v1alpha5",
        "kind": "ClusterConfig",
        "metadata": {"name": "shop", "region": "us-west-2", "version": "1.32"},
        "availabilityZones": ZONES,
        "managedNodeGroups" if managed else "nodeGroups": [
            {"name": "web", "instanceType": "m5.large", "desiredCapacity": 3} | group
        ],
    } | (top or {})


def with_addon(values, **group):
    return eksctl(top={"addons": [{"name": "vpc-cni", "configurationValues": values}]}, **group)


def aws_node(**variables):
    env = [{"name": name, "value": value} for name, value in variables.items()]
    container = b.container("aws-node", env=env)
    fields = {"namespace": "kube-system", "containers": [container], "hostNetwork": True}
    return b.daemon_set("aws-node", **fields)


def plain_group(count, **fields):
    return b.config(
        {"name": "web", "count": count, "capacity": {"cpu": 4, "memory": "16Gi"}} | fields
    )


def save(*documents):
    Path("in.yaml").write_text("---\n".join(yaml.safe_dump(each) for each in documents))


def saved():
    return list(yaml.safe_load_all(Path("in.yaml").read_text()))


def codes(**options):
    cluster = bayplan.load("in.yaml", **options)
    return {
        each.code for each in bayplan.plan(cluster, only=("rules", "fit", "addresses")).findings
    }


def options_in(reply, code):
    treatments = [t for t in (*reply.fixed, *reply.unfixed) if t.finding.code == code]
    assert treatments, f"the input has no {code}"
    return [each for t in treatments for each in (t.chosen, *t.alternatives) if each]


def offers(code, **options):
    """Every change that was found to fix it."""
    return options_in(bayplan.fix("in.yaml", only=code, runs=1, **options), code)


def fix_for(code, containing="", **options):
    """Makes the first such change: `write` does if it is the chosen one, or else its diff."""
    before = Path("in.yaml").read_text()
    reply = bayplan.fix("in.yaml", only=code, runs=1, write=True, **options)
    offer = next(each for each in options_in(reply, code) if containing in each.title)
    if offer.diff:
        Path("in.yaml").write_text(before)
        subprocess.run(["git", "apply"], input=offer.diff.encode(), check=True)
    assert code not in codes(**options)
    return offer


def test_the_fewest_nodes_that_hold_the_pods():
    save(plain_group(1, maxCount=2), b.deployment(replicas=13, cpu="2"))
    offer = fix_for("pending")
    assert (offer.title, offer.monthly_change) == ("web: 7 nodes, from 1", None)
    assert offer.price == (
        "6 more nodes to pay for. The plan then has 7 nodes, from 1; their price is not known."
    )
    assert saved()[0] == plain_group(7, maxCount=7)


def test_eksctls_sizes_rise_together():
    save(eksctl(minSize=1, maxSize=3), b.deployment(replicas=4, cpu="1200m"))
    offer = fix_for("pending", "nodes")
    assert saved()[0] == eksctl(minSize=1, desiredCapacity=4, maxSize=4)
    assert (offer.monthly_change, offer.currency) == (round(0.096 * 730, 2), "USD")
    assert offer.price == (
        "1 more m5.large node to pay for. "
        "The plan then has 4 nodes, from 3, at 70 USD a month more."
    )
    assert "eksctl scale nodegroup --cluster=shop --name=web --nodes=4 --nodes-max=4" in offer.steps


def test_a_config_that_overrides_eksctl_changes_with_it():
    save(eksctl(), b.config({"name": "web", "count": 3}), b.deployment(replicas=4, cpu="1200m"))
    fix_for("pending", "nodes")
    assert saved()[:2] == [eksctl(desiredCapacity=4), b.config({"name": "web", "count": 4})]


def test_an_autoscaled_group_gets_a_higher_limit():
    save(plain_group(1, maxCount=2, autoscaled=True), b.deployment(replicas=4, cpu="3"))
    fix_for("pending")
    assert saved()[0] == plain_group(1, maxCount=4, autoscaled=True)


def test_of_many_groups_the_one_that_the_pods_may_use_grows():
    size = {"count": 1, "capacity": {"cpu": 4, "memory": "16Gi"}}
    groups = [{"name": f"g{n}", "labels": {"pool": f"p{n}"}} | size for n in range(6)]
    save(b.config(*groups), b.deployment(replicas=2, cpu="3", nodeSelector={"pool": "p5"}))
    assert {each.title.partition(":")[0] for each in offers("pending")} == {"g5"}


def test_a_spare_node_lets_a_rollout_surge():
    strategy = {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
    save(plain_group(3), b.deployment(replicas=3, cpu="3", own=strategy))
    assert "web: 4 nodes, from 3" in [each.title for each in offers("rollout-stuck")]


def test_surviving_a_zone_takes_two_more_since_one_would_double_a_zone():
    save(plain_group(3, zones=ZONES), b.deployment(replicas=3, cpu="3"))
    assert "web: 5 nodes, from 3" in [each.title for each in offers("no-recovery")]


def test_a_spare_node_unblocks_a_drain():
    budget = b.budget("web", "web", maxUnavailable=1)
    save(plain_group(2, zones=ZONES[:1]), b.deployment(replicas=4, cpu="1500m"), budget)
    assert "web: 3 nodes, from 2" in [each.title for each in offers("drain-blocked")]


def test_no_number_of_nodes_holds_a_pod_that_is_too_large():
    save(plain_group(1), b.deployment(cpu="8"))
    assert not [each for each in offers("pending") if "nodes" in each.title]


def test_nodes_from_an_option_get_a_step_with_room_for_a_rollout():
    save(b.deployment(replicas=3, cpu="3"))
    (offer,) = offers("pending", nodes=["1:cpu=4,memory=16Gi"])
    assert offer.steps == ("Grow the node group node to 4 nodes.",)


def test_so_do_nodes_from_a_dump():
    node = b.node("n1", labels={"eks.amazonaws.com/nodegroup": "web"})
    save(node, b.deployment(replicas=3, cpu="3"))
    assert [each.steps for each in offers("pending")] == [("Grow the node group web to 4 nodes.",)]


SMALL_SUBNETS = {"subnets": [f"10.0.{n}.0/27@{zone}" for n, zone in enumerate(ZONES)]}
LARGE_NODES = {"instanceType": "m5.4xlarge"}
HOMES = {
    "a new add-on": ([eksctl(**LARGE_NODES)], 0),
    "the add-on's YAML": ([with_addon("env:\n  WARM_ENI_TARGET: '2'\n", **LARGE_NODES)], 0),
    "the add-on's JSON": ([with_addon('{"env": {"A": "b"}}', **LARGE_NODES)], 0),
    "the DaemonSet": ([eksctl(**LARGE_NODES), aws_node(WARM_ENI_TARGET="2", A="b")], 1),
    "the Config": ([eksctl(**LARGE_NODES), b.config() | {"cni": {"WARM_ENI_TARGET": 2}}], 1),
}


@pytest.mark.parametrize("home", HOMES)
def test_smaller_pools_are_written_where_the_cni_is_set(home):
    documents, index = HOMES[home]
    save(*documents, b.deployment(replicas=6))
    offer = fix_for("subnet-exhausted", **SMALL_SUBNETS)
    assert "EC2 calls" in offer.price
    assert [i for i, each in enumerate(documents) if saved()[i] != each] == [index]
    assert "WARM_IP_TARGET" in str(saved()[index])
    assert "WARM_ENI_TARGET" not in str(saved())


def test_prefixes_that_cannot_fit_go_and_max_pods_comes_down_with_them():
    values = "env: {ENABLE_PREFIX_DELEGATION: 'true'}"
    save(with_addon(values, maxPodsPerNode=110), b.deployment(replicas=6))
    fix_for("subnet-exhausted", subnets=[f"10.0.{n}.0/28@{zone}" for n, zone in enumerate(ZONES)])
    assert "ENABLE_PREFIX_DELEGATION: 'false'" in saved()[0]["addons"][0]["configurationValues"]
    assert saved()[0]["managedNodeGroups"][0]["maxPodsPerNode"] == 29


def test_a_remedy_that_fails_while_it_measures_is_listed_as_tried():
    save(with_addon("{}", **LARGE_NODES), b.deployment(replicas=6))

    def refuse(*_):
        raise EditError("the text cannot take it")

    with mock.patch("bayplan.remedies.nodes.warm_pools.set_variables", refuse):
        reply = bayplan.fix("in.yaml", only="subnet-exhausted", runs=1, **SMALL_SUBNETS)

    (attempt,) = reply.unfixed[0].tried
    assert attempt.title == "smaller warm pools"
    assert attempt.failed_because == "the change cannot be made: the text cannot take it"


def test_the_add_ons_values_keep_their_own_form():
    save(with_addon('{"env": {"MINIMUM_IP_TARGET": "5"}}'), b.deployment(replicas=30))
    fix_for("no-address")
    values = saved()[0]["addons"][0]["configurationValues"]
    assert values == '{"env": {"MINIMUM_IP_TARGET": "5", "WARM_IP_TARGET": "2"}}'


def test_a_cni_that_no_file_sets_gets_a_command():
    save(b.deployment(replicas=30))
    options = {"nodes": ["3:m5.large"], "cni": ["MINIMUM_IP_TARGET=5"]}
    line = "kubectl set env daemonset aws-node -n kube-system -c aws-node WARM_IP_TARGET=2"
    assert (line,) in [each.steps for each in offers("no-address", **options)]


def test_an_overridden_variable_is_removed():
    save(eksctl(), aws_node(WARM_ENI_TARGET="2", WARM_IP_TARGET="3"))
    fix_for("idle-setting")
    assert saved()[1] == aws_node(WARM_IP_TARGET="3")


def node_config(**kubelet):
    header = {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig"}
    return yaml.safe_dump(header | {"spec": {"kubelet": kubelet}})


MAX_PODS_PLACES = {
    "maxPodsPerNode": lambda pods: eksctl(maxPodsPerNode=pods),
    "kubeletExtraConfig": lambda pods: eksctl(managed=False, kubeletExtraConfig={"maxPods": pods}),
    "NodeConfig": lambda pods: eksctl(
        overrideBootstrapCommand=node_config(config={"maxPods": pods})
    ),
    "Config": lambda pods: b.config({"name": "web", "instanceType": "m5.large", "maxPods": pods}),
}


@pytest.mark.parametrize("place", MAX_PODS_PLACES)
def test_max_pods_comes_down_where_it_is_written(place):
    save(MAX_PODS_PLACES[place](110), b.deployment())
    assert any("PREFIX" in each.title for each in offers("no-address"))
    fix_for("no-address", "max pods")
    assert saved()[0] == MAX_PODS_PLACES[place](29)


def test_max_pods_rises_to_what_the_cni_serves():
    save(eksctl(maxPodsPerNode=10), b.deployment(replicas=40))
    fix_for("pending", "max pods 29")
    assert saved()[0] == eksctl(maxPodsPerNode=29)


def test_and_beyond_that_with_prefixes():
    save(eksctl(managed=False), b.deployment(replicas=100))
    offer = fix_for("pending", "PREFIX")
    assert offer.title == "aws-node: ENABLE_PREFIX_DELEGATION=true; max pods 110 on web"


def racked(**group):
    return eksctl(placement={"groupName": "edge"}, desiredCapacity=9, **group)


def apart_by_rack():
    return b.deployment(replicas=4, affinity=b.away_from(b.term("web", RACK)))


def racks():
    return {node.labels.get(RACK) for node in bayplan.load("in.yaml").nodes}


NINE_RACKS = {f"{zone}.edge.{number}" for zone in ZONES for number in (1, 2, 3)}
ARTICLES_WAY = """#!/bin/bash
source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh
G="$(get_metadata placement/group-name)"
N="$(get_metadata placement/partition-number)"
/etc/eks/bootstrap.sh shop \\
  --kubelet-extra-args "--node-labels=${NODE_LABELS},placement/partition=$G/$N"
"""


@pytest.mark.parametrize("family", ["AmazonLinux2", "AmazonLinux2023"])
@pytest.mark.parametrize("managed", [True, False])
def test_partitions_are_labelled_at_boot(family, managed):
    group = racked(amiFamily=family, managed=managed, preBootstrapCommands=["echo hello"])
    save(group, b.config() | PARTITIONS, apart_by_rack())
    fix_for("idle-rule", "at boot")
    assert racks() == NINE_RACKS
    assert "echo hello" in Path("in.yaml").read_text()
    assert not codes() & {"invalid", "ignored-setting", "not-modelled"}


def test_a_spread_group_has_no_partitions_to_label():
    spread = {"placementGroups": [{"name": "edge", "strategy": "spread"}]}
    save(racked(), b.config() | spread, apart_by_rack())
    assert not [each for each in offers("idle-rule") if "at boot" in each.title]


def test_a_slash_in_the_label_becomes_a_dot():
    group = {"managed": False, "amiFamily": "AmazonLinux2"}
    save(racked(overrideBootstrapCommand=ARTICLES_WAY, **group), b.config() | PARTITIONS)
    fix_for("invalid")
    corrected = ARTICLES_WAY.replace("$G/$N", "$G.$N")
    assert saved()[0] == racked(overrideBootstrapCommand=corrected, **group)


def test_on_al2023_a_script_that_only_labels_is_replaced():
    save(racked(managed=False, overrideBootstrapCommand=ARTICLES_WAY), b.config() | PARTITIONS)
    fix_for("invalid")
    assert racks() == NINE_RACKS


def test_one_that_does_more_is_not():
    script = ARTICLES_WAY.replace("$G/$N", "$G.$N") + "mount /data\n"
    save(racked(managed=False, overrideBootstrapCommand=script), b.config() | PARTITIONS)
    assert not offers("invalid")


STAND_IN_CURL = """#!/bin/sh
case "$*" in
*"-X PUT "*/latest/api/token*) printf secret ;;
*"token: secret "*/latest/meta-data/placement/availability-zone) printf us-west-2a ;;
*"token: secret "*/latest/meta-data/placement/partition-number) {partition} ;;
*) exit 22 ;;
esac
"""
STAND_IN_BOOTSTRAP = """KUBELET_EXTRA_ARGS=--node-labels=team=a
if [[ -n "$KUBELET_EXTRA_ARGS" ]]; then
  echo "$KUBELET_EXTRA_ARGS"
fi
"""
FLAG = f"--node-labels=placement/group-name=edge,{RACK}=us-west-2a.edge.3"


def boot(script, partition="printf 3"):
    """PATH holds the stand-in and three tools, so the real curl cannot be found."""
    tools, eks = Path("bin").resolve(), Path("eks").resolve()
    tools.mkdir()
    eks.mkdir()
    for name in ("cat", "mkdir", "sed"):
        (tools / name).symlink_to(shutil.which(name))
    (tools / "curl").write_text(STAND_IN_CURL.format(partition=partition))
    (tools / "curl").chmod(0o755)
    (eks / "bootstrap.sh").write_text(STAND_IN_BOOTSTRAP)
    command = ["/bin/sh", "-c", script.replace("/etc/eks", "eks")]
    return subprocess.run(command, env={"PATH": str(tools)}, check=False).returncode


def test_the_al2023_script_writes_a_node_config():
    assert boot(partition_script("AmazonLinux2023", "edge")) == 0
    written = yaml.safe_load(Path("eks/nodeadm.d/rack-labels.yaml").read_text())
    assert written == yaml.safe_load(node_config(flags=[FLAG]))


def test_the_al2_script_adds_to_kubelets_arguments():
    assert boot(partition_script("AmazonLinux2", "edge")) == 0
    arguments = subprocess.check_output(["bash", "eks/bootstrap.sh"], text=True)
    assert arguments.split() == ["--node-labels=team=a", FLAG]


@pytest.mark.parametrize("family", ["AmazonLinux2", "AmazonLinux2023"])
def test_a_failed_look_up_leaves_no_broken_label(family):
    assert boot(partition_script(family, "edge"), partition="exit 22") == 22
    assert {path.name: path.read_text() for path in Path("eks").iterdir()} == {
        "bootstrap.sh": STAND_IN_BOOTSTRAP
    }


def test_any_name_of_a_group_gives_valid_labels():
    name = "team's $(edge) " + "x" * 100
    config = {"placementGroups": [{"name": name, "strategy": "partition", "partitions": 7}]}
    save(
        eksctl(placement={"groupName": name}, desiredCapacity=9),
        b.config() | config,
        apart_by_rack(),
    )
    fix_for("idle-rule", "at boot")
    assert len(racks() - {None}) == 9
    assert "$(edge)" not in saved()[0]["managedNodeGroups"][0]["preBootstrapCommands"][0]


def test_a_larger_type_is_offered_where_it_costs_less_than_more_nodes():
    """An m5.large holds one of these pods, and an m5.xlarge three, at twice the price."""
    save(eksctl(), b.deployment(replicas=12, cpu="1100m", own=RECREATE))
    chosen, larger = offers("pending")
    assert (chosen.title, larger.title) == (
        "web: 12 nodes, from 3",
        "web: 4 c5.xlarge nodes, from 3 m5.large",
    )
    assert larger.monthly_change < chosen.monthly_change
    assert "pending" not in codes(set_group="web=4:c5.xlarge")


def test_a_larger_type_that_costs_more_is_not_offered():
    save(eksctl(), b.deployment(replicas=4, cpu="1200m"))
    assert [each.title for each in offers("pending")] == ["web: 4 nodes, from 3"]


def test_a_pod_that_is_too_large_for_the_type_gets_a_larger_one():
    save(eksctl(), b.deployment(cpu="6"))
    (offer,) = offers("pending")
    assert offer.title == "web: 3 c5.2xlarge nodes, from 3 m5.large"
    assert offer.not_chosen_because


def scaling_to(most):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    hpa = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
    hpa |= {"metadata": {"name": "web"}, "spec": {"scaleTargetRef": target, "maxReplicas": most}}
    return b.deployment(replicas=2, cpu="3", own=RECREATE), hpa


def test_an_autoscalers_limit_is_raised_as_far_as_an_hpas_maximum_needs():
    save(plain_group(2, maxCount=3, autoscaled=True), *scaling_to(30))
    assert fix_for("pending").title == "web: up to 30 nodes, from 3"


def test_nodes_of_a_fixed_group_are_only_offered_for_an_hpas_maximum():
    save(plain_group(3), *scaling_to(5))
    (offer,) = offers("pending")
    assert offer.title == "web: 5 nodes, from 3"
    assert offer.not_chosen_because == "that is the owner's choice"
