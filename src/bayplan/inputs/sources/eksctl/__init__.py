"""eksctl's ClusterConfig, read with eksctl's own defaults.

All of a cluster's ClusterConfigs are read together: it is common to keep some node groups in
separate files.
"""

from collections.abc import Sequence
from functools import partial

from bayplan.documents import Document, FieldPath, dig, format_path, refuse_placeholders
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import auto_mode
from bayplan.inputs.eks.addons import DEFAULT_ADDONS, ClusterAddons, efa_device_plugin
from bayplan.inputs.eks.known_fields import SchemaCheck
from bayplan.inputs.fields import Field, FieldError
from bayplan.inputs.kubernetes.validation.field_types import struct_fields, struct_named
from bayplan.inputs.sources.eksctl.groups import GroupReader
from bayplan.inputs.sources.eksctl.network import (
    ClusterNetwork,
    read_network,
    subnet_specs,
    vpc_spec,
)
from bayplan.inputs.sources.reader import SourceContext
from bayplan.inputs.specs import (
    ClusterSpec,
    FargateSelector,
    InfrastructureSpec,
    KarpenterSpec,
    NodeGroupSpec,
    group_id,
)
from bayplan.model.errors import InputError
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import object_id
from bayplan.model.profiles import ScoringStrategy
from bayplan.model.version import KubernetesVersion

_GROUP_LISTS = {"nodeGroups": False, "managedNodeGroups": True}
"""To whether EKS manages the groups in it."""
_ZONE_LETTERS = FrozenDict({"us-east-1": "ab"})


_REGIONS_WITHOUT_METRICS_SERVER = ("cn-", "us-gov-", "us-iso", "eu-iso")


def takes(document: Document) -> bool:
    return (
        document.kind == "ClusterConfig" and document.api_version.partition("/")[0] == "eksctl.io"
    )


def version(documents: Sequence[Document]) -> KubernetesVersion | None:
    versions = [Field.root(each)["metadata"]["version"].version() for each in documents]
    return next(filter(None, reversed(versions)), None)


def read(documents: Sequence[Document], context: SourceContext) -> InfrastructureSpec:
    diagnostics = context.diagnostics
    name = _only_name([Field.root(document) for document in documents])
    id = object_id("ClusterConfig", None, name or "unnamed")
    struct = struct_named("ClusterConfig", "eksctl")
    checks = [SchemaCheck(d, struct, partial(_object_at, d, id), diagnostics) for d in documents]
    roots = [each.without_unknown(_unknown_message, _of_other_groups) for each in checks]
    for root in roots:
        _check_document(root, id, diagnostics)
    top = _MergedDocuments(roots)
    network = read_network(top["availabilityZones"], top["localZones"], top["vpc"])
    addons = _read_addons(top, id, diagnostics)
    groups = _read_groups(roots, name, network, context.version, diagnostics)
    plugins = [efa_device_plugin()] if any(group.efa for group in groups) else []
    pools = _auto_mode_pools(top["autoModeConfig"])
    cluster = ClusterSpec(
        name,
        roots[0].source,
        id,
        created_by="eksctl",
        region=top["metadata"]["region"].text(),
        zones=network.listed_zones,
        zone_letters=_ZONE_LETTERS,
        vpc=vpc_spec(top["vpc"], network),
        addons=(*addons.workloads.values(), *plugins),
        scoring_strategy=_scoring_strategy(top["kubeSchedulerConfig"], id, diagnostics),
        fargate=_read_fargate_selectors(top["fargateProfiles"]),
        karpenter=_karpenter(top, id),
        has_node_pools=bool(pools),
    )
    for check in checks:
        # The schema has only the list form of taints.
        check.report_wrong_types(excused=lambda path: path[-1] == "taints")
    return InfrastructureSpec(
        cluster, addons.cni, node_groups=(*groups, *pools), subnets=subnet_specs(network)
    )


class _MergedDocuments:
    """Each top-level field comes from the last document that has it."""

    def __init__(self, roots: Sequence[Field]) -> None:
        self._roots = roots

    def __getitem__(self, key: str) -> Field:
        return next(
            filter(None, (root[key] for root in reversed(self._roots))), self._roots[0][key]
        )


def _only_name(roots: Sequence[Field]) -> str | None:
    fields = {root["metadata"]["name"].script(): root["metadata"]["name"] for root in roots}
    names = list(filter(None, fields))
    if len(names) > 1:
        raise InputError(
            f"This is cluster {names[1]}, but {fields[names[0]].source} describes {names[0]}.",
            fields[names[1]].source,
            "Plan one cluster at a time.",
        )
    return names[0] if names else None


def _object_at(document: Document, cluster_id: str, path: FieldPath) -> str:
    if path[0] not in _GROUP_LISTS or len(path) < 3:
        return cluster_id
    name = dig(document.data[path[0]][path[1]], "name")
    return group_id(name if name and isinstance(name, str) else _default_name(path))


def _default_name(path: FieldPath) -> str:
    """For a group that has no name."""
    return f"{'mng' if _GROUP_LISTS[str(path[0])] else 'ng'}{int(path[1]) + 1}"


def _unknown_message(path: FieldPath) -> str:
    return f"{format_path(path)} is not a known field. eksctl refuses the file, or drops the field."


def _of_other_groups(path: FieldPath) -> str | None:
    if len(path) == 3 and path[0] in _GROUP_LISTS:
        for key, struct in (("nodeGroups", "NodeGroup"), ("managedNodeGroups", "ManagedNodeGroup")):
            if path[2] in struct_fields("eksctl")[struct]:
                return f"Only groups under {key} take it."
    return None


def _check_document(root: Field, cluster_id: str, diagnostics: Diagnostics) -> None:
    # Checked first, since a file with these unfilled was not meant to be read as it stands.
    refuse_placeholders(root.document, ("availabilityZones",), ("metadata", "region"))
    version = root["metadata"]["version"]
    if isinstance(version.value, float):
        hint = f'Write version: "{version.version()}".'
        diagnostics.invalid(
            cluster_id, version.error("is a number, but eksctl needs a string.", hint)
        )
    if len(root["availabilityZones"].texts()) == 1:
        error = root["availabilityZones"].error(
            "lists one zone, but EKS needs at least two.",
            "To keep nodes in one zone, set availabilityZones on their group.",
        )
        diagnostics.invalid(cluster_id, error)


def _read_groups(
    roots: Sequence[Field],
    cluster_name: str | None,
    network: ClusterNetwork,
    version: KubernetesVersion | None,
    diagnostics: Diagnostics,
) -> tuple[NodeGroupSpec, ...]:
    latest: dict[str, tuple[Field, bool]] = {}
    for root in roots:
        latest |= _groups_by_name(root, diagnostics)
    specs, tags = [], _MergedDocuments(roots)["metadata"]["tags"]
    for name, (group, managed) in latest.items():
        reader = GroupReader(
            group, name, managed, cluster_name, network, version, diagnostics, tags
        )
        try:
            specs.append(reader.read())
        except FieldError as error:
            diagnostics.left_out(group_id(name), error)
    return tuple(specs)


def _groups_by_name(root: Field, diagnostics: Diagnostics) -> dict[str, tuple[Field, bool]]:
    groups: dict[str, tuple[Field, bool]] = {}
    for key, managed in _GROUP_LISTS.items():
        for group in root[key].items():
            try:
                name = group["name"].required_text()
            except FieldError as error:
                name = _default_name(group.path)
                diagnostics.invalid(group_id(name), error)
            if name in groups:
                complaint = f"repeats {name}, the name of an earlier group."
                diagnostics.left_out(group_id(name), group["name"].error(complaint))
            elif isinstance(group.value, dict):
                groups[name] = (group, managed)
    return groups


def _scoring_strategy(
    config: Field, cluster_id: str, diagnostics: Diagnostics
) -> ScoringStrategy | None:
    try:
        strategy = config["nodeResourcesFit"]["scoringStrategy"]
        if not strategy:
            return None
        resources = tuple(
            (resource["name"].required_text(), resource["weight"].count(least=1) or 1)
            for resource in strategy["resources"].items()
        )
        kind = strategy["type"].choice(("LeastAllocated", "MostAllocated"), "LeastAllocated")
    except FieldError as error:
        diagnostics.left_out(cluster_id, error)
        return None
    return ScoringStrategy(kind, resources or ScoringStrategy().resources)


def _default_addons(top: _MergedDocuments) -> tuple[str, ...]:
    if top["addonsConfig"]["disableDefaultAddons"].flag():
        return ()
    # Auto Mode has networking and DNS built in.
    names = () if top["autoModeConfig"]["enabled"].flag() else DEFAULT_ADDONS
    lacking = top["metadata"]["region"].text().startswith(_REGIONS_WITHOUT_METRICS_SERVER)
    return names if lacking else (*names, "metrics-server")


def _read_addons(top: _MergedDocuments, cluster_id: str, diagnostics: Diagnostics) -> ClusterAddons:
    addons = ClusterAddons(_default_addons(top), diagnostics)
    for addon in top["addons"].items():
        try:
            addons.add(addon["name"].required_text().lower(), addon["configurationValues"].embedded)
        except FieldError as error:
            diagnostics.invalid(cluster_id, error)
    if (family := top["kubernetesNetworkConfig"]["ipFamily"]).text().lower() == "ipv6":
        addons.use_ipv6(family.source)
    return addons


def _auto_mode_pools(config: Field) -> list[NodeGroupSpec]:
    if not config["enabled"].flag():
        return []
    named = [each.choice(auto_mode.BUILT_IN_POOLS) for each in config["nodePools"].items()]
    names = named if config["nodePools"] else auto_mode.BUILT_IN_POOLS
    return [auto_mode.built_in_pool(name, config.source) for name in names]


def _karpenter(top: _MergedDocuments, cluster_id: str) -> KarpenterSpec | None:
    if top["autoModeConfig"]["enabled"].flag():
        return KarpenterSpec("EKS Auto Mode", cluster_id, top["autoModeConfig"].source)
    installed = top["karpenter"]
    return KarpenterSpec("Karpenter", cluster_id, installed.source) if installed else None


def _read_fargate_selectors(profiles: Field) -> tuple[FargateSelector, ...]:
    return tuple(
        FargateSelector(
            selector["namespace"].required_text(),
            FrozenDict(
                {key: value.scalar() for key, value in selector["labels"].entries().items()}
            ),
            profiles.source,
        )
        for profile in profiles.items()
        for selector in profile["selectors"].items()
    )
