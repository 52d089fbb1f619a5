"""Nodes on which EBS volumes and ENIs need more attachments than the instance has.

On most Nitro types the two share one limit. The EBS driver counts the ENIs as it starts, and the
VPC CNI attaches more later, so the scheduler's limit is too high.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from bayplan.model.findings import Finding, Severity, folded
from bayplan.model.instance_types import InstanceType
from bayplan.model.network import PREFIX_SIZE
from bayplan.model.nodes import Node
from bayplan.model.storage import EBS_DRIVER
from bayplan.model.wording import counted
from bayplan.simulation.cni.aws_node import CniNode
from bayplan.simulation.state.cluster_state import ClusterState


def attach_limits(state: ClusterState, hosts: Mapping[int, CniNode]) -> Iterator[Finding]:
    """One finding for each instance type, which its fullest node leads."""
    attached = state.ports_and_volumes.attached(EBS_DRIVER)
    by_type: dict[str, list[Finding]] = {}
    for row in np.flatnonzero(attached).tolist():
        node = state.nodes[row]
        if row in hosts and node.network and node.network.instance.ebs_shared:
            instance = node.network.instance
            if finding := _finding(node, instance, attached.item(row), hosts[row], state):
                by_type.setdefault(instance.name, []).append(finding)
    for found in by_type.values():
        yield folded(sorted(found, key=lambda each: (each.severity, -(each.size or 0))))


def _finding(
    node: Node, instance: InstanceType, volumes: int, host: CniNode, state: ClusterState
) -> Finding | None:
    # The catalog's figure leaves out the first ENI.
    limit, enis = instance.ebs_attachments + 1, host.pool.attached
    needed = volumes + 1 + enis
    if needed <= limit:
        return None
    network = state.cluster.network
    per_slot = PREFIX_SIZE if network and network.cni.prefix_delegation else 1
    fewest_enis = max(-(-host.need.pool_pods // ((instance.ips_per_eni - 1) * per_slot)), 1)
    # If only the warm pool's ENI is one too many, whichever is attached last goes without.
    severity: Severity = "error" if volumes + 1 + fewest_enis > limit else "warning"
    text = (
        f"{counted(volumes, 'EBS volume')}, the root disk and {counted(enis, 'ENI')} need {needed} "
        f"of the {limit} attachments that {instance.name} shares between them. Pods whose volume "
        "or address comes last stay in ContainerCreating."
    )
    fix = (
        f"Run the EBS driver with --volume-attach-limit={max(limit - 1 - instance.max_enis, 1)} "
        "and keep enough nodes for the other volumes, or use a type with a dedicated EBS limit, "
        "such as m7i."
    )
    return Finding.at(node.source, severity, "attach-limit", node.id, text, fix).sized(
        needed - limit
    )
