"""The rollout question: the cases with known answers, and every workload of a middling cluster."""

import json
from collections.abc import Iterator
from pathlib import Path

from bench import mix
from bench.command import JSON_REPLY, median, run_bayplan
from bench.lines import judged

CASES = Path(__file__).resolve().parents[1] / "tests" / "cases"
TARGETS = {
    "big-pods": "deploy/big",
    "big-pods-slots": "deploy/big",
    "rollout-skew": "deploy/web",
    "rollout-deadlock": "deploy/web",
}

REPEATS = 5


def measure() -> Iterator[bool]:
    for case, target in TARGETS.items():
        run = run_bayplan(["rollout", target, CASES / f"{case}.yaml", *JSON_REPLY])
        yield judged(case, f"{run.seconds:.2f} s", "under 2 s", met=run.seconds < 2)
    with mix.middling_cluster() as files:
        command: list[str | Path] = ["plan", *files, "--only", "rollout", *JSON_REPLY]
        run = median([run_bayplan(command) for _ in range(REPEATS)])
    rollouts = json.loads(run.output)["rollouts"]
    if {each["finishes"] for each in rollouts} != {"always"}:
        raise SystemExit("bayplan did not prove that every rollout finishes")
    size = f"{len(rollouts)} workloads, {mix.MIDDLING}, {rollouts[0]['runs']} runs each"
    yield judged("all rollouts", f"{run.seconds:.1f} s ({size})", "under 5 s", met=run.seconds < 5)
