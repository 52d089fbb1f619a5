"""Short ways to ask about losses and drains."""

import bayplan
from tests.builders import deployment, dumped, load, node, running

RACK = "placement/partition"


def outage(*manifests, runs=3, **options):
    return bayplan.outage(load(*manifests), runs=runs, **options)


def drain(*manifests, **options):
    return bayplan.drain(load(*manifests), **options)


def racked(zone="a", **racks):
    """Each keyword is a node, with its partition or None."""
    return [
        node(name, zone=zone, labels={RACK: str(rack)} if rack else {})
        for name, rack in racks.items()
    ]


def shown(name, *nodes, unready=(), **spec):
    """A Deployment as a dump shows it, with a pod on each of the nodes, numbered from 0."""
    owner = dumped(deployment(name, len(nodes), **spec))
    pods = [running(f"{name}-{n}", on, owner=owner, app=name, **spec) for n, on in enumerate(nodes)]
    for number in unready:
        pods[number]["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    return [owner, *pods]


def group(name="apps", count=3, zones="abc", **fields):
    capacity = {} if "instanceType" in fields else {"capacity": {"cpu": 4, "memory": "16Gi"}}
    return {"name": name, "count": count, "zones": list(zones), **capacity, **fields}


def loss_of(reply, name="web"):
    """For a reply about one kind of domain."""
    (axis,) = reply.domains
    return next(each for each in axis.workloads if each.name.endswith(f"/{name}"))


def phases(reply, name="web"):
    loss = loss_of(reply, name)
    return loss.pending_while_unreachable, loss.pending_after_deletion


def found(reply, code):
    return [each for each in reply.findings if each.code == code]


def warnings(reply):
    return [(each.code, each.object) for each in reply.findings if each.severity != "note"]
