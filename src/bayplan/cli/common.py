"""The options that every command takes, and how a reply or an error leaves the process."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar

import click

import bayplan

if TYPE_CHECKING:
    from bayplan.model.results import Reply

Command = TypeVar("Command", bound=Callable[..., Any])

FINDINGS, UNUSABLE = 1, 2

_OPTIONS = (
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
    click.option("--seed", default=0, show_default=True, help="Settles ties between equal nodes."),
    click.option(
        "--runs",
        type=click.IntRange(min=1),
        default=20,
        show_default=True,
        help="Seeded runs for questions that sample. Placement itself is one run.",
    ),
    click.option(
        "-o", "--output", type=click.Choice(["text", "json"]), default="text", show_default=True
    ),
    click.option(
        "--fail-on",
        type=click.Choice(["error", "warning", "never"]),
        default="error",
        show_default=True,
        help="The least severe finding that makes the exit status 1.",
    ),
    click.option("-v", "--verbose", is_flag=True, help="Show every row and every note."),
)


def common_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def limit_options(command: Command) -> Command:
    limits = {"--max-cpu": ("CPU", "none"), "--max-memory": ("memory", "90%")}
    for name, (resource, default) in limits.items():
        text = f"How much of a node's {resource} a rollout may request.  [default: {default}]"
        command = click.option(name, metavar="PERCENT", callback=_share, help=text)(command)
    return command


def _share(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    """Reads `85%`, and also `85` and `0.85`."""
    if text is None:
        return None
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = 0
    share = number / 100 if text.endswith("%") or number > 1 else number
    if not 0 < share <= 1:
        raise click.BadParameter(f"{text!r} is not a percentage such as 85%")
    return share


@dataclass(frozen=True)
class Common:
    paths: tuple[str, ...]
    nodes: tuple[str, ...]
    cni: tuple[str, ...]
    subnet: tuple[str, ...]
    namespace: str
    kubernetes_version: str | None
    seed: int
    runs: int
    output: Literal["text", "json"]
    fail_on: Literal["error", "warning", "never"]
    verbose: bool

    def load(self, *, max_pods: int | None = None) -> "bayplan.Cluster":
        if not self.paths and not self.nodes:
            raise click.UsageError("Give at least one file or folder, or - for standard input.")
        return bayplan.load(
            self.paths,
            namespace=self.namespace,
            nodes=self.nodes,
            cni=self.cni,
            subnets=self.subnet,
            max_pods=max_pods,
            kubernetes_version=self.kubernetes_version,
        )

    def finish(self, reply: "Reply") -> NoReturn:
        if self.output == "json":
            from bayplan.reports.json_report import to_json

            click.echo(to_json(reply))
        else:
            from bayplan.reports.text import print_text

            print_text(reply, sys.stdout, verbose=self.verbose)
        failed = self.fail_on != "never" and reply.has_findings(self.fail_on)
        sys.exit(FINDINGS if failed else 0)


@contextmanager
def errors_reported() -> Iterator[None]:
    try:
        yield
    except bayplan.BayplanError as error:
        from bayplan.reports.escaping import printable

        lines = str(error).split("\n")
        click.echo("bayplan: " + "\n  ".join(map(printable, lines)), err=True)
        sys.exit(UNUSABLE)
