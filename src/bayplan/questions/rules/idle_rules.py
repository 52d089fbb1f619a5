"""Rules that the API server accepts and that then do nothing.

These are spread, affinity and node selectors, and budgets and Services that select nothing.
An idle hard rule is a warning, since someone relies on it. A preferred one is a note.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from bayplan.model.findings import NOT_MODELLED, Finding
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import CAPACITY_TYPE, HOSTNAME, INITIALIZED, REGISTERED
from bayplan.model.nodes import Node, NodeGroup
from bayplan.model.pods import PodAffinityTerm, PodTemplate, SpreadConstraint
from bayplan.model.prices import ON_DEMAND, SPOT
from bayplan.model.selectors import LabelSelector, NodeSelectorTerm
from bayplan.model.wording import listed, nearest_label_key
from bayplan.model.workloads import PodDisruptionBudget, Service, Workload
from bayplan.questions.context import PlanContext
from bayplan.questions.pending.causes.cause import nearest_key, no_node_has
from bayplan.simulation.arrays import Mask
from bayplan.simulation.autoscaling.karpenter.requirements import (
    ANY,
    ValueSet,
    one_of,
    requirements_of,
)
from bayplan.simulation.controllers.labels import (
    POD_INDEX,
    POD_NAME,
    spreading_selector,
    template_of,
)
from bayplan.simulation.node_drivers import untolerated
from bayplan.simulation.scheduler.plugins.node_affinity import selected
from bayplan.simulation.scheduler.plugins.pod_topology_spread import constraints
from bayplan.simulation.state.indexes import TemplateIndex
from bayplan.simulation.state.nodes import NodeTable
from bayplan.simulation.state.pods import AdmittedTemplate, PodSet, Term

_Problem = tuple[str, str]
"""Why the rule does nothing, as the end of a sentence, and the fix."""
_LISTS = {
    True: "requiredDuringSchedulingIgnoredDuringExecution",
    False: "preferredDuringSchedulingIgnoredDuringExecution",
}
_AFFINITY = "affinity.nodeAffinity"
_CORRECT_IT = "Correct the selector, or add the workload to the input."


class RuleTargets:
    """The pods and nodes that a rule could apply to, including those not created yet."""

    def __init__(self, context: PlanContext) -> None:
        self.context = context
        self.cluster = context.cluster
        self._without_pods = TemplateIndex()
        self.workloads: list[tuple[Workload, AdmittedTemplate]] = []
        """The input's workloads, planned or not."""
        for controller in context.simulator.controllers:
            admitted = controller.admitted
            if not controller.workload.assumed:
                self._add(
                    controller.workload,
                    admitted if isinstance(admitted, AdmittedTemplate) else None,
                )
        for workload in self.cluster.unplanned_workloads:
            self._add(workload, None)
        gaps = {f.object for f in self.cluster.findings if f.code == NOT_MODELLED}
        gaps -= {workload.id for workload in self.cluster.unplanned_workloads}
        self._partial_namespaces = {id.split("/")[1] for id in gaps if id.count("/") == 2}
        """Namespaces with pods whose labels the input does not show."""
        growing = (group for group in self.cluster.node_groups if group.autoscaler)
        self._future_nodes = [template for group in growing for template in group.templates]
        self._open_labels = {g.name: _open_labels(g) for g in context.simulator.karpenter.groups}
        # Only the keys of these stand-ins count. `may_match` knows the values.
        self._future_nodes += (
            Node(name, FrozenDict(dict.fromkeys(labels, "")))
            for name, labels in self._open_labels.items()
        )
        nodes = context.state.nodes
        # A table counts only one node of each name, and a group's templates share theirs.
        future = (
            replace(each, name=f"{each.name}/{n}") for n, each in enumerate(self._future_nodes)
        )
        self.nodes: NodeTable = nodes.plus(future) if self._future_nodes else nodes
        self._blamed = {each.cause.daemon_set for each in context.workloads.values() if each.cause}
        self.unchecked = {
            workload.id: "no nodes to check its rules against"
            for workload, admitted in self.workloads
            if not self.nodes and _uses_node_labels(admitted)
        }
        """The checks add what they cannot decide."""

    def _add(self, workload: Workload, given: AdmittedTemplate | None) -> None:
        state = self.context.state
        admitted = given or AdmittedTemplate(
            template_of(workload), spreading_selector(workload), state.namespaces, state.release
        )
        if given is None:
            self._without_pods.add(admitted)
        self.workloads.append((workload, admitted))

    def any_pod_in(self, pods: PodSet) -> bool:
        indexes = (self.context.state.pod_counts.templates, self._without_pods)
        return any(next(index.within(pods), None) for index in indexes)

    def shows_all_pods(self, namespace: str) -> bool:
        """False if the input has no pods in the namespace, or is known to lack some."""
        has_pods = self.any_pod_in(PodSet(frozenset([namespace]), LabelSelector()))
        return has_pods and namespace not in self._partial_namespaces

    def no_node_has(self, key: str) -> bool:
        """False where there are no nodes to tell by, or the key itself is invalid."""
        if not key or not self.nodes or (key == HOSTNAME and self._future_nodes):
            return False
        return not self.nodes.domains(key).values

    def may_match(self, term: NodeSelectorTerm) -> bool:
        """Whether some node does, or one that an autoscaler can launch."""
        if self.nodes.matching_term(term)[: len(self.nodes) - len(self._open_labels)].any():
            return True
        for name, offered in () if term.fields else self._open_labels.items():
            wanted = requirements_of(each for each in term.expressions if each.key in offered)
            rest = [each for each in term.expressions if each.key not in offered]
            meets = not any(
                offered[key].intersection(each).is_empty for key, each in wanted.items()
            )
            if wanted and meets and (self.nodes.meeting(rest) & self._of_group(name)).any():
                return True
        return False

    def _of_group(self, name: str) -> Mask:
        return self.nodes.cached(
            ("group", name), lambda: np.array([n.group == name for n in self.nodes])
        )

    def fit_reports(self, workload: Workload) -> bool:
        """Whether *fit* names it, as Pending or as a cause, which is not reported twice."""
        status = self.context.workloads.get(workload.id)
        is_asked = "fit" in self.context.asked and not self.cluster.lacks_nodes
        is_pending = status is not None and bool(status.pending)
        return is_asked and (is_pending or workload.id in self._blamed)


def _uses_node_labels(admitted: AdmittedTemplate) -> bool:
    """Every node has a hostname, so a rule on that needs no nodes to be checked."""
    template = admitted.template
    keys = {each.topology_key for each in template.spread} | {
        t.topology_key for t in admitted.terms
    }
    affinity = template.node_affinity
    return bool(
        template.node_selector or affinity.required or affinity.preferred or keys - {HOSTNAME}
    )


def _open_labels(group: NodeGroup) -> dict[str, ValueSet]:
    """What a NodePool's nodes get at launch, beyond the labels of its templates."""
    assert group.node_pool is not None
    decided = {
        *group.node_pool.instance_labels,
        *(k for t in group.templates[:1] for k in t.labels),
    }
    required = requirements_of(group.node_pool.requirements)
    labels = {k: values for k, values in required.items() if not (k in decided or values.is_empty)}
    capacity_types = one_of(ON_DEMAND, SPOT).intersection(required.get(CAPACITY_TYPE, ANY))
    return labels | {
        CAPACITY_TYPE: capacity_types,
        REGISTERED: one_of("true"),
        INITIALIZED: one_of("true"),
    }


def _idle(workload: Workload, rule: str, name: str, hard: bool, problem: _Problem) -> Finding:
    return Finding.at(
        workload.source_of(rule),
        "warning" if hard else "note",
        "idle-rule",
        workload.id,
        f"Its {name} {problem[0]}.",
        problem[1],
    )


def idle_spread(targets: RuleTargets) -> Iterator[Finding]:
    for workload, admitted in targets.workloads:
        for index, constraint in enumerate(workload.template.spread):
            name = f"spread over {constraint.topology_key}"
            rule = f"topologySpreadConstraints[{index}]"
            for problem in _spread_problems(targets, workload, admitted, constraint):
                yield _idle(workload, rule, name, constraint.hard, problem)


def idle_pod_affinity(targets: RuleTargets) -> Iterator[Finding]:
    for workload, admitted in targets.workloads:
        terms = iter(admitted.terms)
        template = workload.template
        fields = {
            "podAffinity": template.pod_affinity,
            "podAntiAffinity": template.pod_anti_affinity,
        }
        for field, rules in fields.items() if admitted.terms else ():
            for hard, written in ((True, rules.required), (False, rules.preferred)):
                for index, (as_written, term) in enumerate(zip(written, terms, strict=False)):
                    rule = f"affinity.{field}.{_LISTS[hard]}[{index}]"
                    name = term.kind if hard else f"preferred {term.kind}"
                    for problem in _term_problems(targets, workload, admitted, as_written, term):
                        yield _idle(workload, rule, name, hard, problem)


def unmet_labels(targets: RuleTargets) -> Iterator[Finding]:
    """Selectors for a label that no node has, unless *fit* reports the workload already.

    For a DaemonSet it is only a note, since its nodes may come later.
    """
    for workload, _ in targets.workloads if targets.nodes else ():
        template = workload.template
        if selected(targets.nodes, template.node_selector, template.node_affinity.required).any():
            continue
        terms = template.node_affinity.required or ()
        by_selector = tuple(LabelSelector.of(template.node_selector).requirements)
        if any(
            targets.may_match(replace(t, expressions=t.expressions + by_selector)) for t in terms
        ):
            continue
        absent = ((rule, key) for rule, key in _required_keys(template) if targets.no_node_has(key))
        if not targets.fit_reports(workload) and (first := next(absent, None)):
            rule, key = first
            why, fix = no_node_has(key, targets.nodes)
            name = "node affinity" if rule == _AFFINITY else rule
            is_serious = workload.kind != "DaemonSet" or bool(nearest_key(key, targets.nodes))
            yield _idle(workload, rule, name, is_serious, (f"selects no node: {why}", fix))


def untolerated_daemon_sets(targets: RuleTargets) -> Iterator[Finding]:
    """Such a DaemonSet wants no pod, so nothing is Pending and nothing looks wrong."""
    for controller in targets.context.simulator.daemon_sets:
        workload, template = controller.workload, controller.workload.template
        if workload.assumed or controller.wanted or targets.fit_reports(workload):
            continue
        chosen = selected(targets.nodes, template.node_selector, template.node_affinity.required)
        taints = [untolerated(template, node) for node in targets.nodes.where(chosen)]
        if taints and all(taints):
            names = listed(dict.fromkeys(str(each) for found in taints for each in found), most=2)
            text = f"It runs on no node. It does not tolerate {names} on those that it selects."
            fix = f"Let {workload.id} tolerate {' and '.join(map(str, taints[0]))}."
            yield Finding.at(workload.source, "warning", "idle-rule", workload.id, text, fix)


def idle_preferences(targets: RuleTargets) -> Iterator[Finding]:
    for workload, _ in targets.workloads if targets.nodes else ():
        for preferred in workload.template.node_affinity.preferred:
            if targets.may_match(preferred.term):
                continue
            absent = (
                each.key for each in preferred.term.expressions if targets.no_node_has(each.key)
            )
            why, fix = f"no node matches {preferred.term}", "Label the nodes, or drop the term."
            if key := next(absent, None):
                why, fix = no_node_has(key, targets.nodes)
            problem = (f"does nothing: {why}", fix)
            yield _idle(workload, _AFFINITY, "preferred node affinity", False, problem)


def idle_budgets(targets: RuleTargets) -> Iterator[Finding]:
    for budget in targets.cluster.disruption_budgets:
        if budget.source.file and _selects_nothing(targets, budget, budget.selector):
            why = f"none matches {budget.selector}" if budget.selector else "it has no selector"
            text = f"It protects no pods: {why}."
            yield Finding.at(budget.source, "warning", "idle-rule", budget.id, text, _CORRECT_IT)


def idle_services(targets: RuleTargets) -> Iterator[Finding]:
    for service in targets.cluster.services:
        if not service.selector or not service.source.file or service.type == "ExternalName":
            continue
        selector = LabelSelector.of(service.selector)
        if _selects_nothing(targets, service, selector):
            text = f"It selects no pods: none matches {selector}."
            yield Finding.at(service.source, "note", "idle-rule", service.id, text, _CORRECT_IT)


def _spread_problems(
    targets: RuleTargets,
    workload: Workload,
    admitted: AdmittedTemplate,
    constraint: SpreadConstraint,
) -> Iterator[_Problem]:
    if targets.no_node_has(constraint.topology_key):
        why, fix = no_node_has(constraint.topology_key, targets.nodes)
        if not constraint.hard:
            yield f"does nothing: {why}", fix
        elif not targets.fit_reports(workload):
            yield f"can never be met: {why}", fix
    selector = constraints.with_label_keys(constraint, admitted).selector
    pods = PodSet(frozenset([admitted.namespace]), selector)
    if selector is None or not selector.requirements:
        lack = "no labelSelector" if selector is None else "an empty labelSelector"
        yield f"counts no pods: it has {lack}", _select_own_pods(workload)
    elif not pods.includes(admitted) and not targets.any_pod_in(pods):
        yield f"counts no pods: none matches {selector}", _select_own_pods(workload)
    elif not pods.includes(admitted) and not _selects_by_identity(workload, selector):
        text = f"does not spread its own pods: it counts only others, which match {selector}"
        yield text, _select_own_pods(workload)
    yield from _missing_label_keys(workload, admitted, constraint.match_label_keys)


def _term_problems(
    targets: RuleTargets,
    workload: Workload,
    admitted: AdmittedTemplate,
    as_written: PodAffinityTerm,
    term: Term,
) -> Iterator[_Problem]:
    blocks = term.kind == "affinity" and not term.weight
    if blocks and targets.fit_reports(workload):
        return
    effect = "can never be met" if blocks else "does nothing"
    if targets.no_node_has(term.topology_key):
        why, fix = no_node_has(term.topology_key, targets.nodes)
        yield f"{effect}: {why}", fix
    # Label keys narrow a term to pods that may only come later, so they are left out.
    pods = PodSet(term.targets.namespaces, as_written.selector)
    if pods.selector is None:
        yield f"{effect}: it has no labelSelector", _select_own_pods(workload)
    elif not pods.includes(admitted) and not targets.any_pod_in(pods):
        yield f"{effect}: {_no_match(targets, pods)}", _select_own_pods(workload, or_others=True)
    keys = as_written.match_label_keys + as_written.mismatch_label_keys
    if keys and not targets.context.state.release.affinity_label_keys:
        yield f"ignores {listed(keys)}: label keys need Kubernetes 1.31", "Use a labelSelector."
    else:
        yield from _missing_label_keys(workload, admitted, keys)


def _no_match(targets: RuleTargets, pods: PodSet) -> str:
    if pods.namespaces is None or not targets.any_pod_in(PodSet(None, pods.selector)):
        return f"no pod matches {pods.selector}"
    where = f"namespace {listed(sorted(pods.namespaces))}" if pods.namespaces else "its namespaces"
    return f"the pods that match {pods.selector} are outside {where}"


def _missing_label_keys(
    workload: Workload, admitted: AdmittedTemplate, keys: Iterable[str]
) -> Iterator[_Problem]:
    own = {*admitted.labels, *((POD_NAME, POD_INDEX) if workload.kind == "StatefulSet" else ())}
    for key in keys:
        if key not in own:
            revision = next((each for each in own if each.endswith("-hash")), None)
            near = revision if key.endswith("-hash") else nearest_label_key(key, own)
            fix = f"Use {near}." if near else "Give its pods that label, or drop the key."
            yield f"ignores the label key {key}, which its pods do not have", fix


def _selects_by_identity(workload: Workload, selector: LabelSelector) -> bool:
    keys = {requirement.key for requirement in selector.requirements}
    return workload.kind == "StatefulSet" and not keys.isdisjoint((POD_NAME, POD_INDEX))


def _select_own_pods(workload: Workload, *, or_others: bool = False) -> str:
    own = workload.selector
    if own is not None and not own.matches(workload.template.labels):
        return "Once its selector and its pods' labels agree, select those labels here too."
    if own is None or not own.requirements:
        own = LabelSelector.of(workload.template.labels)
    if not own.requirements:
        return "Give its pods a label, and select that."
    others = ", or add the pods it is meant for to the input" if or_others else ""
    return f"Select its own pods with {own}{others}."


def _required_keys(template: PodTemplate) -> Iterator[tuple[str, str]]:
    yield from (("nodeSelector", key) for key in template.node_selector)
    for term in template.node_affinity.required or ():
        yield from ((_AFFINITY, each.key) for each in term.expressions if not each.allows(None))


def _selects_nothing(
    targets: RuleTargets, owner: Service | PodDisruptionBudget, selector: LabelSelector | None
) -> bool:
    if selector is not None:
        # A StatefulSet's pod has no name to select until it is created, so names are left out.
        kept = (each for each in selector.requirements if each.key not in (POD_NAME, POD_INDEX))
        selector = LabelSelector(tuple(kept))
    if targets.any_pod_in(PodSet(frozenset([owner.namespace]), selector)):
        return False
    if not targets.shows_all_pods(owner.namespace):
        targets.unchecked[owner.id] = "the pods of its namespace are not in the input"
        return False
    return True
