"""Tells listeners of every change to every pod, in the order in which the API server stored it."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from tests.conformance.control_plane.client import Client, Manifest

Listener = Callable[[str, Manifest], None]
"""Takes ADDED, MODIFIED or DELETED, and the pod. It must not block."""


class PodWatch:
    """A context manager around one thread."""

    def __init__(self, client: Client, listeners: Sequence[Listener]) -> None:
        self._client = client
        self._listeners = listeners
        self._stopping = threading.Event()
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        version = self._client.request("GET", "/api/v1/pods").body["metadata"]["resourceVersion"]
        self._following = self._thread.submit(self._follow, version)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.shutdown()
        self._following.result()

    def _follow(self, version: str) -> None:
        # Short watches, each resuming where the last ended, let the thread notice the end.
        while not self._stopping.is_set():
            events = self._client.watch("v1", "Pod", resourceVersion=version, timeoutSeconds="1")
            for event in events:
                version = event["object"]["metadata"]["resourceVersion"]
                for listener in self._listeners:
                    listener(event["type"], event["object"])
