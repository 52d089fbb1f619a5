"""What every question starts from: the input, applied once in the simulator with the seed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from bayplan.model.cluster import Cluster
from bayplan.model.findings import NOT_MODELLED, SEVERITIES, Finding, folded, folded_by
from bayplan.model.frozen import EMPTY
from bayplan.model.replies.addresses import SubnetAddresses
from bayplan.model.replies.detail import Timeline
from bayplan.model.replies.plan import Answer, Status
from bayplan.model.replies.rollout import RolloutFigures
from bayplan.model.replies.traffic import ServiceTraffic
from bayplan.model.source import NOWHERE
from bayplan.model.wording import counted, listed
from bayplan.questions.limits import NO_LIMITS, Limits
from bayplan.questions.pending.reason import PendingReason, why_unschedulable
from bayplan.questions.pending.workloads import WorkloadStatus, workload_statuses
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.release import NEWEST_VERIFIED
from bayplan.simulation.simulator import Simulator

Progress = Callable[[str, int, int], None]
"""Told what is being worked on, how much of it is done, and how much there is."""
_SAMPLED_ABOVE_NODES = 100


class QuestionResult(NamedTuple):
    """What a question hands back to `plan`."""

    status: Status
    summary: str
    findings: list[Finding]
    assumptions: tuple[str, ...] = ()
    subnets: tuple[SubnetAddresses, ...] = ()
    rollouts: tuple[RolloutFigures, ...] = ()
    traffic: tuple[ServiceTraffic, ...] = ()
    timelines: tuple[Timeline, ...] = ()
    unchecked: Mapping[str, str] = EMPTY
    """Each object that the question covers and did not check, with the reason in a few words."""

    def answer(self, question: str, causes: tuple[str, ...] | None = None) -> Answer:
        """Every Answer is made here, so that none is `ok` or `-` over what was not checked."""
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.unchecked.items():
            by_reason.setdefault(reason, []).append(name)
        reasons = {reason: tuple(names) for reason, names in by_reason.items()}
        status = "unknown" if reasons and self.status in ("ok", "skipped") else self.status
        return Answer(question, status, self.summary, causes, tuple(self.unchecked), reasons)


def no_progress(work: str, done: int, total: int) -> None:
    """Shows no progress."""


class PlanContext:
    def __init__(
        self,
        cluster: Cluster,
        seed: int,
        asked: Iterable[str] = (),
        *,
        runs: int = 1,
        limits: Limits = NO_LIMITS,
        progress: Progress = no_progress,
        detail: bool = False,
        focus: Collection[str] | None = None,
    ) -> None:
        """With `focus`, questions may pass over the objects whose ids are not in it. Such a plan
        is only for comparing findings about those objects, and is never shown.
        """
        self.focus = focus
        self.cluster = cluster
        self.seed = seed
        self.runs = runs
        self.limits = limits
        self.progress = progress
        self.detail = detail
        self.asked = tuple(asked)
        self.simulator = Simulator(cluster, SeededChooser(seed))
        self._reasons_to_launch: dict[Controller, PendingReason] = {}
        self.simulator.run(before_launching=self._note_reasons)
        self.state = self.simulator.state

    @property
    def pod_count(self) -> int:
        return sum(map(len, self.state.pods_on))

    def is_in_focus(self, id: str) -> bool:
        return self.focus is None or id in self.focus

    def _note_reasons(self) -> None:
        for controller in self.simulator.owners.values():
            if controller not in self._reasons_to_launch and (pending := controller.pending):
                reason = why_unschedulable(self.simulator, pending[0])
                self._reasons_to_launch[controller] = reason

    @cached_property
    def workloads(self) -> dict[str, WorkloadStatus]:
        """By workload id."""
        return workload_statuses(self.simulator, self._reasons_to_launch)

    def assumptions(self) -> tuple[str, ...]:
        return (*self.cluster.assumptions, *engine_assumptions(self.simulator))

    def gaps(self) -> Iterator[Finding]:
        """What the placement leaves out. These hold for every question."""
        if self.cluster.lacks_nodes and not any(
            f.object.startswith("nodegroup/") for f in self.cluster.findings
        ):
            yield Finding.at(
                NOWHERE,
                "warning",
                NOT_MODELLED,
                "cluster",
                "The input has no nodes, so nothing was placed.",
                "Add --nodes 3:m5.large, the output of `kubectl get nodes -o json`, an eksctl "
                "ClusterConfig or a Config.",
            )
        by_cause: dict[str, list[Finding]] = {}
        for status in self.workloads.values():
            if status.reason and status.cause and status.reason.is_unmodelled:
                text = f"{counted(len(status.pending), 'pod')} not planned. {status.cause.text}"
                source = status.controller.workload.source
                finding = Finding.at(
                    source, "warning", NOT_MODELLED, status.controller.id, text, status.cause.fix
                )
                by_cause.setdefault(status.cause.text, []).append(finding)
        yield from map(folded, by_cause.values())


def status_of(findings: Iterable[Finding]) -> Status:
    severities = {finding.severity for finding in findings}
    return "fail" if "error" in severities else "warn" if "warning" in severities else "ok"


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(dict.fromkeys(findings), key=lambda f: SEVERITIES.index(f.severity)))


def with_notes_collapsed(findings: Iterable[Finding]) -> list[Finding]:
    """Notes that say the same of several objects become one."""
    return folded_by(
        dict.fromkeys(findings),
        lambda f: (f.code, f.message, f.fix) if f.severity == "note" and f.file else f,
    )


def is_complete(findings: Iterable[Finding]) -> bool:
    return not any(finding.code == NOT_MODELLED for finding in findings)


def engine_assumptions(simulator: Simulator) -> Iterator[str]:
    yield from _about_the_scheduler(simulator)
    yield from _about_workloads(simulator)
    yield from _about_volumes(simulator)


def _about_the_scheduler(simulator: Simulator) -> Iterator[str]:
    cluster, followed = simulator.cluster, simulator.state.release.version
    if followed != cluster.version:
        yield f"Kubernetes {cluster.version} is scheduled as {followed}, the nearest supported."
    if followed.minor > NEWEST_VERIFIED.minor:
        yield (
            f"The scheduler of {followed} is followed from its source; releases after "
            f"{NEWEST_VERIFIED} have not been compared with the real binaries."
        )
    samples = any(profile.percentage_of_nodes_to_score < 100 for profile in cluster.profiles)
    if samples and len(simulator.state.nodes.row_of) > _SAMPLED_ABOVE_NODES:
        yield (
            f"Every node is scored. Above {_SAMPLED_ABOVE_NODES} nodes the real scheduler scores "
            "a sample, so it may pick a node with a lower score."
        )


def _about_workloads(simulator: Simulator) -> Iterator[str]:
    changed = [workload.id for workload in simulator.cluster.workloads if workload.template_changed]
    if changed:
        yield f"The placement is that after one seeded run of the update of {listed(changed)}."
    stranded = [c.id for c in simulator.controllers if c.workload.assumed and not c.is_settled]
    if stranded and simulator.state.nodes.row_of:
        yield f"Assumed add-ons that do not fit raise no finding: {listed(stranded)}."
    if simulator.cluster.quotas:
        yield "Quotas are checked for pods and their claims, not for counts of other objects."


def _about_volumes(simulator: Simulator) -> Iterator[str]:
    made = len(simulator.state.volumes.volumes) - len(simulator.cluster.storage.volumes)
    if made:
        yield (
            f"Provisioning succeeds for {counted(made, 'new volume')}. Each is tied to its zone, "
            "unless its driver's name shows a local disk or a shared file system."
        )
