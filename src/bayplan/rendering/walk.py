"""Follows Argo CD's and Flux's objects from each entry point, through what they deploy."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from bayplan.documents import Document, dig
from bayplan.documents.rendered import RenderedDocument, is_deployer
from bayplan.model.errors import InputError
from bayplan.model.findings import NOT_MODELLED, Finding, Severity
from bayplan.model.names import object_id
from bayplan.model.source import Source
from bayplan.rendering import argo_cd, flux
from bayplan.rendering.argo_cd import IN_CLUSTER, MAX_APPLICATIONS
from bayplan.rendering.kustomize import kustomization_in
from bayplan.rendering.programs import MAX_DEPTH, FatalRenderError, Programs
from bayplan.rendering.repository import Repository
from bayplan.rendering.task import Fields, NotFollowedError, Task

_RENDER_IT = "Render it yourself, give the output as a further path, and waive this."


class Deployed(NamedTuple):
    document: RenderedDocument
    depth: int = 0
    """How many deployers lie between it and its entry point."""
    cluster: str = IN_CLUSTER
    namespace: str = ""
    """Its Application's destination."""


@dataclass(eq=False)
class EntryPoint:
    """A file, overlay or chart that was given or found, and all that it leads to."""

    kind: Literal["file", "overlay", "chart"]
    path: Path
    repository: Repository
    is_given: bool = False
    is_skipped: bool = False
    """It cannot be planned by itself, as a library chart or another tool's file cannot."""
    objects: list[Deployed] = field(default_factory=list)
    used: set[Path] = field(default_factory=set)
    leads_into_repository: bool = False
    findings: list[tuple[str | None, Finding]] = field(default_factory=list)
    """Each with its cluster, where that is known."""
    assumptions: list[tuple[str, str]] = field(default_factory=list)
    followed: set[str] = field(default_factory=set)

    @property
    def label(self) -> str:
        return self.repository.relative(self.path)


class _NotSeenYetError(Exception):
    """A Flux object refers to one that something else may still render."""


def id_of(document: Document) -> str:
    namespace, name = (dig(document.data, "metadata", key) for key in ("namespace", "name"))
    return object_id(document.kind, str(namespace or "default"), str(name))


class Walk:
    def __init__(self, programs: Programs) -> None:
        self.programs = programs
        self._waiting: list[tuple[EntryPoint, Deployed]] = []
        self._objects: dict[tuple[str, str], list[tuple[EntryPoint, Document]]] = {}

    def render(self, entry: EntryPoint, render: Callable[[Task], list[RenderedDocument]]) -> None:
        """Raises the InputError of a path that was given."""
        task = Task(entry.repository, self.programs, _source_of(entry))
        documents = _attempt(task, render)
        errors = [each for each in task.left_out if not isinstance(each, NotFollowedError)]
        if errors and entry.is_given:
            raise _with_source(errors[0], task)
        name = f"The {entry.kind} {entry.label}"
        is_read_later = entry.kind == "file" and not task.left_out
        self._record(
            entry, task, f"file/{entry.label}", name, None, bool(documents) or is_read_later
        )
        self._add(entry, map(Deployed, documents))

    def follow(self, *, to_the_end: bool = False) -> None:
        """Follows every deployer whose references are known; `to_the_end`, the others too."""
        while self._waiting:
            waiting, self._waiting = self._waiting, []
            stuck = [each for each in waiting if not self._follow(*each, may_wait=True)]
            if len(stuck) == len(waiting):
                if not to_the_end:
                    self._waiting = stuck
                    return
                # A Kustomization may render what the others wait for.
                stuck.sort(key=lambda each: each[1].document.kind != "Kustomization")
                self._follow(*stuck.pop(0), may_wait=False)
            self._waiting += stuck

    def _follow(self, entry: EntryPoint, deployed: Deployed, *, may_wait: bool) -> bool:
        deployer, cluster = deployed.document, deployed.cluster
        if deployed.depth >= MAX_DEPTH:
            cause = f"Applications or Flux objects are nested over {MAX_DEPTH} deep"
            raise FatalRenderError(cause, deployer.source)
        find = partial(self._find, entry, may_wait)
        followers: dict[str, Callable[[Task, Document], list[RenderedDocument]]] = {
            "Application": argo_cd.follow_application,
            "ApplicationSet": argo_cd.follow_application_set,
            "Kustomization": partial(flux.follow_kustomization, find=find),
            "HelmRelease": partial(flux.follow_helm_release, find=find),
        }
        task = Task(entry.repository, self.programs, deployer.source)
        try:
            documents = _attempt(task, lambda task: followers[deployer.kind](task, deployer))
        except _NotSeenYetError:
            return False
        is_argo = deployer.kind == "Application"
        cluster = (
            argo_cd.destination(deployer) if is_argo else flux.destination(deployer) or cluster
        )
        namespace = str(dig(deployer.data, "spec", "destination", "namespace") or "")
        entry.leads_into_repository |= bool(task.used) and deployer.kind != "HelmRelease"
        name = f"{deployer.kind} {dig(deployer.data, 'metadata', 'name')}"
        known = None if deployer.kind == "ApplicationSet" else cluster
        self._record(entry, task, id_of(deployer), name, known, bool(documents))
        self._add(entry, (Deployed(d, deployed.depth + 1, cluster, namespace) for d in documents))
        return True

    def _record(
        self,
        entry: EntryPoint,
        task: Task,
        object: str,
        name: str,
        cluster: str | None,
        has_objects: bool,
    ) -> None:
        entry.used |= task.used
        entry.assumptions += task.assumptions
        if not (has_objects or task.left_out):
            entry.assumptions.append(("These give no object: {}.", object.removeprefix("file/")))
        for error in task.left_out:
            is_fault = not isinstance(error, NotFollowedError)
            severity: Severity = "error" if is_fault else "warning"
            how = "is planned only in part" if has_objects else "is not planned"
            message = f"{name} {how}: {error.cause.removesuffix('.')}."
            fix = error.hint or (None if is_fault else _RENDER_IT)
            source = _with_source(error, task).source
            finding = Finding.at(source, severity, NOT_MODELLED, object, message, fix)
            entry.findings.append((cluster, finding))

    def _add(self, entry: EntryPoint, objects: Iterable[Deployed]) -> None:
        for each in objects:
            document = each.document
            entry.objects.append(each)
            for key in flux.names_of(document):
                self._objects.setdefault(key, []).append((entry, document))
            # An app of apps often deploys itself.
            if is_deployer(document) and _definition(document) not in entry.followed:
                entry.followed.add(_definition(document))
                self._waiting.append((entry, each))
        if len(entry.followed) > MAX_APPLICATIONS:
            cause = f"it leads to more than {MAX_APPLICATIONS:,} Applications or Flux objects"
            raise FatalRenderError(cause, _source_of(entry))

    def _find(
        self, entry: EntryPoint, may_wait: bool, kind: str, namespace: str, name: str
    ) -> Fields | None:
        """Of several, as when each cluster has its own, that from the nearest entry point."""
        found = {
            len(os.path.commonpath([other.path, entry.path])): document.data
            for other, document in self._objects.get((kind, name), ())
            if (dig(document.data, "metadata", "namespace") or "") in (namespace, "")
        }
        if not found and may_wait:
            raise _NotSeenYetError
        return found[max(found)] if found else None


def _definition(deployer: Document) -> str:
    return f"{id_of(deployer)} {deployer.data.get('spec')}"


def _source_of(entry: EntryPoint) -> Source:
    file = entry.path / "Chart.yaml" if entry.kind == "chart" else kustomization_in(entry.path)
    return Source(entry.repository.name(file or entry.path))


def _with_source(error: InputError, task: Task) -> InputError:
    source = error.source if error.source.file else task.source
    return type(error)(error.cause, source, error.hint)


def _attempt(
    task: Task, render: Callable[[Task], list[RenderedDocument]]
) -> list[RenderedDocument]:
    """One release that fails is a finding, and leaves the others to be planned."""
    try:
        return render(task)
    except FatalRenderError as error:
        raise _with_source(error, task) from error
    except InputError as error:
        task.left_out.append(error)
    except OSError as error:
        task.left_out.append(InputError(f"a file cannot be used: {error.strerror}"))
    except ValueError as error:  # Such as a NUL in a name, or a Secret that is not base64.
        task.left_out.append(InputError(f"a value cannot be used: {error}"))
    return []
