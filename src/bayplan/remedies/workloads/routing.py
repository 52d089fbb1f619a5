"""A Service whose routing setting is gone, drops calls, or turns itself off."""

from collections.abc import Iterator
from typing import Any

from bayplan.inputs.documents import FieldPath
from bayplan.model.routing import ANY, TOPOLOGY_AWARE_HINTS, TOPOLOGY_MODE, Routing
from bayplan.model.workloads import Service
from bayplan.questions.traffic import modes
from bayplan.remedies.candidate import Candidate, Case
from bayplan.remedies.edits.edit import REMOVE, Edit
from bayplan.remedies.workloads.readings import only_reading
from bayplan.simulation.routing.endpoints import named_ports, shapes_of
from bayplan.simulation.routing.policy import LAST_WITH_TOPOLOGY_KEYS

_ANNOTATIONS = ("metadata", "annotations")


def _services(case: Case) -> list[Service]:
    return [each for each in case.cluster.services if each.id == case.finding.object]


def _edit(service: Service, path: FieldPath, value: Any) -> Edit:
    return Edit(service.source, path, value, service.id)


def _switched(case: Case, service: Service, routing: Routing) -> tuple[Edit, ...]:
    """The edits that leave it with these settings for calls from inside, and no others."""
    wanted: dict[FieldPath, Any] = {
        ("spec", "trafficDistribution"): routing.traffic_distribution,
        ("spec", "internalTrafficPolicy"): "Local" if routing.internal_local else None,
        (*_ANNOTATIONS, TOPOLOGY_MODE): routing.topology_mode,
        (*_ANNOTATIONS, TOPOLOGY_AWARE_HINTS): None,
        ("spec", "topologyKeys"): None,
    }
    written = {path: case.written(service.source, service.id, path) for path in wanted}
    sets = [
        _edit(service, p, value) for p, value in wanted.items() if value not in (None, written[p])
    ]
    gone = [
        p for p, value in wanted.items() if value is None and written[p] not in (None, "Cluster")
    ]
    annotations = case.written(service.source, service.id, _ANNOTATIONS) or {}
    if (
        annotations
        and not routing.topology_mode
        and all((*_ANNOTATIONS, a) in gone for a in annotations)
    ):
        gone = [_ANNOTATIONS, *(path for path in gone if path[0] == "spec")]
    return (*sets, *(_edit(service, path, REMOVE) for path in gone))


def modern_form(case: Case) -> Iterator[Candidate]:
    minor = case.cluster.version.minor
    for service in _services(case):
        keys = service.routing.topology_keys
        if keys and minor > LAST_WITH_TOPOLOGY_KEYS:
            mode = modes.nearest_mode(keys, minor)
            setting = "no setting" if mode is modes.DEFAULT else mode.setting
            price = " ".join(modes.differences(keys, mode)) or "None: it routes in the same way."
            edits = _switched(case, service, mode.routing)
            yield Candidate(f"{setting}, in place of topologyKeys", edits, price)
        elif keys and ANY not in keys:
            yield Candidate(
                'a last "*" in topologyKeys',
                (_edit(service, ("spec", "topologyKeys", len(keys)), ANY),),
                "A call with no endpoint near it goes to any other.",
            )


def other_mode(case: Case) -> Iterator[Candidate]:
    minor = case.cluster.version.minor
    by_zone = modes.SAME_ZONE if minor >= modes.SAME_ZONE.since else modes.CLOSE
    prices = {
        by_zone: "Nothing guards against overload: a zone's only pod takes all of its calls.",
        modes.SAME_NODE: "A call with no endpoint on its own node goes to another node.",
        modes.AUTO: "Some calls cross zones to even the load, and hints are off at some counts.",
    }
    for service in _services(case):
        routing = service.routing
        if routing.topology_keys:
            continue
        for mode in (modes.SAME_NODE,) if routing.internal_local else (by_zone, modes.AUTO):
            edits = _switched(case, service, mode.routing)
            if edits and minor >= mode.since:
                # Whoever wrote Local may depend on the call staying on its node.
                yield Candidate(mode.setting, edits, prices[mode], weakens=routing.internal_local)


def port_name(case: Case) -> Iterator[Candidate]:
    for service in _services(case):
        shapes = shapes_of(case.study.state, service)
        names = {name for shape in shapes for name, _ in named_ports(shape.template)}
        for index, port in enumerate(service.ports):
            if port.target_name and (meant := only_reading(port.target_name, names)):
                edit = _edit(service, ("spec", "ports", index, "targetPort"), meant)
                title = f"targetPort: {meant}, in place of {port.target_name}"
                yield Candidate(title, (edit,), "None.")
