"""Input to a Cluster."""

import os
from collections.abc import Sequence
from typing import BinaryIO

from bayplan.api.arguments import as_list
from bayplan.inputs.load import load_cluster, load_flags, with_max_pods
from bayplan.inputs.sources.flags import calculator_group
from bayplan.inputs.sources.reader import Flags
from bayplan.model.cluster import Cluster
from bayplan.model.errors import BayplanError, UsageError
from bayplan.model.source import Input, InputText
from bayplan.model.version import DEFAULT_VERSION


def load(
    paths: Input | Sequence[Input],
    *,
    namespace: str = "default",
    nodes: str | Sequence[str] = (),
    cni: str | Sequence[str] = (),
    subnets: str | Sequence[str] = (),
    scale: str | Sequence[str] = (),
    set_group: str | Sequence[str] = (),
    render: bool = False,
    values: str | Sequence[str] = (),
    fetch: bool = False,
    destination: str | Sequence[str] = (),
    prior_state: bool = False,
    max_pods: int | None = None,
    kubernetes_version: str | None = None,
    stdin: BinaryIO | None = None,
) -> Cluster:
    """Reads files, folders and `-` in order, as `kubectl apply` would.

    `namespace` is for objects that state none. `nodes`, `cni`, `subnets`, `scale` and `set_group`
    are written as the options of those names, and `max_pods` sets kubelet's limit on planned nodes.
    With `prior_state`, a Terraform plan stands for what exists before it is applied.

    `render` runs helm and kustomize where a path needs them, and follows Argo CD and Flux. With it,
    `values` are files for a chart, `fetch` allows downloads, and `destination` chooses a cluster.

    Raises InputError for what cannot be read, and UsageError for a malformed argument. An object
    that the API server would reject becomes a finding instead.
    """
    cluster = load_cluster(
        as_rendered(paths, render, values, fetch, destination, namespace, kubernetes_version),
        namespace=namespace,
        nodes=as_list(nodes),
        cni=as_list(cni),
        subnets=as_list(subnets),
        scale=as_list(scale),
        set_group=as_list(set_group),
        prior_state=prior_state,
        kubernetes_version=kubernetes_version,
        stdin=stdin,
    )
    return cluster if max_pods is None else with_max_pods(cluster, max_pods)


def instances(
    instance_type: str,
    *,
    count: int = 1,
    zones: int | Sequence[str] | None = None,
    max_pods: int | None = None,
    cni: str | Sequence[str] = (),
    subnets: str | Sequence[str] = (),
) -> Cluster:
    """A cluster of nothing but EC2 instances of one type, for `ips` as a calculator."""
    flags = Flags(cni=as_list(cni), subnets=as_list(subnets))
    group = calculator_group(instance_type, count, zones, max_pods, flags)
    return load_flags(flags._replace(groups=(group,)))


def as_inputs(paths: Input | Sequence[Input]) -> Sequence[Input]:
    return [paths] if isinstance(paths, str | os.PathLike | InputText) else paths


def as_rendered(
    paths: Input | Sequence[Input],
    render: bool,
    values: str | Sequence[str],
    fetch: bool,
    destination: str | Sequence[str],
    namespace: str,
    kubernetes_version: str | None,
) -> Sequence[Input]:
    if not render:
        for name, is_set in {"values": values, "fetch": fetch, "destination": destination}.items():
            if is_set:
                raise UsageError(f"--{name} goes with --render")
        return as_inputs(paths)
    from bayplan.rendering.selection import rendered_inputs

    def version_of(inputs: list[Input]) -> str:
        try:
            return kubernetes_version or str(load_cluster(inputs).version)
        except BayplanError:  # The full load reports it, if it is more than a lack of objects.
            return str(DEFAULT_VERSION)

    return rendered_inputs(
        as_inputs(paths),
        values=list(map(os.fspath, as_list(values))),
        fetch=fetch,
        destinations=as_list(destination),
        namespace=namespace,
        version_of=version_of,
    )
