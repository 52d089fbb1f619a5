"""Whole installs by the real controllers and scheduler, beside bayplan's plan of the same input."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack

import pytest
import yaml

import bayplan
from tests import builders as b
from tests.conformance.control_plane import ControlPlane, wait_for
from tests.replies import planned

CONTROLLERS = ("deployment", "replicaset", "statefulset", "daemonset", "job")
PREFIX = "node.kubernetes.io/"


class RealCluster:
    """Controllers and scheduler run only during an install, so nothing stirs between tests."""

    def __init__(self, plane: ControlPlane, namespace: str) -> None:
        self._plane, self._client, self._namespace = plane, plane.client, namespace
        self._client.create(b.manifest("Namespace", namespace))

    def install(self, objects, count):
        """Returns the pods, once there are `count` and the scheduler has judged them all."""
        for each in objects:
            where = {} if each["kind"] == "Node" else {"namespace": self._namespace}
            self._client.create(each | {"metadata": each["metadata"] | where})
        with ExitStack() as running:
            running.callback(self._plane.start_controllers(CONTROLLERS).stop)
            wait_for(lambda: len(self._pods()) >= count, f"{count} pods", interval=0.1)
            running.callback(self._plane.start_scheduler({}).stop)
            wait_for(lambda: all(map(_is_judged, self._pods())), "the scheduler", interval=0.1)
            return self._pods()

    def clear(self) -> None:
        for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "Pod", "Node"):
            for each in self._client.list(b.manifest(kind, "")["apiVersion"], kind):
                self._client.delete(each)

    def _pods(self):
        return self._client.list("v1", "Pod", fieldSelector=f"metadata.namespace={self._namespace}")


def _is_judged(pod) -> bool:
    return any(each["type"] == "PodScheduled" for each in pod["status"].get("conditions", ()))


@pytest.fixture(scope="module")
def plane(binaries) -> Iterator[ControlPlane]:
    with ControlPlane(binaries) as started:
        yield started


@pytest.fixture
def real(plane, request) -> Iterator[RealCluster]:
    cluster = RealCluster(plane, request.node.name.replace("_", "-")[:40].rstrip("-"))
    yield cluster
    cluster.clear()


def case(shared, name):
    return list(yaml.safe_load_all((shared / "cases" / f"{name}.yaml").read_text()))


def by_node(pods):
    return Counter(pod["spec"]["nodeName"] for pod in pods if "nodeName" in pod["spec"])


def messages(pods):
    return [p["status"]["conditions"][0]["message"] for p in pods if "nodeName" not in p["spec"]]


def test_tainted_zone_gives_the_same_full_message(real, shared):
    objects = case(shared, "tainted-zone")

    pods, nginx = real.install(objects, 2), planned(b.plan(*objects), "nginx")

    assert (nginx.nodes, [nginx.pending_reason]) == (by_node(pods), messages(pods))


def test_big_pods_split_alike(real, shared):
    objects = case(shared, "big-pods")

    pods, big = real.install(objects, 36), planned(b.plan(*objects), "big")

    assert sorted(big.nodes.values()) == sorted(by_node(pods).values()) == [4] * 4 + [5] * 4


def test_daemons_go_to_the_same_nodes(real):
    objects = [
        b.node("plain"),
        b.node("small", "500m"),
        b.node("cordoned", unschedulable=True, taints=[f"{PREFIX}unschedulable:NoSchedule"]),
        b.node("pressed", taints=[f"{PREFIX}disk-pressure:NoSchedule"]),
        b.node("lost", taints=[f"{PREFIX}unreachable:NoExecute"]),
        b.node("starting", taints=[f"{PREFIX}not-ready:NoSchedule"]),
        b.node("offline", taints=[f"{PREFIX}network-unavailable:NoSchedule"]),
        b.node("gpu", labels={"gpu": "yes"}, taints=["gpu:NoSchedule"]),
        b.daemon_set("logs", cpu=1),
        b.daemon_set("cni", hostNetwork=True),
        b.daemon_set("driver", tolerations=[{"operator": "Exists"}], nodeSelector={"gpu": "yes"}),
    ]

    pods, reply = real.install(objects, 5 + 6 + 1), b.plan(*objects)

    for name in ("logs", "cni", "driver"):
        own = [pod for pod in pods if pod["metadata"]["labels"]["app"] == name]
        found = planned(reply, name)
        assert (found.replicas, found.nodes) == (len(own), by_node(own))
        assert [found.pending_reason] == (messages(own) or [None])


def test_a_pending_stateful_pod_holds_back_the_same_pods(real):
    objects = [
        b.node("a1"),
        b.stateful_set("ordered", 3, cpu=5),
        b.stateful_set("loose", 3, cpu=5, parallel=True),
    ]

    pods = real.install(objects, 1 + 3)

    listed = sorted(each.pod.split("/")[2] for each in b.plan(*objects).pods)
    assert listed == sorted(pod["metadata"]["name"] for pod in pods)


def test_a_rule_can_select_on_every_label_that_a_controller_adds(real):
    workloads = {
        "web": b.deployment(),
        "db": b.stateful_set(),
        "agent": b.daemon_set(),
        "batch": b.job(),
    }

    pods = real.install([b.node("a1"), *workloads.values()], len(workloads))

    unknown = []
    for pod in pods:
        name = pod["metadata"]["name"].partition("-")[0]
        for key in pod["metadata"]["labels"]:
            having = {"matchExpressions": [{"key": key, "operator": "Exists"}]}
            probe = b.pod(labels={}, affinity=b.near(b.term(None, labelSelector=having)))
            reply = bayplan.explain(b.load(b.node("a1"), workloads[name], probe), "pod/new")
            unknown += [f"{name}: {key}"] if reply.message else []
    assert unknown == []
