"""A remedy turns a `FixTarget` into `Candidate` changes, which a `DryRun` then checks."""

import gc
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from bayplan.documents import FieldPath, dig
from bayplan.model.cluster import Cluster
from bayplan.model.errors import InputError
from bayplan.model.findings import Finding
from bayplan.model.source import Source
from bayplan.model.workloads import Workload
from bayplan.questions.context import PlanContext
from bayplan.remedies.edits.edit import Edit, EditError
from bayplan.remedies.edits.workspace import Workspace
from bayplan.remedies.findings import PlanFindings
from bayplan.simulation.autoscaling.node_groups import EC2_LIMITS, ScaleUp
from bayplan.simulation.autoscaling.refusals import Refusal
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.simulator import Simulator

MAX_POOLS = 4
"""How many NodePools a remedy tries, since each attempt costs a plan."""


class Candidate(NamedTuple):
    """A change that might fix a finding."""

    title: str
    """The change, in a line: `maxSurge: 0, maxUnavailable: 1`."""
    edits: tuple[Edit, ...]
    cost: str
    """The drawbacks of the change, as whole sentences."""
    weakens: bool = False
    """It gives up a protection that the user asked for, so it needs `--allow-weaker`."""
    optional: bool = False
    """Only the owner can judge it, as with one more replica. It is offered, and never chosen."""
    added_nodes: int = 0
    """Nodes cost money, so a change that adds none ranks first."""
    steps: tuple[str, ...] = ()
    """Shell lines or instructions, for what no edit can do."""
    dry_run_options: tuple[tuple[str, Any], ...] = ()
    """Arguments of `load` that simulate `steps` in a dry run. A candidate that has them is offered,
    and never written.
    """
    dry_run_nodes: tuple[tuple[str, int], ...] = ()
    """Nodes to launch in a dry run, by group, where no file gives the group's size."""
    failed_because: str | None = None
    """Set if the remedy could not work the change out. It is then only listed as tried."""
    monthly_change: float | None = 0.0
    """As in `Option`. A dry run measures it."""
    is_cheaper: bool = False
    """It costs less than another candidate, so it is checked even once that one has worked."""

    @property
    def is_writable(self) -> bool:
        return bool(self.edits) and not (self.dry_run_options or self.dry_run_nodes)

    def applied_to(self, workspace: Workspace) -> Workspace:
        """Raises EditError."""
        workspace = workspace.edited(self.edits)
        return (
            workspace.with_options(**dict(self.dry_run_options))
            if self.dry_run_options
            else workspace
        )

    def combined_with(self, other: "Candidate", separator: str = "; ") -> "Candidate":
        return self._replace(
            title=self.title + separator + other.title,
            edits=self.edits + other.edits,
            cost=f"{self.cost} {other.cost}",
            weakens=self.weakens or other.weakens,
            steps=self.steps + other.steps,
            dry_run_options=self.dry_run_options + other.dry_run_options,
        )

    @property
    def size(self) -> int:
        """How many values it sets or removes."""
        return sum(_count_values(edit.value) for edit in self.edits) + len(self.steps)


@dataclass(frozen=True)
class FixTarget:
    """A finding to fix, with the files and the cluster in which it was found."""

    finding: Finding
    workspace: Workspace
    context: PlanContext
    findings: PlanFindings
    alike: tuple[Finding, ...]
    """It, and the others to fix that have the same cause. A change to nodes is sized for all."""
    among_many: bool
    """Then it is not worth measuring a change that would not be chosen."""

    @property
    def cluster(self) -> Cluster:
        return self.context.cluster

    @cached_property
    def workload(self) -> Workload | None:
        """The workload that the finding names, if any."""
        id, unplanned = self.finding.object, self.cluster.unplanned_workloads
        controller = self.context.simulator.controller_of.get(id)
        return (
            controller.workload if controller else next((w for w in unplanned if w.id == id), None)
        )

    def refusals(self, *checks: str) -> list[Refusal]:
        """The NodePools' refusals, by these checks, of the workload's first Pending pod."""
        simulator = self.context.simulator
        controller = simulator.controller_of.get(self.finding.object)
        pods = controller.pending[:1] if controller else ()
        found = (each for pod in pods for each in simulator.refusals.get(pod, ()))
        return [
            each for each in found if each.check in checks and each.group and each.group.node_pool
        ][:MAX_POOLS]

    def value_at(self, source: Source, id: str, path: FieldPath = ()) -> Any:
        """The value at `path` of an object as the input has it, or None."""
        return dig(self.workspace.data(source, id), *path)


Remedy = Callable[[FixTarget], Iterable[Candidate]]


@dataclass(frozen=True)
class NodeRemedy:
    """A remedy that changes nodes. It applies edits to measure them, so it can fail early."""

    title: str
    """What the report calls it if it fails before it has a candidate."""
    remedy: Remedy

    def __call__(self, target: FixTarget) -> Iterator[Candidate]:
        try:
            yield from self.remedy(target)
        except (EditError, InputError) as error:
            reason = f"the change cannot be made: {error}"
            yield Candidate(self.title, (), "", failed_because=reason)


def node_remedy(title: str) -> Callable[[Remedy], NodeRemedy]:
    return lambda remedy: NodeRemedy(title, remedy)


def with_nodes_launched(cluster: Cluster, added: Iterable[tuple[str, int]]) -> Cluster:
    """As if the groups had been scaled by hand, and their maximum sizes raised to match."""
    groups = {group.name: group for group in cluster.node_groups}
    if not (requests := [ScaleUp(groups[name], count) for name, count in added]):
        return cluster
    simulator = Simulator(cluster, SeededChooser(0))
    simulator.node_groups.launch(requests, EC2_LIMITS)
    return replace(cluster, nodes=tuple(simulator.state.nodes))


def context_after(target: FixTarget, candidate: Candidate) -> PlanContext:
    """For remedies that must measure a change first. Raises EditError or InputError."""
    return context_of(target, cluster_after(target, candidate), ())


def cluster_after(target: FixTarget, candidate: Candidate) -> Cluster:
    cluster = candidate.applied_to(target.workspace).load()
    return with_nodes_launched(cluster, candidate.dry_run_nodes)


def context_of(
    target: FixTarget, cluster: Cluster, asked: Iterable[str], focus: Collection[str] | None = None
) -> PlanContext:
    collect_garbage()
    seed, runs, limits = target.context.seed, target.context.runs, target.context.limits
    return PlanContext(cluster, seed, asked, runs=runs, limits=limits, focus=focus)


class _GarbageCollector:
    """A discarded simulator is cyclic garbage, and too old by then for Python to look at soon."""

    _GROWTH = 1.5

    def __init__(self) -> None:
        self._due = 0.0

    def __call__(self) -> None:
        if sys.getallocatedblocks() > self._due:
            if self._due:
                gc.collect()
            self._due = self._GROWTH * sys.getallocatedblocks()


collect_garbage = _GarbageCollector()


def _count_values(value: Any) -> int:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return max(sum(map(_count_values, items)), 1)
