"""Remedies that tune the VPC CNI's address pools: smaller warm pools, or higher limits."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from bayplan.inputs.eks.vpc_cni import PREFIXES
from bayplan.model.network import AWS_NODE, Network
from bayplan.model.replies.addresses import Burst, Trial, Tuning
from bayplan.model.wording import counted
from bayplan.questions.addresses.forecast import AddressForecast
from bayplan.questions.addresses.tuning import OVERRIDDEN_BY_IP_TARGETS, burst_waits, tune
from bayplan.questions.context import PlanContext
from bayplan.remedies.candidate import Candidate, FixTarget, context_after, node_remedy
from bayplan.remedies.nodes.aws_node import (
    PREFIX_COST,
    CniVariables,
    forecast_of,
    set_variables,
    with_prefixes,
)
from bayplan.remedies.nodes.max_pods import lower_to_cni_limit

_WARM, _MINIMUM = "WARM_IP_TARGET", "MINIMUM_IP_TARGET"
_RESTART = "aws-node restarts on every node."


@node_remedy("smaller warm pools")
def smaller_pools(target: FixTarget) -> Iterator[Candidate]:
    """What `ips --tune` proposes, or else the smallest pools, which take the most EC2 calls."""
    if target.finding.object == AWS_NODE or target.finding.object.startswith("nodegroup/"):
        return  # A per-node limit, which free addresses in the subnet would not raise.
    network, tuning = target.cluster.network, _tuning_of(target.context)
    if network is None or tuning is None:
        return
    proposal = _candidate_for(target, network, tuning, tuning.proposed)
    leanest = _candidate_for(target, network, tuning, tuning.leanest)
    yield from filter(None, [proposal])
    # The proposal fits at maximum size, but keeps no room for a surge, a loss or a spare node.
    needs_more_room = target.finding.code in ("no-address", "subnet-tight")
    if leanest and leanest != proposal and (needs_more_room or not proposal):
        yield leanest


@lru_cache(maxsize=1)
def _tuning_of(context: PlanContext) -> Tuning | None:
    """It is of the whole cluster, so every subnet's finding shares it."""
    forecast = forecast_of(context)
    return tune(forecast) if forecast else None


@node_remedy("larger address pools")
def lift_pool_limits(target: FixTarget) -> Iterator[Candidate]:
    """For pools that stop short of max pods."""
    if (network := target.cluster.network) is None or network.cni.ipv6:
        return
    cni = network.cni
    if cni.minimum_ip_target and not cni.warm_ip_target:
        cost = f"Past {cni.minimum_ip_target} addresses, each further pod takes an EC2 call."
        forecast = AddressForecast(target.context.simulator, network)
        waits = _waits(*burst_waits(forecast, replace(cni, warm_ip_target=2)))
        yield set_variables(target, {_WARM: "2"}, " ".join((cost, *waits, _RESTART)))
    if not target.finding.object.startswith(("nodegroup/", "node/")):
        return
    if cni.max_eni:
        cost = "Nodes may attach more ENIs, which takes more addresses and EC2 calls."
        yield set_variables(target, {"MAX_ENI": None}, f"{cost} {_RESTART}")
    if not cni.prefix_delegation:
        yield set_variables(target, with_prefixes(network), PREFIX_COST)


@node_remedy("aws-node without its idle variables")
def drop_idle_variables(target: FixTarget) -> Iterator[Candidate]:
    """Removes variables that others override, but not one that only lacks Nitro instances."""
    network, finding = target.cluster.network, target.finding
    advice = finding.fix or ""
    if network is None or finding.object != AWS_NODE or not advice.startswith("Remove"):
        return
    if names := [each for each in re.findall(r"\w+", advice) if each in network.variables]:
        yield set_variables(target, dict.fromkeys(names), f"The pools stay as they are. {_RESTART}")


def _candidate_for(
    target: FixTarget, network: Network, tuning: Tuning, wanted: Trial | None
) -> Candidate | None:
    present = tuning.present
    if wanted is None or not (changes := _changes(network, present, wanted)):
        return None
    candidate = set_variables(target, changes, _cost(tuning, wanted))
    if PREFIXES not in changes:
        return candidate if wanted.addresses < present.addresses else None
    # Single addresses serve far fewer pods, so max pods must come down with them.
    lower = lower_to_cni_limit(target, context_after(target, candidate))
    return candidate.combined_with(lower) if lower else candidate


def _changes(network: Network, present: Trial, wanted: Trial) -> CniVariables:
    changes = {
        name: wanted.settings.get(name, "false" if name == PREFIXES else None)
        for name in (_WARM, _MINIMUM, PREFIXES)
        if wanted.settings.get(name) != present.settings.get(name)
    }
    # Left in place, these would be reported as idle.
    idle = [name for name in OVERRIDDEN_BY_IP_TARGETS if name in network.variables]
    return changes | dict.fromkeys(idle) if changes else {}


def _cost(tuning: Tuning, wanted: Trial) -> str:
    present = tuning.present
    calls = (
        f"EC2 calls to bring the nodes up go from {present.ec2_calls:,} to {wanted.ec2_calls:,}, "
        f"and for each further pod from {present.ec2_calls_per_pod:g} to "
        f"{wanted.ec2_calls_per_pod:g}."
    )
    at_once = f"A node can start {counted(wanted.headroom, 'pod')} at once without waiting for EC2"
    before = f", not {present.headroom}" if present.headroom != wanted.headroom else ""
    waits = _waits(tuning.bursts, present.burst_wait_seconds, wanted.burst_wait_seconds)
    return " ".join((calls, f"{at_once}{before}.", *waits, _RESTART))


def _waits(
    bursts: Sequence[Burst], present: Sequence[int | None], wanted: Sequence[int | None]
) -> Iterator[str]:
    for burst, before, after in zip(bursts, present, wanted, strict=True):
        opening = f"In {burst.event}, a node gets up to {counted(burst.pods, 'pod')} at once"
        if after is None:
            now = ", as now" if before is None else ""
            yield f"{opening}, and a pod gets no address until others leave{now}."
        elif after:
            now = "" if before in (None, after) else f", not {before} s"
            yield f"{opening}, and a pod waits at least {after} s for an address{now}."
    if set(wanted) == {0}:
        largest = max(bursts, key=lambda each: each.pods)
        yield (
            f"No pod waits for an address in the largest burst, {counted(largest.pods, 'pod')} on "
            f"a node in {largest.event}."
        )
