"""The controller that keeps running: workers, fed by a watch of nodes and by EC2's answers."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event, Thread

from bayplan.live.client import Client
from bayplan.live.controller.decision import SLOTS_HELD, has_taint
from bayplan.live.controller.events import Events
from bayplan.live.controller.lookups import Lookups
from bayplan.live.controller.node_watch import NodeWatch
from bayplan.live.controller.observed import ObservedNode
from bayplan.live.controller.placements import Placements, require_aws
from bayplan.live.controller.reconciler import RECOUNT_SECONDS, Outcome, Reconciler, is_rbac
from bayplan.live.controller.settings import Settings
from bayplan.live.controller.status import Note, Status
from bayplan.live.controller.work import WorkQueue
from bayplan.live.ec2 import preload
from bayplan.model.errors import ClusterError, UsageError

WORKERS = 8
"""A node is five calls in a row, so a burst of new ones would queue behind a single worker."""

_LONGEST_RETRY_SECONDS = 15
_BURST, _BURST_SECONDS = 5, 2.0
_IDLE_SECONDS = 0.2
_MOST_UNSENT = 500


@dataclass
class _History:
    """Of one node. Losing it costs at most a repeated warning."""

    said: set[Note] = field(default_factory=set)
    retries: int = 0
    recount_at: float | None = None
    written_at: deque[float] = field(default_factory=lambda: deque(maxlen=_BURST))


class Loop:
    def __init__(self, client: Client, settings: Settings, status: Status) -> None:
        self._settings, self._status = settings, status
        self._queue = WorkQueue()
        self._watch = NodeWatch(client, status, self._changed)
        self._lookups = Lookups(Placements(attempts=1), status, self._enqueue)
        self._reconciler = Reconciler(client, settings, status, self._lookups.placement_of)
        self._events = Events(client, status)
        self._histories: dict[str, _History] = {}
        self._waiting: set[str] = set()
        self._held: set[str] = set()

    def run(self, stop: Event, launch: Callable[[Callable[[Event], None]], Thread]) -> None:
        """Raises if the first list fails, since that is a mistake more often than an outage."""
        self._watch.relist()
        if self._settings.aws:
            self._load_boto3()
            launch(self._lookups.run)
        launch(self._watch.run)
        others = [launch(self._work) for _ in range(WORKERS - 1)]
        self._status.log(Note(None, "Started", f"Watching {len(self._watch.nodes):,} nodes."))
        while not stop.is_set():
            self._status.last_turn = time.monotonic()
            self._turn()
            self._status.gauges.update(
                nodes=len(self._watch.nodes),
                nodes_waiting=len(self._waiting),
                nodes_held=len(self._held),
                queue_length=len(self._queue),
            )
        for worker in others:
            worker.join()
        self._events.send_all()

    def _work(self, stop: Event) -> None:
        while not stop.is_set():
            self._serve(_IDLE_SECONDS)

    def _turn(self) -> None:
        """Of the worker that also sends the Events. Nodes go first, unless those are piling up."""
        unsent = len(self._events.unsent)
        served = unsent < _MOST_UNSENT and self._serve(0 if unsent else _IDLE_SECONDS)
        if unsent and not served:
            self._events.send()

    def _serve(self, patience: float) -> bool:
        if name := self._queue.take(patience):
            self._look_at(name)
            self._queue.done(name)
        return name is not None

    def _load_boto3(self) -> None:
        """Now, so that the first new node need not wait. Off AWS it may well be missing."""
        if any(each.machine for each in self._watch.nodes.values()):
            require_aws()
        with suppress(UsageError):
            preload("ec2")

    def _changed(self, names: Sequence[str]) -> None:
        if self._settings.aws:
            self._lookups.want(filter(None, map(self._watch.nodes.get, names)))
        for name in names:
            self._enqueue(name)

    def _enqueue(self, name: str) -> None:
        """A node that takes no pods until it is done goes first."""
        observed = self._watch.nodes.get(name)
        urgent = observed is not None and has_taint(observed.node, self._settings.startup_taint)
        self._queue.add(name, urgent=urgent)

    def _look_at(self, name: str) -> None:
        if observed := self._watch.nodes.get(name):
            self._reconcile(observed, self._histories.setdefault(name, _History()))
            return
        self._histories.pop(name, None)
        self._lookups.forget(name)
        self._waiting.discard(name)
        self._held.discard(name)

    def _reconcile(self, observed: ObservedNode, history: _History) -> None:
        name, now = observed.node.name, time.monotonic()
        if len(history.written_at) == _BURST and now - history.written_at[0] < _BURST_SECONDS:
            # Something keeps undoing the writes, and racing it would only load the server.
            self._queue.add_later(name, history.written_at[0] + _BURST_SECONDS - now)
            return
        outcome = Outcome(observed)
        recount = history.recount_at is not None and history.recount_at <= now
        failed = not self._attempt(outcome, recount)
        if outcome.lowered:
            history.recount_at = time.monotonic() + RECOUNT_SECONDS
        elif recount and not failed:
            history.recount_at = None
        if outcome.notes and not self._settings.dry_run:
            history.written_at.append(now)
        self._report(outcome, history, failed)
        self._come_back(name, history, failed or name in self._held)

    def _attempt(self, outcome: Outcome, recount: bool) -> bool:
        try:
            self._reconciler.reconcile(outcome, recount=recount)
        except ClusterError as error:
            if is_rbac(error) and error.permission not in self._reconciler.granted:
                raise
            self._status.error("node", str(error), outcome.observed.node.id)
            return False
        return True

    def _report(self, outcome: Outcome, history: _History, failed: bool) -> None:
        node, obstacles = outcome.observed.node, outcome.decision.obstacles
        reasons = {each.reason for each in obstacles}
        _mark(self._held, node.name, SLOTS_HELD in reasons)
        _mark(self._waiting, node.name, failed or bool(reasons - {SLOTS_HELD}))
        warnings = [Note(node.id, o.reason, o.message, True) for o in obstacles if not o.passing]
        # What a dry run would write stays true, like a warning, and is said once.
        standing = [*outcome.notes, *warnings] if self._settings.dry_run else warnings
        for note in (*outcome.notes, *warnings):
            if note not in history.said:
                self._status.log(note)
                if not self._settings.dry_run:
                    self._events.record(outcome.observed, note)
        history.said = set(standing) | (history.said if failed else set())

    def _come_back(self, name: str, history: _History, unfinished: bool) -> None:
        """No event of the node's tells that a pod has left it, or that a call would work now."""
        if unfinished:
            self._queue.add_later(name, min(0.25 * 2**history.retries, _LONGEST_RETRY_SECONDS))
        elif history.recount_at is not None:
            self._queue.add_later(name, history.recount_at - time.monotonic())
        history.retries = min(history.retries + 1, 10) if unfinished else 0


def _mark(names: set[str], name: str, is_member: bool) -> None:
    if is_member:
        names.add(name)
    else:
        names.discard(name)
