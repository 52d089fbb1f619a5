"""Waits until the scheduler has seen every change made so far to nodes and pods.

It learns of each kind through one ordered watch. So once it binds a new pod to a node that has
only just been given the label which that pod selects, it has seen all that came before both.
"""

import itertools

from tests import builders as b
from tests.conformance.control_plane import Client, wait_for

_LABEL = "example.com/barrier"


class Barrier:
    def __init__(self, client: Client, name: str) -> None:
        self._client = client
        self._name = f"barrier-{name}"
        self._node = client.create(b.node(self._name))
        self._turns = itertools.count()

    def wait(self) -> None:
        turn = f"{self._name}-{next(self._turns)}"
        self._client.patch(self._node, {"metadata": {"labels": {_LABEL: turn}}})
        pod = self._client.create(b.pod(turn, nodeSelector={_LABEL: turn}))
        wait_for(lambda: "nodeName" in self._client.get(pod)["spec"], turn, interval=0.05)
        self._client.delete(pod)
