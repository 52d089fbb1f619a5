"""Times the `bayplan` command as a user meets it: a whole process, from start to exit."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

JSON_REPLY = ("--fail-on", "never", "-o", "json")

# getrusage counts bytes on macOS and kibibytes elsewhere.
_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: bytes


def median(runs: Sequence[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def run_bayplan(arguments: Sequence[str | Path], source: Path | None = None) -> Run:
    """`source` is a folder to import bayplan from, in place of the installed command."""
    command, environment = [Path(sys.executable).with_name("bayplan"), *arguments], None
    if source:
        command = [sys.executable, "-m", "bayplan", *arguments]
        environment = os.environ | {"PYTHONPATH": str(source)}
    # A file, not a pipe, so that the command never waits for its reader.
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=output, env=environment) as child:
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - started
        if child.returncode != 0:
            raise SystemExit(f"bayplan {arguments[0]} exited with {child.returncode}")
        output.seek(0)
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Run(seconds, cpu_seconds, usage.ru_maxrss * _RSS_UNIT_BYTES, output.read())


def peak_bytes_with_workers(arguments: Sequence[str | Path]) -> int:
    """Counts the memory that the processes share only once. It needs Linux's /proc."""
    command, peak = [Path(sys.executable).with_name("bayplan"), *arguments], 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(OSError, IndexError):  # A process has just ended.
                workers = Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split()
                peak = max(peak, sum(map(_proportional_bytes, (child.pid, *workers))))
            time.sleep(0.2)
    return peak


def _proportional_bytes(pid: int | str) -> int:
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024
