"""A NodePool with its node class, as one node group."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import amis, auto_mode
from bayplan.inputs.eks.autoscalers import report_skipped_pool
from bayplan.inputs.eks.kubelet import read_kubelet
from bayplan.inputs.eks.labels import (
    AUTO_MODE,
    EKS_COMPUTE_TYPE,
    KARPENTER_AWS,
    PROVISIONER,
    read_labels,
    read_taint,
)
from bayplan.inputs.fields import Field, FieldError
from bayplan.inputs.sources.karpenter.disruption import condition, read_disruption
from bayplan.inputs.specs import KubeletSpec, NodeClassSpec, NodeGroupSpec
from bayplan.model.frozen import FrozenDict
from bayplan.model.karpenter import DisruptionPolicy, is_restricted_label
from bayplan.model.names import ARCH, CAPACITY_TYPE, INSTANCE_TYPE, NODE_POOL, OS
from bayplan.model.prices import ON_DEMAND, SPOT
from bayplan.model.quantity import MEMORY
from bayplan.model.selectors import Requirement

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte")
_SHORT_FAMILIES = {"al2023": amis.AL2023, "al2": amis.AL2}


def read_pool(
    name: str, root: Field, classes: Mapping[tuple[str, str], Field], diagnostics: Diagnostics
) -> NodeGroupSpec:
    top = root["spec"]
    is_provisioner = root.document.kind == "Provisioner"
    spec = top if is_provisioner else top["template"]["spec"]
    reference = spec["providerRef" if is_provisioner else "nodeClassRef"]
    provider = (reference["group"] or reference["apiVersion"]).text(KARPENTER_AWS).partition("/")[0]
    class_name = reference["name"].text()
    node_class = classes.get((provider, class_name))
    labels = read_labels(top["labels"] if is_provisioner else top["template"]["metadata"]["labels"])
    labels[PROVISIONER if is_provisioner else NODE_POOL] = name
    requirements = tuple(
        _read_requirement(each, is_provisioner) for each in spec["requirements"].items()
    )
    limits = dict((top["limits"]["resources"] if is_provisioner else top["limits"]).quantities())
    is_auto = provider == AUTO_MODE
    pool = NodeGroupSpec(
        name,
        root.source,
        pool_kind=root.document.kind,
        provider=provider,
        requirements=_with_provisioner_defaults(requirements, labels)
        if is_provisioner
        else requirements,
        labels=FrozenDict(labels | ({EKS_COMPUTE_TYPE: "auto"} if is_auto else {})),
        # Karpenter expects `startupTaints` to be gone before pods arrive, so they are left out.
        taints=tuple(map(read_taint, spec["taints"].items())),
        max_count=limits.pop("nodes", None),
        limits=FrozenDict(limits),
        min_values=_min_values(spec["requirements"]),
        static=top["replicas"].count() is not None,
        weight=top["weight"].count() or 0,
        disruption=read_disruption(
            top, spec, auto_mode.DISRUPTION if is_auto else DisruptionPolicy()
        ),
    )
    settings = node_class["spec"] if node_class else spec["provider"]
    kubelet = spec["kubeletConfiguration"] or spec["kubelet"] or settings["kubelet"]
    pool = replace(_with_node_class(pool, settings), kubelet=_kubelet(pool, kubelet, diagnostics))
    if node_class and (found := node_class["status"]["subnets"].items()):
        subnets = FrozenDict(
            {each["id"].required_text(): each["zone"].text() or None for each in found}
        )
        pool = replace(pool, node_class=replace(pool.node_class, subnets=subnets, subnet_terms=()))
    _report_unmodelled(pool, top, settings, diagnostics)
    return replace(pool, skipped_because=_why_skipped(pool, root, node_class, diagnostics))


def _why_skipped(
    pool: NodeGroupSpec, root: Field, node_class: Field | None, diagnostics: Diagnostics
) -> str:
    if pool.static:
        return "it is static, and does not grow for Pending pods. Use a NodePool without replicas."
    if deleted := root["metadata"]["deletionTimestamp"]:
        why = "it is being deleted. Create it again, or use another NodePool."
        report_skipped_pool(pool.id, deleted.source, why, diagnostics)
        return why
    for owner, whose in ((root, "its"), (node_class, "its node class's")):
        ready = condition(owner, "Ready") if owner else None
        if ready and ready["status"].scalar().lower() != "true":
            detail = (ready["message"] or ready["reason"]).script().replace(". ", "; ").rstrip(".")
            why = (
                f"{whose} status.conditions say that it is not Ready"
                f"{f' ({detail})' if detail else ''}. See the conditions of its node class."
            )
            report_skipped_pool(pool.id, ready.source, why, diagnostics)
            return why
    return ""


def _report_unmodelled(
    pool: NodeGroupSpec, top: Field, node_class: Field, diagnostics: Diagnostics
) -> None:
    if pool.static:
        diagnostics.not_modelled(
            pool.id,
            top["replicas"].source,
            "Static NodePools are not modelled, so the plan has only those of its nodes that the "
            "input shows.",
            "Add a dump of its nodes, or describe them as a node group in a Config.",
        )
    if (terms := node_class["capacityReservationSelectorTerms"]).items():
        diagnostics.not_modelled(
            pool.id,
            terms.source,
            "Capacity reservations are not modelled, so Karpenter may launch other nodes than the "
            "plan's.",
            "Give the reserved types a price of 0 as `offerings` in a Config, and leave it out.",
        )


def _kubelet(pool: NodeGroupSpec, field: Field, diagnostics: Diagnostics) -> KubeletSpec:
    """Behind a feature gate, these settings can be CEL expressions."""
    try:
        return read_kubelet(field)
    except FieldError:
        values = [field["maxPods"], *field["kubeReserved"].entries().values()]
        values += field["systemReserved"].entries().values()
        expression = next((each for each in values if set(each.scalar()) & set("(*?")), None)
        if expression is None:
            raise
    diagnostics.not_modelled(
        pool.id,
        expression.source,
        f"{expression} is an expression, which is not modelled, so kubelet's defaults are used.",
        "Write the number that it gives for the types that matter.",
    )
    return KubeletSpec()


def _with_node_class(pool: NodeGroupSpec, spec: Field) -> NodeGroupSpec:
    terms = spec["subnetSelectorTerms"].items()
    tags = ({key: tag.script() for key, tag in t["tags"].entries().items()} for t in terms)
    images = [
        spec["amiFamily"].text(),
        *(t["alias"].script() for t in spec["amiSelectorTerms"].items()),
    ]
    node_class = NodeClassSpec(
        instance_store=spec["instanceStorePolicy"].choice(("", "RAID0")) == "RAID0",
        windows_build=amis.windows_build(" ".join(images)) or NodeClassSpec().windows_build,
        subnet_terms=tuple(FrozenDict(each) for each in tags if each),
        subnets=FrozenDict({term["id"].script(): None for term in terms if term["id"].script()}),
    )
    if pool.provider == AUTO_MODE:
        size = spec["ephemeralStorage"]["size"]
        family = amis.BOTTLEROCKET
        volume = size.quantity(MEMORY) if size else auto_mode.VOLUME_BYTES
    else:
        family = _ami_family(images, pool.requirements)
        volume = _volume_bytes(spec, family)
    selector = spec["placementGroupSelector"]
    interfaces = [each["interfaceType"].script() for each in spec["networkInterfaces"].items()]
    return replace(
        pool,
        node_class=node_class,
        ami_family=family,
        # Karpenter attaches all that a type can have, unless the class lists its interfaces.
        efa=not interfaces,
        capacity=FrozenDict({amis.EFA: interfaces.count("efa-only")} if interfaces else {}),
        volume_bytes=volume,
        placement_group=(selector["name"] or selector["id"]).script() or None,
    )


def _read_requirement(field: Field, is_provisioner: bool) -> Requirement:
    key, operator = field["key"].required_text(), field["operator"].choice(_OPERATORS)
    values = tuple(item.scalar() for item in field["values"].items())
    if not is_provisioner and (key == NODE_POOL or is_restricted_label(key)):
        raise field["key"].error(f"cannot be {key}: Karpenter restricts that label.")
    if (key, operator) == (CAPACITY_TYPE, "In") and not set(values) & {ON_DEMAND, SPOT, "reserved"}:
        raise field["values"].error("must include on-demand, spot or reserved.")
    if operator == "In" and (field["minValues"].count(1) or 0) > len(values) > 0:
        raise field["minValues"].error(f"must not be above the {len(values)} values that it lists.")
    if operator == "In" and not values:
        raise field["values"].error("must list a value for the operator In.")
    if not operator.startswith(("Gt", "Lt")):
        return Requirement(key, operator, values)
    if len(values) != 1 or not values[0].isdecimal() or len(values[0]) > 18:
        raise field["values"].error(f"must be one whole number for the operator {operator}.")
    bound = int(values[0]) + {"Gte": -1, "Lte": 1}.get(operator, 0)
    return Requirement(key, operator[:2], (str(bound),))


def _min_values(requirements: Field) -> FrozenDict[str, int]:
    stated = ((rule["minValues"].count(), rule["key"].text()) for rule in requirements.items())
    return FrozenDict({key: least for least, key in sorted((n, key) for n, key in stated if n)})


def _with_provisioner_defaults(
    requirements: tuple[Requirement, ...], labels: dict[str, str]
) -> tuple[Requirement, ...]:
    """v1alpha5's webhook narrowed whatever was left open. Later versions allow everything."""
    stated = {rule.key for rule in requirements} | labels.keys()
    defaults = [
        Requirement(ARCH, "In", ("amd64",)),
        Requirement(CAPACITY_TYPE, "In", (ON_DEMAND,)),
    ]
    chooses_types = {
        INSTANCE_TYPE,
        *(f"{KARPENTER_AWS}/instance-{x}" for x in ("family", "category", "generation")),
    }
    if not stated & chooses_types:
        defaults.append(Requirement(f"{KARPENTER_AWS}/instance-category", "In", ("c", "m", "r")))
        defaults.append(Requirement(f"{KARPENTER_AWS}/instance-generation", "Gt", ("2",)))
    return (*requirements, *(rule for rule in defaults if rule.key not in stated))


def _ami_family(images: Sequence[str], requirements: Sequence[Requirement]) -> str:
    for written in images:
        name = written.partition("@")[0].lower()
        if family := _SHORT_FAMILIES.get(name) or amis.ami_family(name):
            return family
    linux = all(rule.allows("linux") for rule in requirements if rule.key == OS)
    return amis.AL2023 if linux else amis.WINDOWS


def _volume_bytes(node_class: Field, family: str) -> int:
    """The disk that kubelet uses: the one marked as root, or else the image's usual device."""
    device = amis.data_device(family)
    mappings = [m for m in node_class["blockDeviceMappings"].items() if m["ebs"]["volumeSize"]]
    roots = [mapping for mapping in mappings if mapping["rootVolume"].flag()]
    for mapping in roots or [each for each in mappings if each["deviceName"].text() == device]:
        return mapping["ebs"]["volumeSize"].quantity(MEMORY)
    return amis.default_volume(family)
