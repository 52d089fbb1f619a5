"""The cluster as it runs now, which is what an eviction acts on."""

from collections import Counter
from functools import cache

from msgspec.structs import replace

from bayplan.model.cluster import Cluster
from bayplan.model.pods import Pod, PodTemplate
from bayplan.model.workloads import Workload

_RULES = (
    *("spread", "pod_affinity", "pod_anti_affinity"),
    *("node_selector", "node_affinity", "tolerations"),
)
_UNSTATED = PodTemplate()


def as_running(cluster: Cluster) -> Cluster:
    """With no update played, and no run of a CronJob that has not begun."""
    living = Counter(pod.workload for pod in cluster.pods if not pod.terminating)
    templates = {each.id: each.template for each in cluster.workloads if not each.template_changed}
    completed = cache(_with_rules_of)

    def as_made(pod: Pod) -> Pod:
        # The API server gives every pod a priority. One written by hand may be a mere outline.
        if pod.template.priority is not None or pod.workload not in templates:
            return pod
        return replace(pod, template=completed(pod.template, templates[pod.workload]))

    return replace(
        cluster,
        workloads=tuple(_as_it_stands(each, living[each.id]) for each in cluster.workloads),
        pods=tuple(map(as_made, cluster.pods)),
    )


def _as_it_stands(workload: Workload, living: int) -> Workload:
    if workload.kind == "CronJob" or workload.template_changed or workload.scaled:
        return replace(workload, replicas=living, template_changed=False, scaled=False)
    return workload


def _with_rules_of(own: PodTemplate, workload: PodTemplate) -> PodTemplate:
    unstated = (name for name in _RULES if getattr(own, name) == getattr(_UNSTATED, name))
    return replace(own, **{name: getattr(workload, name) for name in unstated})
