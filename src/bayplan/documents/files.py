"""The bytes of files and pipes: reading them within limits, their encoding, and writing them."""

import codecs
import io
import json
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from bayplan.model.errors import InputError
from bayplan.model.source import Source

STDIN_NAME = "<stdin>"

MAX_JSON_BYTES = 4 * 2**30
MAX_YAML_BYTES = 2**30
"""For one file or pipe. A dump of 150,000 pods is about 1.8 GB as JSON and 0.7 GB as YAML."""

OPENS_WITH_BRACKET = re.compile(rb"\s*[{\[]")


_BLOCK_BYTES = 2**20
_DECODE_BYTES = 2**16
"""Small enough for a block to stay in the processor's cache while it is converted."""


def read_file(path: Path, name: str) -> bytes:
    """Raises OSError, and InputError past a limit."""
    # Unbuffered, since joining a buffer to the rest would hold a dump in memory twice.
    with path.open("rb", buffering=0) as stream:
        status = os.fstat(stream.fileno())
        if not stat.S_ISREG(status.st_mode):
            return _read_stream(stream, name)
        if status.st_size > _BLOCK_BYTES:
            start = stream.tell()
            _check_size(status.st_size, _size_limit(stream.read(_BLOCK_BYTES), name), name)
            stream.seek(start)
        return stream.read()


def read_stdin(stdin: BinaryIO | None) -> bytes:
    """Reads `stdin`, or else the process's own. Raises OSError, and InputError past a limit."""
    if stdin is None and sys.stdin is not None:
        stdin = sys.stdin.buffer
    return _read_stream(stdin, STDIN_NAME) if stdin else b""


def _read_stream(stream: BinaryIO, name: str) -> bytes:
    """Checks the limit as it reads, since a pipe or a device may never end."""
    gathered, limit = io.BytesIO(), None
    while block := stream.read(_BLOCK_BYTES):
        gathered.write(block)
        if gathered.tell() > _BLOCK_BYTES:
            limit = limit or _size_limit(gathered.getvalue(), name)
            _check_size(gathered.tell(), limit, name)
        elif (
            len(block) < _BLOCK_BYTES and stream.isatty() and isinstance(stream, io.BufferedReader)
        ):
            break  # Ctrl-D has ended this read, and another would wait for a second one.
    return gathered.getvalue()


def _size_limit(head: bytes, name: str) -> int:
    """The limit for input that starts with `head`, which is about a megabyte."""
    head = to_utf8(head)
    refuse_binary(head, name)
    if b":" not in head:
        cause = "this is not YAML or JSON of objects: its first megabyte has no `key: value`"
        raise InputError(cause, Source(name))
    return MAX_JSON_BYTES if OPENS_WITH_BRACKET.match(head) else MAX_YAML_BYTES


def _check_size(size: int, limit: int, name: str) -> None:
    if size <= limit:
        return
    is_json = limit == MAX_JSON_BYTES
    cause = (
        f"this is more than {limit / 2**30:g} GiB of {'JSON' if is_json else 'YAML'}, "
        "the most that bayplan reads from one file or pipe"
    )
    hint = f"Save a large cluster with `bayplan snapshot`{'' if is_json else ', or with -o json'}."
    raise InputError(cause, Source(name), hint)


def refuse_binary(utf8: bytes, name: str) -> None:
    if utf8.startswith(b"PK") and b"tfplan" in utf8[:100]:
        hint = "Convert it where it was made: terraform show -json FILE > plan.json"
        raise InputError("this is a Terraform plan in its binary form", Source(name), hint)
    if utf8.find(b"\0", 0, _BLOCK_BYTES) >= 0:
        hint = "Unpack it if it is compressed. If it is text, save all of it in one encoding."
        raise InputError("this is binary data, not YAML or JSON", Source(name), hint)


def _decode(data: bytes, errors: str) -> Iterator[str]:
    """Decodes in blocks: as one string, a dump with one emoji takes four times its size."""
    blocks = iter(partial(io.BytesIO(data).read, _DECODE_BYTES), b"")
    return codecs.iterdecode(blocks, json.detect_encoding(data), errors)


def to_utf8(data: bytes) -> bytes:
    """For the parsers. Like kubectl, honours a byte order mark and replaces invalid bytes."""
    # BytesIO shares `data` until the first write, so a dump in UTF-8 is never copied.
    utf8 = io.BytesIO(data)
    for block in map(str.encode, _decode(data, "replace")):
        start = utf8.tell()
        if utf8.read(len(block)) != block:
            utf8.seek(start)
            utf8.write(block)
    utf8.truncate()
    return utf8.getvalue()


def to_text(data: bytes) -> str:
    """For editing. Invalid bytes, such as a Latin-1 comment, are kept for `encode_like`."""
    return "".join(_decode(data, "surrogateescape"))


def encode_like(text: str, original: bytes) -> bytes:
    """The inverse of `to_text`: `text` with the encoding and byte order mark of `original`."""
    codec: str = json.detect_encoding(original)
    if codec in ("utf-16", "utf-32"):  # These would write this machine's byte order.
        codec += "-le" if original.startswith(codecs.BOM_LE) else "-be"
        text = "\ufeff" + text
    return text.encode(codec, "surrogateescape")


class WriteError(OSError):
    """`path` could not be written. The files in `written` had already been replaced."""

    def __init__(self, cause: OSError, path: Path, written: list[Path]) -> None:
        super().__init__(cause.errno, cause.strerror or str(cause))
        self.path = path
        self.written = written


def write_atomically(
    contents: Mapping[Path, bytes], before_replacing: Callable[[], None] = lambda: None
) -> None:
    """Creates or replaces regular files, so that each is always wholly old or wholly new.

    No file is replaced until the new contents of all are on disk and `before_replacing` has
    returned. Symlinks are followed, and a file keeps its mode and owner. Raises WriteError.
    """
    temporaries: dict[Path, Path] = {}
    written: list[Path] = []
    with ExitStack() as cleanup:
        for path, data in contents.items():
            try:
                temporaries[path] = _write_beside(path.resolve(), data, cleanup)
            except OSError as error:
                raise WriteError(error, path, written) from error
        before_replacing()
        for path, temporary in temporaries.items():
            try:
                temporary.replace(path.resolve())
            except OSError as error:
                raise WriteError(error, path, written) from error
            written.append(path)
    for folder in {temporary.parent for temporary in temporaries.values()}:
        _sync_folder(folder)


def _write_beside(path: Path, data: bytes, cleanup: ExitStack) -> Path:
    # Hidden and without a suffix that is read, in case a power cut leaves it behind.
    temporary = path.with_name(f".bayplan-{os.urandom(8).hex()}.tmp")
    original = path.stat() if path.exists() else None
    with open(temporary, "xb", opener=partial(os.open, mode=0o600 if original else 0o666)) as file:
        cleanup.callback(temporary.unlink, missing_ok=True)
        file.write(data)
        file.flush()
        if original:
            _copy_owner_and_mode(original, temporary)
        os.fsync(file.fileno())
    return temporary


def _copy_owner_and_mode(original: os.stat_result, path: Path) -> None:
    if hasattr(os, "chown"):
        # Only root may give a file away, but anyone may keep a group that they are in.
        for owner, group in ((-1, original.st_gid), (original.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, owner, group)
    with suppress(PermissionError):  # Some mounts have no modes.
        path.chmod(stat.S_IMODE(original.st_mode))


def _sync_folder(folder: Path) -> None:
    """Makes a rename durable. Not every system can do this for a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
