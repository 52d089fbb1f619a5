"""`bayplan route`."""

import re
from typing import Any

import click

import bayplan
from bayplan.cli.common import Common, common_options, errors_reported


def _range(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    found = re.fullmatch(r"([0-9]{1,7})(?:(?:-|:|\.\.)([0-9]{1,7}))?", text)
    if found is None:
        raise click.BadParameter(f"{text!r} is not a count or a range such as 3-20")
    return int(found[1]), int(found[2] or found[1])


@click.command(short_help="Follow a Service's calls: which pod answers, from where.")
@click.argument("target")
@common_options
@click.option(
    "--from",
    "calls_from",
    metavar="TARGET",
    help="The workload that calls.  [default: all nodes equally]",
)
@click.option("--port", metavar="NAME|NUMBER", help="The Service's port.  [default: the first]")
@click.option("--external", is_flag=True, help="Follow calls that arrive from outside the cluster.")
@click.option("--compare", is_flag=True, help="Show every routing mode side by side.")
@click.option(
    "--replicas",
    metavar="MIN-MAX",
    callback=_range,
    help="The replica counts to examine.  [default: the autoscaler's]",
)
def route(
    target: str,
    calls_from: str | None,
    port: str | None,
    external: bool,
    compare: bool,
    replicas: tuple[int, int] | None,
    **options: Any,
) -> None:
    """Follow the calls to the Service TARGET: which pods answer each node, how many calls cross
    zones or are dropped, and how that changes with an update, a scale-in or a lost zone.

    \b
      bayplan route svc/web cluster.yaml manifests/ --compare
      bayplan route svc/web snapshot.json --from deploy/gateway
    """
    common = Common(**options)
    with errors_reported():
        reply = bayplan.route(
            common.load(),
            target,
            namespace=common.namespace,
            calls_from=calls_from,
            port=port,
            external=external,
            compare=compare,
            replicas=replicas,
            runs=common.runs,
            seed=common.seed,
        )
    common.finish(reply)
