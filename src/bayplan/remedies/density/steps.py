"""The commands and edits that introduce slots: on the nodes first, or new pods stay Pending."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from bayplan.documents import dig
from bayplan.inputs.eks.labels import EKS_GROUP, EKSCTL_GROUP
from bayplan.inputs.sources.config.schema import API_VERSION
from bayplan.inputs.specs import SlotRule
from bayplan.model.names import HOSTNAME, INSTANCE_TYPE
from bayplan.model.nodes import Node
from bayplan.model.quantity import CPU, format_millis
from bayplan.model.replies.density import DensityComparison, Step, Strategy
from bayplan.model.wording import counted
from bayplan.model.workloads import Workload
from bayplan.remedies.density.slots import SlotProposal
from bayplan.remedies.edits.edit import Edit, edit_of
from bayplan.simulation.scheduler.plugins.node_affinity import selected

_MAX_LINES = 12
_NAMES_IN_A_LINE = 50
_GROUP_LABELS = (EKS_GROUP, EKSCTL_GROUP)

_CONTAINERS = ("spec", "template", "spec", "containers")
# The API server wants the limit, and the request is what a reader looks for.
_RESOURCE_FIELDS = ("requests", "limits")


def steps_for(slots: SlotProposal, workload: Workload, container: str) -> Iterator[Step]:
    if slots.rules:
        text = (
            "Put this rule in your bayplan Config, or save it beside the manifests. Plans then "
            "count the slots, and `bayplan controller` keeps them on new nodes."
        )
        yield Step("config", text, _config(slots.rules))
    if slots.rules or slots.resource in slots.scenario.cluster.slot_resources:
        text = f"Advertise {slots.resource} on the nodes"
        unless = "" if slots.rules else ", unless `bayplan controller` has"
        yield Step("nodes", f"{text}{unless}.", commands=tuple(_node_patches(slots, workload)))
    has_slot_request = any(slots.resource in each.limits for each in workload.template.containers)
    if not has_slot_request or slots.strategy:
        yield _manifest_step(slots, workload, container, has_slot_request=has_slot_request)


def slot_edits(
    comparison: DensityComparison, workload: Workload, data: dict[str, Any]
) -> tuple[Edit, ...]:
    """`data` is the workload's manifest. Apply these only once the nodes advertise the resource.

    There are none if no number of slots works, or if the manifest has it all already.
    """
    containers = dig(data, *_CONTAINERS)
    if comparison.no_slots_because or not containers:
        return ()
    # A container that a webhook injects is not in the manifest. Any other can hold the slot.
    index = next((n for n, c in enumerate(containers) if c.get("name") == comparison.container), 0)
    resource, edits = comparison.slot_resource, []
    if not any(dig(each, "resources", "limits", resource) for each in containers):
        paths = ((*_CONTAINERS, index, "resources", key, resource) for key in _RESOURCE_FIELDS)
        edits += [edit_of(workload, path, 1) for path in paths]
    for key, value in _rolling_update(comparison.strategy).items():
        path = ("spec", "strategy", "rollingUpdate", key)
        if dig(data, *path) != value:
            edits.append(edit_of(workload, path, value))
    return tuple(edits)


def _manifest_step(
    slots: SlotProposal, workload: Workload, container: str, *, has_slot_request: bool
) -> Step:
    patch = _strategic_merge_patch(
        container, None if has_slot_request else slots.resource, slots.strategy
    )
    text = "Change" if has_slot_request else "Once the nodes have slots, and not before, change"
    text += f" {workload.source.file or 'the manifest'} as follows, or patch the live object."
    if slots.strategy:
        text += (
            " No slot is free for a surge pod, so an old pod must stop first: "
            f"{workload.replicas - 1:,} of {counted(workload.replicas, 'pod')} serve in an update."
        )
    target = (workload.kind.lower(), workload.name, "-n", workload.namespace)
    command = shlex.join(("kubectl", "patch", *target, "-p", _compact(patch)))
    return Step("manifest", text, _yaml(patch), (command,))


def _config(rules: Sequence[SlotRule]) -> str:
    return _yaml({"apiVersion": API_VERSION, "kind": "Config", "slots": list(map(_rule, rules))})


def _rule(rule: SlotRule) -> dict[str, Any]:
    written: dict[str, Any] = {"resource": rule.resource}
    if rule.selector.requirements:
        written["nodeSelector"] = {each.key: each.values[0] for each in rule.selector.requirements}
    if rule.count is not None:
        return written | {"count": rule.count}
    per_slot = {
        name: format_millis(name, units if name == CPU else units * 1000)
        for name, units in rule.per_slot.items()
    }
    return written | {"perSlot": per_slot, "upTo": f"{rule.up_to_percent}%"}


def _node_patches(slots: SlotProposal, workload: Workload) -> Iterator[str]:
    """Includes cordoned nodes, since they return to service."""
    table, template = slots.scenario.simulator.state.nodes, workload.template
    wanted = table.where(selected(table, template.node_selector, template.node_affinity.required))
    nodes = [node for node in wanted if slots.resource in node.allocatable]
    by_count: defaultdict[int, list[Node]] = defaultdict(list)
    for node in nodes:
        by_count[node.allocatable[slots.resource]].append(node)
    for count, alike in by_count.items():
        amounts = {slots.resource: str(count)}
        patch = _compact({"status": {"capacity": amounts, "allocatable": amounts}})
        flags = f"--subresource=status --type=merge -p {shlex.quote(patch)}"
        # A planned node's name is made up, so only its labels find the real one.
        are_named = not any(node.planned for node in alike)
        selector = _selector_of(alike, list(table))
        if are_named and len(nodes) <= _MAX_LINES:
            yield from (f"kubectl patch node {shlex.quote(node.name)} {flags}" for node in alike)
        elif selector is not None:
            yield f"kubectl get nodes {selector}-o name | xargs -I% kubectl patch % {flags}"
        else:
            names = [shlex.quote(node.name if are_named else _placeholder(node)) for node in alike]
            names = list(dict.fromkeys(names))
            for first in range(0, len(names), _NAMES_IN_A_LINE):
                some = " ".join(names[first : first + _NAMES_IN_A_LINE])
                yield f"kubectl patch node {some} {flags}"


def _placeholder(node: Node) -> str:
    return f"<each node of {node.group}>" if node.planned else node.name


def _selector_of(alike: Sequence[Node], nodes: Sequence[Node]) -> str | None:
    """kubectl's option for just these nodes, with a space after it."""
    if len(alike) == len(nodes) and INSTANCE_TYPE not in alike[0].labels:
        return ""
    for key in (INSTANCE_TYPE, *_GROUP_LABELS, *sorted(alike[0].labels.keys() - {HOSTNAME})):
        if all(key in node.labels for node in alike):
            values = {node.labels[key] for node in alike}
            if sum(node.labels.get(key) in values for node in nodes) == len(alike):
                return f"-l {shlex.quote(key + ' in (' + ','.join(sorted(values)) + ')')} "
    return None


def _compact(data: dict[str, Any]) -> str:
    return json.dumps(data, separators=(",", ":"))


def _yaml(data: dict[str, Any]) -> str:
    return yaml.safe_dump(data, sort_keys=False, default_flow_style=None)


def _strategic_merge_patch(
    container: str, resource: str | None, strategy: Strategy | None
) -> dict[str, Any]:
    """A strategic merge patch. `resource` is None if the pods request it already."""
    spec: dict[str, Any] = {}
    if strategy:
        spec["strategy"] = {"rollingUpdate": _rolling_update(strategy)}
    if resource:
        resources = {key: {resource: 1} for key in _RESOURCE_FIELDS}
        spec["template"] = {"spec": {"containers": [{"name": container, "resources": resources}]}}
    return {"spec": spec}


def _rolling_update(strategy: Strategy | None) -> dict[str, int]:
    if strategy is None:
        return {}
    return {"maxSurge": strategy.max_surge, "maxUnavailable": strategy.max_unavailable}
