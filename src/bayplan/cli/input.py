"""The options that say what to read."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import click

import bayplan
from bayplan.cli.progress import progress_line

if TYPE_CHECKING:
    from bayplan.model.source import Input

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}


class Seconds(click.ParamType[float]):
    """`30`, or as kubectl takes it: `30s`, `2m`."""

    name = "seconds"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        match = re.fullmatch(r"([0-9]*\.?[0-9]+)(ms|s|m|h|)", str(value))
        if not match or not float(match[1]):
            self.fail(f"{value!r} is not a time above 0, such as 30 or 2m", param, ctx)
        return float(match[1]) * _UNITS[match[2]]


CONNECTION_OPTIONS = (
    click.option(
        "--context", metavar="NAME", help="The kubeconfig's context.  [default: the current one]"
    ),
    click.option(
        "--kubeconfig", metavar="FILE", help="In place of $KUBECONFIG and ~/.kube/config."
    ),
    click.option(
        "--request-timeout",
        type=Seconds(),
        default=30.0,
        metavar="SECONDS",
        help="How long the API server or an exec plugin may stay silent.  [default: 30]",
    ),
)
AWS_OPTION = click.option(
    "--aws",
    is_flag=True,
    help="Also read the cluster's instances, subnets, ENIs, placement groups and node groups.",
)

INPUT_OPTIONS = (
    click.argument("paths", nargs=-1, metavar="PATH..."),
    click.option("--live", is_flag=True, help="Read the cluster first, and apply PATH over it."),
    *CONNECTION_OPTIONS,
    AWS_OPTION,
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
    live: bool
    context: str | None
    kubeconfig: str | None
    request_timeout: float
    aws: bool

    def inputs(self) -> "list[Input]":
        if self.live:
            return [self._snapshot, *self.paths]
        # Left unused, these would let a plan of files pass for a plan of that cluster.
        for name in ("context", "kubeconfig", "aws"):
            if getattr(self, name):
                raise click.UsageError(f"--{name} goes with --live.")
        if not self.paths and not self.nodes:
            raise click.UsageError(
                "Give at least one file or folder, - for standard input, or --live."
            )
        return list(self.paths)

    @cached_property
    def _snapshot(self) -> "bayplan.InputText":
        with progress_line() as progress:
            return bayplan.snapshot(
                kubeconfig=self.kubeconfig,
                context=self.context,
                aws=self.aws,
                timeout=self.request_timeout,
                progress=progress,
            )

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
