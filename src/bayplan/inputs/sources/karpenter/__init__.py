"""Karpenter's NodePools (v1 or v1beta1) and Provisioners (v1alpha5), with their node classes and
NodeClaims. EKS Auto Mode has the same kinds, but for its NodeClass.
"""

from collections.abc import Sequence

from bayplan.documents import Document, FieldPath
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks.known_fields import SchemaCheck
from bayplan.inputs.eks.labels import AUTO_MODE, KARPENTER_AWS
from bayplan.inputs.fields import Field, FieldError
from bayplan.inputs.kubernetes.validation.field_types import struct_fields, struct_named
from bayplan.inputs.kubernetes.validation.unknown_fields import unknown_message
from bayplan.inputs.sources.karpenter.disruption import read_claim
from bayplan.inputs.sources.karpenter.node_pools import read_pool
from bayplan.inputs.sources.reader import SourceContext
from bayplan.inputs.specs import ClusterSpec, InfrastructureSpec
from bayplan.model.names import object_id

_POOLS = (("karpenter.sh", "NodePool"), ("karpenter.sh", "Provisioner"))
_CLASSES = (
    (KARPENTER_AWS, "EC2NodeClass"),
    (KARPENTER_AWS, "AWSNodeTemplate"),
    (AUTO_MODE, "NodeClass"),
)
_CLAIM = ("karpenter.sh", "NodeClaim")
_OVERLAY = ("karpenter.sh", "NodeOverlay")
_MOVED_IN_V1: dict[FieldPath, str] = {
    ("spec", "template", "spec", "kubelet"): "In v1 it is the EC2NodeClass's spec.kubelet.",
    ("spec", "disruption", "expireAfter"): "In v1 it is spec.template.spec.expireAfter.",
}


def takes(document: Document) -> bool:
    return _kind_of(document) in (*_POOLS, *_CLASSES, _CLAIM, _OVERLAY)


def read(documents: Sequence[Document], context: SourceContext) -> InfrastructureSpec:
    diagnostics = context.diagnostics
    checks = {each: check for each in documents if (check := _schema_check(each, diagnostics))}
    known = [
        checks[each].without_unknown(unknown_message, _MOVED_IN_V1.get)
        if each in checks
        else Field.root(each)
        for each in documents
    ]
    roots = _by_name(known, *_POOLS)
    classes = {
        (kind[0], name): root for kind in _CLASSES for name, root in _by_name(known, kind).items()
    }
    pools, claims = [], []
    for name, root in roots.items():
        try:
            pools.append(read_pool(name, root, classes, diagnostics))
        except FieldError as error:
            diagnostics.left_out(object_id(root.document.kind, None, name), error)
    for name, root in _by_name(known, _CLAIM).items():
        try:
            claims.append(read_claim(name, root, roots))
        except FieldError as error:
            diagnostics.left_out(object_id("NodeClaim", None, name), error)
    for name, root in _by_name(known, _OVERLAY).items():
        diagnostics.not_modelled(
            object_id("NodeOverlay", None, name),
            root.source,
            "NodeOverlays are not modelled, so Karpenter may launch other nodes than the plan's.",
            "Give the prices that it sets as `offerings` in a Config, and leave it out.",
        )
    for check in checks.values():
        check.report_wrong_types()
    cluster = ClusterSpec(has_node_pools=bool(roots))
    return InfrastructureSpec(cluster, node_groups=tuple(pools), node_claims=tuple(claims))


def _schema_check(document: Document, diagnostics: Diagnostics) -> SchemaCheck | None:
    """None for what a server has accepted, and for Auto Mode's NodeClass, which has no table."""
    name = f"{document.kind}/{document.api_version.partition('/')[2]}"
    if document.from_server or name not in struct_fields("karpenter"):
        return None
    id = object_id(document.kind, None, Field.root(document)["metadata"]["name"].required_text())
    return SchemaCheck(document, struct_named(name, "karpenter"), lambda path: id, diagnostics)


def _kind_of(document: Document) -> tuple[str, str]:
    return document.api_version.partition("/")[0], document.kind


def _by_name(roots: Sequence[Field], *kinds: tuple[str, str]) -> dict[str, Field]:
    """A manifest is applied over a dumped object, whichever comes first in the input."""
    found: dict[str, Field] = {}
    for root in sorted(roots, key=lambda each: not each.document.from_server):
        if _kind_of(root.document) in kinds:
            name = root["metadata"]["name"].required_text()
            found[name] = _with_subnets_of(found[name], root) if name in found else root
    return found


def _with_subnets_of(earlier: Field, root: Field) -> Field:
    """The subnets that Karpenter has found for a node class stay until its terms change."""
    terms = [each["spec"]["subnetSelectorTerms"].value for each in (earlier, root)]
    if root["status"] or terms[0] != terms[1]:
        return root
    status = {"subnets": earlier["status"]["subnets"].value}
    return Field(root.document, (), root.value | {"status": status})
