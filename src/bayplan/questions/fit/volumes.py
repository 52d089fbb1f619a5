"""Pods that the scheduler places, and that their volumes can still keep from running."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np
from msgspec.structs import replace

from bayplan.model.findings import Finding, Severity
from bayplan.model.storage import EBS_DRIVER
from bayplan.model.wording import counted, listed
from bayplan.questions.context import PlanContext
from bayplan.questions.pending.causes.volumes import wait_for_consumer
from bayplan.questions.pending.workloads import WorkloadStatus
from bayplan.simulation.arrays import Mask
from bayplan.simulation.node_drivers import CSI_DRIVERS
from bayplan.simulation.scheduler.plugins.node_affinity import selected
from bayplan.simulation.scheduler.plugins.node_volume_limits import limits
from bayplan.simulation.scheduler.plugins.taint_toleration import HARD_EFFECTS, count_untolerated
from bayplan.simulation.state.cluster_state import ClusterState
from bayplan.simulation.state.nodes import NodeTable
from bayplan.simulation.state.pods import UNPLACED, SimPod
from bayplan.simulation.state.volumes import zones_for

_MULTI_ATTACH_FIX = (
    "Give each pod its own volume with a StatefulSet, use a ReadWriteMany file system, or keep "
    "the pods on one node."
)


def missing_drivers(status: WorkloadStatus) -> Iterator[Finding]:
    """The scheduler does not avoid such nodes, so all that are open to the pods count."""
    state, workload = status.controller.state, status.controller.workload
    pods = [pod for pod in status.controller.pods if pod.uses_volumes and pod.row != UNPLACED]
    drivers = {each.driver for pod in pods[-1:] for each in state.attachments_of(pod)}
    for driver in sorted(drivers & CSI_DRIVERS.keys()):
        lacking = _lacking(driver, state)
        if not lacking.any():
            continue
        open_nodes = _open_to(status, state.nodes) & _within_reach(pods, state)
        nodes = state.nodes.where(lacking & open_nodes)
        daemon_set = state.drivers.kept_off(driver, nodes[0]) if nodes else None
        classes = map(state.volumes.class_of, state.claims_of(pods[-1]))
        is_guess = any(each and not each.source.file for each in classes)
        if not nodes or (is_guess and not daemon_set):
            continue
        why, fix = "their CSINodes do not list it", f"Install the driver {driver} on those nodes."
        if daemon_set:
            why, fix = state.drivers.why_kept_off(daemon_set, nodes[0])
            why = f"it is {daemon_set.id}, and {why}"
        text = (
            f"Its pods cannot mount their volumes on {listed(node.name for node in nodes)}, where "
            f"the driver {driver} does not run: {why}."
        )
        severity: Severity = "warning" if (open_nodes & ~lacking).any() else "error"
        yield Finding.at(workload.source, severity, "no-volume", workload.id, text, fix).sized(
            len(nodes)
        )


def _lacking(driver: str, state: ClusterState) -> Mask:
    return state.nodes.column(("lacks", driver), partial(state.drivers.lacks_driver, driver)) > 0


def _open_to(status: WorkloadStatus, nodes: NodeTable) -> Mask:
    """By labels and taints. A DaemonSet's pods have their node's name in place of its affinity."""
    template = status.controller.pods[-1].admitted.template
    required = status.controller.workload.template.node_affinity.required
    tolerated: Mask = count_untolerated(nodes, template.tolerations, HARD_EFFECTS) == 0
    return selected(nodes, template.node_selector, required) & tolerated


def _within_reach(pods: list[SimPod], state: ClusterState) -> Mask:
    """The volume of a new pod could as well have been made anywhere."""
    if not all(pod.observed for pod in pods):
        return state.nodes.exists
    volumes = (state.volumes.volume_of(claim) for pod in pods for claim in state.claims_of(pod))
    reaches = {each.node_affinity for each in volumes if each} or {None}
    return reduce(np.logical_or, map(state.nodes.matching, reaches))


def early_binding(status: WorkloadStatus, context: PlanContext) -> Iterator[Finding]:
    """For pods that are placed only because their volumes happen to be made where they can run."""
    state, workload = context.state, status.controller.workload
    claims = (c for pod in status.controller.pods[-1:] for c in state.claims_of(pod))
    claim = next(filter(state.volumes.is_made_at_once, claims), None)
    if status.pending or claim is None or not (storage_class := state.volumes.class_of(claim)):
        return
    growing = (
        each for group in context.simulator.node_groups.autoscaled for each in group.templates
    )
    nodes = state.nodes.cached(
        "with templates",
        lambda: state.nodes.plus(replace(each, name=f"/{n}") for n, each in enumerate(growing)),
    )
    usable = {node.zone or "" for node in nodes.where(_open_to(status, nodes))}
    if closed := [zone for zone in zones_for(storage_class, state.nodes) if zone not in usable]:
        text = (
            f"StorageClass {storage_class.name} has volumeBindingMode: Immediate, so a new volume "
            f"can be made in {listed(closed)}, where its pod cannot run and would stay Pending."
        )
        fix = wait_for_consumer(storage_class.name)
        yield Finding.at(workload.source, "warning", "pending", workload.id, text, fix).sized(0)


def estimated_limits(state: ClusterState) -> Iterator[str]:
    """Only where a node is near enough to its limit for the figure to matter."""
    attached = state.ports_and_volumes.attached(EBS_DRIVER)
    near = state.nodes.where(2 * attached > limits(state.nodes, EBS_DRIVER))
    if count := sum(node.csi_drivers is None for node in near):
        yield (
            f"The limit on EBS volumes of {counted(count, 'node')} without a CSINode follows from "
            "the instance type and the driver's arguments."
        )


def multi_attach(context: PlanContext) -> Iterator[Finding]:
    """The scheduler may put pods that share a ReadWriteOnce disk on several nodes."""
    volumes = context.state.volumes
    for (namespace, name), pods in _pods_by_claim(context).items():
        rows = sorted({pod.row for pod in pods})
        if len(rows) > 1 and volumes.attaches_to_one_node(volumes.claims.get((namespace, name))):
            workload = context.workloads[pods[-1].workload or ""].controller.workload
            nodes = listed(context.state.nodes[row].name for row in rows)
            text = (
                f"Claim {name} is ReadWriteOnce, and its pods land on {nodes}. The disk "
                "attaches to one node, so the pods on any other stay in ContainerCreating."
            )
            yield Finding.at(
                workload.source, "warning", "multi-attach", workload.id, text, _MULTI_ATTACH_FIX
            ).sized(len(pods) - max(Counter(pod.row for pod in pods).values()))


def _pods_by_claim(context: PlanContext) -> dict[tuple[str, str], list[SimPod]]:
    found: defaultdict[tuple[str, str], list[SimPod]] = defaultdict(list)
    for controller in context.simulator.controllers:
        for pod in controller.pods if controller.workload.template.claims else ():
            for name in pod.claims if pod.row != UNPLACED else ():
                found[pod.admitted.namespace, name].append(pod)
    return found
