"""The *traffic* question of `plan`: every Service, now and after updates and changes of scale."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from msgspec.structs import replace

from bayplan.model import assumptions as standing
from bayplan.model.findings import Finding
from bayplan.model.names import ZONE
from bayplan.model.replies.traffic import ServiceTraffic
from bayplan.model.wording import counted, listed
from bayplan.model.workloads import Service
from bayplan.questions.context import PlanContext, QuestionResult, status_of, with_notes_collapsed
from bayplan.questions.limits import Budget
from bayplan.questions.replies import fold_repeats
from bayplan.questions.traffic import hints, load_balancers
from bayplan.questions.traffic.findings import (
    HOT,
    HOT_ABOVE,
    Calls,
    findings_of,
    is_conclusive,
)
from bayplan.questions.traffic.scenarios import (
    RoutingScenario,
    ScenarioSimulator,
)
from bayplan.questions.traffic.service import ClusterIndex, PlannedService
from bayplan.simulation.rollouts import update_for
from bayplan.simulation.state.pods import AdmittedTemplate

REPLACED_PODS_IN_A_PLAN = 6_000
REPLACED_PODS_FOR_ONE_SERVICE = 600
NODES_THAT_DOUBLE_THE_COST = 500
RUNS = 5
_SCALED_PODS_FOR_ONE_REPLACED = 10
"""A change of scale places its pods in one batch, where an update takes them a few at a time."""
_API_SERVER = "service/default/kubernetes"


def ask(context: PlanContext) -> QuestionResult:
    services = [each for each in context.cluster.services if each.source.file]
    if not services:
        return QuestionResult("skipped", "no Services", [])
    if not context.state.nodes:
        nowhere = dict.fromkeys((each.id for each in services), "no nodes")
        return QuestionResult("unknown", "no nodes to call from", [], unchecked=nowhere)
    index = ClusterIndex(context)
    budget = Budget(REPLACED_PODS_IN_A_PLAN)
    figures: list[ServiceTraffic] = []
    findings: list[Finding] = []
    routed: list[PlannedService] = []
    unchecked: dict[str, str] = {}
    for service in _in_focus(context, services):
        planned = PlannedService(index, service)
        if statement := planned.statement():
            figures.append(ServiceTraffic(name=service.id, mode="none", statement=statement))
            unchecked |= _without_endpoints(planned)
            continue
        ways = [planned, *_from_its_load_balancer(planned, unchecked)]
        inside, *outside = calls = [_plan_calls(each, budget, unchecked) for each in ways]
        external = outside[0].now.traffic if outside else None
        figures.append(replace(inside.now.traffic, external=external))
        findings += findings_of(*calls)
        routed += ways
    hot = fold_repeats((each.fix, each) for each in findings if each.code == HOT)
    findings = [*with_notes_collapsed(each for each in findings if each.code != HOT), *hot]
    return QuestionResult(
        status_of(findings) if routed else "skipped",
        _summary(figures),
        findings,
        (standing.TRAFFIC, *caveats(routed)) if routed else (),
        traffic=tuple(figures),
        unchecked=unchecked,
    )


def caveats(all_planned: Sequence[PlannedService]) -> Iterator[str]:
    if not all_planned:
        return
    context, nodes = all_planned[0].context, all_planned[0].index.all_nodes.nodes
    yield from load_balancers.assumptions(all_planned)
    if legacy := _names(each for each in all_planned if each.policy.topology_keys):
        release = context.cluster.version if context.cluster.version_known else "1.21"
        yield f"topologyKeys is followed as on {release} with its alpha gate on: {legacy}."
    gone = (
        s for s in all_planned if s.service.routing.topology_keys and not s.policy.topology_keys
    )
    if names := _names(gone):
        version = context.cluster.version
        yield f"Kubernetes {version} has no topologyKeys, so it is ignored: {names}."
    if fresh := _names(each for each in all_planned if each.policy.auto and not each.from_slices):
        yield f"Hints are allocated afresh, where the controller may keep earlier ones: {fresh}."
    if sticky := _names(each for each in all_planned if each.service.sticky):
        yield f"Session affinity pins each client, so shares hold only over many clients: {sticky}."
    unlocated = (
        s for s in all_planned if s.from_slices and not all(e.zone or e.node for e in s.endpoints)
    )
    if names := _names(unlocated):
        yield f"Calls to endpoints with no node or zone do not count as crossing zones: {names}."
    if bare := [name for name, node in nodes.items() if not node.zone]:
        which = "The nodes lack" if len(bare) == len(nodes) else f"Some nodes ({listed(bare)}) lack"
        yield f"{which} the label {ZONE}, and their calls do not count as crossing zones."


def _in_focus(context: PlanContext, services: list[Service]) -> list[Service]:
    """Those in focus themselves, and those that select a workload that is."""
    if context.focus is None:
        return services
    templates = (c.admitted for c in context.simulator.controllers if context.is_in_focus(c.id))
    selecting = {
        service.id
        for admitted in templates
        if isinstance(admitted, AdmittedTemplate)
        for service in context.state.services.selecting(admitted)
    }
    return [each for each in services if each.id in selecting or context.is_in_focus(each.id)]


def _without_endpoints(planned: PlannedService) -> dict[str, str]:
    """Why it is unchecked, unless kube-proxy has nothing to decide for it."""
    service, hpa = planned.service, planned.autoscaler
    if service.headless or service.type == "ExternalName" or service.id == _API_SERVER:
        return {}
    if not service.selector:
        return {service.id: "no selector and no EndpointSlice"}
    is_off = planned.is_scaled_to_zero and not (hpa and hpa.is_active_at(0))
    return {} if is_off else {service.id: "no endpoints"}


def _from_its_load_balancer(
    planned: PlannedService, unchecked: dict[str, str]
) -> Iterator[PlannedService]:
    index, service = planned.index, planned.service
    if service.type == "LoadBalancer":
        outside = PlannedService(index, service, external=True)
        if not load_balancers.can_be_uneven(outside):
            return
        if all(each.node in index.all_nodes.nodes for each in outside.endpoints):
            yield outside
        else:
            unchecked[service.id] = "its load balancer has targets on unknown nodes"


def _plan_calls(planned: PlannedService, budget: Budget, unchecked: dict[str, str]) -> Calls:
    """Only some modes depend on where the pods are, and so on updates and changes of scale."""
    policy, owner = planned.policy, planned.main_owner
    clients = load_balancers.entry_nodes(
        planned, policy, planned.endpoints, planned.index.all_nodes
    )
    now = Calls(planned, planned.now(clients), ())
    depends = policy.local or policy.topology_keys or policy.distribution
    if not depends or owner is None or owner.workload.kind == "DaemonSet":
        return now
    if is_conclusive(planned, RoutingScenario("", now.now)):
        return now
    low, high = hints.autoscaled_range(planned) or (0, 0)
    scaled = min(high, planned.context.simulator.most_pods())
    cost = max(owner.wanted + scaled // _SCALED_PODS_FOR_ONE_REPLACED, 1)
    cost *= 1 + len(planned.context.state.nodes) // NODES_THAT_DOUBLE_THE_COST
    runs = min(RUNS, planned.context.runs, min(budget.left, REPLACED_PODS_FOR_ONE_SERVICE) // cost)
    if runs < 1:
        unchecked[planned.service.id] = "its update is over the budget; `bayplan route` does it"
        return now
    budget.spend(runs * cost)
    scenarios = ScenarioSimulator(planned, None, runs)
    later = list(scenarios.after_update())
    if update_for(owner) and not later:
        unchecked[planned.service.id] = "no update finishes"
    scales = scenarios.across_range(low, high)
    while not (later and is_conclusive(planned, later[-1])) and (scenario := next(scales, None)):
        later.append(scenario)
    return now._replace(later=later)


def _summary(figures: Sequence[ServiceTraffic]) -> str:
    routed = [each for each in figures if each.statement is None]
    if not routed:
        return "no Service has endpoints that kube-proxy routes to"
    dropping = sum(each.dropped_nodes > 0 for each in routed)
    services = counted(len(routed), "Service")
    parts = [f"calls are dropped for {dropping:,} of {services}"] if dropping else []
    shares = [each.cross_zone_share for each in routed if each.cross_zone_share is not None]
    parts.append(f"{fmean(shares):.0%} of calls cross zones" if shares else "zones are not known")
    ways = (way for each in routed for way in (each, each.external) if way)
    if (hottest := max(way.hottest_to_mean or 0 for way in ways)) > HOT_ABOVE:
        parts.append(f"the hottest pod takes {hottest:.1f} times the mean")
    return "; ".join(parts)


def _names(all_planned: Iterable[PlannedService]) -> str:
    return listed(dict.fromkeys(each.service.id for each in all_planned))
