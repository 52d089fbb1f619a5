"""The entry point of the console scripts: signals, process settings and last-resort errors."""

import errno
import gc
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

_MOST_WORKERS = 3
"""Two of a plan's questions take most of its time, and each worker costs memory."""


def main() -> None:
    # With their default actions these end the process quietly, with status 130 and 141. click
    # would exit with 1, which here means findings. A background job keeps ignoring Ctrl-C.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # A run makes millions of long-lived objects and almost no cyclic garbage.
    gc.set_threshold(200_000, 50, 100)
    # NumPy's BLAS would start a thread for each core, which costs time and is not used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    os.environ.setdefault("BAYPLAN_WORKERS", str(min(cores or 1, _MOST_WORKERS)))
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    try:
        _run(Path(sys.argv[0]).name.removesuffix(".exe"), sys.argv[1:])
    except MemoryError:
        _fail("there is not enough memory for this input")
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        _fail("cannot write the output: no space is left on the device")


def _run(program: str, arguments: list[str]) -> None:
    # Imported after the signals are set, so that Ctrl-C during an import is quiet too.
    from bayplan.cli.completion import VARIABLE, complete_for_kubectl
    from bayplan.cli.main import bayplan

    try:
        if program == "kubectl_complete-bayplan":
            complete_for_kubectl(bayplan, arguments)
        else:
            name = "kubectl bayplan" if program == "kubectl-bayplan" else "bayplan"
            bayplan(arguments, prog_name=name, complete_var=VARIABLE)
    finally:
        # Skips the collection at exit, which would walk the whole cluster.
        gc.freeze()
        sys.stdout.flush()


def _fail(cause: str) -> NoReturn:
    """Exits without flushing standard output, which would fail again."""
    try:
        os.write(2, f"bayplan: {cause}\n".encode())
    finally:
        os._exit(2)
