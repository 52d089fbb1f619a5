"""Every choice that Kubernetes leaves open is made here, so that a run can be repeated."""

from collections.abc import Sized
from random import Random
from typing import Literal, Protocol
from zlib import crc32

Choice = Literal[
    "node",
    "preemption-start",
    "preemption-node",
    "victim",
    "daemon-node",
    "duration",
    "domain",
    "zone",
    "node-group",
]


class Chooser(Protocol):
    def choose(self, choice: Choice, options: Sized) -> int:
        """The index of the option to take. `options` is a sequence and is never empty."""


class SeededChooser:
    """Takes each option equally often, as the real components do."""

    def __init__(self, seed: int) -> None:
        self._random = Random(seed)

    def choose(self, choice: Choice, options: Sized) -> int:
        return int(self._random.random() * len(options))


def run_seed(seed: int, run: int) -> int:
    """The seed of one of several sampled runs. Two different seeds share no run."""
    return (abs(seed) * 2 + (seed < 0)) * 1_000_003 + run + 1


def chooser_of(workload_id: str, seed: int) -> SeededChooser:
    """A stream of its own, which no other workload's choices can move."""
    return SeededChooser(seed << 32 | crc32(workload_id.encode()))
