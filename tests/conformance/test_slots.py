"""Follows the printed steps for slots with the real kubectl, and rolls the real Deployment."""

import io
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest

import bayplan
from bayplan.questions.limits import limits_for
from bayplan.remedies.density.comparison import compare
from bayplan.reports.text.density import write_density
from bayplan.reports.text.page import Page
from tests import builders as b
from tests.conformance.control_plane import ControlPlane, sample_size, wait_for
from tests.conformance.control_plane.kubelet import Kubelet
from tests.conformance.control_plane.pod_watch import PodWatch
from tests.conformance.rollouts.recorder import MODES, QUICK, SLOW
from tests.conformance.rollouts.scenarios import shared_case
from tests.conformance.rollouts.stage import SCHEDULER, Stage
from tests.conformance.rollouts.tally import Tally

SLOT = "example.com/big-slot"
MOST_UNDER_THE_LIMIT = 5
"""Six pods of 20Gi are 94% of 128Gi."""


class Bench(NamedTuple):
    plane: ControlPlane
    kubelet: Kubelet
    tally: Tally
    binaries: Path

    def shell(self, line: str) -> bytes:
        path = f"{self.binaries}{os.pathsep}{os.defpath}"
        home = str(self.plane.folder)
        env = {"PATH": path, "HOME": home, "KUBECONFIG": str(self.plane.kubeconfig)}
        done = subprocess.run(["sh", "-c", line], env=env, capture_output=True, check=False)
        assert done.returncode == 0, f"{line}\n{done.stderr.decode()}"
        return done.stdout

    def dump(self) -> bayplan.Cluster:
        data = self.shell("kubectl get nodes,deployments,replicasets,pods -A -o json")
        return bayplan.load(bayplan.InputText("dump.json", data))


@pytest.fixture(scope="module")
def bench(binaries) -> Iterator[Bench]:
    controllers = ("deployment", "replicaset", "garbagecollector")
    with ExitStack() as stack:
        plane = ControlPlane(binaries, scheduler=SCHEDULER, controllers=controllers)
        stack.enter_context(plane)
        kubelet, tally = stack.enter_context(Kubelet(plane.connect())), Tally()
        stack.enter_context(PodWatch(plane.connect(), [tally.notice, kubelet.notice]))
        yield Bench(plane, kubelet, tally, binaries)


def printed_commands(cluster: bayplan.Cluster, workload: str) -> list[str]:
    comparison = compare(cluster, workload, limits=limits_for(cluster, None, None), seed=0, runs=5)
    stream = io.StringIO()
    page = Page(stream, verbose=False)
    write_density(page, comparison)
    page.flush()
    lines = map(str.strip, stream.getvalue().splitlines())
    return [line for line in lines if line.startswith("kubectl ")]


def test_after_the_printed_steps_real_rollouts_finish_under_the_limit(bench):
    scenario, client = shared_case("big-pods"), bench.plane.client
    stage = Stage(client, scenario, bench.tally)
    stage.build()
    assert stage.install()
    assert stage.roll(QUICK).finished
    without_slots = bench.tally.pods().keys()

    for line in printed_commands(bench.dump(), "deployment/big-pods/big"):
        bench.shell(line)

    def is_replaced() -> bool:
        pods = bench.tally.pods()
        serving = sum(pod.serving for pod in pods.values())
        return without_slots.isdisjoint(pods) and serving == len(pods) == scenario.replicas

    wait_for(is_replaced, "every pod to have a slot")
    # The stage sends the whole template with each update, so it must have what the steps made.
    live = client.get(scenario.workload)["spec"]["template"]["spec"]["containers"]
    scenario.workload["spec"]["template"]["spec"]["containers"] = live
    rollouts = []
    for mode in [QUICK, SLOW] * sample_size(1, 5):
        bench.kubelet.paces[scenario.name] = MODES[mode]
        rollouts.append(stage.roll(mode))

    assert all(each.finished for each in rollouts)
    assert {each.peak_pods_per_node for each in rollouts} == {MOST_UNDER_THE_LIMIT}
    assert not bayplan.plan(bench.dump(), only=("fit", "rollout")).findings


@pytest.mark.parametrize("labelled", [True, False], ids=["by label", "by name"])
def test_the_short_forms_for_many_nodes_patch_each_with_its_number(bench, labelled):
    client, prefix = bench.plane.client, "pool" if labelled else "bare"
    sizes = {f"{prefix}{n}": "128Gi" if n < 11 else "256Gi" for n in range(13)}
    nodes = [
        b.node(name, 64, size, labels={"size": size} if labelled else {})
        for name, size in sizes.items()
    ]
    cluster = b.load(*nodes, b.deployment("big", 70, memory="20Gi"))
    *patches, _ = printed_commands(cluster, "deployment/default/big")
    for node in nodes:
        client.create(node)

    for line in patches:
        bench.shell(line)

    statuses = [client.get(node)["status"] for node in nodes]
    for node in nodes:
        client.delete(node)
    found = [(each["capacity"][SLOT], each["allocatable"][SLOT]) for each in statuses]
    assert len(patches) == 2
    assert found == [("5", "5")] * 11 + [("11", "11")] * 2
