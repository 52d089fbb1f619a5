"""The installed scripts, found and run by the real kubectl."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import builders as b
from tests.cli.command import CASES, run
from tests.conformance.control_plane import ControlPlane
from tests.installation.validating import faults


@pytest.fixture
def kubectl(binaries):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def call(*arguments, stdin=""):
        return subprocess.run(
            [binaries / "kubectl", *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            env=os.environ | {"PATH": path},
        )

    return call


def test_it_gives_the_same_reply_and_status(kubectl):
    arguments = ["plan", CASES / "tainted-zone.yaml", "-n", "shop", "-o", "json"]

    done = kubectl("bayplan", *arguments)

    assert (done.returncode, done.stdout, done.stderr) == (1, run(*arguments).stdout, "")


def test_usage_lines_say_how_it_was_called(kubectl):
    assert kubectl("bayplan", "--help").stdout.startswith("Usage: kubectl bayplan [OPTIONS]")

    done = kubectl("bayplan", "plan", "--nonsense")

    assert done.returncode == 2
    assert "Usage: kubectl bayplan plan" in done.stderr
    assert "Try 'kubectl bayplan plan " in done.stderr


@pytest.mark.parametrize(
    ("words", "lines"),
    [
        (["reb"], ["rebalance", ":4"]),
        (["plan", "--only", "fit,d"], ["fit,drain", ":4"]),
        (["plan", "-o", "h"], ["html", ":4"]),
        (["plan", ""], [":0"]),
    ],
)
def test_kubectl_completes_its_arguments(kubectl, words, lines):
    """`__complete` is what kubectl's shell scripts call. After `:0` the shell offers files."""
    done = kubectl("__complete", "bayplan", *words)

    assert [line.partition("\t")[0] for line in done.stdout.splitlines()] == lines


def test_on_a_live_cluster_its_replies_keep_to_their_schemas(kubectl, binaries):
    config = b.as_json(b.config() | {"slots": [{"resource": "example.com/slot", "count": 3}]})
    with ControlPlane(binaries) as plane:
        plane.client.create(b.node("a1"))
        connection = ["--kubeconfig", plane.kubeconfig, "-o", "json"]

        plan = kubectl("bayplan", "plan", "--live", *connection)
        once = kubectl(
            "bayplan", "controller", "-", "--once", "--no-aws", *connection, stdin=config
        )

    assert [node["name"] for node in json.loads(plan.stdout)["nodes"]] == ["a1"]
    assert [change["object"] for change in json.loads(once.stdout)["changes"]] == ["node/a1"]
    assert (faults("plan", plan.stdout), faults("controller", once.stdout)) == ([], [])
