"""Replies for a terminal: the verdict first, on one screen, and detail on request."""

from typing import TextIO

from bayplan.model.results import Addresses, Explanation, Plan, Reply, Rollout
from bayplan.reports.text.addresses import write_addresses
from bayplan.reports.text.explanation import write_explanation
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
    elif isinstance(reply, Explanation):
        write_explanation(page, reply)
    page.flush()
