"""One entry of `nodeGroups` or `managedNodeGroups`.

A mistake that leaves the group's meaning clear is reported and the group is still planned. Any
other raises FieldError.
"""

import re

from msgspec.structs import replace

from bayplan.documents import dig
from bayplan.documents.diagnostics import Diagnostics, suggestion
from bayplan.inputs.eks import amis
from bayplan.inputs.eks import labels as keys
from bayplan.inputs.eks import tags as tagging
from bayplan.inputs.eks.kubelet import read_kubelet
from bayplan.inputs.eks.user_data import (
    bottlerocket_kubelet,
    is_for_another_family,
    read_node_config,
    with_kubelet,
    with_node_config,
    with_script,
)
from bayplan.inputs.fields import Field, FieldError
from bayplan.inputs.sources.eksctl.network import ClusterNetwork, group_zones, named_subnets
from bayplan.inputs.specs import MOST_AT_ONCE, KubeletSpec, NodeGroupSpec, UpdateLimit, group_id
from bayplan.model.frozen import FrozenDict, Value
from bayplan.model.instance_types import find_instance_type, node_instance_types
from bayplan.model.names import WINDOWS_BUILD
from bayplan.model.quantity import GI
from bayplan.model.taints import Taint
from bayplan.model.version import KubernetesVersion

_DEFAULT_TYPE = "m5.large"
_DEFAULT_SIZE = 2
_FIRST_WITHOUT_AL2 = 33
_SET_BY_LAUNCH_TEMPLATE = (
    *("instanceType", "ami", "volumeSize", "maxPodsPerNode", "placement"),
    *("preBootstrapCommands", "overrideBootstrapCommand", "instanceName", "instancePrefix"),
)
_LIMIT_ZONES = ("availabilityZones", "localZones", "efaEnabled")
_REFUSED_BY_FAMILY = {
    amis.BOTTLEROCKET: ("kubeletExtraConfig", "preBootstrapCommands", "overrideBootstrapCommand"),
    amis.WINDOWS: ("kubeletExtraConfig",),
}
_EXCLUSIVE = (("subnets", "availabilityZones"), ("localZones", "availabilityZones"))

_BOTTLEROCKET_OWN_FIELDS = {
    "max-pods": "maxPodsPerNode",
    "node-labels": "labels",
    "node-taints": "taints",
}

_MEMORY = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(?:([mgt])i?b?)?", re.I)
_MIB_PER_UNIT = {"m": 1, "g": 1024, "t": 1024**2}
_ARCHITECTURES = {"x86_64": "amd64", "amd64": "amd64", "arm64": "arm64"}


class GroupReader(Value, frozen=True):
    group: Field
    name: str
    managed: bool
    cluster_name: str | None
    network: ClusterNetwork
    version: KubernetesVersion | None
    """None unless the input states one."""
    diagnostics: Diagnostics
    cluster_tags: Field

    def read(self) -> NodeGroupSpec:
        group = self.group
        count, max_count = self._sizes()
        family = self._ami_family()
        types, type_field = self._instance_types()
        efa = bool(group["efaEnabled"].flag())
        spec = NodeGroupSpec(
            self.name,
            group.source,
            count=count,
            max_count=max_count,
            instance_types=types,
            type_source=type_field.source,
            launch_template=self._launch_template(),
            volume_bytes=(group["volumeSize"].count() or 0) * GI or None,
            ami_family=family,
            eks_sets_max_pods=self.managed and not self._has_custom_image(),
            labels=FrozenDict(self._automatic_labels(family) | self._labels()),
            taints=self._taints(),
            zones=group_zones(group, self.name, self.network, self.diagnostics),
            zones_implied=not any(group[key].value for key in _LIMIT_ZONES),
            placement_group=self._placement_group(),
            efa=efa,
            single_zone=efa,
            # CloudFormation makes up the real name.
            default_placement_group=f"{self.name}-efa" if efa else None,
            update_limit=self._update_limit(max_count),
            subnets=tuple(each.id or each.label for each in named_subnets(group, self.network)),
            private=bool(group["privateNetworking"].flag()),
        )
        self._check_combinations(family)
        if efa:
            self._check_efa(types)
        return _with_bootstrap(replace(spec, tags=self._tags(spec)), group, self.diagnostics)

    def _tags(self, spec: NodeGroupSpec) -> FrozenDict[str, str] | None:
        """Those of its Auto Scaling group. None where a variable stands for a part of one."""
        group, cluster = self.group, self.cluster_name or ""
        tags = tagging.own_tags(cluster, self.name, managed=self.managed)
        propagates = group["propagateASGTags"].value is True
        if dig(group.value, "iam", "withAddonPolicies", "autoScaler") is True:
            tags |= tagging.discovery_tags(cluster)
        if propagates:
            tags |= tagging.node_template_tags(spec.labels, spec.taints or ())
        for written in (self.cluster_tags.value, group["tags"].value):
            if isinstance(written, dict) and (propagates or not self.managed):
                tags |= {key: _tag_value(value) for key, value in written.items()}
        is_known = cluster and not any("$" in key or "{{" in key for key in tags)
        return FrozenDict(tags) if is_known else None

    def _reject(self, error: FieldError) -> None:
        self.diagnostics.invalid(group_id(self.name), error)

    def _has_custom_image(self) -> bool:
        return self.group["ami"].script().startswith(("ami-", "$"))

    def _sizes(self) -> tuple[int, int]:
        fields = [self.group[key] for key in ("minSize", "desiredCapacity", "maxSize")]
        least, desired, most = (field.count() for field in fields)
        if least is None:
            least = _DEFAULT_SIZE if desired is None else desired
        if desired is None:
            desired = least
        if most is None:
            most = max(desired, least, int(self.managed))
        if least <= desired <= most:
            return desired, most
        sizes = (
            f"{field.path[-1]} {size}{'' if field else ' (the default)'}"
            for field, size in zip(fields, (least, desired, most), strict=True)
        )
        complaint = f"has {', '.join(sizes)}, but each must be at most the next."
        self._reject(self.group.error(complaint, "Set all three, in rising order."))
        return min(desired, most), most

    def _ami_family(self) -> str:
        field = self.group["amiFamily"]
        family = amis.ami_family(field.text(amis.AL2023))
        if family is None:
            complaint = f"is {field.text()}, which is not an AMI family."
            self._reject(field.error(complaint, suggestion(field.text(), amis.AMI_FAMILIES)))
        if family == amis.AL2 and self.version and self.version.at_least(_FIRST_WITHOUT_AL2):
            complaint = f"is {amis.AL2}, which has no image for Kubernetes {self.version}."
            self._reject(field.error(complaint, f"Use {amis.AL2023} or {amis.BOTTLEROCKET}."))
        if not field and self._has_custom_image() and not self.group["launchTemplate"]:
            hint = f"Set amiFamily to what the image was built from, such as {amis.AL2023}."
            self._reject(
                self.group["ami"].error("is a custom image, which needs an amiFamily.", hint)
            )
        return family or amis.AL2023

    def _instance_types(self) -> tuple[tuple[str, ...], Field]:
        group = self.group
        single = group["instanceType"]
        name = "" if single.text() == "mixed" else single.text()
        for several in (group["instanceTypes"], group["instancesDistribution"]["instanceTypes"]):
            if several.texts():
                if name:
                    self._reject(single.error(f"cannot be set together with {several.path[-1]}."))
                return several.texts(), several
        if name:
            if any(each.value for each in group["instanceSelector"].entries().values()):
                self._reject(single.error("cannot be set together with instanceSelector."))
            return (name,), single
        if group["instanceSelector"].entries():
            return _selected_types(group["instanceSelector"]), group["instanceSelector"]
        return () if group["launchTemplate"] else (_DEFAULT_TYPE,), group

    def _launch_template(self) -> str | None:
        template = self.group["launchTemplate"]
        if not template:
            return None
        if self.group["instanceTypes"]:
            self.diagnostics.assume(amis.UNSEEN_LAUNCH_TEMPLATE, self.name)
        return template["id"].script() or "(no id)"

    def _placement_group(self) -> str | None:
        placement = self.group["placement"]
        if placement and not placement["groupName"].script():
            self._reject(placement.error("needs a groupName."))
        return placement["groupName"].script() or None

    def _update_limit(self, max_size: int) -> UpdateLimit | None:
        field = self.group["updateConfig"]
        if not (self.managed and field):
            return None
        # EKS has updateStrategy and eksctl does not, so it is reported, but its meaning is clear.
        strategy = dig(field.document.data, *field.path, "updateStrategy")
        try:
            limit = UpdateLimit(
                field["maxUnavailable"].count(least=1),
                field["maxUnavailablePercentage"].count(least=1),
                strategy == "MINIMAL",
            )
        except FieldError as error:
            self._reject(error)
            return None
        if limit.count and limit.percentage:
            complaint = "sets both maxUnavailable and maxUnavailablePercentage."
            self._reject(field.error(complaint, "Keep one of them."))
        elif (limit.count or limit.percentage or 0) > MOST_AT_ONCE:
            self._reject(field.error(f"must give a figure of at most {MOST_AT_ONCE}."))
        elif not (limit.count or limit.percentage):
            self._reject(field.error("needs maxUnavailable or maxUnavailablePercentage."))
        elif (limit.count or 0) > max_size:
            complaint = f"is above the group's maxSize of {max_size}."
            self._reject(field["maxUnavailable"].error(complaint, "Lower it, or raise maxSize."))
        return limit

    def _automatic_labels(self, family: str) -> dict[str, str]:
        labels = {keys.EKSCTL_GROUP: self.name}
        if self.cluster_name and not keys.label_problem(keys.EKSCTL_CLUSTER, self.cluster_name):
            labels[keys.EKSCTL_CLUSTER] = self.cluster_name
        if self.managed:
            capacity_type = "SPOT" if self.group["spot"].flag() else None
            labels |= keys.managed_group_labels(self.name, capacity_type)
        if build := amis.windows_build(self.group["amiFamily"].text()):
            labels[WINDOWS_BUILD] = build
        if self._runs_eksctl_script(family):
            labels["node-lifecycle"] = "spot" if self._is_all_spot() else "on-demand"
        return labels

    def _runs_eksctl_script(self, family: str) -> bool:
        override = self.group["overrideBootstrapCommand"].script()
        has_script = family == amis.UBUNTU or (family == amis.AL2 and not self.managed)
        return has_script and (not override or "NODE_LABELS" in override)

    def _is_all_spot(self) -> bool:
        mix = self.group["instancesDistribution"]
        share, base = mix["onDemandPercentageAboveBaseCapacity"], mix["onDemandBaseCapacity"]
        return bool(self.group["spot"].flag()) or (share.value == 0 and not base.value)

    def _labels(self) -> dict[str, str]:
        labels = {}
        for key, field in self.group["labels"].entries().items():
            try:
                labels[key] = keys.read_label(key, field)
            except FieldError as error:
                self._reject(error)
                continue
            self._check_quoted(field)
            if not keys.kubelet_may_set(key):
                complaint = "has a reserved prefix, under which kubelet may not label its own node."
                self._reject(field.error(complaint, keys.RESERVED_PREFIX_HINT))
        return labels

    def _check_quoted(self, field: Field) -> None:
        if isinstance(field.value, bool | int | float):
            self._reject(field.error("must be a string.", "Put the value in quotes."))

    def _taints(self) -> tuple[Taint, ...]:
        field = self.group["taints"]
        as_map = isinstance(field.value, dict)
        if as_map and self.managed:
            self._reject(field.error("must be a list of key, value and effect in a managed group."))
        taints = []
        for entry in field.entries().values() if as_map else field.items():
            try:
                taints.append(_mapped_taint(entry) if as_map else self._listed_taint(entry))
            except FieldError as error:
                self._reject(error)
        return tuple(taints)

    def _listed_taint(self, entry: Field) -> Taint:
        self._check_quoted(entry["value"])
        return keys.read_taint(entry)

    def _check_combinations(self, family: str) -> None:
        group = self.group
        refused = dict.fromkeys(_REFUSED_BY_FAMILY.get(family, ()), f"on {family}")
        if self.managed and self._has_custom_image():
            with_ami = ("maxPodsPerNode", "releaseVersion")
            refused |= dict.fromkeys(with_ami, "on a managed group with a custom ami")
        if self.managed and family == amis.WINDOWS:
            refused |= dict.fromkeys(("overrideBootstrapCommand", "ami"), f"on {family}")
        if self.managed:
            refused["outpostARN"] = "on a managed group"
        elif family != amis.BOTTLEROCKET:
            refused["bottlerocket"] = f"on {family}"
        refused |= {
            key: f"together with {other}" for key, other in _EXCLUSIVE if group[other].value
        }
        if self.managed and family in (amis.AL2, amis.UBUNTU) and not self._has_custom_image():
            refused["overrideBootstrapCommand"] = f"on a managed {family} group with no custom ami"
        if self.managed and group["launchTemplate"]:
            refused |= dict.fromkeys(_SET_BY_LAUNCH_TEMPLATE, "together with launchTemplate")
        for key, where in refused.items():
            if group[key].value:
                self._reject(group[key].error(f"cannot be set {where}."))
        settings = group["bottlerocket"]["settings"]["kubernetes"]
        for key, instead in _BOTTLEROCKET_OWN_FIELDS.items():
            if settings[key] and not (self.managed and key == "max-pods"):
                self._reject(settings[key].error("cannot be set here.", f"Use {instead}."))

    def _check_efa(self, types: tuple[str, ...]) -> None:
        efa = self.group["efaEnabled"]
        if any(len(self.group[key].items()) > 1 for key in ("availabilityZones", "subnets")):
            self._reject(efa.error("allows only one zone or subnet."))
        for instance in filter(None, map(find_instance_type, types)):
            if not instance.efa_interfaces:
                self._reject(efa.error(f"is true, but {instance.name} does not support EFA."))
                return


def _tag_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _mapped_taint(entry: Field) -> Taint:
    """`key: "value:Effect"`, `key: ":Effect"` or `key: Effect`."""
    value, _, effect = entry.text().rpartition(":")
    return keys.checked_taint(Taint(str(entry.path[-1]), effect, value), entry)


def _with_bootstrap(spec: NodeGroupSpec, group: Field, diagnostics: Diagnostics) -> NodeGroupSpec:
    """Applies each setting in the order in which a node does, so that the last one wins."""
    if spec.ami_family == amis.BOTTLEROCKET:
        spec = with_kubelet(spec, bottlerocket_kubelet(group["bottlerocket"]["settings"]))
    spec = with_kubelet(spec, read_kubelet(group["kubeletExtraConfig"]))
    spec = with_kubelet(spec, KubeletSpec(max_pods=group["maxPodsPerNode"].count()))
    for command in group["preBootstrapCommands"].items():
        if not is_for_another_family(spec, command, diagnostics):
            spec = with_script(spec, command, diagnostics)
    override = group["overrideBootstrapCommand"]
    if not override.script():
        return spec
    if node_config := read_node_config(override):
        return with_node_config(spec, node_config["spec"]["kubelet"], diagnostics)
    if spec.ami_family == amis.AL2023:
        error = override.error(
            "is a shell script, but on AmazonLinux2023, eksctl's default, it must be a NodeConfig. "
            "eksctl refuses the group.",
            "Write a NodeConfig (apiVersion: node.eks.aws/v1alpha1), and move shell commands to "
            "preBootstrapCommands.",
        )
        diagnostics.invalid(spec.id, error)
    return with_script(spec, override, diagnostics)


def _selected_types(selector: Field) -> tuple[str, ...]:
    """Answers an `instanceSelector` from the catalog, where eksctl would ask EC2."""
    wanted = {
        "vcpus": selector["vCPUs"].count() or None,
        "memory_mib": _memory_mib(selector["memory"]),
        "gpus": selector["gpus"].count(),
        "neuron_devices": selector["neuron_devices"].count(),
        "architecture": _ARCHITECTURES[
            selector["cpuArchitecture"].choice(_ARCHITECTURES, "x86_64")
        ],
    }
    allow, deny = _pattern(selector["allow"]), _pattern(selector["deny"])
    names = tuple(
        instance.name
        for instance in node_instance_types()
        if all(value in (None, getattr(instance, name)) for name, value in wanted.items())
        and (allow is None or allow.search(instance.name))
        and (deny is None or not deny.search(instance.name))
    )
    if not names:
        raise selector.error(
            "matches no instance type in the catalog.", "vCPUs and memory must match exactly."
        )
    return names


def _memory_mib(field: Field) -> int | None:
    if not field.scalar():
        return None
    found = _MEMORY.fullmatch(field.scalar())
    if found is None:
        raise field.error(f"must be a size such as 4 or 4GiB, not {field.scalar()!r}.")
    return round(float(found[1]) * _MIB_PER_UNIT[(found[2] or "g").lower()])


def _pattern(field: Field) -> re.Pattern[str] | None:
    try:
        return re.compile(field.script()) if field.script() else None
    except (re.error, OverflowError, RecursionError) as error:
        raise field.error(f"is not a regular expression: {error}.") from error
