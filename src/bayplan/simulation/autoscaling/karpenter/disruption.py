"""Karpenter's disruption controller: which nodes it deletes or replaces next, and carrying it out.

Deciding leaves the state as it is. The first method with a command wins: empty, drift, multi-node,
single-node.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import zip_longest
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.names import CAPACITY_TYPE, INSTANCE_TYPE
from bayplan.model.prices import SPOT, offering_of
from bayplan.simulation.autoscaling.karpenter.candidates import (
    DisruptionBlocker,
    DisruptionCandidate,
    DisruptionReason,
    DisruptionRules,
    by_pool,
    goes_down_with_node,
)
from bayplan.simulation.autoscaling.karpenter.offerings import NodePoolOfferings, cheapest
from bayplan.simulation.autoscaling.karpenter.requirements import ANY, one_of
from bayplan.simulation.autoscaling.karpenter.scheduler import NodeClaim
from bayplan.simulation.disruption import EvictionDenial, cordon, drain, replace_pods
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import UNPLACED, SimPod

MOST_MERGED = 101
SPOT_TO_SPOT_TYPES = 15
"""With fewer to choose from, one spot node after another would be replaced by a cheaper one."""

Candidates = Sequence[DisruptionCandidate]


class DisruptionCommand(NamedTuple):
    reason: DisruptionReason
    candidates: Candidates
    replacements: Sequence[NodeClaim] = ()


class DisruptionController:
    def __init__(
        self, simulator: Simulator, now: float | None, only_drifted: Collection[str] = ()
    ) -> None:
        """With `only_drifted`, it replaces the nodes of those names and consolidates nothing."""
        self._simulator, self._state = simulator, simulator.state
        self._only_drifted = only_drifted
        self.rules = DisruptionRules(self._state, now)
        self.work = 0
        """For callers with a step budget, in units of about what it takes to simulate one pod."""
        self.excluded: dict[int, DisruptionBlocker] = {}
        """Rows that it no longer considers."""
        self._leaving: dict[int, None] = {}
        self._failed: set[frozenset[int]] = set()
        """Sets of rows that could not be consolidated when they were last tried."""
        self.irreplaceable: dict[int, DisruptionBlocker] = {}
        """Likewise, the rows that could not be replaced, and why."""
        self._uids = {pod.id: pod.uid for pod in self._state.cluster.pods}
        self._types_of = cache(_by_instance_type)

    def decide(self, most_work: float = inf) -> DisruptionCommand | None:
        """It gives up once `work` passes `most_work`.

        What failed in an earlier pass seldom works now, so it is tried only when nothing else does.
        """
        has_failed_before = bool(self._failed or self.irreplaceable)
        command = self._decide(most_work)
        if command is None and has_failed_before and self.work <= most_work:
            self.forget_failures()
            command = self._decide(most_work)
        return command

    def forget_failures(self) -> None:
        self._failed.clear()
        self.irreplaceable.clear()

    def _decide(self, most_work: float) -> DisruptionCommand | None:
        every = self.rules.candidates()
        self.work += len(every)
        if self._only_drifted:
            return self.drift([c for c in every if c.node.name in self._only_drifted], every)
        free = [each for each in every if not self.blocker(each, "Underutilized")]
        if empty := self._within_budgets([c for c in free if not c.pods], every, "Empty"):
            return DisruptionCommand("Empty", empty)
        used = [each for each in free if each.pods]
        return (
            self.drift([each for each in every if each.is_drifted], every)
            or self.multi_node_consolidation(self._within_budgets(used, every, "Underutilized"))
            or self._single_node(self._in_open_pools(used, every, "Underutilized"), most_work)
        )

    def blocker(
        self, candidate: DisruptionCandidate, reason: DisruptionReason
    ) -> DisruptionBlocker | None:
        if candidate.row in self._leaving:
            return DisruptionBlocker("deleting")
        return self.excluded.get(candidate.row) or self.rules.blocker(candidate, reason)

    def budgets(self, every: Candidates, reason: DisruptionReason) -> dict[str, DisruptionBlocker]:
        """By pool."""
        pools = by_pool(every).items()
        return {name: self.rules.budget(members, reason, self._leaving) for name, members in pools}

    def _within_budgets(
        self, candidates: Candidates, every: Candidates, reason: DisruptionReason
    ) -> Candidates:
        budgets, pools = self.budgets(every, reason), by_pool(candidates)
        rows = {each.row for name in pools for each in pools[name][: budgets[name].number]}
        return [each for each in candidates if each.row in rows]

    def _in_open_pools(
        self, candidates: Candidates, every: Candidates, reason: DisruptionReason
    ) -> Candidates:
        budgets = self.budgets(every, reason)
        return [each for each in candidates if budgets[each.group.name].number]

    def drift(self, drifted: Candidates, every: Candidates) -> DisruptionCommand | None:
        """One node, empty ones first."""
        allowed = self._in_open_pools(drifted, every, "Drifted")
        for each in sorted(allowed, key=lambda each: (bool(each.pods), each.node.name)):
            if each.row not in self.irreplaceable and not self.blocker(each, "Drifted"):
                command = self.replacement(each)
                if isinstance(command, DisruptionCommand):
                    return command
                self.irreplaceable[each.row] = command
        return None

    def replacement(self, drifted: DisruptionCandidate) -> DisruptionCommand | DisruptionBlocker:
        """By any number of nodes, at any price."""
        claims = self._simulate([drifted], list(filter(self.rules.can_ever_move, drifted.pods)))
        if isinstance(claims, DisruptionBlocker):
            return claims
        return DisruptionCommand("Drifted", [drifted], claims)

    def multi_node_consolidation(self, candidates: Candidates) -> DisruptionCommand | None:
        """Multi-node consolidation: bisects for the most of the first ones that can go together."""
        best, least, most = None, 2, min(len(candidates), MOST_MERGED)
        while least <= most:
            count = (least + most) // 2
            if command := self._attempt(candidates[:count]):
                best, least = command, count + 1
            else:
                most = count - 1
        return best

    def _single_node(self, candidates: Candidates, most_work: float) -> DisruptionCommand | None:
        """Pools take turns."""
        pools = (members for _, members in sorted(by_pool(candidates).items()))
        for each in (each for turn in zip_longest(*pools) for each in turn if each):
            if self.work <= most_work and (command := self._attempt([each])):
                return command
        return None

    def _attempt(self, candidates: Candidates) -> DisruptionCommand | None:
        rows = frozenset(each.row for each in candidates)
        command = None if rows in self._failed else self.consolidation(candidates)
        if isinstance(command, DisruptionCommand):
            return command
        self._failed.add(rows)
        return None

    def consolidation(self, candidates: Candidates) -> DisruptionCommand | DisruptionBlocker:
        """Whether their pods fit elsewhere, or on one cheaper node. No block or budget is asked."""
        prices = [self._state.cluster.prices.of_node(each.node) for each in candidates]
        if None in prices:
            return DisruptionBlocker("unpriced")
        claims = self._simulate(candidates, [pod for each in candidates for pod in each.pods])
        if isinstance(claims, DisruptionBlocker):
            return claims
        if len(claims) > 1:
            return DisruptionBlocker("several-nodes", number=len(claims))
        blocker = (
            self._keep_cheaper(claims[0], candidates, [p or 0 for p in prices]) if claims else None
        )
        return blocker or DisruptionCommand("Underutilized", candidates, claims)

    def _simulate(
        self, candidates: Candidates, pods: list[SimPod]
    ) -> list[NodeClaim] | DisruptionBlocker:
        """Pending pods, and those of nodes on their way out, compete for the same room."""
        simulator, state = self._simulator, self._state
        leaving = (pod for row in self._leaving for pod in self.rules.movable_pods(row))
        moved = [*pods, *filter(self.rules.can_ever_move, leaving)]
        pending = [pod for each in simulator.owners.values() for pod in each.pending]
        batch = [*moved, *(pod for pod in pending if not simulator.scheduler.bypass(pod))]
        self.work += len(batch) + len(state.nodes.row_of) // 10
        with state.journal.trial():
            state.remove_node(*(each.row for each in candidates), *self._leaving)
            solution = simulator.karpenter.solve(sorted(batch, key=self._creation_order))
        for pod in moved:
            if pod in solution.refusals:
                return DisruptionBlocker("unschedulable", pod, refusals=solution.refusals[pod])
        for host in solution.existing:
            claim = state.nodes[host.row].claim
            if claim and not claim.initialized and set(host.pods) & set(pods):
                return DisruptionBlocker(
                    "unschedulable", next(pod for pod in host.pods if pod in pods)
                )
        return solution.claims

    def _creation_order(self, pod: SimPod) -> tuple[float, str]:
        return pod.started or inf, self._uids.get(pod.id, "")

    def _keep_cheaper(
        self, claim: NodeClaim, candidates: Candidates, prices: Sequence[float]
    ) -> DisruptionBlocker | None:
        """Narrows the claim to the types that are sure to cost less than the candidates."""
        pool, old = claim.pool, [offering_of(each.node) for each in candidates]
        spot = pool.compatible_with({CAPACITY_TYPE: one_of(SPOT)})
        may_be_spot = claim.requirements.get(CAPACITY_TYPE, ANY).has(SPOT)
        spot_to_spot = may_be_spot and all(each.capacity_type == SPOT for each in old)
        if spot_to_spot and not self._state.cluster.karpenter.spot_to_spot:
            return DisruptionBlocker("spot-to-spot")
        offered = claim.offerings & spot if spot_to_spot else claim.offerings
        types = {name: own for name, of in self._types_of(pool).items() if (own := of & offered)}

        def below(price: float) -> dict[str, int]:
            """Any of a type's offerings may be the one launched, so the dearest counts."""
            dearest = ((name, (own & spot or own).bit_length() - 1) for name, own in types.items())
            return {name: types[name] for name, index in dearest if pool.hourly[index] < price}

        types = below(sum(prices))
        if len(candidates) > 1:
            # Replacing several nodes by one of their own type is a deletion of the others.
            kept = (p for each, p in zip(old, prices, strict=True) if each.instance_type in types)
            types = below(min(kept, default=inf))
        if not types:
            return DisruptionBlocker("not-cheaper")
        if not _meets_min_values(claim, sum(types.values())):
            return DisruptionBlocker("min-values", number=len(types))
        options = sorted(types.values(), key=cheapest)
        if spot_to_spot and len(candidates) == 1:
            if len(options) < SPOT_TO_SPOT_TYPES:
                return DisruptionBlocker("few-spot-types", number=len(options))
            counts = range(SPOT_TO_SPOT_TYPES, len(options) + 1)
            options = next(
                options[:n] for n in counts if _meets_min_values(claim, sum(options[:n]))
            )
        claim.offerings = sum(options)
        return None

    def finish_deletions(self) -> list[str]:
        """Of the nodes that Karpenter is deleting already. Gives the names of those that go."""
        gone = []
        for each in self.rules.candidates():
            is_free = each.claim and each.claim.deleting and not self.rules.pod_blocker(each)
            if is_free and self.carry_out(DisruptionCommand("Empty", [each])) is not None:
                gone.append(each.node.name)
        return gone

    def carry_out(self, command: DisruptionCommand) -> Collection[int] | None:
        """Gives the replacements' rows. None, with the state as it was, if a drain never ends."""
        mark = self._state.journal.mark()
        launched = self.start(command)
        for each in command.candidates:
            if denial := self._terminate(each):
                self._state.journal.rewind(mark)
                self.excluded[each.row] = DisruptionBlocker("drain", denial.pod, denial.budgets)
                return None
        return launched

    def start(self, command: DisruptionCommand) -> Collection[int]:
        """Launches the replacements, whose rows it gives, and keeps new pods off the old nodes."""
        launched = self._simulator.karpenter.launch(command.replacements)
        cordon(self._state, [each.row for each in command.candidates])
        for each in command.candidates:
            self._state.journal.put(self._leaving, each.row, None)
        return launched

    def _terminate(self, candidate: DisruptionCandidate) -> EvictionDenial | None:
        """Drains the node and deletes it, unless a budget holds one of its pods for good."""
        simulator = self._simulator
        while True:
            progress = drain(simulator, candidate.row)
            self._replace_ownerless(progress.evicted)
            if progress.denial is None:
                break
            if not (simulator.autoscale() or progress.evicted):
                if not is_force_terminated(candidate, progress.denial.pod):
                    return progress.denial
                break
        self.delete(candidate.row)
        return None

    def delete(self, row: int) -> None:
        """With any pods still on it. Those that then find no node get a new one."""
        simulator, left = self._simulator, self.rules.movable_pods(row)
        self._state.remove_node(row)
        self._state.journal.put(
            vars(self), "_leaving", {r: None for r in self._leaving if r != row}
        )
        self._replace_ownerless(left)
        if short := [each for each in simulator.owners.values() if not each.is_settled]:
            simulator.autoscale(replace_pods(simulator, short))

    def _replace_ownerless(self, gone: Sequence[SimPod]) -> None:
        """A pod whose owner is not in the input still comes back, and still needs room."""
        simulator = self._simulator
        pods = list(self._copies(gone))
        for pod in pods:
            self._state.create([pod])
            simulator.scheduler.schedule([pod])
        if (waiting := [p for p in pods if p.row == UNPLACED]) and simulator.provision(waiting)[0]:
            for pod in waiting:
                simulator.scheduler.schedule([pod])

    def _copies(self, gone: Sequence[SimPod]) -> Iterator[SimPod]:
        for pod in gone:
            if pod.workload not in self._simulator.owners and self.rules.is_movable(
                copy := replace(pod, terminating=False, exists=True, started=None, row=UNPLACED)
            ):
                yield copy


def is_force_terminated(candidate: DisruptionCandidate, held: SimPod | None = None) -> bool:
    """Whether Karpenter deletes the node although a pod on it cannot be evicted."""
    has_grace = bool(candidate.claim and candidate.claim.has_termination_grace_period)
    return has_grace or (held is not None and goes_down_with_node(held))


def _by_instance_type(pool: NodePoolOfferings) -> dict[str, int]:
    types: dict[str, int] = {}
    for index in range(len(pool.hourly)):
        name = pool.template(index).labels[INSTANCE_TYPE]
        types[name] = types.get(name, 0) | 1 << index
    return types


def _meets_min_values(claim: NodeClaim, offerings: int) -> bool:
    wanted = claim.min_values.items()
    return all(len(list(claim.pool.values_of(offerings, key))) >= least for key, least in wanted)
