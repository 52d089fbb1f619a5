"""Rolls scenarios side by side on one control plane."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

from tests import builders as b
from tests.conformance.control_plane import Client, ControlPlane, ControlPlaneError, install
from tests.conformance.control_plane.kubelet import Kubelet, Pace
from tests.conformance.control_plane.pod_watch import PodWatch
from tests.conformance.control_plane.slow_deletes import DELAYING_LABEL, SlowDeletes
from tests.conformance.rollouts.recording import Recording, Rollout
from tests.conformance.rollouts.scenarios import CASES, Scenario, random_scenario, shared_case
from tests.conformance.rollouts.stage import SCHEDULER, Stage
from tests.conformance.rollouts.tally import Tally

QUICK, SLOW, DELAYED = "quick termination", "slow termination", "delayed deletes"
MODES = {
    QUICK: Pace(start=(0.1, 0.3), stop=(0.0, 0.02)),
    SLOW: Pace(start=(0.0, 0.1), stop=(0.8, 1.6)),
    DELAYED: Pace(start=(0.0, 0.2), stop=(0.0, 0.2)),
}
_CONTROLLERS = (
    *("deployment", "replicaset", "statefulset", "daemonset"),
    *("resourcequota", "garbagecollector"),
)
_SIDE_BY_SIDE = 12
# Where ties decide whether a scenario installs, it is given several tries to do so again.
_INSTALL_TRIES = 10


class Size(NamedTuple):
    scenarios: int
    rollouts_per_mode: int
    rollouts_per_case: int


SAMPLE = Size(scenarios=8, rollouts_per_mode=1, rollouts_per_case=3)
FULL = Size(scenarios=40, rollouts_per_mode=2, rollouts_per_case=10)


def record(size: Size, first_seed: int = 0) -> list[Recording]:
    """The shared cases, then random scenarios. A seed that does not install is passed over."""
    case_modes = list(itertools.islice(itertools.cycle(MODES), size.rollouts_per_case))
    seeds = itertools.count(first_seed)
    with ExitStack() as stack:
        recorder = _Recorder(stack)
        pool = stack.enter_context(ThreadPoolExecutor(_SIDE_BY_SIDE))
        cases = [pool.submit(recorder.record, shared_case(name), case_modes) for name in CASES]
        modes = list(MODES) * size.rollouts_per_mode
        drawn = [pool.submit(recorder.record_next, seeds, modes) for _ in range(size.scenarios)]
        return [each.result() for each in (*cases, *drawn)]


class _NotInstalledError(ControlPlaneError):
    pass


class _Recorder:
    def __init__(self, stack: ExitStack) -> None:
        plane = ControlPlane(install(), scheduler=SCHEDULER, controllers=_CONTROLLERS)
        self._plane = stack.enter_context(plane)
        self._tallies: dict[str, Tally] = defaultdict(Tally)
        self._webhook = stack.enter_context(SlowDeletes(plane))
        self._kubelet = stack.enter_context(Kubelet(plane.connect()))
        stack.enter_context(PodWatch(plane.connect(), [self._count, self._kubelet.notice]))

    def record_next(self, seeds: Iterator[int], modes: Sequence[str]) -> Recording:
        while True:
            try:
                return self.record(random_scenario(next(seeds)), modes)
            except _NotInstalledError:
                continue

    def record(self, scenario: Scenario, modes: Sequence[str]) -> Recording:
        client = self._plane.connect()
        stage = Stage(client, scenario, self._tallies[scenario.name])
        nodes = stage.build()
        if not stage.install():
            raise _NotInstalledError(f"{scenario.name} does not install")
        rollouts: list[Rollout] = []
        follows_on = True
        while len(rollouts) < len(modes):
            if not follows_on:
                self._set_mode(client, scenario.name, None)
                _reinstall(stage, scenario.name)
            rollout = self._roll(client, stage, scenario.name, modes[len(rollouts)])
            follows_on = rollout.finished and not scenario.larger
            # bayplan takes a quota to be enforced, so a run in which it was not is made again.
            if stage.overran_quota():
                print(f"{scenario.name} overran its quota, and is rolled again")
            else:
                rollouts.append(rollout)
        workload = scenario.workload
        target = f"{workload['kind'].lower()}/{workload['metadata']['name']}"
        return Recording(scenario.name, target, nodes, rollouts)

    def _roll(self, client: Client, stage: Stage, namespace: str, mode: str) -> Rollout:
        self._set_mode(client, namespace, mode)
        delayed_before = self._webhook.delayed[namespace]
        rollout = stage.roll(mode)
        was_delayed = self._webhook.delayed[namespace] > delayed_before
        if rollout.finished and mode == DELAYED and not was_delayed:
            raise ControlPlaneError(f"the webhook was not asked about {namespace}")
        return rollout

    def _set_mode(self, client: Client, namespace: str, mode: str | None) -> None:
        self._kubelet.paces[namespace] = MODES[mode] if mode else Pace()
        labels = {DELAYING_LABEL: "yes" if mode == DELAYED else None}
        client.patch(b.manifest("Namespace", namespace), {"metadata": {"labels": labels}})

    def _count(self, change: str, pod: b.Manifest) -> None:
        self._tallies[pod["metadata"]["namespace"]].notice(change, pod)


def _reinstall(stage: Stage, name: str) -> None:
    for _ in range(_INSTALL_TRIES):
        stage.uninstall()
        if stage.install():
            return
    raise _NotInstalledError(f"{name} installed once, and not again")
