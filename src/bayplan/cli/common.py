"""The options that every command takes, and how an error leaves the process."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import click

import bayplan
from bayplan.cli.input import INPUT_OPTIONS, InputOptions
from bayplan.cli.output import OUTPUT_OPTIONS, OutputOptions

Command = TypeVar("Command", bound=Callable[..., Any])

UNUSABLE = 2

_OPTIONS = (
    *INPUT_OPTIONS,
    click.option("--seed", default=0, show_default=True, help="Settles ties between equal nodes."),
    click.option(
        "--runs",
        type=click.IntRange(min=1),
        default=20,
        show_default=True,
        help="Seeded runs for questions that sample. Placement itself is one run.",
    ),
    *OUTPUT_OPTIONS,
)


def common_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def limit_options(command: Command) -> Command:
    limits = {"--max-cpu": ("CPU", "none"), "--max-memory": ("memory", "90%")}
    for name, (resource, default) in limits.items():
        text = f"How much of a node's {resource} its pods may request.  [default: {default}]"
        command = click.option(name, metavar="PERCENT", callback=read_share, help=text)(command)
    return command


def read_share(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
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
class Common(InputOptions, OutputOptions):
    seed: int
    runs: int


@contextmanager
def errors_reported() -> Iterator[None]:
    try:
        yield
    except bayplan.BayplanError as error:
        from bayplan.reports.escaping import printable

        lines = str(error).split("\n")
        click.echo("bayplan: " + "\n  ".join(map(printable, lines)), err=True)
        sys.exit(UNUSABLE)
