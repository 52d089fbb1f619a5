"""The text reports of `plan` and `explain`: where pods are placed, and why."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from bayplan.model.prices import HOURS_A_MONTH
from bayplan.model.quantity import CPU, MEMORY, PODS, describe_units
from bayplan.model.replies.addresses import SubnetAddresses
from bayplan.model.replies.plan import (
    Explanation,
    LaunchedNode,
    NodeUse,
    NodeVerdict,
    Plan,
    PodPlacement,
    WorkloadPlan,
    ZoneUse,
)
from bayplan.model.wording import counted, listed
from bayplan.reports.text.addresses import write_subnets
from bayplan.reports.text.page import (
    Page,
    Span,
    Styled,
    finding_counts,
    write_answers,
    write_findings,
    write_headline,
)

LAUNCH_COLUMNS = ("Launched for", "Type", "Capacity", "Nodes", "A month", "Zones")
LAUNCH_ALIGNMENT = "<<<>><"
_MOST_PLACES = 4
_FEW_ROWS = 5
"""Shown of a long table whose rows need no action."""
_MOST_LISTED_ONE_BY_ONE = 15
_PLUGIN_TITLES = {
    "TaintToleration": "TAINTS",
    "NodeAffinity": "NODE-AFF",
    "NodeResourcesFit": "FIT",
    "PodTopologySpread": "SPREAD",
    "InterPodAffinity": "POD-AFF",
    "NodeResourcesBalancedAllocation": "BALANCE",
    "ImageLocality": "IMAGES",
}


def write_plan(page: Page, plan: Plan) -> None:
    plan = plan.after_launches()
    write_headline(page, _subject(plan), plan)
    write_answers(page, plan.answers)
    if cost := describe_cost(plan):
        page.gap()
        page.paragraph(cost)
    write_findings(page, plan.findings)
    if plan.nodes and any(answer.question == "fit" for answer in plan.answers):
        _write_launches(page, plan)
        _write_workloads(page, plan.workloads)
        _write_nodes(page, plan)
        _write_zones(page, plan)
    if any(subnet.cidr for subnet in plan.subnets):
        write_subnets(page, [s for s in plan.subnets if page.verbose or _is_used(s)])
    if plan.pods:
        _write_pods(page, plan.pods, plan.workloads)


def write_explanation(page: Page, reply: Explanation) -> None:
    fitting = [node for node in reply.nodes if node.fits]
    verdict = f"fits {len(fitting):,} of {counted(len(reply.nodes), 'node')}"
    set_aside = f"; {finding_counts(reply)}" if reply.waived or reply.known else ""
    page.line(Styled(f"{reply.pod} {verdict}", "bold"), f", judged {reply.moment}{set_aside}")
    page.gap()
    _write_summary(page, reply)
    _write_scores(page, fitting)
    _write_rejections(page, [node for node in reply.nodes if not node.fits])
    # The finding about the pod itself would only say the summary again.
    others = [f for f in reply.findings if f.quote is None or f.quote != reply.message]
    write_findings(page, others)


def describe_cost(plan: Plan) -> str | None:
    """None where no node has a price."""
    if not plan.cost or not plan.cost.hourly:
        return None
    nodes = len({node.name for node in (*plan.nodes, *plan.launches)})
    priced, launched = nodes - plan.cost.unpriced, [n for n in plan.launches if n.hourly]
    some = f"{priced:,} of " if priced < nodes else ""
    kind = "launched node" if len(plan.launches) == nodes else "node"
    text = f"Cost: {_monthly(plan.cost.hourly, plan)} a month for {some}{counted(nodes, kind)}"
    if launched and kind == "node":
        text += f", of which {_monthly_total(launched, plan)} for the {len(launched):,} launched"
    if spot := plan.cost.spot_as_on_demand:
        text += f". {counted(spot, 'spot node is', 'spot nodes are')} priced as on-demand"
    return f"{text}."


def describe_launch(node: NodeUse, plan: Plan) -> str:
    """`m5.large, spot, 70 USD a month`. Empty for one of the input's nodes."""
    if not isinstance(node, LaunchedNode):
        return ""
    price = f"{_monthly(node.hourly, plan)} a month" if node.hourly else None
    return ", ".join(filter(None, (node.instance_type, node.capacity_type, price)))


def launch_rows(plan: Plan) -> list[tuple[str, ...]]:
    """The launched nodes by group, type and capacity type, the most expensive first."""
    alike: defaultdict[tuple[str, str, str], list[LaunchedNode]] = defaultdict(list)
    for node in plan.launches:
        alike[node.group, node.instance_type or "-", node.capacity_type].append(node)
    return [
        (
            *kind,
            f"{len(nodes):,}",
            _monthly_total(nodes, plan),
            _counts(Counter(sorted(node.zone for node in nodes if node.zone))) or "-",
        )
        for kind, nodes in sorted(alike.items(), key=lambda item: -_hourly(item[1]))
    ]


def describe_node_of(pod: PodPlacement) -> str:
    return f"{pod.launched_node} (launched)" if pod.launched_node else pod.node or "Pending"


def _hourly(nodes: Sequence[LaunchedNode]) -> float:
    return sum(node.hourly or 0 for node in nodes)


def _monthly_total(nodes: Sequence[LaunchedNode], plan: Plan) -> str:
    return _monthly(_hourly(nodes), plan) if _hourly(nodes) else "?"


def _monthly(hourly: float, plan: Plan) -> str:
    return f"{hourly * HOURS_A_MONTH:,.0f} {plan.cost.currency if plan.cost else ''}"


def _write_launches(page: Page, plan: Plan) -> None:
    if plan.launches:
        shown, hidden = page.first_rows(launch_rows(plan), lambda _: 0)
        page.gap()
        page.table([title.upper() for title in LAUNCH_COLUMNS], shown, LAUNCH_ALIGNMENT)
        page.more(hidden, "type")


def _is_used(subnet: SubnetAddresses) -> bool:
    return bool(subnet.nodes or subnet.at_maximum.nodes or subnet.in_use or subnet.free == 0)


def _write_pods(page: Page, pods: Sequence[PodPlacement], plans: Sequence[WorkloadPlan]) -> None:
    assumed = {each.name for each in plans if each.assumed and not page.verbose}
    own = [pod for pod in pods if pod.workload not in assumed]
    page.gap()
    rows = [(p.pod, describe_node_of(p), p.zone or "-", p.rack or "-") for p in own]
    page.table(("POD", "NODE", "ZONE", "RACK"), rows, "<<<<")
    page.more(len(pods) - len(own), "add-on pod")


def _subject(plan: Plan) -> str:
    name = plan.cluster or counted(sum(not each.assumed for each in plan.workloads), "workload")
    zones = sum(zone.name is not None for zone in plan.zones)
    nodes = counted(len(plan.nodes), "node") if plan.nodes else "no nodes"
    if len(plan.launches) == len(plan.nodes) > 0:
        nodes = counted(len(plan.nodes), "launched node")
    elif plan.launches:
        nodes += f" ({len(plan.launches):,} launched)"
    return f"{name} on {nodes}" + (f" in {counted(zones, 'zone')}" if zones else "")


def _write_workloads(page: Page, workloads: Sequence[WorkloadPlan]) -> None:
    own = [each for each in workloads if page.verbose or not each.assumed]
    if not own:
        return
    short = sum(each.placed < each.replicas for each in own)
    shown, hidden = page.first_rows(own, _workload_order, max(short, _FEW_ROWS))
    rows = [
        (each.name, _placed(each), _places(each, page.verbose) + _remark(each)) for each in shown
    ]
    page.gap()
    page.table(("WORKLOAD", "PLACED", "WHERE"), rows, "<><")
    page.more(hidden, "workload")


def _workload_order(workload: WorkloadPlan) -> tuple[bool, bool, int]:
    """Those that lack pods, and then the largest. A DaemonSet's row says nothing new."""
    is_whole = workload.placed >= workload.replicas
    return is_whole, workload.name.startswith("daemonset/"), -workload.replicas


def _placed(workload: WorkloadPlan) -> Span:
    style = "red" if workload.placed < workload.replicas else ""
    return Styled(f"{workload.placed}/{workload.replicas}", style)


def _remark(workload: WorkloadPlan) -> str:
    return "; old and new pods both count" if workload.placed > workload.replicas else ""


def _places(workload: WorkloadPlan, verbose: bool) -> str:
    """The nodes while they fit on a line, and then the zones."""
    by_node = _counts(workload.nodes)
    if verbose or (len(workload.nodes) <= _MOST_PLACES and len(by_node) <= 70):
        return by_node
    most = max(workload.nodes.values())
    spread = f"{counted(len(workload.nodes), 'node')}, at most {most} on each"
    few_zones = 0 < len(workload.zones) <= _MOST_PLACES
    return f"{spread}; {_counts(workload.zones)}" if few_zones else spread


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(name if count == 1 else f"{name} ({count})" for name, count in counts.items())


def _write_nodes(page: Page, plan: Plan) -> None:
    shown, hidden = page.first_rows(plan.nodes, lambda node: -_fullness(node), _FEW_ROWS)
    page.gap()
    rows = [(n.name, n.zone or "-", *_use(n), describe_launch(n, plan)) for n in shown]
    launched = "LAUNCHED AS" if any(row[-1] for row in rows) else ""
    page.table(("NODE", "ZONE", "PODS", "CPU", "", "MEMORY", "", launched), rows, "<<>>>>><")
    page.more(hidden, "node")


def _write_zones(page: Page, plan: Plan) -> None:
    zones, nodes = plan.zones, plan.nodes
    if len(nodes) > len(zones) and any(zone.name for zone in zones):
        page.gap()
        rows = [(zone.name or "-", f"{zone.nodes:,}", *_use(zone)) for zone in zones]
        page.table(("ZONE", "NODES", "PODS", "CPU", "", "MEMORY", ""), rows, "<>>>>>>")


def _share(use: NodeUse | ZoneUse, resource: str) -> float:
    return use.requested.get(resource, 0) / max(use.allocatable.get(resource, 0), 1)


def _fullness(node: NodeUse) -> float:
    return max(_share(node, resource) for resource in (CPU, MEMORY, PODS))


def _use(use: NodeUse | ZoneUse) -> list[str]:
    def amounts(resource: str) -> str:
        pair = (use.requested.get(resource, 0), use.allocatable.get(resource, 0))
        return "/".join(describe_units(resource, units) for units in pair)

    cpu, memory = (f"{_share(use, resource):.0%}" for resource in (CPU, MEMORY))
    return [amounts(PODS), amounts(CPU), cpu, amounts(MEMORY), memory]


def _write_summary(page: Page, reply: Explanation) -> None:
    if reply.requests:
        asks = (f"{name} {describe_units(name, units)}" for name, units in reply.requests.items())
        page.paragraph(f"Requests: {', '.join(asks)}")
    if reply.node:
        page.paragraph(f"Node: {reply.node}")
    if reply.cause:
        page.paragraph(reply.cause)
    if reply.message:
        page.paragraph(f"Kubernetes says: {reply.message}", style="dim")
    if reply.preemption:
        victims = listed(reply.preemption.victims)
        page.paragraph(f"It preempts {victims} on {reply.preemption.node}.")
    elif reply.fix:
        page.paragraph(f"Fix: {reply.fix}")


def _marked(node: NodeVerdict) -> str:
    return f"{node.name} (launched)" if node.launched else node.name


def _write_scores(page: Page, nodes: Sequence[NodeVerdict]) -> None:
    if not nodes:
        return
    ranked = sorted(nodes, key=lambda node: -(node.score or 0))
    shown, hidden = page.first_rows(ranked, lambda node: -(node.score or 0))
    plugins = list(ranked[0].scores)
    rows: list[Sequence[Span]] = [
        (
            Styled(_marked(node), "green" if node.score == ranked[0].score else ""),
            Styled("-" if node.score is None else str(node.score), "bold"),
            *(str(node.scores[plugin]) for plugin in plugins),
        )
        for node in shown
    ]
    page.gap()
    header = ("NODE", "SCORE", *(_PLUGIN_TITLES.get(plugin, plugin) for plugin in plugins))
    page.table(header, rows, "<>" + ">" * len(plugins))
    page.more(hidden, "node")


def _write_rejections(page: Page, nodes: Sequence[NodeVerdict]) -> None:
    if not nodes:
        return
    by_reasons: defaultdict[str, list[str]] = defaultdict(list)
    for node in nodes:
        by_reasons[", ".join(node.reasons)].append(_marked(node))
    if page.verbose or len(nodes) <= _MOST_LISTED_ONE_BY_ONE:
        rows = [(name, reasons) for reasons, names in by_reasons.items() for name in names]
    else:
        rows = [(listed(names, most=1), reasons) for reasons, names in by_reasons.items()]
    page.gap()
    page.table(("NODE", "WHY NOT"), rows, "<<")
