"""Replies as text: the verdict first, on one screen, and detail on request.

The HTML and Markdown reports take their headline and their tables from the text too.
"""

import io
from collections.abc import Callable
from typing import Any, NamedTuple, TextIO

from msgspec.structs import replace

from bayplan.model.replies.capacity import Capacity
from bayplan.model.replies.consolidate import Consolidation
from bayplan.model.replies.diff import Diff
from bayplan.model.replies.fix import Fix
from bayplan.model.replies.plan import (
    Addresses,
    Answer,
    Drain,
    Explanation,
    Outage,
    Plan,
    Reply,
    Rollout,
)
from bayplan.model.replies.rebalance import Rebalance
from bayplan.model.replies.route import Route
from bayplan.reports.escaping import printable
from bayplan.reports.text.addresses import write_addresses
from bayplan.reports.text.capacity import write_capacity
from bayplan.reports.text.consolidate import write_consolidation
from bayplan.reports.text.diff import write_diff
from bayplan.reports.text.fix import write_fix
from bayplan.reports.text.outage import write_drain, write_outage
from bayplan.reports.text.page import Page, describe_unchecked, finding_counts, write_assumptions
from bayplan.reports.text.plan import write_explanation, write_plan
from bayplan.reports.text.rebalance import write_rebalance
from bayplan.reports.text.rollout import write_rollout
from bayplan.reports.text.route import write_route

WRITERS: dict[type[Reply], Callable[[Page, Any], None]] = {
    Plan: write_plan,
    Diff: write_diff,
    Explanation: write_explanation,
    Addresses: write_addresses,
    Rollout: write_rollout,
    Outage: write_outage,
    Drain: write_drain,
    Consolidation: write_consolidation,
    Route: write_route,
    Capacity: write_capacity,
    Fix: write_fix,
    Rebalance: write_rebalance,
}
_COMMANDS = {"Addresses": "ips", "Consolidation": "consolidate", "Explanation": "explain"}
STATUS_WORDS = {"warn": "warning", "fail": "error"}
INCOMPLETE = "Pods or nodes that the input stands for are missing from this result."


class ReportSummary(NamedTuple):
    command: str
    subject: str
    """The text report's first line, without the counts of findings."""
    counts: str
    status: str
    """`fail`, `warn` or `ok`."""
    answers: tuple[Answer, ...]


def print_text(reply: Reply, stream: TextIO, *, verbose: bool = False) -> None:
    page = Page(stream, verbose=verbose)
    WRITERS[type(reply)](page, reply)
    write_assumptions(page, reply.assumptions)
    page.flush()


def summarize(reply: Reply) -> ReportSummary:
    name, counts = type(reply).__name__, finding_counts(reply)
    command = _COMMANDS.get(name, name.lower())
    subject = _text(reply, verbose=False).partition("\n")[0].removesuffix(counts).rstrip(":; ")
    is_doubtful = reply.has_findings("warning") or reply.is_undecided
    status = "fail" if reply.has_findings("error") else "warn" if is_doubtful else "ok"
    return ReportSummary(command, subject or command, counts, status, getattr(reply, "answers", ()))


def text_details(reply: Reply, *, verbose: bool) -> str:
    """The text report without its headline, answers, findings and assumptions."""
    bare = replace(reply, findings=(), assumptions=())
    summaries = tuple(
        printable(line)
        for each in getattr(reply, "answers", ())
        for line in (each.summary, *describe_unchecked(each, verbose=verbose))
    )
    _, *lines = _text(bare, verbose=verbose).split("\n")
    return "\n".join(line for line in lines if not line.endswith(summaries)).strip("\n")


def _text(reply: Reply, *, verbose: bool) -> str:
    stream = io.StringIO()
    print_text(reply, stream, verbose=verbose)
    return stream.getvalue()
