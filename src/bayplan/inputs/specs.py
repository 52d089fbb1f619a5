"""The partial records that every source gives.

A field left at its default means that the source does not say. The default is None wherever an
empty value would say something, as `taints: []` does.
"""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from fnmatch import fnmatchcase
from fractions import Fraction
from ipaddress import IPv4Network
from typing import Literal, TypeVar

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from bayplan.documents import Document
from bayplan.inputs.fields import Field
from bayplan.inputs.kubernetes.validation.syntax import label_key_problem
from bayplan.model.cluster_autoscaler import ClusterAutoscalerSettings
from bayplan.model.errors import InputError, UsageError
from bayplan.model.findings import NOT_MODELLED, Finding, Waiver
from bayplan.model.frozen import EMPTY, FrozenDict, Value
from bayplan.model.karpenter import DisruptionPolicy, KarpenterSettings, NodeClaimStatus
from bayplan.model.names import object_id
from bayplan.model.network import PREFIX_SIZE, OtherCni, Variable
from bayplan.model.nodes import Node
from bayplan.model.prices import Prices
from bayplan.model.profiles import ScoringStrategy
from bayplan.model.quantity import (
    CPU,
    EPHEMERAL_STORAGE,
    HUGEPAGES_PREFIX,
    MEMORY,
    PODS,
    Units,
    is_extended,
)
from bayplan.model.selectors import Labels, LabelSelector, Requirement
from bayplan.model.source import NOWHERE, Source
from bayplan.model.taints import Taint
from bayplan.model.workloads import Workload

MOST_NODES = 100_000
STANDARD_RESOURCES = (CPU, MEMORY, EPHEMERAL_STORAGE, PODS)
MOST_AT_ONCE = 100
"""EKS's limit on the nodes that an upgrade replaces at once."""

ZONE_SLOT = "${__zone}"
GROUP_SLOT = "${__group}"
PARTITION_SLOT = "${__partition}"

Amount = int | Fraction
"""Scheduler units, or as a Fraction a percentage of capacity."""
Amounts = FrozenDict[str, Amount]
S = TypeVar("S", bound=Value)

InterfaceRole = Literal["primary", "secondary", "trunk", "branch", "unmanaged"]


class SourceKind(Enum):
    """What sort of statement a source makes. The merge ranks sources by this alone."""

    OBJECTS = auto()
    """The cluster's own Kubernetes objects."""
    DECLARED = auto()
    """What a provisioning tool is told to create."""
    REPORTED = auto()
    """What AWS says exists. It may include other clusters' resources."""
    CONFIG = auto()
    FLAGS = auto()


class KubeletSpec(Value, frozen=True):
    """kubelet's settings. Each map is keyed by resource."""

    max_pods: int | None = None
    pods_per_core: int | None = None
    kube_reserved: Amounts = EMPTY
    system_reserved: Amounts = EMPTY
    eviction_hard: Amounts = EMPTY

    def overlaid(self, later: "KubeletSpec") -> "KubeletSpec":
        return KubeletSpec(
            later.max_pods or self.max_pods,
            later.pods_per_core or self.pods_per_core,
            FrozenDict(self.kube_reserved | later.kube_reserved),
            FrozenDict(self.system_reserved | later.system_reserved),
            FrozenDict(self.eviction_hard | later.eviction_hard),
        )


class BootLabel(Value, frozen=True):
    """A label whose value differs from node to node, with slots for where the node is."""

    pattern: str
    """Any `$` outside the three slots stands for something that only the booting machine knows."""
    source: Source = NOWHERE

    def value(self, zone: str | None, group: str | None, partition: str | None) -> str | None:
        """None unless every part of it is known."""
        text = self.pattern
        for slot, part in ((ZONE_SLOT, zone), (GROUP_SLOT, group), (PARTITION_SLOT, partition)):
            text = text.replace(slot, part or slot)
        return None if "$" in text else text


class UpdateLimit(Value, frozen=True):
    """How many nodes a managed upgrade replaces at once."""

    count: int | None = None
    percentage: int | None = None
    minimal: bool = False
    """It removes them before it adds any."""

    def of(self, size: int) -> int:
        """A percentage is rounded up, which is the harder case for the cluster."""
        return self.count or min(max(-(-size * (self.percentage or 0) // 100), 1), MOST_AT_ONCE)


class InterfaceSpec(Struct):
    """An elastic network interface."""

    id: str | None
    subnet: str
    role: InterfaceRole
    addresses: tuple[str, ...]
    """Its primary address first. They are as written, and may have been blanked out."""
    prefixes: tuple[str, ...]
    instance: str | None
    trunk: str | None
    """The id of a branch interface's trunk."""
    made_by_cni: bool
    listed: bool
    """It is from a listing of interfaces, which shows those of other tenants too."""
    counted: bool
    """False where `--query` dropped its secondary addresses."""
    zone: str | None
    vpc: str | None

    @property
    def size(self) -> int:
        return len(self.addresses) + PREFIX_SIZE * len(self.prefixes)


class InstanceSpec(Struct):
    """An EC2 instance, which may or may not be a node."""

    id: str
    written: Field | None = None
    type: str | None = None
    zone: str | None = None
    placement_group: str | None = None
    """Its name. Empty where EC2 says that it is in none."""
    placement_group_id: str | None = None
    partition: int | None = None
    subnet: str | None = None
    vpc: str | None = None
    address: str | None = None
    windows: bool = False
    gone: bool = False
    """Terminated, or about to be."""
    idle: bool = False
    """Stopped, or in a warm pool: it keeps its addresses but is no node."""
    scaled: bool = False
    """Auto Scaling lists it as a member of some group."""
    tags: dict[str, str] = field(default_factory=dict)
    interfaces: list[InterfaceSpec] = field(default_factory=list)

    @property
    def source(self) -> Source:
        return NOWHERE if self.written is None else self.written.source

    @property
    def running(self) -> bool:
        return not (self.gone or self.idle)

    @property
    def host_names(self) -> tuple[str, ...]:
        """What its Node's name may start with."""
        return (self.id, f"ip-{self.address.replace('.', '-')}") if self.address else (self.id,)


class NodeSpec(Value, frozen=True):
    """A dumped Node, with the parts of its object that the model does not keep."""

    node: Node
    address: str | None = None
    document: Document | None = None


class NodeClassSpec(Value, frozen=True):
    """The parts of a Karpenter node class that node groups have no field for."""

    instance_store: bool = False
    """Pods' ephemeral storage is on the instance's own disks, where it has any."""
    windows_build: str = "10.0.20348"
    subnet_terms: tuple[Labels, ...] = ()
    """The tags that each selector term asks for. Ids are in `subnets`."""
    subnets: FrozenDict[str, str | None] = EMPTY
    """By id, with their zones where its status gives them."""


class NodeClaimSpec(Value, frozen=True):
    status: NodeClaimStatus
    node: Node
    """As the claim describes it. It has the Node's name, once there is one."""
    startup_taints: tuple[Taint, ...] = ()


class NodeGroupSpec(Value, frozen=True):
    """A node group, an Auto Scaling group or a Karpenter NodePool."""

    name: str
    source: Source = NOWHERE
    count: int | None = None
    """Dumped members included. If no source says, those that the dump shows, or else one."""
    max_count: int | None = None
    max_count_source: Source | None = None
    """Set where a `count` above `max_count` is a mistake. Otherwise the maximum is raised."""
    autoscaled: bool | None = None
    """If no source says, it depends on whether the input shows cluster-autoscaler."""
    update_limit: UpdateLimit | None = None

    instance_types: tuple[str, ...] = ()
    """Several where EC2 picks among them."""
    type_source: Source = NOWHERE
    launch_template: str | None = None
    """The id of a launch template that hides the type."""
    capacity: Units = EMPTY
    """Figures that the user gave. They override a dumped node's and the catalog's."""
    volume_bytes: int | None = None
    efa: bool = False
    """Its nodes start with every Elastic Fabric Adapter that their type can have."""
    ami_family: str | None = None
    eks_sets_max_pods: bool | None = None
    """True of a managed group on a stock image, and assumed if no source says."""
    kubelet: KubeletSpec = KubeletSpec()
    max_pods_expression: str = ""
    labels: Labels = EMPTY
    boot_labels: FrozenDict[str, BootLabel] = EMPTY
    """By key, the labels whose values a script works out at boot."""
    taints: tuple[Taint, ...] | None = None

    zones: tuple[str, ...] | None = None
    """Empty stands for the cluster's zones."""
    zones_implied: bool = False
    """`zones` are only those of its subnets, as far as its own source knows them."""
    single_zone: bool = False
    """If it names no zones, it goes in the cluster's first."""
    subnets: tuple[str, ...] | None = None
    """Their ids or names. Empty stands for any that suit."""
    required_subnets: FrozenDict[str, Source] = EMPTY
    """Those of `subnets` that some source must describe, and where each is named."""
    subnet_candidates: tuple[str, ...] = ()
    """Where `subnets` is only a guess, those of which it is really in some."""
    private: bool | None = None
    """Whether it goes in private subnets or in public ones."""
    placement_group: str | None = None
    default_placement_group: str | None = None
    """A cluster placement group that is created for it, unless it is in another."""

    unknown_values: FrozenDict[tuple[str, ...], Finding] = EMPTY
    """A warning for each value that its source cannot give. It is dropped if another source
    states one of the fields in its key."""
    replaces_nodes: bool = False
    """Only among `set_groups`: none of its dumped nodes stays."""
    name_prefix: str = ""
    """Its real name is this and a generated suffix."""
    clusters: frozenset[str] = frozenset()
    """The clusters that AWS reports it to belong to."""
    scaling_groups: tuple[str, ...] = ()
    """The names of the Auto Scaling groups behind it."""
    tags: Labels | None = None
    """Those of its Auto Scaling group, where all of them are known."""
    running: tuple[InstanceSpec, ...] = ()
    """Set by the merge: members that AWS shows and the dump does not."""

    pool_kind: str | None = None
    """NodePool or Provisioner. The fields below are only for these."""
    requirements: tuple[Requirement, ...] = ()
    limits: Units = EMPTY
    min_values: FrozenDict[str, int] = EMPTY
    weight: int = 0
    provider: str = ""
    """The API group of its node class, which is also the prefix of the instance labels."""
    node_class: NodeClassSpec = NodeClassSpec()
    disruption: DisruptionPolicy = DisruptionPolicy()
    skipped_because: str = ""
    static: bool = False

    @property
    def id(self) -> str:
        return object_id(self.pool_kind or "NodeGroup", None, self.name)

    @property
    def is_untyped(self) -> bool:
        """It is given by its size alone, so its nodes are no EC2 instances."""
        return bool(self.capacity) and not (self.instance_types or self.pool_kind)


class SubnetSpec(Struct, eq=False):
    """Two describe the same subnet if they share an id, a label or a block."""

    id: str | None = None
    label: str | None = None
    """The name that the user gave it."""
    block: IPv4Network | None = None
    zone: str | None = None
    vpc: str | None = None
    private: bool | None = None
    for_pods: bool = False
    available: int | None = None
    """As EC2 reports it."""
    used: int | None = None
    """As a Config states it."""
    in_default_vpc: bool = False
    tags: dict[str, str] = field(default_factory=dict)
    written: Field | None = None
    """Kept in place of a line, which takes long to find in a large JSON file."""

    @property
    def name(self) -> str:
        return self.id or self.label or str(self.block)

    @property
    def cidr(self) -> str | None:
        return str(self.block) if self.block else None

    @property
    def source(self) -> Source:
        return NOWHERE if self.written is None else self.written.source

    def __str__(self) -> str:
        return self.name if self.name == str(self.block) else f"{self.name} ({self.block})"


class VpcSpec(Value, frozen=True):
    written: Field
    """Where it is declared, or would be."""
    id: str | None = None
    created: bool = False
    """The tool creates it, with a public and a private subnet in each zone."""
    block: IPv4Network | None = None
    """What is split into those subnets."""
    local_zones: tuple[str, ...] = ()
    nat_gateways: int | None = 1
    """Of a VPC that is created. None stands for one in each public subnet."""
    control_plane_subnets: tuple[str, ...] = ()
    private_control_plane: bool = False


class PlacementGroupSpec(Value, frozen=True):
    name: str | None
    id: str | None = None
    strategy: str | None = None
    """None for a group that only ties a name to an id, such as a deleted one."""
    partitions: int | None = None
    source: Source = NOWHERE


class AwsNodeSpec(Struct):
    """The environment of the aws-node container."""

    source: Source
    variables: dict[str, Variable] = field(default_factory=dict)
    hidden: list[str] = field(default_factory=list)
    """Variables whose values are kept elsewhere."""
    imports_variables: bool = False
    """It has an `envFrom`."""


class CniSpec(Value, frozen=True):
    variables: FrozenDict[str, Variable] = EMPTY
    """Those of aws-node's environment variables that the user set."""
    source: Source | None = None
    """Where they are written."""
    eni_configs: FrozenDict[str, Field] = EMPTY
    """The name of each ENIConfig, to the field that holds its subnet's id."""
    aws_node: AwsNodeSpec | None = None
    """As it will be once the input is applied."""
    running_aws_node: AwsNodeSpec | None = None
    replaced_by: OtherCni | None = None
    """Another CNI that is installed instead."""


class SecurityGroupPolicySpec(Value, frozen=True):
    """A selector that is None selects everything."""

    namespace: str
    pods: LabelSelector | None
    service_accounts: LabelSelector | None


class SecurityGroupsSpec(Value, frozen=True):
    """What decides which pods get security groups of their own."""

    policies: tuple[SecurityGroupPolicySpec, ...]
    account_labels: Mapping[tuple[str, str], Mapping[str, str]]
    """By the ServiceAccount's namespace and name."""
    accounts: Mapping[str, str]
    """A workload's id to the name of its ServiceAccount."""


class FargateSelector(Value, frozen=True):
    namespace: str
    labels: Labels
    """Keys and values, like the namespace, may hold the wildcards `*` and `?`."""
    source: Source

    def selects(self, workload: Workload) -> bool:
        labels = workload.template.labels
        return fnmatchcase(workload.namespace, self.namespace) and all(
            any(fnmatchcase(k, key) and fnmatchcase(v, value) for k, v in labels.items())
            for key, value in self.labels.items()
        )


class SlotRule(Value, frozen=True):
    """An extended resource that caps how many pods share a node."""

    resource: str
    selector: LabelSelector
    count: int | None = None
    per_slot: Units = EMPTY
    up_to_percent: Fraction = Fraction(100)

    def slots(self, capacity: Units) -> int:
        """90% of 128Gi is 115.2Gi, which holds 5 slots of 20Gi."""
        if self.count is not None:
            return self.count
        return min(
            capacity.get(name, 0) * self.up_to_percent // (100 * size)
            for name, size in self.per_slot.items()
        )


class KarpenterSpec(Value, frozen=True):
    """Something that launches nodes from NodePools."""

    name: str
    owner: str
    """The id of the object that installs it."""
    source: Source


class ClusterSpec(Value, frozen=True):
    name: str | None = None
    source: Source = NOWHERE
    id: str = ""
    """The object that findings about the whole cluster name."""
    created_by: str | None = None
    """The tool that creates it on EKS, as messages name it."""
    region: str | None = None
    zones: tuple[str, ...] = ()
    zone_letters: FrozenDict[str, str] = EMPTY
    """By region, the zones that the tool picks if none is named, where those are unusual."""
    vpc: VpcSpec | None = None
    addons: tuple[Workload, ...] | None = None
    fargate: tuple[FargateSelector, ...] = ()
    scoring_strategy: ScoringStrategy | None = None
    security_groups: SecurityGroupsSpec | None = None
    kube_system_dumped: bool = False
    cluster_autoscaler: bool = False
    max_sizes: tuple[tuple[str, int], ...] = ()
    """The name and maximum size of each Auto Scaling group that cluster-autoscaler manages."""
    karpenter: KarpenterSpec | None = None
    has_node_pools: bool = False
    """True even if all of them are invalid."""
    slots: tuple[SlotRule, ...] = ()
    memory_limit: float | None = None
    waivers: tuple[Waiver, ...] = ()
    prices: Prices = Prices()
    karpenter_settings: KarpenterSettings = KarpenterSettings()
    cluster_autoscaler_settings: ClusterAutoscalerSettings = ClusterAutoscalerSettings()


class InfrastructureSpec(Value, frozen=True):
    """All that one source says."""

    cluster: ClusterSpec = ClusterSpec()
    cni: CniSpec = CniSpec()
    nodes: tuple[NodeSpec, ...] = ()
    node_groups: tuple[NodeGroupSpec, ...] = ()
    scaling_groups: tuple[NodeGroupSpec, ...] = ()
    """Auto Scaling groups that exist. Several may be behind one node group."""
    set_groups: tuple[NodeGroupSpec, ...] = ()
    """A count or a type that a group's nodes are to have, whatever the other sources show."""
    node_claims: tuple[NodeClaimSpec, ...] = ()
    subnets: tuple[SubnetSpec, ...] = ()
    instances: tuple[InstanceSpec, ...] = ()
    interfaces: tuple[InterfaceSpec, ...] = ()
    placement_groups: tuple[PlacementGroupSpec, ...] = ()


def overlaid(earlier: S, later: S) -> S:
    """`earlier` with every field that `later` states. Mappings are merged by key."""
    # Reversed, because the fields that have no default come first.
    defaults = dict(
        zip(later.__struct_fields__[::-1], later.__struct_defaults__[::-1], strict=False)
    )
    stated = {
        name: FrozenDict(getattr(earlier, name) | value) if isinstance(value, dict) else value
        for name, value in asdict(later).items()
        if name not in defaults or value != defaults[name]
    }
    return replace(earlier, **stated)


def with_unknown_value(
    spec: NodeGroupSpec, resolved_by: tuple[str, ...], message: str, fix: str
) -> NodeGroupSpec:
    finding = Finding.at(spec.source, "warning", NOT_MODELLED, spec.id, message, fix)
    return replace(spec, unknown_values=FrozenDict(spec.unknown_values | {resolved_by: finding}))


def config_hint(spec: NodeGroupSpec, fields: str) -> str:
    return f"State it in a Config: `nodeGroups: [{{name: {spec.name}, {fields}}}]`."


def with_free_names(groups: Iterable[NodeGroupSpec], taken: Iterable[str]) -> list[NodeGroupSpec]:
    """Numbers each group whose name is in use: `node`, `node2`, `node3`."""
    names, named = set(taken), []
    for group in groups:
        name, number = group.name, 1
        while name in names:
            number += 1
            name = f"{group.name}{number}"
        names.add(name)
        named.append(replace(group, name=name))
    return named


def group_id(name: str) -> str:
    return object_id("NodeGroup", None, name)


def is_node_resource(name: str) -> bool:
    if name in STANDARD_RESOURCES:
        return True
    return (is_extended(name) or name.startswith(HUGEPAGES_PREFIX)) and not label_key_problem(name)


def instance_id(provider_id: str | None) -> str | None:
    """From `aws:///us-west-2a/i-0123`."""
    return provider_id.rpartition("/")[2] if provider_id and provider_id[:4] == "aws:" else None


def without_repeats(subnets: Iterable[SubnetSpec]) -> tuple[SubnetSpec, ...]:
    """Within one source, the same block twice is a slip rather than one subnet."""
    seen: dict[object, SubnetSpec] = {}
    for subnet in subnets:
        key = subnet.block or subnet
        if key in seen:
            raise overlap_error(seen[key], subnet)
        seen[key] = subnet
    return tuple(seen.values())


def overlap_error(first: SubnetSpec, second: SubnetSpec) -> InputError | UsageError:
    if first.written is None and second.written is None:
        return UsageError(f"--subnet: {first} and {second} overlap.")
    here, there = (first, second) if second.written is None else (second, first)
    return InputError(
        f"Subnet {here} overlaps {there}, from {str(there.source) or '--subnet'}.",
        here.source,
        "The subnets of one VPC cannot overlap. Correct one, or leave out those of other VPCs.",
    )
