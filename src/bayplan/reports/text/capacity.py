"""The text report of `capacity`."""

from collections.abc import Mapping, Sequence

from bayplan.model.replies.capacity import Autoscaled, Capacity, GroupSize, Nodes, Replicas, Stop
from bayplan.model.wording import counted, listed
from bayplan.reports.text.page import Page, Span, Styled, finding_counts, write_findings


def write_capacity(page: Page, reply: Capacity) -> None:
    has_remarks = reply.findings or reply.waived or reply.known or not reply.complete
    ending = f"; {finding_counts(reply)}" if has_remarks else ""
    if reply.replicas:
        _write_replicas(page, reply.replicas, ending)
    if reply.nodes:
        _write_nodes(page, reply.nodes, ending)
    write_findings(page, reply.findings)


def _write_replicas(page: Page, answer: Replicas, ending: str) -> None:
    count = f"{answer.more:,}" if answer.more else "no"
    count = count if answer.stopped_by else f"at least {count}"
    more = f"{count} more {'replica fits' if answer.more == 1 else 'replicas fit'}"
    has = f"{answer.placed:,}"
    if answer.placed < answer.replicas:
        has += f" of {answer.replicas:,}"
    page.heading(f"{answer.name}: {more} beside its {has}{ending}")
    page.gap()
    where = answer.where
    for title, counts in (("Nodes", where.nodes), ("Zones", where.zones), ("Racks", where.racks)):
        if counts:
            page.paragraph(f"{title}: {_additions(counts, page.verbose)}")
    if answer.stopped_by:
        page.gap()
        _write_stop(page, "The next one", answer.stopped_by)
    if answer.schedulable > answer.more:
        page.paragraph(f"The scheduler itself would place {answer.schedulable:,} more.")
    if answer.autoscaled:
        _write_autoscaled(page, answer.autoscaled, answer.stopped_by)


def _additions(counts: Mapping[str, int], verbose: bool) -> str:
    most_first = sorted(counts.items(), key=lambda each: -each[1])
    phrases = [f"{name} +{count:,}" for name, count in most_first]
    return listed(phrases, len(phrases) if verbose else 8)


def _write_stop(page: Page, title: str, stop: Stop) -> None:
    page.paragraph(f"{title}: {stop.cause}")
    if stop.message:
        page.paragraph(f"Kubernetes says: {stop.message}", style="dim")
    if stop.could_preempt:
        victims = listed(stop.could_preempt)
        page.paragraph(f"It would preempt {victims}, of lower priority. That is not counted.")
    if stop.fix:
        page.paragraph(f"Fix: {stop.fix}")


def _write_autoscaled(page: Page, grown: Autoscaled, stop_now: Stop | None) -> None:
    total = "no known limit" if grown.more is None else f"{grown.more:,} more in all"
    if grown.more is not None and grown.stopped_by is None:
        total = f"at least {total}"
    page.heading(f"With the nodes that autoscalers may add: {total}")
    rows = [
        (
            group.name,
            group.autoscaler,
            "any" if group.nodes is None else f"{group.nodes:,}",
            f"{group.per_node:,}",
            "-" if grown.more is None and group.nodes is None else f"{group.more:,}",
        )
        for group in grown.groups
    ]
    page.table(("GROUP", "AUTOSCALER", "NODES ALLOWED", "ROOM ON ONE", "REPLICAS"), rows, "<<>>>")
    if stop_now and stop_now.by != "scheduler":
        page.paragraph("They launch nodes only for Pending pods, and the next one is not Pending.")
    if grown.stopped_by and grown.stopped_by != stop_now:
        _write_stop(page, "After those", grown.stopped_by)


def _write_nodes(page: Page, answer: Nodes, ending: str) -> None:
    held = counted(answer.pods, "pod")
    if answer.unplaceable:
        held = f"{answer.pods - answer.unplaceable:,} of {held}"
    verb = "holds" if answer.needed == 1 else "hold"
    verdict = f"{counted(answer.needed, 'node')} {verb} {held}"
    verdict += f" within {answer.target_use * 100:g}% use" if answer.target_use else ""
    if answer.survive and answer.unrecovered:
        verdict += f", but losing a {answer.survive} leaves up to {answer.unrecovered:,} Pending"
    elif answer.survive:
        verdict += f"{', and' if answer.target_use else ''} with any one {answer.survive} lost"
    has = f"the input has {answer.now - answer.launched:,}"
    has += f", and the plan launches {answer.launched:,}" if answer.launched else ""
    page.heading(f"{verdict}; {has}{ending}")
    page.gap()
    shown, hidden = page.first_rows(answer.groups, lambda group: -abs(group.needed - group.now))
    header = ("GROUP", "SIZE", "NOW", "NEEDED", "AT LEAST", "CPU", "MEMORY", "ZONES")
    page.table(header, list(map(_row, shown)), "<<>>>>><")
    page.more(hidden, "group")
    page.gap()
    if answer.fewest:
        page.paragraph("That is the fewest: the pods were placed, and the lower bound is the same.")
    else:
        page.paragraph(
            f"The pods were placed on {answer.needed:,}, and the lower bound is "
            f"{answer.lower_bound:,}. A number in between may be enough."
        )
    if answer.afresh:
        page.paragraph("Pods on the remaining nodes must move too: draining is not enough.")
    for group in answer.groups:
        if group.max_count is not None and group.needed > max(group.max_count, group.now):
            text = (
                f"{group.name} may have only {counted(group.max_count, 'node')}: raise its limit."
            )
            page.paragraph(text, style="yellow")
    if spare := [name for group in answer.groups for name in group.spare]:
        page.paragraph(f"Not needed: {listed(spare, len(spare) if page.verbose else 8)}")
    _write_costs(page, answer, shown)


def _write_costs(page: Page, answer: Nodes, groups: Sequence[GroupSize]) -> None:
    if not any(group.monthly_now or group.monthly_needed for group in groups):
        return
    rows = [
        [group.name, _money(group.monthly_now), _money(group.monthly_needed), _cheaper(group)]
        for group in groups
    ]
    if len(answer.groups) > 1:
        rows.append(["in all", _money(answer.monthly_now), _money(answer.monthly_needed), ""])
    last = "CHEAPEST TYPE" if any(group.cheaper for group in groups) else ""
    page.gap()
    page.table((f"{answer.currency} A MONTH", "NOW", "NEEDED", last), rows, "<>><")
    if answer.unpriced:
        page.paragraph(f"That leaves out {counted(answer.unpriced, 'node')} with no known price.")
    for group in answer.groups:
        if group.karpenter_picks:
            page.gap()
            page.paragraph(
                f"Karpenter itself would launch {listed(group.karpenter_picks)} for {group.name}, "
                "of a previous generation. A requirement on instance-generation in the NodePool "
                "prevents that."
            )


def _money(amount: float | None) -> str:
    return "?" if amount is None else f"{amount:,.0f}"


def _cheaper(group: GroupSize) -> str:
    other = group.cheaper
    return f"{_money(other.monthly)} on {other.needed:,} x {other.instance_type}" if other else ""


def _row(group: GroupSize) -> list[Span]:
    style = "yellow" if group.needed > group.now else "bold"
    use = (f"{share:.0%}" if group.needed else "-" for share in (group.cpu, group.memory))
    zones = ", ".join(f"{count:,} in {zone}" for zone, count in group.zones.items())
    needed = Styled(f"{group.needed:,}", style)
    return [group.name, group.size, f"{group.now:,}", needed, f"{group.lower_bound:,}", *use, zones]
