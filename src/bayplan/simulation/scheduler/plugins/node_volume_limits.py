"""NodeVolumeLimits: a CSI driver attaches only so many volumes to a node."""

from collections import defaultdict

import numpy as np

from bayplan.simulation.arrays import Ints, Mask, Rows
from bayplan.simulation.scheduler.framework import Check, Extra, Incoming, everywhere
from bayplan.simulation.state.holdings import Attached, Mounted
from bayplan.simulation.state.nodes import NodeTable

_NO_LIMIT = 2**31


class TooManyVolumes(Check):
    reason = "node(s) exceed max volume count"

    def __init__(self, incoming: Incoming, wanted: dict[str, list[Attached]]) -> None:
        self._incoming = incoming
        self.wanted = wanted

    def failing(self, rows: Rows, extra: Extra = 0) -> Mask:
        holdings = self._incoming.state.holdings
        failing = everywhere(self._incoming, False, rows)
        for driver, volumes in self.wanted.items():
            new = np.sum([~holdings.on(rows, [Mounted(volume)]) for volume in volumes], axis=0)
            limit = limits(self._incoming.nodes, driver)[rows]
            failing |= (new > 0) & (holdings.attached(driver)[rows] + new > limit)
        return failing


def limits(nodes: NodeTable, driver: str) -> Ints:
    return nodes.column(("attach", driver), lambda n: n.attach_limits.get(driver, _NO_LIMIT))


def checks(incoming: Incoming) -> list[Check]:
    if not incoming.pod.uses_volumes:
        return []
    wanted: defaultdict[str, list[Attached]] = defaultdict(list)
    for volume in incoming.state.attachments_of(incoming.pod):
        wanted[volume.driver].append(volume)
    return [TooManyVolumes(incoming, wanted)] if wanted else []
