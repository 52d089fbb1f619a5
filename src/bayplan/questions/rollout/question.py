"""The *rollout* question of `plan`, and the `rollout` command.

`plan` checks the input's changes, every workload's next update, and each HPA's range. The command
examines one workload in full, with a witness for every figure.
"""

from collections import Counter
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from msgspec.structs import asdict

from bayplan.model import assumptions as standing
from bayplan.model.cluster import Cluster
from bayplan.model.errors import UsageError
from bayplan.model.findings import NOT_MODELLED, Finding
from bayplan.model.replies.detail import Timeline
from bayplan.model.replies.plan import Rollout
from bayplan.model.replies.rollout import Drift, RolloutFigures
from bayplan.model.targets import no_nodes, not_found, parse_target, reject_if_left_out
from bayplan.model.wording import counted, listed
from bayplan.model.workloads import SCALABLE
from bayplan.questions.context import (
    PlanContext,
    Progress,
    QuestionResult,
    engine_assumptions,
    status_of,
)
from bayplan.questions.limits import Budget, Limits
from bayplan.questions.pending.causes import Cause
from bayplan.questions.replies import common_fields, fold_repeats, placement_of
from bayplan.questions.rollout import scenarios
from bayplan.questions.rollout.figures import describe_steps, sampled_range, timelines_of
from bayplan.questions.rollout.findings import replicas_reset
from bayplan.questions.rollout.plan_sampling import (
    BudgetedSampler,
    across_range,
    is_only_scaled,
    scales_in_the_input,
)
from bayplan.questions.rollout.sampler import RolloutSampler
from bayplan.questions.worst_case.figures import RunResult
from bayplan.simulation.chooser import SeededChooser, run_seed
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.rollouts import update_for
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import MOST_REPLICAS

_FULL_NODE_CODES = ("node-overload", "no-address", "preempts")
_SUMMARY_BY_CODE = {
    "node-overload": "can overload a node",
    "rollout-skew": "can end skewed",
    "no-address": "can run out of addresses",
    "preempts": "can preempt other pods",
    "pending": "cannot scale out",
    "replicas-reset": "scaled in by the apply",
}
SEARCH_STEPS = 400_000


class RolloutRequest(NamedTuple):
    target: str
    namespace: str
    replicas: int | None
    times: int
    limits: Limits
    steps: bool
    runs: int
    seed: int


def ask(context: PlanContext) -> QuestionResult:
    if context.cluster.lacks_nodes:
        return QuestionResult("unknown", "no nodes to update on", [])
    own = [c for c in context.simulator.controllers if not c.workload.assumed]
    own = [c for c in own if context.is_in_focus(c.id)]
    changed = [c for c in own if c.workload.template_changed and update_for(c)]
    # A workload that is not whole has its finding already, and no settled start to update from.
    whole = {c.id: c for c in own if c.is_settled}
    updated = [
        c for c in whole.values() if c.pods and update_for(c) and not c.workload.template_changed
    ]
    scaled = list(filter(is_only_scaled, own))
    hpas = [
        hpa
        for hpa in context.cluster.hpas
        if hpa.target in whole and hpa.is_active_at(whole[hpa.target].wanted)
    ]
    budgeted = BudgetedSampler(
        context, changed + updated, len(changed + updated + scaled) + len(hpas)
    )

    figures: list[RolloutFigures] = []
    timelines: list[Timeline] = []
    findings = [
        each for each in replicas_reset(context.cluster) if context.is_in_focus(each.object)
    ]
    findings += scales_in_the_input(budgeted) if scaled else ()
    blockers: dict[str, Cause] = {}
    for sampler, ip_usage in _updates(context, updated, has_changes=bool(changed)):
        budgeted.examine(sampler, for_figures=True)
        concluded, found = scenarios.conclude(sampler, ip_usage, context.limits, in_full=False)
        figures.append(concluded)
        findings += (f for f in found if f.severity != "note" or f.code not in _FULL_NODE_CODES)
        if sampler.stuck and (blocker := sampler.stuck[0].blocker):
            blockers[concluded.name] = blocker.cause
        if sampler.not_modelled_because:
            budgeted.unchecked[concluded.name] = "the placing of its pods is not modelled"
        timelines += timelines_of(sampler) if context.detail else ()
    findings = _without_duplicates(findings, context)
    stuck = {finding.object for finding in findings if finding.code == "rollout-stuck"}
    for hpa in hpas:
        if (controller := whole[hpa.target]).workload.kind in SCALABLE:
            findings += across_range(budgeted, controller, hpa, stuck_now=hpa.target in stuck)

    single = {c.id for c in updated if c.wanted == 1}
    findings = list(fold_repeats((_cause_of(f, blockers, single), f) for f in findings))
    findings += (scenarios.argo_not_modelled(c.workload) for c in own if scenarios.is_argo(c))
    return _result(budgeted, figures, findings, own)._replace(timelines=tuple(timelines))


def rollout(cluster: Cluster, request: RolloutRequest, progress: Progress) -> Rollout:
    simulator = Simulator(cluster, SeededChooser(request.seed))
    controller = _controller(simulator, request)
    is_update = request.replicas is None
    # The simulator stops short of the target's own change, if the input has one.
    pending = any(each is controller and is_update for each in simulator.changes())
    ip_usage = scenarios.ip_usage_of(simulator)
    with _sampler(simulator, controller, request, pending=pending) as sampler:
        drift = sampler.with_enough_nodes(partial(_examine, sampler, request, progress))
        figures, findings = scenarios.conclude(sampler, ip_usage, request.limits, in_full=True)
        findings += (f for f in replicas_reset(cluster) if f.object == controller.id)
        findings += cluster.findings
        nodes, first = simulator.state.nodes, sampler.sampled[:1]
        final = next((r.ending.final for r in sampler.sampled if r.ending.final is not None), None)
        assumptions = (*cluster.assumptions, *engine_assumptions(simulator), *_caveats(sampler))
        return Rollout(
            **common_fields(simulator.state, findings, assumptions),
            **asdict(figures),
            start=placement_of(sampler.start.final or {}, nodes),
            final=None if final is None else placement_of(final, nodes),
            drift=drift,
            timeline=next(timelines_of(sampler), None),
            steps=describe_steps(first[0].steps, nodes) if request.steps and first else None,
        )


def _examine(
    sampler: RolloutSampler, request: RolloutRequest, progress: Progress
) -> tuple[Drift, ...]:
    for run in range(request.runs):
        work = f"run {run + 1} of {request.runs}, new pods"
        on_ready = partial(_report_progress, progress, work, sampler.unstarted.wanted_new)
        sampler.sample([run_seed(request.seed, run)], on_ready)
    sampler.search_worst(sampler.figures.all(), _ReportedBudget(progress))
    sampler.linger()
    return () if sampler.will_restart else tuple(_drift(sampler, request, progress))


class _ReportedBudget(Budget):
    def __init__(self, progress: Progress) -> None:
        super().__init__(SEARCH_STEPS)
        self._progress = progress

    def spend(self, steps: int) -> bool:
        spent = min(SEARCH_STEPS - self.left, SEARCH_STEPS)
        self._progress("searching for the worst case, steps", spent, SEARCH_STEPS)
        return super().spend(steps)


def _updates(
    context: PlanContext, updated: Sequence[Controller], *, has_changes: bool
) -> Iterator[tuple[RolloutSampler, scenarios.StartingUsage | None]]:
    """Yields a sampler for each update. The context has applied the input's changes already, so a
    second simulator applies them again.
    """
    if has_changes:
        again = Simulator(context.cluster, SeededChooser(context.seed))
        next(again.changes(), None)
        ip_usage, updates = scenarios.ip_usage_of(again), scenarios.Updates(again)
        for controller in (each for each in again.updates if context.is_in_focus(each.id)):
            with updates.change(controller) as sampler:
                yield sampler, ip_usage
    ip_usage = scenarios.ip_usage_of(context.simulator)
    updates = scenarios.Updates(context.simulator)
    for controller in updated:
        with updates.next(controller) as sampler:
            yield sampler, ip_usage


def _without_duplicates(findings: list[Finding], context: PlanContext) -> list[Finding]:
    """Drops the findings that *fit* reports from applying the input."""
    simulator = context.simulator
    reported = {(NOT_MODELLED, controller.id) for controller in simulator.stuck}
    if "fit" in context.asked:
        reported |= {
            ("preempts", event.by.workload or "") for event in simulator.scheduler.preempted
        }
    return [each for each in findings if (each.code, each.object) not in reported]


def _cause_of(finding: Finding, blockers: Mapping[str, Cause], single: Container[str]) -> Hashable:
    """Equal for the findings to fold into one. `single` has the workloads of one replica."""
    if finding.severity == "note" or finding.code in (*_FULL_NODE_CODES, "replicas-reset"):
        return finding.code, _blocker_key(finding, blockers)
    if finding.code == "rollout-skew":
        _, _, why = finding.message.partition(". ")
        return finding.code, finding.fix, why
    # What follows a fix in brackets is its price, which depends on the replica count.
    fix = (finding.fix or "").partition(" (")[0]
    cause = _blocker_key(finding, blockers)
    if finding.object in single:
        return finding.code, fix, cause, "one replica"
    return (finding.code, fix, cause or finding.quote) if cause or finding.quote else finding


def _blocker_key(finding: Finding, blockers: Mapping[str, Cause]) -> Hashable:
    """Full nodes are one cause, whatever size of pod they turn away."""
    cause = blockers.get(finding.object) if finding.code == "rollout-stuck" else None
    return cause and ("full nodes" if cause.full_nodes else cause.key)


def _result(
    budgeted: BudgetedSampler,
    figures: list[RolloutFigures],
    findings: list[Finding],
    own: list[Controller],
) -> QuestionResult:
    simulated = {each.name for each in figures}
    left_out = [c for c in own if c.id not in simulated and c.wanted and c.workload.strategy]
    by_hand = [c.id for c in left_out if not update_for(c) and not scenarios.is_argo(c)]
    unsettled = [c.id for c in left_out if update_for(c)]
    counts: Counter[str] = Counter(each.finishes for each in figures)
    counts["unchecked"] = len(left_out) - len(by_hand)
    waiting = sum(bool(each.launched) for each in figures)
    on_new_nodes = [f"{counted(waiting, 'waits', 'wait')} for new nodes"] if waiting else []
    status = status_of(findings)
    is_open = counts.total() > counts["always"]
    assumptions = list(_assumptions(budgeted, figures))
    unchecked = {
        c.id: "Argo's strategies are not modelled" for c in left_out if scenarios.is_argo(c)
    }
    unchecked |= dict.fromkeys(unsettled, "not all of its pods are placed")
    unchecked |= dict.fromkeys(
        (each.name for each in figures if not each.runs), "no run was sampled, for speed"
    )
    is_unknown = (each for each in figures if each.finishes == "unknown")
    unchecked |= {each.name: "not proved to finish" for each in is_unknown if not each.stuck_runs}
    if by_hand:
        assumptions.append(f"No update is checked under strategy OnDelete: {listed(by_hand)}.")
    return QuestionResult(
        status="unknown" if status == "ok" and is_open else status,
        summary="; ".join((_summary(counts), *on_new_nodes, *_other_problems(findings))),
        findings=findings,
        assumptions=tuple(assumptions),
        rollouts=tuple(figures),
        unchecked=unchecked | budgeted.unchecked,
    )


def _summary(counts: Counter[str]) -> str:
    """The worst first."""
    words = {
        "never": "cannot update",
        "sometimes": "can get stuck",
        "unknown": "not proved to finish",
        "unchecked": "not checked",
        "always": "always finishes updating" if counts["always"] == 1 else "always finish updating",
    }
    parts = [(counts[key], text) for key, text in words.items() if counts[key]]
    if not parts:
        return "nothing to update"
    (count, text), *rest = parts
    first = f"{count:,} of {counted(counts.total(), 'workload')} {text}"
    return "; ".join([first, *(f"{n:,} {text.removesuffix(' updating')}" for n, text in rest)])


def _other_problems(findings: list[Finding]) -> Iterator[str]:
    """Says why the status is not `ok` although updates finish."""
    parts = [part for each in findings if each.severity != "note" for part in each.unfolded]
    for code, words in _SUMMARY_BY_CODE.items():
        if objects := {part.object for part in parts if part.code == code}:
            yield f"{len(objects):,} {words}"


def _assumptions(budgeted: BudgetedSampler, figures: list[RolloutFigures]) -> Iterator[str]:
    if figures:
        yield standing.ROLLOUT
    if any(each.launched for each in figures):
        yield standing.ROLLOUT_NODES
    most = budgeted.context.runs
    if any(0 < each.runs < most for each in figures):
        yield (
            f"For speed, updates are sampled at most {counted(budgeted.runs, 'time')} of the "
            f"{most} asked for. `bayplan rollout` samples one in full."
        )
    if names := [each.name for each in figures if each.name in budgeted.unsampled]:
        yield (
            f"For speed, no run is sampled of {listed(names)}, so the load on nodes and subnets "
            "during those updates is not checked. `bayplan rollout` checks it."
        )
    if budgeted.searched_out:
        names = list(dict.fromkeys(budgeted.searched_out))
        yield f"The search ran out of budget for {listed(names)}, so worse may be possible."


def _report_progress(progress: Progress, work: str, total: int, done: int) -> None:
    progress(work, done, total)


def _controller(simulator: Simulator, request: RolloutRequest) -> Controller:
    target = parse_target(request.target, request.namespace)
    found = next((each for each in simulator.controllers if each.id == target.id), None)
    if found is None:
        reject_if_left_out(target, simulator.cluster)
        raise not_found(target, (each.id for each in simulator.controllers))
    workload = found.workload
    if simulator.cluster.lacks_nodes:
        raise no_nodes("simulate the rollout on")
    if request.replicas is None and not update_for(found) and workload.kind != "Rollout":
        what = f"strategy {workload.strategy.type}" if workload.strategy else f"a {workload.kind}"
        raise UsageError(
            f"{target.id} has no update to simulate: {what} replaces no pods by itself"
        )
    if request.replicas is not None and workload.kind not in SCALABLE:
        raise UsageError(f"a {workload.kind} has no replica count to change")
    if request.replicas is not None and request.times > 1:
        raise UsageError("--times is for updates, and cannot go with --replicas")
    if (request.replicas or 0) > MOST_REPLICAS:
        raise UsageError(f"bayplan plans at most {MOST_REPLICAS:,} pods")
    return found


def _sampler(
    simulator: Simulator, controller: Controller, request: RolloutRequest, *, pending: bool
) -> AbstractContextManager[RolloutSampler]:
    if request.replicas is not None:
        return scenarios.scaling(simulator, controller, request.replicas)
    if scenarios.is_argo(controller):
        return scenarios.argo_update(simulator, controller)
    return scenarios.next_update(simulator, controller, pending=pending)


def _caveats(sampler: RolloutSampler) -> Iterator[str]:
    yield standing.ROLLOUT
    if pending := len(sampler.unstarted.pending):
        yield f"It starts with {counted(pending, 'pod')} Pending; `bayplan plan` says why."
    if sampler.unproved_because and not sampler.not_modelled_because:
        yield f"Pods on nodes and skews have no bound, because {sampler.unproved_because}."
    if rivals := [each.controller.id for each in sampler.rivals]:
        yield f"It is simulated together with {listed(rivals)}, which can take its room."
    if sampler.searched_out:
        yield "The search ran out of budget. Where worst is below bound, worse may be possible."
    if sampler.simulator.node_groups.autoscaled:
        yield standing.ROLLOUT_NODES


def _drift(sampler: RolloutSampler, request: RolloutRequest, progress: Progress) -> Iterator[Drift]:
    """Each run goes on from where its last update ended. Bounds belong to a start, so none here."""
    if request.times < 2 or not sampler.sampled:
        return
    endings: list[list[RunResult]] = [[] for _ in range(request.times)]
    for run in range(request.runs):
        with sampler.state.branch(SeededChooser(run_seed(request.seed, run))):
            for number, of_this_time in enumerate(endings):
                progress("drift", run * request.times + number, request.runs * request.times)
                of_this_time.append(sampler.run_once().ending)
                if of_this_time[-1].final is None:
                    break
                sampler.controller.revise()
    figures = sampler.figures
    for number, ended in enumerate(endings, 1):
        yield Drift(
            rollout=number,
            finished=sum(ending.final is not None for ending in ended),
            peak_pods_per_node=sampled_range(figures.pods, ended),
            final_pods_per_node=sampled_range(figures.final, ended),
            final_skew={key: sampled_range(skew, ended) for key, skew in figures.skews.items()},
        )
