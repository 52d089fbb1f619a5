"""One cause gives one finding, with that of each workload as a part."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from bayplan.model.findings import Finding
from bayplan.model.quantity import PODS, describe_amount, describe_units
from bayplan.model.wording import capitalized, counted, listed
from bayplan.questions.context import PlanContext
from bayplan.questions.pending.causes import Cause, cause_of_forbidden
from bayplan.questions.pending.findings import who_can_add
from bayplan.questions.pending.workloads import WorkloadStatus
from bayplan.simulation.state.cluster_state import ClusterState

_MAX_SEPARATE_FINDINGS = 2
"""Up to this many findings read better separately, each with its own line and message."""


def by_cause(findings: Iterable[Finding], context: PlanContext) -> list[Finding]:
    # `plan` reports a stuck update's Pending pod as `rollout-stuck`, and drops this finding.
    stuck = {each.id for each in context.simulator.stuck if "rollout" in context.asked}
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        is_stuck = finding.object in stuck and finding.code in ("pending", "quota-exceeded")
        cause = finding if is_stuck else _cause_key(finding, context)
        groups.setdefault((finding.code, finding.severity, cause), []).append(finding)
    return [finding for parts in groups.values() for finding in _fold(parts, context)]


def _cause_key(finding: Finding, context: PlanContext) -> Hashable:
    if finding.code in ("waits-for-node", "preempts"):
        return None
    status = context.workloads[finding.object]
    if full := _full_nodes(finding, context):
        return full, finding.fix if status.pending[0] in context.simulator.refusals else None
    cause = _cause(finding, status)
    return cause.key if cause else finding.fix


def _cause(finding: Finding, status: WorkloadStatus) -> Cause | None:
    controller = status.controller
    if finding.code == "no-volume":
        return None
    if finding.code == "pending":
        return None if finding.severity == "note" else status.cause
    forbidden = controller.forbidden
    return cause_of_forbidden(forbidden, controller.workload.template) if forbidden else None


def _full_nodes(finding: Finding, context: PlanContext) -> bytes | None:
    cause = context.workloads[finding.object].cause
    is_shut_out = (finding.severity, finding.code) == ("error", "pending")
    return cause.full_nodes if cause and is_shut_out and context.state.nodes else None


def _fold(parts: list[Finding], context: PlanContext) -> list[Finding]:
    first = parts[0]
    is_minor = first.severity == "note" or _are_bare_pods(parts)
    if len(parts) <= (1 if is_minor else _MAX_SEPARATE_FINDINGS):
        return parts
    if first.code == "waits-for-node":
        whole = replace(first, message=_waiting(parts, context))
    elif first.code == "preempts":
        text = f"To make room for {_names(parts)}, the scheduler deletes"
        whole = replace(first, message=f"{text} {_size(parts):,} pods of lower priority.")
    elif _full_nodes(first, context):
        whole = _without_room(parts, context)
    else:
        quote = first.quote if all(each.quote == first.quote for each in parts) else None
        whole = replace(first, message=_with_one_cause(parts, context), quote=quote)
    return [replace(whole, parts=tuple(parts), size=_size(parts))]


def _are_bare_pods(parts: Sequence[Finding]) -> bool:
    return all(part.object.startswith("pod/") for part in parts)


def _pods(count: int, parts: Sequence[Finding]) -> str:
    return f"{count:,} pods" + ("" if _are_bare_pods(parts) else f" of {len(parts):,} workloads")


def _names(parts: Sequence[Finding]) -> str:
    return listed(part.object for part in parts)


def _size(parts: Sequence[Finding]) -> int:
    return int(sum(part.size or 0 for part in parts))


def _with_one_cause(parts: list[Finding], context: PlanContext) -> str:
    statuses = [context.workloads[part.object] for part in parts]
    cause = _cause(parts[0], statuses[0])
    if cause is None:
        return f"{parts[0].message} Likewise {_names(parts[1:])}."
    why = cause.common or f"For each of them: {cause.text}"
    if parts[0].code == "pending":
        return f"{_pending(parts, statuses, '')}: {_names(parts)}. {why}"
    return f"{_pods(_size(parts), parts)} are never created: {_names(parts)}. {why}"


def _pending(parts: list[Finding], statuses: list[WorkloadStatus], why: str) -> str:
    text = f"{_pods(sum(len(each.pending) for each in statuses), parts)} stay Pending{why}"
    held_back = sum(each.held_back for each in statuses)
    return f"{text}, and hold back {held_back:,} more" if held_back else text


def _waiting(parts: list[Finding], context: PlanContext) -> str:
    rows = {row for part in parts for row in context.workloads[part.object].launched}
    return (
        f"{_size(parts):,} pods of {len(parts):,} workloads wait for "
        f"{counted(len(rows), 'node')}, which {who_can_add(rows, context.state)}."
    )


def _without_room(parts: list[Finding], context: PlanContext) -> Finding:
    statuses = [context.workloads[part.object] for part in parts]
    causes = [each.cause for each in statuses if each.cause]
    packed = np.frombuffer(causes[0].full_nodes or b"", np.uint8)
    rows = np.flatnonzero(np.unpackbits(packed)).tolist()
    resources = dict.fromkeys(cause.resource for cause in causes if cause.resource)
    sentences = [
        f"{_pending(parts, statuses, ' for lack of room')}: {_names(parts)}.",
        *(_shortfall(resource, statuses, rows, context.state) for resource in resources),
    ]
    other_way = "raise max pods" if list(resources) == [PODS] else "lower the requests"
    fix: str | None = f"Add nodes (`bayplan capacity` counts how many), or {other_way}."
    if statuses[0].pending[0] in context.simulator.refusals:
        sentences.append("The group that suits them reaches its limit.")
        fix = parts[0].fix
    return replace(parts[0], message=" ".join(sentences), fix=fix)


def _shortfall(
    resource: str, statuses: list[WorkloadStatus], rows: list[int], state: ClusterState
) -> str:
    left = np.maximum(state.nodes.allocatable(resource) - state.requested(resource), 0)[rows]
    one = len(rows) == 1
    nodes = f"node {state.nodes[rows[0]].name}" if one else f"the {len(rows):,} nodes open to them"
    if resource == PODS:
        at_limit = int(np.count_nonzero(left == 0))
        some = "" if at_limit == len(rows) else f"{at_limit:,} of "
        text = f"{some}{nodes} {'is at its' if at_limit == 1 else 'are at their'} limit on pods."
        return capitalized(text)
    asked = sum(
        (len(each.pending) + each.held_back) * each.pending[0].admitted.requests.get(resource, 0)
        for each in statuses
    )
    free = describe_units(resource, int(left.sum())) if left.any() else "none"
    text = f"Together they ask for {describe_amount(resource, asked)}"
    text += f", and {nodes} {'has' if one else 'have'} {free} left"
    if np.count_nonzero(left) > 1:
        text += f", at most {describe_units(resource, int(left.max()))} on one"
    return f"{text}."
