"""Rules about other pods: spread constraints, affinity and anti-affinity."""

from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.generator import vocabulary as words
from tests.conformance.scheduler.generator.dice import Dice
from tests.conformance.scheduler.generator.node_rules import PREFERRED, REQUIRED
from tests.conformance.scheduler.generator.policies import NAMESPACES

Labels = dict[str, str]


def random_selector(dice: Dice, own: Labels) -> Manifest:
    """Never names `version`, which is left for matchLabelKeys: no key may be in both."""
    key = dice.pick("app", "app", "tier")
    values = words.POD_LABELS[key]
    if dice.chance(0.06):
        return {}
    if dice.chance(0.7):
        value = own[key] if key in own and dice.chance(0.7) else dice.choice(values)
        return {"matchLabels": {key: value}}
    operator = dice.pick("In", "In", "NotIn", "Exists", "DoesNotExist")
    expression: Manifest = {"key": key, "operator": operator}
    if operator in ("In", "NotIn"):
        expression["values"] = dice.some(values, 1, 2)
    also = {"matchLabels": {"tier": "back"}} if dice.chance(0.2) else {}
    return {"matchExpressions": [expression], **also}


def spread_shapes(dice: Dice) -> list[Manifest]:
    """Constraints without selectors. A key may come once as a hard rule and once as a soft one."""
    pairs = [
        (key, when) for key in words.TOPOLOGY_KEYS for when in ("DoNotSchedule", "ScheduleAnyway")
    ]
    return [
        {"maxSkew": dice.pick(1, 1, 1, 2, 5), "topologyKey": key, "whenUnsatisfiable": when}
        for key, when in dice.some(pairs, 1, 3)
    ]


def random_spread(dice: Dice, own: Labels) -> list[Manifest]:
    return [shape | _spread_options(dice, shape, own) for shape in spread_shapes(dice)]


def random_pod_affinity(dice: Dice, own: Labels) -> Manifest:
    """The podAffinity and podAntiAffinity fields, either of which may be absent."""
    affinity: Manifest = {}
    for field in ("podAffinity", "podAntiAffinity"):
        if dice.uses("pod-affinity", 0.06):
            affinity[field] = {REQUIRED: [_term(dice, own) for _ in dice.times(2)]}
        if dice.uses("pod-affinity", 0.09):
            affinity.setdefault(field, {})[PREFERRED] = [
                {"weight": dice.pick(1, 10, 29, 71, 100), "podAffinityTerm": _term(dice, own)}
                for _ in dice.times(3)
            ]
    return affinity


def _spread_options(dice: Dice, shape: Manifest, own: Labels) -> Manifest:
    options: Manifest = {}
    if dice.chance(0.94):
        options["labelSelector"] = random_selector(dice, own)
        if dice.chance(0.25):
            options["matchLabelKeys"] = dice.some(("version", "absent"), 1, 2)
    if shape["whenUnsatisfiable"] == "DoNotSchedule" and dice.chance(0.25):
        options["minDomains"] = dice.pick(1, 2, 3, 4, 8)
    for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
        if dice.chance(0.35):
            options[policy] = dice.pick("Honor", "Ignore")
    return options


def _term(dice: Dice, own: Labels) -> Manifest:
    term: Manifest = {"topologyKey": dice.pick(words.HOSTNAME, *words.TOPOLOGY_KEYS)}
    if dice.chance(0.96):
        term["labelSelector"] = random_selector(dice, own)
        if dice.chance(0.25):
            term[dice.pick("matchLabelKeys", "mismatchLabelKeys")] = ["version"]
    if dice.chance(0.2):
        term["namespaces"] = dice.some(list(NAMESPACES), 1, 3)
    if dice.chance(0.2):
        term["namespaceSelector"] = dice.pick(
            {},
            {"matchLabels": {"team": "blue"}},
            {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
            {"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]},
        )
    return term
