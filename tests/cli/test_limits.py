"""Past a limit, a real process refuses within little memory and little work."""

import os
import subprocess
import sys

import pytest

from tests import builders as b

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

NODES = ("--nodes", "3:m5.large")
CAP_KIB = 2**19


def refusal(*arguments, stdin=None, cap_kib=CAP_KIB) -> str:
    capped = f'ulimit -v {cap_kib}; ulimit -t 60; exec "$@"'
    command = ["sh", "-c", capped, "sh", sys.executable, "-m", "bayplan", *map(str, arguments)]
    done = subprocess.run(command, stdin=stdin, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert done.stderr.startswith("bayplan: ")
    return done.stderr


def tree_of_aliases() -> str:
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 12)]
    return "\n".join(["l0: &l0 [x]", *levels])


FILES = {
    "nested YAML": ("a: " + "[" * 10**6, "values are nested more than 200"),
    "nested JSON": ('{"a":' * 10**6, "in:1: values are nested more than 200"),
    "aliases": (tree_of_aliases(), "in:8: aliases expand to more than 5,000,000"),
    "aliases of a long text": (f"a: &a {'x' * 10**6}\nb: [{'*a,' * 10**4}]", "in:2: aliases"),
    "replicas": (b.as_json(b.deployment(replicas=2**31 - 1)), "at most 2,000,000"),
    "nodes": (
        "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n"
        "metadata: {name: a, region: us-west-2}\n"
        "nodeGroups: [{name: a, instanceType: m5.large, desiredCapacity: 1000000000}]",
        "the limit is 100,000",
    ),
}


@pytest.mark.parametrize(("content", "words"), FILES.values(), ids=FILES)
def test_a_small_file_that_stands_for_too_much(tmp_path, content, words):
    (tmp_path / "in").write_text(content)
    assert words in refusal("plan", tmp_path / "in", *NODES)


def test_a_daemon_set_counts_for_a_pod_on_each_node(tmp_path):
    (tmp_path / "in").write_text(b.as_json(*(b.daemon_set(f"agent-{n}") for n in range(401))))
    nodes = ("--nodes", "5000:cpu=4,memory=8Gi")
    assert "ask for 2,005,000 pods" in refusal("plan", tmp_path / "in", *nodes)


def test_too_many_nodes_in_an_option():
    assert "1 to 100,000" in refusal("plan", "--nodes", "100001:m5.large")


@pytest.mark.parametrize(
    ("line", "size", "words"),
    [(b"a: 1\n", 2**30, "1 GiB of YAML"), (b'{"a": 1}\n', 2**32, "4 GiB of JSON")],
)
def test_a_file_that_is_too_large_is_refused_unread(tmp_path, line, size, words):
    (tmp_path / "in").write_bytes(line * 2**19)
    os.truncate(tmp_path / "in", size + 1)
    assert words in refusal("plan", tmp_path / "in")


@pytest.mark.parametrize("device", ["/dev/zero", "/dev/urandom"])
def test_an_endless_device(device):
    assert f"{device}: this is " in refusal("plan", device)


@pytest.mark.parametrize(
    ("line", "cap_kib", "words"),
    [
        ("y", CAP_KIB, "first megabyte has no `key: value`"),
        ('{"a": 1}', CAP_KIB // 2, "not enough memory"),
    ],
)
def test_an_endless_pipe(line, cap_kib, words):
    with subprocess.Popen(["yes", line], stdout=subprocess.PIPE) as feeder:
        said = refusal("plan", "-", stdin=feeder.stdout, cap_kib=cap_kib)
    assert said.startswith("bayplan: <stdin>: ")
    assert words in said
