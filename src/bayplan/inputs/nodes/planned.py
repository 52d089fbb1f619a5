"""Brings a group up to its size: which zone each planned node goes to, and what it is called."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from bayplan.inputs.nodes.spec import MOST_NODES, GroupSpec
from bayplan.model.cluster import Cluster
from bayplan.model.errors import InputError, UsageError
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import HOSTNAME
from bayplan.model.nodes import Node
from bayplan.model.quantity import PODS


class Planner:
    def __init__(self, observed: Iterable[Node]) -> None:
        self.nodes: list[Node] = []
        self._taken = {name for n in observed for name in (n.name, n.labels.get(HOSTNAME))}
        self._in_zone: Counter[str | None] = Counter()

    def fill(
        self,
        spec: GroupSpec,
        members: Sequence[Node],
        templates: Sequence[Node],
        running: Sequence[tuple[str, Sequence[Node]]],
    ) -> int:
        """Adds the nodes that `members` leave the group short of, and returns how many.

        The first stand for the `running` instances: an id, and what the instance may look like.
        """
        present = len(members) + len(running)
        wanted = (present or 1) if spec.count is None else spec.count
        if spec.count is None and spec.max_count is not None:
            wanted = min(wanted, spec.max_count)
        missing = max(wanted - present, 0) if templates else 0
        self._refuse_too_many(spec, missing + len(running))
        in_group = Counter(member.zone for member in members)
        names = self._names(spec.name)
        for id, choices in running:
            node = self._next(_by_zone(choices), in_group, next(names))
            self.nodes.append(replace(node, provider_id=f"aws:///{node.zone or ''}/{id}"))
        by_zone = _by_zone(templates)
        self.nodes += [self._next(by_zone, in_group, next(names)) for _ in range(missing)]
        return missing + len(running)

    def _next(
        self, by_zone: dict[str | None, Node], in_group: Counter[str | None], name: str
    ) -> Node:
        # Auto Scaling evens out each group. Ties go where the cluster has fewer planned nodes.
        zone = min(by_zone, key=lambda zone: (in_group[zone], self._in_zone[zone]))
        in_group[zone] += 1
        self._in_zone[zone] += 1
        labels = FrozenDict(by_zone[zone].labels | {HOSTNAME: name})
        return replace(by_zone[zone], name=name, labels=labels)

    def _names(self, group: str) -> Iterator[str]:
        for number in count(1):
            if (name := f"{group}-{number}") not in self._taken:
                self._taken.add(name)
                yield name

    def _refuse_too_many(self, spec: GroupSpec, missing: int) -> None:
        total = len(self.nodes) + missing
        if total <= MOST_NODES:
            return
        cause = f"would make {total:,} planned nodes; the limit is {MOST_NODES:,}."
        if spec.source.file is None:
            raise UsageError(f"--nodes {cause}")
        raise InputError(f"Node group {spec.name} {cause}", spec.source)


def _by_zone(templates: Sequence[Node]) -> dict[str | None, Node]:
    by_zone: dict[str | None, Node] = {}
    for template in templates:
        by_zone.setdefault(template.zone, template)
    return by_zone


def check_max_pods(max_pods: int) -> None:
    if not 1 <= max_pods < 2**31:
        raise UsageError(f"--max-pods must be from 1 to {2**31 - 1:,}, not {max_pods:,}.")


def with_max_pods(cluster: Cluster, max_pods: int) -> Cluster:
    """Sets kubelet's limit on every planned node and template. Dumped nodes keep theirs."""
    check_max_pods(max_pods)

    def limited(node: Node) -> Node:
        capacity = FrozenDict(node.capacity | {PODS: max_pods})
        allocatable = FrozenDict(node.allocatable | {PODS: max_pods})
        return replace(node, capacity=capacity, allocatable=allocatable)

    return replace(
        cluster,
        nodes=tuple(limited(node) if node.planned else node for node in cluster.nodes),
        node_groups=tuple(
            replace(group, templates=tuple(map(limited, group.templates)))
            for group in cluster.node_groups
        ),
    )
