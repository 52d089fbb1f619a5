"""The text report of `rollout`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from bayplan.model.replies.plan import Rollout
from bayplan.model.replies.rollout import Drift, Placement, Range
from bayplan.model.wording import counted, listed
from bayplan.reports.text.page import Page, Styled, write_findings

_VERDICTS = {
    "always": Styled("always finishes", "bold green"),
    "sometimes": Styled("can get stuck", "bold yellow"),
    "never": Styled("never finishes", "bold red"),
    "unknown": Styled("not proved to finish", "bold yellow"),
}

_Format = Callable[[float], str]

_MOST_NAMED = 4


def write_rollout(page: Page, reply: Rollout) -> None:
    page.line(Styled(f"{reply.name}: {reply.event}, ", "bold"), _VERDICTS[reply.finishes])
    ranges = _ranges(reply)
    page.gap()
    header = ("", "START", "TYPICAL", "WORST", "BOUND", f"RUNS AT WORST (OF {reply.runs})")
    page.table(header, [(name, *_cells(*each)) for name, each in ranges.items()], "<>>>>>")
    if sampled := [n for n, (each, _) in ranges.items() if each.only_sampled and each.samples]:
        page.paragraph(f"Worst is only sampled, so worse may be possible: {listed(sampled, 9)}.")
    page.gap()
    _write_placement(page, "Start", reply.start)
    if reply.final:
        _write_placement(page, "End of one run", reply.final)
    if reply.peak_addresses:
        page.paragraph(f"Peak addresses: {_counts(reply.peak_addresses, 'in', page.verbose)}")
    write_findings(page, reply.findings)
    if reply.stuck_witness and len(reply.stuck_witness) > 1:
        _write_steps(page, "How it gets stuck", reply.stuck_witness)
    for name in ranges if page.verbose else _measures_with_findings(reply):
        figure, show = ranges[name]
        if figure.witness and figure.worst is not None and figure.worst != figure.start:
            _write_steps(page, f"How {name} reaches {show(figure.worst)}", figure.witness)
    if reply.drift:
        _write_drift(page, reply.drift)
    if reply.steps:
        _write_steps(page, "One run, step by step", reply.steps)


def _count(value: float) -> str:
    return f"{value:,.0f}"


def _percent(value: float) -> str:
    return f"{value:.0%}"


def _skew_name(key: str) -> str:
    return f"final skew by {key.rpartition('/')[2]}"


def _ranges(reply: Rollout) -> dict[str, tuple[Range, _Format]]:
    return {
        "fewest serving": (reply.fewest_serving, _count),
        "peak pods in all": (reply.peak_pods, _count),
        "peak pods on a node": (reply.peak_pods_per_node, _count),
        "peak memory of a node": (reply.peak_memory, _percent),
        "peak CPU of a node": (reply.peak_cpu, _percent),
        "final pods on a node": (reply.final_pods_per_node, _count),
        **{_skew_name(key): (skew, _count) for key, skew in reply.final_skew.items()},
    }


def _measures_with_findings(reply: Rollout) -> list[str]:
    """Only these have their steps printed without -v."""
    mentions = {_skew_name(key): ("rollout-skew", f" on {key}. ") for key in reply.final_skew}
    mentions |= {f"peak {r} of a node": ("node-overload", f"its {r}:") for r in ("memory", "CPU")}
    return [
        name
        for name, (code, words) in mentions.items()
        if any(finding.code == code and words in finding.message for finding in reply.findings)
    ]


def _cells(figure: Range, show: _Format) -> list[str]:
    numbers = (figure.start, figure.typical, figure.worst, figure.bound)
    often = "-" if figure.worst_share is None else str(figure.samples.count(figure.worst or 0))
    return [*("-" if number is None else show(number) for number in numbers), often]


def _counts(counts: Mapping[str, int], word: str, verbose: bool) -> str:
    phrases = [f"{count:,} {word} {name}" for name, count in counts.items()]
    if len(counts) > _MOST_NAMED and word == "on" and not verbose:
        alike = sorted(Counter(counts.values()).items(), reverse=True)
        phrases = [f"{counted(nodes, 'node')} with {pods:,}" for pods, nodes in alike]
    return listed(phrases, len(phrases) if verbose else 8)


def _write_placement(page: Page, title: str, placement: Placement) -> None:
    groups = ((placement.nodes, "on"), (placement.zones, "in"), (placement.racks, "in"))
    parts = [_counts(counts, word, page.verbose) for counts, word in groups if counts]
    page.paragraph(f"{title}: {'; '.join(parts) or 'no pods'}")


def _write_steps(page: Page, title: str, lines: Sequence[str]) -> None:
    page.heading(title)
    for number, line in enumerate(lines, 1):
        page.paragraph(line, first=f"  {number:>{len(str(len(lines)))}}. ")


def _write_drift(page: Page, drift: Sequence[Drift]) -> None:
    def pair(figure: Range) -> str:
        return "-" if figure.worst is None else f"{figure.typical:g} / {figure.worst:g}"

    page.heading("Drift, as typical / worst of the runs")
    skews = [f"{key.rpartition('/')[2].upper()} SKEW" for key in drift[0].final_skew]
    rows = [
        (
            str(each.rollout),
            str(each.finished),
            *map(pair, (each.peak_pods_per_node, each.final_pods_per_node)),
            *map(pair, each.final_skew.values()),
        )
        for each in drift
    ]
    page.table(
        ("UPDATE", "FINISHED", "PEAK PODS", "FINAL PODS", *skews), rows, ">" * (4 + len(skews))
    )
