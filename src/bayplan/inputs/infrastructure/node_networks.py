"""Gives each node and template that the VPC CNI serves its subnets and ENIs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from ipaddress import IPv4Network

from msgspec.structs import replace

from bayplan.documents import Document, dig
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import vpc_cni
from bayplan.inputs.eks.vpc_cni import ENI_CONFIG_ANNOTATION, ENI_CONFIG_LABEL, Environment
from bayplan.inputs.infrastructure.ec2_nodes import Ec2Node, served_type
from bayplan.inputs.infrastructure.merge import MergedSpec
from bayplan.inputs.infrastructure.merge.subnets import (
    EniConfig,
    KnownSubnet,
    KnownSubnets,
    SubnetOrigin,
)
from bayplan.inputs.infrastructure.node_pools import pool_group_name
from bayplan.inputs.specs import NodeGroupSpec
from bayplan.model.findings import Finding
from bayplan.model.instance_types import InstanceType
from bayplan.model.names import ZONE
from bayplan.model.network import AWS_NODE, Eni, NodeNetwork
from bayplan.model.nodes import Autoscaler, Node, NodeGroup
from bayplan.model.wording import listed

_KARPENTER_TAG = "karpenter.sh/discovery"
_USUAL_POD_RANGE = IPv4Network("100.64.0.0/10")

GroupAndZone = tuple[str | None, str | None]

_EXTERNAL_LABEL = "vpc.amazonaws.com/externalEniConfig"
_DEFAULT_KEY = "k8s.amazonaws.com/eniConfig"


class SubnetChooser:
    """Picks the subnets of a group's nodes, where nothing shows it for the node itself."""

    def __init__(
        self,
        known: KnownSubnets,
        specs: Iterable[NodeGroupSpec],
        pools: set[str],
        diagnostics: Diagnostics,
    ) -> None:
        self._known = known
        self._specs: dict[str | None, NodeGroupSpec] = {spec.name: spec for spec in specs}
        self._pools = pools
        self._diagnostics = diagnostics
        self._seen: dict[GroupAndZone, dict[KnownSubnet, None]] = {}
        self._occupied: set[KnownSubnet] = set()
        self._choices: dict[GroupAndZone, list[KnownSubnet]] = {}
        self._turns: dict[GroupAndZone, int] = {}

    def note(self, group: str | None, zone: str | None, subnet: KnownSubnet) -> None:
        """A running node is known to be in `subnet`. Call this before asking anything."""
        self._seen.setdefault((group, zone), {})[subnet] = None
        self._occupied.add(subnet)

    def next(self, group: str | None, zone: str | None) -> KnownSubnet:
        """Several subnets of one zone take turns."""
        choices = self.choices(group, zone)
        turn = self._turns[group, zone] = self._turns.get((group, zone), -1) + 1
        return choices[turn % len(choices)]

    def choices(self, group: str | None, zone: str | None) -> list[KnownSubnet]:
        if (group, zone) not in self._choices:
            found = (
                self._named(group, zone)
                or list(self._seen.get((group, zone), ()))
                or self._likeliest(group, zone)
                or [
                    self._known.add(
                        KnownSubnet(origin=SubnetOrigin.INVENTED, label=zone or "vpc", zone=zone)
                    )
                ]
            )
            sized = (self._known.sized(each, zone) for each in found)
            self._choices[group, zone] = list(dict.fromkeys(sized))
        return self._choices[group, zone]

    def _named(self, group: str | None, zone: str | None) -> list[KnownSubnet]:
        names = (self._specs[group].subnets if group in self._specs else None) or ()
        subnets = [self._known.mention(name) for name in names]
        # Of several bare ids, nothing tells which is in this zone.
        anywhere = [each for each in subnets if not each.zone and (each.block or len(names) == 1)]
        return [each for each in subnets if each.zone == zone] or anywhere

    def _likeliest(self, group: str | None, zone: str | None) -> list[KnownSubnet]:
        private = self._specs[group].private if group in self._specs else None
        usable = [
            each
            for each in self._known
            if each in self._occupied
            or (not each.for_pods and each.origin <= SubnetOrigin.REPORTED)
            if each.zone == zone or zone is None or (each.zone is None and each.block)
            if each.origin != SubnetOrigin.DECLARED or private in (None, each.private)
        ]
        ranks = [self._rank(each, zone, private, group in self._pools) for each in usable]
        best = [each for each, rank in zip(usable, ranks, strict=True) if rank == min(ranks)]
        if len(best) < len(usable) and best[0].origin == SubnetOrigin.REPORTED:
            sentence = "Nothing names the subnets of {}, so the likeliest of each zone are taken."
            self._diagnostics.assume(sentence, group or "some nodes")
        return best

    def _rank(
        self, subnet: KnownSubnet, zone: str | None, private: bool | None, karpenter: bool
    ) -> tuple[int, ...]:
        return (
            karpenter and _KARPENTER_TAG not in subnet.tags,
            subnet.origin,
            subnet.zone != zone,
            subnet not in self._occupied,
            # A subnet that is offered to the CNI was most likely added for pods alone.
            "kubernetes.io/role/cni" in subnet.tags,
            subnet.block is not None and subnet.block.subnet_of(_USUAL_POD_RANGE),
            subnet.private == (private is False),
        )


class PodSubnets:
    """Custom networking: which subnet a node's pods take their addresses from.

    Ask about running nodes first, since planned ones fall back on what those have.
    """

    def __init__(
        self,
        known: KnownSubnets,
        configs: Mapping[str, EniConfig],
        environment: Environment,
        documents: Mapping[str, Document | None],
        diagnostics: Diagnostics,
    ) -> None:
        """`documents` are those of the dumped nodes, by name."""
        self._known = known
        self._configs = configs
        self._label = environment.get(ENI_CONFIG_LABEL) or _DEFAULT_KEY
        self._annotation = environment.get(ENI_CONFIG_ANNOTATION) or _DEFAULT_KEY
        self._documents = documents
        self._diagnostics = diagnostics
        self._in_zone: dict[str | None, KnownSubnet] = {}
        self._of_members: dict[tuple[str | None, str | None], KnownSubnet] = {}
        self._unserved: list[tuple[Node, str]] = []

    def of(self, node: Node, own: KnownSubnet, seen: KnownSubnet | None) -> KnownSubnet | None:
        """`own` is the subnet of its primary ENI, and `seen` another that its ENIs are in."""
        if not self._configs:
            if seen:
                self._in_zone.setdefault(node.zone, seen)
            return seen or self._for_zone(node.zone)
        name = self._config_name(node)
        subnet = self._configured(name, node.zone, own)
        if subnet and not node.planned:
            self._of_members[node.group, node.zone] = subnet
        elif subnet is None and node.planned and node.group:
            # Whatever annotates or labels the group's nodes in this zone will do so again.
            subnet = self._of_members.get((node.group, node.zone))
        if subnet is None:
            self._unserved.append((node, name))
        return subnet

    def _config_name(self, node: Node) -> str:
        return (
            node.labels.get(_EXTERNAL_LABEL)
            or self._annotated(node)
            or node.labels.get(self._label)
            or "default"
        )

    def _annotated(self, node: Node) -> str | None:
        document = None if node.planned else self._documents.get(node.name)
        if document is None or not document.may_contain(self._annotation.encode()):
            return None
        name = dig(document.data, "metadata", "annotations", self._annotation)
        return name if isinstance(name, str) else None

    def _configured(self, name: str, zone: str | None, own: KnownSubnet) -> KnownSubnet | None:
        if name not in self._configs:
            return None
        subnet = self._configs[name].subnet or own
        if subnet is not own and subnet.origin != SubnetOrigin.GIVEN:
            subnet.zone = subnet.zone or zone
        return self._known.sized(subnet) if not zone or subnet.zone in (None, zone) else None

    def _for_zone(self, zone: str | None) -> KnownSubnet:
        if zone not in self._in_zone:
            given = [each for each in self._known if each.for_pods and each.zone in (zone, None)]
            self._in_zone[zone] = given[0] if given else self._invented(zone)
        return self._in_zone[zone]

    def _invented(self, zone: str | None) -> KnownSubnet:
        self._diagnostics.assume(
            "Custom networking is on and the input has no ENIConfig, so each zone is taken to "
            "have a pod subnet of unknown size."
        )
        label = f"{zone}-pods" if zone else "pods"
        return self._known.add(
            KnownSubnet(origin=SubnetOrigin.INVENTED, label=label, zone=zone, for_pods=True)
        )

    def report(self, nodes: Sequence[Node], growing: set[str]) -> None:
        """One finding: for `nodes` without a pod subnet, or else for groups that may add one."""
        present = {id(node) for node in nodes}
        now = [pair for pair in self._unserved if id(pair[0]) in present]
        later = [pair for pair in self._unserved if pair[0].group in growing]
        if not (now or later):
            return
        node, name = (now or later)[0]
        names = listed(dict.fromkeys(each.name for each, _ in now or later))
        config = self._configs.get(name)
        if config and config.subnet:
            why = (
                f"ENIConfig {name} names {config.subnet.name} in {config.subnet.zone}, but "
                f"{node.name} is in {node.zone}"
            )
        else:
            why = f"{node.name} asks for the ENIConfig {name}, and the input has none of that name"
        by_zone = self._label != ZONE and node.zone in self._configs
        self._diagnostics.add(
            Finding.at(
                (config or next(iter(self._configs.values()))).written.source,
                "error" if now else "warning",
                "no-address",
                AWS_NODE,
                f"Under custom networking, pods get no address on {'' if now else 'new nodes of '}"
                f"{names}: {why}.",
                f"Set {ENI_CONFIG_LABEL}={ZONE}."
                if by_zone
                else "Give every node an ENIConfig whose subnet is in the node's zone.",
            )
        )


class NodeNetworkBuilder:
    def __init__(
        self, merged: MergedSpec, ec2_nodes: Sequence[Ec2Node], groups: Sequence[NodeGroup]
    ) -> None:
        self._merged = merged
        self._known = merged.subnets
        self._ec2_nodes = ec2_nodes
        pools = {group.name for group in groups if group.autoscaler == Autoscaler.KARPENTER}
        others = {group.name for group in groups} - pools
        specs = [replace(p, name=pool_group_name(p.name, others)) for p in merged.groups.pools]
        specs += merged.groups.specs
        self._specs = specs
        self._chooser = SubnetChooser(self._known, specs, pools, merged.network_diagnostics)

        self.pod_subnets = PodSubnets(
            self._known,
            merged.eni_configs,
            merged.cni.environment,
            {name: each.document for name, each in merged.nodes.items()},
            merged.network_diagnostics,
        )
        self._limits = vpc_cni.observed_limits((each.node, each.type) for each in ec2_nodes)
        self.estimated_limits: dict[str, None] = {}
        """The types whose number of branch ENIs is an estimate."""
        self.in_use: dict[KnownSubnet, None] = {}
        self.with_new_nodes: set[KnownSubnet] = set()
        self.unlisted: set[KnownSubnet] = set()
        """The subnets of running nodes whose ENIs no listing shows."""

    def nodes(self) -> dict[str, Node]:
        """By name."""
        shown = [self._shown_subnet(each) for each in self._ec2_nodes]
        for ec2_node, subnet in zip(self._ec2_nodes, shown, strict=True):
            if subnet:
                self._chooser.note(ec2_node.node.group, ec2_node.zone, subnet)
        return {
            ec2_node.node.name: self._node(ec2_node, subnet or self._guessed_subnet(ec2_node))
            for ec2_node, subnet in zip(self._ec2_nodes, shown, strict=True)
        }

    def _shown_subnet(self, ec2_node: Ec2Node) -> KnownSubnet | None:
        if ec2_node.instance and ec2_node.instance.subnet:
            return self._named(ec2_node.instance.subnet, ec2_node.zone)
        return self._known.holding(ec2_node.address_number) if self._known.has_blocks else None

    def _named(self, id: str, zone: str | None) -> KnownSubnet:
        return self._known.sized(self._known.mention(id, zone))

    def _guessed_subnet(self, ec2_node: Ec2Node) -> KnownSubnet:
        subnet = self._chooser.next(ec2_node.node.group, ec2_node.zone)
        if ec2_node.running and subnet.origin != SubnetOrigin.INVENTED:
            self._merged.network_diagnostics.assume(
                "Running nodes that no instance or address ties to a subnet are put in one of "
                "their zone: {}.",
                ec2_node.node.name,
            )
        return subnet

    def _node(self, ec2_node: Ec2Node, subnet: KnownSubnet) -> Node:
        enis = self._enis(ec2_node)
        seen = self._other_subnet(enis, subnet) if enis else None
        pod_subnet = self._pod_subnet(ec2_node.node, subnet, seen)
        own = (subnet, pod_subnet) if pod_subnet else (subnet,)
        if not ec2_node.running:
            self.with_new_nodes.update(own)
        elif not (ec2_node.instance and any(each.listed for each in ec2_node.instance.interfaces)):
            self.unlisted.update(own)
        return self._attached(
            ec2_node.node, ec2_node.type, subnet, pod_subnet, ec2_node.running, enis
        )

    def _other_subnet(self, enis: Sequence[Eni], own: KnownSubnet) -> KnownSubnet | None:
        names = (each.subnet for each in enis if each.role != "unmanaged")
        return next((self._known.named(name) for name in names if name != own.name), None)

    def _enis(self, ec2_node: Ec2Node) -> tuple[Eni, ...] | None:
        """Without the primary one, a listing of them is evidently incomplete."""
        interfaces = ec2_node.instance.interfaces if ec2_node.instance else ()
        if not any(each.role == "primary" for each in interfaces):
            return None
        enis = []
        for each in sorted(interfaces, key=lambda each: each.role != "primary"):
            subnet = self._named(each.subnet, ec2_node.zone)
            self.in_use[subnet] = None
            secondary = max(len(each.addresses) - 1, 0)
            enis.append(Eni(subnet.name, each.role, secondary, len(each.prefixes)))
        return tuple(enis)

    def templates(self, group: NodeGroup) -> Iterator[Node]:
        """One for each zone and subnet."""
        spec = self._merged.groups.spec_of(group)
        for template in group.templates:
            type = None if spec and spec.is_untyped else served_type(template)
            if type is None:
                yield template
                continue
            for subnet in self._chooser.choices(group.name, template.zone):
                pod_subnet = self._pod_subnet(template, subnet, None)
                yield self._attached(template, type, subnet, pod_subnet, False, None)

    def candidate_subnets(self) -> dict[str, tuple[str, ...]]:
        """By group, where the input shows only that its subnets are among these."""
        found = {}
        for spec in self._specs:
            named = (self._known.sized(self._known.mention(n)) for n in spec.subnet_candidates)
            if subnets := dict.fromkeys(named):
                self.in_use |= subnets
                found[spec.name] = tuple(each.name for each in subnets)
        return found

    def _pod_subnet(
        self, node: Node, own: KnownSubnet, seen: KnownSubnet | None
    ) -> KnownSubnet | None:
        custom = self._merged.cni.settings.custom_networking
        return self.pod_subnets.of(node, own, seen) if custom else None

    def _attached(
        self,
        node: Node,
        type: InstanceType,
        subnet: KnownSubnet,
        pod_subnet: KnownSubnet | None,
        running: bool,
        enis: tuple[Eni, ...] | None,
    ) -> Node:
        self.in_use[subnet] = None
        if pod_subnet:
            self.in_use[pod_subnet] = None
        limit = self._limits.get(type.name) or vpc_cni.branch_limit(type)
        cni = self._merged.cni
        # A dumped node is a fact, unless it is the input that turns the feature on.
        if cni.settings.pod_eni and (node.planned or not cni.running.pod_eni):
            node = vpc_cni.with_branches(node, limit)
            if type.name not in self._limits and vpc_cni.is_estimate(type):
                self.estimated_limits[type.name] = None
        pods_in = pod_subnet.name if pod_subnet else None
        return replace(
            node, network=NodeNetwork(type, subnet.name, pods_in, limit > 0, running, enis)
        )
