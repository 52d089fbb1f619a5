"""Decodes the input's objects in order, with their `bayplan/waive` annotations."""

import glob
import re
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from bayplan.documents import Document
from bayplan.inputs.kubernetes.objects.kinds import ResourceKind, refuse_workload_placeholders
from bayplan.inputs.kubernetes.objects.nodes import NodeObject
from bayplan.inputs.kubernetes.objects.pods import PodObject
from bayplan.inputs.kubernetes.objects.schema import (
    AnnotationsSchema,
    ObjectIdentity,
    ObjectMetaSchema,
    ObjectSchema,
    decode,
    decode_leniently,
)
from bayplan.inputs.kubernetes.objects.workloads import WorkloadObject
from bayplan.model.codes import CODES
from bayplan.model.findings import Waiver
from bayplan.model.names import object_id
from bayplan.model.network import AWS_NODE

T = TypeVar("T")

# Helm runs these only for `helm test`, `helm uninstall` or `helm rollback`.
_HOOKS_OUTSIDE_AN_INSTALL = ("test", "pre-delete", "post-delete", "pre-rollback", "post-rollback")

_WAIVE_ANNOTATION = ("metadata", "annotations", "bayplan/waive")
_TEMPLATE_PATHS = (("spec", "template"), ("spec", "jobTemplate", "spec", "template"))
_ATTRIBUTE_NAMES = {"jobTemplate": "job_template"}
_CONTROLLED_KINDS = ("Pod", "ReplicaSet", "Job", "ControllerRevision")
"""Kinds to which a controller copies its annotations."""


@dataclass(slots=True)
class AppliedObject(Generic[T]):
    """One object of a known kind, as one document gives it."""

    id: str
    identity: ObjectIdentity
    value: T
    """The model value. After a `decode_error` it is a best effort, or None."""
    decode_error: str | None
    """Why it could not be decoded strictly."""
    needs_validation: bool
    """No API server has accepted it in this form."""
    document: Document | None
    """None where it will not be needed again, since a YAML dump's documents are large."""
    replaces: "AppliedObject[T] | None" = None

    def versions(self) -> "Iterator[AppliedObject[T]]":
        """This one, and then those that it replaces, the latest first."""
        entry: AppliedObject[T] | None = self
        while entry:
            yield entry
            entry = entry.replaces

    def running_version(self) -> "AppliedObject[T] | None":
        """Of the versions that it replaces, the last from a server, or else the first."""
        earlier = self.replaces
        while earlier and earlier.replaces and not earlier.identity.from_server:
            earlier = earlier.replaces
        return earlier


class _Decoded(NamedTuple):
    identity: ObjectIdentity
    value: object
    error: str | None
    is_skipped_hook: bool
    waivers: tuple[Waiver, ...]


DecodedDumps = MutableMapping[Document, _Decoded]
"""What dumped objects decode to, for a caller that loads the same documents again."""


@dataclass
class DecodedObjects:
    """The objects of known kinds, in the order of the input, not yet validated."""

    namespace: str
    dumps: DecodedDumps | None = None
    read: list[AppliedObject[Any]] = field(default_factory=list)
    hooks: list[AppliedObject[Any]] = field(default_factory=list)
    """Helm hooks that an install or an upgrade does not create."""
    waivers: dict[str, tuple[Waiver, ...]] = field(default_factory=dict)
    """By the object that is annotated, as it was last written."""
    _ids: set[str] = field(default_factory=set)
    _generated_names: int = 0

    def add(self, document: Document, kind: ResourceKind) -> None:
        decoded = self.dumps.get(document) if self.dumps else None
        if decoded is None:
            decoded = self._decode(document, kind)
            if self.dumps is not None and document.from_server:
                self.dumps[document] = decoded
        identity, value, decode_error, skipped_hook, waivers = decoded
        id = object_id(kind.name, identity.namespace, identity.name or "(unnamed)")
        # A dumped object that replaces another was most likely saved in order to be edited.
        needs_validation = not document.from_server or decode_error is not None or id in self._ids
        self._ids.add(id)
        kept = (
            document
            if needs_validation or _may_be_a_workload(value) or _has_cni_settings(value)
            else None
        )
        entry = AppliedObject(id, identity, value, decode_error, needs_validation, kept)
        (self.hooks if skipped_hook else self.read).append(entry)
        self.waivers.pop(id, None)
        if waivers:
            self.waivers[id] = waivers

    def _decode(self, document: Document, kind: ResourceKind) -> _Decoded:
        if not document.from_server:
            refuse_workload_placeholders(document)
        decode_error = None
        try:
            schema = decode(document, kind.schema)
            identity = self._identify(document, kind, schema.metadata)
            value = kind.read(schema, identity)
        except (msgspec.ValidationError, ValueError) as error:
            decode_error = str(error)
            schema = decode_leniently(document, kind.schema)
            identity = self._identify(document, kind, schema.metadata)
            value = _read_if_possible(kind, schema, identity)
        if not identity.name:
            decode_error = decode_error or "it has no metadata.name"
        skipped_hook = not document.from_server and _is_skipped_hook(schema.metadata)
        waivers = () if skipped_hook else tuple(_annotated_waivers(document, schema, identity))
        return _Decoded(identity, value, decode_error, skipped_hook, waivers)

    def _identify(
        self, document: Document, kind: ResourceKind, metadata: ObjectMetaSchema
    ) -> ObjectIdentity:
        name = metadata.name
        if not name and metadata.generate_name:
            self._generated_names += 1
            name = f"{metadata.generate_name}{self._generated_names:05}"
        namespace = (metadata.namespace or self.namespace) if kind.namespaced else ""
        return ObjectIdentity(
            kind.name, document.api_version, namespace, name, document.source, document.from_server
        )


def _read_if_possible(kind: ResourceKind, schema: ObjectSchema, identity: ObjectIdentity) -> object:
    try:
        return kind.read(schema, identity)
    except ValueError:
        return None


def _may_be_a_workload(value: object) -> bool:
    if isinstance(value, PodObject):
        return value.owner is None or value.pod.node is None
    return isinstance(value, WorkloadObject)


def is_aws_node(value: object) -> bool:
    """The VPC CNI's DaemonSet, or one of its pods."""
    if isinstance(value, PodObject):
        return value.pod.template.labels.get("k8s-app") == "aws-node" or (
            value.owner is not None and value.owner.workload == AWS_NODE
        )
    if not isinstance(value, WorkloadObject) or value.workload.kind != "DaemonSet":
        return False
    workload = value.workload
    return "aws-node" in (workload.name, *(each.name for each in workload.template.containers))


def _has_cni_settings(value: object) -> bool:
    """Whether it may hold aws-node's variables, or the annotation that names an ENIConfig."""
    if isinstance(value, NodeObject):
        return (value.node.provider_id or "aws:").startswith("aws:")
    return is_aws_node(value)


def _is_skipped_hook(metadata: ObjectMetaSchema) -> bool:
    events = metadata.annotations.helm_hook
    return bool(events) and all(
        event.strip().startswith(_HOOKS_OUTSIDE_AN_INSTALL) for event in events.split(",")
    )


def _annotated_waivers(
    document: Document, schema: ObjectSchema, of: ObjectIdentity
) -> Iterator[Waiver]:
    """Waivers on a Namespace cover all that is in it, and on a pod template its workload."""
    if of.kind in _CONTROLLED_KINDS and any(
        each.controller for each in schema.metadata.owner_references
    ):
        return
    for path in ((), *_TEMPLATE_PATHS):
        if text := _annotation_at(schema, path):
            name = glob.escape(of.name)
            object = object_id(of.kind, of.namespace, name)
            source = document.locate((*path, *_WAIVE_ANNOTATION))
            for code, reason in _parse_waivers(text):
                scope = f"*/{name}/*" if of.kind == "Namespace" else object
                yield Waiver(code, scope, reason, source.file, source.line, annotation=True)


def _annotation_at(schema: object, path: tuple[str, ...]) -> str:
    for key in (*path, "metadata", "annotations"):
        schema = getattr(schema, _ATTRIBUTE_NAMES.get(key, key), None)
    if isinstance(schema, Mapping):
        return str(schema.get(_WAIVE_ANNOTATION[-1], ""))
    return schema.waive if isinstance(schema, AnnotationsSchema) else ""


def _parse_waivers(text: str) -> Iterator[tuple[str, str | None]]:
    """Each line is `CODE, CODE: reason`, and the reason may be left out."""
    for line in text.splitlines():
        codes, _, reason = line.partition(":")
        for code in filter(None, map(str.strip, re.split("[,;]", codes))):
            for word in code.split() if _are_codes(code.split()) else [code]:
                yield word, reason.strip() or None


def _are_codes(words: list[str]) -> bool:
    """Prose is kept whole, so that it is reported once, and so that no word of it waives."""
    return all(word in CODES for word in words)
