"""Replies for a terminal: the verdict first, on one screen, and detail on request."""

from typing import TextIO

from bayplan.model.results import Addresses, Drain, Explanation, Outage, Plan, Reply, Rollout
from bayplan.reports.text.addresses import write_addresses
from bayplan.reports.text.drain import write_drain
from bayplan.reports.text.explanation import write_explanation
from bayplan.reports.text.outage import write_outage
from bayplan.reports.text.page import Page
from bayplan.reports.text.plan import write_plan
from bayplan.reports.text.rollout import write_rollout


def print_text(reply: Reply, stream: TextIO, *, verbose: bool = False) -> None:
    page = Page(stream, verbose=verbose)
    if isinstance(reply, Plan):
        write_plan(page, reply)
    elif isinstance(reply, Addresses):
        write_addresses(page, reply)
    elif isinstance(reply, Rollout):
        write_rollout(page, reply)
    elif isinstance(reply, Outage):
        write_outage(page, reply)
    elif isinstance(reply, Drain):
        write_drain(page, reply)
    elif isinstance(reply, Explanation):
        write_explanation(page, reply)
    page.flush()
