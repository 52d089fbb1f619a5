"""Short ways to describe placement groups and their members, and to look at the racks."""

import json

from tests.inputs.aws.build import ZONE, of_group, tags
from tests.inputs.network.build import node
from tests.inputs.nodes.build import config, eksctl

A, B = "eu-west-1a", "eu-west-1b"
NAME, PARTITION = "placement/group-name", "placement/partition"


def declared(strategy="partition", **fields):
    group = {"name": "pg", "strategy": strategy, **fields}
    return config(f"placementGroups: [{json.dumps(group)}]")


def described(strategy="partition", **fields):
    group = {"GroupName": "pg", "GroupId": "pg-0a", "State": "available", "Strategy": strategy}
    return {"PlacementGroups": [group | fields]}


def web(count=2, zones=(A,), kind="managedNodeGroups", **fields):
    """An eksctl group in the placement group `pg`. None leaves a field out."""
    group = {
        "name": "web",
        "desiredCapacity": count,
        "availabilityZones": zones,
        "placement": {"groupName": "pg"},
        **fields,
    }
    return eksctl(f"{kind}: [{json.dumps({k: v for k, v in group.items() if v is not None})}]")


def autoscaled():
    return config("nodeGroups: [{name: web, autoscaled: true}]")


def labelled(name, partition, zone=ZONE):
    return node(name, zone, labels={NAME: "pg", PARTITION: partition})


def placed(name, partition=None, group="pg", **placement):
    """The instance behind the node `name`."""
    number = {"PartitionNumber": partition} if partition else {}
    return {
        "InstanceId": f"i-{name}",
        "InstanceType": "m5.large",
        "Placement": {"AvailabilityZone": ZONE, "GroupName": group, **number, **placement},
        "Tags": tags(of_group()),
    }


def racks(cluster):
    """Without the region, which is always the same."""
    return [each.rack and each.rack.replace("eu-west-1", "") for each in cluster.nodes]
