"""Prints each figure beside its target, and exits with 1 if any is missed.

Every time is of a whole process, from its start to its exit.
"""

import os
import sys
from pathlib import Path

from bench import outages, placement, rollouts
from bench.command import median, run_bayplan
from bench.lines import report

DEMO = Path(__file__).resolve().parents[1] / "examples" / "shop"
DEMO_RUNS = 5


def main() -> int:
    report("machine", f"{os.cpu_count()} cores")
    met = [*placement.measure(), *rollouts.measure(), *outages.measure()]
    runs = [run_bayplan(["plan", DEMO, "--fail-on", "never"]) for _ in range(DEMO_RUNS)]
    report("demo", f"{median(runs).seconds:.2f} s (median of {DEMO_RUNS})")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
