"""The three ways to keep a workload from overloading nodes, and the steps that give it slots."""

import copy
import io
import json
import random
import shlex
from pathlib import Path

import pytest
import yaml

import bayplan
from bayplan.model.quantity import GI
from bayplan.questions.limits import limits_for
from bayplan.remedies.density.comparison import compare
from bayplan.remedies.density.steps import slot_edits
from bayplan.reports.text.density import write_density
from bayplan.reports.text.page import Page
from tests import builders as b

BIG_PODS = Path(__file__).parents[1] / "cases" / "big-pods.yaml"
BIG = "deployment/default/big"
SLOT = "example.com/big-slot"


def nodes(count, memory="128Gi", prefix="n", **fields):
    return [b.node(f"{prefix}{n}", 64, memory, **fields) for n in range(count)]


def big(replicas, **fields):
    return b.deployment("big", replicas, **{"cpu": 1, "memory": "20Gi"} | fields)


def compared(cluster, *, max_cpu=None, name=BIG):
    return compare(cluster, name, limits=limits_for(cluster, None, max_cpu), seed=0, runs=5)


def cures(comparison):
    return {cure.name: cure for cure in comparison.cures}


def slots_by_node(comparison):
    return {node: size.slots for size in comparison.sizes for node in size.nodes}


def step(comparison, kind):
    (found,) = (each for each in comparison.steps if each.kind == kind)
    return found


def rules(comparison):
    return yaml.safe_load(step(comparison, "config").yaml)["slots"]


def edited(comparison, cluster, manifest):
    manifest = copy.deepcopy(manifest)
    workload = next(each for each in cluster.workloads if each.id == comparison.workload)
    for edit in slot_edits(comparison, workload, manifest):
        *parents, last = edit.path
        holder = manifest
        for key in parents:
            holder = holder[key] if isinstance(key, int) else holder.setdefault(key, {})
        holder[last] = edit.value
    return manifest


def followed(comparison, others, workload, **options):
    """The cluster after the steps that files can take."""
    config = yaml.safe_load(step(comparison, "config").yaml)
    changed = edited(comparison, b.load(*others, workload, **options), workload)
    return b.load(*others, config, changed, **options)


def codes(cluster, **options):
    reply = bayplan.plan(cluster, only=("fit", "rollout"), **options)
    return {each.code for each in reply.findings}


def text_of(comparison):
    stream = io.StringIO()
    page = Page(stream, verbose=False)
    write_density(page, comparison)
    page.flush()
    return stream.getvalue()


@pytest.fixture(scope="module")
def big_pods():
    return compared(bayplan.load(BIG_PODS))


def test_reserving_and_slots_hold_the_limit_and_spread_does_not(big_pods):
    found = {
        cure.name: (cure.limit_holds, cure.peak_pods_per_node.worst, cure.peak_pods_per_node.bound)
        for cure in big_pods.cures
    }

    assert found == {
        "present": ("no", 6, 6),
        "reserve": ("always", 5, 5),
        "spread": ("no", 6, 6),
        "slots": ("always", 5, 5),
    }
    assert {(cure.finishes, cure.use) for cure in big_pods.cures} == {("always", 0.7031)}
    assert "--system-reserved=memory=13108Mi" in cures(big_pods)["reserve"].changes[0]


def test_the_nodes_get_slots_before_the_workload_asks_for_them(big_pods):
    commands = [shlex.split(line) for line in step(big_pods, "nodes").commands]

    assert [each.kind for each in big_pods.steps] == ["config", "nodes", "manifest"]
    assert not big_pods.advertised
    assert rules(big_pods) == [{"resource": SLOT, "perSlot": {"memory": "20Gi"}, "upTo": "90%"}]
    assert [words[3] for words in commands] == [f"n{n}" for n in range(1, 9)]
    assert json.loads(commands[0][-1]) == {
        "status": {"capacity": {SLOT: "5"}, "allocatable": {SLOT: "5"}}
    }


def test_following_the_steps_on_files_removes_the_finding(big_pods):
    *machines, workload = yaml.safe_load_all(BIG_PODS.read_text())

    cured = followed(big_pods, machines, workload)

    assert codes(bayplan.load(BIG_PODS)) == {"node-overload"}
    assert codes(cured) == set()
    assert compared(cured) is None


def test_the_text_has_the_table_and_each_command_whole(big_pods):
    lines = [" ".join(line.split()) for line in text_of(big_pods).splitlines()]

    assert "peak pods on a node 6/6/6 5/5/5 6/6/6 5/5/5" in lines
    assert "- With a node lost or drained, as few as 35 slots are left for its 36 pods." in lines
    assert {command for each in big_pods.steps for command in each.commands} <= set(lines)


def test_spread_strands_the_larger_nodes_and_slots_do_not():
    comparison = compared(b.load(*nodes(4), *nodes(2, "256Gi", "large"), big(34)))

    found = cures(comparison)
    assert slots_by_node(comparison) == {f"n{n}": 5 for n in range(4)} | {
        "large0": 11,
        "large1": 11,
    }
    assert (found["spread"].most_replicas, found["spread"].stranded) == (38, 8 * 20 * GI)
    assert (found["slots"].most_replicas, found["slots"].stranded) == (42, 0)


def test_reserving_takes_room_from_other_workloads():
    others = b.deployment("web", 2, memory="25Gi")

    found = cures(compared(b.load(*nodes(2), big(10), others)))

    assert found["reserve"].displaced == {"deployment/default/web": 2}
    assert found["reserve"].withheld == 2 * 13108 * 2**20
    assert found["present"].displaced == {}


def test_daemons_count_against_the_limit():
    others = [*nodes(4), b.daemon_set(memory="16Gi")]

    comparison = compared(b.load(*others, big(14)))

    assert set(slots_by_node(comparison).values()) == {4}
    assert rules(comparison)[0]["upTo"] == "78%"
    assert codes(followed(comparison, others, big(14))) == set()


def test_sizes_that_no_one_share_fits_get_a_rule_each():
    small = nodes(2, labels={"pool": "small"})
    large = nodes(2, "512Gi", "large", labels={"pool": "large"})
    others = [*small, *large, b.daemon_set(memory="40Gi")]

    comparison = compared(b.load(*others, big(46)))

    assert [(r["nodeSelector"], r["count"]) for r in rules(comparison)] == [
        ({"pool": "small"}, 3),
        ({"pool": "large"}, 21),
    ]
    assert codes(followed(comparison, others, big(46))) == set()


def test_a_node_with_a_fixed_neighbour_gets_its_own_number():
    others = [*nodes(4), b.running("db", "n0", memory="60Gi")]

    comparison = compared(b.load(*others, big(16)))

    assert slots_by_node(comparison) == {"n0": 2, "n1": 5, "n2": 5, "n3": 5}
    assert rules(comparison)[0] == {"resource": SLOT, "nodeSelector": {b.HOST: "n0"}, "count": 2}
    assert codes(followed(comparison, others, big(16))) == set()


def test_too_many_replicas_leave_no_number_that_works():
    cluster = b.load(*nodes(3), big(15), b.daemon_set(memory="16Gi"))
    crowded = b.load(*nodes(3), big(16))

    comparison = compared(crowded)

    assert "hold 15 of its 16 pods under the limit. Add 1 node" in comparison.no_slots_because
    assert (comparison.steps, comparison.advertised) == ((), False)
    assert edited(comparison, crowded, big(16)) == big(16)
    assert "hold 12 of its 15 pods" in text_of(compared(cluster))


def test_with_no_slot_for_a_surge_pod_the_strategy_changes_too():
    surging = big(10, own={"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}})

    comparison = compared(b.load(*nodes(2), surging))

    assert (comparison.strategy.max_surge, comparison.strategy.max_unavailable) == (0, 1)
    assert "9 of 10 pods serve" in step(comparison, "manifest").says
    assert cures(comparison)["reserve"].finishes == "never"
    assert codes(followed(comparison, nodes(2), surging)) == set()


def test_cpu_is_capped_like_memory():
    workload = big(12, cpu=10, memory="1Gi")

    comparison = compared(b.load(*nodes(3), workload), max_cpu=0.8)

    assert (comparison.resource, set(slots_by_node(comparison).values())) == ("cpu", {5})
    assert "cpu=12800m" in cures(comparison)["reserve"].changes[0]
    assert codes(followed(comparison, nodes(3), workload), max_cpu=0.8) == set()


def test_slots_that_the_nodes_have_are_reused():
    cluster = b.load(*nodes(3, has={"corp.example/slots": "5"}), big(13))

    comparison = compared(cluster)

    assert (comparison.advertised, comparison.slot_resource) == (True, "corp.example/slots")
    assert [each.kind for each in comparison.steps] == ["manifest"]


def test_a_config_rule_counts_as_advertised_whatever_its_name():
    config = b.config() | {"slots": [{"resource": "corp.example/berth", "count": 5}]}

    comparison = compared(b.load(*nodes(3), config, big(13)))

    assert (comparison.advertised, comparison.slot_resource) == (True, "corp.example/berth")
    assert [each.kind for each in comparison.steps] == ["nodes", "manifest"]


@pytest.mark.parametrize(
    "machines",
    [
        nodes(3, has={"nvidia.com/gpu": "5"}),
        nodes(3, has={"example.com/slot": "6"}),
        nodes(3, has={"example.com/slot": "2"}),
        [*nodes(3, has={"example.com/slot": "5"}), *nodes(1, "20Gi", "bare")],
    ],
    ids=["a device", "too many", "too few", "on some nodes only"],
)
def test_an_unsuitable_resource_is_not_advertised(machines):
    comparison = compared(b.load(*machines, big(13)))

    assert (comparison.advertised, comparison.slot_resource) == (False, SLOT)


def test_too_many_of_its_own_slots_are_lowered():
    workload = big(13, limits={"example.com/slot": "1"})
    cluster = b.load(*nodes(3, has={"example.com/slot": "6"}), workload)

    comparison = compared(cluster)

    assert [each.kind for each in comparison.steps] == ["config", "nodes"]
    assert '"example.com/slot":"5"' in step(comparison, "nodes").commands[0]
    assert edited(comparison, cluster, workload) == workload


def test_the_update_that_brings_slots_in_is_not_capped_by_them():
    workload = b.dumped(big(9))
    owner = b.dumped(
        b.workload("ReplicaSet", "big-1", 9, labels={"app": "big"}, cpu=1, memory="20Gi")
    )
    owner["metadata"]["ownerReferences"] = [b.reference_to(workload)]
    fields = {"owner": owner, "app": "big", "cpu": 1, "memory": "20Gi"}
    pods = [b.running(f"big-1-{n}", f"n{n % 2}", **fields) for n in range(9)]

    comparison = compared(b.load(*nodes(2), workload, owner, *pods))

    found = cures(comparison)
    assert (found["slots"].limit_holds, found["slots"].first_update_peak) == ("always", 0.9375)
    assert found["reserve"].first_update_peak < 0.9
    assert "94% at worst" in comparison.caveats[0]


def test_many_nodes_are_patched_by_label_or_by_the_line():
    labelled = [*nodes(8, labels={"pool": "a"}), *nodes(8, "256Gi", "large", labels={"pool": "b"})]
    bare = [*nodes(60, "42Gi"), *nodes(2, "256Gi", "large")]

    by_label = step(compared(b.load(*labelled, big(60))), "nodes").commands
    by_name = step(compared(b.load(*bare, big(40))), "nodes").commands

    assert [shlex.split(line)[4] for line in by_label] == ["pool in (a)", "pool in (b)"]
    assert [len(shlex.split(line)) - 7 for line in by_name] == [50, 10, 2]


def test_planned_nodes_are_never_patched_by_their_made_up_names():
    cluster = b.load(big(10, cpu="100m", memory="5800Mi"), nodes="3:r5.xlarge")

    (command,) = step(compared(cluster), "nodes").commands

    assert command.startswith("kubectl get nodes -l 'node.kubernetes.io/instance-type in (r5.xl")


def test_the_slot_goes_on_the_container_that_asks_for_most():
    workload = big(13, containers=[b.container("proxy"), b.container("app", memory="20Gi")])
    cluster = b.load(*nodes(3), workload)

    changed = edited(compared(cluster), cluster, workload)

    proxy, app = changed["spec"]["template"]["spec"]["containers"]
    assert (proxy["resources"], app["resources"]["limits"]) == ({}, {SLOT: 1})


@pytest.mark.parametrize("name", [BIG, "daemonset/default/agent", "deployment/default/absent"])
def test_there_is_nothing_to_compare_without_an_overload(name):
    assert compared(b.load(*nodes(3), big(2), b.daemon_set()), name=name) is None


@pytest.mark.parametrize("seed", range(5))
def test_the_steps_fix_any_cluster_for_which_they_are_given(seed):
    dice = random.Random(seed)
    sizes = [dice.choice([64, 128, 128, 192]) for _ in range(dice.randint(2, 5))]
    others = [b.node(f"n{n}", 64, f"{size}Gi") for n, size in enumerate(sizes)]
    others += [b.daemon_set(memory=f"{dice.randint(1, 4)}Gi"), b.deployment("web", 3, memory="1Gi")]
    workload = big(sum(sizes) * dice.randint(55, 75) // 1000, memory="10Gi")

    comparison = compared(b.load(*others, workload))

    cured = bayplan.rollout(followed(comparison, others, workload), "deploy/big", runs=3)
    assert cured.finishes == "always"
    assert cured.peak_memory.bound <= 0.9
