"""The objects that admission consults when a pod is created."""

from bayplan.model.frozen import EMPTY, Value
from bayplan.model.names import object_id
from bayplan.model.pods import Toleration
from bayplan.model.quantity import Millis
from bayplan.model.selectors import Labels, Requirement
from bayplan.model.source import NOWHERE, Source


class Namespace(Value, frozen=True):
    name: str
    labels: Labels = EMPTY


class PriorityClass(Value, frozen=True):
    name: str
    value: int
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class RuntimeClass(Value, frozen=True):
    name: str
    overhead: Millis = EMPTY
    node_selector: Labels = EMPTY
    tolerations: tuple[Toleration, ...] = ()


class LimitRangeItem(Value, frozen=True):
    """With the API server's defaults: `default` from `max`, and so on."""

    type: str
    """Container, Pod or PersistentVolumeClaim."""
    min: Millis = EMPTY
    max: Millis = EMPTY
    default: Millis = EMPTY
    default_request: Millis = EMPTY
    max_ratio: Millis = EMPTY


class LimitRange(Value, frozen=True):
    namespace: str
    name: str
    items: tuple[LimitRangeItem, ...] = ()
    source: Source = NOWHERE


class ResourceQuota(Value, frozen=True):
    namespace: str
    name: str
    hard: Millis = EMPTY
    used: Millis | None = None
    """From its status, where the input has one."""
    scopes: tuple[Requirement, ...] = ()
    """`scopeSelector`, keyed by scope name, with each entry of `scopes` as an Exists."""
    source: Source = NOWHERE

    @property
    def id(self) -> str:
        return object_id("ResourceQuota", self.namespace, self.name)
