"""Collects the findings and assumptions that come up while the input is read."""

from collections.abc import Iterable

from bayplan.model.errors import InputError
from bayplan.model.findings import NOT_MODELLED, Finding, folded
from bayplan.model.source import Source
from bayplan.model.wording import listed, nearest


def suggestion(word: str, candidates: Iterable[str]) -> str | None:
    guess = nearest(word, candidates)
    return f"Did you mean {guess}?" if guess else None


class Diagnostics:
    def __init__(self) -> None:
        self._findings: dict[Finding, None] = {}
        self._subjects: dict[str, dict[str, None]] = {}

    def add(self, *findings: Finding) -> None:
        self._findings |= dict.fromkeys(findings)

    def fold(self, findings: Iterable[Finding]) -> None:
        """Adds one finding for all those that have the same message."""
        by_message: dict[str, list[Finding]] = {}
        for finding in findings:
            by_message.setdefault(finding.message, []).append(finding)
        self.add(*map(folded, by_message.values()))

    def invalid(self, object: str, error: InputError) -> None:
        self.add(Finding.at(error.source, "error", "invalid", object, error.cause, error.hint))

    def left_out(self, object: str, error: InputError) -> None:
        """For a mistake that leaves the object's meaning unclear."""
        cause = f"{error.cause.removesuffix('.')}. It is left out of the plan."
        self.invalid(object, InputError(cause, *error.args[1:]))

    def warn(self, code: str, object: str, source: Source, message: str, fix: str | None) -> None:
        self.add(Finding.at(source, "warning", code, object, message, fix))

    def not_modelled(self, object: str, source: Source, message: str, fix: str) -> None:
        self.warn(NOT_MODELLED, object, source, message, fix)

    def assume(self, sentence: str, *subjects: str) -> None:
        """Each sentence is listed once, with all the subjects given for it in place of `{}`.

        One with `{}` and no subject is not listed.
        """
        if subjects or "{}" not in sentence:
            self._subjects.setdefault(sentence, {}).update(dict.fromkeys(subjects))

    def findings(self) -> tuple[Finding, ...]:
        return tuple(self._findings)

    def assumptions(self) -> tuple[str, ...]:
        return tuple(text.replace("{}", listed(names)) for text, names in self._subjects.items())
