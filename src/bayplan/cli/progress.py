"""Progress on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 2.0
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress_line() -> Iterator[Callable[[str, int, int], None]]:
    """A terminal gets one line that is rewritten; a log gets a new line now and then."""
    on_terminal = sys.stderr.isatty()
    interval = 0.2 if on_terminal else 10.0
    due, has_shown = time.monotonic() + (_QUIET_SECONDS if on_terminal else interval), False

    def show(work: str, done: int, total: int) -> None:
        nonlocal due, has_shown
        if time.monotonic() >= due:
            due, has_shown = time.monotonic() + interval, True
            text = f"bayplan: {work}" + (f", {done:,} of {total:,}" if total > 1 else "")
            sys.stderr.write(f"{_CLEAR_LINE}{text}" if on_terminal else f"{text}\n")
            sys.stderr.flush()

    try:
        yield show
    finally:
        if has_shown and on_terminal:
            sys.stderr.write(_CLEAR_LINE)
