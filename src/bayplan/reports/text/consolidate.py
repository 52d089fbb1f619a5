"""The text report of `consolidate`."""

from collections.abc import Sequence

from bayplan.model.prices import HOURS_A_MONTH, SPOT
from bayplan.model.replies.consolidate import (
    BlockedNode,
    Consolidation,
    ConsolidationStep,
    PricedNode,
)
from bayplan.model.wording import counted, listed
from bayplan.reports.text.page import Page, write_findings, write_headline


def write_consolidation(page: Page, reply: Consolidation) -> None:
    write_headline(page, _headline(reply), reply)
    if reply.steps:
        page.gap()
        page.paragraph(_saving(reply))
        _write_steps(page, reply)
    write_findings(page, reply.findings)
    if reply.blocked:
        _write_blocked(page, reply)


def _headline(reply: Consolidation) -> str:
    before = counted(reply.nodes_before, "node")
    if not reply.steps:
        return f"Karpenter leaves the cluster at {before}"
    steps = counted(len(reply.steps), "step")
    return f"Karpenter goes from {before} to {reply.nodes_after:,} in {steps}"


def _saving(reply: Consolidation) -> str:
    unknown = sum(step.saves_hourly is None for step in reply.steps)
    if unknown == len(reply.steps):
        return "The saving is unknown, as the input lacks the real prices of the nodes that go."
    new = (node for step in reply.steps for node in (*step.replacements, *step.also_launched))
    is_bound = any(node.stand_in for node in new)
    if reply.saves_hourly < 0:
        verb = "adds at most" if is_bound else "adds"
    else:
        verb = "saves at least" if is_bound else "saves"
    currency = reply.cost_before.currency
    text = (
        f"That {verb} {abs(reply.saves_hourly):,.4g} {currency} an hour, or "
        f"{abs(reply.saves_monthly):,.2f} {currency} a month."
    )
    if unknown:
        text += f" It leaves out {counted(unknown, 'step')} with nodes of unknown real price."
    return text


def _write_steps(page: Page, reply: Consolidation) -> None:
    numbered = list(enumerate(reply.steps, 1))
    shown, hidden = page.first_rows(numbered, lambda each: each[0])
    header = ("STEP", "REASON", "PODS", "SAVES A MONTH", "REMOVES", "LAUNCHES")
    page.gap()
    page.table(header, [_step_row(*each, page.verbose) for each in shown], "><>><<")
    page.more(hidden, "step")


def _step_row(number: int, step: ConsolidationStep, verbose: bool) -> Sequence[str]:
    removed = (f"{node.name} ({_size(node)})" for node in step.removed)
    launched = [f"{_size(node)} in {node.zone}" for node in step.replacements]
    if step.also_launched:
        launched.append(f"{len(step.also_launched):,} for pods left Pending")
    return (
        *(str(number), step.reason, str(step.evicted), _monthly(step.saves_hourly)),
        listed(removed, most=len(step.removed) if verbose else 1),
        listed(launched),
    )


def _size(node: PricedNode) -> str:
    return node.instance_type + (" spot" if node.capacity_type == SPOT else "")


def _write_blocked(page: Page, reply: Consolidation) -> None:
    def row(each: BlockedNode) -> Sequence[str]:
        money = (_monthly(each.hourly), _monthly(each.could_save_hourly))
        return (each.node, each.instance_type, *money, each.cause)

    shown, hidden = page.first_rows(reply.blocked, lambda each: -(each.could_save_hourly or 0))
    page.heading(f"Nodes that stay, in {reply.cost_after.currency} a month")
    page.table(("NODE", "TYPE", "COSTS", "COULD SAVE", "WHY"), list(map(row, shown)), "<<>><")
    page.more(hidden, "node")


def _monthly(hourly: float | None) -> str:
    return "?" if hourly is None else f"{hourly * HOURS_A_MONTH:,.2f}"
