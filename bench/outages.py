"""Every single node, rack and zone loss of a middling cluster, each with its recovery."""

import json
from collections.abc import Iterator
from pathlib import Path

from bench import mix
from bench.command import JSON_REPLY, median, run_bayplan
from bench.lines import judged

REPEATS = 5


def measure() -> Iterator[bool]:
    with mix.middling_cluster() as files:
        command: list[str | Path] = ["outage", *files, *JSON_REPLY]
        run = median([run_bayplan(command) for _ in range(REPEATS)])
    axes = json.loads(run.output)["domains"]
    if [axis["played"] for axis in axes] != [len(axis["table"]) for axis in axes] or len(axes) != 3:
        raise SystemExit("bayplan did not play every loss")
    losses = sum(axis["played"] for axis in axes)
    text = f"{run.seconds:.1f} s ({losses} losses, {mix.MIDDLING})"
    yield judged("all outages", text, "under 3 s", met=run.seconds < 3)
