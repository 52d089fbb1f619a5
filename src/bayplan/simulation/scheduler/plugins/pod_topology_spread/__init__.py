"""PodTopologySpread: keeps the pods that a constraint counts even across topology domains."""

from bayplan.simulation.scheduler.plugins.pod_topology_spread.filtering import checks
from bayplan.simulation.scheduler.plugins.pod_topology_spread.scoring import score

__all__ = ["checks", "score"]
