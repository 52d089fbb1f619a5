"""A change to an object that has no file of the user's to change."""

from typing import Literal

from bayplan.model.frozen import Value
from bayplan.model.source import NOWHERE, Source

PatchType = Literal["merge", "strategic", "json"]
"""As `kubectl patch --type` names them."""


class Patch(Value, frozen=True):
    object: str
    """Its id."""
    kind: str
    name: str
    namespace: str | None
    type: PatchType
    patch: str
    """JSON, on one line."""
    command: str | None
    """A `kubectl patch` line, quoted for a POSIX shell. None for what kubectl cannot address,
    such as an eksctl ClusterConfig."""
    kustomize: str | None
    """YAML: one item for `patches:` in a kustomization. None where `command` is, and for a
    change of status."""
    source: Source = NOWHERE
