"""Gives a place a value of its own, where an anchor, an alias or a `<<` shares it with another.

Each function returns a text that means just what the old one did, or None if it need not change.
"""

from collections.abc import Iterator

from bayplan.remedies.edits.changes import Step
from bayplan.remedies.edits.layout import spliced
from bayplan.remedies.edits.spans import Member, Span, data_of, fields_of, merged_by
from bayplan.remedies.edits.splices import add_member, remove_member, replace_value
from bayplan.remedies.edits.writing import Style, scalar


def unshared(text: str, top: Span, step: Step, style: Style) -> str | None:
    """One move towards a text in which `step` changes one place only."""
    aliases = [span for span in top.walk() if span.named]
    span = top
    for depth, name in enumerate(step.path, 1):
        if span.named:
            return _written_out(text, span, style)
        for alias in aliases:
            if alias.named is span and (parted := _parted(text, alias, name, style)):
                return parted
        is_last = depth == len(step.path)
        if is_last and step.op == "add":
            return None
        if isinstance(name, int):
            member = span.members[name]
        else:
            member = fields_of(span)[name][0]
            if is_last and step.op == "remove":
                return _without_other_sources(text, span, name, aliases, style)
            if member.merges:
                return _overridden(text, member, name, aliases, style)
        span = member.value
    return _freed(text, [span], aliases, style)


def _parted(text: str, alias: Span, name: str | int, style: Style) -> str | None:
    """Keeps the place of `alias` as it is when `name` changes under its anchor."""
    merge = _merge_of(alias)
    if merge is None or isinstance(name, int):
        return _written_out(text, alias, style)
    mapping = merge.parent
    later = mapping.members[mapping.members.index(merge) + 1 :]
    if any(member.name == name for member in later):
        return None
    fields = fields_of(mapping)
    if name in fields and all(member.name != name for member in mapping.members):
        return add_member(
            text, mapping, len(mapping.members), name, data_of(fields[name][1]), style
        )
    return _written_out(text, alias, style)


def _merge_of(alias: Span) -> Member | None:
    holder = alias.holder
    if holder and holder.key is None:
        holder = holder.parent.holder
    return holder if holder and holder.merges else None


def _overridden(text: str, merge: Member, name: str, aliases: list[Span], style: Style) -> str:
    """Writes a merged key below the `<<`, where it wins. One above it has no effect, and goes."""
    mapping = merge.parent
    for member in mapping.members:
        if member.name == name:
            return _removed(text, member, aliases, style)
    value = data_of(merged_by(merge)[name])
    return add_member(text, mapping, len(mapping.members), name, value, style)


def _without_other_sources(
    text: str, mapping: Span, name: str, aliases: list[Span], style: Style
) -> str | None:
    """A key is gone only if no `<<` and no repeat of it would take its place."""
    fields = fields_of(mapping)
    for member in mapping.members:
        if member.merges and name in (merged := merged_by(member)):
            given = [key for key in merged if fields[key][0] is member]
            if given:
                return _overridden(text, member, given[0], aliases, style)
            return _removed(text, member, aliases, style)
        if member.name == name and member is not fields[name][0]:
            return _removed(text, member, aliases, style)
    return _freed(text, _spans_of(fields[name][0]), aliases, style)


def _removed(text: str, member: Member, aliases: list[Span], style: Style) -> str:
    return _freed(text, _spans_of(member), aliases, style) or remove_member(text, member, style)


def _spans_of(member: Member) -> list[Span]:
    return [member.key, member.value] if member.key else [member.value]


def _freed(text: str, doomed: list[Span], aliases: list[Span], style: Style) -> str | None:
    """Writes out an alias whose anchor is about to go."""
    inside = set(_within(doomed))
    for alias in aliases:
        if alias.named in inside and alias not in inside:
            return _written_out(text, alias, style)
    return None


def _within(spans: list[Span]) -> Iterator[Span]:
    return (each for span in spans for each in span.walk())


def _written_out(text: str, alias: Span, style: Style) -> str:
    member = alias.holder
    if member is None or member.key is alias:
        key = member.name if member else data_of(alias)
        return spliced(text, alias.start, alias.end, scalar(key, style, in_flow=True))
    if member.merges:
        # Plain keys read better than a `<<` of a mapping that is written in place.
        fields = fields_of(member.parent)
        for key in merged_by(member):
            if fields[key][0] is member:
                aliases = [span for span in _top_of(alias).walk() if span.named]
                return _overridden(text, member, key, aliases, style)
        return remove_member(text, member, style)
    return replace_value(text, member, data_of(alias), style)


def _top_of(span: Span) -> Span:
    while span.holder:
        span = span.holder.parent
    return span
