"""Brings a group up to its size: which zone each planned node goes to, and what it is called."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from bayplan.inputs.nodes.spec import MOST_NODES, GroupSpec
from bayplan.model.errors import InputError, UsageError
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import HOSTNAME
from bayplan.model.nodes import Node


class Planner:
    def __init__(self, observed: Iterable[Node]) -> None:
        self.nodes: list[Node] = []
        self._taken = {name for n in observed for name in (n.name, n.labels.get(HOSTNAME))}
        self._in_zone: Counter[str | None] = Counter()

    def fill(self, spec: GroupSpec, members: Sequence[Node], templates: Sequence[Node]) -> int:
        """Adds the nodes that `members` leave the group short of, and returns how many."""
        wanted = (len(members) or 1) if spec.count is None else spec.count
        if spec.count is None and spec.max_count is not None:
            wanted = min(wanted, spec.max_count)
        missing = max(wanted - len(members), 0) if templates else 0
        self._refuse_too_many(spec, missing)
        by_zone: dict[str | None, Node] = {}
        for template in templates:
            by_zone.setdefault(template.zone, template)
        in_group = Counter(member.zone for member in members)
        for _, name in zip(range(missing), self._names(spec.name), strict=False):
            # Auto Scaling evens out each group. Ties go where the cluster has fewer planned nodes.
            zone = min(by_zone, key=lambda zone: (in_group[zone], self._in_zone[zone]))
            in_group[zone] += 1
            self._in_zone[zone] += 1
            labels = FrozenDict(by_zone[zone].labels | {HOSTNAME: name})
            self.nodes.append(replace(by_zone[zone], name=name, labels=labels))
        return missing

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
