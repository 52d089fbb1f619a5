"""Claims and volumes, with what the PersistentVolume controller and the provisioners do to them."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from bayplan.model import names
from bayplan.model.frozen import FrozenDict
from bayplan.model.nodes import Node
from bayplan.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from bayplan.model.storage import (
    EBS_DRIVER,
    NO_PROVISIONER,
    Claim,
    ClaimSpec,
    Storage,
    StorageClass,
    Volume,
)
from bayplan.simulation.state.journal import Journal
from bayplan.simulation.state.nodes import NodeTable
from bayplan.simulation.state.ports_and_volumes import AttachedVolume

MIGRATED_DRIVERS = {
    "kubernetes.io/aws-ebs": EBS_DRIVER,
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
}
_ZONAL_DRIVERS = frozenset(MIGRATED_DRIVERS.values()) | {"ebs.csi.eks.amazonaws.com"}
_NODE_LOCAL_WORDS = ("local", "hostpath", "lvm", "zfs")
_SHARED_WORDS = ("efs", "nfs", "fsx", "file", "smb", "ceph", "s3")


class Volumes:
    def __init__(self, storage: Storage, journal: Journal) -> None:
        self.storage = storage
        self._journal = journal
        self.classes = {storage_class.name: storage_class for storage_class in storage.classes}
        self.volumes = {volume.name: volume for volume in storage.volumes}
        self.claims = {(claim.namespace, claim.name): claim for claim in storage.claims}
        self._unbound_at_start = [volume for volume in storage.volumes if self._open(volume)]
        self._reserved: dict[tuple[str, str] | None, list[Volume]] = {}
        for volume in self._unbound_at_start:
            self._reserved.setdefault(volume.claim, []).append(volume)
        self._free_for: dict[ClaimSpec, list[str]] = {}
        defaults = [each.name for each in storage.classes if each.default]
        self._default_class = defaults[-1] if defaults else None

    def unbind(self, claims: Iterable[Claim]) -> None:
        """Frees claims that the simulation bound for their first pod, as if it had never come."""
        named = {(c.namespace, c.name) for c in self.storage.claims if c.spec.volume_name}
        for claim in claims:
            key, volume = (claim.namespace, claim.name), self.volume_of(claim)
            spec = replace(claim.spec, volume_name=None)
            waiting = replace(claim, spec=spec, phase=None, bind_completed=False)
            if volume is not None and key not in named and self.is_delayed(waiting):
                self._journal.put(self.claims, key, waiting)
                freed = replace(volume, claim=None, available=True)
                self._journal.put(self.volumes, volume.name, freed)

    def _open(self, volume: Volume) -> bool:
        claim = self.claims.get(volume.claim) if volume.claim else None
        return claim is None or not is_bound(claim)

    def attaches_to_one_node(self, claim: Claim | None) -> bool:
        """A ReadWriteOnce block device. Any node can mount a file system, whatever its mode."""
        if claim is None or set(claim.spec.access_modes) != {"ReadWriteOnce"}:
            return False
        volume = self.volume_of(claim)
        return volume is not None and volume.driver in (*_ZONAL_DRIVERS, "assumed-disk")

    def class_of(self, claim: Claim) -> StorageClass | None:
        return self.classes.get(claim.spec.storage_class or "")

    def volume_of(self, claim: Claim) -> Volume | None:
        return self.volumes.get(claim.spec.volume_name or "")

    def is_delayed(self, claim: Claim) -> bool:
        """Whether it waits for the scheduler to pick a node."""
        storage_class = self.class_of(claim)
        waits = storage_class is not None and storage_class.wait_for_first_consumer
        return waits and not claim.spec.volume_name

    def attached_as(self, claim: Claim) -> AttachedVolume | None:
        volume = self.volume_of(claim)
        if volume is not None:
            return AttachedVolume(volume.driver, volume.handle) if volume.driver else None
        storage_class = self.class_of(claim)
        return AttachedVolume(_driver(storage_class), _handle(claim)) if storage_class else None

    def candidates(self, claim: Claim) -> list[Volume]:
        """The existing volumes that could serve it, the one that it would take first."""
        key = (claim.namespace, claim.name)
        for volume in self._reserved.get(key, ()):
            if _holds(volume, claim.spec):
                return [self.volumes[volume.name]]
        current = map(self.volumes.__getitem__, self._free_at_start(claim.spec))
        return [volume for volume in current if volume.claim is None]

    def _free_at_start(self, spec: ClaimSpec) -> list[str]:
        """Smallest first. A StatefulSet's claims all ask the same, so the answer is kept."""
        if spec not in self._free_for:
            free = (v for v in self._unbound_at_start if _holds(v, spec) and _is_free_for(v, spec))
            self._free_for[spec] = [v.name for v in sorted(free, key=lambda v: v.size_bytes)]
        return self._free_for[spec]

    def with_default_class(self, spec: ClaimSpec) -> ClaimSpec:
        if spec.storage_class is not None:
            return spec
        return replace(spec, storage_class=self._default_class)

    def create(self, claim: Claim, nodes: NodeTable) -> None:
        """Admits a new claim, and binds it at once unless it waits for its first pod."""
        claim = replace(claim, spec=self.with_default_class(claim.spec))
        self._journal.put(self.claims, (claim.namespace, claim.name), claim)
        if is_bound(claim):
            return
        volume = self.volume_of(claim) or self._found_at_once(claim, nodes)
        if volume is not None and volume.claim in (None, (claim.namespace, claim.name)):
            self._bind(claim, volume)

    def _found_at_once(self, claim: Claim, nodes: NodeTable) -> Volume | None:
        if claim.spec.volume_name:
            return None
        candidates = self.candidates(claim)
        if self.is_delayed(claim):
            return candidates[0] if candidates and candidates[0].claim else None
        if candidates:
            return candidates[0]
        storage_class = self.class_of(claim)
        if storage_class is None or not provisions(storage_class):
            return None
        if _driver(storage_class) not in _ZONAL_DRIVERS:
            return _new_volume(claim, storage_class, storage_class.allowed_topologies)
        zones = zones_for(storage_class, nodes)
        if not zones:
            return None
        zone = zones[_zone_index(claim.name) % len(zones)]
        key = names.ZONE if nodes.domains(names.ZONE).values else names.LEGACY_ZONE
        labelled = Node("", FrozenDict({key: zone} if zone else {}))
        return _new_volume(claim, storage_class, _reach(storage_class, labelled))

    def is_made_at_once(self, claim: Claim) -> bool:
        """Whether the simulation gave it a new zonal volume without waiting for a pod."""
        volume, storage_class = self.volume_of(claim), self.class_of(claim)
        if volume is None or storage_class is None or storage_class.wait_for_first_consumer:
            return False
        return volume.handle == _handle(claim) and volume.driver in _ZONAL_DRIVERS

    def bind_on(self, claims: Iterable[Claim], nodes: NodeTable, row: int) -> None:
        """Gives each waiting claim a volume that the node can reach. That fixes it for good."""
        for claim in smallest_first(filter(self.is_delayed, claims)):
            storage_class = self.classes[claim.spec.storage_class or ""]
            volume = next(self._reachable(claim, nodes, row), None)
            reach = _reach(storage_class, nodes[row])
            self._bind(claim, volume or _new_volume(claim, storage_class, reach))

    def _reachable(self, claim: Claim, nodes: NodeTable, row: int) -> Iterator[Volume]:
        for volume in [] if claim.selected_node else self.candidates(claim):
            if nodes.matching(volume.node_affinity)[row]:
                yield volume

    def _bind(self, claim: Claim, volume: Volume) -> None:
        key = (claim.namespace, claim.name)
        spec = replace(claim.spec, volume_name=volume.name)
        bound = replace(claim, spec=spec, phase="Bound", bind_completed=True)
        self._journal.put(self.claims, key, bound)
        self._journal.put(self.volumes, volume.name, replace(volume, claim=key, available=False))


def is_bound(claim: Claim) -> bool:
    return bool(claim.spec.volume_name) and claim.bind_completed


def provisions(storage_class: StorageClass) -> bool:
    return storage_class.provisioner not in ("", NO_PROVISIONER)


def zones_for(storage_class: StorageClass, nodes: NodeTable) -> list[str]:
    """Where a volume can be made with no pod to follow: the allowed zones, or any with a node."""
    rules = (rule for term in storage_class.allowed_topologies or () for rule in term.expressions)
    named = {zone for rule in rules if rule.key.endswith("/zone") for zone in rule.values}
    allowed = () if named else nodes.where(nodes.matching(storage_class.allowed_topologies))
    return sorted(named or {node.zone or "" for node in allowed})


def _zone_index(claim: str) -> int:
    """As external-provisioner picks: the FNV-1 hash of a StatefulSet's name, plus the ordinal.

    So a set's volumes go round the zones, and those of one pod share a zone.
    """
    stem, dash, suffix = claim.rpartition("-")
    has_ordinal = bool(dash) and suffix.isdecimal() and int(suffix) < 2**32
    hashed = 0x811C9DC5
    for byte in (stem.rpartition("-")[2] if has_ordinal else claim).encode():
        hashed = (hashed * 0x01000193 % 2**32) ^ byte
    return (hashed + (int(suffix) if has_ordinal else 0)) % 2**32


def smallest_first(claims: Iterable[Claim]) -> list[Claim]:
    """The order in which one pod's claims take their pick of the volumes."""
    return sorted(claims, key=lambda claim: claim.spec.size_bytes)


def _holds(volume: Volume, spec: ClaimSpec) -> bool:
    return volume.size_bytes >= spec.size_bytes and volume.volume_mode == spec.volume_mode


def _is_free_for(volume: Volume, spec: ClaimSpec) -> bool:
    return (
        volume.available
        and volume.claim is None
        and volume.storage_class == (spec.storage_class or "")
        and set(spec.access_modes) <= set(volume.access_modes)
        and (spec.selector is None or spec.selector.matches(volume.labels))
    )


def _driver(storage_class: StorageClass) -> str:
    return MIGRATED_DRIVERS.get(storage_class.provisioner, storage_class.provisioner)


def _handle(claim: Claim) -> str:
    return f"{claim.namespace}/{claim.name}"


def _reach(storage_class: StorageClass, node: Node) -> NodeSelector | None:
    """Where a volume made for this node can be used. No object says, so the driver's name must."""
    driver = _driver(storage_class).lower()
    if any(word in driver for word in _NODE_LOCAL_WORDS):
        return (NodeSelectorTerm(fields=(Requirement("metadata.name", "In", (node.name,)),)),)
    key = next((key for key in (names.ZONE, names.LEGACY_ZONE) if key in node.labels), None)
    if key is None or any(word in driver for word in _SHARED_WORDS):
        return storage_class.allowed_topologies
    return (NodeSelectorTerm((Requirement(key, "In", (node.labels[key],)),)),)


def _new_volume(claim: Claim, storage_class: StorageClass, reach: NodeSelector | None) -> Volume:
    return Volume(
        name=f"pvc-{_handle(claim)}",
        storage_class=storage_class.name,
        access_modes=claim.spec.access_modes,
        size_bytes=claim.spec.size_bytes,
        volume_mode=claim.spec.volume_mode,
        node_affinity=reach,
        driver=_driver(storage_class),
        handle=_handle(claim),
    )
