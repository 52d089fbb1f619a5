"""Short builders of Kubernetes objects, as manifests and as a server would return them."""

from copy import deepcopy

API_VERSIONS = {"Job": "batch/v1", "CronJob": "batch/v1", "Rollout": "argoproj.io/v1alpha1"}


def thing(api_version, kind, name, *, metadata=None, **fields):
    metadata = {"name": name, **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def dumped(manifest, **metadata):
    stored = deepcopy(manifest)
    stored["metadata"] |= {"uid": "u", "creationTimestamp": "2026-01-01T00:00:00Z", **metadata}
    return stored


def owned_by(kind, name, api_version=None):
    api_version = api_version or API_VERSIONS.get(kind, "apps/v1")
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "uid": "u", "controller": True}
    return {"ownerReferences": [owner]}


def node(name="n1", version="", **metadata):
    status = {"capacity": {"cpu": 4, "pods": 110}, "nodeInfo": {"kubeletVersion": version}}
    return thing("v1", "Node", name, metadata=metadata, status=status)


def container(name="app", image="app:1", **fields):
    return {"name": name, "image": image, **fields}


def template(image="app:1", labels=None, annotations=None, **spec):
    return {
        "metadata": {"labels": {"app": "web", **(labels or {})}, "annotations": annotations or {}},
        "spec": {"containers": [container(image=image)], **spec},
    }


def workload(kind="Deployment", name="web", *, metadata=None, **spec):
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template(), **spec}
    return thing(API_VERSIONS.get(kind, "apps/v1"), kind, name, metadata=metadata, spec=spec)


def job(name="task", *, metadata=None, **fields):
    spec = {"template": template(restartPolicy="Never")}
    return thing("batch/v1", "Job", name, metadata=metadata, spec=spec, **fields)


def replica_set(hash, revision, replicas, image="app:1"):
    labels = {"app": "web", "pod-template-hash": hash}
    manifest = workload(
        "ReplicaSet",
        f"web-{hash}",
        replicas=replicas,
        selector={"matchLabels": labels},
        template=template(image, labels),
    )
    annotations = {"deployment.kubernetes.io/revision": str(revision)}
    return dumped(manifest, annotations=annotations, **owned_by("Deployment", "web"))


def pod(name="p", *, owner=None, labels=None, status=None, **spec):
    metadata = {"labels": labels or {}, **(owner or {})}
    spec = {"containers": [container()], **spec}
    return thing("v1", "Pod", name, metadata=metadata, spec=spec, status=status or {})


def replica(name, hash="aaa", **spec):
    labels = {"app": "web", "pod-template-hash": hash}
    owner = owned_by("ReplicaSet", f"web-{hash}")
    return dumped(pod(name, owner=owner, labels=labels, **{"nodeName": "n1", **spec}))


def running(replicas=2, **pod_spec):
    """A node, and on it the Deployment `web` at revision aaa."""
    pods = [replica(f"web-aaa-{index}", **pod_spec) for index in range(replicas)]
    return [node(), dumped(workload(replicas=replicas)), replica_set("aaa", 2, replicas), *pods]


def without(kind, objects):
    return [each for each in objects if each["kind"] != kind]
