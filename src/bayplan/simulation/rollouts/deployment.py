"""A Deployment's two strategies.

Its ReplicaSets act on their own, so a new pod can be placed while an old one that has been
given up is not yet marked for deletion, and still counts for topology spread.
"""

from bayplan.model.workloads import Workload
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.controllers.replicas import victims
from bayplan.simulation.rollouts.rollout import Rollout


def surge_and_unavailable(workload: Workload) -> tuple[int, int]:
    """Surge rounds up and unavailable down, so the default 25% of 3 is 1 and 0."""
    assert workload.strategy is not None
    replicas = workload.replicas
    surge = workload.strategy.max_surge.of(replicas, round_up=True)
    unavailable = min(workload.strategy.max_unavailable.of(replicas, round_up=False), replicas)
    return surge, unavailable if surge or unavailable else 1


class _DeploymentUpdate(Rollout):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller, controller.pods)
        self.replicas = controller.workload.replicas

    @property
    def wanted_new(self) -> int:
        return self.replicas

    def _grow_to(self, size: int) -> None:
        if size > len(self.new):
            controller = self.controller
            self._add(
                controller.create(controller.shape, controller.next_names(size - len(self.new)))
            )


class RollingUpdate(_DeploymentUpdate):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.surge, self.unavailable = surge_and_unavailable(controller.workload)

    @property
    def may_be_unavailable(self) -> int:
        return self.unavailable

    def create(self) -> None:
        """Terminating pods do not count against the surge, though they still hold their nodes."""
        self._grow_to(min(self.replicas, self.replicas + self.surge - len(self.old)))

    def choose(self) -> None:
        """The old set is not lowered again until the last batch has been marked."""
        spare = len(self.old) + self.new_available - (self.replicas - self.unavailable)
        if spare > 0 and self.old and not self.chosen:
            unready = self.starting.keys()
            self._give_up(victims(self.old, spare, self.live, self.state.chooser, unready))


class Recreate(_DeploymentUpdate):
    @property
    def may_be_unavailable(self) -> int:
        return self.replicas

    def create(self) -> None:
        if not (self.old or self.chosen or self.terminating):
            self._grow_to(self.replicas)

    def choose(self) -> None:
        self._give_up(list(self.old))
