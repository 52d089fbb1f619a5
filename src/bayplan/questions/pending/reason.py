"""The one answer to "why is it Pending?": admission, a bypass of the scheduler, or its filters."""

from typing import NamedTuple

from bayplan.questions.pending.causes import (
    Cause,
    cause_of,
    cause_of_bypass,
    cause_of_forbidden,
    with_origin,
)
from bayplan.questions.pending.causes.autoscalers import with_refusals
from bayplan.questions.pending.causes.cause import passes_all_but
from bayplan.simulation.admission.policies import Forbidden
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.controllers.stateful_set import StatefulSetController
from bayplan.simulation.scheduler.fit_error import FitError
from bayplan.simulation.scheduler.plugins.node_resources_fit import ResourceFitCheck
from bayplan.simulation.scheduler.scheduler import Bypass
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.cluster_state import ClusterState
from bayplan.simulation.state.pods import SimPod

VOLUME_LOST = Cause(
    "No remaining node can reach its volume.",
    "Keep a second node where each volume is, and copies of the data in other zones.",
)
STATEFUL_SET_WAITS = Cause(
    "A StatefulSet waits, in case the old pod still runs.",
    "Delete the dead Node, or taint it out-of-service.",
)
_UNMODELLED_BYPASSES = ("other-scheduler", "resource-claims")


class PendingReason(NamedTuple):
    cause: Cause
    message: str = ""
    """What Kubernetes itself says."""
    bypass: Bypass | None = None
    failure: FitError | None = None
    """Set if the scheduler tried the pod."""
    forbidden: Forbidden | None = None
    """Set if admission refused it, so that it does not even exist."""

    @property
    def lacks_room(self) -> bool:
        """Nothing is in the way but the size of the cluster."""
        blocked = self.failure.filtered.blocked if self.failure else []
        return bool(blocked) and isinstance(blocked[-1].check, ResourceFitCheck)

    @property
    def fits_on_larger_nodes(self) -> bool:
        """Some node passes every check but that for room."""
        if self.failure is None or self.failure.cycle.refusal:
            return False
        return passes_all_but(self.failure, ResourceFitCheck)

    @property
    def is_unmodelled(self) -> bool:
        return self.bypass is not None and self.bypass.cause in _UNMODELLED_BYPASSES


def why_pending(
    simulator: Simulator, pod: SimPod | Forbidden, *, quote: bool = True
) -> PendingReason:
    """With why no node comes for it, if the autoscalers have been asked."""
    reason = why_unschedulable(simulator, pod, quote=quote)
    if isinstance(pod, Forbidden) or pod not in simulator.refusals:
        return reason
    refusals = simulator.refusals[pod]
    return reason._replace(cause=with_refusals(reason.cause, refusals, pod, simulator))


def why_unschedulable(
    simulator: Simulator, pod: SimPod | Forbidden, *, quote: bool = True
) -> PendingReason:
    """On the nodes that there are. `quote` adds the scheduler's message, which tries preemption."""
    if isinstance(pod, Forbidden):
        return PendingReason(cause_of_forbidden(pod), pod.message, forbidden=pod)
    admitted = pod.admitted.template
    if bypass := simulator.scheduler.bypass(pod):
        return PendingReason(cause_of_bypass(bypass, admitted), bypass.message, bypass)
    failure = FitError(simulator.scheduler.cycle(pod))
    cause = cause_of(failure)
    if owner := simulator.controller_of.get(pod.workload):
        cause = with_origin(cause, owner.workload.template, admitted)
    return PendingReason(cause, failure.message if quote else "", failure=failure)


def why_short(simulator: Simulator, controller: Controller) -> PendingReason | None:
    """The reason for its first Pending pod, or else for the one that admission refused."""
    pod = next(iter(controller.pending), controller.forbidden)
    return why_pending(simulator, pod) if pod else None


def why_not_replaced(simulator: Simulator, controller: Controller) -> PendingReason:
    """For a workload that is short of pods after nodes were lost or drained."""
    pod = next(reversed(controller.pending), controller.forbidden)
    if pod is None:
        return PendingReason(_why_not_recreated(controller))
    is_scheduled = isinstance(pod, SimPod) and not simulator.scheduler.bypass(pod)
    # Asked first, since the scheduler would blame a lack of room that more room cannot fix.
    if isinstance(pod, SimPod) and is_scheduled and _has_lost_a_volume(pod, simulator.state):
        return PendingReason(VOLUME_LOST)
    return why_pending(simulator, pod, quote=False)


def _has_lost_a_volume(pod: SimPod, state: ClusterState) -> bool:
    volumes = filter(None, map(state.volumes.volume_of, state.claims_of(pod)))
    is_ready = state.nodes.column("ready", lambda node: node.ready)
    reaches = (state.nodes.matching(each.node_affinity) for each in volumes if each.node_affinity)
    return any(not (reach & is_ready).any() for reach in reaches)


def _why_not_recreated(controller: Controller) -> Cause:
    kind = controller.workload.kind
    if kind == "Pod":
        return Cause("No controller makes this pod again.", "Run it in a Deployment.")
    if isinstance(controller, StatefulSetController):
        unready = next((p for p in controller.pods if p.terminating or not p.ready), None)
        if unready and controller.workload.ordered and controller.missing_names():
            return Cause(
                f"Its pods start in order, and {unready.name} is not Ready.",
                f"Get {unready.name} Ready, or use podManagementPolicy: Parallel.",
            )
        return STATEFUL_SET_WAITS
    text = "It tolerates an unreachable node without a time limit, so its pods are not replaced."
    return Cause(text, "Give that toleration a tolerationSeconds.")
