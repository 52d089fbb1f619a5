"""InterPodAffinity: the pod's own terms, and those of placed pods that select it.

Every placed pod counts, terminating or not.
"""

from bayplan.simulation.scheduler.plugins.inter_pod_affinity.filtering import checks
from bayplan.simulation.scheduler.plugins.inter_pod_affinity.scoring import score

__all__ = ["checks", "score"]
