"""Kinds that bayplan does not read: skipped if harmless, reported if an operator makes pods."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from bayplan.documents import Document, dig, dig_list
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.kubernetes.objects.pods import PodObject
from bayplan.inputs.kubernetes.objects.schema import (
    ObjectSchema,
    Owner,
    api_group,
    decode_leniently,
    read_owner,
)
from bayplan.inputs.kubernetes.objects.workloads import WorkloadObject
from bayplan.model.findings import NOT_MODELLED, Finding
from bayplan.model.frozen import Value
from bayplan.model.names import object_id
from bayplan.model.source import Source
from bayplan.model.wording import listed

_KINDS_WITH_PODS = {
    "apps.openshift.io": "DeploymentConfig",
    "argoproj.io": "Application ApplicationSet CronWorkflow Workflow",
    "elasticsearch.k8s.elastic.co": "Elasticsearch",
    "fluxcd.controlplane.io": "ResourceSet",
    "helm.cattle.io": "HelmChart",
    "helm.toolkit.fluxcd.io": "HelmRelease",
    "install.istio.io": "IstioOperator",
    "kafka.strimzi.io": "Kafka KafkaConnect",
    "keda.sh": "ScaledJob",
    "kibana.k8s.elastic.co": "Kibana",
    "kubevirt.io": "VirtualMachine VirtualMachineInstance",
    "kustomize.toolkit.fluxcd.io": "Kustomization",
    "mongodbcommunity.mongodb.com": "MongoDBCommunity",
    "monitoring.coreos.com": "Alertmanager Prometheus PrometheusAgent ThanosRuler",
    "opentelemetry.io": "OpenTelemetryCollector",
    "rabbitmq.com": "RabbitmqCluster",
    "serving.knative.dev": "Service",
    "serving.kserve.io": "InferenceService",
}
# These count copies of data, or are templates that run nothing until something refers to them.
_KINDS_WITHOUT_PODS = ("KafkaTopic", "Stream", "Topic", "Volume")
_TEMPLATE_SUFFIXES = ("Template", "Policy", "Class")
_COUNTS = ("replicas", "replicaCount", "instances", "numberOfInstances")
_MAX_TEMPLATE_DEPTH = 8

# What tools write on the things that they create, where they set no ownerReference.
_CREATOR_LABELS = (
    "alertmanager",
    "app.kubernetes.io/instance",
    "argocd.argoproj.io/instance",
    "cluster-name",
    "helm.toolkit.fluxcd.io/name",
    "install.operator.istio.io/owning-resource",
    "kubevirt.io/vm",
    "kustomize.toolkit.fluxcd.io/name",
    "operator.prometheus.io/name",
    "deploymentconfig",
    "serving.knative.dev/service",
    "serving.kserve.io/inferenceservice",
    "strimzi.io/cluster",
)

_ResourceKey = tuple[str, str, str]

_IRRELEVANT_GROUPS = frozenset(
    """acme.cert-manager.io admissionregistration.k8s.io apiextensions.k8s.io
    apiregistration.k8s.io authentication.k8s.io authorization.k8s.io bitnami.com cert-manager.io
    certificates.k8s.io coordination.k8s.io discovery.k8s.io elbv2.k8s.aws events.k8s.io
    external-secrets.io flowcontrol.apiserver.k8s.io gateway.networking.k8s.io metrics.k8s.io
    networking.istio.io networking.k8s.io rbac.authorization.k8s.io secrets-store.csi.x-k8s.io
    security.istio.io snapshot.storage.k8s.io""".split()  # noqa: SIM905
)
_IRRELEVANT_KINDS = {
    "": "ComponentStatus ConfigMap Endpoints Event PodTemplate Secret ServiceAccount",
    "apps": "ControllerRevision",
    "extensions": "Ingress NetworkPolicy PodSecurityPolicy",
    "monitoring.coreos.com": "AlertmanagerConfig PodMonitor Probe PrometheusRule ServiceMonitor",
    "policy": "PodSecurityPolicy",
    "storage.k8s.io": "VolumeAttributesClass",
}
_MUTATORS = ("MutatingWebhookConfiguration", "MutatingAdmissionPolicy")
_RESIZING = (
    "Requests are planned as written, although a VerticalPodAutoscaler may change them ({})."
)
_MUTATION = "Pods are planned as written, although admission may change them ({})."

_POD_RESOURCES = ("*", "*/*", "pods", "deployments", "statefulsets", "daemonsets", "jobs")


class CustomResource(Value, frozen=True):
    group: str
    kind: str
    namespace: str
    name: str
    owner: Owner | None
    creates_pods: bool
    source: Source


def creates_pods(group: str, kind: str, data: dict[str, Any]) -> bool:
    spec = data.get("spec")
    if dig(data, "status", "phase") in ("Succeeded", "Failed", "Error"):
        return False
    counts = [spec[key] for key in _COUNTS if key in spec] if isinstance(spec, dict) else []
    if 0 in counts or kind in _KINDS_WITHOUT_PODS or kind.endswith(_TEMPLATE_SUFFIXES):
        return False
    return kind in _KINDS_WITH_PODS.get(group, "").split() or _describes_pods(
        spec, _MAX_TEMPLATE_DEPTH
    )


def _describes_pods(data: Any, depth: int) -> bool:
    if isinstance(data, dict):
        if data.get("containers") or any(_is_positive(data.get(key)) for key in _COUNTS):
            return True
        if data.get("podTemplate") or _has_requests(data.get("resources")):
            return True
        data = list(data.values())
    if not depth or not isinstance(data, list):
        return False
    return any(_describes_pods(item, depth - 1) for item in data)


def _has_requests(resources: object) -> bool:
    requests = dig(resources, "requests")
    return isinstance(requests, dict) and not requests.keys().isdisjoint(("cpu", "memory"))


def _is_positive(count: object) -> bool:
    return type(count) is int and count > 0


def _missing_pods(
    resources: Collection[CustomResource],
    workloads: Iterable[WorkloadObject],
    pods: Iterable[PodObject],
) -> Iterator[Finding]:
    """One finding for each kind that creates pods of which the input shows none."""
    wanted = [resource for resource in resources if resource.creates_pods]
    if not wanted:
        return
    owners, creators = _owners_and_creators(workloads, pods)
    owners |= {(r.kind, r.namespace, r.name) for r in resources if _has_created_pods(r, creators)}
    _add_ancestors(owners, resources)
    by_kind: dict[tuple[str, str], list[CustomResource]] = {}
    for resource in wanted:
        if (resource.kind, resource.namespace, resource.name) not in owners:
            by_kind.setdefault((resource.group, resource.kind), []).append(resource)
    yield from map(_missing_pods_finding, by_kind.values())


def _owners_and_creators(
    workloads: Iterable[WorkloadObject], pods: Iterable[PodObject]
) -> tuple[set[_ResourceKey], set[tuple[str, str]]]:
    """The (kind, namespace, name) of every owner, and the (namespace, name) of every creator."""
    shown = {(p.owner, p.pod.template.namespace, p.pod.template.labels) for p in pods}
    creators = {
        (ns, labels[key]) for _, ns, labels in shown for key in _CREATOR_LABELS if key in labels
    }
    owners = {(owner.kind, ns, owner.name) for owner, ns, _ in shown if owner}
    for each in workloads:
        namespace, labels = each.workload.namespace, each.metadata.labels
        if each.owner:
            owners.add((each.owner.kind, namespace, each.owner.name))
        # In a chart's own manifests these labels name the release, and prove nothing.
        if each.metadata.creation_timestamp:
            creators.update((namespace, labels[key]) for key in _CREATOR_LABELS if key in labels)
            creators.add((namespace, each.metadata.annotations.argo_tracking_id.partition(":")[0]))
    # A deployment tool's resource lives in its own namespace and deploys to others.
    return owners, creators | {("", name) for _, name in creators}


def _has_created_pods(resource: CustomResource, creators: set[tuple[str, str]]) -> bool:
    deploys = resource.kind == "Application" or resource.group.endswith("fluxcd.io")
    return ("" if deploys else resource.namespace, resource.name) in creators


def _add_ancestors(owners: set[_ResourceKey], resources: Iterable[CustomResource]) -> None:
    parents = {
        (r.kind, r.namespace, r.name): (r.owner.kind, r.namespace, r.owner.name)
        for r in resources
        if r.owner
    }
    waiting = list(owners)
    while waiting:
        parent = parents.get(waiting.pop())
        if parent and parent not in owners:
            owners.add(parent)
            waiting.append(parent)


def _missing_pods_finding(resources: list[CustomResource]) -> Finding:
    first = resources[0]
    names = listed(resource.name for resource in resources)
    verb = "stands for" if len(resources) == 1 else "stand for"
    return Finding.at(
        first.source,
        "warning",
        NOT_MODELLED,
        object_id(first.kind, first.namespace, first.name),
        f"{first.kind} {names} ({first.group}) {verb} pods that the input does not show, "
        "so the plan leaves no room for them.",
        "Add the rendered workloads, or a dump of the running ones "
        "(kubectl get deploy,sts,ds,rs,pods -A -o json).",
    )


def is_irrelevant(api_version: str, kind: str) -> bool:
    """Well known to have no bearing on where pods go."""
    group = api_group(api_version)
    if group in _IRRELEVANT_GROUPS:
        return kind not in _MUTATORS
    return kind in _IRRELEVANT_KINDS.get(group, "").split()


@dataclass
class OtherKinds:
    namespace: str
    diagnostics: Diagnostics
    custom: dict[tuple[str, str, str, str], CustomResource] = field(default_factory=dict)

    def add(self, document: Document) -> None:
        group, kind = api_group(document.api_version), document.kind
        if is_irrelevant(document.api_version, kind):
            return
        metadata = decode_leniently(document, ObjectSchema).metadata
        name = metadata.name or metadata.generate_name or "(unnamed)"
        if kind in _MUTATORS:
            if _may_change_pods(document.data):
                self.diagnostics.assume(_MUTATION, f"{kind} {name}")
        elif (group, kind) == ("autoscaling.k8s.io", "VerticalPodAutoscaler"):
            if dig(document.data, "spec", "updatePolicy", "updateMode") != "Off":
                self.diagnostics.assume(_RESIZING, name)
        else:
            namespace = metadata.namespace or self.namespace
            self.custom[group, kind, namespace, name] = CustomResource(
                group=group,
                kind=kind,
                namespace=namespace,
                name=name,
                owner=read_owner(metadata, namespace),
                creates_pods=creates_pods(group, kind, document.data),
                source=document.source,
            )

    def report(self, workloads: Iterable[WorkloadObject], pods: Iterable[PodObject]) -> None:
        self.diagnostics.add(*_missing_pods(self.custom.values(), workloads, pods))
        if kinds := {each.kind for each in self.custom.values() if not each.creates_pods}:
            self.diagnostics.assume(
                "Kinds that bayplan does not know were skipped, on the assumption that they "
                f"neither run nor change pods: {listed(sorted(kinds), most=12)}."
            )


def _may_change_pods(mutator: Any) -> bool:
    of_webhooks = [
        rule for each in dig_list(mutator, "webhooks") for rule in dig_list(each, "rules")
    ]
    rules = dig_list(mutator, "spec", "matchConstraints", "resourceRules") + of_webhooks
    resources = [resource for rule in rules for resource in dig_list(rule, "resources")]
    return not rules or any(resource in _POD_RESOURCES for resource in resources)
