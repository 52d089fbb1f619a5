"""*rollout* for `plan`: every workload's next update, and its HPA's range, under one budget.

Here a witness is only looked for where it would be a finding. That one node could get all of a
workload's pods is true of most workloads, and is left to `bayplan rollout`.
"""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from bayplan.model.findings import Finding
from bayplan.model.rollout_results import RolloutFigures
from bayplan.model.spelling import counted, listed
from bayplan.questions.addresses.survey import Moment
from bayplan.questions.budget import Budget
from bayplan.questions.fit.causes import cause_of, cause_of_forbidden
from bayplan.questions.limits import NO_LIMITS
from bayplan.questions.rollout import subjects
from bayplan.questions.rollout.findings import allowed_skew, findings_of
from bayplan.questions.rollout.rehearsal import Rehearsal, new_node_would_take, run_seed
from bayplan.questions.study import Study, Verdict, status_of
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.install import Install
from bayplan.simulation.rollouts import update_for
from bayplan.simulation.scheduler.failure import Failure

SAMPLED_PLACEMENTS = 6_000
SEARCH_STEPS = 40_000

_NODES_THAT_DOUBLE_THE_COST = 2_000


class _Survey:
    def __init__(self, study: Study, controllers: list[Controller]) -> None:
        self._study = study
        self._cost_of_a_pod = 1 + len(study.cluster.nodes) // _NODES_THAT_DOUBLE_THE_COST
        pods = sum(len(controller.pods) for controller in controllers) * self._cost_of_a_pod
        self.runs = min(max(SAMPLED_PLACEMENTS // max(pods, 1), 1), study.runs)
        # As much again is kept for the workloads that are not proved to finish, which matter most.
        self._sampling, self._reserve = Budget(SAMPLED_PLACEMENTS), Budget(SAMPLED_PLACEMENTS)
        self._searching, self._to_come = Budget(SEARCH_STEPS), len(controllers)
        self.figures: list[RolloutFigures] = []
        self.findings: list[Finding] = []

    def look_at(self, rehearsal: Rehearsal, pools: Moment | None) -> None:
        self._study.progress("rollout", len(self.figures), len(self.figures) + self._to_come)
        self._examine(rehearsal)
        self._to_come -= 1
        figures, findings = subjects.conclude(rehearsal, pools, self._study.limits, in_full=False)
        self.figures.append(figures)
        self.findings += findings

    def look_at_range(self, install: Install, controller: Controller, low: int, high: int) -> None:
        """Out to the HPA's maximum in one seeded run, and from there back in to its minimum."""
        with install.state.branch(SeededChooser(self._study.seed)):
            controller.scale(min(high, install.state.pod_slots() + 1))
            controller.sync()
            if not controller.is_settled:
                self.findings += self._short_at_maximum(install, controller, high)
            elif any(rule.hard for rule in controller.workload.template.spread) and low < high:
                with subjects.scaling(install, controller, low) as rehearsal:
                    self._examine(rehearsal)
                    self.findings += findings_of(rehearsal, NO_LIMITS, 0)

    def _short_at_maximum(
        self, install: Install, controller: Controller, high: int
    ) -> Iterator[Finding]:
        placed, pending = len(controller.pods) - len(controller.pending), controller.pending
        if pending and not install.scheduler.bypass(pending[0]):
            cause = cause_of(Failure(install.scheduler.cycle(pending[0])))
            if new_node_would_take(install, pending[0]):
                return
        elif controller.forbidden:
            cause = cause_of_forbidden(controller.forbidden)
        else:
            return
        text = f"Of the {high:,} pods that its autoscaler allows, only {placed:,} fit. {cause.text}"
        source = controller.workload.source_of(cause.rule or "")
        yield Finding.at(source, "warning", "pending", controller.id, text, cause.fix)

    def _examine(self, rehearsal: Rehearsal) -> None:
        proof, seed = rehearsal.worst_case, self._study.seed
        cost = len(rehearsal.controller.pods) * self._cost_of_a_pod
        in_doubt = proof is None or proof.can_stick
        for run in range(self.runs):
            if self._sampling.spend(cost) or (in_doubt and not run and self._reserve.spend(cost)):
                rehearsal.sample([run_seed(seed, run)])
        wanted = [
            skew
            for skew in rehearsal.figures.skews.values()
            if proof
            and (allowed := allowed_skew(rehearsal, skew)) is not None
            and proof.bounds[skew] > allowed
            and not any((skew.of(run.ending) or 0) > allowed for run in rehearsal.runs)
        ]
        if wanted or in_doubt:
            part = self._searching.share(min(self._to_come, 4))
            rehearsal.pursue(wanted, part)
            self._searching.settle(part)


def ask(study: Study) -> Verdict:
    if study.cluster.lacks_nodes:
        return Verdict("unknown", "no nodes to play an update on", [])
    install = study.install
    own = [c for c in install.controllers if not c.workload.assumed]
    # A workload that is not whole has its finding already, and no settled start to update from.
    whole = [c for c in own if c.pods and c.is_settled and not c.workload.template_changed]
    changed = [c for c in own if c.workload.template_changed and update_for(c) and c.pods]
    updated = [c for c in whole if update_for(c)]
    survey = _Survey(study, changed + updated)
    if changed:
        again = Install(study.cluster, SeededChooser(study.seed))
        for controller in filter(update_for, again.changes()):
            pools = subjects.pools_of(again)
            with subjects.next_update(again, controller, pending=True) as rehearsal:
                survey.look_at(rehearsal, pools)
    pools = subjects.pools_of(install)
    for controller in updated:
        with subjects.next_update(install, controller, pending=False) as rehearsal:
            survey.look_at(rehearsal, pools)
    by_id = {c.id: c for c in own if c.pods and c.is_settled and c.workload.kind != "DaemonSet"}
    for hpa in study.cluster.autoscalers:
        if hpa.target in by_id:
            survey.look_at_range(install, by_id[hpa.target], hpa.min_replicas, hpa.max_replicas)
    argo = [subjects.argo_not_modelled(c.workload) for c in own if c.workload.kind == "Rollout"]
    findings = [*_with_notes_collapsed(survey.findings), *argo]
    return _verdict(survey, study, findings)


def _with_notes_collapsed(findings: list[Finding]) -> Iterator[Finding]:
    notes: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.severity == "note":
            notes.setdefault(finding.code, []).append(finding)
        else:
            yield finding
    for first, *others in notes.values():
        likewise = f" Likewise {listed(dict.fromkeys(f.object for f in others))}." if others else ""
        yield replace(first, message=first.message + likewise)


def _verdict(survey: _Survey, study: Study, findings: list[Finding]) -> Verdict:
    figures = survey.figures
    counts: Counter[str] = Counter(each.finishes for each in figures)
    words = {"never": "cannot update", "sometimes": "can stick", "unknown": "not proved either way"}
    parts = [f"{counts[key]:,} {text}" for key, text in words.items() if counts[key]]
    summary = f"{counts['always']:,} of {counted(len(figures), 'update')} always finish"
    status = status_of(findings)
    return Verdict(
        status="unknown" if status == "ok" and counts["unknown"] else status,
        summary="; ".join([summary, *parts]) if figures else "no update to play",
        findings=findings,
        assumptions=tuple(_assumptions(survey, study)),
        rollouts=tuple(figures),
    )


def _assumptions(survey: _Survey, study: Study) -> Iterator[str]:
    if not survey.figures:
        return
    yield subjects.CONDITION
    if survey.runs < study.runs:
        unsampled = sum(not each.runs for each in survey.figures)
        none = f", and {counted(unsampled, 'workload')} not at all" if unsampled else ""
        yield (
            f"For speed, updates are sampled {counted(survey.runs, 'time')} in place of "
            f"{study.runs}{none}. `bayplan rollout` samples one in full."
        )
    if names := [each.name for each in survey.figures if each.searched_out]:
        yield f"The search ran out of budget for {listed(names)}, so worse may be possible."
