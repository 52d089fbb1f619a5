import pytest

from tests.inputs.aws.build import managed_group
from tests.inputs.network.build import node
from tests.inputs.nodes.build import config
from tests.inputs.placement.build import (
    A,
    B,
    autoscaled,
    declared,
    described,
    labelled,
    placed,
    web,
)

SPREAD, CLUSTER, SEVEN = declared("spread"), declared("cluster"), declared(partitions=7)
UNLIMITED = config(
    "nodeGroups: [{name: a, instanceType: m5.large, autoscaled: true, placementGroup: pg}]"
)


@pytest.mark.parametrize(
    ("files", "severity", "words"),
    [
        ((web(15, (A, B)), SPREAD), "error", f"needs 8 in {A}. "),
        ((web(7), SPREAD, [placed("db") | {"Tags": []}]), "error", f"needs 8 in {A}. "),
        ((web(2, (A, B), maxSize=15), SPREAD), "warning", f"can need 8 in {A} and 8 in {B}"),
        ((UNLIMITED, SPREAD), "warning", "a can grow without limit"),
        ((web(2, (A, B)), CLUSTER), "error", f"its nodes are in {A} and {B}"),
        ((web(1, (A, B), maxSize=2), CLUSTER), "warning", "at maximum size"),
        ((web(instanceType="t3a.large"), CLUSTER), "error", "t3a.large cannot launch"),
        ((web(), declared(partitions=8)), "error", "8 partitions"),
        ((web(), described(PartitionCount=8)), "error", "8 partitions"),
    ],
)
def test_past_a_limit(load, files, severity, words):
    (finding,) = load(*files).findings
    assert (finding.code, finding.object) == ("placement-limit", "placementgroup/pg")
    assert (finding.severity, finding.file.endswith("1.yaml")) == (severity, True)
    assert words in finding.message


@pytest.mark.parametrize(
    "files",
    [
        (web(14, (A, B)), SPREAD),
        (web(2, (A, B), maxSize=14), SPREAD),
        (web(20, instanceType="trn1.2xlarge"), CLUSTER),
        (web(8), SEVEN),
        (web(2, maxSize=8), SEVEN),
        (web(2, (A, B)), SEVEN),
        (web(2, maxSize=4), autoscaled(), SEVEN),
        ([labelled("n1", "1"), labelled("n2", "2")], SEVEN),
    ],
)
def test_within_the_limits_and_with_nothing_to_advise(load, files):
    assert load(*files).findings == ()


def test_a_spread_group_that_outgrows_itself_is_pointed_to_partitions(load):
    assert "Use a partition group" in load(web(maxSize=8), SPREAD).findings[0].fix


def test_a_small_steady_partition_group_is_advised_to_spread(load):
    (finding,) = load(web(14, (A, B)), SEVEN).findings
    assert (finding.code, finding.severity) == ("placement-advice", "note")
    assert "more than 7 instances a zone" in finding.message


def test_too_many_partitions_are_planned_as_seven(load):
    cluster = load(web(8), declared(partitions=9))
    assert (cluster.placement_groups[0].partitions, cluster.nodes[7].placement.rack) == (7, "1")


@pytest.mark.parametrize(
    ("update", "nodes"),
    [
        (None, 1),
        ({"maxUnavailable": 4}, 4),
        ({"maxUnavailablePercentage": 25}, 3),
        ({"maxUnavailablePercentage": 50}, 5),
    ],
)
def test_how_many_nodes_an_upgrade_replaces_at_once(load, update, nodes):
    reply = managed_group(desired=10, most=10)
    reply["nodegroup"]["updateConfig"] = update
    for files in ([web(10, updateConfig=update)], [reply], [reply, node()], [reply, web()]):
        assert load(*files).node_groups[0].max_unavailable == nodes


@pytest.mark.parametrize(
    ("update", "words"),
    [
        ({"maxUnavailable": 1, "maxUnavailablePercentage": 5}, "sets both"),
        ({"maxUnavailablePercentage": 101}, "at most 100"),
        ({"maxUnavailable": "10%"}, "whole number"),
    ],
)
def test_a_wrong_update_config_is_invalid_but_the_group_is_planned(load, update, words):
    cluster = load(web(updateConfig=update))
    assert (len(cluster.nodes), [each.code for each in cluster.findings]) == (2, ["invalid"])
    assert words in cluster.findings[0].message
