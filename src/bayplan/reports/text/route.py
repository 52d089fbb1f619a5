"""The text of `route`."""

from bayplan.model.route_results import Route
from bayplan.reports.text.page import Page


def write_route(page: Page, reply: Route) -> None:
    raise NotImplementedError
