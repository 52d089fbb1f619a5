import json

import pytest

from bayplan.model.quantity import MI
from bayplan.model.taints import Taint
from tests.inputs.nodes.build import eksctl, load
from tests.inputs.results import assumed, findings


def booted(script, family="AmazonLinux2", **inputs):
    group = {"name": "a", "amiFamily": family, "overrideBootstrapCommand": script}
    return load(eksctl(f"nodeGroups: [{json.dumps(group)}]"), **inputs)


def with_flags(flags, before="", **inputs):
    return booted(f'{before}\n/etc/eks/bootstrap.sh c --kubelet-extra-args "{flags}"', **inputs)


def reserved_mib(node):
    return (node.capacity["memory"] - node.allocatable["memory"]) // MI


def test_literal_labels_and_taints_are_applied():
    flags = "--node-labels=${NODE_LABELS},a=b,c=$C \\\n --register-with-taints=d=e:NoSchedule"
    result = with_flags(flags, before="C='x.y'\n# --node-labels=old=a/b")
    node = result.nodes[0]
    assert (node.labels["a"], node.labels["c"], result.findings) == ("b", "x.y", ())
    assert node.taints == (Taint("d", "NoSchedule", "e"),)


@pytest.mark.parametrize(
    ("arguments", "pods"),
    [
        ("", 29),
        ("--use-max-pods false", 110),
        ("--kubelet-extra-args '--max-pods=40' --use-max-pods false", 40),
    ],
)
def test_max_pods_flags(arguments, pods):
    assert booted(f"/etc/eks/bootstrap.sh c {arguments}").nodes[0].allocatable["pods"] == pods


def test_a_flag_replaces_the_whole_reservation():
    node = with_flags("--kube-reserved memory=1Gi --eviction-hard memory.available<200Mi").nodes[0]
    assert (reserved_mib(node), node.allocatable["cpu"]) == (1224, 2000)


def test_a_size_known_only_at_boot_is_an_assumption():
    result = with_flags("--max-pods=$(calculate)")
    assert result.nodes[0].allocatable["pods"] == 29
    assert assumed(result, "--max-pods on a")


@pytest.mark.parametrize(
    ("before", "flags", "complaint"),
    [
        ('G="$(ask group)"', "--node-labels=rack=${G}/${N}", "rack=${G}/${N}, which cannot"),
        ('R="$(ask $(a))/$(b)"', "--node-labels=rack=$R", "cannot contain '/'"),
        ("", "--node-labels=topology.kubernetes.io/rack=$R", "prefix is reserved"),
        ("", "--register-with-taints=a=b", "effect must be"),
    ],
)
def test_what_stops_kubelet_is_invalid(before, flags, complaint):
    result = with_flags(flags, before)
    assert findings(result) == [("invalid", "nodegroup/a")]
    assert complaint in result.findings[0].message


@pytest.mark.parametrize(
    "script",
    [
        "sed -i 's/--node-labels=a=b/--node-labels=a=c/' /etc/kubelet",
        "bootstrap.sh --node-labels=a=$(curl -s host/a/b),c=${D##*/}",
        'R=a/b\nR=c\nbootstrap.sh --node-labels=a="$R"',
    ],
)
def test_a_slash_that_never_reaches_kubelet_is_no_finding(script):
    assert booted(script).findings == ()


def test_a_shell_script_on_al2023_is_invalid():
    result = booted("#!/bin/bash\n/etc/eks/bootstrap.sh c", "AmazonLinux2023")
    assert (findings(result), len(result.nodes)) == ([("invalid", "nodegroup/a")], 2)


def node_config(kubelet):
    text = f"apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet: {kubelet}"
    return booted(text, "AmazonLinux2023")


def test_node_config():
    result = node_config('{config: {maxPods: 50}, flags: ["--node-labels=a=b"]}')
    node = result.nodes[0]
    assert (node.allocatable["pods"], reserved_mib(node), node.labels["a"]) == (50, 674, "b")
    assert result.findings == ()


def test_a_max_pods_expression_moves_the_reservation_too():
    node = node_config("{maxPodsExpression: max_pods - 9}").nodes[0]
    assert (node.allocatable["pods"], reserved_mib(node)) == (20, 255 + 220 + 100)


@pytest.mark.parametrize("kubelet", ["{config: {maxPods: many}}", "{config: ["])
def test_a_broken_node_config_is_reported_at_the_command(kubelet):
    assert [(f.code, f.line) for f in node_config(kubelet).findings] == [("invalid", 4)]


def test_a_node_config_written_by_a_pre_bootstrap_command():
    body = """
        nodeGroups:
        - name: a
          preBootstrapCommands:
          - |
            rack="$(ask zone).$(ask partition)"
            cat > /etc/eks/nodeadm.d/50.yaml <<END
            spec: {kubelet: {flags: ["--node-labels=rack=$rack,a=b","--max-pods=40"]}}
            END
    """
    result = load(eksctl(body))
    assert (result.nodes[0].labels["a"], result.nodes[0].allocatable["pods"]) == ("b", 40)
    assert findings(result) == []


def test_bottlerocket_settings():
    body = """
        managedNodeGroups:
        - name: a
          amiFamily: Bottlerocket
          bottlerocket: {settings: {kubernetes: {max-pods: 50, system-reserved: {memory: 1Gi}}}}
    """
    node = load(eksctl(body)).nodes[0]
    assert (node.allocatable["pods"], reserved_mib(node)) == (50, 255 + 550 + 1024 + 100)
