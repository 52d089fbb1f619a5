"""A change of replica count, with the template as it is."""

from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.controllers.stateful_set import StatefulSetController
from bayplan.simulation.rollouts.rollout import Rollout


class Scaling(Rollout):
    """For a controller that has been given its new count."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller, ())
        self._missing = max(controller.wanted - len(controller.pods), 0)
        self._surplus = max(len(controller.pods) - controller.wanted, 0)
        self._has_chosen = not self._surplus

    @property
    def wanted_new(self) -> int:
        return self._missing

    @property
    def may_be_unavailable(self) -> int:
        return self._surplus

    def create(self) -> None:
        controller, lacking = self.controller, self._missing - len(self.new)
        if not isinstance(controller, StatefulSetController):
            self._add(controller.create(controller.shape, controller.next_names(lacking)))
            return
        for name in controller.missing_names()[:lacking]:
            if controller.workload.ordered and (self.pending or self.starting):
                return
            self._add(controller.create_named([name]))

    def choose(self) -> None:
        if not self._has_chosen:
            self._has_chosen = True
            self.old = dict.fromkeys(self.controller.surplus())
            self._give_up(list(self.old))
