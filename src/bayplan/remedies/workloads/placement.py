"""Remedies that adjust, relax or add topology spread constraints and pod anti-affinity."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

from bayplan.model.names import HOSTNAME, PARTITION_KEYS, ZONE
from bayplan.model.wording import listed
from bayplan.model.workloads import Workload
from bayplan.questions.traffic.service import ClusterIndex, PlannedService
from bayplan.remedies.candidate import Candidate, FixTarget
from bayplan.remedies.edits.edit import REMOVE, Edit
from bayplan.remedies.findings import is_skew_of_a_scale, may_be_due_to_a_rule
from bayplan.remedies.workloads.manifest import (
    PREFERRED,
    REQUIRED,
    SPREAD,
    ManifestRule,
    WorkloadManifest,
)
from bayplan.simulation.controllers.labels import revision_key

_NODE_POLICIES_SINCE = 26
_SPREAD_LABEL_KEYS_SINCE = 27
_MIN_DOMAINS_SINCE = 27
_TERM_LABEL_KEYS_SINCE = 31
_NODE_TERMS = ("affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
_ANTI = ("affinity", "podAntiAffinity")
_ABOUT_ZONES = re.compile(r"^Losing zone |Its endpoints are \d+ in ")

_HARD_SPREAD_COST = "A pod stays Pending where it would otherwise have upset the balance."
_MIN_DOMAINS_COST = (
    "With only one domain, all pods but one stay Pending until a node is launched in another."
)


def honor_taints(target: FixTarget) -> Iterator[Candidate]:
    if not (target.cluster.version.at_least(_NODE_POLICIES_SINCE) and _may_meet_taints(target)):
        return
    for manifest in WorkloadManifest.of(target):
        ignoring = [r for r in manifest.hard_spread() if r[1].get("nodeTaintsPolicy") != "Honor"]
        for rules in _each_then_all(ignoring):
            yield Candidate(
                f"nodeTaintsPolicy: Honor on its spread over {_topology_keys(rules)}",
                tuple(manifest.set((*path, "nodeTaintsPolicy"), "Honor") for path, _ in rules),
                "Tainted and unreachable nodes no longer count as domains, so pods gather in the "
                "others, and stay there until the next update.",
            )


def _may_meet_taints(target: FixTarget) -> bool:
    """A loss and a drain bring taints of their own. For one error alone it is cheap to try."""
    finding, groups = target.finding, target.cluster.node_groups
    nodes = (*target.context.state.nodes, *(each for g in groups for each in g.templates[:1]))
    return may_be_due_to_a_rule(finding) and (
        finding.code in ("no-recovery", "drain-blocked")
        or (finding.severity == "error" and not target.among_many)
        or any(node.taints or node.unschedulable or not node.ready for node in nodes)
    )


def match_revision_label(target: FixTarget) -> Iterator[Candidate]:
    """Adds matchLabelKeys, so that a rule counts only the pods of one revision."""
    version = target.cluster.version
    for manifest in () if is_skew_of_a_scale(target.finding) else WorkloadManifest.of(target):
        if manifest.workload.kind not in ("Deployment", "StatefulSet"):
            continue
        key = revision_key(manifest.workload)
        spread = manifest.hard_spread() if version.at_least(_SPREAD_LABEL_KEYS_SINCE) else []
        for rules in _each_then_all(_without_label_key(spread, key)):
            yield Candidate(
                f"matchLabelKeys: [{key}] on its spread over {_topology_keys(rules)}",
                _adding_label_key(manifest, rules, key),
                "Old and new pods are spread apart from each other, so while an update runs their "
                "sum may be uneven.",
            )
        terms = _without_label_key(manifest.rules(*_ANTI, REQUIRED), key)
        is_stuck = target.finding.code == "rollout-stuck"
        if terms and is_stuck and version.at_least(_TERM_LABEL_KEYS_SINCE):
            yield Candidate(
                f"matchLabelKeys: [{key}] on its anti-affinity over {_topology_keys(terms)}",
                _adding_label_key(manifest, terms, key),
                "An old and a new pod share a domain while an update runs. Pods that run already "
                "keep the old rule, so the update that brings this in can still get stuck.",
                weakens=True,
            )


def relax_rules(target: FixTarget) -> Iterator[Candidate]:
    """Turns required rules into preferences, one at a time."""
    for manifest in WorkloadManifest.of(target) if may_be_due_to_a_rule(target.finding) else ():
        for path, rule in manifest.hard_spread():
            yield from _relaxed_spread(manifest, (path, rule))
        terms = manifest.rules(*_ANTI, REQUIRED)
        for path, term in terms:
            yield Candidate(
                f"a preferred anti-affinity over {_topology_keys([(path, term)])} instead",
                (
                    manifest.append((*_ANTI, PREFERRED), {"weight": 100, "podAffinityTerm": term}),
                    manifest.set(path if len(terms) > 1 else path[:-1], REMOVE),
                ),
                "Replicas may then share a domain, and be lost together. Running pods keep the "
                "old rule, so the update that brings this in can get stuck, or crowd its "
                "new pods.",
                weakens=True,
            )


def require_usable_domains(target: FixTarget) -> Iterator[Candidate]:
    """Karpenter counts as a domain every value that the pod's own requirements allow."""
    for manifest in WorkloadManifest.of(target):
        keys = {rule.get("topologyKey") for _, rule in manifest.hard_spread()}
        for refusal in target.refusals("spread", "label"):
            key, offered = refusal.key, refusal.offered
            if key not in keys or offered is None or offered.complement or offered.is_empty:
                continue
            values = sorted(offered.values)
            rule = {"key": key, "operator": "In", "values": values}
            edits = tuple(
                manifest.set(
                    (*path, "matchExpressions", len(term.get("matchExpressions") or ())), rule
                )
                for path, term in manifest.rules(*_NODE_TERMS) or [((*_NODE_TERMS, 0), {})]
            )
            cost = "It no longer runs elsewhere, even if the NodePool comes to allow that."
            yield Candidate(f"a node affinity for {key} in {listed(values)}", edits, cost)


def spread_replicas(target: FixTarget) -> Iterator[Candidate]:
    """Spreads a workload by zone, rack or host, with a new rule or a stricter one."""
    for manifest in WorkloadManifest.of(target):
        yield from _spread_candidates(target, manifest)


def spread_endpoints(target: FixTarget) -> Iterator[Candidate]:
    """For a finding on a Service, whose workload is the one to change."""
    for service in target.cluster.services:
        if service.id == target.finding.object:
            owner = PlannedService(ClusterIndex(target.context), service).main_owner
            if owner and target.value_at(owner.workload.source, owner.id):
                yield from _spread_candidates(target, WorkloadManifest(target, owner.workload))


def _each_then_all(rules: Sequence[ManifestRule]) -> list[Sequence[ManifestRule]]:
    return [*([rule] for rule in rules), *([rules] if len(rules) > 1 else [])]


def _topology_keys(rules: Sequence[ManifestRule]) -> str:
    return listed(dict.fromkeys(str(rule.get("topologyKey")) for _, rule in rules))


def _without_label_key(rules: Sequence[ManifestRule], key: str) -> list[ManifestRule]:
    return [
        (path, rule)
        for path, rule in rules
        if rule.get("labelSelector") and key not in (rule.get("matchLabelKeys") or ())
    ]


def _adding_label_key(
    manifest: WorkloadManifest, rules: Sequence[ManifestRule], key: str
) -> tuple[Edit, ...]:
    return tuple(
        manifest.set((*path, "matchLabelKeys"), [*(rule.get("matchLabelKeys") or ()), key])
        for path, rule in rules
    )


def _relaxed_spread(manifest: WorkloadManifest, spread: ManifestRule) -> Iterator[Candidate]:
    path, rule = spread
    # The API server refuses minDomains on a rule that is only a preference.
    floor = (manifest.set((*path, "minDomains"), REMOVE),) if "minDomains" in rule else ()
    if floor:
        yield Candidate(
            f"no minDomains on its spread over {_topology_keys([spread])}",
            floor,
            "Its pods may then gather in fewer domains.",
            weakens=True,
        )
    yield Candidate(
        f"whenUnsatisfiable: ScheduleAnyway on its spread over {_topology_keys([spread])}",
        (manifest.set((*path, "whenUnsatisfiable"), "ScheduleAnyway"), *floor),
        "Spreading becomes a preference, so all replicas may land in one domain.",
        weakens=True,
    )


def _spread_candidates(target: FixTarget, manifest: WorkloadManifest) -> Iterator[Candidate]:
    selector, nodes = manifest.own_selector(), target.context.state.nodes
    if selector is None or manifest.workload.kind == "DaemonSet":
        return
    # The widest first: replicas in different zones are in different racks and on different nodes.
    keys = [key for key in (ZONE, *PARTITION_KEYS, HOSTNAME) if len(nodes.domains(key).values) > 1]
    can_grow = _can_gain_domains(target)
    # On the many nodes of a large cluster, a narrower rule evens out zones only by chance.
    only_zones = target.among_many and _ABOUT_ZONES.search(target.finding.message)
    keys = [key for key in keys if key == ZONE or not only_zones]
    for key in dict.fromkeys((ZONE, *keys, ZONE if only_zones else HOSTNAME)) if can_grow else keys:
        yield from _spread_over(target, manifest, key, selector, {})
        if can_grow and not _has_several_domains(target, manifest.workload, key):
            yield from _spread_over(target, manifest, key, selector, {"minDomains": 2})
    for key in keys:
        if manifest.workload.replicas <= len(nodes.domains(key).values):
            term = {"topologyKey": key, "labelSelector": selector}
            yield Candidate(
                f"a required anti-affinity over {key}",
                (manifest.append(("affinity", "podAntiAffinity", REQUIRED), term),),
                "It can never run more pods than there are domains, even during an update.",
                optional=True,
            )


def _can_gain_domains(target: FixTarget) -> bool:
    """One domain is never skewed. minDomains keeps a pod Pending, so that a node is launched."""
    cluster = target.cluster
    is_autoscaled = any(group.autoscaler for group in cluster.node_groups)
    return is_autoscaled and cluster.version.at_least(_MIN_DOMAINS_SINCE)


def _has_several_domains(target: FixTarget, workload: Workload, key: str) -> bool:
    """Whether the input's own nodes offer it two domains, so that minDomains: 2 changes nothing."""
    controller = target.context.simulator.controller_of.get(workload.id)
    if not (cycle := controller and controller.next_cycle()):
        return False
    nodes = compress(target.cluster.nodes, cycle.eligible())
    return len({node.labels[key] for node in nodes if key in node.labels}) > 1


def _spread_over(
    target: FixTarget,
    manifest: WorkloadManifest,
    key: str,
    selector: dict[str, Any],
    floor: dict[str, int],
) -> Iterator[Candidate]:
    version, workload = target.cluster.version, manifest.workload
    required: dict[str, Any] = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **floor}
    cost = _MIN_DOMAINS_COST if floor else _HARD_SPREAD_COST
    # Without these two, the new rule would cause new findings in outages and updates.
    safeguards: dict[str, Any] = {}
    if version.at_least(_NODE_POLICIES_SINCE):
        safeguards["nodeTaintsPolicy"] = "Honor"
    if version.at_least(_SPREAD_LABEL_KEYS_SINCE) and workload.kind == "Deployment":
        safeguards["matchLabelKeys"] = [revision_key(workload)]
    written = [each for each in manifest.rules(SPREAD) if each[1].get("topologyKey") == key]
    if not written:
        rule = {"topologyKey": key, **required, "labelSelector": selector, **safeguards}
        title = f"a hard spread over {key}, with maxSkew: 1"
        title += " and minDomains: 2" if floor else ""
        yield Candidate(title, (manifest.append((SPREAD,), rule),), cost)
        return
    path, rule = min(written, key=lambda each: each[1].get("whenUnsatisfiable") != "DoNotSchedule")
    changes = {name: value for name, value in required.items() if rule.get(name) != value}
    if rule.get("minDomains", 1) > 1:
        changes.pop("minDomains", None)
    if not rule.get("labelSelector"):
        changes["labelSelector"] = selector
    if changes:
        named = ", ".join(f"{k}: {v}" if k in required else f"a {k}" for k, v in changes.items())
        if changes.keys() != floor.keys():
            changes |= {name: value for name, value in safeguards.items() if name not in rule}
        edits = tuple(manifest.set((*path, name), value) for name, value in changes.items())
        yield Candidate(f"{named} on its spread over {key}", edits, cost)
