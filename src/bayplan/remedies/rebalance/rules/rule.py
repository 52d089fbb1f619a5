"""What every rule can say of a move.

Each goal has a gap, a whole number that is 0 where it is met. A move is BETTER for a goal only if
it lowers that gap, and WORSE whenever it raises it. Every move is better for some goal and worse
for none, except that preferences give way to a hard rule. So the pair (sum of the hard rules'
gaps, sum of the other gaps) falls with every move, and no placement can ever come round again.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from bayplan.model.source import Source
from bayplan.simulation.arrays import Floats, Ints, Mask
from bayplan.simulation.state.cluster_state import ClusterState
from bayplan.simulation.state.pods import SimPod

BETTER, SAME, WORSE = -1, 0, 1
MAY_GIVE, MUST_GIVE = 1, 2

Strength = Literal["hard", "asked", "preferred"]
"""A pod's own required rule; a limit or a share that the user asks for; a pod's preference."""


class Title(NamedTuple):
    object: str
    what: str
    source: Source

    def __str__(self) -> str:
        return f"the {self.what} of {self.object}"


class Rule(ABC):
    def __init__(self, state: ClusterState, title: Title, strength: Strength) -> None:
        self.state = state
        self.title = title
        self.strength = strength

    @abstractmethod
    def effects(self, pod: SimPod, rows: Ints) -> Ints:
        """Of moving a pod that the rule is about from its node to each of the rows."""


class Crowding(NamedTuple):
    level: Ints
    """For each node: 0, MAY_GIVE where losing a pod could help, or MUST_GIVE."""
    pressure: Floats | Ints
    """Orders the nodes of one level."""


class Goal(Rule):
    """A rule that moves are made for."""

    @abstractmethod
    def gap(self) -> int: ...

    @abstractmethod
    def distance(self) -> int:
        """It takes at least this many evictions to meet, and none lowers this by more than 1."""

    @abstractmethod
    def crowding(self) -> Crowding: ...

    @abstractmethod
    def pods(self) -> Iterable[SimPod]:
        """All whose eviction can change its gap."""

    @abstractmethod
    def standing(self) -> str:
        """In a few words."""

    def fullness(self) -> float:
        """For a node's limit, the share of the node that is requested."""
        return 0

    def evictions_since(self, gap: int, distance: int) -> int:
        """The fewest that could have brought it from those figures to where it is."""
        return max(distance - self.distance(), int(self.gap() < gap))

    def worth_trying(self, pods: list[SimPod]) -> Iterator[SimPod]:
        """Of one node's pods, in the order in which to try them."""
        return iter(pods)


def effects_of(better: Mask | bool, worse: Mask) -> Ints:
    return np.where(worse, WORSE, np.where(better, BETTER, SAME))
