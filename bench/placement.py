"""150,000 pods on 5,000 nodes: bayplan beside the real scheduler, and what addresses add."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import mix, real_scheduler
from bench.command import Run, median, run_bayplan
from bench.lines import judged, report
from tests.conformance.control_plane import DEFAULT_VERSION

NODES = 5000
DEPLOYMENTS = 1500
DEPLOYMENTS_FOR_THE_SCHEDULER = 40
PODS = DEPLOYMENTS * mix.REPLICAS
REPEATS = 3


def measure() -> Iterator[bool]:
    nodes = [mix.node(index) for index in range(NODES)]
    deployments = [mix.deployment(index) for index in range(DEPLOYMENTS)]
    with tempfile.TemporaryDirectory() as folder:
        files = mix.write_files(nodes, deployments, Path(folder))
        # In turns, so that a slow spell of the machine falls on both alike.
        pairs = [(_plan(files, "fit"), _plan(files, "fit,addresses")) for _ in range(REPEATS)]
    fit, both = (median(runs) for runs in zip(*pairs, strict=True))
    if len(json.loads(both.output)["subnets"]) != len(mix.subnet_options()):
        raise SystemExit("bayplan did not count the addresses")
    rate = PODS / fit.seconds
    report(
        "bayplan", f"{rate:,.0f} pods a second ({PODS:,} on {NODES:,} nodes in {fit.seconds:.1f} s)"
    )
    peer = real_scheduler.pods_per_second(nodes, deployments[:DEPLOYMENTS_FOR_THE_SCHEDULER])
    few = DEPLOYMENTS_FOR_THE_SCHEDULER * mix.REPLICAS
    report("kube-scheduler", f"{peer:,.0f} pods a second ({few:,} pods, {DEFAULT_VERSION})")
    yield judged("ratio", f"{rate / peer:,.0f} times", "100 or more", met=rate >= 100 * peer)
    megabytes = fit.peak_bytes / 1e6
    yield judged("peak memory", f"{megabytes:,.0f} MB", "under 1 GB", met=megabytes < 1000)
    added = both.seconds / fit.seconds - 1
    yield judged("addresses", f"{added:+.0%} ({both.seconds:.1f} s)", "under 20%", met=added < 0.2)


def _plan(files: list[Path], questions: str) -> Run:
    options = [*mix.subnet_options(), "--fail-on", "never", "-o", "json"]
    run = run_bayplan(["plan", *files, "--only", questions, *options])
    placed = sum(sum(each["nodes"].values()) for each in json.loads(run.output)["workloads"])
    if placed != PODS:
        raise SystemExit(f"bayplan placed {placed:,} of {PODS:,} pods")
    return run
