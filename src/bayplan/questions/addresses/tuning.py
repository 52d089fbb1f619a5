"""The warm-pool settings that fit the subnets at maximum size and keep the most addresses ready.

Candidates are a WARM_IP_TARGET of up to one ENI of the median node, or one prefix, which is what
the stock settings keep already. Each is tried on the whole cluster through the same pools.
"""

import json
import shlex
from bisect import bisect_left
from collections.abc import Iterator
from statistics import median_low

from msgspec.structs import replace

from bayplan.model.network import PREFIX_SIZE, CniSettings, Network
from bayplan.model.replies.addresses import Burst, Trial, Tuning
from bayplan.model.wording import counted
from bayplan.questions.addresses.bursts import Arrivals, largest_bursts
from bayplan.questions.addresses.forecast import AddressForecast
from bayplan.questions.subnet_usage import IpUsage, subnet_loads
from bayplan.simulation.cni.aws_node import CniNode, IpDemand, most_pods_served, settled
from bayplan.simulation.cni.pool import IpPool
from bayplan.simulation.cni.vpc import VpcIpState

OVERRIDDEN_BY_IP_TARGETS = ("WARM_ENI_TARGET", "WARM_PREFIX_TARGET")

Waits = tuple[int | None, ...]


def deciding_variables(cni: CniSettings) -> dict[str, str]:
    """The aws-node variables that decide the pools' sizes, without overridden ones."""
    switches = {
        "ENABLE_IPv6": cni.ipv6,
        "ENABLE_PREFIX_DELEGATION": cni.prefix_delegation,
        "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG": cni.custom_networking,
        "ENABLE_POD_ENI": cni.pod_eni,
    }
    numbers = {
        "WARM_IP_TARGET": cni.warm_ip_target,
        "MINIMUM_IP_TARGET": cni.minimum_ip_target,
        "MAX_ENI": cni.max_eni,
    }
    variables = {name: "true" for name, on in switches.items() if on}
    if cni.ipv6:
        return variables
    if cni.prefix_delegation and not cni.has_ip_targets:
        variables["WARM_PREFIX_TARGET"] = str(cni.warm_prefix_target)
    elif not cni.has_ip_targets:
        variables["WARM_ENI_TARGET"] = str(cni.warm_eni_target)
    return variables | {name: str(number) for name, number in numbers.items() if number}


def with_one_warm_ip(cni: CniSettings) -> CniSettings:
    return replace(cni, warm_ip_target=1, minimum_ip_target=0)


class _Tuner:
    def __init__(self, forecast: AddressForecast, burst: int | None) -> None:
        self._forecast = forecast
        self.arrivals = list(largest_bursts(forecast, burst))
        self._usages = {forecast.network.cni: forecast.maximum}
        self._stranded_by_limits = self._stranded(
            self._at_maximum(with_one_warm_ip(forecast.network.cni))
        )

    def best(self) -> CniSettings | None:
        """Prefixes are kept if they surely fit, and risked only if single addresses will not do."""
        cni = self._forecast.network.cni
        modes = [(cni, True)]
        if cni.prefix_delegation:
            modes += [(replace(cni, prefix_delegation=False), True), (cni, False)]
        return next(filter(None, (self._most_warm(*mode) for mode in modes)), None)

    def _most_warm(self, mode: CniSettings, surely: bool) -> CniSettings | None:
        hosts = self._forecast.maximum.kinds
        per_eni = median_low(host.rules.slots_per_eni for host in hosts.elements())
        warm_targets = range(1, (PREFIX_SIZE if mode.prefix_delegation else per_eni) + 1)
        pods = sorted(host.need.pool_pods for host in hosts.elements())
        most = max(host.rules.max_pods for host in hosts)

        def settings(warm: int, expected_pods: int) -> CniSettings:
            minimum = min(expected_pods + warm, most) if expected_pods else 0
            return replace(mode, warm_ip_target=warm, minimum_ip_target=minimum)

        def is_acceptable(cni: CniSettings) -> bool:
            usage = self._at_maximum(cni)
            return self._fits(usage) is not False and not (surely and _may_lack_blocks(usage))

        warm = bisect_left(warm_targets, True, key=lambda n: not is_acceptable(settings(n, 0)))
        # A minimum fetches a usual node's addresses in a few calls at boot, if there is room.
        floors = (settings(warm, expected) for expected in (median_low(pods), pods[0], 0))
        return next(filter(is_acceptable, floors), None) if warm else None

    def _fits(self, usage: IpUsage) -> bool | None:
        if usage.starved or self._stranded(usage) > self._stranded_by_limits:
            return False
        accounts = usage.ip_state.accounts.values()
        unsized = any(account.used and account.subnet.size is None for account in accounts)
        return None if unsized or _may_lack_blocks(usage) else True

    def _at_maximum(self, cni: CniSettings) -> IpUsage:
        if cni not in self._usages:
            forecast = self._forecast
            self._usages[cni] = forecast.after(_now_under(forecast, cni), forecast.maximum.load)
        return self._usages[cni]

    def caveats(self, cni: CniSettings) -> Iterator[str]:
        usage = self._at_maximum(cni)
        if _may_lack_blocks(usage):
            yield "It fits only if single addresses leave enough /28 blocks whole."
        elif self._fits(usage) is None:
            yield "Whether it fits is unknown until every subnet's size is given."
        if cni.prefix_delegation != self._forecast.network.cni.prefix_delegation:
            served = min(most_pods_served(host.rules) for host in usage.kinds)
            yield (
                "It turns prefixes off, after which the smallest node serves "
                f"{counted(served, 'pod')}: lower max pods to match, and replace the nodes."
            )
        if self._stranded(usage):
            yield "Some pods still get no address, because of their nodes' own limits."

    @staticmethod
    def _stranded(usage: IpUsage) -> int:
        """Pods that no subnet, however large, would give an address."""
        return sum((host.need.pool_pods - _fresh(host).pods) * n for host, n in usage.kinds.items())

    def trial(self, cni: CniSettings) -> Trial:
        usage = self._at_maximum(cni)
        hosts = usage.kinds
        wanted = (share.wanted for load in subnet_loads(usage).values() for share in load.shares)
        return Trial(
            settings=deciding_variables(cni),
            fits=self._fits(usage),
            addresses=sum(held.addresses for held in wanted),
            headroom=min(host.rules.promised_warm for host in hosts),
            ec2_calls=sum(_fresh(host).ec2_calls * count for host, count in hosts.items()),
            ec2_calls_per_pod=round(
                sum(_calls_per_pod(host) * count for host, count in hosts.items()) / hosts.total(),
                2,
            ),
            burst_wait_seconds=_waits(self._forecast, self.arrivals, cni),
        )


def _now_under(forecast: AddressForecast, cni: CniSettings) -> VpcIpState:
    if cni == forecast.network.cni:
        return forecast.now.ip_state
    return VpcIpState(forecast.network, forecast.observed, cni).following(forecast.now.load)


def _waits(forecast: AddressForecast, arrivals: list[Arrivals], cni: CniSettings) -> Waits:
    now = _now_under(forecast, cni).after_cooldown()
    return tuple(each.longest_wait(now) for each in arrivals)


def burst_waits(forecast: AddressForecast, cni: CniSettings) -> tuple[list[Burst], Waits, Waits]:
    """The cluster's largest bursts, with their waits at present and under other settings."""
    arrivals = list(largest_bursts(forecast, None))
    present, other = (_waits(forecast, arrivals, each) for each in (forecast.network.cni, cni))
    return [each.burst for each in arrivals], present, other


def _fresh(host: CniNode) -> IpPool:
    return settled(host.rules, IpPool(), host.need)


def _calls_per_pod(host: CniNode) -> float:
    """EC2 calls for each added pod, until the node serves as many as it can."""
    start = _fresh(host)
    full = settled(host.rules, start, IpDemand(host.rules.max_pods, host.need.branch_pods))
    return (full.ec2_calls - start.ec2_calls) / max(full.pods - start.pods, 1)


def _may_lack_blocks(usage: IpUsage) -> bool:
    return any((account.blocks_at_worst() or 0) < 0 for account in usage.ip_state.accounts.values())


def tune(forecast: AddressForecast, burst: int | None = None) -> Tuning | None:
    """None where there is no warm pool to tune."""
    network = forecast.network
    if network.cni.ipv6 or not forecast.maximum.kinds:
        return None
    tuner = _Tuner(forecast, burst)
    bursts = tuple(each.burst for each in tuner.arrivals)
    present, leanest = tuner.trial(network.cni), tuner.trial(with_one_warm_ip(network.cni))
    if (best := tuner.best()) is None:
        return Tuning(present, None, leanest, None, None, None, bursts=bursts)
    proposed, changes = tuner.trial(best), _changes(network, best)
    kept = {
        name: each
        for name, each in network.variables.items()
        if name not in OVERRIDDEN_BY_IP_TARGETS
    }
    # What `--cni` set is in no file, so the cluster does not have it yet.
    unwritten = {name: each.value for name, each in kept.items() if not each.source.file}
    assignments = shlex.join(f"{name}={value}" for name, value in (unwritten | changes).items())
    return Tuning(
        present=present,
        proposed=proposed,
        leanest=leanest,
        addresses_saved=present.addresses - proposed.addresses,
        kubectl=f"kubectl set env daemonset aws-node -n kube-system -c aws-node {assignments}",
        # The add-on's values are replaced as a whole, so the user's other variables are repeated.
        addon_configuration=json.dumps({"env": {n: v.value for n, v in kept.items()} | changes}),
        caveats=tuple(tuner.caveats(best)),
        bursts=bursts,
    )


def _changes(network: Network, best: CniSettings) -> dict[str, str]:
    changes = {"WARM_IP_TARGET": str(best.warm_ip_target)}
    if best.minimum_ip_target or network.cni.minimum_ip_target:
        changes["MINIMUM_IP_TARGET"] = str(best.minimum_ip_target)
    if best.prefix_delegation != network.cni.prefix_delegation:
        changes["ENABLE_PREFIX_DELEGATION"] = "false"
    return changes
