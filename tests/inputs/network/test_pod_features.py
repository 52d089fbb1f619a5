"""Custom networking, and security groups for pods."""

import pytest

from bayplan.inputs.eks.vpc_cni import branch_limit
from bayplan.model.instance_types import find_instance_type
from bayplan.model.network import POD_ENI
from tests.inputs.aws.build import eni, instance, subnet
from tests.inputs.merge.build import template, thing, workload
from tests.inputs.network.build import CUSTOM, assumes, eni_config, networks, node
from tests.inputs.nodes.build import config, eksctl
from tests.inputs.results import severities

ON = [f"{CUSTOM}=true"]
BY_ZONE = [*ON, "ENI_CONFIG_LABEL_DEF=topology.kubernetes.io/zone"]
KEY = "k8s.amazonaws.com/eniConfig"


def test_an_eni_config_is_named_by_the_first_source_that_names_one(load):
    external = {"vpc.amazonaws.com/externalEniConfig": "x", KEY: "l"}
    nodes = [
        node("n1", labels=external, annotations={KEY: "a"}),
        node("n2", labels={KEY: "l"}, annotations={KEY: "a"}),
        node("n3", labels={KEY: "l"}),
        node("n4"),
    ]
    names = ["x", "a", "l", "default"]
    cluster = load(nodes, [eni_config(name, f"subnet-{name}") for name in names], cni=ON)
    assert networks(cluster.nodes, "pod_subnet") == [f"subnet-{name}" for name in names]
    assert cluster.assumptions == ()


def test_nodes_without_an_eni_config_of_their_zone_give_one_error(load):
    nodes = [node(), node("n2", "eu-west-1b"), node("n3", "eu-west-1c")]
    configs = [eni_config(f"eu-west-1{letter}", "subnet-a") for letter in "ab"]
    cluster = load(nodes, configs, subnet(), cni=BY_ZONE)
    assert networks(cluster.nodes, "pod_subnet") == ["subnet-a", None, None]
    assert severities(cluster.network) == [("no-address", "error")]
    assert "n2 and n3: ENIConfig eu-west-1b names" in cluster.network.findings[0].message


def test_configs_named_after_zones_need_the_label_to_be_set(load):
    network = load(node(), eni_config("eu-west-1a", "subnet-p"), cni=ON).network
    assert network.findings[0].fix == "Set ENI_CONFIG_LABEL_DEF=topology.kubernetes.io/zone."


def test_new_nodes_get_the_eni_config_that_their_group_is_annotated_with(load):
    cluster = load(node(annotations={KEY: "a"}), eni_config("a", "subnet-p"), cni=ON)
    assert networks(cluster.node_groups[0].templates, "pod_subnet") == ["subnet-p"]


def test_pod_subnets_from_eksctl_a_config_or_observed_enis(load):
    values = "{eniConfig: {create: true, subnets: {eu-west-1a: {id: subnet-p}}}}"
    files = [
        eksctl(f"addons: [{{name: vpc-cni, configurationValues: '{values}'}}]"),
        config("subnets: [{name: subnet-p, cidr: 100.64.0.0/16, pods: true}]"),
        instance("i-n1", eni("10.0.0.9"), eni("100.64.0.9", index=1, subnet="subnet-p")),
    ]
    for file in files:
        assert networks(load(node(), file, cni=BY_ZONE).nodes, "pod_subnet") == ["subnet-p"]


@pytest.mark.parametrize(
    ("type", "limit"),
    {
        "t3.2xlarge": 0,
        "m4.large": 0,
        "m6g.medium": 4,
        "m5.large": 9,
        "m5a.xlarge": 18,
        "m5.2xlarge": 38,
        "c5.12xlarge": 54,
        "m6i.8xlarge": 84,
        "m6a.12xlarge": 114,
        "m6g.12xlarge": 54,
        "m5.24xlarge": 107,
        "m7i-flex.large": 3,
    }.items(),
)
def test_branch_limits(type, limit):
    assert branch_limit(find_instance_type(type)) == limit


def test_nodes_advertise_branch_enis_and_a_dumped_figure_wins(load):
    options = {"nodes": ["1:m5.large", "1:m5.xlarge", "1:t3.large"]}
    cluster = load(node(capacity={POD_ENI: 7}), cni=["ENABLE_POD_ENI=true"], **options)
    assert [each.allocatable.get(POD_ENI) for each in cluster.nodes] == [7, 7, 18, None]
    assert networks(cluster.nodes, "can_trunk") == [True, True, True, False]
    assert POD_ENI not in load(**options).nodes[0].allocatable


WEB = {"podSelector": {"matchLabels": {"app": "web"}}}
TRUSTED = {"serviceAccountSelector": {"matchLabels": {"trusted": "yes"}}}


def policy(selectors):
    spec = {**selectors, "securityGroups": {"groupIds": ["sg-1"]}}
    return thing("vpcresources.k8s.aws/v1beta1", "SecurityGroupPolicy", "p", spec=spec)


@pytest.mark.parametrize(
    ("selectors", "pods", "namespace", "asks"),
    [
        (WEB, {}, "default", True),
        (WEB, {}, "other", False),
        (WEB, {"hostNetwork": True}, "default", False),
        (TRUSTED, {"serviceAccountName": "s"}, "default", True),
        (TRUSTED | WEB, {}, "default", False),
        ({}, {}, "default", False),
    ],
)
def test_a_policy_makes_the_pods_that_it_selects_ask_for_one(
    load, selectors, pods, namespace, asks
):
    account = thing("v1", "ServiceAccount", "s", metadata={"labels": {"trusted": "yes"}})
    web = workload(metadata={"namespace": namespace}, template=template(**pods))
    cluster = load([policy(selectors), account, web], nodes=["1:m5.large"])
    first = cluster.workloads[-1].template.containers[0]
    assert first.requests == first.limits == ({POD_ENI: 1000} if asks else {})
    assert not any("skipped" in sentence for sentence in cluster.assumptions)


def test_an_estimated_limit_is_an_assumption_where_a_pod_depends_on_it(load):
    options = {"nodes": ["1:i4i.large"], "cni": ["ENABLE_POD_ENI=true"]}
    assert assumes(load([policy(WEB), workload()], **options), "size of i4i.large")
    assert not assumes(load(workload(), **options), "size of i4i.large")
