"""The text report of `fix`. In a pipe the diff is exact, so `git apply` takes the whole output."""

from collections import Counter
from collections.abc import Sequence

from bayplan.model.findings import Finding, parts_of
from bayplan.model.replies.fix import MAX_SEPARATE_FINDINGS, Fix, Option, Patch, Treatment, cause_of
from bayplan.model.wording import counted, listed
from bayplan.reports.text.density import write_density
from bayplan.reports.text.page import Page, Styled

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_MARGIN = " " * 7
_INDENT = " " * 4
_MOST_CAUSES = 6
_MOST_WARNINGS_IN_FULL = 2
_NOT_CHECKED = "Not checked, as it is never chosen automatically"


def write_fix(page: Page, reply: Fix) -> None:
    if reply.interrupted:
        text = "Interrupted. Nothing was written, and these are the changes checked so far."
        page.line(Styled(text, "bold yellow"))
    page.line(Styled(_headline(reply), "bold"))
    is_brief = len(reply.fixed) + len(reply.unfixed) > MAX_SEPARATE_FINDINGS and not page.verbose
    if is_brief:
        _write_changes(page, reply.fixed)
    for treatment in () if is_brief else reply.fixed:
        _write_finding_fix(page, treatment)
    if is_brief or reply.interrupted:
        _write_causes(page, reply)
    for treatment in () if is_brief or reply.interrupted else reply.unfixed:
        _write_finding_fix(page, treatment)
    _write_not_tried(page, reply.not_tried)
    for comparison in reply.pods_per_node:
        write_density(page, comparison)
    _write_patches(page, reply.patches, is_brief=is_brief)
    if reply.diff:
        page.end_with(reply.diff, lambda line: _DIFF_STYLES.get(line[:1], ""))


def _headline(reply: Fix) -> str:
    aside = {"waived": len(reply.waived), "known": len(reply.known)}
    besides = "".join(f"; {count:,} {word}" for word, count in aside.items() if count)
    besides += "" if reply.complete else "; incomplete"
    left = _what_is_left(reply)
    if not reply.fixed:
        offers = sum(len(each.alternatives) for each in reply.unfixed)
        besides = f"; {counted(offers, 'possible change')} to choose from" * bool(offers) + besides
        return (f"No change to propose: {left}" if left else "Nothing to fix") + besides
    parts = [f"{counted(len(reply.fixed), 'change')}, {left or 'no fault left'}{besides}."]
    if reply.files:
        files = listed(reply.files)
        parts.append(f"Wrote {files}." if reply.written else f"--write would change {files}.")
    if reply.patches:
        parts.append(f"{counted(len(reply.patches), 'patch', 'patches')} for you to apply.")
    return " ".join(parts)


def _what_is_left(reply: Fix) -> str:
    not_tried = sum(each.severity != "note" for each in reply.not_tried)
    if not (reply.unfixed or not_tried):
        return ""
    left = len(reply.unfixed) + not_tried
    text = f"{counted(left, 'finding')} left"
    faults = [each for each in reply.findings if each.severity != "note"]
    # `plan` counts the findings of one cause as one, and so gives a far smaller number.
    before = len(parts_of(faults))
    if not reply.written and before > left > len(faults):
        text += f" of {before:,} (one for each object)"
    return text + (f", {not_tried:,} not tried" if not_tried else "")


def _write_not_tried(page: Page, findings: Sequence[Finding]) -> None:
    if faults := [each for each in findings if each.severity != "note"]:
        page.gap()
        page.paragraph(f"Outside --only: {listed(each.subject for each in faults)}.", first="")
    if notes := [each for each in findings if each.severity == "note"]:
        codes = ",".join(dict.fromkeys(each.code for each in notes))
        page.gap()
        page.paragraph(f"To try fixes for notes too, use --only {codes}", first="")


def _write_changes(page: Page, fixed: Sequence[Treatment]) -> None:
    """Each change once, with the objects that get it."""
    by_change: dict[tuple[str, str], list[tuple[Finding, Option]]] = {}
    for each in fixed:
        if each.chosen:
            key = each.finding.code, each.chosen.title
            by_change.setdefault(key, []).append((each.finding, each.chosen))
    page.gap()
    for (code, title), made in by_change.items():
        findings, options = zip(*made, strict=True)
        page.line(Styled("fix", "bold green"), f"  {code}  ", Styled(title, "bold"))
        page.paragraph(f"For {_objects(findings)}.", first=_INDENT)
        prices = Counter(option.price for option in options)
        page.paragraph(
            f"Price{', most often' * (len(prices) > 1)}: {_commonest(prices)}", first=_INDENT
        )
        _write_new_warnings(page, [each for option in options for each in option.new_warnings])
        for step in dict.fromkeys(step for option in options for step in option.steps):
            for line in step.splitlines():
                page.line(_MARGIN, line)
        for option in (o for each in fixed if each.finding in findings for o in each.alternatives):
            page.paragraph(f"Or: {option.title}{_drawbacks(option)}", style="dim", first=_INDENT)
    _write_effects(page, fixed)


def _write_effects(page: Page, fixed: Sequence[Treatment]) -> None:
    by_effect: dict[str, list[Finding]] = {}
    for each in fixed:
        if each.chosen and each.chosen.when_applied:
            by_effect.setdefault(each.chosen.when_applied, []).append(each.finding)
    page.gap()
    for effect, findings in sorted(by_effect.items(), key=lambda item: -len(item[1])):
        which = counted(len(findings), "change") if len(findings) > 2 else _objects(findings)
        page.paragraph(f"When applied, for {which}: {effect}", first="")


def _write_new_warnings(page: Page, warnings: Sequence[Finding]) -> None:
    if warnings:
        text = f"New warnings: {listed(dict.fromkeys(each.subject for each in warnings), most=2)}."
        page.paragraph(text, style="yellow", first=_INDENT)


def _write_causes(page: Page, reply: Fix) -> None:
    """What is left: errors first, and then the causes with the most findings."""
    by_cause: dict[object, list[Treatment]] = {}
    for each in reply.unfixed:
        by_cause.setdefault(cause_of(each.finding), []).append(each)
    causes = sorted(by_cause.values(), key=lambda c: (c[0].finding.severity != "error", -len(c)))
    errors = sum(each[0].finding.severity == "error" for each in causes)
    shown = causes[: max(_MOST_CAUSES, errors)]
    page.gap()
    for alike in shown:
        _write_cause(page, alike)
    if rest := [each.finding for alike in causes[len(shown) :] for each in alike]:
        counts = Counter(each.code for each in rest)
        codes = listed((f"{count:,} {code}" for code, count in counts.items()), most=len(counts))
        page.line(Styled("left", "bold yellow"), f"  of other causes: {codes}")
    if causes and not reply.interrupted:
        page.gap()
        text = "-v shows each finding and what was tried. --only OBJECT checks every change for it."
        if any(each.unchecked for each in reply.unfixed):
            text += " --allow-weaker also chooses those that give up a protection."
        page.paragraph(text, style="dim", first="")


def _write_cause(page: Page, alike: Sequence[Treatment]) -> None:
    first, new = alike[0].finding, sum(each.is_new for each in alike)
    page.line(
        Styled("left", "bold yellow"),
        f"  {first.severity} {first.code}  ",
        Styled(_objects([each.finding for each in alike], most=1), "bold"),
        f" ({new:,} new or worse after the changes)" if new else "",
    )
    page.paragraph(f"{first.message} {first.fix or ''}", first=_INDENT)
    offers = [option for each in alike for option in each.alternatives]
    for option in offers:
        page.paragraph(f"Possible change: {option.title}{_drawbacks(option)}", first=_INDENT)
    tried = Counter(attempt.title for each in alike for attempt in each.tried)
    unchecked = Counter(title for each in alike if not offers for title in each.unchecked)
    for opening, titles in (("Tried", tried), (_NOT_CHECKED, unchecked)):
        if titles:
            others = f" (and {counted(len(titles) - 1, 'other change')})" * (len(titles) > 1)
            text = f"{opening}: {_commonest(titles)}{others}."
            page.paragraph(text, style="dim", first=_INDENT)


def _objects(findings: Sequence[Finding], most: int = 2) -> str:
    return listed(dict.fromkeys(each.object for each in findings), most=most)


def _commonest(counts: Counter[str]) -> str:
    return counts.most_common(1)[0][0]


def _write_finding_fix(page: Page, treatment: Treatment) -> None:
    finding, chosen = treatment.finding, treatment.chosen
    page.gap()
    page.line(
        Styled("fix", "bold green") if chosen else Styled("left", "bold yellow"),
        f"  {finding.severity} {finding.code}  ",
        Styled(finding.object, "bold"),
        Styled(f"  {finding.source}", "dim"),
    )
    page.paragraph(finding.message)
    if chosen:
        _write_option(page, "Change", chosen)
    if treatment.also_cures:
        page.paragraph(f"It also fixes {_subjects(treatment.also_cures, finding)}.", first=_INDENT)
    for option in treatment.alternatives:
        if chosen and not page.verbose:
            page.paragraph(f"Or: {option.title}{_drawbacks(option)}", style="dim")
        else:
            _write_option(page, "Or" if chosen else "Possible change", option)
    for attempt in treatment.tried if page.verbose or not chosen else ():
        page.paragraph(f"Tried {attempt.title}, but {attempt.failed_because}", style="dim")
    for title in treatment.unchecked:
        page.paragraph(f"{_NOT_CHECKED}: {title}", style="dim")
    if treatment.unchecked:
        page.paragraph(f"--only {finding.object} checks every change for it.", style="dim")
    elif not (chosen or treatment.alternatives):
        opening = "No change worked." if treatment.tried else "There is no automatic fix."
        page.paragraph(f"{opening} {finding.fix or ''}")


def _write_option(page: Page, word: str, option: Option) -> None:
    page.paragraph(f"{word}: {option.title}", style="bold" if word == "Change" else "")
    page.paragraph(f"Price: {option.price}", first=_INDENT)
    if option.when_applied:
        page.paragraph(f"When applied: {option.when_applied}", first=_INDENT)
    if option.still_possible:
        text = "No sampled run shows the problem now, but it is still possible."
        page.paragraph(text, first=_INDENT)
    if page.verbose or len(option.new_warnings) <= _MOST_WARNINGS_IN_FULL:
        for warning in option.new_warnings:
            text = f"New warning, {warning.subject}: {warning.message}"
            page.paragraph(text, style="yellow", first=_INDENT)
    else:
        _write_new_warnings(page, option.new_warnings)
    if option.not_chosen_because:
        page.paragraph(f"Not chosen: {option.not_chosen_because}.", first=_INDENT)
    for step in option.steps:
        for line in step.splitlines():
            page.line("      ", line)


def _drawbacks(option: Option) -> str:
    drawbacks = ["weaker"] if option.weakens else []
    if change := option.monthly_change:
        drawbacks.append(f"{change:+,.0f} {option.currency} a month")
    if option.still_possible:
        drawbacks.append("can still happen")
    drawbacks += (f"brings {code}" for code in dict.fromkeys(w.code for w in option.new_warnings))
    return f" ({'; '.join(drawbacks)})" if drawbacks else ""


def _subjects(findings: Sequence[Finding], beside: Finding) -> str:
    names = (
        f"another {f.code} finding" if f.subject == beside.subject else f.subject for f in findings
    )
    return listed(names)


def _write_patches(page: Page, patches: Sequence[Patch], *, is_brief: bool) -> None:
    if commands := [each.command for each in patches if each.command]:
        page.heading("With kubectl")
        for command in commands:
            page.line("  ", command)
    entries: dict[str, list[str]] = {}
    for patch in patches:
        if patch.kustomize and not (is_brief and patch.command):
            title = "Or in kustomization.yaml" if patch.command else f"In {patch.source}"
            entries.setdefault(title, ["patches:"]).extend(patch.kustomize.splitlines())
        if patch.fields:
            entries[f"In {patch.source}, for {patch.object}"] = list(patch.fields)
        elif not (patch.command or patch.kustomize):
            title = f"In {patch.object}, as a {patch.type} patch"
            entries.setdefault(title, []).append(patch.patch)
    for title, lines in entries.items():
        page.heading(title)
        for line in lines:
            page.line("  ", line)
