"""The replica counts at which `topology-mode: Auto` withholds hints. More replicas can do it."""

from bayplan.questions.traffic.routed import Routed
from bayplan.questions.traffic.subject import Subject


def autoscaled_range(subject: Subject) -> tuple[int, int] | None:
    hpa = subject.autoscaler
    return (hpa.min_replicas, hpa.max_replicas) if hpa else None


def depend_on_the_count(now: Routed) -> bool:
    zones = now.clients.zone_shares
    return not zones.withheld_at(zones.always_enough)


def hints_off_at(subject: Subject, now: Routed, low: int, high: int) -> list[int]:
    """Empty where it is the nodes that are at fault, since no count helps then."""
    zones = now.clients.zone_shares
    if not depend_on_the_count(now):
        return []
    others = _of_other_workloads(subject, now)
    counts = range(max(low, 1), min(high, zones.always_enough) + 1)
    return [count for count in counts if zones.withheld_at(count + others)]


def nearest_counts_with_hints(subject: Subject, now: Routed) -> list[int]:
    """The next below, if there is one, and the next above."""
    replicas = now.ready_count - _of_other_workloads(subject, now)
    top = now.clients.zone_shares.always_enough
    good = set(range(1, top + 1)).difference(hints_off_at(subject, now, 1, top))
    below = max((count for count in good if count < replicas), default=None)
    above = min((count for count in good if count > replicas), default=None)
    return [count for count in (below, above) if count]


def floor_with_hints(subject: Subject, now: Routed) -> int | None:
    """The lowest minReplicas from which every count up to maxReplicas gets hints."""
    span = autoscaled_range(subject)
    off = hints_off_at(subject, now, *span) if span else []
    return off[-1] + 1 if span and off and off[-1] < span[1] else None


def off_during_an_update(subject: Subject, now: Routed) -> list[int]:
    """The counts of ready endpoints that a rolling update may pass through, and that get none."""
    owner = subject.main_owner
    strategy = owner.workload.strategy if owner else None
    if owner is None or strategy is None or strategy.type != "RollingUpdate":
        return []
    surge = strategy.max_surge.of(owner.wanted, round_up=True)
    unavailable = strategy.max_unavailable.of(owner.wanted, round_up=False) or int(not surge)
    return hints_off_at(subject, now, owner.wanted - unavailable, owner.wanted + surge)


def _of_other_workloads(subject: Subject, now: Routed) -> int:
    owner = subject.main_owner
    if owner is None or len(subject.owners) == 1:
        return 0
    own = {pod.id for pod in owner.created}
    return sum(each.ready and each.pod not in own for each in now.endpoints)
