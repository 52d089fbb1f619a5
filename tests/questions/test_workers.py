"""Questions are asked in worker processes, and the reply does not depend on how many."""

import os
import signal
import subprocess
import sys
from functools import partial

import pytest

import bayplan
from bayplan.questions.context import PlanContext
from bayplan.questions.limits import limits_for
from bayplan.questions.plan import QUESTIONS, ask
from bayplan.questions.workers import in_workers
from bench.realistic_dump import dump_text

MANY = 1000


@pytest.fixture
def two_workers(monkeypatch):
    monkeypatch.setenv("BAYPLAN_WORKERS", "2")


@pytest.mark.parametrize("karpenter", [False, True])
def test_no_question_depends_on_those_asked_before_it(karpenter):
    cluster = bayplan.load(bayplan.InputText("dump", dump_text(5, 2, karpenter=karpenter).encode()))

    def context():
        limits = limits_for(cluster, None, None)
        return PlanContext(cluster, 0, QUESTIONS, runs=2, limits=limits, detail=True)

    shared = context()
    alone = [ask(name, context()) for name in QUESTIONS]

    assert [ask(name, shared) for name in reversed(QUESTIONS)] == alone[::-1]
    assert [ask(name, shared) for name in QUESTIONS] == alone


def test_the_command_prints_the_same_bytes_with_any_number_of_workers(tmp_path):
    dump = tmp_path / "dump.json"
    dump.write_text(dump_text(6, 1))

    def printed(workers):
        command = [sys.executable, "-m", "bayplan", "plan", dump, "--runs", "2", "-o", "json"]
        environment = os.environ | {"BAYPLAN_WORKERS": workers}
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE).stdout

    assert b'"answers"' in (alone := printed("1"))
    assert printed("3") == alone


def test_results_keep_their_order_and_come_from_other_processes(two_workers):
    tasks = [lambda n=n: (n, os.getpid()) for n in range(5)]

    numbers, pids = zip(*in_workers(tasks, pods=MANY), strict=True)

    assert numbers == (0, 1, 2, 3, 4)
    assert os.getpid() not in pids


def test_a_library_call_does_not_fork_unless_asked(monkeypatch):
    monkeypatch.delenv("BAYPLAN_WORKERS", raising=False)

    assert in_workers([os.getpid] * 2, pods=MANY) == [os.getpid()] * 2


def test_an_error_in_a_worker_is_raised_as_it_was(two_workers):
    with pytest.raises(bayplan.InputError, match=r"absent\.yaml"):
        in_workers([os.getpid, partial(bayplan.load, "absent.yaml")], pods=MANY)


def test_a_killed_worker_is_an_error(two_workers):
    with pytest.raises(bayplan.BayplanError, match="worker process was killed"):
        in_workers([os.getpid, partial(signal.raise_signal, signal.SIGKILL)], pods=MANY)


def test_workers_end_with_their_parent(two_workers):
    script = (
        "import os, signal, time; from bayplan.questions.workers import in_workers\n"
        "def kill(): os.kill(os.getppid(), signal.SIGKILL); time.sleep(100)\n"
        f"in_workers([kill, os.getpid], pods={MANY})"
    )

    # The pipe is closed only once every process that has it has ended.
    done = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, timeout=60)

    assert done.returncode == -signal.SIGKILL


@pytest.mark.parametrize("given", ["0", "-1", "two", "1.5"])
def test_a_bad_number_of_workers_is_a_usage_error(monkeypatch, given):
    monkeypatch.setenv("BAYPLAN_WORKERS", given)

    with pytest.raises(bayplan.UsageError, match="BAYPLAN_WORKERS"):
        in_workers([os.getpid], pods=MANY)


def test_ctrl_c_in_the_middle_of_a_fork_is_not_lost(two_workers):
    script = (
        "import os, signal; from bayplan.questions.workers import in_workers\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "os.register_at_fork(before=lambda: signal.raise_signal(signal.SIGINT))\n"
        f"in_workers([os.getpid] * 2, pods={MANY})"
    )

    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)

    assert done.returncode == -signal.SIGINT
