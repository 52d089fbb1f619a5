"""`traffic-dropped` and `hot-endpoint`, and the settings that do nothing."""

from collections.abc import Iterator, Sequence

from bayplan.model.findings import Finding, Severity
from bayplan.model.names import HOSTNAME, REGION, ZONE
from bayplan.model.spelling import counted, listed, nearest
from bayplan.questions.traffic.hint_findings import hints_off
from bayplan.questions.traffic.life import Episode
from bayplan.questions.traffic.modes import never_carried
from bayplan.questions.traffic.routed import Routed
from bayplan.questions.traffic.subject import Subject
from bayplan.simulation.routing.endpoints import named_ports
from bayplan.simulation.routing.policy import LOCAL_SINCE

DROPPED, HOT = "traffic-dropped", "hot-endpoint"
HOT_ABOVE = 1.5
"""Times the mean. Four pods over three zones reach 1.33, which no placement avoids."""


def findings_of(subject: Subject, now: Routed, life: Sequence[Episode]) -> Iterator[Finding]:
    """Of each kind the first: what is so now, or else what its life brings."""
    yield from _unanswered_ports(subject)
    yield from _idle_settings(subject, now)
    yield from hints_off(subject, now)
    if subject.port in subject.unanswered_ports:
        return
    for check in (_dropped, _hot):
        found = (check(subject, each) for each in (Episode("", now), *life))
        if finding := next(filter(None, found), None):
            yield finding


def _finding(subject: Subject, severity: Severity, code: str, text: str, fix: str) -> Finding:
    return Finding.at(subject.service.source, severity, code, subject.service.id, text, fix)


def _opening(episode: Episode, text: str) -> str:
    if episode.name:
        text = f"{episode.name}{f' ({episode.remark})' if episode.remark else ''}, {text}"
    return text[0].upper() + text[1:]


def _unanswered_ports(subject: Subject) -> Iterator[Finding]:
    names = sorted({name for shape in subject.shapes for name, _ in named_ports(shape.template)})
    # A sidecar that is injected later may well answer one port among several.
    is_certain = len(subject.unanswered_ports) == len(subject.service.ports)
    for port in () if subject.service.headless else subject.unanswered_ports:
        if port.target_name is None:
            text = f"Calls to port {port} are dropped: no EndpointSlice has a port of its name."
            fix = "Give the port the same name in the Service and in its slices."
        else:
            text = (
                f"Calls to port {port} are dropped: none of its pods has a {port.protocol} port "
                f"named {port.target_name}."
            )
            meant = nearest(port.target_name, names)
            fix = (
                f"Did you mean {meant}?" if meant else "Name the container's port, or use a number."
            )
        yield _finding(subject, "error" if is_certain else "warning", DROPPED, text, fix)


def _idle_settings(subject: Subject, now: Routed) -> Iterator[Finding]:
    keys = subject.policy.topology_keys
    lost_region = REGION in keys and not any(each.region for each in now.endpoints)
    if idle := never_carried(keys) + [REGION] * lost_region:
        text = (
            f"In topologyKeys, {listed(idle)} can never match: EndpointSlices carry only "
            "hostname, zone and, up to 1.20, region."
        )
        yield _finding(subject, "warning", "idle-rule", text, "Take it off the list.")
    if subject.service.routing.internal_local and subject.minor < LOCAL_SINCE:
        text = f"internalTrafficPolicy is not on by default before 1.22; this is 1.{subject.minor}."
        yield _finding(subject, "warning", "idle-rule", text, "Upgrade, or remove it.")


def _dropped(subject: Subject, episode: Episode) -> Finding | None:
    routed = episode.routed
    if not routed.traffic.dropped_nodes:
        return None
    if not routed.delivered and not routed.proxy.ready:
        # With no endpoints at all the cause is a Pending pod or an outage, and is reported as that.
        if episode.name or not routed.endpoints:
            return None
        endpoints = counted(len(routed.endpoints), "endpoint")
        text = f"Every call is dropped: it has {endpoints}, and none is ready."
        return _finding(subject, "error", DROPPED, text, "See why the pods are not Ready.")
    nodes = [node.name for node in routed.clients.dropped(routed.proxy) if node.ready]
    if not nodes:
        return None
    cause, fix = _why_dropped(routed)
    text = _opening(episode, f"calls from {listed(nodes)} are dropped: {cause}.")
    return _finding(subject, "warning" if episode.name else "error", DROPPED, text, fix)


def _why_dropped(routed: Routed) -> tuple[str, str]:
    if routed.policy.local:
        return (
            "the traffic policy is Local, and no endpoint is ready there",
            "Run it on every node, as a DaemonSet that tolerates their taints, or use "
            "trafficDistribution: PreferSameNode, which falls back to other nodes.",
        )
    cause = 'no endpoint matches any of its topologyKeys, and the list does not end with "*"'
    if HOSTNAME in routed.policy.topology_keys and any(
        node.labels.get(HOSTNAME) != name for name, node in routed.clients.nodes.items()
    ):
        cause += ". The hostname key compares a node's label with node names, and here they differ"
    return cause, 'End the list with "*", or move to its modern form, which `bayplan route` gives.'


def _hot(subject: Subject, episode: Episode) -> Finding | None:
    routed, traffic = episode.routed, episode.routed.traffic
    pod, ratio = traffic.hottest_pod, traffic.hottest_to_mean
    if pod is None or ratio is None or ratio <= HOT_ABOVE:
        return None
    by_zone = listed(
        f"{n} in {zone}" for zone, n in sorted(routed.by_zone(routed.proxy.ready).items())
    )
    who = "one pod" if episode.name else pod
    text = (
        f"{who} takes {routed.load[pod]:.0%} of the calls, {ratio:.1f} times the mean. Its "
        f"endpoints are {by_zone}, and {traffic.mode} does not even that out."
    )
    by_node = routed.policy.local or any(tier.key != ZONE for tier in routed.proxy.tiers)
    fix = f"Spread its pods over {'nodes' if by_node else 'zones'} as the clients are spread"
    fix += "." if routed.policy.auto else ", or use topology-mode: Auto, which lends endpoints out."
    return _finding(subject, "warning", HOT, _opening(episode, text) if episode.name else text, fix)
