"""Plain data from libyaml's events, with the line of every key and item.

PyYAML's own loaders are several times slower, resolve scalars unlike kubectl, drop positions and
have no limits. Every event passes through `_fill_mapping` or `_sequence`, so those two handle the
usual scalar in line and call out for everything else.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import yaml
from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
    StreamEndEvent,
)

from bayplan.documents.document import MAX_DEPTH, MAX_REPEATED_KEYS_REPORTED, TOO_DEEP, ObjectType
from bayplan.documents.yaml_scalars import YamlScalar, as_key, as_value, resolve, resolve_tagged

MAX_ALIASED_VALUES = 5_000_000
"""In one file, counting every value each time an alias repeats it."""
CHARACTERS_PER_VALUE = 50
"""A long text that is repeated counts as many values."""

_MAX_CACHED_SCALARS = 100_000
_SECOND_LIST = "`items` is written twice; put a `---` line between two lists"
_CUT_SHORT = "this list has no `kind`, which kubectl prints last, so it was probably cut short"

LineIndex = dict[int, Any]
"""By `id` of a dict or list: the lines of its keys or items, from 0, in a dict or list."""


class YamlTree(NamedTuple):
    value: Any
    line: int
    lines: LineIndex
    repeats: list[tuple[str, int, int]]
    """(key, its line, the line where it was written before)."""


class BuildError(Exception):
    """Well-formed YAML that Kubernetes has no use for."""

    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause, line)
        self.cause = cause
        self.line = line


class YamlBuilder:
    """Builds the documents of one file, which share a cache of scalars and the limit on aliases."""

    def __init__(self) -> None:
        # The caches also make equal strings share memory.
        self._key = lru_cache(_MAX_CACHED_SCALARS)(lambda text: as_key(resolve(text)))
        self._value = lru_cache(_MAX_CACHED_SCALARS)(lambda text: as_value(resolve(text)))
        self._aliased_values = 0

    def trees(self, text: bytes) -> Iterator[YamlTree]:
        """The first document in `text`, after any objects split off its top-level `items`.

        Splitting them off as they close keeps a dump of any size from being in memory at once.
        """
        parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text)
        self._next: Callable[[], Any] = parser.get_event
        self._anchors: dict[str, Any] = {}
        self._sizes: dict[int, tuple[int, int, Any]] = {}
        self._lines: LineIndex = {}
        self._repeats: list[tuple[str, int, int]] = []
        self._next()  # The start of the stream; then comes the start of a document, if any.
        if type(self._next()) is StreamEndEvent:
            return
        start: Any = self._next()
        line = start.start_mark.line
        if type(start) is MappingStartEvent:
            yield from self._top_mapping(line)
        else:
            yield YamlTree(self._node(start, 0), line, self._lines, self._repeats)

    def line_of_trailing_text(self) -> int | None:
        """After `trees`: where text goes on although the document has ended."""
        try:
            while (event := self._next()) is not None:
                line: int = event.start_mark.line
                if type(event) is yaml.DocumentStartEvent:
                    return line
        except yaml.MarkedYAMLError as error:
            return error.problem_mark.line if error.problem_mark else 0
        return None

    def _top_mapping(self, line: int) -> Iterator[YamlTree]:
        top: dict[str, Any] = {}
        key_lines = self._lines[id(top)] = {}
        split_off = False
        while self._fill_mapping(top, key_lines, 0):
            if split_off:
                raise BuildError(_SECOND_LIST, key_lines["items"])
            top["items"] = []
            for item in self._split_items(top["items"]):
                split_off = True
                yield item
        if split_off and top.keys() == {"apiVersion", "items"}:
            raise BuildError(_CUT_SHORT, line)
        if split_off and not ObjectType.stated(None, top.get("kind")).names_a_list:
            top["kind"] = "List"
        yield YamlTree(top, line, self._lines, self._repeats)

    def _split_items(self, kept: list[Any]) -> Iterator[YamlTree]:
        """Items that lack a type wait in `kept`, since the list's `kind` usually comes last."""
        lines, repeats = self._lines, self._repeats
        kept_lines = lines[id(kept)] = []
        while type(event := self._next()) is not SequenceEndEvent:
            self._lines, self._repeats = {}, []
            item = YamlTree(self._node(event, 2), event.start_mark.line, self._lines, self._repeats)
            if not kept and type_of(item.value).is_complete:
                yield item
            else:
                kept.append(item.value)
                kept_lines.append(item.line)
                lines.update(item.lines)
                repeats += item.repeats
        self._lines, self._repeats = lines, repeats

    def _node(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise BuildError(TOO_DEEP, event.start_mark.line)
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event, depth)
        if kind is ScalarEvent:
            return self._scalar(event, as_value)
        if event.anchor:
            self._anchors[event.anchor] = event
        value: Any
        if kind is MappingStartEvent:
            value = {}
            key_lines = self._lines[id(value)] = {}
            self._fill_mapping(value, key_lines, depth)
        else:
            value = self._sequence(depth)
        if event.anchor and self._anchors[event.anchor] is event:
            self._anchors[event.anchor] = value
        return value

    def _fill_mapping(self, mapping: dict[str, Any], lines: dict[str, int], depth: int) -> bool:
        """Reads to the end of the mapping, or returns True at the start of top-level `items`."""
        next_event, key_of, value_of = self._next, self._key, self._value
        merged: set[str] | None = None
        try:
            while (kind := type(event := next_event())) is not MappingEndEvent:
                if kind is ScalarEvent and event.tag is None and event.anchor is None:
                    key = event.value if event.style else key_of(event.value)
                else:
                    key = self._unusual_key(event)
                if key == "<<" and kind is ScalarEvent and not event.style:
                    merged = self._merge(mapping, lines, depth) | (merged or set())
                    continue
                if key in lines:
                    self._note_repeat(key, event.start_mark.line, lines[key], merged)
                lines[key] = event.start_mark.line
                kind = type(event := next_event())
                if kind is ScalarEvent and event.tag is None and event.anchor is None:
                    mapping[key] = event.value if event.style else value_of(event.value)
                elif depth or key != "items" or kind is not SequenceStartEvent or event.anchor:
                    mapping[key] = self._node(event, depth + 1)
                else:
                    return True
        except ValueError as error:
            raise BuildError(str(error), event.start_mark.line) from error
        return False

    def _sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        lines = self._lines[id(items)] = []
        while (kind := type(event := self._next())) is not SequenceEndEvent:
            lines.append(event.start_mark.line)
            if kind is ScalarEvent and event.style and event.tag is None and event.anchor is None:
                items.append(event.value)
            else:
                items.append(self._node(event, depth + 1))
        return items

    def _scalar(self, event: Any, finish: Callable[[YamlScalar], Any]) -> Any:
        if event.anchor:
            self._anchors[event.anchor] = event
        return _finish_scalar(event, finish)

    def _unusual_key(self, event: Any) -> str:
        if type(event) is ScalarEvent:
            return str(self._scalar(event, as_key))
        if type(event) is AliasEvent and type(named := self._anchor_of(event)) is ScalarEvent:
            return str(_finish_scalar(named, as_key))
        raise BuildError("a key must be text, not a mapping or a list", event.start_mark.line)

    def _note_repeat(self, key: str, line: int, earlier: int, merged: set[str] | None) -> None:
        if merged and key in merged:
            merged.remove(key)
        elif len(self._repeats) < MAX_REPEATED_KEYS_REPORTED:
            self._repeats.append((key, line, earlier))

    def _merge(self, mapping: dict[str, Any], lines: dict[str, int], depth: int) -> set[str]:
        """Unlike the YAML specification, kubectl lets a `<<` override the keys above it."""
        event = self._next()
        value = self._node(event, depth + 1)
        parts = value if type(event) is SequenceStartEvent else [value]
        if not all(isinstance(part, dict) for part in parts):
            cause = "`<<` merges mappings only, but here it is given a list or a single value"
            raise BuildError(f"{cause}; kubectl refuses this file too", event.start_mark.line)
        for part in reversed(parts):
            mapping.update(part)
            lines.update(self._lines.get(id(part)) or dict.fromkeys(part, event.start_mark.line))
        return {key for part in parts for key in part}

    def _anchor_of(self, alias: Any) -> Any:
        if alias.anchor not in self._anchors:
            cause = f"`*{alias.anchor}` has no `&{alias.anchor}` above it in the same document"
            raise BuildError(cause, alias.start_mark.line)
        return self._anchors[alias.anchor]

    def _alias(self, event: Any, depth: int) -> Any:
        """Aliases share their value, but whoever walks the result pays for each in full."""
        named, line = self._anchor_of(event), event.start_mark.line
        if type(named) is ScalarEvent:
            named = _finish_scalar(named, as_value)
        elif isinstance(named, yaml.Event):
            raise BuildError(f"`*{event.anchor}` is used inside its own definition", line)
        count, height = self._size(named)
        self._aliased_values += count
        if self._aliased_values > MAX_ALIASED_VALUES:
            raise BuildError(f"aliases expand to more than {MAX_ALIASED_VALUES:,} values", line)
        if depth + height > MAX_DEPTH:
            raise BuildError(TOO_DEEP, line)
        return named

    def _size(self, value: Any) -> tuple[int, int]:
        """How many values it holds, and in how many levels."""
        if isinstance(value, str):
            return 1 + len(value) // CHARACTERS_PER_VALUE, 0
        if not isinstance(value, dict | list) or not value:
            return 1, 0
        if id(value) not in self._sizes:
            children = value.values() if isinstance(value, dict) else value
            counts, heights = zip(*map(self._size, children), strict=True)
            keys = sum(map(len, value)) // CHARACTERS_PER_VALUE if isinstance(value, dict) else 0
            # Holding the value keeps its id from passing to another.
            self._sizes[id(value)] = (1 + keys + sum(counts), 1 + max(heights), value)
        return self._sizes[id(value)][:2]


def _finish_scalar(event: Any, finish: Callable[[YamlScalar], Any]) -> Any:
    try:
        if event.tag is not None:
            return finish(resolve_tagged(event.value, event.tag))
        return event.value if event.style else finish(resolve(event.value))
    except ValueError as error:
        raise BuildError(str(error), event.start_mark.line) from error


def type_of(value: Any) -> ObjectType:
    if not isinstance(value, dict):
        return ObjectType()
    return ObjectType.stated(value.get("apiVersion"), value.get("kind"))
