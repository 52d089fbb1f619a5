"""What a command's text report says, set as HTML, so that no command needs a second writer."""

import io
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from bayplan.model.replies.plan import Answer, Reply
from bayplan.reports.html.elements import Child, el, sentence, table
from bayplan.reports.text import WRITERS
from bayplan.reports.text.page import Page, Span, Styled

T = TypeVar("T")
_MOST_IN_ORDER = 25
_LONGEST_UNWRAPPED = 28


def result(reply: Reply, answers: Sequence[Answer]) -> Element | None:
    """All but the headline, answers, findings and assumptions, which the page has elsewhere."""
    page = _HtmlPage(answers)
    WRITERS[type(reply)](page, replace(reply, findings=()))
    blocks = [block for block in page.blocks[1:] if len(block)]
    return el("div.card.result", *blocks) if blocks else None


class _HtmlPage(Page):
    def __init__(self, answers: Sequence[Answer]) -> None:
        super().__init__(io.StringIO(), verbose=True)
        self.blocks = [el("div")]
        """What lies between gaps. The first has the headline."""
        self._questions = {each.question for each in answers}

    def gap(self) -> None:
        if len(self.blocks[-1]):
            self.blocks.append(el("div"))

    def line(self, *spans: Span) -> None:
        """An indented line is a command or YAML, and one that starts in bold is a heading."""
        first = spans[0] if spans else ""
        if isinstance(first, str) and first.startswith(" "):
            if not len(self.blocks[-1]) or self.blocks[-1][-1].tag != "pre":
                self._add(el("pre"))
            self.blocks[-1][-1].append(el("span", *map(_span, (first.lstrip(), *spans[1:]))))
        else:
            is_heading = isinstance(first, Styled) and "bold" in first.style
            self._add(el("h3" if is_heading else "p", *map(_span, spans)))

    def paragraph(self, text: str, *, style: str = "", first: str = "  ") -> None:
        marker = first.strip().replace("-", "•")
        name = ".".join(("p", *style.split(), *(["indented"] if len(first) > 2 else [])))
        self._add(el(name, marker and el("span.marker", f"{marker} "), *sentence(text)))

    def table(self, header: Sequence[str], rows: Sequence[Sequence[Span]], align: str) -> None:
        if rows and (header or rows[0][0] not in self._questions):
            cells = (list(map(_cell, row)) for row in rows)
            self._add(table(", ".join(filter(None, header)) or "Figures", header, cells, align))

    def end_with(self, text: str, style_of: Callable[[str], str]) -> None:
        lines = (line.removesuffix("\r") for line in text.removesuffix("\n").split("\n"))
        spans = (el(f"span.{style_of(line) or 'plain'}", line.expandtabs()) for line in lines)
        self.gap()
        self._add(el("pre.patch", *spans))

    def first_rows(
        self, rows: Sequence[T], urgency: Callable[[T], Any], most: int = 0
    ) -> tuple[Sequence[T], int]:
        return sorted(rows, key=urgency) if len(rows) > _MOST_IN_ORDER else rows, 0

    def _add(self, element: Element) -> None:
        self.blocks[-1].append(element)


def _cell(span: Span) -> Element:
    text = span if isinstance(span, str) else span.text
    wraps = len(text) > _LONGEST_UNWRAPPED and " " in text
    return el("div.long" if wraps else "div", _span(span))


def _span(span: Span) -> Child:
    if isinstance(span, str):
        return span
    return el(".".join(("span", *span.style.split())), span.text)
