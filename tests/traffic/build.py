"""Services over pods that already run, so that a test says exactly where each endpoint is."""

import bayplan
from tests import builders as b
from tests.rollouts.build import hpa

AUTO = {"service.kubernetes.io/topology-mode": "Auto"}
NODES = b.zoned("a1", "b1", "c1")


def service(annotations=None, **spec):
    made = b.service("web", "web", metadata={"annotations": annotations or {}})
    made["spec"] |= spec
    return made


def pods_on(*nodes, unready=(), terminating=(), **fields):
    """They are called web-0, web-1 and so on. The other arguments hold such numbers."""
    pods = [
        b.running(f"web-{n}", node, app="web", terminating=n in terminating, **fields)
        for n, node in enumerate(nodes)
    ]
    for n in unready:
        pods[n]["status"]["conditions"][0]["status"] = "False"
    return pods


def autoscaler(low, high):
    return hpa("web", low, high)


def endpoint_slice(*endpoints, version="v1", name="web-1", family="IPv4"):
    labels = {"kubernetes.io/service-name": "web"}
    made = b.manifest("EndpointSlice", name, labels=labels, endpoints=list(endpoints))
    fields = {"addressType": family, "ports": [{"name": "", "port": 80}]}
    return made | fields | {"apiVersion": f"discovery.k8s.io/{version}"}


def route(*manifests, version=None, valid=True, **options):
    return bayplan.route(b.load(*manifests, version=version, valid=valid), "svc/web", **options)


def answering(reply):
    """Each client node, to the nodes of its endpoints."""
    return {c.node: sorted(each.node for each in c.endpoints) for c in reply.clients}


def moment(moments, name):
    return next(each for each in moments if each.name == name)
