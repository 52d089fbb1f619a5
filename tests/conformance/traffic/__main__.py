"""Records the controller and kube-proxy, or replays them: python -m tests.conformance.traffic."""

import sys
import tempfile
from pathlib import Path

import click

from tests.conformance.control_plane import DEFAULT_VERSION
from tests.conformance.traffic import network_namespace, recorder, recording, seeds
from tests.conformance.traffic.comparison import mismatches
from tests.conformance.traffic.coverage import coverage

_EXISTING = click.Path(exists=True, path_type=Path)


@click.group()
def main() -> None:
    """Judge bayplan by the real EndpointSlice controller and kube-proxy."""


@main.command()
@click.argument(
    "folder", type=click.Path(file_okay=False, path_type=Path), default=recording.FOLDER
)
@click.option("--full", is_flag=True, help="Record the full suite, not the committed sample.")
def record(folder: Path, full: bool) -> None:
    """Write the hints, and the routes of each Kubernetes version, into FOLDER."""
    if reason := network_namespace.obstacle():
        raise click.ClickException(reason)
    folder.mkdir(parents=True, exist_ok=True)
    suite = seeds.FULL if full else seeds.COMMITTED
    jobs = [("hints", recorder.record_hints, DEFAULT_VERSION, suite.hints)]
    jobs += [("routes", recorder.record_routes, *each) for each in suite.routes.items()]
    for subject, make, version, numbers in jobs:
        path = folder / f"{subject}-{version}{recording.SUFFIX}"
        recording.save(make(version, numbers), path)
        click.echo(path)


@main.command()
@click.argument("path", type=_EXISTING, default=recording.FOLDER)
@click.option("--seed", type=int, multiple=True, help="Replay only this layout. Repeatable.")
def replay(path: Path, seed: tuple[int, ...]) -> None:
    """Print each Service in PATH, a recording or a folder of them, on which bayplan differs."""
    chosen = [each for each in recording.load(path) if not seed or each.seed in seed]
    if not chosen:
        raise click.UsageError(f"{path} holds no such seed")
    folder = Path(tempfile.mkdtemp(prefix="mismatches-"))
    found = [mismatch for each in chosen for mismatch in mismatches(each, folder)]
    for mismatch in found:
        click.echo(f"{mismatch}\n")
    click.echo(f"{len(found)} answers differ, for {sum(len(r.outcomes) for r in chosen)} Services")
    if found:
        sys.exit(1)
    folder.rmdir()


@main.command(name="coverage")
@click.argument("path", type=_EXISTING, default=recording.FOLDER)
def show_coverage(path: Path) -> None:
    """Count the Services in PATH that show each outcome, and the rules of each mode."""
    for mark, count in sorted(coverage(recording.load(path)).items()):
        click.echo(f"{count:6}  {mark}")


@main.command(hidden=True)
@click.argument("version")
@click.argument("path", type=click.Path(path_type=Path))
@click.argument("numbers", type=int, nargs=-1)
def inside(version: str, path: Path, numbers: tuple[int, ...]) -> None:
    """The part of recording that runs in the network namespace."""
    network_namespace.bring_up_loopback()
    recording.save(recorder.record_here(version, numbers, routed=True), path)


main()
