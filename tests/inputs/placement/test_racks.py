import copy
from contextlib import suppress

import pytest

from bayplan.model.errors import BayplanError
from tests.inputs.aws.build import managed_group, reservations, scaling_group
from tests.inputs.aws.test_replies import paths
from tests.inputs.network.build import node
from tests.inputs.nodes.build import config
from tests.inputs.placement.build import (
    PARTITION,
    A,
    B,
    autoscaled,
    declared,
    described,
    labelled,
    placed,
    racks,
    web,
)
from tests.inputs.results import assumed, severities

KARPENTER_PARTITION = "karpenter.k8s.aws/placement-group-partition"
OF_KARPENTER = {
    "karpenter.sh/nodepool": "pool",
    "karpenter.k8s.aws/placement-group-id": "pg-0a",
    KARPENTER_PARTITION: "2",
}
THREE = described(PartitionCount=3)


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        (declared("spread"), ["pg/a/web-1", "pg/a/web-2"]),
        (declared("cluster"), ["pg/a/all", "pg/a/all"]),
        (declared(partitions=7), ["pg/a/1", "pg/a/2"]),
        (THREE, ["pg/a/1", "pg/a/2"]),
        ({"PlacementGroup": THREE["PlacementGroups"][0]}, ["pg/a/1", "pg/a/2"]),
        ([{"GroupName": "pg", "Strategy": "cluster"}], ["pg/a/all", "pg/a/all"]),
    ],
)
def test_the_strategy_decides_the_rack(load, group, expected):
    assert racks(load(web(), group)) == expected


@pytest.mark.parametrize(
    ("group", "words"),
    [
        (config(""), "describe-placement-groups"),
        (described("spread", State="deleted"), "does not give the strategy"),
        (declared("precision-time"), "pg (precision-time)"),
        (described("precision-time"), "pg (precision-time)"),
        (described("spread", SpreadLevel="host"), "host-level"),
        (declared(), "how many partitions pg has"),
    ],
)
def test_what_is_not_known_leaves_no_rack_and_says_so(load, group, words):
    cluster = load(web(maxSize=9), group)
    assert (racks(cluster), cluster.findings) == ([None, None], ())
    assert len(assumed(cluster, words)) == 1


def test_a_config_beats_the_reply(load):
    (group,) = load(web(), declared("spread"), THREE).placement_groups
    assert (group.strategy, group.partitions) == ("spread", None)


def test_planned_nodes_fill_each_zone_evenly(load):
    cluster = load(web(8, (A, B)), THREE)
    assert racks(cluster) == [f"pg/{zone}/{number}" for number in (1, 2, 3, 1) for zone in "ab"]
    assert all(each.placement.assumed for each in cluster.nodes)
    assert len(assumed(cluster, "does not guarantee")) == 1


@pytest.mark.parametrize("form", ["{}", "pg-{}", "eu-west-1a.pg.{}", "p{}"])
def test_planned_nodes_go_where_running_ones_are_not_and_are_labelled_alike(load, form):
    running = [labelled("n1", form.format(1)), labelled("n2", form.format(3))]
    cluster = load(web(3), THREE, running)
    assert racks(cluster) == ["pg/a/1", "pg/a/3", "pg/a/2"]
    assert [each.placement.assumed for each in cluster.nodes] == [False, False, True]
    assert cluster.nodes[2].labels[PARTITION] == form.format(2)


def test_an_instance_that_is_no_node_fills_its_partition_too(load):
    database = placed("db", 1) | {"Tags": []}
    assert racks(load(web(2), THREE, [database])) == ["pg/a/2", "pg/a/3"]


def test_a_copy_of_a_dumped_node_does_not_keep_its_partition(load):
    grown = config("nodeGroups: [{name: web, count: 4}]")
    running = [labelled("n1", f"{A}.1"), labelled("n2", f"{B}.2", B)]
    cluster = load(running, grown, THREE)
    assert [each.labels[PARTITION] for each in cluster.nodes[2:]] == [f"{A}.2", f"{B}.1"]
    assert cluster.node_groups[0].placement_group == "pg"


def test_a_growing_group_has_a_template_for_each_partition_of_each_zone(load):
    cluster = load(web(0, (A, B), maxSize=4), autoscaled(), THREE)
    places = [(each.zone, each.placement.rack) for each in cluster.node_groups[0].templates]
    assert places == [(zone, number) for zone in (A, B) for number in "123"]
    assert assumed(cluster, "does not guarantee")


@pytest.mark.parametrize(
    "reply",
    [
        reservations(placed("n1", 5)),
        [[{"InstanceId": "i-n1", "Placement": {"GroupName": "pg", "PartitionNumber": 5}}]],
        [{"InstanceId": "i-n1", "GroupName": "pg", "PartitionNumber": 5}],
    ],
)
def test_ec2_gives_a_dumped_node_its_rack(load, reply):
    cluster = load([node("n1"), node("n2")], reply)
    assert (racks(cluster), cluster.findings) == (["pg/a/5", None], ())
    assert cluster.placement_groups[0].strategy == "partition"


def test_a_stand_in_has_the_partition_of_its_instance(load):
    cluster = load(web(2), THREE, reservations(placed("x", 3)))
    assert racks(cluster) == ["pg/a/3", "pg/a/1"]
    assert [each.placement.assumed for each in cluster.nodes] == [False, True]


def test_a_dumped_node_is_never_given_a_partition(load):
    assert racks(load(web(1), THREE, node("n1"))) == [None]


@pytest.mark.parametrize(
    ("instance", "rack", "words"),
    [
        (placed("n1", 2), "pg/a/2", "EC2 has it in partition 2 of placement group pg"),
        (placed("n1", 1, "other"), "other/a/1", "partition 1 of placement group other"),
        (placed("n1", group=""), None, "EC2 has it in no placement group"),
    ],
)
def test_ec2_beats_a_label_that_contradicts_it(load, instance, rack, words):
    cluster = load(labelled("n1", "pg-1"), [instance])
    assert (racks(cluster), severities(cluster)) == ([rack], [("placement-mismatch", "warning")])
    assert words in cluster.findings[0].message


def test_a_label_that_agrees_with_ec2_is_no_finding(load):
    cluster = load(labelled("n1", f"{A}.pg.4"), [placed("n1", 4)])
    assert (racks(cluster), cluster.findings) == (["pg/a/4"], ())


def test_partition_labels_with_no_group_stand_as_they_are(load):
    nodes = [node(name, labels={PARTITION: f"{name}-1"}) for name in ("web", "cache")]
    assert racks(load(nodes)) == ["a/web-1", "a/cache-1"]


@pytest.mark.parametrize(
    ("reply", "name"),
    [(config(""), "pg-0a"), (THREE, "pg"), ([placed("n1", 2, GroupId="pg-0a")], "pg")],
)
def test_karpenters_group_id_is_joined_to_a_name(load, reply, name):
    cluster = load(node("n1", labels=OF_KARPENTER), reply)
    assert (racks(cluster), cluster.findings) == ([f"{name}/a/2"], ())


def test_karpenter_can_add_a_node_in_any_partition(load):
    (pool,) = load(node("n1", labels=OF_KARPENTER), THREE).node_groups
    assert [each.labels[KARPENTER_PARTITION] for each in pool.templates] == ["1", "2", "3"]


def test_efa_makes_a_cluster_group_in_one_zone(load):
    cluster = load(web(2, None, placement=None, efaEnabled=True, instanceType="c5n.9xlarge"))
    assert (racks(cluster), cluster.findings) == (["web-efa/a/all"] * 2, ())


def test_an_auto_scaling_group_names_its_placement_group(load):
    reply = scaling_group("eks-web-1") | {"PlacementGroup": "pg", "DesiredCapacity": 1}
    assert racks(load([managed_group(), reply], declared("cluster"))) == ["pg/a/all"]


def test_whatever_stands_in_any_field_the_answer_is_a_cluster_or_our_own_error(load):
    replies = [THREE, placed("n1", 2, GroupId="pg-0a")]
    for *parents, last in filter(None, paths(replies)):
        for odd in (None, "", 0, 99, {}):
            changed = place = copy.deepcopy(replies)
            for step in parents:
                place = place[step]
            place[last] = odd
            with suppress(BayplanError):
                assert len(load(changed, labelled("n1", "2"), web(2)).nodes) >= 2
