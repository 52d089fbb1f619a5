"""Text that no forge will take for markup, a mention, a reference, a link or a command.

Backslashes would not do: `@team` and `#12` are looked for after the Markdown has been rendered.
Only code is left alone, so every word that is not plainly a word or a number is set as code.
"""

import re

from bayplan.reports.escaping import printable

_LONGEST = 700
_PIECE = re.compile(r"[(]?`[^`]+`[).,;:]*(?= |$)|\S+")
_PUNCTUATED = re.compile(r"(\(?)(.+?)([.,;:?]{0,2})")
_PLAIN = re.compile(r"[^\W_]+(?:[-'][^\W_]+)*|\d[\d,]*(?:\.\d+)?%?")
_REFERENCE = re.compile(r"\b(?:[0-9a-f]{7,}\b|[A-Z][A-Z0-9]+-\d|(?i:gh)-\d)")
_LIST_MARKER = re.compile(r"\A(\d+)([.)])(?= |$)")


def prose(text: str, *, in_table: bool = False) -> str:
    words = " ".join(map(_word, _PIECE.findall(_line(text, in_table))))
    return _LIST_MARKER.sub(r"\1\\\2", words)


def code(text: str, *, in_table: bool = False) -> str:
    return _span(_line(text, in_table))


def block(text: str) -> str:
    fence = _fence(text, least=3)
    return f"{fence}text\n{text}\n{fence}"


def _line(text: str, in_table: bool) -> str:
    line = printable(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…")
    # Renderers disagree about an escaped bar that follows a backslash.
    return line.replace("|", r"\x7c") if in_table else line


def _word(piece: str) -> str:
    parts = _PUNCTUATED.fullmatch(piece)
    assert parts is not None
    before, word, after = parts.groups()
    if len(word) > 1 and word.endswith(")") and "(" not in word:
        word, after = word[:-1], f"){after}"
    if _PLAIN.fullmatch(word) and not _REFERENCE.search(word):
        return piece
    if len(word) > 2 and word[0] == word[-1] == "`" and word.count("`") == 2:
        word = word[1:-1]
    return f"{before}{_span(word)}{after}"


def _span(text: str) -> str:
    fence, gap = _fence(text, least=1), " " if "`" in text else ""
    return f"{fence}{gap}{text or ' '}{gap}{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
