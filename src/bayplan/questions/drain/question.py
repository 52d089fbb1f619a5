"""The *drain* question of `plan`, and the `drain` command."""

import sys
from collections.abc import Hashable, Iterable, Iterator, Sequence

from bayplan.model import assumptions as standing
from bayplan.model.errors import UsageError
from bayplan.model.findings import Finding
from bayplan.model.replies.outage import NodeDrain
from bayplan.model.replies.plan import Drain
from bayplan.model.targets import no_nodes
from bayplan.model.wording import counted, listed, nearest
from bayplan.model.workloads import PodDisruptionBudget
from bayplan.questions.blockers import blocked_drift
from bayplan.questions.context import PlanContext, QuestionResult
from bayplan.questions.drain.drainer import BudgetCount, Drainer, DrainProblem, DrainResult
from bayplan.questions.drain.upgrade import upgrade_of
from bayplan.questions.limits import Budget
from bayplan.questions.replies import common_fields, fold_repeats
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.disruption import cordon, not_ready_rows, pods_to_drain, settled
from bayplan.simulation.replica_ranges import autoscaled, scale_to
from bayplan.simulation.state.pods import AdmittedTemplate

EVICTIONS_IN_A_PLAN = 4_000
_EVICTIONS_TO_FIND_A_WAIT = 2_000
_BLOCKED = "drain-blocked"


def ask(context: PlanContext) -> QuestionResult:
    """Only a budget or a dead node can block a drain. *outage* reports pods with nowhere to go."""
    state = context.state
    if not state.nodes:
        return QuestionResult("unknown", "no nodes to drain", [])
    budgets = _budgets_in_focus(context)
    with settled(context.simulator, context.seed) as assumed:
        dead = filter(state.is_dead, sorted(not_ready_rows(state)))
        rows = dict.fromkeys(
            (*(r for r in dead if pods_to_drain(state, r)), *_rows_under(context, budgets))
        )
        results, untried = _within(context, list(rows), EVICTIONS_IN_A_PLAN)
        found = list(_findings(results, stranded_too=False))
        if not any(result.needed_new_nodes for result in results):
            found += _first_wait(context, list(rows))
        at_minimum, untried_at_minimum = _at_minimum(context, found, EVICTIONS_IN_A_PLAN)
        drift = blocked_drift(context.simulator, context.seed)
    if stuck := sum(not result.node.drains for result in results):
        of = counted(len(state.nodes), "node")
        summary = f"{'at least ' if untried else ''}{stuck:,} of {of} cannot be drained"
    elif drift.held:
        summary = drift.summary
    elif at_minimum:
        summary = "a budget blocks drains at an autoscaler's minimum"
    elif untried:
        summary = f"no budget blocks the {counted(len(results), 'node')} tried"
    else:
        summary = "no budget blocks a drain" if rows else "no disruption budget covers a pod"
    return QuestionResult(
        "warn" if stuck or drift.held or at_minimum else "ok",
        summary,
        found + at_minimum + drift.findings_beside(found + at_minimum),
        (standing.DRAIN, *assumed) if rows or at_minimum else (),
        unchecked=dict.fromkeys(untried_at_minimum, "drains at minimum scale are over the budget")
        | dict.fromkeys(untried, "its drain is over the budget; `bayplan drain` does it")
        | drift.unchecked,
    )


def drain(context: PlanContext, *, nodes: Sequence[str], group: str | None) -> Drain:
    cluster, upgrade = context.cluster, None
    found: list[Finding] = []
    if not context.state.nodes:
        raise no_nodes("drain")
    if nodes and group:
        raise UsageError("give --node or --group, not both")
    assumptions = [*context.assumptions(), standing.DRAIN]
    with settled(context.simulator, context.seed) as assumed:
        assumptions += assumed
        if group:
            simulation = upgrade_of(context, group)
            upgrade, results = simulation.run(), simulation.results
            found += simulation.findings()
            assumptions += simulation.assumptions
        elif nodes:
            results = _together(context, [_row_of(context, name) for name in dict.fromkeys(nodes)])
        else:
            results = list(_one_at_a_time(context, range(len(context.state.nodes))))
        found += _findings(results, stranded_too=True)
        if not (group or nodes):
            found += _at_minimum(context, found, sys.maxsize)[0]
    found += (*cluster.findings, *context.gaps())
    return Drain(
        **common_fields(context.state, found, assumptions),
        cluster=cluster.name,
        nodes=tuple(result.node for result in results),
        upgrade=upgrade,
    )


def _budgets_in_focus(context: PlanContext) -> list[PodDisruptionBudget]:
    """Those in focus themselves, and those that cover a workload that is."""
    budgets = context.state.budgets

    def is_in_focus(budget: PodDisruptionBudget) -> bool:
        return context.is_in_focus(budget.id) or any(
            context.is_in_focus(pod.workload or "") for pod in budgets.pods_of(budget)
        )

    return [b for b in context.cluster.disruption_budgets if b.source.file and is_in_focus(b)]


def _rows_under(context: PlanContext, budgets: Iterable[PodDisruptionBudget]) -> list[int]:
    """A node of each budget comes first, since most budgets block all their nodes or none."""
    by_budget = [sorted({pod.row for pod in context.state.budgets.pods_of(b)}) for b in budgets]
    firsts: dict[int, None] = {}
    for rows in by_budget:
        if rows and not any(row in firsts for row in rows):
            firsts[rows[0]] = None
    return list(dict.fromkeys((*firsts, *(row for rows in by_budget for row in rows))))


def _within(
    context: PlanContext, rows: Sequence[int], evictions: int
) -> tuple[list[DrainResult], list[str]]:
    """Simulates the drains that counting leaves open: the first, and as many more as `evictions`
    allows. Also gives the others' ids.
    """
    state, count = context.state, BudgetCount(context.simulator)
    results = {row: count.drain(row) for row in rows}
    in_doubt = [row for row, result in results.items() if result is None]
    tried = _first_few(context, in_doubt, evictions)
    results.update(zip(tried, _one_at_a_time(context, tried), strict=True))
    return list(filter(None, results.values())), [state.nodes[r].id for r in in_doubt[len(tried) :]]


def _first_few(context: PlanContext, rows: Sequence[int], evictions: int) -> list[int]:
    budget, pods_on = Budget(evictions), context.state.pods_on
    return [row for row in rows if budget.spend(len(pods_on[row])) or row == rows[0]]


def _first_wait(context: PlanContext, rows: Sequence[int]) -> list[Finding]:
    """One drain that waits for a new node, as an example. It blocks nothing."""
    if context.simulator.node_groups.autoscaled and context.focus is None:
        for result in _one_at_a_time(context, _first_few(context, rows, _EVICTIONS_TO_FIND_A_WAIT)):
            if result.needed_new_nodes:
                return list(_waits([result]))
    return []


def _at_minimum(
    context: PlanContext, found: Sequence[Finding], evictions: int
) -> tuple[list[Finding], list[str]]:
    """What budgets block only once HPAs have scaled in, and the budgets not fully tried."""
    simulator, state = context.simulator, context.state
    reported = {part.object for each in found for part in each.unfolded if each.code == _BLOCKED}
    counts: dict[Controller, int] = {}
    scaled_under: dict[PodDisruptionBudget, list[Controller]] = {}
    for each, hpa in autoscaled(simulator).items():
        if isinstance(each.admitted, AdmittedTemplate) and 0 < hpa.fewest_running != each.wanted:
            for budget in state.budgets.covering(each.admitted):
                if budget.source.file and reported.isdisjoint((budget.id, each.id)):
                    counts[each] = hpa.fewest_running
                    scaled_under.setdefault(budget, []).append(each)
    in_focus = set(_budgets_in_focus(context))
    scaled_under = {budget: each for budget, each in scaled_under.items() if budget in in_focus}
    if not scaled_under:
        return [], []
    with state.branch(SeededChooser(context.seed)):
        scale_to(simulator, counts)
        results, untried = _within(context, _rows_under(context, scaled_under), evictions)
        left = set(untried)
        unchecked = [
            budget.id
            for budget in scaled_under
            if any(state.nodes[pod.row].id in left for pod in state.budgets.pods_of(budget))
        ]
    refused: dict[PodDisruptionBudget, list[tuple[NodeDrain, DrainProblem]]] = {}
    for node, problems, _ in results:
        for problem in problems:
            if problem.denial:
                refused.setdefault(problem.denial.budgets[0], []).append((node, problem))
    findings = []
    for budget, controllers in scaled_under.items():
        blocked = refused.get(budget)
        scales = listed(f"{each.id} to {counts[each]:,}" for each in controllers)
        opening = f"Once autoscaling takes {scales}, draining"
        if blocked and (finding := _finding(blocked, opening)[1]).object not in reported:
            findings.append(finding)
    return list(fold_repeats((each.fix, each) for each in findings)), unchecked


def _one_at_a_time(context: PlanContext, rows: Sequence[int]) -> Iterator[DrainResult]:
    """Drains each node from the same placement, with the others in service."""
    drainer = Drainer(context.simulator)
    for done, row in enumerate(rows):
        context.progress("drain", done, len(rows))
        with context.state.branch(SeededChooser(context.seed)):
            cordon(context.state, [row])
            result = drainer.drain_as_kubectl(row)
        yield result


def _together(context: PlanContext, rows: Sequence[int]) -> list[DrainResult]:
    """Cordons all the nodes and then drains them in turn, as `kubectl drain` does."""
    with context.state.branch(SeededChooser(context.seed)):
        cordon(context.state, rows)
        drainer = Drainer(context.simulator)
        return [drainer.drain_as_kubectl(row) for row in rows]


def _row_of(context: PlanContext, name: str) -> int:
    known = context.state.nodes.row_of
    row = known.get(name.removeprefix("node/"))
    if row is None:
        near = nearest(name, known)
        hint = f" Did you mean {near}?" if near else ""
        raise UsageError(f"there is no node {name}.{hint} The input has {listed(known, most=20)}")
    return row


def _findings(results: Sequence[DrainResult], *, stranded_too: bool) -> Iterator[Finding]:
    met: dict[tuple[str, bool], list[tuple[NodeDrain, DrainProblem]]] = {}
    for node, problems, _ in results:
        for each in problems:
            if not each.starts or (each.source.file and (each.blocks or stranded_too)):
                met.setdefault((each.object, each.blocks), []).append((node, each))
    yield from fold_repeats(map(_finding, met.values()))
    yield from _waits(results)


def _waits(results: Sequence[DrainResult]) -> Iterator[Finding]:
    if grown := [result.node.name for result in results if result.needed_new_nodes]:
        text = f"Draining {listed(grown)} waits for a node, which the autoscaler can add."
        yield Finding("waits-for-node", "note", f"node/{grown[0]}", text)


def _finding(
    met: Sequence[tuple[NodeDrain, DrainProblem]], opening: str = "Draining"
) -> tuple[Hashable, Finding]:
    node, problem = met[0]
    ending = "never finishes" if problem.blocks else "finishes"
    ending = ending if problem.starts else "never starts"
    others = f" (and likewise {listed(each.name for each, _ in met[1:])})" if met[1:] else ""
    text = f"{opening} {node.name}{others} {ending}. {problem.text}"
    quote = problem.denial.message if problem.denial else None
    code = _BLOCKED if problem.blocks else "no-recovery"
    # Each budget that blocks has to be changed, so none is folded into another.
    fault = problem.cause or problem.object
    return fault, Finding.at(
        problem.source, "warning", code, problem.object, text, problem.fix, quote
    ).sized(len(met))
