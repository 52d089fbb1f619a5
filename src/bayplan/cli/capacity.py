"""`bayplan capacity`."""

import os
from typing import Any

import click

import bayplan
from bayplan.cli.common import Common, common_options, errors_reported, read_share
from bayplan.cli.progress import progress_line


@click.command(
    short_help="How many more replicas fit, or how few nodes would do.",
    options_metavar="[OPTIONS] [TARGET]",
)
@common_options
@click.option(
    "--target-use",
    metavar="PERCENT",
    callback=read_share,
    help="Keep requests to this share of each group's CPU and memory, such as 80%.",
)
@click.option(
    "--survive",
    type=click.Choice(["zone", "rack"]),
    help="Still hold everything after losing any one.",
)
def capacity(
    paths: tuple[str, ...], target_use: float | None, survive: str | None, **options: Any
) -> None:
    """Count how many more replicas of TARGET fit, and say what stops the next one.

    Without a TARGET, find the fewest nodes of each group that hold everything.

    \b
      bayplan capacity deploy/web cluster.yaml manifests/
      bayplan capacity snapshot.json --target-use 80% --survive zone
    """
    target = paths[0] if paths and _is_target(paths[0]) else None
    common = Common(paths=paths[1:] if target else paths, **options)
    with errors_reported():
        cluster = common.load()
        with progress_line() as progress:
            reply = bayplan.capacity(
                cluster,
                target,
                namespace=common.namespace,
                target_use=target_use,
                survive=survive,
                runs=common.runs,
                seed=common.seed,
                progress=progress,
            )
    common.finish(reply)


def _is_target(word: str) -> bool:
    """A path that exists wins, and so does one that is written like a manifest's."""
    from bayplan.questions.targets import parse_target

    if os.path.lexists(word) or word.endswith((".yaml", ".yml", ".json")):
        return False
    try:
        parse_target(word, "default")
    except bayplan.UsageError:
        return False
    return True
