"""For `node-overload`: compares the present state with reserving, spreading and slots."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from bayplan.model.cluster import Cluster
from bayplan.model.names import HOSTNAME
from bayplan.model.nodes import Node, NodeGroup
from bayplan.model.quantity import CPU, MEMORY, MI, describe_units
from bayplan.model.replies.density import Cure, DensityComparison
from bayplan.model.wording import counted
from bayplan.questions.context import PlanContext
from bayplan.questions.limits import Limits
from bayplan.remedies.candidate import Candidate, FixTarget
from bayplan.remedies.density.scenario import (
    NodeRoom,
    PresentState,
    Scenario,
    ScenarioOptions,
    allowed_on,
    capacity_of,
    less_allocatable,
    limit_shares,
    peak_of,
    room_for,
    summarize,
    with_hostname_spread,
    with_reserved,
)
from bayplan.remedies.density.slots import (
    SlotProposal,
    container_for,
    has_slots,
    propose_slots,
    sizes_of,
)
from bayplan.remedies.density.steps import slot_edits, steps_for
from bayplan.simulation.rollouts import UPDATES

SAMPLED_PLACEMENTS = 3_000
"""The most pod placements that are sampled for each scenario."""

_FLAG_UNITS = {MEMORY: (MI, "Mi"), CPU: (1, "m")}


def compare(
    cluster: Cluster, workload_id: str, *, limits: Limits, seed: int, runs: int
) -> DensityComparison | None:
    """None unless it is a Deployment or StatefulSet whose update can take a node past a limit."""
    current = _present_state(cluster, ScenarioOptions(workload_id, limits, seed, runs))
    if current is None:
        return None
    present, slots, container = current.scenario, propose_slots(current), container_for(current)
    workload = present.controller.workload
    cures = (
        summarize("present", [], present, current),
        _by_reserving(current),
        _by_spreading(current),
        summarize(
            "slots", [f"Have each pod request one {slots.resource}."], slots.scenario, current
        ),
    )
    return DensityComparison(
        workload=workload_id,
        replicas=workload.replicas,
        resource=current.resource,
        limit=limit_shares(limits)[current.resource],
        runs=present.options.runs,
        cures=cures,
        slot_resource=slots.resource,
        advertised=slots.works and not slots.rules,
        container=container,
        sizes=sizes_of(slots.headroom, slots.counts, current.resource),
        strategy=slots.strategy if slots.works else None,
        no_slots_because=None if slots.works else _why_slots_fail(slots),
        steps=tuple(steps_for(slots, workload, container)) if slots.works else (),
        caveats=tuple(_caveats(slots, cures[-1], current)) if slots.works else (),
    )


@lru_cache(maxsize=1)
def comparison_of(context: PlanContext, workload: str) -> DensityComparison | None:
    """Launched nodes count as present, so that every column starts from the same nodes."""
    launched = (context.state.nodes[each.row] for each in context.simulator.launches)
    cluster = replace(context.cluster, nodes=(*context.cluster.nodes, *launched))
    return compare(cluster, workload, limits=context.limits, seed=context.seed, runs=context.runs)


def request_slots(target: FixTarget) -> Iterator[Candidate]:
    """Only once the nodes advertise the resource: before that, new pods would stay Pending."""
    workload = target.workload if has_slots(target.cluster) else None
    comparison = comparison_of(target.context, workload.id) if workload else None
    if workload is None or comparison is None or not comparison.advertised:
        return
    edits = slot_edits(comparison, workload, target.value_at(workload.source, workload.id) or {})
    most = next(cure.most_replicas for cure in comparison.cures if cure.name == "slots")
    cost = f"These nodes hold at most {most:,} of its pods, and a new node none until it has slots."
    if strategy := comparison.strategy:
        serving = comparison.replicas - strategy.max_unavailable
        cost += f" {serving:,} of {comparison.replicas:,} pods serve during an update."
    if edits:
        yield Candidate(f"one {comparison.slot_resource} for each pod", edits, cost)


def _present_state(cluster: Cluster, options: ScenarioOptions) -> PresentState | None:
    workload = next((each for each in cluster.workloads if each.id == options.workload), None)
    # A DaemonSet has one pod to a node whatever is done.
    if workload is None or workload.strategy is None or workload.kind == "DaemonSet":
        return None
    if (workload.kind, workload.strategy.type) not in UPDATES or not workload.replicas:
        return None
    runs = min(options.runs, max(SAMPLED_PLACEMENTS // workload.replicas, 1))
    present = Scenario(cluster, options._replace(runs=runs), as_given=True)
    headroom = room_for(present.simulator, present.controller, options.limits)
    if present.figures is None or headroom is None or not headroom.rooms:
        return None
    for resource, share in limit_shares(options.limits).items():
        worst = peak_of(present.figures, resource).worst or 0
        if resource in headroom.requests and worst > share:
            return PresentState(present, headroom, resource)
    return None


def _by_spreading(current: PresentState) -> Cure:
    """A tainted node would count as a domain with no pods, and hold all the others at one."""
    present = current.scenario
    tainted = any(node.taints for node in present.cluster.nodes)
    changed = with_hostname_spread(
        present.cluster, present.controller.workload, honor_taints=tainted
    )
    policy = ", nodeTaintsPolicy: Honor" if tainted else ""
    change = f"Spread by {HOSTNAME} with maxSkew: 1, whenUnsatisfiable: DoNotSchedule{policy}."
    return summarize("spread", [change], Scenario(changed, present.options), current)


def _why_slots_fail(slots: SlotProposal) -> str:
    scenario, counts = slots.scenario, slots.counts.values()
    total, replicas = sum(counts), scenario.controller.wanted
    opening = "No number of slots both holds the limit and fits the workload"
    if total >= replicas:
        why = scenario.blocked_by or "Other pods take a node past the limit."
        return f"{opening}, with {total:,} slots for {counted(replicas, 'pod')}. {why}"
    text = f"{opening}: the nodes hold {total:,} of its {counted(replicas, 'pod')} under the limit."
    if not max(counts):
        return f"{text} Use larger nodes, request less, or raise the limit."
    nodes = counted(-(-(replicas - total) // max(counts)), "node")
    return f"{text} Add {nodes} with room for {max(counts):,}, run fewer pods, or raise the limit."


def _caveats(slots: SlotProposal, cure: Cure, current: PresentState) -> Iterator[str]:
    cluster, workload = current.scenario.cluster, current.scenario.controller.workload
    if slots.resource not in current.headroom.requests:
        reaching = f" ({cure.first_update_peak:.0%} at worst)" if cure.first_update_peak else ""
        yield (
            "Pods that run already hold no slot, so slots do not cap the one update that replaces "
            f"them{reaching}. They cap every update after it."
        )
    if _has_neighbours(slots):
        yield "Slots cap only this workload. They suffice while other pods request no more."
    total = sum(slots.counts.values())
    if (left := total - max(slots.counts.values())) < workload.replicas:
        pods = counted(workload.replicas, "pod")
        yield f"With a node lost or drained, as few as {left:,} slots are left for its {pods}."
    for hpa in cluster.hpas:
        if hpa.target == workload.id and hpa.max_replicas > total:
            yield f"Its autoscaler allows {hpa.max_replicas:,} pods, and there are {total:,} slots."
    yield (
        "A new or rebuilt node has no slots and takes none of these pods until it is patched, "
        "which `bayplan controller` does."
    )
    if any(group.autoscaler for group in cluster.node_groups):
        yield "An autoscaler adds no node for these pods unless it knows that new nodes get slots."


def _has_neighbours(slots: SlotProposal) -> bool:
    """Whether other workloads run, apart from DaemonSets, whose load does not move."""
    own = slots.scenario.controller.id
    owners = {pod.workload or "" for pod in slots.scenario.simulator.all_pods()}
    return any(owner != own and not owner.startswith("daemonset/") for owner in owners)


def _by_reserving(current: PresentState) -> Cure:
    """kubelet reserves the capacity above the limit, which takes it from every workload."""
    present, rooms = current.scenario, current.headroom.rooms
    shares = limit_shares(present.options.limits)
    more = {room.node.name: _above_the_limit(room.node, shares) for room in rooms}
    growing = {room.node.group for room in rooms}
    changed = with_reserved(present.cluster, present.controller.workload, more)
    changed = replace(
        changed,
        node_groups=tuple(
            _reserving(group, shares) if group.autoscaler and group.name in growing else group
            for group in changed.node_groups
        ),
    )
    flags = Counter(
        _describe_reservation(room, more[room.node.name], current.resource)
        for room in rooms
        if more[room.node.name]
    )
    changes = [f"On {counted(count, 'node')} {words}." for words, count in flags.items()]
    cure = summarize("reserve", changes, Scenario(changed, present.options), current)
    return replace(cure, withheld=sum(each.get(current.resource, 0) for each in more.values()))


def _reserving(group: NodeGroup, shares: dict[str, float]) -> NodeGroup:
    """The nodes that its autoscaler launches have the same kubelet settings."""
    templates = (less_allocatable(each, _above_the_limit(each, shares)) for each in group.templates)
    return replace(group, templates=tuple(templates))


def _above_the_limit(node: Node, shares: dict[str, float]) -> dict[str, int]:
    """Rounded up to what the flag is written in."""
    more = {}
    for name, share in shares.items():
        allocatable, step = node.allocatable.get(name, 0), _FLAG_UNITS[name][0]
        if (excess := allocatable - allowed_on(node, name, share)) > 0:
            more[name] = min(-(-excess // step) * step, allocatable)
    return more


def _describe_reservation(room: NodeRoom, more: dict[str, int], resource: str) -> str:
    """A Node shows how much is kept back, but not under which flag, so the flag is an increase."""
    node = room.node
    amounts = ",".join(
        f"{name}={n // _FLAG_UNITS[name][0]}{_FLAG_UNITS[name][1]}" for name, n in more.items()
    )
    size = describe_units(resource, capacity_of(node, resource))
    unit = " CPUs" if resource == CPU else ""
    words = f"of {size}{unit}, give kubelet --system-reserved={amounts}"
    if any(node.allocatable[name] < capacity_of(node, name) for name in more):
        words += ", plus whatever that flag has now"
    return words
