"""Which layouts are judged on which release."""

from collections.abc import Sequence
from typing import NamedTuple

from tests.conformance.control_plane import DEFAULT_VERSION

KEYED_VERSION = "1.21.2"
OTHER_VERSIONS = ("1.20.3", "1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4")


class Suite(NamedTuple):
    hints: range
    """Layouts for the newest release's controller alone."""
    routes: dict[str, Sequence[int]]
    """Layouts for the controller and kube-proxy, by release."""


def _suite(first: int, hints: int, newest: int, keyed: int, other: int) -> Suite:
    counts = {DEFAULT_VERSION: newest, KEYED_VERSION: keyed} | dict.fromkeys(OTHER_VERSIONS, other)
    routes, start = {}, first + hints
    for version, count in counts.items():
        if count:
            routes[version] = range(start, start + count)
        start += count
    return Suite(range(first, first + hints), routes)


FULL = _suite(0, hints=300, newest=40, keyed=15, other=5)
SAMPLE = _suite(0, hints=100, newest=4, keyed=4, other=0)
# Other layouts than the live suite's, so that each adds to the other.
COMMITTED = _suite(1000, hints=30, newest=10, keyed=4, other=2)
# These put a pod on a node with no zone, which PreferClose hints differently from 1.33 on.
COMMITTED.routes.update(dict.fromkeys(("1.31.4", "1.33.4"), (2039, 2047)))
