"""The text of `fix`."""

from bayplan.model.fix_results import Fix
from bayplan.reports.text.page import Page


def write_fix(page: Page, reply: Fix) -> None:
    raise NotImplementedError
