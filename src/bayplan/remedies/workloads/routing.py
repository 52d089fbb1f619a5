"""Remedies for a Service whose routing setting was removed, drops calls or has no effect."""

from collections.abc import Iterator
from typing import Any

from bayplan.documents import FieldPath
from bayplan.model.routing import (
    ANY,
    AWS_LOAD_BALANCER,
    CROSS_ZONE,
    TOPOLOGY_AWARE_HINTS,
    TOPOLOGY_MODE,
    Routing,
)
from bayplan.model.workloads import SCALABLE, HorizontalPodAutoscaler, Service, Workload
from bayplan.questions.traffic import hints, modes
from bayplan.questions.traffic.service import ClusterIndex, PlannedService
from bayplan.remedies.candidate import Candidate, FixTarget
from bayplan.remedies.edits.edit import REMOVE, Edit, edit_of
from bayplan.remedies.workloads.spelling import correct_word
from bayplan.simulation.routing.endpoint_slices import named_ports, templates_of
from bayplan.simulation.routing.policy import LAST_WITH_TOPOLOGY_KEYS, policy_of

_ANNOTATIONS = ("metadata", "annotations")
_OVERLOAD_COST = "Nothing guards against overload: a zone's only pod takes all of its calls."


def modern_form(target: FixTarget) -> Iterator[Candidate]:
    """Replaces topologyKeys, or adds a fallback to them where the release still has them."""
    minor = target.cluster.version.minor
    for service in _services(target):
        keys = service.routing.topology_keys
        if keys and minor > LAST_WITH_TOPOLOGY_KEYS:
            yield from _in_place_of_keys(target, service)
        elif keys and ANY not in keys:
            yield Candidate(
                'a last "*" in topologyKeys',
                (edit_of(service, ("spec", "topologyKeys", len(keys)), ANY),),
                "A call with no endpoint near it goes to any other.",
            )


def other_mode(target: FixTarget) -> Iterator[Candidate]:
    minor = target.cluster.version.minor
    by_zone, auto = modes.by_zone_for(minor), modes.auto_for(minor)
    for service in _services(target):
        routing = service.routing
        if routing.topology_keys:
            continue
        if routing.internal_local:
            choices = {modes.SAME_NODE: "A call with no endpoint on its node goes to another node."}
        elif target.finding.code == "traffic-dropped":
            continue
        else:
            # Where the annotation hides a trafficDistribution, that is the one that is wanted.
            written = modes.DISTRIBUTIONS.get(routing.traffic_distribution or "", by_zone)
            choices = {
                written if minor >= written.since else by_zone: _OVERLOAD_COST,
                auto: "Some calls cross zones to even the load, and hints are off at some counts.",
            }
        for mode, cost in choices.items():
            edits = _routing_edits(target, service, mode.routing)
            if edits and minor >= mode.since:
                # Whoever wrote Local may depend on the call staying on its node.
                weakens = routing.internal_local
                yield Candidate(
                    mode.setting, edits, cost + _version_note(target, mode), weakens=weakens
                )


def balance_across_zones(target: FixTarget) -> Iterator[Candidate]:
    path = (*_ANNOTATIONS, f"{AWS_LOAD_BALANCER}attributes")
    for service in _services(target):
        if service.nlb and not service.nlb.cross_zone:
            written = str(target.value_at(service.source, service.id, path) or "").split(",")
            kept = (each for each in written if each and CROSS_ZONE not in each)
            yield Candidate(
                f"{CROSS_ZONE}=true for its NLB",
                (edit_of(service, path, ",".join((*kept, f"{CROSS_ZONE}=true"))),),
                "AWS charges for the calls that then cross zones. The AWS Load Balancer "
                "Controller or EKS Auto Mode must manage the NLB.",
            )


def enough_replicas(target: FixTarget) -> Iterator[Candidate]:
    """For `topology-mode: Auto`: the next count that gets hints, or a range that always does."""
    for service in _services(target):
        subject = PlannedService(ClusterIndex(target.context), service)
        owner, hpa = subject.main_owner, subject.autoscaler
        if not subject.policy.auto or owner is None or owner.workload.kind not in SCALABLE:
            continue
        now = subject.now(subject.index.all_nodes)
        scaled: HorizontalPodAutoscaler | Workload
        if hpa:
            scaled, field, count = hpa, hpa.min_field, hints.floor_with_hints(subject, now)
        else:
            counts = hints.nearest_counts_with_hints(subject, now)
            scaled, field, count = owner.workload, "replicas", max(counts, default=0)
        if count and count > (hpa.min_replicas if hpa else owner.wanted):
            yield Candidate(
                f"{field}: {count} for {scaled.id}",
                (edit_of(scaled, ("spec", field), count),),
                f"{count:,} pods run all the time.",
                optional=True,
            )


def port_name(target: FixTarget) -> Iterator[Candidate]:
    for service in _services(target):
        templates = templates_of(target.context.state, service)
        names = {name for admitted in templates for name, _ in named_ports(admitted.template)}
        for index, port in enumerate(service.ports):
            if port.target_name and (corrected := correct_word(port.target_name, names)):
                edit = edit_of(service, ("spec", "ports", index, "targetPort"), corrected)
                title = f"targetPort: {corrected}, in place of {port.target_name}"
                yield Candidate(title, (edit,), "None.")


def _services(target: FixTarget) -> list[Service]:
    return [each for each in target.cluster.services if each.id == target.finding.object]


def _routing_edits(target: FixTarget, service: Service, routing: Routing) -> tuple[Edit, ...]:
    """The edits that give the Service these settings for internal traffic, and no others."""
    wanted: dict[FieldPath, Any] = {
        ("spec", "trafficDistribution"): routing.traffic_distribution,
        ("spec", "internalTrafficPolicy"): "Local" if routing.internal_local else None,
        (*_ANNOTATIONS, TOPOLOGY_MODE): routing.topology_mode,
        (*_ANNOTATIONS, TOPOLOGY_AWARE_HINTS): routing.topology_aware_hints,
        ("spec", "topologyKeys"): None,
    }
    written = {path: target.value_at(service.source, service.id, path) for path in wanted}
    sets = [
        edit_of(service, p, value) for p, value in wanted.items() if value not in (None, written[p])
    ]
    gone = [
        p for p, value in wanted.items() if value is None and written[p] not in (None, "Cluster")
    ]
    annotations = target.value_at(service.source, service.id, _ANNOTATIONS) or {}
    if (
        annotations
        and not (routing.topology_mode or routing.topology_aware_hints)
        and all((*_ANNOTATIONS, a) in gone for a in annotations)
    ):
        gone = [_ANNOTATIONS, *(path for path in gone if path[0] == "spec")]
    return (*sets, *(edit_of(service, path, REMOVE) for path in gone))


def _in_place_of_keys(target: FixTarget, service: Service) -> Iterator[Candidate]:
    keys, minor = service.routing.topology_keys, target.cluster.version.minor
    mode, policy = modes.nearest_mode(keys, minor), policy_of(service.routing, minor)
    if policy.local or policy.asks_for_hints or minor < mode.since:
        cost = f"None: 1.{minor} ignores the keys already."
        if minor < mode.since:
            cost += " It has nothing that prefers a zone."
        yield Candidate(
            "no topologyKeys", (edit_of(service, ("spec", "topologyKeys"), REMOVE),), cost
        )
        return
    # Local drops calls as the keys did, which a cluster that has long ignored them does not.
    falling_back = modes.nearest_mode((*keys, ANY), minor)
    for each in dict.fromkeys(m for m in (mode, falling_back) if minor >= m.since):
        setting = "no setting" if each is modes.DEFAULT else each.setting
        cost = " ".join(modes.differences(keys, each)) or "It routes as the keys did."
        yield Candidate(
            f"{setting}, in place of topologyKeys",
            _routing_edits(target, service, each.routing),
            cost + _version_note(target, each),
            weakens=each is not mode and not target.cluster.version_known,
        )


def _version_note(target: FixTarget, mode: modes.Mode) -> str:
    is_certain = target.cluster.version_known or not mode.since
    return "" if is_certain else f" It needs Kubernetes 1.{mode.since} or later."
