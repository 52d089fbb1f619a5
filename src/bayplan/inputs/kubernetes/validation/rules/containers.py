"""Containers: names, images, ports, mounts, probes, privileges, environment and resources."""

import re
from functools import lru_cache

from bayplan.documents.diagnostics import suggestion
from bayplan.inputs.kubernetes.validation import syntax
from bayplan.inputs.kubernetes.validation.field_errors import (
    ApiFieldError,
    ApiFieldErrors,
    StructFields,
    Validator,
    forbidden,
    invalid,
    required,
    under,
    unsupported,
)
from bayplan.inputs.kubernetes.validation.rules.basic import (
    all_of,
    at,
    dns_label,
    each,
    exactly_one,
    in_versions,
    label_key,
    needs,
    non_negative,
    not_blank,
    one_of,
    port_name,
    port_number,
    port_number_or_name,
    positive,
    protocol,
    relative_path,
    subdomain,
    unique,
    unless_zero,
)
from bayplan.model.quantity import (
    CPU,
    EPHEMERAL_STORAGE,
    HUGEPAGES_PREFIX,
    MEMORY,
    PODS,
    format_millis,
    is_extended,
    parse_millis,
)

_ONLY_WHILE_RUNNING = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle")
_is_header_name = re.compile("[-A-Za-z0-9]+").fullmatch

_is_printable = re.compile("[ -<>-~]+").fullmatch
_is_traditional = re.compile("[-._a-zA-Z][-._a-zA-Z0-9]*").fullmatch
_is_key = re.compile("[-._a-zA-Z0-9]{1,253}").fullmatch
_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")

_VARIABLE_SOURCES = ("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef")
_one_variable_source = exactly_one("source", _VARIABLE_SOURCES)
_IDENTITY = ("metadata.name", "metadata.namespace", "metadata.uid")
_VARIABLE_FIELDS = (
    *_IDENTITY,
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
)
_RESOURCES = tuple(
    f"{side}.{name}"
    for side in ("limits", "requests")
    for name in ("cpu", "memory", "ephemeral-storage")
)

_STANDARD = (CPU, MEMORY, EPHEMERAL_STORAGE)
OBJECT_COUNTS = (
    PODS,
    "configmaps",
    "persistentvolumeclaims",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
)


def _image(image: str) -> ApiFieldErrors:
    if image != image.strip():
        why = "must not have leading or trailing whitespace"
        yield invalid((), image, why, "Remove the space or line break.").in_pods()


def _app_containers(containers: list[StructFields]) -> ApiFieldErrors:
    for index, container in enumerate(containers):
        if "restartPolicy" in container:
            why = "may not be set for non-init containers"
            fix = "Move it to the pod's spec or, for a sidecar, move this to initContainers."
            yield forbidden((index, "restartPolicy"), why, fix).between(29, 33)


def _init_container(container: StructFields) -> ApiFieldErrors:
    policy = container.get("restartPolicy")
    if policy and policy != "Always":
        # 1.34 lets any value through, though only Always makes a sidecar.
        yield unsupported(("restartPolicy",), policy, ["Always"]).between(29, 33)
    if policy != "Always":
        for name in _ONLY_WHILE_RUNNING:
            # A feature gate decides whether stopSignal is read.
            if container.get(name, {}).keys() - {"stopSignal"}:
                why = "may not be set for init containers without restartPolicy=Always"
                yield forbidden((name,), why, "Remove it, or set restartPolicy: Always.")


def _mount_propagation(container: StructFields) -> ApiFieldErrors:
    if not container.get("securityContext", {}).get("privileged"):
        for index, mount in enumerate(container.get("volumeMounts", ())):
            if mount.get("mountPropagation") == "Bidirectional":
                why = "Bidirectional mount propagation is available only to privileged containers"
                yield forbidden(("volumeMounts", index, "mountPropagation"), why)


def _sub_paths(mount: StructFields) -> ApiFieldErrors:
    if mount.get("subPath") and mount.get("subPathExpr"):
        why = "subPathExpr and subPath are mutually exclusive"
        yield invalid(("subPathExpr",), mount["subPathExpr"], why)


def _succeeds_once(probe: StructFields) -> ApiFieldErrors:
    if probe.get("successThreshold", 1) > 1:
        yield invalid(("successThreshold",), probe["successThreshold"], "must be 1", "Remove it.")


def _readiness_probe(probe: StructFields) -> ApiFieldErrors:
    if "terminationGracePeriodSeconds" in probe:
        why = "must not be set for readinessProbes"
        yield forbidden(("terminationGracePeriodSeconds",), why, "Remove it.").between(since=25)


def _sleep(action: StructFields) -> ApiFieldErrors:
    """Before 1.30 its gate is off, so the server drops it and finds no handler."""
    yield required((), "must specify a handler type", "sleep needs Kubernetes 1.30.").between(
        until=29
    )
    if not action.get("seconds"):
        yield invalid(("seconds",), 0, "must be greater than 0").between(30, 32)


def _header_name(name: str) -> ApiFieldErrors:
    if not _is_header_name(name):
        yield invalid(
            (), name, "a valid HTTP header must consist of alphanumeric characters or '-'"
        )


def _privileges(context: StructFields) -> ApiFieldErrors:
    if context.get("allowPrivilegeEscalation") is not False:
        return
    why = "cannot set `allowPrivilegeEscalation` to false and"
    if context.get("privileged"):
        yield forbidden(("privileged",), f"{why} `privileged` to true")
    if "CAP_SYS_ADMIN" in context.get("capabilities", {}).get("add", ()):
        yield forbidden(("capabilities", "add"), f"{why} `capabilities.Add` CAP_SYS_ADMIN")


CONTAINER_RULES: dict[str, Validator] = {
    "PodSpec.containers": _app_containers,
    "PodSpec.initContainers": each(_init_container),
    "Container": all_of(needs("name", "image"), _mount_propagation),
    "Container.name": dns_label,
    "Container.image": _image,
    "Container.imagePullPolicy": one_of("Always", "IfNotPresent", "Never"),
    "Container.terminationMessagePolicy": one_of("File", "FallbackToLogsOnError"),
    "Container.ports": unique("name"),
    "Container.volumeMounts": unique("mountPath"),
    "Container.livenessProbe": _succeeds_once,
    "Container.startupProbe": _succeeds_once,
    "Container.readinessProbe": _readiness_probe,
    "ContainerPort": needs("containerPort"),
    "ContainerPort.name": port_name,
    "ContainerPort.containerPort": port_number,
    "ContainerPort.hostPort": unless_zero(port_number),
    "ContainerPort.protocol": protocol,
    "VolumeMount": all_of(needs("name", "mountPath"), not_blank("mountPropagation"), _sub_paths),
    "VolumeMount.subPath": relative_path,
    "VolumeMount.subPathExpr": relative_path,
    "VolumeMount.mountPropagation": one_of("Bidirectional", "HostToContainer", "None"),
    "VolumeDevice": needs("name", "devicePath"),
    "Probe": exactly_one("handler type", ("exec", "httpGet", "tcpSocket", "grpc")),
    "Probe.initialDelaySeconds": non_negative,
    "Probe.timeoutSeconds": non_negative,
    "Probe.periodSeconds": non_negative,
    "Probe.successThreshold": non_negative,
    "Probe.failureThreshold": non_negative,
    "Probe.terminationGracePeriodSeconds": positive,
    "LifecycleHandler": exactly_one("handler type", ("exec", "httpGet", "tcpSocket", "sleep")),
    "ExecAction": needs("command"),
    "HTTPGetAction": needs("port"),
    "HTTPGetAction.port": port_number_or_name,
    "HTTPGetAction.scheme": one_of("HTTP", "HTTPS"),
    "HTTPHeader": needs("name"),
    "HTTPHeader.name": _header_name,
    "TCPSocketAction": needs("port"),
    "TCPSocketAction.port": port_number_or_name,
    "GRPCAction": needs("port"),
    "GRPCAction.port": port_number,
    "SleepAction": _sleep,
    "SleepAction.seconds": non_negative,
    "SecurityContext.procMount": in_versions(one_of("Default", "Unmasked"), since=33),
    "SecurityContext": _privileges,
}


def _variable_name(name: str) -> ApiFieldErrors:
    if _is_traditional(name):
        return
    why = "a valid environment variable name must consist"
    if not _is_printable(name):
        fix = "Put what follows the = under `value`." if "=" in name else None
        yield invalid((), name, f"{why} only of printable ASCII characters other than '='", fix)
    else:
        why += " of alphabetic characters, digits, '_', '-', or '.', and not start with a digit"
        yield invalid((), name, why).between(until=31)


def _variable(variable: StructFields) -> ApiFieldErrors:
    if "valueFrom" in variable and variable.get("value"):
        why = "may not be specified when `value` is not empty"
        yield forbidden(("valueFrom",), why, "Keep either value or valueFrom.")


def _source(source: StructFields) -> ApiFieldErrors:
    for error in _one_variable_source(source):
        if "fileKeyRef" in source:
            # While its gate is off the server drops the field, and finds no source.
            error = error._replace(fix="fileKeyRef needs Kubernetes 1.35.").between(until=34)
        yield error


def _field_path(*supported: str) -> Validator:
    def rule(path: str) -> ApiFieldErrors:
        if found := _SUBSCRIPT.fullmatch(path):
            yield from label_key(found[2] if found[1] == "labels" else found[2].lower())
        elif path not in supported and path != "spec.host":  # An old name of spec.nodeName.
            yield unsupported((), path, supported)

    return at("fieldPath", rule)


def _resource(name: str) -> ApiFieldErrors:
    if name not in _RESOURCES and not name.startswith(("limits.hugepages-", "requests.hugepages-")):
        yield unsupported((), name, _RESOURCES)


def _key(key: str) -> ApiFieldErrors:
    if not _is_key(key) or key == "." or key.startswith(".."):
        why = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'"
        yield invalid((), key, why)


def _source_name(name: str) -> ApiFieldErrors:
    # The server checks this one as a prefix, which may end in a dash.
    if subdomain(re.sub(".-$", "a", name)):
        yield from subdomain(name)


ENV_RULES: dict[str, Validator] = {
    "EnvVar": all_of(needs("name"), _variable),
    "EnvVar.name": _variable_name,
    "EnvVarSource": _source,
    "EnvVarSource.fieldRef": _field_path(*_VARIABLE_FIELDS),
    "DownwardAPIVolumeFile.fieldRef": _field_path(
        *_IDENTITY, "metadata.labels", "metadata.annotations"
    ),
    "ObjectFieldSelector": needs("fieldPath"),
    "ObjectFieldSelector.apiVersion": one_of("v1"),
    "ResourceFieldSelector": needs("resource"),
    "ResourceFieldSelector.resource": _resource,
    "ConfigMapKeySelector": needs("name", "key"),
    "ConfigMapKeySelector.name": subdomain,
    "ConfigMapKeySelector.key": _key,
    "SecretKeySelector": needs("name", "key"),
    "SecretKeySelector.name": subdomain,
    "SecretKeySelector.key": _key,
    "EnvFromSource": exactly_one("source", ("configMapRef", "secretRef")),
    "EnvFromSource.prefix": _variable_name,
    "ConfigMapEnvSource": all_of(needs("name"), at("name", _source_name)),
    "SecretEnvSource": all_of(needs("name"), at("name", _source_name)),
}


@lru_cache(maxsize=1024)
def container_resource_name(name: str) -> ApiFieldError | None:
    if problem := syntax.label_key_problem(name):
        return invalid((name,), name, problem)
    if "/" not in name and name not in _STANDARD and not name.startswith(HUGEPAGES_PREFIX):
        fix = suggestion(name, _STANDARD) or f"Add its domain, as in example.com/{name}."
        return invalid((name,), name, "must be a standard resource for containers", fix)
    if is_extended(name) and name.startswith("requests."):
        return invalid((name,), name, "doesn't follow extended resource name standard")
    return None


def amounts(quantities: StructFields) -> ApiFieldErrors:
    for name, quantity in quantities.items():
        millis = parse_millis(quantity)
        if millis < 0:
            yield invalid((name,), quantity, "must be greater than or equal to 0")
        elif millis % 1000 and (name in OBJECT_COUNTS or _is_counted(name)):
            yield invalid((name,), quantity, "must be an integer")


def _is_counted(name: str) -> bool:
    return is_extended(name) and not name.startswith("requests.")


def container_amounts(quantities: StructFields) -> ApiFieldErrors:
    for name, quantity in quantities.items():
        if name in _STANDARD:
            continue
        if error := container_resource_name(name):
            yield error
        elif name.startswith(HUGEPAGES_PREFIX) and not _is_whole_pages(name, quantity):
            why = f"is not positive integer multiple of {name}"
            yield invalid((name,), quantity, why).between(since=22)
    yield from amounts(quantities)


def _is_whole_pages(name: str, quantity: str) -> bool:
    try:
        page = parse_millis(name.removeprefix(HUGEPAGES_PREFIX))
    except ValueError:
        return False
    return page > 0 and -(-parse_millis(quantity) // 1000) * 1000 % page == 0


def _requirements(resources: StructFields) -> ApiFieldErrors:
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    malformed = under(("requests",), container_amounts(requests))
    malformed += under(("limits",), container_amounts(limits))
    if malformed:
        # A bad name or amount is usually written on both sides.
        yield from (error._replace(cause=error.message) for error in malformed)
        return
    for name, request in requests.items():
        if error := _against_limit(name, request, limits.get(name)):
            yield error
    names = requests.keys() | limits.keys()
    if names.isdisjoint((CPU, MEMORY)) and any(n.startswith(HUGEPAGES_PREFIX) for n in names):
        yield forbidden((), "HugePages require cpu or memory", "Request memory too.")


def _against_limit(name: str, request: str, limit: str | None) -> ApiFieldError | None:
    if name not in _STANDARD and (is_extended(name) or name.startswith(HUGEPAGES_PREFIX)):
        fix = f"Set both the request and the limit of {name} to {request}."
        if limit is None:
            why = "Limit must be set for non overcommitable resources"
            return required(("limits", name), why, fix)
        if parse_millis(request) != parse_millis(limit):
            why = f"must be equal to {name} limit of {limit}"
            return invalid(("requests", name), request, why, fix)
    elif limit is not None and parse_millis(request) > parse_millis(limit):
        why = f"must be less than or equal to {name} limit of {limit}"
        return invalid(("requests", name), request, why, "Lower the request or raise the limit.")
    return None


def pod_resources(spec: StructFields) -> list[ApiFieldError]:
    """Before 1.34 the server drops `spec.resources` unread."""
    errors = under(("resources",), _pod_level(spec)) or _container_limits(spec)
    return [error.between(since=34) for error in errors]


def _pod_level(spec: StructFields) -> ApiFieldErrors:
    resources = spec["resources"]
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    for side, names in (("requests", requests), ("limits", limits)):
        for name in names:
            if name not in (CPU, MEMORY) and not name.startswith(HUGEPAGES_PREFIX):
                error = unsupported((side, name), name, (CPU, HUGEPAGES_PREFIX, MEMORY))
                yield error._replace(fix="Ask for it in a container.", cause=error.message)
    yield from _requirements(resources)
    for name in (CPU, MEMORY):
        side = "requests" if name in requests else "limits"
        quantity = resources.get(side, {}).get(name)
        if quantity is None:
            continue
        needed = _aggregate(spec, name, ("requests", "limits"))
        if needed > parse_millis(quantity) >= 0:
            total = format_millis(name, needed)
            why = f"must be greater than or equal to aggregate container requests of {total}"
            error = invalid((side, name), quantity, why, f"Raise it to {total}.")
            # Requests are filled in from limits and from containers only once there is a pod.
            as_written = _aggregate(spec, name, ("requests",))
            is_plain = side == "requests" and as_written > parse_millis(quantity)
            yield error if is_plain else error.in_pods()


def _aggregate(spec: StructFields, name: str, sides: tuple[str, ...]) -> int:
    def request(container: StructFields) -> int:
        given = (container.get("resources", {}).get(side, {}) for side in sides)
        return parse_millis(next((each[name] for each in given if name in each), 0))

    sidecars = startup = 0
    for container in spec.get("initContainers", ()):
        startup = max(startup, sidecars + request(container))
        if container.get("restartPolicy") == "Always":
            sidecars += request(container)
    return max(startup, sidecars + sum(map(request, spec.get("containers", ()))))


def _container_limits(spec: StructFields) -> list[ApiFieldError]:
    ceilings = spec["resources"].get("limits", {})
    return [
        invalid(
            ("containers", index, "resources", "limits", name),
            limit,
            f"must be less than or equal to pod limits of {ceilings[name]}",
        )
        for index, container in enumerate(spec.get("containers", ()))
        for name, limit in container.get("resources", {}).get("limits", {}).items()
        if name in ceilings and parse_millis(limit) > parse_millis(ceilings[name])
    ]


RESOURCE_RULES: dict[str, Validator] = {
    "Container.resources": _requirements,
    "PodSpec.overhead": container_amounts,
    "Overhead.podFixed": container_amounts,
}
