"""`plan` with every question, and a Service for each workload."""

import json
from collections.abc import Iterator

from bench import mix
from bench.command import median
from bench.lines import judged
from bench.placement import DEPLOYMENTS, NODES, PODS, REPEATS, placed


def measure() -> Iterator[bool]:
    with mix.middling_cluster(services=True) as files:
        run = median([placed(files, 3_000, None) for _ in range(REPEATS)])
    text = f"{run.seconds:.1f} s ({mix.MIDDLING})"
    yield judged("every question", text, "under 8 s", met=run.seconds < 8)
    with mix.cluster(NODES, DEPLOYMENTS, services=True) as files:
        run = placed(files, PODS, None)
    if not any("For speed" in each for each in json.loads(run.output)["assumptions"]):
        raise SystemExit("bayplan did not say what it sampled less")
    text = f"{run.seconds:.0f} s, {run.peak_bytes / 1e6:,.0f} MB ({PODS:,} pods on {NODES:,} nodes)"
    met = run.seconds < 120 and run.peak_bytes < 2e9
    yield judged("every question", text, "under 120 s and 2 GB", met=met)
