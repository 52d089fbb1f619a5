"""`--help` is quick because of what it does not import."""

import subprocess
import sys

from bayplan.cli.main import bayplan

EVERY_HELP = """
import sys

before = set(sys.modules)
from bayplan.cli.main import bayplan
from bayplan.cli.process import main

for words in ([], *([name] for name in bayplan.commands)):
    sys.argv[1:] = [*words, "--help"]
    try:
        main()
    except SystemExit as end:
        assert end.code == 0
print(*set(sys.modules) - before, file=sys.stderr)
"""
SLOW_STANDARD_MODULES = {"asyncio", "importlib.metadata", "json", "logging", "ssl", "subprocess"}


def test_no_help_imports_more_than_click_and_the_commands():
    command = [sys.executable, "-c", EVERY_HELP]

    done = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = set(done.stderr.split())
    others = {name for name in imported if name.split(".")[0] not in sys.stdlib_module_names}
    assert done.stdout.count("Usage: bayplan") == len(bayplan.commands) + 1
    assert {name for name in others if not name.startswith(("click", "bayplan.cli"))} == {"bayplan"}
    assert imported & SLOW_STANDARD_MODULES == set()
