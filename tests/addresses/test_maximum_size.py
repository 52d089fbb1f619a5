"""Every group and every HorizontalPodAutoscaler at its maximum."""

import bayplan
from tests.addresses.build import group, hpa, only, survey
from tests.builders import deployment, load
from tests.replies import codes, planned


def test_a_subnet_that_fails_only_at_maximum_size_is_a_warning():
    reply = survey(group(count=2, most=9), deployment(replicas=4), subnets="10.0.0.0/24")
    row = only(reply.subnets)
    assert (row.used, row.at_maximum.wanted, row.fails_at_node) == (60, 270, 9)
    assert (row.smallest_cidr, codes(reply)) == ("/23", [("warning", "subnet-exhausted")])


def test_an_hpa_grows_the_pools_of_the_nodes_that_are_there():
    node = only(survey(group(), deployment(replicas=2), hpa("web", 20)).nodes)
    assert (node.addresses, node.addresses_at_maximum) == (30, 45)


def test_replicas_that_would_stay_pending_take_no_address():
    node = only(survey(group(), deployment(replicas=1, cpu="1"), hpa("web", 10**6)).nodes)
    assert node.addresses_at_maximum == 30


def test_an_added_node_is_as_busy_as_its_group():
    assert only(survey(group(most=3), deployment(replicas=20)).subnets).at_maximum.used == 3 * 45


def test_a_group_grows_evenly_over_its_zones():
    reply = survey(group(count=1, most=6, zones=["eu-west-1a", "eu-west-1b"]))
    assert [each.at_maximum.nodes for each in reply.subnets] == [3, 3]


def test_a_group_of_no_nodes_is_judged_by_what_it_grows_to():
    reply = survey(group(count=0, most=2, maxPods=110), deployment(replicas=150))
    finding = only(each for each in reply.findings if each.code == "no-address")
    assert finding.severity == "warning"
    assert "At maximum size, 38 pods" in finding.message


def test_growing_leaves_the_plan_as_it_was():
    cluster = load(group(most=3), deployment(replicas=2), hpa("web", 90), subnets="10.0.0.0/24")
    reply = bayplan.plan(cluster, only=["fit", "addresses"])
    assert (len(reply.nodes), planned(reply, "web").placed) == (1, 2)
    assert only(reply.subnets).at_maximum.nodes == 3


def test_each_subnet_that_runs_dry_has_its_own_finding():
    zones = ("us-west-2a", "us-west-2b")
    cluster = load(group(count=2, most=20, zones=zones), subnets=["10.0.0.0/25", "10.0.1.0/25"])

    findings = bayplan.plan(cluster, only="addresses").findings

    assert findings == bayplan.ips(cluster).findings
    assert [each.code for each in findings] == ["subnet-exhausted"] * 2
