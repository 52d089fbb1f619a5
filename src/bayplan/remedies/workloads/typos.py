"""Remedies for typos in selectors, label keys, field names and enum values."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from bayplan.documents import FieldPath
from bayplan.model.frozen import FrozenDict
from bayplan.model.selectors import LabelSelector
from bayplan.model.workloads import PodDisruptionBudget, Service
from bayplan.remedies.candidate import Candidate, FixTarget
from bayplan.remedies.edits.edit import REMOVE, Edit, edit_of
from bayplan.remedies.workloads.manifest import (
    PREFERRED,
    REQUIRED,
    SPREAD,
    ManifestRule,
    WorkloadManifest,
)
from bayplan.remedies.workloads.spelling import correct_label_key, correct_selector, correct_word

_RULE_TAKES_EFFECT = "The rule starts to take effect."
_SELECTS = "It starts to select what it was meant to."
_NODE_AFFINITY = ("affinity", "nodeAffinity")

Setter = Callable[[FieldPath, Any], Edit]

_UNKNOWN_FIELD = re.compile(r'unknown field "([^"]+)"')
_SUGGESTED_NAME = re.compile(r"Did you mean (\w+)\?")
_SUGGESTED_PATH = re.compile(r"Move it: \w+ belongs at (\S+)\.")
_UNSUPPORTED = re.compile(r'(\S+): Unsupported value: "([^"]*)": supported values: (.*)')
_MISMATCH = "`selector` does not match template `labels`"
_TAKES_EFFECT = "The field starts to take effect."
_ACCEPTED = "None: the API server refuses the object as it is."
_SELECTOR = ("spec", "selector", "matchLabels")
_LABELS = ("spec", "template", "metadata", "labels")


def node_labels(target: FixTarget) -> Iterator[Candidate]:
    """Corrects topology keys, node affinity and nodeSelector against the nodes' labels."""
    templates = (node for group in target.cluster.node_groups for node in group.templates)
    label_sets = [node.labels for node in (*target.context.state.nodes, *templates)]
    pools = (group.node_pool for group in target.cluster.node_groups if group.node_pool)
    allowed = (rule for pool in pools for rule in pool.requirements if rule.operator == "In")
    label_sets += (FrozenDict({rule.key: value}) for rule in allowed for value in rule.values)
    keys = {key for labels in label_sets for key in labels}
    for manifest in WorkloadManifest.of(target):
        named = [(p, r, "topologyKey") for p, r in _topology_rules(manifest)]
        named += [(path, rule, "key") for path, rule in _node_expressions(manifest)]
        for path, rule, field in named:
            key = rule.get(field)
            if isinstance(key, str) and key and (corrected := correct_label_key(key, keys)):
                edit = manifest.set((*path, field), corrected)
                title = f"{field}: {corrected}, in place of {key}"
                yield Candidate(title, (edit,), _RULE_TAKES_EFFECT)
        for path, rule in _node_expressions(manifest):
            known = {labels[key] for labels in label_sets if (key := rule.get("key", "")) in labels}
            for index, value in enumerate(rule.get("values") or ()):
                if rule.get("operator") == "In" and (corrected := correct_word(str(value), known)):
                    edit = manifest.set((*path, "values", index), corrected)
                    yield Candidate(f"{corrected}, in place of {value}", (edit,), _SELECTS)
        yield from _corrected_labels(
            manifest.set, ("nodeSelector",), manifest.at("nodeSelector"), label_sets
        )


def tolerations(target: FixTarget) -> Iterator[Candidate]:
    templates = (node for group in target.cluster.node_groups for node in group.templates[:1])
    taints = {taint for node in (*target.context.state.nodes, *templates) for taint in node.taints}
    for manifest in WorkloadManifest.of(target):
        for path, rule in manifest.rules("tolerations"):
            known = {
                "key": {each.key for each in taints},
                "value": {each.value for each in taints if each.key == rule.get("key")},
            }
            for field, words in known.items():
                if corrected := correct_word(str(rule.get(field) or ""), words):
                    yield Candidate(
                        f"{field}: {corrected} in its toleration, in place of {rule.get(field)}",
                        (manifest.set((*path, field), corrected),),
                        "Its pods may then run on the nodes with that taint.",
                    )


def pod_selectors(target: FixTarget) -> Iterator[Candidate]:
    """Corrects or adds the labelSelector of spread constraints and pod affinity terms."""
    for manifest in WorkloadManifest.of(target):
        label_sets, own = _pod_labels(target, manifest.workload.namespace), manifest.own_selector()
        for path, rule in _topology_rules(manifest):
            selector, where = rule.get("labelSelector"), (*path, "labelSelector")
            if selector and (rule.get("namespaces") or "namespaceSelector" in rule):
                continue
            corrections = list(_corrected_selector(manifest.set, where, selector, label_sets))
            yield from corrections
            if corrections or not own or "podAffinity" in path:
                continue
            # A spread evens out its own pods. An anti-affinity may mean some that are not shown.
            if not selector or _matches_none(selector, label_sets):
                key = rule.get("topologyKey")
                which = f"its rule over {key}" if key else "its rule"
                yield Candidate(
                    f"a labelSelector for its own pods, on {which}",
                    (manifest.set(where, own),),
                    _RULE_TAKES_EFFECT,
                    optional=bool(selector) and SPREAD not in path,
                )


def service_or_budget_selector(target: FixTarget) -> Iterator[Candidate]:
    """Corrects the selector of a Service or a PodDisruptionBudget that selects no pod."""
    selecting: list[Service | PodDisruptionBudget] = [
        *target.cluster.services,
        *target.cluster.disruption_budgets,
    ]
    for each in selecting:
        if each.id == target.finding.object:
            path, setter = ("spec", "selector"), partial(edit_of, each)
            written = target.value_at(each.source, each.id, path)
            correct = _corrected_labels if isinstance(each, Service) else _corrected_selector
            yield from correct(setter, path, written, _pod_labels(target, each.namespace))


def field_name(target: FixTarget) -> Iterator[Candidate]:
    """Renames a misspelt field, or moves one that is at the wrong depth."""
    advice = target.finding.fix or ""
    if not (unknown := _UNKNOWN_FIELD.match(target.finding.message)):
        return
    path = _parse_path(unknown[1])
    corrected, moved = _SUGGESTED_NAME.fullmatch(advice), _SUGGESTED_PATH.fullmatch(advice)
    if corrected and correct_word(str(path[-1]), [corrected[1]]):
        destination, title = (*path[:-1], corrected[1]), f"{corrected[1]}, in place of {path[-1]}"
    elif moved and _is_unambiguous_move(target, path, _parse_path(moved[1])):
        destination, title = _parse_path(moved[1]), f"{path[-1]} moved to {moved[1]}"
    else:
        return
    value = _value_at(target, path)
    if value is not None and _value_at(target, destination) is None:
        edits = (_edit(target, destination, value), _edit(target, path, REMOVE))
        yield Candidate(title, edits, _TAKES_EFFECT)


def listed_value(target: FixTarget) -> Iterator[Candidate]:
    """Corrects a value that is one typo away from a supported one."""
    if not (found := _UNSUPPORTED.fullmatch(target.finding.message)):
        return
    path = _parse_path(found[1])
    corrected = correct_word(found[2], re.findall(r'"([^"]*)"', found[3]))
    if corrected and _value_at(target, path) == found[2]:
        title = f"{path[-1]}: {corrected}, in place of {found[2]}"
        yield Candidate(title, (_edit(target, path, corrected),), _ACCEPTED)


def selector_or_labels(target: FixTarget) -> Iterator[Candidate]:
    """For a selector that does not match its template. The typo may be on either side: the
    workload's name, and the labels that Services and pods use, tell which.
    """
    selector, labels = _value_at(target, _SELECTOR), _value_at(target, _LABELS)
    if _MISMATCH not in target.finding.message or not (_is_text(selector) and _is_text(labels)):
        return
    if not (corrected := correct_selector(selector, [labels])):
        return
    (of_selector,) = selector.items() - corrected.items()
    (of_labels,) = corrected.items() - selector.items()
    sides = ((_SELECTOR, of_selector, of_labels), (_LABELS, of_labels, of_selector))
    for path, wrong, right in sides:
        edits = [_edit(target, (*path, right[0]), right[1])]
        if wrong[0] != right[0]:
            edits.append(_edit(target, (*path, wrong[0]), REMOVE))
        where = "its selector" if path is _SELECTOR else "its template's labels"
        yield Candidate(
            f"{'='.join(right)} in {where}, in place of {'='.join(wrong)}",
            tuple(edits),
            _ACCEPTED,
            optional=not _is_in_use(target, right) or _is_in_use(target, wrong),
        )


def _topology_rules(manifest: WorkloadManifest) -> list[ManifestRule]:
    kinds = ("podAffinity", "podAntiAffinity")
    return [*manifest.rules(SPREAD), *(t for k in kinds for t in manifest.pod_affinity_terms(k))]


def _node_expressions(manifest: WorkloadManifest) -> Iterator[ManifestRule]:
    terms = manifest.rules(*_NODE_AFFINITY, REQUIRED, "nodeSelectorTerms")
    for path, weighted in manifest.rules(*_NODE_AFFINITY, PREFERRED):
        terms.append(((*path, "preference"), weighted.get("preference") or {}))
    for path, term in terms:
        for index, expression in enumerate(term.get("matchExpressions") or ()):
            # One that asks for a label's absence may well name a key that no node has yet.
            if expression.get("operator") not in ("NotIn", "DoesNotExist"):
                yield (*path, "matchExpressions", index), expression


def _matches_none(selector: Any, label_sets: list[Mapping[str, str]]) -> bool:
    if not isinstance(selector, dict):
        return False
    wanted: list[tuple[Any, Any]] = [
        (key, [value]) for key, value in (selector.get("matchLabels") or {}).items()
    ]
    expressions = selector.get("matchExpressions") or ()
    wanted += (
        (e.get("key"), e.get("values") or ()) for e in expressions if e.get("operator") == "In"
    )
    return not any(all(labels.get(k) in values for k, values in wanted) for labels in label_sets)


def _pod_labels(target: FixTarget, namespace: str) -> list[Mapping[str, str]]:
    workloads = (*target.cluster.workloads, *target.cluster.unplanned_workloads)
    templates = {each.template for each in workloads}
    templates |= {pod.template for pod in target.cluster.pods}
    return [each.labels for each in templates if each.namespace == namespace]


def _corrected_selector(
    setter: Setter, path: FieldPath, selector: Any, label_sets: list[Mapping[str, str]]
) -> Iterator[Candidate]:
    if not isinstance(selector, dict):
        return
    yield from _corrected_labels(
        setter, (*path, "matchLabels"), selector.get("matchLabels"), label_sets
    )
    for index, expression in enumerate(selector.get("matchExpressions") or ()):
        key, values = expression.get("key"), list(expression.get("values") or ())
        if expression.get("operator") != "In" or len(values) != 1:
            continue
        corrections = correct_selector({str(key): str(values[0])}, label_sets) or {}
        for corrected, value in corrections.items():
            field, new = (("key",), corrected) if corrected != key else (("values", 0), value)
            edit = setter((*path, "matchExpressions", index, *field), new)
            title = f"{corrected}={value}, in place of {key}={values[0]}"
            yield Candidate(title, (edit,), _RULE_TAKES_EFFECT)


def _corrected_labels(
    setter: Setter, path: FieldPath, written: Any, label_sets: list[Mapping[str, str]]
) -> Iterator[Candidate]:
    if not _is_text(written):
        return
    if corrected := correct_selector(written, label_sets):
        edits = [setter((*path, k), v) for k, v in corrected.items() if written.get(k) != v]
        edits += [setter((*path, key), REMOVE) for key in written if key not in corrected]
        title = f"{LabelSelector.of(corrected)}, in place of {LabelSelector.of(written)}"
        yield Candidate(title, tuple(edits), _SELECTS)


def _parse_path(text: str) -> FieldPath:
    steps = re.findall(r"\[([0-9]+)\]|([^.\[]+)", text)
    return tuple(int(index) if index else name for index, name in steps)


def _value_at(target: FixTarget, path: FieldPath) -> Any:
    finding = target.finding
    return target.value_at(finding.source, finding.object, path)


def _edit(target: FixTarget, path: FieldPath, value: Any) -> Edit:
    finding = target.finding
    return Edit(finding.source, path, value, finding.object)


def _is_unambiguous_move(target: FixTarget, path: FieldPath, destination: FieldPath) -> bool:
    """With two containers or terms, a misplaced field could belong to either."""
    lists = [destination[:n] for n, step in enumerate(destination) if isinstance(step, int)]
    entered = [each for each in lists if path[: len(each)] != each]
    return all(len(_value_at(target, each) or ()) == 1 for each in entered)


def _is_text(labels: Any) -> bool:
    return isinstance(labels, dict) and all(isinstance(each, str) for each in labels.values())


def _is_in_use(target: FixTarget, label: tuple[str, str]) -> bool:
    *_, namespace, name = target.finding.object.split("/")
    label_sets: list[Mapping[str, str]] = [
        each.selector or {} for each in target.cluster.services if each.namespace == namespace
    ]
    label_sets += (
        p.template.labels for p in target.cluster.pods if p.template.namespace == namespace
    )
    return label[1] == name or any(labels.get(label[0]) == label[1] for labels in label_sets)
