"""Sets the environment variables of aws-node, the VPC CNI, wherever the input defines them."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bayplan.documents import FieldPath
from bayplan.inputs.eks.vpc_cni import PREFIXES
from bayplan.model.cluster import Cluster
from bayplan.model.network import AWS_NODE, Network
from bayplan.questions.addresses.forecast import AddressForecast
from bayplan.questions.context import PlanContext
from bayplan.remedies.candidate import Candidate, FixTarget
from bayplan.remedies.edits.edit import REMOVE, Edit
from bayplan.remedies.edits.workspace import SourceObject, Workspace
from bayplan.remedies.nodes.definitions import (
    SourceMapping,
    bayplan_configs,
    edit_embedded,
    eksctl_configs,
    in_terraform,
    mappings_in,
    parse_embedded,
)

CniVariables = Mapping[str, str | None]
"""None removes a variable."""

_CONTAINERS = ("spec", "template", "spec", "containers")
_ADDON, _VALUES = "vpc-cni", "configurationValues"

PREFIX_COST = (
    "Nodes take addresses 16 at a time, so subnets need whole /28 blocks free, and nodes that are "
    "running should be replaced."
)


def set_variables(target: FixTarget, variables: CniVariables, cost: str) -> Candidate:
    """Gives a kubectl command instead of edits if no file sets them, or `--cni` overrides it."""
    words = ", ".join(f"without {k}" if v is None else f"{k}={v}" for k, v in variables.items())
    title = f"aws-node: {words}"
    edits = tuple(_edits(target.workspace, target.cluster, variables))
    options: Sequence[str] = target.workspace.options.get("cni", ())
    kept = [each for each in options if each.partition("=")[0] not in variables]
    if edits and len(kept) == len(options):
        configs = {each.source for each in bayplan_configs(target.workspace)}
        steps = (_set_env_line(variables),) if all(e.object in configs for e in edits) else ()
        return Candidate(title, edits, cost, steps=steps)
    tried = (*kept, *(f"{name}={text}" for name, text in variables.items() if text is not None))
    steps = (_set_env_line(variables),)
    # EKS would overwrite `kubectl set env` with the add-on's values.
    if (network := target.cluster.network) and in_terraform(network.source):
        where = "under `env` in the vpc-cni add-on's configuration_values"
        steps = (f"In {network.source.within}, {where}: {words}.",)
    return Candidate(title, edits, cost, steps=steps, dry_run_options=(("cni", tried),))


def forecast_of(context: PlanContext) -> AddressForecast | None:
    """None unless the cluster uses the VPC CNI."""
    network = context.cluster.network
    return AddressForecast(context.simulator, network) if network else None


def with_prefixes(network: Network) -> CniVariables:
    idle = {"WARM_ENI_TARGET": None} if "WARM_ENI_TARGET" in network.variables else {}
    return {PREFIXES: "true", **idle}


def _edits(workspace: Workspace, cluster: Cluster, variables: CniVariables) -> list[Edit]:
    """One place gets all the variables. The others update those that they already set."""
    eksctl = _with_addons(workspace)
    addon = _addon(eksctl) if eksctl else None
    container = _container(workspace, cluster)
    in_configs = [SourceMapping(each, (), each.data) for each in bayplan_configs(workspace)]
    setting_some = [each for each in in_configs if each.data.get("cni")]
    with_values = addon if addon and addon.data.get(_VALUES) else None
    # EKS overwrites the DaemonSet from the add-on's values, and a Config reaches no cluster.
    by_precedence = (with_values, container, *setting_some[::-1], addon, eksctl, *in_configs[::-1])
    primary = next(filter(None, by_precedence), None)
    edits: list[Edit] = []
    if container:
        edits += _in_container(container, variables, is_primary=primary is container)
    if addon:
        edits += _in_addon(addon, variables, is_primary=primary is addon)
    elif eksctl and primary is eksctl:
        edits += _in_new_addon(eksctl, variables)
    for config in in_configs:
        wanted = _changes_for(variables, config.data.get("cni") or {}, primary is config)
        edits += (config.edit(("cni", name), value) for name, value in wanted.items())
    return edits


def _set_env_line(variables: CniVariables) -> str:
    words = (
        f"{name}-" if value is None else f"{name}={value}" for name, value in variables.items()
    )
    return f"kubectl set env daemonset aws-node -n kube-system -c aws-node {shlex.join(words)}"


def _changes_for(
    variables: CniVariables, present: Mapping[str, Any], is_primary: bool
) -> dict[str, Any]:
    return {
        name: REMOVE if value is None else value
        for name, value in variables.items()
        if name in present or (is_primary and value is not None)
    }


def _with_addons(workspace: Workspace) -> SourceMapping | None:
    """The ClusterConfig whose `addons` are in effect, or would be if it had any."""
    found = eksctl_configs(workspace)
    chosen = [each for each in found if each.data.get("addons") is not None][-1:] or found[:1]
    return SourceMapping(chosen[0], (), chosen[0].data) if chosen else None


def _addon(eksctl: SourceMapping) -> SourceMapping | None:
    addons = mappings_in(eksctl.object, "addons")
    return next((each for each in addons if str(each.data.get("name")).lower() == _ADDON), None)


def _in_addon(addon: SourceMapping, variables: CniVariables, *, is_primary: bool) -> Iterator[Edit]:
    text = addon.data.get(_VALUES) or ""
    values = parse_embedded(text)
    if wanted := _changes_for(variables, values.get("env") or {}, is_primary):
        fields: dict[FieldPath, Any] = {("env", name): value for name, value in wanted.items()}
        yield addon.edit((_VALUES,), edit_embedded(text, fields) if values else _values(wanted))


def _in_new_addon(eksctl: SourceMapping, variables: CniVariables) -> Iterator[Edit]:
    if wanted := _changes_for(variables, {}, True):
        index = len(eksctl.data.get("addons") or ())
        yield eksctl.edit(("addons", index), {"name": _ADDON, _VALUES: _values(wanted)})


def _values(variables: Mapping[str, str]) -> str:
    return "env:\n" + "".join(f"  {name}: {json.dumps(text)}\n" for name, text in variables.items())


def _container(workspace: Workspace, cluster: Cluster) -> SourceMapping | None:
    agent = next((each for each in cluster.workloads if each.id == AWS_NODE), None)
    data = workspace.data(agent.source, agent.id) if agent else None
    if agent is None or data is None:
        return None
    containers = data["spec"]["template"]["spec"]["containers"]
    index = next((i for i, each in enumerate(containers) if each.get("name") == "aws-node"), 0)
    return SourceMapping(
        SourceObject(agent.source, agent.id, data), (*_CONTAINERS, index), containers[index]
    )


def _in_container(
    container: SourceMapping, variables: CniVariables, *, is_primary: bool
) -> Iterator[Edit]:
    env = container.data.get("env") or []
    positions = {item.get("name"): index for index, item in enumerate(env)}
    wanted = _changes_for(variables, positions, is_primary)
    length = len(env)
    for name, value in wanted.items():
        if value is not REMOVE:
            yield container.edit(
                ("env", positions.get(name, length)), {"name": name, "value": value}
            )
            length += name not in positions
    for index in reversed(range(len(env))):
        if wanted.get(env[index].get("name")) is REMOVE:
            yield container.edit(("env", index), REMOVE)
