"""The Kubernetes objects of the input, applied in order as an API server would apply them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from bayplan.documents import Document, refuse_placeholders
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.kubernetes.apply.applying import AppliedObjects, apply_in_order
from bayplan.inputs.kubernetes.apply.decoding import DecodedDumps, DecodedObjects
from bayplan.inputs.kubernetes.apply.kind_typos import find_kind_typo
from bayplan.inputs.kubernetes.apply.other_kinds import OtherKinds
from bayplan.inputs.kubernetes.apply.partial_input import with_inferred_objects
from bayplan.inputs.kubernetes.apply.snapshots import (
    SnapshotHeader,
    is_header,
    read_header,
    unlisted_findings,
)
from bayplan.inputs.kubernetes.apply.template_changes import written_template
from bayplan.inputs.kubernetes.apply.workloads import merge_workloads
from bayplan.inputs.kubernetes.objects.kinds import kind_of
from bayplan.inputs.kubernetes.objects.nodes import CsiNode, NodeObject
from bayplan.inputs.kubernetes.objects.pods import PodObject
from bayplan.inputs.kubernetes.objects.policies import NamespaceObject
from bayplan.inputs.kubernetes.objects.storage import CsiDriver
from bayplan.inputs.kubernetes.objects.workloads import WorkloadObject
from bayplan.inputs.kubernetes.scheduler_config import read_profiles
from bayplan.model.cluster import Cluster
from bayplan.model.frozen import FrozenDict
from bayplan.model.nodes import Node
from bayplan.model.policies import LimitRange, PriorityClass, ResourceQuota, RuntimeClass
from bayplan.model.routing import EndpointSlice
from bayplan.model.source import Source
from bayplan.model.storage import (
    Attachment,
    Claim,
    EbsOptions,
    Storage,
    StorageCapacity,
    StorageClass,
    Volume,
)
from bayplan.model.version import DEFAULT_VERSION, KubernetesVersion
from bayplan.model.workloads import HorizontalPodAutoscaler, PodDisruptionBudget, Service

_EBS_OPTION = re.compile(
    r'"--(volume-attach-limit|reserved-volume-attachments)(?:=|", ")(\d{1,9})"'
)
"""As one argument or two, in a pod's spec that has been written as JSON."""


class AppliedCluster(NamedTuple):
    cluster: Cluster
    """With the dumped nodes only."""
    applied: AppliedObjects
    namespace: str
    other_documents: Sequence[Document]
    """Objects of kinds that the model has no type for."""


class KubernetesObjects:
    """Collects documents, which can be applied only once the cluster's version is known."""

    def __init__(
        self, namespace: str, diagnostics: Diagnostics, dumps: DecodedDumps | None = None
    ) -> None:
        self._diagnostics = diagnostics
        self._entries = DecodedObjects(namespace, dumps)
        self._other_kinds = OtherKinds(namespace, diagnostics)
        self._other_documents: list[Document] = []
        self._scheduler_configs: list[Document] = []
        self._headers: list[SnapshotHeader] = []
        self.skipped: list[Source] = []
        """Documents that are not Kubernetes objects."""

    def add(self, document: Document) -> bool:
        """False for a document of a kind that is not applied."""
        if kind := kind_of(document.api_version, document.kind):
            self._entries.add(document, kind)
        elif is_header(document):
            header = read_header(document)
            self._diagnostics.add(*unlisted_findings(header, document.source))
            self._headers.append(header)
        elif document.kind == "KubeSchedulerConfiguration":
            self._scheduler_configs.append(document)
        else:
            return False
        return True

    def add_other(self, document: Document) -> None:
        """For a document that no source takes either."""
        if finding := find_kind_typo(document, self._entries.namespace):
            refuse_placeholders(document, ("apiVersion",), ("kind",))
            self._diagnostics.add(finding)
        elif document.kind and document.api_version:
            refuse_placeholders(document, ("kind",))
            self._other_kinds.add(document)
            self._other_documents.append(document)
        else:
            self.skipped.append(document.source)

    def version(self) -> KubernetesVersion | None:
        """That of a snapshot's server, or else of the dumped nodes."""
        if of_servers := list(_parsed(each.server_version for each in self._headers)):
            return of_servers[-1]
        values = (entry.value for entry in self._entries.read)
        reported = {each.kubelet_version for each in values if isinstance(each, NodeObject)}
        # No kubelet may be newer than the control plane, so the newest is the best guide to it.
        return max(_parsed(sorted(reported)), key=lambda v: (v.minor, v.patch or 0), default=None)

    def apply(self, version: KubernetesVersion | None) -> AppliedCluster:
        applied = apply_in_order(self._entries.read, version, self._diagnostics)
        self._report_assumptions(version)
        self._other_kinds.report(applied.values(WorkloadObject), applied.values(PodObject))
        given = self._with_profiles(self._cluster(applied, version))
        cluster = with_inferred_objects(given, self._entries.read, self._diagnostics)
        return AppliedCluster(cluster, applied, self._entries.namespace, self._other_documents)

    def _cluster(self, applied: AppliedObjects, version: KubernetesVersion | None) -> Cluster:
        workloads = merge_workloads(applied, self._diagnostics)
        return Cluster(
            version=version or DEFAULT_VERSION,
            version_known=version is not None,
            eks=_shows_eks(applied.values(NodeObject)),
            nodes=tuple(_nodes(applied)),
            workloads=workloads.planned,
            unplanned_workloads=workloads.invalid,
            pods=workloads.pods,
            services=applied.values(Service),
            endpoint_slices=applied.values(EndpointSlice),
            autoscalers=applied.values(HorizontalPodAutoscaler),
            disruption_budgets=applied.values(PodDisruptionBudget),
            namespaces=tuple(each.namespace for each in applied.values(NamespaceObject)),
            priority_classes=applied.values(PriorityClass),
            runtime_classes=applied.values(RuntimeClass),
            limit_ranges=applied.values(LimitRange),
            quotas=applied.values(ResourceQuota),
            storage=_storage(applied),
            manifests=FrozenDict(_manifests(applied)),
            snapshot_time=max(filter(None, (each.time for each in self._headers)), default=None),
            waivers=tuple(each for found in self._entries.waivers.values() for each in found),
        )

    def _with_profiles(self, cluster: Cluster) -> Cluster:
        for document in self._scheduler_configs:
            profiles, findings = read_profiles(document)
            self._diagnostics.add(*findings)
            cluster = replace(cluster, profiles=tuple(profiles) or cluster.profiles)
        return cluster

    def _report_assumptions(self, version: KubernetesVersion | None) -> None:
        assume = self._diagnostics.assume
        if version is None:
            assume(
                f"The input gives no Kubernetes version, so {DEFAULT_VERSION} is assumed. "
                "--kubernetes-version sets another."
            )
        first_by_file = {source.file: source for source in reversed(self.skipped)}
        places = map(str, reversed(first_by_file.values()))
        assume("Documents that are not Kubernetes objects were skipped: {}.", *places)
        hooks = (
            e.id for e in self._entries.hooks if isinstance(e.value, WorkloadObject | PodObject)
        )
        assume("Helm's test, delete and rollback hooks are not planned: {}.", *hooks)


def _nodes(applied: AppliedObjects) -> Iterator[Node]:
    csi_nodes = {each.name: each for each in applied.values(CsiNode)}
    for each in applied.values(NodeObject):
        if csi := csi_nodes.get(each.node.name):
            yield replace(each.node, attach_limits=csi.attach_limits, csi_drivers=csi.drivers)
        else:
            yield each.node


def _manifests(applied: AppliedObjects) -> Iterator[tuple[str, str]]:
    for id, entry in applied.in_force.items():
        if not entry.identity.from_server:
            template = written_template(entry) if isinstance(entry.value, WorkloadObject) else None
            yield id, msgspec.json.encode(template, order="sorted").decode() if template else ""
    yield from (
        (id, "") for id, entry in applied.rejected.items() if not entry.identity.from_server
    )


def _storage(applied: AppliedObjects) -> Storage:
    drivers = applied.values(CsiDriver)
    return Storage(
        classes=applied.values(StorageClass),
        volumes=applied.values(Volume),
        claims=applied.values(Claim),
        attachments=applied.values(Attachment),
        capacities=applied.values(StorageCapacity),
        drivers_with_capacity=frozenset(each.name for each in drivers if each.reports_capacity),
        ebs_options=FrozenDict(_ebs_options(applied)),
    )


def _ebs_options(applied: AppliedObjects) -> Iterator[tuple[str, EbsOptions]]:
    for entry in applied.entries(WorkloadObject):
        spec = written_template(entry).get("spec") if entry.identity.kind == "DaemonSet" else None
        given = {name: int(count) for name, count in _EBS_OPTION.findall(json.dumps(spec))}
        if given:
            reserved = given.get("reserved-volume-attachments", EbsOptions().reserved)
            yield entry.id, EbsOptions(given.get("volume-attach-limit"), reserved)


def _parsed(texts: Iterable[str]) -> Iterator[KubernetesVersion]:
    for text in texts:
        try:
            yield KubernetesVersion.parse(text)
        except ValueError:
            continue


def _shows_eks(nodes: Iterable[NodeObject]) -> bool:
    return any(
        "-eks-" in each.kubelet_version
        or any(
            key.startswith(("eks.amazonaws.com/", "alpha.eksctl.io/")) for key in each.node.labels
        )
        for each in nodes
    )
