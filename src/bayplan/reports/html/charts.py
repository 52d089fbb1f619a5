"""The charts that `plan` shares with `rollout`, `ips` and `route`."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from bayplan.model.replies.addresses import SubnetAddresses, SubnetUse
from bayplan.model.replies.detail import Timeline
from bayplan.model.replies.plan import Addresses, Plan, Rollout
from bayplan.model.replies.rollout import RolloutFigures
from bayplan.model.replies.route import EndpointShare, Route
from bayplan.model.replies.traffic import ServiceTraffic
from bayplan.model.wording import counted
from bayplan.reports.escaping import printable
from bayplan.reports.html.elements import Child, el, first_few, key, section
from bayplan.reports.json_report import encoded
from bayplan.reports.text.route import percent

_MOST_CARDS = 12
_MOST_BARS = 6
_SHADES = 6


def player(timelines: Sequence[Timeline], rollouts: Sequence[RolloutFigures | Rollout]) -> Element:
    """An empty frame with its data, which the script fills."""
    figures = {each.name: each for each in rollouts}
    data = [
        {
            "name": printable(each.name),
            "event": printable(figures[each.name].event),
            "serving": figures[each.name].fewest_serving.start,
            "finishes": each.finishes,
            "sampled": each.sampled,
            "nodes": list(map(printable, each.nodes)),
            "start": each.start,
            "steps": each.steps,
        }
        for each in timelines
    ]
    colours = key(("old", "old"), ("terminating", "terminating"), ("new", "new"))
    return el(
        "div.card.player",
        el(
            "div.controls",
            el("select", id="rollout-choice", aria_label="Workload"),
            el("span.hint", id="rollout-event"),
            colours,
        ),
        el("div.columns", id="rollout-columns", role="img"),
        el("div.strips", id="rollout-strips", aria_hidden="true"),
        el("input", id="rollout-step", type="range", min="0", aria_label="Step of the update"),
        el("p.caption", id="rollout-caption"),
        id="player",
        data_timelines=encoded(data).decode(),
        hidden="",
    )


def rollout(reply: Rollout) -> Element | None:
    if not reply.timeline:
        return None
    chart = player([reply.timeline], [reply])
    return section("rollouts", "Steps", "Pods per node through one run.", chart)


def subnets(reply: Plan | Addresses) -> Element | None:
    if not reply.subnets:
        return None
    colours = key(
        ("in-use", "pods and ENIs"),
        ("warm", "warm pools"),
        ("others", "other tenants"),
        ("lacking", "needed but unavailable"),
    )
    cards = first_few("div.cards", list(map(_subnet, reply.subnets)), _MOST_CARDS)
    has_bars = any(subnet.usable is not None for subnet in reply.subnets)
    hint = "Addresses now, and with every node group and autoscaler at its maximum."
    return section("subnets", "Subnets", hint, colours if has_bars else None, *cards)


def traffic(plan: Plan) -> Element | None:
    outside = (
        replace(each.external, mode=f"from its load balancer; {each.external.mode}")
        for each in plan.traffic
        if each.external
    )
    services = sorted((*outside, *plan.traffic), key=_urgency)
    return _traffic(list(map(_service, services))) if services else None


def route(reply: Route) -> Element | None:
    if reply.traffic.statement:
        return None
    return _traffic([_service(reply.traffic), *([_load(reply.load)] if reply.load else [])])


def _urgency(service: ServiceTraffic) -> tuple[float, ...]:
    hottest = round(service.hottest_to_mean or 0, 1)
    return (-service.dropped_share, not service.matrix, not service.hints_withheld, -hottest)


def _traffic(cards: Sequence[Element]) -> Element:
    return section(
        "traffic",
        "Traffic",
        "The share of delivered calls, from the client's zone (row) to the endpoint's (column). "
        "Dropped calls are a share of their own zone's.",
        key(("within", "within a zone"), ("across", "across zones")),
        *first_few("div.cards", cards, _MOST_CARDS),
    )


def _load(load: Sequence[EndpointShare]) -> Element:
    """The hottest pod is first, and sets the scale."""

    def row(each: EndpointShare) -> Element:
        name = " · ".join(filter(None, (each.pod.rpartition("/")[2], each.zone)))
        bar = _bar("new", 0, round(each.share / (load[0].share or 1) * 1000))
        return el(
            "li",
            el("p.figures", el("span", name), el("span", f"{each.share:.1%}")),
            el("svg.fill", bar, viewBox="0 0 1000 1", preserveAspectRatio="none"),
        )

    bars = first_few("ul", list(map(row, load)), _MOST_BARS)
    return el("article.card.load", el("h3", "Delivered calls by pod"), *bars)


def _subnet(subnet: SubnetAddresses) -> Element:
    place = " · ".join(filter(None, (subnet.cidr or "size unknown", subnet.zone)))
    scale = max(subnet.usable or 0, subnet.wanted, subnet.at_maximum.wanted, 1)
    return el(
        "article.card.subnet",
        el("h3", el("code", subnet.name), el("span.place", place)),
        *_fill("Now", subnet, subnet.usable, scale),
        *_fill("At maximum", subnet.at_maximum, subnet.usable, scale),
    )


def _fill(when: str, use: SubnetUse, usable: int | None, scale: int) -> Iterator[Element]:
    lacking = max(use.wanted - use.used, 0)
    amount = f"{use.wanted:,} wanted" if lacking else f"{use.used:,} used"
    figure = el("b.short" if lacking else "span", amount, f" of {usable:,}" if usable else None)
    yield el("p.figures", el("span", f"{when}, {counted(use.nodes, 'node')}"), figure)
    label = f"{use.in_use:,} in use, {use.warm:,} warm, {use.other_tenants:,} of other tenants"
    if usable is None:
        # A bar with no end would look full.
        yield el("p.hint", label)
        return
    parts = {"in-use": use.in_use, "warm": use.warm, "others": use.other_tenants}
    bars, start = [_bar("track", 0, usable)], 0
    for kind, size in parts.items():
        bars.append(_bar(kind, start, size))
        start += size
    bars.append(_bar("lacking", use.used, lacking))
    box = {"viewBox": f"0 0 {scale} 1", "preserveAspectRatio": "none"}
    yield el("svg.fill", el("title", label), *bars, role="img", aria_label=label, **box)


def _bar(kind: str, start: int, size: int) -> Element:
    return el(f"rect.{kind}", x=str(start), width=str(max(size, 0)), height="1")


def _service(service: ServiceTraffic) -> Element:
    return el(
        "article.card.service",
        el("h3", el("code", service.name), el("span.place", service.mode)),
        _matrix(service) if service.matrix or service.dropped_by_zone else None,
        el("p.hint", service.statement) if service.statement else el("p", *_shares(service)),
        el("p.hint", f"No hints: {service.hints_withheld}") if service.hints_withheld else None,
    )


def _shares(service: ServiceTraffic) -> Iterator[Child]:
    yield counted(service.endpoints, "endpoint")
    if service.cross_zone_share is not None:
        yield f"; {percent(service.cross_zone_share)} of calls cross zones"
    if service.hottest_to_mean is not None and round(service.hottest_to_mean, 1) > 1:
        yield f"; the busiest takes {service.hottest_to_mean:.1f} times the mean"
    if service.dropped_share:
        yield el("b.short", f"; {percent(service.dropped_share)} of calls are dropped")
    yield "."


def _matrix(service: ServiceTraffic) -> Element:
    matrix, dropped = service.matrix, service.dropped_by_zone
    zones = sorted({*matrix, *dropped, *(zone for row in matrix.values() for zone in row)})
    most = max((share for row in matrix.values() for share in row.values()), default=0) or 1

    def cell(client: str, endpoint: str) -> Element:
        share = matrix.get(client, {}).get(endpoint, 0)
        shade = max(round(share / most * _SHADES), 1) if share else 0
        return el(f"td.{'within' if client == endpoint else 'across'}.s{shade}", percent(share))

    def row(client: str) -> Element:
        share = dropped.get(client, 0)
        last = el(f"td.lacking.s{_SHADES if share else 0}", percent(share)) if dropped else None
        return el("tr", el("th", client, scope="row"), *(cell(client, to) for to in zones), last)

    titles = (*zones, "dropped") if dropped else zones
    head = el("tr", el("td"), *(el("th", title, scope="col") for title in titles))
    return el("div.scrolls", el("table.matrix", el("thead", head), el("tbody", *map(row, zones))))
