"""Every plan replays, harms nothing and is final; on small clusters brute force cannot beat it."""

from functools import cache
from math import inf

import pytest

from tests.conformance.control_plane import sample_size
from tests.rebalance.build import rebalance
from tests.rebalance.worlds import moved, random_world

SEEDS = sample_size(20, 200)


def replayed(world, placement, reply):
    """Checks each move on every node where it could end, and returns the last placement."""
    for move in reply.moves:
        index = [app.name for app in world.apps].index(move.workload.rpartition("/")[2])
        landings = world.landings(placement, index, move.from_)
        assert not world.apps[index].pinned
        assert landings == {move.to, *move.alternatives}
        for target in landings:
            better, worse = world.changes(placement, index, move.from_, target)
            assert better, (move, target)
            assert not worse, (move, target)
        placement = moved(placement, index, move.from_, move.to)
    return placement


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_plan_replays_and_a_second_run_proposes_nothing(seed):
    world, start = random_world(seed, most_nodes=7, most_pods=10)
    reply = rebalance(*world.manifests(start), **world.options)

    end = replayed(world, start, reply)
    again = rebalance(*world.manifests(end), **world.options)

    assert again.moves == ()
    unmet = sum(gap > 0 for gap, _ in world.measures(end).values())
    assert sum(not each.restored for each in reply.imbalances) == len(again.imbalances) == unmet
    assert reply.lower_bound <= len(reply.moves)


def fewest_if_pods_could_be_put_anywhere(world, start, most):
    frontier, seen = {start}, {start}
    for moves in range(most):
        if any(map(world.is_balanced, frontier)):
            return moves
        steps = (
            (p, *each, to) for p in frontier for each in world.evictions(p) for to in world.nodes
        )
        frontier = {moved(*step) for step in steps} - seen
        seen |= frontier
    return most


def fewest_that_are_sure_to_balance(world, start):
    """Whichever way each tie falls, and with every move an improvement."""

    def helps(placement, index, source, targets):
        changes = [world.changes(placement, index, source, target) for target in targets]
        uphill = any(world.is_uphill(placement, index, source, target) for target in targets)
        shared = set.intersection(*(better for better, _ in changes))
        return shared and not uphill and not any(worse for _, worse in changes)

    @cache
    def fewest(placement):
        if world.is_balanced(placement):
            return 0
        best = inf
        for index, source in world.evictions(placement):
            if any(helps(placement, index, source, [node]) for node in world.nodes):
                targets = world.landings(placement, index, source)
                if targets and helps(placement, index, source, targets):
                    ends = (moved(placement, index, source, target) for target in targets)
                    best = min(best, 1 + max(map(fewest, ends)))
        return best

    return fewest(start)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_brute_force_finds_no_shorter_plan_and_none_below_the_bound(seed):
    world, start = random_world(seed, most_nodes=4, most_pods=5)
    reply = rebalance(*world.manifests(start), **world.options)
    balances = all(each.restored for each in reply.imbalances)

    assert (len(reply.moves) if balances else inf) <= fewest_that_are_sure_to_balance(world, start)
    if balances:
        bound = reply.lower_bound
        assert fewest_if_pods_could_be_put_anywhere(world, start, bound) == bound
        assert reply.fewest == (len(reply.moves) == bound)
