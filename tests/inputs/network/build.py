"""Short ways to write the objects that bear on addresses, and to look at the result."""

from tests.inputs.aws.build import ZONE
from tests.inputs.merge.build import container, template, thing, workload

CUSTOM = "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"
PREFIXES = "ENABLE_PREFIX_DELEGATION"


def node(name="n1", zone=ZONE, ip=None, type="m5.large", labels=None, capacity=None, **metadata):
    """It is the instance `i-<name>`, in the managed group `web`."""
    own = {
        "eks.amazonaws.com/nodegroup": "web",
        "node.kubernetes.io/instance-type": type,
        "topology.kubernetes.io/zone": zone,
    }
    status = {
        "capacity": {"cpu": 2, "memory": "7Gi", "pods": 29, **(capacity or {})},
        "addresses": [{"type": "InternalIP", "address": ip}] if ip else [],
    }
    metadata = {"uid": "u", "labels": own | (labels or {}), **metadata}
    spec = {"providerID": f"aws:///{zone}/i-{name}"}
    return thing("v1", "Node", name, metadata=metadata, spec=spec, status=status)


def agent(name, *containers, **spec):
    pods = template(containers=list(containers), hostNetwork=True, **spec)
    return workload("DaemonSet", name, metadata={"namespace": "kube-system"}, template=pods)


def aws_node(**variables):
    env = [
        {"name": name, "valueFrom" if isinstance(value, dict) else "value": value}
        for name, value in variables.items()
    ]
    return agent("aws-node", container("aws-node", env=env))


def eni_config(name, subnet):
    return thing("crd.k8s.amazonaws.com/v1alpha1", "ENIConfig", name, spec={"subnet": subnet})


def subnets(cluster, *fields):
    by_name = {each.name: [getattr(each, f) for f in fields] for each in cluster.network.subnets}
    return {name: tuple(row) if len(row) > 1 else row[0] for name, row in by_name.items()}


def networks(nodes, field="subnet"):
    return [each.network and getattr(each.network, field) for each in nodes]


def assumes(cluster, words):
    return any(words in sentence for sentence in cluster.network.assumptions)
