"""The text report of `diff`: what the change does and costs, and then what it breaks or cures."""

from collections import Counter
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from bayplan.model.findings import Finding, identity
from bayplan.model.prices import HOURS_A_MONTH
from bayplan.model.quantity import CPU, MEMORY, describe_units
from bayplan.model.replies.diff import Amounts, Counts, Diff, ObjectChange
from bayplan.model.wording import capitalized, counted, listed
from bayplan.reports.text.page import (
    Page,
    Styled,
    write_answers,
    write_findings,
    write_headline,
)

TOTAL_COLUMNS = ("Total", "Before", "After", "Change")
_STYLES = {"added": "green", "removed": "red", "changed": "yellow"}
_VERBS = {"added": "adds", "removed": "removes", "changed": "changes"}


def write_diff(page: Page, reply: Diff) -> None:
    write_headline(page, _headline(reply), reply)
    if rows := change_rows(reply):
        shown, hidden = page.first_rows(rows, lambda _: 0)
        page.gap()
        page.table((), [(Styled(how, _STYLES[how]), *rest) for how, *rest in shown], "<<<")
        page.more(hidden, "object")
    page.gap()
    page.table([title.upper() for title in TOTAL_COLUMNS], total_rows(reply), "<>>>")
    write_answers(page, reply.answers)
    write_findings(page, with_history(reply))
    if reply.resolved:
        page.heading("Resolved")
        for line in resolved_lines(reply, verbose=page.verbose):
            page.paragraph(line, first="  - ")


def change_rows(reply: Diff) -> list[tuple[str, str, str]]:
    rows: list[tuple[str, str, str]] = [
        (each.change, each.name, _details(each, each.replicas, "pod")) for each in reply.workloads
    ]
    rows += (
        (each.change, f"nodegroup/{each.name}", _details(each, each.nodes, "node"))
        for each in reply.node_groups
    )
    rows += ((each.change, each.name, ", ".join(each.details)) for each in reply.objects)
    # Only the first few are shown, and a removal is what a reviewer can least afford to miss.
    return sorted(rows, key=lambda row: row[0] != "removed")


def total_rows(reply: Diff) -> list[tuple[str, ...]]:
    totals, number = reply.totals, "{:,.0f}".format
    cpu, memory = (lambda n, name=name: describe_units(name, int(n)) for name in (CPU, MEMORY))
    rows = (
        _row(f"{reply.currency} a month", totals.hourly, lambda n: number(n * HOURS_A_MONTH)),
        _row("Nodes", totals.nodes, number),
        _row("Pods", totals.pods, number),
        _row("Pods not running", totals.pending, number),
        _row("CPU requested", totals.cpu, cpu),
        _row("CPU free", totals.free_cpu, cpu),
        _row("Memory requested", totals.memory, memory),
        _row("Memory free", totals.free_memory, memory),
        _row("Addresses on nodes", totals.addresses, number),
        _row("Addresses free", totals.free_addresses, number),
    )
    return [row for row in rows if not set(row[1:3]) <= {"?", "0"}]


def with_history(reply: Diff) -> list[Finding]:
    """The findings, each saying whether the base has it too."""
    earlier = {identity(each): each for each in reply.worsened}

    def marked(finding: Finding) -> Finding:
        was = next(filter(None, (earlier.get(identity(part)) for part in finding.unfolded)), None)
        if was is None:
            return finding
        text = f"{finding.message} This is worse than in the base: {was.message.partition('. ')[0]}"
        return replace(finding, message=text.removesuffix(".") + ".")

    return list(map(marked, reply.findings))


def resolved_lines(reply: Diff, *, verbose: bool) -> Iterator[str]:
    for code in dict.fromkeys(each.code for each in reply.resolved):
        objects = list(dict.fromkeys(each.object for each in reply.resolved if each.code == code))
        yield f"{code}: {listed(objects, most=len(objects) if verbose else 3)}"


def _headline(reply: Diff) -> str:
    changes = Counter[str](each.change for each in reply.workloads)
    clauses = [
        f"{verb} {counted(changes[how], 'workload')}"
        for how, verb in _VERBS.items()
        if changes[how]
    ]
    nodes, hourly = reply.totals.nodes, reply.totals.hourly
    if nodes.after != nodes.before:
        verb = "adds" if nodes.after > nodes.before else "removes"
        clauses.append(f"{verb} {counted(abs(nodes.after - nodes.before), 'node')}")
    elif reply.node_groups:
        clauses.append(f"changes {counted(len(reply.node_groups), 'node group')}")
    if reply.objects and not clauses:
        clauses.append(f"changes {counted(len(reply.objects), 'object')}")
    if hourly.before is not None and hourly.after is not None and clauses:
        more = round((hourly.after - hourly.before) * HOURS_A_MONTH)
        amount = f"{abs(more):,} {reply.currency} a month"
        effect = f"costs {amount} more" if more > 0 else f"saves {amount}"
        clauses.append(effect if more else "costs the same")
    return capitalized(listed(clauses, most=9)) or "Changes nothing that bayplan plans"


def _details(change: ObjectChange, counts: Counts, noun: str) -> str:
    count = [counted(counts.before or counts.after, noun)] if change.change != "changed" else []
    return ", ".join((*count, *change.details))


def _row(title: str, pair: Counts | Amounts, show: Callable[[float], str]) -> tuple[str, ...]:
    before, after = pair.before, pair.after
    if before is None or after is None:
        return (title, *("?" if each is None else show(each) for each in (before, after)), "")
    sign = "+" if after > before else "-"
    change = "" if after == before else sign + show(abs(after - before))
    return title, show(before), show(after), change
