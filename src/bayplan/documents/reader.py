"""Reads files, folders and standard input in the order given, as JSON or as YAML."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NoReturn

from bayplan.documents.command_output import (
    refuse_other_output,
    refuse_other_reply,
    refuse_terraform_source,
)
from bayplan.documents.document import Document, ReadingNotes
from bayplan.documents.files import (
    OPENS_WITH_BRACKET,
    STDIN_NAME,
    read_file,
    read_stdin,
    refuse_binary,
    to_utf8,
)
from bayplan.documents.json_reader import JsonFile, NotJsonError, TextFollowsError
from bayplan.documents.rendered import ManifestFile, RenderedText, RenderingNotes
from bayplan.documents.unrendered import find_unrendered, refuse_kustomization, refuse_source_folder
from bayplan.documents.yaml_reader import OnlyTextError, read_yaml
from bayplan.model.errors import InputError
from bayplan.model.frozen import EMPTY
from bayplan.model.source import Input, InputText, Source
from bayplan.model.wording import nearest

SUFFIXES = (".yaml", ".yml", ".json")
_KEY = re.compile(rb'apiVersion|":|^[\w-]+:\r?$', re.MULTILINE)
_BLANK = re.compile(rb"\s*")
_LIST_OF_VALUES = re.compile(rb"\s*(?:\[|- )[-\s\[]*+[\"0-9]")
_FAILED_UPSTREAM = "The command that feeds it may have failed; run that alone to see."

_OPENS_LIKE_JSON = re.compile(rb'[\s\[]*\{\s*"')
_MAX_FLOW_YAML_BYTES = 16 * 2**20
"""A larger file that opens like JSON is a broken dump. Trying YAML on it would take minutes."""


def read_paths(
    paths: Sequence[Input],
    notes: ReadingNotes,
    stdin: BinaryIO | None = None,
    edited: Mapping[str, bytes] = EMPTY,
) -> Iterator[Document]:
    """Every document under `paths`, where `-` is standard input. Raises only InputError.

    A file that `edited` names, as a Source would, is read from there and not from the disk.
    """
    names = [name_of(path) for path in paths]
    if names.count("-") > 1:
        raise InputError("`-` is given twice, but standard input can be read only once")
    for path, name in zip(paths, names, strict=True):
        try:
            for document in _read_path(path, notes, stdin, edited):
                refuse_kustomization(document)
                refuse_other_reply(document)
                yield document
        except OSError as error:
            raise _read_error(error, name) from error
        except MemoryError as error:
            source = Source(STDIN_NAME if name == "-" else name)
            raise InputError("there is not enough memory to read this", source) from error


def name_of(path: Input) -> str:
    return path.name if isinstance(path, InputText) else os.fspath(path)


def _read_path(
    given: Input, notes: ReadingNotes, stdin: BinaryIO | None, edited: Mapping[str, bytes]
) -> Iterator[Document]:
    name = name_of(given)
    if isinstance(given, RenderedText):
        return iter([given.read()])
    if isinstance(given, RenderingNotes):
        notes.findings += given.findings
        notes.assumptions += given.assumptions
        return iter(())
    if isinstance(given, ManifestFile):
        return given.applied(_read_found(Path(name), notes, edited))
    if isinstance(given, InputText):
        return _read_named(to_utf8(given.data), name, notes, piped=name == STDIN_NAME)
    if name == "-":
        return _read_named(to_utf8(read_stdin(stdin)), STDIN_NAME, notes, piped=True)
    if not name:
        raise InputError("a path is empty; is a shell variable not set?")
    path = Path(name)
    if path.is_dir():
        return _read_folder(path, notes, edited)
    data = to_utf8(edited.get(name) or read_file(path, name))
    refuse_source_folder(path.parent, [path.name])
    return _read_named(data, name, notes, piped=not path.is_file())


def _read_named(data: bytes, name: str, notes: ReadingNotes, piped: bool) -> Iterator[Document]:
    # A failed `kubectl get > FILE` or `helm template |` leaves nothing, which must not pass.
    if _BLANK.fullmatch(data):
        if piped:
            raise InputError("nothing came through the pipe", Source(name), _FAILED_UPSTREAM)
        hint = "The command that wrote it may have failed."
        raise InputError("this file is empty", Source(name), hint)
    refuse_other_output(data, name)
    return _documents_in(data, name, notes)


def _documents_in(data: bytes, name: str, notes: ReadingNotes) -> Iterator[Document]:
    document = None
    for document in (notes.parse or read_data)(data, name, notes):
        yield document
    if document is None and _LIST_OF_VALUES.match(data):
        notes.assumptions.append(f"{name} holds only values without keys, and was skipped.")


def _read_folder(
    folder: Path, notes: ReadingNotes, edited: Mapping[str, bytes]
) -> Iterator[Document]:
    files = list(_files_under(folder, set()))
    if not files:
        refuse_empty_folder(folder)
    for file in files:
        yield from _read_found(file, notes, edited)


def refuse_empty_folder(folder: Path) -> NoReturn:
    refuse_terraform_source(str(next(folder.rglob("*.tf"), "")))
    raise InputError("this folder holds no .yaml, .yml or .json file", Source(str(folder)))


def _read_found(file: Path, notes: ReadingNotes, edited: Mapping[str, bytes]) -> Iterator[Document]:
    """A file that was found in a folder, and so may be empty or about something else."""
    name, is_text = str(file), True
    data = to_utf8(edited.get(name) or read_file(file, name))
    refuse_other_output(data, name)
    try:
        for document in _documents_in(data, name, notes):
            is_text = False
            yield document
    except OnlyTextError:
        # A comment or a prompt above real data also starts out as plain text.
        if not is_text or _KEY.search(data):
            raise
        notes.assumptions.append(f"{name} holds only text, and was skipped.")


def visible_entries(folder: Path) -> list[Path]:
    """Hidden names are skipped: `.git`, editors' lock files, a mounted ConfigMap's `..data`."""
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))


def _files_under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    entries = visible_entries(folder)
    refuse_source_folder(folder, {entry.name for entry in entries})
    for entry in entries:
        if entry.is_dir():
            if not _is_loop(entry, folder, seen):
                yield from _files_under(entry, seen)
        elif entry.suffix.lower() in SUFFIXES and (entry.is_file() or not entry.exists()):
            yield entry


def _is_loop(entry: Path, folder: Path, seen: set[Path]) -> bool:
    target = entry.resolve()
    return target in seen or folder.resolve().is_relative_to(target)


def _read_error(error: OSError, given: str) -> InputError:
    name = (
        given if error.filename is None or Path(error.filename) == Path(given) else error.filename
    )
    source = Source(STDIN_NAME if name == "-" else str(name))
    if "://" in given:
        hint = "Download it first, or pipe it in: curl -sSL URL | bayplan plan -"
        return InputError("bayplan reads files, not URLs", source, hint)
    if isinstance(error, FileNotFoundError):
        return InputError("there is no such file or folder", source, _nearest_file(Path(name)))
    return InputError(f"cannot be read: {(error.strerror or str(error)).lower()}", source)


def _nearest_file(missing: Path) -> str | None:
    try:
        name = nearest(missing.name, (entry.name for entry in missing.parent.iterdir()))
    except OSError:
        return None
    return f"Did you mean {missing.with_name(name)}?" if name else None


def read_text(text: str, file: str) -> list[Document]:
    """The documents in a string, such as YAML held by a ConfigMap. Warnings are dropped."""
    return list(read_data(to_utf8(text.encode(errors="replace")), file, ReadingNotes()))


def read_data(data: bytes, file: str, notes: ReadingNotes) -> Iterator[Document]:
    """The documents in UTF-8 `data`. JSON is told from YAML by content, not by the file's name."""
    refuse_binary(data, file)
    if not OPENS_WITH_BRACKET.match(data):
        return read_yaml(data, file, notes)
    try:
        return JsonFile(data, file).documents(notes)
    except NotJsonError as error:
        if not _OPENS_LIKE_JSON.match(data):
            return read_yaml(data, file, notes)
        if isinstance(error, TextFollowsError) and _yaml_follows(data, error.position):
            return _read_json_then_yaml(data, error.position, file, notes)
        if len(data) > _MAX_FLOW_YAML_BYTES:
            raise
        return iter(_read_near_json(data, file, notes, error))


def _yaml_follows(data: bytes, boundary: int) -> bool:
    """Where a `---` separates the two, a small file is simply read as YAML."""
    if len(data) > _MAX_FLOW_YAML_BYTES and data.startswith((b"---", b"#"), boundary):
        return True
    return data.startswith((b"apiVersion: ", b"kind: "), boundary)


def _read_json_then_yaml(
    data: bytes, boundary: int, file: str, notes: ReadingNotes
) -> Iterator[Document]:
    """kubectl needs no `---` between the two."""
    rest = b"\n" * data.count(b"\n", 0, boundary) + data[boundary:]
    return chain(JsonFile(data[:boundary], file).documents(notes), read_yaml(rest, file, notes))


def _read_near_json(
    data: bytes, file: str, notes: ReadingNotes, json_error: NotJsonError
) -> list[Document]:
    """kubectl retries as YAML, which allows trailing commas, comments and `---` lines."""
    own_notes = ReadingNotes(default_namespace=notes.default_namespace)
    try:
        documents = list(read_yaml(data, file, own_notes))
    except InputError as yaml_error:
        if b"\n---" in data:
            raise
        line = (json_error.source.line or 1) - 1
        unrendered = find_unrendered(data.decode().split("\n"), line, line, Source(file, 1))
        raise unrendered or json_error from yaml_error
    if any(finding.code == "ignored-text" for finding in own_notes.findings):
        raise json_error
    notes.findings += own_notes.findings
    return documents
