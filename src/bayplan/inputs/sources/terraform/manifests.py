"""The Kubernetes objects that Terraform applies, and the pods that it makes and does not show."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bayplan.documents import Document, FieldPath, dig, format_path, read_text
from bayplan.documents.diagnostics import Diagnostics
from bayplan.documents.rendered import RenderedDocument
from bayplan.inputs.kubernetes.objects.kinds import kind_of
from bayplan.inputs.sources.terraform.network import SUBNET, name_of
from bayplan.inputs.sources.terraform.references import likeliest, referents
from bayplan.inputs.sources.terraform.resources import Resource, of_type
from bayplan.model.cluster import Cluster
from bayplan.model.errors import InputError
from bayplan.model.findings import NOT_MODELLED, Finding

_NOT_READ = ("Secret", "CustomResourceDefinition")
_OF_NODES = ("karpenter.", "eks.amazonaws.com/", "crd.k8s.amazonaws.com/")
_NO_BEARING = frozenset(
    """annotations args command env envFrom image instanceProfile parameters role securityGroups
    securityGroupSelectorTerms tags""".split()  # noqa: SIM905
)
_WITH_PODS = [
    f"kubernetes_{kind}{version}"
    for kind in ("deployment", "stateful_set", "daemonset", "daemon_set", "job", "cron_job", "pod")
    for version in ("", "_v1")
]
_RELEASE_LABELS = ("app.kubernetes.io/instance", "release")
_GIVE_IT = "Add its manifest to the input and waive this finding, or plan again after apply."


class _UnreadableError(Exception):
    """Its argument completes "The object is missing from the plan, since"."""


def objects_of(resources: Iterable[Resource], diagnostics: Diagnostics) -> Iterator[Document]:
    missing = []
    for resource in resources:
        if resource.type not in ("kubectl_manifest", "kubernetes_manifest"):
            continue
        if (resource.get("kind") or resource.get("manifest", "kind")) in _NOT_READ:
            continue
        try:
            read = _from_text if resource.type == "kubectl_manifest" else _from_value
            yield RenderedDocument(read(resource), resource.source)
        except _UnreadableError as why:
            missing.append(_missing(resource, f"Its object is not in the plan: {why}.", _GIVE_IT))
    diagnostics.fold(missing)


def _from_text(resource: Resource) -> Any:
    """`yaml_body` is always marked, and its copy never is, whatever went into it."""
    try:
        documents = read_text(resource.text("yaml_body_parsed"), resource.address)
    except InputError:
        raise _UnreadableError("yaml_body is not valid YAML") from None
    if not (documents and documents[0].kind):
        raise _UnreadableError("yaml_body is known only after apply")
    return resource.file.secrets.masked(documents[0].data, sensitive=False)


def _from_value(resource: Resource) -> Any:
    if resource.is_sensitive("manifest"):
        raise _UnreadableError("all of manifest is sensitive")
    data = resource.file.secrets.masked(resource.masked("manifest"), sensitive=False)
    version, kind = dig(data, "apiVersion"), dig(data, "kind")
    if not (isinstance(version, str) and isinstance(kind, str)):
        raise _UnreadableError("manifest is known only after apply")
    if not (kind_of(version, kind) or version.startswith(_OF_NODES)):
        return data
    unknown = [path[1:] for path in resource.unknown if path[0] == "manifest"]
    filled = _subnets(resource, [path for path in unknown if _names_a_subnet(path)])
    for path in unknown:
        if path in filled or path[-1] in ("image", "role", "value") or isinstance(path[-1], int):
            dig(data, *path[:-1])[path[-1]] = filled.get(path, "unknown")
        if path not in filled and (_names_a_subnet(path) or _NO_BEARING.isdisjoint(path)):
            raise _UnreadableError(f"{format_path(path)} is known only after apply")
    return data


def _names_a_subnet(path: FieldPath) -> bool:
    return path[:2] in (("spec", "subnet"), ("spec", "subnetSelectorTerms"))


def _subnets(resource: Resource, paths: list[FieldPath]) -> dict[FieldPath, str]:
    """Fills in new subnets where it refers to exactly as many as it lacks."""
    found = likeliest(referents(resource, "manifest"), SUBNET)
    name = resource.get("manifest", "metadata", "name")
    found = [each for each in found if each.get("availability_zone") == name] or found
    fits = len(found) == len(paths) and all(path[-1] in ("subnet", "id") for path in paths)
    return dict(zip(paths, map(name_of, found), strict=True)) if fits else {}


def report_unseen_pods(
    resources: Sequence[Resource], cluster: Cluster, diagnostics: Diagnostics
) -> None:
    labels = (each.template.labels for each in cluster.workloads)
    releases = {each[key] for each in labels for key in _RELEASE_LABELS if key in each}
    names = {each.name for each in cluster.workloads}
    missing = []
    for each in of_type(resources, *_WITH_PODS):
        if each.text("metadata", 0, "name") not in names:
            message = "Resources of its type are not read, so its pods are missing from the plan."
            missing.append(_missing(each, message, "Add its manifest or a snapshot to the input."))
    for each in of_type(resources, "helm_release"):
        if each.text("name") not in releases | names:
            fix = "Add the output of `helm get manifest` or `helm template`, or a snapshot."
            missing.append(_missing(each, "Its chart's pods are missing from the plan.", fix))
    diagnostics.fold(missing)


def _missing(resource: Resource, message: str, fix: str) -> Finding:
    return Finding.at(resource.source, "warning", NOT_MODELLED, resource.id, message, fix)
