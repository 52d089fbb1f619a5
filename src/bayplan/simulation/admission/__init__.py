"""What the API server does to a pod as it is created, in the order in which it does it.

ResourceQuota comes last and depends on the pods that exist, so it is in `state.quotas`.
"""

from collections.abc import Callable

from bayplan.model.cluster import Cluster
from bayplan.model.pods import PodTemplate
from bayplan.simulation.admission import (
    defaults,
    label_keys,
    limit_ranger,
    priority,
    runtime_class,
    tolerations,
)
from bayplan.simulation.admission.policies import Forbidden, Policies

Step = Callable[[PodTemplate, Policies], PodTemplate | Forbidden]

STEPS: tuple[Step, ...] = (
    defaults.drop_gated_fields,
    defaults.default_requests,
    defaults.default_host_ports,
    limit_ranger.add_defaults,
    priority.resolve,
    tolerations.add_defaults,
    tolerations.add_for_extended_resources,
    runtime_class.apply,
    label_keys.merge_into_selectors,
    limit_ranger.check,
)


class Admission:
    def __init__(self, cluster: Cluster) -> None:
        self._policies = Policies(cluster)

    def admit(self, template: PodTemplate) -> PodTemplate | Forbidden:
        for step in STEPS:
            result = step(template, self._policies)
            if isinstance(result, Forbidden):
                return result
            template = result
        return template

    def as_stored(self, template: PodTemplate) -> PodTemplate:
        """For a pod that exists. It can be refused nothing, but a hand-written one lacks defaults.

        The API server gives every pod a priority, which is how the two are told apart.
        """
        template = defaults.drop_resizes(template, self._policies)
        if template.priority is None and not isinstance(new := self.admit(template), Forbidden):
            return new
        template = defaults.default_requests(template, self._policies)
        return defaults.default_host_ports(template, self._policies)
