"""Prints each figure beside its target, and exits with 1 if any is missed."""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from bench import mix, real_scheduler
from bench.command import run_bayplan
from tests.conformance.control_plane import DEFAULT_VERSION, Manifest

NODES = 5000
DEPLOYMENTS = 1500
DEPLOYMENTS_FOR_THE_SCHEDULER = 40
LEAST_RATIO = 100
MOST_BYTES = 10**9
DEMO = Path(__file__).resolve().parents[1] / "examples" / "shop"
DEMO_RUNS = 5


def main() -> int:
    nodes = [mix.node(index) for index in range(NODES)]
    deployments = [mix.deployment(index) for index in range(DEPLOYMENTS)]
    _report("cluster", f"{NODES:,} nodes; {os.cpu_count()} cores")
    rate, peak_bytes = _time_bayplan(nodes, deployments)
    ratio = rate / _time_scheduler(nodes, deployments[:DEPLOYMENTS_FOR_THE_SCHEDULER])
    fast, small = ratio >= LEAST_RATIO, peak_bytes < MOST_BYTES
    _report("ratio", f"{ratio:,.0f} times; target {LEAST_RATIO} or more: {_verdict(fast)}")
    _report("peak memory", f"{peak_bytes / 1e6:,.0f} MB; target under 1 GB: {_verdict(small)}")
    _time_demo()
    return 0 if fast and small else 1


def _time_bayplan(nodes: list[Manifest], deployments: list[Manifest]) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        files = mix.write_files(nodes, deployments, Path(folder))
        run = run_bayplan(["plan", *files, "--only", "fit", "-o", "json"])
    pods = len(deployments) * mix.REPLICAS
    placed = sum(sum(each["nodes"].values()) for each in json.loads(run.output)["workloads"])
    if placed != pods:
        raise SystemExit(f"bayplan placed {placed:,} of {pods:,} pods")
    rate = pods / run.seconds
    _report(
        "bayplan", f"{rate:,.0f} pods a second ({pods:,} in {run.seconds:.1f} s, whole process)"
    )
    return rate, run.peak_bytes


def _time_scheduler(nodes: list[Manifest], deployments: list[Manifest]) -> float:
    rate = real_scheduler.pods_per_second(nodes, deployments)
    pods = len(deployments) * mix.REPLICAS
    _report("kube-scheduler", f"{rate:,.0f} pods a second ({pods:,} pods, {DEFAULT_VERSION})")
    return rate


def _time_demo() -> None:
    runs = [run_bayplan(["plan", DEMO, "--fail-on", "never"]) for _ in range(DEMO_RUNS)]
    _report(
        "demo", f"{statistics.median(run.seconds for run in runs):.2f} s (median of {DEMO_RUNS})"
    )


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def _report(subject: str, text: str) -> None:
    print(f"{subject:<16}{text}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
