"""Replies of AWS, with the keys and types that its service models give them."""

from ipaddress import IPv4Address

ZONE = "eu-west-1a"


def tags(pairs):
    return [{"Key": key, "Value": value} for key, value in (pairs or {}).items()]


def subnet(id="subnet-a", cidr="10.0.0.0/24", zone=ZONE, free=251, vpc="vpc-1", tagged=None):
    return {
        "SubnetId": id,
        "VpcId": vpc,
        "CidrBlock": cidr,
        "AvailabilityZone": zone,
        "AvailableIpAddressCount": free,
        "Tags": tags(tagged),
    }


def eni(first, count=1, *, index=0, subnet="subnet-a", prefixes=(), **fields):
    """As it stands inside an instance, with `count` addresses from `first` on."""
    addresses = [str(IPv4Address(first) + step) for step in range(count)]
    return {
        "NetworkInterfaceId": f"eni-{int(IPv4Address(first)):08x}",
        "SubnetId": subnet,
        "VpcId": "vpc-1",
        "InterfaceType": "interface",
        "Attachment": {"DeviceIndex": index, "NetworkCardIndex": 0},
        "PrivateIpAddress": first,
        "PrivateIpAddresses": [{"PrivateIpAddress": a, "Primary": a == first} for a in addresses],
        "Ipv4Prefixes": [{"Ipv4Prefix": prefix} for prefix in prefixes],
        **fields,
    }


def listed(interface, owner=None, tagged=None):
    """The same interface as describe-network-interfaces has it."""
    own = {key: value for key, value in interface.items() if key != "Attachment"}
    attached = {"Attachment": interface["Attachment"] | {"InstanceId": owner}} if owner else {}
    return own | attached | {"AvailabilityZone": ZONE, "TagSet": tags(tagged)}


def instance(id, *enis, type="m5.large", zone=ZONE, state="running", tagged=None):
    return {
        "InstanceId": id,
        "InstanceType": type,
        "State": {"Name": state},
        "Placement": {"AvailabilityZone": zone},
        "SubnetId": enis[0]["SubnetId"],
        "VpcId": "vpc-1",
        "PrivateIpAddress": enis[0]["PrivateIpAddress"],
        "NetworkInterfaces": list(enis),
        "Tags": tags(tagged),
    }


def reservations(*instances):
    return {"Reservations": [{"Instances": [each]} for each in instances]}


def of_group(name="web", cluster="shop"):
    return {"eks:nodegroup-name": name, "eks:cluster-name": cluster}


def member(id, zone=ZONE, state="InService"):
    return {
        "InstanceId": id,
        "InstanceType": "m5.large",
        "AvailabilityZone": zone,
        "LifecycleState": state,
    }


def scaling_group(name, *members, most=6, tagged=None, zone=ZONE, subnets="subnet-a"):
    return {
        "AutoScalingGroupName": name,
        "DesiredCapacity": sum(each["LifecycleState"] == "InService" for each in members),
        "MaxSize": most,
        "AvailabilityZones": [zone],
        "VPCZoneIdentifier": subnets,
        "Instances": list(members),
        "Tags": tags(tagged),
    }


def managed_group(name="web", desired=2, most=5):
    return {
        "nodegroup": {
            "nodegroupName": name,
            "clusterName": "shop",
            "scalingConfig": {"minSize": 1, "maxSize": most, "desiredSize": desired},
            "instanceTypes": ["m5a.xlarge"],
            "subnets": ["subnet-a"],
            "amiType": "BOTTLEROCKET_x86_64",
            "labels": {"tier": "front"},
            "taints": [{"key": "only", "value": "web", "effect": "NO_SCHEDULE"}],
            "resources": {"autoScalingGroups": [{"name": "eks-web-1"}]},
        }
    }


def eksctl_group(name="web", desired=4, most=6, type="m5a.xlarge"):
    return {
        "Cluster": "shop",
        "Name": name,
        "MaxSize": most,
        "MinSize": 1,
        "DesiredCapacity": desired,
        "InstanceType": type,
        "ImageID": "AL2_x86_64",
        "AutoScalingGroupName": "eks-web-1",
        "Type": "managed",
    }
