"""Builds each profile: which plugins run, in what order, and with what weights and arguments."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from bayplan.documents import Document, refuse_placeholders
from bayplan.documents.diagnostics import suggestion
from bayplan.inputs.kubernetes.scheduler_config.plugin_args import (
    PLUGINS_WITH_ARGUMENTS,
    refuse_duplicates,
    with_arguments,
)
from bayplan.inputs.kubernetes.scheduler_config.schema import (
    PluginSetSchema,
    SchedulerConfigField,
    SchedulerConfigSchema,
    SchedulerProfileSchema,
)
from bayplan.model.findings import Finding
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import DEFAULT_SCHEDULER
from bayplan.model.profiles import DEFAULT_FILTERS, DEFAULT_SCORE_WEIGHTS, Profile
from bayplan.model.wording import listed

_MULTI_POINT = "multiPoint"
_FILTERS = ("preFilter", "filter")
_SCORES = ("preScore", "score")
_EXTENSION_POINTS = (
    *("preEnqueue", "queueSort", *_FILTERS, "postFilter", *_SCORES),
    *("reserve", "permit", "preBind", "bind", "postBind"),
)
# In the order in which they run by default, with the extension points of each.
_DEFAULT_PLUGINS: dict[str, tuple[str, ...]] = {
    "SchedulingGates": ("preEnqueue",),
    "PrioritySort": ("queueSort",),
    "NodeUnschedulable": ("filter",),
    "NodeName": ("filter",),
    "TaintToleration": ("filter", *_SCORES),
    "NodeAffinity": (*_FILTERS, *_SCORES),
    "NodePorts": _FILTERS,
    "NodeResourcesFit": (*_FILTERS, *_SCORES),
    "VolumeRestrictions": _FILTERS,
    "NodeVolumeLimits": _FILTERS,
    "VolumeBinding": (*_FILTERS, *_SCORES, "reserve", "preBind"),
    "VolumeZone": _FILTERS,
    "PodTopologySpread": (*_FILTERS, *_SCORES),
    "InterPodAffinity": (*_FILTERS, *_SCORES),
    "DynamicResources": ("preEnqueue", *_FILTERS, "postFilter", "reserve", "preBind"),
    "DefaultPreemption": ("preEnqueue", "postFilter"),
    "NodeResourcesBalancedAllocation": _SCORES,
    "ImageLocality": ("score",),
    "DefaultBinder": ("bind",),
}
# Older releases list these, but they defer to NodeVolumeLimits wherever CSI is used.
_RETIRED_PLUGINS = ("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits")
_BUILT_IN = _DEFAULT_PLUGINS | dict.fromkeys(_RETIRED_PLUGINS, _FILTERS)
_V1BETA2_WEIGHTS = {"PodTopologySpread": 2}


class _EnabledPlugin(NamedTuple):
    name: str
    weight: int
    field: SchedulerConfigField


class ProfilePlugins:
    """One profile's `plugins`. Raises InputError for what kube-scheduler would refuse."""

    def __init__(self, written: Mapping[str, Any], field: SchedulerConfigField) -> None:
        self._field = field
        self._written = dict.fromkeys((_MULTI_POINT, *_EXTENSION_POINTS), PluginSetSchema())
        for point, data in written.items():
            if point not in self._written:
                raise field.unknown_field(point, list(self._written))
            self._written[point] = field.at(point).decode(data, PluginSetSchema)
        self._enabled = {point: self._merge_with_defaults(point) for point in self._written}
        self.running = {point: self._running_at(point) for point in _EXTENSION_POINTS}
        """The names of the built-in plugins at each extension point, in order."""
        self.weights = self._weights()
        self._check_required_points()

    def knows(self, name: str) -> bool:
        return name in _BUILT_IN or name in self._out_of_tree()

    def _defaults(self, point: str) -> list[_EnabledPlugin]:
        if self._field.document.api_version.endswith("/v1beta2"):
            names = [name for name, points in _DEFAULT_PLUGINS.items() if point in points]
            return [
                _EnabledPlugin(name, _V1BETA2_WEIGHTS.get(name, 1), self._field) for name in names
            ]
        names = list(_DEFAULT_PLUGINS) if point == _MULTI_POINT else []
        return [
            _EnabledPlugin(name, DEFAULT_SCORE_WEIGHTS.get(name, 1), self._field) for name in names
        ]

    def _disabled(self, point: str) -> set[str]:
        return {plugin.name for plugin in self._written[point].disabled}

    def _merge_with_defaults(self, point: str) -> list[_EnabledPlugin]:
        """A default that is listed again keeps its position but not its weight."""
        written = [
            _EnabledPlugin(plugin.name, plugin.weight or 1, self._field.at(point, "enabled", index))
            for index, plugin in enumerate(self._written[point].enabled)
        ]
        by_name, disabled = {entry.name: entry for entry in written}, self._disabled(point)
        defaults = [] if "*" in disabled else self._defaults(point)
        kept = [by_name.get(entry.name, entry) for entry in defaults if entry.name not in disabled]
        return kept + [entry for entry in written if entry not in kept]

    def _running_at(self, point: str) -> list[str]:
        """Those listed both here and under multiPoint, then multiPoint's others, then the rest."""
        for entry in self._enabled[point]:
            if point not in _BUILT_IN.get(entry.name, _EXTENSION_POINTS):
                raise entry.field.error(f"{entry.name} is not a {point} plugin")
        own, disabled = _unique_names(self._enabled[point]), self._disabled(point)
        inherited = [
            entry
            for entry in self._enabled[_MULTI_POINT]
            if point in _BUILT_IN.get(entry.name, ()) and not disabled & {"*", entry.name}
        ]
        in_both = [name for name in own if any(entry.name == name for entry in inherited)]
        others = _unique_names([entry for entry in inherited if entry.name not in own])
        return [name for name in dict.fromkeys((*in_both, *others, *own)) if name in _BUILT_IN]

    def _weights(self) -> dict[str, int]:
        """A weight under `score` beats one under `multiPoint`."""
        weights: dict[str, int] = {}
        for entry in (*self._enabled["score"], *self._enabled[_MULTI_POINT]):
            weights.setdefault(entry.name, entry.weight)
            # kube-scheduler's check for overflow trips on any negative running total.
            if sum(weights.values()) < 0:
                raise entry.field.at("weight").error("must not be negative")
        return {name: weights[name] for name in self.running["score"]}

    def _out_of_tree(self) -> dict[str, SchedulerConfigField]:
        entries = (entry for entries in self._enabled.values() for entry in entries)
        return {entry.name: entry.field for entry in entries if entry.name not in _BUILT_IN}

    def _check_required_points(self) -> None:
        for point, usual in (("queueSort", "PrioritySort"), ("bind", "DefaultBinder")):
            candidates = (*self._enabled[point], *self._enabled[_MULTI_POINT])
            if not self.running[point] and all(entry.name in _BUILT_IN for entry in candidates):
                raise self._field.error(f"no {point} plugin is left", f"Enable {usual}.")

    def findings(self) -> Iterator[Finding]:
        for name, field in self._out_of_tree().items():
            message = f"The plugin {name} is not part of kube-scheduler, so the plan leaves it out."
            yield field.not_modelled(message, suggestion(name, _DEFAULT_PLUGINS))
        yield from self._missing_pre_step("preFilter", "filter")
        yield from self._missing_pre_step("preScore", "score")
        if "SchedulingGates" not in self.running["preEnqueue"]:
            message = "SchedulingGates is disabled, but the plan still holds gated pods back."
            yield self._field.not_modelled(message)
        yield from self._misspelt_disables()

    def _missing_pre_step(self, before: str, point: str) -> Iterator[Finding]:
        needing = [name for name in self.running[point] if before in _BUILT_IN[name]]
        if names := [name for name in needing if name not in self.running[before]]:
            message = (
                f"{point} runs without its {before} step for {listed(names)}, which can fail "
                f"every pod. The plan assumes that {before} runs."
            )
            fix = f"Enable or disable a plugin under {_MULTI_POINT}, which covers all its steps."
            yield self._field.at(before).not_modelled(message, fix)

    def _misspelt_disables(self) -> Iterator[Finding]:
        for point, plugins in self._written.items():
            for index, plugin in enumerate(plugins.disabled):
                if not self.knows(plugin.name) and (
                    fix := suggestion(plugin.name, _DEFAULT_PLUGINS)
                ):
                    message = f"No plugin is called {plugin.name}, so disabling it does nothing."
                    field = self._field.at(point, "disabled", index)
                    yield field.finding("warning", "idle-rule", message, fix)


def _unique_names(entries: list[_EnabledPlugin]) -> list[str]:
    names: list[str] = []
    for entry in entries:
        if entry.name in names:
            raise entry.field.error(f"{entry.name} is enabled twice")
        names.append(entry.name)
    return names


def read_profiles(document: Document) -> tuple[tuple[Profile, ...], list[Finding]]:
    """Raises InputError for a configuration that kube-scheduler would refuse to start with."""
    refuse_placeholders(document, ("profiles",), ("percentageOfNodesToScore",))
    top = SchedulerConfigField(document)
    config = top.decode(document.data, SchedulerConfigSchema)
    profiles, findings = [], list(_extenders(config, top))
    for index, written in enumerate(config.profiles or (SchedulerProfileSchema(),)):
        field = top.at("profiles", index)
        plugins = ProfilePlugins(written.plugins, field.at("plugins"))
        profiles.append(_profile(config, written, plugins, field))
        findings += (*plugins.findings(), *_misspelt_arguments(written, plugins, field))
    refuse_duplicates((profile.scheduler_name for profile in profiles), top.at("profiles"))
    return tuple(profiles), findings


def _profile(
    config: SchedulerConfigSchema,
    written: SchedulerProfileSchema,
    plugins: ProfilePlugins,
    field: SchedulerConfigField,
) -> Profile:
    name = written.scheduler_name
    if name is None and len(config.profiles) <= 1:
        name = DEFAULT_SCHEDULER
    if not name:
        raise field.at("schedulerName").error("a name is required")
    percentage = written.percentage_of_nodes_to_score
    weights = plugins.weights
    profile = Profile(
        scheduler_name=name,
        filters=tuple(each for each in plugins.running["filter"] if each in DEFAULT_FILTERS),
        score_weights=FrozenDict({k: weights[k] for k in weights if k in DEFAULT_SCORE_WEIGHTS}),
        preemption="DefaultPreemption" in plugins.running["postFilter"],
        percentage_of_nodes_to_score=(
            config.percentage_of_nodes_to_score if percentage is None else percentage
        ),
    )
    refuse_duplicates((each.name for each in written.plugin_config), field.at("pluginConfig"))
    for index, each in enumerate(written.plugin_config):
        profile = with_arguments(profile, each, field.at("pluginConfig", index, "args"))
    return profile


def _extenders(config: SchedulerConfigSchema, top: SchedulerConfigField) -> Iterator[Finding]:
    for index, extender in enumerate(config.extenders):
        address = extender.get("urlPrefix") or "an unstated address"
        yield top.at("extenders", index).not_modelled(
            f"The scheduler also asks an extender at {address}, which may reject or prefer nodes. "
            "The plan leaves it out."
        )


def _misspelt_arguments(
    written: SchedulerProfileSchema, plugins: ProfilePlugins, field: SchedulerConfigField
) -> Iterator[Finding]:
    for index, each in enumerate(written.plugin_config):
        if not plugins.knows(each.name) and (fix := suggestion(each.name, PLUGINS_WITH_ARGUMENTS)):
            message = f"No plugin is called {each.name}, so its arguments do nothing."
            yield field.at("pluginConfig", index).finding("warning", "idle-rule", message, fix)
