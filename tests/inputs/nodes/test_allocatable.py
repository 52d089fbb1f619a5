"""EKS's arithmetic, against figures reported from real nodes."""

import pytest

from bayplan.inputs.eks import amis
from bayplan.inputs.eks.amis import evaluate_max_pods
from bayplan.model.instance_types import find_instance_type
from bayplan.model.quantity import GI, KI, MI
from tests.inputs.nodes.build import config, dumped, eksctl, load, workload
from tests.inputs.results import assumed

REAL_NODES = [
    # type, family, pods, allocatable CPU, memory Ki (capacity, allocatable), disk (Ki, bytes)
    ("t3.medium", "AmazonLinux2", 17, 1930, 3967476, 3412468, 20959212, 18242267924),
    ("t3.medium", "AmazonLinux2", 17, 1930, 3943376, 3388368, 20959212, 18242267924),
    ("m5.large", "AmazonLinux2", 29, 1930, 7951036, 7260860, 83873772, 76224326324),
    ("m5.large", "AmazonLinux2", 110, 1930, 7845568, 7155392, 52416492, 47233297124),
    ("g4dn.xlarge", "AmazonLinux2023", 29, 3920, 16164852, 15474676, 20893676, 18181869946),
    ("m5.large", "Bottlerocket", 29, 1930, 7844784, 7154608, 20624592, 17933882132),
]


@pytest.mark.parametrize("row", REAL_NODES)
def test_a_real_nodes_capacity_gives_its_allocatable(row):
    type, family, pods, cpu, memory, free_memory, disk, free_disk = row
    group = f"""
        nodeGroups:
        - name: a
          instanceType: {type}
          amiFamily: {family}
          capacity: {{memory: {memory}Ki, ephemeral-storage: {disk}Ki}}
        cni: {{ENABLE_PREFIX_DELEGATION: {str(pods == 110).lower()}}}
    """
    result = load(config(group))
    allocatable = result.nodes[0].allocatable
    assert allocatable["pods"] == pods
    assert allocatable["cpu"] == cpu
    assert allocatable["memory"] == free_memory * KI
    assert allocatable["ephemeral-storage"] == free_disk
    assert not assumed(result, "estimated")


@pytest.mark.parametrize(
    ("family", "gib", "disk_ki"),
    [
        ("AmazonLinux2", 20, 20959212),
        ("AmazonLinux2", 50, 52416492),
        ("AmazonLinux2", 80, 83873772),
        ("AmazonLinux2023", 20, 20893676),
        ("Bottlerocket", 20, 20624592),
    ],
)
def test_volume_size_gives_the_disk_that_real_nodes_report(family, gib, disk_ki):
    result = load(eksctl(f"nodeGroups: [{{name: a, amiFamily: {family}, volumeSize: {gib}}}]"))
    assert result.nodes[0].capacity["ephemeral-storage"] == disk_ki * KI


def test_reserved_cpu():
    expected = {1: 60, 2: 70, 4: 80, 8: 90, 16: 110, 32: 150, 48: 190, 64: 230, 96: 310, 192: 550}
    assert {vcpus: amis.reserved_cpu_millis(vcpus * 1000) for vcpus in expected} == expected


def allocatable_memory(type):
    return load(options=[f"1:{type}"]).nodes[0].allocatable["memory"]


def test_estimated_memory():
    assert allocatable_memory("m5.large") == 6903 * MI
    assert allocatable_memory("t3.medium") == 3246 * MI


@pytest.mark.parametrize(
    ("type", "measured_ki"),
    [
        ("t4g.small", 1408312),
        ("t4g.medium", 3377496),
        ("t4g.xlarge", 15136012),
        ("m5.large", 7220184),
    ],
)
def test_the_estimate_is_a_little_below_what_was_measured(type, measured_ki):
    assert 0.94 < allocatable_memory(type) / (measured_ki * KI) <= 1


def test_a_dumped_node_of_the_type_beats_the_estimate():
    result = load(options=["1:m5.large"], objects=[dumped("old", memory=7951036 * KI)])
    assert result.nodes[1].allocatable["memory"] == 7260860 * KI
    assert not assumed(result, "estimated")


PREFIXES = """
addons:
- name: vpc-cni
  configurationValues: '{"env": {"ENABLE_PREFIX_DELEGATION": "true"}}'
"""


@pytest.mark.parametrize(
    ("kind", "fields", "addons", "pods"),
    [
        ("nodeGroups", "instanceType: m5.4xlarge", "", 234),
        ("managedNodeGroups", "instanceType: m5.4xlarge", "", 110),
        ("managedNodeGroups", "instanceType: m5.24xlarge", "", 250),
        (
            "managedNodeGroups",
            "instanceType: m5.4xlarge, ami: ami-1, amiFamily: AmazonLinux2023",
            "",
            234,
        ),
        ("managedNodeGroups", "instanceTypes: [r5.large, c5.xlarge]", "", 29),
        ("managedNodeGroups", "instanceType: m5.large", PREFIXES, 110),
        ("managedNodeGroups", "instanceType: m4.large", PREFIXES, 20),
        ("nodeGroups", "instanceType: m5.large", PREFIXES, 29),
        ("nodeGroups", "kubeletExtraConfig: {maxPods: 40}", "", 40),
        ("nodeGroups", "kubeletExtraConfig: {maxPods: 40}, maxPodsPerNode: 50", "", 50),
        ("nodeGroups", "kubeletExtraConfig: {podsPerCore: 4}", "", 8),
        ("nodeGroups", "amiFamily: WindowsServer2022CoreContainer", "", 9),
    ],
)
def test_max_pods(kind, fields, addons, pods):
    result = load(eksctl(f"{kind}: [{{name: a, {fields}}}]\n{addons}"))
    assert (result.nodes[0].allocatable["pods"], result.findings) == (pods, ())


@pytest.mark.parametrize(
    ("family", "reserved_mib"),
    [("AmazonLinux2", 574), ("AmazonLinux2023", 574), ("Bottlerocket", 1465)],
)
def test_more_pods_reserve_more_memory_only_on_bottlerocket(family, reserved_mib):
    node = load(
        eksctl(f"nodeGroups: [{{name: a, amiFamily: {family}, maxPodsPerNode: 110}}]")
    ).nodes[0]
    assert node.capacity["memory"] - node.allocatable["memory"] == (reserved_mib + 100) * MI


def test_kubelet_extra_config_replaces_only_the_keys_that_it_sets():
    group = """
        nodeGroups:
        - name: a
          kubeletExtraConfig:
            kubeReserved: {memory: 1Gi}
            systemReserved: {cpu: 300m, memory: 1Gi}
            evictionHard: {memory.available: 1Gi, nodefs.inodesFree: 5%}
    """
    node = load(eksctl(group)).nodes[0]
    assert node.capacity["memory"] - node.allocatable["memory"] == 3 * GI
    assert node.allocatable["cpu"] == 2000 - 70 - 300


def test_gpus_are_advertised_and_the_plugin_is_mentioned_only_if_a_pod_needs_it():
    idle = load(options=["1:p3.8xlarge"])
    used = load(options=["1:p3.8xlarge"], objects=[workload(limits={"nvidia.com/gpu": 1})])
    assert idle.nodes[0].allocatable["nvidia.com/gpu"] == 4
    assert not assumed(idle, "device plugin")
    assert assumed(used, "device plugin")


@pytest.mark.parametrize(
    ("expression", "pods"),
    [
        ("((default_enis - 1) * (ips_per_eni - 1)) + 2", 20),
        ("max_pods < 30 ? 30 : max_pods", 30),
        ("max_pods / 2", 14),
        ("max_pods - 29", None),
        ("max_pods / 0", None),
        ("max_pods ** 2", None),
        ("size(max_pods)", None),
        ("(", None),
    ],
)
def test_max_pods_expression(expression, pods):
    assert evaluate_max_pods(expression, find_instance_type("m5.large")) == pods
