"""The rollout question: the cases with known answers, and every workload of a middling cluster."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import mix
from bench.command import run_bayplan
from bench.lines import judged

CASES = Path(__file__).resolve().parents[1] / "tests" / "cases"
TARGETS = {
    "big-pods": "deploy/big",
    "big-pods-slots": "deploy/big",
    "rollout-skew": "deploy/web",
    "rollout-deadlock": "deploy/web",
}
NODES, DEPLOYMENTS, REPLICAS = 100, 100, 30

_OPTIONS = ("--fail-on", "never", "-o", "json")


def measure() -> Iterator[bool]:
    for case, target in TARGETS.items():
        run = run_bayplan(["rollout", target, CASES / f"{case}.yaml", *_OPTIONS])
        yield judged(case, f"{run.seconds:.2f} s", "under 2 s", met=run.seconds < 2)
    nodes = [mix.node(index) for index in range(NODES)]
    deployments = [mix.deployment(index, REPLICAS) for index in range(DEPLOYMENTS)]
    with tempfile.TemporaryDirectory() as folder:
        files = mix.write_files(nodes, deployments, Path(folder))
        run = run_bayplan(["plan", *files, "--only", "rollout", *_OPTIONS])
    rollouts = json.loads(run.output)["rollouts"]
    if [each["finishes"] for each in rollouts] != ["always"] * DEPLOYMENTS:
        raise SystemExit("bayplan did not prove that every rollout finishes")
    size = f"{DEPLOYMENTS * REPLICAS:,} pods on {NODES} nodes, {rollouts[0]['runs']} runs each"
    yield judged("all rollouts", f"{run.seconds:.1f} s ({size})", "under 5 s", met=run.seconds < 5)
