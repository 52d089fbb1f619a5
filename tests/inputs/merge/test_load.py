import gc
import io
import json

import pytest

import bayplan
from bayplan.documents import Document
from bayplan.model.errors import InputError, UsageError
from bayplan.model.version import DEFAULT_VERSION, KubernetesVersion
from tests.inputs.merge.build import node, running, thing, workload
from tests.inputs.results import assumed, ids

EKSCTL = """
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: shop, region: us-west-2, version: "1.32"}
managedNodeGroups: [{name: web, instanceType: m5.large, desiredCapacity: 2}]
"""


def scheduler_config(name):
    return (
        "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
        f"profiles: [{{schedulerName: {name}}}]\n"
    )


def test_the_version_is_the_option_then_the_config_then_the_newest_kubelet(load):
    nodes = [node("a", "v1.9.11"), node("b", "v1.31.2-eks-1a2b"), node("c", "unknown")]
    assert load(nodes, EKSCTL, kubernetes_version="1.33").version == KubernetesVersion(33)
    assert load(nodes, EKSCTL, kubernetes_version=None).version == KubernetesVersion(32)
    cluster = load(nodes, kubernetes_version=None)
    assert (cluster.version, cluster.version_known) == (KubernetesVersion(31, 2), True)
    assert cluster.eks


def test_the_default_version_is_an_assumption(load):
    cluster = load([node()], kubernetes_version=None)
    assert (cluster.version, cluster.version_known, cluster.eks) == (DEFAULT_VERSION, False, False)
    assert assumed(cluster, "no Kubernetes version")


def test_a_malformed_version_is_a_usage_error(load):
    with pytest.raises(UsageError, match="--kubernetes-version"):
        load([node()], kubernetes_version="latest")


def test_an_eksctl_config_brings_nodes_and_add_ons(load):
    cluster = load(EKSCTL, [workload()])
    assert (cluster.name, cluster.eks, len(cluster.nodes)) == ("shop", True, 2)
    assert "daemonset/kube-system/aws-node" in ids(w for w in cluster.workloads if w.assumed)
    assert ids(w for w in cluster.workloads if not w.assumed) == ["deployment/default/web"]


def test_a_workload_on_fargate_is_not_planned(load):
    profile = "fargateProfiles: [{name: all, selectors: [{namespace: default}]}]\n"
    cluster = load(EKSCTL + profile, [workload()])
    assert ids(cluster.unplanned_workloads) == ["deployment/default/web"]
    assert "deployment/default/web" not in ids(cluster.workloads)


def test_the_later_scheduler_config_wins(load):
    cluster = load(scheduler_config("first"), scheduler_config("second"))
    assert [profile.scheduler_name for profile in cluster.profiles] == ["second"]


def test_a_node_takes_its_attach_limits_from_its_csi_node(load):
    driver = {"name": "ebs.csi.aws.com", "nodeID": "i-1", "allocatable": {"count": 25}}
    limits = thing("storage.k8s.io/v1", "CSINode", "a", spec={"drivers": [driver]})
    nodes = load([limits, node("a"), node("b")]).nodes
    assert [each.attach_limits for each in nodes] == [{"ebs.csi.aws.com": 25}, {}]


def test_standard_input_is_read_for_a_dash():
    cluster = bayplan.load(["-"], stdin=io.BytesIO(json.dumps(workload()).encode()))
    assert cluster.workloads[0].source.file == "<stdin>"


def test_an_input_without_objects_is_refused_unless_nodes_are_given(load):
    with pytest.raises(InputError, match="no Kubernetes object"):
        load("replicaCount: 3\n")
    assert gc.isenabled()
    assert len(load(nodes=["3:cpu=2,memory=4Gi"]).nodes) == 3


def test_a_placeholder_in_a_field_that_matters_is_refused(load):
    with pytest.raises(InputError, match="REPLICAS"):
        load([workload(replicas="${REPLICAS}")])


def test_no_document_outlives_the_load_since_each_holds_its_whole_file(load):
    def documents():
        return sum(isinstance(each, Document) for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = documents()
        load(running(), [workload(replicas=3)], EKSCTL)
        assert documents() == before
    finally:
        gc.enable()
