"""Records layouts on one release: with the controller alone, or with kube-proxy as well."""

import random
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from tests.conformance.control_plane import ControlPlane, Manifest, install
from tests.conformance.traffic import network_namespace, proxy, recording
from tests.conformance.traffic.layouts import ZONE
from tests.conformance.traffic.recording import Recording
from tests.conformance.traffic.services import random_layout
from tests.conformance.traffic.stage import has_topology_keys, minor, staged

_PROXIES_PER_LAYOUT = 3


def record_hints(version: str, seeds: Iterable[int]) -> list[Recording]:
    return list(record_here(version, seeds, routed=False))


def record_routes(version: str, seeds: Iterable[int]) -> list[Recording]:
    """The whole control plane runs in a child process, in a network namespace of its own."""
    install(version)  # There is no network to install from in there.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"routes{recording.SUFFIX}"
        arguments = ["inside", version, str(path), *map(str, seeds)]
        network_namespace.run_module("tests.conformance.traffic", arguments)
        return recording.load(path)


def record_here(version: str, seeds: Iterable[int], *, routed: bool) -> Iterator[Recording]:
    keyed = has_topology_keys(version)
    gates = ["ServiceTopology=true"] if keyed else []
    with ControlPlane(install(version), feature_gates=gates) as plane:
        # The old releases also serve plain HTTP, on every interface, unless told not to.
        flags = ["--concurrent-service-endpoint-syncs=1", *(["--port=0"] if keyed else [])]
        plane.start_controllers(["endpointslice"], flags)
        for seed in seeds:
            layout = random_layout(seed, topology_keys=keyed, routed=routed)
            with staged(plane.client, layout, version, seed) as recorded:
                for turn, node in enumerate(_clients(recorded) if routed else ()):
                    use_nftables = minor(version) >= 31 and (seed + turn) % 2
                    mode = "nftables" if use_nftables else "iptables"
                    proxy.note_rules(plane, recorded, node, mode)
            yield recorded


def _clients(recorded: Recording) -> list[Manifest]:
    """Nodes in as many zones as may be, starting with one that has no zone."""
    nodes = random.Random(recorded.seed).sample(recorded.nodes, len(recorded.nodes))
    zones = [node["metadata"]["labels"].get(ZONE, "") for node in nodes]
    order = sorted(range(len(nodes)), key=lambda at: (zones[:at].count(zones[at]), bool(zones[at])))
    return [nodes[at] for at in order[:_PROXIES_PER_LAYOUT]]
