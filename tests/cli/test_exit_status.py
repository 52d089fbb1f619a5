import pytest

from tests import builders as b
from tests.cli.command import CASES, run

CLEAN, WARNING, ERROR = (
    CASES / f"{n}.yaml" for n in ("big-pods-slots", "idle-rules", "tainted-zone")
)
SPARE = "1:cpu=64,memory=128Gi,example.com/slot=5"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        # A ninth node has the slots that the loss of one would need.
        (["plan", CLEAN, "--nodes", SPARE, "--fail-on", "warning"], 0),
        (["plan", WARNING], 0),
        (["plan", WARNING, "--fail-on", "warning"], 1),
        (["plan", ERROR], 1),
        (["plan", ERROR, "-o", "json", "--fail-on", "warning"], 1),
        (["plan", ERROR, "--fail-on", "never"], 0),
        (["plan", ERROR, "--only", "rules"], 0),
        (["explain", "deploy/big", CLEAN], 0),
        (["explain", "deploy/nginx", ERROR], 1),
    ],
)
def test_findings_at_the_chosen_level_exit_1(arguments, status):
    result = run(*arguments)

    assert (result.exit_code, result.stderr) == (status, "")
    assert result.stdout


def test_a_note_never_fails():
    objects = [b.node("a1"), b.deployment(), b.service("lonely", "nobody")]

    result = run("plan", "-", "--fail-on", "warning", stdin=objects)

    assert (result.exit_code, "on 1 node: 2 notes" in result.stdout) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "stdin", "words"),
    [
        (["plan"], "", "Give at least one file"),
        (["plan", "absent.yaml", "--fail-on", "never"], "", "absent.yaml"),
        (["plan", "-"], "", "nothing came through the pipe"),
        (["plan", "-", "-o", "json"], "kind: Pod\nmetadata: {name: a\nspec: 1\n", "<stdin>:"),
        (["plan", "-"], "kind: Pod\n{{- if .Values.on }}\nspec: {}\n{{- end }}\n", "helm template"),
        (["plan", CLEAN, "--nodes", "3:m5.larg"], "", "m5.large"),
        (["plan", CLEAN, "--kubernetes-version", "new"], "", "1.34"),
        (["plan", CLEAN, "--only", "speed"], "", "no question 'speed'"),
        (["plan", CLEAN, "--runs", "0"], "", "--runs"),
        (["explain", "deploy/bug", CLEAN], "", "deployment/default/big"),
        (["explain", CLEAN], "", "Give at least one file"),
    ],
)
def test_an_unusable_call_exits_2_with_its_cause_on_stderr(arguments, stdin, words):
    result = run(*arguments, stdin=stdin)

    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
