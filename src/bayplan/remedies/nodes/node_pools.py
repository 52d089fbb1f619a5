"""Changes to NodePools and their node classes, from the reasons why Karpenter launches no node."""

from collections.abc import Iterator, Mapping
from functools import partial
from math import ceil
from typing import Any

from msgspec.structs import replace

from bayplan.documents import FieldPath, dig
from bayplan.model.cluster import Cluster
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import HOSTNAME, NODE_POOL, ZONE
from bayplan.model.nodes import NodeGroup
from bayplan.model.quantity import CPU, EPHEMERAL_STORAGE, GI, MEMORY, describe_units
from bayplan.model.wording import listed
from bayplan.remedies.candidate import MAX_POOLS, Candidate, FixTarget, node_remedy
from bayplan.remedies.edits.edit import Edit, edit_of
from bayplan.remedies.edits.workspace import SourceObject
from bayplan.remedies.findings import may_be_due_to_nodes
from bayplan.remedies.nodes.node_count import least_amounts
from bayplan.simulation.autoscaling.karpenter.requirements import ANY, stable_name

_NODES = "nodes"
_STEPS = {CPU: 1000, MEMORY: GI, EPHEMERAL_STORAGE: GI}
"""What a limit is raised by at a time. Other resources go up by one."""
_MOST_STEPS = 1 << 20
_TEMPLATE = ("spec", "template", "spec")
_NODE_CLASSES = ("karpenter.k8s.aws/v1", "karpenter.k8s.aws/v1beta1", "eks.amazonaws.com/v1")
_DRIFT = "Karpenter replaces the nodes that it has launched with the old setting."


@node_remedy("higher NodePool limits")
def raise_limits(target: FixTarget) -> Iterator[Candidate]:
    """Lifts all of a pool's limits, and then brings each down to the least that works."""
    pools = [group for group in target.cluster.node_groups if group.node_pool and _limits(group)]
    if (target.finding.code, target.finding.severity) == ("pending", "error"):
        at_limit = {each.group.name for each in target.refusals("limit", "max-size") if each.group}
        pools = [group for group in pools if group.name in at_limit]
    for group in pools[:MAX_POOLS] if may_be_due_to_nodes(target.finding) else ():
        written, settled = _limits(group), dict[str, int]()
        for name, limit in written.items():
            # The search starts at one step, which here stands for the limit as it is.
            step = _STEPS.get(name, 1)
            cluster_with = partial(
                _cluster_with, target.cluster, group, dict(settled), name, limit - step, step
            )
            if not (amounts := least_amounts(target, cluster_with, _MOST_STEPS, _MOST_STEPS)):
                break
            settled[name] = limit + (amounts[-1] - 1) * step
        else:
            if raised := {name: new for name, new in settled.items() if new != written[name]}:
                yield _with_limits(group, raised)


def _limits(group: NodeGroup) -> dict[str, int]:
    return {**group.limits, **({} if group.max_count is None else {_NODES: group.max_count})}


def _cluster_with(
    cluster: Cluster,
    group: NodeGroup,
    others: Mapping[str, int],
    name: str,
    start: int,
    step: int,
    steps: int,
) -> Cluster:
    """Changed in memory, since loading a pool's thousands of templates again is slow."""
    limits = {**others, name: start + step * steps}
    most = limits.pop(_NODES, None)
    changed = replace(group, limits=FrozenDict(limits), max_count=most)
    groups = tuple(changed if each is group else each for each in cluster.node_groups)
    return replace(cluster, node_groups=groups)


def _with_limits(group: NodeGroup, raised: Mapping[str, int]) -> Candidate:
    old = _limits(group)
    changes = (f"{k}: {_quantity(k, n)} (from {_quantity(k, old[k])})" for k, n in raised.items())
    return Candidate(
        f"{_title(group)}: limits of {listed(changes)}",
        tuple(_edit(group, ("spec", "limits", k), _quantity(k, n)) for k, n in raised.items()),
        "The pool may grow, and cost, that much more.",
    )


def _quantity(name: str, units: int) -> str:
    step = _STEPS.get(name, 1)
    if units % step:
        return f"{units}m" if name == CPU else str(units)
    return f"{units // step}{'Gi' if step == GI else ''}"


@node_remedy("a larger disk")
def larger_disk(target: FixTarget) -> Iterator[Candidate]:
    for refusal in target.refusals("size"):
        if refusal.key != EPHEMERAL_STORAGE or not (refusal.group and refusal.node):
            continue
        if (node_class := node_class_of(target, refusal.group)) is None:
            continue
        # kubelet keeps 1Gi and a tenth of the disk, or more where the node class says so.
        disk, left = refusal.node.capacity[refusal.key], refusal.node.allocatable[refusal.key]
        share = min(0.9, (left + GI) / disk)
        size = f"{ceil((refusal.wanted + refusal.found + GI) / share / GI) + 1}Gi"
        name = f"{node_class.data['kind']} {dig(node_class.data, 'metadata', 'name')}"
        old = describe_units(EPHEMERAL_STORAGE, disk)
        yield Candidate(
            f"{name}: a disk of {size}, from {old}",
            (edit_of(node_class, *_disk_field(node_class.data, size)),),
            f"Every node pays for the larger EBS volume, which no figure here includes. {_DRIFT}",
        )
        policy = ("spec", "instanceStorePolicy")
        if node_class.data["kind"] == "EC2NodeClass" and not dig(node_class.data, *policy):
            yield Candidate(
                f"{name}: instanceStorePolicy: RAID0",
                (edit_of(node_class, policy, "RAID0"),),
                f"These pods then need types with local NVMe disks. {_DRIFT}",
                optional=True,
            )


def _disk_field(node_class: dict[str, Any], size: str) -> tuple[FieldPath, Any]:
    """The path and value that size the volume on which kubelet keeps pods' files."""
    if node_class["kind"] != "EC2NodeClass":
        return ("spec", "ephemeralStorage", "size"), size
    spec = node_class.get("spec") or {}
    images = f"{spec.get('amiFamily')} {spec.get('amiSelectorTerms')}".lower()
    device = "/dev/sda1" if "windows" in images else "/dev/xvda"
    device = "/dev/xvdb" if "bottlerocket" in images else device
    mappings, path = spec.get("blockDeviceMappings") or [], ("spec", "blockDeviceMappings")
    indexes = [n for n, each in enumerate(mappings) if dig(each, "rootVolume")]
    indexes += (n for n, each in enumerate(mappings) if dig(each, "deviceName") == device)
    if indexes:
        return (*path, indexes[0], "ebs", "volumeSize"), size
    # A mapping replaces the default volume, which is gp3 and encrypted.
    ebs = {"volumeSize": size, "volumeType": "gp3", "encrypted": True}
    return (*path, len(mappings)), {"deviceName": device, "ebs": ebs}


def node_class_of(target: FixTarget, group: NodeGroup) -> SourceObject | None:
    name = target.value_at(group.source, _id(group), (*_TEMPLATE, "nodeClassRef", "name"))
    is_karpenters = group.node_pool and "karpenter" in group.node_pool.provider
    kind = "ec2nodeclass" if is_karpenters else "nodeclass"
    objects = (each for version in _NODE_CLASSES for each in target.workspace.objects(version))
    return {each.id: each for each in objects}.get(f"{kind}/{name}")


@node_remedy("another label value in a NodePool")
def allow_label(target: FixTarget) -> Iterator[Candidate]:
    """Only a zone is chosen automatically: another value changes what other pods may run on."""
    for refusal in target.refusals("label", "volume"):
        group, key = refusal.group, refusal.key
        wanted = (refusal.requirements or {}).get(key, ANY)
        if not group or wanted.complement or wanted.is_empty or key in (HOSTNAME, NODE_POOL):
            continue
        value, path = min(wanted.values), (*_TEMPLATE, "requirements")
        rules = target.value_at(group.source, _id(group), path) or []
        edits = tuple(
            _edit(group, (*path, index, "values", len(rule["values"])), value)
            for index, rule in enumerate(rules)
            if stable_name(rule["key"]) == key and rule["operator"] == "In"
            if value not in rule["values"]
        )
        if edits:
            title = f"{_title(group)}: also {value} for {key}"
            cost = "The nodes that it launches for other pods may be such too."
            yield Candidate(title, edits, cost, optional=key != ZONE)
        elif refusal.offered is None:
            edit = _edit(group, ("spec", "template", "metadata", "labels", key), value)
            title = f"{_title(group)}: the label {key}: {value}"
            yield Candidate(title, (edit,), f"All its nodes get the label. {_DRIFT}", optional=True)


def _pool_name(group: NodeGroup) -> str:
    assert group.node_pool is not None
    return group.node_pool.name


def _id(group: NodeGroup) -> str:
    return f"nodepool/{_pool_name(group)}"


def _title(group: NodeGroup) -> str:
    return f"NodePool {_pool_name(group)}"


def _edit(group: NodeGroup, path: FieldPath, value: Any) -> Edit:
    return Edit(group.source, path, value, _id(group))
