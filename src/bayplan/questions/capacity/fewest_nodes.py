"""`capacity` without a target: the fewest nodes for everything."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, count

from msgspec.structs import replace

from bayplan.model.cluster import Cluster
from bayplan.model.errors import UsageError
from bayplan.model.findings import NOT_MODELLED, Finding, Severity
from bayplan.model.nodes import Autoscaler, Node
from bayplan.model.prices import HOURS_A_MONTH, Prices
from bayplan.model.quantity import CPU, MEMORY
from bayplan.model.replies.capacity import Capacity, GroupSize, Nodes
from bayplan.model.source import NOWHERE
from bayplan.model.targets import no_nodes, no_racks
from bayplan.model.wording import counted, listed
from bayplan.questions.capacity.instance_types import Retype, TypeSearch
from bayplan.questions.capacity.lower_bound import GroupFeasibility, MinimumNodes, NodeLowerBound
from bayplan.questions.capacity.node_pools import LaunchedNodes, is_current, launched_nodes, type_of
from bayplan.questions.capacity.resizing import (
    UNOWNED,
    ResizableCluster,
    ResizableGroup,
    SizingGoal,
    resizable_groups,
    size_in_words,
)
from bayplan.questions.capacity.search import SizeSearch, SizingAttempt, SizingRunner
from bayplan.questions.context import Progress, engine_assumptions
from bayplan.questions.cost import cost_of, price_assumptions
from bayplan.questions.limits import Budget
from bayplan.questions.pending.findings import refusal_code
from bayplan.questions.pending.reason import PendingReason, why_not_replaced, why_pending, why_short
from bayplan.questions.replies import common_fields, fold_repeats
from bayplan.simulation.state.pods import UNPLACED

PLACEMENTS = 3_000_000
_KARPENTER_AWS = "karpenter.k8s.aws"
"""The provider of a Karpenter that runs in the cluster. That of Auto Mode runs outside."""


def fewest_nodes(
    cluster: Cluster, goal: SizingGoal, seed: int, runs: int, progress: Progress, retype: Retype
) -> Capacity:
    """It also looks for a cheaper instance type for each group."""
    resizable = ResizableCluster(cluster, seed)
    launched = launched_nodes(cluster, seed, for_headroom=goal != SizingGoal())
    groups = resizable_groups(resizable, launched)
    if not groups and cluster.lacks_nodes:
        raise no_nodes("size")
    if not groups:
        raise UsageError("the input has no node, and none is launched; `bayplan plan` says why")
    feasibility = GroupFeasibility(resizable, groups)
    _reject_impossible_goal(goal, feasibility, groups)
    runner, numbers = SizingRunner(resizable, groups, goal, Budget(PLACEMENTS), runs), count(1)
    search = SizeSearch(
        runner, feasibility, lambda: progress(f"placing every pod, try {next(numbers)}", 0, 1)
    )
    largest = search.grow()
    # A target that more nodes do not reach is no condition, and so proves nothing.
    reached = goal._replace(use=None) if any(largest.excess) else goal
    may_grow = largest.sizes != tuple(len(group.members) for group in groups)
    lower_bound = NodeLowerBound(feasibility, groups, reached, may_grow=may_grow)
    bound = lower_bound.bound(largest.missing, largest.after_loss)
    chosen = search.shrink(largest, bound)
    with runner.on(chosen.setup):
        assumed, nodes = list(engine_assumptions(resizable.simulator)), runner.nodes_by_group()
        types = TypeSearch(runner, feasibility, chosen, retype)
        findings = [*cluster.findings, *_unresolved_findings(runner, chosen, launched)]
    progress("trying other instance types", 0, 1)
    sizes = [
        replace(size, cheaper=types.cheapest(index, nodes[index]))
        for index, size in enumerate(_sizes(runner, launched, nodes, chosen, bound))
    ]
    assumed += _type_assumptions(types, sizes)
    assumed += _no_node_for_karpenter(groups, sizes)
    present, needed = [*cluster.nodes, *launched.planned], list(chain(*nodes))
    either = {node.name: node for node in (*present, *needed)}.values()
    answer = Nodes(
        now=len(present),
        launched=len(launched.planned),
        needed=sum(chosen.sizes),
        # Running pods are facts, and may sit where the rules would no longer put them.
        lower_bound=min(bound.total, sum(chosen.sizes)),
        fewest=sum(chosen.sizes) == bound.total,
        pods=runner.pods,
        unplaceable=chosen.missing.total(),
        unrecovered=(chosen.after_loss - chosen.missing).total(),
        afresh=chosen.setup.afresh,
        runs=len(runner.seeds),
        target_use=goal.use,
        survive=goal.survive,
        searched_out=search.searched_out,
        groups=tuple(sizes),
        monthly_now=_monthly(present, cluster.prices),
        monthly_needed=_monthly(needed, cluster.prices),
        unpriced=cost_of(either, cluster.prices).unpriced,
        currency=cluster.prices.price_list.currency,
    )
    assumed += _sizing_assumptions(runner, answer, chosen, needed)
    if by_hand := [owner for owner in launched.refused if owner not in chosen.missing]:
        assumed.append(
            f"The nodes for {listed(by_hand)} are added by hand, since no autoscaler would launch "
            "them. `bayplan plan` says why."
        )
    assumed += price_assumptions(either, cluster.prices)
    return Capacity(
        **common_fields(resizable.state, findings, (*cluster.assumptions, *assumed)), nodes=answer
    )


def _reject_impossible_goal(
    goal: SizingGoal, feasibility: GroupFeasibility, groups: list[ResizableGroup]
) -> None:
    if goal.survive == "rack" and not any(node.rack for node in feasibility.nodes):
        raise no_racks()
    if goal.survive and len(set(map(goal.domain_of, feasibility.nodes))) < 2:
        raise UsageError(f"the nodes are all in one {goal.survive}, so no number survives its loss")
    used = {index for each in feasibility.demands for index in each.groups}
    for index, name in ((index, name) for index in sorted(used) for name in (CPU, MEMORY)):
        own = feasibility.group_of == index
        share = (
            feasibility.taken[name][own] / feasibility.allocatable[name][own].clip(min=1)
        ).min()
        if goal.use is not None and share >= goal.use:
            raise UsageError(
                f"daemons alone request {share:.0%} of the {name} of a node of "
                f"{groups[index].name}, so no number of them is at {goal.use:.0%}"
            )


def _sizes(
    runner: SizingRunner,
    launched: LaunchedNodes,
    by_group: list[list[Node]],
    chosen: SizingAttempt,
    bound: MinimumNodes,
) -> Iterator[GroupSize]:
    groups, prices = runner.groups, runner.resizable.simulator.cluster.prices
    for group, nodes, least, use in zip(groups, by_group, bound.by_group, chosen.use, strict=True):
        size = len(nodes)
        nodes = [*group.members[:size], *nodes[len(group.members) :]]
        zones = Counter(node.zone or "" for node in nodes)
        typical = nodes or group.members or group.unusable or group.node_group.templates[:1]
        added = [node for node in launched.planned if node.group == group.name]
        present = [*group.members, *group.unusable, *added]
        outdated = (name for name in map(type_of, added) if not is_current(name))
        instead = outdated if group.node_group.node_pool else ()
        yield GroupSize(
            name=group.name,
            size=listed(dict.fromkeys(map(size_in_words, typical)), 2),
            now=len(present),
            needed=size,
            lower_bound=min(least, size),
            max_count=group.most,
            zones={zone: zones[zone] for zone in sorted(zones) if zone},
            cpu=round(use[0], 4),
            memory=round(use[1], 4),
            spare=tuple(node.name for node in (*group.unusable, *group.members[size:])),
            monthly_now=_monthly(present, prices),
            monthly_needed=_monthly(nodes, prices),
            karpenter_picks=tuple(sorted({*instead} - {*map(type_of, typical)})),
        )


def _monthly(nodes: Sequence[Node], prices: Prices) -> float | None:
    cost = cost_of(nodes, prices)
    return None if cost.unpriced and not cost.hourly else round(cost.hourly * HOURS_A_MONTH, 2)


def _type_assumptions(types: TypeSearch, sizes: Sequence[GroupSize]) -> Iterator[str]:
    if any(each.cheaper for each in sizes):
        yield (
            "A cheaper type was checked with the other groups as in the table, and with what its "
            "own group reserves beyond EKS's defaults. CPUs of all types count as equally fast."
        )
    if types.searched_out:
        yield "The search for cheaper instance types ran out of budget, so it may have missed one."


def _sizing_assumptions(
    runner: SizingRunner, answer: Nodes, chosen: SizingAttempt, nodes: list[Node]
) -> Iterator[str]:
    resizable, groups = runner.resizable, runner.groups
    cluster = resizable.simulator.cluster
    yield (
        f"Pods are placed in the order of a plan, in {counted(answer.runs, 'seeded run')}. "
        "No room is kept for updates"
        f"{', or for HPAs to scale out' if cluster.hpas else ''}."
    )
    if resizable.original_rows and not answer.afresh and any(g.spare for g in answer.groups):
        yield "Nodes that are not needed are drained in turn, those with the largest pods first."
    named = {group.name for group in cluster.node_groups}
    if inferred := [group.name for group in groups if group.name not in named]:
        yield f"Nodes that are in no group are grouped by size and labels: {listed(inferred)}."
    if not answer.launched and all(g.needed <= g.now for g in answer.groups) and len(groups) > 1:
        yield "Existing nodes are enough, so neither the answer nor the lower bound adds any."
    if staying := [node.name for group in groups for node in group.members[: group.floor]]:
        yield f"Nodes of the control plane, or with pods that cannot move, stay: {listed(staying)}."
    if unusable := [node.name for group in groups for node in group.unusable]:
        yield f"Nodes that are cordoned or not Ready are not counted on: {listed(unusable)}."
    if resizable.node_bound:
        pods = counted(len(resizable.node_bound), "pod")
        yield f"New nodes lack static pods and unlisted DaemonSets, which have {pods} here."
    if sized := [
        group.name for group in groups if group.node_group.autoscaler == Autoscaler.KARPENTER
    ]:
        yield f"Karpenter picks sizes itself. Here {listed(sized)} keeps to those in the table."
    yield from _loss_assumptions(runner.goal, nodes)
    if above := [group.name for group, excess in zip(groups, chosen.excess, strict=True) if excess]:
        yield f"More nodes do not bring {listed(above)} down to the target, so it stays above."
    if answer.searched_out:
        yield "The search ran out of budget, so fewer nodes, down to the bound, may be enough."
    if cluster.network:
        yield from cluster.network.assumptions


def _loss_assumptions(goal: SizingGoal, nodes: list[Node]) -> Iterator[str]:
    if goal.survive is None:
        return
    yield (
        f"A lost {goal.survive}'s pods are placed once its Nodes are deleted, and no node is "
        "added. `bayplan outage` shows what happens before that."
    )
    if unknown := sum(goal.domain_of(node).endswith("unknown") for node in nodes):
        sharing = "one in each zone" if goal.survive == "rack" else "one"
        which = counted(unknown, "node")
        yield f"The {goal.survive} of {which} is unknown. Such nodes share {sharing}."


def _unresolved_findings(
    runner: SizingRunner, chosen: SizingAttempt, launched: LaunchedNodes
) -> list[Finding]:
    """While the pods are placed as in `chosen`."""
    resizable = runner.resizable
    found = [
        _unplaceable(resizable, owner, count, launched.refused.get(owner))
        for owner, count in chosen.missing.items()
    ]
    lost, rows = chosen.after_loss - chosen.missing, runner.losses()
    unrecovered: list[tuple[str, Finding]] = []
    for domain in dict.fromkeys(chosen.worst_loss[owner] for owner in lost):
        with resizable.state.journal.trial():
            resizable.lose(rows[domain])
            for owner in (each for each in lost if chosen.worst_loss[each] == domain):
                where = f"{runner.goal.survive} {domain}"
                unrecovered += _unrecovered(resizable, owner, lost[owner], where)
    return [*filter(None, found), *fold_repeats(unrecovered), *_address_findings(runner, chosen)]


def _no_node_for_karpenter(
    groups: Sequence[ResizableGroup], sizes: Sequence[GroupSize]
) -> Iterator[str]:
    """Its own pods are seldom in the input, so the nodes that they run on look unused."""
    pools = [pool for group in groups if (pool := group.node_group.node_pool)]
    pairs = zip(groups, sizes, strict=True)
    others = [size for group, size in pairs if size.now and not group.node_group.node_pool]
    is_self_run = any(pool.provider == _KARPENTER_AWS for pool in pools)
    if is_self_run and others and not any(size.needed for size in others):
        yield (
            f"No pod in the input needs {listed(size.name for size in others)}, but Karpenter "
            "itself must run on a node that it does not manage: keep those that it runs on."
        )


def _address_findings(runner: SizingRunner, chosen: SizingAttempt) -> Iterator[Finding]:
    network, survive = runner.resizable.simulator.cluster.network, runner.goal.survive
    when = f", at worst after a lost {survive}" if survive else ""
    if pods := chosen.beyond_pools + int(chosen.starved):
        why = "No node is added for a full subnet" if chosen.starved else "More nodes do not help"
        text = f"On these nodes {counted(pods, 'pod')} would get no address{when}. {why}."
        fix = "See `bayplan ips --tune` for the pools and subnets."
        yield Finding.at(NOWHERE, "error", "no-address", "cluster", text, fix)
    for subnet in network.subnets if network else ():
        if short := chosen.refused[subnet.name]:
            text = (
                f"These nodes want {counted(short, 'address', 'addresses')} more than it can "
                f"give{when}. Their pools stay short, so pods may get no address."
            )
            fix = "Keep fewer addresses warm (see `bayplan ips --tune`), or use a larger subnet."
            finding = Finding.at(subnet.source, "warning", "subnet-exhausted", subnet.id, text, fix)
            yield finding.sized(short)


def _unplaceable(
    resizable: ResizableCluster, owner: str, count: int, refused: PendingReason | None
) -> Finding | None:
    opening = f"More nodes do not place {counted(count, 'pod')}."
    if owner == UNOWNED:
        return _unowned_finding(resizable, "error", "pending", opening)
    controller = resizable.simulator.owners[owner]
    workload, reason = controller.workload, refused or why_short(resizable.simulator, controller)
    if workload.assumed or reason is None:
        return None
    cause = reason.cause
    if reason.is_unmodelled:
        text = f"{counted(count, 'pod')} not counted. {cause.text}"
        return Finding.at(workload.source, "warning", NOT_MODELLED, owner, text, cause.fix)
    code = refusal_code(reason.forbidden) if reason.forbidden else "pending"
    text = f"{opening} {cause.text}"
    return Finding.at(workload.source, "error", code, owner, text, cause.fix, reason.message)


def _unrecovered(
    resizable: ResizableCluster, owner: str, count: int, domain: str
) -> Iterator[tuple[str, Finding]]:
    """With its cause, by which findings are folded."""
    opening = f"Losing {domain} leaves {counted(count, 'pod')} down, and more nodes do not help."
    if owner == UNOWNED:
        yield owner, _unowned_finding(resizable, "warning", "no-recovery", opening)
    elif not (controller := resizable.simulator.owners[owner]).workload.assumed:
        cause = why_not_replaced(resizable.simulator, controller).cause
        text, source = f"{opening} {cause.text}", controller.workload.source
        yield cause.text, Finding.at(source, "warning", "no-recovery", owner, text, cause.fix)


def _unowned_finding(
    resizable: ResizableCluster, severity: Severity, code: str, opening: str
) -> Finding:
    pod = next(each for each in resizable.unowned if each.row == UNPLACED)
    cause = why_pending(resizable.simulator, pod).cause
    text = f"{opening} They are {UNOWNED}, such as this one. {cause.text}"
    return Finding.at(NOWHERE, severity, code, pod.id, text, cause.fix)
