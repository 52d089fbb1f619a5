"""What ten times the pods, and ten times the nodes, cost."""

from collections.abc import Iterator

from bench import mix
from bench.command import median
from bench.lines import judged
from bench.placement import DEPLOYMENTS, NODES, REPEATS, placed


def measure() -> Iterator[bool]:
    few_pods = _seconds(NODES, DEPLOYMENTS // 10)
    steps = {
        "10 times the pods": (few_pods, _seconds(NODES, DEPLOYMENTS)),
        "10 times the nodes": (_seconds(NODES // 10, DEPLOYMENTS // 10), few_pods),
    }
    for subject, (before, after) in steps.items():
        text = f"{after / before:.1f} times the time ({before:.1f} s to {after:.1f} s)"
        yield judged(subject, text, "at most 12", met=after <= 12 * before)


def _seconds(nodes: int, deployments: int) -> float:
    with mix.cluster(nodes, deployments) as files:
        return median([placed(files, deployments * mix.REPLICAS) for _ in range(REPEATS)]).seconds
