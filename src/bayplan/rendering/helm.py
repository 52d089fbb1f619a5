"""`helm template`, on a copy of the chart that holds its dependencies and no link."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bayplan.documents import read_text
from bayplan.documents.rendered import RenderedDocument, in_namespace
from bayplan.model.errors import InputError
from bayplan.model.source import Source
from bayplan.rendering.programs import MAX_BYTES, MAX_DEPTH, FatalRenderError
from bayplan.rendering.task import (
    Fields,
    NotFollowedError,
    Task,
    needs_fetch,
    value_at,
    without_login,
)

MAX_FILES = 20_000
"""In one chart."""

# Without a cluster Helm knows no kinds, and charts that ask for one fall back to a removed API.
_SERVED = (
    "apps/v1/DaemonSet,apps/v1/Deployment,apps/v1/StatefulSet,batch/v1/CronJob,"
    "autoscaling/v2/HorizontalPodAutoscaler,policy/v1/PodDisruptionBudget,"
    "networking.k8s.io/v1/Ingress,scheduling.k8s.io/v1/PriorityClass"
)
_TEMPLATE = re.compile(r"^---\n# Source: [^/\n]*/(.*)\n", re.MULTILINE)


class RemoteChart(NamedTuple):
    repository: str
    name: str
    version: str


class Release(NamedTuple):
    name: str
    namespace: str
    values: Sequence[tuple[str, bytes]] = ()
    """The name and the content of each file. The last wins."""
    settings: Sequence[str] = ()
    """Whole options, such as `--set=a=b`."""


def template(task: Task, chart: Path | RemoteChart, release: Release) -> list[RenderedDocument]:
    programs, within = task.programs, f"release {release.name}"
    files = _files_of(task, chart, 0) if isinstance(chart, Path) else {}
    copy = _copy(task, chart, files) if isinstance(chart, Path) else _pull(task, chart)
    output = programs.run(
        "helm",
        "template",
        f"--namespace={release.namespace or 'default'}",
        f"--kube-version={programs.kubernetes_version()}",
        f"--api-versions={_SERVED}",
        # A schema's $ref can read any file or URL.
        "--skip-schema-validation",
        *(f"--values={programs.copy(*each)}" for each in release.values),
        *release.settings,
        "--",
        release.name,
        str(copy),
    )
    sentence = "Charts are rendered for Kubernetes {}, with no cluster to look anything up in."
    task.assumptions.append((sentence, programs.kubernetes_version()))
    parts = ["", *_TEMPLATE.split(output.decode(errors="replace"))]
    documents: list[RenderedDocument] = []
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        source = Source(task.source.file, task.source.line, within)
        if isinstance(chart, Path):
            # A packed or aliased subchart has no template at that name.
            is_here = name in files and files[name].is_relative_to(task.repository.root)
            file = files[name] if is_here else chart / "Chart.yaml"
            source = Source(task.repository.name(file), None, within)
        documents += (
            RenderedDocument(in_namespace(each, release.namespace), source)
            for each in objects_in(text, source)
        )
    return documents


def objects_in(text: str, source: Source) -> list[RenderedDocument]:
    """The objects that a program printed, whose lines are not those of any file."""
    try:
        return [RenderedDocument(each.data, source) for each in read_text(text, "")]
    except InputError as error:
        raise InputError(f"its output cannot be read: {error.cause}", source) from error


def _files_of(task: Task, chart: Path, depth: int) -> dict[str, Path]:
    """By their path in the copy, with what `helm dependency build` would add."""
    if depth > MAX_DEPTH:
        raise InputError(f"charts depend on each other in a cycle, or over {MAX_DEPTH} deep")
    task.use(chart, "Chart.yaml")
    files: dict[str, Path] = {}
    _add_folder(task, chart, "", files)
    present = {
        value_at(task.settings(path), "name", str)
        for name, path in files.items()
        if re.fullmatch(r"charts/[^/]+/Chart\.yaml", name)
    }
    for index, dependency in enumerate(_dependencies(task, files)):
        packed = re.compile(rf"charts/{re.escape(dependency.name)}(-v?\d.*)?\.tgz")
        if dependency.name in present or any(map(packed.fullmatch, files)):
            continue
        present.add(dependency.name)
        folder = dependency.name if re.fullmatch(r"\w[\w.-]*", dependency.name) else index
        if dependency.repository.startswith("file://"):
            local = task.use(chart, dependency.repository.removeprefix("file://"))
            found = _files_of(task, local, depth + 1)
            files |= {f"charts/{folder}/{name}": path for name, path in found.items()}
        elif dependency.repository:
            files[f"charts/{folder}.tgz"] = _pull(task, dependency)
    return files


def _add_folder(task: Task, folder: Path, prefix: str, files: dict[str, Path]) -> None:
    if prefix.count("/") > MAX_DEPTH:
        raise InputError(f"its folders are linked in a cycle, or over {MAX_DEPTH} deep")
    for entry in sorted(folder.iterdir()):
        if entry.name == ".git" or (entry.name.startswith(".") and entry.is_dir()):
            continue
        path = task.resolve(folder, entry.name)
        if path.is_dir():
            _add_folder(task, path, f"{prefix}{entry.name}/", files)
        else:
            files[prefix + entry.name] = path
        if len(files) > MAX_FILES:
            raise FatalRenderError(f"the chart has more than {MAX_FILES:,} files")


def _dependencies(task: Task, files: dict[str, Path]) -> Iterator[RemoteChart]:
    def listed_in(*names: str) -> Iterator[RemoteChart]:
        for file in filter(None, map(files.get, names)):
            for each in value_at(task.settings(file), "dependencies", list[Fields]):
                yield RemoteChart(*(value_at(each, key, str) for key in RemoteChart._fields))

    locked = {each[:2]: each for each in listed_in("Chart.lock", "requirements.lock")}
    for each in listed_in("Chart.yaml", "requirements.yaml"):
        # An exact version beats a lock file that is out of date.
        is_exact = re.fullmatch(r"v?\d+\.\d+\.\d\S*", each.version)
        yield each if is_exact else locked.get(each[:2], each)


def _copy(task: Task, chart: Path, files: dict[str, Path]) -> Path:
    if sum(each.stat().st_size for each in files.values()) > MAX_BYTES:
        raise FatalRenderError(f"the chart's files hold more than {MAX_BYTES >> 20} MiB")
    copy = task.programs.place(task.repository.relative(chart), ascii(files).encode())
    for name, path in () if copy.exists() else files.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes(path.read_bytes())
    return copy


def _pull(task: Task, chart: RemoteChart) -> Path:
    what = f"the chart {chart.name} from {without_login(chart.repository)}"
    if not chart.repository.startswith(("https://", "http://", "oci://")):
        hint = "Write the repository as an https:// or oci:// URL."
        raise NotFollowedError(f"{what} needs a Helm plugin or a named repository", hint=hint)
    if not task.programs.fetch:
        raise needs_fetch(what)
    # The name becomes part of a path and of a URL.
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*(@sha256:\w+)?", chart.name):
        raise InputError(f"{chart.name!r} is not the name of a chart")
    folder = task.programs.place(chart.name, ascii(chart).encode())
    folder.mkdir(exist_ok=True)
    where = [f"--repo={chart.repository}", "--", chart.name]
    if chart.repository.startswith("oci://"):
        where = ["--", f"{chart.repository.rstrip('/')}/{chart.name}"]
    options = (f"--destination={folder.name}", f"--version={chart.version}")
    task.programs.run("helm", "pull", *options, *where)
    for archive in folder.iterdir():
        return archive
    raise InputError(f"helm saved nothing for {what}")
