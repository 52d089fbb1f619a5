"""The LimitRanger plugin: a namespace's default requests and limits, and its bounds on them."""

from collections.abc import Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from bayplan.model.frozen import FrozenDict
from bayplan.model.pods import Container, PodTemplate
from bayplan.model.policies import LimitRange, LimitRangeItem
from bayplan.model.quantity import format_millis
from bayplan.simulation.admission.defaults import with_containers
from bayplan.simulation.admission.policies import Forbidden, Policies
from bayplan.simulation.requests import aggregate


def add_defaults(template: PodTemplate, policies: Policies) -> PodTemplate | Forbidden:
    for limit_range in policies.limit_ranges.get(template.namespace, ()):
        template = with_containers(template, partial(_with_defaults, limit_range))
        problem = next(_requests_above_limits(template), None)
        if problem is not None:
            return Forbidden("LimitRanger", problem, limit_range.name)
    return template


def _with_defaults(limit_range: LimitRange, container: Container) -> Container:
    requests: dict[str, int] = {}
    limits: dict[str, int] = {}
    for item in limit_range.items:
        if item.type == "Container":
            requests |= item.default_request
            limits |= item.default
    return replace(
        container,
        requests=FrozenDict(requests | container.requests),
        limits=FrozenDict(limits | container.limits),
    )


def _requests_above_limits(template: PodTemplate) -> Iterator[str]:
    """Validation's complaint when a default limit lands below a container's own request."""
    fields = {"containers": template.containers, "initContainers": template.init_containers}
    for field, containers in fields.items():
        for index, container in enumerate(containers):
            for name, limit in container.limits.items():
                if container.requests.get(name, 0) > limit:
                    yield (
                        f"spec.{field}[{index}].resources.requests: Invalid value: "
                        f'"{format_millis(name, container.requests[name])}": must be less than '
                        f"or equal to {name} limit of {format_millis(name, limit)}"
                    )


def check(template: PodTemplate, policies: Policies) -> PodTemplate | Forbidden:
    for limit_range in policies.limit_ranges.get(template.namespace, ()):
        problems = dict.fromkeys(
            problem
            for item in limit_range.items
            for requests, limits in _subjects(template, item.type)
            for bound in (_below_minimum, _above_maximum, _past_ratio)
            for problem in bound(item, requests, limits)
        )
        if problems:
            message = ", ".join(problems)
            message = f"[{message}]" if len(problems) > 1 else message
            return Forbidden("LimitRanger", message, limit_range.name)
    return template


_Amounts = Mapping[str, int]


def _subjects(template: PodTemplate, kind: str) -> list[tuple[_Amounts, _Amounts]]:
    """The requests and limits that an item of this type bounds."""
    if kind == "Container":
        return [(c.requests, c.limits) for c in (*template.containers, *template.init_containers)]
    if kind == "Pod":
        requests = aggregate(template, lambda container: container.requests) | template.requests
        limits = aggregate(template, lambda container: container.limits) | template.limits
        return [(requests, limits)]
    return []


def _below_minimum(item: LimitRangeItem, requests: _Amounts, limits: _Amounts) -> Iterator[str]:
    for name, least in item.min.items():
        rule = f"minimum {name} usage per {item.type} is {format_millis(name, least)}"
        if name not in requests:
            yield f"{rule}.  No request is specified"
        elif requests[name] < least:
            yield f"{rule}, but request is {format_millis(name, requests[name])}"
        elif limits.get(name, least) < least:
            yield f"{rule}, but limit is {format_millis(name, limits[name])}"


def _above_maximum(item: LimitRangeItem, requests: _Amounts, limits: _Amounts) -> Iterator[str]:
    for name, most in item.max.items():
        rule = f"maximum {name} usage per {item.type} is {format_millis(name, most)}"
        if name not in limits:
            yield f"{rule}.  No limit is specified"
        elif limits[name] > most:
            yield f"{rule}, but limit is {format_millis(name, limits[name])}"
        elif requests.get(name, 0) > most:
            yield f"{rule}, but request is {format_millis(name, requests[name])}"


def _past_ratio(item: LimitRangeItem, requests: _Amounts, limits: _Amounts) -> Iterator[str]:
    for name, ratio in item.max_ratio.items():
        rule = f"{name} max limit to request ratio per {item.type} is {format_millis('', ratio)}"
        if not requests.get(name):
            yield f"{rule}, but no request is specified or request is 0"
        elif not limits.get(name):
            yield f"{rule}, but no limit is specified or limit is 0"
        elif limits[name] * 1000 > ratio * requests[name]:
            yield f"{rule}, but provided ratio is {limits[name] / requests[name]:f}"
