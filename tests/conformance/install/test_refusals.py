"""Admission refuses the same pods as the API server, in the same words."""

from collections.abc import Iterator

import pytest

from tests import builders as b
from tests.conformance.control_plane import Client, ControlPlane, wait_for

TWO = [b.container(name, limits={"cpu": "2"}) for name in ("one", "two")]
RUNTIME = b.manifest(
    "RuntimeClass",
    "sandbox",
    handler="runsc",
    overhead={"podFixed": {"cpu": "250m"}},
    scheduling={"nodeSelector": {"runtime": "gvisor"}},
)
STANDING = (RUNTIME, b.priority_class("low", 5))

# Each name is also the namespace of its case.
CASES = {
    "below-minimum": (b.limit_range(min={"cpu": "200m"}), {"cpu": "100m"}),
    "above-maximum": (b.limit_range(max={"memory": "1Gi"}), {"limits": {"memory": "1536Mi"}}),
    "past-ratio": (
        b.limit_range(maxLimitRequestRatio={"cpu": "2"}),
        {"cpu": "300m", "limits": {"cpu": "1"}},
    ),
    "ratio-without-limit": (b.limit_range(maxLimitRequestRatio={"cpu": "1.5"}), {"cpu": "1"}),
    "pod-maximum": (b.limit_range("Pod", max={"cpu": "3"}), {"containers": TWO}),
    "pod-without-limit": (b.limit_range("Pod", max={"cpu": "3"}), {}),
    "pod-without-request": (b.limit_range("Pod", min={"cpu": "1"}), {}),
    "two-faults": (
        b.limit_range(min={"cpu": "1"}, max={"memory": "1Gi"}),
        {"cpu": "500m", "limits": {"memory": "2Gi"}},
    ),
    "above-default-limit": (b.limit_range(default={"cpu": "500m"}), {"cpu": "1"}),
    "no-pods": (b.quota({"pods": "0"}), {}),
    "over-twice": (
        b.quota({"requests.cpu": "1", "limits.memory": "1Gi"}),
        {"cpu": "1500m", "limits": {"memory": "2Gi"}},
    ),
    "overhead-counts": (b.quota({"cpu": "1"}), {"cpu": "1", "runtimeClassName": "sandbox"}),
    "unstated": (
        b.quota({"limits.cpu": "9", "requests.memory": "9Gi"}),
        {"containers": [b.container("zero"), *TWO]},
    ),
    "unknown-priority": (None, {"priorityClassName": "absent"}),
    "own-priority": (None, {"priorityClassName": "low", "priority": 7}),
    "own-preemption": (None, {"priorityClassName": "low", "preemptionPolicy": "Never"}),
    "unknown-runtime": (None, {"runtimeClassName": "absent"}),
    "own-overhead": (None, {"runtimeClassName": "sandbox", "overhead": {"cpu": "1"}}),
    "overhead-alone": (None, {"overhead": {"cpu": "1"}}),
    "selector-clash": (None, {"runtimeClassName": "sandbox", "nodeSelector": {"runtime": "runc"}}),
}


def inside(namespace, policy):
    return [policy | {"metadata": policy["metadata"] | {"namespace": namespace}}] if policy else []


def submit(client, pod):
    return client.request("POST", client.collection_path(pod), pod, dryRun="All")


@pytest.fixture(scope="module")
def server(binaries) -> Iterator[Client]:
    """A server of its own, since the classes would bear on other suites' pods."""
    with ControlPlane(binaries) as plane:
        client = plane.client
        for each in STANDING:
            client.create(each)
        for name, (policy, _) in CASES.items():
            client.create(b.manifest("Namespace", name))
            for each in inside(name, policy):
                client.create(each)
                if each["kind"] == "ResourceQuota":
                    hard = each["spec"]["hard"]
                    status = {"hard": hard, "used": dict.fromkeys(hard, "0")}
                    client.patch(each, {"status": status}, "status")
        probe = b.pod(priorityClassName="low", runtimeClassName="sandbox")
        wait_for(lambda: submit(client, probe).ok, "admission to see the classes")
        yield client


@pytest.mark.parametrize("name", CASES)
def test_the_refusal_is_the_servers(server, name):
    policy, spec = CASES[name]
    pod = b.pod(namespace=name, **spec)
    wait_for(lambda: not submit(server, pod).ok, "admission to see the policy", patience=10)
    said = submit(server, pod).body["message"]

    template = b.deployment(namespace=name, **spec)
    node = b.node("a1", labels={"runtime": "runc"})
    (finding,) = b.plan(node, *STANDING, *inside(name, policy), template).findings

    prefixes = ('pods "new" is forbidden: ', 'Pod "new" is invalid: ')
    assert said in [prefix + finding.quote for prefix in prefixes]
