import pytest

from bayplan.model.errors import InputError
from bayplan.model.quantity import GI, MI
from bayplan.model.taints import Taint
from tests.inputs.nodes.build import config, dumped, eksctl, load
from tests.inputs.results import assumed

EVERY_SECTION = """
    kubernetesVersion: "1.34"
    nodeGroups:
    - name: metal
      count: 2
      capacity: {cpu: 64, memory: 100Gi, hugepages-2Mi: 1Gi, a.io/fpga: 2}
      systemReserved: {memory: 10%, cpu: 500m}
      kubeReserved: {cpu: 1%}
      maxPods: 250
      zones: [dc1]
      labels: {disk: ssd, tier: 1}
      taints: ["a=b:NoSchedule", {key: c, effect: NoExecute}]
    - {name: web, count: 1, maxCount: 12, autoscaled: true, instanceType: m5a.xlarge,
       placementGroup: nginx}
    placementGroups: [{name: nginx, strategy: partition, partitions: 7}]
    subnets: [{name: a, cidr: 10.0.0.0/24, zone: us-west-2c}]
    cni: {WARM_IP_TARGET: 2, MINIMUM_IP_TARGET: 12}
    slots: [{resource: a.io/slot, nodeSelector: {disk: ssd}, perSlot: {memory: 20Gi}, upTo: 90%}]
    limits: {nodeMemory: 90%}
    waivers: [{code: outage-total, object: deployment/dev/*, reason: not production}]
"""


def test_a_group_of_any_size():
    node = load(config(EVERY_SECTION)).nodes[0]
    assert node.allocatable["memory"] == 90 * GI - GI - 100 * MI
    assert node.allocatable["cpu"] == 64000 - 500 - 640
    assert [node.allocatable[name] for name in ("pods", "a.io/fpga", "a.io/slot")] == [250, 2, 4]
    assert (node.zone, node.labels["tier"], node.group, node.planned) == ("dc1", "1", "metal", True)
    assert node.taints == (Taint("a", "NoSchedule", "b"), Taint("c", "NoExecute"))


def test_a_group_of_an_instance_type_goes_where_the_subnets_are():
    result = load(config(EVERY_SECTION))
    metal, web = result.node_groups
    assert (result.nodes[2].zone, result.nodes[2].allocatable["pods"]) == ("us-west-2c", 58)
    assert "a.io/slot" not in result.nodes[2].allocatable
    assert (web.max_count, web.placement_group) == (12, "nginx")
    assert (metal.autoscaler, web.autoscaler) == (None, "the autoscaler")


def test_a_later_config_replaces_a_group_of_the_same_name():
    first = config("nodeGroups: [{name: a, count: 3, instanceType: m5.large, labels: {x: z}}]")
    (node,) = load(first, config("nodeGroups: [{name: a, instanceType: t3.medium}]")).nodes
    assert (node.allocatable["pods"], "x" in node.labels) == (17, False)


def test_a_config_supplies_the_type_that_a_launch_template_hides():
    hidden = eksctl("managedNodeGroups: [{name: a, launchTemplate: {id: lt-1}, labels: {x: z}}]")
    result = load(hidden, config("nodeGroups: [{name: a, instanceType: t3.medium}]"))
    assert [(n.allocatable["pods"], n.labels["x"]) for n in result.nodes] == [(17, "z")] * 2
    assert result.findings == ()


def test_a_type_newer_than_the_catalog_needs_its_capacity():
    group = "{name: a, instanceType: m99.large, capacity: {cpu: 2, memory: 8Gi}, maxPods: 29}"
    node = load(config(f"nodeGroups: [{group}]")).nodes[0]
    assert (node.allocatable["cpu"], node.allocatable["memory"]) == (1930, 8 * GI - 674 * MI)


def test_dumped_nodes_with_a_groups_labels_count_towards_it():
    group = "{name: db, count: 3, instanceType: m5.large, labels: {role: db}}"
    nodes = [dumped("a", {"role": "db"}), dumped("b", zone="eu-west-1b")]
    result = load(config(f"nodeGroups: [{group}]"), objects=nodes)
    assert [(n.name, n.group, n.zone[-1]) for n in result.nodes] == [
        ("a", "db", "a"),
        ("b", None, "b"),
        ("db-1", "db", "b"),
        ("db-2", "db", "a"),
    ]
    assert result.nodes[2].allocatable == result.nodes[0].allocatable
    assert assumed(result, "db by 2 nodes")


def test_a_group_with_no_size_takes_its_dumped_members():
    nodes = [dumped("a", {"eks.amazonaws.com/nodegroup": "web"})]
    original, copied = load(config("nodeGroups: [{name: web, count: 2}]"), objects=nodes).nodes
    changed = load(config("nodeGroups: [{name: web, count: 2, maxPods: 9}]"), objects=nodes).nodes[
        1
    ]
    assert copied.allocatable == original.allocatable
    assert (changed.allocatable["pods"], changed.capacity["memory"]) == (9, 7 * GI)


def test_slots_reach_dumped_nodes_and_templates_but_leave_an_advertised_figure():
    plain = dumped("a", {"karpenter.sh/nodepool": "p"})
    patched = dumped("b", allocatable={"a.io/slot": 0})
    result = load(config("slots: [{resource: a.io/slot, count: 5}]"), objects=[plain, patched])
    assert [node.allocatable["a.io/slot"] for node in result.nodes] == [5, 0]
    assert result.node_groups[0].templates[0].capacity["a.io/slot"] == 5


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("cont: 3", "Did you mean count?"),
        ("count: three", "must be a whole number"),
        ("count: true", "must be a whole number"),
        ("count: -1", "at least 0"),
        ("count: ${N}", "placeholder ${N}"),
        ("autoscaled: 1", "true or false"),
        ("capacity: {cpu: 4, memory: 16GB}", "must be a quantity"),
        ("capacity: {cpu: 4, memory: 16}", "needs a unit"),
        ("capacity: {cpus: 4}", "Did you mean cpu?"),
        ("systemReserved: {memory: 110%}", "0% to 100%"),
        ("evictionHard: {memory: 1Gi}", "memory.available"),
        ("labels: {a: b/c}", "cannot contain '/'"),
        ("labels: [a]", "must be a mapping"),
        ("taints: [{key: a, effect: Never}]", "effect must be"),
        ("zones: [a b]", "not a valid label"),
        ("instanceType: m5.larg", "Did you mean m5.large?"),
    ],
)
def test_a_mistake_in_a_group_is_refused_at_its_line(line, complaint):
    with pytest.raises(InputError) as raised:
        load(config(f"nodeGroups:\n- name: a\n  {line}"))
    assert complaint in str(raised.value)
    assert raised.value.source.line == 5


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("nodegroups: []", "Did you mean nodeGroups?"),
        ("nodeGroups: [{name: a}]", "has no size"),
        ("nodeGroups: [{count: 1}]", "name is required"),
        ("nodeGroups: [{name: a}, {name: a}]", "repeats a"),
        ("nodeGroups: [{name: a, count: 3, maxCount: 2}]", "below the count"),
        ("nodeGroups: [{name: a, count: 100001, instanceType: m5.large}]", "limit is 100,000"),
        ("slots: [{resource: slot, count: 1}]", "with a domain"),
        ("slots: [{resource: a.io/s}]", "needs a count"),
        ("slots: [{resource: a.io/s, perSlot: {cpu: 0}}]", "above 0"),
        ("slots: [{resource: a.io/s, count: 1, upTo: 5%}]", "together"),
        ("subnets: [{cidr: 10.0.0.1/24}]", "host bits"),
        ("placementGroups: [{name: a, strategy: partion}]", "Did you mean partition?"),
        ("placementGroups: [{name: a, strategy: partition, partitions: 0}]", "at least 1"),
        ("cni: {WARM_IP_TARGET: [1]}", "not a list"),
        ("limits: {nodeMemory: 0.9}", "percentage"),
        ("subnets: [null]", "subnets[0] is empty"),
        ("waivers: [{object: x}]", "code is required"),
        ("kubernetesVersion: soon", "such as"),
    ],
)
def test_a_mistake_elsewhere_is_refused(body, complaint):
    with pytest.raises(InputError) as raised:
        load(config(body))
    assert complaint in str(raised.value)
    assert raised.value.source.line == 3


def test_config_states_the_version_over_eksctl_and_quotes_are_optional():
    cluster = eksctl("", metadata='{name: a, version: "1.32"}')
    assert str(load(config("kubernetesVersion: 1.30"), cluster).version) == "1.30"
    assert str(load(config(""), cluster).version) == "1.32"
    assert not load(eksctl("", metadata="{version: latest}")).version_known


def test_other_kinds_called_config_are_not_ours():
    assert load("{apiVersion: v1, kind: Config, nodeGroups: [{name: a}]}").node_groups == ()
