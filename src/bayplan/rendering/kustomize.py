"""`kustomize build`, on copies of the kustomizations in which every path has been checked.

Kustomize would follow a base to any folder or URL. The copies are written from the parsed data,
so it cannot read them differently from the check.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import json

from bayplan.documents import Document, dig, read_text
from bayplan.documents.reader import visible_entries
from bayplan.documents.rendered import Overlay, RenderedDocument
from bayplan.documents.unrendered import KUSTOMIZATION_FILES
from bayplan.model.errors import InputError
from bayplan.model.frozen import EMPTY
from bayplan.model.source import Source
from bayplan.rendering import helm
from bayplan.rendering.programs import MAX_DEPTH
from bayplan.rendering.task import (
    Fields,
    NotFollowedError,
    Task,
    needs_fetch,
    value_at,
    without_login,
)

# In lower case, since Kustomize ignores the case of keys.
_PATHS = (
    *("resources", "bases", "components", "crds", "configurations", "patchesstrategicmerge"),
    *("path", "paths", "files", "env", "envs", "targetfilepath"),
)
_HOLDING_PATHS = (
    *("patches", "patchesjson6902", "replacements", "openapi"),
    *("configmapgenerator", "secretgenerator"),
)
_PLUGINS = ("generators", "transformers", "validators")
_URL = re.compile(r"(?i)(git::)?([a-z]+://|[a-z][\w-]*@[\w.-]+[:/]|github\.com[/:])")
_HTTP = re.compile(r"(?i)(git::)?(https?://|github\.com/)")
_ORIGIN = "config.kubernetes.io/origin"


def kustomization_in(folder: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / name for name in KUSTOMIZATION_FILES)), None)


def build(
    task: Task,
    folder: Path,
    changes: Mapping[str, Any] = EMPTY,
    substitute: Callable[[str], str] = str,
) -> list[RenderedDocument]:
    """`changes` are what Argo CD or Flux writes into the kustomization: lists are added to.

    `substitute` changes the text of each object. Where the folder has no kustomization, one is
    made as Flux makes it.
    """
    file = kustomization_in(folder)
    top = task.settings(file) if file else {"resources": list(_manifests_under(task, folder, 0))}
    if not top:
        # kustomize refuses it too, but not the copy, which always has buildMetadata.
        raise InputError("its kustomization is empty")
    for key, value in changes.items():
        if value:
            top[key] = value_at(top, key, list) + value if isinstance(value, list) else value
    known = len(task.left_out)
    copies = _Copies(task)
    copy = copies.kustomization(folder, top | {"buildMetadata": ["originAnnotations"]}, 0)
    try:
        # The copies are all in one folder, and hold only paths that were checked.
        output = task.programs.run(
            "kustomize", "build", "--load-restrictor=LoadRestrictionsNone", copy
        )
    except InputError as error:
        if type(error) is InputError and len(task.left_out) > known:
            return []  # Most likely a patch is for an object that was left out.
        raise
    within = f"overlay {task.repository.relative(folder)}"
    # The patches of a deployer come last, and could undo one in the kustomization.
    is_own = not changes.get("patches")
    source = Source(task.repository.name(file)) if file and is_own else task.source
    source = Source(source.file, source.line, within)
    return [
        copies.traced(each.data, source, top)
        for text in output.decode(errors="replace").split("\n---\n")
        for each in helm.objects_in(substitute(text + "\n"), source)
    ]


def _manifests_under(task: Task, folder: Path, depth: int) -> Iterator[str]:
    if depth > MAX_DEPTH:
        raise InputError(f"its folders are linked in a cycle, or over {MAX_DEPTH} deep")
    for entry in visible_entries(folder):
        if entry.is_dir() and not kustomization_in(entry):
            below = _manifests_under(task, task.use(folder, entry.name), depth + 1)
            yield from (f"./{entry.name}/{name}" for name in below)
        elif entry.is_dir() or (
            entry.suffix in (".yaml", ".yml") and b"kind" in task.content(folder, entry.name)
        ):
            yield f"./{entry.name}"


class _Copies:
    """Copies what one build reads, and remembers where each copy came from."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._files: dict[str, Path] = {}
        self._from_charts: dict[str, Source] = {}
        self._documents = cache(task.documents)

    def kustomization(self, folder: Path, data: Fields, depth: int) -> str:
        if depth > MAX_DEPTH:
            raise InputError(f"its bases refer to each other in a cycle, or over {MAX_DEPTH} deep")
        copy = self._checked(folder, data, depth)
        copy.pop("helmGlobals", None)
        copy.pop("helmCharts", None)
        if charts := list(self._inflated(folder, data)):
            copy["resources"] = value_at(copy, "resources", list) + charts
        text = json.encode(copy)
        place = self._task.programs.place(self._task.repository.relative(folder), text)
        place.mkdir(exist_ok=True)
        (place / KUSTOMIZATION_FILES[0]).write_bytes(text)
        return place.name

    def _checked(self, folder: Path, data: Fields, depth: int) -> Fields:
        checked = dict(data)
        for written, value in data.items():
            key = written.casefold()
            if value and key in (*_PATHS, *_HOLDING_PATHS, *_PLUGINS):
                items = value if isinstance(value, list) else [value]
                items = [new for item in items for new in self._item(folder, key, item, depth)]
                checked[written] = items if isinstance(value, list) else next(iter(items), None)
        return checked

    def _item(self, folder: Path, key: str, item: Any, depth: int) -> list[Any]:
        if isinstance(item, dict):
            return [self._checked(folder, item, depth)]
        if not isinstance(item, str):
            return [] if item is None else [item]
        is_inline = "\n" in item or item.startswith("{")
        if key in _PLUGINS:
            return self._built_in_plugins(folder, item, is_inline)
        if is_inline and key in ("patchesstrategicmerge", "paths"):
            return ["../" + self._task.programs.copy("an inline patch", item.encode())]
        if key == "files":
            name, _, path = item.rpartition("=")
            return [f"{name or Path(path).name}={self._reference(folder, path, depth)}"]
        try:
            return [self._reference(folder, item, depth)]
        except NotFollowedError as error:
            # Without a resource the others are still right. Without a patch they are not.
            if key not in ("resources", "bases"):
                raise
            self._task.left_out.append(error)
            return []

    def _reference(self, folder: Path, name: str, depth: int) -> str:
        task = self._task
        if _URL.match(name):
            if not _HTTP.match(name):
                hint = "--fetch downloads only over HTTPS or HTTP."
                raise NotFollowedError(f"{without_login(name)} is not downloaded", hint=hint)
            if ".." in name:  # Kustomize tries as a path what it cannot download.
                raise InputError(f"{without_login(name)} leads out of the repository")
            if not task.programs.fetch:
                raise needs_fetch(without_login(name))
            return name
        path = task.use(folder, name)
        if path.is_file():
            copy = task.programs.copy(task.repository.relative(path), task.content(folder, name))
            self._files[copy] = path
        elif file := kustomization_in(path):
            copy = self.kustomization(path, task.settings(file), depth + 1)
        else:
            raise InputError(f"{task.repository.relative(path)} has no kustomization.yaml")
        return f"../{copy}"

    def _built_in_plugins(self, folder: Path, item: str, is_inline: bool) -> list[str]:
        """Written inline, since they hold paths too."""
        if is_inline:
            documents = read_text(item, "")
        elif _URL.match(item) or self._task.use(folder, item).is_dir():
            cause = f"the plugins in {without_login(item)} are not in a file that can be checked"
            raise NotFollowedError(cause)
        else:
            documents = self._task.documents(folder / item)
        for each in documents:
            if each.api_version != "builtin" or each.kind.startswith("HelmChart"):
                raise NotFollowedError(f"it needs the Kustomize plugin {each.kind}")
        return [json.encode(self._checked(folder, each.data, 0)).decode() for each in documents]

    def _inflated(self, folder: Path, data: Fields) -> Iterator[str]:
        """`helmCharts`, as resources. Kustomize's own way downloads, and passes on any option."""
        task = self._task
        for entry in value_at(data, "helmCharts", list[Fields]):
            chart = helm.RemoteChart(
                *(value_at(entry, k, str) for k in ("repo", "name", "version"))
            )
            home = value_at(data, "helmGlobals.chartHome", str) or "charts"
            home += f"/{chart.name}-{chart.version}" if chart.repository and chart.version else ""
            local = f"{home}/{chart.name}"
            is_local = not chart.repository or (folder / local).is_dir()
            release = helm.Release(
                value_at(entry, "releaseName", str) or "release-name",
                value_at(entry, "namespace", str),
                self._values(folder, entry),
            )
            try:
                made = helm.template(task, task.use(folder, local) if is_local else chart, release)
            except NotFollowedError as error:
                task.left_out.append(error)
                continue
            for each in made:
                copy = task.programs.copy(f"release {release.name}", json.encode(each.data))
                self._from_charts[copy] = each.source
                yield f"../{copy}"

    def _values(self, folder: Path, entry: Fields) -> list[tuple[str, bytes]]:
        def read(*names: str) -> list[tuple[str, bytes]]:
            return [(name, self._task.content(folder, name)) for name in names if name]

        file = read(value_at(entry, "valuesFile", str))
        inline = [("valuesInline", json.encode(value_at(entry, "valuesInline", dict)))]
        orders = {"merge": inline + file, "replace": inline}
        first = orders.get(value_at(entry, "valuesMerge", str), file + inline)
        return first + read(*value_at(entry, "additionalValuesFiles", list[str]))

    def traced(self, data: Any, overlay: Source, top: Fields) -> RenderedDocument:
        """The object with the place where it is written, which Kustomize's annotation gives."""
        metadata = value_at(data, "metadata", dict)
        annotations = value_at(metadata, "annotations", dict)
        found = re.search(r"^path: \S*?([\w-]+)$", annotations.pop(_ORIGIN, ""), re.MULTILINE)
        metadata.pop("annotations", None)
        data["metadata"] = metadata | ({"annotations": annotations} if annotations else {})
        # A patch is applied before its own kustomization renames the object.
        name = value_at(metadata, "name", str).removeprefix(value_at(top, "namePrefix", str))
        name = name.removesuffix(value_at(top, "nameSuffix", str))
        namespace = None if top.get("namespace") else metadata.get("namespace")
        counted = (value_at(each, "name", str) for each in value_at(top, "replicas", list[Any]))
        target = Overlay(overlay, name, namespace, any(each in name for each in counted))
        copy = found[1] if found else ""
        if copy not in self._files:
            return RenderedDocument(data, self._from_charts.get(copy, overlay), None, target)
        file = self._files[copy]
        written = _as_written(self._documents(file), data.get("kind"), name)
        line = written.source.line if written else None
        source = Source(self._task.repository.name(file), line, overlay.within)
        return RenderedDocument(data, source, written, target)


def _as_written(documents: list[Document], kind: str, name: str) -> Document | None:
    """None where bases have renamed it so that several could be meant."""
    found = [each for each in documents if each.kind == kind]
    for is_meant in (name.__eq__, name.__contains__):
        named = [each for each in found if is_meant(str(dig(each.data, "metadata", "name")))]
        found = named or found
    return found[0] if len(found) == 1 else None
