"""The part of `fix`'s text report that compares ways to limit the pods on a node."""

from collections.abc import Callable, Iterator

from bayplan.model.quantity import CPU, MEMORY, describe_units
from bayplan.model.replies.density import Cure, DensityComparison, NodeSlots
from bayplan.model.replies.rollout import Range
from bayplan.model.wording import counted, listed
from bayplan.reports.text.page import Page, Span, Styled

_HOLDS: dict[str | None, Span] = {
    "always": Styled("always", "green"),
    "no": Styled("no", "red"),
    "unknown": Styled("not proved", "yellow"),
    None: "-",
}
_FINISHES: dict[str | None, Span] = {
    "always": Styled("always", "green"),
    "sometimes": Styled("can get stuck", "yellow"),
    "never": Styled("never", "red"),
    "unknown": Styled("not proved", "yellow"),
    None: "-",
}
_MARGIN = " " * 7


def write_density(page: Page, comparison: DensityComparison) -> None:
    limit = f"{comparison.limit * 100:g}% of a node's {_resource_name(comparison)}"
    page.heading(f"Pods per node of {comparison.workload}, against {limit}")
    page.gap()
    cures = comparison.cures
    rows = [(title, *map(cell, cures)) for title, cell in _comparison_rows(comparison).items()]
    page.table(("", *(cure.name.upper() for cure in cures)), rows, "<" + ">" * len(cures))
    legend = f"Three figures are typical (of {counted(comparison.runs, 'run')}), worst and bound."
    page.paragraph(f"{legend} Stranded is unusable capacity under the limit.", style="dim")
    page.gap()
    for cure in cures[1:]:
        page.paragraph(f"{cure.name.capitalize()}: {' '.join(_remarks_on(cure, comparison))}")
    page.gap()
    _write_sizes(page, comparison)
    page.gap()
    if comparison.no_slots_because:
        page.paragraph(comparison.no_slots_because)
    else:
        _write_slot_steps(page, comparison)


def _resource_name(comparison: DensityComparison) -> str:
    return "CPU" if comparison.resource == CPU else comparison.resource


def _comparison_rows(comparison: DensityComparison) -> dict[str, Callable[[Cure], Span]]:
    word = _resource_name(comparison)

    def amount(units: int) -> str:
        return describe_units(comparison.resource, units)

    return {
        "limit holds": lambda cure: _HOLDS[cure.limit_holds],
        "update finishes": lambda cure: _FINISHES[cure.finishes],
        f"pods placed, of {comparison.replicas:,}": lambda cure: f"{cure.placed:,}",
        "peak pods on a node": lambda cure: _typical_worst_bound(cure.peak_pods_per_node, ",.0f"),
        "final pods on a node": lambda cure: _typical_worst_bound(cure.final_pods_per_node, ",.0f"),
        f"peak {word} of a node": lambda cure: _typical_worst_bound(cure.peak_use, ".0%"),
        f"{word} in use": lambda cure: f"{cure.use:.0%}",
        "most replicas (use then)": lambda c: f"{c.most_replicas:,} ({c.use_at_most_replicas:.0%})",
        f"{word} stranded": lambda cure: amount(cure.stranded),
        f"{word} kept from others": lambda cure: amount(cure.withheld),
    }


def _typical_worst_bound(figure: Range | None, form: str) -> str:
    if figure is None:
        return "-"
    numbers = (figure.typical, figure.worst, figure.bound)
    return "/".join("-" if number is None else format(number, form) for number in numbers)


def _remarks_on(cure: Cure, comparison: DensityComparison) -> Iterator[str]:
    yield from cure.changes
    if cure.name == "spread" and cure.limit_holds == "no":
        yield "Spread counts pods, but neither terminating ones nor the size of a node."
    if cure.name == "reserve":
        yield "Drain a node before its kubelet restarts, or it rejects the pods that no longer fit."
    if cure.blocked_by and not (cure.name == "slots" and comparison.no_slots_because):
        when = "On installation" if cure.finishes is None else "In an update"
        yield f"{when} a pod stays Pending. {cure.blocked_by}"
    if cure.displaced:
        pods = (f"{counted(count, 'pod')} of {name}" for name, count in cure.displaced.items())
        yield f"It leaves {listed(pods)} Pending."


def _write_sizes(page: Page, comparison: DensityComparison) -> None:
    def row(size: NodeSlots) -> tuple[str, ...]:
        has = (describe_units(name, size.capacity[name]) for name in (CPU, MEMORY))
        others = describe_units(comparison.resource, size.others)
        return (listed(size.nodes, 2), *has, others, f"{size.slots:,}")

    shown, hidden = page.first_rows(comparison.sizes, lambda size: -len(size.nodes))
    page.table(("NODES", "CPU", "MEMORY", "OTHER PODS", "SLOTS EACH"), [*map(row, shown)], "<>>>>")
    page.more(hidden, "size")


def _write_slot_steps(page: Page, comparison: DensityComparison) -> None:
    """YAML and commands are never wrapped, so that they can be copied."""
    page.heading("To use slots, in this order")
    for number, step in enumerate(comparison.steps, 1):
        page.paragraph(step.says, first=f"  {number}. ")
        for block in filter(None, ((step.yaml or "").splitlines(), step.commands)):
            page.gap()
            for line in block:
                page.line(_MARGIN, line)
        page.gap()
    for caveat in comparison.caveats:
        page.paragraph(caveat, first="  - ")
