"""`bayplan controller` as a process with the shipped RBAC only, against the real control plane.

Order and convergence are asserted, and never a time. `pytest -s -k new_node` prints the latency.
"""

import json
import math
import signal
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import pytest

import bayplan
from bayplan.model.names import (
    GROUP_LABEL,
    RACK_LABEL,
    SLOTS_ANNOTATION,
    STARTUP_TAINT,
    STRATEGY_LABEL,
)
from tests import builders as build
from tests.conformance.control_plane import ApiError, Manifest, sample_size, wait_for
from tests.conformance.live.controller_stage import BASE, Controller, Request, Stage
from tests.ec2 import StandIn, wire

SLOT = "example.com/slot"
A, B = "us-west-2a", "us-west-2b"
STARTUP = f"{STARTUP_TAINT}:NoSchedule"
KARPENTER = {
    "karpenter.k8s.aws/placement-group-id": "pg-00000000000000001",
    "karpenter.k8s.aws/placement-group-partition": "2",
}
CONFIG = f"""
apiVersion: bayplan/v1
kind: Config
slots:
- {{resource: {SLOT}, nodeSelector: {{pool: small}}, count: 2}}
- {{resource: {SLOT}, perSlot: {{memory: 4Gi}}, upTo: 90%}}
"""
BY_SIZE = 3
"""90% of a test node's 16Gi."""


@pytest.fixture(scope="module")
def stage(empty_plane: Stage) -> Stage:
    assert empty_plane.install() == ""
    return empty_plane


class World:
    """One test's nodes, instances and controllers."""

    def __init__(self, stage: Stage, aws: StandIn, folder: Path) -> None:
        self.stage, self.client, self.aws = stage, stage.client, aws
        self.config = folder / "config.yaml"
        self.config.write_text(CONFIG)
        self.controllers: list[Controller] = []
        self._folder, self._ids = folder, count(1)
        self._earlier_requests = len(stage.requests())
        aws.account.add_placement_group("web", "partition", partitions=7)

    def launch(self, *options: str, kubeconfig: Path | None = None) -> Controller:
        kubeconfig = kubeconfig or self.stage.controller_kubeconfig
        environment = self.aws.environment | {"KUBECONFIG": str(kubeconfig)}
        arguments = [*self.stage.shipped_arguments(self.config), *options]
        log = self._folder / f"controller-{len(self.controllers)}"
        self.controllers.append(Controller(arguments, environment, log))
        return self.controllers[-1]

    def start(self, *options: str) -> Controller:
        controller = self.launch(*options)
        controller.wait_until_started()
        return controller

    def add_node(self, name, zone=A, partition=1, *, group="web", visible=True, **fields) -> str:
        id = f"i-{next(self._ids):017x}"
        if visible:
            self.aws.account.add_instance(id, zone, group=group, partition=partition)
        fields = {"taints": [STARTUP], "providerID": f"aws:///{zone}/{id}"} | fields
        self.client.create(build.node(name, zone=zone, **fields))
        return id

    def node(self, name: str) -> Manifest:
        return self.client.get(build.manifest("Node", name))

    def patch(self, name: str, changes: Manifest, subresource: str = "") -> None:
        self.client.patch(build.manifest("Node", name), changes, subresource)

    def annotate(self, name: str, slots: str | None) -> None:
        self.patch(name, {"metadata": {"annotations": {SLOTS_ANNOTATION: slots}}})

    def zero(self, name: str) -> None:
        zero = {SLOT: "0"}
        self.patch(name, {"status": {"capacity": zero, "allocatable": zero}}, "status")

    def wait_until(self, name: str, rack: str | None, slots: int | None, taints=()) -> None:
        wanted = (rack, slots, list(taints))
        wait_for(lambda: state(self.node(name)) == wanted, f"{name} to be {wanted}")

    @contextmanager
    def watching(self) -> Iterator[Iterator[tuple]]:
        """Every state that any node passes through from now on."""
        now = self.client.request("GET", "/api/v1/nodes").body["metadata"]["resourceVersion"]
        with closing(self.stage.connect()) as watcher:
            events = watcher.watch("v1", "Node", resourceVersion=now)
            yield (state(event["object"]) for event in events)

    def reasons(self, name: str) -> list[str]:
        about = f"involvedObject.uid={self.node(name)['metadata']['uid']}"
        return [each["reason"] for each in self.client.list("v1", "Event", fieldSelector=about)]

    def requests(self) -> list[Request]:
        return self.stage.requests()[self._earlier_requests :]

    def writes(self) -> list[Request]:
        return [each for each in self.requests() if each.verb not in ("get", "list", "watch")]


def state(node: Manifest) -> tuple[str | None, int | None, list[str]]:
    capacity, allocatable = (node["status"][key].get(SLOT) for key in ("capacity", "allocatable"))
    assert capacity == allocatable
    taints = [taint["key"] for taint in node["spec"].get("taints", ())]
    return node["metadata"]["labels"].get(RACK_LABEL), capacity and int(capacity), taints


def slotted(slots: int = 1) -> Manifest:
    return {"limits": {SLOT: str(slots)}}


@pytest.fixture
def world(stage: Stage, tmp_path: Path) -> Iterator[World]:
    with StandIn() as aws:
        made = World(stage, aws, tmp_path)
        yield made
        for controller in made.controllers:
            controller.kill()
    for kind in ("Pod", "Node"):
        for each in stage.client.list("v1", kind):
            stage.client.delete(each)
    for controller in made.controllers:
        assert "Traceback" not in controller.stderr


def test_a_new_node_is_labelled_and_slotted_before_its_taint_goes(world):
    controller = world.start()
    wire.service_model("ec2")  # The stand-in's own start is no part of the latency.
    seconds = []
    with world.watching() as states_seen:
        for number in range(sample_size(5, 100)):
            began, rack = time.monotonic(), f"{A}.web.{number % 7 + 1}"
            world.add_node(f"n{number}", A, number % 7 + 1)
            states = [next(states_seen)]
            while states[-1][2]:
                states.append(next(states_seen))
            seconds.append(time.monotonic() - began)
            assert states[-1] == (rack, BY_SIZE, [])
            assert states[-2] == (rack, BY_SIZE, [STARTUP_TAINT])
    print(f"\nfirst {seconds[0]:.2f} s, median {statistics.median(seconds):.2f} s", end=", ")
    print(f"slowest of the other {len(seconds) - 1}: {max(seconds[1:]):.2f} s")

    assert controller.get("/healthz") == controller.get("/readyz") == (200, "ok\n")
    wait_for(lambda: controller.metric('writes_total{kind="taint"}') == len(seconds), "metrics")
    controller.send(signal.SIGTERM)
    assert controller.wait() == 0
    assert "warning" not in controller.stderr
    assert sorted(world.reasons("n0")) == ["Labelled", "SlotsSet", "TaintLifted"]
    assert f"node/n0  Labelled  {GROUP_LABEL}=web, {RACK_LABEL}={A}.web.1" in controller.stdout

    granted = {
        (verb, resource)
        for kind in ("ClusterRole", "Role")
        for rule in world.stage.manifests[kind]["rules"]
        for verb in rule["verbs"]
        for resource in rule["resources"]
    }
    assert {(each.verb, each.resource) for each in world.requests()} == granted


def test_the_scheduler_then_spreads_by_rack_and_keeps_to_the_slots(world, tmp_path):
    """Partition 1 is three different racks here, and the first of them has most of the nodes."""
    world.aws.account.add_placement_group("web/two", "partition", partitions=2)
    places = [(A, "web")] * 4 + [(B, "web"), (A, "web/two")]
    for number, (zone, group) in enumerate(places):
        labels = {"pool": "small", "kubernetes.io/os": "linux"}
        world.add_node(f"n{number}", zone, 1, group=group, labels=labels)
    # Without minDomains, the first rack to be labelled could take every pod.
    spreading = [build.spread(RACK_LABEL, "web", minDomains=3)]
    web = build.deployment("web", 6, topologySpreadConstraints=spreading, **slotted())
    rest = build.deployment("rest", 8, **slotted())
    programs = [
        world.stage.start_scheduler({}),
        world.stage.start_controllers(["deployment", "replicaset"]),
    ]

    def placed(app: str) -> list[str]:
        pods = world.client.list("v1", "Pod", labelSelector=app)
        return [pod["spec"]["nodeName"] for pod in pods if "nodeName" in pod["spec"]]

    def refused(words: str) -> int:
        pods = world.client.list("v1", "Pod", fieldSelector="spec.nodeName=")
        return sum(words in json.dumps(pod["status"]) for pod in pods)

    try:
        world.client.create(web)
        wait_for(lambda: refused("untolerated taint") == 6, "the taint to hold pods back")
        wait_for(lambda: placed("app.kubernetes.io/name"), "the controller's own pod to be placed")
        world.start()
        wait_for(lambda: len(placed("app=web")) == 6, "the replicas to be placed")
        wait_for(lambda: not any(state(n)[2] for n in world.client.list("v1", "Node")), "all nodes")
        racks = {f"n{n}": state(world.node(f"n{n}"))[0] for n in range(len(places))}
        assert sorted(Counter(map(racks.get, placed("app=web"))).values()) == [2, 2, 2]
        world.client.create(rest)
        wait_for(lambda: len(placed("app=rest")) >= 6, "the slots to fill")
        wait_for(lambda: refused(f"6 Insufficient {SLOT}") == 2, "the last two to be refused")
        assert set(Counter(placed("app")).values()) == {2}
    finally:
        for program in programs:
            program.stop()

    dump = tmp_path / "dump.json"
    kinds = [("v1", "Node"), ("v1", "Pod"), ("apps/v1", "ReplicaSet"), ("apps/v1", "Deployment")]
    dump.write_text(build.as_json(*(each for kind in kinds for each in world.client.list(*kind))))
    cluster = bayplan.load([dump, world.config])
    known = {node.name: node.rack for node in cluster.nodes}
    assert len({(known[name], racks[name]) for name in racks}) == len(set(known.values())) == 3
    (axis,) = bayplan.outage(cluster, by=["rack"]).domains
    assert [each.lost.worst for each in axis.workloads if each.name.endswith("/web")] == [2]


def test_every_kind_of_node_gets_what_is_its_due(world):
    add_group = world.aws.account.add_placement_group
    add_group("db (prod)/" + "x" * 200, "spread")
    add_group("hpc", "cluster")
    id = world.add_node("spread", A, None, group="db (prod)/" + "x" * 200)
    world.add_node("cluster", A, None, group="hpc")
    world.add_node("karpenter", B, 2, labels=KARPENTER, taints=["a=b:NoExecute", STARTUP])
    world.add_node("no-group", A, None, group="")
    world.add_node("metal", "dc1", visible=False, providerID="")
    fargate = {"eks.amazonaws.com/compute-type": "fargate"}
    world.add_node("fargate", visible=False, labels=fargate, providerID=f"aws:///{A}/1a/fargate-ip")
    late = world.add_node("late", visible=False)
    controller = world.start()

    world.wait_until("cluster", f"{A}.hpc.all", BY_SIZE)
    world.wait_until("karpenter", f"{B}.web.2", BY_SIZE, ["a"])
    world.wait_until("no-group", None, BY_SIZE)
    world.wait_until("metal", None, BY_SIZE)
    world.wait_until("fargate", None, None)
    wait_for(lambda: not state(world.node("spread"))[2], "the spread node")
    labels = world.node("spread")["metadata"]["labels"]
    assert (labels[RACK_LABEL].rpartition(".")[2], labels[STRATEGY_LABEL]) == (id, "spread")
    assert KARPENTER.items() <= world.node("karpenter")["metadata"]["labels"].items()
    assert len(world.aws.calls[0].parameters["Filters"][0]["Values"]) == 5

    world.wait_until("late", None, BY_SIZE, [STARTUP_TAINT])
    wait_for(lambda: controller.metric("nodes_waiting") == 1, "the late node to be counted")
    world.aws.account.add_instance(late, A, group="web", partition=5)
    world.wait_until("late", f"{A}.web.5", BY_SIZE)
    allowed = json.loads((BASE / "iam-policy.json").read_text())["Statement"][0]["Action"]
    assert {call.action for call in world.aws.calls} == set(allowed)


def test_slots_are_repaired_and_overridden_but_never_lowered_below_use(world):
    world.add_node("a")
    world.start("--no-aws")
    world.wait_until("a", None, BY_SIZE)
    world.zero("a")
    world.wait_until("a", None, BY_SIZE)
    world.annotate("a", "6")
    world.wait_until("a", None, 6)
    (planned,) = bayplan.load(
        [bayplan.snapshot(kubeconfig=world.stage.kubeconfig), world.config]
    ).nodes
    assert (planned.slot_override, planned.allocatable[SLOT]) == ("6", 6)

    sizes = {"two": 2, "one": 1, "leaving": 1, "done": 2}
    pods = {
        n: world.client.create(build.pod(n, nodeName="a", **slotted(s))) for n, s in sizes.items()
    }
    world.client.patch(pods["done"], {"status": {"phase": "Succeeded"}}, "status")
    world.client.delete(pods["leaving"], grace_seconds=600)
    with world.watching() as states_seen:
        world.annotate("a", f"{SLOT}=1")
        world.wait_until("a", None, 4)
        wait_for(lambda: "SlotsHeld" in world.reasons("a"), "a warning")
        world.zero("a")
        world.wait_until("a", None, 4)
        world.client.delete(pods["leaving"])
        world.wait_until("a", None, 3)
        world.client.delete(pods["two"])
        figures = [6]
        while figures[-1] != 1:
            figures.append(next(states_seen)[1])
    assert [each for each in figures if each != 6] == [4, 0, 4, 3, 1]

    world.annotate("a", "many")
    wait_for(lambda: "BadSlotAnnotation" in world.reasons("a"), "a warning")
    assert state(world.node("a"))[1] == 1
    world.annotate("a", None)
    world.wait_until("a", None, BY_SIZE)
    assert "SlotsRepaired" in world.reasons("a")
    assert world.aws.calls == []


def test_taints_that_others_add_meanwhile_are_kept(world):
    world.start()
    for number in range(sample_size(2, 30)):
        name, added = f"n{number}", []
        world.add_node(name)
        while STARTUP_TAINT in state(node := world.node(name))[2] and len(added) < 200:
            taint = {"key": f"other-{len(added)}", "effect": "NoSchedule"}
            try:
                world.patch(name, {**node, "spec": {"taints": [*node["spec"]["taints"], taint]}})
                added.append(taint["key"])
            except ApiError as error:
                if error.status != 409:
                    raise
        world.wait_until(name, f"{A}.web.1", BY_SIZE, added)


def test_it_converges_after_ec2_throttles_and_keeps_slots_meanwhile(world):
    world.add_node("old")
    controller = world.start()
    world.wait_until("old", f"{A}.web.1", BY_SIZE)
    world.aws.throttled = math.inf
    world.add_node("new", A, 2)
    world.zero("old")
    wait_for(lambda: controller.metric('errors_total{source="ec2"}') >= 2, "throttled calls")
    world.wait_until("old", f"{A}.web.1", BY_SIZE)
    world.wait_until("new", None, BY_SIZE, [STARTUP_TAINT])

    world.aws.throttled = 0
    world.wait_until("new", f"{A}.web.2", BY_SIZE)
    assert controller.stderr.count("AWS is throttling ec2:DescribeInstances") == 1


def test_it_converges_after_its_own_sigkill_and_then_writes_nothing(world):
    names = [f"n{number:02}" for number in range(sample_size(12, 200))]
    for name in names:
        world.add_node(name)
    first = world.start()
    wait_for(lambda: first.stdout, "a first write", interval=0.002)
    first.kill()
    for rack, slots, taints in map(state, world.client.list("v1", "Node")):
        assert taints or (rack and slots)
    second = world.start()
    for name in names:
        world.wait_until(name, f"{A}.web.1", BY_SIZE)
    second.send(signal.SIGINT)
    assert second.wait() == 0

    before = len(world.writes())
    once, third = world.launch("--once"), world.start()
    assert (once.wait(), once.stdout) == (0, f"0 of {len(names)} nodes changed.\n")
    world.patch("n00", {"metadata": {"labels": {"other": "label"}}})
    idle = {"nodes": len(names), "nodes_waiting": 0, "queue_length": 0, "ec2_lookups_total": 1}
    wait_for(lambda: {name: third.metric(name) for name in idle} == idle, "a whole pass")
    third.send(signal.SIGTERM)
    assert (third.wait(), third.stdout, world.writes()[before:]) == (0, "", [])


@pytest.mark.parametrize("expiring", sample_size([True], [False, True]))
def test_it_converges_after_an_api_server_restart_and_an_expired_watch(world, expiring):
    world.add_node("stays")
    world.add_node("goes", A, 2)
    controller = world.start()
    world.wait_until("goes", f"{A}.web.2", BY_SIZE)

    world.stage.api_server.stop()
    wait_for(lambda: controller.get("/readyz")[0] == 503, "the controller to notice")
    assert controller.get("/healthz")[0] == 200
    expiries = controller.stderr.count("WatchExpired")
    if expiring:
        # Paused, it cannot meet the server half started, which would make it list anyway.
        controller.send(signal.SIGSTOP)
        world.stage.expire_watches()
    world.stage.start_api_server_again()
    world.client.delete(build.manifest("Node", "goes"))
    world.zero("stays")
    world.add_node("missed", A, 4)
    controller.send(signal.SIGCONT)
    world.wait_until("missed", f"{A}.web.4", BY_SIZE)
    world.wait_until("stays", f"{A}.web.1", BY_SIZE)
    wait_for(lambda: controller.metric("nodes") == 2, "the deleted node to be forgotten")
    assert controller.get("/readyz")[0] == 200
    assert controller.stderr.count("WatchExpired") > expiries or not expiring


def test_once_and_dry_run(world):
    world.add_node("a")
    world.add_node("unknown", visible=False)
    dry = world.launch("--once", "--dry-run", "-o", "json")
    watching = world.start("--dry-run")
    wait_for(lambda: "dry run  node/a  TaintLifted" in watching.stdout, "the dry run")
    watching.kill()
    assert (dry.wait(), world.writes()) == (1, [])
    assert watching.stdout.count("node/a  SlotsSet") == 1

    real = world.launch("--once", "-o", "json")
    assert real.wait() == 1
    reply = json.loads(real.stdout)
    assert reply == json.loads(dry.stdout) | {"dry_run": False}
    assert [(each["code"], each["object"]) for each in reply["findings"]] == [
        ("node-waiting", "node/unknown")
    ]
    assert (reply["complete"], len(reply["changes"])) == (False, 4)
    assert state(world.node("a")) == (f"{A}.web.1", BY_SIZE, [])


def test_refusals_end_it_with_a_clear_message(world):
    world.add_node("a")
    world.aws.denied.add("ec2:DescribeInstances")
    expired = world.launch(kubeconfig=world.stage.kubeconfig_with("expired", "expired"))
    denied = world.launch("--once")
    assert (expired.wait(), denied.wait()) == (2, 2)
    assert "401 Unauthorized" in expired.stderr
    assert "AWS denies ec2:DescribeInstances" in denied.stderr
    assert state(world.node("a")) == (None, BY_SIZE, [STARTUP_TAINT])

    role = world.stage.manifests["ClusterRole"]
    world.zero("a")
    world.client.patch(role, {"rules": [r for r in role["rules"] if r["verbs"] != ["patch"]]})
    try:
        controller = world.launch("--no-aws")
        assert controller.wait() == 2
        assert "bayplan: no permission to patch nodes/status" in controller.stderr
    finally:
        world.client.patch(role, {"rules": role["rules"]})
