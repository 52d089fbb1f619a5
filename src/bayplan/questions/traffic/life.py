"""A Service after an update, a change of scale and the loss of a zone, played on the engine."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bayplan.model.spelling import counted
from bayplan.questions.outage.recovery import owners
from bayplan.questions.rollout.subjects import SCALABLE
from bayplan.questions.traffic.clients import Clients
from bayplan.questions.traffic.routed import Routed
from bayplan.questions.traffic.subject import Subject
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.node_loss import make_unreachable, replace_pods
from bayplan.simulation.rollouts import update_for
from bayplan.simulation.rollouts.timeline import play
from bayplan.simulation.routing.endpoints import endpoints_of
from bayplan.simulation.state.pods import UNPLACED


class Episode(NamedTuple):
    name: str
    """Reads after a comma: `after an update`."""
    routed: Routed
    remark: str | None = None


def calls_of(caller: Controller, subject: Subject) -> Counter[str]:
    nodes = subject.study.state.nodes
    return Counter(nodes[pod.row].name for pod in caller.pods if pod.row != UNPLACED)


class Life:
    def __init__(self, subject: Subject, caller: Controller | None, runs: int) -> None:
        self._subject = subject
        self._caller = caller
        self._runs = runs
        self._install = subject.study.install
        self._state = subject.study.state

    def _clients(self, lost_zone: str | None = None) -> Clients:
        if self._caller is None and lost_zone is None:
            return self._subject.backdrop.everyone
        nodes = (n for n in self._state.nodes if lost_zone is None or n.zone != lost_zone)
        return Clients(nodes, calls_of(self._caller, self._subject) if self._caller else None)

    def _routed(self, lost_zone: str | None = None) -> Routed:
        subject, clients = self._subject, self._clients(lost_zone)
        endpoints = [
            e for e in endpoints_of(self._state, subject.service) if e.node in clients.nodes
        ]
        return subject.through(endpoints, subject.policy, clients)

    def _worst_of_runs(self, name: str, change: Callable[[], bool]) -> Iterator[Episode]:
        """`change` says whether it came to an end."""
        results = []
        for run in range(self._runs):
            with self._state.branch(SeededChooser(self._subject.study.seed + run + 1)):
                if change():
                    results.append(self._routed())
        if results:
            worst = max(results, key=_harm)
            alike = sum(_harm(each) == _harm(worst) for each in results)
            yield Episode(name, worst, f"{alike} of {counted(len(results), 'run')}")

    def after_update(self) -> Iterator[Episode]:
        controller = self._subject.main_owner
        if controller is None or not (begin := update_for(controller)):
            return

        def update() -> bool:
            self._install.make_steady(controller)
            controller.revise()
            rollout = begin(controller)
            play(rollout)
            return rollout.is_finished

        yield from self._worst_of_runs("after an update", update)

    def after_scaling(self, replicas: int) -> Iterator[Episode]:
        controller = self._subject.main_owner
        if controller is None or controller.workload.kind not in SCALABLE:
            return

        def scale() -> bool:
            controller.scale(min(replicas, self._state.pod_slots()))
            for pod in controller.surplus():
                self._state.remove(pod)
            controller.sync(preempt=False)
            return True

        if 0 < replicas != controller.wanted:
            way = "in" if replicas < controller.wanted else "out"
            yield from self._worst_of_runs(f"after scaling {way} to {replicas:,}", scale)

    def after_losing_a_zone(self) -> Iterator[Episode]:
        zones = sorted({node.zone for node in self._state.nodes if node.zone})
        for zone in zones if len(zones) > 1 else ():
            yield Episode(f"just after losing {zone}", self._routed(zone))
            with self._state.branch(SeededChooser(self._subject.study.seed)):
                self._recover_from(zone)
                yield Episode(f"once {zone}'s pods are replaced", self._routed(zone))

    def _recover_from(self, zone: str) -> None:
        """As far as it goes once the dead Nodes have been deleted."""
        install, state = self._install, self._state
        rows = np.flatnonzero([node.zone == zone for node in state.nodes]).tolist()
        owner_of = owners(install)
        ids = {pod.workload for row in rows for pod in state.pods_on[row]}
        hit = [each for each in install.queue if each.id in ids and each.id in owner_of]
        make_unreachable(install, rows)
        involved = replace_pods(install, hit, owner_of)
        state.remove_node(*rows)
        replace_pods(install, involved, owner_of)


def _harm(routed: Routed) -> tuple[float, float, float]:
    traffic = routed.traffic
    return (traffic.dropped_share, traffic.hottest_to_mean or 0, traffic.cross_zone_share or 0)
