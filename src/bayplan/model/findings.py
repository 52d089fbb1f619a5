"""A finding is one cause, named in the user's terms, with what to change."""

from typing import Literal, Self

from bayplan.model.frozen import Value
from bayplan.model.source import Source

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")

NOT_MODELLED = "not-modelled"
"""The code for pods or nodes that are missing from the plan. It makes a result incomplete."""


class Finding(Value, frozen=True):
    code: str
    severity: Severity
    object: str
    """As `object_id` writes it: `deployment/default/web` or `node/a1`."""
    message: str
    file: str | None = None
    line: int | None = None
    fix: str | None = None
    quote: str | None = None
    """What Kubernetes itself says, such as the scheduler's message."""

    @classmethod
    def at(
        cls,
        source: Source,
        severity: Severity,
        code: str,
        object: str,
        message: str,
        fix: str | None = None,
        quote: str | None = None,
    ) -> Self:
        return cls(code, severity, object, message, source.file, source.line, fix, quote)
