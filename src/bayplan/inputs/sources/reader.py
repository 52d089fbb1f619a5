"""What a source provides, and what it is given."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bayplan.documents import Document
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.objects import AppliedCluster
from bayplan.inputs.specs import InfrastructureSpec, NodeGroupSpec, SourceKind
from bayplan.model.version import KubernetesVersion


class Flags(NamedTuple):
    """The text of each `--nodes`, `--cni`, `--subnet` and `--set-group` option."""

    nodes: Sequence[str] = ()
    cni: Sequence[str] = ()
    subnets: Sequence[str] = ()
    groups: Sequence[NodeGroupSpec] = ()
    """Like those of `nodes`, but already read."""
    set_group: Sequence[str] = ()
    prior_state: bool = False
    """A Terraform plan stands for what exists before it is applied."""
    cluster: str | None = None
    """A Config's `metadata.name`, which chooses among the clusters of a Terraform plan."""


class SourceContext(NamedTuple):
    objects: AppliedCluster
    flags: Flags
    version: KubernetesVersion | None
    """The cluster's. None unless some source states one."""
    diagnostics: Diagnostics


class SourceReader(NamedTuple):
    kind: SourceKind
    read: Callable[[Sequence[Document], SourceContext], InfrastructureSpec]
    """Called once, with all the documents that it takes."""
    takes: Callable[[Document], bool] = lambda _: False
    version: Callable[[Sequence[Document]], KubernetesVersion | None] = lambda _: None
    """Separate from `read`, since objects cannot be applied until the version is known."""
    always: bool = False
    """Whether to call `read` even if it has taken no document."""
    unpack: Callable[[Sequence[Document], Flags, Diagnostics], Sequence[Document]] | None = None
    """Replaces the documents that it takes with those inside them, which are handed out afresh."""
