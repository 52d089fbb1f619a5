"""Puts a command's bytes in the file that the user named, or on standard output."""

import os
from pathlib import Path

import click

import bayplan


def destination(file: str | None) -> Path | None:
    """Asked before the work, so that none is wasted. None stands for standard output."""
    if file is None or file == "-":
        return None
    if not Path(file).resolve().parent.is_dir():
        raise bayplan.UsageError(f"cannot write {file}: there is no such folder")
    return Path(file)


def deliver(data: bytes, path: Path | None) -> None:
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
