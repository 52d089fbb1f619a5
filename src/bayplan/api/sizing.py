"""`bayplan.capacity`. Trying another instance type takes what `inputs` knows of EKS."""

from functools import cache, partial

from msgspec.structs import replace

from bayplan.api.arguments import require_at_least
from bayplan.inputs.eks import amis, vpc_cni
from bayplan.inputs.eks.kubelet import capacity_and_allocatable
from bayplan.inputs.eks.labels import type_labels
from bayplan.inputs.specs import KubeletSpec
from bayplan.model.cluster import Cluster
from bayplan.model.errors import UsageError
from bayplan.model.frozen import FrozenDict
from bayplan.model.instance_types import InstanceType, find_instance_type
from bayplan.model.names import INSTANCE_TYPE
from bayplan.model.network import POD_ENI
from bayplan.model.nodes import Node
from bayplan.model.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, PODS, Units
from bayplan.model.replies.capacity import Capacity
from bayplan.model.targets import no_nodes, parse_target
from bayplan.questions.capacity.extra_replicas import more_replicas
from bayplan.questions.capacity.fewest_nodes import fewest_nodes
from bayplan.questions.capacity.resizing import DOMAINS, SizingGoal
from bayplan.questions.context import PlanContext, Progress, no_progress
from bayplan.questions.suppression import waived


def capacity(
    cluster: Cluster,
    target: str | None = None,
    *,
    namespace: str = "default",
    target_use: float | None = None,
    survive: str | None = None,
    runs: int = 20,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Capacity:
    """How many more replicas of `target` fit, or without one, how few nodes hold everything.

    `target_use` is the share of each group's allocatable CPU and memory that pods may request.
    `survive` is `zone` or `rack`: the nodes must hold everything after the loss of any one.
    They must do so in each of up to `runs` seeded runs.
    """
    require_at_least(1, runs=runs)
    if target_use is not None and not 0 < target_use <= 1:
        raise UsageError(f"target_use is a share above 0 and up to 1, not {target_use}")
    if survive is not None and survive not in DOMAINS:
        raise UsageError(f"survive takes zone or rack, not {survive!r}")
    if target is None:
        goal = SizingGoal(target_use, survive)
        prefixes = bool(cluster.network and cluster.network.cni.prefix_delegation)
        retyped = partial(_retyped, prefixes=prefixes)
        return waived(fewest_nodes(cluster, goal, seed, runs, progress, retyped), cluster)
    if target_use is not None or survive is not None:
        raise UsageError("--target-use and --survive size the nodes, and cannot go with a TARGET")
    wanted = parse_target(target, namespace)
    if cluster.lacks_nodes:
        raise no_nodes("fill")
    return waived(more_replicas(PlanContext(cluster, seed, progress=progress), wanted), cluster)


def _retyped(template: Node, instance: InstanceType, *, prefixes: bool) -> Node:
    """The Cluster has no kubelet settings, so they are read off the template: what it reserves
    beyond EKS's defaults, and a max pods that differs from them, carry over.
    """
    own = find_instance_type(template.labels[INSTANCE_TYPE])
    assert own is not None
    capacity, allocatable = map(dict, _default_sizes(instance))
    for name in (CPU, MEMORY):
        allocatable[name] -= max(_default_sizes(own)[1][name] - template.allocatable[name], 0)
    pods = amis.managed_max_pods([instance], prefixes=prefixes)
    own_pods = template.allocatable.get(PODS, pods)
    if own_pods != amis.managed_max_pods([own], prefixes=prefixes):
        pods = min(pods, own_pods)
    for new, old in ((capacity, template.capacity), (allocatable, template.allocatable)):
        new |= {PODS: pods, EPHEMERAL_STORAGE: old.get(EPHEMERAL_STORAGE, 0)}
    branches = vpc_cni.branch_limit(instance)
    node = replace(
        template,
        labels=FrozenDict(template.labels | type_labels(instance.name)),
        capacity=FrozenDict(capacity),
        allocatable=FrozenDict(allocatable),
        network=template.network
        and replace(template.network, instance=instance, can_trunk=branches > 0),
    )
    return vpc_cni.with_branches(node, branches) if POD_ENI in template.capacity else node


@cache
def _default_sizes(instance: InstanceType) -> tuple[Units, Units]:
    machine = amis.machine(instance, amis.AL2023, 0)
    kubelet = amis.eks_kubelet(amis.AL2023, machine[CPU], instance.eni_max_pods, KubeletSpec())
    return capacity_and_allocatable(machine, kubelet)
