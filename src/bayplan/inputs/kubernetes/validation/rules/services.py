"""Services."""

import ipaddress
import re

from bayplan.documents import dig, dig_list
from bayplan.inputs.kubernetes.validation import syntax
from bayplan.inputs.kubernetes.validation.field_errors import (
    ApiFieldError,
    ApiFieldErrors,
    StructFields,
    Validator,
    duplicate,
    forbidden,
    invalid,
    required,
    under,
    unsupported,
)
from bayplan.inputs.kubernetes.validation.rules.basic import (
    all_of,
    between,
    dns_label,
    each,
    in_versions,
    matches_syntax,
    needs,
    not_blank,
    one_of,
    port_number,
    port_number_or_name,
    protocol,
    subdomain,
    unique,
    unless_zero,
)
from bayplan.inputs.kubernetes.validation.rules.metadata import labels, named
from bayplan.model.routing import ANY, TOPOLOGY_AWARE_HINTS, TOPOLOGY_MODE

_MOST_TOPOLOGY_KEYS = 16
_TYPES = ("ClusterIP", "ExternalName", "LoadBalancer", "NodePort")
_DISTRIBUTIONS = ("PreferClose", "PreferSameZone", "PreferSameNode")
_LOAD_BALANCER_FIELDS = (
    "loadBalancerSourceRanges",
    "loadBalancerClass",
    "allocateLoadBalancerNodePorts",
)


def ip_address(text: str) -> ApiFieldErrors:
    try:
        # The server still takes leading zeros, which Python does not.
        ipaddress.ip_address(re.sub(r"(?<![^.])0+(?=[0-9]+(\.|$))", "", text))
    except ValueError:
        yield invalid((), text, "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)")


def _is_headless(spec: StructFields) -> bool:
    return "None" in (spec.get("clusterIP"), *spec.get("clusterIPs", ()))


def _ports(spec: StructFields) -> ApiFieldErrors:
    ports = spec.get("ports", ())
    if not ports and not _is_headless(spec) and spec.get("type") != "ExternalName":
        yield required(("ports",), fix="Add a port.")
    seen = set()
    for index, port in enumerate(ports):
        if len(ports) > 1 and not port.get("name"):
            yield required(("ports", index, "name"), fix="With several ports, name each.")
        if port.get("nodePort") and (spec.get("type") or "ClusterIP") == "ClusterIP":
            why = "may not be used when `type` is 'ClusterIP'"
            yield forbidden(("ports", index, "nodePort"), why, "Remove it, or set type: NodePort.")
        for name in ("port", "nodePort"):
            use = (name, port.get(name), port.get("protocol") or "TCP")
            if port.get(name) and use in seen:
                yield duplicate(("ports", index, name), port[name])
            seen.add(use)


def _type(spec: StructFields) -> ApiFieldErrors:
    kind = spec.get("type") or "ClusterIP"
    if kind not in _TYPES:
        yield unsupported(("type",), kind, _TYPES)
        return
    if kind == "ExternalName":
        yield from _external_name(spec)
    elif kind != "ClusterIP" and _is_headless(spec):
        yield invalid(("clusterIP",), "None", f"may not be set to 'None' for {kind} services")
    elif (address := spec.get("clusterIP")) and address != "None":
        yield from under(("clusterIP",), ip_address(address))
    if kind != "LoadBalancer":
        for name in _LOAD_BALANCER_FIELDS:
            if spec.get(name, []) != []:
                yield forbidden((name,), "may only be used when `type` is 'LoadBalancer'")
    policy = spec.get("externalTrafficPolicy")
    if policy and kind in ("ClusterIP", "ExternalName") and not spec.get("externalIPs"):
        why = "may only be set for externally-accessible services"
        fix = "Remove it. For calls from inside the cluster there is internalTrafficPolicy."
        yield invalid(("externalTrafficPolicy",), policy, why, fix)


def _external_name(spec: StructFields) -> ApiFieldErrors:
    if spec.get("clusterIP"):
        yield forbidden(("clusterIP",), "may not be set for ExternalName services", "Remove it.")
    if name := spec.get("externalName", "").removesuffix("."):
        yield from under(("externalName",), subdomain(name))
    else:
        yield required(("externalName",), fix="Give the host name that it stands for.")


def _affinity_timeout(spec: StructFields) -> ApiFieldErrors:
    config = spec.get("sessionAffinityConfig", {}).get("clientIP", {})
    if spec.get("sessionAffinity") == "ClientIP" and "timeoutSeconds" in config:
        path = ("sessionAffinityConfig", "clientIP", "timeoutSeconds")
        yield from under(path, between(1, 86400)(config["timeoutSeconds"]))


def _traffic_distribution(value: str) -> ApiFieldErrors:
    """Before 1.31 the server drops the field unread."""
    if value != "PreferClose":
        yield unsupported((), value, _DISTRIBUTIONS[:1]).between(31, 33)
    if value not in _DISTRIBUTIONS:
        yield unsupported((), value, _DISTRIBUTIONS).between(since=34)


def _annotations_agree(service: StructFields) -> ApiFieldErrors:
    annotations = service.get("metadata", {}).get("annotations", {})
    mode = annotations.get(TOPOLOGY_MODE)
    if mode is not None and mode != annotations.get(TOPOLOGY_AWARE_HINTS, mode):
        why = f"must match annotations[{TOPOLOGY_AWARE_HINTS}] when both are specified"
        path = ("metadata", "annotations", TOPOLOGY_MODE)
        yield invalid(path, mode, why, f"Remove {TOPOLOGY_AWARE_HINTS}.").between(since=27)


def topology_key_errors(spec: object) -> ApiFieldErrors:
    """Apart from the other rules, since today's table of fields no longer has this one."""
    keys, path = dig_list(spec, "topologyKeys"), ("spec", "topologyKeys")
    if keys and dig(spec, "externalTrafficPolicy") == "Local":
        why = "may not be specified when `externalTrafficPolicy=Local`"
        yield forbidden(path, why, "Remove one of the two.")
    if len(keys) > _MOST_TOPOLOGY_KEYS:
        yield ApiFieldError(
            path, f"Too many: {len(keys)}: must have at most {_MOST_TOPOLOGY_KEYS} items"
        )
    for index, key in enumerate(keys):
        if key in keys[:index]:
            yield duplicate((*path, index), key)
        elif key == ANY and index < len(keys) - 1:
            yield invalid((*path, index), key, '"*" must be the last value specified')
        elif key != ANY and (problem := syntax.label_key_problem(str(key))):
            yield invalid((*path, index), key, problem)


# RelaxedServiceNameValidation, which allows a leading digit, is on from 1.36.
_name = all_of(in_versions(matches_syntax(syntax.service_name_problem), until=35), dns_label)
_traffic_policy = one_of("Cluster", "Local")

SERVICE_RULES: dict[str, Validator] = {
    "Service": all_of(named(_name), needs("spec"), _annotations_agree),
    "ServiceSpec": all_of(_type, _ports, _affinity_timeout, not_blank("internalTrafficPolicy")),
    "ServiceSpec.selector": labels,
    "ServiceSpec.ports": unique("name"),
    "ServiceSpec.sessionAffinity": one_of("ClientIP", "None"),
    "ServiceSpec.externalIPs": each(ip_address),
    "ServiceSpec.externalTrafficPolicy": _traffic_policy,
    "ServiceSpec.internalTrafficPolicy": _traffic_policy,
    "ServiceSpec.trafficDistribution": _traffic_distribution,
    "ServiceSpec.ipFamilies": each(one_of("IPv4", "IPv6")),
    "ServiceSpec.ipFamilyPolicy": one_of("SingleStack", "PreferDualStack", "RequireDualStack"),
    "ServicePort": all_of(needs("port"), not_blank("appProtocol")),
    "ServicePort.name": dns_label,
    "ServicePort.port": port_number,
    "ServicePort.targetPort": unless_zero(port_number_or_name),
    "ServicePort.protocol": protocol,
    "ServicePort.appProtocol": matches_syntax(syntax.label_key_problem),
}
