"""Tolerations, affinity and spread constraints, and Nodes with their taints and resources."""

from collections.abc import Iterator

from bayplan.documents.document import FieldPath
from bayplan.inputs.kubernetes.validation.field_errors import (
    ApiFieldErrors,
    StructFields,
    Validator,
    forbidden,
    invalid,
    required,
    under,
)
from bayplan.inputs.kubernetes.validation.rules.basic import (
    all_of,
    at,
    between,
    dns_label,
    duplicates,
    each,
    in_versions,
    label_key,
    label_value,
    needs,
    not_blank,
    one_of,
    positive,
    subdomain,
)
from bayplan.inputs.kubernetes.validation.rules.containers import amounts
from bayplan.inputs.kubernetes.validation.rules.metadata import named, operator_and_values

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_KEY_FIX = "Name the node label that makes a domain, such as kubernetes.io/hostname."
_COMPARISON_FIX = (
    "Use Equal or Exists. Lt and Gt need the feature gate TaintTolerationComparisonOperators, "
    "which is alpha from 1.35 and off by default."
)

taint_effect = one_of("NoSchedule", "PreferNoSchedule", "NoExecute")
# The values of preferred terms are not checked.
_required_values = in_versions(
    each(at("matchExpressions", each(at("values", each(label_value))))), since=33
)

_weight = between(1, 100)
_node_policy = in_versions(one_of("Honor", "Ignore"), since=26)


def _toleration(toleration: StructFields) -> ApiFieldErrors:
    operator, value = toleration.get("operator") or "Equal", toleration.get("value", "")
    if operator == "Equal" and not toleration.get("key"):
        why = "operator must be Exists when `key` is empty"
        yield invalid(("operator",), operator, why, "Add a key, or set operator: Exists.")
    if operator == "Exists" and value:
        why = "value must be empty when `operator` is 'Exists'"
        yield invalid(("value",), value, why, "Remove the value, or set operator: Equal.")
    elif operator == "Equal":
        yield from under(("value",), label_value(value))
    if "tolerationSeconds" in toleration and toleration.get("effect") != "NoExecute":
        why = "effect must be 'NoExecute' when `tolerationSeconds` is set"
        yield invalid(("effect",), toleration.get("effect", ""), why)


def _toleration_operator(operator: str) -> ApiFieldErrors:
    for error in one_of("Equal", "Exists")(operator):
        yield error._replace(fix=_COMPARISON_FIX) if operator in ("Lt", "Gt") else error


def _node_requirement(requirement: StructFields) -> ApiFieldErrors:
    yield from operator_and_values(requirement)
    if requirement.get("operator") in ("Gt", "Lt") and len(requirement.get("values", ())) != 1:
        why = "must be specified single value when `operator` is 'Lt' or 'Gt'"
        yield required(("values",), why)


def _single_value(requirement: StructFields) -> ApiFieldErrors:
    if len(requirement.get("values", ())) > 1:
        why = "must be only one value when `operator` is 'In' or 'NotIn' for node field selector"
        yield required(("values",), why, "Write one term for each node.")


_node_field = all_of(
    at("key", one_of("metadata.name")),
    at("operator", one_of("In", "NotIn")),
    at("values", each(subdomain)),
    _single_value,
)


def _topology_key(term: StructFields) -> ApiFieldErrors:
    if not term.get("topologyKey"):
        yield required(("topologyKey",), "can not be empty", _KEY_FIX)


def _label_keys(name: str, since: int) -> Validator:
    def rule(term: StructFields) -> ApiFieldErrors:
        if not term.get(name):
            return
        if "labelSelector" not in term:
            why = "must not be specified when labelSelector is not set"
            yield forbidden((name,), why, "Add a labelSelector.").between(since)
        yield from under((name,), in_versions(each(label_key), since)(term[name]))

    return rule


def _contradictory_keys(term: StructFields) -> ApiFieldErrors:
    for index, key in enumerate(term.get("matchLabelKeys", ())):
        if key in term.get("mismatchLabelKeys", ()):
            why = "exists in both matchLabelKeys and mismatchLabelKeys"
            yield invalid(("matchLabelKeys", index), key, why).between(since=31)


def _min_domains(constraint: StructFields) -> ApiFieldErrors:
    if "minDomains" in constraint and constraint.get("whenUnsatisfiable") == "ScheduleAnyway":
        why = "can only use minDomains if whenUnsatisfiable=DoNotSchedule, not ScheduleAnyway"
        error = invalid(("minDomains",), constraint["minDomains"], why, "Remove minDomains.")
        yield error.between(since=27)


def _repeated_constraints(constraints: list[StructFields]) -> ApiFieldErrors:
    return duplicates(
        ((index, "topologyKey"), f"{{{key}, {when}}}")
        for index, item in enumerate(constraints)
        if (key := item.get("topologyKey")) and (when := item.get("whenUnsatisfiable"))
    )


def _terms(spec: StructFields) -> Iterator[tuple[FieldPath, StructFields]]:
    for index, constraint in enumerate(spec.get("topologySpreadConstraints", ())):
        yield ("topologySpreadConstraints", index), constraint
    for side in ("podAffinity", "podAntiAffinity"):
        terms = spec.get("affinity", {}).get(side, {})
        for index, term in enumerate(terms.get(_REQUIRED, ())):
            yield ("affinity", side, _REQUIRED, index), term
        for index, term in enumerate(terms.get(_PREFERRED, ())):
            path = ("affinity", side, _PREFERRED, index, "podAffinityTerm")
            yield path, term.get("podAffinityTerm", {})


def repeated_label_keys(spec: StructFields, pod_labels: dict[str, str]) -> ApiFieldErrors:
    """The server adds a pod's values of `matchLabelKeys` to the selector, then finds the repeat.

    Spread constraints were not merged before 1.34, and there any repeat was refused outright.
    """
    why = "exists in both matchLabelKeys and labelSelector"
    for path, term in _terms(spec):
        for index, key in enumerate(term.get("matchLabelKeys", ())):
            selector = term.get("labelSelector", {})
            in_expressions = (each.get("key") for each in selector.get("matchExpressions", ()))
            if key not in (*selector.get("matchLabels", ()), *in_expressions):
                continue
            error = invalid((*path, "matchLabelKeys", index), key, why, "Remove it from one.")
            if path[0] == "topologySpreadConstraints":
                yield error.between(27, 33)
            if key in pod_labels:
                yield error.in_pods().between(since=31)


PLACEMENT_RULES: dict[str, Validator] = {
    "Toleration": _toleration,
    "Toleration.key": label_key,
    "Toleration.operator": _toleration_operator,
    "Toleration.effect": taint_effect,
    "NodeSelector": needs("nodeSelectorTerms"),
    "NodeSelector.nodeSelectorTerms": _required_values,
    "NodeSelectorTerm.matchFields": each(_node_field),
    "NodeSelectorRequirement": all_of(needs("key", "operator"), _node_requirement),
    "NodeSelectorRequirement.key": label_key,
    "NodeSelectorRequirement.operator": one_of("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"),
    "PreferredSchedulingTerm": needs("weight"),
    "PreferredSchedulingTerm.weight": _weight,
    "WeightedPodAffinityTerm": needs("weight", "podAffinityTerm"),
    "WeightedPodAffinityTerm.weight": _weight,
    "PodAffinityTerm": all_of(
        _topology_key,
        _label_keys("matchLabelKeys", since=31),
        _label_keys("mismatchLabelKeys", since=31),
        _contradictory_keys,
    ),
    "PodAffinityTerm.topologyKey": label_key,
    "PodAffinityTerm.namespaces": each(dns_label),
    "PodSpec.topologySpreadConstraints": _repeated_constraints,
    "TopologySpreadConstraint": all_of(
        needs("maxSkew", "whenUnsatisfiable"),
        not_blank("nodeAffinityPolicy", "nodeTaintsPolicy"),
        _topology_key,
        _min_domains,
        _label_keys("matchLabelKeys", since=27),
    ),
    "TopologySpreadConstraint.maxSkew": positive,
    "TopologySpreadConstraint.minDomains": in_versions(positive, since=27),
    "TopologySpreadConstraint.whenUnsatisfiable": one_of("DoNotSchedule", "ScheduleAnyway"),
    "TopologySpreadConstraint.nodeAffinityPolicy": _node_policy,
    "TopologySpreadConstraint.nodeTaintsPolicy": _node_policy,
}


def _repeated_taints(taints: list[StructFields]) -> ApiFieldErrors:
    return duplicates(
        ((index,), f"{taint.get('key', '')}:{taint.get('effect', '')}")
        for index, taint in enumerate(taints)
    )


NODE_RULES: dict[str, Validator] = {
    "Node": named(namespaced=False),
    "NodeSpec.taints": _repeated_taints,
    "Taint": needs("key", "effect"),
    "Taint.key": label_key,
    "Taint.value": label_value,
    "Taint.effect": taint_effect,
    "NodeStatus.capacity": amounts,
    "NodeStatus.allocatable": amounts,
}
