"""`bayplan snapshot`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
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
    path = None if file in (None, "-") else Path(file)
    named_yaml = path is not None and path.suffix.lower() in (".yaml", ".yml")
    gaps: list[str] = []
    with errors_reported():
        if path and not path.resolve().parent.is_dir():
            raise bayplan.UsageError(f"cannot write {path}: there is no such folder")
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
        _deliver(taken.data, path)
    _warn(gaps)
    sys.exit(FINDINGS if gaps and fail_on == "warning" else 0)


def _deliver(data: bytes, path: Path | None) -> None:
    try:
        if path is None:
            click.echo(data, nl=False)
        elif path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device, which must not be replaced.
        else:
            _replace(path.resolve(), data)
    except BrokenPipeError:
        raise  # click ends quietly, as for `| head`.
    except OSError as error:
        raise bayplan.UsageError(
            f"cannot write {path or 'the output'}: {error.strerror}"
        ) from error


def _replace(path: Path, data: bytes) -> None:
    """A reader finds the earlier snapshot or this one, and never a part."""
    partial = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}")
    try:
        with partial.open("xb") as stream:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _warn(gaps: list[str]) -> None:
    from bayplan.reports.escaping import printable

    for gap in gaps:
        click.echo(f"bayplan: warning: {printable(gap)}", err=True)
