"""Findings, when two runs have the same one, and the waivers that accept one.

A finding is one cause, named in the user's terms, with what to change.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Literal, Self

from msgspec.structs import asdict, replace

from bayplan.model.frozen import Value
from bayplan.model.source import Source
from bayplan.model.wording import listed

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
    parts: tuple["Finding", ...] = ()
    """If it sums up one fault of several objects, the finding of each."""
    size: float | None = None
    """Grows as this fault gets worse, such as the number of Pending pods. Parts have their own."""
    within: str | None = None
    """What in the file it comes from: a Helm release, an overlay or a Terraform address."""

    @property
    def source(self) -> Source:
        return Source(self.file, self.line, self.within)

    def sized(self, size: float) -> Self:
        return replace(self, size=size)

    @property
    def unfolded(self) -> tuple["Finding", ...]:
        return self.parts or (self,)

    @property
    def subject(self) -> str:
        """Its code and its object: `pending deployment/default/web`."""
        return f"{self.code} {self.object}"

    def summing_up(self, sources: Mapping[str, Source], message: str) -> Self:
        """Gives it a part for each of these objects, of which `message` is true."""
        parts = tuple(
            replace(self, object=object, message=message, **asdict(source))
            for object, source in sources.items()
        )
        return replace(self, parts=parts) if len(parts) > 1 else self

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
        return cls(
            code,
            severity,
            object,
            message,
            source.file,
            source.line,
            fix,
            quote,
            within=source.within,
        )


def folded(findings: Iterable[Finding], most: int = 4) -> Finding:
    """The first, naming the objects of the others. Each can still be waived by itself."""
    first, *others = parts = tuple(parts_of(findings))
    names = dict.fromkeys(each.object for each in others if each.object != first.object)
    likewise = f" Likewise {listed(names, most)}." if names else ""
    whole = replace(first, message=first.message + likewise, parts=parts, size=None)
    return whole if others else first


def folded_by(findings: Iterable[Finding], cause: Callable[[Finding], Hashable]) -> list[Finding]:
    """One finding for each cause, in the order in which the causes first appear."""
    by_cause: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        by_cause.setdefault(cause(finding), []).append(finding)
    return [each[0] if len(each) == 1 else folded(each) for each in by_cause.values()]


def parts_of(findings: Iterable[Finding]) -> list[Finding]:
    """A finding for each object."""
    return [part for finding in findings for part in finding.unfolded]


_TOLD_APART_BY_MESSAGE = (
    *("invalid", "unknown-field", "removed-field", "duplicate-key", "wrong-unit", "not-modelled"),
    *("idle-rule", "idle-setting", "ignored-setting", "idle-waiver", "placement-advice"),
)
_NAMED_FOR_THE_FIRST_NODE = ("waits-for-node", "no-address")
_SUGGESTION = re.compile(r" \(nearest: [^()]*\)")
_NUMBER = re.compile(r"(?<![\w.-])-?\d[\d,]*(?![\w-]|\.\w)")
_WORDS_OF_COUNTING = frozenset(("all", "both", "its", "the", "of", "is", "are", "has", "have"))


def identity(finding: Finding) -> str:
    """Equal for the same finding in two runs. Stored baselines depend on it.

    Lines move, counts change, and a message names whichever node was hit first. So the code and
    the object decide, except where one object can have many unrelated faults of one code. There
    the message's first sentence counts too, and rewording it makes a known finding new.
    """
    if finding.code in _NAMED_FOR_THE_FIRST_NODE and finding.object.startswith("node/"):
        return f"{finding.code} node"
    if finding.code in _TOLD_APART_BY_MESSAGE:
        return f"{finding.subject} {_gist(finding.message)}"
    return finding.subject


def _gist(message: str) -> str:
    """`All 3 pods are never created. Because…` and `Its pod is never created.` have the same."""
    sentence = _SUGGESTION.sub("", message).partition(". ")[0].removesuffix(".")
    words = _NUMBER.sub("", sentence).split()
    kept = (word for word in words if word.lower() not in _WORDS_OF_COUNTING)
    return " ".join(word.removesuffix("s") if word.isalpha() else word for word in kept)


class Waiver(Value, frozen=True):
    code: str
    object: str = "*"
    """As findings name it. Here and in `code`, `*` stands for any text."""
    reason: str | None = None
    file: str | None = None
    line: int | None = None
    annotation: bool = False
    """It is written on the object, not in a Config."""

    def covers(self, finding: Finding) -> bool:
        return fnmatchcase(finding.code, self.code) and fnmatchcase(
            finding.object.lower(), self.object.lower()
        )


class Waived(Finding, frozen=True, kw_only=True):
    waiver: Waiver
