"""How one release of Kubernetes differs from the others, with its default feature gates."""

from dataclasses import dataclass
from typing import Self

from bayplan.model.version import KubernetesVersion

OLDEST = KubernetesVersion(29)
NEWEST_VERIFIED = KubernetesVersion(34)
"""The newest release whose binaries the conformance suite runs."""
NEWEST = KubernetesVersion(36)


@dataclass(frozen=True)
class Release:
    version: KubernetesVersion

    # Differences that change where pods land.
    init_images_score: bool
    affinity_label_keys: bool
    volume_attachments_count: bool
    victims_sorted_by_priority: bool
    sidecars_in_non_zero_requests: bool
    in_place_resize: bool
    balance_skips_best_effort: bool
    pod_level_resources: bool
    sidecar_host_ports: bool
    ignores_own_namespace_labels: bool
    balance_scores_the_change: bool

    # Differences in what the scheduler says.
    oversized_is_unresolvable: bool
    names_the_taint: bool
    dynamic_resources: bool
    counts_unnamed_nodes: bool
    skips_unnamed_nodes: bool
    skips_idle_node_affinity: bool

    @classmethod
    def nearest(cls, version: KubernetesVersion) -> Self:
        if version.minor < OLDEST.minor:
            version = OLDEST
        elif version.minor > NEWEST.minor:
            version = NEWEST
        since = version.at_least
        return cls(
            version=version,
            init_images_score=since(30),
            affinity_label_keys=since(31),
            volume_attachments_count=since(32),
            victims_sorted_by_priority=since(32),
            sidecars_in_non_zero_requests=since(32),
            in_place_resize=since(33),
            balance_skips_best_effort=since(33),
            pod_level_resources=since(34),
            sidecar_host_ports=since(34),
            ignores_own_namespace_labels=version.minor == 34,
            balance_scores_the_change=since(36),
            oversized_is_unresolvable=since(34),
            names_the_taint=not since(34, 2),
            dynamic_resources=since(34),
            counts_unnamed_nodes=since(32),
            skips_unnamed_nodes=since(30),
            skips_idle_node_affinity=since(30),
        )
