"""The default plugins of kube-scheduler 1.34, a module each, under their upstream names.

A profile says which run, in what order and with what weight. NodeName is absent because a pod
that names its node never reaches the scheduler; `kubelet` judges those.
"""

from bayplan.simulation.scheduler.framework import FilterPlugin, ScorePlugin
from bayplan.simulation.scheduler.plugins import (
    balanced_allocation,
    image_locality,
    inter_pod_affinity,
    node_affinity,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    node_volume_limits,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_restrictions,
    volume_zone,
)

FILTERS: dict[str, FilterPlugin] = {
    "NodeUnschedulable": node_unschedulable.checks,
    "TaintToleration": taint_toleration.checks,
    "NodeAffinity": node_affinity.checks,
    "NodePorts": node_ports.checks,
    "NodeResourcesFit": node_resources_fit.checks,
    "VolumeRestrictions": volume_restrictions.checks,
    "NodeVolumeLimits": node_volume_limits.checks,
    "VolumeBinding": volume_binding.checks,
    "VolumeZone": volume_zone.checks,
    "PodTopologySpread": pod_topology_spread.checks,
    "InterPodAffinity": inter_pod_affinity.checks,
}

SCORES: dict[str, ScorePlugin] = {
    "TaintToleration": taint_toleration.score,
    "NodeAffinity": node_affinity.score,
    "NodeResourcesFit": node_resources_fit.score,
    "PodTopologySpread": pod_topology_spread.score,
    "InterPodAffinity": inter_pod_affinity.score,
    "NodeResourcesBalancedAllocation": balanced_allocation.score,
    "ImageLocality": image_locality.score,
}
