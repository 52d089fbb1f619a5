"""The calls that the stand-in answers. Each returns its whole reply, and the server pages it."""

from collections.abc import Callable, Mapping

from tests.ec2.account import Account
from tests.ec2.selection import check_page_size, filtered, with_ids
from tests.ec2.wire import Record, RefusalError

_IN_A_VPC = {"vpc-id": "VpcId", "subnet-id": "SubnetId", "availability-zone": "AvailabilityZone"}
_INSTANCE_FILTERS = _IN_A_VPC | {
    "availability-zone": "Placement.AvailabilityZone",
    "instance-id": "InstanceId",
    "instance-state-name": "State.Name",
    "placement-group-name": "Placement.GroupName",
    "placement-partition-number": "Placement.PartitionNumber",
}
_INTERFACE_FILTERS = _IN_A_VPC | {
    "attachment.instance-id": "Attachment.InstanceId",
    "description": "Description",
    "interface-type": "InterfaceType",
    "network-interface-id": "NetworkInterfaceId",
}
_GROUP_FILTERS = {
    "group-name": "GroupName",
    "spread-level": "SpreadLevel",
    "state": "State",
    "strategy": "Strategy",
}


def describe_instances(account: Account, request: Record) -> Record:
    check_page_size(request, "InstanceIds")
    shown = _unhidden(account.instances, request)
    named = with_ids(shown, "InstanceId", request.get("InstanceIds"), "InvalidInstanceID.NotFound")
    return {
        "Reservations": [
            {
                "ReservationId": f"r-{each['InstanceId'][2:]}",
                "Instances": [_with_interfaces(account, each)],
            }
            for each in filtered(named, request, _INSTANCE_FILTERS)
        ]
    }


def _with_interfaces(account: Account, instance: Record) -> Record:
    """Inside an instance, an interface names neither its owner nor its zone and tags."""
    interfaces = [
        _without(each, "AvailabilityZone", "TagSet")
        | {"Attachment": _without(each["Attachment"], "InstanceId")}
        for each in account.interfaces_of(instance["InstanceId"])
    ]
    return instance | {"NetworkInterfaces": interfaces}


def _without(record: Record, *names: str) -> Record:
    return {name: value for name, value in record.items() if name not in names}


def _unhidden(records: list[Record], request: Record) -> list[Record]:
    everything = request.get("IncludeManagedResources")
    return [each for each in records if everything or not each.get("Operator", {}).get("Managed")]


def describe_subnets(account: Account, request: Record) -> Record:
    check_page_size(request, "SubnetIds")
    ids = request.get("SubnetIds")
    named = with_ids(account.subnets, "SubnetId", ids, "InvalidSubnetID.NotFound")
    return {"Subnets": filtered(named, request, _IN_A_VPC)}


def describe_network_interfaces(account: Account, request: Record) -> Record:
    check_page_size(request, "NetworkInterfaceIds")
    shown, ids = _unhidden(account.interfaces, request), request.get("NetworkInterfaceIds")
    named = with_ids(shown, "NetworkInterfaceId", ids, "InvalidNetworkInterfaceID.NotFound")
    return {"NetworkInterfaces": filtered(named, request, _INTERFACE_FILTERS)}


def describe_placement_groups(account: Account, request: Record) -> Record:
    groups = account.placement_groups
    for key in ("GroupName", "GroupId"):
        groups = with_ids(groups, key, request.get(f"{key}s"), "InvalidPlacementGroup.Unknown")
    return {"PlacementGroups": filtered(groups, request, _GROUP_FILTERS)}


def describe_auto_scaling_groups(account: Account, request: Record) -> Record:
    """Unlike in EC2, a name that is unknown matches nothing."""
    names = request.get("AutoScalingGroupNames")
    named = [g for g in account.scaling_groups if not names or g["AutoScalingGroupName"] in names]
    return {"AutoScalingGroups": filtered(named, request, {})}


def list_nodegroups(account: Account, request: Record) -> Record:
    ours = (each for each in account.node_groups if each["clusterName"] == request["clusterName"])
    return {"nodegroups": [each["nodegroupName"] for each in ours]}


def describe_nodegroup(account: Account, request: Record) -> Record:
    for group in account.node_groups:
        if all(group[key] == request[key] for key in ("clusterName", "nodegroupName")):
            return {"nodegroup": group}
    raise RefusalError("ResourceNotFoundException", "No such node group was found.", 404)


OPERATIONS: Mapping[str, Callable[[Account, Record], Record]] = {
    "ec2:DescribeInstances": describe_instances,
    "ec2:DescribeSubnets": describe_subnets,
    "ec2:DescribeNetworkInterfaces": describe_network_interfaces,
    "ec2:DescribePlacementGroups": describe_placement_groups,
    "autoscaling:DescribeAutoScalingGroups": describe_auto_scaling_groups,
    "eks:ListNodegroups": list_nodegroups,
    "eks:DescribeNodegroup": describe_nodegroup,
}
