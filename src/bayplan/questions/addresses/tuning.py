"""The warm-pool settings that fit the subnets at maximum size and keep the most addresses ready.

Candidates are a WARM_IP_TARGET of up to one ENI's worth, or one prefix: more than that is what
the stock settings keep already. Each is tried on the whole cluster through the same pools.
"""

import json
from bisect import bisect_left
from collections.abc import Iterator
from statistics import median_low

from msgspec.structs import replace

from bayplan.model.address_results import Trial, Tuning
from bayplan.model.network import PREFIX_SIZE, CniSettings
from bayplan.questions.addresses.survey import Moment, Survey
from bayplan.questions.addresses.tables import subnet_loads
from bayplan.simulation.cni.address_book import AddressBook, Host
from bayplan.simulation.cni.node_agent import Need, settled
from bayplan.simulation.cni.pool import Pool

_OVERRIDDEN = ("WARM_ENI_TARGET", "WARM_PREFIX_TARGET")


def deciding_variables(cni: CniSettings) -> dict[str, str]:
    """Those that shape the pools, leaving out the ones that others override."""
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


class _Tuner:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._stranded_by_limits = self._stranded(self._at_maximum(self.lean(survey.network.cni)))

    def lean(self, cni: CniSettings) -> CniSettings:
        return replace(cni, warm_ip_target=1, minimum_ip_target=0)

    def best(self) -> CniSettings | None:
        return next(filter(None, map(self._most_warm, self._modes())), None)

    def _modes(self) -> Iterator[CniSettings]:
        cni = self._survey.network.cni
        yield cni
        if cni.prefix_delegation:
            yield replace(cni, prefix_delegation=False)

    def _most_warm(self, mode: CniSettings) -> CniSettings | None:
        hosts = self._survey.maximum.kinds
        per_eni = min(host.rules.slots_per_eni for host in hosts)
        ladder = range(1, (PREFIX_SIZE if mode.prefix_delegation else per_eni) + 1)
        pods = sorted(host.need.pool_pods for host in hosts.elements())

        def settings(warm: int, expected_pods: int) -> CniSettings:
            minimum = expected_pods + warm if expected_pods else 0
            return replace(mode, warm_ip_target=warm, minimum_ip_target=minimum)

        warm = bisect_left(ladder, True, key=lambda n: not self._will_do(settings(n, 0)))
        # A minimum fetches a usual node's addresses in a few calls at boot, if there is room.
        floors = (settings(warm, expected) for expected in (median_low(pods), pods[0], 0))
        return next(filter(self._will_do, floors), None) if warm else None

    def _will_do(self, cni: CniSettings) -> bool:
        moment = self._at_maximum(cni)
        return _fits(moment) is not False and self._stranded(moment) <= self._stranded_by_limits

    def _at_maximum(self, cni: CniSettings) -> Moment:
        survey = self._survey
        book = AddressBook(survey.network, survey.observed, cni)
        return survey.after(book.following(survey.now.load), survey.maximum.load)

    @staticmethod
    def _stranded(moment: Moment) -> int:
        """Pods that no subnet, however large, would give an address."""
        return sum(
            (host.need.pool_pods - _fresh(host).pods) * n for host, n in moment.kinds.items()
        )

    def trial(self, cni: CniSettings) -> Trial:
        moment = self._at_maximum(cni)
        hosts = moment.kinds
        wanted = (share.wanted for load in subnet_loads(moment).values() for share in load.shares)
        return Trial(
            settings=deciding_variables(cni),
            fits=_fits(moment),
            addresses=sum(held.addresses for held in wanted),
            headroom=min(host.rules.promised_warm for host in hosts),
            ec2_calls=sum(_fresh(host).ec2_calls * count for host, count in hosts.items()),
            ec2_calls_per_pod=round(
                sum(_calls_per_pod(host) * count for host, count in hosts.items()) / hosts.total(),
                2,
            ),
        )


def _fresh(host: Host) -> Pool:
    return settled(host.rules, Pool(), host.need)


def _calls_per_pod(host: Host) -> float:
    """From where the node is to as many pods as it can serve."""
    start = _fresh(host)
    full = settled(host.rules, start, Need(host.rules.max_pods, host.need.branch_pods))
    return (full.ec2_calls - start.ec2_calls) / max(full.pods - start.pods, 1)


def _fits(moment: Moment) -> bool | None:
    accounts = moment.book.accounts.values()
    at_worst = [account.blocks_at_worst() for account in accounts if account.used]
    if moment.starved or any(blocks is not None and blocks < 0 for blocks in at_worst):
        return False
    return None if None in at_worst else True


def tune(survey: Survey) -> Tuning | None:
    """None where there is no warm pool to tune."""
    cni = survey.network.cni
    if cni.ipv6 or not survey.maximum.kinds:
        return None
    tuner = _Tuner(survey)
    present, leanest, best = tuner.trial(cni), tuner.trial(tuner.lean(cni)), tuner.best()
    if best is None:
        return Tuning(present, None, leanest, None, None, None)
    proposed = tuner.trial(best)
    changes = {"WARM_IP_TARGET": str(best.warm_ip_target)}
    if best.minimum_ip_target or cni.minimum_ip_target:
        changes["MINIMUM_IP_TARGET"] = str(best.minimum_ip_target)
    if best.prefix_delegation != cni.prefix_delegation:
        changes["ENABLE_PREFIX_DELEGATION"] = "false"
    assignments = " ".join(f"{name}={value}" for name, value in changes.items())
    # The add-on's values are replaced as a whole, so the user's other variables are repeated.
    kept = {n: v.value for n, v in survey.network.variables.items() if n not in _OVERRIDDEN}
    return Tuning(
        present=present,
        proposed=proposed,
        leanest=leanest,
        addresses_saved=present.addresses - proposed.addresses,
        kubectl=f"kubectl set env daemonset aws-node -n kube-system -c aws-node {assignments}",
        addon_configuration=json.dumps({"env": kept | changes}),
    )
