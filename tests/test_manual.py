"""The README and the manual show real commands and output, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from tests.cli.command import run

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
SESSIONS = dict(re.findall(r"^\$ bayplan (.+)\n([^`]*)```", MANUAL, re.MULTILINE))


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def words(text):
    return " ".join(text.split())


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def not_printed(shown, *arguments):
    """The pieces of `shown`, between each `...`, that the command does not print."""
    printed = words(run(*arguments).stdout)
    return [piece for piece in map(words, shown.split("...")) if piece not in printed]


def test_the_demo_prints_what_the_readme_shows():
    assert not_printed(README.split("```")[3], "plan", "examples/shop") == []


@pytest.mark.parametrize("command", SESSIONS)
def test_a_command_prints_what_the_manual_shows(command):
    assert not_printed(SESSIONS[command], *shlex.split(command)) == []


def test_the_commands_shown_have_the_options_shown():
    shown = re.findall(
        r"(?:^|`|\$ |\| )bayplan ([a-z]+)( [^`|#\n]*--[^`|#\n]*)", MANUAL, re.MULTILINE
    )
    used = {(name, each) for name, rest in shown for each in re.findall(r" (--[a-z-]+)", rest)}
    helps = {name: run(name, "--help").stdout.split() for name in dict(used)}

    assert ("diff", "--base-ref") in used
    assert [(name, option) for name, option in used if option not in helps[name]] == []


@pytest.mark.parametrize("command", re.findall(r"\| `bayplan (.+)` \|", README))
def test_each_closer_look_runs(command):
    result = run(*shlex.split(command), "--fail-on", "never")

    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
