"""Keeps the suite away from real AWS and real clusters, and chooses the tests of `--quick`."""

import os
from collections import Counter

from tests.isolation import isolate

# On import, so that it comes before any test module, fixture or child process can make a client.
isolate(os.environ)

QUICK_CASES_OF_A_TEST = 2
SLOW_FILES = (
    # Searches over many random inputs.
    "aws/test_replies.py",
    "nodes/test_bad_input.py",
    "scheduler/test_batch.py",
    "scheduler/test_shortcuts.py",
    "test_against_brute_force.py",
    "test_headroom.py",
    "test_invariants.py",
    "test_random_edits.py",
    "test_soundness.py",
    # Many processes, or waits for a time limit.
    "cli/test_limits.py",
    "cli/test_process.py",
    "installation/test_completion.py",
    "installation/test_recipes.py",
    "live/test_aws_snapshot.py",
    "rebalance/test_command.py",
    "test_isolation.py",
    # Many plans for each test.
    "outages/test_less_work.py",
    "questions/test_workers.py",
    "remedies/test_density.py",
    "remedies/test_fix.py",
    "test_examples.py",
    "test_recorded_rollouts.py",
)


def pytest_addoption(parser):
    text = f"leave out the slow files, and run only {QUICK_CASES_OF_A_TEST} cases of each test"
    parser.addoption("--quick", action="store_true", help=text)


def pytest_ignore_collect(collection_path, config):
    is_slow = any(map(collection_path.match, SLOW_FILES))
    return True if is_slow and config.getoption("quick") else None


def pytest_collection_modifyitems(config, items):
    if not config.getoption("quick"):
        return
    seen, kept, dropped = Counter(), [], []
    for item in items:
        test = item.nodeid.partition("[")[0]
        seen[test] += 1
        # Each case in tests/released holds a different promise.
        is_kept = seen[test] <= QUICK_CASES_OF_A_TEST or item.path.match("released/*")
        (kept if is_kept else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept
