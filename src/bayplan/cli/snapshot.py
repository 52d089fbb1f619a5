"""`bayplan snapshot`."""

import sys
from collections.abc import Callable
from typing import Any, Literal

import click

import bayplan
from bayplan.cli.common import errors_reported
from bayplan.cli.input import AWS_OPTION, CONNECTION_OPTIONS
from bayplan.cli.output import FINDINGS
from bayplan.cli.progress import progress_line


def _connection_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed((*CONNECTION_OPTIONS, AWS_OPTION)):
        command = option(command)
    return command


@click.command(short_help="Save what bayplan reads of a live cluster, without its secrets.")
@click.argument("file", required=False, type=click.Path(dir_okay=False, readable=False))
@_connection_options
@click.option(
    "-o",
    "--output",
    type=click.Choice(["json", "yaml"]),
    help="JSON is several times quicker to read.  [default: json, or yaml for a FILE so named]",
)
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "never"]),
    default="error",
    show_default=True,
    help="With warning, a kind that could not be listed makes the exit status 1.",
)
@click.option("--live", is_flag=True, hidden=True, expose_value=False)
def snapshot(
    file: str | None,
    context: str | None,
    kubeconfig: str | None,
    request_timeout: float,
    aws: bool,
    output: Literal["json", "yaml"] | None,
    fail_on: str,
) -> None:
    """Write a cluster's state to FILE or standard output, for any command to read later.

    It only reads. It leaves out Secrets, ConfigMaps, commands, arguments, most annotations, and
    all environment values but the VPC CNI's.

    \b
      bayplan snapshot prod.json --context prod --aws
      bayplan plan prod.json manifests/
    """
    from bayplan.cli.saving import deliver, destination

    gaps: list[str] = []
    with errors_reported():
        path = destination(file)
        named_yaml = path is not None and path.suffix.lower() in (".yaml", ".yml")
        with progress_line() as progress:
            taken = bayplan.snapshot(
                kubeconfig=kubeconfig,
                context=context,
                aws=aws,
                timeout=request_timeout,
                format=output or ("yaml" if named_yaml else "json"),
                progress=progress,
                warn=gaps.append,
            )
        deliver(taken.data, path)
    _warn(gaps)
    sys.exit(FINDINGS if gaps and fail_on == "warning" else 0)


def _warn(gaps: list[str]) -> None:
    from bayplan.reports.escaping import printable

    for gap in gaps:
        click.echo(f"bayplan: warning: {printable(gap)}", err=True)
