"""The README's commands run and print what it shows, and the manual's links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from tests.cli.command import run

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def words(text):
    return " ".join(text.split())


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_demo_prints_what_the_readme_shows():
    shown = README.split("```")[3]

    printed = words(run("plan", "examples/shop").stdout)

    assert [piece for piece in map(words, shown.split("...")) if piece not in printed] == []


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
