"""A NodePool with running nodes and pods, as a dump shows them."""

from tests import builders as b
from tests.karpenter import build
from tests.karpenter.build import CAPACITY_TYPE, TYPE, rule

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


def pool(*, capacity="on-demand", template=None, **disruption):
    rules = rule(TYPE, "m5.large", "m5.xlarge"), rule(CAPACITY_TYPE, *capacity.split())
    return build.pool(*rules, template=template, disruption=disruption)


def node(name, zone="a", *, capacity="on-demand", size="m5.xlarge", annotations=None):
    labels = {"karpenter.sh/nodepool": "apps", CAPACITY_TYPE: capacity, TYPE: size}
    made = b.node(name, 4, "14Gi", zone=f"us-east-1{zone}", labels=labels)
    made["metadata"]["annotations"] = annotations or {}
    return made


def claim(name, last_pod_event="2026-03-04T11:00:00Z", **metadata):
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodeClaim",
        "metadata": {
            "name": f"claim-{name}",
            "labels": {"karpenter.sh/nodepool": "apps"},
            **metadata,
        },
        "status": {"nodeName": name, "lastPodEventTime": last_pod_event},
    }


def web(*nodes, cpu=1, annotation=None, name="web"):
    """A dumped workload with a pod on each of the nodes."""
    owner = b.dumped(b.workload("ReplicaSet", name, len(nodes), cpu=cpu))
    metadata = {"annotations": {DO_NOT_DISRUPT: annotation} if annotation else {}}
    owner["spec"]["template"]["metadata"] |= metadata
    pods = (
        b.running(f"{name}-{n}", on, owner=owner, app=name, cpu=cpu, metadata=metadata)
        for n, on in enumerate(nodes)
    )
    return [owner, *pods]
