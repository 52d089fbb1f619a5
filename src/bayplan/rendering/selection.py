"""Paths to inputs: finds the files, overlays and charts, and keeps those that nothing else uses."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import json

from bayplan.documents.diagnostics import Diagnostics
from bayplan.documents.files import read_file
from bayplan.documents.reader import SUFFIXES, name_of, refuse_empty_folder, visible_entries
from bayplan.documents.rendered import (
    ManifestFile,
    RenderedDocument,
    RenderedText,
    RenderingNotes,
    is_deployer,
)
from bayplan.documents.unrendered import KUSTOMIZATION_FILES, UnrenderedError, refuse_kustomization
from bayplan.model.errors import InputError, UsageError
from bayplan.model.findings import Finding, folded
from bayplan.model.source import Input, InputText, Source
from bayplan.model.wording import listed
from bayplan.rendering import helm, kustomize
from bayplan.rendering.programs import Programs
from bayplan.rendering.repository import Repository
from bayplan.rendering.task import FETCH_IT, NotFollowedError, Task
from bayplan.rendering.walk import EntryPoint, Walk, id_of

_MAX_MANIFEST_BYTES = 8 * 2**20
"""A larger file is a dump, which is not searched for deployers."""
_WORKLOADS = ("CronJob", "DaemonSet", "Deployment", "Job", "Pod", "Rollout", "StatefulSet")
_DEPLOYS_PATHS = re.compile(rb"kustomize\.toolkit\.fluxcd\.io/v|kind\W+Application(Set)?\b")
_FOR_ARGO_CD = ("AppProject", "ConfigMap", "Namespace", "Secret")
"""What an app of apps keeps beside its Applications, in the cluster that runs Argo CD."""
_HOLDS_OBJECTS = re.compile(rb"(?m)^apiVersion:|\"apiVersion\"")


def rendered_inputs(
    paths: Sequence[Input],
    *,
    values: Sequence[str],
    fetch: bool,
    destinations: Sequence[str],
    namespace: str,
    version_of: Callable[[list[Input]], str],
) -> list[Input]:
    """`paths`, with rendered objects in place of charts, overlays and deployers.

    `version_of` finds the Kubernetes version in inputs, and is called only if there is a chart.
    """
    try:
        entries = [_entry_points(name_of(path)) if _is_on_disk(path) else None for path in paths]
        found = [entry for each in entries for entry in each or ()]
        release = helm.Release("", namespace, [_values_file(name) for name in values])
        version = cache(lambda: version_of(_describing_the_cluster(paths, found)))
        with TemporaryDirectory(prefix="bayplan-") as scratch:
            walk = Walk(Programs(Path(scratch).resolve(), version, fetch))
            kept, unused = _choose(found, _render_all(walk, found, release))
    except OSError as error:
        source = Source(error.filename and str(error.filename))
        raise InputError(f"cannot be read: {str(error.strerror).lower()}", source) from error
    _check_values(kept, values)
    entries = [each and [entry for entry in each if entry in kept] for each in entries]
    for each in entries:
        _refuse_alternatives(each or [])
    _keep_one_cluster(kept, destinations)
    inputs: list[Input] = []
    for path, each in zip(paths, entries, strict=True):
        inputs += [path] if each is None else _inputs_of(each, len(inputs))
    return [*inputs, _notes(kept, unused)]


def _describing_the_cluster(paths: Sequence[Input], found: list[EntryPoint]) -> list[Input]:
    """Without manifests, which may not be readable before they are rendered."""
    files = (
        ManifestFile(entry.repository.name(entry.path))
        for entry in found
        if entry.kind == "file"
        and not entry.is_skipped
        and all(each.kind not in _WORKLOADS or each.from_server for each, *_ in entry.objects)
    )
    return [*(each for each in paths if isinstance(each, InputText)), *files]


def _is_on_disk(path: Input) -> bool:
    """Pipes and missing files are left to the reader."""
    if isinstance(path, InputText) or os.fspath(path) in ("-", ""):
        return False
    is_pipe = os.fspath(path).startswith(("/dev/stdin", "/dev/fd/", "/proc/"))
    return not is_pipe and (Path(path).is_dir() or Path(path).is_file())


def _values_file(name: str) -> tuple[str, bytes]:
    if Path(name).is_symlink() and _is_on_disk(name):
        Repository(name).inside(Path(name), name)
    return Path(name).name, read_file(Path(name), name)


def _entry_points(name: str) -> list[EntryPoint]:
    repository, path = Repository(name), Path(name)
    path = path.parent if path.name in (*KUSTOMIZATION_FILES, "Chart.yaml") else path
    found = list(_entry_points_under(repository, repository.inside(path, name), set()))
    if not found:
        refuse_empty_folder(path)
    found[0].is_given = found[0].path == path.resolve()
    # Files come first, so that what is rendered applies over a dump.
    return sorted(found, key=lambda each: each.kind != "file")


def _entry_points_under(
    repository: Repository, path: Path, seen: set[Path]
) -> Iterator[EntryPoint]:
    seen.add(path)
    if path.is_file():
        yield EntryPoint("file", path, repository)
    elif kustomize.kustomization_in(path):
        yield EntryPoint("overlay", path, repository)
    elif (path / "Chart.yaml").is_file():
        yield EntryPoint("chart", path, repository)
    elif path.is_dir():
        for child in visible_entries(path):
            if child.is_dir() or child.suffix.lower() in SUFFIXES:
                real = repository.inside(child, repository.name(child.parent) + f"/{child.name}")
                if real not in seen and not path.is_relative_to(real):
                    yield from _entry_points_under(repository, real, seen)


def _render_all(walk: Walk, found: list[EntryPoint], release: helm.Release) -> list[EntryPoint]:
    """Renders and follows each, but for those that the earlier ones already show to be needless."""
    rendered = [each for each in found if each.kind == "file"]
    for entry in rendered:
        walk.render(entry, partial(_file_objects, entry))
    others = (each for each in found if each.kind != "file")
    for entry in sorted(others, key=lambda each: not _mentions_deployers(each)):
        walk.follow()
        if not (
            _is_used(entry, rendered) or (entry.kind == "chart" and _is_undeployed(entry, rendered))
        ):
            rendered.append(entry)
            walk.render(entry, partial(_folder_objects, entry, release))
    walk.follow(to_the_end=True)
    return rendered


def _choose(
    found: list[EntryPoint], rendered: list[EntryPoint]
) -> tuple[list[EntryPoint], list[EntryPoint]]:
    """Those to plan, and the charts and overlays to which nothing leads."""
    undeployed = [each for each in found if not each.is_skipped and _is_undeployed(each, rendered)]
    kept = [s for s in rendered if s not in undeployed and (s.kind == "file" or not s.is_skipped)]
    # One at a time, so that one is left of two that deploy each other.
    for entry in kept[::-1]:
        if _is_used(entry, kept if entry.is_given else kept + undeployed):
            kept.remove(entry)
    return kept, [each for each in undeployed if not _is_used(each, rendered)]


def _is_used(entry: EntryPoint, among: list[EntryPoint]) -> bool:
    return any(entry.path in other.used for other in among if other is not entry)


def _is_undeployed(entry: EntryPoint, rendered: list[EntryPoint]) -> bool:
    """Once Argo CD or Flux deploys from the repository, it decides which folders run."""
    if entry.kind == "file" or entry.is_given or not any(s.leads_into_repository for s in rendered):
        return False
    if entry.objects:
        return not any(is_deployer(d) and d.kind != "HelmRelease" for d, *_ in entry.objects)
    return not _mentions_deployers(entry)


def _mentions_deployers(entry: EntryPoint) -> bool:
    """A guess from its text, for one that is not rendered yet or has failed."""
    files = entry.path.rglob("*.y*ml")
    return any(
        each.is_file() and not each.is_symlink() and _DEPLOYS_PATHS.search(each.read_bytes())
        for each in {*files, *entry.used}
    )


def _folder_objects(entry: EntryPoint, release: helm.Release, task: Task) -> list[RenderedDocument]:
    folder = task.use(entry.path, ".")
    top = task.settings(kustomize.kustomization_in(folder) or folder / "Chart.yaml")
    if not entry.is_given and (top.get("kind") == "Component" or top.get("type") == "library"):
        entry.is_skipped = True
        return []
    if entry.kind == "overlay":
        return kustomize.build(task, folder)
    name = str(top.get("name")).lower()
    task.assumptions.append(("Releases are named after their charts: {}.", name))
    return helm.template(task, folder, release._replace(name=name))


def _file_objects(entry: EntryPoint, task: Task) -> list[RenderedDocument]:
    """The loader reads the file again, and reports its errors."""
    task.use(entry.path.parent, entry.path.name)
    if entry.path.stat().st_size > _MAX_MANIFEST_BYTES:
        return []
    try:
        documents = task.documents(entry.path)
        for each in documents:
            refuse_kustomization(each)
    except InputError as error:
        if entry.is_given:
            return []
        # A repository holds all sorts of YAML and JSON, and templates for other tools.
        if not _HOLDS_OBJECTS.search(entry.path.read_bytes()):
            entry.is_skipped = True
            task.assumptions.append(
                ("Files that are not YAML or JSON are skipped: {}.", entry.label)
            )
        elif isinstance(error, UnrenderedError):
            entry.is_skipped = True
            cause = "it is a template or a part that belongs to no chart or overlay"
            raise NotFollowedError(cause, error.source) from error
        return []
    return [RenderedDocument(each.data, each.source, each) for each in documents]


def _check_values(kept: list[EntryPoint], values: Sequence[str]) -> None:
    charts = [each for each in kept if each.kind == "chart"]
    if values and not charts:
        raise UsageError("--values is for a chart that nothing in the input deploys; there is none")
    if values and len(charts) > 1 and not all(each.is_given for each in charts):
        names = listed(each.repository.name(each.path) for each in charts)
        raise UsageError(f"--values could be for {names}; give the chart's own folder")


def _refuse_alternatives(entries: list[EntryPoint]) -> None:
    """Raises InputError if a folder holds several environments, which no one cluster runs."""
    versions: dict[str, dict[EntryPoint, RenderedDocument]] = {}
    for entry in entries:
        for document, depth, cluster, _ in entry.objects:
            is_rendered = bool(depth) or entry.kind != "file"
            if is_deployer(document) or (document.kind in _WORKLOADS and is_rendered):
                versions.setdefault(f"{id_of(document)} {cluster}", {})[entry] = document
                if entry.kind == "overlay" and not depth:  # Such as a namespace for each.
                    place = f"{document.source.file}:{document.source.line}"
                    versions.setdefault(place, {}).setdefault(entry, document)
    for found in versions.values():
        first, *others = found.values()
        if any(each.data != first.data for each in others):
            names = [each.repository.name(each.path) for each in found]
            raise InputError(
                f"{listed(names)} each have their own {id_of(first)}, so they seem to be for "
                "different environments or clusters",
                hint="Give the folder of one. If they share a cluster, give each as a path.",
            )


def _keep_one_cluster(kept: list[EntryPoint], wanted: Sequence[str]) -> None:
    """Drops what is deployed to other clusters. `wanted` are the names of one."""
    clusters = {cluster for entry in kept for cluster, _ in entry.findings if cluster}
    clusters |= {
        each.cluster
        for entry in kept
        for each in entry.objects
        if each.depth and not is_deployer(each.document) and each.document.kind not in _FOR_ARGO_CD
    }
    unknown = [name for name in wanted if name not in clusters]
    if unknown or (not wanted and len(clusters) > 1):
        problem = f"nothing deploys to {unknown[0]}" if unknown else "there are several clusters"
        choices = listed(sorted(clusters), 20) or "there is none"
        raise UsageError(f"{problem}; choose with --destination: {choices}")
    for entry in kept if wanted else ():
        entry.objects = [each for each in entry.objects if not each.depth or each.cluster in wanted]
        entry.findings = [each for each in entry.findings if each[0] in (None, *wanted)]


def _inputs_of(entries: list[EntryPoint], first: int) -> Iterator[Input]:
    inputs: dict[object, Input] = {}
    for entry in entries:
        if entry.kind == "file" and not entry.is_skipped:
            name = entry.repository.name(entry.path)
            # A given file that is empty or broken is refused, as it is without --render.
            inputs[entry] = name if entry.is_given and not entry.objects else ManifestFile(name)
        for document, depth, _, namespace in entry.objects:
            if is_deployer(document) or (entry.kind == "file" and not depth):
                continue
            if document.written and not document.overlay:
                file = ManifestFile(document.source.file or "", namespace)
                inputs[file] = file
            else:
                data = json.encode(document.data)
                name = f"<rendered {first + len(inputs)}>"
                inputs.setdefault(data, RenderedText(name, data, document))
    return iter(inputs.values())


def _notes(kept: list[EntryPoint], unused: list[EntryPoint]) -> RenderingNotes:
    diagnostics = Diagnostics()
    for sentence, subject in (each for entry in kept for each in entry.assumptions):
        diagnostics.assume(sentence, subject)
    sentence = "No Application or Flux object was followed to these, so they are left out: {}."
    diagnostics.assume(sentence, *(each.label for each in unused))
    # Releases that lack the same thing, such as --fetch, are one finding.
    causes: dict[str, dict[Finding, None]] = {}
    for _, finding in (each for entry in kept for each in entry.findings):
        cause = FETCH_IT if finding.fix == FETCH_IT else finding.message.partition(": ")[2]
        causes.setdefault(cause, {})[finding] = None
    findings = tuple(map(folded, causes.values()))
    return RenderingNotes("what was rendered", b"", findings, diagnostics.assumptions())
