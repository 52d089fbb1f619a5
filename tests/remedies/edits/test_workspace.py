"""Which inputs are rewritten, which are patched, and what cluster the change gives."""

import io
import json
import os
import shlex
import subprocess
import threading
from pathlib import Path
from typing import Any

import pytest
import yaml

from bayplan.model.source import NOWHERE, InputText, Source
from bayplan.model.workloads import Workload
from bayplan.remedies.edits.edit import REMOVE, Edit, EditError
from bayplan.remedies.edits.workspace import Workspace

SELECTOR = ("spec", "template", "spec", "nodeSelector")


def deployment(name: str = "web", **metadata: str) -> dict[str, Any]:
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "app", "image": "app:1"}]},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, **metadata},
        "spec": {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template},
    }


def running(name: str = "web") -> list[dict[str, Any]]:
    """A Deployment, its ReplicaSet and its pod, as a dump has them."""
    top = deployment(name, uid="1", namespace="shop") | {"status": {"replicas": 1}}
    replica_set = deployment(name, uid="2", namespace="shop") | {"kind": "ReplicaSet"}
    template = replica_set["spec"]["template"]
    template["metadata"]["labels"]["pod-template-hash"] = "abc"
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"uid": "3", "namespace": "shop", **template["metadata"]},
        "spec": template["spec"],
        "status": {"phase": "Pending"},
    }
    for child, owner in ((replica_set, top), (pod, replica_set)):
        reference = {key: owner["metadata"][key] for key in ("name", "uid")}
        reference |= {"apiVersion": "apps/v1", "kind": owner["kind"], "controller": True}
        child["metadata"] |= {"name": reference["name"] + "-abc", "ownerReferences": [reference]}
    return json.loads(json.dumps([pod, replica_set, top]))


def as_yaml(*objects: Any) -> str:
    return yaml.safe_dump_all(objects, sort_keys=False)


def workload(space: Workspace, name: str = "web") -> Workload:
    return next(each for each in space.load().workloads if each.name == name)


def changed(space: Workspace, path: tuple[Any, ...], value: Any, name: str = "web") -> Workspace:
    target = workload(space, name)
    return space.edited([Edit(target.source, path, value, target.id)])


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def saved(text: str, name: str = "app.yaml") -> str:
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def test_an_edit_leaves_the_first_workspace_and_the_disk_alone() -> None:
    first = Workspace.open([saved(as_yaml(deployment()))])
    second = changed(first, ("spec", "replicas"), 3)
    assert (workload(first).replicas, workload(second).replicas) == (1, 3)
    assert (first.files(), second.files(), second.patches()) == ((), ("app.yaml",), ())
    assert Path("app.yaml").read_text() == as_yaml(deployment())


def test_sources_follow_the_lines_that_an_edit_moves() -> None:
    space = Workspace.open([saved(as_yaml(deployment(), deployment("api")))])
    space = changed(space, SELECTOR, {f"key{i}": "x" for i in range(30)})
    space = changed(space, ("spec", "replicas"), 3, "api")
    assert [each.replicas for each in space.load().workloads] == [1, 3]
    assert space.data(workload(space, "api").source)["spec"]["replicas"] == 3


def test_an_edit_that_is_undone_changes_nothing() -> None:
    space = Workspace.open([saved(as_yaml(deployment()))])
    space = changed(changed(space, SELECTOR, {"a": "b"}), SELECTOR, REMOVE)
    assert (space.files(), space.diff(), space.write()) == ((), "", ())


def test_data_is_a_copy() -> None:
    space = Workspace.open([saved(as_yaml(deployment()))])
    space.data(workload(space).source)["spec"].clear()
    assert space.data(workload(space).source) == deployment()


def test_the_id_picks_among_objects_on_one_line() -> None:
    items = [deployment(), deployment("api")]
    space = Workspace.open([saved(json.dumps({"kind": "List", "items": items}))], namespace="shop")
    assert space.data(Source("app.yaml", 1)) is None
    assert space.data(Source("app.yaml", 1), "deployment/shop/api") == items[1]
    space = changed(space, ("spec", "replicas"), 3)
    assert [each.replicas for each in space.load().workloads] == [3, 1]


def test_what_is_written_nowhere_cannot_be_edited() -> None:
    space = Workspace.open([saved(as_yaml(running()[0]))])
    assert space.data(Source("app.yaml", 1), "deployment/shop/web") is None
    assert space.data(NOWHERE) is None
    with pytest.raises(EditError, match="daemonset/kube-system/aws-node is not written"):
        space.edited([Edit(NOWHERE, ("spec",), {}, "daemonset/kube-system/aws-node")])


def test_later_loads_use_what_was_first_read() -> None:
    space = Workspace.open(
        [saved(as_yaml(deployment())), saved(as_yaml(deployment("b")), "b.yaml")]
    )
    Path("b.yaml").write_text("[broken")
    assert len(changed(space, ("spec", "replicas"), 3).load().workloads) == 2


def test_one_file_under_two_names_is_changed_once() -> None:
    space = Workspace.open([saved(as_yaml(deployment())), "./app.yaml"])
    assert changed(space, ("spec", "replicas"), 3).write() == ("app.yaml",)


def opened_without_a_file(way: str) -> Workspace:
    text = as_yaml(deployment())
    if way == "stdin":
        return Workspace.open(["-"], stdin=io.BytesIO(text.encode()))
    if way == "memory":
        return Workspace.open([InputText("<live>", text.encode())])
    if way == "chart":
        return Workspace.open([saved(f"---\n# Source: shop/templates/web.yaml\n{text}")])
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=(text,), daemon=True).start()
    return Workspace.open(["pipe"])


@pytest.mark.parametrize("way", ["stdin", "memory", "chart", "pipe"])
def test_input_that_is_no_file_of_the_users_gets_a_patch(way: str) -> None:
    space = changed(opened_without_a_file(way), ("spec", "replicas"), 3)
    assert workload(space).replicas == 3
    assert space.files() == ()
    assert (space.diff(), space.write()) == ("", ())
    assert [patch.command for patch in space.patches()] == [
        """kubectl patch deployment/web -n default --type merge -p '{"spec":{"replicas":3}}'"""
    ]


def test_a_comment_that_credits_a_source_is_no_chart() -> None:
    space = Workspace.open(
        [saved("# Source: https://example.com/a.yaml\n" + as_yaml(deployment()))]
    )
    assert len(changed(space, ("spec", "replicas"), 3).files()) == 1


@pytest.mark.parametrize("write", [json.dumps, as_yaml])
def test_a_change_to_a_dump_is_applied_over_what_runs(write: Any) -> None:
    before = Workspace.open([saved(write({"kind": "List", "items": running()}))])
    after = changed(before, SELECTOR, {"pool": "blue"})
    assert workload(after).template_changed
    assert workload(after).source == workload(before).source
    assert after.load().pods == before.load().pods
    assert after.load().findings == before.load().findings
    assert after.files() == ()
    again = changed(after, ("spec", "replicas"), 3)
    (patch,) = again.patches()
    assert json.loads(patch.patch) == {
        "spec": {"replicas": 3, "template": {"spec": {"nodeSelector": {"pool": "blue"}}}}
    }
    assert (patch.object, patch.namespace) == ("deployment/shop/web", "shop")


def test_a_new_strategy_for_a_dump_starts_no_rollout() -> None:
    space = Workspace.open([saved(as_yaml(*running()))])
    web = workload(changed(space, ("spec", "strategy", "type"), "Recreate"))
    assert (web.strategy.type, web.template_changed) == ("Recreate", False)


def test_a_patch_never_carries_what_a_snapshot_masked() -> None:
    objects, volumes = running(), ("spec", "template", "spec", "volumes")
    masked = {"name": "a", "flexVolume": {"driver": "bayplan-left-out"}}
    objects[-1]["spec"]["template"]["spec"]["volumes"] = [masked]
    space = Workspace.open([saved(as_yaml(*objects))])
    assert "left-out" not in changed(space, SELECTOR, {"a": "b"}).patches()[0].patch
    with pytest.raises(EditError, match="a value that the snapshot leaves out"):
        changed(space, (*volumes, 1), {"name": "b", "emptyDir": {}})


def test_a_manifest_beside_dumped_objects_is_written_and_they_are_not() -> None:
    space = Workspace.open([saved(as_yaml(deployment("api"), *running()))])
    space = changed(changed(space, SELECTOR, {"a": "b"}, "api"), ("spec", "replicas"), 3)
    assert space.data(workload(space).source, "deployment/shop/web")["spec"]["replicas"] == 3
    assert space.write() == ("app.yaml",)
    assert Path("app.yaml").read_text().endswith(as_yaml(*running()))
    assert [patch.name for patch in space.patches()] == ["web"]


def test_a_command_keeps_the_users_text_as_text() -> None:
    note = "it's $(a) `b` \x1b[2J\n"
    space = changed(opened_without_a_file("stdin"), ("metadata", "annotations", "note"), note)
    command = space.patches()[0].command
    assert command.isprintable()
    assert json.loads(shlex.split(command)[-1]) == {"metadata": {"annotations": {"note": note}}}


def test_what_no_api_server_holds_has_no_command() -> None:
    text = (Path(__file__).parents[3] / "examples/racks/cluster.yaml").read_bytes()
    space = Workspace.open([InputText("eksctl", text)])
    source = space.load().node_groups[0].source
    (patch,) = space.edited([Edit(source, ("metadata", "version"), "1.33")]).patches()
    assert (patch.kind, patch.command, patch.kustomize) == ("ClusterConfig", None, None)


@pytest.mark.parametrize("tool", [["git", "apply"], ["patch", "-p1"]], ids=["git", "patch"])
def test_the_diff_gives_what_write_gives(tool: list[str]) -> None:
    files = {
        "plain.yaml": as_yaml(deployment("a")).encode(),
        "with space.yaml": as_yaml(deployment("b")).replace("\n", "\r\n").encode(),
        'quo"te é.yaml': b"\xef\xbb\xbf" + as_yaml(deployment("c")).encode().rstrip(),
        "latin.yaml": as_yaml(deployment("d")).encode() + b"# caf\xe9\n",
        "one-line.json": json.dumps(deployment("e")).encode(),
    }
    Path("in").mkdir()
    for name, data in files.items():
        Path("in", name).write_bytes(data)
    space = Workspace.open([Path("in").resolve()])
    for name in "abcde":
        space = changed(space, SELECTOR, {"pool": "blue"}, name)
    diff = space.diff().encode(errors="surrogateescape")
    subprocess.run(tool, input=diff, check=True, capture_output=True)
    patched = {name: Path("in", name).read_bytes() for name in files}
    for name, data in files.items():
        Path("in", name).write_bytes(data)
    assert len(space.write()) == len(files)
    assert {name: Path("in", name).read_bytes() for name in files} == patched
