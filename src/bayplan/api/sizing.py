"""Makes a group's nodes of another instance type, which takes what `inputs` knows of EKS."""

from functools import cache, partial

from msgspec.structs import replace

from bayplan.inputs.eks import amis, vpc_cni
from bayplan.inputs.eks.kubelet import capacity_and_allocatable
from bayplan.inputs.eks.labels import type_labels
from bayplan.inputs.specs import KubeletSpec
from bayplan.model.cluster import Cluster
from bayplan.model.frozen import FrozenDict
from bayplan.model.instance_types import InstanceType, find_instance_type
from bayplan.model.names import INSTANCE_TYPE
from bayplan.model.network import POD_ENI
from bayplan.model.nodes import Node
from bayplan.model.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, PODS, Units
from bayplan.model.replies.capacity import Capacity
from bayplan.questions.capacity.fewest_nodes import fewest_nodes
from bayplan.questions.capacity.resizing import SizingGoal
from bayplan.questions.context import Progress


def size_nodes(
    cluster: Cluster, goal: SizingGoal, seed: int, runs: int, progress: Progress
) -> Capacity:
    prefixes = bool(cluster.network and cluster.network.cni.prefix_delegation)
    return fewest_nodes(cluster, goal, seed, runs, progress, partial(_retyped, prefixes=prefixes))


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
