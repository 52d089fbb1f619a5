"""The findings of one workload whose pods are Pending or never created."""

from collections.abc import Iterable, Iterator

from bayplan.model.findings import Finding, Severity
from bayplan.model.wording import listed
from bayplan.questions.pending.causes import cause_of_forbidden
from bayplan.questions.pending.workloads import WorkloadStatus
from bayplan.simulation.admission.policies import Forbidden
from bayplan.simulation.state.cluster_state import ClusterState


def findings_of(status: WorkloadStatus) -> Iterator[Finding]:
    controller = status.controller
    if status.fits_between_runs and not status.waiting_for_node:
        yield _waits_for_other_runs(status)
        return
    if controller.forbidden and status.not_created:
        yield _refused(status, controller.forbidden)
    unmodelled = status.reason and status.reason.is_unmodelled
    if status.pending and not controller.state.cluster.lacks_nodes and not unmodelled:
        yield _pending(status)
    elif status.launched and status.reason_to_launch:
        yield _waits_for_node(status)
    if status.held_back and not status.pending:
        yield from _behind_unready_pod(status)


def _share(count: int, status: WorkloadStatus, singular: str, plural: str) -> str:
    """`1 of 2 pods stays`, `All 3 pods stay`, `Its pod stays`."""
    if status.wanted <= 1:
        return f"{'The' if status.controller.workload.kind == 'Pod' else 'Its'} pod {singular}"
    if count == status.wanted:
        return f"{'Both' if count == 2 else f'All {count:,}'} pods {plural}"
    return f"{count:,} of {status.wanted:,} pods {singular if count == 1 else plural}"


def _waits_for_other_runs(status: WorkloadStatus) -> Finding:
    workload = status.controller.workload
    text = "There is room for its run, but not while the other CronJobs all run too."
    fix = "Keep their schedules apart."
    finding = Finding.at(workload.source, "note", "pending", workload.id, text, fix)
    return finding.sized(status.wanted - status.placed)


def _refused(status: WorkloadStatus, forbidden: Forbidden) -> Finding:
    cause = cause_of_forbidden(forbidden, status.controller.workload.template)
    code = refusal_code(forbidden)
    text = f"{_share(status.not_created, status, 'is', 'are')} never created. {cause.text}"
    controller = status.controller
    source = controller.workload.source
    finding = Finding.at(source, "error", code, controller.id, text, cause.fix, forbidden.message)
    return finding.sized(status.not_created)


def _pending(status: WorkloadStatus) -> Finding:
    workload, cause = status.controller.workload, status.cause
    assert cause is not None
    stuck = len(status.pending)
    text = f"{_share(stuck, status, 'stays', 'stay')} Pending"
    if status.bypass and status.bypass.cause == "node-name":
        text = f"{_share(stuck, status, 'cannot', 'cannot')} run"
    if status.held_back:
        text += f", which holds back {status.held_back:,} more"
    text = f"{text}. {cause.text}"
    if status.waiting_for_node:
        text += f" New nodes take {status.waiting_for_node:,} of its pods."
    severity: Severity = "error"
    if status.fits_after_terminations:
        severity, text = "warning", f"{text} There is room once the terminating pods are gone."
    elif workload.kind in ("Job", "CronJob") and status.placed:
        severity, text = "warning", f"{text} They can run once others of the job have finished."
    elif status.bypass and status.bypass.cause == "gated":
        severity = "warning"
    source = workload.source_of(cause.rule or "")
    # What is said of a pod with a nodeName is our own summary, so it is not quoted.
    quote = None if status.bypass and status.bypass.cause == "node-name" else status.message
    finding = Finding.at(source, severity, "pending", workload.id, text, cause.fix, quote)
    return finding.sized(stuck + status.held_back)


def _behind_unready_pod(status: WorkloadStatus) -> Iterator[Finding]:
    """A StatefulSet's is a warning, since a dump can catch a pod that is about to be Ready."""
    workload = status.controller.workload
    pods = (each for each in status.controller.created if each.exists)
    if pod := next((each for each in pods if each.terminating or not each.ready), None):
        why = "pods start in order" if workload.ordered else "its old pods must go first"
        text = (
            f"{_share(status.held_back, status, 'is', 'are')} not created while {pod.name} is "
            f"{'Terminating' if pod.terminating else 'not Ready'}, as {why}."
        )
        other_way = ", or use podManagementPolicy: Parallel" if workload.ordered else ""
        fix = f"Find out what is wrong with {pod.name}{other_way}."
        severity: Severity = "warning" if workload.ordered else "error"
        finding = Finding.at(workload.source, severity, "pending", workload.id, text, fix)
        yield finding.sized(status.held_back)


def _waits_for_node(status: WorkloadStatus) -> Finding:
    state, workload = status.controller.state, status.controller.workload
    text = f"{_share(status.waiting_for_node, status, 'waits', 'wait')} for a node"
    text += f", which {who_can_add(status.launched, state)}."
    if status.reason_to_launch and status.placed > status.waiting_for_node:
        text += f" {status.reason_to_launch.cause.text}"
    finding = Finding.at(workload.source, "note", "waits-for-node", workload.id, text)
    return finding.sized(status.waiting_for_node)


def who_can_add(rows: Iterable[int], state: ClusterState) -> str:
    """`Karpenter can add to NodePool apps`, for the launched nodes of these rows."""
    names = {state.nodes[row].group for row in rows}
    groups: dict[str, list[str]] = {}
    for group in state.cluster.node_groups:
        if group.name in names:
            name = f"NodePool {group.name}" if group.node_pool else group.name
            groups.setdefault(str(group.autoscaler), []).append(name)
    return " and ".join(f"{by} can add to {listed(each)}" for by, each in groups.items())


def refusal_code(forbidden: Forbidden) -> str:
    """The finding code for a pod that admission refuses."""
    return "quota-exceeded" if forbidden.message.startswith("exceeded quota") else "invalid"
