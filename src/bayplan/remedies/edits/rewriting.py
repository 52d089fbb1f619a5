"""Changes one object in a text to hold new data, and touches nothing around the changes.

Each function returns the new text, which must be parsed again before the next change. A value
that an anchor, an alias or a `<<` shares is first given a copy of its own.
"""

import re
from collections.abc import Iterator
from typing import Any

from bayplan.documents import FieldPath
from bayplan.remedies.edits import formatting
from bayplan.remedies.edits.edit import EditError, PatchOperation, operations_between, same_value
from bayplan.remedies.edits.formatting import (
    TextStyle,
    column_of,
    indent_before,
    line_end,
    match_at,
    scalar,
    splice,
    style_of,
    without_lines,
)
from bayplan.remedies.edits.syntax_tree import (
    SyntaxMember,
    SyntaxNode,
    data_of,
    fields_of,
    merged_by,
    parse_json,
    parse_yaml,
)

_SEPARATOR = re.compile(r"\n---[^\n]*\n?")
_MAX_ALIAS_EXPANSIONS = 2_000
_LONG_FIELDS = ("template", "jobTemplate")
"""A new key goes above these, where people write it and a reader sees it."""

_ANCHOR = re.compile(r"&\S+")
_COLON = re.compile(r"\s*:")
_COMMENT = re.compile(r"[ \t]+#[^\r\n]*")
_BEFORE_A_COMMENT = re.compile(r"(?:[ \t]+[&!|>]\S*)*")
_COMMENT_LINE = re.compile(r"\r?\n( *)#[^\r\n]*")
_COMMA = re.compile(r"(?:\s+|#.*)*+,")
_SPACES = re.compile(r"[ \t]*")
_BLOCK_HEADER = re.compile(r"((?:[&!]\S*\s+)*[|>]\d?)[+-]?")
_FIRST_LINE_OF_BLOCK = re.compile(r"\n( +)\S")


def yaml_document_extent(text: str, line: int) -> tuple[int, int]:
    """The extent of the YAML between two `---` lines that holds `line`."""
    start, lines_before = 0, 0
    for separator in _SEPARATOR.finditer(text):
        lines_before += text.count("\n", start, separator.end())
        if line <= lines_before:
            return start, separator.start() + 1
        start = separator.end()
    return start, len(text)


def rewrite_object(text: str, old: Any, new: Any, duplicates_before: int, style: TextStyle) -> str:
    """`duplicates_before` is the number of identical objects above this one."""
    parse = parse_json if style.json else parse_yaml
    top = parse(text)
    places = [found for found in _objects_in(top, ()) if same_value(data_of(found[1]), old)]
    if len(places) <= duplicates_before:
        raise EditError("the object cannot be found in its text")
    path, node = places[duplicates_before]
    style = style_of(text, node.resolved, style)
    for operation in operations_between(old, new, path):
        for _ in range(_MAX_ALIAS_EXPANSIONS):
            if (unshared := _unshare(text, top, operation, style)) is None:
                break
            text, top = unshared, parse(unshared)
        else:
            raise EditError("too many places share this value through YAML anchors")
        text = _apply_operation(text, top, operation, style)
        top = parse(text)
    return text


def _objects_in(node: SyntaxNode, path: FieldPath) -> Iterator[tuple[FieldPath, SyntaxNode]]:
    """Every mapping that may be an object: the top, and the items of lists."""
    if node.resolved.kind == "list":
        for index, member in enumerate(node.resolved.members):
            yield from _objects_in(member.value, (*path, index))
    elif node.resolved.kind == "mapping":
        yield path, node
        if items := fields_of(node.resolved).get("items"):
            yield from _objects_in(items[1], (*path, "items"))


def _apply_operation(
    text: str, node: SyntaxNode, operation: PatchOperation, style: TextStyle
) -> str:
    *parents, last = operation.path
    for name in parents:
        node = node.members[name].value if isinstance(name, int) else fields_of(node)[name][1]
    if operation.op == "add":
        if isinstance(last, int):
            return _add_member(text, node, last, None, operation.value, style)
        return _add_member(text, node, _place_for_a_key(node), last, operation.value, style)
    member = node.members[last] if isinstance(last, int) else fields_of(node)[last][0]
    if operation.op == "remove":
        return _remove_member(text, member, style)
    return _replace_value(text, member, operation.value, style)


def _place_for_a_key(mapping: SyntaxNode) -> int:
    names = [member.name for member in mapping.members]
    return next((i for i, name in enumerate(names) if i and name in _LONG_FIELDS), len(names))


def _unshare(text: str, top: SyntaxNode, operation: PatchOperation, style: TextStyle) -> str | None:
    """Expands one alias or merge that would spread `operation`. None if there is none."""
    aliases = [node for node in top.walk() if node.target]
    node = top
    for depth, name in enumerate(operation.path, 1):
        if node.target:
            return _expand_alias(text, node, style)
        for alias in aliases:
            if alias.target is node and (detached := _detach_alias(text, alias, name, style)):
                return detached
        is_last = depth == len(operation.path)
        if is_last and operation.op == "add":
            return None
        if isinstance(name, int):
            member = node.members[name]
        else:
            member = fields_of(node)[name][0]
            if is_last and operation.op == "remove":
                return _without_other_sources(text, node, name, aliases, style)
            if member.merges:
                return _override_merged_key(text, member, name, aliases, style)
        node = member.value
    return _expand_alias_into(text, [node], aliases, style)


def _detach_alias(text: str, alias: SyntaxNode, name: str | int, style: TextStyle) -> str | None:
    """Preserves the value at `alias` when `name` changes under its anchor."""
    merge = _merge_of(alias)
    if merge is None or isinstance(name, int):
        return _expand_alias(text, alias, style)
    mapping = merge.parent
    later = mapping.members[mapping.members.index(merge) + 1 :]
    if any(member.name == name for member in later):
        return None
    fields = fields_of(mapping)
    if name in fields and all(member.name != name for member in mapping.members):
        return _add_member(
            text, mapping, len(mapping.members), name, data_of(fields[name][1]), style
        )
    return _expand_alias(text, alias, style)


def _merge_of(alias: SyntaxNode) -> SyntaxMember | None:
    holder = alias.holder
    if holder and holder.key is None:
        holder = holder.parent.holder
    return holder if holder and holder.merges else None


def _override_merged_key(
    text: str, merge: SyntaxMember, name: str, aliases: list[SyntaxNode], style: TextStyle
) -> str:
    """Writes a merged key below the `<<`, where it wins. One above it has no effect, and goes."""
    mapping = merge.parent
    for member in mapping.members:
        if member.name == name:
            return _remove_unshared(text, member, aliases, style)
    value = data_of(merged_by(merge)[name])
    return _add_member(text, mapping, len(mapping.members), name, value, style)


def _without_other_sources(
    text: str, mapping: SyntaxNode, name: str, aliases: list[SyntaxNode], style: TextStyle
) -> str | None:
    """A key is gone only if no `<<` and no repeat of it would take its place."""
    fields = fields_of(mapping)
    for member in mapping.members:
        if member.merges and name in (merged := merged_by(member)):
            given = [key for key in merged if fields[key][0] is member]
            if given:
                return _override_merged_key(text, member, given[0], aliases, style)
            return _remove_unshared(text, member, aliases, style)
        if member.name == name and member is not fields[name][0]:
            return _remove_unshared(text, member, aliases, style)
    return _expand_alias_into(text, _spans_of(fields[name][0]), aliases, style)


def _remove_unshared(
    text: str, member: SyntaxMember, aliases: list[SyntaxNode], style: TextStyle
) -> str:
    return _expand_alias_into(text, _spans_of(member), aliases, style) or _remove_member(
        text, member, style
    )


def _spans_of(member: SyntaxMember) -> list[SyntaxNode]:
    return [member.key, member.value] if member.key else [member.value]


def _expand_alias_into(
    text: str, removed: list[SyntaxNode], aliases: list[SyntaxNode], style: TextStyle
) -> str | None:
    """Expands an alias whose anchor is about to be removed."""
    inside = set(_within(removed))
    for alias in aliases:
        if alias.target in inside and alias not in inside:
            return _expand_alias(text, alias, style)
    return None


def _within(nodes: list[SyntaxNode]) -> Iterator[SyntaxNode]:
    return (each for node in nodes for each in node.walk())


def _expand_alias(text: str, alias: SyntaxNode, style: TextStyle) -> str:
    member = alias.holder
    if member is None or member.key is alias:
        key = member.name if member else data_of(alias)
        return splice(text, alias.start, alias.end, scalar(key, style, in_flow=True))
    if member.merges:
        # Plain keys read better than a `<<` of a mapping that is written in place.
        fields = fields_of(member.parent)
        for key in merged_by(member):
            if fields[key][0] is member:
                aliases = [node for node in _top_of(alias).walk() if node.target]
                return _override_merged_key(text, member, key, aliases, style)
        return _remove_member(text, member, style)
    return _replace_value(text, member, data_of(alias), style)


def _top_of(node: SyntaxNode) -> SyntaxNode:
    while node.holder:
        node = node.holder.parent
    return node


def _replace_value(text: str, member: SyntaxMember, value: Any, style: TextStyle) -> str:
    old = member.value
    quote = old.style if old.style in ("'", '"') else ""
    is_collection = isinstance(value, dict | list)
    if member.parent.style:
        if old.start == old.end and member.key:
            new = formatting.flow_member(member.name, value, style, None)
            return splice(text, member.start, old.end, new)
        if is_collection:
            new = formatting.flow(value, style, _flow_margin(text, member))
        else:
            new = formatting.scalar(value, style, in_flow=True, quote=quote)
        return splice(text, old.start, old.end, new)
    if is_collection and old.resolved.style == "flow" and old.resolved.members:
        return splice(text, old.start, old.end, formatting.flow(value, style))
    is_inline = old.start < old.end and old.style not in ("|", ">") and not _is_block(old)
    if is_inline and not is_collection and not formatting.is_literal(value, style):
        return splice(text, old.start, old.end, formatting.scalar(value, style, quote=quote))
    return _replace_in_block(text, member, value, style)


def _is_block(node: SyntaxNode) -> bool:
    return bool(node.members) and not node.style


def _replace_in_block(text: str, member: SyntaxMember, value: Any, style: TextStyle) -> str:
    old, column = member.value, column_of(text, member.start)
    if member.key:
        start = member.key.end + len(match_at(_COLON, text, member.key.end))
        new = formatting.after_colon(value, style, column)
    else:
        start = member.start + 1
        new = formatting.after_dash(value, style, column)
    if old.style in ("|", ">") and formatting.is_literal(value, style):
        indented = _FIRST_LINE_OF_BLOCK.search(text, old.start, old.end)
        new = " " + formatting.literal(value, len(indented[1])) if indented else new
    comment = match_at(_COMMENT, text, start + len(match_at(_BEFORE_A_COMMENT, text, start)))
    if not comment and not _is_block(old):
        comment = match_at(_COMMENT, text, old.end)
    first, line_break, rest = new.partition("\n")
    return splice(text, start, line_end(text, old.end), first + comment + line_break + rest)


def _add_member(
    text: str, parent: SyntaxNode, index: int, key: str | None, value: Any, style: TextStyle
) -> str:
    """The new member becomes the `index`th."""
    if parent.holder and _is_bare(text, parent):
        whole = data_of(parent)
        whole = [value] if key is None else {**whole, key: value}
        return _replace_collection(text, parent.holder, whole, style)
    if parent.style:
        return _add_in_flow(text, parent, index, key, value, style)
    first = parent.members[0].start
    column = column_of(text, first)
    new, line_break = formatting.block_member(key, value, style, column), "\n" + " " * column
    if index == 0:
        return splice(text, first, first, new + line_break)
    previous = parent.members[index - 1]
    end = line_end(text, previous.end)
    # A comment that is indented further belongs to the member above.
    while (comment := _COMMENT_LINE.match(text, end)) and len(comment[1]) > column:
        end = comment.end()
    added = splice(text, end, end, line_break + new)
    return _without_new_line_break(added, previous.value) if previous.end == len(text) else added


def _replace_collection(text: str, member: SyntaxMember, value: Any, style: TextStyle) -> str:
    """Replaces a collection but keeps its anchor, which a `<<` may still name."""
    old = member.value
    anchor = match_at(_ANCHOR, text, old.start) if not old.members or _owns_anchor(old) else ""
    if not anchor:
        return _replace_value(text, member, value, style)
    return splice(text, old.start, old.end, f"{anchor} {formatting.flow(value, style)}")


def _owns_anchor(node: SyntaxNode) -> bool:
    """Whether an anchor at the collection's start is its own, and not its first key's."""
    return node.start < node.members[0].start


def _is_bare(text: str, node: SyntaxNode) -> bool:
    """Empty, or a pair without braces as in `[a: b]`: it shows no layout to follow."""
    return not node.members or (bool(node.style) and node.end == node.members[-1].end)


def _without_new_line_break(text: str, last: SyntaxNode) -> str:
    """A `|` block that ended a file with no final newline would now gain one."""
    while _is_block(last):
        last = last.members[-1].value
    header = _BLOCK_HEADER.match(text, last.start) if last.style in ("|", ">") else None
    if header is None or last.value.endswith("\n"):
        return text
    return splice(text, *header.span(), header[1] + "-")


def _flow_margin(text: str, member: SyntaxMember) -> str | None:
    """The member's indentation if it has a line to itself, so its value may take several."""
    starts_below = "\n" in text[member.parent.start : member.start]
    return indent_before(text, member.start) if starts_below else None


def _add_in_flow(
    text: str, parent: SyntaxNode, index: int, key: str | None, value: Any, style: TextStyle
) -> str:
    neighbour = parent.members[max(index - 1, 0)]
    margin = _flow_margin(text, neighbour)
    new = formatting.flow_member(key, value, style, margin)
    separator = style.comma if margin is None else f",\n{margin}"
    if index == 0:
        return splice(text, neighbour.start, neighbour.start, new + separator)
    comma = match_at(_COMMA, text, neighbour.end)
    after = neighbour.end + len(comma)
    comment = match_at(_COMMENT, text, after)
    if margin is None or not comment:
        return splice(text, neighbour.end, neighbour.end, separator + new)
    end = after + len(comment)
    text = splice(text, end, end, f"\n{margin}{new}{',' if comma else ''}")
    return text if comma else splice(text, after, after, ",")


def _remove_member(text: str, member: SyntaxMember, style: TextStyle) -> str:
    parent = member.parent
    if len(parent.members) == 1 and parent.holder:
        return _replace_collection(text, parent.holder, {} if member.key else [], style)
    if parent.style:
        return _remove_in_flow(text, member)
    if indent_before(text, member.start) is not None:
        return without_lines(text, member.start, member.end)
    # It shares its line with a dash, which the next member takes over unless a comment intervenes.
    end, following = line_end(text, member.end), parent.members[1].start
    if text[end:following].strip():
        return splice(text, len(text[: member.start].rstrip(" ")), end, "")
    return splice(text, member.start, following, "")


def _remove_in_flow(text: str, member: SyntaxMember) -> str:
    comma = match_at(_COMMA, text, member.end)
    end = member.end + len(comma)
    is_last = member is member.parent.members[-1]
    previous = member.parent.members[-2].end if is_last else member.start
    after = end + len(match_at(_COMMENT, text, end) or match_at(_SPACES, text, end))
    if indent_before(text, member.start) is not None and after == line_end(text, end):
        text = without_lines(text, member.start, end)
    elif not is_last:
        return splice(text, member.start, end + len(match_at(_SPACES, text, end)), "")
    elif "#" not in text[previous : member.start]:
        return splice(text, previous, member.end, "")
    else:
        text = splice(text, member.start, end, "")
    if comma:
        return text
    stray = previous + len(match_at(_COMMA, text, previous))
    return splice(text, stray - 1, stray, "")
