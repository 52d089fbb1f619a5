"""What every object's schema is built from, and how documents are decoded into schemas.

A schema declares only the fields that bayplan uses. A `read_*` function turns one into a model
value, and raises ValueError for a malformed value.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, wraps
from typing import Annotated, Any, ParamSpec, TypeVar

import msgspec
from msgspec import field, inspect

from bayplan.documents.document import Document
from bayplan.model.frozen import EMPTY, FrozenDict, Value
from bayplan.model.names import object_id
from bayplan.model.quantity import Millis, Units, parse_millis, to_units
from bayplan.model.source import Source
from bayplan.model.workloads import IntOrPercent

QUANTITY = "quantity"
ApiQuantity = Annotated[str | int | float, msgspec.Meta(title=QUANTITY)]
Quantities = Mapping[str, ApiQuantity]
Strings = Mapping[str, str]

P = ParamSpec("P")
T = TypeVar("T")

# A dump lists siblings together, so forgetting everything now and then loses little.
_MAX_INTERNED = 16_384

_encode = msgspec.json.Encoder().encode

_type_info: Callable[[type], inspect.Type] = cache(inspect.type_info)

_WRONG_TYPE = re.compile(r"Expected `(.*)`, got `(.*)` - at `\$\.(.*)`")
_TYPE_NAMES = {
    "array": "a list",
    "bool": "true or false",
    "float": "a number",
    "int": "a whole number",
    "object": "a mapping",
    "str": "text",
}

_PERCENT = re.compile(r"[0-9]{1,10}%")

_WORKLOAD_GROUPS = {
    "Deployment": ("apps", "extensions"),
    "ReplicaSet": ("apps", "extensions"),
    "DaemonSet": ("apps", "extensions"),
    "StatefulSet": ("apps",),
    "ReplicationController": ("",),
    "Job": ("batch",),
    "CronJob": ("batch",),
    "Rollout": ("argoproj.io",),
}


class ApiSchema(msgspec.Struct, frozen=True, gc=False, rename="camel"):
    """No field need allow for null: `decode` treats a null as an omitted field."""


class NameSchema(ApiSchema, frozen=True):
    name: str = ""


class ObjectReferenceSchema(ApiSchema, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    controller: bool = False


class AnnotationsSchema(ApiSchema, frozen=True):
    """Named one by one, so that decoding skips the bulky ones such as last-applied."""

    helm_hook: str = field(default="", name="helm.sh/hook")
    argo_tracking_id: str = field(default="", name="argocd.argoproj.io/tracking-id")
    revision: str = field(default="", name="deployment.kubernetes.io/revision")
    deletion_cost: str = field(default="", name="controller.kubernetes.io/pod-deletion-cost")
    bind_completed: str | None = field(default=None, name="pv.kubernetes.io/bind-completed")
    selected_node: str | None = field(default=None, name="volume.kubernetes.io/selected-node")
    storage_class: str | None = field(default=None, name="volume.beta.kubernetes.io/storage-class")
    default_class: str = field(default="", name="storageclass.kubernetes.io/is-default-class")
    beta_default_class: str = field(
        default="", name="storageclass.beta.kubernetes.io/is-default-class"
    )
    linkerd_inject: str = field(default="", name="linkerd.io/inject")
    topology_mode: str | None = field(default=None, name="service.kubernetes.io/topology-mode")
    topology_aware_hints: str | None = field(
        default=None, name="service.kubernetes.io/topology-aware-hints"
    )
    waive: str = field(default="", name="bayplan/waive")


class ObjectMetaSchema(ApiSchema, frozen=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: Strings = EMPTY
    annotations: AnnotationsSchema = AnnotationsSchema()
    owner_references: tuple[ObjectReferenceSchema, ...] = ()
    creation_timestamp: str = ""
    deletion_timestamp: str = ""


class ObjectSchema(ApiSchema, frozen=True):
    metadata: ObjectMetaSchema = ObjectMetaSchema()


class ConditionSchema(ApiSchema, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""


class ObjectIdentity(Value, frozen=True):
    """Which object a document describes, once `-n` and `generateName` have been applied."""

    kind: str
    api_version: str
    namespace: str
    """Empty for a kind that has none."""
    name: str
    source: Source
    from_server: bool


def condition_status(conditions: tuple[ConditionSchema, ...], type: str) -> bool | None:
    """Whether a condition is True. None if it is not reported."""
    for condition in conditions:
        if condition.type == type:
            return condition.status == "True"
    return None


def api_group(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def interned(convert: Callable[P, T]) -> Callable[P, T]:
    """Like `lru_cache`, keyed by the arguments' JSON, so a dump's equal pods share one value."""
    known: dict[bytes, T] = {}

    @wraps(convert)
    def convert_once(*args: P.args, **kwargs: P.kwargs) -> T:
        key = _encode((args, kwargs))
        value = known.get(key)
        if value is None:
            if len(known) >= _MAX_INTERNED:
                known.clear()
            value = known[key] = convert(*args, **kwargs)
        return value

    return convert_once


def decode(document: Document, schema: type[T]) -> T:
    """Raises `msgspec.ValidationError`."""
    try:
        return document.decode(schema)
    except msgspec.ValidationError:
        # To kubectl a null is an omitted field. Few objects have one in a field that we read,
        # so they take this slow path and the schemas stay free of `| None`.
        return msgspec.convert(_without_nulls(document.data), schema)


def _without_nulls(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_nulls(item) for key, item in data.items() if item is not None}
    if isinstance(data, list):
        return [_without_nulls(item) for item in data if item is not None]
    return data


def decode_leniently(document: Document, schema: type[T]) -> T:
    """Reads a number where text belongs, and the reverse, and leaves out all else that is wrong."""
    return msgspec.convert(_coerce(document.data, _type_info(schema)) or {}, schema)


def _coerce(data: Any, wanted: inspect.Type) -> Any:
    """`data` converted to the type, or None."""
    match wanted, data:
        case inspect.StructType(fields=fields), dict():
            return _drop_none(
                {f.encode_name: _coerce(data.get(f.encode_name), f.type) for f in fields}
            )
        case inspect.DictType(value_type=value_type), dict():
            return _drop_none({key: _coerce(item, value_type) for key, item in data.items()})
        case inspect.VarTupleType(item_type=item_type), list():
            items = (_coerce(item, item_type) for item in data)
            return [item for item in items if item is not None]
        case inspect.UnionType(types=types), _:
            options = (_coerce(data, option) for option in types)
            return next((option for option in options if option is not None), None)
        case _, str() | int() | float():
            return _coerce_scalar(data, wanted)
    return None


def _coerce_scalar(data: str | int | float, wanted: inspect.Type) -> Any:
    text = str(data).lower() if isinstance(data, bool) else str(data)
    try:
        match wanted:
            case inspect.Metadata(extra_json_schema=extra) if extra == {"title": QUANTITY}:
                return text if parse_millis(text) >= 0 else None
            case inspect.StrType():
                return text
            case inspect.IntType():
                return int(text)
            case inspect.BoolType():
                return text == "true"
    except ValueError:
        pass
    return None


def _drop_none(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in fields.items() if item is not None}


def explain_decode_error(message: str) -> str:
    found = _WRONG_TYPE.fullmatch(message)
    if found is None:
        return message
    wanted = " or ".join(_TYPE_NAMES[name] for name in found[1].split(" | ") if name in _TYPE_NAMES)
    return f"{found[3]} must be {wanted}, not {_TYPE_NAMES.get(found[2], found[2])}"


class ResourceRequirementsSchema(ApiSchema, frozen=True):
    requests: Quantities = EMPTY
    limits: Quantities = EMPTY


@interned
def read_millis(quantities: Quantities) -> Millis:
    return FrozenDict({name: _millis(name, amount) for name, amount in quantities.items()})


@interned
def read_units(quantities: Quantities) -> Units:
    return FrozenDict({name: to_units(name, n) for name, n in read_millis(quantities).items()})


def read_bytes(quantity: ApiQuantity) -> int:
    return to_units("storage", _millis("storage", quantity))


def _millis(name: str, quantity: ApiQuantity) -> int:
    try:
        millis = parse_millis(quantity)
    except ValueError as error:
        raise ValueError(f"{name}: {quantity} is not a quantity such as 500m or 2Gi") from error
    if millis < 0:
        raise ValueError(f"{name}: {quantity} is negative")
    return millis


def read_int_or_percent(written: int | str) -> IntOrPercent:
    if isinstance(written, int):
        return IntOrPercent(written)
    if not _PERCENT.fullmatch(written):
        raise ValueError(f'"{written}" is neither a number nor a percentage')
    return IntOrPercent(int(written[:-1]), percent=True)


class Owner(Value, frozen=True):
    kind: str
    name: str
    workload: str | None
    """The id that it would have as a workload. None for a kind that bayplan does not read, which
    may share a name with one that it does: OpenKruise has a StatefulSet."""


def read_owner(metadata: ObjectMetaSchema, namespace: str) -> Owner | None:
    for reference in metadata.owner_references:
        if reference.controller:
            return as_owner(reference, namespace)
    # Written by hand, a reference often lacks `controller: true`.
    owners = (as_owner(reference, namespace) for reference in metadata.owner_references)
    return next((owner for owner in owners if owner.workload), None)


@lru_cache(maxsize=4096)
def as_owner(reference: ObjectReferenceSchema, namespace: str) -> Owner:
    kind, name = reference.kind, reference.name
    groups = _WORKLOAD_GROUPS.get(kind, ())
    known = api_group(reference.api_version) in groups if reference.api_version else bool(groups)
    return Owner(kind, name, object_id(kind, namespace, name) if known else None)
