"""Rollout findings: stuck updates, skew, shared disks, overloaded nodes and preemption.

What is certain is an error, what a sampled run shows is a warning, and what only the worst-case
search finds is a note.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.cluster import Cluster
from bayplan.model.findings import NOT_MODELLED, Finding, Severity
from bayplan.model.names import INSTANCE_TYPE
from bayplan.model.nodes import Autoscaler
from bayplan.model.wording import capitalized, counted, listed
from bayplan.model.workloads import IntOrPercent, UpdateStrategy, Workload
from bayplan.questions.limits import Budget, Limits
from bayplan.questions.rollout.sampler import Others, RolloutRun, RolloutSampler
from bayplan.questions.rollout.stuck import RolloutBlocker
from bayplan.questions.worst_case.figures import Peak, Skew
from bayplan.simulation.controllers.labels import revision_key
from bayplan.simulation.rollouts.daemon_set import DaemonSetUpdate
from bayplan.simulation.rollouts.deployment import RollingUpdate
from bayplan.simulation.rollouts.rollout import PodsOnNode
from bayplan.simulation.rollouts.scaling import Scaling
from bayplan.simulation.state.cluster_state import ClusterState
from bayplan.simulation.state.pods import AdmittedTemplate

_ONE_AT_A_TIME = UpdateStrategy("RollingUpdate", IntOrPercent(0), IntOrPercent(1))
_STEPS_TO_CHECK_A_FIX = 2_000
_MOST_RIVALS_TO_CHECK_A_FIX = 4


class Evidence(NamedTuple):
    severity: Severity
    how_often: str
    """The opening of a sentence."""
    runs: list[RolloutRun]


def findings_of(sampler: RolloutSampler, limits: Limits, stranded: int) -> list[Finding]:
    if why := sampler.not_modelled_because:
        # Stored baselines identify this finding by its first sentence, so keep the wording.
        text = f"{why}, so nothing is played."
        return [finding_for(sampler, "warning", NOT_MODELLED, text, None)]
    found = [*stuck(sampler), *skewed(sampler), *shared_disk(sampler), *preempting(sampler)]
    found += waits_for_nodes(sampler)
    found += overloaded(sampler, sampler.figures.memory, "memory", limits.memory)
    found += overloaded(sampler, sampler.figures.cpu, "CPU", limits.cpu)
    if stranded:
        text = (
            f"At the peak of {event_of(sampler)}, {counted(stranded, 'pod')} can be on a node "
            "that has no address left, and would wait in ContainerCreating."
        )
        fix = "See `bayplan ips` for the pools and subnets."
        if getattr(sampler.unstarted, "surge", 0):
            fix = "Lower maxSurge, or see `bayplan ips` for the pools and subnets."
        found.append(finding_for(sampler, "warning", "no-address", text, fix).sized(stranded))
    return found


def evidence_of(sampler: RolloutSampler, shows: Callable[[RolloutRun], object]) -> Evidence | None:
    if runs := list(filter(shows, sampler.sampled)):
        return Evidence(
            "warning", f"In {len(runs)} of {counted(len(sampler.sampled), 'run')}", runs
        )
    runs = list(filter(shows, sampler.witnesses))
    return Evidence("note", "In an unlucky order", runs) if runs else None


def event_of(sampler: RolloutSampler) -> str:
    if isinstance(sampler.unstarted, Scaling):
        return f"scaling to {sampler.controller.wanted:,}"
    return sampler.event_name


def finding_for(
    sampler: RolloutSampler,
    severity: Severity,
    code: str,
    text: str,
    fix: str | None,
    rule: str = "",
) -> Finding:
    workload = sampler.controller.workload
    return Finding.at(workload.source_of(rule), severity, code, workload.id, text, fix)


def stuck(sampler: RolloutSampler) -> Iterator[Finding]:
    evidence = evidence_of(sampler, lambda run: run.blocker)
    if sampler.awaits_nodes or evidence is None or (blocker := evidence.runs[0].blocker) is None:
        return
    event, cause = event_of(sampler), blocker.cause
    severity, opening = evidence.severity, f"{evidence.how_often}, {event} gets stuck"
    if sampler.finishes == "never":
        severity, opening = "error", f"{capitalized(event)} can never finish"
    if blocker.is_certain and not sampler.is_change:
        # The pod may well be Ready, or the node gone, before anyone updates it.
        severity, opening = "warning", f"{capitalized(event)} would get stuck now"
    code = "pending" if isinstance(sampler.unstarted, Scaling) else "rollout-stuck"
    why, strategy_fix = _about_the_strategy(sampler) if blocker.lacks_room else ("", None)
    text = f"{opening}, {_how_far(sampler, blocker)}. {why}{cause.text}"
    finding = finding_for(
        sampler, severity, code, text, strategy_fix or cause.fix, cause.rule or ""
    )
    not_updated = sampler.unstarted.wanted_new - blocker.updated
    yield replace(finding, quote=blocker.message or None).sized(not_updated)


def replicas_reset(cluster: Cluster) -> Iterator[Finding]:
    """Applying a manifest sets the count, whatever its autoscaler had made it."""
    applied = [each for each in cluster.workloads if each.applied_replicas is not None]
    running = Counter(p.workload for p in cluster.pods if applied and p.node and not p.terminating)
    for workload in applied:
        before, after = running[workload.id], workload.applied_replicas or 0
        if after < before:
            text = (
                f"Applying replicas: {after:,} takes it from {counted(before, 'pod')} to "
                f"{after:,}, until its autoscaler scales it out again."
            )
            fix = (
                "Leave replicas out of the manifest. With client-side apply, first remove it with "
                "`kubectl apply edit-last-applied`, or the next apply resets it to 1."
            )
            finding = Finding.at(
                workload.source, "warning", "replicas-reset", workload.id, text, fix
            )
            yield finding.sized(before - after)


def waits_for_nodes(sampler: RolloutSampler) -> Iterator[Finding]:
    if launched := sampler.launched:
        kinds = Counter((node.labels.get(INSTANCE_TYPE), node.group) for node in launched)
        which = listed(f"{n:,} {kind or 'more'} of {group}" for (kind, group), n in kinds.items())
        nodes = "at least " * sampler.awaits_nodes + counted(len(launched), "node")
        text = f"During {event_of(sampler)}, new pods wait for {nodes} to be launched: {which}."
        yield finding_for(sampler, "note", "waits-for-node", text, None)


def skewed(sampler: RolloutSampler) -> Iterator[Finding]:
    for key, skew in sampler.figures.skews.items():
        evidence = evidence_of(sampler, partial(ends_too_skewed, sampler, skew))
        if evidence is None:
            continue
        worst = max(skew.of(run.ending) or 0 for run in evidence.runs)
        index = _rule_index(sampler.controller.workload, key)
        why, fix = _why_and_fix(sampler, index)
        text = (
            f"{evidence.how_often}, {event_of(sampler)} ends with a skew of up to {worst:g}, "
            f"despite maxSkew {skew.max_skew} on {key}. {why}"
        )
        rule = f"topologySpreadConstraints[{index}]"
        yield finding_for(sampler, evidence.severity, "rollout-skew", text, fix, rule).sized(worst)


def allowed_skew(sampler: RolloutSampler, skew: Skew) -> float | None:
    """The hard rule's maxSkew, or the starting skew if that is higher already."""
    return None if skew.max_skew is None else max(skew.max_skew, skew.of(sampler.start) or 0)


def ends_too_skewed(sampler: RolloutSampler, skew: Skew, run: RolloutRun) -> bool:
    allowed = allowed_skew(sampler, skew)
    return allowed is not None and (skew.of(run.ending) or 0) > allowed


def shared_disk(sampler: RolloutSampler) -> Iterator[Finding]:
    if (claim := blocking_claim(sampler)) and not sampler.stuck:
        text = (
            f"Its claim {claim} is ReadWriteOnce. If the new pod lands on another node it cannot "
            "attach the volume, and the old pod is not stopped until the new one is Ready."
        )
        yield finding_for(sampler, "warning", "rollout-stuck", text, "Use strategy: Recreate.")


def blocking_claim(sampler: RolloutSampler) -> str | None:
    """The name of a ReadWriteOnce claim that a surge pod on another node would wait for in vain."""
    rollout, admitted = sampler.unstarted, sampler.controller.admitted
    keeps_all = isinstance(rollout, RollingUpdate) and rollout.old and not rollout.unavailable
    if not keeps_all or not isinstance(admitted, AdmittedTemplate) or _cannot_change_node(sampler):
        return None
    claims = admitted.template.claims
    return next(
        (c for c in claims if _is_single_node_claim(sampler.state, admitted.namespace, c)), None
    )


def overloaded(
    sampler: RolloutSampler, peak: Peak, name: str, limit: float | None
) -> Iterator[Finding]:
    if limit is None or _packs_nodes(sampler):
        return
    nodes, at_start = sampler.state.nodes, sampler.unstarted.live
    packed = {
        g.name
        for g in sampler.simulator.cluster.node_groups
        if g.autoscaler == Autoscaler.KARPENTER
    }

    def crossings(run: RolloutRun) -> list[PodsOnNode]:
        return [
            crowd
            for crowd in run.ending.crowds
            if peak.at(crowd) > limit >= peak.at(PodsOnNode(crowd.row, at_start[crowd.row], 0))
            and nodes[crowd.row].group not in packed
        ]

    evidence = evidence_of(sampler, crossings)
    if evidence is None:
        return
    crowd = max((each for run in evidence.runs for each in crossings(run)), key=peak.at)
    text = (
        f"{evidence.how_often}, {event_of(sampler)} takes a node past {limit:.0%} of its {name}: "
        f"{nodes[crowd.row].name} reaches {peak.at(crowd):.0%} with {crowd.old + crowd.new} "
        "of these pods, counting any that are terminating."
    )
    fix = f"Reserve {1 - limit:.0%} of each node's {name}, so that the scheduler stops short of it"
    # A cap per node is no use where one pod is enough, or where others fill the node.
    if crowd.old + crowd.new > 1 and peak.others[crowd.row] < limit / 2:
        fix += ", or cap these pods per node with slots (an extended resource)"
    yield finding_for(sampler, evidence.severity, "node-overload", text, f"{fix}.")


def preempting(sampler: RolloutSampler) -> Iterator[Finding]:
    evidence = evidence_of(sampler, lambda run: run.preempted)
    if evidence is None:
        return
    most = max(run.preempted.total() for run in evidence.runs)
    owners = dict.fromkeys(owner for run in evidence.runs for owner in run.preempted)
    text = (
        f"{evidence.how_often}, {event_of(sampler)} makes room by evicting up to "
        f"{counted(most, 'pod')} of lower priority, of {listed(owners)}."
    )
    fix = "Add room first, or give its PriorityClass preemptionPolicy: Never."
    yield finding_for(sampler, evidence.severity, "preempts", text, fix).sized(most)


def _how_far(sampler: RolloutSampler, blocker: RolloutBlocker) -> str:
    start = sampler.unstarted
    if isinstance(start, Scaling):
        wanted = sampler.controller.wanted
        return f"with {blocker.serving:,} of {counted(wanted, 'pod')} running"
    replaced = f"with {blocker.updated:,} of {counted(start.wanted_new, 'pod')} replaced"
    # A stuck update that has already stopped old pods is an outage too.
    down = start.serving - blocker.serving
    return f"{replaced} and {down:,} out of service" if down > 0 else replaced


def _about_the_strategy(sampler: RolloutSampler) -> tuple[str, str | None]:
    """The strategy is blamed only if the update does finish with another."""
    rollout, strategy = sampler.unstarted, sampler.controller.workload.strategy
    strategy_fix = "Set maxSurge: 0 and maxUnavailable: 1"
    if isinstance(rollout, DaemonSetUpdate) and rollout.surge and _finishes_one_at_a_time(sampler):
        return (
            "With maxSurge, each node must hold the new pod beside the old one. ",
            f"{strategy_fix}.",
        )
    if not isinstance(rollout, RollingUpdate) or not strategy:
        return "", None
    if rollout.unavailable or not _finishes_one_at_a_time(sampler):
        return "", None
    written, replicas = strategy.max_unavailable, rollout.replicas
    zero = f"{written} of {replicas} rounds to 0" if written.value else "is 0"
    why = f"maxUnavailable {zero}, so a new pod must start before any old one stops. "
    if replicas == 1:
        return (
            why,
            f"{strategy_fix} (its only pod is then down during an update), or make room for two.",
        )
    return why, f"{strategy_fix} ({replicas - 1:,} of {replicas:,} serve during an update)."


def _finishes_one_at_a_time(sampler: RolloutSampler) -> bool:
    with sampler.state.journal.trial():
        sampler.controller.set_strategy(_ONE_AT_A_TIME)
        begins = sampler.others.begins if len(sampler.rivals) <= _MOST_RIVALS_TO_CHECK_A_FIX else {}
        others = Others(begins, {})
        changed = RolloutSampler(sampler.simulator, sampler.controller, sampler.begin, others)
        if changed.finishes != "always":
            changed.sample([0])
            changed.search_worst([], Budget(_STEPS_TO_CHECK_A_FIX))
        return changed.awaits_nodes or not changed.stuck


def _rule_index(workload: Workload, key: str) -> int:
    rules = workload.template.spread
    return next((n for n, rule in enumerate(rules) if rule.hard and rule.topology_key == key), 0)


def _why_and_fix(sampler: RolloutSampler, index: int) -> tuple[str, str | None]:
    workload = sampler.controller.workload
    if isinstance(sampler.unstarted, Scaling):
        why = "Scaling in takes no notice of spread rules."
        if workload.claim_templates:
            return why, None
        return why, "Restart it after a large scale-in, or raise its minimum."
    rules, key = workload.template.spread, revision_key(workload)
    if workload.kind == "DaemonSet" or not rules or key in rules[index].match_label_keys:
        why = "The rule holds each new pod back, but cannot bring one to the emptiest domain."
        return why, None
    why = "The rule counts old and new pods together, and is not checked when old ones go."
    # A volume ties a StatefulSet's pod to its zone, where a rule by revision could refuse it.
    if not isinstance(sampler.unstarted, RollingUpdate) and workload.claim_templates:
        return why, None
    return why, f"Add matchLabelKeys: [{key}] to the rule, and check that it still finishes."


def _cannot_change_node(sampler: RolloutSampler) -> bool:
    if sampler.worst_case is None:
        return False
    room = sampler.worst_case.model.rooms[0]
    return bool(room.sum() == room[list(sampler.unstarted.live)].sum())


def _is_single_node_claim(state: ClusterState, namespace: str, name: str) -> bool:
    return state.volumes.attaches_to_one_node(state.volumes.claims.get((namespace, name)))


def _packs_nodes(sampler: RolloutSampler) -> bool:
    name = sampler.controller.workload.template.scheduler_name
    profiles = (p for p in sampler.simulator.cluster.profiles if p.scheduler_name == name)
    return any(profile.scoring_strategy.type != "LeastAllocated" for profile in profiles)
