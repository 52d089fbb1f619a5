"""What one region of an account holds, as the records that boto3 returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from ipaddress import ip_network
from typing import Any

from tests.ec2.wire import Record

REGION = "us-west-2"
VPC = "vpc-01"

_RESERVED_ADDRESSES = 5
_CREATED = datetime(2026, 1, 1, tzinfo=UTC)


@dataclass
class Account:
    """Each `add_` returns the record that is served. Further keywords are fields of it."""

    instances: list[Record] = field(default_factory=list)
    subnets: list[Record] = field(default_factory=list)
    interfaces: list[Record] = field(default_factory=list)
    placement_groups: list[Record] = field(default_factory=list)
    scaling_groups: list[Record] = field(default_factory=list)
    node_groups: list[Record] = field(default_factory=list)

    def add_placement_group(
        self, name: str, strategy: str, *, partitions: int | None = None, **fields: Any
    ) -> Record:
        group = {
            "GroupName": name,
            "GroupId": f"pg-{len(self.placement_groups) + 1:017x}",
            "State": "available",
            "Strategy": strategy,
            "PartitionCount": partitions,
            "SpreadLevel": "rack" if strategy == "spread" else None,
        }
        return _added(self.placement_groups, group | fields)

    def add_subnet(self, id: str, cidr: str, zone: str, **fields: Any) -> Record:
        subnet = {
            "SubnetId": id,
            "VpcId": VPC,
            "CidrBlock": cidr,
            "AvailabilityZone": zone,
            "AvailableIpAddressCount": ip_network(cidr).num_addresses - _RESERVED_ADDRESSES,
            "State": "available",
        }
        return _added(self.subnets, subnet | fields)

    def add_instance(
        self,
        id: str,
        zone: str,
        *,
        type: str = "m5.large",
        group: str = "",
        partition: int | None = None,
        subnet: str | None = None,
        address: str | None = None,
        tags: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> Record:
        """With a subnet and an address it gets its primary interface too."""
        ids = {each["GroupName"]: each["GroupId"] for each in self.placement_groups}
        placement = {
            "AvailabilityZone": zone,
            "GroupName": group,
            "GroupId": ids[group] if group else None,
            "PartitionNumber": partition,
            "Tenancy": "default",
        }
        instance = {
            "InstanceId": id,
            "InstanceType": type,
            "State": {"Code": 16, "Name": "running"},
            "LaunchTime": _CREATED,
            "Placement": _present(placement),
            "SubnetId": subnet,
            "VpcId": self._subnet(subnet)["VpcId"] if subnet else VPC,
            "PrivateIpAddress": address,
            "Tags": _tags(tags),
        }
        if subnet and address:
            self.add_interface(subnet, [address], instance=id)
        return _added(self.instances, instance | fields)

    def add_interface(
        self,
        subnet: str,
        addresses: Sequence[str],
        *,
        prefixes: Sequence[str] = (),
        instance: str | None = None,
        **fields: Any,
    ) -> Record:
        """The first address is the primary. All are taken from the subnet's free count."""
        home = self._subnet(subnet)
        taken = len(addresses) + sum(ip_network(each).num_addresses for each in prefixes)
        home["AvailableIpAddressCount"] -= taken
        index = len(self.interfaces_of(instance)) if instance else 0
        attachment = {"InstanceId": instance, "DeviceIndex": index, "NetworkCardIndex": 0}
        interface = {
            "NetworkInterfaceId": f"eni-{len(self.interfaces) + 1:017x}",
            "SubnetId": subnet,
            "VpcId": home["VpcId"],
            "AvailabilityZone": home["AvailabilityZone"],
            "Description": f"aws-K8S-{instance}" if index else "",
            "InterfaceType": "interface",
            "Status": "in-use" if instance else "available",
            "Attachment": attachment if instance else None,
            "PrivateIpAddress": addresses[0],
            "PrivateIpAddresses": [
                {"PrivateIpAddress": each, "Primary": each == addresses[0]} for each in addresses
            ],
            "Ipv4Prefixes": [{"Ipv4Prefix": each} for each in prefixes] or None,
            "TagSet": [],
        }
        return _added(self.interfaces, interface | fields)

    def add_scaling_group(
        self,
        name: str,
        instances: Sequence[Record],
        *,
        most: int,
        tags: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> Record:
        members = [
            {
                "InstanceId": each["InstanceId"],
                "InstanceType": each["InstanceType"],
                "AvailabilityZone": each["Placement"]["AvailabilityZone"],
                "LifecycleState": "InService",
                "HealthStatus": "Healthy",
                "ProtectedFromScaleIn": False,
            }
            for each in instances
        ]
        for each in instances:
            each.setdefault("Tags", []).extend(_tags({"aws:autoscaling:groupName": name}))
        group = {
            "AutoScalingGroupName": name,
            "MinSize": 0,
            "MaxSize": most,
            "DesiredCapacity": len(members),
            "DefaultCooldown": 300,
            "AvailabilityZones": sorted({each["AvailabilityZone"] for each in members}),
            "HealthCheckType": "EC2",
            "CreatedTime": _CREATED,
            "Instances": members,
            "Tags": _tags(tags),
        }
        return _added(self.scaling_groups, group | fields)

    def add_node_group(
        self, cluster: str, name: str, *, desired: int, most: int, **fields: Any
    ) -> Record:
        group = {
            "clusterName": cluster,
            "nodegroupName": name,
            "createdAt": _CREATED,
            "scalingConfig": {"minSize": 0, "maxSize": most, "desiredSize": desired},
        }
        return _added(self.node_groups, group | fields)

    def interfaces_of(self, instance: str) -> list[Record]:
        return [e for e in self.interfaces if e.get("Attachment", {}).get("InstanceId") == instance]

    def _subnet(self, id: str) -> Record:
        (subnet,) = (each for each in self.subnets if each["SubnetId"] == id)
        return subnet


def _added(records: list[Record], record: Record) -> Record:
    records.append(_present(record))
    return records[-1]


def _present(record: Record) -> Record:
    return {name: value for name, value in record.items() if value is not None}


def _tags(tags: Mapping[str, str] | None) -> list[Record]:
    return [{"Key": key, "Value": value} for key, value in (tags or {}).items()]
