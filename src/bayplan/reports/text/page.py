"""A text report's layout, and the sections that every report has: answers, findings, assumptions.

Text is coloured and wrapped only on a terminal.
"""

import io
import re
import shutil
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TextIO, TypeVar

from bayplan.model.assumptions import IN_BRIEF
from bayplan.model.findings import SEVERITIES, Finding, Waiver
from bayplan.model.replies.plan import Answer, Reply
from bayplan.model.source import Source
from bayplan.model.wording import counted, listed
from bayplan.reports.escaping import printable

T = TypeVar("T")
_WIDEST_PARAGRAPH = 110
_MOST_ROWS = 15
_MOST_ON_A_SCREEN = 6
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_MOST_OF_ONE_CODE = {"error": 8, "warning": 5, "note": 3}
_NO_PREEMPTION = re.compile(
    r" (no new claims to deallocate, )?preemption: 0/\d+ nodes are available:"
    r"( \d+ (No preemption victims found for incoming pod|Preemption is not helpful for scheduling)"
    r"[,.])+$"
)
"""The end of the scheduler's message, where it says only that evicting others would not help."""


class Styled(NamedTuple):
    text: str
    style: str
    """As rich names it."""


Span = str | Styled
_STATUSES = {
    "ok": Styled("ok", "green"),
    "warn": Styled("warn", "yellow"),
    "fail": Styled("FAIL", "bold red"),
    "unknown": Styled("?", "yellow"),
    "skipped": Styled("-", "dim"),
    "waived": Styled("waived", "cyan"),
    "known": Styled("known", "cyan"),
}


class Page:
    def __init__(self, stream: TextIO, *, verbose: bool) -> None:
        self.verbose = verbose
        self._stream = stream
        self._on_terminal = stream.isatty()
        self._lines: list[list[Styled]] = []
        self._ending: list[list[Styled]] = []
        self._exact_ending = b""

    def line(self, *spans: Span) -> None:
        self._lines.append([_styled(span) for span in spans])

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self.line()

    def heading(self, text: str) -> None:
        self.gap()
        self.line(Styled(text, "bold"))

    def paragraph(self, text: str, *, style: str = "", first: str = "  ") -> None:
        """In a pipe it stays on one line, so that it can be searched for."""
        lines = [printable(text)]
        if self._on_terminal:
            width = max(min(shutil.get_terminal_size().columns, _WIDEST_PARAGRAPH) - len(first), 20)
            lines = textwrap.wrap(lines[0], width, break_long_words=False, break_on_hyphens=False)
        for index, line in enumerate(lines):
            self.line(" " * len(first) if index else first, Styled(line, style))

    def table(self, header: Sequence[str], rows: Sequence[Sequence[Span]], align: str) -> None:
        """`align` has `<` or `>` for each column. An empty header is left out."""
        titles = [[Styled(title, "dim") for title in header]] if header else []
        cells = [[_styled(cell) for cell in row] for row in (*titles, *rows)]
        widths = [max(len(cell.text) for cell in column) for column in zip(*cells, strict=True)]
        for row in cells:
            columns = zip(row, align, widths, strict=True)
            self._lines.append([Styled(f"  {c.text:{how}{w}}", c.style) for c, how, w in columns])

    def end_with(self, text: str, style_of: Callable[[str], str]) -> None:
        """For what a program may read, such as a diff: in a pipe it keeps every byte."""
        self._ending = [[]]
        is_a_pipe = not self._on_terminal and isinstance(self._stream, io.TextIOWrapper)
        if is_a_pipe and not _CONTROL_CHARACTER.search(text):
            self._exact_ending = text.encode("utf-8", "surrogateescape")
            return
        for line in text.removesuffix("\n").split("\n"):
            span = Styled(line.removesuffix("\r").expandtabs(), style_of(line))
            self._ending.append([_styled(span)])

    def first_rows(
        self, rows: Sequence[T], urgency: Callable[[T], Any], most: int = _MOST_ROWS
    ) -> tuple[Sequence[T], int]:
        """The rows to show, the `most` urgent if there are too many, and how many are hidden."""
        if self.verbose or len(rows) <= _MOST_ROWS:
            return rows, 0
        shown = sorted(rows, key=urgency)[: min(most, _MOST_ROWS)]
        return shown, len(rows) - len(shown)

    def more(self, hidden: int, noun: str) -> None:
        if hidden:
            self.line(Styled(f"  and {counted(hidden, f'more {noun}')}; -v shows all", "dim"))

    def flush(self) -> None:
        self._lines += self._ending
        if self._on_terminal:
            self._print_in_colour()
            return
        text = "".join("".join(span.text for span in line).rstrip() + "\n" for line in self._lines)
        encoding = self._stream.encoding or "utf-8"
        self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        # Here and not at exit, where a closed pipe would be reported as an error.
        self._stream.flush()
        if self._exact_ending and isinstance(self._stream, io.TextIOWrapper):
            self._stream.buffer.write(self._exact_ending)
            self._stream.flush()

    def _print_in_colour(self) -> None:
        from rich.console import Console
        from rich.text import Text

        lines = [Text.assemble(*line) for line in self._lines]
        for line in lines:
            line.rstrip()
        Console(file=self._stream).print(Text("\n").join(lines), soft_wrap=True)


def finding_counts(reply: Reply) -> str:
    counts = Counter(finding.severity for finding in reply.findings)
    parts = [counted(counts[severity], severity) for severity in SEVERITIES if counts[severity]]
    aside = {"waived": len(reply.waived), "known": len(reply.known)}
    nothing = "no new findings" if reply.baseline else "no findings"
    clauses = [", ".join(parts) or nothing]
    clauses += (f"{count:,} {word}" for word, count in aside.items() if count)
    return "; ".join(clauses) + ("" if reply.complete else "; incomplete")


def write_headline(page: Page, subject: str | None, reply: Reply) -> None:
    page.heading(": ".join(filter(None, (subject, finding_counts(reply)))))


def write_answers(page: Page, answers: Sequence[Answer]) -> None:
    """What several questions leave unchecked alike is said once, below them all."""
    unchecked = {each.question: describe_unchecked(each, verbose=page.verbose) for each in answers}
    askers: dict[str, list[str]] = {}
    for question, lines in unchecked.items():
        for line in lines:
            askers.setdefault(line, []).append(question)
    shared = {line: questions for line, questions in askers.items() if len(questions) > 2}
    rows: list[Sequence[Span]] = []
    for each in answers:
        rows.append((each.question, _STATUSES[each.status], each.summary))
        rows += (
            ("", "", Styled(line, "dim")) for line in unchecked[each.question] if line not in shared
        )
    for line, questions in shared.items():
        rows.append(("", "", Styled(f"{listed(questions, len(questions))}: {line}", "dim")))
    page.gap()
    page.table((), rows, "<<<")


def describe_unchecked(answer: Answer, *, verbose: bool = False) -> list[str]:
    return [
        f"not checked ({reason}): {listed(names, most=len(names) if verbose else 1)}"
        for reason, names in answer.unchecked_reasons.items()
    ]


def write_findings(page: Page, findings: Sequence[Finding]) -> None:
    """In a long report, warnings with one fix are shown by an example, and notes only counted."""
    notes = [each for each in findings if each.severity == "note"]
    is_long = not page.verbose and len(findings) - len(notes) > _MOST_ON_A_SCREEN
    by_kind: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        if not (is_long and finding.severity == "note"):
            by_kind.setdefault((finding.severity, finding.code), []).append(finding)
    for (severity, code), alike in by_kind.items():
        examples = _one_for_each_fix(alike) if is_long and severity == "warning" else alike
        shown = alike if page.verbose else examples[: _MOST_OF_ONE_CODE[severity]]
        for finding in shown:
            _write_finding(page, finding)
        if rest := [each for each in alike if each not in shown]:
            _write_hidden(page, severity, f"{code}  {len(rest):,} more", (f.object for f in rest))
    if is_long and notes:
        _write_hidden(page, "note", f"{len(notes):,} not shown", (each.code for each in notes))


def _one_for_each_fix(findings: Sequence[Finding]) -> list[Finding]:
    firsts: dict[str, Finding] = {}
    for each in findings:
        firsts.setdefault(each.fix or each.message, each)
    return list(firsts.values())


def _write_hidden(page: Page, severity: str, what: str, names: Iterable[str]) -> None:
    page.gap()
    page.line(Styled(severity, _STYLES[severity]), f"  {what}; -v shows all")
    page.paragraph(listed(dict.fromkeys(names)), style="dim")


def write_waived_and_known(page: Page, reply: Reply) -> None:
    reasons = [(each, describe_waiver(each.waiver)) for each in reply.waived]
    known = [(each, None) for each in reply.known]
    for title, findings in (("Waived", reasons), (f"Known from {reply.baseline}", known)):
        if findings:
            page.heading(title)
        for finding, reason in findings:
            text = f"{finding.severity} {finding.subject}: {finding.message} {reason or ''}"
            page.paragraph(text, style="dim", first="  - ")


def describe_waiver(waiver: Waiver) -> str:
    where = f"Waived at {Source(waiver.file, waiver.line)}" if waiver.file else "Waived"
    return f"{where}: {waiver.reason}" if waiver.reason else f"{where}."


def write_assumptions(page: Page, assumptions: Sequence[str]) -> None:
    if assumptions:
        page.heading("Assumed")
    for assumption in assumptions if page.verbose else _briefly(assumptions):
        page.paragraph(assumption, style="dim", first="  - ")


def _styled(span: Span) -> Styled:
    text, style = (span, "") if isinstance(span, str) else span
    return Styled(printable(text), style)


def _write_finding(page: Page, finding: Finding) -> None:
    page.gap()
    page.line(
        Styled(finding.severity, _STYLES[finding.severity]),
        f"  {finding.code}  ",
        Styled(finding.object, "bold"),
        Styled(f"  {finding.source}", "dim"),
    )
    page.paragraph(finding.message)
    if finding.quote:
        quote = finding.quote if page.verbose else _NO_PREEMPTION.sub("", finding.quote)
        page.paragraph(f"Kubernetes says: {quote}", style="dim")
    if finding.fix:
        page.paragraph(f"Fix: {finding.fix}")
    for part in finding.parts if page.verbose else ():
        place = f"  {part.source}" if part.file else ""
        page.paragraph(f"{part.object}{place}: {part.message}", style="dim", first="  - ")


def _briefly(assumptions: Sequence[str]) -> Sequence[str]:
    """Assumptions about this input come first. Those of every plan share one line."""
    standing = [IN_BRIEF[each] for each in assumptions if each in IN_BRIEF]
    if len(standing) < 2:
        return assumptions
    special = [each for each in assumptions if each not in IN_BRIEF]
    return [*special, f"Standard assumptions (-v explains them): {'; '.join(standing)}."]
