"""Picks the cause: the check that stopped the closest nodes, admission, or a skipped cycle."""

import re
from collections.abc import Callable
from typing import Any

from bayplan.model.pods import PodTemplate
from bayplan.model.quantity import CPU, MEMORY, PODS
from bayplan.model.wording import listed
from bayplan.questions.pending.causes import devices, nodes, topology, volumes
from bayplan.questions.pending.causes.cause import Cause, agreeing, need_behind, states, these
from bayplan.simulation.admission.policies import Forbidden
from bayplan.simulation.arrays import ALL_ROWS, Mask
from bayplan.simulation.requests import pod_requests
from bayplan.simulation.scheduler.fit_error import FitError
from bayplan.simulation.scheduler.framework import Check
from bayplan.simulation.scheduler.plugins import node_affinity, node_unschedulable, volume_zone
from bayplan.simulation.scheduler.plugins.inter_pod_affinity import AffinityCheck, AntiAffinityCheck
from bayplan.simulation.scheduler.plugins.node_ports import HostPortCheck
from bayplan.simulation.scheduler.plugins.node_resources_fit import ResourceFitCheck
from bayplan.simulation.scheduler.plugins.node_volume_limits import AttachLimitCheck
from bayplan.simulation.scheduler.plugins.pod_topology_spread.filtering import (
    MaxSkewCheck,
    TopologyKeyCheck,
)
from bayplan.simulation.scheduler.plugins.taint_toleration import TaintCheck
from bayplan.simulation.scheduler.plugins.volume_binding import VolumeBindingCheck
from bayplan.simulation.scheduler.plugins.volume_restrictions import (
    ClaimConflictCheck,
    DiskConflictCheck,
)
from bayplan.simulation.scheduler.scheduler import Bypass

CauseWriter = Callable[[FitError, Any, Mask], Cause]
"""Takes the failure, the check, and the nodes that the check stopped."""
# A check with a class of its own is found by that, and any other by its reason.
WRITERS: dict[type[Check] | str, CauseWriter] = {
    node_unschedulable.REASON: nodes.cordoned,
    TaintCheck: nodes.tainted,
    node_affinity.NOT_NAMED: nodes.not_selected,
    node_affinity.ENFORCED: nodes.outside_profile,
    node_affinity.MISMATCH: nodes.not_selected,
    HostPortCheck: nodes.ports_taken,
    ResourceFitCheck: nodes.no_room,
    DiskConflictCheck: volumes.disk_in_use,
    ClaimConflictCheck: volumes.claim_in_use,
    AttachLimitCheck: volumes.too_many,
    VolumeBindingCheck: volumes.out_of_reach,
    volume_zone.REASON: volumes.in_other_zone,
    TopologyKeyCheck: topology.missing_label,
    MaxSkewCheck: topology.too_skewed,
    AffinityCheck: topology.no_companion,
    AntiAffinityCheck: topology.domain_taken,
}
_KINDS = {
    "LimitRanger": "LimitRange",
    "Priority": "PriorityClass",
    "RuntimeClass": "RuntimeClass",
    "ResourceQuota": "ResourceQuota",
}
_PROXY_ANNOTATIONS = {
    "istio-proxy": "sidecar.istio.io/proxyCPU, proxyCPULimit, proxyMemory and proxyMemoryLimit",
    "linkerd-proxy": "config.linkerd.io/proxy-cpu-* and proxy-memory-*",
}


def cause_of(failure: FitError, among: Mask | None = None) -> Cause:
    """`among` narrows it to some of the nodes, all of which must have failed."""
    if failure.cycle.refusal:
        return volumes.refused(failure, failure.cycle.refusal)
    if not failure.filtered.blocked:
        return Cause("The cluster has no nodes.")
    among = failure.cycle.incoming.nodes.exists if among is None else among
    cause = devices.with_unadvertised(_cause_among(failure, among), failure, among)
    return volumes.with_binding_mode(cause, failure)


def cause_of_forbidden(forbidden: Forbidden, template: PodTemplate | None = None) -> Cause:
    """The template tells apart policies of one name in several namespaces."""
    kind, policy = _KINDS[forbidden.plugin], forbidden.policy
    if policy is None:
        fix = f"Create the {kind}, or add it to the input if the cluster has it."
        missing = f"the {kind} {forbidden.missing}, which is not in the input."
        return Cause(f"It names {missing}", fix, common=f"They name {missing}")
    where = f"In namespace {template.namespace}, " if template else ""
    proxy = _about_the_proxy(template) if template else ""
    if forbidden.message.startswith("exceeded quota"):
        capped = listed(re.findall(r"([^ ,]+)=", forbidden.message.partition("limited:")[2]))
        text, common = (
            f"{kind} {policy} has no room left for {capped}.",
            f"{kind} {policy} is used up.",
        )
        return Cause(text + proxy, "Raise the quota, or ask for less.", common=where + common)
    if kind == "ResourceQuota":
        text = f"{kind} {policy} needs every container to state the resources that it caps."
        fix = "State those requests and limits, or add a LimitRange with defaults."
        return Cause(text + proxy, fix, common=where + text)
    if kind == "LimitRange":
        text = f"Its requests and limits, with the defaults of {kind} {policy}, are out of bounds."
        common = f"{where}{kind} {policy} refuses their requests or limits."
        return Cause(
            text + proxy, f"State requests and limits that {kind} {policy} allows.", common=common
        )
    return Cause(f"Its spec contradicts its {kind}.", f"Leave those fields to the {kind}.")


def cause_of_bypass(bypass: Bypass, template: PodTemplate) -> Cause:
    match bypass.cause:
        case "gated":
            gates = listed(template.scheduling_gates)
            return Cause(f"It waits for its scheduling gate {gates} to be removed.")
        case "other-scheduler":
            return Cause(
                f"It is for the scheduler {template.scheduler_name}, which is not modelled.",
                "If that is a profile of kube-scheduler, add its KubeSchedulerConfiguration.",
            )
        case "resource-claims":
            claims = listed(template.resource_claims)
            return Cause(f"It has the dynamic resource claim {claims}, and these are not modelled.")
    return Cause(
        f"It skips the scheduler: {bypass.message}.", "Use a nodeSelector in place of nodeName."
    )


def with_origin(cause: Cause, written: PodTemplate, admitted: PodTemplate) -> Cause:
    """Says where a request comes from when the manifest does not state it."""
    origin = cause.resource not in (None, PODS) and _origin(cause.resource or "", written, admitted)
    # Linkerd's proxy requests nothing by default, and so is not to blame.
    containers = (*admitted.init_containers, *admitted.containers)
    requests = {name for c in containers if c.name in _PROXY_ANNOTATIONS for name in c.requests}
    proxy = _about_the_proxy(written) if cause.resource in requests & {CPU, MEMORY} else ""
    return cause._replace(text=cause.text + (f" {origin}" if origin else "") + proxy)


def _about_the_proxy(template: PodTemplate) -> str:
    """A mesh's proxy is not in the manifest, where the reader will look for the figures."""
    for each in (*template.init_containers, *template.containers):
        if each.name in _PROXY_ANNOTATIONS and template.containers != (each,):
            annotations = _PROXY_ANNOTATIONS[each.name]
            return (
                f" Its pods have the sidecar {each.name}, which the annotations {annotations} size."
            )
    return ""


def _check_to_blame(failure: FitError, among: Mask) -> tuple[Check, Mask]:
    """With the nodes that it stops. The scheduler names only the first check that a node fails,
    which would blame room or a spread rule where a port or anti-affinity closes every node.
    """
    eligible = among & failure.cycle.eligible()
    for check in failure.cycle.checks if eligible.any() else ():
        is_exclusive = isinstance(check, AntiAffinityCheck | HostPortCheck)
        if is_exclusive and check.failing(ALL_ROWS)[eligible].all():
            return check, eligible
    last = next(each for each in reversed(failure.filtered.blocked) if (each.nodes & among).any())
    return last.check, last.nodes & among


def _cause_among(failure: FitError, among: Mask) -> Cause:
    check, closest = _check_to_blame(failure, among)
    need = need_behind(failure, check, closest)
    # A daemon's one node is not a choice, so nothing is said of the others.
    if (
        need
        and failure.cycle.incoming.pod.only_node is None
        and (suited := need.met_by & among).any()
    ):
        cause = _cause_among(failure, suited)
        only = f"Only {these(failure, suited)} {agreeing(suited, need.singular, need.plural)}."
        return cause._replace(text=f"{only} {cause.text}", rule=cause.rule or need.rule)
    cause = (WRITERS.get(type(check)) or WRITERS[check.reason])(failure, check, closest)
    rest = among & ~closest if cause.covers is None else among & ~closest & ~cause.covers
    others = [f"{n:,} {'is' if n == 1 else 'are'} {state}" for n, state in states(failure, rest)]
    if not others:
        return cause
    return cause._replace(text=f"{cause.text} Of the other nodes, {listed(others)}.")


def _origin(resource: str, written: PodTemplate, admitted: PodTemplate) -> str | None:
    if pod_requests(written).get(resource) == pod_requests(admitted).get(resource):
        return None
    given = {each.name: each for each in (*admitted.containers, *admitted.init_containers)}
    for container in (*written.containers, *written.init_containers):
        filled = given.get(container.name)
        if resource in container.requests or filled is None or resource not in filled.requests:
            continue
        if resource not in container.limits:
            return f"Container {container.name} gets its {resource} request from a LimitRange."
        # Devices are only ever written as limits, so there is nothing to point out.
        if "/" not in resource:
            return f"Container {container.name} states no {resource} request, so its limit counts."
    if resource in admitted.overhead:
        return f"That includes the overhead of RuntimeClass {admitted.runtime_class}."
    return None
