"""Asks the real API server about a manifest, without storing it."""

import re
from typing import Any, NamedTuple

from tests.conformance.control_plane import Client, Manifest, Response

_UNKNOWN = re.compile(r'unknown field \\?"(.*?)\\?"')
_REFUSALS = (400, 422)


class Verdict(NamedTuple):
    rejection: str | None
    """Why the object itself is refused, unknown fields aside."""
    unknown: set[str] | None
    """None if the object does not decode, since the server then names no fields."""
    accepted: bool
    """Stricter than having no rejection: admission or an allocator may answer first."""


def unknown_fields_in(text: str) -> set[str]:
    return set(_UNKNOWN.findall(text))


def ask(server: Client, manifest: Manifest) -> Verdict:
    reply = _dry_run(server, manifest, "Strict")
    unknown: set[str] | None = set()
    if reply.status == 400:
        # Strict validation stops at unknown fields, so the rest takes a second call.
        unknown = unknown_fields_in(reply.body["message"]) or None
        reply = _dry_run(server, manifest, "Ignore")
    # Admission plugins answer 403 about other objects, such as a missing PriorityClass.
    return Verdict(reply.body["message"] if reply.status in _REFUSALS else None, unknown, reply.ok)


def ask_about_pods(server: Client, workload: Manifest) -> str | None:
    """Why the server refuses what the workload's controller would create, if it does."""
    spec = workload["spec"]
    template = spec.get("jobTemplate", {}).get("spec", spec)["template"]
    labels = dict((template.get("metadata") or {}).get("labels") or {})
    pod_spec = dict(template.get("spec") or {})
    if workload["kind"] == "StatefulSet":
        labels["controller-revision-hash"] = f"{workload['metadata']['name']}-12345678"
        pod_spec["subdomain"] = spec.get("serviceName")
        claims = []
        for claim in spec.get("volumeClaimTemplates") or ():
            claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **(claim or {})}
            if rejection := ask(server, claim).rejection:
                return rejection
            claims.append({"name": claim["metadata"]["name"]})
        pod_spec["volumes"] = [*pod_spec.get("volumes", ()), *claims]
    metadata = {"name": "pod", "labels": labels}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec}
    return ask(server, pod).rejection


def _dry_run(server: Client, manifest: Manifest, strictness: str) -> Response:
    address: dict[str, Any] = {"apiVersion": manifest["apiVersion"], "kind": manifest["kind"]}
    metadata = manifest.get("metadata")
    if isinstance(metadata, dict) and isinstance(metadata.get("namespace"), str):
        # A namespace that does not exist is refused before the object is read.
        known = re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", metadata["namespace"])
        if known:
            manifest = {**manifest, "metadata": {**metadata, "namespace": "default"}}
    path = server.collection_path(address)
    return server.request("POST", path, manifest, dryRun="All", fieldValidation=strictness)
