"""What a snapshot keeps of AWS's records: the fields and the tags that `inputs/aws` reads."""

from collections.abc import Iterable
from typing import Any

from bayplan.inputs.aws import shapes
from bayplan.live.ec2 import Record
from bayplan.live.snapshot_fields import Tree, joined, read_by, selected

_TAGS = frozenset(
    """alpha.eksctl.io/cluster-name alpha.eksctl.io/nodegroup-name aws:autoscaling:groupName
    aws:eks:cluster-name eks:cluster-name eks:eks-cluster-name eks:nodegroup-name
    eksctl.io/v1alpha2/nodegroup-name karpenter.sh/discovery karpenter.sh/nodepool
    karpenter.sh/provisioner-name node.k8s.amazonaws.com/no_manage
    vpcresources.k8s.aws/trunk-eni-id""".split()  # noqa: SIM905
)
_TAG_PREFIXES = ("kubernetes.io/cluster/", "kubernetes.io/role/", "cni.networking.k8s.aws/cluster/")


def _tags(tags: Any) -> Any:
    return [
        {"Key": tag["Key"], "Value": tag.get("Value", "")}
        for tag in tags
        if tag["Key"] in _TAGS or tag["Key"].startswith(_TAG_PREFIXES)
    ]


def _description(text: Any) -> Any:
    """Those of other tenants name their databases and functions."""
    return text if text.startswith(("aws-K8S-", "aws-k8s-")) else None


_TAGGED: Tree = {"Tags": _tags}
_INTERFACE = joined(read_by(shapes.InterfaceShape), {"TagSet": _tags, "Description": _description})
_INSTANCE = joined(read_by(shapes.InstanceShape), _TAGGED, {"NetworkInterfaces": _INTERFACE})

# By the key of the reply: the field to sort on, since EC2 keeps no order, and what stays.
_RECORDS: dict[str, tuple[str, Tree]] = {
    "Instances": ("InstanceId", _INSTANCE),
    "Subnets": ("SubnetId", joined(read_by(shapes.SubnetShape), _TAGGED)),
    "NetworkInterfaces": ("NetworkInterfaceId", _INTERFACE),
    "PlacementGroups": ("GroupName", read_by(shapes.PlacementGroupShape)),
    "AutoScalingGroups": (
        "AutoScalingGroupName",
        joined(read_by(shapes.ScalingGroupShape), _TAGGED),
    ),
    "nodegroup": ("nodegroupName", read_by(shapes.ManagedGroupShape)),
}


def trimmed(key: str, records: Iterable[Record]) -> list[Record]:
    name, tree = _RECORDS[key]
    return [selected(each, tree) for each in sorted(records, key=lambda each: each[name])]
