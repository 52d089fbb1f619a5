"""One rendering task: the only way to the repository's files, and what could not be followed."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from bayplan.documents import Document, ReadingNotes, dig
from bayplan.documents.files import read_file, to_utf8
from bayplan.documents.reader import read_data
from bayplan.model.errors import InputError
from bayplan.model.source import Source
from bayplan.rendering.programs import Programs
from bayplan.rendering.repository import Repository

T = TypeVar("T")
Fields = dict[str, Any]
FETCH_IT = "--fetch allows that."


class NotFollowedError(InputError):
    """The input is right, but bayplan cannot or may not render it."""


def needs_fetch(what: str) -> NotFollowedError:
    return NotFollowedError(f"{what} must be downloaded", hint=FETCH_IT)


def without_login(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)


def value_at(data: Any, path: str, expected: type[T]) -> T:
    """The value at `a.b.c`, or an empty one. Raises InputError if it has another type."""
    value = dig(data, *path.split("."))
    if expected is str and type(value) in (int, float):
        value = str(value)
    try:
        return expected() if value is None else msgspec.convert(value, expected)
    except msgspec.ValidationError as error:
        raise InputError(f"`{path}` cannot be read: {error}") from error


@dataclass
class Task:
    """The rendering of one file, chart, overlay or deployer, and what it has come across."""

    repository: Repository
    programs: Programs
    source: Source
    """Stands for objects that come from no file of the repository."""
    used: set[Path] = field(default_factory=set)
    left_out: list[InputError] = field(default_factory=list)
    assumptions: list[tuple[str, str]] = field(default_factory=list)
    """A sentence, and a subject for its `{}`."""

    def resolve(self, folder: Path, name: str) -> Path:
        """The file or folder that `name` leads to from `folder`. Every read starts here."""
        self.programs.check_time()
        written = os.path.normpath(Path(self.repository.relative(folder), name))
        path = self.repository.inside(folder / name, written)
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"{written} does not exist")
        return path

    def use(self, folder: Path, name: str) -> Path:
        """Resolves it, and notes that it is not to be planned by itself as well."""
        path = self.resolve(folder, name)
        self.used.add(path)
        return path

    def content(self, folder: Path, name: str) -> bytes:
        path = self.use(folder, name)
        return read_file(path, self.repository.name(path))

    def documents(self, file: Path) -> list[Document]:
        data = to_utf8(self.content(file.parent, file.name))
        return list(read_data(data, self.repository.name(file), ReadingNotes()))

    def settings(self, file: Path) -> dict[str, Any]:
        """The one mapping in a file such as Chart.yaml."""
        return next((each.data for each in self.documents(file)), {})

    def source_root(self, url: str | None, path: str, revision: str = "") -> Path:
        """The folder from which the paths of a Git source start."""
        found = self.repository.root_for(url, path)
        if found is None:
            raise NotFollowedError(
                f"its source is in another repository, {without_login(url or '')}",
                hint=self.repository.missing_git_hint()
                or "Give its objects as a further path, and waive this. If the URL does mean "
                "this repository, add it with `git remote add`.",
            )
        if not found[1]:
            sentence = "No Git remote says so, but {} is taken to be this repository."
            self.assumptions.append((sentence, without_login(url or "")))
        if revision not in ("", "HEAD", "main", "master"):
            sentence = "The files are planned as they stand, although sources ask for {}."
            self.assumptions.append((sentence, f"revision {revision}"))
        return found[0]
