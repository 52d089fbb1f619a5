"""The small rules that the others are built from."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from bayplan.documents import FieldPath
from bayplan.inputs.kubernetes.validation import syntax
from bayplan.inputs.kubernetes.validation.field_errors import (
    ApiFieldError,
    ApiFieldErrors,
    StructFields,
    Validator,
    duplicate,
    forbidden,
    invalid,
    required,
    under,
    unsupported,
)

_is_percent = re.compile("[0-9]{1,18}%").fullmatch


def needs(*names: str) -> Validator:
    """As in Go, an empty or zero value counts as missing."""

    def rule(fields: StructFields) -> ApiFieldErrors:
        for name in names:
            if not fields.get(name):
                yield required((name,), fix=f"Set {name}.")

    return rule


def not_blank(*names: str) -> Validator:
    """For the few optional fields where the server tells an empty string from none."""

    def rule(fields: StructFields) -> ApiFieldErrors:
        for name in names:
            if fields.get(name) == "":
                yield invalid((name,), "", "must not be empty", "Give it a value or remove it.")

    return rule


def one_of(*supported: str) -> Validator:
    return lambda value: () if value in supported else [unsupported((), value, supported)]


def between(low: int, high: int) -> Validator:
    why = f"must be between {low} and {high}, inclusive"
    return lambda value: () if low <= value <= high else [invalid((), value, why)]


def at_least(low: int) -> Validator:
    why = f"must be greater than or equal to {low}"
    return lambda value: () if value >= low else [invalid((), value, why)]


def unless_zero(rule: Validator) -> Validator:
    return lambda value: rule(value) if value else ()


def matches_syntax(problem: Callable[[str], str | None]) -> Validator:
    def rule(text: str) -> Iterable[ApiFieldError]:
        why = problem(text)
        if why is None:
            return ()
        fixed = re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")
        fix = f'Write it as "{fixed}".' if fixed and not problem(fixed) else None
        return [invalid((), text, why, fix)]

    return rule


def all_of(*rules: Validator) -> Validator:
    def rule(value: Any) -> ApiFieldErrors:
        for part in rules:
            yield from part(value)

    return rule


def each(item_rule: Validator) -> Validator:
    def rule(items: list[Any]) -> ApiFieldErrors:
        for index, item in enumerate(items):
            yield from under((index,), item_rule(item))

    return rule


def at(name: str, field_rule: Validator) -> Validator:
    """For a field whose rule depends on where its struct is used."""
    return lambda fields: under((name,), field_rule(fields[name])) if fields.get(name) else ()


def duplicates(values: Iterable[tuple[FieldPath, object]]) -> ApiFieldErrors:
    """An error at the path of each value that has come before."""
    seen = set()
    for path, value in values:
        if value in seen:
            yield duplicate(path, value)
        seen.add(value)


def unique(name: str) -> Validator:
    return lambda items: duplicates(
        ((index, name), item[name]) for index, item in enumerate(items) if item.get(name)
    )


def no_repeats(items: list[Any]) -> ApiFieldErrors:
    for index, item in enumerate(items):
        if item in items[:index]:
            yield duplicate((index,), item)


def exactly_one(what: str, names: Sequence[str]) -> Validator:
    def rule(fields: StructFields) -> ApiFieldErrors:
        given = [name for name in names if name in fields]
        if not given:
            yield required((), f"must specify a {what}", f"Add one of {', '.join(names)}.")
        elif len(given) > 1:
            fix = f"Keep either {given[0]} or {given[1]}."
            yield forbidden((given[1],), f"may not specify more than 1 {what}", fix)

    return rule


def in_versions(rule: Validator, since: int = 0, until: int = 1000) -> Validator:
    return lambda value: [error.between(since, until) for error in rule(value)]


non_negative = at_least(0)
positive = at_least(1)
port_number = between(1, 65535)
protocol = one_of("SCTP", "TCP", "UDP")
dns_label = matches_syntax(syntax.dns_label_problem)
subdomain = matches_syntax(syntax.subdomain_problem)
label_key = matches_syntax(syntax.label_key_problem)
label_value = matches_syntax(syntax.label_value_problem)
port_name = matches_syntax(syntax.port_name_problem)


def port_number_or_name(port: int | str) -> Iterable[ApiFieldError]:
    if not isinstance(port, str):
        return port_number(port)
    fix = "Remove the quotes." if port.isdecimal() else None
    return [error._replace(fix=fix or error.fix) for error in port_name(port)]


def amount_of(count: int | str) -> int | None:
    """The number in `3` or `25%`."""
    if isinstance(count, str):
        return int(count[:-1]) if _is_percent(count) else None
    return count


def count_or_percent(count: int | str) -> Iterable[ApiFieldError]:
    if not isinstance(count, str):
        return non_negative(count)
    if _is_percent(count):
        return ()
    why = "a valid percent string must be a numeric string followed by an ending '%'"
    return [invalid((), count, why, "Remove the quotes." if count.isdecimal() else None)]


def count_or_share(count: int | str) -> ApiFieldErrors:
    yield from count_or_percent(count)
    if isinstance(count, str) and (amount_of(count) or 0) > 100:
        yield invalid((), count, "must not be greater than 100%")


def path_segment(name: str) -> ApiFieldErrors:
    """For the few names that need only fit in a URL."""
    if name in (".", "..") or "/" in name or "%" in name:
        yield invalid((), name, "may not be '.' or '..', or contain '/' or '%'")


def no_backsteps(path: str) -> ApiFieldErrors:
    if ".." in path.split("/"):
        yield invalid((), path, "must not contain '..'")


def relative_path(path: str) -> ApiFieldErrors:
    if path.startswith("/"):
        yield invalid((), path, "must be a relative path", "Remove the leading /.")
    yield from no_backsteps(path)
