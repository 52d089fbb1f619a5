"""What a node's user data tells kubelet: scripts, a NodeConfig, or Bottlerocket's settings."""

import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import amis
from bayplan.inputs.eks.boot_scripts import (
    KubeletFlag,
    is_known,
    kubelet_flags,
    label_patterns,
    with_sample_values,
)
from bayplan.inputs.eks.kubelet import (
    DEFAULT_MAX_PODS,
    RESERVABLE,
    read_eviction,
    read_kubelet,
    read_reserved,
)
from bayplan.inputs.eks.labels import (
    NEVER_JOINS,
    RESERVED_PREFIX_HINT,
    kubelet_may_set,
    label_problem,
    parse_taint,
    taint_problem,
)
from bayplan.inputs.fields import Field, FieldError
from bayplan.inputs.specs import BootLabel, KubeletSpec, NodeGroupSpec
from bayplan.model.frozen import FrozenDict

_NODEADM_FOLDER = "/etc/eks/nodeadm.d"
_BOOTSTRAP_SCRIPT = "/etc/eks/bootstrap.sh"
_ZERO = FrozenDict(dict.fromkeys(RESERVABLE, 0))


def is_for_another_family(spec: NodeGroupSpec, command: Field, diagnostics: Diagnostics) -> bool:
    """Reports a command that hands kubelet's flags to a program which the image does not have."""
    script = re.sub(r"(?m)^\s*#.*", "", command.script())
    by_nodeadm, by_script = _NODEADM_FOLDER in script, _BOOTSTRAP_SCRIPT in script
    if by_nodeadm == by_script or not kubelet_flags(script):
        return False
    if by_nodeadm and spec.ami_family in (amis.AL2, amis.UBUNTU):
        cause = f"writes to {_NODEADM_FOLDER}, which only {amis.AL2023} reads"
        fix = f"Set amiFamily: {amis.AL2023}."
    elif by_script and spec.ami_family == amis.AL2023:
        cause = f"relies on {_BOOTSTRAP_SCRIPT}, which on {amis.AL2023} only prints an error"
        fix = f"Write the flags as a NodeConfig in {_NODEADM_FOLDER}."
    else:
        return False
    message = f"{command} {cause}, so kubelet never gets the flags that it sets."
    diagnostics.warn("ignored-setting", spec.id, command.source, message, fix)
    return True


def with_script(spec: NodeGroupSpec, script: Field, diagnostics: Diagnostics) -> NodeGroupSpec:
    spec = _with_flags(spec, kubelet_flags(script.script()), script, diagnostics)
    understood = {
        key: BootLabel(pattern, script.source)
        for key, pattern in label_patterns(script.script()).items()
        if key in spec.boot_labels and not label_problem(key, with_sample_values(pattern))
    }
    return replace(spec, boot_labels=FrozenDict(spec.boot_labels | understood))


def with_kubelet(spec: NodeGroupSpec, later: KubeletSpec) -> NodeGroupSpec:
    return replace(spec, kubelet=spec.kubelet.overlaid(later))


def bottlerocket_kubelet(settings: Field) -> KubeletSpec:
    kubernetes = settings["kubernetes"]
    return KubeletSpec(
        max_pods=kubernetes["max-pods"].count(),
        kube_reserved=read_reserved(kubernetes["kube-reserved"]),
        system_reserved=read_reserved(kubernetes["system-reserved"]),
        eviction_hard=read_eviction(kubernetes["eviction-hard"]),
    )


def read_node_config(override: Field) -> Field | None:
    """None for a script. A NodeConfig that does not parse is an error in its own right."""
    text = override.script()
    if text.startswith("#!") or not re.search(
        r"""(?:^|[{,]\s*)\s*"?(?:kind|spec)"?:""", text, re.M
    ):
        return None
    try:
        embedded = override.embedded()
    except FieldError:
        if "bootstrap.sh" in text or "<<" in text:
            return None
        raise
    return embedded if isinstance(embedded.value, dict) else None


def with_node_config(
    spec: NodeGroupSpec, kubelet: Field, diagnostics: Diagnostics
) -> NodeGroupSpec:
    spec = with_kubelet(spec, read_kubelet(kubelet["config"]))
    spec = replace(spec, max_pods_expression=kubelet["maxPodsExpression"].script())
    for taint in kubelet["config"]["registerWithTaints"].items():
        text = f"{taint['key'].text()}={taint['value'].scalar()}:{taint['effect'].text()}"
        spec = _with_flags(spec, [KubeletFlag("register-with-taints", (text,))], taint, diagnostics)
    flags = " ".join(flag.script() for flag in kubelet["flags"].items())
    return _with_flags(spec, kubelet_flags(flags), kubelet["flags"], diagnostics)


def _with_flags(
    spec: NodeGroupSpec, flags: Iterable[KubeletFlag], at: Field, diagnostics: Diagnostics
) -> NodeGroupSpec:
    for flag in flags:
        apply = _PER_VALUE.get(flag.name)
        if apply is None:
            spec = _with_size_flag(spec, flag, at, diagnostics)
            continue
        for value in flag.values:
            spec, error = apply(spec, value, at)
            if error and flag.certain:
                diagnostics.invalid(spec.id, error)
    return spec


def _with_label(
    spec: NodeGroupSpec, pair: str, at: Field
) -> tuple[NodeGroupSpec, FieldError | None]:
    key, _, value = pair.partition("=")
    if not is_known(key):  # such as ${NODE_LABELS}, the labels that eksctl already gives
        return spec, None
    if problem := label_problem(key, with_sample_values(value)):
        hint = "Join the parts of the value with '.' or '-'." if "/" in value else None
        complaint = f"sets the label {pair}, which cannot be valid: {problem}. {NEVER_JOINS}"
        return spec, at.error(complaint, hint)
    if is_known(value):
        spec = replace(spec, labels=FrozenDict(spec.labels | {key: value}))
    elif key not in spec.labels:
        spec = replace(
            spec, boot_labels=FrozenDict(spec.boot_labels | {key: BootLabel(value, at.source)})
        )
    if kubelet_may_set(key):
        return spec, None
    complaint = f"sets the label {key}, whose prefix is reserved. {NEVER_JOINS}"
    return spec, at.error(complaint, RESERVED_PREFIX_HINT)


def _with_taint(
    spec: NodeGroupSpec, text: str, at: Field
) -> tuple[NodeGroupSpec, FieldError | None]:
    if not is_known(text):
        return spec, None
    taint = parse_taint(text)
    if problem := taint_problem(taint):
        complaint = f"sets the taint {text}, which is not valid: {problem}. {NEVER_JOINS}"
        return spec, at.error(complaint)
    return replace(spec, taints=tuple(dict.fromkeys((*(spec.taints or ()), taint)))), None


_PER_VALUE: dict[
    str, Callable[[NodeGroupSpec, str, Field], tuple[NodeGroupSpec, FieldError | None]]
] = {
    "node-labels": _with_label,
    "register-with-taints": _with_taint,
}


def _with_size_flag(
    spec: NodeGroupSpec, flag: KubeletFlag, at: Field, diagnostics: Diagnostics
) -> NodeGroupSpec:
    try:
        return with_kubelet(spec, _kubelet_of(flag, spec.kubelet, at))
    except (ValueError, FieldError):
        sentence = "Flags whose values are only known at boot keep their defaults: {}."
        diagnostics.assume(sentence, f"--{flag.name} on {spec.name}")
        return spec


def _kubelet_of(flag: KubeletFlag, so_far: KubeletSpec, at: Field) -> KubeletSpec:
    """Raises ValueError or FieldError for a value that cannot be read."""
    text = ",".join(flag.values)
    if not is_known(text):
        raise ValueError(text)
    pairs = at.holding(dict(re.findall(r"([^,=<]+)[=<]([^,]*)", text)))
    # A flag replaces the whole map of the configuration file, so what it omits becomes zero.
    match flag.name:
        case "max-pods":
            return KubeletSpec(max_pods=at.holding(int(text)).count())
        case "pods-per-core":
            return KubeletSpec(pods_per_core=at.holding(int(text)).count())
        case "use-max-pods" if text == "false":
            return KubeletSpec(max_pods=so_far.max_pods or DEFAULT_MAX_PODS)
        case "kube-reserved":
            return KubeletSpec(kube_reserved=FrozenDict(_ZERO | read_reserved(pairs)))
        case "system-reserved":
            return KubeletSpec(system_reserved=FrozenDict(_ZERO | read_reserved(pairs)))
        case "eviction-hard":
            return KubeletSpec(eviction_hard=FrozenDict(_ZERO | read_eviction(pairs)))
    return KubeletSpec()
