"""What every group's nodes depend on: the dump, the cluster's zones, and what workloads need."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks.zones import aws_region_of, usual_zones
from bayplan.inputs.infrastructure.dumped_nodes import DumpedNodes
from bayplan.inputs.infrastructure.merge import MergedSpec
from bayplan.model.frozen import Value
from bayplan.model.names import EBS_ZONE, LEGACY_REGION, LEGACY_ZONE, REGION, ZONE, ZONE_ID
from bayplan.model.pods import Pod, PodTemplate
from bayplan.model.selectors import LabelSelector, NodeSelectorTerm, Requirement
from bayplan.model.storage import Storage
from bayplan.model.version import KubernetesVersion
from bayplan.model.wording import listed
from bayplan.model.workloads import Workload

_COMPASS = re.compile("north|south|east|west|central")


class WorkloadNeeds:
    """What the input's pods and volumes ask of nodes.

    A label or resource that nothing asks for needs no template of its own, and no assumption.
    """

    def __init__(
        self,
        workloads: Sequence[Workload],
        pods: Sequence[Pod],
        storage: Storage,
        node_selectors: Iterable[LabelSelector] = (),
    ) -> None:
        self._workloads = workloads
        self._pods = pods
        self._storage = storage
        self._node_selectors = tuple(node_selectors)

    @cached_property
    def _templates(self) -> list[PodTemplate]:
        waiting = (pod.template for pod in self._pods if pod.node is None)
        return list(dict.fromkeys((*(each.template for each in self._workloads), *waiting)))

    @cached_property
    def requirements(self) -> dict[str, list[Requirement]]:
        """Every distinct test of a node's label, by key."""
        found = [rule for template in self._templates for rule in _node_requirements(template)]
        for volume in self._storage.volumes:
            found += _expressions(volume.node_affinity)
        for storage_class in self._storage.classes:
            found += _expressions(storage_class.allowed_topologies)
        for selector in self._node_selectors:
            found += selector.requirements
        by_key: dict[str, list[Requirement]] = {}
        for rule in dict.fromkeys(found):
            by_key.setdefault(rule.key, []).append(rule)
        return by_key

    @cached_property
    def topology_keys(self) -> frozenset[str]:
        return frozenset(key for each in self._templates for key in _topology_keys(each))

    @cached_property
    def resources(self) -> frozenset[str]:
        return frozenset(
            name
            for template in self._templates
            for container in (*template.containers, *template.init_containers)
            for name in (*container.requests, *container.limits)
        )

    def uses(self, key: str) -> bool:
        return key in self.requirements or key in self.topology_keys

    def users_of(self, key: str) -> list[Workload]:
        return [
            workload
            for workload in self._workloads
            if key in _topology_keys(workload.template)
            or any(rule.key == key for rule in _node_requirements(workload.template))
        ]

    def signature(self, labels: Mapping[str, str]) -> tuple[object, ...]:
        """Equal for two nodes whose labels no rule can tell apart."""
        return (
            *(labels.get(key) for key in self.topology_keys),
            *(
                rule.allows(labels[key])
                for key, rules in self.requirements.items()
                if key in labels
                for rule in rules
            ),
            *(key in labels for key in self.requirements),
        )


def _expressions(terms: Iterable[NodeSelectorTerm] | None) -> list[Requirement]:
    return [rule for term in terms or () for rule in term.expressions]


def _node_requirements(template: PodTemplate) -> Iterator[Requirement]:
    yield from LabelSelector.of(template.node_selector).requirements
    yield from _expressions(template.node_affinity.required)
    yield from _expressions(preferred.term for preferred in template.node_affinity.preferred)


def _topology_keys(template: PodTemplate) -> list[str]:
    keys = [constraint.topology_key for constraint in template.spread]
    for affinity in (template.pod_affinity, template.pod_anti_affinity):
        keys += [term.topology_key for term in (*affinity.required, *affinity.preferred)]
    return keys


class ClusterZones:
    """The cluster's region and zones, and the labels that say where a node is."""

    def __init__(
        self,
        merged: MergedSpec,
        aws: bool,
        dump: DumpedNodes,
        needs: WorkloadNeeds,
        diagnostics: Diagnostics,
    ) -> None:
        regions = (aws_region_of(zone) for each in merged.groups.specs for zone in each.zones or ())
        self._stated_region = merged.cluster.region or next(filter(None, regions), "")
        self._stated_zones = tuple(merged.zones)
        self._seen_zones = tuple(merged.seen_zones)
        self._zone_letters = merged.cluster.zone_letters
        self._aws = aws
        self._dump = dump
        self._needs = needs
        self._diagnostics = diagnostics

    @property
    def region(self) -> str:
        """Empty if nothing shows it."""
        zones = (*self._stated_zones, *filter(None, self._dump.by_zone), *self._seen_zones)
        return self._stated_region or next(filter(None, map(aws_region_of, zones)), "")

    @property
    def known(self) -> tuple[str, ...]:
        """Those of `default` that the input shows."""
        return (
            self._stated_zones
            or tuple(sorted(filter(None, self._dump.by_zone)))
            or self._seen_zones
        )

    def default(self) -> tuple[str | None, ...]:
        """For a group that names none. The only zone is None where dumped nodes have no zone."""
        if self.known:
            return self.known
        if self._dump.nodes and not self._stated_region:
            return (None,)
        zones = self._invented_zones()
        self._diagnostics.assume(
            f"Where the input names no zones, nodes go evenly to {listed(zones)}."
        )
        return zones

    def _invented_zones(self) -> tuple[str, ...]:
        if not self._aws:
            return ("zone-a", "zone-b", "zone-c")
        return usual_zones(self._stated_region, self._zone_letters)

    def labels(self, zone: str | None, *, ec2: bool) -> dict[str, str]:
        if zone is None:
            return {}
        dumped = self._dump.by_zone[zone].labels if zone in self._dump.by_zone else {}
        region = dumped.get(REGION) or aws_region_of(zone) or self._other_region()
        labels = {ZONE: zone, REGION: region} if region else {ZONE: zone}
        if not ec2:
            return labels
        labels |= {LEGACY_ZONE: zone, LEGACY_REGION: region} if region else {LEGACY_ZONE: zone}
        # The EBS driver adds this label, and whatever selects on it shows that the driver is there.
        if EBS_ZONE in dumped or self._needs.uses(EBS_ZONE):
            labels[EBS_ZONE] = zone
        if ZONE_ID in dumped or self._needs.uses(ZONE_ID):
            labels[ZONE_ID] = dumped.get(ZONE_ID) or self._invented_zone_id(zone)
        return labels

    def _other_region(self) -> str:
        if self._stated_region or not self._dump.nodes:
            return self._stated_region or "region-1"
        return self._dump.nodes[0].labels.get(REGION, "")

    def _invented_zone_id(self, zone: str) -> str:
        """`us-west-2b` gets `usw2-az2`. The true pairing differs from account to account."""
        self._diagnostics.assume(f"The values of {ZONE_ID} are made up: az1 for zone a, and so on.")
        region = aws_region_of(zone)
        if region is None or len(zone) != len(region) + 1:
            return zone
        short = _COMPASS.sub(lambda word: word[0][0], region).replace("-", "")
        return f"{short}-az{ord(zone[-1]) - ord('a') + 1}"


class NodeContext(Value, frozen=True):
    dumped: DumpedNodes
    needs: WorkloadNeeds
    zones: ClusterZones
    diagnostics: Diagnostics
    prefix_delegation: bool
    relaxes_min_values: bool
    version: KubernetesVersion
