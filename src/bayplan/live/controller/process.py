"""Runs the loop's threads until a signal comes, or until one of them cannot go on."""

import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread

from bayplan.live.client import Client
from bayplan.live.controller.endpoints import serving
from bayplan.live.controller.loop import Loop
from bayplan.live.controller.settings import Settings
from bayplan.live.controller.status import Log, Note, Status

_GRACE_SECONDS = 5
_WAKE_SECONDS = 0.1


def run_until_stopped(
    client: Client, settings: Settings, address: tuple[str, int] | None, log: Log
) -> None:
    """For the main thread. On SIGTERM or SIGINT it finishes the nodes in hand, and returns."""
    stop = Event()
    # Unlike an Event, a SimpleQueue may be used from a signal handler.
    endings: SimpleQueue[Exception | None] = SimpleQueue()
    status = Status(log)

    def launch(task: Callable[[Event], None]) -> Thread:
        def guarded() -> None:
            try:
                task(stop)
            except Exception as error:
                endings.put(error)

        # A thread that is stuck in a call is left behind: each write is whole or not made.
        thread = Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGINT):
            before = signal.signal(number, lambda *_: endings.put(None))
            stack.callback(signal.signal, number, before)
        if address:
            bound = stack.enter_context(serving(address, status))
            log(Note(None, "Listening", f"/healthz, /readyz and /metrics are at http://{bound}"))
        worker = launch(lambda _: Loop(client, settings, status).run(stop, launch))
        error = _wait_for(endings)
        stop.set()
        worker.join(_GRACE_SECONDS)
        status.log = lambda _: None
    if error:
        raise error
    log(Note(None, "Stopped", "Asked to stop."))


def _wait_for(endings: SimpleQueue[Exception | None]) -> Exception | None:
    """Any thread may receive a signal, but its handler runs only when the main thread wakes."""
    while True:
        with suppress(Empty):
            return endings.get(timeout=_WAKE_SECONDS)
