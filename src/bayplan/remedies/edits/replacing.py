"""Replaces files so that each is, at every moment, wholly old or wholly new."""

import os
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bayplan.remedies.edits.edit import EditError


class Replacement(NamedTuple):
    name: str
    """As the user gave it."""
    path: Path
    """With symlinks followed."""
    old: bytes
    new: bytes


def replace_files(replacements: Sequence[Replacement]) -> None:
    """No file is replaced until the new text of all is on the disk. Raises EditError."""
    done: list[str] = []
    with ExitStack() as cleanup:
        prepared = []
        for each in replacements:
            with _explained(each, done):
                _refuse_read_only(each)
                prepared.append(_prepare(each, cleanup))
        for each in replacements:
            with _explained(each, done):
                if each.path.read_bytes() != each.old:
                    raise _refusal(each, "has changed since it was read", done)
        for each, temporary in zip(replacements, prepared, strict=True):
            with _explained(each, done):
                temporary.replace(each.path)
            done.append(each.name)
    for folder in {each.path.parent for each in replacements}:
        _sync(folder)


def _refuse_read_only(file: Replacement) -> None:
    """A rename would succeed even where this user may not write the file itself."""
    if file.path.exists() and not os.access(file.path, os.W_OK):
        raise _refusal(file, "is read-only", [])


def _prepare(file: Replacement, cleanup: ExitStack) -> Path:
    # Hidden and without a suffix that is read, in case a power cut leaves it behind.
    descriptor, name = tempfile.mkstemp(prefix=".bayplan-", suffix=".tmp", dir=file.path.parent)
    temporary = Path(name)
    cleanup.callback(temporary.unlink, missing_ok=True)
    with os.fdopen(descriptor, "wb") as stream:
        stream.write(file.new)
        stream.flush()
        _take_over(temporary, file.path.stat())
        os.fsync(descriptor)
    return temporary


def _take_over(temporary: Path, original: os.stat_result) -> None:
    if hasattr(os, "chown"):
        # Only root may give a file away, but anyone may keep a group that they are in.
        for owner, group in ((-1, original.st_gid), (original.st_uid, -1)):
            with suppress(OSError):
                os.chown(temporary, owner, group)
    with suppress(PermissionError):  # Some mounts have no modes.
        temporary.chmod(stat.S_IMODE(original.st_mode))


def _sync(folder: Path) -> None:
    """Makes the rename last. Not every system can do this for a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _explained(file: Replacement, done: list[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot be written: {(error.strerror or str(error)).lower()}"
        raise _refusal(file, cause, done) from error


def _refusal(file: Replacement, cause: str, done: list[str]) -> EditError:
    outcome = f"Already changed: {', '.join(done)}." if done else "No file was changed."
    return EditError(f"{file.name} {cause}. {outcome}")
