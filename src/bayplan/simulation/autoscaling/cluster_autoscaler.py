"""cluster-autoscaler: estimates what each group would need, and grows the one that it prefers.

It follows the documentation; no recording checks it. It also stands for an autoscaler of which the
input shows only that it exists. That one is taken to be able to pick a node's zone and type.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.cluster_autoscaler import ClusterAutoscalerSettings
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import EBS_ZONE, INSTANCE_TYPE, LEGACY_ZONE, ZONE, ZONE_ID
from bayplan.model.nodes import Autoscaler, Node, NodeGroup
from bayplan.model.prices import offering_of
from bayplan.model.quantity import CPU, MEMORY
from bayplan.model.wording import listed
from bayplan.simulation.autoscaling.node_groups import ALL_LIMITS, Limit, NodeGroups, ScaleUp
from bayplan.simulation.autoscaling.refusals import Provisioned, Refusal
from bayplan.simulation.scheduler.scheduler import Scheduler
from bayplan.simulation.state.pods import UNPLACED, AdmittedTemplate, SimPod

_FIRST_WITH_LEAST_WASTE = 33
"""Before this release the default expander was `random`."""
_DIFFERENT_IN_SIMILAR_GROUPS = (
    *(ZONE, LEGACY_ZONE, EBS_ZONE, ZONE_ID),
    *("eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name"),
    *("k8s.amazonaws.com/eniConfig", "lifecycle"),
)
_GROUP_FOR_EACH_ZONE = "Use one node group per zone, with --balance-similar-node-groups."


class EstimatedNode(NamedTuple):
    template: Node
    pods: list[SimPod]


class ScaleUpOption(NamedTuple):
    group: NodeGroup
    nodes: list[EstimatedNode]
    waste: tuple[float, float]
    """The shares of the new nodes' CPU and memory that would stay unused."""
    suits: set[SimPod]
    """The pods that an empty node of the group would take, as far as other nodes do not matter."""


_EXPANDERS: Mapping[str, Callable[[ScaleUpOption], tuple[float, ...]]] = {
    "least-waste": lambda option: option.waste,
    "most-pods": lambda option: (-sum(len(node.pods) for node in option.nodes),),
    "least-nodes": lambda option: (len(option.nodes),),
    "priority": lambda option: (inf if (p := option.group.expander_priority) is None else -p,),
}
"""Each keeps the options for which it gives the least."""


class ClusterAutoscaler:
    def __init__(self, scheduler: Scheduler, node_groups: NodeGroups) -> None:
        self._scheduler, self._state, self._node_groups = scheduler, scheduler.state, node_groups
        self._settings = self._state.cluster.cluster_autoscaler
        self.groups = [
            group
            for group in self._state.cluster.node_groups
            if (group.autoscaler or group.undiscovered_because) and not group.node_pool
        ]

    def provision(self, pods: Sequence[SimPod]) -> Provisioned:
        refusals: dict[SimPod, list[Refusal]] = {pod: [] for pod in pods}
        batches = _largest_first(pods)
        estimates = [self._estimate(group, batches, refusals) for group in self.groups]
        options = [each for each in estimates if each.nodes]
        if not options:
            return Provisioned({}, refusals)
        best = self._expand(options)
        requests = self._requests(best, options)
        rows = [row for each in self._node_groups.launch_each(requests, ALL_LIMITS) for row in each]
        return Provisioned(self._assign(best, rows, refusals), refusals)

    def _expand(self, options: list[ScaleUpOption]) -> ScaleUpOption:
        if not all(_uses_cluster_autoscaler(each.group) for each in options):
            return min(options, key=_EXPANDERS["least-waste"])
        minor = self._settings.minor_version or self._state.cluster.version.minor
        default = "least-waste" if minor >= _FIRST_WITH_LEAST_WASTE else "random"
        for name in self._settings.expanders or (default,):
            if name == "random":
                break
            least = min(map(_EXPANDERS[name], options))
            options = [each for each in options if _EXPANDERS[name](each) == least]
        return options[self._state.chooser.choose("node-group", options) if len(options) > 1 else 0]

    def _requests(self, best: ScaleUpOption, options: Sequence[ScaleUpOption]) -> list[ScaleUp]:
        if not _uses_cluster_autoscaler(best.group):
            return [ScaleUp(best.group, 1, [node.template]) for node in best.nodes]
        served = {pod for node in best.nodes for pod in node.pods}
        groups = [best.group] + [
            each.group
            for each in options
            if self._settings.balances_similar_groups and each is not best and served <= each.suits
            if _are_similar(best.nodes[0].template, each.nodes[0].template, self._settings)
        ]
        # It sets an Auto Scaling group's size, and Auto Scaling picks the zones.
        startable = {group.name: self._startable(group) for group in groups}
        sizes = Counter(node.group for node in self._state.nodes)
        requests = []
        for template, _ in best.nodes:
            with_room = [g for g in groups if g.max_count is None or sizes[g.name] < g.max_count]
            group = min(with_room or groups, key=lambda group: sizes[group.name])
            sizes[group.name] += 1
            alike = [t for t in startable[group.name] if t.allocatable == template.allocatable]
            requests.append(ScaleUp(group, 1, alike or startable[group.name]))
        return requests

    def _assign(
        self, option: ScaleUpOption, rows: Sequence[int], refusals: dict[SimPod, list[Refusal]]
    ) -> dict[int, list[SimPod]]:
        """Gives each launched node the pods of a planned one, in its own zone if there is one."""
        by_zone: dict[str | None, list[EstimatedNode]] = {}
        for node in reversed(option.nodes):
            by_zone.setdefault(node.template.zone, []).append(node)
        given: dict[int, list[SimPod]] = {}
        for row in rows:
            if planned := by_zone.get(self._state.nodes[row].zone):
                given[row] = planned.pop().pods
        elsewhere = [node for nodes in by_zone.values() for node in reversed(nodes)]
        for row, node in zip([row for row in rows if row not in given], elsewhere, strict=False):
            given[row] = node.pods
            for pod in node.pods if self._state.nodes[row].group == option.group.name else ():
                refusals[pod].append(_wrong_zone(option.group, [node.template]))
        return dict(sorted(given.items()))

    def _estimate(
        self,
        group: NodeGroup,
        batches: Sequence[list[SimPod]],
        refusals: dict[SimPod, list[Refusal]],
    ) -> ScaleUpOption:
        """Packs the pods, largest first, onto as few new nodes as the filters allow."""
        state, first_new = self._state, len(self._state.nodes)
        actual = self._startable(group)
        predicted = self._predicted(group, actual)
        suiting = self._suiting(group, [*predicted, *actual], batches)
        used: list[Node] = []
        suits: set[SimPod] = set()
        with state.journal.trial():
            for pods, passes in zip(batches, suiting, strict=True):
                choices = [each for each, ok in zip(predicted, passes, strict=False) if ok]
                suits.update(pods if choices else ())
                refusal = self._ignores(group, pods[0])
                if not refusal and group.autoscaler:
                    self._pack(group, choices, pods, used)
                if left := [pod for pod in pods if pod.row == UNPLACED]:
                    fitting_actual = [
                        t for t, ok in zip(actual, passes[len(predicted) :], strict=True) if ok
                    ]
                    refusal = refusal or self._why_not(
                        group, predicted, choices, fitting_actual, left[0]
                    )
                    for pod in left:
                        refusals[pod].append(refusal)
            rows = range(first_new, len(state.nodes))
            given = [[pod for pod in state.pods_on[row] if pod in refusals] for row in rows]
            cpu, memory = (self._unused(name, rows) for name in (CPU, MEMORY))
        nodes = [EstimatedNode(*pair) for pair in zip(used, given, strict=True)]
        return ScaleUpOption(group, nodes, (cpu, memory), suits)

    def _ignores(self, group: NodeGroup, pod: SimPod) -> Refusal | None:
        cutoff = self._settings.priority_cutoff
        if _uses_cluster_autoscaler(group) and pod.admitted.priority < cutoff:
            return Refusal(group, "priority", wanted=cutoff, found=pod.admitted.priority)
        return None

    def _pack(
        self, group: NodeGroup, templates: Sequence[Node], pods: list[SimPod], used: list[Node]
    ) -> None:
        """Adds to `used` the template of each node that the pods need."""
        if used:
            self._scheduler.schedule(pods, preempt=False)
        fills_evenly = True
        while (pods := _unplaced(pods)) and self._room_in_cluster(group) > 0:
            in_order = self._node_groups.emptiest_first(templates)
            taken = next((t for t in in_order if self._try(group, [t], pods)), None)
            if taken is None:
                return
            used.append(taken)
            # Unless a topology rule interferes, each further node takes as many as this one did.
            left = _unplaced(pods)
            each = len(pods) - len(left)
            more = int(min(len(left) // each, self._room(group, taken)))
            if fills_evenly and more > 1:
                first = len(self._state.nodes)
                alike = [t for t in templates if t.allocatable == taken.allocatable]
                fills_evenly = self._try(group, alike, left[: more * each], more)
                used += (self._state.nodes[row] for row in range(first, len(self._state.nodes)))

    def _try(
        self,
        group: NodeGroup,
        templates: Sequence[Node],
        pods: list[SimPod],
        nodes: int = 1,
        limits: frozenset[Limit] = ALL_LIMITS,
    ) -> bool:
        """Keeps one node if the first pod then fits, and several if all do and none is empty."""
        mark = self._state.journal.mark()
        if rows := self._node_groups.launch([ScaleUp(group, nodes, templates)], limits):
            self._scheduler.schedule(pods, preempt=False)
        taken = {pod.row for pod in pods}
        is_kept = (
            pods[0].row != UNPLACED if nodes == 1 else taken == set(rows) and len(rows) == nodes
        )
        if not is_kept:
            self._state.journal.rewind(mark)
        return is_kept

    def _room(self, group: NodeGroup, template: Node) -> float:
        room = self._node_groups.room(group, [template])
        return min(inf if room is None else room, self._room_in_cluster(group))

    def _room_in_cluster(self, group: NodeGroup) -> float:
        most = self._settings.max_nodes_total
        return most - len(self._state.nodes) if most and _uses_cluster_autoscaler(group) else inf

    def _why_not(
        self,
        group: NodeGroup,
        predicted: Sequence[Node],
        choices: Sequence[Node],
        fitting_actual: Sequence[Node],
        pod: SimPod,
    ) -> Refusal:
        """`choices` are the predicted templates that suit the pod."""
        if not predicted:
            return Refusal(group, "unavailable")

        def would_fit(template: Node) -> bool:
            with self._state.journal.trial():
                return self._try(group, [template], [pod], limits=frozenset())

        # Below every limit, packing has tried them already.
        at_limit = (each for each in choices if self._room(group, each) <= 0)
        if group.autoscaler and any(map(would_fit, at_limit)):
            if self._room_in_cluster(group) > 0:
                return Refusal(group, "max-size", wanted=group.max_count or 0)
            total = f"--max-nodes-total={self._settings.max_nodes_total}"
            why = f"the cluster reaches cluster-autoscaler's {total}. Raise --max-nodes-total."
            return Refusal(group, "skipped", why)
        fitting = [
            t for t in fitting_actual if (not group.autoscaler or t not in choices) and would_fit(t)
        ]
        if not fitting:
            return Refusal(
                group, "filters", node=(choices or fitting_actual or self._startable(group))[0]
            )
        if group.undiscovered_because:
            return Refusal(group, "skipped", group.undiscovered_because)
        if {each.zone for each in fitting}.isdisjoint(each.zone for each in predicted):
            return _wrong_zone(group, fitting)
        return _untagged(group)

    def _suiting(
        self, group: NodeGroup, templates: Sequence[Node], batches: Sequence[list[SimPod]]
    ) -> list[list[bool]]:
        """For each batch, which templates pass the checks on which other nodes have no bearing."""
        if not templates:
            return [[] for _ in batches]
        with self._node_groups.preview(ScaleUp(group, 1, [each]) for each in templates) as rows:
            cycles = (self._scheduler.cycle(pods[0]) for pods in batches)
            return [each.passes_local_checks()[rows.start :].tolist() for each in cycles]

    def _predicted(self, group: NodeGroup, actual: list[Node]) -> list[Node]:
        """It takes a new node to be like one that the group has, or else as its tags say."""
        if not _uses_cluster_autoscaler(group):
            return actual
        members = [node for node in self._state.nodes if node.group == group.name]
        zones = {node.zone for node in members if node.ready}
        like = [t for t in actual if t.zone in zones] or [
            t for t in actual if t.zone == actual[0].zone
        ]
        return like if members else [_as_tagged(each, group) for each in like]

    def _startable(self, group: NodeGroup) -> list[Node]:
        prices = self._state.cluster.prices
        return [
            each
            for each in filter(self._node_groups.launch_filter(group), group.templates)
            if INSTANCE_TYPE not in each.labels or prices.is_available(offering_of(each))
        ]

    def _unused(self, resource: str, rows: range) -> float:
        offered = int(self._state.nodes.allocatable(resource)[rows.start :].sum())
        return 1 - int(self._state.requested(resource)[rows.start :].sum()) / max(offered, 1)


def _uses_cluster_autoscaler(group: NodeGroup) -> bool:
    return group.autoscaler == Autoscaler.CLUSTER_AUTOSCALER


def _unplaced(pods: Sequence[SimPod]) -> list[SimPod]:
    return [pod for pod in pods if pod.row == UNPLACED]


def _as_tagged(template: Node, group: NodeGroup) -> Node:
    if (tags := group.template_tags) is None:
        return template
    labels = {k: v for k, v in template.labels.items() if k not in tags.missing_labels}
    return replace(template, labels=FrozenDict(labels | tags.labels), taints=tags.taints)


def _untagged(group: NodeGroup) -> Refusal:
    why = (
        "it has no nodes, so cluster-autoscaler knows only the labels and taints in its "
        "node-template tags, and by those the pod does not fit. Tag its Auto Scaling group with "
        "k8s.io/cluster-autoscaler/node-template/label/KEY for each label, as eksctl's "
        "propagateASGTags: true does."
    )
    return Refusal(group, "skipped", why)


def _wrong_zone(group: NodeGroup, needed: Sequence[Node]) -> Refusal:
    zones = listed(sorted({str(each.zone) for each in needed}))
    why = (
        f"the pod needs a node in {zones}, and cluster-autoscaler cannot ask a multi-zone group "
        f"for one zone. {_GROUP_FOR_EACH_ZONE}"
    )
    return Refusal(group, "skipped", why)


def _are_similar(one: Node, other: Node, settings: ClusterAutoscalerSettings) -> bool:
    """Capacity is equal but for 1.5% of memory, and allocatable is within 5%."""
    if settings.balancing_labels:
        keys = settings.balancing_labels
        return all(key in one.labels and one.labels[key] == other.labels.get(key) for key in keys)

    def within(share: float, first: int, second: int) -> bool:
        return abs(first - second) <= share * max(first, second)

    ignored = {*_DIFFERENT_IN_SIMILAR_GROUPS, *settings.balancing_ignored_labels}
    return all(key in ignored for key, _ in one.labels.items() ^ other.labels.items()) and all(
        within(0.015 * (name == MEMORY), one.capacity.get(name, 0), other.capacity.get(name, 0))
        and within(0.05, one.allocatable.get(name, 0), other.allocatable.get(name, 0))
        for name in one.capacity.keys() | other.capacity.keys()
    )


def _largest_first(pods: Sequence[SimPod]) -> list[list[SimPod]]:
    alike: dict[tuple[AdmittedTemplate, tuple[str, ...]], list[SimPod]] = {}
    for pod in pods:
        alike.setdefault((pod.admitted, pod.claims), []).append(pod)

    def size(pods: list[SimPod]) -> list[int]:
        return [-pods[0].admitted.requests.get(name, 0) for name in (CPU, MEMORY)]

    return sorted(alike.values(), key=size)
