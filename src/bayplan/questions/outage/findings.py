"""Outage findings: every replica lost at once, pods not replaced, and unknown domains."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from bayplan.model.findings import Finding, Severity
from bayplan.model.names import HOSTNAME, PARTITION_KEYS
from bayplan.model.pods import PodAffinityTerm, PodTemplate, SpreadConstraint
from bayplan.model.replies.outage import AxisLoss
from bayplan.model.source import NOWHERE
from bayplan.model.wording import counted, listed
from bayplan.questions.outage.exposure import UnplannedOwner, rows_of, serving_rows
from bayplan.questions.outage.failure_domains import RACK, FailureDomainKey, Loss
from bayplan.questions.outage.recovery import LossSimulator, Recovery, Shortfall
from bayplan.questions.replies import fold_repeats
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.state.nodes import NodeTable
from bayplan.simulation.state.pods import UNPLACED, SimPod

OUTAGE_TOTAL = "outage-total"
_ANTI_AFFINITY = "affinity.podAntiAffinity.{}DuringSchedulingIgnoredDuringExecution[{}]"
Advice = tuple[str, str]
"""A fix, and the rule that it changes as a key of `Workload.rule_lines`."""
_WayOut = Literal["existing node", "new node"]
_NO_RECOVERY = "no-recovery"
_FIND_RACKS = (
    "Use a partition or spread placement group, and add the node label placement/partition or "
    "the output of `aws ec2 describe-instances`."
)


class _SeparationRule(NamedTuple):
    name: str
    path: str
    rule: SpreadConstraint | PodAffinityTerm
    harden: str | None
    """How to make it binding, if it is only a preference."""
    max_skew: int = 1


class _RecoveryFailure(NamedTuple):
    controller: Controller
    recovery: Recovery
    shortfall: Shortfall
    lasting: bool
    """Whether it remains after the dead Nodes are deleted."""

    @property
    def pods(self) -> int:
        return self.shortfall.missing - self.shortfall.waiting_for_node

    @property
    def is_by_design(self) -> bool:
        """Every StatefulSet waits for the Node to go, and a zonal disk goes with its zone."""
        if self.controller.workload.kind != "StatefulSet":
            return False
        went_with_zone = self.recovery.takes_whole_zones and self.shortfall.has_lost_a_volume
        return went_with_zone or not self.lasting

    @property
    def lacks_room(self) -> bool:
        """Deleting Nodes frees no room, so a pod that fits only then was lucky in a preemption."""
        is_counted_later = not self.lasting and self.controller in self.recovery.after_deletion
        return self.shortfall.lacks_room and not is_counted_later

    @property
    def lacks_room_where_allowed(self) -> bool:
        return self.lasting and self.shortfall.fits_on_larger_nodes and not self.is_by_design


def is_long_running(controller: Controller) -> bool:
    return controller.workload.kind not in ("Job", "CronJob", "Pod")


def total_losses(
    controllers: Sequence[Controller], keys: Sequence[FailureDomainKey], losses: LossSimulator
) -> Iterator[Finding]:
    """Workloads that one loss takes entirely, reported for the smallest such domain."""
    reportable = [key for key in keys if not key.is_whole_cluster]
    singles, taken = [], {}
    several: list[tuple[Hashable, Finding]] = []
    for controller in filter(is_long_running, controllers):
        rows = rows_of(controller)
        key = next((each for each in reportable if each.taken_from(rows) == len(rows)), None)
        # One that is down to a single pod for lack of nodes is the fit question's.
        if key is not None and len(rows) > 1:
            taken[controller] = (key, key.worst(key.counts(rows)))
        elif key is not None and controller.wanted == 1:
            singles.append(controller)
        elif len(rows) > 1:
            several += _loss_of_ready_replicas(controller, reportable)
    ways_out = _ways_out(taken, losses)
    whole_losses = (_total_loss(c, *where, ways_out.get(c)) for c, where in taken.items())
    yield from fold_repeats((*whole_losses, *several))
    if singles:
        text = (
            f"{counted(len(singles), 'workload runs', 'workloads run')} one replica, which a loss "
            f"takes down until it is replaced: {listed(each.id for each in singles)}."
        )
        yield Finding.at(
            singles[0].workload.source, "note", OUTAGE_TOTAL, singles[0].id, text
        ).summing_up(
            {each.id: each.workload.source for each in singles},
            "It runs one replica, which a loss takes down until it is replaced.",
        )
    if whole := next((key for key in keys if key.is_whole_cluster), None):
        them = "it" if len(whole.names) == 1 else "them"
        size = counted(len(whole.names), whole.word)
        text = f"The cluster has {size}, so losing {them} takes every pod."
        yield Finding.at(NOWHERE, "note", OUTAGE_TOTAL, "cluster", text)


def _loss_of_ready_replicas(
    controller: Controller, keys: Sequence[FailureDomainKey]
) -> Iterator[tuple[Hashable, Finding]]:
    rows = serving_rows(controller)
    if rows and (where := _domain_holding(rows, keys)):
        ready = "its only Ready replica" if len(rows) == 1 else f"its {len(rows):,} Ready replicas"
        text = f"Losing {where} takes {ready}, of {controller.wanted:,}."
        source, fix = controller.workload.source, "Get its other pods Ready."
        yield fix, Finding.at(source, "warning", OUTAGE_TOTAL, controller.id, text, fix)


def total_losses_of_unplanned(
    owners: Sequence[UnplannedOwner], keys: Sequence[FailureDomainKey]
) -> Iterator[Finding]:
    fix = "Give its pods a hard spread rule, in whatever creates them."
    found = []
    for owner in owners:
        is_replicated = owner.is_long_running and len(owner.rows) > 1
        if is_replicated and (where := _domain_holding(owner.rows, keys)):
            text = f"Losing {where} takes all {len(owner.rows):,} of its pods."
            finding = Finding.at(owner.source, "warning", OUTAGE_TOTAL, owner.id, text, fix)
            found.append((where, finding))
    return fold_repeats(found)


def _domain_holding(rows: list[int], keys: Sequence[FailureDomainKey]) -> str | None:
    """The smallest that holds them all, short of the whole cluster."""
    holding = (k for k in keys if not k.is_whole_cluster and k.taken_from(rows) == len(rows))
    return next((key.describe(key.worst(key.counts(rows))) for key in holding), None)


def is_costly(recovery: Recovery, own: set[Controller]) -> bool:
    """Whether `failed_recoveries` would warn of this loss."""
    shortfalls = (*recovery.while_unreachable.items(), *recovery.after_deletion.items())
    return any(not each.is_by_design for each in _failures(recovery, own)) or any(
        shortfall.multi_zone_group and controller in own for controller, shortfall in shortfalls
    )


def possible_total_losses(results: Sequence[AxisLoss], reported: set[str]) -> Iterator[Finding]:
    ids = dict.fromkeys(
        each.name
        for result in results
        if len(result.table) > result.count
        for each in result.workloads
        if each.name not in reported and 1 < each.replicas <= (each.lost.worst or 0)
        if each.lost.start != each.replicas
    )
    if ids:
        text = f"Another allowed placement lets one loss take every replica of {listed(ids)}."
        fix = "A hard spread or anti-affinity rule prevents that."
        yield Finding.at(NOWHERE, "note", OUTAGE_TOTAL, next(iter(ids)), text, fix).summing_up(
            dict.fromkeys(ids, NOWHERE), "Another allowed placement lets one loss take it all."
        )


def failed_recoveries(recoveries: Sequence[Recovery], own: set[Controller]) -> Iterator[Finding]:
    """`recoveries` run from the smallest domain to the largest, which settles ties."""
    reportable = [each for each in recoveries if not each.key.is_whole_cluster]
    in_one_zone = dict(_volumes_at_risk(reportable, own))
    yield from fold_repeats((finding.fix, finding) for finding in in_one_zone.values())
    own = own - in_one_zone.keys()
    failures = [failure for recovery in reportable for failure in _failures(recovery, own)]
    most_severe: dict[Controller, _RecoveryFailure] = {}
    for failure in sorted(failures, key=lambda each: (each.is_by_design, not each.lasting)):
        most_severe.setdefault(failure.controller, failure)
    apart = [each for each in most_severe.values() if not each.lacks_room]
    if len(apart) < len(most_severe):
        # Where the cluster is too small, so is the part of it that a volume or a rule leaves.
        confined = [each for each in apart if each.lacks_room_where_allowed]
        yield _out_of_room([each for each in failures if each.lacks_room], confined)
        apart = [each for each in apart if not each.lacks_room_where_allowed]
    yield from fold_repeats(map(_not_replaced, apart))
    yield from _without_addresses(reportable)
    yield from _waiting_for_nodes(reportable, own - most_severe.keys())


def unknown_domains(
    key: FailureDomainKey, nodes: NodeTable, replicated: Sequence[Sequence[int]]
) -> Iterator[Finding]:
    """`replicated` has the rows of each workload that counts on its replicas being apart."""
    if names := [node.name for node in nodes.where(key.is_unknown)]:
        text = (
            f"The {key.word} of {counted(len(names), 'node')} is unknown ({listed(names)}), "
            f"so pods there may share a {key.word} with any others."
        )
        severity: Severity = "warning" if any(map(key.unknown_among, replicated)) else "note"
        fix = _FIND_RACKS if key.label == RACK else f"Label every node with {key.label}."
        yield Finding.at(NOWHERE, severity, "unknown-domain", "cluster", text, fix)


def shards_together(
    results: Sequence[AxisLoss], keys: Sequence[FailureDomainKey]
) -> Iterator[Finding]:
    found: dict[str, tuple[FailureDomainKey, Finding]] = {}
    for result, key in zip(results, keys, strict=True):
        for shard in () if key.is_whole_cluster else result.shards:
            text = (
                f"{len(shard.together)} of the {shard.pods} pods of shard {shard.name} share "
                f"{key.word} {shard.domain}: {listed(shard.together)}."
            )
            fix = f"Give them required anti-affinity by {key.word} on the shard's labels."
            finding = Finding.at(NOWHERE, "warning", "shard-together", shard.together[0], text, fix)
            found.setdefault(shard.name, (key, finding))
    return fold_repeats(found.values())


def _ways_out(
    taken: Mapping[Controller, tuple[FailureDomainKey, Loss]], losses: LossSimulator
) -> dict[Controller, _WayOut]:
    """What would take one of each workload's pods outside the domains that hold them all."""
    ways: dict[Controller, _WayOut] = {}
    without_room: dict[tuple[FailureDomainKey, Loss], dict[SimPod, Controller]] = {}
    for controller, where in taken.items():
        # Claims of a pod's own are left out, since they only follow where it first landed.
        pod = next(pod for pod in reversed(controller.pods) if pod.row != UNPLACED)
        probe = replace(pod, row=UNPLACED, claims=pod.admitted.template.claims)
        if _has_a_node_outside(controller, probe, *where):
            ways[controller] = "existing node"
        else:
            without_room.setdefault(where, {})[probe] = controller
    for where, owners in without_room.items():
        for probe in losses.given_nodes_outside(list(owners), *where):
            ways[owners[probe]] = "new node"
    return ways


def _total_loss(
    controller: Controller, key: FailureDomainKey, loss: Loss, way_out: _WayOut | None
) -> tuple[Hashable, Finding]:
    replicas = len(rows_of(controller))
    everything = "both replicas" if replicas == 2 else f"all {replicas:,} replicas"
    text = f"Losing {key.describe(loss)} takes {everything}."
    fix, rule = _advice(controller, key, loss, replicas, way_out)
    source = controller.workload.source_of(rule)
    return (key, way_out and fix), Finding.at(
        source, "warning", OUTAGE_TOTAL, controller.id, text, fix
    )


def _advice(
    controller: Controller,
    key: FailureDomainKey,
    loss: Loss,
    replicas: int,
    way_out: _WayOut | None,
) -> Advice:
    if key.only is None and key.count > 1:
        return f"Run it in more than {key.count} {key.word}s.", ""
    if way_out is None:
        others = "other node" if key.word == "node" else f"node outside {key.describe(loss)}"
        if any(group.autoscaler for group in controller.state.cluster.node_groups):
            cure = "widen the autoscaler's limits and zones, or relax what ties it there"
            return f"No {others} can take it, and none would be launched: {cure}.", ""
        return f"No {others} can take it: add one, or relax what ties it there.", ""
    label = _spread_key(controller, key)
    if label is None:
        return f"Label the nodes {PARTITION_KEYS[0]}, and spread it by that label.", ""
    if way_out == "new node":
        return _for_a_second_domain(controller, label, key.word)
    add = f"Spread it by {label}, with maxSkew: 1 and whenUnsatisfiable: DoNotSchedule."
    return next(_weak_rules(controller, label, replicas), (add, ""))


def _for_a_second_domain(controller: Controller, label: str, word: str) -> Advice:
    """A spread rule is content with the domains that there are, unless minDomains asks for more."""
    template, skew = controller.workload.template, 1
    so_that = f"so that the autoscaler launches {'a' if word == 'node' else 'in a'} second {word}"
    has_pool = any(group.node_pool for group in controller.state.cluster.node_groups)
    if has_pool and label == HOSTNAME and controller.wanted > 2:
        # Karpenter takes the emptiest host to have no pod, so 1 would launch a node for each.
        skew = -(-controller.wanted // 2)
        so_that = "so that Karpenter launches more nodes, with at most maxSkew of its pods on each"
    hard = f"maxSkew: {skew}, whenUnsatisfiable: DoNotSchedule and minDomains: 2"
    for n, rule in enumerate(template.spread):
        if rule.topology_key == label and rule.selector and rule.selector.matches(template.labels):
            path = f"topologySpreadConstraints[{n}]"
            if not rule.hard or rule.max_skew > skew:
                return f"Give its spread rule {hard}, {so_that}.", path
            if rule.min_domains > 1:
                return "Its spread rule binds only new pods: restart it, or evict one.", path
            return f"One {word} satisfies its spread rule: add minDomains: 2, {so_that}.", path
    return f"Spread it by {label}, with {hard}, {so_that}.", ""


def _has_a_node_outside(
    controller: Controller, probe: SimPod, key: FailureDomainKey, loss: Loss
) -> bool:
    if controller.plane.scheduler.bypass(probe):
        return probe.admitted.template.node_name is None
    suits = controller.plane.scheduler.cycle(probe).passes_local_checks()
    return bool((suits & ~np.isin(key.codes, loss)).any())


def _spread_key(controller: Controller, key: FailureDomainKey) -> str | None:
    keys = (RACK, *PARTITION_KEYS) if key.label == RACK else (key.label,)
    on_nodes = (key for key in keys if controller.state.nodes.domains(key).has_label.any())
    return next(on_nodes, None if key.label == RACK else key.label)


def _rules_to_keep_apart(template: PodTemplate) -> Iterator[_SeparationRule]:
    for n, rule in enumerate(template.spread):
        path, harden = f"topologySpreadConstraints[{n}]", "set whenUnsatisfiable: DoNotSchedule"
        yield _SeparationRule(
            "spread rule", path, rule, None if rule.hard else harden, rule.max_skew
        )
    for n, term in enumerate(template.pod_anti_affinity.required):
        yield _SeparationRule("anti-affinity", _ANTI_AFFINITY.format("required", n), term, None)
    for n, term in enumerate(template.pod_anti_affinity.preferred):
        yield _SeparationRule(
            "anti-affinity", _ANTI_AFFINITY.format("preferred", n), term, "make it required"
        )


def _weak_rules(controller: Controller, key: str, replicas: int) -> Iterator[Advice]:
    """The rules that were meant to keep its pods apart, and why each does not."""
    template, nodes = controller.workload.template, controller.state.nodes
    for name, path, rule, harden, skew in _rules_to_keep_apart(template):
        if not nodes.domains(rule.topology_key).has_label.any():
            yield f"Its {name} uses {rule.topology_key}, which no node has: use {key}.", path
        elif rule.topology_key != key:
            continue
        elif rule.selector is None or not rule.selector.matches(template.labels):
            yield f"Its {name} does not select its own pods: correct the labelSelector.", path
        elif harden:
            yield f"Its {name} is only a preference: {harden}.", path
        elif skew >= replicas:
            yield f"Its maxSkew of {skew} allows this: lower it to 1.", path
        else:
            yield f"Its {name} binds only new pods: restart it, or evict one of them.", path


def _failures(recovery: Recovery, own: set[Controller]) -> Iterator[_RecoveryFailure]:
    for lasting, phase in ((True, recovery.after_deletion), (False, recovery.while_unreachable)):
        for controller, shortfall in phase.items():
            failure = _RecoveryFailure(controller, recovery, shortfall, lasting)
            if controller in own and is_long_running(controller) and failure.pods > 0:
                yield failure


def _out_of_room(
    failures: Sequence[_RecoveryFailure], confined: Sequence[_RecoveryFailure]
) -> Finding:
    """One cause, however many workloads it leaves short: the worst loss of the smallest kind.

    The parts for those `confined` to some of the nodes keep their own words and fix.
    """
    key = failures[0].recovery.key
    by_loss: dict[Hashable, list[_RecoveryFailure]] = {}
    for failure in failures:
        if failure.recovery.key is key:
            by_loss.setdefault(failure.recovery.loss, []).append(failure)
    worst = max(by_loss.values(), key=lambda found: sum(each.pods for each in found))
    controller, recovery, shortfall, _ = worst[0]
    text = (
        f"After losing {key.describe(recovery.loss)}, the other nodes have no room for "
        f"{counted(sum(each.pods for each in worst), 'pod')} of "
        f"{listed(each.controller.id for each in worst)}."
    )
    is_autoscaled = any(group.autoscaler for group in controller.state.cluster.node_groups)
    if (len(worst) == 1 or is_autoscaled) and shortfall.cause:
        text += f" {shortfall.cause.text}"
    named = {each.controller for each in worst}
    others = (each.controller for each in (*failures, *confined))
    if rest := dict.fromkeys(each.id for each in others if each not in named):
        text += f" Other losses leave no room for {listed(rest)}."
    spare = f"Keep enough spare room to lose {counted(len(recovery.loss), key.word)}"
    fix = f"{spare}, or let an autoscaler add it."
    if is_autoscaled:
        fix = f"{spare}, or widen the autoscaler's limits and zones: it cannot add enough now."
    finding = Finding.at(
        controller.workload.source, "warning", _NO_RECOVERY, controller.id, text, fix
    )
    short = {each.controller.id: each.controller.workload.source for each in (*worst, *failures)}
    whole = finding.summing_up(
        short, "After a loss, the other nodes have no room for all its pods."
    )
    if confined:
        parts = (*whole.unfolded, *(_not_replaced(each)[1] for each in confined))
        whole = replace(whole, parts=tuple({part.object: part for part in parts}.values()))
    return whole.sized(sum(each.pods for each in worst))


def _not_replaced(failure: _RecoveryFailure) -> tuple[Hashable, Finding]:
    workload, recovery, cause = (
        failure.controller.workload,
        failure.recovery,
        failure.shortfall.cause,
    )
    assert cause is not None
    wanted, verb = failure.controller.wanted, "is" if failure.pods == 1 else "are"
    which = "its only replica" if wanted == 1 else f"{failure.pods:,} of {wanted:,} replicas"
    text = (
        f"After losing {recovery.key.describe(recovery.loss)}, {which} {verb} not replaced "
        f"{'even after' if failure.lasting else 'until'} the dead Nodes are deleted. {cause.text}"
    )
    severity: Severity = "note" if failure.is_by_design else "warning"
    source = workload.source_of(cause.rule or "")
    fault: Hashable = "room" if failure.lacks_room_where_allowed else cause.key
    if not failure.lasting and cause.fix:
        fault = cause.fix
    alike = failure.lasting, fault, None if failure.is_by_design else recovery.key
    finding = Finding.at(source, severity, _NO_RECOVERY, workload.id, text, cause.fix)
    return alike, finding.sized(failure.pods)


def _volumes_at_risk(
    recoveries: Sequence[Recovery], own: set[Controller]
) -> Iterator[tuple[Controller, Finding]]:
    """The smallest loss comes last. It holds even if the one simulated run was lucky."""
    for recovery in reversed(recoveries):
        for controller, shortfall in (
            *recovery.while_unreachable.items(),
            *recovery.after_deletion.items(),
        ):
            if (group := shortfall.multi_zone_group) and controller in own:
                text = (
                    f"After losing {recovery.key.describe(recovery.loss)}, it needs a new node in "
                    f"its volume's zone. Group {group.name} spans several zones and "
                    f"{group.autoscaler} cannot ask for one, so the node may come up in another "
                    "zone, or not at all, and the pod stay Pending."
                )
                fix = f"Split {group.name} into one group for each zone."
                source = controller.workload.source
                yield (
                    controller,
                    Finding.at(source, "warning", _NO_RECOVERY, controller.id, text, fix),
                )


def _without_addresses(recoveries: Sequence[Recovery]) -> Iterator[Finding]:
    worst = max(recoveries, key=lambda each: each.without_address, default=None)
    if worst is not None and worst.without_address:
        text = (
            f"After losing {worst.key.describe(worst.loss)}, "
            f"{counted(worst.without_address, 'replacement')} would get a node but no address."
        )
        fix = (
            "Leave more addresses free in the other subnets, or allow no more pods on a node than "
            "its ENIs can serve. `bayplan ips` shows which is short."
        )
        yield Finding.at(NOWHERE, "warning", "no-address", "cluster", text, fix).sized(
            worst.without_address
        )


def _waiting_for_nodes(recoveries: Sequence[Recovery], own: set[Controller]) -> Iterator[Finding]:
    for recovery in recoveries:
        both = (*recovery.while_unreachable.items(), *recovery.after_deletion.items())
        ids = list({c.id: None for c, short in both if c in own and short.waiting_for_node})
        if ids and not recovery.without_address:
            text = (
                f"After losing {recovery.key.describe(recovery.loss)}, replacements of "
                f"{listed(ids)} wait for a node, which the autoscaler can add."
            )
            yield Finding.at(NOWHERE, "note", "waits-for-node", ids[0], text)
            return
