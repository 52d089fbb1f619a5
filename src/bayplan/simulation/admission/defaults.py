"""The defaults that the API server gives a Pod, though not a workload's template."""

from collections.abc import Callable

from msgspec.structs import replace

from bayplan.model.frozen import EMPTY, FrozenDict
from bayplan.model.pods import Container, PodTemplate
from bayplan.model.quantity import CPU, MEMORY
from bayplan.simulation.admission.policies import Policies
from bayplan.simulation.requests import aggregate


def with_containers(template: PodTemplate, change: Callable[[Container], Container]) -> PodTemplate:
    return replace(
        template,
        containers=tuple(map(change, template.containers)),
        init_containers=tuple(map(change, template.init_containers)),
    )


def drop_gated_fields(template: PodTemplate, policies: Policies) -> PodTemplate:
    if policies.release.pod_level_resources:
        return template
    return replace(template, requests=EMPTY, limits=EMPTY)


def drop_resizes(template: PodTemplate, policies: Policies) -> PodTemplate:
    if policies.release.in_place_resize:
        return template
    return with_containers(template, lambda container: replace(container, resized_requests=None))


def default_requests(template: PodTemplate, policies: Policies) -> PodTemplate:
    """A request that is left out takes the value of its limit."""
    template = with_containers(template, _requests_from_limits)
    if not template.limits:
        return template
    of_containers = aggregate(template, lambda container: container.requests)
    overcommittable = {name: n for name, n in of_containers.items() if name in (CPU, MEMORY)}
    requests = {**template.limits, **overcommittable, **template.requests}
    return replace(template, requests=FrozenDict(requests))


def _requests_from_limits(container: Container) -> Container:
    if container.limits.keys() <= container.requests.keys():
        return container
    return replace(container, requests=FrozenDict({**container.limits, **container.requests}))


def default_host_ports(template: PodTemplate, policies: Policies) -> PodTemplate:
    return with_containers(template, _ports_on_the_host) if template.host_network else template


def _ports_on_the_host(container: Container) -> Container:
    ports = (replace(p, host_port=p.host_port or p.container_port) for p in container.ports)
    return replace(container, ports=tuple(ports))
