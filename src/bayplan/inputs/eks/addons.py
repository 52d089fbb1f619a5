"""The pods that a fresh EKS cluster runs in kube-system, and what add-ons' values change."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks.labels import EKS_COMPUTE_TYPE, read_labels
from bayplan.inputs.eks.vpc_cni import IPV6_FAMILY, read_variables
from bayplan.inputs.fields import Field
from bayplan.inputs.specs import CniSpec
from bayplan.model.frozen import FrozenDict
from bayplan.model.instance_types import node_instance_types
from bayplan.model.names import ARCH, HOSTNAME, INSTANCE_TYPE, OS, ZONE
from bayplan.model.network import Variable
from bayplan.model.pods import (
    Container,
    Pod,
    PodAffinity,
    PodAffinityTerm,
    PodTemplate,
    SpreadConstraint,
    Toleration,
)
from bayplan.model.quantity import Millis, parse_millis
from bayplan.model.selectors import LabelSelector, NodeAffinity, NodeSelectorTerm, Requirement
from bayplan.model.source import Source
from bayplan.model.taints import NO_SCHEDULE
from bayplan.model.workloads import (
    IntOrPercent,
    PodDisruptionBudget,
    Service,
    UpdateStrategy,
    Workload,
)

DEFAULT_ADDONS = ("vpc-cni", "kube-proxy", "coredns")
_NAMESPACE = "kube-system"
_LINUX = (Requirement(OS, "In", ("linux",)), Requirement(ARCH, "In", ("amd64", "arm64")))
_ON_EC2 = Requirement(EKS_COMPUTE_TYPE, "NotIn", ("fargate", "hybrid", "auto"))
_CRITICAL_ONLY = Toleration("CriticalAddonsOnly", "Exists")
_SERVICE_NAMES = {"coredns": "kube-dns", "metrics-server": "metrics-server"}


def _amounts(**quantities: str) -> Millis:
    return FrozenDict({name: parse_millis(text) for name, text in quantities.items()})


def _on(*requirements: Requirement) -> NodeAffinity:
    return NodeAffinity(required=(NodeSelectorTerm(requirements),))


def _addon(kind: str, name: str, template: PodTemplate, strategy: UpdateStrategy) -> Workload:
    return Workload(
        kind,
        _NAMESPACE,
        name,
        template,
        replicas=1 if kind == "DaemonSet" else 2,
        selector=LabelSelector.of(template.labels),
        revision="addon",
        strategy=strategy,
        assumed=True,
    )


def _node_agent(name: str, *containers: Container) -> Workload:
    template = PodTemplate(
        _NAMESPACE,
        FrozenDict({"k8s-app": name}),
        containers,
        node_affinity=_on(*_LINUX, _ON_EC2),
        tolerations=(Toleration(operator="Exists"),),
        priority_class="system-node-critical",
        host_network=True,
    )
    strategy = UpdateStrategy("RollingUpdate", max_unavailable=IntOrPercent(10, percent=True))
    return _addon("DaemonSet", name, template, strategy)


def _pair(labels: dict[str, str], container: Container, *tolerations: Toleration) -> Workload:
    selector = LabelSelector.of(labels)
    template = PodTemplate(
        _NAMESPACE,
        FrozenDict(labels),
        (container,),
        node_affinity=_on(*_LINUX),
        pod_anti_affinity=PodAffinity(preferred=(PodAffinityTerm(HOSTNAME, selector, weight=100),)),
        spread=(SpreadConstraint(ZONE, 1, hard=False, selector=selector),),
        tolerations=(_CRITICAL_ONLY, *tolerations),
        priority_class="system-cluster-critical",
    )
    strategy = UpdateStrategy("RollingUpdate", IntOrPercent(25, percent=True), IntOrPercent(1))
    return _addon("Deployment", container.name, template, strategy)


def _aws_node() -> Workload:
    names = ("aws-node", "aws-eks-nodeagent")
    return _node_agent(names[0], *(Container(n, requests=_amounts(cpu="25m")) for n in names))


def _kube_proxy() -> Workload:
    return _node_agent("kube-proxy", Container("kube-proxy", requests=_amounts(cpu="100m")))


def _coredns() -> Workload:
    requests, limits = _amounts(cpu="100m", memory="70Mi"), _amounts(memory="170Mi")
    return _pair(
        {"k8s-app": "kube-dns"},
        Container("coredns", requests=requests, limits=limits),
        Toleration("node-role.kubernetes.io/control-plane", effect=NO_SCHEDULE),
    )


def _metrics_server() -> Workload:
    container = Container("metrics-server", requests=_amounts(cpu="100m", memory="200Mi"))
    return _pair({"app.kubernetes.io/name": "metrics-server"}, container)


_KNOWN_ADDONS: Mapping[str, Callable[[], Workload]] = {
    "vpc-cni": _aws_node,
    "kube-proxy": _kube_proxy,
    "coredns": _coredns,
    "metrics-server": _metrics_server,
}
"""By EKS's name for the add-on."""


class ClusterAddons:
    """Those that eksctl or Terraform installs, and the settings that they give the VPC CNI."""

    def __init__(self, defaults: Iterable[str], diagnostics: Diagnostics) -> None:
        self.workloads = {name: _KNOWN_ADDONS[name]() for name in defaults}
        self.cni = CniSpec()
        self._diagnostics = diagnostics

    def add(self, name: str, read_values: Callable[[], Field]) -> None:
        """Raises FieldError for its values, and then keeps the add-on with its defaults."""
        if name not in _KNOWN_ADDONS:
            sentence = "Add-on pods that the input does not show are left out: {}."
            self._diagnostics.assume(sentence, name)
            return
        self.workloads[name] = _KNOWN_ADDONS[name]()
        values = read_values()
        if name == "vpc-cni":
            self.cni = _read_cni_values(values)
        self.workloads[name] = _with_values(self.workloads[name], values)

    def use_ipv6(self, source: Source) -> None:
        implied = {name: Variable(value, source) for name, value in IPV6_FAMILY.items()}
        self.cni = replace(self.cni, variables=FrozenDict(implied | self.cni.variables))


def node_agents() -> list[Workload]:
    return [_aws_node(), _kube_proxy()]


def efa_device_plugin() -> Workload:
    """As eksctl installs it, which does not make it tolerate a group's own taints."""
    name = "aws-efa-k8s-device-plugin"
    agent = _node_agent(name, Container(name, requests=_amounts(cpu="10m", memory="20Mi")))
    types = tuple(each.name for each in node_instance_types() if each.efa_interfaces)
    template = replace(
        agent.template,
        node_affinity=_on(Requirement(INSTANCE_TYPE, "In", types), _ON_EC2),
        tolerations=(_CRITICAL_ONLY, Toleration("aws.amazon.com/efa", "Exists")),
    )
    return replace(agent, template=template)


def not_yet_shown(
    addons: Iterable[Workload], workloads: Iterable[Workload], pods: Sequence[Pod]
) -> list[Workload]:
    """A chart may put an add-on in another namespace, so the name or the labels suffice."""
    names = set()
    shown = {id(pod.template.labels): pod.template.labels for pod in pods}
    for workload in workloads:
        names.add((workload.kind, workload.name))
        shown[id(workload.template.labels)] = workload.template.labels
    return [
        addon
        for addon in addons
        if (addon.kind, addon.name) not in names
        and not any(addon.template.labels.items() <= labels.items() for labels in shown.values())
    ]


def services_of(addons: Iterable[Workload]) -> tuple[Service, ...]:
    return tuple(
        Service(_NAMESPACE, _SERVICE_NAMES[addon.name], addon.template.labels)
        for addon in addons
        if addon.name in _SERVICE_NAMES
    )


def budgets_of(addons: Iterable[Workload]) -> tuple[PodDisruptionBudget, ...]:
    return tuple(
        PodDisruptionBudget(_NAMESPACE, addon.name, addon.selector, max_unavailable=IntOrPercent(1))
        for addon in addons
        if addon.name == "coredns"
    )


def _with_values(addon: Workload, values: Field) -> Workload:
    """`values` is the add-on's parsed `configurationValues`."""
    template = addon.template
    first, *others = template.containers
    requests = values["resources"]["requests"]
    millis = {name: parse_millis(requests[name].scalar()) for name in requests.quantities()}
    if millis:
        first = replace(first, requests=FrozenDict(first.requests | millis), limits=FrozenDict())
    template = replace(
        template,
        containers=(first, *others),
        node_selector=FrozenDict(read_labels(values["nodeSelector"])),
        tolerations=tuple(map(_toleration, values["tolerations"].items())) or template.tolerations,
    )
    # The coredns add-on and the metrics-server add-on name this differently.
    replicas = (values["replicaCount"] or values["replicas"]).count()
    return replace(
        addon, template=template, replicas=addon.replicas if replicas is None else replicas
    )


def _toleration(field: Field) -> Toleration:
    operator = field["operator"].text("Equal")
    return Toleration(
        field["key"].text(), operator, field["value"].scalar(), field["effect"].text()
    )


def _read_cni_values(values: Field) -> CniSpec:
    """From the vpc-cni add-on's parsed `configurationValues`."""
    variables = read_variables(values["env"])
    subnets = {name: each["id"] for name, each in values["eniConfig"]["subnets"].entries().items()}
    for subnet in subnets.values():
        subnet.script()
    creates = values["eniConfig"]["create"].value is True
    return CniSpec(
        variables, values.source if values else None, FrozenDict(subnets if creates else {})
    )
