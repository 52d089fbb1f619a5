"""The *rules* question of `plan`: idle rules, missing units, and pods on the wrong OS."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from bayplan.model.findings import NOT_MODELLED, Finding
from bayplan.model.names import OS
from bayplan.model.pods import PodTemplate
from bayplan.model.quantity import EPHEMERAL_STORAGE, MEMORY
from bayplan.model.selectors import Requirement
from bayplan.model.wording import counted, listed
from bayplan.questions.context import PlanContext, QuestionResult, status_of
from bayplan.questions.pending.workloads import WorkloadStatus
from bayplan.questions.rules import hpas, idle_rules
from bayplan.questions.rules.folding import by_message
from bayplan.questions.rules.idle_rules import RuleTargets
from bayplan.simulation.arrays import Mask
from bayplan.simulation.scheduler.plugins.node_affinity import selected

_FEWEST_LIKELY_BYTES = 100_000
"""Above any count of MiB that has lost its suffix, and below a token request such as 100Ki."""
_NOUNS = {
    "unknown-field": "unknown field",
    "removed-field": "removed field",
    "idle-rule": "idle rule",
    "wrong-unit": "wrong unit",
    "mixed-os": "missing OS selector",
}


def ask(context: PlanContext) -> QuestionResult:
    targets = RuleTargets(context)
    idle = [finding for check in CHECKS for finding in check(targets)]
    own = [*(f for f in context.cluster.findings if f.code != NOT_MODELLED), *idle]
    findings = list(by_message(idle))
    return QuestionResult(status_of(own), _summary(own), findings, unchecked=targets.unchecked)


def missing_units(targets: RuleTargets) -> Iterator[Finding]:
    """Amounts of memory or disk so small that their unit must be missing or wrong."""
    for workload, _ in targets.workloads:
        for container, resource, millis in _tiny_amounts(workload.template):
            written = f"{millis}m" if millis % 1000 else str(millis // 1000)
            meaning = "m means thousandths of a byte" if millis % 1000 else "that counts bytes"
            text = f"Container {container} has {resource}: {written}, and {meaning}."
            fix = f"Give the unit in full, as in {written.removesuffix('m')}Mi."
            yield Finding.at(workload.source, "warning", "wrong-unit", workload.id, text, fix)
            break


def unpinned_systems(targets: RuleTargets) -> Iterator[Finding]:
    """One finding for all such workloads, since one taint fixes them all."""
    nodes = targets.context.state.nodes
    windows = nodes.meeting([Requirement(OS, "In", ("windows",))])
    if not windows.any():
        return
    statuses = targets.context.workloads.values()
    unpinned = [each.controller.workload for each in statuses if _may_land_on_either(each, windows)]
    if unpinned:
        text = (
            f"Pods of {listed(each.id for each in unpinned)} land on Windows nodes and could "
            "as well land on Linux ones. An image starts only on the system that it was built for."
        )
        fix = f"Add a nodeSelector for {OS}, or taint the Windows nodes."
        yield Finding.at(
            unpinned[0].source, "warning", "mixed-os", unpinned[0].id, text, fix
        ).summing_up(
            {each.id: each.source for each in unpinned},
            "Its pods land on Windows nodes and could as well land on Linux ones.",
        )


CHECKS: tuple[Callable[[RuleTargets], Iterable[Finding]], ...] = (
    idle_rules.idle_spread,
    idle_rules.idle_pod_affinity,
    idle_rules.unmet_labels,
    idle_rules.untolerated_daemon_sets,
    idle_rules.idle_preferences,
    idle_rules.idle_budgets,
    idle_rules.idle_services,
    hpas.without_target,
    hpas.sharing_a_target,
    hpas.unreadable_metrics,
    missing_units,
    unpinned_systems,
)


def _tiny_amounts(template: PodTemplate) -> Iterator[tuple[str, str, int]]:
    for container in (*template.containers, *template.init_containers):
        for amounts in (container.requests, container.limits):
            for resource in (MEMORY, EPHEMERAL_STORAGE):
                millis = amounts.get(resource, 0)
                if 0 < millis < _FEWEST_LIKELY_BYTES * 1000:
                    yield container.name, resource, millis


def _may_land_on_either(status: WorkloadStatus, windows: Mask) -> bool:
    """Pods that the input shows running there prove that the image suits."""
    controller = status.controller
    there = [pod for pod in controller.pods if pod.row in status.rows and windows[pod.row]]
    if controller.workload.assumed or not there or any(pod.observed for pod in there):
        return False
    template = there[0].admitted.template
    if template.node_name:
        return False
    nodes = controller.state.nodes
    allowed = selected(nodes, template.node_selector, template.node_affinity.required)
    return bool((allowed & ~windows).any())


def _summary(findings: list[Finding]) -> str:
    invalid = {finding.object for finding in findings if finding.code == "invalid"}
    others = Counter(
        _NOUNS.get(finding.code, "other finding")
        for finding in findings
        if finding.code != "invalid"
    )
    parts = [counted(len(invalid), "invalid object")] if invalid else []
    parts += (counted(count, noun) for noun, count in others.items())
    return ", ".join(parts) or "nothing invalid, unknown or idle"
