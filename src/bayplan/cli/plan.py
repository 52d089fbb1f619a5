"""`bayplan plan`."""

from typing import Any

import click

import bayplan
from bayplan.cli.common import Common, common_options, errors_reported, limit_options
from bayplan.cli.progress import progress_line


@click.command(short_help="Place every pod, and report what would go wrong.")
@common_options
@limit_options
@click.option(
    "--only",
    multiple=True,
    metavar="QUESTION,...",
    help="Ask only these questions: rules, fit, addresses, rollout, outage, drain, traffic.",
)
@click.option("--pods", is_flag=True, help="List each pod with its node, zone and rack.")
def plan(
    only: tuple[str, ...],
    pods: bool,
    max_memory: float | None,
    max_cpu: float | None,
    **options: Any,
) -> None:
    """Place every pod as kube-scheduler would, and report what would go wrong.

    Each PATH is a file, a folder or - for standard input: manifests, `kubectl get -o yaml|json`
    output, an eksctl ClusterConfig or a bayplan Config, applied in order.

    \b
      bayplan plan manifests/ --nodes 6:m5.large
      helm template ./chart | bayplan plan cluster.yaml -
    """
    common = Common(**options)
    questions = [name.strip() for names in only for name in names.split(",") if name.strip()]
    with errors_reported(), progress_line() as progress:
        cluster = common.load()
        reply = bayplan.plan(
            cluster,
            only=questions if only else None,
            seed=common.seed,
            pods=pods,
            detail=common.output == "html",
            runs=common.runs,
            max_memory=max_memory,
            max_cpu=max_cpu,
            progress=progress,
        )
    common.finish(reply)
