"""Settings that do not do what they seem to, whatever the size of the subnets."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.findings import Finding, Severity
from bayplan.model.network import AWS_NODE, CniSettings, Network
from bayplan.model.nodes import Node
from bayplan.model.source import Source
from bayplan.model.spelling import counted, listed
from bayplan.questions.addresses.survey import Survey
from bayplan.simulation.cni.node_agent import most_pods_served
from bayplan.simulation.cni.pool import PoolRules

_STOCK = {"WARM_ENI_TARGET": "1", "WARM_PREFIX_TARGET": "1"}


class _Limit(NamedTuple):
    """Why a pool stops short of max pods."""

    cause: str
    cure: str | None = None
    variable: str | None = None


class _Capped(NamedTuple):
    node: Node
    rules: PoolRules
    room: int
    stranded: int


def pool_ceilings(survey: Survey) -> Iterator[Finding]:
    """The scheduler fills a node to max pods, knowing nothing of what its pool can serve."""
    capped: defaultdict[tuple[_Limit, str], list[_Capped]] = defaultdict(list)
    for row, host in sorted(survey.now.book.hosts.items()):
        rules, node = host.rules, survey.now.load.nodes[row]
        served = most_pods_served(rules)
        # A node that has no ENIConfig has been reported for that.
        unconfigured = rules.cni.custom_networking and not rules.new_eni_subnets
        if served < survey.pod_room[row] and node.network and not unconfigured:
            limit = _limit_of(rules, node)
            kind = (
                "" if limit.variable == "MINIMUM_IP_TARGET" else f"{_type(node)} {rules.max_pods}"
            )
            stranded = min(max(host.need.pool_pods - served, 0), host.pods_without_address)
            capped[limit, kind].append(_Capped(node, rules, survey.pod_room[row], stranded))
    for (limit, _), alike in capped.items():
        yield _ceiling(limit, alike, survey.network)


def _limit_of(rules: PoolRules, node: Node) -> _Limit:
    cni = rules.cni
    if cni.ipv6:
        return _Limit("IPv6 needs a Nitro type", "Use a Nitro instance type")
    with_warm = replace(rules, cni=replace(cni, warm_ip_target=max(cni.warm_ip_target, 1)))
    if cni.has_ip_targets and most_pods_served(with_warm) > most_pods_served(rules):
        cause = (
            f"MINIMUM_IP_TARGET={cni.minimum_ip_target} without WARM_IP_TARGET is also a ceiling"
        )
        return _Limit(cause, "Set WARM_IP_TARGET as well, to 2 or more", "MINIMUM_IP_TARGET")
    if cni.prefix_delegation and not rules.prefixes:
        cause = f"{_type(node)} is not a Nitro type and gets no prefixes"
        return _Limit(cause, "Use a Nitro instance type", "ENABLE_PREFIX_DELEGATION")
    is_lowered = node.network is not None and rules.eni_limit < node.network.instance.max_enis
    causes = {
        "custom networking leaves the primary ENI without pods": cni.custom_networking,
        "the trunk for pods' security groups takes an ENI": rules.trunk,
        f"MAX_ENI={cni.max_eni} limits its ENIs": is_lowered,
        "its subnet is tagged to serve no pods": rules.subnet in rules.idle_subnets,
    }
    cause = listed(text for text, applies in causes.items() if applies)
    nitro = node.network is not None and node.network.instance.nitro
    cure = "Turn on ENABLE_PREFIX_DELEGATION" if nitro and not rules.prefixes else None
    return _Limit(cause or "that is all that its ENIs hold", cure)


def _ceiling(limit: _Limit, alike: list[_Capped], network: Network) -> Finding:
    node, rules, room, _ = alike[0]
    served, stranded = most_pods_served(rules), sum(each.stranded for each in alike)
    types = listed(dict.fromkeys(_type(each.node) for each in alike), most=2)
    text = (
        f"On {counted(len(alike), f'{types} node')} the CNI can serve only "
        f"{counted(served, 'pod')}, as {limit.cause}, but max pods {rules.max_pods} lets the "
        f"scheduler place {room} that need an address. "
    )
    if stranded:
        text += f"{counted(stranded, 'pod')} would be scheduled and stay in ContainerCreating."
    else:
        text += "Any more would be scheduled and stay in ContainerCreating."
    lower = f"set max pods to {served + rules.max_pods - room}"
    fix = f"{limit.cure}, or {lower}." if limit.cure else f"{lower.capitalize()}."
    if limit.variable == "MINIMUM_IP_TARGET":
        owner, source, fix = AWS_NODE, _source_of(limit.variable, network), f"{limit.cure}."
    else:
        owner, source = f"nodegroup/{node.group}" if node.group else node.id, node.source
    return Finding.at(source, "error" if stranded else "warning", "no-address", owner, text, fix)


def prefixes_without_nitro(survey: Survey) -> Iterator[Finding]:
    """Where that also strands pods, `pool_ceilings` has said so."""
    cni = survey.network.cni
    if not cni.prefix_delegation or cni.ipv6:
        return
    types = dict.fromkeys(
        _type(survey.now.load.nodes[row])
        for row, host in sorted(survey.now.book.hosts.items())
        if not host.rules.prefixes and most_pods_served(host.rules) >= survey.pod_room[row]
    )
    if types:
        yield Finding.at(
            _source_of("ENABLE_PREFIX_DELEGATION", survey.network),
            "warning",
            "idle-setting",
            AWS_NODE,
            f"ENABLE_PREFIX_DELEGATION does nothing on {listed(types)}: prefixes need a Nitro "
            "type, so ipamd falls back to single addresses there.",
            "Use a Nitro instance type.",
        )


def overridden_settings(survey: Survey) -> Iterator[Finding]:
    network = survey.network
    falls_back = any(not host.rules.prefixes for host in survey.now.kinds)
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
        source = _source_of(names[0], network)
        yield Finding.at(source, severity, "idle-setting", AWS_NODE, text, fix)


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


def beyond_max_pods(survey: Survey) -> Iterator[Finding]:
    """For a count of pods that the user gave. These never reach a node, so need no address."""
    rooms = {row: survey.pod_room[row] for row in survey.now.book.hosts}
    over = [row for row, room in sorted(rooms.items()) if room < (survey.pods or 0)]
    if over and survey.pods:
        node, max_pods = (
            survey.now.load.nodes[over[0]],
            survey.now.book.hosts[over[0]].rules.max_pods,
        )
        text = (
            f"Max pods {max_pods} leaves room for {rooms[over[0]]} pods beside those on the host's "
            f"network, so {counted(sum(survey.pods - rooms[row] for row in over), 'pod')} would "
            'stay Pending with "Too many pods".'
        )
        owner = f"nodegroup/{node.group}" if node.group else node.id
        yield Finding.at(
            node.source, "error", "pending", owner, text, "Raise --max-pods, or add nodes."
        )


def _type(node: Node) -> str:
    return node.network.instance.name if node.network else ""


def _source_of(variable: str, network: Network) -> Source:
    found = network.variables.get(variable)
    return found.source if found else network.source
