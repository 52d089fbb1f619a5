"""Randomness with a theme: each cluster uses a few features far more than the others.

With even odds throughout, cases that need one feature on several pods at once (two pods on one
port, a node at its volume limit) would hardly ever arise.
"""

import random
from collections.abc import Sequence
from typing import TypeVar

Option = TypeVar("Option")

FEATURES = ("node-affinity", "pod-affinity", "ports", "priority", "resources", "spread", "volumes")
_THEME_FACTOR = 3.5


class Dice(random.Random):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        # The first theme goes round with the seed, so that a short run has them all.
        self.themes = {FEATURES[seed % len(FEATURES)], self.choice(FEATURES)}

    def chance(self, odds: float) -> bool:
        return self.random() < odds

    def uses(self, feature: str, odds: float) -> bool:
        return self.chance(odds * _THEME_FACTOR if feature in self.themes else odds)

    def pick(self, *options: Option) -> Option:
        return self.choice(options)

    def some(self, options: Sequence[Option], fewest: int, most: int) -> list[Option]:
        return self.sample(options, min(len(options), self.randint(fewest, most)))

    def times(self, most: int) -> range:
        """One repeat or more, and usually one."""
        return range(min(self.randint(1, most), self.randint(1, most)))
