"""Which rule a Pending pod is blamed on, and what is advised."""

import pytest

from tests import builders as b


@pytest.mark.parametrize(
    ("cpu", "spec"),
    [(3, {}), (1, {"topologySpreadConstraints": [b.spread(b.ZONE, "web")]})],
    ids=["room", "spread"],
)
def test_anti_affinity_is_blamed_for_all_nodes(cpu, spec):
    web = b.deployment("web", 4, cpu=cpu, affinity=b.away_from(b.term("web")), **spec)

    [finding] = b.plan(*b.zoned("a1", "a2", "b1", cpu=4), web, only="fit").findings

    assert finding.message.endswith("on each node, and all 3 nodes already have one.")
    assert "anti-affinity" in finding.fix


def test_room_is_blamed_while_the_rule_leaves_a_node_open():
    web = b.deployment("web", 3, cpu=3, affinity=b.away_from(b.term("web")))

    [finding] = b.plan(*b.zoned("a1", "a2", cpu=4), b.node("small", 2), web, only="fit").findings

    assert "It asks for 3 CPU" in finding.message


@pytest.mark.parametrize(("version", "is_advised"), [("1.25", False), ("1.26", True)])
def test_a_taints_policy_is_advised_only_where_the_release_has_it(version, is_advised):
    nodes = b.node("a1", zone="a"), b.node("b1", zone="b", taints=["team=x:NoSchedule"])
    web = b.deployment("web", 2, topologySpreadConstraints=[b.spread(b.ZONE, "web")])

    findings = b.plan(*nodes, web, only="fit", version=version).findings

    assert ("nodeTaintsPolicy" in findings[0].fix) == is_advised
