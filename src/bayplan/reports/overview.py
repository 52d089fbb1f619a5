"""What a page or a comment can say of any reply, by way of its text report."""

import io
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.results import Answer, Reply
from bayplan.reports.text import print_text
from bayplan.reports.text.findings import tally

_COMMANDS = {"Addresses": "ips", "Explanation": "explain"}

STATUS_WORDS = {"warn": "warning", "fail": "error"}
INCOMPLETE = "Pods or nodes that the input stands for are missing from this result."


class Overview(NamedTuple):
    command: str
    subject: str
    """The text report's first line, less its tally."""
    tally: str
    status: str
    """`fail`, `warn` or `ok`."""
    answers: tuple[Answer, ...]


def overview(reply: Reply) -> Overview:
    name, counts = type(reply).__name__, tally(reply)
    command = _COMMANDS.get(name, name.lower())
    before, found, _ = _text(reply, verbose=False).partition("\n")[0].rpartition(counts)
    is_doubtful = reply.has_findings("warning") or not reply.complete
    status = "fail" if reply.has_findings("error") else "warn" if is_doubtful else "ok"
    subject = before.rstrip(":; ") if found else ""
    return Overview(command, subject or command, counts, status, getattr(reply, "answers", ()))


def tables(reply: Reply, *, verbose: bool) -> str:
    """The text report, less the parts that every format has a way of its own to show."""
    bare = replace(reply, findings=(), assumptions=())
    if getattr(bare, "answers", ()):
        bare = replace(bare, answers=())
    first, _, rest = (text := _text(bare, verbose=verbose)).partition("\n")
    return (rest if tally(bare) in first else text).strip("\n")


def _text(reply: Reply, *, verbose: bool) -> str:
    stream = io.StringIO()
    print_text(reply, stream, verbose=verbose)
    return stream.getvalue()
