import pytest

from bayplan.model.errors import InputError
from bayplan.model.names import EBS_ZONE, INSTANCE_TYPE, OS
from bayplan.model.profiles import ScoringStrategy
from bayplan.model.taints import Taint
from tests.inputs.nodes.build import addons, dumped, eksctl, load, running, workload
from tests.inputs.results import assumed, findings


def test_defaults():
    result = load(eksctl("managedNodeGroups: [{name: a}]"))
    assert [(n.name, n.zone) for n in result.nodes] == [
        ("a-1", "eu-west-1a"),
        ("a-2", "eu-west-1b"),
    ]
    assert {
        INSTANCE_TYPE: "m5.large",
        "alpha.eksctl.io/cluster-name": "shop",
        "eks.amazonaws.com/nodegroup": "a",
        "eks.amazonaws.com/capacityType": "ON_DEMAND",
    }.items() <= result.nodes[0].labels.items()
    assert [a.name for a in addons(result)] == [
        "aws-node",
        "kube-proxy",
        "coredns",
        "metrics-server",
    ]
    assert [service.name for service in result.services] == ["kube-dns", "metrics-server"]
    assert result.disruption_budgets[0].selector.matches(addons(result)[2].template.labels)
    assert (result.name, result.eks, result.findings) == ("shop", True, ())


@pytest.mark.parametrize(
    ("sizes", "count", "most", "valid"),
    [
        ("desiredCapacity: 5", 5, 5, True),
        ("minSize: 3", 3, 3, True),
        ("minSize: 0, maxSize: 9", 0, 9, True),
        ("maxSize: 9", 2, 9, True),
        ("maxSize: 1", 1, 1, False),
        ("minSize: 3, desiredCapacity: 2", 2, 3, False),
    ],
)
def test_sizes(sizes, count, most, valid):
    result = load(eksctl(f"nodeGroups: [{{name: a, {sizes}}}]"))
    assert (len(result.nodes), result.node_groups[0].max_count) == (count, most)
    assert findings(result) == ([] if valid else [("invalid", "nodegroup/a")])


SUBNETS = """
vpc:
  subnets:
    public: {eu-west-1a: {id: subnet-1}, eu-west-1b: {id: subnet-2}}
    private: {one: {id: subnet-3, az: eu-west-1b}, two: {id: subnet-4, az: eu-west-1c}}
"""


@pytest.mark.parametrize(
    ("fields", "letters"),
    [
        ("minSize: 2", "ab"),
        ("privateNetworking: true", "bc"),
        ("subnets: [two]", "cc"),
        ("subnets: [subnet-3]", "bb"),
        ("availabilityZones: [eu-west-1a]", "aa"),
        ("efaEnabled: true", "aa"),
    ],
)
def test_zones_follow_the_subnets(fields, letters):
    result = load(eksctl(f"nodeGroups: [{{name: a, {fields}}}]{SUBNETS}"))
    assert "".join(node.zone[-1] for node in result.nodes) == letters


def test_us_east_1_gets_two_zones():
    result = load(eksctl("nodeGroups: [{name: a, minSize: 6}]", "{name: x, region: us-east-1}"))
    assert {node.zone for node in result.nodes} == {"us-east-1a", "us-east-1b"}


def test_the_ebs_zone_label_is_there_for_what_selects_on_it():
    user = workload(node_selector={EBS_ZONE: "eu-west-1a"})
    node = load(eksctl("nodeGroups: [{name: a}]"), objects=[user]).nodes[0]
    assert node.labels[EBS_ZONE] == "eu-west-1a"


def test_taints_as_a_map():
    group = 'nodeGroups: [{name: a, taints: {a: "b:NoSchedule", c: ":NoExecute", d: NoSchedule}}]'
    expected = (Taint("a", "NoSchedule", "b"), Taint("c", "NoExecute"), Taint("d", "NoSchedule"))
    assert load(eksctl(group)).nodes[0].taints == expected


def test_mixed_instances_are_planned_as_the_smallest():
    group = "{name: a, instancesDistribution: {instanceTypes: [t3.large, t3.small]}}"
    result = load(eksctl(f"nodeGroups: [{group}]"))
    assert result.nodes[0].labels[INSTANCE_TYPE] == "t3.small"
    assert assumed(result, "t3.small for a")


def test_an_instance_selector_is_answered_from_the_catalog():
    selector = '{vCPUs: 4, memory: 16GiB, cpuArchitecture: arm64, allow: "^m[67]g[.]", deny: m6g}'
    result = load(eksctl(f"managedNodeGroups: [{{name: a, instanceSelector: {selector}}}]"))
    assert result.nodes[0].labels[INSTANCE_TYPE] == "m7g.xlarge"


def test_windows():
    result = load(eksctl("nodeGroups: [{name: a, amiFamily: WindowsServer2022FullContainer}]"))
    assert result.nodes[0].labels[OS] == "windows"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("labels: {a: b/c}", "cannot contain '/'"),
        ("labels: {a: true}", "must be a string"),
        ("labels: {node-role.kubernetes.io/worker: x}", "reserved prefix"),
        ("taints: [{key: a, effect: Never}]", "effect must be"),
        ("taints: {a: NoSchedule}", "must be a list"),
        ("placement: {}", "needs a groupName"),
        ("amiFamily: Debian", "not an AMI family"),
        ("availabilityZones: [eu-west-1z]", "the cluster is in"),
        ("maxPodsPerNode: 9\n  ami: ami-1\n  amiFamily: AmazonLinux2023", "custom ami"),
        ("instanceType: m5.large\n  instanceTypes: [t3.large]", "together"),
        ("preBootstrapCommands: [ls]\n  amiFamily: Bottlerocket", "on Bottlerocket"),
    ],
)
def test_what_eksctl_rejects_is_invalid_and_the_group_is_still_planned(line, complaint):
    zones = "availabilityZones: [eu-west-1a, eu-west-1b]"
    result = load(eksctl(f"managedNodeGroups:\n- name: a\n  {line}\n{zones}"))
    assert findings(result) == [("invalid", "nodegroup/a")]
    assert complaint in result.findings[0].message
    assert (result.findings[0].line, len(result.nodes)) == (6, 2)


def test_labels_that_kubelet_may_set_pass():
    labels = "{node.kubernetes.io/a: b, x.kubelet.kubernetes.io/a: b, notkubernetes.io/a: b}"
    assert load(eksctl(f"nodeGroups: [{{name: a, labels: {labels}}}]")).findings == ()


def test_a_group_that_cannot_be_read_is_left_out_and_the_rest_is_planned():
    result = load(eksctl("nodeGroups: [{name: a, minSize: two}, {name: b}]"))
    assert findings(result) == [("invalid", "nodegroup/a")]
    assert {node.group for node in result.nodes} == {"b"}


@pytest.mark.parametrize(("version", "findings"), [("auto", 0), ('"1.32"', 0), ('"1.33"', 1)])
def test_amazon_linux_2_is_refused_only_on_a_stated_version(version, findings):
    text = eksctl("nodeGroups: [{name: a, amiFamily: AmazonLinux2}]", f"{{version: {version}}}")
    assert len(load(text).findings) == findings


def test_an_unquoted_version_is_invalid():
    (finding,) = load(eksctl("", "{name: a, version: 1.30}")).findings
    assert finding.fix == 'Write version: "1.30".'


def test_unknown_fields_get_the_nearest_name():
    body = """
        nodegroups: []
        vpc: {subnets: {public: {a: {cdir: x}}}}
        addons: [{name: coredns, verison: x}]
        managedNodeGroups:
        - name: a
          desiredCapcity: 5
          kubeletExtraConfig: {maxPods: 3}
    """
    result = load(eksctl(body))
    assert {finding.code for finding in result.findings} == {"unknown-field"}
    assert [(finding.line, finding.fix) for finding in result.findings] == [
        (4, "Did you mean nodeGroups?"),
        (5, "Did you mean cidr?"),
        (6, "Did you mean version?"),
        (9, "Did you mean desiredCapacity?"),
        (10, "Only groups under nodeGroups take it."),
    ]
    assert result.nodes[0].allocatable["pods"] == 29


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("nodeGroups: [{name: a, instanceType: m5.lrge}]", "Did you mean m5.large?"),
        ("nodeGroups:\n- name: a\n  minSize: ${SIZE}", "placeholder ${SIZE}"),
    ],
)
def test_what_stops_the_run(body, complaint):
    with pytest.raises(InputError) as raised:
        load(eksctl(body))
    assert complaint in str(raised.value)


def test_placeholders_that_do_not_matter_are_left_alone():
    body = 'nodeGroups: [{name: a, tags: {a: "${X}"}, preBootstrapCommands: ["echo ${Y}"]}]'
    assert len(load(eksctl(body)).nodes) == 2


def test_files_of_one_cluster_are_merged_and_two_clusters_are_refused():
    first = eksctl("nodeGroups: [{name: a}, {name: b}]")
    assert len(load(first, eksctl("nodeGroups: [{name: b, minSize: 5}]")).nodes) == 7
    with pytest.raises(InputError, match="one cluster at a time"):
        load(first, eksctl("", "{name: other}"))


def test_default_addons_can_be_disabled_and_listed_ones_configured():
    body = """
        nodeGroups: [{name: a}]
        addonsConfig: {disableDefaultAddons: true}
        addons:
        - name: coredns
          configurationValues: "{replicaCount: 3, resources: {requests: {cpu: 1}}}"
        - name: aws-ebs-csi-driver
    """
    result = load(eksctl(body))
    (coredns,) = addons(result)
    assert (coredns.replicas, coredns.template.containers[0].requests["cpu"]) == (3, 1000)
    assert assumed(result, "aws-ebs-csi-driver")


def test_scoring_strategy():
    body = """
        kubeSchedulerConfig:
          nodeResourcesFit:
            scoringStrategy: {type: MostAllocated, resources: [{name: cpu, weight: 3}]}
    """
    assert load(eksctl(body)).profiles[0].scoring_strategy == ScoringStrategy(
        "MostAllocated", (("cpu", 3),)
    )


def test_a_dump_of_the_whole_cluster_adds_nothing():
    nodes = [dumped(name, {"alpha.eksctl.io/nodegroup-name": "a"}) for name in "xyz"]
    pods = [running(workload("cilium", "kube-system"), "x")]
    text = eksctl(
        "managedNodeGroups: [{name: a, launchTemplate: {id: lt-1}}]",
        '{name: shop, version: "1.34"}',
    )
    result = load(text, objects=nodes + pods)
    assert [node.group for node in result.nodes] == ["a"] * 3
    assert (addons(result), result.findings, result.assumptions) == ([], (), ())


FARGATE = """
    nodeGroups: [{name: a}]
    fargateProfiles:
    - {name: p, selectors: [{namespace: kube-system}, {namespace: "dev-*", labels: {env: dev}}]}
"""


def test_fargate_takes_the_workloads_that_it_selects():
    workloads = [
        workload("taken", "dev-1", labels={"env": "dev"}),
        workload("unlabelled", "dev-1"),
        workload("agent", "dev-1", "DaemonSet", labels={"env": "dev"}),
    ]
    result = load(eksctl(FARGATE), objects=workloads)
    assert [each.id for each in result.unplanned_workloads] == ["deployment/dev-1/taken"]
    assert findings(result) == [("not-modelled", "clusterconfig/shop")]
    assert "deployment/dev-1/taken" in result.findings[0].message
    assert [addon.name for addon in addons(result)] == ["aws-node", "kube-proxy"]


def test_fargate_that_selects_none_of_the_workloads_is_no_finding():
    assert load(eksctl(FARGATE), objects=[workload()]).findings == ()


@pytest.mark.parametrize(
    "body", ["autoModeConfig: {enabled: true, nodePools: []}", "karpenter: {version: 1.2.1}"]
)
def test_nodes_from_missing_pools_are_not_modelled(body):
    pool = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: p}}"
    assert findings(load(eksctl(body))) == [("not-modelled", "clusterconfig/shop")]
    assert findings(load(eksctl(body), pool)) == []
