"""The text report of `route`."""

from collections import Counter
from collections.abc import Sequence

from bayplan.model.replies.route import Client, EndpointShare, ModernForm, Moment, Route
from bayplan.model.replies.traffic import NO_ZONE, ServiceTraffic
from bayplan.model.wording import counted, listed
from bayplan.reports.text.page import (
    Page,
    Span,
    Styled,
    write_findings,
    write_headline,
)

_MOST_NAMED = 3


def write_route(page: Page, reply: Route) -> None:
    port = f" port {reply.port}" if reply.port else ""
    write_headline(page, f"{reply.name}{port}, called from {reply.calls_from}", reply)
    page.gap()
    if reply.traffic.statement:
        page.paragraph(reply.traffic.statement)
    else:
        page.table((), _overview(reply), "<<")
    write_findings(page, reply.findings)
    if not reply.traffic.statement:
        _write_clients(page, reply.clients)
    if page.verbose and reply.load:
        page.gap()
        rows = [(e.pod, e.node or "-", e.zone or "-", f"{e.share:.1%}") for e in reply.load]
        page.table(("POD", "NODE", "ZONE", "CALLS"), rows, "<<<>")
    _write_moments(page, "LATER", reply.life)
    _write_moments(page, "MODE", reply.modes)
    if reply.modern_form:
        _write_modern_form(page, reply.modern_form)


def _overview(reply: Route) -> list[tuple[str, str]]:
    traffic = reply.traffic
    rows = [
        ("routing", f"{traffic.mode}; {'with' if traffic.hints else 'no'} hints"),
        ("endpoints", f"{traffic.endpoints:,} ready"),
        ("cross zones", percent(traffic.cross_zone_share)),
        ("same node", percent(traffic.same_node_share)),
        ("hottest pod", _hottest(traffic, " times the mean")),
        ("dropped", percent(traffic.dropped_share)),
    ]
    if reply.replica_range and reply.hints_off_at:
        low, high = reply.replica_range
        counts = listed(map(str, reply.hints_off_at), most=20)
        title = "Auto is off" if traffic.mode.endswith("Auto") else "Auto would be off"
        rows.append((title, f"at {counts}, of {low:,} to {high:,} replicas"))
    return rows


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def _hottest(traffic: ServiceTraffic, unit: str) -> str:
    return "-" if traffic.hottest_to_mean is None else f"{traffic.hottest_to_mean:.2f}{unit}"


def _write_clients(page: Page, clients: Sequence[Client]) -> None:
    """Nodes of one zone that get the same endpoints share a row."""
    alike: dict[tuple[str | None, int], list[Client]] = {}
    for client in clients:
        if client.calls:
            alike.setdefault((client.zone, id(client.endpoints)), []).append(client)
    groups, hidden = page.first_rows(list(alike.values()), lambda group: bool(group[0].endpoints))
    rows = [
        (
            listed((each.node for each in group), most=len(group) if page.verbose else 2),
            group[0].zone or "-",
            percent(sum(each.calls for each in group)),
            _endpoints(group[0].endpoints, page.verbose),
        )
        for group in groups
    ]
    page.gap()
    page.table(("CLIENT", "ZONE", "CALLS", "ANSWERED BY"), rows, "<<><")
    page.more(hidden, "client")


def _endpoints(endpoints: Sequence[EndpointShare], verbose: bool) -> Span:
    if not endpoints:
        return Styled("dropped", "bold red")
    each = f", {percent(endpoints[0].share)} each" if len(endpoints) > 1 else ""
    if verbose or len(endpoints) <= _MOST_NAMED:
        names = (
            f"{e.pod.rpartition('/')[2]}{f' on {e.node}' if e.node else ''}" for e in endpoints
        )
        return ", ".join(names) + each
    zones = sorted(Counter(e.zone or NO_ZONE for e in endpoints).items())
    return f"{counted(len(endpoints), 'pod')}{each}: {', '.join(f'{n} in {z}' for z, n in zones)}"


def _write_moments(page: Page, title: str, moments: Sequence[Moment]) -> None:
    if not moments:
        return
    zones = sorted({zone for moment in moments for zone in moment.endpoints_by_zone})
    rows = [
        (
            moment.name,
            "/".join(str(moment.endpoints_by_zone.get(zone, 0)) for zone in zones),
            "yes" if moment.traffic.hints else "no",
            percent(moment.traffic.cross_zone_share),
            percent(moment.traffic.same_node_share),
            _hottest(moment.traffic, "x"),
            percent(moment.traffic.dropped_share),
            _remarks(moment),
        )
        for moment in moments
    ]
    page.gap()
    header = (title, "PODS", "HINTS", "CROSS ZONES", "SAME NODE", "HOTTEST", "DROPPED", "")
    page.table(header, rows, "<<<>>>><")
    if len(zones) > 1:
        page.paragraph(f"Pods are by zone: {'/'.join(zones)}", style="dim")


def _remarks(moment: Moment) -> str:
    unplaced = f"{moment.unplaced:,} with no node" if moment.unplaced else None
    return "; ".join(filter(None, (moment.remark, unplaced)))


def _write_modern_form(page: Page, form: ModernForm) -> None:
    since = f", from {form.since}" if form.since else ""
    setting = "no setting at all" if form.setting == "default" else form.setting
    page.heading(f"Closest replacement for its topologyKeys: {setting}{since}")
    for difference in form.differences or ("It chooses among ready endpoints in the same way.",):
        page.paragraph(difference, first="  - ")
    changed = counted(count, "node") if (count := form.nodes_routed_otherwise) else "no node"
    page.paragraph(f"Here that changes the routing of {changed}.", first="  - ")
