"""Looks up instances' placement groups and partitions in EC2, and caches the results."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from threading import Event, Lock

from msgspec.structs import replace

from bayplan.live.aws import (
    MOST_FILTER_VALUES,
    AwsClient,
    AwsDeniedError,
    AwsError,
    InstanceAddress,
    Record,
    require_boto3,
)
from bayplan.live.controller.decision import InstancePlacement, UnknownPlacement
from bayplan.live.controller.nodes import BootedInstance, ObservedNode
from bayplan.live.controller.status import ControllerStatus
from bayplan.model.errors import BayplanError, UsageError
from bayplan.model.placement_groups import CLUSTER, HOST_SPREAD, PARTITION, SPREAD

PlacementResult = InstancePlacement | UnknownPlacement

REFRESH_SECONDS = 600
OVERDUE_SECONDS = 15
_SHORTEST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 30
_GROUPS = ("DescribePlacementGroups", "PlacementGroups")
_NO_SUCH_GROUP = ("InvalidPlacementGroup.Unknown", "InvalidPlacementGroupId.Malformed")
_ENDED = ("shutting-down", "terminated")
_WITHOUT_AWS = "If only slots are wanted, pass --no-aws."


def require_aws() -> None:
    try:
        require_boto3()
    except UsageError as error:
        raise UsageError(f"{error}\n{_WITHOUT_AWS}") from error


class Ec2Placements:
    """Not thread-safe. It creates no client, and so needs no credentials, until first used."""

    def __init__(self, attempts: int) -> None:
        self._attempts = attempts
        self._clients: dict[str | None, AwsClient] = {}
        self._groups: dict[str, Record] = {}
        """By id. A group's strategy never changes, but its name can be used again."""

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()

    def ask(self, addresses: Iterable[InstanceAddress]) -> dict[InstanceAddress, PlacementResult]:
        """Returns a result for every address. A failed call affects only those that needed it."""
        by_region = defaultdict(set)
        for address in addresses:
            by_region[address.region].add(address.id)
        return {
            InstanceAddress(id, region): answer
            for region, ids in by_region.items()
            for id, answer in self._in_region(region, ids).items()
        }

    def _in_region(self, region: str | None, ids: Collection[str]) -> dict[str, PlacementResult]:
        try:
            client = self._client(region)
            instances = {each["InstanceId"]: each for each in client.instances(ids)}
        except BayplanError as error:
            return dict.fromkeys(ids, self._failure(region, error))
        # A partition's number gives the strategy away, which saves most clusters the second call.
        places = (each.get("Placement", {}) for each in instances.values())
        unsure = [place for place in places if _group_of(place) and not _has_partition(place)]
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

    def _failure(self, region: str | None, error: BayplanError) -> UnknownPlacement:
        unanswered = isinstance(error, AwsError) and not error.code
        # A client that found no credentials never looks again.
        if unanswered and (client := self._clients.pop(region, None)):
            client.close()
        hint = f"\n{_WITHOUT_AWS}" if unanswered or isinstance(error, AwsDeniedError) else ""
        return UnknownPlacement(f"{error}{hint}", failed=True)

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

    def _answer(
        self, id: str, instance: Record | None, failure: UnknownPlacement | None
    ) -> PlacementResult:
        if instance is None:
            return UnknownPlacement(
                f"EC2 does not show {id}: it is very new, gone, or in another account."
            )
        if instance.get("State", {}).get("Name") in _ENDED:
            return UnknownPlacement(f"EC2 has terminated {id}.")
        place = instance.get("Placement", {})
        zone, key = place.get("AvailabilityZone"), _group_of(place)
        if not key:
            return InstancePlacement()
        if _has_partition(place):
            return InstancePlacement(
                place["GroupName"], PARTITION, zone, str(place["PartitionNumber"])
            )
        if key not in self._groups:
            return failure or UnknownPlacement(
                f"EC2 does not show {key}, the placement group of {id}."
            )
        group = self._groups[key]
        strategy = HOST_SPREAD if group.get("SpreadLevel") == "host" else group.get("Strategy", "")
        number = place.get("PartitionNumber")
        if strategy == PARTITION and not number:
            return UnknownPlacement(f"EC2 gives {id} no partition: it may not be running.")
        rack = {PARTITION: str(number), SPREAD: id, CLUSTER: "all"}.get(strategy)
        return InstancePlacement(group.get("GroupName") or key, strategy or "unknown", zone, rack)


@dataclass
class _CacheEntry:
    instance: BootedInstance
    since: float
    due: float
    answer: PlacementResult


class PlacementCache:
    """Calls EC2 from its own thread, so that slots are maintained while EC2 is slow."""

    def __init__(
        self,
        placements: Ec2Placements,
        status: ControllerStatus,
        changed: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`changed` is given the name of each node for which there is a new answer."""
        self._placements, self._status = placements, status
        self._changed, self._clock = changed, clock
        self._entries: dict[str, _CacheEntry] = {}
        self._lock = Lock()
        self._wake = Event()
        self._pause = _SHORTEST_PAUSE_SECONDS

    def want(self, nodes: Iterable[ObservedNode]) -> None:
        """Schedules a lookup of these nodes, in as few calls as possible."""
        with self._lock:
            for observed in nodes:
                self._entry(observed)

    def placement_of(self, observed: ObservedNode) -> PlacementResult | None:
        """Returns what is cached, without waiting for EC2."""
        with self._lock:
            entry = self._entry(observed)
            return entry.answer if entry else None

    def forget(self, name: str) -> None:
        with self._lock:
            self._entries.pop(name, None)

    def _entry(self, observed: ObservedNode) -> _CacheEntry | None:
        name, instance = observed.node.name, observed.instance
        if instance is None:
            self._entries.pop(name, None)
        elif name not in self._entries or self._entries[name].instance != instance:
            now = self._clock()
            self._entries[name] = _CacheEntry(
                instance, now, now, UnknownPlacement("EC2 is being asked.")
            )
            self._wake.set()
        return self._entries.get(name)

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            self._wake.clear()
            if pause := self.ask_due():
                stop.wait(pause)
            else:
                self._wake.wait(_SHORTEST_PAUSE_SECONDS)

    def ask_due(self) -> float:
        """Asks about one batch. Returns how long to leave EC2 alone, or 0 if nothing was due."""
        batch = self._batch()
        if not batch:
            return 0
        self._status.ec2_lookups.inc()
        answers = self._placements.ask(entry.instance.address for _, entry in batch)
        for name, entry in batch:
            if self._record(entry, answers[entry.instance.address]):
                self._changed(name)
        failures = {a.why for a in answers.values() if isinstance(a, UnknownPlacement) and a.failed}
        for why in sorted(failures):
            self._status.error("ec2", why)
        # The VPC CNI draws on the same allowance of calls, and needs it more.
        if failures and not any(isinstance(each, InstancePlacement) for each in answers.values()):
            self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS)
            return self._pause * random.uniform(0.5, 1)
        self._pause = _SHORTEST_PAUSE_SECONDS
        return self._pause

    def _batch(self) -> list[tuple[str, _CacheEntry]]:
        """Once one is due, all that lack an answer come along, the newest first."""
        now = self._clock()
        with self._lock:
            entries = list(self._entries.items())
        if all(entry.due > now for _, entry in entries):
            return []
        asked = [
            (n, e) for n, e in entries if e.due <= now or isinstance(e.answer, UnknownPlacement)
        ]
        asked.sort(key=lambda pair: (pair[1].due > now, -pair[1].since))
        return asked[:MOST_FILTER_VALUES]

    def _record(self, entry: _CacheEntry, answer: PlacementResult) -> bool:
        now, before = self._clock(), entry.answer
        if isinstance(answer, InstancePlacement):
            # At the same moment for all nodes, so that they share calls.
            entry.answer, entry.due = answer, (now // REFRESH_SECONDS + 1) * REFRESH_SECONDS
            return answer != before
        age = now - entry.since
        entry.due = now + min(max(age / 4, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        # What EC2 has said stands until it says otherwise.
        if isinstance(before, UnknownPlacement):
            entry.answer = replace(answer, overdue=age >= OVERDUE_SECONDS)
        return entry.answer != before


def _group_of(place: Record) -> str:
    return str(place.get("GroupId") or place.get("GroupName") or "")


def _has_partition(place: Record) -> bool:
    return bool(place.get("GroupName") and place.get("PartitionNumber"))
