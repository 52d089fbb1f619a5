"""NodePools for tests."""

from tests import builders as b

TYPE, CAPACITY_TYPE = "node.kubernetes.io/instance-type", "karpenter.sh/capacity-type"


def rule(key, *values, operator="In", **fields):
    return {"key": key, "operator": operator, "values": list(values), **fields}


def pool(*rules, name="apps", template=None, **spec):
    """`template` has further fields for `spec.template.spec`."""
    node_class = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    inner = {"requirements": list(rules), "nodeClassRef": node_class, **(template or {})}
    return b.manifest("NodePool", name, spec={"template": {"spec": inner}, **spec})
