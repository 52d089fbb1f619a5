"""One profile of a KubeSchedulerConfiguration. The defaults are kube-scheduler's own."""

from bayplan.model.frozen import FrozenDict, Value
from bayplan.model.names import DEFAULT_SCHEDULER
from bayplan.model.pods import SpreadConstraint
from bayplan.model.quantity import CPU, MEMORY
from bayplan.model.selectors import NodeAffinity

DEFAULT_FILTERS = (
    "NodeUnschedulable",
    "NodeName",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "PodTopologySpread",
    "InterPodAffinity",
)

DEFAULT_SCORE_WEIGHTS = FrozenDict(
    {
        "TaintToleration": 3,
        "NodeAffinity": 2,
        "NodeResourcesFit": 1,
        "PodTopologySpread": 2,
        "InterPodAffinity": 2,
        "NodeResourcesBalancedAllocation": 1,
        "ImageLocality": 1,
    }
)


class ScoringStrategy(Value, frozen=True):
    type: str = "LeastAllocated"
    """Or MostAllocated, or RequestedToCapacityRatio."""
    resources: tuple[tuple[str, int], ...] = ((CPU, 1), (MEMORY, 1))
    """(name, weight)."""
    shape: tuple[tuple[int, int], ...] = ()
    """(utilization from 0 to 100, score from 0 to 10), by rising utilization."""


class Profile(Value, frozen=True):
    scheduler_name: str = DEFAULT_SCHEDULER
    filters: tuple[str, ...] = DEFAULT_FILTERS
    """The enabled filter plugins, in the order in which they run."""
    score_weights: FrozenDict[str, int] = DEFAULT_SCORE_WEIGHTS
    """The enabled score plugins."""
    preemption: bool = True
    scoring_strategy: ScoringStrategy = ScoringStrategy()
    ignored_resources: frozenset[str] = frozenset()
    ignored_resource_groups: frozenset[str] = frozenset()
    balanced_resources: tuple[str, ...] = (CPU, MEMORY)
    default_spread: tuple[SpreadConstraint, ...] | None = None
    """`defaultConstraints` under `defaultingType: List`. None stands for the system defaults."""
    added_affinity: NodeAffinity = NodeAffinity()
    hard_pod_affinity_weight: int = 1
    ignore_preferred_terms_of_existing_pods: bool = False
    percentage_of_nodes_to_score: int = 0
