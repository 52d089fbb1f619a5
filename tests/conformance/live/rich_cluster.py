"""Runs `rich_cluster.yaml` on the real control plane until it has settled."""

import json
import subprocess
from pathlib import Path

from tests.builders import node
from tests.conformance.control_plane import Client, ControlPlane, Manifest, wait_for
from tests.conformance.control_plane.kubelet import Kubelet
from tests.conformance.control_plane.pod_watch import PodWatch

MANIFESTS = Path(__file__).with_suffix(".yaml")
ROLE = Path(__file__).parents[3] / "deploy/snapshot/rbac.yaml"

_CONTROLLERS = """daemonset deployment disruption endpointslice job persistentvolume-binder
    replicaset replicationcontroller resourcequota statefulset"""
_CUSTOM = (
    ("argoproj.io/v1alpha1", "Rollout", "rollouts", "Namespaced"),
    ("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "verticalpodautoscalers", "Namespaced"),
    ("crd.k8s.amazonaws.com/v1alpha1", "ENIConfig", "eniconfigs", "Cluster"),
    ("karpenter.k8s.aws/v1", "EC2NodeClass", "ec2nodeclasses", "Cluster"),
    ("karpenter.sh/v1", "NodePool", "nodepools", "Cluster"),
    ("keda.sh/v1alpha1", "ScaledObject", "scaledobjects", "Namespaced"),
    ("vpcresources.k8s.aws/v1beta1", "SecurityGroupPolicy", "securitygrouppolicies", "Namespaced"),
)
# aws-node 3, web 4, proxy 3, db, migrate, legacy and debug. That of payments fits no node.
_RUNNING = 14


def kubectl(plane: ControlPlane, *arguments: object) -> str:
    command = [plane.binaries / "kubectl", f"--kubeconfig={plane.kubeconfig}"]
    command += [f"--cache-dir={plane.folder / 'cache'}", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(plane: ControlPlane) -> None:
    """Nothing runs afterwards but the API server, so that every reader finds the same state."""
    client = plane.client
    for each in _CUSTOM:
        client.create(_definition(*each))
    for index, name in enumerate(("a1", "a2", "b1"), 1):
        client.create(_node(name, index))
    for version, _, plural, _ in _CUSTOM:
        wait_for(lambda v=version, p=plural: _is_served(client, v, p), plural)
    running = [plane.start_scheduler({}), plane.start_controllers(_CONTROLLERS.split())]
    with Kubelet(plane.connect()) as kubelet, PodWatch(plane.connect(), [kubelet.notice]):
        # The quota turns pods away until its controller has counted, and a bare one is not retried.
        wait_for(lambda: _applies(plane), "the manifests to apply", interval=0.5)
        wait_for(lambda: _has_settled(client), "the pods to run", interval=0.2)
    for process in running:
        process.stop()


def kubeconfig_under(plane: ControlPlane, role: Manifest) -> Path:
    """Of a service account that has this ClusterRole and no other."""
    name, client = role["metadata"]["name"], plane.client
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}
    binding = {
        "apiVersion": role["apiVersion"],
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    }
    for each in (account, role, binding):
        client.create(each)
    review = {
        "user": f"system:serviceaccount:default:{name}",
        "resourceAttributes": {"verb": "list", "resource": "namespaces"},
    }
    asking = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": review,
    }
    wait_for(lambda: client.create(asking)["status"]["allowed"], "the role to take effect")
    token = client.request("POST", f"{client.path(account)}/token", {}).body["status"]["token"]
    config = json.loads(plane.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": token}
    path = plane.folder / f"{name}.json"
    path.write_text(json.dumps(config))
    return path


def _definition(api_version: str, kind: str, plural: str, scope: str) -> Manifest:
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def _node(name: str, index: int) -> Manifest:
    zone = f"us-west-2{name[0]}"
    labels = {"node.kubernetes.io/instance-type": "m5.xlarge", "eks.amazonaws.com/nodegroup": "web"}
    made = node(
        name,
        zone=zone,
        labels=labels,
        images={"web:1": 300} if index == 1 else None,
        providerID=f"aws:///{zone}/i-{index:017x}",
    )
    made["metadata"]["annotations"] = {"example.com/pod-subnet": f"pods-{name[0]}", "x": "CANARY"}
    made["status"] |= {
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
        "addresses": [{"type": "InternalIP", "address": f"10.0.{index}.10"}],
    }
    return made


def _is_served(client: Client, version: str, plural: str) -> bool:
    return all(client.request("GET", f"/apis/{version}{p}").ok for p in ("", f"/{plural}"))


def _applies(plane: ControlPlane) -> bool:
    try:
        kubectl(plane, "apply", "--validate=false", "-f", MANIFESTS)
    except AssertionError as error:
        if "quota" not in str(error):
            raise
        return False
    return True


def _has_settled(client: Client) -> bool:
    phases = [pod["status"]["phase"] for pod in client.list("v1", "Pod")]
    (budget,) = client.list("policy/v1", "PodDisruptionBudget")
    counted = budget.get("status", {}).get("currentHealthy") == 4
    return counted and sorted(phases) == ["Pending"] + ["Running"] * _RUNNING
