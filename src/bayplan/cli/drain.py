"""`bayplan drain`."""

from typing import Any

import click

import bayplan
from bayplan.cli.common import Common, common_options, errors_reported
from bayplan.cli.progress import progress_line


@click.command(short_help="Rehearse draining nodes, or upgrading a node group.")
@common_options
@click.option(
    "--node", multiple=True, metavar="NAME", help="Drain these together, not each node alone."
)
@click.option("--group", metavar="NAME", help="Rehearse a managed upgrade of this node group.")
def drain(node: tuple[str, ...], group: str | None, **options: Any) -> None:
    """Evict node by node under the disruption budgets, and name what stops it.

    This only rehearses: no cluster is touched.

    \b
      bayplan drain snapshot.json --node ip-10-0-1-17.ec2.internal
      bayplan drain cluster.yaml manifests/ --group apps
    """
    common = Common(**options)
    with errors_reported(), progress_line() as progress:
        reply = bayplan.drain(
            common.load(), nodes=node, group=group, seed=common.seed, progress=progress
        )
    common.finish(reply)
