"""KubeSchedulerConfigurations: other weights, plugins switched off, and plugin arguments."""

from collections.abc import Sequence

from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.generator import node_rules, pod_rules
from tests.conformance.scheduler.generator import vocabulary as words
from tests.conformance.scheduler.generator.dice import Dice

SCORE_PLUGINS = (
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
)
_DISPENSABLE = (
    *SCORE_PLUGINS,
    "NodePorts",
    "NodeUnschedulable",
    "NodeVolumeLimits",
    "DefaultPreemption",
)
_RESOURCES = ("cpu", "memory", words.EPHEMERAL, words.GPU, words.SLOT, words.HUGEPAGES)


def random_configuration(dice: Dice, nodes: Sequence[str]) -> Manifest:
    arguments = {
        "NodeResourcesFit": _fit_arguments(dice),
        "NodeResourcesBalancedAllocation": {"resources": _resources(dice, heaviest=1)},
        "PodTopologySpread": {
            "defaultingType": "List",
            "defaultConstraints": pod_rules.spread_shapes(dice) if dice.chance(0.85) else [],
        },
        "NodeAffinity": {"addedAffinity": _added_affinity(dice, nodes)},
        "InterPodAffinity": {
            "hardPodAffinityWeight": dice.pick(0, 1, 30, 100),
            "ignorePreferredTermsOfExistingPods": dice.chance(0.35),
        },
    }
    profile = {
        "schedulerName": "default-scheduler",
        "plugins": _plugins(dice),
        "pluginConfig": [
            {"name": name, "args": args}
            for name, args in arguments.items()
            if dice.chance(0.8 if name == "NodeResourcesFit" else 0.45)
        ],
    }
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [profile],
    }


def _plugins(dice: Dice) -> Manifest:
    off = dice.some(_DISPENSABLE, 0, dice.pick(0, 1, 2))
    scoring = [name for name in SCORE_PLUGINS if name not in off]
    dice.shuffle(scoring)
    # Only without VolumeZone does a claim on a missing volume get as far as the filters.
    if dice.uses("volumes", 0.25):
        off.append("VolumeZone")
    plugins: Manifest = {"multiPoint": {"disabled": [{"name": name} for name in off]}, "score": {}}
    if dice.chance(0.3):
        plugins["score"]["disabled"] = [{"name": dice.pick(scoring.pop(), scoring.pop(), "*")}]
    if "TaintToleration" not in off and dice.chance(0.1):
        plugins["filter"] = {"disabled": [{"name": "TaintToleration"}]}
    # With nothing to score, the scheduler stops at the first feasible node and shows no others.
    scores_off = plugins["score"].get("disabled") == [{"name": "*"}]
    plugins["score" if scores_off else dice.pick("score", "multiPoint")]["enabled"] = [
        {"name": name, "weight": dice.randint(1, 9)} if dice.chance(0.85) else {"name": name}
        for name in dice.some(scoring, 1, 3)
    ]
    return plugins


def _fit_arguments(dice: Dice) -> Manifest:
    strategy: Manifest = {
        "type": dice.pick("LeastAllocated", "MostAllocated", "RequestedToCapacityRatio")
    }
    if dice.chance(0.7):
        strategy["resources"] = _resources(dice, heaviest=5)
    if strategy["type"] == "RequestedToCapacityRatio":
        points = sorted(dice.some((0, 10, 35, 60, 85, 100), 2, 4))
        shape = [{"utilization": point, "score": dice.randint(0, 10)} for point in points]
        strategy["requestedToCapacityRatio"] = {"shape": shape}
    arguments: Manifest = {"scoringStrategy": strategy}
    if dice.chance(0.3):
        arguments["ignoredResources"] = dice.some((words.GPU, words.HUGEPAGES, "cpu"), 1, 2)
    if dice.chance(0.2):
        arguments["ignoredResourceGroups"] = [words.SLOT.partition("/")[0]]
    return arguments


def _resources(dice: Dice, heaviest: int) -> list[Manifest]:
    return [
        {"name": name, "weight": dice.randint(1, heaviest)} for name in dice.some(_RESOURCES, 2, 6)
    ]


def _added_affinity(dice: Dice, nodes: Sequence[str]) -> Manifest:
    # A fully random requirement would often leave no node for any pod of the cluster.
    mild = {"key": "pool", "operator": "NotIn", "values": [dice.choice(words.NODE_LABELS["pool"])]}
    affinity = {
        node_rules.REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [mild]}]},
        node_rules.PREFERRED: node_rules.preferred_node_affinity(dice, nodes),
    }
    return {field: affinity[field] for field in dice.some(list(affinity), 1, 2)}
