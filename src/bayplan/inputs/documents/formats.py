"""Tells JSON from YAML by content, whatever the file is called."""

import codecs
import json
import re
from collections.abc import Iterator

from bayplan.inputs.documents.document import Document
from bayplan.inputs.documents.json_reader import JsonFile, NotJsonError
from bayplan.inputs.documents.notes import ReadingNotes
from bayplan.inputs.documents.unrendered import find_unrendered
from bayplan.model.errors import InputError
from bayplan.model.source import Source

_OPENS_WITH_BRACKET = re.compile(rb"\s*[{\[]")
_OPENS_LIKE_JSON = re.compile(rb'[\s\[]*\{\s*"')
_MAX_FLOW_YAML_BYTES = 16 * 2**20
"""A larger file that opens like JSON is a broken dump. Trying YAML on it would take minutes."""
_BLOCK_BYTES = 2**20
_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ")


def read_text(text: str, file: str) -> list[Document]:
    """The documents in a string, such as YAML held by a ConfigMap. Warnings are dropped."""
    return list(read_data(as_utf8(text.encode(errors="replace"), file), file, ReadingNotes()))


def as_utf8(data: bytes, file: str) -> bytes:
    """Like kubectl, honours a byte order mark and replaces bytes that are not UTF-8."""
    if data.startswith(_ARCHIVES):
        hint = "Unpack it first. For a Helm chart: helm template CHART | bayplan plan -"
        raise InputError("this is a compressed file, not YAML or JSON", Source(file), hint)
    encoding = json.detect_encoding(data)
    if encoding != "utf-8" or not _is_utf8(data):
        data = data.decode(encoding, "replace").encode()
    if b"\0" in data[:_BLOCK_BYTES]:
        raise InputError("this is binary data, not YAML or JSON", Source(file))
    return data


def _is_utf8(data: bytes) -> bool:
    """Decodes in blocks: as one string, a dump with one emoji takes four times its size."""
    blocks = (data[start : start + _BLOCK_BYTES] for start in range(0, len(data), _BLOCK_BYTES))
    try:
        return data.isascii() or all(codecs.iterdecode(blocks, "utf-8"))
    except UnicodeDecodeError:
        return False


def read_data(data: bytes, file: str, notes: ReadingNotes) -> Iterator[Document]:
    """`data` is UTF-8."""
    if not _OPENS_WITH_BRACKET.match(data):
        return _read_yaml(data, file, notes)
    try:
        return JsonFile(data, file).documents(notes)
    except NotJsonError as error:
        if not _OPENS_LIKE_JSON.match(data):
            return _read_yaml(data, file, notes)
        if len(data) > _MAX_FLOW_YAML_BYTES:
            raise
        return iter(_read_near_json(data, file, notes, error))


def _read_near_json(
    data: bytes, file: str, notes: ReadingNotes, json_error: NotJsonError
) -> list[Document]:
    """kubectl retries as YAML, which allows trailing commas, comments and `---` lines."""
    own_notes = ReadingNotes(default_namespace=notes.default_namespace)
    try:
        documents = list(_read_yaml(data, file, own_notes))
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


def _read_yaml(data: bytes, file: str, notes: ReadingNotes) -> Iterator[Document]:
    # Importing PyYAML takes longer than reading a small JSON file.
    from bayplan.inputs.documents.yaml_reader import read_yaml

    return read_yaml(data, file, notes)
