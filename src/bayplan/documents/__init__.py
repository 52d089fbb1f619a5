"""Bytes to Documents: files, folders and pipes of YAML or JSON, read as kubectl reads them."""

from bayplan.documents.document import Document, FieldPath, ReadingNotes, dig, dig_list, format_path
from bayplan.documents.reader import read_paths, read_text
from bayplan.documents.unrendered import refuse_placeholders

__all__ = [
    "Document",
    "FieldPath",
    "ReadingNotes",
    "dig",
    "dig_list",
    "format_path",
    "read_paths",
    "read_text",
    "refuse_placeholders",
]
