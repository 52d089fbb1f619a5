"""`bayplan ips`."""

from typing import Any

import click

import bayplan
from bayplan.cli.common import Common, common_options, errors_reported


@click.command(short_help="Count the VPC addresses that nodes take, by node and subnet.")
@common_options
@click.option("--instance-type", metavar="TYPE", help="With no files: calculate for this EC2 type.")
@click.option(
    "--pods",
    type=click.IntRange(min=0),
    metavar="N",
    help="Pods on each node that need an address, in place of the planned ones.",
)
@click.option(
    "--node-count",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many nodes of --instance-type. `--nodes N` does the same.  [default: 1]",
)
@click.option("--zones", metavar="N|A,B", help="The zones of --instance-type: a number, or names.")
@click.option(
    "--max-pods", type=click.IntRange(min=1), metavar="N", help="kubelet's limit on planned nodes."
)
@click.option("--steps", is_flag=True, help="Show the busiest node's pool growing pod by pod.")
@click.option("--tune", is_flag=True, help="Find the settings that fit with the most headroom.")
def ips(
    instance_type: str | None,
    pods: int | None,
    node_count: int | None,
    zones: str | None,
    max_pods: int | None,
    steps: bool,
    tune: bool,
    **options: Any,
) -> None:
    """Count the addresses that the VPC CNI takes for each node, and whether the subnets last.

    \b
      bayplan ips cluster.yaml manifests/ --tune
      bayplan ips --instance-type m5a.xlarge --pods 10 --nodes 9 --subnet 10.0.0.0/24
    """
    common = Common(**options)
    with errors_reported():
        if instance_type is not None:
            cluster = _calculator(common, instance_type, node_count, zones, max_pods)
            pods = pods or 0
        elif node_count is not None or zones is not None:
            raise click.UsageError("--node-count and --zones go with --instance-type.")
        elif not (common.paths or common.nodes or common.live):
            raise click.UsageError("Give files, or --instance-type and --pods.")
        else:
            cluster = common.load(max_pods=max_pods)
        reply = bayplan.ips(cluster, pods=pods, steps=steps, tune=tune, seed=common.seed)
    common.finish(reply)


def _calculator(
    common: Common, instance_type: str, count: int | None, zones: str | None, max_pods: int | None
) -> "bayplan.Cluster":
    if common.paths or common.live:
        raise click.UsageError(
            "--instance-type is for use without files. Beside them, use --nodes."
        )
    if common.nodes:
        if count is not None or len(common.nodes) > 1 or not common.nodes[0].isdecimal():
            raise click.UsageError("With --instance-type, give the count once, as in --nodes 6.")
        count = int(common.nodes[0])
    names = [name.strip() for name in zones.split(",")] if zones else None
    return bayplan.instances(
        instance_type,
        count=1 if count is None else count,
        zones=int(zones) if zones and zones.isdecimal() else names,
        max_pods=max_pods,
        cni=common.cni,
        subnets=common.subnet,
    )
