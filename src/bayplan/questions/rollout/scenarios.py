"""Sets up a workload's next update or change of scale, and sums up what its runs show."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.findings import NOT_MODELLED, Finding
from bayplan.model.replies.rollout import RolloutFigures
from bayplan.model.wording import counted
from bayplan.model.workloads import Workload
from bayplan.questions.limits import Limits
from bayplan.questions.rollout.figures import figures_of
from bayplan.questions.rollout.findings import blocking_claim, findings_of
from bayplan.questions.rollout.sampler import Others, RolloutSampler, peak_pods_by_row
from bayplan.questions.subnet_usage import IpUsage, count_without_address, subnet_loads
from bayplan.questions.worst_case.waiting import Waiting
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.cni.vpc import PodsByNode
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.rollouts import Begin, resuming, update_for
from bayplan.simulation.rollouts.daemon_set import DaemonSetUpdate
from bayplan.simulation.rollouts.deployment import Recreate, RollingUpdate, surge_and_unavailable
from bayplan.simulation.rollouts.scaling import Scaling
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import POOL_PODS, UNPLACED, AdmittedTemplate, SimPod


class StartingUsage(IpUsage):
    @cached_property
    def short_rows(self) -> list[int]:
        """The nodes that want more addresses than they have."""
        hosts = self.ip_state.hosts.items()
        return [row for row, host in hosts if host.refused or host.pods_without_address]


class AddressPeak(NamedTuple):
    wanted: dict[str, int]
    """By subnet."""
    stranded: int
    """How many more pods than at the start would be on a node without an address."""


class Updates:
    """Sets up the updates of one simulator's workloads, which can share some of the work."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._waiting = Waiting(simulator)
        self._of_the_input: Others | None = None

    @contextmanager
    def change(self, controller: Controller) -> Iterator[RolloutSampler]:
        """The input's own, while the simulator is paused before its updates."""
        simulator = self._simulator
        with simulator.state.branch(SeededChooser(0)):
            # Pods that the same apply creates need not come first, nor land where the plan says.
            arriving = {c: pods for c in simulator.owners.values() if (pods := self._arriving(c))}
            simulator.state.unplace_all(pod for pods in arriving.values() for pod in pods)
            if self._of_the_input is None:
                begins = simulator.updates | dict.fromkeys(arriving, Scaling)
                self._of_the_input = self._with_waiting(begins)
            begin = simulator.updates[controller]
            yield RolloutSampler(simulator, controller, begin, self._of_the_input, is_change=True)

    @contextmanager
    def next(self, controller: Controller) -> Iterator[RolloutSampler]:
        """To a new revision of the same spec."""
        update = update_for(controller)
        assert update is not None
        with self._simulator.state.branch(SeededChooser(0)):
            controller.revise()
            yield self._sampler(controller, update)

    @contextmanager
    def scaling(self, controller: Controller, replicas: int) -> Iterator[RolloutSampler]:
        with self._simulator.state.branch(SeededChooser(0)):
            controller.scale(replicas)
            yield self._sampler(controller, Scaling)

    def _sampler(self, controller: Controller, begin: Begin) -> RolloutSampler:
        self._simulator.remove_terminating(but=[controller])
        others = self._with_waiting({controller: begin})
        return RolloutSampler(self._simulator, controller, begin, others)

    def _with_waiting(self, begins: dict[Controller, Begin]) -> Others:
        """One that is in the middle of an update may in turn free room for another."""
        is_freeing = bool(self._simulator.waiting)
        while is_freeing:
            helped = self._waiting.helped_by([begin(each) for each, begin in begins.items()])
            resumed = {each: resuming(each) for each in helped}
            begins = resumed | begins
            is_freeing = any(begin is not Scaling for begin in resumed.values())
        return Others(begins, {})

    def _arriving(self, controller: Controller) -> list[SimPod]:
        """A pod with a volume is tied to where the plan has put that."""
        workload, bound = controller.workload, self._simulator.state.bound_at_start
        if workload.assumed or workload.template_changed or workload.kind == "CronJob":
            return []
        placed = (pod for pod in controller.pods if pod.row != UNPLACED and pod not in bound)
        return [pod for pod in placed if not (pod.claims or pod.admitted.template.node_name)]


def next_update(
    simulator: Simulator, controller: Controller, *, pending: bool
) -> AbstractContextManager[RolloutSampler]:
    """`pending` means that the simulator has paused before the controller's own change."""
    updates = Updates(simulator)
    return updates.change(controller) if pending else updates.next(controller)


def scaling(
    simulator: Simulator, controller: Controller, replicas: int
) -> AbstractContextManager[RolloutSampler]:
    return Updates(simulator).scaling(controller, replicas)


def ip_usage_of(simulator: Simulator) -> StartingUsage | None:
    ip_state = simulator.state.addresses()
    return None if ip_state is None else StartingUsage(simulator.state.load(), ip_state)


def conclude(
    sampler: RolloutSampler, ip_usage: StartingUsage | None, limits: Limits, *, in_full: bool
) -> tuple[RolloutFigures, list[Finding]]:
    peak = address_peak(sampler, ip_usage, len(sampler.sampled) if in_full else 1)
    event = _in_words(sampler)
    if rivals := sampler.rivals:
        event += f", beside {counted(len(rivals), 'other workload')}"
    if launched := sampler.launched:
        event += f", with {counted(len(launched), 'node')} launched for it"
    figures = figures_of(sampler, event, peak.wanted, with_witness=in_full)
    # The proof is of placement. These two can still keep a placed pod from becoming Ready.
    if figures.finishes == "always" and (peak.stranded or blocking_claim(sampler)):
        figures = replace(figures, finishes="unknown")
    return figures, findings_of(sampler, limits, peak.stranded)


def is_argo(controller: Controller) -> bool:
    return controller.workload.kind == "Rollout"


def argo_not_modelled(workload: Workload) -> Finding:
    # Stored baselines identify this finding by its first sentence, so keep the wording.
    text = f"{_argo_is(workload)}, so its updates are not played."
    return Finding.at(workload.source, "warning", NOT_MODELLED, workload.id, text)


@contextmanager
def argo_update(simulator: Simulator, controller: Controller) -> Iterator[RolloutSampler]:
    """A sampler with only the starting placement, as Argo's strategies are not modelled."""
    with scaling(simulator, controller, controller.wanted) as sampler:
        sampler.not_modelled_because, sampler.worst_case = _argo_is(controller.workload), None
        yield sampler


def address_peak(
    sampler: RolloutSampler, start: StartingUsage | None, most_runs: int
) -> AddressPeak:
    """Pools shrink slowly and addresses cool, so each node is taken at its peak all at once."""
    admitted = sampler.controller.admitted
    if (
        start is None
        or not isinstance(admitted, AdmittedTemplate)
        or POOL_PODS not in admitted.load
    ):
        return AddressPeak({}, 0)
    own = Counter({crowd.row: crowd.old for crowd in sampler.unstarted.crowds})
    nodes, needs = sampler.state.nodes, start.load.needs
    if sampler.launched:
        needs = [*needs, *sampler.state.load().needs[len(needs) :]]
    wanted: Counter[str] = Counter()
    stranded = 0
    for run in sampler.sampled[:most_runs]:
        more = peak_pods_by_row(run)
        more.subtract(own)
        # The other nodes stay as they are, and the subnets' accounts have them already.
        rows = sorted({*more, *start.short_rows, *range(len(start.load.needs), len(needs))})
        before = start.ip_state.of_rows(rows)
        load = PodsByNode(
            [nodes[row] for row in rows],
            [needs[row]._replace(pool_pods=needs[row].pool_pods + more[row]) for row in rows],
        )
        usage = IpUsage(load, before.following(load))
        wanted |= Counter({name: each.use.wanted for name, each in subnet_loads(usage).items()})
        stranded = max(
            stranded, count_without_address(usage.ip_state) - count_without_address(before)
        )
    return AddressPeak(dict(wanted), stranded)


def _in_words(sampler: RolloutSampler) -> str:
    rollout, workload = sampler.unstarted, sampler.controller.workload
    if sampler.not_modelled_because and is_argo(sampler.controller):
        return "the next update"
    if isinstance(rollout, Scaling):
        return f"scaling from {len(sampler.controller.pods):,} to {workload.replicas:,}"
    pods = counted(rollout.wanted_new, "pod")
    what = "the change" if sampler.is_change else "the next update"
    if isinstance(rollout, RollingUpdate):
        surge, unavailable = surge_and_unavailable(workload)
        return f"{what} of {pods}, surge {surge:,} and {unavailable:,} unavailable"
    if isinstance(rollout, DaemonSetUpdate):
        at_once = counted(rollout.at_once, "node")
        return f"{what} of {pods}, {at_once} at a time{' with surge' if rollout.surge else ''}"
    return f"{what} of {pods}, {'all at once' if isinstance(rollout, Recreate) else 'one by one'}"


def _argo_is(workload: Workload) -> str:
    return (
        f"Argo's {workload.strategy.type if workload.strategy else 'own'} strategy is not modelled"
    )
