"""Sends each document to whatever understands it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bayplan.inputs.documents import Document, refuse_placeholders
from bayplan.inputs.merge.entries import Entries
from bayplan.inputs.merge.near_misses import mistyped
from bayplan.inputs.merge.other_kinds import OtherKinds
from bayplan.inputs.nodes import describes_nodes
from bayplan.inputs.objects.kinds import kind_of
from bayplan.model.errors import InputError
from bayplan.model.findings import Finding
from bayplan.model.source import Source


@dataclass
class Sorted:
    entries: Entries
    other_kinds: OtherKinds
    node_descriptions: list[Document] = field(default_factory=list)
    scheduler_configs: list[Document] = field(default_factory=list)
    mistyped: list[Finding] = field(default_factory=list)
    not_objects: list[Source] = field(default_factory=list)
    document_count: int = 0

    @property
    def has_objects(self) -> bool:
        return self.document_count > len(self.not_objects)


def sort_documents(documents: Iterable[Document], namespace: str) -> Sorted:
    piles = Sorted(Entries(namespace), OtherKinds(namespace))
    for document in documents:
        piles.document_count += 1
        try:
            _sort(document, piles)
        except RecursionError as error:
            raise InputError("values are nested too deeply", document.source) from error
    return piles


def _sort(document: Document, piles: Sorted) -> None:
    if kind := kind_of(document.api_version, document.kind):
        piles.entries.add(document, kind)
    elif describes_nodes(document):
        piles.node_descriptions.append(document)
    elif document.kind == "KubeSchedulerConfiguration":
        piles.scheduler_configs.append(document)
    elif finding := mistyped(document, piles.entries.namespace):
        refuse_placeholders(document, ("apiVersion",), ("kind",))
        piles.mistyped.append(finding)
    elif document.kind and document.api_version:
        refuse_placeholders(document, ("kind",))
        piles.other_kinds.add(document)
    else:
        piles.not_objects.append(document.source)
