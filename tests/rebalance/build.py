"""Running workloads in a line each, and short ways to read a plan."""

from collections import Counter

import bayplan
from tests import builders as b

BIG = {"cpu": "10", "memory": "20Gi"}


def running(name, on, *, kind="ReplicaSet", replicas=None, annotations=None, own=None, **spec):
    """A workload as a dump shows it. `on` is node names, or a count for each."""
    nodes = list(Counter(on).elements())
    count = None if kind == "DaemonSet" else replicas or len(nodes)
    owner = b.dumped(b.workload(kind, name, count, own=own, **spec))
    metadata = {"annotations": annotations} if annotations else None
    pods = (
        b.running(f"{name}-{n}", node, owner=owner, app=name, metadata=metadata, **spec)
        for n, node in enumerate(nodes)
    )
    return [owner, *pods]


def big_pods(*counts):
    nodes = [b.node(f"n{n}", 64, "128Gi") for n in range(1, len(counts) + 1)]
    return [*nodes, *running("big", {f"n{n}": c for n, c in enumerate(counts, 1)}, **BIG)]


def spreading(*constraints):
    return {"topologySpreadConstraints": list(constraints)}


def rebalance(*manifests, **options) -> bayplan.Rebalance:
    return bayplan.rebalance(b.load(*manifests), **options)


def routes(reply):
    return [(move.from_, move.to) for move in reply.moves]


def why(reply):
    """What stays unbalanced, in one text."""
    return " ".join(each.reason for each in reply.imbalances if not each.restored)
