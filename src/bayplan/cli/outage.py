"""`bayplan outage`."""

from typing import Any

import click

import bayplan
from bayplan.cli.common import Common, common_options, errors_reported
from bayplan.cli.progress import progress_line


@click.command(short_help="Lose each node, rack and zone: what it costs, and what recovers.")
@common_options
@click.option(
    "--by", multiple=True, metavar="LABEL", help="node, rack, zone or any label key. Repeatable."
)
@click.option("--lose", metavar="LABEL=VALUE", help="One named loss, such as zone=us-west-2a.")
@click.option(
    "--count", type=click.IntRange(min=1), default=1, metavar="K", help="Lose K domains at once."
)
@click.option(
    "--group-by",
    multiple=True,
    metavar="LABEL,...",
    help="Pod labels that make a shard, whose pods should not share a domain.",
)
def outage(
    by: tuple[str, ...], lose: str | None, count: int, group_by: tuple[str, ...], **options: Any
) -> None:
    """Lose each node, rack and zone: the replicas that go with it, and whether they come back.

    \b
      bayplan outage cluster.yaml manifests/
      bayplan outage snapshot.json --lose zone=us-west-2a
    """
    common = Common(**options)
    with errors_reported(), progress_line() as progress:
        reply = bayplan.outage(
            common.load(),
            by=by,
            lose=lose,
            count=count,
            group_by=[key.strip() for keys in group_by for key in keys.split(",") if key.strip()],
            runs=common.runs,
            seed=common.seed,
            progress=progress,
        )
    common.finish(reply)
