"""Evictions are made only on a plan of the cluster as it is, and of all of it."""

from bayplan.model.cluster import Cluster
from bayplan.model.errors import ClusterError, UsageError

_WHAT_RUNS = {
    "workloads": "workloads",
    "unplanned_workloads": "workloads",
    "pods": "pods",
    "services": "Services",
    "autoscalers": "HorizontalPodAutoscalers",
    "disruption_budgets": "PodDisruptionBudgets",
    "namespaces": "Namespaces",
    "priority_classes": "PriorityClasses",
    "runtime_classes": "RuntimeClasses",
    "limit_ranges": "LimitRanges",
    "quotas": "ResourceQuotas",
    "storage": "storage",
}


def refuse_changes(live: Cluster, with_files: Cluster) -> None:
    changed = [
        words
        for name, words in _WHAT_RUNS.items()
        if getattr(live, name) != getattr(with_files, name)
    ]
    before, after = ([(n.name, n.source) for n in each.nodes] for each in (live, with_files))
    if before != after:
        changed.append("nodes")
    if changed:
        raise UsageError(
            f"--apply acts on the cluster as it runs, and the other input changes its {changed[0]}."
            "\nApply those files first, or leave them out. A Config that adds no nodes may stay."
        )


def refuse_gaps(cluster: Cluster) -> None:
    for finding in cluster.findings:
        if finding.object.startswith("snapshot/"):
            raise ClusterError(f"--apply needs a whole snapshot. {finding.message}\n{finding.fix}")
