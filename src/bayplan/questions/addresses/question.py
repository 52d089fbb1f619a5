"""The *addresses* question of `plan`, and the `ips` command with its tables."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat

from msgspec.structs import asdict

from bayplan.model.cluster import Cluster
from bayplan.model.findings import NOT_MODELLED, Finding
from bayplan.model.network import AWS_NODE, RESERVED_ADDRESSES, Subnet
from bayplan.model.replies.addresses import NodeAddresses, PoolStep, SubnetAddresses
from bayplan.model.replies.plan import Addresses
from bayplan.model.wording import counted
from bayplan.questions.addresses import bursts, coverage, tuning
from bayplan.questions.addresses.attachments import attach_limits
from bayplan.questions.addresses.cni_misconfiguration import (
    beyond_max_pods,
    blocked_enis,
    overridden_settings,
    pool_limits,
    prefixes_without_nitro,
)
from bayplan.questions.addresses.forecast import AddressForecast
from bayplan.questions.addresses.subnet_findings import SubnetCheck
from bayplan.questions.context import PlanContext, QuestionResult, status_of
from bayplan.questions.replies import common_fields
from bayplan.questions.subnet_usage import SubnetLoad, count_without_address, subnet_loads, warm
from bayplan.simulation.cni.aws_node import CniNode, IpDemand, most_pods_served, settled
from bayplan.simulation.cni.pool import IpPool
from bayplan.simulation.cni.subnets import Allocation, whole_blocks

CHECKS: tuple[Callable[[AddressForecast], Iterable[Finding]], ...] = (
    beyond_max_pods,
    pool_limits,
    blocked_enis,
    prefixes_without_nitro,
    overridden_settings,
)
_LARGEST_SUBNET, _SMALLEST_SUBNET = 16, 28
_ABOUT_WAITS = (
    "A wait leaves out the time that EC2 and kubelet's retries take, and other nodes' claims on "
    "the subnet."
)


def ask(context: PlanContext) -> QuestionResult:
    if not context.cluster.network:
        return _without_vpc_cni(context)
    return _result(AddressForecast(context.simulator, context.cluster.network))


def ips(
    cluster: Cluster, *, pods: int | None, burst: int | None, steps: bool, tune: bool, seed: int
) -> Addresses:
    context = PlanContext(cluster, seed)
    forecast = (
        AddressForecast(context.simulator, cluster.network, pods) if cluster.network else None
    )
    result = _result(forecast) if forecast else _without_vpc_cni(context)
    findings = [*cluster.findings, *context.gaps(), *result.findings]
    hosts = forecast.now.ip_state.hosts if forecast else {}
    busiest = max(sorted(hosts), key=lambda row: hosts[row].need, default=None) if steps else None
    unplaced = sum(len(status.pending) for status in context.workloads.values())
    about_pending = [f"No address is counted for {counted(unplaced, 'Pending pod')}."]
    tuned = tuning.tune(forecast, burst) if forecast and tune else None
    assumptions = (
        *(context.assumptions() if pods is None else ()),
        *result.assumptions,
        *(about_pending if unplaced and forecast and pods is None else ()),
        *([_ABOUT_WAITS] if forecast and (burst or (tuned and tuned.bursts)) else ()),
        *(["There is no warm pool to tune."] if tune and tuned is None else ()),
    )
    return Addresses(
        **common_fields(context.state, findings, assumptions),
        cluster=cluster.name,
        answer=result.answer("addresses"),
        settings=tuning.deciding_variables(cluster.network.cni) if cluster.network else {},
        subnets=result.subnets,
        nodes=node_table(forecast, burst) if forecast else (),
        steps_node=None if busiest is None else context.state.nodes[busiest].name,
        steps=None if busiest is None else pool_steps(hosts[busiest]),
        tuning=tuned,
        burst=burst,
    )


def node_table(forecast: AddressForecast, burst: int | None) -> tuple[NodeAddresses, ...]:
    now = forecast.now.ip_state
    waits = {} if burst is None else bursts.on_nodes_with_room(forecast, burst).waits(now)
    rows = []
    for row, host in sorted(forecast.now.ip_state.hosts.items()):
        node, rules, pool = forecast.now.load.nodes[row], host.rules, host.pool
        assert node.network is not None
        rows.append(
            NodeAddresses(
                name=node.name,
                instance_type=node.network.instance.name,
                zone=node.zone,
                subnet=rules.subnet,
                enis=pool.attached,
                slots=rules.slots(pool.enis),
                addresses=pool.addresses,
                in_use=pool.pods + pool.branch_pods,
                warm=warm(rules, pool),
                free=max(
                    min(most_pods_served(rules), forecast.pod_room[row]) - host.need.pool_pods, 0
                ),
                pods_without_address=host.pods_without_address,
                max_pods=rules.max_pods,
                servable_pods=most_pods_served(rules),
                addresses_at_maximum=forecast.maximum.ip_state.hosts[row].pool.addresses,
                observed=bool(node.network.enis),
                group=node.group,
                launched=row in forecast.launched,
                burst_wait_seconds=waits.get(row),
            )
        )
    return tuple(rows)


def pool_steps(host: CniNode) -> tuple[PoolStep, ...]:
    """The node from boot, one pod at a time, in a subnet that is large enough."""
    rules, pool, steps = host.rules, IpPool(), []
    for pods in range(host.need.pool_pods + 1):
        pool = settled(rules, pool, IpDemand(pods))
        slots = rules.slots(pool.enis)
        steps.append(
            PoolStep(
                pods, pool.attached, slots, pool.addresses, warm(rules, pool), pods - pool.pods
            )
        )
    return tuple(steps)


def subnet_table(
    forecast: AddressForecast, now: dict[str, SubnetLoad], maximum: dict[str, SubnetLoad]
) -> tuple[SubnetAddresses, ...]:
    return tuple(
        SubnetAddresses(
            name=subnet.name,
            zone=subnet.zone,
            cidr=subnet.cidr,
            usable=subnet.usable,
            **asdict(now[subnet.name].use),
            at_maximum=maximum[subnet.name].use,
            fails_at_node=_fails_at_node(subnet, maximum[subnet.name]),
            smallest_cidr=smallest_cidr(maximum[subnet.name].wanted),
        )
        for subnet in forecast.network.subnets
    )


def smallest_cidr(wanted: Allocation) -> str | None:
    """With prefixes, it allows for every single address breaking a block of its own."""
    for length in range(_SMALLEST_SUBNET, _LARGEST_SUBNET - 1, -1):
        size = 1 << (32 - length)
        has_blocks = not wanted.prefixes or whole_blocks(size) >= wanted.prefixes + wanted.singles
        if has_blocks and size - RESERVED_ADDRESSES >= wanted.addresses:
            return f"/{length}"
    return None


def _without_vpc_cni(context: PlanContext) -> QuestionResult:
    cluster, uncounted = context.cluster, context.cluster.uncounted_addresses
    unchecked = (
        dict(coverage.nodes_without_pools(context.simulator, uncounted.reason)) if uncounted else {}
    )
    if any(f.object == AWS_NODE and f.code == "invalid" for f in cluster.findings):
        summary = "aws-node is invalid, so no pool is calculated"
        return QuestionResult("unknown", summary, [], unchecked=unchecked)
    if not (context.state.nodes or unchecked):
        return QuestionResult("skipped", "there are no nodes", [])
    if uncounted and unchecked:
        findings = list(uncounted.findings)
        return QuestionResult("skipped", "no address is counted", findings, unchecked=unchecked)
    return QuestionResult("skipped", "no node is on the VPC CNI", [])


def _result(forecast: AddressForecast) -> QuestionResult:
    now = subnet_loads(forecast.now)
    maximum = now if forecast.maximum is forecast.now else subnet_loads(forecast.maximum)
    rows = subnet_table(forecast, now, maximum)
    findings = [
        *forecast.network.findings,
        *(found for check in CHECKS for found in check(forecast)),
    ]
    if forecast.pods is None:
        findings += attach_limits(forecast.simulator.state, forecast.now.ip_state.hosts)
    check = SubnetCheck(forecast, now, maximum)
    findings += filter(None, map(check.finding, forecast.network.subnets, rows))
    candidates = {name for names in forecast.network.candidate_subnets.values() for name in names}
    # There is nothing to say of an empty subnet that has no size, or that nodes only may be in.
    rows = tuple(
        row
        for row in rows
        if row.at_maximum.nodes or (row.name not in candidates and (row.cidr or row.used))
    )
    gaps = (each for each in forecast.cluster.findings if each.code == NOT_MODELLED)
    left_out = {part.object: "not modelled" for gap in gaps for part in gap.unfolded}
    return QuestionResult(
        status=status_of(each for each in findings if each.code != NOT_MODELLED),
        summary="; ".join((*_figures(forecast, rows), *_pool_limit_summary(forecast, findings))),
        findings=findings,
        assumptions=tuple(forecast.assumptions()),
        subnets=rows,
        unchecked=left_out | dict(coverage.unchecked(forecast, maximum)),
    )


def _figures(forecast: AddressForecast, rows: tuple[SubnetAddresses, ...]) -> Iterator[str]:
    used, wanted = sum(row.used for row in rows), sum(row.wanted for row in rows)
    sized = rows and all(row.usable is not None for row in rows if row.at_maximum.wanted)
    of_all = f" of {sum(row.usable or 0 for row in rows):,}" if sized else ""
    yield f"{used:,}{of_all} used" + (f", {wanted:,} wanted" if wanted > used else "")
    if forecast.maximum is not forecast.now:
        yield f"{sum(row.at_maximum.wanted for row in rows):,} at maximum size"
    if stranded := count_without_address(forecast.now.ip_state):
        yield f"{counted(stranded, 'pod')} without an address"


def _pool_limit_summary(forecast: AddressForecast, findings: list[Finding]) -> Iterator[str]:
    """Says why the status is not `ok` although every pod has an address."""
    is_served = not count_without_address(forecast.now.ip_state)
    if is_served and any(each.code == "no-address" for each in findings):
        yield "nodes admit more pods than the CNI can serve"


def _fails_at_node(subnet: Subnet, load: SubnetLoad) -> int | None:
    """The number of the first node that cannot get its addresses. After the subnet's own nodes,
    average ones are added.
    """
    use = load.use
    if use.free is None or use.free_prefixes is None or not load.shares:
        return None
    count = len(load.shares)
    wanted = [share.wanted for share in load.shares]
    average = Allocation(*(-(-sum(column) // count) for column in zip(*wanted, strict=True)))
    addresses = use.free + sum(share.held.addresses for share in load.shares)
    blocks = use.free_prefixes.most + sum(share.held.prefixes for share in load.shares)
    for number, node in enumerate(chain(wanted, repeat(average)), 1):
        addresses, blocks = addresses - node.addresses, blocks - node.prefixes
        if addresses < 0 or blocks < 0:
            return number
    return None
