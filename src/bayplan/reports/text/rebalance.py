"""The text of `rebalance`."""

from bayplan.model.rebalance_results import Rebalance
from bayplan.reports.text.page import Page


def write_rebalance(page: Page, reply: Rebalance) -> None:
    raise NotImplementedError
