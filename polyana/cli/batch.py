"""One piece of work per file, so that a file that fails or hangs loses no other's result."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import typer

from polyana.budget import current_limits, limits
from polyana.cli.options import integers
from polyana.errors import LimitError, PolyanaError, SourceError
from polyana.jobs import run_jobs, within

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
    attempt: Callable[[str], R | PolyanaError] = partial(_attempt, work)
    bar = f"{len(files)} files" if len(files) > 1 and sys.stderr.isatty() else None
    with limits(**integers(context.meta.get("polyana.limit"), "--limit")):
        if timeout is None and jobs == 1:
            return _collect(run_jobs(attempt, files, None, bar), files, bar is None)
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(jobs) as threads:
            results = run_jobs(partial(_in_process, attempt, timeout), files, threads, bar)
            return _collect(results, files, bar is None)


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
            named = isinstance(result, SourceError) or str(result).startswith(path)
            print(f"error: {result}" if named else f"error: {path}: {result}", file=sys.stderr)
    return collected


def _attempt(work: Callable[[str], R], path: str) -> R | PolyanaError:
    try:
        return work(path)
    except PolyanaError as error:
        return error


def _in_process(work: Callable[[str], R], timeout: float | None, path: str) -> R | PolyanaError:
    """isl cannot be interrupted, so the only clock that holds is one that ends its process."""
    import multiprocessing

    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["polyana.cli.main"])
    receiver, sender = processes.Pipe(duplex=False)
    job = partial(within, current_limits(), work, path)
    worker = processes.Process(target=_send, args=(sender, job), daemon=True)
    with receiver:
        with sender:
            worker.start()
        try:
            if not receiver.poll(timeout):
                return LimitError(f"no answer within the timeout of {timeout:g} s")
            result: R = receiver.recv()
            return result
        except EOFError:
            return PolyanaError("the worker process ended without an answer")
        finally:
            worker.kill()
            worker.join()


def _send(sender: Connection, job: Callable[[], object]) -> None:
    sender.send(job())
