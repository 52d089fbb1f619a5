"""The text report of `ips`, and the table of subnets that `plan` shares."""

from collections.abc import Mapping, Sequence
from math import inf

from bayplan.model.replies.addresses import (
    Burst,
    NodeAddresses,
    PoolStep,
    SubnetAddresses,
    Trial,
    Tuning,
)
from bayplan.model.replies.plan import Addresses
from bayplan.model.wording import counted
from bayplan.reports.text.page import (
    Page,
    Span,
    Styled,
    write_answers,
    write_findings,
    write_headline,
)

_UNKNOWN = "unknown"


def write_addresses(page: Page, reply: Addresses) -> None:
    subject = f"{counted(len(reply.nodes), 'node')} in {counted(len(reply.subnets), 'subnet')}"
    title = ", ".join(filter(None, (reply.cluster, subject if reply.subnets else None))) or "ips"
    write_headline(page, title, reply)
    write_answers(page, [reply.answer])
    if reply.settings:
        page.paragraph(f"with {_assignments(reply.settings)}", style="dim")
    if reply.burst is not None and reply.nodes:
        page.gap()
        page.paragraph(_burst_summary(reply.nodes, reply.burst))
    write_findings(page, reply.findings)
    write_subnets(page, reply.subnets)
    _write_nodes(page, reply.nodes, reply.burst)
    if reply.steps:
        _write_steps(page, reply.steps_node or "", reply.steps)
    if reply.tuning:
        _write_tuning(page, reply.tuning)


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
        "WANTED": [_figure(each.wanted) for each in subnets],
        "AT MAX SIZE": [_figure(each.at_maximum.wanted) for each in subnets],
        "RUNS DRY AT": [f"node {s.fails_at_node:,}" if s.fails_at_node else "-" for s in subnets],
        "SMALLEST CIDR": [_smallest(each) for each in subnets],
    }
    if not page.verbose:
        uninformative = {
            "OTHERS": not any(each.other_tenants for each in subnets),
            "FREE /28": not any(each.at_maximum.prefixes for each in subnets),
            "WANTED": all(each.wanted == each.used for each in subnets),
            "AT MAX SIZE": all(each.at_maximum.wanted == each.wanted for each in subnets),
            "RUNS DRY AT": not any(each.fails_at_node for each in subnets),
        }
        columns = {title: cells for title, cells in columns.items() if not uninformative.get(title)}
    page.gap()
    rows = list(zip(*columns.values(), strict=True))
    page.table(list(columns), rows, "<<" + ">" * (len(columns) - 2))


def _figure(number: int | None) -> str:
    return _UNKNOWN if number is None else f"{number:,}"


def _smallest(subnet: SubnetAddresses) -> str:
    return (subnet.smallest_cidr or "over /16") if subnet.at_maximum.wanted else "-"


def _blocks(subnet: SubnetAddresses) -> str:
    blocks = subnet.free_prefixes
    if blocks is None:
        return _UNKNOWN
    return f"{blocks.most}" if blocks.least == blocks.most else f"{blocks.least} to {blocks.most}"


def _burst_summary(nodes: Sequence[NodeAddresses], burst: int) -> str:
    waits = [node.burst_wait_seconds for node in nodes if node.burst_wait_seconds is not None]
    outcomes = []
    if waits:
        where = " on the slowest node" if min(waits) < max(waits) else ""
        slow = f"waits at least {max(waits)} s for an address{where}"
        outcomes.append(slow if max(waits) else "gets an address at once")
    if len(waits) < len(nodes):
        unserved = counted(len(nodes) - len(waits), "node")
        outcomes.append(f"gets {'none' if waits else 'no address'} on {unserved}")
    return (
        f"With {counted(burst, 'more pod')} on a node at once, the last {', and '.join(outcomes)}."
    )


def _wait(seconds: int | None, if_none: str = "until pods leave") -> Span:
    return Styled(if_none, "red") if seconds is None else f"{seconds:,} s"


def _write_nodes(page: Page, nodes: Sequence[NodeAddresses], burst: int | None) -> None:
    if not nodes:
        return

    def worst_first(node: NodeAddresses) -> tuple[float, ...]:
        wait = inf if node.burst_wait_seconds is None else node.burst_wait_seconds
        return (-node.pods_without_address, -wait, -node.addresses)

    shown, hidden = page.first_rows(nodes, worst_first)
    columns: dict[str, Sequence[Span]] = {
        "NODE": [f"{node.name} (launched)" if node.launched else node.name for node in shown],
        "TYPE": [node.instance_type for node in shown],
        "SUBNET": [node.subnet for node in shown],
        "ENIS": [str(node.enis) for node in shown],
        "ADDRESSES": [str(node.addresses) for node in shown],
        "PODS": [str(node.in_use) for node in shown],
        "WARM": [str(node.warm) for node in shown],
        "ROOM FOR": [counted(node.free, "pod") for node in shown],
    }
    if burst is not None:
        columns["BURST WAIT"] = [_wait(node.burst_wait_seconds, "no address") for node in shown]
    if any(node.addresses_at_maximum != node.addresses for node in nodes):
        columns["AT MAX SIZE"] = [str(node.addresses_at_maximum) for node in shown]
    if any(node.pods_without_address for node in nodes):
        counts = (node.pods_without_address for node in shown)
        columns["NO ADDRESS"] = [Styled(counted(n, "pod"), "red") if n else "-" for n in counts]
    page.gap()
    rows = list(zip(*columns.values(), strict=True))
    page.table(list(columns), rows, "<<<" + ">" * (len(columns) - 3))
    page.more(hidden, "node")


def _write_steps(page: Page, node: str, steps: Sequence[PoolStep]) -> None:
    page.heading(f"The pool of {node}, pod by pod")
    rows = [
        (*map(str, (s.pods, s.enis, s.slots, s.addresses, s.warm)), _change(before, s))
        for before, s in zip((None, *steps), steps, strict=False)
    ]
    # Between changes a pod only takes a warm address, so the last row before each is enough.
    shown = [
        row
        for row, after in zip(rows, (*rows[1:], None), strict=True)
        if page.verbose or row[-1] or after is None or after[-1]
    ]
    page.table(("PODS", "ENIS", "SLOTS", "ADDRESSES", "WARM", ""), shown, ">>>>><")
    page.more(len(rows) - len(shown), "step")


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
    page.heading("Tuning, at maximum size")
    trials = {"present": tuning.present, "proposed": tuning.proposed, "leanest": tuning.leanest}
    rows = [(name, *_trial_cells(trial)) for name, trial in trials.items() if trial]
    header = ("", "SETTINGS", "FITS", "ADDRESSES", "WARM PER NODE", "EC2 CALLS", "PER NEW POD")
    page.table(header, rows, "<<<>>>>")
    if tuning.bursts:
        _write_waits(page, tuning.bursts, {name: t for name, t in trials.items() if t})
    page.gap()
    page.paragraph(_advice(tuning))
    if tuning.kubectl and tuning.addon_configuration:
        page.gap()
        page.line(f"    {tuning.kubectl}")
        page.gap()
        page.paragraph("For the managed vpc-cni add-on, merge this into its configuration values:")
        page.gap()
        page.line(f"    {tuning.addon_configuration}")


def _write_waits(page: Page, bursts: Sequence[Burst], trials: Mapping[str, Trial]) -> None:
    page.heading("The last pod of a burst waits for an address at least")
    rows = [
        (burst.event, str(burst.pods), *(_wait(t.burst_wait_seconds[i]) for t in trials.values()))
        for i, burst in enumerate(bursts)
    ]
    header = ("IN", "PODS ON A NODE", *map(str.upper, trials))
    page.table(header, rows, "<" + ">" * (len(header) - 1))


def _trial_cells(trial: Trial) -> list[str]:
    fits = {True: "yes", False: "no", None: _UNKNOWN}[trial.fits]
    figures = (trial.addresses, trial.headroom, trial.ec2_calls)
    return [
        _assignments(trial.settings),
        fits,
        *map(_figure, figures),
        f"{trial.ec2_calls_per_pod:g}",
    ]


def _advice(tuning: Tuning) -> str:
    proposed, saved = tuning.proposed, tuning.addresses_saved or 0
    if proposed is None:
        return "No settings fit, not even one warm address a node. The subnets must be larger."
    addresses = counted(abs(saved), "address", "addresses")
    effect = f"saves {addresses}" if saved > 0 else f"takes a further {addresses}"
    sentences = [
        *(["The current settings fit, so nothing has to change."] if tuning.present.fits else ()),
        f"The proposal {effect if saved else 'takes as many addresses'}, and a node with room can "
        f"start {counted(proposed.headroom, 'pod')} at once.",
        *tuning.caveats,
        "With WARM_IP_TARGET, a pod that starts or stops can cost an EC2 call, and EC2 throttles "
        "those. To apply it:",
    ]
    return " ".join(sentences)


def _assignments(settings: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items())
