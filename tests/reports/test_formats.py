"""Every command in every format, on input that tries to be more than text."""

import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest

import bayplan
from bayplan.api.reporting import render
from bayplan.reports.formats import FORMATS, write_report
from tests import builders as b
from tests.cli.command import CASES, run
from tests.reports.samples import HOSTILE, NODES, hostile_objects, plan
from tests.reports.sarif_schema import valid_run

COMMANDS = [
    ("plan", "--pods"),
    ("explain", "deploy/web"),
    ("ips",),
    ("rollout", "deploy/web", "--steps"),
    ("outage",),
    ("drain",),
    ("capacity", "deploy/web"),
    ("rebalance",),
    ("fix", "--only", "deploy/lost"),
    ("route", "svc/web"),
]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, value in attributes if not value.startswith("#")}

    def handle_data(self, data):
        self.text += data


def is_inert(text):
    return text.replace("\n", "").isprintable()


@pytest.mark.parametrize("output", FORMATS)
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_users_text_stays_text(command, output):
    result = run(*command, "-", "-v", "--runs", 1, "-o", output, stdin=hostile_objects())

    assert (result.exit_code, result.stderr) == (1, "")
    assert "@octocat" in result.stdout
    assert is_inert(result.stdout_bytes.decode())
    if output == "sarif":
        assert valid_run(result.stdout)["results"]
    if output == "html":
        page = Page(result.stdout)
        assert page.tags.count("script") == (2 if command[0] == "plan" else 1)
        assert "img" not in page.tags
        assert page.attributes.isdisjoint({"onerror", "src", "href", "style"})
        assert "<img src=x" in page.text


def test_json_escapes_controls_and_loses_nothing():
    reply = json.loads(render(plan(*hostile_objects()), "json"))

    assert reply["nodes"][0]["name"] == f"a{HOSTILE}"


def test_sarif_gets_no_link_and_no_placeholder():
    results = valid_run(render(plan(*hostile_objects()), "sarif"))["results"]

    text = " ".join(each["message"]["text"] for each in results)
    assert "\\[link\\](http" in text
    assert "[link](" not in text
    assert text.count("{0}") == text.count("{{0}}") > 0


def test_a_terminal_gets_only_colours():
    leader, follower = os.openpty()
    reply = plan(*NODES, b.deployment(HOSTILE + "[blink]x[/]", labels={"app": "x"}), only="rules")

    with open(follower, "w") as terminal:  # noqa: PTH123
        write_report(reply, "text", terminal)
        shown = os.read(leader, 100_000).decode()
    os.close(leader)

    assert "[blink]x[/]" in shown
    assert is_inert(re.sub(r"\x1b\[[\d;]*m|\r(?=\n)", "", shown))


@pytest.mark.parametrize(
    "arguments",
    [
        ("plan", HOSTILE),
        ("plan", "-", "--nodes", HOSTILE),
        ("plan", "-", "--only", HOSTILE),
        ("plan", "-", "--baseline", HOSTILE),
        ("plan", "-", "-o", HOSTILE),
        ("explain", "deploy/none", "-"),
        ("outage", "-", "--lose", "zone=none"),
    ],
    ids=range(7),
)
def test_errors_stay_text(arguments):
    result = run(*arguments, stdin=hostile_objects())

    assert result.exit_code == 2
    assert is_inert(result.stderr_bytes.decode())


@pytest.mark.parametrize("output", FORMATS)
def test_a_file_name_need_not_be_utf_8(tmp_path, output):
    path = tmp_path / "\udcff\x1b[2J.yaml"
    path.write_text((CASES / "tainted-zone.yaml").read_text())

    result = run("plan", path, "-o", output)

    assert result.exit_code == 1
    assert is_inert(result.stdout_bytes.decode())


def test_a_page_is_utf_8_in_any_locale():
    command = [sys.executable, "-m", "bayplan", "plan", CASES / "tainted-zone.yaml", "-o", "html"]

    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )

    assert (done.returncode, done.stderr) == (1, b"")
    assert "· bayplan</title>" in done.stdout.decode()


@pytest.mark.parametrize("output", FORMATS)
@pytest.mark.parametrize("objects", [NODES, [b.deployment()]], ids=["no pods", "no nodes"])
def test_half_a_cluster_can_be_written_and_always_alike(objects, output):
    first, second = (render(plan(*objects, detail=True), output) for _ in range(2))

    assert first == second
    assert first.endswith("\n")


def test_an_unknown_format_is_refused():
    with pytest.raises(bayplan.UsageError, match="the formats are text, json"):
        render(plan(*NODES), "pdf")
