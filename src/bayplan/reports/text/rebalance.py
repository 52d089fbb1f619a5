"""The text report of `rebalance`."""

from collections import defaultdict
from collections.abc import Sequence

from bayplan.model.replies.rebalance import Applied, Eviction, Imbalance, LeftAlone, Move, Rebalance
from bayplan.model.wording import counted, listed
from bayplan.reports.text.page import (
    Page,
    Span,
    Styled,
    write_findings,
    write_headline,
)


def write_rebalance(page: Page, reply: Rebalance) -> None:
    write_headline(page, _verdict(reply), reply)
    _write_imbalances(page, reply.imbalances)
    if reply.applied:
        _write_evictions(page, reply.applied)
    else:
        _write_moves(page, reply.moves)
    write_findings(page, reply.findings)
    _write_left_alone(page, reply.left_alone)


def write_proposal(page: Page, reply: Rebalance) -> None:
    """The plan that `--apply` asks the user to confirm."""
    page.heading(_verdict(reply))
    _write_imbalances(page, reply.imbalances)
    _write_moves(page, reply.moves)
    page.gap()


def _verdict(reply: Rebalance) -> str:
    restored = sum(each.restored for each in reply.imbalances)
    share = f"{restored:,} of {counted(len(reply.imbalances), 'imbalance')}"
    if reply.applied and (reply.moves or reply.applied.stopped):
        ending = "stopped early" if reply.applied.stopped else f"fixed {share}"
        return f"Made {counted(len(reply.applied.evictions), 'eviction')}, and {ending}"
    if not reply.running_pods:
        return "Nothing to move, since the input shows no running pod"
    if not reply.imbalances:
        return "Nothing to move, since every rule and limit is met"
    if not reply.moves:
        return "Nothing to move, since no eviction that was tried is certain to help"
    bound = (
        "the fewest possible" if reply.fewest else f"any plan needs {reply.lower_bound:,} or more"
    )
    return f"{counted(len(reply.moves), 'eviction')} ({bound}) would fix {share}"


def _write_imbalances(page: Page, imbalances: Sequence[Imbalance]) -> None:
    if not imbalances:
        return
    shown, hidden = page.first_rows(imbalances, lambda each: each.before == each.after)
    rows: list[list[Span]] = [
        [e.object, e.goal, e.before, Styled(e.after, "green" if e.restored else "yellow")]
        for e in shown
    ]
    page.gap()
    page.table(("OBJECT", "GOAL", "BEFORE", "AFTER"), rows, "<<<<")
    page.more(hidden, "imbalance")


def _write_moves(page: Page, moves: Sequence[Move]) -> None:
    if not moves:
        return
    shown, hidden = page.first_rows(moves, lambda move: 0)
    page.gap()
    page.table(("EVICT", "FROM", "TO", "NOTE"), list(map(_move_row, shown)), "<<<<")
    page.more(hidden, "move")


def _move_row(move: Move) -> list[Span]:
    ties = f" or {counted(move.ties - 1, 'other')}" if move.ties > 2 else ""
    to = " or ".join((move.to, *move.alternatives)) if move.ties == 2 else move.to + ties
    notes = ["its only replica, so it is down for a while"] if move.only_replica else []
    notes += (f"at the cost of {each}" for each in move.overrides)
    pod = f"the replacement for {move.pod}" if move.again else move.pod
    return [pod, move.from_, to, Styled("; ".join(notes), "yellow")]


def _write_evictions(page: Page, applied: Applied) -> None:
    """Never truncated: this is the record of what was done."""
    if applied.evictions:
        page.gap()
        header = ("EVICTED", "FROM", "REPLACEMENT", "TO", "READY")
        page.table(header, list(map(_eviction_row, applied.evictions)), "<<<<<")


def _eviction_row(each: Eviction) -> list[Span]:
    ready = Styled("yes", "green") if each.ready else Styled("no", "bold red")
    unseen = "none seen" if each.accepted else "unknown: the eviction got no answer"
    return [each.pod, each.from_, each.replacement or unseen, each.to or "-", ready]


def _write_left_alone(page: Page, pods: Sequence[LeftAlone]) -> None:
    by_reason: defaultdict[str, list[str]] = defaultdict(list)
    for pod in pods:
        by_reason[pod.reason].append(pod.pod)
    if by_reason:
        page.heading("Not moved")
    for reason, names in by_reason.items():
        which = listed(names, most=len(names) if page.verbose else 2)
        page.paragraph(f"{which}: {reason}.", first="  - ")
