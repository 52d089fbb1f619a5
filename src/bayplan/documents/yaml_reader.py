"""YAML to Documents. Like kubectl, it cuts the file at `---` lines and parses each part alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import yaml

from bayplan.documents.command_output import (
    excerpt,
    helm_release_manifests,
    is_helm_release,
    refuse_error_as_key,
    without_helm_log,
)
from bayplan.documents.document import (
    MAX_REPEATED_KEYS_REPORTED,
    TOO_DEEP,
    UNTYPED,
    Document,
    FieldPath,
    ObjectType,
    ReadingNotes,
    bad_items_error,
    dig,
    is_object_list,
    is_stored,
)
from bayplan.documents.unrendered import find_unrendered
from bayplan.documents.yaml_builder import BuildError, LineIndex, YamlBuilder, YamlTree, type_of
from bayplan.model.errors import InputError
from bayplan.model.source import Source

# Joining files that Windows saved leaves a byte order mark before a `---`.
_SEPARATOR = re.compile(rb"\n(?:\xef\xbb\xbf)?---([^\n]*)")
_NEXT_OBJECT = re.compile(rb"\n(?:\xef\xbb\xbf)?apiVersion: ")
_STORED = re.compile(rb"\n  (?:uid|resourceVersion): ")
# libyaml notices an unclosed construct only further down. The mistake is where it began.
_NOTICED_LATE = re.compile("simple key|quoted scalar|flow (?:mapping|sequence)")
_BIG_DUMP_BYTES = 16 * 2**20
"""From this size on a dumped object keeps only its first line, which halves its memory."""


class OnlyTextError(InputError):
    """A document is one scalar. In a folder, such a file is skipped."""


@dataclass
class _YamlChunk:
    """The text between two separators."""

    text: bytes
    file: str
    first_line: int
    _searches: dict[bytes, bool] = field(default_factory=dict)

    def contains(self, text: bytes) -> bool:
        """Remembered, since every item of a list asks the same."""
        if text not in self._searches:
            self._searches[text] = text in self.text
        return self._searches[text]

    def lines(self) -> list[str]:
        return self.text.decode().removesuffix("\n").split("\n")

    def at(self, line: int) -> Source:
        return Source(self.file, self.first_line + line)


class YamlDocument(Document):
    def __init__(
        self, value: Any, own: ObjectType, line: int, lines: LineIndex, chunk: _YamlChunk
    ) -> None:
        self.api_version, self.kind = own
        self.source = chunk.at(line)
        self.from_server = is_stored(value)
        self._value = value
        self._line = line
        self._lines = {} if self.from_server and len(chunk.text) > _BIG_DUMP_BYTES else lines
        self._chunk = chunk

    @property
    def data(self) -> Any:
        return self._value

    def locate(self, path: FieldPath) -> Source:
        value, line = self._value, self._line
        for step in path:
            if not isinstance(value, dict | list):
                break
            try:
                line, value = self._lines[id(value)][step], value[step]  # type: ignore[index]
            except (LookupError, TypeError):
                break
        return self._chunk.at(line)

    def may_contain(self, text: bytes) -> bool:
        return self._chunk.contains(text)


def read_yaml(data: bytes, file: str, notes: ReadingNotes) -> Iterator[Document]:
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if is_helm_release(data):
        data = helm_release_manifests(data, file, notes)
    builder = YamlBuilder()
    for chunk in chain.from_iterable(map(_split_kubectl_outputs, _split_at_separators(data, file))):
        try:
            for tree in builder.trees(chunk.text):
                yield from _documents_of(tree, chunk, notes)
            trailing = builder.line_of_trailing_text()
        except (yaml.YAMLError, BuildError, UnicodeDecodeError) as error:
            raise _parse_error(error, chunk) from error
        if trailing is not None:
            notes.ignored_text(chunk.at(trailing))


def _split_at_separators(data: bytes, file: str) -> Iterator[_YamlChunk]:
    """A `---` on the first line needs no cut: the parser takes it for what it is."""
    start, line = 0, 1
    for separator in _SEPARATOR.finditer(data):
        text = data[start : separator.start() + 1]
        helm_follows = data.startswith(b"# Source: ", separator.end() + 1)
        yield _YamlChunk(without_helm_log(text) if helm_follows else text, file, line)
        line += text.count(b"\n")
        if separator[1].strip()[:1] not in (b"", b"#"):
            cause = "only a comment may follow `---` on its line; kubectl refuses this file too"
            raise InputError(cause, Source(file, line), "Start the document on the next line.")
        start, line = separator.end() + 1, line + 1
    yield _YamlChunk(data[start:], file, line)


def _split_kubectl_outputs(chunk: _YamlChunk) -> Iterator[_YamlChunk]:
    """kubectl prints no `---`, so what it has appended to a file is cut at each `apiVersion`.

    Manifests are not cut: of those, kubectl applies only the last, and so must a plan.
    """
    text, start, line = chunk.text, 0, chunk.first_line
    opening = 0 if text.startswith(b"apiVersion: ") else None
    for found in _NEXT_OBJECT.finditer(text):
        end = found.start() + 1
        if opening is not None and _STORED.search(text, opening, end):
            yield _YamlChunk(text[start:end], chunk.file, line)
            start, line = end, line + text.count(b"\n", start, end)
        opening = end
    yield _YamlChunk(text[start:], chunk.file, line) if start else chunk


def _documents_of(tree: YamlTree, chunk: _YamlChunk, notes: ReadingNotes) -> list[Document]:
    value = tree.value
    if value is None:
        return []
    if not isinstance(value, dict | list):
        text = excerpt("".join(chunk.lines()[tree.line : tree.line + 1]))
        cause = f"expected an object with `key: value` lines, but found only text: {text}"
        raise OnlyTextError(cause, chunk.at(tree.line))
    if isinstance(value, dict):
        _check_complete(tree, chunk, notes)
    documents = list(_objects_in(value, UNTYPED, tree.line, tree.lines, chunk))
    for key, line, earlier in tree.repeats[:MAX_REPEATED_KEYS_REPORTED]:
        line += chunk.first_line
        owners = [each for each in documents if (each.source.line or 0) <= line]
        owner = owners[-1] if owners else YamlDocument({}, UNTYPED, 0, {}, chunk)
        notes.repeated_key(owner, key, line, chunk.first_line + earlier)
    return documents


def _check_complete(tree: YamlTree, chunk: _YamlChunk, notes: ReadingNotes) -> None:
    top = tree.value
    refuse_error_as_key(top, lambda key: chunk.at(tree.lines[id(top)][key]))
    if "items" in top and dig(top, "metadata", "continue"):
        notes.one_page(chunk.at(tree.line))


def _objects_in(
    value: Any, parent: ObjectType, line: int, lines: LineIndex, chunk: _YamlChunk
) -> Iterator[Document]:
    if isinstance(value, list):
        item_lines = lines.get(id(value)) or [line] * len(value)
        for item, item_line in zip(value, item_lines, strict=True):
            yield from _objects_in(item, parent, item_line, lines, chunk)
    elif isinstance(value, dict):
        own, items = type_of(value).within(parent), value.get("items")
        first = type_of(items[0]) if items and isinstance(items, list) else UNTYPED
        if "items" in value and is_object_list(own, first):
            if isinstance(items, dict):
                raise bad_items_error(own, chunk.at(line))
            yield from _objects_in(items, own, line, lines, chunk)
        else:
            yield YamlDocument(value, own, line, lines, chunk)
    elif value is not None and parent.names_a_list:
        raise bad_items_error(parent, chunk.at(line))


def _parse_error(error: Exception, chunk: _YamlChunk) -> InputError:
    """Quotes the parser and the line that it points to, unless a template is the cause."""
    if isinstance(error, BuildError):
        cause, first, last = error.cause, error.line, error.line
    elif isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        first = last = error.problem_mark.line
        cause = TOO_DEEP if "nesting depth" in str(error) else f"not valid YAML: {error.problem}"
        if error.context_mark and _NOTICED_LATE.search(error.context or ""):
            cause, first = f"{cause} {error.context}", error.context_mark.line
    else:
        first = last = chunk.text.count(b"\n", 0, getattr(error, "position", 0))
        cause = f"not valid YAML: {getattr(error, 'reason', error)}"
    lines = chunk.lines()
    first, last = (min(line, len(lines) - 1) for line in (first, last))
    # Errors end up in CI logs, so values are not shown.
    start = excerpt(lines[first].partition(": ")[0])
    hint = f"The line starts with: {start}" if start and not chunk.contains(b"Secret") else None
    unrendered = find_unrendered(lines, first, last, chunk.at(0))
    return unrendered or InputError(cause, chunk.at(first), hint)
