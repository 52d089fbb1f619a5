"""What the commands answer. Each reply is plain data, and is written out as JSON field by field."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec.structs import replace

from bayplan.model.findings import SEVERITIES, Finding, Severity, Waived
from bayplan.model.frozen import Value
from bayplan.model.quantity import Units
from bayplan.model.replies.addresses import NodeAddresses, PoolStep, SubnetAddresses, Tuning
from bayplan.model.replies.detail import Detail, Timeline
from bayplan.model.replies.outage import AxisLoss, NodeDrain, Upgrade
from bayplan.model.replies.rollout import (
    NO_RANGE,
    Drift,
    Finishes,
    Placement,
    Range,
    RolloutFigures,
)
from bayplan.model.replies.traffic import ServiceTraffic
from bayplan.model.selectors import Labels

Status = Literal["ok", "warn", "fail", "unknown", "skipped", "waived", "known"]
"""The last two replace `warn` or `fail` once all that caused it is waived, or in the baseline."""


class Reply(Value, frozen=True, kw_only=True):
    version: int = 1
    complete: bool
    """False if pods or nodes that the input stands for are missing from the plan."""
    kubernetes_version: str
    """The release whose scheduler was followed."""
    assumptions: tuple[str, ...]
    findings: tuple[Finding, ...]
    """Errors first, then warnings, then notes."""
    waived: tuple[Waived, ...] = ()
    known: tuple[Finding, ...] = ()
    """In the baseline already. Neither these nor the waived are among `findings`."""
    baseline: str | None = None
    """What it was compared with."""

    def has_findings(self, at_least: Severity = "error") -> bool:
        severe = SEVERITIES[: SEVERITIES.index(at_least) + 1]
        return any(finding.severity in severe for finding in self.findings)

    @property
    def is_undecided(self) -> bool:
        """It is incomplete, or one of its answers is `?`. This is what `--strict` fails on."""
        answers = (*getattr(self, "answers", ()), getattr(self, "answer", None))
        return (
            not self.complete
            or any(isinstance(each, Answer) and each.is_undecided for each in answers)
            or getattr(self, "finishes", None) == "unknown"
            or bool(getattr(self, "unchecked", ()))
        )


class Answer(Value, frozen=True):
    """The verdict of one question, in a line."""

    question: str
    status: Status
    summary: str
    causes: tuple[str, ...] | None = None
    """The subjects of the errors and warnings behind the status. None stands for all."""
    unchecked: tuple[str, ...] = ()
    """The objects that the question covers and did not check. With any, it is never `ok`."""
    unchecked_reasons: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """The same objects, by why."""

    @property
    def is_undecided(self) -> bool:
        is_accepted = self.status in ("waived", "known")
        return self.status == "unknown" or (is_accepted and bool(self.unchecked))


class WorkloadPlan(Value, frozen=True):
    name: str
    replicas: int
    placed: int
    pending: int
    """Pods that exist and have no node."""
    pending_reason: str | None
    """The scheduler's full text for the first of them."""
    pending_cause: str | None
    """The same in plain words."""
    waiting_for_node: int
    """Those of the Pending pods that a new node of an autoscaled group would take."""
    not_created: int
    """Replicas that admission refuses, or that wait behind a StatefulSet's Pending pod."""
    nodes: dict[str, int]
    zones: dict[str, int]
    assumed: bool
    """A default add-on that the input does not show."""


class NodeUse(Value, frozen=True):
    name: str
    labels: Labels
    zone: str | None
    planned: bool
    allocatable: Units
    requested: dict[str, int]
    """Both in millicores for CPU, and in bytes or whole numbers for the rest, `pods` included."""


class LaunchedNode(NodeUse, frozen=True, kw_only=True):
    """A node that an autoscaler would add."""

    by: str
    group: str
    round: int
    """From 1. Pods that a round's nodes leave Pending start the next."""
    instance_type: str | None
    capacity_type: str
    hourly: float | None
    pods: dict[str, int]
    """By workload, as the autoscaler planned them."""
    placed: dict[str, int]
    """By workload, as kube-scheduler then placed them, DaemonSets included."""


class Cost(Value, frozen=True):
    """Of the instances alone, launched ones included."""

    hourly: float
    currency: str
    unpriced: int
    """How many nodes have no known price, and are left out."""
    spot_as_on_demand: int = 0
    """How many spot nodes have no known spot price, and count at the on-demand one."""


class ZoneUse(Value, frozen=True):
    name: str | None
    nodes: int
    allocatable: dict[str, int]
    requested: dict[str, int]


def zone_use(nodes: Iterable[NodeUse]) -> tuple[ZoneUse, ...]:
    by_zone: defaultdict[str | None, list[NodeUse]] = defaultdict(list)
    for node in nodes:
        by_zone[node.zone].append(node)
    return tuple(
        ZoneUse(
            name=zone,
            nodes=len(by_zone[zone]),
            allocatable=_total(node.allocatable for node in by_zone[zone]),
            requested=_total(node.requested for node in by_zone[zone]),
        )
        for zone in sorted(by_zone, key=lambda zone: (zone is None, zone))
    )


def _total(amounts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in amounts:
        total.update(each)
    return dict(total)


class PodPlacement(Value, frozen=True):
    pod: str
    workload: str | None
    node: str | None
    """None unless it is on one of the input's nodes."""
    zone: str | None
    rack: str | None
    launched_node: str | None = None
    """The one of `launches` that takes it. `zone` and `rack` are then that node's."""


class Plan(Reply, frozen=True, kw_only=True):
    cluster: str | None
    answers: tuple[Answer, ...]
    workloads: tuple[WorkloadPlan, ...]
    zones: tuple[ZoneUse, ...]
    nodes: tuple[NodeUse, ...]
    subnets: tuple[SubnetAddresses, ...]
    """Empty unless *addresses* is asked of a cluster on the VPC CNI."""
    rollouts: tuple[RolloutFigures, ...]
    traffic: tuple[ServiceTraffic, ...]
    pods: tuple[PodPlacement, ...] | None
    """None unless asked for, as is `detail`."""
    detail: Detail | None = None
    launches: tuple[LaunchedNode, ...] = ()
    """These are not among `nodes`, and their pods count as `pending` and `waiting_for_node`."""
    cost: Cost | None = None

    def after_launches(self) -> "Plan":
        """The plan as reports show it: launched nodes are among `nodes`, and their pods placed."""
        if not self.launches:
            return self
        by_workload: defaultdict[str, list[LaunchedNode]] = defaultdict(list)
        for node in self.launches:
            for name in node.placed:
                by_workload[name].append(node)
        nodes = tuple({node.name: node for node in (*self.nodes, *self.launches)}.values())
        workloads = tuple(_placed_on(by_workload[each.name], each) for each in self.workloads)
        return replace(self, nodes=nodes, zones=zone_use(nodes), workloads=workloads)


def _placed_on(launches: Sequence[LaunchedNode], workload: WorkloadPlan) -> WorkloadPlan:
    new = {n.name: n.placed[workload.name] for n in launches if n.name not in workload.nodes}
    zones = Counter(workload.zones)
    for node in launches:
        if node.zone and node.name in new:
            zones[node.zone] += new[node.name]
    added, pending = sum(new.values()), workload.pending - workload.waiting_for_node
    return replace(
        workload,
        # A DaemonSet's pods do not wait for a node. They come with it.
        replicas=workload.replicas + added - workload.waiting_for_node,
        placed=workload.placed + added,
        pending=pending,
        pending_reason=workload.pending_reason if pending else None,
        pending_cause=workload.pending_cause if pending else None,
        waiting_for_node=0,
        nodes=workload.nodes | new,
        zones=dict(sorted(zones.items())),
    )


class Addresses(Reply, frozen=True, kw_only=True):
    cluster: str | None
    answer: Answer
    settings: dict[str, str]
    """aws-node's variables that decide the pools."""
    subnets: tuple[SubnetAddresses, ...]
    nodes: tuple[NodeAddresses, ...]
    steps_node: str | None
    steps: tuple[PoolStep, ...] | None
    """None unless asked for, as is `tuning`."""
    tuning: Tuning | None
    burst: int | None = None
    """How many more pods arrive on a node at once, if asked."""


class NodeVerdict(Value, frozen=True):
    name: str
    fits: bool
    reasons: tuple[str, ...]
    score: int | None
    """None where the pod does not fit."""
    scores: dict[str, int]
    """Weighted, by plugin. A plugin that the scheduler skips for this pod is left out."""
    launched: bool = False
    """An autoscaler launches it. It is not in the input."""


class Preemption(Value, frozen=True):
    node: str
    victims: tuple[str, ...]
    tied_nodes: tuple[str, ...]
    """Every node that the scheduler could equally have picked."""


class Explanation(Reply, frozen=True, kw_only=True):
    pod: str
    moment: str
    """When the pod is judged, in words."""
    node: str | None
    """Where the plan puts it, or where it runs."""
    requests: dict[str, int]
    message: str | None
    """The scheduler's text if the pod fits nowhere."""
    cause: str | None
    fix: str | None
    preemption: Preemption | None
    nodes: tuple[NodeVerdict, ...]


class Rollout(Reply, frozen=True, kw_only=True):
    """The fields that it shares with `RolloutFigures` are described there."""

    name: str
    event: str
    finishes: Finishes
    runs: int
    stuck_runs: int
    blocked_by: str | None
    stuck_witness: tuple[str, ...] | None
    searched_out: bool
    fewest_serving: Range
    peak_pods_per_node: Range
    peak_memory: Range
    peak_cpu: Range
    final_pods_per_node: Range
    final_skew: dict[str, Range]
    peak_addresses: dict[str, int]
    start: Placement
    final: Placement | None
    """Of the first seeded run that finishes."""
    drift: tuple[Drift, ...]
    """Empty unless more than one update is asked for."""
    steps: tuple[str, ...] | None
    """The first seeded run from start to end, if asked for."""
    launched: tuple[str, ...] = ()
    peak_pods: Range = NO_RANGE
    timeline: Timeline | None = None
    """One run, step by step, as the HTML page draws it."""


class Outage(Reply, frozen=True, kw_only=True):
    cluster: str | None
    domains: tuple[AxisLoss, ...]
    unchecked: tuple[str, ...] = ()
    """The losses, and the owners of pods, whose recovery was not simulated."""


class Drain(Reply, frozen=True, kw_only=True):
    cluster: str | None
    nodes: tuple[NodeDrain, ...]
    upgrade: Upgrade | None
