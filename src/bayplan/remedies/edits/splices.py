"""Adds, replaces or removes one member in the text, and touches nothing around it.

Each function returns the new text, after which the spans no longer hold.
"""

import re
from typing import Any

from bayplan.remedies.edits import writing
from bayplan.remedies.edits.layout import (
    column_of,
    line_end,
    margin_of,
    matched,
    spliced,
    without_lines,
)
from bayplan.remedies.edits.spans import Member, Span, data_of
from bayplan.remedies.edits.writing import Style

_ANCHOR = re.compile(r"&\S+")
_COLON = re.compile(r"\s*:")
_COMMENT = re.compile(r"[ \t]+#[^\r\n]*")
_BEFORE_A_COMMENT = re.compile(r"(?:[ \t]+[&!|>]\S*)*")
_COMMENT_LINE = re.compile(r"\r?\n( *)#[^\r\n]*")
_COMMA = re.compile(r"(?:\s+|#.*)*+,")
_SPACES = re.compile(r"[ \t]*")
_BLOCK_HEADER = re.compile(r"((?:[&!]\S*\s+)*[|>]\d?)[+-]?")
_FIRST_LINE_OF_BLOCK = re.compile(r"\n( +)\S")


def replace_value(text: str, member: Member, value: Any, style: Style) -> str:
    old = member.value
    quote = old.style if old.style in ("'", '"') else ""
    is_collection = isinstance(value, dict | list)
    if member.parent.style:
        if old.start == old.end and member.key:
            new = writing.flow_member(member.name, value, style, None)
            return spliced(text, member.start, old.end, new)
        if is_collection:
            new = writing.flow(value, style, _flow_margin(text, member))
        else:
            new = writing.scalar(value, style, in_flow=True, quote=quote)
        return spliced(text, old.start, old.end, new)
    if is_collection and old.resolved.style == "flow" and old.resolved.members:
        return spliced(text, old.start, old.end, writing.flow(value, style))
    is_inline = old.start < old.end and old.style not in ("|", ">") and not _is_block(old)
    if is_inline and not is_collection and not writing.is_literal(value, style):
        return spliced(text, old.start, old.end, writing.scalar(value, style, quote=quote))
    return _replace_in_block(text, member, value, style)


def _is_block(span: Span) -> bool:
    return bool(span.members) and not span.style


def _replace_in_block(text: str, member: Member, value: Any, style: Style) -> str:
    old, column = member.value, column_of(text, member.start)
    if member.key:
        start = member.key.end + len(matched(_COLON, text, member.key.end))
        new = writing.after_colon(value, style, column)
    else:
        start = member.start + 1
        new = writing.after_dash(value, style, column)
    if old.style in ("|", ">") and writing.is_literal(value, style):
        indented = _FIRST_LINE_OF_BLOCK.search(text, old.start, old.end)
        new = " " + writing.literal(value, len(indented[1])) if indented else new
    comment = matched(_COMMENT, text, start + len(matched(_BEFORE_A_COMMENT, text, start)))
    if not comment and not _is_block(old):
        comment = matched(_COMMENT, text, old.end)
    first, line_break, rest = new.partition("\n")
    return spliced(text, start, line_end(text, old.end), first + comment + line_break + rest)


def add_member(
    text: str, parent: Span, index: int, key: str | None, value: Any, style: Style
) -> str:
    """The new member becomes the `index`th."""
    if parent.holder and _is_bare(text, parent):
        whole = data_of(parent)
        whole = [value] if key is None else {**whole, key: value}
        return _refilled(text, parent.holder, whole, style)
    if parent.style:
        return _add_in_flow(text, parent, index, key, value, style)
    first = parent.members[0].start
    column = column_of(text, first)
    new, line_break = writing.block_member(key, value, style, column), "\n" + " " * column
    if index == 0:
        return spliced(text, first, first, new + line_break)
    previous = parent.members[index - 1]
    end = line_end(text, previous.end)
    # A comment that is indented further belongs to the member above.
    while (comment := _COMMENT_LINE.match(text, end)) and len(comment[1]) > column:
        end = comment.end()
    added = spliced(text, end, end, line_break + new)
    return _without_new_line_break(added, previous.value) if previous.end == len(text) else added


def _refilled(text: str, member: Member, value: Any, style: Style) -> str:
    """Replaces a collection but keeps its anchor, which a `<<` may still name."""
    old = member.value
    anchor = matched(_ANCHOR, text, old.start) if not old.members or _is_own(old) else ""
    if not anchor:
        return replace_value(text, member, value, style)
    return spliced(text, old.start, old.end, f"{anchor} {writing.flow(value, style)}")


def _is_own(span: Span) -> bool:
    """Whether what stands at its start is its own, and not its first key's."""
    return span.start < span.members[0].start


def _is_bare(text: str, span: Span) -> bool:
    """Empty, or a pair without braces as in `[a: b]`: it shows no layout to follow."""
    return not span.members or (bool(span.style) and span.end == span.members[-1].end)


def _without_new_line_break(text: str, last: Span) -> str:
    """A `|` block that ended a file with no final newline would now gain one."""
    while _is_block(last):
        last = last.members[-1].value
    header = _BLOCK_HEADER.match(text, last.start) if last.style in ("|", ">") else None
    if header is None or last.value.endswith("\n"):
        return text
    return spliced(text, *header.span(), header[1] + "-")


def _flow_margin(text: str, member: Member) -> str | None:
    """Set where the member has a line to itself, so that its value may take several."""
    starts_below = "\n" in text[member.parent.start : member.start]
    return margin_of(text, member.start) if starts_below else None


def _add_in_flow(
    text: str, parent: Span, index: int, key: str | None, value: Any, style: Style
) -> str:
    neighbour = parent.members[max(index - 1, 0)]
    margin = _flow_margin(text, neighbour)
    new = writing.flow_member(key, value, style, margin)
    separator = style.comma if margin is None else f",\n{margin}"
    if index == 0:
        return spliced(text, neighbour.start, neighbour.start, new + separator)
    comma = matched(_COMMA, text, neighbour.end)
    after = neighbour.end + len(comma)
    comment = matched(_COMMENT, text, after)
    if margin is None or not comment:
        return spliced(text, neighbour.end, neighbour.end, separator + new)
    end = after + len(comment)
    text = spliced(text, end, end, f"\n{margin}{new}{',' if comma else ''}")
    return text if comma else spliced(text, after, after, ",")


def remove_member(text: str, member: Member, style: Style) -> str:
    parent = member.parent
    if len(parent.members) == 1 and parent.holder:
        return _refilled(text, parent.holder, {} if member.key else [], style)
    if parent.style:
        return _remove_in_flow(text, member)
    if margin_of(text, member.start) is not None:
        return without_lines(text, member.start, member.end)
    # It shares its line with a dash, which the next member takes over unless comments part them.
    end, following = line_end(text, member.end), parent.members[1].start
    if text[end:following].strip():
        return spliced(text, len(text[: member.start].rstrip(" ")), end, "")
    return spliced(text, member.start, following, "")


def _remove_in_flow(text: str, member: Member) -> str:
    comma = matched(_COMMA, text, member.end)
    end = member.end + len(comma)
    is_last = member is member.parent.members[-1]
    previous = member.parent.members[-2].end if is_last else member.start
    after = end + len(matched(_COMMENT, text, end) or matched(_SPACES, text, end))
    if margin_of(text, member.start) is not None and after == line_end(text, end):
        text = without_lines(text, member.start, end)
    elif not is_last:
        return spliced(text, member.start, end + len(matched(_SPACES, text, end)), "")
    elif "#" not in text[previous : member.start]:
        return spliced(text, previous, member.end, "")
    else:
        text = spliced(text, member.start, end, "")
    if comma:
        return text
    stray = previous + len(matched(_COMMA, text, previous))
    return spliced(text, stray - 1, stray, "")
