"""Files, folders, pipes and flags to a Cluster.

The steps: read the documents, apply the Kubernetes objects, let each source describe the
infrastructure, merge those descriptions, and build the nodes.
"""

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO

from msgspec.structs import replace

from bayplan.documents import Document, ReadingNotes, read_paths
from bayplan.documents.diagnostics import Diagnostics
from bayplan.documents.document import Parser
from bayplan.documents.reader import name_of
from bayplan.inputs import sources
from bayplan.inputs.infrastructure.build import build
from bayplan.inputs.infrastructure.merge import merge, merge_versions
from bayplan.inputs.kubernetes.apply.decoding import DecodedDumps
from bayplan.inputs.kubernetes.apply.partial_input import with_assumed_storage, without_orphan_pods
from bayplan.inputs.kubernetes.validation.syntax import dns_label_problem
from bayplan.inputs.objects import KubernetesObjects
from bayplan.inputs.sources.config import cluster_name
from bayplan.inputs.sources.reader import Flags, SourceContext, SourceReader
from bayplan.inputs.what_if import with_max_pods, with_scale, with_set_groups
from bayplan.model.cluster import Cluster
from bayplan.model.errors import InputError, UsageError
from bayplan.model.findings import NOT_MODELLED
from bayplan.model.frozen import EMPTY
from bayplan.model.source import Input
from bayplan.model.version import KubernetesVersion
from bayplan.model.wording import listed

__all__ = ["load_cluster", "load_flags", "with_max_pods"]

_Taken = dict[SourceReader, list[Document]]


def load_cluster(
    paths: Sequence[Input],
    *,
    namespace: str = "default",
    nodes: Sequence[str] = (),
    cni: Sequence[str] = (),
    subnets: Sequence[str] = (),
    scale: Sequence[str] = (),
    set_group: Sequence[str] = (),
    prior_state: bool = False,
    kubernetes_version: str | None = None,
    stdin: BinaryIO | None = None,
    edited: Mapping[str, bytes] = EMPTY,
    parse: Parser | None = None,
    dumps: DecodedDumps | None = None,
) -> Cluster:
    """Applies `paths` in order, as `kubectl apply` would; `-` stands for `stdin`.

    `edited` stands in for the files that it names. `parse` and `dumps` save work in loading the
    same input again. The other arguments, and the errors, are those of `bayplan.load`.
    """
    version = _version_option(kubernetes_version)
    namespace = namespace or "default"
    if dns_label_problem(namespace):
        raise UsageError(f"-n {namespace}: a namespace is up to 63 of a-z, 0-9 and inner hyphens")
    notes = ReadingNotes(default_namespace=namespace, parse=parse)
    diagnostics = Diagnostics()
    with _collector_paused():
        objects = KubernetesObjects(namespace, diagnostics, dumps)
        taken: _Taken = {}
        count = _distribute(read_paths(paths, notes, stdin, edited), objects, taken)
        left_out = any(each.code == NOT_MODELLED for each in notes.findings)
        if count == len(objects.skipped) and not (nodes or left_out):
            raise _nothing_to_plan(paths)
        flags = Flags(nodes, cni, subnets, set_group=set_group, prior_state=prior_state)
        cluster = _load(objects, taken, flags, version, diagnostics)
    cluster = with_scale(cluster, scale, namespace, diagnostics)
    return replace(
        cluster,
        waivers=tuple(dict.fromkeys(cluster.waivers)),
        findings=tuple(dict.fromkeys((*notes.findings, *diagnostics.findings()))),
        assumptions=tuple(dict.fromkeys((*notes.assumptions, *diagnostics.assumptions()))),
    )


def load_flags(flags: Flags) -> Cluster:
    """A cluster of only the nodes that `flags` give, for `ips` as a calculator."""
    diagnostics = Diagnostics()
    cluster = _load(KubernetesObjects("default", diagnostics), {}, flags, None, diagnostics)
    # What was assumed of memory and versions has no bearing on addresses.
    return replace(cluster, findings=diagnostics.findings())


def _distribute(documents: Iterable[Document], objects: KubernetesObjects, taken: _Taken) -> int:
    """Hands out the documents, and counts them."""
    count = 0
    for document in documents:
        count += 1
        try:
            if objects.add(document):
                continue
            if reader := next((each for each in sources.SOURCES if each.takes(document)), None):
                taken.setdefault(reader, []).append(document)
            else:
                objects.add_other(document)
        except RecursionError as error:
            raise InputError("values are nested too deeply", document.source) from error
    return count


def _load(
    objects: KubernetesObjects,
    taken: _Taken,
    flags: Flags,
    version: KubernetesVersion | None,
    diagnostics: Diagnostics,
) -> Cluster:
    for reader in list(taken):
        if reader.unpack:
            named = flags._replace(cluster=cluster_name(chain(*taken.values())))
            _distribute(reader.unpack(taken.pop(reader), named, diagnostics), objects, taken)
    # The version comes first, since it decides what the API server accepts.
    stated = merge_versions((each.kind, each.version(found)) for each, found in taken.items())
    applied = objects.apply(version or stated or objects.version())
    context = SourceContext(applied, flags, stated and applied.cluster.version, diagnostics)
    specs = [
        (reader.kind, reader.read(taken.get(reader, ()), context))
        for reader in sources.SOURCES
        if reader in taken or reader.always
    ]
    merged = with_set_groups(applied.cluster, merge(specs, diagnostics), diagnostics)
    cluster = build(*merged, diagnostics)
    return with_assumed_storage(without_orphan_pods(cluster, diagnostics), diagnostics)


def _version_option(text: str | None) -> KubernetesVersion | None:
    try:
        return None if text is None else KubernetesVersion.parse(text)
    except ValueError as error:
        raise UsageError(f"--kubernetes-version: {error}") from error


def _nothing_to_plan(paths: Sequence[Input]) -> InputError:
    names = ["standard input" if path == "-" else name_of(path) for path in paths]
    return InputError(
        f"there is no Kubernetes object in {listed(names) or 'the input'}",
        hint="Give manifests, the output of `kubectl get -o yaml` or `-o json`, or an eksctl "
        "ClusterConfig.",
    )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes millions of objects and no garbage, so collecting would only slow it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if not gc.get_freeze_count():
                # Moves them to the oldest generation, past the young collections that are due.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
