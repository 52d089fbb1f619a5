"""One description of a node group, whether eksctl, a `Config` or `--nodes` gave it."""

from bayplan.inputs.nodes.eks import AL2023
from bayplan.inputs.nodes.kubelet import Kubelet
from bayplan.inputs.validation.syntax import label_key_problem
from bayplan.model.frozen import EMPTY, Value
from bayplan.model.names import object_id
from bayplan.model.nodes import Taint
from bayplan.model.quantity import (
    CPU,
    EPHEMERAL_STORAGE,
    HUGEPAGES_PREFIX,
    MEMORY,
    PODS,
    Units,
    is_extended,
)
from bayplan.model.selectors import Labels
from bayplan.model.source import NOWHERE, Source

MOST_NODES = 100_000
STANDARD_RESOURCES = (CPU, MEMORY, EPHEMERAL_STORAGE, PODS)
DEFAULT_VOLUME_GIB = 80


class RunningInstance(Value, frozen=True):
    id: str
    type: str | None
    zone: str | None


class GroupSpec(Value, frozen=True):
    name: str
    source: Source = NOWHERE
    count: int | None = None
    """Dumped members included. None stands for those that the dump shows, or else one."""
    max_count: int | None = None
    autoscaled: bool | None = None
    """None leaves it to whether the input shows cluster-autoscaler."""

    instance_types: tuple[str, ...] = ()
    """Several where EC2 picks among them."""
    type_source: Source = NOWHERE
    launch_template: str | None = None
    """The id of a launch template that hides the type."""
    capacity: Units = EMPTY
    """Figures that the user gave. They beat a dumped node's and the catalog's."""
    volume_gib: int = DEFAULT_VOLUME_GIB

    ami_family: str = AL2023
    eks_sets_max_pods: bool = True
    """True of a managed group on a stock image."""
    kubelet: Kubelet = Kubelet()
    max_pods_expression: str = ""

    labels: Labels = EMPTY
    boot_labels: tuple[str, ...] = ()
    """The keys of labels whose values a script works out at boot."""
    taints: tuple[Taint, ...] = ()
    zones: tuple[str, ...] = ()
    """Empty stands for the cluster's zones."""
    zones_implied: bool = False
    """`zones` are only those of its subnets, as far as eksctl's file gives them."""
    placement_group: str | None = None
    subnets: tuple[str, ...] = ()
    """Their ids or names. Empty stands for any that suit."""
    private: bool | None = None
    """Whether it goes in eksctl's private subnets or in its public ones."""
    running: tuple[RunningInstance, ...] = ()
    """Members that AWS shows and the dump does not. Planned nodes stand for them."""

    @property
    def id(self) -> str:
        return group_id(self.name)


def group_id(name: str) -> str:
    return object_id("NodeGroup", None, name)


def is_node_resource(name: str) -> bool:
    if name in STANDARD_RESOURCES:
        return True
    return (is_extended(name) or name.startswith(HUGEPAGES_PREFIX)) and not label_key_problem(name)
