"""What a launch template's user data tells kubelet. No message ever quotes any of it."""

import base64
import email
import re
import tomllib
import zlib
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from bayplan.documents import dig, read_text
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import amis
from bayplan.inputs.eks.labels import NEVER_JOINS
from bayplan.inputs.eks.user_data import (
    bottlerocket_kubelet,
    is_for_another_family,
    with_kubelet,
    with_node_config,
    with_script,
)
from bayplan.inputs.fields import Field
from bayplan.inputs.sources.terraform.references import constant_arguments
from bayplan.inputs.sources.terraform.resources import Resource
from bayplan.inputs.specs import BootLabel, NodeGroupSpec, config_hint, with_unknown_value
from bayplan.model.errors import InputError
from bayplan.model.frozen import FrozenDict
from bayplan.model.taints import Taint

_MOST_BYTES = 2**20
_NODE_CONFIG = re.compile(r"""\bkind["']?: *["']?NodeConfig""")
_BOTTLEROCKET_TABLE = re.compile(r"^\s*\[?settings\.", re.M)
_ONLY_SLOTS = re.compile(r"(?:\$\{__\w+\}|[-._])*")


def with_user_data(
    spec: NodeGroupSpec, template: Resource, diagnostics: Diagnostics
) -> NodeGroupSpec:
    parts, sensitive = _parts(template, spec.ami_family)
    texts = [each for each in parts if each]
    # The readers' own messages quote what they refuse, so they are collected apart.
    own = Diagnostics()
    found = NodeGroupSpec(spec.name, ami_family=spec.ami_family or _family(texts))
    where = f"{template.address}.user_data"
    for text in texts:
        try:
            found = _with_part(found, Field(template, (where,), text), own)
        except (InputError, ValueError, RecursionError):
            cause = f"{where} holds a NodeConfig or settings that are not valid. {NEVER_JOINS}"
            diagnostics.invalid(spec.id, InputError(cause, template.source, "Check its syntax."))
    for finding in own.findings():
        message = f"{where} gives kubelet a label or taint that is not valid. {NEVER_JOINS}"
        fix = "Check --node-labels and --register-with-taints."
        if finding.code == "ignored-setting":
            message, fix = finding.message, "Write the flags in the form that its image reads."
        diagnostics.add(replace(finding, message=message, fix=fix))
    for sentence in own.assumptions():
        diagnostics.assume(sentence)
    spec = _with_masked_settings(spec, found, template, sensitive)
    if None not in parts:
        return spec
    return with_unknown_value(
        spec,
        ("labels", "taints", "kubelet"),
        "Its user data is known only after apply, so any labels, taints and max pods that it "
        "sets are missing from the plan.",
        config_hint(spec, "maxPods: N, labels: {}, taints: []"),
    )


def _with_masked_settings(
    spec: NodeGroupSpec, found: NodeGroupSpec, template: Resource, sensitive: bool
) -> NodeGroupSpec:
    def hide(text: str) -> str:
        return template.file.secrets.hide(text, sensitive)

    def pattern(text: str) -> str:
        """A `$` stands for what only the node knows."""
        return text if _ONLY_SLOTS.fullmatch(text) or hide(text) == text else "$"

    taints = (Taint(hide(each.key), each.effect, hide(each.value)) for each in found.taints or ())
    labels = {hide(key): hide(value) for key, value in found.labels.items()}
    at_boot = {
        hide(key): BootLabel(pattern(each.pattern), each.source)
        for key, each in found.boot_labels.items()
    }
    return replace(
        spec,
        ami_family=found.ami_family,
        kubelet=found.kubelet,
        max_pods_expression=found.max_pods_expression,
        labels=FrozenDict(spec.labels | labels),
        boot_labels=FrozenDict(at_boot),
        taints=tuple(dict.fromkeys((*(spec.taints or ()), *taints))),
    )


def _parts(template: Resource, family: str | None) -> tuple[list[str | None], bool]:
    """With None for each that is unknown, and whether they are sensitive."""
    if not template.is_unknown("user_data"):
        encoded = str(template.get("user_data") or "")
        return list(_decoded(encoded)), template.is_sensitive("user_data")
    # The eks module adds the cluster's endpoint, which hides the rest. That is in its inputs.
    inner = (*template.module, ("user_data", ""))
    for each in template.file.resources:
        if each.type == "cloudinit_config" and each.module == inner and each.items("part"):
            parts = [each.get(*path, "content") for path in each.items("part")]
            if None in parts:
                parts.remove(None)
            return parts, bool(each.sensitive)
    arguments = constant_arguments(template)
    if arguments is None or arguments.get("user_data_template_path"):
        return [None], False
    extra = str(arguments.get("bootstrap_extra_args") or "")
    if family == amis.BOTTLEROCKET:
        return [f"[settings.kubernetes]\n{extra}"], False
    return [f"{arguments.get('pre_bootstrap_user_data') or ''}\n{extra}"], False


def _decoded(user_data: str) -> Iterator[str | None]:
    try:
        data = base64.b64decode(user_data)
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(data, _MOST_BYTES)
    except (ValueError, zlib.error):
        yield None
        return
    message = email.message_from_bytes(data.lstrip())
    parts = (each.get_payload(decode=True) for each in message.walk())
    for part in parts if message.is_multipart() else [data]:
        if isinstance(part, bytes):
            yield part.decode(errors="replace")


def _family(texts: list[str]) -> str:
    """Of a custom image."""
    if any(map(_BOTTLEROCKET_TABLE.search, texts)):
        return amis.BOTTLEROCKET
    has_script = any("/etc/eks/bootstrap.sh" in each for each in texts)
    return amis.AL2 if has_script and not any(map(_NODE_CONFIG.search, texts)) else amis.AL2023


def _with_part(spec: NodeGroupSpec, part: Field, diagnostics: Diagnostics) -> NodeGroupSpec:
    text = part.script()
    if spec.ami_family == amis.BOTTLEROCKET:
        settings = part.holding(tomllib.loads(text))["settings"]
        flags = " ".join(_bottlerocket_flags(dig(settings.value, "kubernetes")))
        spec = with_kubelet(spec, bottlerocket_kubelet(settings))
        # Bottlerocket has no shell, and only kubelet's rules for these are wanted.
        return with_script(spec, part.holding(flags), diagnostics)
    if _NODE_CONFIG.search(text) and not text.lstrip().startswith("#!") and "<<" not in text:
        for document in read_text(text, "user data"):
            kubelet = part.holding(document.data)["spec"]["kubelet"]
            spec = with_node_config(spec, kubelet, diagnostics)
        return spec
    ignored = is_for_another_family(spec, part, diagnostics)
    return spec if ignored else with_script(spec, part, diagnostics)


def _bottlerocket_flags(settings: Any) -> Iterator[str]:
    for table, flag in (("node-labels", "node-labels"), ("node-taints", "register-with-taints")):
        entries = dig(settings, table)
        for key, values in entries.items() if isinstance(entries, dict) else ():
            for value in values if isinstance(values, list) else [values]:
                yield f"--{flag}={key}={value}"
