"""Checks eksctl's and Karpenter's documents against the tables made from their own schemas.

An unknown field is only a warning, as a newer release may have it. The plan goes without it.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import NamedTuple

from bayplan.documents import Document, FieldPath, format_path
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.fields import Field
from bayplan.inputs.kubernetes.validation.field_types import StructType, check_types
from bayplan.inputs.kubernetes.validation.unknown_fields import likely_fix
from bayplan.model.errors import InputError


class SchemaCheck(NamedTuple):
    document: Document
    struct: StructType
    object_at: Callable[[FieldPath], str]
    """The id of the object that a field belongs to."""
    diagnostics: Diagnostics

    def without_unknown(
        self,
        message: Callable[[FieldPath], str],
        own_fix: Callable[[FieldPath], str | None] = lambda path: None,
    ) -> Field:
        """Warns of each unknown field, and returns the document without them."""
        written = self.document.data
        unknown = check_types(self.struct, written).unknown
        known = deepcopy(written) if unknown else written
        for path in unknown:
            # Through a YAML alias, several paths can lead to one mapping.
            reduce(getitem, path[:-1], known).pop(path[-1], None)
            source, fix = self.document.locate(path), likely_fix(self.struct, written, path)
            text, fix = message(path), own_fix(path) or fix
            self.diagnostics.warn("unknown-field", self.object_at(path), source, text, fix)
        return Field(self.document, (), known)

    def report_wrong_types(self, excused: Callable[[FieldPath], bool] = lambda path: False) -> None:
        """Call it after reading. It leaves out what the reader has reported, in its own words."""
        reported = {
            (f.file, f.line, f.message.partition(" ")[0]) for f in self.diagnostics.findings()
        }

        def is_reported(path: FieldPath) -> bool:
            source = self.document.locate(path)
            return (source.file, source.line, format_path(path)) in reported

        for error in check_types(self.struct, self.document.data).mistyped:
            path = error.path
            value = reduce(getitem, path, self.document.data)
            is_placeholder = isinstance(value, str) and ("$" in value or "{{" in value)
            if not (is_placeholder or is_reported(path) or is_reported(path[:-1]) or excused(path)):
                cause, source = f"{format_path(path)}: {error.message}", self.document.locate(path)
                self.diagnostics.invalid(self.object_at(path), InputError(cause, source, error.fix))
