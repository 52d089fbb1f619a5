"""Terraform and OpenTofu: `show -json` of a plan or a state, and a raw state file.

`unpack` turns those files into the resources of one cluster, and the Kubernetes objects among
them. `read` then gets the resources. They are matched by type, never by a module's source.
"""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from bayplan.documents import Document, dig, read_text
from bayplan.documents.diagnostics import Diagnostics, suggestion
from bayplan.inputs.eks import auto_mode
from bayplan.inputs.eks import tags as tagging
from bayplan.inputs.eks.addons import DEFAULT_ADDONS, ClusterAddons
from bayplan.inputs.eks.zones import aws_region_of
from bayplan.inputs.fields import Field, FieldError
from bayplan.inputs.sources.reader import Flags, SourceContext
from bayplan.inputs.sources.terraform import groups, manifests
from bayplan.inputs.sources.terraform.groups import MANAGED, SELF_MANAGED, GroupReader
from bayplan.inputs.sources.terraform.network import SUBNET, Network, name_of, tags_at
from bayplan.inputs.sources.terraform.references import (
    in_module,
    is_computed,
    likeliest,
    referents,
    related,
    variable_referents,
)
from bayplan.inputs.sources.terraform.resources import Resource, TerraformFile, of_type
from bayplan.inputs.sources.terraform.secrets import Secrets
from bayplan.inputs.specs import (
    ClusterSpec,
    FargateSelector,
    InfrastructureSpec,
    KarpenterSpec,
    NodeClassSpec,
    NodeGroupSpec,
    VpcSpec,
    group_id,
    with_free_names,
)
from bayplan.model.errors import InputError
from bayplan.model.frozen import FrozenDict
from bayplan.model.version import KubernetesVersion
from bayplan.model.wording import listed

_CLUSTER, _ADDON, _FARGATE = "aws_eks_cluster", "aws_eks_addon", "aws_eks_fargate_profile"
_CLUSTER_SUBNETS = ("vpc_config", 0, "subnet_ids")


def takes(document: Document) -> bool:
    if isinstance(document, Resource):
        return True
    data = None if document.kind else document.data
    if not isinstance(data, dict):
        return False
    return data.keys() == {"format_version"} or any(
        data.keys() >= pair
        for pair in ({"format_version", "terraform_version"}, {"lineage", "serial"})
    )


def unpack(documents: Sequence[Document], flags: Flags, diagnostics: Diagnostics) -> list[Document]:
    secrets = Secrets()
    files = [TerraformFile(each, secrets, prior_state=flags.prior_state) for each in documents]
    files = [each for each in files if not any(other.supersedes(each) for other in files)]
    resources = [each for file in files for each in file.resources]
    owners = _owners(resources)
    if chosen := _chosen_cluster(files, flags.cluster):
        foreign = {e.file for e in owners} - {e.file for e in owners if owners[e] == chosen}
        resources = [
            e for e in resources if owners.get(e, chosen) == chosen and e.file not in foreign
        ]
    untagged = [each for each in of_type(resources, SELF_MANAGED) if each not in owners]
    sentence = "Auto Scaling groups that no tag ties to the cluster are left out: {}."
    diagnostics.assume(sentence, *(each.address for each in untagged))
    resources = [each for each in resources if each not in untagged]
    if any(each.is_partial for each in files):
        diagnostics.assume("The Terraform plan is partial. What it does not target stays as it is.")
    return [*resources, *manifests.objects_of(resources, diagnostics)]


def _owners(resources: Sequence[Resource]) -> dict[Resource, str]:
    """The name of each resource's cluster, where something shows it."""
    clusters = of_type(resources, _CLUSTER)
    owners = {each: each.text("name") or each.address for each in clusters}
    for each in resources:
        if each.type in (MANAGED, _ADDON, _FARGATE) and not each.is_data:
            cluster = related(each, [("cluster_name",)], clusters)
            name = owners[cluster] if cluster else each.text("cluster_name")
        elif each.type == SELF_MANAGED and not each.is_unknown("tag"):
            tagged = min(tagging.clusters_of(groups.scaling_group_tags(each)), default="")
            name = next((owners[c] for c in clusters if c.get("name") == tagged), "")
            if not (name := name or each.file.secrets.hide(tagged, bool(each.sensitive))):
                continue
        elif each.type == SELF_MANAGED or each.type.startswith(("kube", "helm_")):
            name = ""
        else:
            continue
        depths = range(len(each.module), -1, -1)
        around = (in_module(each.file, each.module[:depth], clusters) for depth in depths)
        nearest = next(filter(None, around), clusters)
        if name := name or (owners[nearest[0]] if len(nearest) == 1 else ""):
            owners[each] = name
    return owners


def _chosen_cluster(files: Sequence[TerraformFile], wanted: str | None) -> str | None:
    """None where there is nothing to choose from."""
    before = set(_owners([each for file in files for each in file.prior]).values())
    names = sorted(set(_owners([each for file in files for each in file.planned]).values()))
    source = files[-1].source
    if before and not names:
        hint = "To plan the cluster as it stands, give its state: terraform show -json"
        raise InputError(f"this Terraform plan destroys {listed(sorted(before))}", source, hint)
    if len(names) < 2:
        return names[0] if len(before) > 1 else None
    if wanted in names:
        return wanted
    config = f"{{apiVersion: bayplan/v1, kind: Config, metadata: {{name: {names[0]}}}}}"
    raise InputError(
        f"this describes several clusters, {listed(names, 20)}, and bayplan plans one at a time",
        source,
        (wanted and suggestion(wanted, names))
        or f"Choose one by adding a file that holds: {config}",
    )


def version(documents: Sequence[Document]) -> KubernetesVersion | None:
    stating = (*of_type(documents, MANAGED), *of_type(documents, _CLUSTER))
    return next(filter(None, (each.field("version").version() for each in stating[::-1])), None)


def read(documents: Sequence[Document], context: SourceContext) -> InfrastructureSpec:
    resources = [each for each in documents if isinstance(each, Resource)]
    diagnostics, secrets = context.diagnostics, resources[0].file.secrets
    secrets.exempt_text_in(each.template for each in context.objects.cluster.workloads)
    cluster = next(reversed(of_type(resources, _CLUSTER)), None)
    named = [(cluster, "name")] if cluster else [(e, "cluster_name") for e in resources]
    name = next((e.text(key) for e, key in named if e.get(key) and not e.is_sensitive(key)), None)
    region = _region(resources)
    network = Network(resources, region)
    specs = _read_groups(GroupReader(resources, name, network, diagnostics))
    changes: list[NodeGroupSpec] = []
    if context.objects.cluster.nodes and not context.flags.prior_state:
        before = _prior(resources)
        reader = GroupReader(before, name, Network(before, region), Diagnostics())
        changes = list(groups.changes(_read_groups(reader), specs))
    manifests.report_unseen_pods(resources, context.objects.cluster, diagnostics)
    spec = InfrastructureSpec(
        ClusterSpec(name, region=region or None, fargate=_fargate_selectors(resources)),
        node_groups=(*specs, *(each for each in changes if each.max_count == 0)),
        set_groups=tuple(changes),
        subnets=tuple(network.subnets.values()),
        placement_groups=tuple(
            map(groups.placement_group, of_type(resources, "aws_placement_group"))
        ),
    )
    if cluster or of_type(resources, _ADDON):
        spec = _with_addons(spec, cluster, of_type(resources, _ADDON), diagnostics)
    if cluster:
        spec = _with_cluster(spec, cluster, network)
    if secrets.is_used:
        diagnostics.assume("Text that Terraform holds as sensitive is shown as sensitive-N.")
    return spec


def _prior(resources: Sequence[Resource]) -> list[Resource]:
    """The same cluster's resources, before the plan is applied."""
    own = set(_owners(resources).values())
    found = [each for file in dict.fromkeys(e.file for e in resources) for each in file.prior]
    owners = _owners(found)
    return [e for e in found if e.type not in (MANAGED, SELF_MANAGED) or owners.get(e) in own]


def _region(resources: Sequence[Resource]) -> str:
    for each in of_type(resources, _CLUSTER, MANAGED):
        providers = dig(each.file.data, "configuration", "provider_config")
        constant = dig(providers, "aws", "expressions", "region", "constant_value")
        # Before version 6 of the provider, a resource has no region of its own.
        in_arn = "".join(each.text("arn").split(":")[3:4])
        if region := aws_region_of(each.text("region") or in_arn or str(constant)):
            return region
    return ""


def _read_groups(reader: GroupReader) -> tuple[NodeGroupSpec, ...]:
    # Of two files that describe one group, the later counts.
    found = of_type(reader.resources, MANAGED, SELF_MANAGED)
    latest = {(each.address, groups.short_name(each)): each for each in found}
    blanks = with_free_names((NodeGroupSpec(name) for _, name in latest), ())
    specs = []
    for blank, group in zip(blanks, latest.values(), strict=True):
        try:
            specs.append(reader.read(group, blank.name))
        except FieldError as error:
            reader.diagnostics.left_out(group_id(blank.name), error)
    return tuple(specs)


def _with_cluster(
    spec: InfrastructureSpec, cluster: Resource, network: Network
) -> InfrastructureSpec:
    subnets = [each.name for each in network.stated(cluster, _CLUSTER_SUBNETS)]
    subnets = subnets or list(map(name_of, _new_cluster_subnets(cluster)))
    own = replace(
        spec.cluster,
        source=cluster.source,
        id=cluster.id,
        created_by="Terraform",
        vpc=VpcSpec(
            cluster.field("vpc_config"),
            cluster.text("vpc_config", 0, "vpc_id") or None,
            control_plane_subnets=tuple(subnets),
        ),
    )
    if not cluster.get("compute_config", 0, "enabled"):
        return replace(spec, cluster=own)
    named = cluster.field("compute_config", 0, "node_pools").items()
    names = [each.choice(auto_mode.BUILT_IN_POOLS) for each in named]
    selected = NodeClassSpec(subnets=FrozenDict(dict.fromkeys(subnets)))
    pools = [
        replace(auto_mode.built_in_pool(n, cluster.source), node_class=selected) for n in names
    ]
    karpenter = KarpenterSpec("EKS Auto Mode", cluster.id, cluster.source)
    own = replace(own, karpenter=karpenter, has_node_pools=bool(pools))
    return replace(spec, cluster=own, node_groups=(*spec.node_groups, *pools))


def _new_cluster_subnets(cluster: Resource) -> list[Resource]:
    """The eks module also refers to the nodes' subnets, but uses them only if it has no others."""
    own = likeliest(variable_referents(cluster, "control_plane_subnet_ids"), SUBNET)
    return own or likeliest(referents(cluster, *_CLUSTER_SUBNETS), SUBNET)


def _with_addons(
    spec: InfrastructureSpec,
    cluster: Resource | None,
    resources: Sequence[Resource],
    diagnostics: Diagnostics,
) -> InfrastructureSpec:
    is_bare = cluster is not None and cluster.get("bootstrap_self_managed_addons") is False
    addons = ClusterAddons(() if is_bare else DEFAULT_ADDONS, diagnostics)
    for addon in resources:
        try:
            addons.add(addon.text("addon_name"), partial(_addon_values, addon, diagnostics))
        except FieldError as error:
            diagnostics.invalid(addon.id, error)
    if cluster and cluster.get("kubernetes_network_config", 0, "ip_family") == "ipv6":
        addons.use_ipv6(cluster.source)
    workloads = tuple(addons.workloads.values())
    return replace(spec, cluster=replace(spec.cluster, addons=workloads), cni=addons.cni)


def _addon_values(addon: Resource, diagnostics: Diagnostics) -> Field:
    key = "configuration_values"
    if is_computed(addon, key) or (
        addon.is_unknown(key) and likeliest(referents(addon, key), SUBNET)
    ):
        diagnostics.not_modelled(
            addon.id,
            addon.source,
            f"Its {key} is known only after apply, so the add-on is planned with its defaults.",
            "Plan again after apply. Until then, a Config's `cni` and `subnets` can give the VPC "
            "CNI's settings; then waive this finding.",
        )
    elif addon.is_unknown(key) and referents(addon, key):
        sentence = "Add-ons whose values the plan does not show are taken to have none: {}."
        diagnostics.assume(sentence, addon.text("addon_name"))
    try:
        documents = read_text(str(addon.get(key) or ""), key)
    except InputError:
        raise addon.field(key).error("is not valid YAML or JSON.") from None
    values = documents[0].data if documents else None
    return Field(
        addon, (addon.address, key), addon.file.secrets.masked(values, addon.is_sensitive(key))
    )


def _fargate_selectors(resources: Sequence[Resource]) -> tuple[FargateSelector, ...]:
    return tuple(
        FargateSelector(
            each.text(*at, "namespace"), FrozenDict(tags_at(each, *at, "labels")), each.source
        )
        for each in of_type(resources, _FARGATE)
        for at in each.items("selector")
    )
