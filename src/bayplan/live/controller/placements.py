"""Asks EC2 where instances are."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from bayplan.live.controller.decision import Placement, Unknown
from bayplan.live.ec2 import (
    AwsClient,
    AwsDeniedError,
    AwsError,
    InstanceAddress,
    Record,
    require_boto3,
)
from bayplan.model.errors import BayplanError, UsageError
from bayplan.model.placement import CLUSTER, HOST_SPREAD, PARTITION, SPREAD

Answer = Placement | Unknown

_GROUPS = ("DescribePlacementGroups", "PlacementGroups")
_NO_SUCH_GROUP = ("InvalidPlacementGroup.Unknown", "InvalidPlacementGroupId.Malformed")
_ENDED = ("shutting-down", "terminated")
_WITHOUT_AWS = "If only slots are wanted, pass --no-aws."


def require_aws() -> None:
    try:
        require_boto3()
    except UsageError as error:
        raise UsageError(f"{error}\n{_WITHOUT_AWS}") from error


class Placements:
    """For one thread. It makes no client, and so seeks no credentials, until it is asked."""

    def __init__(self, attempts: int) -> None:
        self._attempts = attempts
        self._clients: dict[str | None, AwsClient] = {}
        self._groups: dict[str, Record] = {}
        """By id. A group's strategy never changes, but its name can be used again."""

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()

    def ask(self, addresses: Iterable[InstanceAddress]) -> dict[InstanceAddress, Answer]:
        """Has an answer for each. A failure spoils only those that needed the call."""
        by_region = defaultdict(set)
        for address in addresses:
            by_region[address.region].add(address.id)
        return {
            InstanceAddress(id, region): answer
            for region, ids in by_region.items()
            for id, answer in self._in_region(region, ids).items()
        }

    def _in_region(self, region: str | None, ids: Collection[str]) -> dict[str, Answer]:
        try:
            client = self._client(region)
            instances = {each["InstanceId"]: each for each in client.instances(ids)}
        except BayplanError as error:
            return dict.fromkeys(ids, self._failure(region, error))
        # A partition's number gives the strategy away, which saves most clusters the second call.
        places = (each.get("Placement", {}) for each in instances.values())
        unsure = [place for place in places if _group_of(place) and not _is_clear(place)]
        failure = None
        try:
            self._describe_groups(client, unsure)
        except BayplanError as error:
            failure = self._failure(region, error)
        return {id: self._answer(id, instances.get(id), failure) for id in ids}

    def _client(self, region: str | None) -> AwsClient:
        if region not in self._clients:
            require_aws()
            self._clients[region] = AwsClient("ec2", region, attempts=self._attempts)
        return self._clients[region]

    def _failure(self, region: str | None, error: BayplanError) -> Unknown:
        unanswered = isinstance(error, AwsError) and not error.code
        # A client that found no credentials never looks again.
        if unanswered and (client := self._clients.pop(region, None)):
            client.close()
        hint = f"\n{_WITHOUT_AWS}" if unanswered or isinstance(error, AwsDeniedError) else ""
        return Unknown(f"{error}{hint}", failed=True)

    def _describe_groups(self, client: AwsClient, places: Collection[Record]) -> None:
        new = [place for place in places if place.get("GroupId") not in self._groups]
        names = filter(None, (place.get("GroupName") for place in new))
        for group in client.matching(*_GROUPS, "group-name", names):
            self._groups |= {group[key]: group for key in ("GroupId", "GroupName") if key in group}
        # A group that another account shares is found by its id alone.
        for id in {place["GroupId"] for place in new if "GroupId" in place} - self._groups.keys():
            try:
                for group in client.items(*_GROUPS, GroupIds=[id]):
                    self._groups[id] = group
            except AwsError as error:
                if error.code not in _NO_SUCH_GROUP:
                    raise

    def _answer(self, id: str, instance: Record | None, failure: Unknown | None) -> Answer:
        if instance is None:
            return Unknown(f"EC2 does not show {id}: it is very new, gone, or in another account.")
        if instance.get("State", {}).get("Name") in _ENDED:
            return Unknown(f"EC2 has terminated {id}.")
        place = instance.get("Placement", {})
        zone, key = place.get("AvailabilityZone"), _group_of(place)
        if not key:
            return Placement()
        if _is_clear(place):
            return Placement(place["GroupName"], PARTITION, zone, str(place["PartitionNumber"]))
        if key not in self._groups:
            return failure or Unknown(f"EC2 does not show {key}, the placement group of {id}.")
        group = self._groups[key]
        strategy = HOST_SPREAD if group.get("SpreadLevel") == "host" else group.get("Strategy", "")
        number = place.get("PartitionNumber")
        if strategy == PARTITION and not number:
            return Unknown(f"EC2 gives {id} no partition: it may not be running.")
        rack = {PARTITION: str(number), SPREAD: id, CLUSTER: "all"}.get(strategy)
        return Placement(group.get("GroupName") or key, strategy or "unknown", zone, rack)


def _group_of(place: Record) -> str:
    return str(place.get("GroupId") or place.get("GroupName") or "")


def _is_clear(place: Record) -> bool:
    return bool(place.get("GroupName") and place.get("PartitionNumber"))
