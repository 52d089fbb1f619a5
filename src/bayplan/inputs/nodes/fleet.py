"""Joins every description of nodes with the nodes that a dump shows."""

from collections.abc import Sequence

from bayplan.inputs.documents.document import Document
from bayplan.model.findings import Finding
from bayplan.model.frozen import FrozenDict, Value
from bayplan.model.names import HOSTNAME, ZONE
from bayplan.model.nodes import Node, NodeGroup
from bayplan.model.pods import Pod
from bayplan.model.profiles import ScoringStrategy
from bayplan.model.quantity import parse_units
from bayplan.model.storage import Storage
from bayplan.model.version import KubernetesVersion
from bayplan.model.workloads import PodDisruptionBudget, Service, Workload


class Fleet(Value, frozen=True):
    cluster_name: str | None = None
    eks: bool = False
    nodes: tuple[Node, ...] = ()
    groups: tuple[NodeGroup, ...] = ()
    addons: tuple[Workload, ...] = ()
    services: tuple[Service, ...] = ()
    disruption_budgets: tuple[PodDisruptionBudget, ...] = ()
    scoring_strategy: ScoringStrategy | None = None
    elsewhere: frozenset[str] = frozenset()
    findings: tuple[Finding, ...] = ()
    assumptions: tuple[str, ...] = ()


def describes_nodes(document: Document) -> bool:
    return document.api_version.partition("/")[0] in ("eksctl.io", "bayplan", "karpenter.sh")


def stated_version(documents: Sequence[Document]) -> KubernetesVersion | None:
    return None


def build_fleet(
    documents: Sequence[Document],
    *,
    node_options: Sequence[str],
    observed_nodes: Sequence[Node],
    workloads: Sequence[Workload],
    pods: Sequence[Pod],
    storage: Storage,
    version: KubernetesVersion,
) -> Fleet:
    nodes = list(observed_nodes)
    for option in node_options:
        count, _, shape = option.partition(":")
        pairs = dict(pair.split("=") for pair in f"pods=110,{shape}".split(","))
        size = FrozenDict({name: parse_units(name, value) for name, value in pairs.items()})
        for index in range(int(count)):
            name = f"node-{len(nodes) + 1}"
            labels = FrozenDict({HOSTNAME: name, ZONE: f"zone-{'abc'[index % 3]}"})
            nodes.append(Node(name, labels, size, size, planned=True))
    return Fleet(nodes=tuple(nodes))
