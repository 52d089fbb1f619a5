"""The commands on realistic dumps, with fixed groups and under Karpenter.

The 2,000-node runs take minutes, so they are a part of their own, `realistic_large`.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from bench import release
from bench.command import JSON_REPLY, Run, peak_bytes_with_workers, run_bayplan
from bench.lines import judged, report

SEED = 23
"""Tuning was done on other seeds."""
_OUT_OF_BUDGET = re.compile("budget|for speed")


class Dumps:
    def __init__(self, folder: Path, *, karpenter: bool) -> None:
        self._folder, self._karpenter = folder, karpenter
        self.file = cache(self._write)
        self.run = cache(self._run)

    def _write(self, nodes: int) -> Path:
        """In a process of its own: a child's peak memory starts from that of its parent."""
        file = self._folder / f"{nodes}.json"
        options = [str(nodes), str(SEED), *["--karpenter"] * self._karpenter]
        with file.open("w") as out:
            command = [sys.executable, "-m", "bench.realistic_dump", *options]
            subprocess.run(command, stdout=out, check=True)
        return file

    def _run(self, command: str, nodes: int, *options: str) -> Run:
        return run_bayplan([command, self.file(nodes), *options, *JSON_REPLY])

    def reply(self, command: str, nodes: int, *options: str) -> dict:
        return json.loads(self.run(command, nodes, *options).output)


@contextmanager
def _dumps(*, karpenter: bool) -> Iterator[Dumps]:
    report("realistic dumps", "under Karpenter" if karpenter else "with fixed groups")
    with tempfile.TemporaryDirectory() as folder:
        yield Dumps(Path(folder), karpenter=karpenter)


def measure() -> Iterator[bool]:
    for karpenter in (False, True):
        with _dumps(karpenter=karpenter) as dumps:
            yield from _plans(dumps)
            for nodes in (6, 20, 200):
                yield _ratio(
                    f"fix, {nodes}", dumps.run("fix", nodes), dumps.run("plan", nodes), "plan", 10
                )
            yield _ratio(
                "outage, 200", dumps.run("outage", 200), dumps.run("outage", 20), "20 nodes", 12
            )
            scale = ("--scale", f"{_a_deployment(dumps.reply('plan', 200))}=3")
            yield _ratio(
                "diff, 200", dumps.run("diff", 200, *scale), dumps.run("plan", 200), "plan", 1.5
            )
            needed = dumps.reply("capacity", 200, "--survive", "zone")["nodes"]["needed"]
            text = f"{needed} nodes to survive a zone"
            yield judged("capacity, 200", text, "about 240", met=bool(needed) and needed <= 264)


def measure_large() -> Iterator[bool]:
    for karpenter in (False, True):
        with _dumps(karpenter=karpenter) as dumps:
            run = dumps.run("plan", 2000)
            yield _ratio("plan, 2,000", run, dumps.run("plan", 200), "200 nodes", 12)
            megabytes = peak_bytes_with_workers(["plan", dumps.file(2000), *JSON_REPLY]) / 1e6
            yield judged("its memory", f"{megabytes:,.0f} MB", "under 1.5 GB", met=megabytes < 1500)
            reply, run = dumps.reply("capacity", 2000), dumps.run("capacity", 2000)
            needed, bound = reply["nodes"]["needed"], reply["nodes"]["lower_bound"]
            text = f"{needed} nodes, against a bound of {bound}, in {run.seconds:.0f} s"
            yield judged(
                "capacity, 2,000", text, "within 20%", met=bool(needed) and needed <= 1.2 * bound
            )


def _plans(dumps: Dumps) -> Iterator[bool]:
    for nodes in (20, 200):
        arguments = ["plan", dumps.file(nodes), *JSON_REPLY]
        released, run = release.in_turns(partial(run_bayplan, arguments), 3)
        yield release.judged_time(f"plan, {nodes}", released, run, most=1 / 3)
    reply = dumps.reply("plan", 200)
    reasons = (each["unchecked_reasons"] for each in reply["answers"])
    left = sum(
        len(names) for each in reasons for why, names in each.items() if _OUT_OF_BUDGET.search(why)
    )
    yield judged("left for budget", f"{left} objects at 200 nodes", "none", met=not left)
    cut_short = [each for each in reply["assumptions"] if "ran out of budget" in each]
    yield judged("searches cut short", " ".join(cut_short) or "none", "none", met=not cut_short)


def _ratio(subject: str, run: Run, other: Run, other_name: str, most: float) -> bool:
    ratio = run.seconds / other.seconds
    text = f"{run.seconds:.1f} s, {ratio:.1f} times {other_name} ({other.seconds:.1f} s)"
    return judged(subject, text, f"at most {most:g} times", met=ratio <= most)


def _a_deployment(plan: dict) -> str:
    pairs = (each for each in plan["workloads"] if each["replicas"] == 2)
    return next(each["name"] for each in pairs if each["name"].startswith("deployment/"))
