"""On tiny random clusters, bayplan's worst cases are those that visiting every state finds."""

import random
from collections import Counter
from functools import cache

import pytest

import bayplan
from tests import builders as b
from tests.builders import HOST, ZONE, Manifest
from tests.conformance.rollouts.comparison import passes, ranges
from tests.rollouts.brute_force import Case, Node, Spread, Truth, explore

# Rare cases, whose worst needs a new pod placed after the old set is lowered and before it ranks
# its pods.
RANKED_LATE = (416, 493, 854)
SEEDS = (*range(200), *RANKED_LATE)
HASH = "pod-template-hash"


def random_case(seed: int) -> Case:
    dice = random.Random(seed)
    zones = sorted(dice.choice(["ab", "aa", "abc", "abc", "aab", "aab", "aabc", "aabb", "aaab"]))
    apart_by = dice.choice([None] * 6 + [HOST, HOST, ZONE])
    keys = dice.choice([(), (ZONE,), (ZONE,), (HOST,), (ZONE, HOST)])
    spreads = tuple(Spread(key, dice.choice([1, 1, 1, 2]), dice.random() < 0.3) for key in keys)
    spare = dice.choice([(0, 0, 1), (0, 1, 2), (0, 9), (9,)])
    nodes = tuple(
        Node(zone, max(1, count + dice.choice(spare)), count)
        for zone, count in zip(zones, random_start(dice, zones, apart_by), strict=True)
    )
    surge, unavailable = dice.choice([(1, 0)] * 2 + [(0, 1)] * 2 + [(1, 1), (2, 0), (0, 2), (2, 1)])
    recreate, new_cpu = dice.random() < 0.08, dice.choice([1] * 7 + [2])
    return Case(nodes, surge, unavailable, recreate, spreads, apart_by, new_cpu)


def random_start(dice: random.Random, zones: list[str], apart_by: str | None) -> list[int]:
    """Even, as after an install, or anyhow, as earlier updates and lost nodes can leave it."""
    places = dice.sample(range(len(zones)), len(zones))
    replicas = dice.randint(2, 4)
    if apart_by == ZONE:
        places = list({zones[index]: index for index in places}.values())
    elif apart_by is None:
        places = places * 2 if dice.random() < 0.6 else dice.choices(places, k=replicas)
    return [places[:replicas].count(index) for index in range(len(zones))]


def deployment(case: Case, cpu: int) -> Manifest:
    limits = {"maxSurge": case.surge, "maxUnavailable": case.unavailable}
    strategy = {"type": "Recreate"} if case.recreate else {"rollingUpdate": limits}
    spreads = [
        b.spread(key, "web", skew, **({"matchLabelKeys": [HASH]} if one_revision else {}))
        for key, skew, one_revision in case.spreads
    ]
    return b.deployment(
        "web",
        case.replicas,
        own={"strategy": strategy},
        cpu=cpu,
        topologySpreadConstraints=spreads,
        affinity=b.away_from(b.term("web", case.apart_by)) if case.apart_by else {},
    )


def manifests(case: Case) -> list[Manifest]:
    """A dump of the cluster before the update, then the new template if it differs."""
    running = deployment(case, cpu=1)
    spec, labels = running["spec"]["template"]["spec"], {"app": "web", HASH: "old"}
    replica_set = b.workload("ReplicaSet", "web-old", case.replicas, labels=labels, **spec)
    replica_set["metadata"]["ownerReferences"] = [b.reference_to(running)]
    nodes = [b.node(f"n{i}", node.cpu, zone=node.zone) for i, node in enumerate(case.nodes)]
    pods = [
        b.running(f"web-old-{i}-{each}", f"n{i}", owner=replica_set, labels=labels, **spec)
        for i, node in enumerate(case.nodes)
        for each in range(node.old_pods)
    ]
    change = [deployment(case, case.new_cpu)] if case.new_cpu != 1 else []
    return [*nodes, b.dumped(running), b.dumped(replica_set), *pods, *change]


@cache
def truth_of(seed: int) -> Truth:
    return explore(random_case(seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_bayplan_finds_what_brute_force_finds(seed):
    case, truth = random_case(seed), truth_of(seed)

    reply = bayplan.rollout(b.load(*manifests(case)), "deploy/web", runs=3)

    found = ranges(reply)
    assert Truth(reply.finishes, {name: each.worst for name, each in found.items()}) == truth, case
    passed = [name for name, worst in truth.worst.items() if passes(name, worst, found[name].bound)]
    assert passed == [], case


def test_the_cases_end_in_every_way():
    endings = Counter(truth_of(seed).finishes for seed in SEEDS)

    assert min(endings[each] for each in ("always", "sometimes", "never")) >= 5


# The explorer itself, on what the real controllers are known to do.

ZONE_SPREAD = (Spread(ZONE, 1, one_revision=False),)
ONE_IN_EACH_ZONE = tuple(Node(zone, 9, 1) for zone in "abc")


def test_a_spread_over_both_revisions_can_end_skewed():
    nodes = (*ONE_IN_EACH_ZONE, *(Node(zone, 9, 0) for zone in "abc"))

    truth = explore(Case(nodes, surge=1, spreads=ZONE_SPREAD))

    assert truth == Truth(
        "always",
        {
            "peak_pods_per_node": 3,
            "fewest_serving": 3,
            "final_pods_per_node": 2,
            f"final_skew[{ZONE}]": 2,
            f"final_skew[{HOST}]": 2,
        },
    )


@pytest.mark.parametrize(("one_revision", "skew"), [(False, 2), (True, 0)])
def test_a_new_pod_can_be_placed_before_the_old_one_is_marked(one_revision, skew):
    case = Case(ONE_IN_EACH_ZONE, unavailable=1, spreads=(Spread(ZONE, 1, one_revision),))

    assert explore(case).worst[f"final_skew[{ZONE}]"] == skew


@pytest.mark.parametrize(("unavailable", "finishes"), [(0, "never"), (1, "always")])
def test_anti_affinity_leaves_no_node_for_a_surge_pod(unavailable, finishes):
    case = Case(ONE_IN_EACH_ZONE, surge=1, unavailable=unavailable, apart_by=HOST)

    assert explore(case).finishes == finishes
