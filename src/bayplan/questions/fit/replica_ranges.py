"""Whether there is room and quota for every HPA's maximum at the same time."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from bayplan.model.cluster import Cluster
from bayplan.model.findings import Finding
from bayplan.model.wording import listed
from bayplan.questions.context import PlanContext
from bayplan.questions.pending.reason import why_not_replaced
from bayplan.simulation.controllers import CONTROLLERS
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.disruption import settled, without_live_node
from bayplan.simulation.replica_ranges import maxima, scale_to
from bayplan.simulation.simulator import Simulator

_NO_ROOM = ("The nodes have no room for them.", None)


def short_at_maximum(context: PlanContext) -> list[Finding]:
    """One finding for each cause. A workload that is short already has its own, and stays put."""
    simulator = context.simulator
    if not maxima(simulator) or context.cluster.lacks_nodes:
        return []
    by_cause: dict[tuple[str, str | None], list[Finding]] = {}
    with settled(simulator, context.seed):
        whole = {each for each in simulator.controllers if each.is_settled}
        wanted = {each: count for each, count in maxima(simulator).items() if each in whole}
        for each in scale_to(simulator, wanted):
            if each in whole and not each.workload.assumed:
                for cause, finding in _short(simulator, each, wanted):
                    by_cause.setdefault(cause, []).append(finding)
        placed = sum(map(_placed, wanted))
    findings = [_summed(parts, why) for (why, _), parts in by_cause.items()]
    if len(wanted) > 1 and findings:
        total = (
            f" At maximum, {len(wanted):,} autoscaled workloads would have "
            f"{sum(wanted.values()):,} pods, of which {placed:,} fit."
        )
        findings[0] = replace(findings[0], message=findings[0].message + total)
    return findings


def unchecked_maxima(cluster: Cluster) -> dict[str, str]:
    """A target of a known kind that the input lacks is an idle rule instead."""
    known = {kind.lower() for kind in CONTROLLERS}
    others = (each for each in cluster.hpas if each.target.partition("/")[0] not in known)
    return {each.id: "it scales a kind that is not modelled" for each in others}


def _placed(controller: Controller) -> int:
    return controller.wanted - without_live_node(controller)


def _short(
    simulator: Simulator, controller: Controller, wanted: Mapping[Controller, int]
) -> Iterator[tuple[tuple[str, str | None], Finding]]:
    if controller.is_settled or (reason := why_not_replaced(simulator, controller)).bypass:
        return
    placed, count = _placed(controller), wanted.get(controller, controller.wanted)
    beside = " beside the others at their maximum" if len(wanted) > 1 else ""
    text = f"Its autoscaler allows {count:,} pods, but there is room for only {placed:,}{beside}."
    if controller not in wanted:
        text = f"Autoscaled workloads at their maximum preempt {count - placed:,} of its pods."
    cause = reason.cause
    source = controller.workload.source_of(cause.rule or "")
    finding = Finding.at(
        source, "warning", "pending", controller.id, f"{text} {cause.text}", cause.fix
    )
    yield (
        _NO_ROOM if reason.lacks_room and cause.resource else cause.key,
        finding.sized(count - placed),
    )


def _summed(parts: list[Finding], why: str) -> Finding:
    if len(parts) == 1:
        return parts[0]
    names = listed((each.object for each in parts), most=3)
    text = f"With every autoscaler at its maximum, {names} lack pods. {why}"
    return replace(parts[0], message=text, parts=tuple(parts), size=None)
