"""The *outage* question of `plan`, and the `outage` command."""

from collections.abc import Sequence

from bayplan.model.errors import UsageError
from bayplan.model.findings import Finding
from bayplan.model.replies.plan import Outage
from bayplan.model.targets import no_nodes
from bayplan.model.wording import counted
from bayplan.questions.context import PlanContext, QuestionResult, status_of
from bayplan.questions.outage import exposure, findings
from bayplan.questions.outage.analysis import OutageAnalysis
from bayplan.questions.outage.failure_domains import FailureDomainKey, chosen_keys, default_keys
from bayplan.questions.outage.findings import OUTAGE_TOTAL, possible_total_losses
from bayplan.questions.replies import common_fields

REPLACED_PODS_IN_A_PLAN = 16_000
REPLACED_PODS = 600_000
SAMPLED_PODS = 6_000


def ask(context: PlanContext) -> QuestionResult:
    """Checks the planned placement only. `bayplan outage` covers other allowed ones."""
    if not context.state.nodes:
        return QuestionResult("unknown", "no nodes to lose", [])
    analysis = OutageAnalysis(context, default_keys(context.state.nodes), REPLACED_PODS_IN_A_PLAN)
    if not (analysis.controllers or analysis.unplanned):
        return QuestionResult("skipped", "no pods to lose", [], unchecked=analysis.unchecked())
    found = analysis.findings(in_a_plan=True)
    summary = _summary(analysis) + _not_recovering(found)
    assumptions, unchecked = tuple(analysis.assumptions()), analysis.unchecked()
    return QuestionResult(status_of(found), summary, found, assumptions, unchecked=unchecked)


def _summary(analysis: OutageAnalysis) -> str:
    """The largest share of any workload's replicas that one loss of each kind takes."""
    several = analysis.replicated
    if not several:
        return "no workload runs a second replica"
    clauses = []
    if losses := [_most_lost(key, several) for key in analysis.keys if not key.is_whole_cluster]:
        (domain, lost), *others = losses
        first = f"as placed, {domain} takes {lost} replicas"
        clauses.append(", ".join([first, *map(" ".join, others)]))
    if whole := next((key for key in analysis.keys if key.is_whole_cluster), None):
        clauses.append(f"all replicas share one {whole.word}")
    return "; ".join(clauses)


def _not_recovering(found: list[Finding]) -> str:
    parts = (part for each in found if each.severity != "note" for part in each.unfolded)
    count = len({part.object for part in parts if part.code == "no-recovery"})
    return f"; {counted(count, 'workload')} may not recover" if count else ""


def _most_lost(key: FailureDomainKey, placements: list[list[int]]) -> tuple[str, str]:
    def at_most(rows: list[int]) -> int:
        return key.taken_from(rows) + key.unknown_among(rows)

    rows = max(placements, key=lambda rows: at_most(rows) / len(rows))
    up_to = "up to " if key.unknown_among(rows) else ""
    return f"a {key.word}", f"{up_to}{at_most(rows):,} of {len(rows):,}"


def outage(
    context: PlanContext,
    *,
    by: Sequence[str],
    lose: str | None,
    count: int,
    group_by: Sequence[str],
) -> Outage:
    cluster = context.cluster
    if not context.state.nodes:
        raise no_nodes("lose")
    if lose is not None and (by or count > 1):
        raise UsageError("--lose names the loss, so it cannot go with --by or --count")
    analysis = OutageAnalysis(
        context, chosen_keys(context.state.nodes, by, lose, count), REPLACED_PODS
    )
    pods = sum(len(controller.pods) for controller in analysis.controllers)
    runs = min(max(SAMPLED_PODS // max(pods, 1), 1), context.runs)
    ranges = {}
    for index, controller in enumerate(analysis.controllers):
        context.progress("worst placements", index, len(analysis.controllers))
        ranges[controller] = exposure.exposures(controller, analysis.keys, runs, context.seed)
    results = analysis.results(ranges, group_by)
    found = analysis.findings(in_a_plan=False)
    reported = {finding.object for finding in found if finding.code == OUTAGE_TOTAL}
    found += possible_total_losses(results, reported)
    found += (
        *findings.shards_together(results, analysis.keys),
        *cluster.findings,
        *context.gaps(),
    )
    assumptions = [*context.assumptions(), *analysis.assumptions(), *_caveats(context, runs)]
    return Outage(
        **common_fields(context.state, found, assumptions),
        cluster=cluster.name,
        domains=tuple(results),
        unchecked=(*analysis.skipped, *(each.id for each in analysis.unplanned)),
    )


def _caveats(context: PlanContext, runs: int) -> list[str]:
    caveats = [
        "Worst and bound range over every placement of one workload, with the others where the "
        "plan has them. Pods that the input shows on nodes stay there."
    ]
    if runs < context.runs:
        caveats.append(
            f"For speed, placements are sampled {counted(runs, 'time')}, not {context.runs}."
        )
    if unplaced := sum(len(status.pending) for status in context.workloads.values()):
        caveats.append(f"The plan leaves {counted(unplaced, 'pod')} Pending before any loss.")
    return caveats
