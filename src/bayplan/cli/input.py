"""The options that say what to read."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

import bayplan

if TYPE_CHECKING:
    from bayplan.model.source import Input

INPUT_OPTIONS = (
    click.argument("paths", nargs=-1, metavar="PATH..."),
    click.option(
        "--nodes",
        multiple=True,
        metavar="N:SIZE",
        help="Add planned nodes over three zones: 6:m5.large or 8:cpu=64,memory=128Gi. Repeatable.",
    ),
    click.option(
        "--cni",
        multiple=True,
        metavar="NAME=VALUE",
        help="Set a variable of aws-node, such as WARM_IP_TARGET=2. Repeatable.",
    ),
    click.option(
        "--subnet", multiple=True, metavar="CIDR[@ZONE]", help="A subnet for nodes. Repeatable."
    ),
    click.option(
        "-n",
        "--namespace",
        default="default",
        metavar="NAME",
        help="The namespace of the target, and of objects that state none.",
    ),
    click.option(
        "--kubernetes-version",
        metavar="1.N",
        help="The release to follow.  [default: from the input, else 1.34]",
    ),
)


@dataclass(frozen=True)
class InputOptions:
    paths: tuple[str, ...]
    nodes: tuple[str, ...]
    cni: tuple[str, ...]
    subnet: tuple[str, ...]
    namespace: str
    kubernetes_version: str | None

    def inputs(self) -> "list[Input]":
        if not self.paths and not self.nodes:
            raise click.UsageError("Give at least one file or folder, or - for standard input.")
        return list(self.paths)

    def load_arguments(self) -> dict[str, Any]:
        return {
            "namespace": self.namespace,
            "nodes": self.nodes,
            "cni": self.cni,
            "subnets": self.subnet,
            "kubernetes_version": self.kubernetes_version,
        }

    def load(self, *, max_pods: int | None = None) -> "bayplan.Cluster":
        return bayplan.load(self.inputs(), max_pods=max_pods, **self.load_arguments())
