"""What shows only in a real process: terminals, pipes, encodings and imports."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests import builders as b
from tests.cli.command import CASES, run

COMMAND = (sys.executable, "-m", "bayplan")
# It would set the window's title, clear the screen, turn text round, and be markup to rich.
ODD_NAME = "\x1b]0;title\x07\x9b2J\u202e[red]x"
AS_TEXT = r"\x1b]0;title\x07\x9b2J\u202e[red]x"
ENVIRONMENT = {"PATH": os.environ["PATH"], "TERM": "xterm", "COLUMNS": "200", "PYTHONUTF8": "1"}


def written(path, *objects):
    path.write_text(b.as_json(*objects))
    return path


def on_terminal(*arguments) -> str:
    ours, theirs = pty.openpty()
    with subprocess.Popen([*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=ENVIRONMENT):
        os.close(theirs)
        seen = b""
        with suppress(OSError):  # how Linux reports that the other end has closed
            while chunk := os.read(ours, 4096):
                seen += chunk
    os.close(ours)
    return seen.decode()


def assert_stays_text(shown):
    assert AS_TEXT in shown
    assert [each for each in ("\x1b]", "\x07", "\x9b", "\u202e") if each in shown] == []


def test_control_characters_in_a_name_stay_text_in_a_pipe():
    assert_stays_text(run("plan", "-", stdin=[b.node("a1"), b.deployment(ODD_NAME)]).stdout)


def test_and_in_an_error():
    assert_stays_text(run("plan", ODD_NAME).stderr)


def test_and_on_a_terminal_which_gets_colour(tmp_path):
    shown = on_terminal(
        "plan", written(tmp_path / "odd.json", b.node("a1"), b.deployment(ODD_NAME))
    )

    assert_stays_text(shown)
    assert "\x1b[1;31merror" in shown


def test_a_name_that_the_output_cannot_encode_is_written_out(tmp_path):
    path = written(tmp_path / "caf\xe9.json", b.node("a1"), b.deployment(cpu=9))

    done = subprocess.run(
        [*COMMAND, "plan", path],
        capture_output=True,
        env=ENVIRONMENT | {"PYTHONIOENCODING": "ascii"},
    )

    assert (done.returncode, done.stderr) == (1, b"")
    assert rb"caf\xe9.json" in done.stdout


@pytest.mark.parametrize("output", ["text", "json"])
def test_a_closed_pipe_is_quiet(output):
    reading, writing = os.pipe()
    os.close(reading)

    done = subprocess.run(
        [*COMMAND, "plan", CASES / "big-pods.yaml", "-o", output],
        stdout=writing,
        stderr=subprocess.PIPE,
        env=ENVIRONMENT,
    )

    os.close(writing)
    assert done.stderr == b""


@pytest.mark.parametrize("arguments", [["--help"], ["plan", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "bayplan", *arguments]

    done = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("Usage: bayplan")
    assert imported & {"click", "numpy", "rich", "yaml"} == {"click"}
