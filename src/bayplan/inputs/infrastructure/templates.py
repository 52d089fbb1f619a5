"""From a group's description to what one of its nodes looks like in each of its zones."""

from collections.abc import Iterable, Sequence
from functools import cache

from msgspec.structs import replace

from bayplan.inputs.eks import amis
from bayplan.inputs.eks.kubelet import UPSTREAM_DEFAULTS, capacity_and_allocatable
from bayplan.inputs.eks.labels import (
    EKS_GROUP,
    UNKNOWN_VALUE,
    cloud_labels,
    system_labels,
    type_labels,
)
from bayplan.inputs.infrastructure.context import NodeContext, WorkloadNeeds
from bayplan.inputs.infrastructure.dumped_nodes import ZONAL_KEYS
from bayplan.inputs.specs import KubeletSpec, NodeGroupSpec
from bayplan.model.errors import InputError
from bayplan.model.frozen import FrozenDict
from bayplan.model.instance_types import InstanceType, find_instance_type, unknown_type_message
from bayplan.model.names import ARCH, INSTANCE_TYPE, OS, WINDOWS_BUILD, ZONE
from bayplan.model.nodes import Node
from bayplan.model.quantity import CPU, EPHEMERAL_STORAGE, GI, MEMORY, PODS, Units
from bayplan.model.selectors import Labels

_DEFAULT_DISK_GIB = 100

_ESTIMATED_MEMORY = (
    "The memory of {} is estimated, a little low, at 92.5% of nominal. A node dump gives it."
)
DEVICE_PLUGIN = "A device plugin advertises {} on the instance types that have the hardware."


def group_templates(
    spec: NodeGroupSpec, members: Sequence[Node], context: NodeContext
) -> list[Node]:
    """Empty where nothing says what the nodes are. A finding then says how to supply it."""
    spec = _with_dumped_type(spec, members)
    if spec.instance_types:
        template = _ec2_template(spec, members, context)
    elif CPU in spec.capacity and MEMORY in spec.capacity:
        template = _plain_template(spec, context)
    elif members:
        if _sets_size_or_zones(spec):
            sentence = "New nodes of {} are like the dumped ones, as the Config gives no full size."
            context.diagnostics.assume(sentence, spec.name)
        return [_amended(copy, spec) for copy in copies_of(members, spec.name, context.needs)]
    else:
        _report_missing_size(spec, context)
        return []
    template = replace(
        template, taints=spec.taints or (), group=spec.name, planned=True, source=spec.source
    )
    zones = (spec.labels[ZONE],) if ZONE in spec.labels else spec.zones
    return [
        replace(template, labels=FrozenDict(template.labels | zonal | spec.labels))
        for zone in zones or context.zones.default()[: 1 if spec.single_zone else None]
        for zonal in [context.zones.labels(zone, ec2=bool(spec.instance_types))]
    ]


def running_templates(
    spec: NodeGroupSpec, members: Sequence[Node], templates: Sequence[Node], context: NodeContext
) -> list[tuple[str, Sequence[Node]]]:
    """The id of each running instance, and the templates of its own type and zone."""

    @cache
    def like(type: str | None, zone: str | None) -> Sequence[Node]:
        in_zone = [each for each in templates if zone in (None, each.zone)]
        same = [each for each in in_zone if type in (None, each.labels.get(INSTANCE_TYPE))]
        if same or not (spec.instance_types or members):
            return same or in_zone or templates
        types = (type,) if type and find_instance_type(type) else spec.instance_types
        labels = spec.labels if spec.instance_types else _shared_labels(templates)
        own = replace(spec, instance_types=types, labels=labels, zones=(zone,) if zone else ())
        return group_templates(replace(own, taints=templates[0].taints), members, context)

    return [(each.id, like(each.type, each.zone)) for each in spec.running if templates]


def _shared_labels(templates: Sequence[Node]) -> Labels:
    """Those of a dumped group that depend on neither a node's type nor its zone."""
    own = {*system_labels("", ""), *type_labels(""), *ZONAL_KEYS, amis.GPU_PRESENT}
    return FrozenDict({key: value for key, value in templates[0].labels.items() if key not in own})


def _sets_size_or_zones(spec: NodeGroupSpec) -> bool:
    return bool(spec.capacity or spec.zones) or spec.kubelet != KubeletSpec()


def _with_dumped_type(spec: NodeGroupSpec, members: Sequence[Node]) -> NodeGroupSpec:
    """Copies of the members will not do for a group that changes their size or zones."""
    sized = spec.instance_types or (CPU in spec.capacity and MEMORY in spec.capacity)
    if sized or not _sets_size_or_zones(spec):
        return spec
    types = dict.fromkeys(member.labels.get(INSTANCE_TYPE, "") for member in members)
    return replace(spec, instance_types=tuple(filter(find_instance_type, types)))


def _amended(copy: Node, spec: NodeGroupSpec) -> Node:
    taints = tuple(dict.fromkeys(copy.taints + (spec.taints or ())))
    labels = FrozenDict(copy.labels | spec.labels)
    return replace(copy, labels=labels, taints=taints, source=spec.source)


def _report_missing_size(spec: NodeGroupSpec, context: NodeContext) -> None:
    if spec.launch_template is None:
        raise InputError(
            f"Node group {spec.name} has no size, and no eksctl group or dumped node has its name.",
            spec.source,
            "Give it an instanceType, or a capacity with cpu and memory.",
        )
    context.diagnostics.not_modelled(
        spec.id,
        spec.source,
        f"Its instance type is inside launch template {spec.launch_template}, which the input "
        "does not show, so its nodes are missing from the plan.",
        "Add the output of `kubectl get nodes -o json`, or a bayplan Config with "
        f"`nodeGroups: [{{name: {spec.name}, instanceType: TYPE}}]`.",
    )


def _plain_template(spec: NodeGroupSpec, context: NodeContext) -> Node:
    if EPHEMERAL_STORAGE not in spec.capacity and EPHEMERAL_STORAGE in context.needs.resources:
        sentence = f"Nodes given no ephemeral-storage have a {_DEFAULT_DISK_GIB}Gi disk."
        context.diagnostics.assume(sentence)
    if MEMORY not in spec.kubelet.eviction_hard:
        context.diagnostics.assume(
            "kubelet on {} keeps its default 100Mi free for eviction.", spec.name
        )
    machine = {EPHEMERAL_STORAGE: _DEFAULT_DISK_GIB * GI, **spec.capacity}
    sizes = capacity_and_allocatable(machine, UPSTREAM_DEFAULTS.overlaid(spec.kubelet))
    labels = system_labels(spec.labels.get(OS, "linux"), spec.labels.get(ARCH, "amd64"))
    return Node(spec.name, FrozenDict(labels), *sizes)


def _ec2_template(spec: NodeGroupSpec, members: Sequence[Node], context: NodeContext) -> Node:
    name = _planned_type(spec, context)
    instance = find_instance_type(name)
    dumped = _first_of_type(members, name)
    if dumped is None and instance is None:
        dumped = _first_of_type(context.dumped.nodes, name)
    labelled = dumped.labels if dumped else spec.labels
    architecture = instance.architecture if instance else labelled.get(ARCH, "amd64")
    os = "windows" if amis.family_of(spec) == amis.WINDOWS else "linux"
    own = system_labels(os, architecture) | type_labels(name)
    if instance:
        own |= amis.image_labels(instance, amis.family_of(spec), context.version)
    labels = FrozenDict(own | _cloud_labels(spec, members, context))
    if dumped and not spec.capacity and spec.kubelet == KubeletSpec():
        return Node(
            spec.name,
            labels,
            dumped.capacity,
            dumped.allocatable,
            attach_limits=dumped.attach_limits,
        )
    return Node(spec.name, labels, *_ec2_sizes(spec, name, dumped, context))


def _cloud_labels(
    spec: NodeGroupSpec, members: Sequence[Node], context: NodeContext
) -> dict[str, str]:
    """Those that a rule uses. A dumped member shows which the group has, and their values."""
    managed = EKS_GROUP in spec.labels or spec.eks_sets_max_pods is not False
    labels = cloud_labels(spec.name, managed=managed)
    if amis.family_of(spec) == amis.WINDOWS:
        labels[WINDOWS_BUILD] = spec.node_class.windows_build
    if members:
        labels = {key: members[0].labels[key] for key in labels if key in members[0].labels}
    used = {key: value for key, value in labels.items() if context.needs.uses(key)}
    unknown = (key for key in used if (used | spec.labels)[key] == UNKNOWN_VALUE)
    sentence = "Planned nodes have {} with a made-up value, which no selector matches."
    context.diagnostics.assume(sentence, *unknown)
    return used


def _planned_type(spec: NodeGroupSpec, context: NodeContext) -> str:
    if len(spec.instance_types) == 1:
        return spec.instance_types[0]
    smallest = min(_choices(spec), key=lambda t: (t.memory_mib, t.vcpus, t.gpus, t.eni_max_pods))
    context.diagnostics.assume(
        "A group of several instance types is planned with its smallest: {}.",
        f"{smallest.name} for {spec.name}",
    )
    return smallest.name


def _choices(spec: NodeGroupSpec) -> list[InstanceType]:
    choices = []
    for name in spec.instance_types:
        if (instance := find_instance_type(name)) is None:
            raise _unknown_type(spec, name)
        choices.append(instance)
    return choices


def _unknown_type(spec: NodeGroupSpec, name: str) -> InputError:
    return InputError(
        unknown_type_message(name),
        spec.type_source,
        "For a type that is newer than the catalog, add a dump of its nodes, or give the group "
        f"{spec.name} an instanceType, a capacity and maxPods in a bayplan Config.",
    )


def _ec2_sizes(
    spec: NodeGroupSpec, name: str, dumped: Node | None, context: NodeContext
) -> tuple[Units, Units]:
    instance = find_instance_type(name)
    volume = amis.volume_of(spec)
    machine = {EPHEMERAL_STORAGE: amis.disk_bytes(volume, amis.family_of(spec))}
    if instance:
        machine = observed_machine(instance, amis.family_of(spec), volume, context)
    if spec.efa and instance and (efas := min(each.efa_interfaces for each in _choices(spec))):
        machine[amis.EFA] = efas
    if dumped:
        machine |= {key: units for key, units in dumped.capacity.items() if key != PODS}
    machine |= spec.capacity
    if CPU not in machine or MEMORY not in machine:
        raise _unknown_type(spec, name)
    if instance and MEMORY not in spec.capacity and name not in context.dumped.memory_by_type:
        context.diagnostics.assume(_ESTIMATED_MEMORY, name)
    devices = {*amis.devices(instance), *(machine.keys() & {amis.EFA})} if instance else set()
    context.diagnostics.assume(DEVICE_PLUGIN, *sorted(devices & context.needs.resources))
    return capacity_and_allocatable(machine, _kubelet(spec, instance, machine[CPU], context))


def observed_machine(
    instance: InstanceType, family: str, volume_bytes: int, context: NodeContext
) -> dict[str, int]:
    """The catalog's figures, with the memory of a dumped node of the type where there is one."""
    machine = amis.machine(instance, family, volume_bytes)
    machine[MEMORY] = context.dumped.memory_by_type.get(instance.name, machine[MEMORY])
    return machine


def _kubelet(
    spec: NodeGroupSpec, instance: InstanceType | None, cpu_millis: int, context: NodeContext
) -> KubeletSpec:
    image_pods = amis.image_max_pods(instance, amis.family_of(spec))
    given = spec.kubelet
    if amis.family_of(spec) == amis.WINDOWS:
        context.diagnostics.assume(
            "Windows nodes reserve what Linux nodes do, and hold a pod for each secondary "
            "address of one network interface."
        )
    elif instance is None:
        # The reservation follows the ENI limits, for which max pods is the only clue left.
        image_pods = given.max_pods or image_pods
    elif spec.max_pods_expression:
        image_pods = _expression_pods(spec, instance, context)
    elif spec.eks_sets_max_pods is not False and not given.max_pods:
        given = replace(given, max_pods=_managed_pods(spec, image_pods, context))
    return amis.eks_kubelet(amis.family_of(spec), cpu_millis, image_pods, given)


def _expression_pods(spec: NodeGroupSpec, instance: InstanceType, context: NodeContext) -> int:
    pods = amis.evaluate_max_pods(spec.max_pods_expression, instance)
    if pods is None:
        sentence = "The maxPodsExpression of {} could not be worked out, so the ENI limit applies."
        context.diagnostics.assume(sentence, spec.name)
    return pods or instance.eni_max_pods


def _managed_pods(spec: NodeGroupSpec, image_pods: int, context: NodeContext) -> int:
    pods = amis.managed_max_pods(_choices(spec), prefixes=context.prefix_delegation)
    if pods != image_pods:
        sentence = "EKS sets max pods as it does for a managed group: {}."
        context.diagnostics.assume(sentence, f"{pods} on {spec.name}")
    return pods


def copies_of(members: Sequence[Node], group: str, needs: WorkloadNeeds) -> list[Node]:
    """A template of each kind of node in each zone where the group has one, smallest first."""
    distinct: dict[object, Node] = {}
    for member in sorted(members, key=lambda node: (node.allocatable.get(MEMORY, 0), node.name)):
        template = _without_zone(member.as_template(group))
        size = template.labels.get(INSTANCE_TYPE) or template.allocatable
        distinct.setdefault((size, template.taints, needs.signature(template.labels)), template)
    zones = {member.zone or "": member for member in members}
    return [
        _in_zone_of(template, zones[zone])
        for template in distinct.values()
        for zone in sorted(zones)
    ]


def _without_zone(template: Node) -> Node:
    labels = {key: value for key, value in template.labels.items() if key not in ZONAL_KEYS}
    return replace(template, labels=FrozenDict(labels))


def _in_zone_of(template: Node, neighbour: Node) -> Node:
    zonal = {key: neighbour.labels[key] for key in ZONAL_KEYS if key in neighbour.labels}
    return replace(template, labels=FrozenDict(template.labels | zonal))


def _first_of_type(nodes: Iterable[Node], instance_type: str) -> Node | None:
    return next((node for node in nodes if node.labels.get(INSTANCE_TYPE) == instance_type), None)
