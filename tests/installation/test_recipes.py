"""The pre-commit hook's entry and the workflow's script, run as their tools would run them."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests import builders as b
from tests.cli.command import run
from tests.repositories import commit, git, repository  # noqa: F401

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/ci.md").read_text()
WORKFLOW, HOOK_USE, *_ = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
TOO_BIG = b.deployment("old", cpu=99)
pytestmark = pytest.mark.usefixtures("repository")


def pull_request(*manifests):
    git("switch", "--create", "change")
    commit(*manifests)
    git("switch", "main")
    git("merge", "--no-ff", "--no-edit", "change")


def review_step() -> tuple[int, str, list[str]]:
    """Its status, the job's summary, and the files of the errors in the SARIF."""
    (step,) = (each for each in WORKFLOW["jobs"]["diff"]["steps"] if each.get("name") == "Diff")
    summary = Path("../summary").resolve()
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GITHUB_STEP_SUMMARY": str(summary),
    }
    done = subprocess.run(["bash", "-e", "-c", step["run"]], env=os.environ | variables)
    results = json.loads(Path("bayplan.sarif").read_text())["runs"][0]["results"]
    new = (each for each in results if (each["level"], each["baselineState"]) == ("error", "new"))
    files = [each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in new]
    return done.returncode, summary.read_text(), files


def test_an_error_of_the_base_does_not_fail_a_pull_request():
    commit(TOO_BIG)
    pull_request(b.deployment("small"))

    status, summary, files = review_step()

    assert (status, files) == (0, [])
    assert "Added `deployment/default/small`" in summary


@pytest.mark.parametrize("base", [(), (TOO_BIG,)], ids=["new", "worse"])
def test_a_new_or_worse_error_fails_it(base):
    commit(*base)
    pull_request(b.deployment("old", 3, cpu=99))

    status, summary, files = review_step()

    assert (status, files) == (1, ["manifests/old.yaml"])
    assert "**Error** `pending` in `deployment/default/old`" in summary


def test_the_workflow_may_upload_from_a_private_repository():
    assert WORKFLOW["permissions"] == {
        "actions": "read",
        "contents": "read",
        "security-events": "write",
    }


@pytest.mark.parametrize(("cpu", "status"), [(1, 0), (99, 1)])
def test_the_hook_plans_the_paths_of_its_args(cpu, status):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (use,) = HOOK_USE["repos"][0]["hooks"]
    commit(b.deployment(cpu=cpu))

    program, *arguments = shlex.split(hook["entry"])

    assert (use["id"], program, hook["pass_filenames"]) == (hook["id"], "bayplan", False)
    assert run(*arguments, *use["args"]).exit_code == status
