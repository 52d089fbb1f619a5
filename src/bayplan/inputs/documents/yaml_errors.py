"""libyaml's complaints, restated as what the author most likely did."""

import re

import yaml

from bayplan.inputs.documents.limits import TOO_DEEP
from bayplan.inputs.documents.mistakes import NO_BREAK_CAUSE, NO_BREAK_SPACE, recognise_other_output
from bayplan.inputs.documents.unrendered import find_unrendered
from bayplan.inputs.documents.yaml_builder import BuildError
from bayplan.model.errors import InputError
from bayplan.model.source import Source

_TAB_INDENT = re.compile(r"[ -]*\t")
_CONFLICT_MARKER = re.compile(r"^<{7} ", re.MULTILINE)
_BAD_INDENT = "the indentation does not line up with the lines above, or a quote ends too early"
_PLAIN_WORDS = {
    "mapping values are not allowed": (
        "a `: ` is out of place: the line is indented too far, the line above lacks its colon, "
        "or a value that holds `: ` needs quotes"
    ),
    "did not find expected key": _BAD_INDENT,
    "did not find expected '-' indicator": _BAD_INDENT,
    "block sequence entries are not allowed": "a list's `-` must start a line of its own",
    "found character that cannot start any token": (
        "a value that starts with @, % or ` needs quotes"
    ),
    "found unknown escape character": (
        "a backslash inside double quotes starts an escape; double it, or use single quotes"
    ),
    "did not find expected alphabetic or numeric": "a value that starts with * or & needs quotes",
    "did not find expected node content": "a value is missing, or a bracket is not closed",
    "did not find expected <document start>": "kubectl does not read `%` directives; remove it",
    "exceeded maximum nesting depth": TOO_DEEP,
}
# libyaml notices these only further down; the mistake is where the construct began.
_PLAIN_WORDS_AT_START = {
    "could not find expected ':'": "this line is not `key: value`; is a colon or a space missing?",
    "found unexpected end of stream": "a quote that opens here is never closed",
    "did not find expected ',' or '}'": "a `{` that opens here is not closed, or lacks a comma",
    "did not find expected ',' or ']'": "a `[` that opens here is not closed, or lacks a comma",
}


def explain(error: Exception, data: bytes, start: Source) -> InputError:
    """`data` is the text that was parsed, and `start` its first line."""

    def at(line: int) -> Source:
        return Source(start.file, (start.line or 1) + line)

    text = data.decode()
    lines = text.split("\n")
    cause, line, noticed = _restate(error, data)
    last = max(len(lines) - 1 - text.endswith("\n"), 0)
    line, noticed = min(line, last), min(noticed, last)
    if known := recognise_other_output(data, start) or find_unrendered(lines, line, noticed, start):
        return known
    if marker := _CONFLICT_MARKER.search(text):
        line = text.count("\n", 0, marker.start())
        return InputError("a merge conflict is still unresolved here", at(line))
    if _TAB_INDENT.match(lines[noticed]):
        return InputError("this line is indented with a tab; YAML needs spaces", at(noticed))
    for suspect in (line, max(line - 1, 0)):
        if re.search(f"(?:^ *|[:-]){NO_BREAK_SPACE}", lines[suspect]):
            return InputError(NO_BREAK_CAUSE, at(suspect))
    return InputError(cause, at(line))


def _restate(error: Exception, data: bytes) -> tuple[str, int, int]:
    """The cause, the line to blame, and the line where the parser gave up."""
    if isinstance(error, BuildError):
        return error.cause, error.line, error.line
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        line = data.count(b"\n", 0, getattr(error, "position", 0))
        return "this line holds a control character, such as a terminal's colour code", line, line
    problem, noticed = error.problem or "", error.problem_mark.line
    for complaint, cause in _PLAIN_WORDS_AT_START.items():
        if problem.startswith(complaint) and error.context_mark:
            return f"not valid YAML: {cause}", error.context_mark.line, noticed
    causes = (cause for complaint, cause in _PLAIN_WORDS.items() if problem.startswith(complaint))
    return f"not valid YAML: {next(causes, problem)}", noticed, noticed
