"""What a Flux Kustomization or HelmRelease deploys."""

import base64
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import json

from bayplan.documents import Document, dig, dig_list
from bayplan.documents.rendered import RenderedDocument
from bayplan.rendering import helm, kustomize
from bayplan.rendering.task import Fields, NotFollowedError, Task, value_at

Find = Callable[[str, str, str], Fields | None]
"""The object of a kind, namespace and name."""

_VARIABLE = re.compile(r"\$\$(?=\{)|\$\{(\w+)(?::?[=-]([^{}]*))?\}")
_NO_SUBSTITUTION = "kustomize.toolkit.fluxcd.io/substitute: disabled"


def destination(deployer: Document) -> str | None:
    """The name of the kubeconfig by which it deploys to another cluster."""
    names = (
        dig(deployer.data, "spec", "kubeConfig", k, "name") for k in ("secretRef", "configMapRef")
    )
    return next((str(name) for name in names if name), None)


def follow_kustomization(task: Task, document: Document, find: Find) -> list[RenderedDocument]:
    spec = value_at(document.data, "spec", Fields)
    namespace = value_at(document.data, "metadata.namespace", str)
    path = value_at(spec, "path", str).lstrip("/")
    folder = _folder(task, value_at(spec, "sourceRef", Fields), namespace, path, find)
    variables: Fields = {}
    knows_all = True
    for reference in value_at(spec, "postBuild.substituteFrom", list[Fields]):
        data = _data_of(reference, namespace, find)
        variables |= data or {}
        if data is None:
            knows_all = False
            sentence = "Variables from {} are not in the input, and keep their defaults or names."
            task.assumptions.append((sentence, _label(reference)))
    variables |= value_at(spec, "postBuild.substitute", Fields)
    same = ("namePrefix", "nameSuffix", "patches", "images", "components")
    changes = {key: spec.get(key) for key in same} | {"namespace": spec.get("targetNamespace")}
    substitute = partial(_substituted, variables, knows_all) if variables or not knows_all else str
    return kustomize.build(task, folder, changes, substitute)


def _substituted(variables: Fields, knows_all: bool, text: str) -> str:
    """A variable whose value cannot be known stays, so that it is refused where it matters."""

    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name is None:
            return "$"
        given = str(variables.get(name, "")).replace("\n", "")
        if given or default is not None:
            return given or default
        return "" if knows_all or name in variables else found[0]

    return text if _NO_SUBSTITUTION in text else _VARIABLE.sub(value, text)


def follow_helm_release(task: Task, document: Document, find: Find) -> list[RenderedDocument]:
    spec = value_at(document.data, "spec", Fields)
    name, namespace = (value_at(document.data, f"metadata.{k}", str) for k in ("name", "namespace"))
    if spec.get("postRenderers"):
        raise NotFollowedError("it has post-renderers, which are never run")
    chart, values = _chart(task, spec, namespace, find)
    settings = []
    for reference in value_at(spec, "valuesFrom", list[Fields]):
        key = value_at(reference, "valuesKey", str) or "values.yaml"
        text = (_data_of(reference, namespace, find) or {}).get(key)
        if text is None and not reference.get("optional"):
            cause = f"its values are in {_label(reference)}, which is encrypted or not in the input"
            raise NotFollowedError(
                cause, hint="Give it as a further file; stand-in values will do."
            )
        if text is not None and reference.get("targetPath"):
            settings.append(f"--set={reference['targetPath']}={text}")
        elif text is not None:
            values.append((_label(reference), str(text).encode()))
    values.append(("spec.values", json.encode(value_at(spec, "values", Fields))))
    target = value_at(spec, "targetNamespace", str)
    name = value_at(spec, "releaseName", str) or (f"{target}-{name}"[:53] if target else name)
    return helm.template(task, chart, helm.Release(name, target or namespace, values, settings))


def _chart(
    task: Task, release: Fields, namespace: str, find: Find
) -> tuple[Path | helm.RemoteChart, list[tuple[str, bytes]]]:
    """The chart, and the values files that are packed with it."""
    spec = value_at(release, "chart.spec", Fields)
    if reference := value_at(release, "chartRef", Fields):
        spec = value_at(_required(reference, namespace, find), "spec", Fields)
        namespace = value_at(reference, "namespace", str) or namespace
        if reference.get("kind") == "OCIRepository":
            repository, _, name = value_at(spec, "url", str).rpartition("/")
            digest, semver, tag = (
                value_at(spec, f"ref.{k}", str) for k in ("digest", "semver", "tag")
            )
            name, version = (f"{name}@{digest}", "") if digest else (name, semver or tag)
            return helm.RemoteChart(repository, name, version), []
    source, name = value_at(spec, "sourceRef", Fields), value_at(spec, "chart", str)
    files = value_at(spec, "valuesFiles", list[str])
    if source.get("kind") == "HelmRepository":
        if set(files) - {"values.yaml"}:
            raise NotFollowedError("its valuesFiles are inside a remote chart")
        url = value_at(_required(source, namespace, find), "spec.url", str)
        return helm.RemoteChart(url, name, value_at(spec, "version", str)), []
    chart = _folder(task, source, namespace, name.lstrip("/"), find)
    paths = [_folder(task, source, namespace, each.lstrip("/"), find) for each in files]
    return chart, [(task.repository.relative(each), each.read_bytes()) for each in paths]


def _folder(task: Task, source: Fields, namespace: str, path: str, find: Find) -> Path:
    """Where `path` of a source is in the repository."""
    if source.get("kind") == "ExternalArtifact":
        source, prefix = _generated_from(source, namespace, find)
        path = prefix + path
    if source.get("name") == "flux-system" and source.get("kind") != "ExternalArtifact":
        top = task.source_root(None, path)
        if source.get("kind") == "GitRepository":
            return task.use(top, path)
        if path.strip("./") and (top / path).exists():
            task.assumptions.append(
                ("{} is taken to be made from this repository.", _label(source))
            )
            return task.use(top, path)
    if source.get("kind") != "GitRepository":
        raise NotFollowedError(f"its source is of the kind {source.get('kind')}, and not in Git")
    spec = value_at(_required(source, namespace, find), "spec", Fields)
    pins = (
        value_at(spec, f"ref.{key}", str) for key in ("commit", "name", "semver", "tag", "branch")
    )
    top = task.source_root(value_at(spec, "url", str), path, next(filter(None, pins), ""))
    return task.use(top, path)


def _generated_from(artifact: Fields, namespace: str, find: Find) -> tuple[Fields, str]:
    """The source and folder of an ArtifactGenerator's artifact, if it keeps their layout."""
    namespace = value_at(artifact, "namespace", str) or namespace
    generator = find("ExternalArtifact", namespace, value_at(artifact, "name", str))
    copies = [
        (
            value_at(copy, "from", str).rstrip("*"),
            value_at(copy, "to", str).removeprefix("@artifact/"),
        )
        for each in value_at(generator, "spec.artifacts", list[Fields])
        if each.get("name") == artifact.get("name")
        for copy in value_at(each, "copy", list[Fields])
    ]
    starts = {old.removesuffix(new) if old.endswith(f"/{new}") else "" for old, new in copies}
    alias, _, prefix = starts.pop().partition("/") if len(starts) == 1 else ("", "", "")
    sources = value_at(generator, "spec.sources", list[Fields])
    return next((each for each in sources if f"@{each.get('alias')}" == alias), artifact), prefix


def names_of(document: Document) -> list[tuple[str, str]]:
    """The kinds and names by which a Flux object can refer to this one."""
    if document.kind == "ArtifactGenerator":
        artifacts = dig_list(document.data, "spec", "artifacts")
        return [("ExternalArtifact", str(dig(each, "name"))) for each in artifacts]
    return [(document.kind, str(dig(document.data, "metadata", "name")))]


def _label(reference: Fields) -> str:
    return f"{reference.get('kind')} {reference.get('name')}"


def _find(reference: Fields, namespace: str, find: Find) -> Fields | None:
    kind, stated, name = (value_at(reference, key, str) for key in ("kind", "namespace", "name"))
    return find(kind, stated or namespace, name)


def _required(reference: Fields, namespace: str, find: Find) -> Fields:
    if found := _find(reference, namespace, find):
        return found
    cause = f"its source, {_label(reference)}, is not in the input"
    raise NotFollowedError(cause, hint="Give the file that holds it as a further path.")


def _data_of(reference: Fields, namespace: str, find: Find) -> Fields | None:
    """Of a ConfigMap or Secret. None if it is absent or encrypted."""
    found = _find(reference, namespace, find)
    if found is None or "sops" in found:
        return None
    data = value_at(found, "data", Fields)
    if found.get("kind") == "Secret":
        data = {
            key: base64.b64decode(str(text)).decode(errors="replace") for key, text in data.items()
        }
    return data | value_at(found, "stringData", Fields)
