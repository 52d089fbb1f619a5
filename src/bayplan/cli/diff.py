"""`bayplan diff`."""

from typing import Any

import click

import bayplan
from bayplan.cli.options import (
    PATH,
    CommonOptions,
    common_options,
    errors_reported,
    limit_options,
    progress_line,
    split_commas,
)
from bayplan.cli.planning import only_option


@click.command(short_help="Compare the cluster before and after a change.")
@click.option(
    "--base", multiple=True, type=PATH, metavar="PATH", help="The cluster before. Repeatable."
)
@click.option("--base-ref", metavar="REF", help="Take the base from PATH in this git revision.")
@common_options
@limit_options
@only_option
def diff(
    base: tuple[str, ...],
    base_ref: str | None,
    only: tuple[str, ...],
    max_memory: float | None,
    max_cpu: float | None,
    **options: Any,
) -> None:
    """Apply a change over the running base, and report what it does, costs and breaks.

    PATH is the cluster after the change. Without --base or --base-ref, the base is PATH without
    --scale and --set-group, and before its Terraform plan. Only findings that are new or worse set
    the exit status.

    \b
      bayplan diff cluster.yaml manifests/ --base-ref main
      bayplan diff dump.json new.yaml --base dump.json
      bayplan diff --live --scale max --set-group apps=m7g.xlarge
    """
    common = CommonOptions(**options)
    with errors_reported(), progress_line() as progress:
        inputs = common.inputs()
        snapshot = inputs[:1] if common.live else []
        reply = bayplan.diff(
            inputs,
            base=[*snapshot, *base] if base else None,
            base_ref=base_ref,
            only=split_commas(only) if only else None,
            seed=common.seed,
            runs=common.runs,
            max_memory=max_memory,
            max_cpu=max_cpu,
            progress=progress,
            **common.load_arguments(),
        )
    common.finish(reply)
