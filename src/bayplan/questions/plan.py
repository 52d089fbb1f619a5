"""`plan`: applies the input once and asks every question of the result."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from functools import partial
from operator import call

from bayplan.model.errors import UsageError
from bayplan.model.findings import NOT_MODELLED, Finding, parts_of
from bayplan.model.replies.detail import Detail, NodeRestrictions
from bayplan.model.replies.plan import Answer, Plan, zone_use
from bayplan.model.wording import listed
from bayplan.questions.addresses import question as addresses
from bayplan.questions.context import PlanContext, QuestionResult, in_order, is_complete
from bayplan.questions.cost import cost_of, price_assumptions
from bayplan.questions.drain import question as drain
from bayplan.questions.fit import placement
from bayplan.questions.fit import question as fit
from bayplan.questions.outage import analysis
from bayplan.questions.outage import question as outage
from bayplan.questions.rollout import question as rollout
from bayplan.questions.rules import question as rules
from bayplan.questions.rules.folding import WAITS, by_absent_label, by_message, one_wait
from bayplan.questions.traffic import question as traffic
from bayplan.questions.workers import in_workers

QUESTIONS: dict[str, Callable[[PlanContext], QuestionResult]] = {
    "rules": rules.ask,
    "fit": fit.ask,
    "addresses": addresses.ask,
    "rollout": rollout.ask,
    "outage": outage.ask,
    "drain": drain.ask,
    "traffic": traffic.ask,
}

_SLOW = ("rollout", "outage")
"""Without these, starting workers costs more than it saves."""
_NEED_EVERY_WORKLOAD = ("rollout", "outage", "drain")
HOLD_MANIFESTS = (
    *("application/", "applicationset/", "helmrelease/", "kustomization/"),
    *("file/", "terraform/"),
)


def plan(context: PlanContext, *, pods: bool) -> Plan:
    return plans([context], pods=pods)[0]


def plans(contexts: Sequence[PlanContext], *, pods: bool) -> list[Plan]:
    """Asked together, so that no core is idle while the last question of one is answered."""
    tasks = [partial(ask, name, each) for each in contexts for name in each.asked]
    is_slow = any(name in _SLOW for each in contexts for name in each.asked)
    results = iter(in_workers(tasks, pods=contexts[0].pod_count) if is_slow else map(call, tasks))
    return [_plan(each, {name: next(results) for name in each.asked}, pods) for each in contexts]


def ask(question: str, context: PlanContext) -> QuestionResult:
    """Each starts from the same state and the same ties, so their order does not matter."""
    with context.state.branch(deepcopy(context.state.chooser)):
        return QUESTIONS[question](context)


def _plan(context: PlanContext, results: dict[str, QuestionResult], pods: bool) -> Plan:
    cluster = context.cluster
    # What reading found is reported whatever is asked, since it says what the plan leaves out.
    findings = [*by_message(cluster.findings), *context.gaps()]
    findings += (f for result in results.values() for f in result.findings if f.code != WAITS)
    findings += one_wait({name: result.findings for name, result in results.items()})
    duplicates = _duplicates(findings, context)
    errors = {f.subject for f in parts_of(findings) if f.severity == "error"} - duplicates.keys()
    every_node = placement.node_use(context.state)
    launches = placement.launches(context.simulator, every_node)
    launched = {each.name for each in launches}
    nodes = tuple(each for each in every_node if each.name not in launched)
    return Plan(
        complete=is_complete(findings),
        kubernetes_version=str(context.state.release.version),
        assumptions=(
            *context.assumptions(),
            *(a for v in results.values() for a in v.assumptions),
            *price_assumptions(context.state.nodes, cluster.prices),
        ),
        findings=in_order(by_absent_label(f for f in findings if f.subject not in duplicates)),
        cluster=cluster.name,
        answers=tuple(
            _answer(name, result, context, duplicates, errors) for name, result in results.items()
        ),
        workloads=placement.workload_plans(context.workloads.values()),
        zones=zone_use(nodes),
        nodes=nodes,
        subnets=tuple(subnet for result in results.values() for subnet in result.subnets),
        rollouts=tuple(each for result in results.values() for each in result.rollouts),
        traffic=tuple(each for result in results.values() for each in result.traffic),
        pods=placement.pod_placements(context.simulator) if pods else None,
        launches=launches,
        cost=cost_of(context.state.nodes, cluster.prices),
        detail=_detail(context, results.values()) if context.detail else None,
    )


def _detail(context: PlanContext, results: Iterable[QuestionResult]) -> Detail:
    has_losses = "outage" in context.asked and context.state.nodes
    return Detail(
        racks=analysis.racks_by_node(context),
        losses=tuple(analysis.losses_by_domain(context)) if has_losses else (),
        timelines=tuple(each for result in results for each in result.timelines),
        restrictions={
            node.name: NodeRestrictions(
                node.ready, node.unschedulable, tuple(map(str, node.lasting_taints))
            )
            for node in context.state.nodes
            if node.unschedulable or node.lasting_taints or not node.ready
        },
    )


def _duplicates(findings: list[Finding], context: PlanContext) -> dict[str, str]:
    """Maps findings that only repeat a stuck update, such as its Pending pod, to that update's
    finding, both by subject.
    """
    stuck = {controller.id for controller in context.simulator.stuck}
    return {
        f"{code} {finding.object}": finding.subject
        for finding in parts_of(findings)
        if finding.code == "rollout-stuck" and finding.object in stuck
        for code in ("pending", "quota-exceeded")
    }


def _answer(
    question: str,
    result: QuestionResult,
    context: PlanContext,
    duplicates: dict[str, str],
    errors: set[str],
) -> Answer:
    """*fit* also answers for what is missing from the plan, and *rules* for the rest of reading."""
    findings = list(result.findings)
    if question == "fit":
        findings += (
            f for f in (*context.cluster.findings, *context.gaps()) if f.code == NOT_MODELLED
        )
    elif question == "rules":
        findings += (f for f in context.cluster.findings if f.code != NOT_MODELLED)
    subjects = (part.subject for f in findings if f.severity != "note" for part in f.unfolded)
    causes = tuple(dict.fromkeys(duplicates.get(subject, subject) for subject in subjects))
    if question == "fit" and result.status == "fail" and errors.isdisjoint(causes):
        # Its Pending pod is that of an update which only sometimes gets stuck.
        result = result._replace(status="warn")
    unchecked = _left_out(question, result, context) | dict(result.unchecked)
    return result._replace(unchecked=unchecked).answer(question, causes)


def _left_out(question: str, result: QuestionResult, context: PlanContext) -> dict[str, str]:
    """What never reached the question, since it is missing from the simulation."""
    cluster = context.cluster
    does_not_apply = result.status == "skipped" and question not in _NEED_EVERY_WORKLOAD
    gaps = parts_of(f for f in (*cluster.findings, *context.gaps()) if f.code == NOT_MODELLED)
    if question == "rules":
        return {f.object: "not read" for f in gaps if f.object.startswith(HOLD_MANIFESTS)}
    if does_not_apply:
        return {}
    left_out = {each.id: "left out of the plan" for each in cluster.unplanned_workloads}
    if cluster.lacks_nodes:
        return left_out | {each.id: "no nodes" for each in cluster.workloads if not each.assumed}
    return left_out | {each.object: "not modelled" for each in gaps}


def chosen(only: Iterable[str] | None) -> list[str]:
    wanted = set(QUESTIONS if only is None else only)
    unknown = sorted(wanted - QUESTIONS.keys())
    if unknown or not wanted:
        problem = f"there is no question {unknown[0]!r}" if unknown else "no question was named"
        raise UsageError(f"{problem}; the questions are {listed(QUESTIONS, most=20)}")
    return [name for name in QUESTIONS if name in wanted]
