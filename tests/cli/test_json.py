"""The fields that scripts depend on."""

import json

from tests import builders as b
from tests.cli.command import CASES, run

TAINTED = CASES / "tainted-zone.yaml"


def reply_to(*arguments, **options):
    result = run(*arguments, "-o", "json", **options)
    assert result.stderr == ""
    return json.loads(result.stdout)


def has(found, **expected):
    return {name: found[name] for name in expected} == expected


def test_plan():
    reply = reply_to("plan", TAINTED)

    (finding,), (workload,) = reply["findings"], reply["workloads"]
    name = "deployment/default/nginx"
    assert has(reply, version=1, complete=True, pods=None)
    assert {type(each) for each in reply["assumptions"]} == {str}
    assert has(finding, code="pending", severity="error", object=name, file=str(TAINTED), line=40)
    assert finding["message"].startswith("1 of 2 pods stays Pending.")
    assert has(workload, name=name, replicas=2, placed=1, pending=1, nodes={"worker": 1})
    assert workload["pending_reason"].endswith("1 Preemption is not helpful for scheduling.")
    zones = {node["name"]: node["labels"][b.ZONE] for node in reply["nodes"]}
    assert zones == {"master": "beijing", "worker": "tianjin"}


def test_pods_are_listed_on_request():
    placed, pending = reply_to("plan", TAINTED, "--pods")["pods"]

    assert has(placed, node="worker", zone="tianjin", rack=None)
    assert has(pending, node=None, zone=None)


def test_explain():
    objects = [b.node("a1"), b.node("a2", unschedulable=True), b.pod(cpu=2, memory="8Gi")]

    reply = reply_to("explain", "pod/new", "-n", "shop", "-", stdin=objects)

    roomy, cordoned = reply["nodes"]
    assert has(reply, version=1, complete=True, findings=[], message=None, pod="pod/shop/new")
    assert has(roomy, name="a1", fits=True, reasons=[], score=450)
    assert roomy["scores"]["TaintToleration"] == 300
    assert has(cordoned, fits=False, reasons=["node(s) were unschedulable"], score=None, scores={})


def test_options_reach_the_plan():
    nodes = ("--nodes", "2:cpu=1,memory=1Gi", "--nodes", "1:cpu=2,memory=1Gi")
    options = (*nodes, "--kubernetes-version", "1.30", "--only", "fit, rules")

    reply = reply_to("plan", "-", *options, stdin=[b.deployment()])

    assert (len(reply["nodes"]), reply["kubernetes_version"]) == (3, "1.30")
    assert [answer["question"] for answer in reply["answers"]] == ["rules", "fit"]


def test_the_seed_reaches_the_plan():
    first, again, other = (
        reply_to("plan", CASES / "big-pods.yaml", "--pods", "--seed", n) for n in (1, 1, 2)
    )

    assert first == again != other


def test_standard_input_is_applied_in_its_place_among_the_paths():
    smaller = [b.deployment("nginx", 1)]

    assert reply_to("plan", TAINTED, "-", stdin=smaller)["workloads"][0]["replicas"] == 1
    assert reply_to("plan", "-", TAINTED, stdin=smaller)["workloads"][0]["replicas"] == 2
