"""Which findings a change causes or cures, as opposed to those that chance brings or takes.

Both sides start from one placement, so what *rules*, *fit* and *addresses* find is the change's
doing. The other questions sample, and any change moves their ties. What they find must therefore
stand out from the other side at further seeds too.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from functools import partial

from msgspec.structs import replace

from bayplan.model.cluster import Cluster
from bayplan.model.findings import Finding, identity, parts_of
from bayplan.model.replies.diff import Diff
from bayplan.model.replies.plan import Answer, Plan
from bayplan.questions.blockers import blocked_drift
from bayplan.questions.context import PlanContext, QuestionResult, in_order
from bayplan.questions.plan import plan
from bayplan.questions.suppression import new_parts, waived
from bayplan.questions.workers import in_workers
from bayplan.simulation.state.pods import UNPLACED

MakeContext = Callable[..., PlanContext]
"""From a cluster, a seed, the questions to ask, and any other arguments of PlanContext."""
Focus = frozenset[str] | None

_SAMPLING_QUESTIONS = ("rollout", "outage", "drain", "traffic")
_FURTHER_SEEDS = 3
_MARGIN = 1.2
_MARGIN_OF_ADDRESSES = 1.1
_MOST_ORDERS = 8
_IF_LAST = "The other changes may take its room first."
_NO_PODS = "selects no pods"
_SHARED_SHORTAGES = ("no-recovery", "node-overload", "rollout-skew")
"""Which workloads these hit in a full cluster is up to chance, so they are counted together."""
_OF_ITS_OWN_RULES = ("rollout-skew", "hot-endpoint", "hints-off")
"""An object's own rules allow these. Another workload's size only changes the odds."""
_UNSAMPLED_NOTES = ("idle-", "ignored-", "subnet-", "placement-", "unknown-", "wrong-", "preempts")


class Side:
    """The cluster before or after the change, and its plan."""

    def __init__(self, context: PlanContext, reply: Plan, make_context: MakeContext) -> None:
        self._make_context = make_context
        self.context = context
        # Where nothing was left to place, every seed would give the same placement.
        simulator, cluster = context.simulator, context.cluster
        self._is_settled = not (simulator.launches or simulator.updates) and (
            len(cluster.pods) == sum(pod.observed for pod in simulator.all_pods())
            and all(pod.observed or pod.row == UNPLACED for pod in simulator.all_pods())
        )
        self.plan = waived(reply, cluster)
        self.findings = parts_of(self.plan.findings)
        self.question_of: dict[str, str] = {}
        self.unchecked: dict[str, set[str]] = {}
        self._note_answers(self.plan)
        # A narrower question must not sample more deeply than the plan that it is compared with.
        self._rollout_runs = max([1, *(each.runs for each in self.plan.rollouts)])
        self._runs: dict[tuple[str, int, Focus], list[Finding]] = {}

    def add_answer(self, question: str, other: "Side", changed: Collection[str]) -> None:
        """Asks only about what the other side's findings must be compared with."""
        cluster, self._rollout_runs = self.context.cluster, other._rollout_runs
        objects = {
            each.object
            for each in new_parts(other.findings, self.findings)
            if other.question_of.get(each.subject) == question
            or (_is_unsampled_note(each) and not each.object.startswith("subnet/"))
        }
        attached = (w.id for w in cluster.workloads if w.template.pod_affinity.required)
        focus = self.focus_on(objects)
        focus = None if focus is None else focus.union(changed, attached)
        reply = self.ask(question, cluster, self.context.seed, focus)
        self.findings = list(dict.fromkeys((*self.findings, *parts_of(reply.findings))))
        self._note_answers(reply)

    def _note_answers(self, reply: Plan) -> None:
        for each in reply.answers:
            if each.question in _SAMPLING_QUESTIONS:
                self.question_of |= dict.fromkeys(each.causes or (), each.question)
                self.unchecked[each.question] = set(each.unchecked)

    def focus_on(self, objects: Collection[str]) -> Focus:
        """None if one is a subnet or the like, since any workload may bring its finding."""
        cluster = self.context.cluster
        ids = {each.id for each in cluster.workloads} | {each.id for each in cluster.services}
        return frozenset(objects) if ids.issuperset(objects) else None

    def findings_at(self, question: str, run: int, focus: Focus) -> list[Finding]:
        """Run 0 is the plan's own. Each later one has the next seed."""
        key = (question, run, focus)
        if run and key not in self._runs:
            reply = self.ask(question, self.context.cluster, self.context.seed + run, focus)
            self._runs[key] = parts_of(reply.findings)
        return self._runs.get(key, self.findings)

    def ask_ahead(self, question: str, runs: Sequence[int], focus: Focus) -> None:
        """Makes several runs at once, for `findings_at`."""
        keys = [(question, run, focus) for run in runs if (question, run, focus) not in self._runs]
        tasks = [partial(self.findings_at, *key) for key in keys]
        self._runs.update(zip(keys, in_workers(tasks, pods=self.context.pod_count), strict=True))

    def ask(self, question: str, cluster: Cluster, seed: int, focus: Focus = None) -> Plan:
        runs = self._rollout_runs if question == "rollout" else self.context.runs
        if self._is_settled and cluster is self.context.cluster:
            context = copy(self.context)
            context.seed, context.asked, context.runs, context.focus = (
                seed,
                (question,),
                runs,
                focus,
            )
        else:
            context = self._make_context(cluster, seed, [question], runs=runs, focus=focus)
        return waived(plan(context, pods=False), cluster)


def caused_by(
    old: Side, new: Side, changed: Collection[str], candidates: Iterable[Finding]
) -> list[Finding]:
    """Those of `new`'s findings that are not chance. `changed` has the ids of what differs."""
    existed = {each.id for each in old.context.cluster.workloads}
    parts, caused = list(candidates), set[Finding]()
    # Which workloads miss their autoscalers' maxima in a full cluster is up to their order.
    short = [
        sum(f.size or 1 for f in side.findings if _is_pending_at_maximum(f)) for side in (old, new)
    ]
    has_same_rules = existed.union(w.id for w in new.context.cluster.workloads).issuperset(changed)
    is_fuller = short[1] > short[0] * _MARGIN
    has_same_nodes = old.context.cluster.nodes == new.context.cluster.nodes
    unmoved = _unmoved(new, changed) & _unmoved(old, changed) if has_same_nodes else set()
    in_doubt: defaultdict[str, list[Finding]] = defaultdict(list)
    for part in parts:
        is_changed, question = part.object in changed, new.question_of.get(part.subject)
        if has_same_rules and has_same_nodes and _is_as_full_as_it_was(part, old, new):
            is_caused = False
        elif part.severity == "note":
            is_caused = is_changed or _is_unsampled_note(part)
        elif has_same_rules and part.code in _OF_ITS_OWN_RULES and part.object in unmoved:
            is_caused = False
        elif has_same_rules and _is_pending_at_maximum(part) and not is_changed:
            is_caused = is_fuller
        elif (
            question is None
            or (is_changed and part.object not in existed)
            or (part.object in old.unchecked[question] and (is_changed or not has_same_nodes))
        ):
            is_caused = True
        else:
            is_caused = False
            in_doubt[question].append(part)
        if is_caused:
            caused.add(part)
    for question, doubted in in_doubt.items():
        caused.update(_standing_out(doubted, question, old, new, changed))
    return [part for part in parts if part in caused]


def _unmoved(side: Side, changed: Collection[str]) -> set[str]:
    """The workloads and Services none of whose pods the change creates, replaces or preempts."""
    simulator, cluster = side.context.simulator, side.context.cluster
    if simulator.launches:
        return set()
    moved = {*changed, *(each.victim.workload for each in simulator.scheduler.preempted)}
    pods = (
        pod
        for id in moved & simulator.controller_of.keys()
        for pod in simulator.controller_of[id].created
    )
    for admitted in {pod.admitted for pod in pods}:
        moved.update(each.id for each in simulator.state.services.selecting(admitted))
    return {
        *(each.id for each in cluster.workloads),
        *(each.id for each in cluster.services),
    } - moved


def _is_as_full_as_it_was(part: Finding, old: Side, new: Side) -> bool:
    """Of a subnet that was tight already. At maximum size, chance decides which gets the pods."""
    if not part.code.startswith("subnet-") or part.severity == "error":
        return False
    before, after = ({f"subnet/{s.name}": s for s in side.plan.subnets} for side in (old, new))
    was_alike = any((f.subject, f.severity) == (part.subject, part.severity) for f in old.findings)
    if not (was_alike and part.object in before.keys() & after.keys()):
        return False
    was, now = before[part.object], after[part.object]
    by_chance = was.at_maximum.wanted * _MARGIN_OF_ADDRESSES
    return now.wanted <= was.wanted and now.at_maximum.wanted <= by_chance


def _is_unsampled_note(part: Finding) -> bool:
    return part.severity == "note" and part.code.startswith(_UNSAMPLED_NOTES)


def _is_pending_at_maximum(part: Finding) -> bool:
    is_at_maximum = "autoscaler allows" in part.message or "their maximum" in part.message
    return (part.code, part.severity) == ("pending", "warning") and is_at_maximum


def in_other_orders(new: Side, changed: Collection[str]) -> list[Finding]:
    """Workloads of one apply race for room, so the one that stays Pending may be another."""
    cluster, statuses = new.context.cluster, new.context.workloads
    own = [each for each in cluster.workloads if each.id in changed]
    rivals = [each for each in own if not statuses[each.id].pending]
    if len(rivals) == len(own) or "fit" not in new.context.asked:
        return []
    found: list[Finding] = []
    for last in [[each] for each in rivals] if len(rivals) <= _MOST_ORDERS else [rivals]:
        ids = {each.id for each in last}
        workloads = (*(each for each in cluster.workloads if each.id not in ids), *last)
        reply = new.ask("fit", replace(cluster, workloads=workloads), new.context.seed)
        found += (
            replace(each, severity="warning", message=f"{_IF_LAST} {each.message}")
            for each in parts_of(reply.findings)
            if each.code == "pending" and each.severity == "error" and each.object in ids
        )
    return found


def worsened(old: Side, new: Side, caused: Sequence[Finding]) -> tuple[Finding, ...]:
    """What those of `caused` that the base has too were there."""
    identities, unchanged = set(map(identity, caused)), set(new.findings)
    return tuple(f for f in old.findings if identity(f) in identities and f not in unchanged)


def resolved(old: Side, new: Side, changed: Collection[str]) -> tuple[Finding, ...]:
    remaining = set(map(identity, (*new.findings, *new.plan.waived)))
    # A stuck update's finding stands for its Pending pods too.
    for controller in new.context.simulator.stuck:
        remaining |= {f"{code} {controller.id}" for code in ("pending", "quota-exceeded")}
    if old.context.cluster.lacks_nodes:
        remaining |= set(map(identity, old.context.gaps()))
    gone = (
        each
        for each in new_parts(old.findings, new.findings)
        if identity(each) not in remaining
        if each.object not in new.unchecked.get(old.question_of.get(each.subject, ""), ())
    )
    return tuple(caused_by(new, old, changed, gone))


def held_up_by_budgets(old: Side, new: Side, replaced: Collection[str]) -> list[Finding]:
    """A budget that always blocked drains matters now, if the change takes its pods' nodes away."""
    state = old.context.state
    rows = {state.nodes.row_of[name] for name in replaced}
    hit = {
        budget.id
        for budget in (old.context.cluster.disruption_budgets if rows else ())
        if any(pod.row in rows for pod in state.budgets.pods_of(budget))
    }
    blocked = (each for each in new.findings if each.code == "drain-blocked" and each.object in hit)
    # One that blocks only once an autoscaler has scaled in opens with that condition.
    return [each for each in blocked if each.message.startswith("Draining")]


def with_blocked_drift(reply: Diff, before_drift: PlanContext, drifted: Collection[str]) -> Diff:
    """The reply is about the cluster once the drifted nodes are gone, which they may never be."""
    drift = blocked_drift(before_drift.simulator, before_drift.seed, drifted)
    found = drift.findings_beside((*reply.findings, *reply.waived))

    def with_drift(answer: Answer) -> Answer:
        if found:
            causes = (*(answer.causes or ()), *(each.subject for each in parts_of(found)))
            answer = replace(answer, status="warn", summary=drift.summary, causes=causes)
        unchecked = {name: why for why, names in answer.unchecked_reasons.items() for name in names}
        result = QuestionResult(
            answer.status, answer.summary, [], unchecked=unchecked | drift.unchecked
        )
        return result.answer("drain", answer.causes)

    answers = tuple(
        with_drift(each) if each.question == "drain" else each for each in reply.answers
    )
    reply = replace(reply, findings=in_order((*reply.findings, *found)), answers=answers)
    return waived(reply, before_drift.cluster)


def with_cut_off_services(reply: Diff, old: Side) -> Diff:
    """In a plan, a Service without pods may only lack their manifests. Here they were running."""
    served = {each.id for each in old.context.cluster.services}
    served -= {each.object for each in old.findings if each.code == "idle-rule"}
    is_meant = any(each.change == "removed" for each in reply.workloads)

    def raised(part: Finding) -> Finding:
        if not (part.code == "idle-rule" and part.object in served and _NO_PODS in part.message):
            return part
        message = f"{part.message} It did in the base, so calls to it now fail."
        return replace(part, severity="warning" if is_meant else "error", message=message)

    findings: list[Finding] = []
    for finding in reply.findings:
        parts = tuple(map(raised, finding.unfolded))
        findings += (finding,) if parts == finding.unfolded else parts
    return replace(reply, findings=in_order(findings))


def _standing_out(
    parts: list[Finding], question: str, old: Side, new: Side, changed: Collection[str]
) -> list[Finding]:
    """For a changed object, one run that is worse than all of the base's is enough."""

    def counted_with(part: Finding, findings: Iterable[Finding]) -> list[Finding]:
        is_shared = part.code in _SHARED_SHORTAGES and part.object not in changed
        return [
            each
            for each in findings
            if each.code == part.code and (is_shared or each.object == part.object)
            if each.severity in ("error", part.severity)
        ]

    def extent(part: Finding, side: Side, runs: int, focus: Focus) -> Iterator[float]:
        for run in range(runs):
            found = counted_with(part, side.findings_at(question, run, focus))
            yield sum(each.size or 1 for each in found)

    def stands_out(part: Finding, before: int, after: int, focus: Focus) -> bool:
        """Over this many runs of each side."""
        is_changed = part.object in changed
        least = min(extent(part, new, 1 if is_changed else after, focus))
        return least > max(extent(part, old, before, focus)) * (1 if is_changed else _MARGIN)

    parts = [each for each in parts if stands_out(each, 1, 1, None)]
    # Each run is dear, so it is about those still in doubt, and is made only if there are any.
    both = (*old.findings, *new.findings)
    focus = new.focus_on({each.object for part in parts for each in counted_with(part, both)})
    if any(part.object in changed for part in parts):
        # What a changed object has is seldom chance, and so is compared at every seed.
        old.ask_ahead(question, range(1, 1 + _FURTHER_SEEDS), focus)
    for runs in range(2, 2 + _FURTHER_SEEDS):
        parts = [each for each in parts if stands_out(each, runs, runs - 1, focus)]
        parts = [each for each in parts if stands_out(each, runs, runs, focus)]
    return parts
