"""Device plugins and CSI node drivers: what a node offers only where their DaemonSet runs.

A DaemonSet that is not in the input is taken to run wherever it is needed. What a dumped Node or
CSINode reports is left as it is.
"""

import re
from functools import cached_property

from msgspec.structs import replace

from bayplan.model.cluster import Cluster
from bayplan.model.frozen import FrozenDict
from bayplan.model.instance_types import InstanceType, find_instance_type
from bayplan.model.names import INSTANCE_TYPE
from bayplan.model.nodes import Node
from bayplan.model.pods import PodTemplate
from bayplan.model.selectors import LabelSelector, NodeSelectorTerm
from bayplan.model.storage import EBS_DRIVER, EbsOptions
from bayplan.model.taints import NO_EXECUTE, NO_SCHEDULE, Taint
from bayplan.model.workloads import Workload

DEVICE_PLUGINS = {
    "nvidia.com/gpu": "nvidia(-gpu-|-|/k8s-)device-plugin",
    "amd.com/gpu": "(amdgpu-|rocm/k8s-)device-plugin",
    "aws.amazon.com/neuron": "neuron-device-plugin",
    "aws.amazon.com/neuroncore": "neuron-device-plugin",
    "vpc.amazonaws.com/efa": "efa-(k8s-)?device-plugin",
}
"""By resource, a pattern for the name or an image of the DaemonSet that advertises it."""
CSI_DRIVERS = {
    EBS_DRIVER: "ebs-csi-(driver|node)",
    "efs.csi.aws.com": "efs-csi-(driver|node)",
    "fsx.csi.aws.com": "fsx-csi-(driver|node)",
    "s3.csi.aws.com": "s3-csi-(driver|node)",
}
_COMPANIONS = re.compile("feature-discovery|mps-control|validator|labeller")
"""DaemonSets that share a plugin's image, or the start of its name."""
_LABELLERS = re.compile("feature-discovery|gpu-operator|labeller")
_SET_BY_LABELLERS = ("feature.node.kubernetes.io/", "nvidia.com/", "amd.com/")


class NodeDrivers:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        daemons = [
            each
            for each in cluster.workloads
            if each.kind == "DaemonSet" and not _COMPANIONS.search(each.name)
        ]
        self._daemon_sets = {
            name: found
            for name, pattern in (DEVICE_PLUGINS | CSI_DRIVERS).items()
            if (found := [each for each in daemons if re.search(pattern, _description(each))])
        }
        self._devices = [name for name in DEVICE_PLUGINS if name in self._daemon_sets]
        storage = cluster.storage
        self._uses_ebs = any("ebs" in each.provisioner for each in storage.classes) or any(
            each.driver == EBS_DRIVER for each in storage.volumes
        )

    def started(self, node: Node) -> Node:
        """The node once its DaemonSets have told kubelet what it has."""
        for resource in self._devices if node.planned else ():
            if resource in node.capacity and (node.group, resource) not in self._bundled:
                amounts = node.allocatable | {resource: node.capacity[resource]}
                if self.kept_off(resource, node):
                    del amounts[resource]
                node = replace(node, allocatable=FrozenDict(amounts))
        if self._uses_ebs and (limit := self._ebs_limit(node)) is not None:
            node = replace(node, attach_limits=FrozenDict(node.attach_limits | {EBS_DRIVER: limit}))
        return node

    def kept_off(self, name: str, node: Node) -> Workload | None:
        """The input's DaemonSet for this resource or driver, if none such runs on the node."""
        daemon_sets = self._daemon_sets.get(name, [])
        if not daemon_sets or self._running(name, node):
            return None
        return max(daemon_sets, key=lambda each: (self._selects(each, node), -len(each.name)))

    def lacks_driver(self, driver: str, node: Node) -> bool:
        if node.csi_drivers is None:
            return self.kept_off(driver, node) is not None
        return driver not in node.csi_drivers and not self._running(driver, node)

    def why_kept_off(self, daemon_set: Workload, node: Node) -> tuple[str, str]:
        """A clause, and the fix."""
        template = daemon_set.template
        if self._selects(daemon_set, node):
            taints = " and ".join(map(str, untolerated(template, node)))
            return f"it does not tolerate {taints}", f"Let {daemon_set.id} tolerate {taints}."
        wanted = " or ".join(map(str, _terms(template)))
        fix = f"Label the nodes as {daemon_set.id} asks, or widen its selector."
        return f"it selects only nodes with {wanted}", fix

    def _running(self, name: str, node: Node) -> Workload | None:
        for each in self._daemon_sets.get(name, ()):
            is_due = self._selects(each, node) and not untolerated(each.template, node)
            if is_due or (not node.planned and (each.id, node.name) in self._observed):
                return each
        return None

    def _selects(self, daemon_set: Workload, node: Node) -> bool:
        """The labels that a labeller will give a planned node are unknown, so they may match."""
        unknown = _SET_BY_LABELLERS if node.planned and self._has_labeller else ()
        return any(
            all(
                r.key.startswith(unknown) or r.allows(node.labels.get(r.key)) for r in t.expressions
            )
            and all(rule.allows(node.name) for rule in t.fields)
            for t in _terms(daemon_set.template)
        )

    @cached_property
    def _bundled(self) -> set[tuple[str | None, str]]:
        """Groups whose image has a plugin of its own, as their type or a dumped node shows."""
        groups = self._cluster.node_groups
        return {(each.name, name) for each in groups for name in each.bundled_plugins} | {
            (node.group, name)
            for name in self._devices
            for node in self._cluster.nodes
            if not node.planned and node.allocatable.get(name) and self.kept_off(name, node)
        }

    @cached_property
    def _observed(self) -> set[tuple[str | None, str | None]]:
        """A running pod outlasts a new NoSchedule taint."""
        ids = {each.id for found in self._daemon_sets.values() for each in found}
        return {(pod.workload, pod.node) for pod in self._cluster.pods if pod.workload in ids}

    @cached_property
    def _has_labeller(self) -> bool:
        dumped = (key for node in self._cluster.nodes if not node.planned for key in node.labels)
        return any(
            _LABELLERS.search(_description(each)) for each in self._cluster.workloads
        ) or any(key.startswith(_SET_BY_LABELLERS[0]) for key in dumped)

    def _ebs_limit(self, node: Node) -> int | None:
        """What the driver reports, where no CSINode shows it or an option changes it.

        It counts the ENIs once, as it starts, so the estimate allows only for the first.
        """
        options = self._cluster.storage.ebs_options
        driver = self._running(EBS_DRIVER, node) if options else None
        given = options.get(driver.id if driver else "", EbsOptions())
        if given.attach_limit is not None:
            return given.attach_limit
        instance = instance_of(node)
        if not (instance and instance.ebs_attachments) or EBS_DRIVER in node.attach_limits:
            return None
        return max(instance.ebs_attachments - given.reserved, 1)


def instance_of(node: Node) -> InstanceType | None:
    return find_instance_type(node.labels.get(INSTANCE_TYPE, ""))


def untolerated(template: PodTemplate, node: Node) -> list[Taint]:
    """The lasting taints that keep such pods off the node."""
    hard = (each for each in node.lasting_taints if each.effect in (NO_SCHEDULE, NO_EXECUTE))
    return [taint for taint in hard if not any(t.tolerates(taint) for t in template.tolerations)]


def _terms(template: PodTemplate) -> list[NodeSelectorTerm]:
    """Its nodeSelector and required affinity together. A term without rules matches any node."""
    by_selector = LabelSelector.of(template.node_selector).requirements
    terms = template.node_affinity.required or (NodeSelectorTerm(),)
    return [replace(term, expressions=by_selector + term.expressions) for term in terms]


def _description(workload: Workload) -> str:
    return " ".join((workload.name, *(each.image for each in workload.template.containers)))
