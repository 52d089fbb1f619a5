"""Typed access to a document's fields, where every refusal names the field and its line.

Reading a value also refuses a `${PLACEHOLDER}` in it, so only the fields that matter are checked.
"""

import re
from collections.abc import Collection
from fractions import Fraction
from typing import Any, Self

from bayplan.documents import Document, FieldPath, format_path, read_text, refuse_placeholders
from bayplan.documents.diagnostics import suggestion
from bayplan.model.errors import InputError
from bayplan.model.frozen import FrozenDict
from bayplan.model.quantity import CPU, Units, parse_units
from bayplan.model.source import Source
from bayplan.model.version import KubernetesVersion

_PERCENTAGE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,9})?)%")


class FieldError(InputError):
    """One field is wrong. A reader may catch it to leave out one object and plan the rest."""


class Field:
    """A place in a document. A missing field is a Field too, whose value is None."""

    __slots__ = ("document", "path", "value")

    def __init__(self, document: Document, path: FieldPath, value: Any) -> None:
        self.document = document
        self.path = path
        self.value = value

    @classmethod
    def root(cls, document: Document) -> Self:
        return cls(document, (), document.data)

    def __bool__(self) -> bool:
        return self.value is not None

    def __str__(self) -> str:
        return format_path(self.path) if self.path else "The document"

    def __getitem__(self, key: str) -> "Field":
        return Field(self.document, (*self.path, key), self._mapping().get(key))

    @property
    def source(self) -> Source:
        return self.document.locate(self.path)

    def error(self, complaint: str, hint: str | None = None) -> FieldError:
        return FieldError(f"{self} {complaint}", self.source, hint)

    def holding(self, value: Any) -> "Field":
        """For what is parsed out of this field's text, and reported at its line."""
        return Field(self.document, self.path, value)

    def entries(self) -> dict[str, "Field"]:
        return {key: self[key] for key in self._mapping()}

    def items(self) -> list["Field"]:
        values = self._typed(list, "a list") or []
        return [Field(self.document, (*self.path, at), value) for at, value in enumerate(values)]

    def text(self, default: str = "") -> str:
        self._refuse_placeholder()
        return self.script() or default

    def script(self) -> str:
        """Text in which `${NAME}` is the shell's business."""
        return self._typed(str, "a string") or ""

    def texts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item.required_text() for item in self.items()))

    def required_text(self) -> str:
        if not self.text():
            raise self.error("is required.")
        return self.text()

    def scalar(self) -> str:
        """A string, a number or a boolean, as text."""
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return str(self.value) if isinstance(self.value, int | float) else self.text()

    def choice(self, choices: Collection[str], default: str = "") -> str:
        word = self.text(default)
        if word not in choices:
            complaint = f"must be one of {', '.join(choices)}" + (f", not {word}." if word else ".")
            raise self.error(complaint, suggestion(word, choices))
        return word

    def flag(self) -> bool | None:
        flag: bool | None = self._typed(bool, "true or false")
        return flag

    def count(self, least: int = 0) -> int | None:
        number: int | None = self._typed(int, "a whole number")
        if number is not None and not least <= number < 2**31:
            limit = f"at least {least}" if number < least else f"below {2**31:,}"
            raise self.error(f"must be {limit}, not {number}.")
        return number

    def quantity(self, resource: str) -> int:
        text = self.scalar()
        try:
            units = parse_units(resource, text)
        except ValueError:
            example = "4 or 500m" if resource == CPU else "4 or 16Gi"
            raise self.error(f"must be a quantity such as {example}, not {text!r}.") from None
        if units < 0:
            raise self.error("must not be negative.")
        return units

    def percentage(self) -> Fraction:
        found = _PERCENTAGE.fullmatch(self.scalar())
        if found is None or Fraction(found[1]) > 100:
            raise self.error(f"must be a percentage from 0% to 100%, not {self.scalar()!r}.")
        return Fraction(found[1])

    def version(self) -> KubernetesVersion | None:
        # Without quotes 1.30 is the number 1.3, and nobody means Kubernetes 1.3.
        text = f"{self.value:.2f}" if isinstance(self.value, float) else self.scalar()
        if text in ("", "auto", "default", "latest"):
            return None
        try:
            return KubernetesVersion.parse(text)
        except ValueError:
            raise self.error(f'must be a version such as "1.34", not {text!r}.') from None

    def quantities(self) -> Units:
        return FrozenDict({name: field.quantity(name) for name, field in self.entries().items()})

    def embedded(self) -> "Field":
        """The YAML or JSON inside a string. Its fields are reported at the string's line."""
        try:
            documents = read_text(self.script(), str(self))
        except InputError as error:
            raise self.error(f"is not valid YAML or JSON: {error.cause}") from error
        return self.holding(documents[0].data if documents else None)

    def unknown(self, known: Collection[str]) -> dict[str, "Field"]:
        return {key: self[key] for key in self._mapping() if key not in known}

    def refuse_unknown(self, known: Collection[str]) -> None:
        for key, field in self.unknown(known).items():
            hint = suggestion(key, known) or f"The fields here are {', '.join(known)}."
            raise field.error("is not a known field.", hint)

    def _mapping(self) -> dict[str, Any]:
        return self._typed(dict, "a mapping") or {}

    def _typed(self, wanted: type, words: str) -> Any:
        if self.value is None or type(self.value) is wanted:
            return self.value
        self._refuse_placeholder()
        raise self.error(f"must be {words}, not {_describe(self.value)}.")

    def _refuse_placeholder(self) -> None:
        if isinstance(self.value, str) and ("$" in self.value or "{{" in self.value):
            refuse_placeholders(self.document, self.path)


def _describe(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return repr(value[:40]) if isinstance(value, str) else str(value).lower()
