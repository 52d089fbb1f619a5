"""How the process starts and ends. Until Ctrl-C is in hand, it imports next to nothing."""

import errno
import gc
import os
import signal
import sys

TYPE_CHECKING = False  # Importing `typing` would leave Ctrl-C unhandled for longer.
if TYPE_CHECKING:
    from typing import NoReturn

_UNUSABLE = 2
_KILLED_BY = 128
INTERRUPTED = _KILLED_BY + signal.SIGINT
_SIGPIPE = 13  # Windows has no such signal, and so no name for it.
PIPE_CLOSED = _KILLED_BY + _SIGPIPE


class _Interrupts:
    """Remembers Ctrl-C, since an import that it breaks raises something else in its place."""

    seen = False

    def handle(self, *_: object) -> "NoReturn":
        self.seen = True
        raise KeyboardInterrupt

    def unraisable(self, report: "sys.UnraisableHookArgs") -> None:
        """In a finaliser, Python would print the interrupt and then carry on."""
        if self.seen:
            _end_as_by(signal.SIGINT)
        sys.__unraisablehook__(report)


def main() -> None:
    interrupts = _Interrupts()
    # A job in the background inherits an order to ignore Ctrl-C, which stands.
    listening = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        try:
            if listening:
                signal.signal(signal.SIGINT, interrupts.handle)
            sys.unraisablehook = interrupts.unraisable
            _run()
        finally:
            # All is tidied up by now, so a further Ctrl-C may simply end the process.
            if listening:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
    except BaseException as error:
        _end_after(error, interrupts.seen)
        raise


def _run() -> None:
    # A run makes millions of long-lived objects and next to no cyclic garbage.
    gc.set_threshold(200_000, 50, 100)
    # NumPy's BLAS would start a thread for each core, at a cost and to no use here.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    from bayplan.cli.completion import VARIABLE, complete_for_kubectl
    from bayplan.cli.main import bayplan

    called_as = os.path.basename(sys.argv[0]).removesuffix(".exe")  # noqa: PTH119
    try:
        if called_as == "kubectl_complete-bayplan":
            complete_for_kubectl(bayplan, sys.argv[1:])
        else:
            name = "kubectl bayplan" if called_as == "kubectl-bayplan" else "bayplan"
            bayplan(sys.argv[1:], prog_name=name, complete_var=VARIABLE)
    finally:
        # Spares the last collection, which would walk the whole cluster.
        gc.freeze()
        sys.stdout.flush()


def _end_after(error: BaseException, interrupted: bool) -> None:
    """Returns if Python's own way of ending on `error` is right."""
    # rich answers a closed pipe with status 1, which here means findings.
    if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):
        _end_as_by(_SIGPIPE)
    if isinstance(error, SystemExit):
        # A command that has caught Ctrl-C, to report what it did, chooses its own status.
        if error.code in (INTERRUPTED, PIPE_CLOSED):
            _end_as_by(signal.SIGINT if error.code == INTERRUPTED else _SIGPIPE)
    elif interrupted or isinstance(error, KeyboardInterrupt):
        _end_as_by(signal.SIGINT)
    elif isinstance(error, MemoryError):
        _fail("there is not enough memory for this input")
    elif isinstance(error, OSError) and error.errno == errno.ENOSPC:
        _fail("cannot write the output: no space is left on the device")


def _end_as_by(number: int) -> "NoReturn":
    """A shell stops its loop or script only for a child that the signal itself has ended."""
    if os.name == "posix":
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
    os._exit(_KILLED_BY + number)


def _fail(cause: str) -> "NoReturn":
    try:
        os.write(2, f"bayplan: {cause}\n".encode())
    finally:
        os._exit(_UNUSABLE)
