"""However a write ends, each file is wholly old or wholly new."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from bayplan.remedies.edits.edit import Edit, EditError
from bayplan.remedies.edits.workspace import Workspace

SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: %s}\nspec:\n  ports: [{port: 80}]\n"
OLD = {"a.yaml": SERVICE % "a", "b.yaml": SERVICE % "b"}
NEW = {name: text.replace("80", "81") for name, text in OLD.items()}


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    for name, text in OLD.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def edited(path: Path) -> Workspace:
    space = Workspace.open([path])
    port = ("spec", "ports", 0, "port")
    return space.edited([Edit(each.source, port, 81) for each in space.load().services])


def contents(folder: Path) -> dict[str, str]:
    return {path.name: path.read_text() for path in folder.iterdir()}


def fail_second_call(patch: pytest.MonkeyPatch, name: str, error: BaseException) -> None:
    real, calls = getattr(os, name), []

    def failing(*args: Any) -> Any:
        calls.append(args)
        if len(calls) == 2:
            raise error
        return real(*args)

    patch.setattr(os, name, failing)


def test_the_mode_and_the_owner_stay(folder: Path) -> None:
    file = folder / "a.yaml"
    file.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(file, 1234, 5678)
    before = file.stat()
    assert edited(folder).write() == (str(file), str(folder / "b.yaml"))
    after = file.stat()
    assert contents(folder) == NEW
    assert (after.st_mode, after.st_uid, after.st_gid) == (0o100640, before.st_uid, before.st_gid)


def test_a_symlink_stays_and_its_target_changes(folder: Path) -> None:
    link = folder / "link.yaml"
    link.symlink_to("a.yaml")
    edited(link).write()
    assert link.is_symlink()
    assert (folder / "a.yaml").read_text() == NEW["a.yaml"]


def test_a_file_that_changed_meanwhile_stops_the_whole_write(folder: Path) -> None:
    space = edited(folder)
    (folder / "b.yaml").write_text("# mine\n")
    with pytest.raises(EditError, match=r"b\.yaml has changed since it was read\. No file was"):
        space.write()
    assert contents(folder) == OLD | {"b.yaml": "# mine\n"}


def test_so_does_a_read_only_file(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (folder / "b.yaml").chmod(0o444)
    if os.geteuid() == 0:  # Root may write anything, so this answers as for another user.
        monkeypatch.setattr(os, "access", lambda path, _: bool(path.stat().st_mode & 0o200))
    with pytest.raises(EditError, match=r"b\.yaml is read-only"):
        edited(folder).write()
    assert contents(folder) == OLD


def test_so_does_a_full_disk(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    fail_second_call(monkeypatch, "fsync", OSError(errno.ENOSPC, "No space left on device"))
    with pytest.raises(EditError, match=r"b\.yaml cannot be written: no space left on device"):
        edited(folder).write()
    assert contents(folder) == OLD


def test_so_does_an_interrupt(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    fail_second_call(monkeypatch, "fsync", KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        edited(folder).write()
    assert contents(folder) == OLD


def test_a_failed_rename_says_what_has_changed(
    folder: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    fail_second_call(monkeypatch, "replace", OSError(errno.EBUSY, "Device or resource busy"))
    with pytest.raises(EditError, match=r"Already changed: .*a\.yaml"):
        edited(folder).write()
    assert contents(folder) == OLD | {"a.yaml": NEW["a.yaml"]}


def test_a_process_that_dies_midway_leaves_the_original(folder: Path) -> None:
    script = (
        "import os, pathlib, sys\n"
        "from tests.remedies.edits.test_writing_files import edited\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "edited(pathlib.Path(sys.argv[1])).write()"
    )
    root = Path(__file__).parents[3]
    run = subprocess.run([sys.executable, "-c", script, folder], cwd=root, check=False)
    assert run.returncode == -signal.SIGKILL
    assert contents(folder).items() >= OLD.items()
    assert len(edited(folder).files()) == 2
