"""Lines, columns and habits of a text, so that what is added looks like what is there."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from bayplan.remedies.edits.spans import Member, Span
from bayplan.remedies.edits.writing import Style

T = TypeVar("T")

_REST_OF_LINE = re.compile(r"[^\r\n]*")


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def line_end(text: str, position: int) -> int:
    """Before the line break, of either kind."""
    return position + len(matched(_REST_OF_LINE, text, position))


def matched(pattern: re.Pattern[str], text: str, position: int) -> str:
    found = pattern.match(text, position)
    return found[0] if found else ""


def column_of(text: str, position: int) -> int:
    return position - line_start(text, position)


def margin_of(text: str, position: int) -> str | None:
    """The indentation before `position`, or None if something else is on the line before it."""
    before = text[line_start(text, position) : position]
    return None if before.strip(" \t") else before


def spliced(text: str, start: int, end: int, new: str) -> str:
    """`new` takes the line breaks of the line that it goes into."""
    nearest = text.find("\n", start)
    nearest = nearest if nearest >= 0 else text.rfind("\n")
    if nearest > 0 and text[nearest - 1] == "\r":
        new = new.replace("\n", "\r\n")
    return text[:start] + new + text[end:]


def without_lines(text: str, start: int, end: int) -> str:
    """At the end it takes the breaks before them, so a missing final newline stays missing."""
    start, end = line_start(text, start), line_end(text, end)
    if start == 0 or end < len(text):
        return text[:start] + text[text.find("\n", end) + 1 :]
    return text[:start].rstrip("\r\n")


def style_of(text: str, top: Span, style: Style) -> Style:
    """The commonest habits within `top`, and `style` where it shows none."""
    spans = list(top.walk())
    blocks = [each for each in spans if each.members and not each.style]
    under_keys = [(each, each.holder) for each in blocks if each.holder and each.holder.key]
    shifts = [(each.kind, _shift(text, each, holder)) for each, holder in under_keys]
    indent = _commonest((by for kind, by in shifts if kind == "mapping" and by > 0), style.indent)
    dash_indent = _commonest((by for kind, by in shifts if kind == "list"), style.dash_indent)
    items = (member for each in blocks if each.kind == "list" for member in each.members)
    dashes = (text[member.start : member.value.start] for member in items)
    return replace(
        _with_flow_habits(text, [each for each in spans if each.style == "flow"], style),
        indent=indent,
        dash_indent=dash_indent,
        dash=_commonest((each for each in dashes if re.fullmatch("- +", each)), style.dash),
        quote=_commonest((each.style for each in spans if each.style in ("'", '"')), style.quote),
    )


def _shift(text: str, block: Span, holder: Member) -> int:
    return column_of(text, block.members[0].start) - column_of(text, holder.start)


def _with_flow_habits(text: str, flows: list[Span], style: Style) -> Style:
    mappings = [each for each in flows if each.kind == "mapping" and each.members]
    keyed = [(member.key, member) for each in mappings for member in each.members if member.key]
    colons = (text[key.end : member.value.start] for key, member in keyed)
    commas = (text[a.end : b.start] for each in flows for a, b in pairwise(each.members))
    paddings = (text[each.start + 1 : each.members[0].start] for each in mappings)
    is_json = style.json or _commonest((key.style == '"' for key, _ in keyed), False)
    colon = re.compile(" ?: ?" if is_json else " ?: ")
    return replace(
        style,
        json=is_json,
        colon=_commonest(filter(colon.fullmatch, colons), style.colon),
        comma=_commonest((each for each in commas if each in (",", ", ")), style.comma),
        padding=_commonest((each for each in paddings if each in ("", " ")), style.padding),
        flow_indent=_commonest(filter(None, (_step(text, each) for each in flows)), "  "),
    )


def _step(text: str, flow: Span) -> str | None:
    """How much further in than its closing bracket its members stand."""
    if not flow.members or "\n" not in text[flow.start : flow.members[0].start]:
        return None
    inner, outer = margin_of(text, flow.members[0].start), margin_of(text, flow.end - 1)
    return None if inner is None or outer is None else inner.removeprefix(outer)


def _commonest(values: Iterable[T], default: T) -> T:
    return next((value for value, _ in Counter(values).most_common(1)), default)
