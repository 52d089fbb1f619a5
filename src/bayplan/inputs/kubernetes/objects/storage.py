"""Pod volumes, PersistentVolumeClaims, PersistentVolumes, StorageClasses and the CSI objects."""

from collections.abc import Iterator

from msgspec import field

from bayplan.inputs.kubernetes.objects.scheduling import (
    LabelSelectorSchema,
    NodeSelectorSchema,
    RequirementSchema,
    read_labels,
    read_node_selector,
    read_selector,
)
from bayplan.inputs.kubernetes.objects.schema import (
    ApiQuantity,
    ApiSchema,
    ObjectIdentity,
    ObjectSchema,
    Quantities,
    ResourceRequirementsSchema,
    read_bytes,
)
from bayplan.model.frozen import EMPTY, Value
from bayplan.model.selectors import NodeSelectorTerm, Requirement
from bayplan.model.storage import (
    Attachment,
    Claim,
    ClaimSpec,
    InlineDisk,
    StorageCapacity,
    StorageClass,
    Volume,
)


class _ClaimSpecSchema(ApiSchema, frozen=True):
    storage_class_name: str | None = None
    access_modes: tuple[str, ...] = ()
    resources: ResourceRequirementsSchema = ResourceRequirementsSchema()
    volume_mode: str = "Filesystem"
    selector: LabelSelectorSchema | None = None
    volume_name: str = ""


class ClaimTemplateSchema(ObjectSchema, frozen=True):
    spec: _ClaimSpecSchema = _ClaimSpecSchema()


class InTreeDiskSchema(ApiSchema, frozen=True):
    """The identifying fields of every in-tree disk. Each kind fills in its own."""

    volume_id: str = field(default="", name="volumeID")
    pd_name: str = ""
    disk_uri: str = field(default="", name="diskURI")
    volume_path: str = ""
    iqn: str = ""
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False

    @property
    def id(self) -> str:
        if self.image:
            return f"{self.pool}/{self.image}"
        return self.volume_id or self.pd_name or self.disk_uri or self.volume_path or self.iqn


class _ClaimVolumeSourceSchema(ApiSchema, frozen=True):
    claim_name: str = ""


class _EphemeralVolumeSourceSchema(ApiSchema, frozen=True):
    volume_claim_template: ClaimTemplateSchema = ClaimTemplateSchema()


class PodVolumeSchema(ApiSchema, frozen=True):
    name: str = ""
    persistent_volume_claim: _ClaimVolumeSourceSchema | None = None
    ephemeral: _EphemeralVolumeSourceSchema | None = None
    empty_dir: ApiSchema | None = None
    host_path: ApiSchema | None = None
    aws_elastic_block_store: InTreeDiskSchema | None = None
    gce_persistent_disk: InTreeDiskSchema | None = None
    iscsi: InTreeDiskSchema | None = None
    rbd: InTreeDiskSchema | None = None

    @property
    def bears_on_placement(self) -> bool:
        return self != PodVolumeSchema(self.name)


def read_claim_spec(claim: ClaimTemplateSchema) -> ClaimSpec:
    spec = claim.spec
    # The deprecated annotation still wins over the field.
    annotated = claim.metadata.annotations.storage_class
    return ClaimSpec(
        storage_class=spec.storage_class_name if annotated is None else annotated,
        access_modes=spec.access_modes or ("ReadWriteOnce",),
        size_bytes=read_bytes(spec.resources.requests.get("storage", 0)),
        volume_mode=spec.volume_mode,
        selector=read_selector(spec.selector),
        volume_name=spec.volume_name or None,
    )


def read_disks(volume: PodVolumeSchema) -> Iterator[InlineDisk]:
    for kind, disk in (
        ("awsElasticBlockStore", volume.aws_elastic_block_store),
        ("gcePersistentDisk", volume.gce_persistent_disk),
        ("iscsi", volume.iscsi),
        ("rbd", volume.rbd),
    ):
        if disk is not None:
            yield InlineDisk(kind, disk.id, disk.read_only)


class _PhaseSchema(ApiSchema, frozen=True):
    phase: str = ""


class _ClaimStatusSchema(_PhaseSchema, frozen=True):
    capacity: Quantities = EMPTY


class PersistentVolumeClaimSchema(ClaimTemplateSchema, frozen=True):
    status: _ClaimStatusSchema = _ClaimStatusSchema()


def read_claim(schema: PersistentVolumeClaimSchema, identity: ObjectIdentity) -> Claim:
    annotations = schema.metadata.annotations
    return Claim(
        namespace=identity.namespace,
        name=identity.name,
        spec=read_claim_spec(schema),
        phase=schema.status.phase or None,
        capacity_bytes=read_bytes(schema.status.capacity.get("storage", 0)) or None,
        bind_completed=annotations.bind_completed is not None,
        selected_node=annotations.selected_node,
        terminating=bool(schema.metadata.deletion_timestamp),
        source=identity.source,
    )


class _ClaimRefSchema(ApiSchema, frozen=True):
    namespace: str = ""
    name: str = ""


class _CsiVolumeSourceSchema(ApiSchema, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class _VolumeNodeAffinitySchema(ApiSchema, frozen=True):
    required: NodeSelectorSchema | None = None


class _PersistentVolumeSpecSchema(ApiSchema, frozen=True):
    storage_class_name: str = ""
    access_modes: tuple[str, ...] = ()
    capacity: Quantities = EMPTY
    volume_mode: str = "Filesystem"
    node_affinity: _VolumeNodeAffinitySchema = _VolumeNodeAffinitySchema()
    claim_ref: _ClaimRefSchema | None = None
    csi: _CsiVolumeSourceSchema | None = None
    aws_elastic_block_store: InTreeDiskSchema | None = None
    gce_persistent_disk: InTreeDiskSchema | None = None
    azure_disk: InTreeDiskSchema | None = None
    cinder: InTreeDiskSchema | None = None
    vsphere_volume: InTreeDiskSchema | None = None
    portworx_volume: InTreeDiskSchema | None = None


class PersistentVolumeSchema(ObjectSchema, frozen=True):
    spec: _PersistentVolumeSpecSchema = _PersistentVolumeSpecSchema()
    status: _PhaseSchema = _PhaseSchema()


def read_volume(schema: PersistentVolumeSchema, identity: ObjectIdentity) -> Volume:
    spec, metadata = schema.spec, schema.metadata
    annotated = metadata.annotations.storage_class
    driver, handle = _driver_and_handle(spec)
    return Volume(
        name=identity.name,
        labels=read_labels(metadata.labels),
        storage_class=spec.storage_class_name if annotated is None else annotated,
        access_modes=spec.access_modes or ("ReadWriteOnce",),
        size_bytes=read_bytes(spec.capacity.get("storage", 0)),
        volume_mode=spec.volume_mode,
        node_affinity=read_node_selector(spec.node_affinity.required),
        claim=(spec.claim_ref.namespace, spec.claim_ref.name) if spec.claim_ref else None,
        driver=driver,
        handle=handle,
        available=schema.status.phase in ("", "Available") and not metadata.deletion_timestamp,
        source=identity.source,
    )


def _driver_and_handle(spec: _PersistentVolumeSpecSchema) -> tuple[str | None, str]:
    if spec.csi:
        return spec.csi.driver, spec.csi.volume_handle
    if spec.aws_elastic_block_store:
        # Written either as vol-1 or as aws://us-west-2a/vol-1.
        return "ebs.csi.aws.com", spec.aws_elastic_block_store.id.rpartition("/")[2]
    for driver, disk in (
        ("pd.csi.storage.gke.io", spec.gce_persistent_disk),
        ("disk.csi.azure.com", spec.azure_disk),
        ("cinder.csi.openstack.org", spec.cinder),
        ("csi.vsphere.vmware.com", spec.vsphere_volume),
        ("pxd.portworx.com", spec.portworx_volume),
    ):
        if disk:
            return driver, disk.id
    return None, ""


class _TopologySelectorTermSchema(ApiSchema, frozen=True):
    match_label_expressions: tuple[RequirementSchema, ...] = ()


class StorageClassSchema(ObjectSchema, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_TopologySelectorTermSchema, ...] = ()


def read_storage_class(schema: StorageClassSchema, identity: ObjectIdentity) -> StorageClass:
    annotations = schema.metadata.annotations
    terms = tuple(
        NodeSelectorTerm(
            tuple(Requirement(rule.key, "In", rule.values) for rule in term.match_label_expressions)
        )
        for term in schema.allowed_topologies
    )
    return StorageClass(
        name=identity.name,
        provisioner=schema.provisioner,
        wait_for_first_consumer=schema.volume_binding_mode == "WaitForFirstConsumer",
        allowed_topologies=terms or None,
        default="true" in (annotations.default_class, annotations.beta_default_class),
        source=identity.source,
    )


class _CsiDriverSpecSchema(ApiSchema, frozen=True):
    storage_capacity: bool = False


class CsiDriverSchema(ObjectSchema, frozen=True):
    spec: _CsiDriverSpecSchema = _CsiDriverSpecSchema()


class CsiDriver(Value, frozen=True):
    name: str
    reports_capacity: bool


def read_driver(schema: CsiDriverSchema, identity: ObjectIdentity) -> CsiDriver:
    return CsiDriver(identity.name, schema.spec.storage_capacity)


class CsiStorageCapacitySchema(ObjectSchema, frozen=True):
    storage_class_name: str = ""
    node_topology: LabelSelectorSchema | None = None
    capacity: ApiQuantity = 0
    maximum_volume_size: ApiQuantity = ""


def read_capacity(schema: CsiStorageCapacitySchema, identity: ObjectIdentity) -> StorageCapacity:
    largest = schema.capacity if schema.maximum_volume_size == "" else schema.maximum_volume_size
    return StorageCapacity(
        schema.storage_class_name, read_selector(schema.node_topology), read_bytes(largest)
    )


class _AttachmentSourceSchema(ApiSchema, frozen=True):
    persistent_volume_name: str = ""


class _AttachmentSpecSchema(ApiSchema, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: _AttachmentSourceSchema = _AttachmentSourceSchema()


class VolumeAttachmentSchema(ObjectSchema, frozen=True):
    spec: _AttachmentSpecSchema = _AttachmentSpecSchema()


def read_attachment(schema: VolumeAttachmentSchema, identity: ObjectIdentity) -> Attachment | None:
    """None for an inline volume, whose attachment the scheduler does not count."""
    spec = schema.spec
    volume = spec.source.persistent_volume_name
    return Attachment(spec.node_name, spec.attacher, volume) if volume else None
