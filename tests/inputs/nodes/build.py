"""Short ways to write nodes, workloads and descriptions, and to load them."""

import json
from textwrap import dedent

import bayplan
from bayplan.model.names import HOSTNAME, INSTANCE_TYPE, REGION, ZONE
from bayplan.model.quantity import GI


def load(*texts, options=(), objects=()):
    """`options` are those of `--nodes`, and `objects` are dicts."""
    texts = [*map(dedent, texts), *map(json.dumps, objects)]
    inputs = [bayplan.InputText(f"in{n}.yaml", text.encode()) for n, text in enumerate(texts)]
    return bayplan.load(inputs, nodes=options)


def config(body):
    """The body starts on line 3."""
    return "apiVersion: bayplan/v1\nkind: Config\n" + dedent(body).lstrip("\n")


def eksctl(body, metadata="{name: shop, region: eu-west-1}"):
    """The body starts on line 4."""
    head = f"apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {metadata}\n"
    return head + dedent(body).lstrip("\n")


def dumped(name, labels=None, zone="eu-west-1a", memory=7 * GI, taints=(), allocatable=None):
    own = {HOSTNAME: name, INSTANCE_TYPE: "m5.large", **(labels or {})}
    own |= {ZONE: zone, REGION: zone[:-1]} if zone else {}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": own},
        "spec": {"taints": [{"key": each.key, "effect": each.effect} for each in taints]},
        "status": {
            "capacity": {"cpu": 2, "memory": memory, "pods": 29},
            "allocatable": {"cpu": "1900m", "memory": memory - GI, "pods": 29}
            | (allocatable or {}),
        },
    }


def workload(
    name="web",
    namespace="default",
    kind="Deployment",
    *,
    image="example.com/web:1",
    limits=None,
    labels=None,
    node_selector=None,
    **spec,
):
    labels = labels or {"run": name}
    container = {"name": name, "image": image, "resources": {"limits": limits or {}}}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [container], "nodeSelector": node_selector or {}},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"selector": {"matchLabels": labels}, "template": template, **spec},
    }


def running(owner, node):
    """A dumped pod like those of a `workload`."""
    template = owner["spec"]["template"]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": owner["metadata"] | template["metadata"] | {"uid": "1"},
        "spec": template["spec"] | {"nodeName": node},
        "status": {"phase": "Running"},
    }


def addons(cluster):
    return [each for each in cluster.workloads if each.assumed]
