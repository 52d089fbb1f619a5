"""Runs the command inside the test's process."""

from pathlib import Path

from click.testing import CliRunner, Result

from bayplan.cli.main import bayplan
from tests.builders import as_json

CASES = Path(__file__).parent.parent / "cases"


def run(*arguments, stdin=()) -> Result:
    """`stdin` is text or a list of manifests. An uncaught exception fails the test."""
    text = stdin if isinstance(stdin, str) else as_json(*stdin)
    return CliRunner().invoke(bayplan, list(map(str, arguments)), text, catch_exceptions=False)
