"""Each trap, and the nearest case that is not one."""

import pytest

from tests.addresses.build import CUSTOM, IPV6, PREFIXES, TRUNK, calculate, group, only, survey
from tests.builders import container, deployment, node, plan
from tests.inputs.network.build import agent, aws_node
from tests.replies import codes, planned


@pytest.mark.parametrize(
    ("type", "variables", "max_pods", "served", "cause"),
    [
        ("t3.2xlarge", CUSTOM, 58, 42, "custom networking"),
        ("m5.large", TRUNK, 29, 18, "trunk"),
        ("m5a.xlarge", {"MAX_ENI": 2}, 58, 28, "MAX_ENI=2"),
        ("m5.large", {}, 110, 27, "the ENIs hold no more"),
        ("m4.large", PREFIXES, 110, 18, "not a Nitro type"),
    ],
)
def test_max_pods_above_what_the_cni_serves(type, variables, max_pods, served, cause):
    def reply(pods, limit=max_pods):
        return calculate(type, pods, max_pods=limit, **variables)

    assert codes(reply(served)) == [("warning", "no-address")]
    finding = only(reply(served + 1).findings)
    assert (finding.severity, finding.code) == ("error", "no-address")
    assert f"only {served} pods" in finding.message
    assert cause in finding.message
    assert f"max pods to {served + 2}." in finding.fix
    assert "no-address" not in [each.code for each in reply(served, served + 2).findings]


def test_raising_max_eni_is_suggested_only_where_it_is_enough():
    assert only(calculate(MAX_ENI=2).findings).fix.startswith("Raise MAX_ENI")
    assert "PREFIX_DELEGATION" in only(calculate(max_pods=110, MAX_ENI=2).findings).fix


def test_prefixes_cure_it():
    assert codes(calculate("t3.2xlarge", 56, max_pods=58, **CUSTOM, **PREFIXES)) == []


def test_one_cause_is_one_finding_that_names_its_groups():
    reply = survey(group("a", 2, maxPods=110), group("b", 3, maxPods=110))
    assert "each m5a.xlarge of a and b" in only(reply.findings).message


def test_scheduled_without_an_address_is_not_pending():
    reply = plan(group(maxPods=110), deployment(replicas=60), only=["fit", "addresses"])
    assert (planned(reply, "web").placed, codes(reply)) == (60, [("error", "no-address")])
    assert {each.question: each.status for each in reply.answers}["fit"] == "ok"


def test_pending_is_not_without_an_address():
    reply = calculate(pods=60)
    assert (codes(reply), only(reply.nodes).pods_without_address) == ([("error", "pending")], 0)
    assert "4 pods would stay Pending" in reply.findings[0].message
    assert "Raise max pods" not in reply.findings[0].fix
    assert "Raise max pods to 32" in only(calculate(pods=30, max_pods=20).findings).fix


def test_a_minimum_alone_is_a_ceiling():
    manifest = aws_node(MINIMUM_IP_TARGET="12")
    reply = survey(group("a"), group("b", type="m5.large"), manifest, pods=13)
    finding = only(reply.findings)
    assert (finding.severity, finding.object) == ("error", "daemonset/kube-system/aws-node")
    assert (finding.line, "WARM_IP_TARGET" in finding.fix) == (3, True)
    assert codes(calculate(pods=12, MINIMUM_IP_TARGET=12)) == [("warning", "no-address")]


def test_a_minimum_is_no_ceiling_with_a_warm_target_or_at_max_pods():
    assert codes(calculate(pods=13, MINIMUM_IP_TARGET=12, WARM_IP_TARGET=1)) == []
    assert codes(calculate(MINIMUM_IP_TARGET=56)) == []


@pytest.mark.parametrize(
    ("variables", "idle", "severity"),
    [
        ({"WARM_ENI_TARGET": 2, "WARM_IP_TARGET": 3}, "WARM_ENI_TARGET=2", "warning"),
        ({"WARM_ENI_TARGET": 1, "WARM_IP_TARGET": 3}, "WARM_ENI_TARGET=1", "note"),
        ({"WARM_ENI_TARGET": 2, **PREFIXES}, "WARM_ENI_TARGET=2", "warning"),
        ({"WARM_PREFIX_TARGET": 2}, "WARM_PREFIX_TARGET=2", "warning"),
        (
            {"WARM_PREFIX_TARGET": 2, "WARM_IP_TARGET": 3, **PREFIXES},
            "WARM_PREFIX_TARGET",
            "warning",
        ),
        ({"WARM_IP_TARGET": 3, **IPV6}, "WARM_IP_TARGET=3", "warning"),
    ],
)
def test_a_setting_that_another_overrides(variables, idle, severity):
    reply = calculate(**variables)
    assert codes(reply) == [(severity, "idle-setting")]
    assert reply.findings[0].message.startswith(idle)


@pytest.mark.parametrize(
    "variables", [{"WARM_ENI_TARGET": 2}, {"WARM_PREFIX_TARGET": 2, **PREFIXES}, IPV6]
)
def test_a_setting_that_takes_effect(variables):
    assert codes(calculate(**variables)) == []


def test_the_stock_manifests_own_values_are_not_reported():
    stock = aws_node(WARM_ENI_TARGET="1", WARM_PREFIX_TARGET="1", WARM_IP_TARGET="2")
    assert codes(survey(group(), stock)) == []


def test_prefixes_on_a_type_that_is_not_nitro():
    # WARM_ENI_TARGET is what such a node obeys, so it is not reported as well.
    finding = only(calculate("m4.large", WARM_ENI_TARGET=2, **PREFIXES).findings)
    assert (finding.severity, finding.code) == ("warning", "idle-setting")
    assert "does nothing on m4.large" in finding.message


def test_ipv6_on_a_type_that_is_not_nitro():
    finding = only(calculate("m4.large", **IPV6).findings)
    assert (finding.severity, finding.fix) == ("error", "Use a Nitro instance type.")


def test_no_findings_off_the_vpc_cni():
    cilium = agent("cilium", container("cilium-agent"))
    for documents in ([node("n1")], [group(maxPods=110), cilium]):
        reply = survey(*documents, deployment(replicas=90))
        assert (reply.answer.status, reply.findings, reply.subnets) == ("skipped", (), ())
