"""`capacity TARGET`: how many more replicas can run, on existing and on autoscaled nodes.

The next one is stopped by the scheduler, admission, a lack of addresses or a shared disk.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model import assumptions as standing
from bayplan.model.errors import UsageError
from bayplan.model.network import POD_ENI
from bayplan.model.nodes import Autoscaler, Node, NodeGroup
from bayplan.model.replies.capacity import (
    Autoscaled,
    Capacity,
    GroupGrowth,
    Replicas,
    Stop,
)
from bayplan.model.targets import Target, not_found, reject_if_left_out
from bayplan.model.wording import counted, listed
from bayplan.questions.capacity.filling import fill, placed_by_row, room_for_replicas
from bayplan.questions.capacity.node_pools import (
    next_node,
    templates_like,
)
from bayplan.questions.context import PlanContext
from bayplan.questions.pending.findings import findings_of
from bayplan.questions.pending.reason import why_short
from bayplan.questions.replies import common_fields, placement_of
from bayplan.questions.subnet_usage import count_without_address
from bayplan.simulation.autoscaling.node_groups import ScaleUp, one_of_each
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.cni.aws_node import IpDemand
from bayplan.simulation.cni.vpc import PodsByNode, VpcIpState
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.controllers.replica_set import ReplicaController
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.cluster_state import ClusterState
from bayplan.simulation.state.pods import POOL_PODS, UNPLACED, AdmittedTemplate

_STUCK = "It would be scheduled and stay in ContainerCreating"
_MOST_ON_NEW_NODES = 5_000
"""Where a group has no limit of its own, counting ends once it is past this."""
_StartLimit = tuple[int, Stop]
"""How many of the new pods start, and what stops the one after them."""


class _ReplicaCount(NamedTuple):
    rows: list[int]
    """The node row of each extra replica that runs."""
    schedulable: int
    stop: Stop | None
    """None if the count was cut short."""


class _GroupOffer(NamedTuple):
    group: NodeGroup
    scale_ups: list[ScaleUp]
    """All that its limits allow, or without a limit a node for each zone and rack."""
    per_node: int
    is_limited: bool


class _Growth(NamedTuple):
    gained: Counter[str | None]
    """Replicas beyond its count, by the group of their new node; None for the present nodes."""
    stop: Stop | None
    is_endless: bool = False


def more_replicas(context: PlanContext, target: Target) -> Capacity:
    simulator = context.simulator
    controller = _controller(simulator, target)
    findings = [*context.cluster.findings, *context.gaps()]
    findings += findings_of(context.workloads[controller.id])
    if controller.workload.kind == "Pod":
        controller = ReplicaController(controller.workload, controller.pods, controller.plane)
    context.progress("placing more replicas", 0, 1)
    count = _count_more(simulator, controller, context.seed)
    context.progress("growing the autoscaled groups", 0, 1)
    answer = Replicas(
        name=controller.id,
        replicas=controller.wanted,
        placed=placed_by_row(controller).total(),
        more=len(count.rows),
        schedulable=count.schedulable,
        where=placement_of(Counter(count.rows), context.state.nodes),
        stopped_by=count.stop,
        autoscaled=_with_autoscalers(simulator, controller, context.seed, count),
    )
    assumptions = (
        *context.assumptions(),
        *_replica_assumptions(context, controller, count, answer),
    )
    return Capacity(**common_fields(context.state, findings, assumptions), replicas=answer)


def _controller(simulator: Simulator, target: Target) -> Controller:
    """The target's controller. For a pod, that of its workload."""
    pods = {pod.id: pod.workload for pod in simulator.all_pods()} if target.kind == "pod" else {}
    found = simulator.controller_of.get(pods.get(target.id) or target.id)
    if found and found.workload.kind == "DaemonSet":
        raise UsageError(f"{found.id} runs one pod on each node, so it has no count to raise")
    if found:
        return found
    if target.kind == "service":
        raise UsageError(f"{target.id} has no pods of its own: name a workload")
    if target.id in pods:
        raise UsageError(f"the owner of {target.id} is not in the input: add it, and name that")
    reject_if_left_out(target, simulator.cluster)
    raise not_found(target, [*(each.id for each in simulator.controllers), *pods])


def _replica_assumptions(
    context: PlanContext, controller: Controller, count: _ReplicaCount, answer: Replicas
) -> Iterator[str]:
    yield "The other workloads stay where the plan has them, and no room is kept for an update."
    waiting = [c.id for c in context.simulator.controllers if c.pending and c.id != controller.id]
    if waiting:
        yield f"The Pending pods of {listed(waiting)} take none of the room."
    template = controller.workload.template
    hard_rules = sum(rule.hard for rule in template.spread) + len(template.pod_affinity.required)
    if hard_rules + len(template.pod_anti_affinity.required) > 1:
        yield "Its rules interact, so in another order more or fewer pods may fit."
    if count.stop is None:
        with context.state.journal.trial():
            cycle = controller.next_cycle()
            most = f" The nodes have room for {cycle.room().sum():,} at most." if cycle else ""
        yield f"Counting was cut short, for speed, so more may fit.{most}"
    if network := context.cluster.network:
        yield standing.ADDRESSES
        yield from network.assumptions
    if count.schedulable > len(count.rows):
        yield "Which pod is the first that cannot start follows from one seeded run."
    if answer.autoscaled:
        yield "New nodes can be launched, and go to this workload alone."


def _count_more(
    simulator: Simulator, controller: Controller, seed: int, *, is_grown: bool = False
) -> _ReplicaCount:
    """Counts the extra replicas that run on the existing nodes. The state is unchanged.

    With `is_grown`, the reason for the stop includes why no further node is launched.
    """
    state, admitted = simulator.state, controller.admitted
    refusal = partial(_refusal, simulator, controller, is_grown=is_grown)
    with state.journal.trial():
        addresses = (
            _AddressCheck(state, admitted) if isinstance(admitted, AdmittedTemplate) else None
        )
        with state.branch(SeededChooser(seed)):
            rows, is_full = fill(simulator, controller)
            count = _ReplicaCount(rows, len(rows), refusal() if is_full else None)
            if cut := _shared_disk_limit(state, controller, len(rows)):
                count = count._replace(rows=rows[: cut[0]], stop=cut[1])
            if addresses is None or not addresses.have_run_out():
                return count
        # The scheduler knows nothing of addresses, so its order decides which pod first lacks one.
        with state.branch(SeededChooser(seed)):
            rows, _ = fill(simulator, controller, until=addresses.have_run_out)
            if not addresses.have_run_out():
                return _ReplicaCount(rows, count.schedulable, refusal())
    served, stop = addresses.cut(rows)
    return (
        _ReplicaCount(rows[:served], count.schedulable, stop) if served < len(count.rows) else count
    )


def _with_autoscalers(
    simulator: Simulator, controller: Controller, seed: int, present: _ReplicaCount
) -> Autoscaled | None:
    """All groups grow together, since a spread over zones may need one in each."""
    groups = simulator.node_groups.autoscaled
    offers = [_offer(simulator, controller, group) for group in groups if group.templates]
    if not offers:
        return None
    growth = _Growth(Counter(), present.stop)
    # Autoscalers act only on Pending pods, and so only once the present nodes are full.
    if present.stop and present.stop.by == "scheduler":
        with simulator.state.branch(SeededChooser(seed)):
            _fill_nodes(simulator, controller)
            growth = _grown(simulator, controller, offers, seed)
    gained, stop, is_endless = growth
    grown = tuple(
        GroupGrowth(
            group.name,
            group.autoscaler or "",
            sum(each.nodes for each in scale_ups) if is_limited else None,
            per_node,
            gained[group.name],
        )
        for group, scale_ups, per_node, is_limited in offers
    )
    if is_endless:
        return Autoscaled(None, grown, None)
    return Autoscaled(len(present.rows) + gained.total(), grown, stop)


def _fill_nodes(simulator: Simulator, controller: Controller) -> list[int]:
    """Adds the replicas that fit, and leaves no further one Pending. Gives their rows."""
    wanted, waiting = controller.wanted, set(controller.pending)
    rows = fill(simulator, controller).rows
    simulator.state.remove_all([pod for pod in controller.pending if pod not in waiting])
    controller.scale(max(len(controller.pods), wanted))
    # These pods take their addresses before any new node takes its warm pool.
    simulator.state.addresses()
    return rows


def _refusal(simulator: Simulator, controller: Controller, *, is_grown: bool) -> Stop | None:
    """Why the controller's next pod is not placed, or not admitted."""
    journal, pod = simulator.state.journal, next(iter(controller.pending), None)
    if is_grown and pod and not simulator.scheduler.bypass(pod):
        with journal.trial():
            is_launched, refusals = simulator.provision([pod])
        if not is_launched:
            journal.put(simulator.refusals, pod, refusals[pod])
    reason = why_short(simulator, controller)
    if reason is None:
        return None
    candidates = reason.failure.candidates if reason.failure else ()
    victims = tuple(victim.id for victim in candidates[0].victims) if candidates else ()
    cause = reason.cause
    if reason.forbidden:
        return Stop("admission", cause.text, cause.fix, reason.message)
    return Stop("scheduler", cause.text, cause.fix, reason.message, victims)


class _AddressCheck:
    """Finds when more pods of one template would run out of addresses."""

    def __init__(self, state: ClusterState, admitted: AdmittedTemplate) -> None:
        self._state = state
        self._ip_state, self._load = state.addresses(), state.load()
        self._each = IpDemand(admitted.load.get(POOL_PODS, 0), admitted.load.get(POD_ENI, 0))
        self._lacking = count_without_address(self._ip_state)

    def have_run_out(self) -> bool:
        """Whether the current state has more pods without an address than the start had."""
        return self._ip_state is not None and self._is_short(self._after(self._state.load()))

    def cut(self, rows: Sequence[int]) -> _StartLimit:
        """Finds the first pod without an address, for pods placed on these rows in order."""
        count = bisect_left(
            range(len(rows)), True, key=lambda last: self._is_short(self._with(rows[: last + 1]))
        )
        return count, self._stop(self._with(rows[: count + 1]), rows[count])

    def _is_short(self, ip_state: VpcIpState) -> bool:
        return count_without_address(ip_state) > self._lacking

    def _after(self, load: PodsByNode) -> VpcIpState:
        assert self._ip_state is not None
        return self._ip_state.following(load).after_cooldown()

    def _with(self, rows: Sequence[int]) -> VpcIpState:
        needs, (pool, branch) = list(self._load.needs), self._each
        for row, count in Counter(rows).items():
            need = needs[row]
            needs[row] = IpDemand(need.pool_pods + pool * count, need.branch_pods + branch * count)
        return self._after(PodsByNode(self._load.nodes, needs))

    def _stop(self, ip_state: VpcIpState, last_row: int) -> Stop:
        """The last pod's node may have taken the addresses that another node's pod then lacks."""
        short = [row for row, host in ip_state.hosts.items() if host.pods_without_address]
        row = last_row if last_row in short else short[0]
        host, node = ip_state.hosts[row], self._load.nodes[row].name
        if ip_state.is_starved(host):
            subnets = listed(sorted(host.rules.new_eni_subnets or host.subnets))
            what = "free /28 prefix" if host.rules.prefixes else "address"
            fix = "Shrink the warm pools or use a larger subnet; see `bayplan ips --tune`."
            return Stop("addresses", f"{_STUCK}: subnet {subnets} has no {what} for {node}.", fix)
        served = counted(host.pool.pods + host.pool.branch_pods, "pod")
        cause = f"{_STUCK}: the CNI can give addresses to only {served} on {node}."
        return Stop("addresses", cause, "`bayplan ips` says what limits the node.")


def _shared_disk_limit(
    state: ClusterState, controller: Controller, count: int
) -> _StartLimit | None:
    """Finds the first of `count` new pods that lands away from their ReadWriteOnce disk."""
    namespace = controller.workload.namespace
    rows = [pod.row for pod in controller.pods if pod.row != UNPLACED]
    for name in controller.workload.template.claims if count else ():
        claim = state.volumes.claims.get((namespace, name))
        away = next((n for n, row in enumerate(rows[-count:]) if row != rows[0]), None)
        if state.volumes.attaches_to_one_node(claim) and away is not None:
            cause = (
                f"{_STUCK}: claim {name} is ReadWriteOnce, its disk is on "
                f"{state.nodes[rows[0]].name}, and the scheduler picks another node."
            )
            fix = "Give each pod its own volume with a StatefulSet, or use ReadWriteMany."
            return away, Stop("volume", cause, fix)
    return None


def _offer(simulator: Simulator, controller: Controller, group: NodeGroup) -> _GroupOffer:
    """What is left of a NodePool's limits goes to ever smaller types, so it is asked again."""
    node_groups, scale_ups, per_node = simulator.node_groups, [], 0
    is_limited = node_groups.room(group) is not None
    with simulator.state.journal.trial():
        while suited := _suited_templates(simulator, controller, group):
            templates = list(suited)
            room = node_groups.room(group, templates)
            is_limited, per_node = room is not None, max(per_node, *suited.values())
            count = len({(t.zone, t.rack) for t in templates}) if room is None else max(room, 0)
            scale_ups.append(ScaleUp(group, count, templates))
            if not (group.node_pool and room and node_groups.launch(scale_ups[-1:])):
                break
    return _GroupOffer(group, scale_ups, per_node, is_limited)


def _suited_templates(
    simulator: Simulator, controller: Controller, group: NodeGroup
) -> dict[Node, int]:
    """The templates of the group's next nodes, to how many of the pods each has room for."""
    if not isinstance(controller.admitted, AdmittedTemplate):
        return {}
    cutoff = simulator.cluster.cluster_autoscaler.priority_cutoff
    if group.autoscaler == Autoscaler.CLUSTER_AUTOSCALER and controller.admitted.priority < cutoff:
        return {}
    if group.node_pool:
        node = next_node(simulator, group, controller.admitted, controller.id)
        group = replace(group, templates=templates_like(group, [node] if node else []))
    with simulator.node_groups.preview(one_of_each([group])) as rows:
        simulator.start_daemons()
        cycle = controller.next_cycle()
        room = room_for_replicas(cycle)[rows.start :].tolist() if cycle else [0] * len(rows)
    suited = {each: n for each, n in zip(group.templates, room, strict=True) if n}
    if group.autoscaler == Autoscaler.KARPENTER and suited:
        best = max(suited, key=suited.__getitem__)
        return {each: n for each, n in suited.items() if each.capacity == best.capacity}
    return suited


def _grown(
    simulator: Simulator, controller: Controller, offers: list[_GroupOffer], seed: int
) -> _Growth:
    """Groups with a limit go to it at once. The others grow in steps, until something ends that."""
    state, first = simulator.state, len(simulator.state.nodes)
    sample = [each for offer in offers if not offer.is_limited for each in offer.scale_ups]
    requests = [each for offer in offers for each in offer.scale_ups]
    gained, samples = Counter[str | None](), 1

    def by_group(rows: list[int]) -> Counter[str | None]:
        return Counter(state.nodes[row].group if row >= first else None for row in rows)

    while True:
        simulator.node_groups.launch(requests)
        simulator.sync_until_stable([controller], preempt=False)
        rows, _, stop = _count_more(simulator, controller, seed, is_grown=True)
        if not (sample and rows and stop and stop.by == "scheduler"):
            return _Growth(gained + by_group(rows), stop)
        if samples > 1 and not _could_run_out(state, controller):
            return _Growth(gained, None, is_endless=True)
        if samples > 1 and gained.total() + len(rows) > _MOST_ON_NEW_NODES:
            return _Growth(gained + by_group(rows), None)
        gained += by_group(_fill_nodes(simulator, controller))
        # Steps are small, as nodes that start together take their warm pools before any pod runs.
        step = max(samples // 4, 1)
        requests, samples = (
            [each._replace(nodes=each.nodes * step) for each in sample],
            samples + step,
        )


def _could_run_out(state: ClusterState, controller: Controller) -> bool:
    """Of quota or of addresses, however many nodes there are."""
    admitted, network = controller.admitted, state.cluster.network
    has_quota = isinstance(admitted, AdmittedTemplate) and state.quotas.for_pod(admitted.template)
    return bool(has_quota or (network and any(subnet.size for subnet in network.subnets)))
