"""How the values in bayplan's sampled runs compare with those of the real rollouts."""

from collections.abc import Iterator, Sequence
from statistics import mean

from tests.builders import HOST, ZONE
from tests.conformance.rollouts.comparison import Trial, ranges

_FIGURES = {
    "peak_pods_per_node": "peak pods on a node",
    "fewest_serving": "fewest serving",
    "final_pods_per_node": "final pods on a node",
    f"final_skew[{ZONE}]": "final zone skew",
    f"final_skew[{HOST}]": "final hostname skew",
}


def table(trials: Sequence[Trial]) -> Iterator[str]:
    """Lines of Markdown. A real value that no sampled run has a figure for counts as a miss."""
    yield "| Mode | Figure | Rollouts | Real mean | Sampled mean | Real value among the samples |"
    yield "|---|---|--:|--:|--:|--:|"
    for mode in dict.fromkeys(trial.real.mode for trial in trials):
        for name, title in _FIGURES.items():
            pairs = [
                (trial.figures[name], ranges(trial.reply)[name].samples or ())
                for trial in trials
                if trial.real.mode == mode and name in trial.figures
            ]
            if pairs:
                yield f"| {mode} | {title} | {' | '.join(_cells(pairs))} |"


def _cells(pairs: Sequence[tuple[int, Sequence[int]]]) -> list[str]:
    means = [mean(samples) for _, samples in pairs if samples]
    return [
        str(len(pairs)),
        f"{mean(real for real, _ in pairs):.2f}",
        f"{mean(means):.2f}" if means else "none",
        f"{mean(real in samples for real, samples in pairs):.0%}",
    ]
