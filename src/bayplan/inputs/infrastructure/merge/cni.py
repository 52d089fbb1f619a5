"""The VPC CNI's settings from all their sources, and the mistakes in them."""

from collections.abc import Mapping

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import vpc_cni
from bayplan.inputs.specs import AwsNodeSpec, InfrastructureSpec, SourceKind
from bayplan.model.errors import InputError, UsageError
from bayplan.model.findings import Finding
from bayplan.model.frozen import FrozenDict, Value
from bayplan.model.network import AWS_NODE, CniSettings, OtherCni, Variable
from bayplan.model.source import NOWHERE, Source

Variables = Mapping[str, Variable]


class MergedCni(Value, frozen=True):
    environment: vpc_cni.Environment
    settings: CniSettings
    running: CniSettings
    variables: FrozenDict[str, Variable]
    source: Source
    refusal: Finding | None
    """Why aws-node does not start."""
    shows_aws_node: bool
    replaced_by: OtherCni | None
    unmodelled_settings: str | None


def merge_cni(
    by_kind: Mapping[SourceKind, InfrastructureSpec],
    whole: InfrastructureSpec,
    diagnostics: Diagnostics,
) -> MergedCni:
    cni = whole.cni
    given, manifest, dumped = cni.variables, cni.aws_node, cni.running_aws_node
    base = _values(manifest.variables) if manifest else vpc_cni.STOCK
    environment = {**base, **_values(given)}
    # A flag asks what a change would do, so running nodes do not have it yet.
    running = dict(base)
    for kind, spec in by_kind.items():
        running |= {} if kind is SourceKind.FLAGS else _values(spec.cni.variables)
    # The last place that sets any, since a change made in an earlier one might be overridden.
    source = cni.source or whole.cluster.source
    _report_mistakes(given, diagnostics)
    _report_unseen(manifest, given, diagnostics)
    unseen = _unseen(manifest, environment)
    if vpc_cni.is_on(environment, vpc_cni.MULTI_NIC):
        diagnostics.assume(
            f"Only each node's first network card is counted, although {vpc_cni.MULTI_NIC} is on."
        )
    return MergedCni(
        environment,
        vpc_cni.parse_settings(environment),
        vpc_cni.parse_settings(_values(dumped.variables) if dumped else running),
        FrozenDict({name: given[name] for name in given if name in vpc_cni.MODELLED}),
        source,
        _refusal(environment, unseen, given, by_kind, source),
        manifest is not None,
        cni.replaced_by,
        _why_unmodelled(environment, unseen),
    )


def _values(variables: Variables) -> dict[str, str]:
    return {name: variable.value for name, variable in variables.items()}


def _report_mistakes(given: Variables, diagnostics: Diagnostics) -> None:
    for name, variable in given.items():
        if meant := vpc_cni.meant_by(name):
            code, fix = "unknown-field", f"Did you mean {meant}?"
            message = f"aws-node has no variable {name}, so it changes nothing."
        elif reason := vpc_cni.why_ignored(name, variable.value):
            code, message, fix = "ignored-setting", reason, f"Correct {name}, or remove it."
        else:
            continue
        diagnostics.warn(code, AWS_NODE, variable.source, message, fix)


def _report_unseen(
    manifest: AwsNodeSpec | None, given: Variables, diagnostics: Diagnostics
) -> None:
    if manifest is None:
        return
    hidden = (name for name in manifest.hidden if name in vpc_cni.MODELLED and name not in given)
    sentence = "aws-node takes {} from another object, so ipamd's default is assumed."
    diagnostics.assume(sentence, *hidden)
    if manifest.imports_variables:
        diagnostics.assume("aws-node's envFrom is taken to set nothing that bears on addresses.")


def _unseen(manifest: AwsNodeSpec | None, environment: vpc_cni.Environment) -> set[str]:
    """The variables that bear on the pools, and that another object sets or may set."""
    if manifest is None:
        return set()
    names = vpc_cni.MODELLED if manifest.imports_variables else manifest.hidden
    return set(names) & set(vpc_cni.MODELLED) - {vpc_cni.CLUSTER_NAME, *environment}


def _why_unmodelled(environment: vpc_cni.Environment, unseen: set[str]) -> str | None:
    if switch := vpc_cni.unmodelled_switch(environment):
        return f"{switch} is not modelled"
    return "it takes variables from another object" if unseen else None


def _refusal(
    environment: vpc_cni.Environment,
    unseen: set[str],
    given: Variables,
    by_kind: Mapping[SourceKind, InfrastructureSpec],
    source: Source,
) -> Finding | None:
    certain = (each for each in vpc_cni.refusals(environment) if unseen.isdisjoint(each.variables))
    refusal = next(certain, None)
    if refusal is None:
        return None
    involved, cause, fix = refusal
    message = f"aws-node refuses to start: {cause}."
    from_config = by_kind[SourceKind.CONFIG].cni.variables
    if by_kind[SourceKind.FLAGS].cni.variables.keys() & involved:
        raise UsageError(f"--cni: {message}\n{fix}")
    for name in involved:
        if name in from_config:
            raise InputError(message, from_config[name].source, fix)
    written = next((given[name].source for name in involved if name in given), NOWHERE)
    return Finding.at(
        written if written.file else source, "error", "invalid", AWS_NODE, message, fix
    )
