"""`--nodes`, `--cni`, `--subnet` and `--set-group`, and the group of `ips --instance-type`."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from bayplan.documents import Document
from bayplan.documents.diagnostics import suggestion
from bayplan.inputs.eks.kubelet import check_max_pods
from bayplan.inputs.eks.labels import label_problem
from bayplan.inputs.eks.vpc_cni import PREFIXES, is_on, meant_by, parse_cidr
from bayplan.inputs.eks.zones import MOST_ZONES, more_zones
from bayplan.inputs.sources.reader import Flags, SourceContext
from bayplan.inputs.specs import (
    MOST_NODES,
    STANDARD_RESOURCES,
    CniSpec,
    InfrastructureSpec,
    KubeletSpec,
    NodeGroupSpec,
    SubnetSpec,
    is_node_resource,
    without_repeats,
)
from bayplan.model.errors import UsageError
from bayplan.model.frozen import FrozenDict
from bayplan.model.instance_types import find_instance_type, unknown_type_message
from bayplan.model.names import ZONE
from bayplan.model.network import Variable
from bayplan.model.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, MI, PODS, parse_units
from bayplan.model.wording import listed

_FORM = "Write COUNT:TYPE or COUNT:RESOURCES, as in 6:m5.large or 8:cpu=64,memory=128Gi."
# A size typed on the command line means room for pods, so four 4Gi pods fill memory=16Gi.
_NO_EVICTION = KubeletSpec(eviction_hard=FrozenDict({MEMORY: 0, EPHEMERAL_STORAGE: 0}))

_USUAL_ZONES = 3
_SET_GROUP = re.compile(r"(?P<name>[^=]+)=(?:(?P<count>[0-9]{1,18})(?::|$))?(?P<type>[a-z].*)?")


def read(documents: Sequence[Document], context: SourceContext) -> InfrastructureSpec:
    flags = context.flags
    return InfrastructureSpec(
        cni=CniSpec(FrozenDict(_read_cni_options(flags.cni))),
        subnets=_read_subnet_options(flags.subnets),
        node_groups=(*flags.groups, *map(_read_node_option, flags.nodes)),
        set_groups=tuple(map(_read_set_group, flags.set_group)),
    )


def _read_node_option(option: str) -> NodeGroupSpec:
    try:
        return _parse_nodes(option)
    except ValueError as error:
        raise UsageError(f"--nodes {option}: {error}\n{_FORM}") from error


def _read_set_group(option: str) -> NodeGroupSpec:
    match = _SET_GROUP.fullmatch(option.replace(" ", ""))
    if not match or not (match["count"] or match["type"]):
        raise UsageError(
            f"--set-group {option}: write NAME=COUNT, NAME=TYPE or NAME=COUNT:TYPE, "
            "as in apps=6:m7g.large."
        )
    count, type = int(match["count"]) if match["count"] else None, match["type"]
    if type and find_instance_type(type) is None:
        raise UsageError(f"--set-group {option}: {unknown_type_message(type)}")
    if count and count > MOST_NODES:
        raise UsageError(f"--set-group {option}: the limit is {MOST_NODES:,} nodes.")
    return NodeGroupSpec(match["name"], count=count, instance_types=(type,) if type else ())


def _parse_nodes(option: str) -> NodeGroupSpec:
    count_text, _, size = option.partition(":")
    parts = [part.strip() for part in size.split(",")]
    if not re.fullmatch(r"[0-9]{1,18}", count_text.strip()) or not parts[0]:
        raise ValueError("it needs a number of nodes, a colon and their size.")
    count = int(count_text)
    if not 1 <= count <= MOST_NODES:
        raise ValueError(f"the number of nodes must be from 1 to {MOST_NODES:,}.")
    spec = NodeGroupSpec("node", count=count, max_count=count, autoscaled=False)
    if "=" not in parts[0]:
        return _with_type(spec, parts[0], _read_resources(parts[1:]))
    capacity = _read_resources(parts)
    if missing := [name for name in (CPU, MEMORY) if name not in capacity]:
        raise ValueError(f"it gives no {' or '.join(missing)}.")
    return replace(spec, capacity=FrozenDict(capacity), kubelet=_NO_EVICTION)


def _with_type(spec: NodeGroupSpec, name: str, capacity: dict[str, int]) -> NodeGroupSpec:
    if find_instance_type(name) is None:
        raise ValueError(unknown_type_message(name))
    kubelet = KubeletSpec(max_pods=capacity.pop(PODS, None))
    return replace(
        spec,
        name=name.replace(".", "-"),
        instance_types=(name,),
        capacity=FrozenDict(capacity),
        kubelet=kubelet,
    )


def _read_resources(pairs: Iterable[str]) -> dict[str, int]:
    capacity: dict[str, int] = {}
    for pair in pairs:
        name, _, quantity = pair.partition("=")
        if not is_node_resource(name):
            hint = suggestion(name, STANDARD_RESOURCES) or (
                f"Use {', '.join(STANDARD_RESOURCES)} or a name such as nvidia.com/gpu."
            )
            raise ValueError(f"{name!r} is not a resource. {hint}")
        if name in capacity:
            raise ValueError(f"it gives {name} twice.")
        capacity[name] = _read_quantity(name, quantity)
    return capacity


def _read_quantity(name: str, quantity: str) -> int:
    try:
        units = parse_units(name, quantity)
    except ValueError:
        raise ValueError(f"{name} needs a quantity such as 4 or 16Gi, not {quantity!r}.") from None
    if units < 0 or (units == 0 and name in (CPU, MEMORY, PODS)):
        raise ValueError(f"{name} must be more than 0.")
    if name == MEMORY and units < MI:
        raise ValueError(f"memory={quantity} is less than 1Mi. It needs a unit such as Gi.")
    return units


def _read_cni_options(options: Sequence[str]) -> dict[str, Variable]:
    variables = {}
    for option in options:
        name, equals, value = option.partition("=")
        if not equals or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
            raise UsageError(f"--cni {option}: write NAME=VALUE, as in WARM_IP_TARGET=2.")
        if meant := meant_by(name):
            raise UsageError(f"--cni {option}: aws-node has no {name}. Did you mean {meant}?")
        variables[name] = Variable(value)
    return variables


def _read_subnet_options(options: Sequence[str]) -> tuple[SubnetSpec, ...]:
    return without_repeats(map(_read_subnet_option, options))


def _read_subnet_option(option: str) -> SubnetSpec:
    cidr, at, zone = option.strip().partition("@")
    try:
        block = parse_cidr(cidr)
    except ValueError as error:
        raise UsageError(f"--subnet {option}: {cidr!r} {error}.") from None
    if at and (not zone or label_problem(ZONE, zone)):
        raise UsageError(f"--subnet {option}: write a zone after the @, such as us-west-2a.")
    return SubnetSpec(block=block, zone=zone or None)


def calculator_group(
    instance_type: str,
    count: int,
    zones: int | Sequence[str] | None,
    max_pods: int | None,
    flags: Flags,
) -> NodeGroupSpec:
    instance = find_instance_type(instance_type)
    if instance is None:
        raise UsageError(f"--instance-type: {unknown_type_message(instance_type)}")
    if not 1 <= count <= MOST_NODES:
        raise UsageError(f"The number of nodes must be from 1 to {MOST_NODES:,}, not {count:,}.")
    if max_pods is not None:
        check_max_pods(max_pods)
    environment = {name: each.value for name, each in _read_cni_options(flags.cni).items()}
    return NodeGroupSpec(
        instance_type.replace(".", "-"),
        count=count,
        max_count=count,
        autoscaled=False,
        instance_types=(instance_type,),
        # The image's own figure would leave nearly all of a prefix unused.
        eks_sets_max_pods=instance.nitro and is_on(environment, PREFIXES),
        kubelet=KubeletSpec(max_pods),
        zones=_zones(zones, [each.zone for each in _read_subnet_options(flags.subnets)], count),
    )


def _zones(
    asked: int | Sequence[str] | None, of_subnets: Sequence[str | None], count: int
) -> tuple[str, ...]:
    named = tuple(dict.fromkeys(filter(None, of_subnets)))
    if isinstance(asked, int):
        if not 1 <= asked <= MOST_ZONES:
            raise UsageError(f"The number of zones must be from 1 to {MOST_ZONES}, not {asked}.")
        zones = more_zones(named[:asked], asked)
    elif asked or isinstance(asked, str):
        zones = tuple(
            dict.fromkeys(map(_checked_zone, [asked] if isinstance(asked, str) else asked))
        )
    else:
        wanted = len(named) + of_subnets.count(None) or min(count, _USUAL_ZONES)
        zones = more_zones(named, wanted)
    if foreign := [zone for zone in named if zone not in zones]:
        raise UsageError(f"--subnet names {listed(foreign)}, but the zones are {listed(zones)}.")
    return zones


def _checked_zone(zone: str) -> str:
    if not zone or label_problem(ZONE, zone):
        raise UsageError(f"{zone!r} is not the name of a zone, such as us-west-2a.")
    return zone
