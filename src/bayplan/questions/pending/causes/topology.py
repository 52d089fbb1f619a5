"""Causes that lie in where other pods are: spread rules, affinity and anti-affinity."""

from collections.abc import Iterable

import numpy as np

from bayplan.model.pods import SpreadConstraint
from bayplan.model.wording import counted, domain_word, listed
from bayplan.questions.pending.causes.cause import (
    Cause,
    absent_label,
    agreeing,
    companions,
    sentence,
    size,
    states,
    these,
)
from bayplan.simulation.arrays import Mask
from bayplan.simulation.scheduler.fit_error import FitError
from bayplan.simulation.scheduler.plugins.inter_pod_affinity import AffinityCheck, AntiAffinityCheck
from bayplan.simulation.scheduler.plugins.node_affinity import selected
from bayplan.simulation.scheduler.plugins.pod_topology_spread.filtering import (
    MaxSkewCheck,
    TopologyKeyCheck,
)
from bayplan.simulation.scheduler.plugins.taint_toleration import count_untolerated
from bayplan.simulation.state.pods import PodSet, Term

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NODE_POLICIES_SINCE = 26


def missing_label(failure: FitError, check: TopologyKeyCheck, nodes: Mask) -> Cause:
    table, key = failure.cycle.incoming.nodes, check.constraint.topology_key
    rule = _spread_rule(failure, check.constraint)
    if not table.domains(key).values:
        return absent_label("Its spread rule rules out every node, as", key, table, rule)
    text = f"{these(failure, nodes)} {agreeing(nodes, 'lacks', 'lack')} the label {key}"
    return Cause(sentence(f"{text}, which the pod must spread by"), "Label every node.", rule)


def too_skewed(failure: FitError, check: MaxSkewCheck, nodes: Mask) -> Cause:
    constraint, counter = check.constraint, check.counter
    word, rule = domain_word(constraint.topology_key), _spread_rule(failure, constraint)
    if check.too_few_domains:
        text = (
            f"Its spread rule has minDomains {constraint.min_domains} and finds only "
            f"{counted(len(check.domains_in_play), word)}, so each may hold only "
            f"{counted(constraint.max_skew, 'pod')}."
        )
        return Cause(text, f"Add nodes in another {word}, or lower minDomains.", rule)
    emptiest = check.domains_in_play[counter.counts[check.domains_in_play] == check.emptiest()]
    behind = np.isin(counter.codes, emptiest)
    names = listed((counter.domains.values[code] for code in emptiest), most=3)
    subject = _counting_as_domains(constraint.topology_key, names, len(emptiest))
    text = (
        f"{subject} with {counted(int(check.emptiest()), 'pod')} although "
        f"{_why_closed(failure, behind, word, len(emptiest))}, and one more pod anywhere else "
        f"would exceed maxSkew {constraint.max_skew}"
    )
    return Cause(sentence(text), _spread_fix(failure, check, behind, names), rule, behind)


def _counting_as_domains(key: str, names: str, count: int) -> str:
    """It opens a sentence, where a key of the user's own would be given a capital."""
    word = domain_word(key)
    if word in ("node", "zone", "region", "rack", "partition"):
        one, several = f"{word} {names}", f"{word}s {names}"
    else:
        one, several = f"the value {names} of {key}", f"the values {names} of {key}"
    return f"{one} counts as a domain" if count == 1 else f"{several} count as domains"


def _why_closed(failure: FitError, nodes: Mask, word: str, domains: int) -> str:
    reasons = " or ".join(dict.fromkeys(state for _, state in states(failure, nodes)))
    if word == "node":
        subject = agreeing(nodes, "it is", "they are")
    else:
        subject = agreeing(
            nodes, "its only node is", f"{'its' if domains == 1 else 'their'} nodes are"
        )
    return f"{subject} {reasons or 'not among the nodes that it names'}"


def _spread_fix(failure: FitError, check: MaxSkewCheck, behind: Mask, names: str) -> str:
    incoming = failure.cycle.incoming
    all_tainted = count_untolerated(incoming.nodes, incoming.template.tolerations)[behind].all()
    has_policies = incoming.state.cluster.version.minor >= _NODE_POLICIES_SINCE
    if has_policies and all_tainted and not check.constraint.honor_node_taints:
        return "Set nodeTaintsPolicy: Honor on the constraint, so that tainted nodes do not count."
    wanted = selected(
        incoming.nodes, incoming.template.node_selector, incoming.required_node_affinity
    )
    if not wanted[behind].any():
        return "Set nodeAffinityPolicy: Honor, so that nodes that it cannot select do not count."
    if _closed_by_spread(failure, behind):
        return "Its spread rules block each other. Set whenUnsatisfiable: ScheduleAnyway on one."
    return f"Make room for it in {names}, or set whenUnsatisfiable: ScheduleAnyway."


def _closed_by_spread(failure: FitError, nodes: Mask) -> bool:
    checks = [each.check for each in failure.filtered.blocked if (each.nodes & nodes).any()]
    return bool(checks) and all(isinstance(check, MaxSkewCheck) for check in checks)


def _spread_rule(failure: FitError, constraint: SpreadConstraint) -> str | None:
    for index, own in enumerate(failure.cycle.incoming.template.spread):
        if own.hard and own.topology_key == constraint.topology_key:
            return f"topologySpreadConstraints[{index}]"
    return None


def no_companion(failure: FitError, check: AffinityCheck, nodes: Mask) -> Cause:
    table, rule = failure.cycle.incoming.nodes, f"affinity.podAffinity.{_REQUIRED}[0]"
    for term in check.terms:
        if not table.domains(term.topology_key).values:
            return absent_label(
                "Its pod affinity cannot be met, as", term.topology_key, table, rule
            )
    words = " and ".join(dict.fromkeys(domain_word(term.topology_key) for term in check.terms))
    must = f"It must share a {words} with a pod matching {companions(check)}"
    if check.none_placed():
        fix = "Add that workload to the input, or correct the selector or its namespaces."
        return Cause(f"{must}, and no such pod is placed.", fix, rule, table.exists)
    text = f"{must}, and {these(failure, nodes)} {agreeing(nodes, 'has', 'have')} none near."
    return Cause(text, "Make room beside those pods, or make the rule a preferred one.", rule)


def domain_taken(failure: FitError, check: AntiAffinityCheck, nodes: Mask) -> Cause:
    incoming, term = failure.cycle.incoming, check.terms[0]
    word = domain_word(term.topology_key)
    count = len(np.unique(check.counter.codes[nodes]))
    where = these(failure, nodes) if word == "node" else f"{counted(count, word)}"
    more = "more nodes" if word == "node" else f"nodes in more {word}s"
    fix = f"Add {more}, or make the anti-affinity a preferred rule."
    if not check.own:
        owners = _owners(failure, check.terms)
        return Cause(f"The anti-affinity of {owners} keeps it out of {where}.", fix)
    required = [
        t for t in incoming.admitted.own_terms if t.kind == "anti-affinity" and not t.weight
    ]
    rule = f"affinity.podAntiAffinity.{_REQUIRED}[{required.index(term)}]"
    has = f"already {'has' if (size(nodes) if word == 'node' else count) == 1 else 'have'} one"
    if term.targets.includes(incoming.admitted):
        allows = f"allows one pod matching {_describe(term.targets)} in each {word}"
        allows = allows.replace(" in each node", " on each node")
    else:
        allows = f"keeps it from any {word} with a pod matching {_describe(term.targets)}"
    return Cause(f"Its anti-affinity {allows}, and {where} {has}.", fix, rule)


def _owners(failure: FitError, terms: Iterable[Term]) -> str:
    pod_counts = failure.cycle.incoming.state.pod_counts
    pods = (
        pod
        for term in terms
        for admitted in pod_counts.templates_in(term)
        for pod in admitted.placed
    )
    return listed(dict.fromkeys(pod.workload or pod.id for pod in pods), most=2)


def _describe(pods: PodSet) -> str:
    return "no selector" if pods.selector is None else str(pods.selector)
