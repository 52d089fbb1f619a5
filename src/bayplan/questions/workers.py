"""Runs independent work on several cores.

A worker is a fork, so it starts with the simulation as it is, and only its result is copied back.
Forking is unsafe in a program that has threads, so it is off unless the environment asks for it,
as the `bayplan` command does.
"""

import gc
import os
import signal
from collections.abc import Callable, Sequence
from threading import Thread
from typing import Any, TypeVar

from bayplan.model.errors import BayplanError, UsageError

T = TypeVar("T")

_VARIABLE = "BAYPLAN_WORKERS"
_FEWEST_PODS_WORTH_A_FORK = 100
_tasks_of_this_worker: list[Callable[[], Any]] = []


def in_workers(tasks: Sequence[Callable[[], T]], *, pods: int) -> list[T]:
    """Each task must leave what it shares as it found it. `pods` is the size of their cluster."""
    workers = min(_most_workers(), len(tasks))
    if workers < 2 or pods < _FEWEST_PODS_WORTH_A_FORK or _tasks_of_this_worker:
        return [task() for task in tasks]
    # Imported here, since that takes as long as the plan of a small cluster.
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(workers, get_context("fork"), _start, (tasks,))
    try:
        # Python would drop a KeyboardInterrupt that came in the middle of a fork.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            results = pool.map(_run, range(len(tasks)))
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return list(results)
    except BrokenProcessPool as error:
        text = f"a worker process was killed. If memory ran out, {_VARIABLE}=1 needs less"
        raise BayplanError(text) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _most_workers() -> int:
    given = os.environ.get(_VARIABLE) or "1"
    if not given.isdecimal() or not int(given):
        raise UsageError(f"{_VARIABLE} is a number of processes, 1 or more, not {given!r}")
    return int(given) if hasattr(os, "fork") else 1


def _start(tasks: Sequence[Callable[[], Any]]) -> None:
    _tasks_of_this_worker.extend(tasks)
    # A collection would write to every inherited object, and so copy all the shared memory.
    gc.freeze()
    # Ctrl-C reaches the parent too, which alone says anything about it.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    """A killed parent would otherwise leave the worker waiting, with the output's pipe open."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _run(index: int) -> Any:
    return _tasks_of_this_worker[index]()
