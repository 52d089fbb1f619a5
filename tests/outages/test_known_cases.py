"""The cases with known answers, through the command and its JSON."""

import json

import pytest

from tests.builders import HOST, ZONE
from tests.cli.command import CASES, run


def reply_to(command, case, *options):
    return json.loads(run(command, CASES / f"{case}.yaml", "-o", "json", *options).stdout)


def only_workload(reply, label):
    (axis,) = (each for each in reply["domains"] if each["label"] == label)
    (workload,) = axis["workloads"]
    return workload


def test_a_dead_zone_keeps_replacements_pending_until_its_nodes_are_deleted():
    reply = reply_to("outage", "dead-zone")

    web = only_workload(reply, ZONE)
    assert (reply["version"], reply["complete"]) == (1, True)
    assert [each["label"] for each in reply["domains"]] == [HOST, ZONE]
    assert web["name"] == "deployment/default/web"
    assert [web["lost"][key] for key in ("typical", "worst", "bound")] == [2, 2, 2]
    assert web["lost"]["witness"][-1].endswith("takes 2 of 6.")
    assert (web["pending_while_unreachable"], web["pending_after_deletion"]) == (2, 0)
    (finding,) = reply["findings"]
    assert (finding["code"], finding["severity"], finding["line"]) == ("no-recovery", "warning", 86)
    assert "nodeTaintsPolicy: Honor" in finding["fix"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("case", "most"), [("racks-by-host", 2), ("racks-by-partition", 1)])
def test_what_a_partition_can_cost_is_exact(case, most, seed):
    lost = only_workload(reply_to("outage", case, "--seed", seed, "--runs", 1), "rack")["lost"]

    assert (lost["worst"], lost["bound"]) == (most, most)


def test_the_headline_names_the_cost_of_a_rack():
    text = run("outage", CASES / "racks-by-partition.yaml").stdout

    assert "Losing any one rack costs at most 1 of 6 (deployment/default/nginx).\n" in text
    assert "Losing any one zone takes the whole cluster.\n" in text


def test_a_budget_with_nothing_to_spare_refuses_either_pod():
    reply = reply_to("drain", "drain-blocked")

    stuck = [node for node in reply["nodes"] if not node["drains"]]
    assert len({node["pod"] for node in stuck}) == 2
    assert {node["budget"] for node in stuck} == {"poddisruptionbudget/default/web"}
    assert [each["code"] for each in reply["findings"]] == ["drain-blocked"]


@pytest.mark.parametrize(
    ("case", "code"), [("dead-zone", "no-recovery"), ("drain-blocked", "drain-blocked")]
)
def test_plan_finds_them_and_fails_only_when_told_to(case, code):
    path = CASES / f"{case}.yaml"

    assert code in [each["code"] for each in reply_to("plan", case)["findings"]]
    assert run("plan", path).exit_code == 0
    assert run("plan", path, "--fail-on", "warning").exit_code == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("outage --by zoen", f"{HOST}, kubernetes.io/os and {ZONE}"),
        ("outage --by rack", "label the nodes placement/partition"),
        ("outage --lose zone=d", "a, b and c"),
        ("outage --lose zone", "LABEL=VALUE"),
        ("outage --lose zone=a --count 2", "cannot go with"),
        ("outage --group-by shard", "The labels are app"),
        ("drain --node a3", "a1, a2, b1, b2, c1 and c2"),
        ("drain --group apps", "The input shows none"),
        ("drain --group apps --node a1", "not both"),
    ],
)
def test_a_wrong_name_is_answered_with_the_right_ones(call, words):
    result = run(*call.split(), CASES / "dead-zone.yaml")

    assert result.exit_code == 2
    assert words in result.stderr
