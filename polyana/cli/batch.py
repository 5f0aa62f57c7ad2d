"""One piece of work per file, so that a file that fails or hangs loses no other's result."""

from __future__ import annotations

import math
import signal
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, TypeVar

import typer

from polyana.budget import limits
from polyana.cli.options import limit_settings
from polyana.errors import LimitError, PolyanaError, SourceError
from polyana.jobs import run_jobs

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

R = TypeVar("R")


def for_each_file(
    context: typer.Context, work: Callable[[str], R], files: Sequence[str], jobs: int = 1
) -> list[R | PolyanaError]:
    """The result or the error of each file, under `--timeout` and `--limit`; errors are printed.

    `work` and its results must pickle.
    """
    timeout = context.meta.get("polyana.timeout")
    changes = limit_settings(context.meta.get("polyana.limit"))
    attempt: Callable[[str], R | PolyanaError] = partial(_attempt, changes, work)
    bar = f"{len(files)} files" if len(files) > 1 and sys.stderr.isatty() else None
    if timeout is None and jobs == 1:
        return _collect(run_jobs(attempt, files, None, bar), files, bar is None)
    from concurrent.futures import ThreadPoolExecutor

    ended = Event()
    with ThreadPoolExecutor(jobs) as threads:
        try:
            results = run_jobs(partial(_in_process, attempt, timeout, ended), files, threads, bar)
            return _collect(results, files, bar is None)
        finally:
            ended.set()  # after Ctrl-C, the threads must not go on waiting


def exit_if_any_failed(results: Sequence[object]) -> None:
    if any(isinstance(result, PolyanaError) for result in results):
        raise typer.Exit(1)


def _collect(results: Iterable[R], files: Sequence[str], count_off: bool) -> list[R]:
    collected: list[R] = []
    for result in results:
        path = files[len(collected)]
        collected.append(result)
        if count_off and len(files) > 1:
            print(f"[{len(collected)}/{len(files)}] {path}", file=sys.stderr)
        if isinstance(result, PolyanaError):
            print_error(path, result)
    return collected


def print_error(path: str, error: PolyanaError) -> None:
    named = isinstance(error, SourceError) or str(error).startswith(path)
    print(f"error: {error}" if named else f"error: {path}: {error}", file=sys.stderr)


def _attempt(changes: dict[str, float], work: Callable[[str], R], path: str) -> R | PolyanaError:
    try:
        with limits(**changes):
            return work(path)
    except PolyanaError as error:
        return error


def _in_process(
    work: Callable[[str], R], timeout: float | None, ended: Event, path: str
) -> R | PolyanaError:
    """The work in a process of its own, which is ended at the timeout whatever it is doing."""
    import multiprocessing

    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["polyana.cli.main"])
    receiver, sender = processes.Pipe(duplex=False)
    worker = processes.Process(target=_send, args=(sender, partial(work, path)), daemon=True)
    with receiver:
        with sender:
            worker.start()
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        try:
            while not receiver.poll(min(0.1, max(0, deadline - time.monotonic()))):
                if ended.is_set():
                    return PolyanaError("the command was interrupted")
                if time.monotonic() >= deadline:
                    return LimitError(f"no answer within the timeout of {timeout:g} s")
            result: R = receiver.recv()
            return result
        except EOFError:
            return PolyanaError("the worker process ended without an answer")
        finally:
            worker.kill()
            worker.join()


def _send(sender: Connection, job: Callable[[], object]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command ends its workers
    sender.send(job())
