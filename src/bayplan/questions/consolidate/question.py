"""The `consolidate` command."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.cluster import Cluster
from bayplan.model.errors import UsageError
from bayplan.model.findings import NOT_MODELLED, Finding
from bayplan.model.names import HOSTNAME, NODE_POOL, ZONE, object_id
from bayplan.model.prices import HOURS_A_MONTH
from bayplan.model.replies.consolidate import Consolidation
from bayplan.model.source import NOWHERE
from bayplan.model.wording import counted, listed
from bayplan.questions.blockers import CLAIMS_ASSUMED, NEED_NO_FIX, as_time, held_finding
from bayplan.questions.consolidate.steps import Consolidator, HeldNode
from bayplan.questions.context import PlanContext
from bayplan.questions.cost import cost_of, price_assumptions
from bayplan.questions.pending.reason import why_not_replaced
from bayplan.questions.replies import common_fields, fold_repeats
from bayplan.simulation.autoscaling.karpenter.candidates import latest_time
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.state.pods import UNPLACED

_STEPS = (
    "Each step ends before the next starts, evicted pods are replaced and become Ready, and the "
    "waits for consolidateAfter that they cause pass. Expiry is not simulated."
)


class _Footprint(NamedTuple):
    """Where one workload's replicas run."""

    pods: int
    nodes: set[str]
    zones: set[str | None]


def consolidate(context: PlanContext, at: float | None) -> Consolidation:
    cluster, state = context.cluster, context.state
    pools = {group.node_pool.name for group in cluster.node_groups if group.node_pool}
    if not pools:
        raise UsageError(
            "the input has no NodePool, and only Karpenter consolidates nodes; add the output of "
            "`kubectl get nodepools,ec2nodeclasses,nodeclaims -o json`, or use --live"
        )
    now = latest_time(cluster) if at is None else at
    gaps, assumptions = list(context.gaps()), [_about_the_time(at, now), _STEPS]
    labels = {node.labels[NODE_POOL] for node in cluster.nodes if NODE_POOL in node.labels}
    if missing := sorted(labels - pools):
        text = (
            f"Karpenter may also remove nodes of NodePools that the input lacks: {listed(missing)}."
        )
        gaps.append(Finding.at(NOWHERE, "warning", NOT_MODELLED, "cluster", text, "Add them."))
    gaps += _balanced_pools(cluster)
    with state.branch(SeededChooser(context.seed)):
        consolidator = Consolidator(context, now)
        if consolidator.controller.rules.assumes_claims:
            assumptions.append(CLAIMS_ASSUMED)
        if gone := consolidator.controller.finish_deletions():
            assumptions.append(f"Deletions that are under way finish first: {listed(gone)}.")
        before, footprints = state.nodes, _footprints(context)
        steps = tuple(consolidator.steps())
        held, after = list(consolidator.held_nodes()), state.nodes
        found = list(fold_repeats(_about_workloads(context, footprints)))
    found += _about_held_nodes(held, cluster.prices.price_list.currency)
    if consolidator.is_cut_short or consolidator.unexamined:
        found.append(_about_the_limit(consolidator.unexamined, len(steps)))
    launched = (node for node in after if node.name not in before.row_of)
    assumptions += price_assumptions((*before, *launched), cluster.prices)
    saves = round(sum(step.saves_hourly or 0.0 for step in steps), 6)
    return Consolidation(
        **common_fields(
            state, (*found, *cluster.findings, *gaps), (*assumptions, *context.assumptions())
        ),
        cluster=cluster.name,
        at=None if now is None else as_time(now),
        steps=steps,
        blocked=tuple(each.node for each in held),
        unexamined=tuple(consolidator.unexamined),
        nodes_before=len(before.row_of),
        nodes_after=len(after.row_of),
        cost_before=cost_of(before, cluster.prices),
        cost_after=cost_of(after, cluster.prices),
        saves_hourly=saves,
        saves_monthly=round(saves * HOURS_A_MONTH, 2),
    )


def _balanced_pools(cluster: Cluster) -> Iterator[Finding]:
    for group in cluster.node_groups:
        if group.node_pool and group.node_pool.disruption.balanced:
            yield Finding.at(
                group.source,
                "warning",
                NOT_MODELLED,
                object_id("NodePool", None, group.name),
                "The policy Balanced is not modelled. It is taken as WhenEmptyOrUnderutilized, "
                "so Karpenter may remove fewer nodes.",
                "Read the saving as the most that it can be.",
            )


def _about_the_time(at: float | None, now: float | None) -> str:
    if now is None:
        return (
            "The input shows no time, so every wait is taken to be over, and scheduled budgets to "
            "be at their most permissive. --at gives a time."
        )
    origin = ", the latest that the input shows. --at gives another" if at is None else ""
    return f"The time is {as_time(now)}{origin}."


def _footprints(context: PlanContext) -> dict[Controller, _Footprint]:
    found = {}
    for controller in context.simulator.owners.values():
        if not controller.workload.assumed:
            nodes = [context.state.nodes[p.row] for p in controller.pods if p.row != UNPLACED]
            names, zones = {node.name for node in nodes}, {node.zone for node in nodes}
            found[controller] = _Footprint(len(nodes), names, zones)
    return found


def _about_workloads(
    context: PlanContext, footprints: Mapping[Controller, _Footprint]
) -> Iterator[tuple[str, Finding]]:
    """Each finding with its kind, by which they are folded."""
    for controller, after in _footprints(context).items():
        before, source = footprints[controller], controller.workload.source
        if after.pods < before.pods:
            cause = why_not_replaced(context.simulator, controller).cause
            text = f"Consolidation loses {counted(before.pods - after.pods, 'pod')}. {cause.text}"
            finding = Finding.at(source, "warning", "no-recovery", controller.id, text, cause.fix)
            yield cause.text, finding
        elif after.pods > 1 and (lone := _lone_domain(before, after)):
            where, was, key = lone
            every = "both" if after.pods == 2 else f"all {after.pods}"
            text = f"Consolidation leaves {every} replicas {where}. They are now {was}."
            fix = f"Add a topology spread constraint on {key}, which Karpenter follows."
            yield key, Finding.at(source, "warning", "outage-total", controller.id, text, fix)


def _lone_domain(before: _Footprint, after: _Footprint) -> tuple[str, str, str] | None:
    """Where they end, where they were, and the label to spread over."""
    on_one_node = len(after.nodes) == 1 < len(before.nodes)
    where = f"on one node, {min(after.nodes)}" if on_one_node else ""
    if len(after.zones) == 1 < len(before.zones - {None}) and None not in after.zones:
        where = where or f"in one zone, {next(iter(after.zones))}"
        return where, f"in {len(before.zones - {None})} zones", ZONE
    return (where, f"on {len(before.nodes)} nodes", HOSTNAME) if on_one_node else None


def _about_held_nodes(held: Sequence[HeldNode], currency: str) -> Iterator[Finding]:
    """One for each object that holds a drifted node, or one that could otherwise go."""
    alike: dict[tuple[str, bool, str], list[HeldNode]] = {}
    for each in held:
        if (each.is_drifted or each.could_go) and each.node.check not in NEED_NO_FIX:
            alike.setdefault((each.cause.object, each.is_drifted, each.node.check), []).append(each)
    for (_, is_drifted, _), members in alike.items():
        names = [each.node.node for each in members]
        finding = held_finding(names, members[0].cause, is_drifted=is_drifted)
        if saving := max(each.node.could_save_hourly or 0 for each in members):
            money = f"{saving * HOURS_A_MONTH:,.2f} {currency} a month"
            cost = f"up to {money} for one node" if names[1:] else money
            finding = replace(finding, message=f"{finding.message} That costs {cost}.")
        yield finding


def _about_the_limit(unexamined: Sequence[str], steps: int) -> Finding:
    text = (
        "The simulation of consolidation reached its limit of work. Karpenter may do more after "
        f"these {counted(steps, 'step')}"
    )
    if unexamined:
        nodes = counted(len(unexamined), "node")
        text += f", and nothing was found to hold {nodes}: {listed(unexamined)}"
    fix = "Take the saving as a first part, and run it again once those steps have happened."
    return Finding.at(NOWHERE, "warning", NOT_MODELLED, "cluster", f"{text}.", fix)
