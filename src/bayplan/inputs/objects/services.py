"""Service."""

from msgspec import field

from bayplan.inputs.objects.selectors import read_labels
from bayplan.inputs.objects.shapes import Identity, ObjectShape, Shape, Strings
from bayplan.model.frozen import EMPTY
from bayplan.model.workloads import Service


class _Spec(Shape, frozen=True):
    selector: Strings = EMPTY
    type: str = ""
    cluster_ip: str = field(default="", name="clusterIP")


class ServiceShape(ObjectShape, frozen=True):
    spec: _Spec = _Spec()


def read_service(shape: ServiceShape, identity: Identity) -> Service:
    return Service(
        namespace=identity.namespace,
        name=identity.name,
        selector=read_labels(shape.spec.selector) or None,
        type=shape.spec.type or "ClusterIP",
        headless=shape.spec.cluster_ip == "None",
        source=identity.source,
    )
