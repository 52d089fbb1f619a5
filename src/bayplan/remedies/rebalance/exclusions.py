"""Which pods are never evicted, wherever their replacements would be placed, and why."""

from collections import Counter, defaultdict
from functools import cache

from bayplan.model.cluster import Cluster
from bayplan.model.pods import Pod
from bayplan.model.workloads import PodDisruptionBudget, Workload
from bayplan.simulation.admission.policies import Forbidden
from bayplan.simulation.controllers import labels
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.disruption import denial_for
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import SimPod

_CRITICAL_PRIORITY = 2_000_000_000
_NEVER_MOVED = {
    "Pod": "no controller would replace it",
    "DaemonSet": "it belongs to a DaemonSet",
    "Job": "it belongs to a Job, which would lose its work",
    "CronJob": "it belongs to a Job, which would lose its work",
}
_KINDS_WITH_REVISIONS = ("Deployment", "Rollout", "StatefulSet")


class EvictionExclusions:
    """Answers are cached: every move ends with a Ready pod like the one that it evicted."""

    def __init__(self, given: Cluster, simulator: Simulator) -> None:
        self._simulator, self._state = simulator, simulator.state
        self._controllers = {each.id: each for each in simulator.controllers}
        self._given = {each.id: each for each in given.workloads}
        self._mirrors = {pod.id for pod in given.pods if pod.mirror}
        self._active: defaultdict[str | None, list[Pod]] = defaultdict(list)
        for pod in given.pods:
            if not pod.terminating:
                self._active[pod.workload].append(pod)
        self._unready = {
            pod.workload for pod in simulator.observed if not _is_ready_or_terminating(pod)
        }
        self._users = Counter(
            (pod.admitted.namespace, claim) for pod in simulator.all_pods() for claim in pod.claims
        )
        self._budget_reasons: dict[tuple[PodDisruptionBudget, ...], str | None] = {}
        self._of_workload = cache(self._workload_reason)
        self.reason = cache(self._reason)
        """None for a pod that may be evicted."""

    def controller_of(self, pod: SimPod) -> Controller:
        """For a pod that may be evicted."""
        return self._controllers[pod.workload or ""]

    def _reason(self, pod: SimPod) -> str | None:
        if not pod.observed:
            return "it is only planned, and does not run yet"
        if self._mirrors and pod.id in self._mirrors:
            return "it mirrors a static pod"
        controller = self._controllers.get(pod.workload or "")
        if controller is None:
            return "its controller is not in the input, or is of a kind that bayplan does not model"
        return (
            _NEVER_MOVED.get(controller.workload.kind)
            or self._pod_reason(pod, controller)
            or self._of_workload(controller)
            or self._replacement_reason(pod, controller)
            or self._health_reason(pod)
        )

    def _pod_reason(self, pod: SimPod, controller: Controller) -> str | None:
        template = pod.admitted.template
        if veto := template.eviction_veto or controller.workload.template.eviction_veto:
            return f"its annotation {veto} forbids eviction"
        if pod.admitted.priority >= _CRITICAL_PRIORITY:
            return "it is system-critical"
        if template.local_storage or controller.workload.template.local_storage:
            return "it has local storage"
        if template.ephemeral_claims:
            return "it has an ephemeral volume, which would be lost"
        return self._shared_disk(pod)

    def _shared_disk(self, pod: SimPod) -> str | None:
        for claim in self._state.claims_of(pod):
            is_shared = self._users[claim.namespace, claim.name] > 1
            if is_shared and self._state.volumes.attaches_to_one_node(claim):
                return f"it shares the disk of claim {claim.name}, which attaches to one node"
        return None

    def _workload_reason(self, controller: Controller) -> str | None:
        workload, pods = self._given[controller.id], self._active[controller.id]
        if workload.template_changed or _has_outdated_pods(workload, pods):
            return "its workload is in mid-rollout"
        if len(pods) != workload.replicas:
            return "its workload does not have the number of pods that it asks for"
        if any(pod.node is None for pod in pods):
            return "its workload has a Pending pod"
        return None

    def _replacement_reason(self, pod: SimPod, controller: Controller) -> str | None:
        admitted, scheduler = controller.admitted, self._simulator.scheduler
        if isinstance(admitted, Forbidden):
            return f"{admitted.plugin} would refuse its replacement"
        if bypass := scheduler.bypass(SimPod("", admitted)) or scheduler.bypass(pod):
            return f"bayplan cannot foresee where its replacement lands ({bypass.cause})"
        if admitted.requests != pod.admitted.requests:
            return "its requests differ from its template's, so its replacement's are unknown"
        return None

    def _health_reason(self, pod: SimPod) -> str | None:
        if not pod.ready or not self._state.nodes[pod.row].ready:
            return "it is not Ready, or its node is not"
        budgets = tuple(self._state.budgets.covering(pod.admitted))
        if not budgets and pod.workload in self._unready:
            return "another pod of its workload is not Ready, and no budget says how many may be"
        if budgets not in self._budget_reasons:
            self._budget_reasons[budgets] = self._budget_reason(pod)
        return self._budget_reasons[budgets]

    def _budget_reason(self, pod: SimPod) -> str | None:
        denial = denial_for(pod, self._state)
        if denial is None:
            return None
        if len(denial.budgets) > 1:
            return "several budgets cover it, and the Eviction API supports only one"
        return f"budget {denial.budgets[0].name} allows no disruption"


def _is_ready_or_terminating(pod: SimPod) -> bool:
    return pod.ready or pod.terminating


def _has_outdated_pods(workload: Workload, pods: list[Pod]) -> bool:
    if workload.kind not in _KINDS_WITH_REVISIONS:
        return False
    key = labels.revision_key(workload)
    return any(pod.template.labels.get(key, workload.revision) != workload.revision for pod in pods)
