"""One program of the control plane, running as a child process with its output in a file."""

import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 120.0

Result = TypeVar("Result")


class ControlPlaneError(Exception):
    """The judge itself did not install, start or answer. This says nothing about bayplan."""


def free_ports(count: int) -> list[int]:
    """All are held open together, so that the same port is not handed out twice."""
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.socket()) for _ in range(count)]
        for listener in listeners:
            listener.bind((LOOPBACK, 0))
        return [listener.getsockname()[1] for listener in listeners]


def wait_for(
    probe: Callable[[], Result | None],
    what: str,
    *,
    interval: float = 0.02,
    patience: float = PATIENCE_SECONDS,
) -> Result:
    """Calls `probe` until it returns something true, and returns that."""
    deadline = time.monotonic() + patience
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise ControlPlaneError(f"waited {patience:.0f} s in vain for {what}")
        time.sleep(interval)
    return result


class Process:
    def __init__(self, program: Path, flags: Sequence[str], log: Path) -> None:
        self.name = program.name
        self.log = log
        # Removed rather than truncated: a reader of the previous run's log may still hold it.
        log.unlink(missing_ok=True)
        with log.open("wb") as output:
            self._child = subprocess.Popen(
                [program, *flags], stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def check_alive(self) -> None:
        if self._child.poll() is not None:
            ending = self.log.read_text(errors="replace")[-2000:]
            raise ControlPlaneError(f"{self.name} exited with {self._child.returncode}:\n{ending}")

    def stop(self) -> None:
        """Kills outright: no state is worth saving, and a graceful API server takes a minute."""
        self._child.kill()
        self._child.wait()
