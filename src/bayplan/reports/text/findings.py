"""The parts that every reply has: its answers, its findings and its assumptions."""

from collections import Counter
from collections.abc import Sequence

from bayplan.model.findings import SEVERITIES, Finding
from bayplan.model.results import Answer, Reply
from bayplan.model.source import Source
from bayplan.model.spelling import counted
from bayplan.reports.text.page import Page, Styled

_STATUSES = {
    "ok": Styled("ok", "green"),
    "warn": Styled("warn", "yellow"),
    "fail": Styled("FAIL", "bold red"),
    "unknown": Styled("?", "yellow"),
    "skipped": Styled("-", "dim"),
}
_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_MOST_OF_ONE_CODE = {"error": 10, "warning": 10, "note": 3}


def tally(reply: Reply) -> str:
    counts = Counter(finding.severity for finding in reply.findings)
    parts = [counted(counts[severity], severity) for severity in SEVERITIES if counts[severity]]
    return ", ".join(parts or ["no findings"]) + ("" if reply.complete else "; incomplete")


def write_answers(page: Page, answers: Sequence[Answer]) -> None:
    page.gap()
    page.table((), [(a.question, _STATUSES[a.status], a.summary) for a in answers], "<<<")


def write_findings(page: Page, findings: Sequence[Finding]) -> None:
    seen: Counter[tuple[str, str]] = Counter()
    for finding in findings:
        kind = (finding.severity, finding.code)
        seen[kind] += 1
        if page.verbose or seen[kind] <= _MOST_OF_ONE_CODE[finding.severity]:
            _write_finding(page, finding)
    for (severity, code), count in seen.items():
        if not page.verbose and (more := count - _MOST_OF_ONE_CODE[severity]) > 0:
            page.gap()
            page.line(Styled(severity, _STYLES[severity]), f"  {code}  {more:,} more; -v shows all")


def _write_finding(page: Page, finding: Finding) -> None:
    page.gap()
    page.line(
        Styled(finding.severity, _STYLES[finding.severity]),
        f"  {finding.code}  ",
        Styled(finding.object, "bold"),
        Styled(f"  {Source(finding.file, finding.line)}", "dim"),
    )
    page.paragraph(finding.message)
    if finding.quote:
        page.paragraph(f"Kubernetes says: {finding.quote}", style="dim")
    if finding.fix:
        page.paragraph(f"Fix: {finding.fix}")


def write_assumptions(page: Page, assumptions: Sequence[str]) -> None:
    if assumptions:
        page.gap()
        page.line(Styled("Assumed", "bold"))
    for assumption in assumptions:
        page.paragraph(assumption, style="dim", first="  - ")
