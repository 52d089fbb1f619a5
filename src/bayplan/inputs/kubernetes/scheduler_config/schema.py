"""The fields of a KubeSchedulerConfiguration, decoded as strictly as kube-scheduler does."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, inspect

from bayplan.documents import Document, FieldPath, format_path
from bayplan.documents.diagnostics import suggestion
from bayplan.inputs.kubernetes.objects.schema import ApiSchema
from bayplan.model.errors import InputError
from bayplan.model.findings import NOT_MODELLED, Finding, Severity
from bayplan.model.frozen import EMPTY

T = TypeVar("T")

PercentageOfNodes = Annotated[int, Meta(ge=0, le=100)]
NonNegative = Annotated[int, Meta(ge=0)]


class PluginSchema(ApiSchema, frozen=True):
    name: str = ""
    weight: Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)] = 0


class PluginSetSchema(ApiSchema, frozen=True):
    enabled: tuple[PluginSchema, ...] = ()
    disabled: tuple[PluginSchema, ...] = ()


class PluginConfigSchema(ApiSchema, frozen=True):
    name: str = ""
    args: Any = None


class SchedulerProfileSchema(ApiSchema, frozen=True):
    scheduler_name: str | None = None
    percentage_of_nodes_to_score: PercentageOfNodes | None = None
    plugins: Mapping[str, Any] = EMPTY
    plugin_config: tuple[PluginConfigSchema, ...] = ()


class SchedulerConfigSchema(ApiSchema, frozen=True):
    api_version: Literal[
        "kubescheduler.config.k8s.io/v1",
        "kubescheduler.config.k8s.io/v1beta3",
        "kubescheduler.config.k8s.io/v1beta2",
    ]
    kind: str
    profiles: tuple[SchedulerProfileSchema, ...] = ()
    extenders: tuple[dict[str, Any], ...] = ()
    percentage_of_nodes_to_score: PercentageOfNodes = 0
    # The rest does not bear on placement.
    parallelism: Annotated[int, Meta(ge=1)] = 16
    pod_initial_backoff_seconds: Annotated[int, Meta(ge=1)] = 1
    pod_max_backoff_seconds: int = 10
    leader_election: Mapping[str, Any] = EMPTY
    client_connection: Mapping[str, Any] = EMPTY
    enable_profiling: bool = True
    enable_contention_profiling: bool = True
    delay_cache_until_active: bool = False
    healthz_bind_address: str = ""
    metrics_bind_address: str = ""


class SchedulerConfigField(NamedTuple):
    """A field of the configuration, for saying what is wrong with it."""

    document: Document
    path: FieldPath = ()

    def at(self, *steps: str | int) -> "SchedulerConfigField":
        return SchedulerConfigField(self.document, (*self.path, *steps))

    def error(self, problem: str, hint: str | None = None) -> InputError:
        cause = f"kube-scheduler would not start: {format_path(self.path)}: {problem}"
        return InputError(cause, self.document.locate(self.path), hint)

    def unknown_field(self, name: str, known: list[str]) -> InputError:
        return self.at(name).error("unknown field", suggestion(name, known))

    def finding(self, severity: Severity, code: str, message: str, fix: str | None) -> Finding:
        source = self.document.locate(self.path)
        return Finding.at(source, severity, code, "kubeschedulerconfiguration", message, fix)

    def not_modelled(self, message: str, fix: str | None = None) -> Finding:
        return self.finding("warning", NOT_MODELLED, message, fix)

    def decode(self, data: Any, schema: type[T]) -> T:
        checked = self._checked({} if data is None else data, inspect.type_info(schema))
        try:
            return msgspec.convert(checked, schema)
        except msgspec.ValidationError as error:
            problem, _, where = str(error).partition(" - at `$")
            steps = [int(step) if step.isdigit() else step for step in re.findall(r"\w+", where)]
            raise self.at(*steps).error(problem[0].lower() + problem[1:]) from error

    def _checked(self, data: Any, wanted: inspect.Type) -> Any:
        """Refuses unknown fields and choices by name, and drops nulls, which to Go are absent."""
        match wanted, data:
            case inspect.UnionType(types=(first, *_)), _:
                return self._checked(data, first)
            case inspect.LiteralType(values=choices), _ if data not in choices:
                raise self.error(f"must be one of {', '.join(map(str, choices))}")
            case inspect.VarTupleType(item_type=item_type), list():
                return [self.at(i)._checked(item, item_type) for i, item in enumerate(data)]
            case inspect.StructType(fields=fields), dict():
                types = {field.encode_name: field.type for field in fields}
                if unknown := [key for key in data if key not in types]:
                    raise self.unknown_field(unknown[0], list(types))
                present = (key for key in data if data[key] is not None)
                return {key: self.at(key)._checked(data[key], types[key]) for key in present}
        return data
