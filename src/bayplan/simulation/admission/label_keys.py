"""`matchLabelKeys` in pod affinity, which the API server writes into the term's selector."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from bayplan.model.pods import PodAffinity, PodAffinityTerm, PodTemplate
from bayplan.model.selectors import Requirement
from bayplan.simulation.admission.policies import Policies


def merge_into_selectors(template: PodTemplate, policies: Policies) -> PodTemplate:
    if not policies.release.affinity_label_keys:
        return template
    return replace(
        template,
        pod_affinity=_merged(template.pod_affinity, template.labels),
        pod_anti_affinity=_merged(template.pod_anti_affinity, template.labels),
    )


def requirements_for(
    keys: Iterable[str], operator: str, labels: Mapping[str, str]
) -> list[Requirement]:
    """A key that the pod lacks is passed over."""
    return [Requirement(key, operator, (labels[key],)) for key in keys if key in labels]


def _merged(rules: PodAffinity, labels: Mapping[str, str]) -> PodAffinity:
    def merge(term: PodAffinityTerm) -> PodAffinityTerm:
        same = requirements_for(term.match_label_keys, "In", labels)
        other = requirements_for(term.mismatch_label_keys, "NotIn", labels)
        if term.selector is None or not (same or other):
            return term
        return replace(term, selector=term.selector.plus(*same, *other))

    return PodAffinity(tuple(map(merge, rules.required)), tuple(map(merge, rules.preferred)))
