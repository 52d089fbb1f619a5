"""Finds the fewest nodes to add to one group to fix a finding, and the edits that add them."""

import shlex
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from bayplan.model.cluster import Cluster
from bayplan.model.errors import BayplanError
from bayplan.model.findings import Finding
from bayplan.model.names import INSTANCE_TYPE
from bayplan.model.nodes import Autoscaler, NodeGroup
from bayplan.model.wording import counted
from bayplan.questions.context import PlanContext
from bayplan.questions.plan import plan
from bayplan.remedies.candidate import Candidate, FixTarget, cluster_after, context_of, node_remedy
from bayplan.remedies.edits.edit import Edit
from bayplan.remedies.edits.workspace import Workspace
from bayplan.remedies.findings import PlanFindings, may_be_due_to_nodes
from bayplan.remedies.nodes.definitions import (
    SourceMapping,
    config_groups,
    eksctl_groups,
    in_terraform,
)
from bayplan.remedies.nodes.instance_type import larger_type
from bayplan.simulation.autoscaling.node_groups import EC2_LIMITS, one_of_each
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.simulator import Simulator

_MAX_GROUPS = 4

_MAX_ADDED_NODES = 2_000


@node_remedy("more nodes")
def more_nodes(target: FixTarget) -> Iterator[Candidate]:
    """One candidate for each group that could help, and a larger type where that costs less. If
    no count works, the highest tried.
    """

    def fewest(cluster_with: Callable[[int], Cluster], most: int) -> int | None:
        return next(iter(least_amounts(target, cluster_with, most, 0)), None)

    for group in _likeliest_groups(target) if may_be_due_to_nodes(target.finding) else ():
        resize = GroupResize(target, group)
        if not resize.is_possible:
            continue
        if target.among_many and not resize.is_automatic:
            yield Candidate("more nodes, which `bayplan capacity` counts", (), "")
            continue
        most = _search_limit(target, resize)
        counts = least_amounts(target, resize.cluster_with, most, resize.max_added)
        # With the fewer of two counts, updates get stuck. Among many, no second change cures all.
        yield from map(resize.candidate, (counts[-1:] if target.among_many else counts) or [most])
        grown = resize.candidate(counts[0]) if counts else None
        total = resize.start + (counts[0] if counts else most)
        yield from filter(None, [larger_type(target, group, grown, total, fewest)])


def least_amounts(
    target: FixTarget, cluster_with: Callable[[int], Cluster], most: int, ceiling: int
) -> list[int]:
    """The least amount up to `most` that fixes the finding, and as many alike as `most` does.

    Nodes that only just hold Pending pods may leave no room to update them. If that takes more,
    the larger amount follows, up to `ceiling`.
    """
    asked = tuple(target.findings.questions_behind(target.alike))
    objects = {each.object for each in target.alike}

    @cache
    def left(amount: int) -> set[Finding]:
        after = _findings_with(target, partial(cluster_with, amount), asked, objects)
        if after is None or _newly_stuck(target, after):
            return set(target.alike)
        return {each for each in target.alike if after.still_has(each, target.findings)}

    def is_enough(amount: int) -> bool:
        return not left(amount) or (
            target.finding not in left(amount) and left(amount) <= left(most)
        )

    def stuck(among: set[str], amount: int) -> set[str]:
        after = _findings_with(target, partial(cluster_with, amount), ("rollout",), among)
        return among if after is None else _newly_stuck(target, after)

    def can_update(among: set[str], amount: int) -> bool:
        return is_enough(amount) and not stuck(among, amount)

    fewest = _smallest_count(is_enough, 1, most)
    if not (fewest and ceiling and target.finding.code == "pending") or "rollout" in asked:
        return [fewest] if fewest else []
    # Updates are slow to simulate, so a search asks only about those that were found stuck.
    amount: int | None = fewest
    while amount and (found := stuck(objects, amount)):
        amount = _smallest_count(partial(can_update, found), amount + 1, min(2 * most, ceiling))
    return sorted({fewest, amount or fewest})


class GroupResize:
    """Builds the candidates that add nodes to one group, however the input defines it."""

    def __init__(self, target: FixTarget, group: NodeGroup) -> None:
        self._target = target
        self.group = group
        self.size = sum(node.group == group.name for node in target.context.state.nodes)
        room = target.context.simulator.node_groups.room_by_limit(group, group.templates)
        self.max_added = min(
            (room[each] for each in room if each in EC2_LIMITS), default=_MAX_ADDED_NODES
        )
        """The most that EC2 would launch, whatever the size of the group."""

    @property
    def is_possible(self) -> bool:
        """An autoscaler's group needs a limit, and a file in which to raise it."""
        if not self.max_added or not self.group.autoscaler:
            return self.max_added > 0
        return self.group.max_count is not None and bool(self.candidate(1).edits)

    @property
    def start(self) -> int:
        """The count that nodes are added to: for an autoscaler's group, its limit."""
        return (self.group.max_count or 0) if self.group.autoscaler else self.size

    @property
    def is_automatic(self) -> bool:
        candidate = self.candidate(1)
        return candidate.is_writable and not candidate.optional

    def candidate(self, added: int) -> Candidate:
        name, workspace, finding = self.group.name, self._target.workspace, self._target.finding
        count = self.start + added
        if self.group.autoscaler:
            # What an autoscaler may add is counted already, so only its limit can be in the way.
            edits = _max_size_edits(workspace, name, count)
            title = f"{name}: up to {counted(count, 'node')}, from {self.start}"
            cost = f"Up to {self._nodes(added)} to pay for."
            return Candidate(title, tuple(edits), cost, added_nodes=added)
        candidate = Candidate(
            f"{name}: {counted(count, 'node')}, from {self.size}",
            tuple(_count_edits(workspace, name, count)),
            f"{self._nodes(added)} to pay for.",
            # These would stand idle until every HPA is at its maximum.
            optional=(finding.code, finding.severity) == ("pending", "warning"),
            added_nodes=added,
            steps=self._steps(count),
        )
        if candidate.edits:
            return candidate
        return candidate._replace(dry_run_nodes=((name, added),))

    def cluster_with(self, added: int) -> Cluster:
        return cluster_after(self._target, self.candidate(added))

    def _nodes(self, added: int) -> str:
        types = {node.labels.get(INSTANCE_TYPE) for node in self.group.templates}
        of_type = f"{types.pop()} " if len(types) == 1 and None not in types else ""
        return counted(added, f"more {of_type}node")

    def _steps(self, count: int) -> tuple[str, ...]:
        """eksctl does not resize a group that exists when its file changes."""
        name, cluster = self.group.name, self._target.cluster
        if in_terraform(source := self.group.source):
            managed = "aws_eks_node_group." in str(source.within)
            size = "scaling_config.desired_size" if managed else "desired_capacity"
            return (
                f"Set {size} to {count}, and max_size to at least that, in {source.within}. "
                "Where Terraform ignores changes to that size, scale the group in AWS too.",
            )
        if name not in eksctl_groups(self._target.workspace) or not cluster.name:
            return (f"Grow the node group {name} to {counted(count, 'node')}.",)
        most = max(count, self.group.max_count or 0)
        sizes = f"--nodes={count} --nodes-max={most}"
        names = shlex.join((f"--cluster={cluster.name}", f"--name={name}"))
        return (f"eksctl scale nodegroup {names} {sizes}",)


def _likeliest_groups(target: FixTarget) -> list[NodeGroup]:
    """Each attempt costs a plan, so few groups are tried: those that the workload may use."""
    groups = [each for each in target.cluster.node_groups if each.templates]
    groups = [each for each in groups if each.autoscaler != Autoscaler.KARPENTER]
    if controller := target.context.simulator.controller_of.get(target.finding.object):
        groups = [g for g in groups if _can_run_on(controller, g, target.context.simulator)]
    return groups[:_MAX_GROUPS]


def _can_run_on(controller: Controller, group: NodeGroup, simulator: Simulator) -> bool:
    with simulator.node_groups.preview(one_of_each([group])) as rows:
        cycle = controller.next_cycle()
        return cycle is not None and bool(cycle.eligible()[rows.start :].any())


def _search_limit(target: FixTarget, resize: GroupResize) -> int:
    """A node for each Pending pod, and the group again with one more in each zone."""
    pending = sum(len(outcome.pending) for outcome in target.context.workloads.values())
    # At an HPA's maximum, more are Pending than now.
    pending = max(pending, int(sum(f.size or 0 for f in target.alike if f.code == "pending")))
    zones = len({node.zone for node in resize.group.templates})
    return min(pending + resize.size + zones, resize.max_added)


def _smallest_count(is_enough: Callable[[int], bool], least: int, most: int) -> int | None:
    """Tries both ends, and searches between them only if the upper end is enough."""
    if least <= most and is_enough(least):
        return least
    if most <= least or not is_enough(most):
        return None
    failed, step = least, 1
    while failed + step < most and not is_enough(failed + step):
        failed, step = failed + step, step * 2
    between = range(failed + 1, min(failed + step, most))
    return between.start + bisect_left(between, True, key=is_enough)


def _findings_with(
    target: FixTarget, cluster: Callable[[], Cluster], asked: Iterable[str], focus: set[str]
) -> PlanFindings | None:
    """None if the change cannot be made, or leaves more pods Pending."""
    try:
        context = context_of(target, cluster(), asked, focus)
        is_worse = _pending_pods(context) > _pending_pods(target.context)
        return None if is_worse else PlanFindings(plan(context, pods=False))
    except BayplanError:
        return None


def _pending_pods(context: PlanContext) -> int:
    """A DaemonSet that fits nowhere has one more for each node, which is no reason against it."""
    owners = context.simulator.owners.values()
    return sum(len(each.pending) for each in owners if not each.workload.assumed)


def _newly_stuck(target: FixTarget, after: PlanFindings) -> set[str]:
    return _stuck_workloads(after.faults) - _stuck_workloads(target.findings.faults)


def _stuck_workloads(findings: Iterable[Finding]) -> set[str]:
    return {f.object for f in findings if f.code == "rollout-stuck" and f.severity == "error"}


def _count_edits(workspace: Workspace, name: str, count: int) -> list[Edit]:
    """A `Config` overrides eksctl's file but launches nothing, so both must say it."""
    eksctl, config = eksctl_groups(workspace).get(name), config_groups(workspace).get(name)
    edits: list[Edit] = []
    if eksctl:
        if not _is_at_least(eksctl, "desiredCapacity", count):
            edits.append(eksctl.edit(("desiredCapacity",), count))
        edits += _raise_limit(eksctl, "maxSize", count)
    if config:
        if not eksctl or config.data.get("count") is not None:
            edits.append(config.edit(("count",), count))
        edits += _raise_limit(config, "maxCount", count)
    return edits


def _max_size_edits(workspace: Workspace, name: str, most: int) -> list[Edit]:
    """Raises the maximum size of a group that an autoscaler manages."""
    eksctl, config = eksctl_groups(workspace).get(name), config_groups(workspace).get(name)
    edits = list(_raise_limit(config, "maxCount", most)) if config else []
    if eksctl and not _is_at_least(eksctl, "maxSize", most):
        edits.append(eksctl.edit(("maxSize",), most))
    return edits


def _is_at_least(entry: SourceMapping, key: str, least: int) -> bool:
    value = entry.data.get(key)
    return isinstance(value, int) and value >= least


def _raise_limit(entry: SourceMapping, key: str, least: int) -> Iterator[Edit]:
    """A limit that is not written follows the count, and needs no edit."""
    if entry.data.get(key) is not None and not _is_at_least(entry, key, least):
        yield entry.edit((key,), least)
