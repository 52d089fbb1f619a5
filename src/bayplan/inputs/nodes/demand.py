"""What the input's pods and volumes ask of nodes.

It keeps lists short: a label or resource that nothing asks for needs no template of its own, and
no assumption.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from bayplan.model.pods import Pod, PodTemplate
from bayplan.model.selectors import LabelSelector, NodeSelectorTerm, Requirement
from bayplan.model.storage import Storage
from bayplan.model.workloads import Workload


class Demand:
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
