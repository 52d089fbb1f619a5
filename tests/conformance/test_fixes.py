"""Runs `bayplan fix --write` on copies of the cases, and lets the real control plane judge.

Each test shows the fault with the original file, and its absence with the fixed one.
"""

import copy
import json
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests import builders as b
from tests.cli.command import CASES
from tests.conformance.control_plane import ControlPlane, Manifest, sample_size, wait_for
from tests.conformance.control_plane.kubelet import Kubelet
from tests.conformance.control_plane.pod_watch import PodWatch
from tests.conformance.outages import scenarios as outages
from tests.conformance.outages.drains import drain
from tests.conformance.outages.losses import lose
from tests.conformance.outages.pods import is_terminating, name_of
from tests.conformance.outages.stage import Stage as OutageStage
from tests.conformance.rollouts import scenarios as rollouts
from tests.conformance.rollouts.recorder import QUICK
from tests.conformance.rollouts.stage import SCHEDULER, Stage
from tests.conformance.rollouts.tally import UPDATE_ANNOTATION, Tally

EVEN = {"a": 1, "b": 1, "c": 1}
_CONTROLLERS = ("deployment", "replicaset", "disruption")
_UNUSED_UPDATE = 1000


class Bench:
    def __init__(self, stack: ExitStack, binaries: Path) -> None:
        plane = ControlPlane(binaries, scheduler=SCHEDULER, controllers=_CONTROLLERS)
        self.plane = stack.enter_context(plane)
        self.tallies: dict[str, Tally] = defaultdict(Tally)
        self._kubelet = stack.enter_context(Kubelet(plane.connect()))
        stack.enter_context(PodWatch(plane.connect(), [self._notice]))

    def _notice(self, change: str, pod: Manifest) -> None:
        """In an outage or a drain, it is the harness that says when a terminating pod goes."""
        is_rolled = UPDATE_ANNOTATION in pod["metadata"].get("annotations", {})
        self.tallies[pod["metadata"]["namespace"]].notice(change, pod)
        if is_rolled or not is_terminating(pod):
            self._kubelet.notice(change, pod)

    def apply(self, *manifests: Manifest) -> None:
        kubectl = [self.plane.binaries / "kubectl", f"--kubeconfig={self.plane.kubeconfig}"]
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        env = {"HOME": str(self.plane.folder)}
        done = subprocess.run(
            [*kubectl, "apply", "-f", "-"],
            input=text.encode(),
            env=env,
            capture_output=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr.decode()

    def installed(self, scenario: outages.Scenario) -> OutageStage:
        stage = OutageStage(self.plane.client, scenario)
        stage.install()
        return stage


class Rolled:
    """A case's one Deployment, in a namespace and on nodes of its own."""

    def __init__(self, bench: Bench, scenario: outages.Scenario) -> None:
        self._bench, self._name = bench, scenario.name
        (self._workload,) = scenario.of_kind("Deployment")
        self._replicas = self._workload["spec"]["replicas"]
        nodes = scenario.of_kind("Node")
        self.zone_of = {name_of(each): each["metadata"]["labels"][b.ZONE] for each in nodes}
        self.tally = bench.tallies[scenario.name]
        rolled = rollouts.Scenario(scenario.name, nodes, [], self._workload, self._replicas)
        self.stage = Stage(bench.plane.client, rolled, self.tally)
        self.stage.build()

    def by_zone(self) -> Counter[str]:
        return Counter(self.zone_of[pod.node] for pod in self.tally.pods().values() if pod.node)

    def apply(self, fixed: outages.Scenario) -> None:
        """With kubectl, over what runs. Returns once every replica is of the applied template."""
        (workload,) = fixed.of_kind("Deployment")
        is_same = workload["spec"]["template"] == self._workload["spec"]["template"]
        # The mark that tells revisions apart must not itself start an update that the fix does not.
        update = max(p.update for p in self.tally.pods().values()) if is_same else _UNUSED_UPDATE
        marked = copy.deepcopy(workload)
        marked["spec"]["template"]["metadata"]["annotations"] = {UPDATE_ANNOTATION: str(update)}
        self.tally.begin()
        self._bench.apply(marked)
        self._workload.update(workload)

        def is_replaced() -> bool:
            pods = [(pod.update, pod.serving) for pod in self.tally.pods().values()]
            return pods == [(update, True)] * self._replicas

        wait_for(is_replaced, f"the fixed {self._name} to replace the original")

    def load_zone(self, zone: str) -> None:
        """Other pods use most of its nodes, so they score lowest and still have room."""
        for node in (name for name, its in self.zone_of.items() if its == zone):
            load = b.pod(node, namespace=self._name, nodeName=node, cpu=3, memory="12Gi")
            self._bench.plane.client.create(load)

    def delete_last_in(self, zone: str) -> None:
        cost = {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "1"}}
        for pod in self.tally.pods().values():
            if self.zone_of[pod.node] == zone:
                named = b.manifest("Pod", pod.name, namespace=self._name)
                self._bench.plane.client.patch(named, {"metadata": cost})


@pytest.fixture(scope="module")
def bench(binaries) -> Iterator[Bench]:
    with ExitStack() as stack:
        yield Bench(stack, binaries)


def before_and_after(case: str, folder: Path) -> tuple[outages.Scenario, outages.Scenario]:
    path = Path(shutil.copy(CASES / f"{case}.yaml", folder))
    command = [sys.executable, "-m", "bayplan", "fix", "--write", path]
    subprocess.run(command, check=True, capture_output=True)
    fixed = outages.Scenario(case, list(yaml.safe_load_all(path.read_text())), b.ZONE)
    return outages.shared_case(case), fixed


def test_tainted_zone_leaves_no_pod_pending(bench, tmp_path):
    original, fixed = before_and_after("tainted-zone", tmp_path)
    running, fresh = (
        Rolled(bench, original.set_apart("over")),
        Rolled(bench, fixed.set_apart("new")),
    )

    assert not running.stage.install()
    assert running.by_zone() == {"tianjin": 1}

    running.apply(fixed.set_apart("over"))
    assert fresh.stage.install()
    assert running.by_zone() == fresh.by_zone() == {"tianjin": 2}


def test_rollout_deadlock_finishes_the_stuck_update_and_later_ones(bench, tmp_path):
    original, fixed = before_and_after("rollout-deadlock", tmp_path)
    running, fresh = (
        Rolled(bench, original.set_apart("over")),
        Rolled(bench, fixed.set_apart("new")),
    )

    assert running.stage.install()
    assert not running.stage.roll(QUICK).finished

    running.apply(fixed.set_apart("over"))
    fewest_serving = [running.tally.fewest_serving]
    assert fresh.stage.install()
    for each in (running, fresh) * sample_size(1, 5):
        rollout = each.stage.roll(QUICK)
        assert rollout.finished
        fewest_serving.append(rollout.fewest_serving)
    assert set(fewest_serving) == {2}, "the stated price is that 2 of 3 serve"


def test_rollout_skew_ends_even_where_the_original_cannot(bench, tmp_path):
    """Left to ties, only some updates end skewed. Here zone c scores lowest and its old pod goes
    last, so the original rule never sends a new pod there: that pod always seems to be enough."""
    original, fixed = before_and_after("rollout-skew", tmp_path)
    running = Rolled(bench, original.set_apart("over"))
    running.load_zone("c")

    def zones_after_an_update() -> Counter[str]:
        running.delete_last_in("c")
        assert running.stage.roll(QUICK).finished
        return running.by_zone()

    assert running.stage.install()
    assert running.by_zone() == EVEN
    # One update is enough, unless a busy controller has yet to see the deletion cost.
    assert any(zones_after_an_update()["c"] == 0 for _ in range(10))

    running.apply(fixed.set_apart("over"))
    assert running.by_zone() == EVEN
    assert all(zones_after_an_update() == EVEN for _ in range(sample_size(3, 20)))


def test_dead_zone_replaces_its_pods_while_the_dead_nodes_exist(bench, tmp_path):
    original, fixed = before_and_after("dead-zone", tmp_path)

    before = lose(bench.installed(original.set_apart("before")))
    after = lose(bench.installed(fixed.set_apart("after")))

    assert before.counts == {"web": (2, 2, 0)}
    assert after.counts == {"web": (2, 0, 0)}


def test_drain_blocked_drains_once_the_budget_is_applied_over_the_old_one(bench, tmp_path):
    original, fixed = before_and_after("drain-blocked", tmp_path)
    stage = bench.installed(original.set_apart("over"))
    # kubectl apply removes only the fields that it has itself applied.
    bench.apply(*stage.scenario.of_kind("PodDisruptionBudget"))

    before = drain(stage)
    bench.apply(*fixed.set_apart("over").of_kind("PodDisruptionBudget"))
    after = drain(stage)

    assert before.evicted == 0
    assert {tuple(each.budgets) for each in before.refusals} == {("web",)}
    assert (after.evicted > 0, after.refusals, after.stranded) == (True, [], 0)
