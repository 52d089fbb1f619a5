"""The settings of Karpenter and cluster-autoscaler, from their containers' flags and variables."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from bayplan.documents.diagnostics import Diagnostics, suggestion
from bayplan.inputs.fields import Field, FieldError
from bayplan.inputs.kubernetes.apply.snapshots import LEFT_OUT
from bayplan.model.cluster_autoscaler import EXPANDERS, ClusterAutoscalerSettings
from bayplan.model.frozen import FrozenDict
from bayplan.model.karpenter import KarpenterSettings
from bayplan.model.source import Source

CLUSTER_AUTOSCALER = re.compile(r"(?:.*/)?(?:[a-z]+-)?cluster-autoscaler(?:-a[a-z]+64)?(?:[:@].*)?")
KARPENTER = re.compile(r"(?:.*/)?karpenter(?:/controller)?(?:[:@].*)?")
_NAME_KEYS = ("app.kubernetes.io/name", "app", "k8s-app")

_KARPENTER_FLAGS = ("preference-policy", "min-values-policy", "feature-gates")
_BALANCE = "balance-similar-node-groups"
_UNMODELLED_LIMITS = ("cores-total", "memory-total", "gpu-total")
_UNMODELLED = ("enforce-node-group-min-size", "ignore-taint", "startup-taint", "status-taint")
_SWITCHES = (_BALANCE, "enforce-node-group-min-size")

FLAGS = frozenset(
    """balancing-ignore-label balancing-label expander expendable-pods-priority-cutoff
    max-nodes-total node-group-auto-discovery nodes""".split()  # noqa: SIM905
) | {_BALANCE, *_UNMODELLED_LIMITS, *_UNMODELLED, *_KARPENTER_FLAGS}
VARIABLES = {flag.upper().replace("-", "_"): flag for flag in _KARPENTER_FLAGS}
"""Karpenter's, each with the flag that overrides it."""

UNLISTED = {"apiVersion": "autoscalers.snapshot.bayplan/v1", "kind": "Unlisted"}
"""The item by which a snapshot names, in `resources`, those of `IF_UNLISTED` that it was denied."""
IF_UNLISTED = {
    "nodeclaims.karpenter.sh": "no node is taken to be starting or drifted",
    "nodeclasses.eks.amazonaws.com": "EKS Auto Mode's nodes get the default disk and any subnet",
    "nodeoverlays.karpenter.sh": "none is taken to change a price or a node's size",
}
"""Resources that a plan can do without, and what it then assumes."""

_TRUE = ("1", "t", "true")


def runs(program: re.Pattern[str], labels: Mapping[str, str], images: Iterable[str]) -> bool:
    return any(map(program.fullmatch, (*(labels.get(key, "") for key in _NAME_KEYS), *images)))


def flags_in(words: Sequence[str]) -> Iterator[tuple[str, str, range]]:
    """The name and value of each of `FLAGS`, and which of the words it takes up."""
    for at, word in enumerate(words):
        name, equals, value = word.lstrip("-").partition("=")
        if not word.startswith("-") or name not in FLAGS:
            continue
        if equals or name in _SWITCHES:
            yield name, value if equals else "true", range(at, at + 1)
        elif at + 1 < len(words):
            yield name, words[at + 1], range(at, at + 2)


class _Setting(NamedTuple):
    name: str
    value: str
    written: Field

    def error(self, complaint: str, hint: str | None = None) -> FieldError:
        cause = f"--{self.name} {complaint}, not {self.value!r}, so the autoscaler does not start."
        return FieldError(cause, self.written.source, hint)

    def choice(self, *choices: str) -> str:
        if self.value not in choices:
            hint = suggestion(self.value, choices)
            raise self.error(f"must be one of {', '.join(choices)}", hint)
        return self.value

    def number(self) -> int:
        if not re.fullmatch(r"[-+]?[0-9]{1,18}", self.value):
            raise self.error("must be a whole number")
        return int(self.value)


def _container(pod_spec: Field, program: re.Pattern[str]) -> Field:
    containers = pod_spec["containers"].items()
    named = (each for each in containers if program.fullmatch(each["image"].script()))
    return next(named, containers[0] if containers else pod_spec["containers"])


def _flags(container: Field) -> list[_Setting]:
    """An argument of `sh -c` holds a whole command line."""
    items = (*container["command"].items(), *container["args"].items())
    words = [(word.strip("'\";"), item) for item in items for word in item.script().split()]
    found = flags_in([word for word, _ in words])
    return [_Setting(name, value, words[at.start][1]) for name, value, at in found]


def _is_hidden(setting: _Setting) -> bool:
    return any(mark in setting.value for mark in (LEFT_OUT, "$", "{{"))


def _shown(settings: Sequence[_Setting], program: str, diagnostics: Diagnostics) -> list[_Setting]:
    sentence = f"{program} runs as if without these settings, whose values are not shown: {{}}."
    diagnostics.assume(sentence, *(f"--{each.name}" for each in settings if _is_hidden(each)))
    return [each for each in settings if not _is_hidden(each)]


def read_karpenter(pod_spec: Field, _owner: str, diagnostics: Diagnostics) -> KarpenterSettings:
    container = _container(pod_spec, KARPENTER)
    variables = [
        _Setting(VARIABLES[name], item["value"].script() if item["value"] else LEFT_OUT, item)
        for item in container["env"].items()
        if (name := item["name"].script()) in VARIABLES
    ]
    if container["envFrom"].items():
        diagnostics.assume("Karpenter's envFrom changes none of its policies or feature gates.")
    shown = _shown([*variables, *_flags(container)], "Karpenter", diagnostics)
    last = {each.name: each for each in shown if each.value}
    preferences, min_values, gates = map(last.get, _KARPENTER_FLAGS)
    switched = _pairs(gates.value) if gates else {}
    return KarpenterSettings(
        bool(preferences and preferences.choice("Respect", "Ignore") == "Ignore"),
        bool(min_values and min_values.choice("Strict", "BestEffort") == "BestEffort"),
        switched.get("SpotToSpotConsolidation", "").lower() in _TRUE,
    )


def _pairs(text: str) -> dict[str, str]:
    """From `a=1,b`."""
    parts = (each.partition("=") for each in text.split(","))
    return {key.strip(): value.strip() for key, _, value in parts if key}


def tags_in(discovery: str) -> dict[str, str]:
    """Those in a value of `--node-group-auto-discovery`."""
    return _pairs(discovery.removeprefix("asg:tag=")) if discovery.startswith("asg:tag=") else {}


def read_cluster_autoscaler(
    pod_spec: Field, owner: str, diagnostics: Diagnostics
) -> ClusterAutoscalerSettings:
    container = _container(pod_spec, CLUSTER_AUTOSCALER)
    written = _flags(container)
    if not written:
        diagnostics.assume("cluster-autoscaler has its default settings, as the input shows none.")
    flags = _shown(written, "cluster-autoscaler", diagnostics)
    _report_unmodelled(flags, owner, diagnostics)
    last = {each.name: each for each in flags}

    def every(name: str) -> list[_Setting]:
        # Any of the groups may be found by the flag that is not shown.
        is_partial = any(each.name in (name, "nodes") for each in written if _is_hidden(each))
        return [] if is_partial else [each for each in flags if each.name == name]

    cutoff, total = last.get("expendable-pods-priority-cutoff"), last.get("max-nodes-total")
    version = re.search(r":v?1\.([0-9]{1,3})\b", container["image"].script())
    return ClusterAutoscalerSettings(
        cutoff.number() if cutoff else ClusterAutoscalerSettings().priority_cutoff,
        _expanders(last["expander"], diagnostics) if "expander" in last else (),
        int(version[1]) if version else None,
        _BALANCE in last and last[_BALANCE].value.lower() in _TRUE,
        tuple(each.value for each in flags if each.name == "balancing-label"),
        tuple(each.value for each in flags if each.name == "balancing-ignore-label"),
        max(total.number(), 0) if total else 0,
        FrozenDict(
            pair
            for each in every("node-group-auto-discovery")
            for pair in tags_in(each.value).items()
        ),
        FrozenDict(map(_named_group, every("nodes"))),
    )


def _named_group(flag: _Setting) -> tuple[str, int]:
    found = re.fullmatch(r"[0-9]{1,9}:([0-9]{1,9}):(.+)", flag.value)
    if found is None:
        raise flag.error("must be MIN:MAX:NAME")
    return found[2], int(found[1])


def _expanders(flag: _Setting, diagnostics: Diagnostics) -> tuple[str, ...]:
    known = (*EXPANDERS, "price", "grpc")
    names = [flag._replace(value=name).choice(*known) for name in flag.value.split(",")]
    others = (name for name in names if name not in EXPANDERS)
    diagnostics.assume("cluster-autoscaler's expander {} prefers no group.", *others)
    return tuple(name for name in names if name in EXPANDERS) or ("random",)


def _report_unmodelled(flags: Iterable[_Setting], owner: str, diagnostics: Diagnostics) -> None:
    for flag in flags:
        if flag.name in _UNMODELLED_LIMITS:
            diagnostics.not_modelled(
                owner,
                flag.written.source,
                f"cluster-autoscaler's --{flag.name} is not modelled, so it may add fewer nodes "
                "than the plan does.",
                "Give the groups maximum sizes that keep within it, and plan without the flag.",
            )
        elif flag.name in _UNMODELLED and flag.value != "false":
            sentence = "These flags of cluster-autoscaler change none of the nodes it adds: {}."
            diagnostics.assume(sentence, f"--{flag.name}")


def read_priorities(config_map: Field) -> tuple[tuple[int, str], ...]:
    """From the priority expander's ConfigMap."""
    field = config_map["data"]["priorities"]
    found = []
    for priority, patterns in field.embedded().entries().items():
        if not re.fullmatch(r"-?[0-9]{1,18}", str(priority)):
            raise field.error(f"must have whole numbers as its keys, not {priority!r}.")
        for pattern in map(Field.script, patterns.items()):
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise field.error(f"has {pattern!r}, which is not a regular expression.") from error
            found.append((int(priority), pattern))
    if not found:
        raise field.error("must map priorities to lists of regular expressions.")
    return tuple(found)


def report_skipped_pool(pool: str, source: Source, why: str, diagnostics: Diagnostics) -> None:
    """`why` is as in `NodePool.skipped_because`."""
    cause, _, fix = why.partition(". ")
    message = f"Karpenter launches no node from it: {cause}."
    diagnostics.warn("node-pool-skipped", pool, source, message, fix)
