"""`polyana crosscheck`."""

from functools import partial
from typing import Annotated

import typer

from polyana.api import crosscheck as api
from polyana.checking.report import CrosscheckReport
from polyana.cli import options
from polyana.cli.batch import exit_if_any_failed, for_each_file
from polyana.errors import PolyanaError


def crosscheck(
    context: typer.Context,
    files: options.Files,
    include: options.Include = None,
    define: options.Define = None,
    function: options.Function = None,
    param: options.Param = None,
    assume: options.Assume = None,
    like: options.Like = None,
    points: Annotated[
        int, typer.Option(min=1, help="Trace each run for a hundred times as many steps.")
    ] = 200,
    jobs: options.Jobs = 1,
    timeout: options.Timeout = None,
    limit: options.Limit = None,
) -> None:
    """Compare each kernel's analysis with isl and with traced runs. Exit with 1 if they differ."""
    work = partial(
        _reports, options.Selection(function, include, define, param, assume, like), points
    )
    results = for_each_file(context, work, files, jobs)
    reports = [
        (path, report)
        for path, result in zip(files, results)
        if not isinstance(result, PolyanaError)
        for report in result
    ]
    if reports:
        print("\n\n".join(f"{path}: {report}" for path, report in reports))
    exit_if_any_failed(results)
    if not all(report for _, report in reports):
        raise typer.Exit(1)


def _reports(selection: options.Selection, points: int, path: str) -> list[CrosscheckReport]:
    return [api.crosscheck(kernel, points) for kernel in selection.kernels(path)]
