"""`fix` among many findings: batches, changes to nodes by cause, the brief report and Ctrl-C."""

import json
from pathlib import Path
from unittest import mock

import pytest

import bayplan
from bayplan.inputs.kubernetes.apply import decoding
from bayplan.questions import plan as planning
from bayplan.remedies.fixing import Fixer
from tests import builders as b
from tests.cli.command import run
from tests.remedies.build import NODES, RECREATE, ZONES, fix, offered, titles

IN_ZONE_A = b.preferring((100, b.node_term(b.ZONE, "In", "a")))


def undrainable(count):
    names = [f"api{n}" for n in range(count)]
    apart = (b.deployment(n, 2, topologySpreadConstraints=[safe_spread(n)]) for n in names)
    return [*apart, *(b.budget(name, name, minAvailable=2) for name in names)]


def safe_spread(name):
    return b.spread(b.ZONE, name, nodeTaintsPolicy="Honor", matchLabelKeys=["pod-template-hash"])


def in_one_zone(count):
    return [b.deployment(f"web{n}", 2, affinity=IN_ZONE_A) for n in range(count)]


@pytest.fixture
def plans():
    """For each plan that `fix` makes, whether it is about everything."""
    made, plan = [], planning.plan

    def counting(context, pods):
        made.append(context.focus is None)
        return plan(context, pods=pods)

    with (
        mock.patch.object(planning, "plan", counting),
        mock.patch("bayplan.remedies.nodes.node_count.plan", counting),
    ):
        yield made


@pytest.mark.parametrize("count", [4, 7])
def test_the_number_of_plans_does_not_grow_with_the_findings(plans, count):
    reply = fix(*NODES, *undrainable(count), *in_one_zone(count))

    assert (len(reply.fixed), reply.unfixed) == (2 * count, ())
    assert plans.count(True) <= 6
    assert len(plans) <= 12


def test_more_nodes_are_not_tried_for_a_disk_in_a_lost_zone(plans):
    group = {"name": "apps", "count": 6, "maxCount": 30, "autoscaled": True, "zones": ZONES}
    manifests = [b.config(group | {"instanceType": "m7g.4xlarge"})]
    for name in ("cache0", "cache1"):
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": "gp3",
            "resources": {"requests": {"storage": "1Gi"}},
        }
        claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}}
        manifests += (b.deployment(name, volumes=volumes, own=RECREATE), claim | {"spec": spec})

    reply = fix(*manifests)

    assert [(each.finding.code, each.tried) for each in reply.unfixed] == [("no-recovery", ())] * 2
    assert plans == [True]


def test_the_one_change_that_harms_another_workload_is_dropped_from_a_batch():
    """Spreading `big` takes the room in zone b that `local` needs."""
    nodes = [b.node("a1", cpu=32, zone="a"), b.node("b1", cpu=4, zone="b")]
    big = b.deployment("big", 2, cpu="3", affinity=IN_ZONE_A)
    local = b.deployment("local", cpu="2", nodeSelector={b.ZONE: "b"}, own=RECREATE)
    small = in_one_zone(7)

    reply = fix(*nodes, *small[:3], big, *small[3:], local, only="outage-total")

    (left,) = reply.unfixed
    assert len(reply.fixed) == 7
    assert left.finding.object == "deployment/default/big"
    assert "new error, pending deployment/default/local" in left.tried[0].failed_because


def test_nodes_are_added_once_for_all_the_workloads_that_lack_room():
    group = b.config({"name": "main", "count": 1, "capacity": {"cpu": 4, "memory": "64Gi"}})
    workloads = (b.deployment(f"job{n}", cpu="3", own=RECREATE) for n in range(9))

    reply = fix(group, *workloads, only="pending")

    assert titles(reply) == ["main: 9 nodes, from 1"]
    assert sum(each.code == "pending" for each in reply.fixed[0].also_cures) == 7


def test_nodes_are_counted_for_an_error_among_many_even_if_no_file_has_the_group():
    workloads = (b.deployment(f"job{n}", cpu="3", own=RECREATE) for n in range(9))

    reply = fix(*workloads, nodes="1:cpu=4,memory=64Gi", only="pending")

    (offer,) = offered(reply)
    assert offer.endswith(": 9 nodes, from 1")


def test_a_group_that_the_workload_cannot_use_is_not_grown():
    size = {"count": 1, "capacity": {"cpu": 4, "memory": "64Gi"}}
    groups = b.config({"name": "main"} | size)

    (left,) = fix(groups, b.deployment(nodeSelector={"disk": "fast"}), only="pending").unfixed

    assert left.tried == ()


def test_min_domains_is_not_tried_where_the_input_has_two_domains():
    group = {"name": "main", "count": 3, "autoscaled": True, "instanceType": "m5.large"}
    in_one = b.preferring((100, b.node_term(b.ZONE, "In", ZONES[0])))

    reply = fix(b.config(group | {"zones": ZONES}), b.deployment(replicas=2, affinity=in_one))

    (treatment,) = reply.fixed
    changes = [each.title for each in (treatment.chosen, *treatment.alternatives, *treatment.tried)]
    assert treatment.finding.code == "outage-total"
    assert not any("minDomains" in each for each in changes)


def test_a_dump_is_decoded_once():
    nodes = [n | {"metadata": n["metadata"] | {"uid": "1"}} for n in NODES]
    dump = bayplan.InputText("dump.json", b.as_json(*nodes).encode())
    files = bayplan.InputText("input.json", b.as_json(*undrainable(1)).encode())
    with mock.patch.object(decoding, "decode", wraps=decoding.decode) as decode:
        assert bayplan.fix([dump, files], runs=2).fixed

    assert sum(call.args[0].kind == "Node" for call in decode.call_args_list) == len(nodes)


def test_the_report_gives_each_change_once_and_what_is_left_by_cause():
    too_large = (b.deployment(f"huge{n}", cpu="64") for n in range(5))
    manifests = b.as_json(*NODES, *undrainable(8), *too_large)

    lines = run("fix", "-", "--runs", "2", stdin=manifests).stdout.splitlines()

    assert [line for line in lines if line.startswith(("fix", "left"))] == [
        "fix  drain-blocked  maxUnavailable: 1, in place of minAvailable",
        "left  error pending  deployment/default/huge0 and 4 more",
    ]
    assert sum("kubectl patch" in line for line in lines) == 8
    assert lines.index("With kubectl") < 15


def interrupted_after_a_change():
    keep = Fixer._keep

    def keep_and_interrupt(*arguments):
        keep(*arguments)
        raise KeyboardInterrupt

    return mock.patch.object(Fixer, "_keep", keep_and_interrupt)


def test_an_interrupted_run_prints_the_checked_changes_and_writes_nothing(tmp_path):
    path = Path(tmp_path, "input.json")
    path.write_text(text := b.as_json(*NODES, *undrainable(4), *in_one_zone(4)))

    with interrupted_after_a_change(), mock.patch("signal.raise_signal"):
        result = run("fix", path, "--write", "--runs", "2", "-o", "json")
        report = run("fix", path, "--write", "--runs", "2").stdout

    reply = json.loads(result.stdout)
    assert (result.exit_code, path.read_text()) == (130, text)
    assert (reply["interrupted"], reply["written"], len(reply["fixed"])) == (True, False, 4)
    assert {each["finding"]["code"] for each in reply["unfixed"]} == {"outage-total"}
    assert report.startswith("Interrupted. Nothing was written")
    assert "maxUnavailable" in report.partition("\n+++ ")[2]
