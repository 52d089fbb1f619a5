"""Brings kubelet's max pods in line with what the CNI can give addresses to."""

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from bayplan.documents import FieldPath, dig
from bayplan.model.quantity import PODS
from bayplan.model.wording import listed
from bayplan.questions.context import PlanContext
from bayplan.remedies.candidate import Candidate, FixTarget, context_after, node_remedy
from bayplan.remedies.edits.edit import Edit
from bayplan.remedies.nodes.aws_node import PREFIX_COST, forecast_of, set_variables, with_prefixes
from bayplan.remedies.nodes.definitions import (
    OVERRIDE_BOOTSTRAP,
    SourceMapping,
    bootstrap_commands,
    config_groups,
    edit_embedded,
    eksctl_groups,
    in_terraform,
    parse_embedded,
)
from bayplan.remedies.nodes.node_pools import node_class_of
from bayplan.simulation.cni.aws_node import most_pods_served

_KUBELETS_DEFAULT = 110

_MAX_PODS_IN_EKSCTL = (
    ("maxPodsPerNode",),
    ("kubeletExtraConfig", "maxPods"),
    ("bottlerocket", "settings", "kubernetes", "max-pods"),
)
_MAX_PODS_IN_A_CONFIG = (("maxPods",), ("capacity", "pods"))
_MAX_PODS_IN_A_CLASS = (("spec", "kubelet", "maxPods"),)
_MAX_PODS_IN_A_SCRIPT = re.compile(r"""(--max-pods[= ]+|\bmaxPods["']?\s*[:=]\s*)[0-9]+""")


@node_remedy("a lower max pods")
def lower_max_pods(target: FixTarget) -> Iterator[Candidate]:
    if candidate := lower_to_cni_limit(target, target.context):
        yield candidate


def lower_to_cni_limit(target: FixTarget, context: PlanContext) -> Candidate | None:
    """Lowers max pods for each group whose nodes would take pods that get no address."""
    limits = {
        name: most for name, (now, most) in _max_pods_by_group(context).items() if 0 < most < now
    }
    cost = "The scheduler puts fewer pods on a node, so the same pods may need more nodes."
    return _set_max_pods(target, limits, cost)


@node_remedy("a higher max pods")
def raise_max_pods(target: FixTarget) -> Iterator[Candidate]:
    """Raises it as far as the CNI allows, and then as far as prefix delegation would."""
    if "Too many pods" not in (target.finding.quote or ""):
        return
    if candidate := _raise_to_cni_limit(target, target.context):
        yield candidate
    network = target.cluster.network
    if network and not network.cni.prefix_delegation:
        prefixes = set_variables(target, with_prefixes(network), PREFIX_COST)
        higher = _raise_to_cni_limit(target, context_after(target, prefixes))
        yield prefixes.combined_with(higher) if higher else prefixes


def _raise_to_cni_limit(target: FixTarget, context: PlanContext) -> Candidate | None:
    limits = {name: most for name, (now, most) in _max_pods_by_group(context).items() if most > now}
    cost = "Each node holds more pods, and its loss takes more of them."
    return _set_max_pods(target, limits, cost)


def _max_pods_by_group(context: PlanContext) -> dict[str, tuple[int, int]]:
    """By group: its max pods, and the most that all its nodes could serve, up to 110 if higher."""
    limits: dict[str, tuple[int, int]] = {}
    forecast = forecast_of(context)
    nodes = forecast.maximum.load.nodes if forecast else context.state.nodes
    for row, node in enumerate(nodes):
        now = node.allocatable.get(PODS, 0)
        most = max(now, _KUBELETS_DEFAULT)
        if forecast and (host := forecast.maximum.ip_state.hosts.get(row)):
            served = most_pods_served(replace(host.rules, max_pods=most))
            # Pods on the host's network count towards max pods but need no address.
            most = min(most, served + now - forecast.pod_room[row]) if served else 0
        if node.group:
            highest, least = limits.get(node.group, (now, most))
            limits[node.group] = max(highest, now), min(least, most)
    return limits


def _set_max_pods(target: FixTarget, limits: Mapping[str, int], cost: str) -> Candidate | None:
    if not limits:
        return None
    title = "max pods " + listed(f"{pods} on {name}" for name, pods in limits.items())
    cost += " It takes effect on new nodes only."
    by_group = {name: _max_pods_edits(target, name, pods) for name, pods in limits.items()}
    if all(by_group.values()) and target.workspace.options.get("max_pods") is None:
        return Candidate(title, tuple(edit for each in by_group.values() for edit in each), cost)
    # `--max-pods` gives one figure to all planned nodes, so it must be the lowest.
    pods = min(limits.values())
    step = f"Start kubelet with --max-pods={pods}; in eksctl, set maxPodsPerNode: {pods}."
    sources = (each.source for each in target.cluster.node_groups if each.name in limits)
    if addresses := [str(each.within) for each in sources if in_terraform(each)]:
        step = f"Set kubelet's maxPods to {pods} in the user_data of {listed(addresses)}."
    options = (("max_pods", pods),)
    return Candidate(f"max pods {pods}", (), cost, steps=(step,), dry_run_options=options)


def _max_pods_edits(target: FixTarget, name: str, pods: int) -> list[Edit]:
    """Changes every place that sets max pods, or else adds the simplest setting."""
    workspace = target.workspace
    for group in target.cluster.node_groups:
        if group.name == name and group.node_pool and (found := node_class_of(target, group)):
            # One figure would hold for every type, so none is added where there is none.
            return list(
                _where_written(SourceMapping(found, (), found.data), _MAX_PODS_IN_A_CLASS, pods)
            )
    eksctl, config = eksctl_groups(workspace).get(name), config_groups(workspace).get(name)
    edits = list(_where_written(config, _MAX_PODS_IN_A_CONFIG, pods)) if config else []
    if eksctl:
        written = [*_where_written(eksctl, _MAX_PODS_IN_EKSCTL, pods), *_in_scripts(eksctl, pods)]
        return edits + (written or [eksctl.edit(("maxPodsPerNode",), pods)])
    return edits or ([config.edit(("maxPods",), pods)] if config else [])


def _where_written(entry: SourceMapping, paths: tuple[FieldPath, ...], pods: int) -> Iterator[Edit]:
    for path in paths:
        if dig(entry.data, *path):
            yield entry.edit(path, pods)


def _in_scripts(group: SourceMapping, pods: int) -> Iterator[Edit]:
    for path, script in bootstrap_commands(group):
        if _MAX_PODS_IN_A_SCRIPT.search(script):
            yield group.edit(path, _MAX_PODS_IN_A_SCRIPT.sub(rf"\g<1>{pods}", script))
        elif path == (OVERRIDE_BOOTSTRAP,) and parse_embedded(script).get("kind") == "NodeConfig":
            # It is merged last, and with a custom image eksctl refuses maxPodsPerNode.
            field = ("spec", "kubelet", "config", "maxPods")
            yield group.edit(path, edit_embedded(script, {field: pods}))
