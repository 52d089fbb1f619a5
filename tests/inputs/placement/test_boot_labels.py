"""The scripts here are only parsed."""

from pathlib import Path

import pytest

from bayplan.inputs.load import load_cluster
from tests.inputs.merge.build import template, workload
from tests.inputs.network.build import node
from tests.inputs.nodes.build import config
from tests.inputs.placement.build import PARTITION, A, declared, racks, web
from tests.inputs.results import severities

SEVEN = declared(partitions=7)
ASK = 'ask() { fetch "$base/meta-data/placement/$1"; }'
NUMBER = "$(get_metadata placement/partition-number)"
USER = workload(template=template(nodeSelector={"rack": "1"}))


def on_al2023(value, before=ASK, end="END", **fields):
    script = (
        f"{before}\ncat > /etc/eks/nodeadm.d/9.yaml <<{end}\n"
        f"spec: {{kubelet: {{flags: ['--node-labels=rack={value}']}}}}\nEND\n"
    )
    return web(**{"maxSize": 9, "preBootstrapCommands": [script], **fields})


def on_ubuntu(value, quote='"', family="Ubuntu2204"):
    script = (
        f'#!/bin/bash\nG="$(get_metadata placement/group-name)"\nN="{NUMBER}"\n'
        "/etc/eks/bootstrap.sh shop --kubelet-extra-args "
        f"{quote}--node-labels=${{NODE_LABELS}},rack={value}{quote}"
    )
    return web(kind="nodeGroups", maxSize=9, amiFamily=family, overrideBootstrapCommand=script)


@pytest.mark.parametrize(
    ("group", "form"),
    [
        (on_ubuntu("${G}-${N}"), "pg-{}"),
        (on_al2023(NUMBER, before=""), "{}"),
        (on_al2023("$(ask availability-zone).$(ask partition-number)"), A + ".{}"),
        (on_al2023("$r", f'{ASK}\nr="$(ask group-name)_$(ask partition-number)"'), "pg_{}"),
        (on_al2023("$n", 'n=`fetch -H "t: $(token)" \\\n $u/placement/partition-number`'), "{}"),
    ],
)
def test_planned_nodes_get_what_the_script_would_compute(load, group, form):
    cluster = load(group, SEVEN, USER)
    assert [each.labels["rack"] for each in cluster.nodes] == [form.format(1), form.format(2)]
    templates = cluster.node_groups[0].templates
    assert [each.labels["rack"] for each in templates] == [form.format(n) for n in range(1, 8)]
    assert cluster.findings == ()


def test_the_zone_needs_no_placement_group(load):
    cluster = load(on_al2023("$(ask availability-zone)", placement=None), USER)
    assert (cluster.nodes[0].labels["rack"], cluster.findings) == (A, ())


def test_the_script_tells_how_to_read_a_dumped_nodes_label(load):
    cluster = load(on_al2023(f"v2-{NUMBER}"), SEVEN, node(labels={"rack": "v2-1"}))
    assert racks(cluster) == ["pg/a/1", "pg/a/2"]


@pytest.mark.parametrize(
    ("group", "placement_group", "words"),
    [
        (on_al2023("$(hostname)"), SEVEN, "works out the label rack at boot"),
        (on_al2023("$(ask availability-zone-id)"), SEVEN, "at boot"),
        (on_al2023("$(ask partition-number | tr 1 2)"), SEVEN, "at boot"),
        (on_al2023("$n", f"n={NUMBER}\nn=3"), SEVEN, "at boot"),
        (on_al2023("$n", f"n={NUMBER}", end="'END'"), SEVEN, "at boot"),
        (on_ubuntu("$N", quote="'"), SEVEN, "at boot"),
        (on_al2023(NUMBER), config(""), "does not give the partitions of pg"),
        (on_al2023(NUMBER, maxSize=2), declared("spread"), "spread group, which has no partitions"),
        (on_al2023(NUMBER, placement=None), config(""), "in no placement group"),
    ],
)
def test_a_label_that_cannot_be_worked_out_matters_if_a_rule_uses_it(
    load, group, placement_group, words
):
    cluster = load(group, placement_group, USER)
    assert "rack" not in cluster.nodes[0].labels
    assert severities(cluster) == [("not-modelled", "warning")]
    assert words in cluster.findings[0].message
    assert load(group, placement_group).findings == ()


@pytest.mark.parametrize(
    ("group", "code", "words"),
    [
        (on_ubuntu("${G}/${N}"), "invalid", "cannot contain '/'"),
        (on_al2023(f"$(ask group-name)/{NUMBER}"), "invalid", "cannot contain '/'"),
        (on_al2023("$(ask group-name)", placement={"groupName": "a b"}), "invalid", "rack=a b,"),
        (on_ubuntu("$N", family="AmazonLinux2023"), "invalid", "must be a NodeConfig"),
        (on_al2023(NUMBER, amiFamily="Bottlerocket"), "invalid", "cannot be set on Bottlerocket"),
        (on_al2023(NUMBER, amiFamily="Ubuntu2204"), "ignored-setting", "only AmazonLinux2023"),
        (
            web(maxSize=9, preBootstrapCommands=["/etc/eks/bootstrap.sh c --node-labels=a=b"]),
            "ignored-setting",
            "only prints an error",
        ),
    ],
)
def test_a_script_that_cannot_work_is_flagged(load, group, code, words):
    (finding,) = load(group, SEVEN).findings
    assert (finding.code, finding.object, finding.line) == (code, "nodegroup/web", 4)
    assert words in finding.message


def test_every_node_of_the_example_has_a_rack_and_a_label_of_its_own():
    cluster = load_cluster([Path(__file__).parents[3] / "examples/racks"])
    places = [(f"eu-west-1{zone}", number) for number in (1, 2, 3) for zone in "abc"]
    assert [(each.rack, each.labels[PARTITION]) for each in cluster.nodes] == [
        (f"edge/{zone}/{number}", f"{zone}.edge.{number}") for zone, number in places
    ]
    assert cluster.findings == ()
