"""Volumes, claims and classes, as far as the scheduler looks at them."""

from bayplan.model.frozen import EMPTY, FrozenDict, Value
from bayplan.model.selectors import Labels, LabelSelector, NodeSelector
from bayplan.model.source import NOWHERE, Source

NO_PROVISIONER = "kubernetes.io/no-provisioner"

EBS_DRIVER = "ebs.csi.aws.com"


class InlineDisk(Value, frozen=True):
    """An awsElasticBlockStore, gcePersistentDisk, iscsi or rbd volume written into a pod."""

    kind: str
    """The field's name."""
    id: str
    """The volumeID, the pdName, the iqn, or `<pool>/<image>`."""
    read_only: bool = False


class ClaimSpec(Value, frozen=True):
    storage_class: str | None = None
    """None asks for the default class, and the empty string for no class."""
    access_modes: tuple[str, ...] = ("ReadWriteOnce",)
    size_bytes: int = 0
    volume_mode: str = "Filesystem"
    selector: LabelSelector | None = None
    volume_name: str | None = None


class ClaimTemplate(Value, frozen=True):
    name: str
    spec: ClaimSpec


class Claim(Value, frozen=True):
    namespace: str
    name: str
    spec: ClaimSpec = ClaimSpec()
    phase: str | None = None
    """Pending, Bound or Lost. None for a manifest, which no controller has seen yet."""
    bind_completed: bool = False
    selected_node: str | None = None
    terminating: bool = False
    source: Source = NOWHERE
    capacity_bytes: int | None = None
    """What its volume has. It is less than the request until an expansion succeeds."""


class Volume(Value, frozen=True):
    """A PersistentVolume."""

    name: str
    labels: Labels = EMPTY
    storage_class: str = ""
    access_modes: tuple[str, ...] = ("ReadWriteOnce",)
    size_bytes: int = 0
    volume_mode: str = "Filesystem"
    node_affinity: NodeSelector | None = None
    claim: tuple[str, str] | None = None
    """`spec.claimRef`, as (namespace, name)."""
    driver: str | None = None
    """The CSI driver, also for an in-tree volume that has been migrated to one."""
    handle: str = ""
    available: bool = True
    """Open to a new claim: in phase Available (or with no phase yet) and not being deleted."""
    source: Source = NOWHERE


class StorageClass(Value, frozen=True):
    name: str
    provisioner: str
    wait_for_first_consumer: bool = False
    allowed_topologies: NodeSelector | None = None
    default: bool = False
    source: Source = NOWHERE


class StorageCapacity(Value, frozen=True):
    """A CSIStorageCapacity."""

    storage_class: str
    topology: LabelSelector | None
    largest_bytes: int
    """`maximumVolumeSize`, or else `capacity`."""


class Attachment(Value, frozen=True):
    """A VolumeAttachment."""

    node: str
    driver: str
    volume: str


class EbsOptions(Value, frozen=True):
    """The arguments of the EBS driver's DaemonSet that decide the limit that it reports."""

    attach_limit: int | None = None
    reserved: int = 1
    """Attachments that are kept for other uses. By default that is the root volume."""


class Storage(Value, frozen=True):
    classes: tuple[StorageClass, ...] = ()
    volumes: tuple[Volume, ...] = ()
    claims: tuple[Claim, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    capacities: tuple[StorageCapacity, ...] = ()
    drivers_with_capacity: frozenset[str] = frozenset()
    """The CSIDrivers that set `storageCapacity: true`."""
    ebs_options: FrozenDict[str, EbsOptions] = EMPTY
    """By the id of each DaemonSet that sets any."""
