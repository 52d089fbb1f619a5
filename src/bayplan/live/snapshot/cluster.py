"""Lists what bayplan needs from a cluster, using only GET requests, and writes it as a `List`."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

import msgspec
import yaml

from bayplan.documents import dig
from bayplan.inputs.eks.autoscalers import IF_UNLISTED, UNLISTED
from bayplan.inputs.eks.vpc_cni import CLUSTER_NAME, ENI_CONFIG_ANNOTATION
from bayplan.inputs.kubernetes.apply.snapshots import SnapshotHeader, UnlistedResource
from bayplan.live.client import (
    ApiError,
    ApiObject,
    ForbiddenError,
    KubeClient,
    NotFoundError,
    UnauthorizedError,
)
from bayplan.live.snapshot import kinds as snapshot_kinds
from bayplan.live.snapshot.aws_records import describe_cluster
from bayplan.live.snapshot.kinds import SERVICE_ACCOUNTS, ListedKind
from bayplan.model.source import InputText
from bayplan.questions.context import Progress

NAME = "<live>"
Item = ApiObject | msgspec.Raw

SnapshotFormat = Literal["json", "yaml"]

_ESSENTIAL = ("Pod", "Node")
_NEEDS_A_ROLE = (
    "Nothing can be planned without the pods and nodes of the whole cluster. "
    "bayplan's deploy/snapshot/rbac.yaml is a read-only ClusterRole for all that it lists."
)

# Kubernetes reads more words as numbers and booleans than PyYAML's writer knows of.
_BARE = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z][A-Za-z0-9_./-]*")
_UNFOLDED = 2**30


@dataclass
class Snapshot:
    header: SnapshotHeader
    items: list[Item]

    def text(self, format: SnapshotFormat = "json") -> InputText:
        return InputText(NAME, _serialize(self.header, self.items, format))


def read_cluster(
    client: KubeClient, *, aws: bool = False, progress: Progress | None = None
) -> Snapshot:
    """Raises ClusterError if pods or nodes cannot be listed. Any other kind is marked unlisted."""
    progress = progress or (lambda *_: None)
    taken_at = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    version = _server_version(client)
    lister = _Lister(client, _served_versions(client))
    kinds = snapshot_kinds.listed_kinds()
    for done, kind in enumerate(sorted(kinds, key=_listing_order)):
        progress(f"listing {kind.resource}", done, len(kinds))
        lister.add(kind)
    items = [item for kind in kinds for item in lister.items.get(kind.kind, ())]
    if lister.denied and lister.items.get("NodePool"):
        items.append({**UNLISTED, "resources": lister.denied})
    if aws:
        tags = snapshot_kinds.discovery_tags(lister.decoded("Deployment"))
        tags |= snapshot_kinds.subnet_tags(
            lister.decoded("EC2NodeClass") + lister.decoded("NodeClass")
        )
        names = lister.cni_variable(CLUSTER_NAME)
        described = describe_cluster(lister.decoded("Node"), names, tags, progress)
        items += described.replies
        lister.unlisted += described.unlisted
    header = SnapshotHeader(
        context=client.context,
        taken_at=taken_at,
        server_version=version,
        unlisted=tuple(lister.unlisted),
    )
    return Snapshot(header, items)


def _listing_order(kind: ListedKind) -> int:
    """Pods go first, so that a node or an owner that is made meanwhile is there for its pods.

    Nodes wait for DaemonSets, since aws-node may name an annotation of theirs.
    """
    first = ("Pod", "DaemonSet", "Node")
    return first.index(kind.kind) if kind.kind in first else len(first)


def _server_version(client: KubeClient) -> str:
    """Empty if `/version` is forbidden. The nodes' versions are then used."""
    return str(_if_allowed(client, "/version").get("gitVersion") or "")


def _served_versions(client: KubeClient) -> set[str] | None:
    """The API versions that the server has, or None if discovery is forbidden."""
    groups = _if_allowed(client, "/apis").get("groups") or ()
    versions = (each for group in groups for each in dig(group, "versions") or ())
    served = {str(dig(each, "groupVersion")) for each in versions}
    return served | {"v1"} if served else None


def _if_allowed(client: KubeClient, path: str) -> ApiObject:
    try:
        return client.get(path)
    except (ForbiddenError, NotFoundError):
        return {}


@dataclass
class _Lister:
    client: KubeClient
    served: set[str] | None
    items: dict[str, list[Item]] = field(default_factory=dict)
    """By kind."""
    unlisted: list[UnlistedResource] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    """Forbidden resources whose lack leaves the snapshot complete."""

    def cni_variable(self, name: str) -> set[str]:
        return snapshot_kinds.cni_variable(self.decoded("DaemonSet") + self.decoded("Pod"), name)

    def decoded(self, kind: str) -> list[ApiObject]:
        return [item for item in self.items.get(kind, ()) if isinstance(item, dict)]

    def add(self, kind: ListedKind) -> None:
        if kind is SERVICE_ACCOUNTS and not self.items.get("SecurityGroupPolicy"):
            return
        try:
            self.items[kind.kind] = self._list(kind)
        except UnauthorizedError:
            raise
        except ApiError as error:
            if kind.kind in _ESSENTIAL:
                if isinstance(error, ForbiddenError):
                    error.args = (f"{error}\n{_NEEDS_A_ROLE}",)
                raise
            if isinstance(error, ForbiddenError) and kind.resource in IF_UNLISTED:
                self.denied.append(kind.resource)
            elif isinstance(error, ForbiddenError):
                self.unlisted.append(UnlistedResource(kind.resource, error.permission))
            else:
                cause = f"the API server answered {error.status}: {error.reply.get('message')}"
                self.unlisted.append(UnlistedResource(kind.resource, cause=cause))

    def _list(self, kind: ListedKind) -> list[Item]:
        trim = kind.trim
        if kind.kind == "Node":
            trim = snapshot_kinds.nodes_keeping(self.cni_variable(ENI_CONFIG_ANNOTATION))
        for version in self._versions(kind):
            try:
                convert = partial(_kept, trim, {"apiVersion": version, "kind": kind.kind})
                return self.client.list(f"{_root(version)}/{kind.plural}", convert=convert).items
            except NotFoundError:
                if kind.kind in _ESSENTIAL:
                    raise
            except ForbiddenError:
                # RBAC refuses a kind before the server notices that there is no such kind.
                if self._has(version, kind):
                    raise
        return []

    def _versions(self, kind: ListedKind) -> Iterator[str]:
        """The API versions to try. A kind served only in an unknown one is marked unlisted."""
        if self.served is None:
            yield from kind.api_versions
            return
        yield from (version for version in kind.api_versions if version in self.served)
        of_group = {each for each in self.served if each.rpartition("/")[0] == kind.group}
        for version in sorted(of_group.difference(kind.api_versions)):
            if self._has(version, kind):
                cause = f"the server has them as {version}, which this release cannot read."
                self.unlisted.append(UnlistedResource(kind.resource, cause=cause))
                return

    def _has(self, version: str, kind: ListedKind) -> bool:
        try:
            resources = self.client.get(_root(version)).get("resources") or ()
        except NotFoundError:
            # Where discovery does not answer at all, nothing shows the kind to be absent.
            return self.served is None
        except ForbiddenError:
            return True
        return any(each.get("name") == kind.plural for each in resources)


def _kept(trim: Callable[[ApiObject], ApiObject], of_type: ApiObject, item: ApiObject) -> Item:
    """Trims an item, and encodes it at once to save memory unless it will be read again."""
    kept = trim(item) | of_type
    is_read_again = kept["kind"] == "Node" or snapshot_kinds.has_settings(kept)
    return kept if is_read_again else msgspec.Raw(msgspec.json.encode(kept))


def _root(version: str) -> str:
    return f"/apis/{version}" if "/" in version else f"/api/{version}"


def _serialize(header: SnapshotHeader, items: Iterable[object], format: SnapshotFormat) -> bytes:
    everything = [msgspec.to_builtins(header), *items]
    if format == "yaml":
        return b"apiVersion: v1\nkind: List\nitems:\n" + b"".join(_as_yaml(everything))
    # With one item on a line, a finding's line number is all that `sed -n` needs.
    parts: list[Any] = [b'{"apiVersion":"v1","kind":"List","items":[\n']
    for item in everything:
        parts += (item if isinstance(item, msgspec.Raw) else msgspec.json.encode(item), b",\n")
    parts[-1] = b"\n]}\n"
    return b"".join(parts)


def _as_yaml(items: Iterable[object]) -> Iterable[bytes]:
    class Dumper(yaml.CSafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    def text(dumper: Dumper, value: str) -> yaml.Node:
        style = None if _BARE.fullmatch(value) else '"'
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, style)

    Dumper.add_representer(str, text)
    for item in items:
        plain = msgspec.json.decode(item) if isinstance(item, msgspec.Raw) else item
        yield yaml.dump([plain], Dumper=Dumper, sort_keys=False, width=_UNFOLDED).encode()
