"""The text of `capacity`."""

from bayplan.model.capacity_results import Capacity
from bayplan.reports.text.page import Page


def write_capacity(page: Page, reply: Capacity) -> None:
    raise NotImplementedError
