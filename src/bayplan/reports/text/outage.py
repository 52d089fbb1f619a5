"""The text reports of `outage` and `drain`."""

from bayplan.model.names import HOSTNAME
from bayplan.model.replies.outage import AxisLoss, NodeDrain, Upgrade, WorkloadLoss
from bayplan.model.replies.plan import Drain, Outage
from bayplan.model.wording import counted, domain_word, listed
from bayplan.reports.text.page import (
    Page,
    Span,
    Styled,
    write_findings,
    write_headline,
)


def write_outage(page: Page, reply: Outage) -> None:
    losses = listed(dict.fromkeys(domain_word(axis.label) for axis in reply.domains))
    write_headline(page, reply.cluster or f"Outages by {losses}", reply)
    page.gap()
    for axis in reply.domains:
        page.paragraph(_headline(axis))
    write_findings(page, reply.findings)
    for axis in reply.domains:
        _write_axis(page, axis)


def write_drain(page: Page, reply: Drain) -> None:
    drained = sum(node.drains for node in reply.nodes)
    of = reply.upgrade.nodes if reply.upgrade else len(reply.nodes)
    verdict = f"{drained:,} of {counted(of, 'node')} can be drained"
    if reply.upgrade and not reply.upgrade.finishes and drained == of:
        # No row of the table has the cause, such as a subnet with no room for the new nodes.
        codes = listed(dict.fromkeys(f.code for f in reply.findings if f.severity != "note"))
        verdict = f"The upgrade is blocked{f' ({codes})' if codes else ''}, although {verdict}"
    write_headline(page, verdict, reply)
    if reply.upgrade:
        _write_upgrade(page, reply.upgrade)
    write_findings(page, reply.findings)
    shown, hidden = page.first_rows(reply.nodes, lambda node: (node.drains, -node.stranded))
    page.gap()
    header = ("NODE", "DRAINS", "EVICTED", "LEFT PENDING", "BLOCKED BY")
    page.table(header, list(map(_drain_row, shown)), "<<>><")
    page.more(hidden, "node")


def _loss_title(axis: AxisLoss) -> str:
    if axis.named:
        return f"Losing {domain_word(axis.label)} {axis.named}"
    word = domain_word(axis.label)
    return f"Losing any one {word}" if axis.count == 1 else f"Losing any {axis.count} {word}s"


def _share(workload: WorkloadLoss) -> float:
    lost = workload.lost
    return (workload.replicas if lost.bound is None else lost.bound) / workload.replicas


def _headline(axis: AxisLoss) -> str:
    if _takes_everything(axis):
        return f"{_loss_title(axis)} takes the whole cluster."
    several = [each for each in axis.workloads if each.replicas > 1] or list(axis.workloads)
    if not several:
        return f"{_loss_title(axis)}: the plan has no workloads."
    worst = max(several, key=_share)
    # The bound also covers placements of the replicas that are Pending in this one.
    of = f"of {max(worst.replicas, worst.lost.bound or 0)} ({worst.name})"
    if worst.lost.bound is None:
        return f"{_loss_title(axis)} can cost {worst.lost.worst} {of}."
    now = "" if worst.lost.start == worst.lost.bound else f"; {worst.lost.start} as planned"
    if worst.on_unknown_nodes:
        now = f"; the {domain_word(axis.label)} of {worst.on_unknown_nodes:,} of them is unknown"
    return f"{_loss_title(axis)} costs at most {worst.lost.bound} {of}{now}."


def _takes_everything(axis: AxisLoss) -> bool:
    return len(axis.table) <= axis.count and not axis.unknown_nodes


def _write_axis(page: Page, axis: AxisLoss) -> None:
    if not axis.workloads or _takes_everything(axis):
        return
    figures = ("REPLICAS", "LOST", "WORST", "BOUND", "UNREPLACED", "AFTER DELETION")
    header = ("WORKLOAD", *figures, domain_word(axis.label).upper())
    shown, hidden = page.first_rows(axis.workloads, _hardest_hit_first)
    page.heading(_loss_title(axis))
    page.table(header, list(map(_loss_row, shown)), "<>>>>>><")
    page.more(hidden, "workload")
    floors, hidden = page.first_rows(axis.budgets_broken, lambda floor: floor.left - floor.needs)
    for floor in floors:
        page.paragraph(
            f"{floor.name} needs {floor.needs} healthy; losing {floor.domain} leaves {floor.left}."
        )
    page.more(hidden, "budget")
    if services := axis.services_without_endpoints:
        most = len(services) if page.verbose else 4
        names = listed((f"{name} ({domain})" for name, domain in services.items()), most)
        page.paragraph(f"{counted(len(services), 'Service')} can lose every endpoint: {names}.")
    if axis.label != HOSTNAME:
        _write_domains(page, axis)


def _hardest_hit_first(workload: WorkloadLoss) -> tuple[bool, float]:
    """That a single replica is lost says nothing new."""
    return workload.replicas == 1, -(workload.lost.start or 0) / workload.replicas


def _loss_row(workload: WorkloadLoss) -> list[str]:
    lost = workload.lost
    phases = (workload.pending_while_unreachable, workload.pending_after_deletion)
    numbers = (workload.replicas, lost.start, lost.worst, lost.bound, *phases)
    figures = ["?" if number is None else f"{number:g}" for number in numbers]
    unknown = f" and {workload.on_unknown_nodes} unknown" if workload.on_unknown_nodes else ""
    return [workload.name, *figures, (workload.worst_domain or "none") + unknown]


def _write_domains(page: Page, axis: AxisLoss) -> None:
    shown, hidden = page.first_rows(axis.table, lambda domain: -sum(domain.replicas.values()))
    rows = [
        (
            domain.name,
            str(domain.nodes),
            str(sum(domain.replicas.values())),
            listed((f"{name.rpartition('/')[2]} {n}" for name, n in domain.replicas.items()), 5),
        )
        for domain in shown
    ]
    page.gap()
    page.table((domain_word(axis.label).upper(), "INSTANCES", "REPLICAS", "OF"), rows, "<>><")
    page.more(hidden, domain_word(axis.label))


def _drain_row(node: NodeDrain) -> list[Span]:
    verdict = Styled("yes", "green") if node.drains else Styled("no", "bold red")
    held = "" if node.drains else node.cause or ""
    if node.budget:
        held = f"{node.pod}, under {node.budget}"
    return [node.name, verdict, str(node.evicted), str(node.stranded), held]


def _write_upgrade(page: Page, upgrade: Upgrade) -> None:
    page.gap()
    verdict = "finishes" if upgrade.finishes else "is blocked"
    page.paragraph(f"Upgrading {upgrade.group} {verdict}. {_peak(upgrade)}")
    if upgrade.peak_addresses:
        peaks = (f"{name} {count:,}" for name, count in upgrade.peak_addresses.items())
        page.paragraph(f"Peak addresses: {listed(peaks, most=12)}.")


def _peak(upgrade: Upgrade) -> str:
    peak = f"so the cluster peaks at {counted(upgrade.peak_nodes, 'node')}."
    at_once = f"{counted(upgrade.at_once, 'node')} at a time"
    if upgrade.strategy == "drift":
        if not upgrade.added:
            return (
                "Karpenter needs no extra node." if upgrade.finishes else "Karpenter adds no node."
            )
        return (
            f"Karpenter takes at most {at_once} and launches replacements first. It runs up to "
            f"{upgrade.added:,} beside the present {upgrade.nodes_before:,}, {peak}"
        )
    more = f" and the autoscaler adds {upgrade.autoscaled:,} for evicted pods"
    more = more if upgrade.autoscaled else ""
    if upgrade.strategy == "minimal":
        return f"MINIMAL removes {at_once} before it adds any{more}, {peak}"
    return f"It first adds {counted(upgrade.added, 'node')}{more}, {peak}"
