"""Stands in for every node's kubelet: starts bound pods and finishes terminating ones."""

import itertools
import queue
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple, Self

from tests.conformance.control_plane.client import ApiError, Client, Manifest, Response

_TICK_SECONDS = 0.005
# The pod has gone, or a StatefulSet has given its name to another, whose uid cannot be patched.
_OVERTAKEN = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY)


class Pace(NamedTuple):
    """The least and the most seconds that a pod takes. Each pod draws its own."""

    start: tuple[float, float] = (0.0, 0.0)
    stop: tuple[float, float] = (0.0, 0.0)


class Kubelet:
    """A context manager. Give `notice` to a PodWatch, and set `paces` by namespace at any time."""

    def __init__(self, client: Client) -> None:
        self.paces: dict[str, Pace] = {}
        self._client = client
        self._dice = random.Random(0)
        self._planned: set[tuple[str, Callable]] = set()
        self._tasks: queue.PriorityQueue = queue.PriorityQueue()
        self._order = itertools.count()
        self._stopping = threading.Event()
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        self._working = self._thread.submit(self._work)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.shutdown()
        self._working.result()

    def notice(self, change: str, pod: Manifest) -> None:
        if change == "DELETED" or "nodeName" not in pod["spec"]:
            return
        pace = self.paces.get(pod["metadata"]["namespace"], Pace())
        if "deletionTimestamp" in pod["metadata"]:
            self._plan(self._finish, pod, pace.stop)
        else:
            self._plan(self._start, pod, pace.start)

    def _plan(self, action: Callable, pod: Manifest, seconds: tuple[float, float]) -> None:
        task = (pod["metadata"]["uid"], action)
        if task not in self._planned:
            self._planned.add(task)
            due = time.monotonic() + self._dice.uniform(*seconds)
            self._tasks.put((due, next(self._order), action, pod))

    def _work(self) -> None:
        while not self._stopping.is_set():
            if self._tasks.empty() or self._tasks.queue[0][0] > time.monotonic():
                time.sleep(_TICK_SECONDS)
                continue
            _, _, action, pod = self._tasks.get()
            response = action(pod)
            if not response.ok and response.status not in _OVERTAKEN:
                raise ApiError(response)

    def _start(self, pod: Manifest) -> Response:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        conditions = [
            {"type": name, "status": "True", "lastTransitionTime": now}
            for name in ("PodScheduled", "Ready")
        ]
        status = {"phase": "Running", "startTime": now, "conditions": conditions}
        changes = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        path, merge = f"{self._client.path(pod)}/status", "application/merge-patch+json"
        return self._client.request("PATCH", path, changes, content_type=merge)

    def _finish(self, pod: Manifest) -> Response:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        return self._client.request("DELETE", self._client.path(pod), options)
