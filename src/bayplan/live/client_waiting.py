"""A limit on the whole wait for a reply's headers.

A socket's timeout limits each read alone, and does not cover looking up a name. So the request is
made in a thread that can be left behind.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from urllib3 import BaseHTTPResponse

_GLANCE_SECONDS = 0.1


def reply_within(
    request: Callable[[], BaseHTTPResponse], *, timeout: float, stop: Callable[[], bool]
) -> BaseHTTPResponse:
    """Raises what `request` raises, TimeoutError, or once `stop` holds, ConnectionAbortedError."""
    outcome: Future[BaseHTTPResponse] = Future()

    def work() -> None:
        try:
            outcome.set_result(request())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name="bayplan-request", daemon=True).start()
    deadline = time.monotonic() + timeout
    while not wait([outcome], _GLANCE_SECONDS).done:
        if stop() or time.monotonic() > deadline:
            outcome.add_done_callback(_discard)
            raise (
                ConnectionAbortedError("the connection has been closed") if stop() else TimeoutError
            )
    return outcome.result()


def _discard(outcome: Future[BaseHTTPResponse]) -> None:
    if outcome.exception() is None:
        outcome.result().close()
