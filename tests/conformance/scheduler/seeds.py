"""Which clusters are judged on which version. Each cluster gets 20 pods."""

from tests.conformance.control_plane import DEFAULT_VERSION

OLDER_VERSIONS = ("1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4")


def _seeds(first: int, newest: int, older: int) -> dict[str, range]:
    seeds = {DEFAULT_VERSION: range(first, first + newest)}
    if older:
        for index, version in enumerate(OLDER_VERSIONS):
            start = first + newest + index * older
            seeds[version] = range(start, start + older)
    return seeds


FULL = _seeds(0, newest=100, older=15)
SAMPLE = _seeds(0, newest=10, older=0)
# Other clusters than the live suite's, so that each adds to the other.
COMMITTED = _seeds(1000, newest=15, older=2)
