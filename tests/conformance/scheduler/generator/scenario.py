"""One random cluster, and the pods to submit to it."""

from dataclasses import dataclass

from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.generator import policies, workloads
from tests.conformance.scheduler.generator.claims import Claims
from tests.conformance.scheduler.generator.dice import Dice
from tests.conformance.scheduler.generator.nodes import random_nodes
from tests.conformance.scheduler.generator.pods import PodMaker
from tests.conformance.scheduler.generator.profiles import random_configuration
from tests.conformance.scheduler.generator.storage import random_storage

PODS_PER_SCENARIO = 20


@dataclass(frozen=True)
class PodPlan:
    pod: Manifest
    fate: str
    """What becomes of it once it is on a node: Running, Terminating or Succeeded."""


@dataclass(frozen=True)
class Scenario:
    seed: int
    configuration: Manifest | None
    objects: list[Manifest]
    """A `status` is to be patched in, and `deletionGracePeriodSeconds` asks for a deletion."""
    residents: list[PodPlan]
    newcomers: list[PodPlan]


def random_scenario(seed: int, version: str) -> Scenario:
    dice = Dice(seed)
    nodes = random_nodes(dice)
    names = [node["metadata"]["name"] for node in nodes]
    # Most pods share a namespace, since most rules look no further than their own.
    namespaces = [dice.pick("default", "default", "shop", "defaulted")] * 9 + list(
        policies.NAMESPACES
    )
    owners = workloads.random_owners(dice, namespaces)
    claims = Claims(dice, names)
    maker = PodMaker(dice, int(version.split(".")[1]), names, namespaces, owners, claims, set())
    resident_count = min(36, round(len(nodes) * dice.uniform(0.7, 2.5)))
    residents = [
        _plan(dice, maker.resident(f"resident-{index}")) for index in range(resident_count)
    ]
    newcomers = [_plan(dice, maker.newcomer(f"pod-{index}")) for index in range(PODS_PER_SCENARIO)]
    objects = [
        *nodes,
        *owners,
        *workloads.random_services(dice, namespaces),
        *workloads.random_budgets(dice, namespaces),
        *random_storage(dice, names),
        *claims.objects,
    ]
    if dice.chance(0.25):
        objects.append(policies.priority_class("ordinary", 50, globalDefault=True))
    configuration = random_configuration(dice, names) if dice.chance(0.5) else None
    return Scenario(seed, configuration, objects, residents, newcomers)


def _plan(dice: Dice, pod: Manifest) -> PodPlan:
    return PodPlan(pod, dice.choices(("Running", "Terminating", "Succeeded"), (87, 10, 3))[0])
