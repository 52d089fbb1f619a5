"""What the cluster's own objects say: its Nodes, its CNI, and the autoscalers that run in it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any, TypeVar

from msgspec.structs import replace

from bayplan.documents import Document, dig
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import autoscalers, vpc_cni
from bayplan.inputs.eks.labels import EKSCTL_CLUSTER
from bayplan.inputs.fields import Field, FieldError
from bayplan.inputs.kubernetes.apply.applying import AppliedObjects
from bayplan.inputs.kubernetes.apply.decoding import AppliedObject, is_aws_node
from bayplan.inputs.kubernetes.objects.nodes import NodeObject
from bayplan.inputs.kubernetes.objects.pods import PodObject
from bayplan.inputs.kubernetes.objects.scheduling import LabelSelectorSchema, read_selector
from bayplan.inputs.kubernetes.objects.schema import (
    ApiSchema,
    ObjectSchema,
    api_group,
    decode_leniently,
)
from bayplan.inputs.kubernetes.objects.workloads import WorkloadObject, template_path
from bayplan.inputs.objects import AppliedCluster
from bayplan.inputs.sources.reader import SourceContext
from bayplan.inputs.specs import (
    AwsNodeSpec,
    ClusterSpec,
    CniSpec,
    InfrastructureSpec,
    KarpenterSpec,
    NodeSpec,
    SecurityGroupPolicySpec,
    SecurityGroupsSpec,
)
from bayplan.model.cluster import Cluster
from bayplan.model.cluster_autoscaler import ClusterAutoscalerSettings
from bayplan.model.frozen import FrozenDict
from bayplan.model.karpenter import KarpenterSettings
from bayplan.model.names import object_id
from bayplan.model.network import OtherCni, Variable
from bayplan.model.pods import Pod, PodTemplate
from bayplan.model.workloads import Workload

T = TypeVar("T")

_OF_THE_VPC_CNI = (
    ("crd.k8s.amazonaws.com", "ENIConfig"),
    ("vpcresources.k8s.aws", "SecurityGroupPolicy"),
)

_UNLISTED = (api_group(autoscalers.UNLISTED["apiVersion"]), autoscalers.UNLISTED["kind"])
_STATUS = "cluster-autoscaler-status"
_PRIORITIES = "cluster-autoscaler-priority-expander"
# The status is YAML since 1.30 and a report for people before that. Both give name, then maxSize.
_STATUS_LIMIT = re.compile(
    r"\bname:\s*(\S+)(?:(?!\bname:).)*?maxSize[=:]\s*([0-9]{1,9})", re.I | re.S
)

_CNI_BY_CONTAINER = {
    "antrea-agent": "Antrea",
    "calico-node": "Calico",
    "cilium": "Cilium",
    "cilium-agent": "Cilium",
    "cni-server": "Kube-OVN",
    "flannel": "Flannel",
    "kube-flannel": "Flannel",
    "weave": "Weave Net",
}
_CILIUM_ENI = "Cilium in ENI mode"
# Cilium's chart runs this build of its operator only in ENI mode. A snapshot shows no other sign.
_VPC_CNI_BY_IMAGE = {"cilium/operator-aws": _CILIUM_ENI, "cni-ipvlan-vpc-k8s": "cni-ipvlan-vpc-k8s"}


class _Groups(ApiSchema, frozen=True):
    group_ids: tuple[str, ...] = ()


class _PolicySpec(ApiSchema, frozen=True):
    pod_selector: LabelSelectorSchema | None = None
    service_account_selector: LabelSelectorSchema | None = None
    security_groups: _Groups = _Groups()


class _Policy(ObjectSchema, frozen=True):
    spec: _PolicySpec = _PolicySpec()


def takes(document: Document) -> bool:
    kind = (api_group(document.api_version), document.kind)
    is_of_autoscaler = _config_map_name(document) in (_STATUS, _PRIORITIES)
    return is_of_autoscaler or kind in (*_OF_THE_VPC_CNI, _UNLISTED)


def read(documents: Sequence[Document], context: SourceContext) -> InfrastructureSpec:
    objects = context.objects
    names = (node.labels.get(EKSCTL_CLUSTER) for node in objects.cluster.nodes)
    _report_unlisted(_of_kind(documents, _UNLISTED[1]), context.diagnostics)
    cluster = ClusterSpec(
        name=next(filter(None, names), None),
        security_groups=_security_groups(_of_kind(documents, "SecurityGroupPolicy"), objects),
        kube_system_dumped=_covers_kube_system(objects.applied, objects.cluster),
    )
    return InfrastructureSpec(
        _with_autoscalers(cluster, documents, context),
        _cni(_of_kind(documents, "ENIConfig"), objects),
        tuple(_nodes(objects)),
    )


def _with_autoscalers(
    spec: ClusterSpec, documents: Sequence[Document], context: SourceContext
) -> ClusterSpec:
    cluster = context.objects.cluster
    workloads = [each for each in cluster.workloads if each.replicas]
    # Replicas share one template, and comparing by identity spares hashing each of them.
    pods = {id(pod.template): pod for pod in cluster.pods}.values()
    karpenter = _running(autoscalers.KARPENTER, workloads)
    autoscaler = _running(autoscalers.CLUSTER_AUTOSCALER, (*workloads, *pods))
    statuses = [each for each in documents if _config_map_name(each) == _STATUS]
    owner = karpenter or _running(autoscalers.KARPENTER, pods)
    return replace(
        spec,
        cluster_autoscaler=bool(statuses or autoscaler),
        cluster_autoscaler_settings=_cluster_autoscaler_settings(autoscaler, documents, context),
        max_sizes=_max_sizes(statuses[-1]) if statuses else (),
        karpenter=KarpenterSpec("Karpenter", karpenter.id, karpenter.source) if karpenter else None,
        karpenter_settings=_settings(owner, autoscalers.read_karpenter, context)
        or KarpenterSettings(),
    )


def _report_unlisted(documents: Iterable[Document], diagnostics: Diagnostics) -> None:
    denied = {name for each in documents for name in Field.root(each)["resources"].texts()}
    for name, consequence in autoscalers.IF_UNLISTED.items():
        if name in denied:
            diagnostics.assume(f"The snapshot had no permission to list {name}, so {consequence}.")


def _of_kind(documents: Iterable[Document], kind: str) -> list[Document]:
    return [each for each in documents if each.kind == kind]


def _nodes(objects: AppliedCluster) -> Iterator[NodeSpec]:
    found = {
        entry.value.node.name: (entry.value.internal_address, entry.document)
        for entry in objects.applied.entries(NodeObject)
    }
    return (NodeSpec(node, *found.get(node.name, ())) for node in objects.cluster.nodes)


def _covers_kube_system(applied: AppliedObjects, cluster: Cluster) -> bool:
    return any(pod.template.namespace == "kube-system" for pod in cluster.pods) or any(
        entry.identity.from_server and entry.id.startswith("daemonset/kube-system/")
        for entry in applied.entries(WorkloadObject)
    )


def _config_map_name(document: Document) -> object:
    is_candidate = document.kind == "ConfigMap" and document.may_contain(b"cluster-autoscaler")
    return dig(document.data, "metadata", "name") if is_candidate else None


def _max_sizes(status: Document) -> tuple[tuple[str, int], ...]:
    text = dig(status.data, "data", "status")
    found = _STATUS_LIMIT.findall(text) if isinstance(text, str) else []
    return tuple((name, int(size)) for name, size in found)


def _running(program: re.Pattern[str], owners: Iterable[Workload | Pod]) -> Workload | Pod | None:
    for owner in owners:
        template = owner.template
        if autoscalers.runs(program, template.labels, (c.image for c in template.containers)):
            return owner
    return None


def _settings(
    owner: Workload | Pod | None,
    read: Callable[[Field, str, Diagnostics], T],
    context: SourceContext,
) -> T | None:
    entry = context.objects.applied.in_force.get(owner.id) if owner else None
    if entry is None or entry.document is None:
        return None
    try:
        return read(_pod_spec(entry.document), entry.id, context.diagnostics)
    except FieldError as error:
        context.diagnostics.invalid(entry.id, error)
        return None


def _cluster_autoscaler_settings(
    owner: Workload | Pod | None, documents: Sequence[Document], context: SourceContext
) -> ClusterAutoscalerSettings:
    settings = _settings(owner, autoscalers.read_cluster_autoscaler, context)
    if settings is None or "priority" not in settings.expanders:
        return settings or ClusterAutoscalerSettings()
    for document in [each for each in documents if _config_map_name(each) == _PRIORITIES][-1:]:
        try:
            return replace(settings, priorities=autoscalers.read_priorities(Field.root(document)))
        except FieldError as error:
            namespace = owner.template.namespace if owner else None
            context.diagnostics.left_out(object_id("ConfigMap", namespace, _PRIORITIES), error)
    context.diagnostics.assume(
        f"The priority expander prefers no group, as the input lacks the ConfigMap {_PRIORITIES}."
    )
    return settings


def _cni(eni_configs: Sequence[Document], objects: AppliedCluster) -> CniSpec:
    subnets = FrozenDict(
        {
            root["metadata"]["name"].required_text(): root["spec"]["subnet"]
            for root in map(Field.root, eni_configs)
        }
    )
    aws_node, running = _find_aws_node(objects.applied)
    # Such a CNI counts even beside aws-node, which is often left in place and kept off the nodes.
    other = next(_other_vpc_cnis(objects), None)
    if aws_node is None:
        overlay = _overlay_cni(objects.applied, objects.other_documents)
        return CniSpec(eni_configs=subnets, replaced_by=other or overlay)
    changed = {
        n: each for n, each in aws_node.variables.items() if vpc_cni.STOCK.get(n) != each.value
    }
    return CniSpec(FrozenDict(changed), aws_node.source, subnets, aws_node, running, other)


def _find_aws_node(applied: AppliedObjects) -> tuple[AwsNodeSpec | None, AwsNodeSpec | None]:
    """As it will be once the input is applied, and as a dump shows it running."""
    latest = next((e for e in applied.entries(WorkloadObject) if is_aws_node(e.value)), None)
    versions = latest.versions() if latest else ()
    dumped = next((each for each in versions if each.identity.from_server), None) or _newest_pod(
        applied
    )
    return _read_aws_node(latest or dumped), _read_aws_node(dumped)


def _newest_pod(applied: AppliedObjects) -> AppliedObject[PodObject] | None:
    pods = (entry for entry in applied.entries(PodObject) if is_aws_node(entry.value))
    return max(pods, key=lambda entry: entry.value.pod.started or 0.0, default=None)


def _pod_spec(document: Document) -> Field:
    """Of a Pod, or of a workload's template."""
    return reduce(getitem, (*template_path(document.kind), "spec"), Field.root(document))


def _read_aws_node(entry: AppliedObject[Any] | None) -> AwsNodeSpec | None:
    if entry is None or entry.document is None:
        return None
    found = AwsNodeSpec(entry.identity.source)
    try:
        containers = _pod_spec(entry.document)["containers"].items()
        named = [each for each in containers if each["name"].value == "aws-node"]
        for container in (named or containers)[:1]:
            _read_container(container, found)
    except FieldError:
        # Only a dumped object escapes validation, and then somebody has edited it.
        found.imports_variables = True
    return found


def _read_container(container: Field, found: AwsNodeSpec) -> None:
    found.imports_variables = bool(container["envFrom"].items())
    for item in container["env"].items():
        name, value = item["name"].script(), item["value"]
        text = value.script() if isinstance(value.value, str) else value.scalar()
        if item["valueFrom"] or "$(" in text:
            found.hidden.append(name)
        else:
            found.variables[name] = Variable(text, item.source)


def _other_vpc_cnis(objects: AppliedCluster) -> Iterator[OtherCni]:
    """Those that give pods addresses of the VPC, as the VPC CNI does."""
    for document in objects.other_documents:
        if name := _vpc_cni_set_up_by(document):
            metadata = decode_leniently(document, ObjectSchema).metadata
            id = object_id(document.kind, metadata.namespace or None, metadata.name)
            yield OtherCni(name, True, id, Field.root(document).source)
    if any(map(_chains_cilium, objects.other_documents)):
        return
    for workload in objects.cluster.workloads:
        for image, name in _VPC_CNI_BY_IMAGE.items():
            if any(image in each.image for each in workload.template.containers):
                yield OtherCni(name, True, workload.id, workload.source)


def _vpc_cni_set_up_by(document: Document) -> str | None:
    match document.kind:
        case "ConfigMap" if document.may_contain(b"ipam") and not _chains_cilium(document):
            return _CILIUM_ENI if dig(document.data, "data", "ipam") == "eni" else None
        case "CiliumNode" if dig(document.data, "status", "eni", "enis"):
            return _CILIUM_ENI
        case "IPPool" if dig(document.data, "spec", "awsSubnetID"):
            return "Calico with an AWS-backed IP pool"
    return None


def _overlay_cni(applied: AppliedObjects, documents: Sequence[Document]) -> OtherCni | None:
    """One that the input installs in place of the VPC CNI, not chained to it."""
    calico_modes = {dig(each.data, "spec", "cni", "type") for each in _installations(documents)}
    if "Calico" in calico_modes:
        return OtherCni("Calico")
    for value in applied.values(WorkloadObject):
        if value.workload.kind != "DaemonSet":
            continue
        name = _cni_in(value.workload.template)
        if name == "Cilium" and any(map(_chains_cilium, documents)):
            continue
        if name == "Calico" and (calico_modes or _is_policy_only(value.workload.template)):
            continue
        if name:
            return OtherCni(name)
    return None


def _installations(documents: Sequence[Document]) -> list[Document]:
    return [
        each
        for each in documents
        if (api_group(each.api_version), each.kind) == ("operator.tigera.io", "Installation")
        and isinstance(dig(each.data, "spec", "cni", "type"), str)
    ]


def _cni_in(template: PodTemplate) -> str | None:
    names = (_CNI_BY_CONTAINER.get(container.name) for container in template.containers)
    return next(filter(None, names), None) if template.host_network else None


def _chains_cilium(document: Document) -> bool:
    if document.kind != "ConfigMap" or not document.may_contain(b"cni-chaining-mode"):
        return False
    return dig(document.data, "data", "cni-chaining-mode") not in (None, "", "none")


def _is_policy_only(template: PodTemplate) -> bool:
    """Beside the VPC CNI, Calico installs no plugin of its own."""
    containers = (*template.init_containers, *template.containers)
    return all(container.name != "install-cni" for container in containers)


def _security_groups(
    documents: Sequence[Document], objects: AppliedCluster
) -> SecurityGroupsSpec | None:
    if not documents:
        return None

    def key(shape: ObjectSchema) -> tuple[str, str]:
        return shape.metadata.namespace or objects.namespace, shape.metadata.name

    latest = {key(each): each.spec for each in (decode_leniently(d, _Policy) for d in documents)}
    policies = (
        SecurityGroupPolicySpec(
            namespace,
            read_selector(spec.pod_selector),
            read_selector(spec.service_account_selector),
        )
        for (namespace, _), spec in latest.items()
        if spec.security_groups.group_ids
    )
    accounts = [
        decode_leniently(each, ObjectSchema)
        for each in _of_kind(objects.other_documents, "ServiceAccount")
    ]
    entries = (objects.applied.in_force.get(each.id) for each in objects.cluster.workloads)
    return SecurityGroupsSpec(
        tuple(each for each in policies if (each.pods, each.service_accounts) != (None, None)),
        {key(each): each.metadata.labels for each in accounts},
        {entry.id: _account_name(entry.document) for entry in entries if entry},
    )


def _account_name(document: Document | None) -> str:
    if document is None:
        return "default"
    try:
        spec = _pod_spec(document)
        return spec["serviceAccountName"].script() or spec["serviceAccount"].script() or "default"
    except FieldError:
        return "default"
