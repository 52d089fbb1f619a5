"""A small synchronous Kubernetes client that speaks plain dicts. Use one for each thread."""

import json
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from tests.conformance.control_plane.process import LOOPBACK, PATIENCE_SECONDS

Manifest = dict[str, Any]


@dataclass(frozen=True)
class Response:
    status: int
    body: Any
    """Decoded if it is JSON, and text otherwise."""
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.status < 300


class ApiError(Exception):
    def __init__(self, response: Response) -> None:
        body = response.body
        self.status = response.status
        self.message = body.get("message", "") if isinstance(body, dict) else body
        super().__init__(f"{self.status}: {self.message}")


class Client:
    """An object is addressed by any manifest with its apiVersion, kind, name and namespace.

    Keyword arguments become query parameters: `create(pod, dryRun="All")`.
    """

    def __init__(self, port: int, token: str, certificate: Path) -> None:
        context = ssl.create_default_context(cafile=certificate)
        self._connection = HTTPSConnection(
            LOOPBACK, port, context=context, timeout=PATIENCE_SECONDS
        )
        self._token = token
        self._resources: dict[tuple[str, str], Manifest] = {}

    def close(self) -> None:
        self._connection.close()

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str = "application/json",
        **query: str,
    ) -> Response:
        """Never raises for a status. A body of bytes or text is sent as it is."""
        if isinstance(body, str):
            body = body.encode()
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        target = f"{path}?{urlencode(query)}" if query else path
        try:
            return self._exchange(method, target, payload, headers)
        except (ConnectionError, ssl.SSLEOFError):
            # The server closes a connection that has been idle for a while.
            self._connection.close()
            return self._exchange(method, target, payload, headers)

    def create(self, manifest: Manifest, **query: str) -> Manifest:
        return _checked(self.request("POST", self.collection_path(manifest), manifest, **query))

    def get(self, manifest: Manifest) -> Manifest:
        return _checked(self.request("GET", self.path(manifest)))

    def list(self, api_version: str, kind: str, **query: str) -> list[Manifest]:
        """The objects of all namespaces, each with the apiVersion and kind that a list omits."""
        path = self._all_namespaces_path(api_version, kind)
        items = _checked(self.request("GET", path, None, **query))["items"]
        return [{"apiVersion": api_version, "kind": kind, **item} for item in items]

    def watch(self, api_version: str, kind: str, **query: str) -> Iterator[Manifest]:
        """Opens the watch at once and yields its events. The client is busy until it ends."""
        path = self._all_namespaces_path(api_version, kind)
        target = f"{path}?{urlencode({**query, 'watch': 'true'})}"
        self._connection.request("GET", target, None, {"Authorization": f"Bearer {self._token}"})
        return _events(self._connection.getresponse())

    def patch(self, manifest: Manifest, changes: Manifest, subresource: str = "") -> Manifest:
        """Applies a JSON merge patch, to the object or to a subresource such as `status`."""
        path = f"{self.path(manifest)}/{subresource}" if subresource else self.path(manifest)
        merge = "application/merge-patch+json"
        return _checked(self.request("PATCH", path, changes, content_type=merge))

    def delete(self, manifest: Manifest, grace_seconds: int = 0) -> Manifest:
        """With a grace period a bound pod stays, terminating, since no kubelet finishes it."""
        options = {"gracePeriodSeconds": grace_seconds, "propagationPolicy": "Background"}
        return _checked(self.request("DELETE", self.path(manifest), options))

    def path(self, manifest: Manifest) -> str:
        return f"{self.collection_path(manifest)}/{manifest['metadata']['name']}"

    def collection_path(self, manifest: Manifest) -> str:
        resource = self._resource(manifest["apiVersion"], manifest["kind"])
        namespace = manifest.get("metadata", {}).get("namespace") or "default"
        scope = f"/namespaces/{namespace}" if resource["namespaced"] else ""
        return f"{_group_path(manifest['apiVersion'])}{scope}/{resource['name']}"

    def _all_namespaces_path(self, api_version: str, kind: str) -> str:
        return f"{_group_path(api_version)}/{self._resource(api_version, kind)['name']}"

    def _resource(self, api_version: str, kind: str) -> Manifest:
        if (api_version, kind) not in self._resources:
            for resource in _checked(self.request("GET", _group_path(api_version)))["resources"]:
                if "/" not in resource["name"]:
                    self._resources[api_version, resource["kind"]] = resource
        return self._resources[api_version, kind]

    def _exchange(
        self, method: str, target: str, payload: bytes | None, headers: dict[str, str]
    ) -> Response:
        self._connection.request(method, target, payload, headers)
        reply = self._connection.getresponse()
        text = reply.read().decode()
        is_json = reply.getheader("Content-Type", "").startswith("application/json")
        warnings = tuple(reply.headers.get_all("Warning", []))
        return Response(reply.status, json.loads(text) if is_json else text, warnings)


def _group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def _events(reply: HTTPResponse) -> Iterator[Manifest]:
    if reply.status != HTTPStatus.OK:
        raise ApiError(Response(reply.status, reply.read().decode()))
    for line in reply:
        event = json.loads(line)
        if event["type"] == "ERROR":
            raise ApiError(Response(event["object"]["code"], event["object"]))
        yield event


def _checked(response: Response) -> Manifest:
    if not response.ok:
        raise ApiError(response)
    body: Manifest = response.body
    return body
