"""What a pod as a whole asks for, worked out from its containers."""

from collections.abc import Callable, Mapping

from bayplan.model.frozen import EMPTY
from bayplan.model.pods import Container, PodTemplate
from bayplan.model.quantity import CPU, HUGEPAGES_PREFIX, MEMORY, MI

Amounts = dict[str, int]
"""Resource name to millis."""

STAND_INS = {CPU: 100, MEMORY: 200 * MI * 1000}
"""What a container with no request counts for in NodeResourcesFit's score."""


def aggregate(template: PodTemplate, of: Callable[[Container], Mapping[str, int]]) -> Amounts:
    """The larger of the steady state and the heaviest moment of start-up.

    An init container runs beside the sidecars listed before it: sidecar 1, init 5 and app 2
    give 6, but init 5, sidecar 1 and app 2 give 5.
    """
    sidecars: Amounts = {}
    startup: Amounts = {}
    for container in template.init_containers:
        running = _add(sidecars, of(container))
        startup = _larger(startup, running)
        if container.sidecar:
            sidecars = running
    steady = sidecars
    for container in template.containers:
        steady = _add(steady, of(container))
    return _larger(steady, startup)


def pod_requests(
    template: PodTemplate, *, stand_ins: Mapping[str, int] = EMPTY, pod_level: bool = True
) -> Amounts:
    def requests(container: Container) -> Mapping[str, int]:
        resized = container.resized_requests
        return {**stand_ins, **(container.requests if resized is None else resized)}

    total = aggregate(template, requests)
    if pod_level:
        total.update(_pod_level(template.requests))
    return _add(total, template.overhead)


def pod_limits(template: PodTemplate) -> Amounts:
    total = aggregate(template, lambda container: container.limits)
    total.update(_pod_level(template.limits))
    # Overhead raises a limit that exists; it does not put one on an unlimited pod.
    return _add(total, {name: n for name, n in template.overhead.items() if total.get(name)})


def non_zero_requests(template: PodTemplate) -> Amounts:
    """What a placed pod adds to its node in NodeResourcesFit's score."""
    stand_ins = STAND_INS
    if _pod_level(template.requests):
        stated = pod_requests(template)
        stand_ins = {name: amount for name, amount in STAND_INS.items() if name not in stated}
    return pod_requests(template, stand_ins=stand_ins)


def older_non_zero_requests(template: PodTemplate) -> Amounts:
    """Up to 1.31, sidecars count towards start-up only, and a stand-in covers a whole step."""
    steady: Amounts = {}
    for container in template.containers:
        steady = _add(steady, STAND_INS | container.requests)
    sidecars: Amounts = {}
    startup: Amounts = {}
    for container in template.init_containers:
        running = _add(sidecars, container.requests)
        startup = _larger(startup, STAND_INS | running)
        if container.sidecar:
            sidecars = running
    return _add(_larger(steady, startup), template.overhead)


def _pod_level(amounts: Mapping[str, int]) -> Amounts:
    return {
        name: amount
        for name, amount in amounts.items()
        if name in (CPU, MEMORY) or name.startswith(HUGEPAGES_PREFIX)
    }


def _add(total: Amounts, more: Mapping[str, int]) -> Amounts:
    return total | {name: total.get(name, 0) + amount for name, amount in more.items()}


def _larger(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: max(one.get(name, 0), amount) for name, amount in other.items()}
