import json

import pytest

from bayplan.model.names import ARCH, HOSTNAME, INSTANCE_TYPE
from bayplan.model.quantity import GI
from bayplan.model.taints import Taint
from tests.inputs.nodes.build import config, dumped, eksctl, load, running, workload
from tests.inputs.results import assumed, findings

GROUP = eksctl("nodeGroups: [{name: a, maxSize: 9, iam: {withAddonPolicies: {autoScaler: true}}}]")
AUTOSCALER = "example.com/autoscaling/cluster-autoscaler:v1.34.0"
FAMILY = "karpenter.k8s.aws/instance-family"


@pytest.mark.parametrize(
    ("objects", "autoscaler"),
    [
        ([], None),
        ([workload(image=AUTOSCALER)], "cluster-autoscaler"),
        ([running(workload(image=AUTOSCALER), "a-1")], "cluster-autoscaler"),
        ([workload(image=AUTOSCALER, replicas=0)], None),
        ([workload(image="example.com/cluster-proportional-autoscaler:1")], None),
    ],
)
def test_a_group_grows_only_where_an_autoscaler_runs(objects, autoscaler):
    result = load(GROUP, objects=objects)
    assert (result.node_groups[0].autoscaler, len(result.nodes)) == (autoscaler, 2)


def test_a_config_can_say_that_a_group_does_not_grow():
    result = load(
        GROUP,
        config("nodeGroups: [{name: a, autoscaled: false}]"),
        objects=[workload(image=AUTOSCALER)],
    )
    assert result.node_groups[0].autoscaler is None


@pytest.mark.parametrize(
    "status",
    [
        "nodeGroups:\n- name: eks-web-1234abcd-ef\n  health:\n    minSize: 1\n    maxSize: 7\n",
        "NodeGroups:\n  Name: eksctl-c-nodegroup-web-NodeGroup-X\n  Health: (minSize=1, maxSize=7)",
    ],
)
def test_the_status_config_map_gives_dumped_groups_their_limit(status):
    metadata = {"name": "cluster-autoscaler-status"}
    text = json.dumps(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"status": status}}
    )
    nodes = [dumped(name, {"eks.amazonaws.com/nodegroup": name}) for name in ("web", "we")]
    assert [
        (group.autoscaler, group.max_count) for group in load(text, objects=nodes).node_groups
    ] == [
        ("cluster-autoscaler", 7),
        ("cluster-autoscaler", None),
    ]


def test_dumped_karpenter_nodes_are_copied_without_what_is_their_own():
    labels = {"karpenter.sh/nodepool": "p"}
    taints = (Taint("gpu", "NoSchedule"), Taint("karpenter.sh/disrupted", "NoSchedule"))
    nodes = [
        dumped("x", labels, taints=taints),
        dumped("y", labels, "eu-west-1b", memory=7 * GI + 4096, taints=taints[:1]),
    ]
    result = load(objects=nodes)
    (group,) = result.node_groups
    assert (group.autoscaler, group.max_count) == ("Karpenter", None)
    assert [(t.zone[-1], t.taints) for t in group.templates] == [
        ("a", taints[:1]),
        ("b", taints[:1]),
    ]
    assert HOSTNAME not in group.templates[0].labels
    assert assumed(result, "any number of nodes")


def pool(*requirements, version="v1", labels=None, node=None, **spec):
    rules = [dict(zip(("key", "operator", "values"), rule, strict=False)) for rule in requirements]
    template = {"metadata": {"labels": labels}, "spec": {"requirements": rules, **(node or {})}}
    head = {"apiVersion": f"karpenter.sh/{version}", "kind": "NodePool", "metadata": {"name": "p"}}
    return json.dumps({**head, "spec": {"template": template, **spec}})


def values(result, key=INSTANCE_TYPE):
    return list(
        dict.fromkeys(template.labels.get(key) for template in result.node_groups[0].templates)
    )


def test_a_pools_zones_labels_taints_and_node_class():
    node_class = """
        apiVersion: karpenter.k8s.aws/v1
        kind: EC2NodeClass
        metadata: {name: c}
        spec:
          amiSelectorTerms: [{alias: al2@latest}]
          kubelet: {maxPods: 20}
          blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 50Gi}}]
    """
    text = pool(
        ("karpenter.k8s.aws/instance-cpu", "Lte", ["2"]),
        (FAMILY, "In", ["m5"]),
        ("topology.kubernetes.io/zone", "In", ["eu-west-1c"]),
        labels={"team": "red"},
        node={"taints": [{"key": "a", "effect": "NoSchedule"}], "nodeClassRef": {"name": "c"}},
    )
    (node,) = load(text, node_class).node_groups[0].templates
    assert (node.zone, node.labels["team"], node.taints) == (
        "eu-west-1c",
        "red",
        (Taint("a", "NoSchedule"),),
    )
    assert (node.allocatable["pods"], node.allocatable["ephemeral-storage"]) == (20, 44 * GI)


def test_v1beta1_holds_kubelet_in_the_pool():
    result = load(pool(version="v1beta1", node={"kubelet": {"maxPods": 20}}))
    assert {template.allocatable["pods"] for template in result.node_groups[0].templates} == {20}


def test_a_provisioner_has_narrower_defaults():
    text = """
        apiVersion: karpenter.sh/v1alpha5
        kind: Provisioner
        metadata: {name: p}
        spec: {limits: {resources: {cpu: 8}}}
    """
    result = load(text, objects=[workload(node_selector={ARCH: "arm64"})])
    assert (values(result, ARCH), result.node_groups[0].limits) == (["amd64"], {"cpu": 8000})
    assert set(values(result, "karpenter.k8s.aws/instance-category")) <= {"c", "m", "r"}


def test_a_pool_and_a_group_may_share_a_name():
    nodes = [dumped("x", {"karpenter.sh/nodepool": "p"})]
    result = load(eksctl("nodeGroups: [{name: p, minSize: 1}]"), pool(), objects=nodes)
    assert [group.name for group in result.node_groups] == ["p", "p-nodepool"]
    assert [node.group for node in result.nodes] == ["p-nodepool", "p"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (pool((FAMILY, "In", ["zz9"])), "not-modelled"),
        (pool(node={"nodeClassRef": {"group": "karpenter.azure.com"}}), "not-modelled"),
        (pool((FAMILY, "Is", ["m5"])), "invalid"),
        (pool((FAMILY, "Gt", ["m5"])), "invalid"),
    ],
)
def test_a_pool_that_gives_no_nodes_says_why(text, code):
    assert findings(load(text)) == [(code, "nodepool/p")]


def test_karpenter_without_pools_is_not_modelled():
    controller = workload("karpenter", image="example.com/karpenter/controller:1.8.0")
    assert findings(load(objects=[controller])) == [
        ("not-modelled", "deployment/default/karpenter")
    ]
