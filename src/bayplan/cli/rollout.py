"""`bayplan rollout`."""

from typing import Any

import click

import bayplan
from bayplan.cli.common import Common, common_options, errors_reported, limit_options
from bayplan.cli.progress import progress_line


@click.command(short_help="Play a workload's next update, and find its worst case.")
@click.argument("target")
@common_options
@limit_options
@click.option(
    "--replicas", type=click.IntRange(min=0), metavar="N", help="Play a change of scale instead."
)
@click.option(
    "--times",
    type=click.IntRange(1, 1000),
    default=1,
    metavar="N",
    help="Show the drift over N updates in a row.",
)
@click.option("--steps", is_flag=True, help="Show one run step by step.")
def rollout(
    target: str,
    replicas: int | None,
    times: int,
    steps: bool,
    max_memory: float | None,
    max_cpu: float | None,
    **options: Any,
) -> None:
    """Play the next update of TARGET: whether it finishes, and how full and skewed it can get.

    If a later PATH changes the template of a workload that a dump shows running, that change
    is what is played.

    \b
      bayplan rollout deploy/web cluster.yaml manifests/
      bayplan rollout deploy/web snapshot.json new.yaml --steps
    """
    common = Common(**options)
    with errors_reported(), progress_line() as progress:
        reply = bayplan.rollout(
            common.load(),
            target,
            namespace=common.namespace,
            replicas=replicas,
            times=times,
            max_memory=max_memory,
            max_cpu=max_cpu,
            steps=steps,
            runs=common.runs,
            seed=common.seed,
            progress=progress,
        )
    common.finish(reply)
