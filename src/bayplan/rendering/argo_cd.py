"""What an Argo CD Application deploys, and the Applications that an ApplicationSet makes."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from msgspec import json

from bayplan.documents import Document, dig
from bayplan.documents.reader import SUFFIXES
from bayplan.documents.rendered import RenderedDocument, in_namespace
from bayplan.documents.unrendered import KUSTOMIZE_GROUP
from bayplan.model.errors import InputError
from bayplan.rendering import helm, kustomize
from bayplan.rendering.programs import FatalRenderError
from bayplan.rendering.task import Fields, NotFollowedError, Task, value_at

IN_CLUSTER = "in-cluster"
MAX_APPLICATIONS = 5_000

_GENERATE_THEM = "Give the Applications that it makes: argocd appset generate FILE -o yaml"
_PARAMETER = re.compile(r"\{\{([^{}]*)(?:\}\})?")


def destination(application: Document) -> str:
    """The cluster that it deploys to."""
    name, server = (dig(application.data, "spec", "destination", k) for k in ("name", "server"))
    is_local = not server or "//kubernetes.default" in str(server)
    return str(name or (IN_CLUSTER if is_local else server))


def follow_application(task: Task, application: Document) -> list[RenderedDocument]:
    spec = value_at(application.data, "spec", Fields)
    sources = value_at(spec, "sources", list[Fields]) or [value_at(spec, "source", Fields)]
    namespace = value_at(spec, "destination.namespace", str)
    name = value_at(application.data, "metadata.name", str)
    references = {f"${each['ref']}": each for each in sources if "ref" in each}
    documents: list[RenderedDocument] = []
    for source in sources:
        if source.get("ref") and not (source.get("path") or source.get("chart")):
            continue
        try:
            documents += _render(task, source, helm.Release(name, namespace), references)
        except NotFollowedError as error:
            task.left_out.append(error)
    return [each.with_data(in_namespace(each, namespace)) for each in documents]


def _render(
    task: Task, source: Fields, release: helm.Release, references: dict[str, Fields]
) -> list[RenderedDocument]:
    url, path, chart = (value_at(source, key, str) for key in ("repoURL", "path", "chart"))
    revision = value_at(source, "targetRevision", str)
    if not url:
        raise NotFollowedError("it has no source with a repoURL")
    if source.get("plugin") is not None:
        raise NotFollowedError("it needs an Argo CD plugin, which is never run")
    if chart:
        remote = helm.RemoteChart(url if "://" in url else f"oci://{url}", chart, revision)
        return helm.template(task, remote, _release(task, source, release, references, None))
    top = task.source_root(url, path, revision)
    folder = task.use(top, path)
    for name in (".argocd-source.yaml", f".argocd-source-{release.name}.yaml"):
        if (folder / name).is_file():
            overrides = task.settings(folder / name)
            source = source | {
                tool: value_at(source, tool, Fields) | value_at(overrides, tool, Fields)
                for tool in overrides.keys() & {"helm", "kustomize"}
            }
    # As in Argo CD, a tool's settings choose that tool, whatever files there are.
    tools = ("helm", "kustomize", "directory")
    tool = next((key for key in tools if any(value_at(source, key, Fields).values())), None)
    if (folder / "Chart.yaml").is_file() and tool in (None, "helm"):
        release = _release(task, source, release, references, (top, folder))
        return helm.template(task, folder, release)
    if kustomize.kustomization_in(folder) and tool != "directory":
        return kustomize.build(task, folder, _kustomize_changes(source))
    return list(_directory(task, folder, value_at(source, "directory", Fields)))


def _release(
    task: Task,
    source: Fields,
    default: helm.Release,
    references: dict[str, Fields],
    folders: tuple[Path, Path] | None,
) -> helm.Release:
    """`folders` are the top of the chart's repository and the chart, unless it is remote."""
    options = value_at(source, "helm", Fields)
    if options.get("fileParameters"):
        raise NotFollowedError("helm.fileParameters is not followed")

    def expanded(text: str) -> str:
        text = re.sub(r"\$\{?ARGOCD_APP_NAME\b\}?", lambda _: default.name, text)
        return re.sub(r"\$\{?ARGOCD_APP_NAMESPACE\b\}?", lambda _: default.namespace, text)

    values = []
    for written in map(expanded, value_at(options, "valueFiles", list[str])):
        folder, name = _values_file(task, written, references, folders)
        is_pattern = any(mark in name for mark in "*?[")
        names = _matching(task, folder, name) if is_pattern else []
        for each in names or [name]:
            if (folder / each).exists() or not options.get("ignoreMissingValueFiles"):
                values.append((written, task.content(folder, each)))
    if inline := value_at(options, "valuesObject", Fields):
        values.append(("helm.valuesObject", json.encode(inline)))
    elif text := value_at(options, "values", str):
        values.append(("helm.values", text.encode()))
    settings = []
    for parameter in value_at(options, "parameters", list[Fields]):
        value = expanded(value_at(parameter, "value", str))
        value = value if value.startswith("{") else re.sub(r"(?<!\\),", r"\\,", value)
        option = "--set-string" if parameter.get("forceString") else "--set"
        settings.append(f"{option}={value_at(parameter, 'name', str)}={value}")
    name = value_at(options, "releaseName", str) or default.name
    namespace = value_at(options, "namespace", str) or default.namespace
    return helm.Release(name, namespace, values, settings)


def _matching(task: Task, folder: Path, pattern: str) -> list[str]:
    fixed = _fixed_part(pattern)
    start = task.repository.inside(folder / fixed, pattern)
    paths = _paths_under(start, recurse=pattern.count("/") > fixed.count("/"))
    return [fixed + each for each in paths if fnmatchcase(fixed + each, pattern)]


def _fixed_part(pattern: str) -> str:
    """`apps/` of `apps/*/config.json`."""
    return re.sub(r"[^/]*[*?\[].*", "", pattern)


def _values_file(
    task: Task, name: str, references: dict[str, Fields], folders: tuple[Path, Path] | None
) -> tuple[Path, str]:
    first, _, rest = name.partition("/")
    if other := references.get(first):
        url, revision = (value_at(other, key, str) for key in ("repoURL", "targetRevision"))
        return task.source_root(url, rest, revision), rest
    if folders is None or "://" in name:
        raise NotFollowedError(f"its values file {name} is not in the repository")
    return (folders[1], name) if first else (folders[0], rest)


def _kustomize_changes(source: Fields) -> Fields:
    options = value_at(source, "kustomize", Fields)
    same = ("namePrefix", "nameSuffix", "namespace", "patches", "components")
    changes = {key: options.get(key) for key in same}
    changes["replicas"] = [
        each | {"count": int(value_at(each, "count", str))}
        for each in value_at(options, "replicas", list[Fields])
    ]
    if labels := options.get("commonLabels"):
        in_selectors = not options.get("labelWithoutSelector")
        in_templates = bool(options.get("labelIncludeTemplates"))
        changes["labels"] = [
            {"pairs": labels, "includeSelectors": in_selectors, "includeTemplates": in_templates}
        ]
    changes["images"] = list(map(_image, value_at(options, "images", list[str])))
    return changes


def _image(text: str) -> Fields:
    """From `[OLD=]NAME[:TAG][@DIGEST]`."""
    old, _, new = text.rpartition("=")
    new, _, digest = new.partition("@")
    name, tag, *_ = (*re.split(r":(?=[^/]*$)", new), "")
    return {"name": old or name, "newName": name, "newTag": tag, "digest": digest}


def _directory(task: Task, folder: Path, options: Fields) -> Iterator[RenderedDocument]:
    include, exclude = (value_at(options, key, str) for key in ("include", "exclude"))
    for name in _paths_under(folder, recurse=bool(options.get("recurse"))):
        if not _matches(name, include or "*") or _matches(name, exclude):
            continue
        if name.endswith(".jsonnet"):
            raise NotFollowedError("it needs Jsonnet, which is never run")
        if name.endswith(SUFFIXES) and not (folder / name).is_dir():
            documents = task.documents(task.use(folder, name))
            if any(each.api_version.startswith(KUSTOMIZE_GROUP) for each in documents):
                raise InputError(f"it applies {name} as a manifest, which the API server refuses")
            yield from (RenderedDocument(each.data, each.source, each) for each in documents)


def _paths_under(folder: Path, *, recurse: bool) -> list[str]:
    """Files and folders, but nothing hidden and nothing behind a link."""
    paths: list[str] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if recurse and not name.startswith(".")]
        names = (name for name in (*folders, *files) if not name.startswith("."))
        paths += (Path(parent, name).relative_to(folder).as_posix() for name in names)
    return sorted(paths)


def _matches(name: str, pattern: str) -> bool:
    """With one `{a,b}`, as `include` and `exclude` are written."""
    found = re.fullmatch(r"([^{]*)\{([^}]*)\}(.*)", pattern)
    options = [found[1] + each + found[3] for each in found[2].split(",")] if found else [pattern]
    return any(fnmatchcase(name, each) for each in options)


def follow_application_set(task: Task, document: Document) -> list[RenderedDocument]:
    spec = value_at(document.data, "spec", Fields)
    if spec.get("templatePatch"):
        raise NotFollowedError("its templatePatch needs a template engine", hint=_GENERATE_THEM)
    # Only what bears on the objects, since annotations and sync options often need functions.
    template = {
        "apiVersion": document.api_version,
        "kind": "Application",
        "metadata": {"name": dig(spec, "template", "metadata", "name")},
        "spec": {k: dig(spec, "template", "spec", k) for k in ("source", "sources", "destination")},
    }
    applications: list[RenderedDocument] = []
    for generator in value_at(spec, "generators", list[Fields]):
        for parameters in _generate(task, generator):
            made = RenderedDocument(_filled(template, parameters), document.source)
            namespace = value_at(document.data, "metadata.namespace", str)
            applications.append(made.with_data(in_namespace(made, namespace)))
    return applications


def _generate(task: Task, generator: Fields) -> list[Fields]:
    """The parameters of each Application, flat: `path.basename`."""
    kind = " and ".join(generator)
    options = value_at(generator, kind, Fields)
    unread = options.keys() & {"template", "elementsYaml"}
    if kind not in ("list", "git", "matrix") or unread:
        what = " with ".join((f"{kind} generator", *sorted(unread)))
        why = "needs a cluster" if kind.startswith("cluster") else "is not followed"
        raise NotFollowedError(f"its {what} {why}", hint=_GENERATE_THEM)
    if kind == "list":
        return [dict(_flat(each)) for each in value_at(options, "elements", list[Fields])]
    if kind == "git":
        return list(_from_git(task, options))
    first, second = value_at(options, "generators", list[Fields])
    pairs: list[Fields] = []
    for outer in _generate(task, first):
        pairs += (each | outer for each in _generate(task, _filled(second, outer, partly=True)))
        if len(pairs) > MAX_APPLICATIONS:
            raise FatalRenderError(f"it makes more than {MAX_APPLICATIONS:,} Applications")
    return pairs


def _from_git(task: Task, options: Fields) -> Iterator[Fields]:
    is_files = bool(options.get("files"))
    rules = value_at(options, "files" if is_files else "directories", list[Fields])
    patterns = [(value_at(each, "path", str), bool(each.get("exclude"))) for each in rules]
    fixed = _fixed_part(patterns[0][0]) if patterns else ""
    url, revision = (value_at(options, key, str) for key in ("repoURL", "revision"))
    top = task.source_root(url, fixed, revision)
    prefix = value_at(options, "pathParamPrefix", str)
    for name in _paths_under(top, recurse=True):
        excluded = [
            exclude
            for pattern, exclude in patterns
            if fnmatchcase(name, pattern) and (is_files or name.count("/") == pattern.count("/"))
        ]
        if not excluded or any(excluded) or (top / name).is_file() != is_files:
            continue
        path = _path_parameters(Path(name), is_files, f"{prefix}.path" if prefix else "path")
        contents = [each.data for each in task.documents(top / name)] if is_files else []
        values = value_at(options, "values", Fields)
        for content in contents or [{}]:
            parameters = dict(_flat(content)) | path
            yield parameters | dict(_flat({"values": _filled(values, parameters)}))


def _path_parameters(path: Path, is_file: bool, key: str) -> Fields:
    """Under the names of both of Argo CD's template languages."""
    folder = path.parent if is_file else path
    names = {"basename": folder.name} | ({"filename": path.name} if is_file else {})
    parameters = dict.fromkeys((key, f"{key}.path"), folder.as_posix())
    for word, name in names.items():
        parameters[f"{key}.{word}"] = name
        parameters[f"{key}.{word}Normalized"] = re.sub(r"[^a-z0-9.-]", "-", name.lower())
    for index, part in enumerate(folder.parts):
        parameters[f"{key}[{index}]"] = parameters[f"index .{key}.segments {index}"] = part
    return parameters


def _flat(data: Fields, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in data.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield prefix + key, value if isinstance(value, str) else json.encode(value).decode()


def _filled(data: Any, parameters: Fields, *, partly: bool = False) -> Any:
    """With each `{{name}}` or `{{.name}}` replaced. Anything more needs a template engine."""

    def replacement(found: re.Match[str]) -> str:
        name = found[1].strip("- \n").removeprefix(".")
        value = parameters.get(name, found[0] if partly else None)
        if value is None:
            raise NotFollowedError(f"{found[0][:80]} is not a plain parameter", hint=_GENERATE_THEM)
        return str(value)

    if isinstance(data, dict):
        return {
            _filled(key, parameters, partly=partly): _filled(value, parameters, partly=partly)
            for key, value in data.items()
        }
    if isinstance(data, list):
        return [_filled(each, parameters, partly=partly) for each in data]
    return _PARAMETER.sub(replacement, data) if isinstance(data, str) else data
