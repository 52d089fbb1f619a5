"""Placement beside that of the last release, and the means to compare any run with it."""

import compileall
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench import mix
from bench.command import Run
from bench.lines import judged
from bench.placement import NODES, PODS, REPEATS, placed

REVISION = "af738b9"
TOLERANCE = 0.05
"""How much more time or memory still counts as the same."""

_CHECKOUT = Path(__file__).resolve().parents[1]


def measure() -> Iterator[bool]:
    for replicas in (mix.REPLICAS, 10):
        with mix.cluster(NODES, PODS // replicas, replicas=replicas) as files:
            released, run = in_turns(partial(placed, files, PODS, "fit"), REPEATS)
        yield judged_time(f"{replicas} to a workload", released, run, most=1 + TOLERANCE)


def in_turns(run: Callable[[Path], Run], repeats: int) -> tuple[Run, Run]:
    """The quickest run of the release, and that of the checkout, since noise only adds time.

    They take turns at going first, so that a change in the machine's speed falls on both.
    """
    with tempfile.TemporaryDirectory() as folder:
        sources = [_export(Path(folder)), _CHECKOUT / "src"]
        runs: dict[Path, list[Run]] = {source: [] for source in sources}
        for source in sources:
            compileall.compile_dir(source, quiet=1)
        for _ in range(repeats):
            for source in sources:
                runs[source].append(run(source))
            sources.reverse()
    released, present = (min(each, key=lambda one: one.seconds) for each in runs.values())
    return released, present


def judged_time(subject: str, released: Run, run: Run, *, most: float) -> bool:
    ratio = run.seconds / released.seconds
    text = f"{run.seconds:.1f} s ({run.cpu_seconds:.1f} of CPU), {ratio:.2f} times {REVISION}'s"
    return judged(subject, text, f"at most {most:.3g} times", met=ratio <= most)


def _export(folder: Path) -> Path:
    archive = folder / "src.tar"
    if subprocess.run(["git", "archive", "-o", archive, REVISION, "src"], cwd=_CHECKOUT).returncode:
        raise SystemExit(f"this part needs a clone whose history has {REVISION}")
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return folder / "src"
