"""Where the input's reading must agree with eksctl, Karpenter, nodeadm and EKS."""

import pytest

import bayplan
from bayplan.model.names import WINDOWS_BUILD
from tests.inputs.nodes.build import dumped, eksctl, load, workload
from tests.inputs.results import assumed, findings

EFA = "vpc.amazonaws.com/efa"
GPU_PRESENT = {"nvidia.com/gpu.present": "true"}


def at(version, body):
    return eksctl(body, f'{{name: c, region: us-west-2, version: "{version}"}}')


def pool(spec="", top="", version="v1", node_class=""):
    reference = "nodeClassRef: {name: default}"
    return f"""
        apiVersion: karpenter.sh/{version}
        kind: NodePool
        metadata: {{name: apps}}
        spec: {{template: {{spec: {{{reference}, {spec}}}}}, {top}}}
        ---
        apiVersion: karpenter.k8s.aws/{version}
        kind: EC2NodeClass
        metadata: {{name: default}}
        spec: {{role: node, {node_class}}}
    """


def of_types(*names):
    key = "node.kubernetes.io/instance-type"
    return f"requirements: [{{key: {key}, operator: In, values: [{', '.join(names)}]}}]"


def fit(cluster):
    return bayplan.plan(cluster, only=["fit"])


def is_pending(cluster):
    return any(finding.code == "pending" for finding in fit(cluster).findings)


@pytest.mark.parametrize(
    "body",
    [
        "vpc: {controlPlaneEgressMode: CUSTOMER_ROUTED}",
        "nodeGroups: [{name: w, amiFamily: WindowsServer2022CoreContainer, "
        "overrideBootstrapCommand: x}]",
        "nodeGroups: [{name: a, amiFamily: ubuntu2404, taints: {a: 'b:NoSchedule'}}]",
        "nodeGroups: [{name: a, ami: ami-1, amiFamily: AmazonLinux2023, volumeIOPS: '${IOPS}'}]",
        "identityProviders: [{type: oidc, name: a, issuerURL: b, clientID: c}]",
    ],
)
def test_what_eksctl_takes_raises_nothing(body):
    metadata = '{name: c, version: "1.34", rollbackConfig: {timeoutMinutes: 120}}'
    assert load(eksctl(body, metadata)).findings == ()


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ("desiredCapacity: 2, updateConfig: {maxUnavailable: 5}", "above the group's maxSize of 2"),
        ("updateConfig: {}", "needs maxUnavailable"),
        ("updateConfig: {maxUnavailable: 1, updateStrategy: MINIMAL}", "not a known field"),
        ("amiFamily: Ubuntu", 'Unsupported value: "Ubuntu"'),
        ("ami: ami-1", "needs an amiFamily"),
        ("amiFamily: WindowsServer2022CoreContainer, overrideBootstrapCommand: x", "on Windows"),
        ("availabilityZones: [us-west-2a], subnets: [subnet-1]", "together with availability"),
        ("instanceType: m5.large, instanceSelector: {vCPUs: 8}", "together with instanceSelector"),
        (
            "amiFamily: Bottlerocket, "
            "bottlerocket: {settings: {kubernetes: {node-labels: {a: b}}}}",
            "cannot be set here",
        ),
        ("efaEnabled: true", "m5.large does not support EFA"),
        ("efaEnabled: true, instanceType: p5.48xlarge, subnets: [s-1, s-2]", "only one zone"),
        ("iam: {withAddonPolicies: {autoscaler: true}}", "not a known field"),
        ("volumeEncrypted: 'true'", "must be a boolean"),
    ],
)
def test_what_eksctl_refuses_is_reported_once_for_its_group(fields, complaint):
    cluster = load(at("1.34", f"managedNodeGroups: [{{name: a, {fields}}}]"))
    (finding,) = cluster.findings
    assert (finding.object, finding.line, len(cluster.nodes)) == ("nodegroup/a", 4, 2)
    assert complaint in finding.message


def test_a_field_shared_through_an_alias_is_reported_for_each_group():
    body = "nodeGroups: [{name: a, ssh: &ssh {alow: true}}, {name: b, ssh: *ssh}]"
    assert findings(load(eksctl(body))) == [("unknown-field", f"nodegroup/{name}") for name in "ab"]


def test_a_node_pools_unknown_fields_are_reported_and_have_no_effect():
    spec = of_types("m5.large") + ", kubelet: {maxPods: 8}, taint: [{key: a, effect: NoSchedule}]"
    cluster = load(pool(spec, node_class="kubelet: {maxpods: 9}"))
    assert [(each.code, each.object, each.fix) for each in cluster.findings] == [
        ("unknown-field", "nodepool/apps", "In v1 it is the EC2NodeClass's spec.kubelet."),
        ("unknown-field", "nodepool/apps", "Did you mean taints?"),
        ("unknown-field", "ec2nodeclass/default", "Did you mean maxPods?"),
    ]
    assert cluster.node_groups[0].templates[0].allocatable["pods"] == 29


def test_each_api_version_of_karpenter_has_its_own_fields():
    old = (of_types("m5.large") + ", kubelet: {maxPods: 8}", "")
    policy = (of_types("m5.large"), "disruption: {consolidationPolicy: WhenUnderutilized}")
    assert findings(load(pool(*old, "v1beta1"))) == findings(load(pool(*policy, "v1beta1"))) == []
    assert findings(load(pool(*policy))) == [("invalid", "nodepool/apps")]


def test_a_dumped_node_pool_may_have_newer_fields():
    text = pool(of_types("m5.large"), "novelty: 1")
    assert (
        findings(load(text.replace("{name: apps}", "{name: apps, uid: u, resourceVersion: '1'}")))
        == []
    )


@pytest.mark.parametrize(
    ("version", "group", "labelled"),
    [
        ("1.35", "instanceType: g5.xlarge", True),
        ("1.34", "instanceType: g5.xlarge", False),
        ("1.35", "instanceType: g5.xlarge, amiFamily: Bottlerocket", False),
        ("1.35", "instanceType: g4ad.xlarge", False),
    ],
)
def test_nodeadm_labels_nvidia_nodes_from_1_35(version, group, labelled):
    text = at(version, f"managedNodeGroups: [{{name: g, {group}}}]")
    assert is_pending(load(text, objects=[workload(node_selector=GPU_PRESENT)])) != labelled


def test_karpenters_nodes_get_nodeadms_label_but_are_not_launched_for_it():
    texts = (at("1.35", "addonsConfig: {disableDefaultAddons: true}"), pool(of_types("g5.xlarge")))
    selecting = load(*texts, objects=[workload(node_selector=GPU_PRESENT)])
    plugin = workload("nvidia-device-plugin", kind="DaemonSet", node_selector=GPU_PRESENT)
    asking = load(*texts, objects=[plugin, workload(limits={"nvidia.com/gpu": 1})])
    assert (is_pending(selecting), is_pending(asking)) == (True, False)


@pytest.mark.parametrize(
    ("group", "pending"),
    [
        ("efaEnabled: true", False),
        ("efaEnabled: false", True),
        ("efaEnabled: true, taints: [{key: own, effect: NoSchedule}]", True),
    ],
)
def test_efa_needs_the_interfaces_and_eksctls_plugin(group, pending):
    groups = f"[{{name: g, instanceType: p5.48xlarge, {group}}}, {{name: system}}]"
    job = workload(limits={"nvidia.com/gpu": 8, EFA: 32})
    job["spec"]["template"]["spec"]["tolerations"] = [{"operator": "Exists"}]
    assert is_pending(load(at("1.34", f"managedNodeGroups: {groups}"), objects=[job])) == pending


@pytest.mark.parametrize(
    ("node_class", "launched"),
    [("", ["c5n.9xlarge"]), ("networkInterfaces: [{interfaceType: interface}]", [])],
)
def test_karpenter_launches_a_type_that_has_efa(node_class, launched):
    text = pool(of_types("m5.large", "c5n.9xlarge"), node_class=node_class)
    plan = fit(load(text, objects=[workload(limits={EFA: 1})]))
    assert [each.instance_type for each in plan.launches] == launched


def test_flags_give_a_managed_groups_labels_where_a_rule_uses_them():
    selector = {"eks.amazonaws.com/capacityType": "ON_DEMAND"}
    assert not is_pending(load(options=["2:m5.large"], objects=[workload(node_selector=selector)]))


def test_a_value_that_only_aws_knows_comes_from_a_dumped_node_or_is_an_assumption():
    image = {"eks.amazonaws.com/nodegroup-image": "ami-1"}
    text, web = eksctl("managedNodeGroups: [{name: a}]"), workload(node_selector=image)
    member = dumped("x", image | {"eks.amazonaws.com/nodegroup": "a"})
    assert image.items() <= load(text, objects=[web, member]).nodes[1].labels.items()
    assert assumed(load(text, objects=[web]), "nodegroup-image with a made-up value")


@pytest.mark.parametrize(
    ("group", "key", "value"),
    [
        ("amiFamily: WindowsServer2019FullContainer", WINDOWS_BUILD, "10.0.17763"),
        ("amiFamily: Ubuntu2404", "node-lifecycle", "on-demand"),
        (
            "amiFamily: AmazonLinux2, instancesDistribution: "
            "{instanceTypes: [m5.large], onDemandPercentageAboveBaseCapacity: 0}",
            "node-lifecycle",
            "spot",
        ),
        ("amiFamily: AmazonLinux2023", "node-lifecycle", None),
    ],
)
def test_labels_of_eksctls_images(group, key, value):
    assert load(eksctl(f"nodeGroups: [{{name: a, {group}}}]")).nodes[0].labels.get(key) == value
