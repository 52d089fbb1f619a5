"""Workloads, the top-level owners of pods, and the objects that scale, guard and expose them."""

from msgspec.structs import replace

from bayplan.model.frozen import EMPTY, FrozenDict, Value
from bayplan.model.names import object_id
from bayplan.model.pods import PodTemplate
from bayplan.model.routing import NetworkLoadBalancer, Routing, ServicePort
from bayplan.model.selectors import Labels, LabelSelector
from bayplan.model.source import NOWHERE, Source
from bayplan.model.storage import ClaimTemplate

SCALABLE = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Rollout")
"""The kinds that have a scale subresource."""
SCALED_OBJECT = "ScaledObject"


class IntOrPercent(Value, frozen=True):
    value: int
    percent: bool = False

    def of(self, total: int, *, round_up: bool) -> int:
        if not self.percent:
            return self.value
        return -(-self.value * total // 100) if round_up else self.value * total // 100

    def __str__(self) -> str:
        return f"{self.value}%" if self.percent else str(self.value)


class UpdateStrategy(Value, frozen=True):
    """With the API server's defaults for the workload's kind filled in."""

    type: str
    """RollingUpdate, Recreate or OnDelete; for an Argo Rollout, Canary or BlueGreen."""
    max_surge: IntOrPercent = IntOrPercent(0)
    max_unavailable: IntOrPercent = IntOrPercent(0)
    partition: int = 0


class Workload(Value, frozen=True):
    kind: str
    """Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController, Job, CronJob,
    Rollout or Pod."""
    namespace: str
    name: str
    template: PodTemplate
    """As written, without the labels that its controller adds."""
    replicas: int = 1
    """Pods wanted at once: a Job's parallelism, one run of a CronJob. Unused for a DaemonSet."""
    selector: LabelSelector | None = None
    revision: str = ""
    """What new pods get as `pod-template-hash` or `controller-revision-hash`."""
    template_changed: bool = False
    """The input shows it running, and a later file gives it another template."""
    scaled: bool = False
    """The input shows it running, and a later file gives it another count."""
    strategy: UpdateStrategy | None = None
    min_ready_seconds: int = 0
    ordered: bool = False
    """A StatefulSet with `podManagementPolicy: OrderedReady`."""
    first_ordinal: int = 0
    claim_templates: tuple[ClaimTemplate, ...] = ()
    assumed: bool = False
    """A default add-on that the input does not show. It raises no findings of its own."""
    source: Source = NOWHERE
    rule_lines: FrozenDict[str, int] = EMPTY
    """The lines of its placement rules, by path below the pod's spec: `nodeSelector`,
    `affinity.nodeAffinity`, `topologySpreadConstraints[0]`,
    `affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0]` and so on."""
    uncounted_sidecars: tuple[str, ...] = ()
    """The injectors, such as Vault, that add a container whose size the input does not show."""
    applied_replicas: int | None = None
    """What its manifest sets, if an autoscaler then moves that count to `replicas`."""
    service_name: str | None = None
    """A StatefulSet's."""

    @property
    def id(self) -> str:
        return object_id(self.kind, self.namespace, self.name)

    def source_of(self, rule: str) -> Source:
        return replace(self.source, line=self.rule_lines.get(rule, self.source.line))


class UtilizationMetric(Value, frozen=True):
    """Use of a resource as a share of its request."""

    resource: str
    container: str = ""
    """Empty for the whole pod."""


class HorizontalPodAutoscaler(Value, frozen=True):
    """An HPA, or a KEDA ScaledObject, which runs one."""

    namespace: str
    name: str
    target: str
    """The id of the workload that it scales."""
    min_replicas: int
    max_replicas: int
    source: Source = NOWHERE
    kind: str = "HorizontalPodAutoscaler"
    utilization: tuple[UtilizationMetric, ...] = ()
    """Those of its metrics that need a request."""
    idles_at_zero: bool = False
    """KEDA's `idleReplicaCount`: the minimum holds only while a trigger is active."""

    @property
    def id(self) -> str:
        return object_id(self.kind, self.namespace, self.name)

    @property
    def min_field(self) -> str:
        return "minReplicaCount" if self.kind == SCALED_OBJECT else "minReplicas"

    @property
    def fewest_running(self) -> int:
        """A workload that is scaled to zero has one pod on the way."""
        return min(max(self.min_replicas, 1), self.max_replicas)

    def is_active_at(self, replicas: int) -> bool:
        """Scaling to 0 by hand switches an HPA off, but not KEDA."""
        return replicas > 0 or self.kind == SCALED_OBJECT or self.min_replicas == 0

    def clamp(self, replicas: int) -> int:
        """The count that it makes of this one, whatever the load."""
        if not self.is_active_at(replicas) or (self.idles_at_zero and not replicas):
            return replicas
        return max(min(replicas, self.max_replicas), self.min_replicas)


class PodDisruptionBudget(Value, frozen=True):
    namespace: str
    name: str
    selector: LabelSelector | None
    min_available: IntOrPercent | None = None
    max_unavailable: IntOrPercent | None = None
    always_evict_unhealthy: bool = False
    disruptions_allowed: int | None = None
    """From its status, where the input has one."""
    disrupted_pods: frozenset[str] = frozenset()
    source: Source = NOWHERE

    @property
    def id(self) -> str:
        return object_id("PodDisruptionBudget", self.namespace, self.name)


class Service(Value, frozen=True):
    namespace: str
    name: str
    selector: Labels | None = None
    """None where it has none, or an empty one: such a Service selects no pod."""
    type: str = "ClusterIP"
    headless: bool = False
    source: Source = NOWHERE
    ports: tuple[ServicePort, ...] = ()
    routing: Routing = Routing()
    routing_changed: bool = False
    """A later file routes it otherwise than an earlier one, so a dump's slices are out of date."""
    publishes_not_ready: bool = False
    sticky: bool = False
    """`sessionAffinity: ClientIP`."""
    has_external_ips: bool = False
    external_name: str = ""
    nlb: NetworkLoadBalancer | None = None

    @property
    def id(self) -> str:
        return object_id("Service", self.namespace, self.name)
