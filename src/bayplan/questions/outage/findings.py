"""What the losses show. Each workload is named once, for the smallest domain that does the harm."""

from collections.abc import Iterator, Sequence

from bayplan.model.findings import Finding, Severity
from bayplan.model.names import HOSTNAME, ZONE
from bayplan.model.outage_results import AxisLoss
from bayplan.model.source import NOWHERE
from bayplan.model.spelling import counted, listed
from bayplan.questions.outage.axes import RACK, Axis
from bayplan.questions.outage.exposure import rows_of
from bayplan.questions.outage.recovery import Recovery, Shortfall
from bayplan.simulation.controllers.base import Controller

_CLUSTER = "cluster"


def is_whole_cluster(axis: Axis) -> bool:
    """That losing everything loses everything is said once, not of every workload."""
    return len(axis.names) <= axis.count and bool((axis.codes >= 0).all())


def serves(controller: Controller) -> bool:
    return controller.workload.kind not in ("Job", "CronJob", "Pod")


def total_losses(controllers: Sequence[Controller], axes: Sequence[Axis]) -> Iterator[Finding]:
    telling = [axis for axis in axes if not is_whole_cluster(axis)]
    singles = []
    for controller in filter(serves, controllers):
        rows = rows_of(controller)
        axis = next((a for a in telling if rows and a.lost(a.counts(rows)) == len(rows)), None)
        if axis is not None and len(rows) == 1:
            singles.append(controller)
        elif axis is not None:
            yield _total_loss(controller, axis, rows)
    if singles:
        text = (
            f"{counted(len(singles), 'workload has', 'workloads have')} one replica, which is "
            f"down until it is replaced: {listed(each.id for each in singles)}."
        )
        yield Finding.at(singles[0].workload.source, "note", "outage-total", singles[0].id, text)
    if whole := next(filter(is_whole_cluster, axes), None):
        text = f"The cluster has {counted(len(whole.names), whole.word)}, so that loss takes all."
        yield Finding.at(NOWHERE, "note", "outage-total", _CLUSTER, text)


def _total_loss(controller: Controller, axis: Axis, rows: list[int]) -> Finding:
    everything = "both replicas" if len(rows) == 2 else f"all {len(rows):,} replicas"
    text = f"Losing {axis.describe(axis.worst(axis.counts(rows)))} takes {everything}."
    key = "a label for the rack" if axis.label == RACK else axis.label
    fix = f"Spread it by {key} with whenUnsatisfiable: DoNotSchedule."
    if axis.count > 1:
        fix = f"Run it in more than {axis.count} {axis.word}s."
    return Finding.at(
        controller.workload.source, "warning", "outage-total", controller.id, text, fix
    )


def possible_total_losses(results: Sequence[AxisLoss], reported: set[str]) -> Iterator[Finding]:
    ids = dict.fromkeys(
        each.name
        for result in results
        if len(result.table) > result.count
        for each in result.workloads
        if each.name not in reported and 1 < each.replicas == each.lost.worst
    )
    if ids:
        text = f"Their rules also allow an install in which one loss takes all of {listed(ids)}."
        fix = "A hard spread or anti-affinity rule rules that out."
        yield Finding.at(NOWHERE, "note", "outage-total", next(iter(ids)), text, fix)


def failed_recoveries(recoveries: Sequence[Recovery], own: set[Controller]) -> Iterator[Finding]:
    """Lasting shortfalls first, so that a workload with both is named for the worse."""
    said: set[Controller] = set()
    telling = [each for each in recoveries if not is_whole_cluster(each.axis)]
    yield from _out_of_room(telling, own, said)
    for lasting in (True, False):
        for recovery in telling:
            phase = recovery.after_deletion if lasting else recovery.while_unreachable
            for controller, shortfall in phase.items():
                if (
                    controller in own
                    and controller not in said
                    and _is_fault(controller, shortfall)
                ):
                    said.add(controller)
                    yield _no_recovery(controller, recovery, shortfall, lasting=lasting)
    yield from _without_addresses(telling)
    yield from _waiting_for_nodes(telling, own - said)


def _without_addresses(recoveries: Sequence[Recovery]) -> Iterator[Finding]:
    worst = max(recoveries, key=lambda each: each.without_address, default=None)
    if worst is not None and worst.without_address:
        text = (
            f"After losing {worst.axis.describe(worst.loss)}, "
            f"{counted(worst.without_address, 'replacement')} would get a node but no address."
        )
        yield Finding.at(NOWHERE, "warning", "no-address", _CLUSTER, text, "See `bayplan ips`.")


def _waiting_for_nodes(recoveries: Sequence[Recovery], own: set[Controller]) -> Iterator[Finding]:
    for recovery in recoveries:
        phase = recovery.while_unreachable
        if ids := [each.id for each in phase if each in own and phase[each].waiting_for_node]:
            text = (
                f"After losing {recovery.axis.describe(recovery.loss)}, replacements of "
                f"{listed(ids)} wait for a node, which the autoscaler can add."
            )
            yield Finding.at(NOWHERE, "note", "waits-for-node", ids[0], text)
            return


def _is_fault(controller: Controller, shortfall: Shortfall) -> bool:
    return serves(controller) and shortfall.missing > shortfall.waiting_for_node


def _out_of_room(
    recoveries: Sequence[Recovery], own: set[Controller], said: set[Controller]
) -> Iterator[Finding]:
    """One cause, however many workloads it leaves short."""

    def short(recovery: Recovery) -> dict[Controller, Shortfall]:
        found = recovery.after_deletion.items()
        return {c: s for c, s in found if c in own and s.lacks_room and _is_fault(c, s)}

    affected = [each for each in recoveries if short(each)]
    if not affected:
        return
    smallest = [each for each in affected if each.axis is affected[0].axis]
    worst = max(smallest, key=lambda each: sum(s.missing for s in short(each).values()))
    said.update(controller for each in affected for controller in short(each))
    (first, shortfall), *others = short(worst).items()
    pods = sum(each.missing - each.waiting_for_node for each in short(worst).values())
    text = (
        f"After losing {worst.axis.describe(worst.loss)}, the other nodes have no room for "
        f"{counted(pods, 'pod')} of {listed(each.id for each in short(worst))}."
    )
    if not others and shortfall.cause:
        text += f" {shortfall.cause.text}"
    fix = f"Keep a {worst.axis.word}'s worth of spare room, or let an autoscaler add it."
    yield Finding.at(first.workload.source, "warning", "no-recovery", first.id, text, fix)


def _no_recovery(
    controller: Controller, recovery: Recovery, shortfall: Shortfall, *, lasting: bool
) -> Finding:
    workload, cause = controller.workload, shortfall.cause
    assert cause is not None
    count = shortfall.missing - shortfall.waiting_for_node
    until = (
        "even after the dead Nodes are deleted" if lasting else "until the dead Nodes are deleted"
    )
    text = (
        f"After losing {recovery.axis.describe(recovery.loss)}, {counted(count, 'replica')} of "
        f"{controller.wanted:,} {'is' if count == 1 else 'are'} not replaced {until}. {cause.text}"
    )
    # Every StatefulSet waits for the Node to go, and a zonal disk is bound to go with its zone.
    by_design = workload.kind == "StatefulSet" and (
        not lasting or (recovery.axis.label == ZONE and bool(workload.claim_templates))
    )
    severity: Severity = "note" if by_design else "warning"
    source = workload.source_of(cause.rule or "")
    return Finding.at(source, severity, "no-recovery", workload.id, text, cause.fix)


def unknown_domains(axes: Sequence[Axis]) -> Iterator[Finding]:
    for axis in axes:
        count = int((axis.codes < 0).sum())
        if count and axis.label != HOSTNAME and axis.only is None:
            text = (
                f"The {axis.word} of {counted(count, 'node')} is unknown, so pods there may share "
                f"a {axis.word} with any others."
            )
            yield Finding.at(
                NOWHERE, "warning", "unknown-domain", _CLUSTER, text, "Label those nodes."
            )


def shards_together(results: Sequence[AxisLoss], axes: Sequence[Axis]) -> Iterator[Finding]:
    said = set()
    for result, axis in zip(results, axes, strict=True):
        for shard in () if is_whole_cluster(axis) else result.shards:
            if shard.name not in said:
                said.add(shard.name)
                text = (
                    f"{len(shard.together)} of the {shard.pods} pods of shard {shard.name} share "
                    f"{axis.word} {shard.domain}: {listed(shard.together)}."
                )
                fix = "Give them required anti-affinity on the shard's labels."
                yield Finding.at(NOWHERE, "warning", "shard-together", shard.together[0], text, fix)
