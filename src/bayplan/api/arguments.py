"""Checks on the arguments of the public functions."""

from collections.abc import Sequence

from bayplan.model.errors import UsageError


def require_at_least(least: int, **numbers: int | None) -> None:
    for name, number in numbers.items():
        if number is not None and number < least:
            raise UsageError(f"{name} must be {least} or more, not {number}")


def as_list(values: str | Sequence[str]) -> Sequence[str]:
    return [values] if isinstance(values, str) else values
