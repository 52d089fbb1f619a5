"""`bayplan explain`."""

from typing import Any

import click

import bayplan
from bayplan.cli.common import Common, common_options, errors_reported


@click.command(short_help="Judge one pod against every node.")
@click.argument("target")
@common_options
def explain(target: str, **options: Any) -> None:
    """Judge one pod against every node: why it does not fit, or what each plugin scores.

    TARGET is as in kubectl. A pod is judged at its turn in the plan; a workload by its first
    Pending replica, or else by one more.

    \b
      bayplan explain deploy/web -n shop cluster.yaml manifests/
    """
    common = Common(**options)
    with errors_reported():
        reply = bayplan.explain(common.load(), target, namespace=common.namespace, seed=common.seed)
    common.finish(reply)
