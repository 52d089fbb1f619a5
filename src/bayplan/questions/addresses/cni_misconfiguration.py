"""VPC CNI and max pods settings that are wrong or have no effect, however large the subnets."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.findings import Finding, Severity
from bayplan.model.instance_types import InstanceType
from bayplan.model.network import AWS_NODE, CniSettings
from bayplan.model.nodes import Node, NodeGroup
from bayplan.model.wording import capitalized, counted, listed
from bayplan.questions.addresses.forecast import LEAST_HOST_NETWORK_PODS, AddressForecast
from bayplan.simulation.cni.aws_node import CniNode, most_pods_served
from bayplan.simulation.cni.pool import PoolRules

_NO_ADDRESS = "no-address"
_STUCK = "would be scheduled and stay in ContainerCreating"
_NITRO = "Use a Nitro instance type"
_MORE_ENIS = "Use a type with more ENIs"
_ENIS_ARE_FULL = "the ENIs hold no more"
_CUSTOM_NETWORKING = "custom networking leaves the primary ENI without pods"
_STOCK = {"WARM_ENI_TARGET": "1", "WARM_PREFIX_TARGET": "1"}


class _PoolLimit(NamedTuple):
    """Why a node's IP pool stops short of max pods. Equal limits share one finding."""

    cause: str
    remedy: str | None
    instance_type: str | None = None
    """None where the cause lies in aws-node's settings alone."""
    max_pods: int = 0


class _CappedNode(NamedTuple):
    node: Node
    limit: _PoolLimit
    served: int
    room: int
    stranded_now: int
    stranded_at_maximum: int


def pool_limits(forecast: AddressForecast) -> Iterator[Finding]:
    """The scheduler fills a node to max pods, knowing nothing of what its pool can serve."""
    capped: defaultdict[_PoolLimit, list[_CappedNode]] = defaultdict(list)
    for row, host in sorted(forecast.maximum.ip_state.hosts.items()):
        node, served = forecast.maximum.load.nodes[row], most_pods_served(host.rules)
        if served < forecast.pod_room[row] and node.network and not _lacks_eni_config(host):
            now = _beyond(forecast.now.ip_state.hosts.get(row), served)
            limit, room = _limit_of(host.rules, node.network.instance), forecast.pod_room[row]
            capped[limit].append(_CappedNode(node, limit, served, room, now, _beyond(host, served)))
    by_pool: defaultdict[tuple[str, str], list[_CappedNode]] = defaultdict(list)
    for limit, capped_nodes in capped.items():
        others = []
        for each in capped_nodes:
            if limit.instance_type and forecast.is_of_node_pool(each.node):
                by_pool[each.node.group or "", limit.cause].append(each)
            else:
                others.append(each)
        if others:
            yield _pool_limit_finding(limit, others, forecast).sized(_stranded(others))
    for (name, _), capped_nodes in by_pool.items():
        yield _node_pool_finding(forecast.groups[name], capped_nodes).sized(_stranded(capped_nodes))


def blocked_enis(forecast: AddressForecast) -> Iterator[Finding]:
    """Finds nodes whose existing ENIs block new ones, which `pool_limits` cannot see."""
    blocked = {host: count for host in forecast.now.kinds if (count := _blocked_pods(host))}
    if not blocked:
        return
    nodes = forecast.now.nodes_with(set(blocked))
    pods = sum(count * forecast.now.kinds[host] for host, count in blocked.items())
    text = (
        f"{counted(pods, 'pod')} {_STUCK}, as {listed(node.name for node in nodes)} can attach "
        "no further ENI for them: every position is taken, or the node is cordoned."
    )
    fix = "Replace the node, detach ENIs that serve no pods, or raise MAX_ENI."
    yield Finding.at(nodes[0].source, "error", _NO_ADDRESS, nodes[0].id, text, fix).sized(pods)


def beyond_max_pods(forecast: AddressForecast) -> Iterator[Finding]:
    """Checks `--pods` against max pods. The excess never gets a node or an address."""
    pods, rooms = forecast.pods or 0, forecast.pod_room
    over = [row for row in sorted(forecast.now.ip_state.hosts) if rooms[row] < pods]
    if not over:
        return
    row = min(over, key=rooms.__getitem__)
    node, rules = forecast.now.load.nodes[row], forecast.now.ip_state.hosts[row].rules
    excess = sum(pods - rooms[each] for each in over)
    text = (
        f"Max pods {rules.max_pods} leaves room for {counted(rooms[row], 'pod')} beside those on "
        f"the host's network, so {counted(excess, 'pod')} would stay "
        'Pending with "Too many pods".'
    )
    # A higher limit alone would turn Pending pods into pods without an address.
    if most_pods_served(replace(rules, max_pods=pods)) >= pods:
        fix = f"Raise max pods to {pods + rules.max_pods - rooms[row]}, or use more nodes."
    else:
        fix = "Use more nodes or a larger type. With a higher max pods, the CNI would run out."
    yield Finding.at(node.source, "error", "pending", _owner(node), text, fix).sized(excess)


def prefixes_without_nitro(forecast: AddressForecast) -> Iterator[Finding]:
    """`pool_limits` reports the nodes where this also leaves pods without an address."""
    cni = forecast.network.cni
    if not cni.prefix_delegation or cni.ipv6:
        return
    types = dict.fromkeys(
        network.instance.name
        for row, host in sorted(forecast.maximum.ip_state.hosts.items())
        if not host.rules.prefixes and most_pods_served(host.rules) >= forecast.pod_room[row]
        if (network := forecast.maximum.load.nodes[row].network)
    )
    if types:
        yield Finding.at(
            forecast.source_of("ENABLE_PREFIX_DELEGATION"),
            "warning",
            "idle-setting",
            AWS_NODE,
            f"ENABLE_PREFIX_DELEGATION does nothing on {listed(types)}: prefixes need a Nitro "
            "type, so ipamd falls back to single addresses there.",
            "Use a Nitro instance type.",
        )


def overridden_settings(forecast: AddressForecast) -> Iterator[Finding]:
    network = forecast.network
    falls_back = any(not host.rules.prefixes for host in forecast.maximum.kinds)
    ignored: defaultdict[str, list[str]] = defaultdict(list)
    for name in network.variables:
        if why := _why_ignored(name, network.cni, falls_back=falls_back):
            ignored[why].append(name)
    for why, names in ignored.items():
        values = {name: network.variables[name].value for name in names}
        # Repeating the stock manifest's value shows no intent that is being thwarted.
        severity: Severity = "note" if values.items() <= _STOCK.items() else "warning"
        written = listed(f"{name}={value}" for name, value in values.items())
        text = f"{written} {'has' if len(names) == 1 else 'have'} no effect: {why}."
        fix = f"Remove {listed(names)}."
        source = forecast.source_of(names[0])
        yield Finding.at(source, severity, "idle-setting", AWS_NODE, text, fix)


def _lacks_eni_config(host: CniNode) -> bool:
    """A missing ENIConfig is reported when the input is read."""
    return host.rules.cni.custom_networking and not host.rules.new_eni_subnets


def _beyond(host: CniNode | None, served: int) -> int:
    return min(max(host.need.pool_pods - served, 0), host.pods_without_address) if host else 0


@lru_cache(maxsize=1024)
def _limit_of(rules: PoolRules, instance: InstanceType) -> _PoolLimit:
    cni = rules.cni
    with_warm = replace(rules, cni=replace(cni, warm_ip_target=max(cni.warm_ip_target, 1)))
    if cni.has_ip_targets and most_pods_served(with_warm) > most_pods_served(rules):
        cause = f"MINIMUM_IP_TARGET={cni.minimum_ip_target} without WARM_IP_TARGET is a ceiling too"
        return _PoolLimit(cause, "Set WARM_IP_TARGET as well, for example to 2")
    if cni.ipv6:
        return _PoolLimit("IPv6 needs a Nitro type", _NITRO, instance.name, rules.max_pods)
    falls_back = cni.prefix_delegation and not rules.prefixes
    is_lowered = rules.eni_limit < instance.max_enis
    causes = {
        f"{instance.name} is not a Nitro type, so it gets no prefixes": falls_back,
        _CUSTOM_NETWORKING: cni.custom_networking,
        "the trunk for pods' security groups takes an ENI": rules.trunk,
        f"MAX_ENI={cni.max_eni} limits the ENIs": is_lowered,
        "the nodes' subnet is tagged to serve no pods": rules.subnet in rules.idle_subnets,
    }
    unlowered = most_pods_served(replace(rules, eni_limit=instance.max_enis))
    unlowered_is_enough = unlowered >= rules.max_pods - LEAST_HOST_NETWORK_PODS
    remedies = {
        "Raise MAX_ENI": is_lowered and (unlowered_is_enough or not most_pods_served(rules)),
        _NITRO: falls_back,
        "Tag another subnet of the zone kubernetes.io/role/cni=1": not rules.new_eni_subnets,
        "Set ENABLE_PREFIX_DELEGATION=true": instance.nitro and not rules.prefixes,
    }
    return _PoolLimit(
        listed(text for text, applies in causes.items() if applies) or _ENIS_ARE_FULL,
        next((text for text, applies in remedies.items() if applies), None),
        instance.name,
        rules.max_pods,
    )


def _pool_limit_finding(
    limit: _PoolLimit, capped_nodes: list[_CappedNode], forecast: AddressForecast
) -> Finding:
    served = min(each.served for each in capped_nodes)
    room = max(each.room for each in capped_nodes)
    severity, consequence = _consequence(capped_nodes)
    serves = f"only {counted(served, 'pod')}" if served else "no pods"
    where = _where(limit, [each.node for each in capped_nodes])
    text = (
        f"The CNI can serve {serves} on {where}: {limit.cause}. "
        f"Max pods{f' {limit.max_pods}' if limit.max_pods else ''} lets the scheduler place "
        f"{room} that need an address. {consequence}"
    )
    if limit.instance_type is None:
        source = forecast.source_of("MINIMUM_IP_TARGET")
        return Finding.at(source, severity, _NO_ADDRESS, AWS_NODE, text, f"{limit.remedy}.")
    lower = f"set max pods to {served + limit.max_pods - room}" if served else None
    fix = ", or ".join(filter(None, (limit.remedy, lower))) or _MORE_ENIS
    node = capped_nodes[0].node
    fix = f"{capitalized(fix)}."
    return Finding.at(node.source, severity, _NO_ADDRESS, _owner(node), text, fix)


def _node_pool_finding(group: NodeGroup, capped_nodes: list[_CappedNode]) -> Finding:
    """One for all its instance types, since the node class sets max pods for all of them."""
    severity, consequence = _consequence(capped_nodes)
    smallest_first = sorted(capped_nodes, key=lambda each: each.served)
    by_type = {each.limit.instance_type: each for each in smallest_first}
    serves = listed(f"{each.served} of {each.room} on {name}" for name, each in by_type.items())
    _, limit, served, room, *_ = smallest_first[0]
    text = (
        f"On NodePool {group.name}, max pods lets the scheduler place more pods than the CNI can "
        f"serve ({serves}): {limit.cause}. {consequence}"
    )
    lower = f"set kubelet.maxPods to {served + limit.max_pods - room} in the node class"
    if limit.cause == _ENIS_ARE_FULL:
        lower = "remove kubelet.maxPods from the node class, so that each type gets its own limit"
    elif limit.cause == _CUSTOM_NETWORKING:
        lower = "give Karpenter reservedENIs: 1 and the node class no kubelet.maxPods"
    fix = ", or ".join(filter(None, (limit.remedy, lower if served else None))) or _MORE_ENIS
    owner = _owner(capped_nodes[0].node)
    return Finding.at(group.source, severity, _NO_ADDRESS, owner, text, f"{capitalized(fix)}.")


def _where(limit: _PoolLimit, nodes: list[Node]) -> str:
    if limit.instance_type is None:
        return "a node"
    groups = dict.fromkeys(node.group or node.name for node in nodes)
    return f"each {limit.instance_type}" + (f" of {listed(groups)}" if len(groups) > 1 else "")


def _consequence(capped_nodes: list[_CappedNode]) -> tuple[Severity, str]:
    if now := sum(each.stranded_now for each in capped_nodes):
        return "error", f"{counted(now, 'pod')} {_STUCK}."
    if later := sum(each.stranded_at_maximum for each in capped_nodes):
        return "warning", f"At maximum size, {counted(later, 'pod')} {_STUCK}."
    return "warning", f"No node has too many yet, but pods past the CNI's limit {_STUCK}."


def _stranded(capped_nodes: list[_CappedNode]) -> int:
    """The count that `_consequence` gives."""
    now = sum(each.stranded_now for each in capped_nodes)
    return now or sum(each.stranded_at_maximum for each in capped_nodes)


def _blocked_pods(host: CniNode) -> int:
    if not host.pods_without_address or _lacks_eni_config(host):
        return 0
    return host.unserved_by(host.in_ample_subnets()) - _beyond(host, most_pods_served(host.rules))


def _owner(node: Node) -> str:
    return f"nodegroup/{node.group}" if node.group else node.id


def _why_ignored(name: str, cni: CniSettings, *, falls_back: bool) -> str | None:
    ip_targets = {"WARM_IP_TARGET": cni.warm_ip_target, "MINIMUM_IP_TARGET": cni.minimum_ip_target}
    if cni.ipv6 and (name in _STOCK or ip_targets.get(name)):
        return "under IPv6 a node has one large prefix and no warm pool"
    if name in _STOCK and cni.has_ip_targets:
        return f"it is overridden by {listed(n for n, target in ip_targets.items() if target)}"
    if name == "WARM_ENI_TARGET" and cni.prefix_delegation and not falls_back:
        return "with ENABLE_PREFIX_DELEGATION, WARM_PREFIX_TARGET overrides it"
    if name == "WARM_PREFIX_TARGET" and not cni.prefix_delegation:
        return "it applies only with ENABLE_PREFIX_DELEGATION=true"
    return None
