"""Lines within one well-formed JSON value, worked out only when someone asks. They count from 0."""

import json
import re
from collections.abc import Iterator
from typing import Any

from bayplan.inputs.documents.document import FieldPath

_FILLER = re.compile(r"[\s,:]*")
_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[{}]')
# Numbers stay text: they are only skipped, and Python refuses very long ones.
_value_at = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode


def lines_down_to(text: str, path: FieldPath) -> int:
    """The line of the field at `path`, or of its nearest parent that is there."""
    found = value_start = 0
    for step in path:
        matches = [member for member in _members(text, value_start) if member[0] == step]
        if not matches:
            break
        _, found, value_start = matches[-1]
    return text.count("\n", 0, found)


def _members(text: str, start: int) -> Iterator[tuple[Any, int, int]]:
    """(key or index, where the member starts, where its value starts)."""
    if text[start] not in "{[":
        return
    index, position = 0, _after_filler(text, start + 1)
    while text[position] not in "}]":
        step, value_start = index, position
        if text[start] == "{":
            step, key_end = _value_at(text, position)
            value_start = _after_filler(text, key_end)
        yield step, position, value_start
        index, position = index + 1, _after_filler(text, _value_at(text, value_start)[1])


def _after_filler(text: str, position: int) -> int:
    filler = _FILLER.match(text, position)
    return filler.end() if filler else position


def repeated_keys(text: str) -> Iterator[tuple[str, int, int]]:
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
