import pytest

from bayplan.model.errors import InputError, UsageError
from bayplan.model.network import CniSettings
from tests.inputs.merge.build import container, dumped, owned_by, pod, thing
from tests.inputs.network.build import CUSTOM, PREFIXES, agent, assumes, aws_node, networks, node
from tests.inputs.nodes.build import config, eksctl
from tests.inputs.results import severities

NODES = ["2:m5.large"]
GROUP = "managedNodeGroups: [{name: web}]\n"


def addon(env):
    return f"addons: [{{name: vpc-cni, configurationValues: '{{env: {env}}}'}}]\n"


def test_with_nothing_said_the_stock_manifest_applies(load):
    network = load(nodes=NODES).network
    assert (network.cni, network.running_cni, network.variables) == (
        CniSettings(),
        CniSettings(),
        {},
    )


def test_each_source_beats_those_before_it(load):
    names = ("MAX_ENI", "WARM_ENI_TARGET", "MINIMUM_IP_TARGET", "WARM_IP_TARGET")
    network = load(
        config("cni: {MINIMUM_IP_TARGET: 4, WARM_IP_TARGET: 4}"),
        eksctl(GROUP + addon("{WARM_ENI_TARGET: 3, MINIMUM_IP_TARGET: 3, WARM_IP_TARGET: 3}")),
        aws_node(**dict.fromkeys(names, "2")),
        cni=["WARM_IP_TARGET=5"],
    ).network
    cni = network.cni
    assert (cni.max_eni, cni.warm_eni_target, cni.minimum_ip_target, cni.warm_ip_target) == (
        2,
        3,
        4,
        5,
    )
    assert network.running_cni.warm_ip_target == 4
    assert network.variables["MINIMUM_IP_TARGET"].source.line == 3


def test_a_daemon_set_has_ipamds_defaults_and_its_stock_values_are_not_the_users(load):
    network = load(aws_node(WARM_ENI_TARGET="1", MAX_ENI="2"), nodes=NODES).network
    assert (network.cni.warm_prefix_target, list(network.variables)) == (0, ["MAX_ENI"])


def test_a_manifest_applied_over_a_dump_leaves_the_running_settings(load):
    network = load([node(), dumped(aws_node(MAX_ENI="2"))], aws_node(MAX_ENI="3")).network
    assert (network.running_cni.max_eni, network.cni.max_eni) == (2, 3)


def test_pods_stand_in_for_a_daemon_set_that_is_not_dumped(load):
    containers = aws_node(MAX_ENI="2")["spec"]["template"]["spec"]["containers"]
    own = pod(owner=owned_by("DaemonSet", "aws-node"), nodeName="n1", containers=containers)
    assert load([node(), dumped(own, namespace="kube-system")]).network.cni.max_eni == 2


def test_a_value_from_elsewhere_is_an_assumption(load):
    hidden = aws_node(MAX_ENI={"configMapKeyRef": {"name": "a", "key": "b"}})
    assert assumes(load(hidden, nodes=NODES), "takes MAX_ENI from another object")


@pytest.mark.parametrize(
    ("option", "field", "value", "warns"),
    [
        ("WARM_ENI_TARGET=0", "warm_eni_target", 0, False),
        ("WARM_ENI_TARGET=-1", "warm_eni_target", 1, True),
        ("WARM_IP_TARGET=2.5", "warm_ip_target", 0, True),
        ("WARM_PREFIX_TARGET=x", "warm_prefix_target", 0, True),
        ("IP_COOLDOWN_PERIOD=0", "cooldown_seconds", 0, False),
        ("ENABLE_POD_ENI=T", "pod_eni", True, False),
        ("ENABLE_POD_ENI=yes", "pod_eni", False, True),
        ("ENABLE_SUBNET_DISCOVERY=no", "subnet_discovery", True, True),
        ("ENABLE_V6_EGRESS=true", "ipv6", False, False),
    ],
)
def test_values_are_parsed_as_ipamd_parses_them(load, option, field, value, warns):
    network = load(nodes=NODES, cni=[option]).network
    assert getattr(network.cni, field) == value
    assert severities(network) == [("ignored-setting", "warning")] * warns


def test_a_misspelt_variable_stops_the_run_only_where_it_is_ours_to_define(load):
    with pytest.raises(UsageError, match="Did you mean WARM_IP_TARGET"):
        load(nodes=NODES, cni=["WARM_IP_TARGETS=1"])
    with pytest.raises(InputError, match=r"(?s):3: .*Did you mean WARM_IP_TARGET"):
        load(config("cni: {warm_ip_target: 1}"))
    network = load(aws_node(WARM_IP_TARGETS="1"), nodes=NODES).network
    assert severities(network) == [("unknown-field", "warning")]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({PREFIXES: "true", "WARM_PREFIX_TARGET": "0"}, "none of WARM_PREFIX_TARGET"),
        ({"ENABLE_IPv6": "true", "ENABLE_IPv4": "true"}, "dual stack"),
        ({"ENABLE_IPv6": "true", "ENABLE_IPv4": "false"}, f"{PREFIXES} is not"),
        ({"ENABLE_IPv6": "true", "ENABLE_IPv4": "false", PREFIXES: "true", CUSTOM: "true"}, CUSTOM),
    ],
)
def test_what_keeps_aws_node_from_starting(load, variables, words):
    with pytest.raises(UsageError, match=words):
        load(nodes=NODES, cni=[f"{name}={value}" for name, value in variables.items()])
    with pytest.raises(InputError, match=words):
        load(config(f"cni: {variables}"))
    cluster = load(aws_node(**variables), nodes=NODES)
    assert (cluster.network, severities(cluster)) == (None, [("invalid", "error")])
    assert words in cluster.findings[0].message


def test_eksctls_ip_family_turns_on_what_ipv6_needs(load):
    cni = load(eksctl(GROUP + "kubernetesNetworkConfig: {ipFamily: IPv6}")).network.cni
    assert (cni.ipv6, cni.prefix_delegation) == (True, True)


def test_prefixes_from_any_source_raise_max_pods_in_managed_groups(load):
    by_option = load(nodes=NODES, cni=[f"{PREFIXES}=1"])
    by_manifest = load(aws_node(**{PREFIXES: "true", "WARM_IP_TARGET": "5"}), nodes=NODES)
    assert [each.nodes[0].allocatable["pods"] for each in (by_option, by_manifest)] == [110, 110]


CILIUM = agent("cilium", container("cilium-agent"))
CHAINED = thing("v1", "ConfigMap", "cilium-config", data={"cni-chaining-mode": "aws-cni"})
CALICO = agent("calico", container("calico-node"), initContainers=[container("install-cni")])


@pytest.mark.parametrize(
    ("objects", "on_vpc_cni"),
    [
        ([CILIUM], False),
        ([CILIUM, CHAINED], True),
        ([CILIUM, aws_node()], True),
        ([CALICO], False),
        ([agent("calico", container("calico-node"))], True),
    ],
)
def test_another_cni_takes_the_place_of_aws_node_unless_it_is_chained(load, objects, on_vpc_cni):
    cluster = load(objects, nodes=NODES)
    assert (cluster.network is not None) == on_vpc_cni
    assert (cluster.nodes[0].network is not None) == on_vpc_cni
    assert any(each.name == "aws-node" for each in cluster.workloads) == on_vpc_cni


def test_eks_nodes_are_on_the_vpc_cni_unless_something_says_otherwise(load):
    assert load(node()).network is not None
    assert load([node(), dumped(agent("kube-proxy", container()))]).network is None
    assert load(eksctl(GROUP + "addonsConfig: {disableDefaultAddons: true}")).network is None


def test_options_that_play_no_part_are_pointed_out(load):
    cluster = load(nodes=["2:cpu=4,memory=8Gi"], cni=["MAX_ENI=2"])
    assert cluster.network is None
    assert any("play no part" in sentence for sentence in cluster.assumptions)


def test_only_linux_instances_of_known_types_are_served(load):
    kind = "eks.amazonaws.com/compute-type"
    others = [node(name, labels={kind: name}) for name in ("fargate", "hybrid", "auto")]
    others += [node("w", labels={"kubernetes.io/os": "windows"})]
    others += [node(name, type="m99.large") for name in ("x", "y")]
    cluster = load([node(), *others], nodes=["1:cpu=4,memory=8Gi"])
    assert networks(cluster.nodes, "running") == [True, *[None] * 7]
    assert severities(cluster.network) == [("not-modelled", "warning")]
    assert "2 nodes" in cluster.network.findings[0].message
