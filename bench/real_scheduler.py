"""Times kube-scheduler at its best: default sampling and logging, and nothing to wait for.

Every object exists before it starts, its API client is not throttled, and the clock runs from
its first binding to its last, so start-up and filling its caches are not counted.
"""

import time
from collections.abc import Sequence

from bench import mix
from tests.conformance.control_plane import ControlPlane, Manifest, install


def pods_per_second(nodes: Sequence[Manifest], deployments: Sequence[Manifest]) -> float:
    with ControlPlane(install()) as plane:
        for node in nodes:
            plane.client.create(node)
        for deployment in deployments:
            for manifest in mix.replica_set_and_pods(deployment):
                last = plane.client.create(manifest)
        # A pod enters this selection once, when it is bound. A watch costs the server least.
        bindings = plane.connect().watch(
            "v1",
            "Pod",
            fieldSelector="spec.nodeName!=",
            resourceVersion=last["metadata"]["resourceVersion"],
        )
        plane.start_scheduler({})
        next(bindings)
        started = time.perf_counter()
        remaining = len(deployments) * mix.REPLICAS - 1
        for _ in range(remaining):
            next(bindings)
        return remaining / (time.perf_counter() - started)
