"""Records the real scheduler, or replays recordings: python -m tests.conformance.scheduler."""

import sys
import tempfile
from pathlib import Path

import click

from tests.conformance.scheduler import recorder, recording, seeds
from tests.conformance.scheduler.comparison import mismatches
from tests.conformance.scheduler.coverage import EXPECTED, coverage

_EXISTING = click.Path(exists=True, path_type=Path)


@click.group()
def main() -> None:
    """Judge bayplan by the real kube-scheduler."""


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--full", is_flag=True, help="Record the full suite, not the committed sample.")
def record(folder: Path, full: bool) -> None:
    """Write one recording for each Kubernetes version into FOLDER."""
    folder.mkdir(parents=True, exist_ok=True)
    for version, numbers in (seeds.FULL if full else seeds.COMMITTED).items():
        path = folder / f"scheduler-{version}{recording.SUFFIX}"
        recording.save(recorder.record(version, numbers), path)
        click.echo(path)


@main.command()
@click.argument("path", type=_EXISTING)
@click.option("--seed", type=int, multiple=True, help="Replay only this cluster. Repeatable.")
def replay(path: Path, seed: tuple[int, ...]) -> None:
    """Print each pod in PATH, a recording or a folder of them, on which bayplan differs."""
    chosen = [each for each in recording.load(path) if not seed or each.seed in seed]
    if not chosen:
        raise click.UsageError(f"{path} holds no such seed")
    folder = Path(tempfile.mkdtemp(prefix="mismatches-"))
    count = 0
    for each in chosen:
        for mismatch in mismatches(each, folder):
            count += 1
            click.echo(f"{mismatch}\n")
    click.echo(f"{count} of {sum(len(each.turns) for each in chosen)} pods differ")
    if count:
        sys.exit(1)
    folder.rmdir()


@main.command(name="coverage")
@click.argument("path", type=_EXISTING)
def show_coverage(path: Path) -> None:
    """Count the pods in PATH that show each outcome, score plugin and reason."""
    counts = coverage(recording.load(path))
    for mark in EXPECTED:
        click.echo(f"{counts[mark]:6}  {mark}")


main()
