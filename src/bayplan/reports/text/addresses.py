"""The text of `ips`, and the table of subnets that `plan` shares."""

from collections.abc import Mapping, Sequence

from bayplan.model.address_results import NodeAddresses, PoolStep, SubnetAddresses, Trial, Tuning
from bayplan.model.results import Addresses
from bayplan.model.spelling import counted
from bayplan.reports.text.findings import tally, write_answers, write_assumptions, write_findings
from bayplan.reports.text.page import Page, Span, Styled

_UNKNOWN = "unknown"


def write_addresses(page: Page, reply: Addresses) -> None:
    subject = f"{counted(len(reply.nodes), 'node')} in {counted(len(reply.subnets), 'subnet')}"
    title = f"{reply.cluster}, {subject}" if reply.cluster else subject
    page.line(Styled(f"{title}: {tally(reply)}", "bold"))
    write_answers(page, [reply.answer])
    if reply.settings:
        page.paragraph(f"with {_written(reply.settings)}", style="dim")
    write_findings(page, reply.findings)
    write_subnets(page, reply.subnets)
    _write_nodes(page, reply.nodes)
    if reply.steps:
        _write_steps(page, reply.steps_node or "", reply.steps)
    if reply.tuning:
        _write_tuning(page, reply.tuning)
    write_assumptions(page, reply.assumptions)


def write_subnets(page: Page, subnets: Sequence[SubnetAddresses]) -> None:
    if not subnets:
        return
    columns = {
        "SUBNET": [each.name for each in subnets],
        "ZONE": [each.zone or "-" for each in subnets],
        "NODES": [_figure(each.nodes) for each in subnets],
        "USABLE": [_figure(each.usable) for each in subnets],
        "IN USE": [_figure(each.in_use) for each in subnets],
        "WARM": [_figure(each.warm) for each in subnets],
        "OTHERS": [_figure(each.other_tenants) for each in subnets],
        "FREE": [_figure(each.free) for each in subnets],
        "FREE /28": [_blocks(each) for each in subnets],
        "AT MAX": [_figure(each.at_maximum.wanted) for each in subnets],
        "FAILS AT": [f"node {s.fails_at_node:,}" if s.fails_at_node else "-" for s in subnets],
        "NEEDS": [each.smallest_cidr or "over /16" for each in subnets],
    }
    if not page.verbose:
        dull = {
            "OTHERS": not any(each.other_tenants for each in subnets),
            "FREE /28": not any(each.at_maximum.prefixes for each in subnets),
            "AT MAX": all(each.at_maximum.wanted == each.used for each in subnets),
            "FAILS AT": not any(each.fails_at_node for each in subnets),
        }
        columns = {title: cells for title, cells in columns.items() if not dull.get(title)}
    page.gap()
    rows = list(zip(*columns.values(), strict=True))
    page.table(list(columns), rows, "<<" + ">" * (len(columns) - 2))


def _figure(number: int | None) -> str:
    return _UNKNOWN if number is None else f"{number:,}"


def _blocks(subnet: SubnetAddresses) -> str:
    blocks = subnet.free_prefixes
    if blocks is None:
        return _UNKNOWN
    return f"{blocks.most}" if blocks.least == blocks.most else f"{blocks.least} to {blocks.most}"


def _write_nodes(page: Page, nodes: Sequence[NodeAddresses]) -> None:
    if not nodes:
        return
    shown, hidden = page.first_rows(nodes, lambda n: (-n.pods_without_address, -n.addresses))
    rows: list[Sequence[Span]] = [
        (
            node.name,
            node.instance_type,
            node.subnet,
            *map(str, (node.enis, node.addresses, node.in_use, node.warm, node.free)),
            Styled(str(node.pods_without_address), "red" if node.pods_without_address else ""),
        )
        for node in shown
    ]
    page.gap()
    header = ("NODE", "TYPE", "SUBNET", "ENIS", "ADDRESSES", "PODS", "WARM", "FREE", "NO ADDRESS")
    page.table(header, rows, "<<<>>>>>>")
    page.more(hidden, "node")


def _write_steps(page: Page, node: str, steps: Sequence[PoolStep]) -> None:
    page.gap()
    page.line(Styled(f"The pool of {node}, pod by pod", "bold"))
    rows = [
        (*map(str, (s.pods, s.enis, s.slots, s.addresses, s.warm)), _change(before, s))
        for before, s in zip((None, *steps), steps, strict=False)
    ]
    page.table(("PODS", "ENIS", "SLOTS", "ADDRESSES", "WARM", ""), rows, ">>>>><")


def _change(before: PoolStep | None, step: PoolStep) -> str:
    if before is None:
        return "at boot"
    if step.pods_without_address:
        return "no address"
    enis, addresses = step.enis - before.enis, step.addresses - before.addresses
    gains = [counted(enis, "ENI")] if enis else []
    gains += [counted(addresses, "address", "addresses")] if addresses else []
    return ", ".join(f"+{gain}" for gain in gains)


def _write_tuning(page: Page, tuning: Tuning) -> None:
    page.gap()
    page.line(Styled("Tuning, at maximum size", "bold"))
    trials = {"present": tuning.present, "proposed": tuning.proposed, "leanest": tuning.leanest}
    rows = [(name, *_trial_cells(trial)) for name, trial in trials.items() if trial]
    header = ("", "SETTINGS", "FITS", "ADDRESSES", "HEADROOM", "EC2 CALLS", "PER NEW POD")
    page.table(header, rows, "<<<>>>>")
    page.gap()
    page.paragraph(_advice(tuning))
    if tuning.kubectl and tuning.addon_configuration:
        page.gap()
        page.line(f"    {tuning.kubectl}")
        page.gap()
        page.paragraph("For the managed vpc-cni add-on, set its configuration values instead:")
        page.gap()
        page.line(f"    {tuning.addon_configuration}")


def _trial_cells(trial: Trial) -> list[str]:
    fits = {True: "yes", False: "no", None: _UNKNOWN}[trial.fits]
    figures = (trial.addresses, trial.headroom, trial.ec2_calls)
    return [_written(trial.settings), fits, *map(_figure, figures), f"{trial.ec2_calls_per_pod:g}"]


def _advice(tuning: Tuning) -> str:
    proposed, saved = tuning.proposed, tuning.addresses_saved or 0
    if proposed is None:
        return "No settings fit, not even one warm address a node. The subnets must be larger."
    effect = "saves" if saved >= 0 else "takes a further"
    lead = "The present settings fit too. " if tuning.present.fits else ""
    return (
        f"{lead}The proposal {effect} {counted(abs(saved), 'address', 'addresses')}, and lets "
        f"each node start {counted(proposed.headroom, 'pod')} at once. With WARM_IP_TARGET, a pod "
        "that starts or stops can cost an EC2 call, and EC2 throttles those. To apply it:"
    )


def _written(settings: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items())
