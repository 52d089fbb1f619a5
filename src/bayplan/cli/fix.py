"""`bayplan fix`."""

from typing import Any

import click

import bayplan
from bayplan.cli.common import Common, common_options, errors_reported, limit_options
from bayplan.cli.progress import progress_line


@click.command(short_help="Find the smallest changes that cure findings, and check each.")
@common_options
@limit_options
@click.option("--write", is_flag=True, help="Change the files. Otherwise a diff is printed.")
@click.option(
    "--only",
    multiple=True,
    metavar="CODE|TARGET,...",
    help="Only findings with this code, or of this object. Repeatable.",
)
@click.option(
    "--allow-weaker", is_flag=True, help="Also choose changes that give up some availability."
)
def fix(
    write: bool,
    only: tuple[str, ...],
    allow_weaker: bool,
    max_memory: float | None,
    max_cpu: float | None,
    **options: Any,
) -> None:
    """Try changes for each finding, ask every question again, and offer those that cure it and
    add no error. Dumps, rendered charts and standard input get patches in place of a diff.

    \b
      bayplan fix cluster.yaml manifests/
      bayplan fix --live manifests/ --only deploy/web --write
    """
    common = Common(**options)
    with errors_reported(), progress_line() as progress:
        reply = bayplan.fix(
            common.inputs(),
            write=write,
            only=[name.strip() for names in only for name in names.split(",") if name.strip()],
            allow_weaker=allow_weaker,
            known=common.baseline[1] if common.baseline else (),
            max_memory=max_memory,
            max_cpu=max_cpu,
            runs=common.runs,
            seed=common.seed,
            progress=progress,
            **common.load_arguments(),
        )
    common.finish(reply)
