"""The checkout around a path: which files may be read, their names, and which URLs mean it."""

import os
import re
from pathlib import Path

from bayplan.model.errors import InputError

_REMOTE = re.compile(r'^\[remote "[^\[]*?^\s*url\s*=\s*(?!file:)(\S+[:@]\S+)', re.MULTILINE)


class Repository:
    """Up to the nearest `.git`, or else the given folder alone."""

    def __init__(self, given: str) -> None:
        self._given = given if Path(given).is_dir() else str(Path(given).parent)
        # Links are not followed yet, since the given path may itself be one that leads out.
        start = Path(os.path.abspath(self._given))  # noqa: PTH100
        top = next((up for up in (start, *start.parents) if (up / ".git").exists()), start)
        self.root = top.resolve()
        self._start = start.resolve()
        self._remotes = {_owner_and_name(url) for url in _REMOTE.findall(_git_config(self.root))}
        self._guessed: tuple[str, ...] = ()

    def inside(self, path: Path, written: str) -> Path:
        """`path` with links followed. `.git` is out of bounds too, as it can hold a token."""
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self.root) and ".git" not in self.relative(real).lower().split("/"):
            return real
        hint = self.missing_git_hint() or "Only files in the repository are rendered."
        raise InputError(f"{written} leads out of the repository", hint=hint)

    def missing_git_hint(self) -> str | None:
        if (self.root / ".git").exists():
            return None
        return "With no .git, the repository is only the given folder; `git init` marks its top."

    def name(self, path: Path) -> str:
        """Joined onto the path as it was given, for a Source."""
        name = os.path.normpath(Path(self._given, os.path.relpath(path, self._start)))
        return name if os.path.realpath(name) == os.path.realpath(path) else str(path)

    def relative(self, path: Path) -> str:
        """For messages, which must be the same in any checkout."""
        return path.relative_to(self.root).as_posix()

    def root_for(self, url: str | None, path: str) -> tuple[Path, bool] | None:
        """The folder that a Git URL stands for, and whether that is certain.

        A fork, a mirror or a copy in a subfolder has no such remote. It is known by its name and
        by having `path`. A `url` of None is the repository from which Flux was bootstrapped.
        """
        names = _owner_and_name(url or "")
        if names in self._remotes:
            return self.root, True
        folders = [up for up in (self._start, *self._start.parents) if up.is_relative_to(self.root)]
        having = [up for up in reversed(folders) if (up / path).exists()]
        if url is None:
            return next(iter(having), self.root), True
        for folder in having:
            remotes = [each[-1] for each in self._remotes] if folder == self.root else []
            if names[-1] in (folder.name.lower(), *remotes):
                return folder, False
        if not self._remotes and not self._guessed and self.root in having and Path(path).parts:
            self._guessed = names
        return (self.root, False) if names == self._guessed else None


def _owner_and_name(url: str) -> tuple[str, ...]:
    """The same for HTTPS and SSH."""
    return tuple(re.split("[/:]", url.lower().rstrip("/").removesuffix(".git"))[-2:])


def _git_config(root: Path) -> str:
    git = root / ".git"
    if git.is_file():
        git = root / git.read_text(errors="replace").removeprefix("gitdir:").strip()
    if (git / "commondir").is_file():
        git /= (git / "commondir").read_text(errors="replace").strip()
    return (git / "config").read_text(errors="replace") if (git / "config").is_file() else ""
