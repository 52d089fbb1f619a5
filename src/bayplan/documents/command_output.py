"""What kubectl, Helm, Terraform and `aws` print besides objects. Only Helm's log is skipped."""

import re
from collections.abc import Callable
from typing import Any

from bayplan.documents.document import Document, ReadingNotes
from bayplan.model.errors import InputError
from bayplan.model.source import Source

_SAVE_OBJECTS = "Save the objects themselves: kubectl get nodes,pods -A -o json > cluster.json"
_SAVE_PLAN = (
    "Give the plan as JSON: terraform plan -out=tfplan && terraform show -json tfplan > plan.json"
)
_RUN_AGAIN = "Fix the command that wrote it, and run that again."
_SAVE_REPLY = "Save the whole reply, with --output json and without --query."
_AWS_ID = r"(?:subnet|eni|i)-[0-9a-f]{8}"
# Each of these can parse as YAML, and would then be skipped as not being a Kubernetes object.
_OTHER_OUTPUT = (
    # These come first, and quote nothing, since Terraform's output holds secrets.
    (
        r'\{"@level":.*"@module":"(?:terraform|tofu)\.ui"',
        "this is the log of `terraform plan -json`, which has no attributes of resources",
        _SAVE_PLAN,
    ),
    (
        r'(?!\{\s*")(?s:.*)^\{"format_version":',
        "other text stands before Terraform's JSON",
        "Save only the JSON. With setup-terraform in GitHub Actions, set terraform_wrapper: false.",
    ),
    (
        r"(?:\x1b\[\d+m)*(?:(?:Terraform|OpenTofu) (?:used the selected|will perform) "
        r"|\S+: (?:Refreshing state|Reading)\.\.\.|No changes\.|Acquiring state lock"
        r'|# \S+:\s+(?:resource|data) ")',
        "this is a Terraform plan or state as text, not JSON",
        _SAVE_PLAN,
    ),
    (
        r"[Ee]rror: \w\S* \S+ \S|Error from server|The connection to the server|No resources found"
        r"|Unable to connect to |[EF]\d{4} \d\d:\d\d|An error occurred |Unable to locate cred"
        r"|404: Not Found|\S*sh: .*not found",
        "this is an error message, not YAML or JSON: {line}",
        _RUN_AGAIN,
    ),
    (
        r"(?:NAMESPACE +)?NAME {2,}[A-Z]|Name: {2,}\S+\s*\n(?:Namespace|Roles|Labels): "
        r"|CLUSTER\s+NODEGROUP\s",
        "this is a table or the output of `kubectl describe`, not YAML or JSON",
        "Run `kubectl get` or `eksctl get` with -o json instead.",
    ),
    (
        r"(?:SUBNETS|RESERVATIONS|NETWORKINTERFACES|AUTOSCALINGGROUPS)\t|-{9,}\n\| +Describe",
        "this is text or a table that `aws` printed, not YAML or JSON",
        _SAVE_REPLY,
    ),
    (
        rf'\[[^{{]*?"{_AWS_ID}|(?:[ -]*- [^:\n]*\n)*?[ -]*- {_AWS_ID}[0-9a-f]*\n',
        "--query has left only values of this AWS reply, with no keys to say what they are",
        _SAVE_REPLY,
    ),
    (
        r"(?i:<!doctype html|<html)|version https://git-lfs|\$ANSIBLE_VAULT;|\{\\rtf"
        r"|[IW]\d{4} \d\d:\d\d:\d\d",
        "this is not YAML or JSON: {line}",
        None,
    ),
)
_MANIFEST_LINE = re.compile(r"^(?:apiVersion|kind):", re.MULTILINE)

_ERROR_AS_KEY = re.compile(r"[Ee]rror$|Error from server|Unable to connect to |[EF]\d{4} \d\d:")
_EVENT_TYPES = ("ADDED", "MODIFIED", "DELETED")

_HELM_LOG_LINE = re.compile(
    rb"(?:Pulled|Digest|WARNING): |\w+\.go:\d+: |level=[A-Z]+ |Hang tight |Update Complete\."
    rb"|\.\.\.Successfully got |Getting updates for |Saving \d+ charts|Downloading \S+ from repo "
    rb'|Deleting outdated charts|Release "[^"\n]*" (?:has been|does not exist)|\r?\n'
)
_HELM_RELEASE = re.compile(
    rb"^NAME: (\S+)\r?\n(?:LAST DEPLOYED: .*\n)?NAMESPACE: (\S+)", re.MULTILINE
)
_HELM_SECTION = re.compile(rb"^(?:HOOKS|MANIFEST):(?=\r?$)", re.MULTILINE)
_HELM_NOTES = re.compile(rb"^NOTES:\r?$", re.MULTILINE)


def refuse_other_output(data: bytes, file: str) -> None:
    """Refuses a file that holds an error, a table or the like in place of objects."""
    refuse_terraform_source(file)
    head = data[:4096].decode(errors="replace")
    text = head.lstrip()
    if _MANIFEST_LINE.search(head):
        return
    for pattern, cause, hint in _OTHER_OUTPUT:
        if re.match(pattern, text, re.MULTILINE):
            source = Source(file, 1 + head.count("\n", 0, len(head) - len(text)))
            raise InputError(cause.format(line=excerpt(text.partition("\n")[0])), source, hint)


def refuse_terraform_source(file: str) -> None:
    if file.endswith((".tf", ".tofu", ".tfvars")):
        cause = "this is Terraform's source, and bayplan reads only its plans and states"
        raise InputError(cause, Source(file), _SAVE_PLAN)


def excerpt(line: str) -> str:
    """A line for a message: shortened, with tabs and other invisible characters escaped."""
    line = line.rstrip(" \r")
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line[:120])
    return shown if len(line) <= 120 else f"{shown}..."


def refuse_other_reply(document: Document) -> None:
    """Refuses a reply that parses but lacks the objects, since skipping it would hide them."""
    hint = _SAVE_OBJECTS
    match document.api_version, document.kind:
        case "v1", "Status":
            message = excerpt(str(document.data.get("message")))
            cause = f"this is an error from the API server, not its objects: {message}"
            hint = _RUN_AGAIN
        case "meta.k8s.io/v1", "Table":
            cause = "this is a Table, which holds only columns of the objects"
        case "v1", "List":
            cause = "this List has no `items`"
            hint = "Write `items:` in lower case, in the column of `kind:`."
        case "", "" if _has_keys(document, "manifest", "info", "version"):
            cause = "this is Helm's record of a release, with its manifests inside one string"
            hint = "Take the manifests from it: jq -r .manifest FILE | bayplan plan -"
        case "", "" if _has_keys(document, "object") and document.data.get("type") in _EVENT_TYPES:
            cause = "these are events from a watch, not objects"
        case _:
            return
    raise InputError(cause, document.source, hint)


def _has_keys(document: Document, *keys: str) -> bool:
    return document.may_contain(keys[0].encode()) and all(key in document.data for key in keys)


def refuse_error_as_key(top: dict[str, Any], locate: Callable[[str], Source]) -> None:
    """With `2>&1`, kubectl's `error: ...` reads as one more key of the object above or below."""
    if top.get("apiVersion") and top.get("kind"):
        for key, value in top.items():
            if type(value) is str and value.count(" ") > 1 and _ERROR_AS_KEY.match(key):
                cause = f"an error was saved with the objects: {excerpt(f'{key}: {value}')}"
                raise InputError(cause, locate(key), _RUN_AGAIN)


def without_helm_log(text: bytes) -> bytes:
    """Helm reports its downloads and warnings just above its first `---`."""
    end = kept = len(text)
    while end and (found := _HELM_LOG_LINE.match(text, start := text.rfind(b"\n", 0, end - 1) + 1)):
        end = start
        # Blank lines below the last of the YAML may be part of its last value.
        kept = start if found[0].strip() else kept
    return text[:kept]


def is_helm_release(data: bytes) -> bool:
    """The output of `helm install --dry-run`, `helm upgrade --dry-run` or `helm get all`."""
    return b"\nMANIFEST:" in data and _HELM_RELEASE.search(data) is not None


def helm_release_manifests(data: bytes, file: str, notes: ReadingNotes) -> bytes:
    """Blanks each release's heading, values and notes. Every other line keeps its number."""
    releases = list(_HELM_RELEASE.finditer(data))
    pieces = [_blank_helm_log(data[: releases[0].start()])]
    ends = [*(each.start() for each in releases[1:]), len(data)]
    for release, end in zip(releases, ends, strict=True):
        report = data[release.start() : end]
        first, last = _HELM_SECTION.search(report), _HELM_NOTES.search(report)
        stop = last.start() if last else len(report)
        start = min(first.start(), stop) if first else stop
        manifests = _HELM_SECTION.sub(b"---", report[start:stop])
        pieces += (
            _blank_lines(report[:start]),
            _blank_helm_log(manifests),
            _blank_lines(report[stop:]),
        )
        notes.assumptions.append(_helm_assumption(release, file, notes.default_namespace))
    return b"".join(pieces)


def _blank_lines(text: bytes) -> bytes:
    return b"\n" * text.count(b"\n")


def _blank_helm_log(text: bytes) -> bytes:
    kept = without_helm_log(text)
    return kept + _blank_lines(text[len(kept) :])


def _helm_assumption(release: re.Match[bytes], file: str, default_namespace: str) -> str:
    name, namespace = release[1].decode(), release[2].decode()
    text = (
        f"{file} is Helm's report on the release {name}. Its hooks and manifest are read, and "
        "everything from `NOTES:` on is skipped."
    )
    if namespace == default_namespace:
        return text
    return (
        f"{text} Objects that state no namespace are put in {default_namespace}; "
        f"-n {namespace} puts them in the release's."
    )
