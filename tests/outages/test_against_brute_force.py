"""Worst and bound against every install on tiny clusters, worked out with none of bayplan."""

from collections import Counter
from random import Random

import pytest

from tests.builders import HOST, ZONE, away_from, deployment, node, spread, term
from tests.outages.build import RACK, outage


class Case:
    def __init__(self, seed):
        dice = Random(seed)
        self.labels = [
            {HOST: f"n{n}", ZONE: dice.choice("abc"), RACK: dice.choice("12")}
            for n in range(dice.randint(2, 5))
        ]
        self.room = [dice.randint(1, 4) for _ in self.labels]
        self.replicas = dice.randint(2, 6)
        keys = dice.sample((HOST, ZONE, RACK), dice.choice((0, 1, 1, 2)))
        self.skews = {key: dice.randint(1, 2) for key in keys}
        self.apart_by = dice.choice((None, None, None, HOST, ZONE))

    def manifests(self):
        nodes = zip(self.labels, self.room, strict=True)
        web = deployment(
            "web",
            self.replicas,
            cpu=1,
            topologySpreadConstraints=[spread(key, "web", n) for key, n in self.skews.items()],
            affinity=away_from(term("web", self.apart_by)) if self.apart_by else {},
        )
        return [*(node(labels[HOST], cpu, labels=labels) for labels, cpu in nodes), web]

    def totals(self, pods, *keys):
        totals = Counter()
        for labels, count in zip(self.labels, pods, strict=True):
            totals[tuple(labels[key] for key in keys)] += count
        return totals

    def allows(self, pods, row):
        def beside(key):
            return self.totals(pods, key)[(self.labels[row][key],)]

        return (
            pods[row] < self.room[row]
            and not (self.apart_by and beside(self.apart_by))
            and all(
                beside(key) + 1 - min(self.totals(pods, key).values()) <= skew
                for key, skew in self.skews.items()
            )
        )

    def installs(self):
        """Unfinished ones too, which never lose more than what they grow into."""
        seen = latest = {(0,) * len(self.room)}
        for _ in range(self.replicas):
            latest = {
                (*pods[:row], pods[row] + 1, *pods[row + 1 :])
                for pods in latest
                for row in range(len(pods))
                if self.allows(pods, row)
            }
            seen = seen | latest
        return seen

    def most_lost(self, label, count):
        keys = (ZONE, RACK) if label == "rack" else (label,)
        by_size = (sorted(self.totals(pods, *keys).values()) for pods in self.installs())
        return max(sum(sizes[-count:]) for sizes in by_size)


def figures(case, count):
    for axis in outage(*case.manifests(), count=count, runs=2).domains:
        lost = axis.workloads[0].lost
        yield lost.worst, case.most_lost(axis.label, count), lost.bound


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("seed", range(30))
def test_the_truth_lies_between_worst_and_bound(seed, count):
    for worst, truth, bound in figures(Case(seed), count):
        assert worst <= truth <= bound


def test_with_one_rule_the_worst_install_is_found():
    cases = [Case(seed) for seed in range(100, 160)]
    simple = [case for case in cases if len(case.skews) + bool(case.apart_by) <= 1]

    assert len(simple) > 20
    for case in simple:
        assert all(worst == truth for worst, truth, _ in figures(case, 1)), vars(case)
