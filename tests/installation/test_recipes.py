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

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/installation.md").read_text()
HOOK_USE, _, WORKFLOW, _ = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
TOO_BIG = b.deployment("old", cpu=99)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    folder = tmp_path / "repository"
    (folder / "manifests").mkdir(parents=True)
    (folder / "cluster.yaml").write_text(b.as_json(b.node("a1")))
    monkeypatch.chdir(folder)
    # Under a git hook, these would point at the checkout.
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git("init", "--initial-branch", "main")
    return folder


def git(*arguments):
    author = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run(["git", *author, *arguments], check=True, capture_output=True)


def commit(*manifests):
    for each in manifests:
        Path(f"manifests/{each['metadata']['name']}.yaml").write_text(b.as_json(each))
    git("add", ".")
    git("commit", "--message", "Change")


def pull_request(*manifests):
    git("switch", "--create", "change")
    commit(*manifests)
    git("switch", "main")
    git("merge", "--no-ff", "--no-edit", "change")


def plan_step(temporary: Path) -> tuple[int, str, dict[str, str | None]]:
    """Its status, the job's summary, and the baseline state of each error by its file."""
    (step,) = (each for each in WORKFLOW["jobs"]["plan"]["steps"] if each.get("name") == "Plan")
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_STEP_SUMMARY": str(temporary / "summary"),
        "RUNNER_TEMP": str(temporary),
    }
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", step["run"]], env=os.environ | variables
    )
    states = {}
    for result in json.loads(Path("bayplan.sarif").read_text())["runs"][0]["results"]:
        if result["level"] == "error":
            file = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
            states[file] = result.get("baselineState")
    return done.returncode, (temporary / "summary").read_text(), states


def test_an_error_of_the_base_does_not_fail_a_pull_request(repository):
    commit(TOO_BIG)
    pull_request(b.deployment("small"))

    status, _, states = plan_step(repository.parent)

    assert (status, states) == (0, {"manifests/old.yaml": "unchanged"})


def test_every_error_counts_if_the_base_has_no_manifests(repository):
    commit()
    pull_request(TOO_BIG)

    status, summary, states = plan_step(repository.parent)

    assert (status, states) == (1, {"manifests/old.yaml": None})
    assert "deployment/default/old" in summary


@pytest.mark.parametrize(("cpu", "status"), [(1, 0), (99, 1)])
def test_the_hook_plans_the_paths_of_its_args(repository, cpu, status):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (use,) = HOOK_USE["repos"][0]["hooks"]
    commit(b.deployment(cpu=cpu))

    program, *arguments = shlex.split(hook["entry"])

    assert (use["id"], program, hook["pass_filenames"]) == (hook["id"], "bayplan", False)
    assert run(*arguments, *use["args"]).exit_code == status
