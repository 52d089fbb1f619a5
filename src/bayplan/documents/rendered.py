"""What `--render` puts in place of a path. Each is an input, which the reader takes in turn."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from bayplan.documents.document import Document, FieldPath, ObjectType, dig, is_stored
from bayplan.model.findings import Finding
from bayplan.model.source import InputText, Source

_DEPLOYERS = {
    "argoproj.io": ("Application", "ApplicationSet"),
    "helm.toolkit.fluxcd.io": ("HelmRelease",),
    "kustomize.toolkit.fluxcd.io": ("Kustomization",),
}


def is_deployer(document: Document) -> bool:
    """Whether it is a manifest that tells Argo CD or Flux to deploy other objects."""
    group = document.api_version.partition("/")[0]
    return document.kind in _DEPLOYERS.get(group, ()) and not document.from_server


class Overlay(NamedTuple):
    """Where a patch for an object goes, and the names that the object has there."""

    source: Source
    name: str
    namespace: str | None
    sets_replicas: bool
    """A `replicas:` entry there would undo a patch of the count."""


class RenderedDocument(Document):
    """An object that a program made from the file at `source`."""

    def __init__(
        self,
        data: dict[str, Any],
        source: Source,
        written: Document | None = None,
        overlay: Overlay | None = None,
    ) -> None:
        """`written` is the object as that file has it, unless the file is a template."""
        self.api_version, self.kind = ObjectType.stated(data.get("apiVersion"), data.get("kind"))
        self.from_server = is_stored(data)
        self.source = source
        self.written = written
        self.overlay = overlay
        self._data = data

    @property
    def data(self) -> Any:
        return self._data

    def locate(self, path: FieldPath) -> Source:
        if self.written is None or not path:
            return self.source
        if self.overlay and dig(self.written.data, *path) != dig(self._data, *path):
            return Source(self.overlay.source.file, None, self.source.within)
        return Source(self.source.file, self.written.locate(path).line, self.source.within)

    def with_data(self, data: dict[str, Any]) -> "RenderedDocument":
        return RenderedDocument(data, self.source, self.written, self.overlay)


def in_namespace(document: Document, namespace: str) -> Any:
    """Its data, in `namespace` unless it states one. A cluster-wide kind ignores that."""
    metadata = document.data.get("metadata")
    if not namespace or not isinstance(metadata, dict) or metadata.get("namespace"):
        return document.data
    return document.data | {"metadata": metadata | {"namespace": namespace}}


class RenderedText(InputText, frozen=True):
    """One rendered object as JSON, which `fix` may change in memory."""

    document: RenderedDocument

    def read(self) -> Document:
        return self.document.with_data(msgspec.json.decode(self.data))


class RenderingNotes(InputText, frozen=True):
    """What was left out or assumed. It holds no object."""

    findings: tuple[Finding, ...]
    assumptions: tuple[str, ...]


@dataclass(frozen=True)
class ManifestFile:
    """A file that is applied as written, and which `fix` can therefore edit."""

    name: str
    namespace: str = ""
    """For objects that state none."""

    def __fspath__(self) -> str:
        return self.name

    def applied(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Without the deployers, which rendering has followed or reported."""
        for each in documents:
            if is_deployer(each):
                continue
            if self.namespace:
                yield RenderedDocument(in_namespace(each, self.namespace), each.source, each)
            else:
                yield each
