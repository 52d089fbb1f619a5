"""`fix` on clusters that Karpenter grows."""

import json
from pathlib import Path

import pytest

import bayplan
from tests import builders as b
from tests.remedies.build import RECREATE

CASES = Path(__file__).parents[1] / "cases" / "autoscalers"
TYPE = "node.kubernetes.io/instance-type"
ZONES = ["us-east-1a", "us-east-1b"]
M5_XLARGE = 0.192 * 730


def pool(name="apps", allowed=None, **spec):
    allowed = {TYPE: ["m5.xlarge"], b.ZONE: ZONES} | (allowed or {})
    rules = [{"key": k, "operator": "In", "values": v} for k, v in allowed.items()]
    reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    template = {"spec": {"requirements": rules, "nodeClassRef": reference}}
    return b.manifest("NodePool", name, spec={"template": template, **spec})


def node_class(**spec):
    spec = {"role": "node", "amiSelectorTerms": [{"alias": "al2023@latest"}]} | spec
    return b.manifest("EC2NodeClass", "default", spec=spec) | {"apiVersion": "karpenter.k8s.aws/v1"}


@pytest.fixture
def fix(tmp_path):
    def run(*manifests, only="pending"):
        path = tmp_path / "in.yaml"
        path.write_text("\n---\n".join(map(json.dumps, manifests)))
        return bayplan.fix(path, only=only, runs=2)

    return run


def test_min_domains_makes_karpenter_launch_a_second_node():
    reply = bayplan.fix(CASES / "karpenter-hostname-spread-with-system-nodes.yaml", runs=2)

    chosen = reply.fixed[0].chosen
    assert chosen.title == "minDomains: 2 on its spread over kubernetes.io/hostname"
    assert (chosen.added_nodes, reply.unfixed) == (8, ())
    assert f"{chosen.monthly_change:,.0f} USD a month more" in chosen.price


def test_replicas_on_one_launched_node_get_a_spread_over_zones(fix):
    reply = fix(pool(), b.deployment("web", 4, cpu="100m"), only="outage-total")

    chosen = reply.fixed[0].chosen
    assert chosen.title == f"a hard spread over {b.ZONE}, with maxSkew: 1"
    assert (chosen.added_nodes, chosen.monthly_change) == (1, pytest.approx(M5_XLARGE))


@pytest.mark.parametrize(
    ("limits", "raised"),
    [
        ({"cpu": 4, "memory": "1000Gi"}, "cpu: 12 (from 4)"),
        ({"cpu": "6", "memory": "20Gi"}, "cpu: 12 (from 6) and memory: 45Gi (from 20Gi)"),
        ({"nodes": "0"}, "nodes: 1 (from 0)"),
    ],
)
def test_limits_are_raised_by_the_least_that_works(fix, limits, raised):
    reply = fix(pool(limits=limits), b.deployment("web", 9, cpu=1, own=RECREATE))

    (treatment,) = reply.fixed
    assert treatment.chosen.title == f"NodePool apps: limits of {raised}"
    assert (treatment.alternatives, treatment.tried) == ((), ())


def test_a_limit_leaves_room_for_an_update(fix):
    surging = {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}

    reply = fix(pool(limits={"cpu": 4}), b.deployment("web", 6, cpu=1, own=surging))

    assert reply.fixed[0].chosen.title == "NodePool apps: limits of cpu: 12 (from 4)"


def test_a_dumped_pool_gets_a_patch(fix):
    reply = fix(b.dumped(pool(limits={"cpu": 4})), b.deployment("web", 4, cpu=1))

    assert (reply.diff, reply.fixed[0].chosen.monthly_change) == ("", pytest.approx(M5_XLARGE))
    assert [each.command for each in reply.patches] == [
        "kubectl patch nodepool.karpenter.sh/apps --type merge "
        """-p '{"spec":{"limits":{"cpu":"8"}}}'"""
    ]


@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"amiSelectorTerms": [{"alias": "bottlerocket@latest"}]},
        {"blockDeviceMappings": [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": "20Gi"}}]},
    ],
)
def test_a_node_class_gets_a_disk_that_holds_the_pod(fix, spec):
    reply = fix(pool(), node_class(**spec), b.deployment(asks={"ephemeral-storage": "100Gi"}))

    assert reply.fixed[0].chosen.title == "EC2NodeClass default: a disk of 114Gi, from 20Gi"


def test_a_zone_that_a_pod_needs_is_allowed(fix):
    reply = fix(pool(), b.deployment(nodeSelector={b.ZONE: "us-east-1c"}))

    assert reply.fixed[0].chosen.title == f"NodePool apps: also us-east-1c for {b.ZONE}"


@pytest.mark.parametrize(
    ("selector", "title"),
    [({TYPE: "c5.large"}, f"also c5.large for {TYPE}"), ({"team": "a"}, "the label team: a")],
)
def test_other_label_values_are_the_owners_choice(fix, selector, title):
    (treatment,) = fix(pool(), b.deployment(nodeSelector=selector)).unfixed

    assert [each.title for each in treatment.alternatives] == [f"NodePool apps: {title}"]


def test_a_typo_in_a_value_that_only_a_pool_has_is_corrected(fix):
    web = b.deployment(nodeSelector={"team": "paymnets"})

    reply = fix(pool(allowed={"team": ["payments", "search"]}), web)

    assert "payments" in reply.fixed[0].chosen.title


def test_a_spread_is_kept_to_the_zones_of_its_own_pool():
    reply = bayplan.fix(CASES / "karpenter-unrelated-pool-zone.yaml", only="pending", runs=2)

    title = f"a node affinity for {b.ZONE} in us-west-2a and us-west-2b"
    assert reply.fixed[0].chosen.title == title


def test_max_pods_is_lowered_in_the_node_class():
    reply = bayplan.fix(CASES / "karpenter-maxpods-no-prefix.yaml", only="no-address", runs=2)

    (lower,) = reply.fixed[0].alternatives
    assert (lower.title, lower.not_chosen_because) == ("max pods 17 on default", None)
    assert "maxPods: 17" in lower.diff


def test_pods_per_node_are_compared_on_launched_nodes(fix):
    size = {"cpu": 64, "memory": "128Gi"}
    group = {"name": "big", "count": 0, "maxCount": 9, "autoscaled": True, "capacity": size}

    reply = fix(b.config(group), b.deployment("big", 10, memory="20Gi"), only="node-overload")

    (comparison,) = reply.pods_per_node
    cures = {cure.name: cure for cure in comparison.cures}
    assert (cures["present"].placed, cures["present"].limit_holds) == (10, "no")
    assert (cures["reserve"].placed, cures["reserve"].peak_pods_per_node.worst) == (10, 5)
    assert [(len(each.nodes), each.slots) for each in comparison.sizes] == [(2, 5)]
