"""JSON to Documents that are views of the file's bytes.

A dump can be a gigabyte, nearly all of it fields that bayplan never uses. So reading only finds
each object's extent and type; `decode` then builds just the fields that its caller declares, and
a field's line is worked out only on request.
"""

import json
import math
import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice
from typing import Any, AnyStr, NamedTuple, TypeVar

import msgspec

from bayplan.documents.document import (
    MAX_DEPTH,
    MAX_REPEATED_KEYS_REPORTED,
    TOO_DEEP,
    UNTYPED,
    Document,
    FieldPath,
    ObjectType,
    ReadingNotes,
    bad_items_error,
    is_object_list,
)
from bayplan.model.errors import InputError
from bayplan.model.source import Source

_JsonScalar = str | float | bool | None

T = TypeVar("T")

_HAND_WRITTEN_BYTES = 2**20
"""Up to this size a file is searched for repeated keys. Programs do not write them."""
_BETWEEN_VALUES = re.compile(rb"(?:[ \t\r\n]|\xef\xbb\xbf)*+")
_BETWEEN_ITEMS = re.compile(rb"[ \t\r\n,]*")
_BYTE_IN_MESSAGE = re.compile(r" \(byte (\d+)\)")

_FILLER = re.compile(r"[\s,:]*")
_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[{}]')
# Numbers stay text: they are only skipped, and Python refuses very long ones.
_value_at = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode


class _MetadataSummary(msgspec.Struct, rename="camel", gc=False):
    uid: Any = None
    resource_version: Any = None
    next_page: Any = msgspec.field(default=None, name="continue")


class _ObjectSummary(msgspec.Struct, rename="camel", gc=False):
    """The fields that identify an object. Each admits any JSON: it may not be Kubernetes."""

    api_version: Any = None
    kind: Any = None
    metadata: _MetadataSummary | list[msgspec.Raw] | _JsonScalar = None
    items: list[msgspec.Raw] | dict[str, msgspec.Raw] | _JsonScalar | msgspec.UnsetType = (
        msgspec.UNSET
    )

    @property
    def type(self) -> ObjectType:
        return ObjectType.stated(self.api_version, self.kind)

    @property
    def is_stored(self) -> bool:
        metadata = self.metadata
        return isinstance(metadata, _MetadataSummary) and bool(
            metadata.uid or metadata.resource_version
        )


_Summary = _ObjectSummary | list[msgspec.Raw] | _JsonScalar
_summarize = msgspec.json.Decoder[_Summary](_Summary).decode


def _is_one_page(summary: _Summary) -> bool:
    if not isinstance(summary, _ObjectSummary) or not isinstance(
        summary.metadata, _MetadataSummary
    ):
        return False
    return bool(summary.metadata.next_page and summary.items)


def _first_item_type(items: object) -> ObjectType:
    first = _summarize(items[0]) if items and isinstance(items, list) else None
    return first.type if isinstance(first, _ObjectSummary) else UNTYPED


def _number(text: str) -> float:
    """kubectl sends 3.0 on as 3."""
    number = float(text)
    if math.isinf(number):
        raise ValueError("a number is out of range")
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


_plain_data_of = msgspec.json.Decoder(float_hook=_number).decode


@cache
def _decoder(schema: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(schema)


class NotJsonError(InputError):
    """The text starts like JSON but is not. It may still be flow-style YAML."""


class TextFollowsError(NotJsonError):
    def __init__(self, source: Source, position: int) -> None:
        super().__init__("not valid JSON: other text follows the JSON", source)
        self.position = position


class _Slice(NamedTuple):
    start: int
    end: int
    summary: _Summary


class JsonDocument(Document):
    def __init__(
        self, data: bytes, start: int, end: int, own: tuple[str, str], source: Source, stored: bool
    ) -> None:
        self.api_version, self.kind = own
        self.source = source
        self.from_server = stored
        self._file_data = data
        self._start, self._end = start, end

    @property
    def _view(self) -> memoryview:
        return memoryview(self._file_data)[self._start : self._end]

    @cached_property
    def data(self) -> Any:
        try:
            data = _plain_data_of(self._view)
        except RecursionError as error:
            raise InputError(TOO_DEEP, self.source) from error
        except msgspec.DecodeError as error:
            raise InputError(f"not valid JSON: {error}", self.source) from error
        count, extent = self._file_data.count, (self._start, self._end)
        brackets = count(b"{", *extent) + count(b"[", *extent)
        if brackets > MAX_DEPTH and _is_too_deep(data):
            raise InputError(TOO_DEEP, self.source)
        return data

    def decode(self, schema: type[T]) -> T:
        try:
            decoded: T = _decoder(schema).decode(self._view)  # type: ignore[arg-type]
        except (msgspec.DecodeError, RecursionError):
            # The slow path accepts what kubectl does: 3.0, or a bad value under a repeated key.
            return super().decode(schema)
        return decoded

    def locate(self, path: FieldPath) -> Source:
        try:
            return Source(
                self.source.file, self._line + _line_of(self._text, path, self.from_server)
            )
        except (RecursionError, ValueError):
            return self.source

    def may_contain(self, text: bytes) -> bool:
        return self._file_data.find(text, self._start, self._end) >= 0

    def note_repeated_keys(self, notes: ReadingNotes) -> None:
        for key, line, earlier in islice(_repeated_keys(self._text), MAX_REPEATED_KEYS_REPORTED):
            notes.repeated_key(self, key, self._line + line, self._line + earlier)

    @property
    def _text(self) -> str:
        return str(self._view, "utf-8")

    @property
    def _line(self) -> int:
        return self.source.line or 1


class JsonFile:
    """One or more JSON values. Raises NotJsonError at once, before any document is handed on."""

    def __init__(self, data: bytes, file: str) -> None:
        self._data = data
        self._file = file
        self._counted_to, self._line = 0, 1
        self._values = list(self._top_values())

    def documents(self, notes: ReadingNotes) -> Iterator[Document]:
        try:
            for value in self._values:
                if _is_one_page(value.summary):
                    notes.one_page(self._at(value.start))
                for document in self._objects_in(value, UNTYPED):
                    if len(self._data) <= _HAND_WRITTEN_BYTES and not document.from_server:
                        document.note_repeated_keys(notes)
                    yield document
        except RecursionError as error:
            raise InputError(TOO_DEEP, Source(self._file, self._line)) from error
        except msgspec.DecodeError as error:
            raise InputError(f"not valid JSON: {error}", Source(self._file, self._line)) from error

    def _top_values(self) -> Iterator[_Slice]:
        start = _skip(_BETWEEN_VALUES, self._data, 0)
        while start < len(self._data):
            value = self._top_value(start, len(self._data))
            yield value
            start = _skip(_BETWEEN_VALUES, self._data, value.end)

    def _top_value(self, start: int, end: int) -> _Slice:
        if self._data[start] not in b"{[":
            raise TextFollowsError(self._at(start), start)
        try:
            return _Slice(start, end, _summarize(memoryview(self._data)[start:end]))
        except RecursionError as error:
            raise InputError(TOO_DEEP, self._at(start)) from error
        except msgspec.DecodeError as error:
            byte = _BYTE_IN_MESSAGE.search(str(error))
            position = start + int(byte[1]) if byte else start
            # msgspec reads one value only, but says where it found the next.
            if "trailing characters" in str(error):
                return self._top_value(start, position - 1)
            raise self._malformed(str(error), position) from error

    def _malformed(self, message: str, position: int) -> InputError:
        if "truncated" in message:
            cause = "the JSON stops in the middle of a value, so the file was probably cut short"
            return InputError(cause, self._at(len(self._data) - 1), "Save or copy it again.")
        message = _BYTE_IN_MESSAGE.sub("", message).removeprefix("JSON is malformed: ")
        return NotJsonError(f"not valid JSON: {message}", self._at(position))

    def _objects_in(self, value: _Slice, parent: ObjectType) -> Iterator[JsonDocument]:
        summary = value.summary
        if isinstance(summary, list):
            yield from self._items(summary, value.start + 1, parent)
        elif isinstance(summary, _ObjectSummary):
            own, items = summary.type.within(parent), summary.items
            if items is msgspec.UNSET or not is_object_list(own, _first_item_type(items)):
                start, end, stored = value.start, value.end, summary.is_stored
                yield JsonDocument(self._data, start, end, own, self._at(start), stored)
            elif isinstance(items, list):
                yield from self._items(items, self._start_of(items, value.start), own)
            elif items is not None:
                raise bad_items_error(own, self._at(value.start))
        elif summary is not None and parent.names_a_list:
            raise bad_items_error(parent, self._at(value.start))

    def _start_of(self, items: list[msgspec.Raw], start: int) -> int:
        """msgspec gives no offsets, but the first item's text shows where the array is."""
        opening = re.compile(rb'"items"\s*:\s*\[\s*')
        for found in opening.finditer(self._data, start):
            if not items or self._data.startswith(items[0], found.end()):
                return found.end()
        return self._data.find(items[0], start) if items else start

    def _items(self, items: list[msgspec.Raw], end: int, own: ObjectType) -> Iterator[JsonDocument]:
        for item in items:
            start = _skip(_BETWEEN_ITEMS, self._data, end)
            end = start + len(item)
            yield from self._objects_in(_Slice(start, end, _summarize(item)), own)

    def _at(self, position: int) -> Source:
        """Positions are asked for in rising order, so the file's lines are counted once."""
        self._line += self._data.count(b"\n", self._counted_to, position)
        self._counted_to = position
        return Source(self._file, self._line)


def _is_too_deep(data: Any) -> bool:
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        groups = (each.values() if type(each) is dict else each for each in level)
        level = [child for group in groups for child in group if type(child) in (dict, list)]
        if not level:
            return False
    return True


def _skip(filler: re.Pattern[AnyStr], data: AnyStr, position: int) -> int:
    found = filler.match(data, position)
    return found.end() if found else position


def _line_of(text: str, path: FieldPath, has_unique_keys: bool) -> int:
    """The line, from 0, of the field at `path` or of its nearest parent that is there."""
    found = value_start = 0
    for step in path:
        matches = (member for member in _members(text, value_start) if member[0] == step)
        # Of a repeated key the last counts, and looking for it means parsing all that follows.
        match = next(matches if has_unique_keys else reversed(list(matches)), None)
        if match is None:
            break
        _, found, value_start = match
    return text.count("\n", 0, found)


def _members(text: str, start: int) -> Iterator[tuple[Any, int, int]]:
    """(key or index, where the member starts, where its value starts)."""
    if text[start] not in "{[":
        return
    index, position = 0, _skip(_FILLER, text, start + 1)
    while text[position] not in "}]":
        step, value_start = index, position
        if text[start] == "{":
            step, key_end = _value_at(text, position)
            value_start = _skip(_FILLER, text, key_end)
        yield step, position, value_start
        index, position = index + 1, _skip(_FILLER, text, _value_at(text, value_start)[1])


def _repeated_keys(text: str) -> Iterator[tuple[str, int, int]]:
    """(key, its line, the line where the same object had it before)."""
    open_objects: list[dict[str, int]] = []
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            open_objects.append({})
        elif token[0] == "}":
            open_objects.pop()
        elif token[2]:
            key, seen = token[1][1:-1], open_objects[-1]
            if key in seen:
                yield key, text.count("\n", 0, token.start()), text.count("\n", 0, seen[key])
            seen[key] = token.start()
