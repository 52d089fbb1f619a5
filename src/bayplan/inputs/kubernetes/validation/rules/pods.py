"""Rules for a pod as a whole, which need its metadata or more than one container."""

from collections.abc import Collection, Iterator

from bayplan.documents.diagnostics import suggestion
from bayplan.documents.document import FieldPath
from bayplan.inputs.kubernetes.validation.field_errors import (
    ApiFieldError,
    ApiFieldErrors,
    StructFields,
    Validator,
    duplicate,
    forbidden,
    format_value,
    invalid,
    required,
    under,
)
from bayplan.inputs.kubernetes.validation.rules.basic import (
    all_of,
    between,
    dns_label,
    duplicates,
    each,
    in_versions,
    label_key,
    needs,
    not_blank,
    one_of,
    subdomain,
    unique,
)
from bayplan.inputs.kubernetes.validation.rules.containers import pod_resources
from bayplan.inputs.kubernetes.validation.rules.metadata import (
    labels,
    labels_and_annotations,
    named,
)
from bayplan.inputs.kubernetes.validation.rules.placement import repeated_label_keys
from bayplan.inputs.kubernetes.validation.rules.services import ip_address

_LocatedContainers = list[tuple[FieldPath, StructFields]]
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_DEFAULT_GRACE_SECONDS = 30
_MOST_NAMESERVERS = 3

_user_id = between(0, 2**31 - 1)
_profile_type = one_of("Localhost", "RuntimeDefault", "Unconfined")


def pod_template(template: StructFields, claims: Collection[str] = ()) -> ApiFieldErrors:
    """`claims` are the volumes that a StatefulSet adds to its pods."""
    if "metadata" in template:
        yield from under(("metadata",), labels_and_annotations(template["metadata"]))
    yield from _pod(template, claims)


def _pod(pod: StructFields, claims: Collection[str] = ()) -> ApiFieldErrors:
    metadata, spec = pod.get("metadata", {}), pod.get("spec", {})
    if "annotations" in metadata:
        yield from _deletion_cost(metadata["annotations"].get(_DELETION_COST))
    yield from under(("spec",), _spec(spec, claims))
    if "affinity" in spec or "topologySpreadConstraints" in spec:
        yield from under(("spec",), repeated_label_keys(spec, metadata.get("labels", {})))


def _deletion_cost(cost: str | None) -> ApiFieldErrors:
    if cost is not None and not cost.removeprefix("-").isdecimal():
        path = ("metadata", "annotations", _DELETION_COST)
        yield invalid(path, cost, "must be a 32bit integer").between(since=22)


def _spec(spec: StructFields, claims: Collection[str]) -> ApiFieldErrors:
    if not spec.get("containers"):
        yield required(("containers",), fix="Add a container with a name and an image.")
    containers: _LocatedContainers = [
        ((group, index), container)
        for group in ("containers", "initContainers")
        for index, container in enumerate(spec.get(group, ()))
    ]
    if len(containers) > 1:
        yield from _container_names(containers)
    yield from _mounts(containers, [*claims, *(v.get("name", "") for v in spec.get("volumes", ()))])
    yield from _host_ports(containers, spec.get("hostNetwork", False))
    if "resources" in spec:
        yield from pod_resources(spec)
    yield from _settings(spec)
    for path, container in containers:
        if "lifecycle" in container or "securityContext" in container:
            yield from under(path, _against_pod(container, spec))


def _against_pod(container: StructFields, spec: StructFields) -> ApiFieldErrors:
    grace = spec.get("terminationGracePeriodSeconds", _DEFAULT_GRACE_SECONDS)
    for hook in ("postStart", "preStop"):
        seconds = container.get("lifecycle", {}).get(hook, {}).get("sleep", {}).get("seconds", 0)
        if seconds > grace >= 0:
            why = f"must be less than terminationGracePeriodSeconds ({grace})"
            yield invalid(("lifecycle", hook, "sleep"), seconds, why).between(since=30)
    is_unmasked = container.get("securityContext", {}).get("procMount") == "Unmasked"
    if is_unmasked and spec.get("hostUsers", True):
        why = "`hostUsers` must be false to use `Unmasked`"
        yield invalid(("securityContext", "procMount"), "Unmasked", why).between(since=33)


def _container_names(containers: _LocatedContainers) -> ApiFieldErrors:
    return duplicates(((*path, "name"), c["name"]) for path, c in containers if c.get("name"))


def _mounts(containers: _LocatedContainers, volumes: list[str]) -> ApiFieldErrors:
    for path, container in containers:
        for index, mount in enumerate(container.get("volumeMounts", ())):
            name = mount.get("name")
            # A volume with a bad name has a finding of its own, and may be the one meant.
            if name and name not in volumes and not any(map(dns_label, volumes)):
                fix = suggestion(name, volumes) or f"Add a volume named {name}."
                where = (*path, "volumeMounts", index, "name")
                yield ApiFieldError(
                    where, f"Not found: {format_value(name)}", fix, cause=f"volume {name}"
                )


def _ports(containers: _LocatedContainers) -> Iterator[tuple[FieldPath, FieldPath, StructFields]]:
    """Each port with its path and the set of containers that it runs beside."""
    for path, container in containers:
        for index, port in enumerate(container.get("ports", ())):
            yield (*path, "ports", index), () if path[0] == "containers" else path, port


def _host_ports(containers: _LocatedContainers, host_network: bool) -> ApiFieldErrors:
    written, taken = set(), set()
    for path, group, port in _ports(containers):
        inner, outer = port.get("containerPort"), port.get("hostPort")
        if host_network and outer and inner and outer != inner and not group:
            why = "must match `containerPort` when `hostNetwork` is true"
            yield invalid((*path, "hostPort"), outer, why, "Remove hostPort.")
        # On the host's network a pod's container ports become host ports; a template's do not.
        number = outer or (inner if host_network else None)
        if not number:
            continue
        address = f"{port.get('protocol') or 'TCP'}/{port.get('hostIP', '')}/{int(number)}"
        if (group, address) in taken:
            error = duplicate((*path, "hostPort"), address)
            yield error if outer and (group, address) in written else error.in_pods()
        taken.add((group, address))
        if outer:
            written.add((group, address))


def _settings(spec: StructFields) -> ApiFieldErrors:
    if spec.get("dnsPolicy") == "None" and not spec.get("dnsConfig", {}).get("nameservers"):
        why = "must provide at least one DNS nameserver when `dnsPolicy` is None"
        yield required(("dnsConfig", "nameservers"), why)
    if spec.get("shareProcessNamespace") and spec.get("hostPID"):
        why = "ShareProcessNamespace and HostPID cannot both be enabled"
        yield invalid(("shareProcessNamespace",), True, why)
    if spec.get("ephemeralContainers"):
        fix = "Remove them; kubectl debug adds them to a running pod."
        yield forbidden(("ephemeralContainers",), "cannot be set on create", fix)
    if spec.get("nodeName") and spec.get("schedulingGates"):
        why = "cannot be set until all schedulingGates have been cleared"
        yield forbidden(("nodeName",), why).in_pods().between(since=27)


def _nameservers(addresses: list[str]) -> ApiFieldErrors:
    if len(addresses) > _MOST_NAMESERVERS:
        yield invalid((), addresses, f"must not have more than {_MOST_NAMESERVERS} nameservers")
    yield from each(ip_address)(addresses)


def _profile(profile: StructFields) -> ApiFieldErrors:
    is_local = profile.get("type") == "Localhost"
    if is_local and "localhostProfile" not in profile:
        yield required(("localhostProfile",), "must be set when type is Localhost")
    elif not is_local and "localhostProfile" in profile:
        yield forbidden(("localhostProfile",), "can only be set when type is Localhost")


POD_RULES: dict[str, Validator] = {
    "Pod": all_of(named(), _pod),
    "PodSpec": not_blank("runtimeClassName", "preemptionPolicy"),
    "PodSpec.restartPolicy": one_of("Always", "OnFailure", "Never"),
    "PodSpec.dnsPolicy": one_of("ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"),
    "PodSpec.preemptionPolicy": one_of("PreemptLowerPriority", "Never"),
    "PodSpec.activeDeadlineSeconds": between(1, 2**31 - 1),
    "PodSpec.nodeSelector": labels,
    "PodSpec.nodeName": subdomain,
    "PodSpec.serviceAccountName": subdomain,
    "PodSpec.priorityClassName": subdomain,
    "PodSpec.runtimeClassName": subdomain,
    "PodSpec.hostname": dns_label,
    "PodSpec.subdomain": dns_label,
    "PodSpec.volumes": unique("name"),
    "PodSpec.schedulingGates": unique("name"),
    "PodSchedulingGate": needs("name"),
    "PodSchedulingGate.name": label_key,
    "PodReadinessGate": needs("conditionType"),
    "PodReadinessGate.conditionType": label_key,
    "PodOS": needs("name"),
    "PodOS.name": one_of("linux", "windows"),
    "PodDNSConfig.nameservers": _nameservers,
    # RelaxedDNSSearchValidation, which allows underscores and a lone dot, is on from 1.33.
    "PodDNSConfig.searches": in_versions(
        each(lambda name: subdomain(name.removesuffix("."))), until=32
    ),
    "PodDNSConfigOption": needs("name"),
    "HostAlias": needs("ip"),
    "HostAlias.ip": ip_address,
    "HostAlias.hostnames": each(subdomain),
    "PodSecurityContext": not_blank("fsGroupChangePolicy"),
    "PodSecurityContext.runAsUser": _user_id,
    "PodSecurityContext.runAsGroup": _user_id,
    "PodSecurityContext.fsGroup": _user_id,
    "PodSecurityContext.supplementalGroups": each(_user_id),
    "PodSecurityContext.fsGroupChangePolicy": one_of("Always", "OnRootMismatch"),
    "PodSecurityContext.sysctls": unique("name"),
    "Sysctl": needs("name"),
    "SecurityContext.runAsUser": _user_id,
    "SecurityContext.runAsGroup": _user_id,
    "SeccompProfile": all_of(needs("type"), _profile),
    "AppArmorProfile": in_versions(all_of(needs("type"), _profile), since=30),
    "AppArmorProfile.type": in_versions(_profile_type, since=30),
    "SeccompProfile.type": _profile_type,
}
