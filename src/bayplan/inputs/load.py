"""Files, folders and pipes to a Cluster."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

from msgspec.structs import replace

from bayplan.inputs.documents import ReadingNotes, read_paths
from bayplan.inputs.merge.assembly import assemble
from bayplan.inputs.merge.sorting import sort_documents
from bayplan.inputs.merge.versions import version_option
from bayplan.model.cluster import Cluster
from bayplan.model.errors import InputError
from bayplan.model.spelling import listed


def load_cluster(
    paths: Sequence[str | os.PathLike[str]],
    *,
    namespace: str = "default",
    nodes: Sequence[str] = (),
    kubernetes_version: str | None = None,
    stdin: BinaryIO | None = None,
) -> Cluster:
    """Applies `paths` in order, as `kubectl apply` would; `-` stands for `stdin`.

    `namespace` is for objects that state none, and each of `nodes` is a `--nodes` option.
    Raises InputError for what cannot be read, and UsageError for a malformed option. An object
    that the API server would reject is one of the cluster's findings instead.
    """
    version = version_option(kubernetes_version)
    namespace = namespace or "default"
    notes = ReadingNotes(default_namespace=namespace)
    with _collector_paused():
        piles = sort_documents(read_paths(paths, notes, stdin), namespace)
        if not piles.has_objects and not nodes:
            raise _nothing_to_plan(paths)
        cluster = assemble(piles, nodes, version)
    return replace(
        cluster,
        findings=tuple(dict.fromkeys((*notes.findings, *cluster.findings))),
        assumptions=tuple(dict.fromkeys((*notes.assumptions, *cluster.assumptions))),
    )


def _nothing_to_plan(paths: Sequence[str | os.PathLike[str]]) -> InputError:
    names = ["standard input" if path == "-" else os.fspath(path) for path in paths]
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
            gc.enable()
