"""`polyana analyze`."""

import json
from collections import Counter
from functools import partial
from typing import Annotated

import typer

from polyana.api.kernel import Kernel
from polyana.api.report import Record, document, error_record, kernel_record
from polyana.cli import options
from polyana.cli.batch import exit_if_any_failed, for_each_file
from polyana.errors import PolyanaError


def analyze(
    context: typer.Context,
    files: options.Files,
    include: options.Include = None,
    define: options.Define = None,
    function: options.Function = None,
    param: options.Param = None,
    assume: options.Assume = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    witnesses: Annotated[
        bool, typer.Option("--witnesses", help="Give every dependence with a witness.")
    ] = False,
    jobs: options.Jobs = 1,
    timeout: options.Timeout = None,
    limit: options.Limit = None,
) -> None:
    """Show each kernel's loops, trip counts and dependences."""
    selection = options.Selection(function, include, define, param, assume)
    work = partial(_report, selection, as_json, witnesses)
    results = for_each_file(context, work, files, jobs)
    reports = [x for result in results if not isinstance(result, PolyanaError) for x in result]
    if as_json:
        failures = [(path, x) for path, x in zip(files, results) if isinstance(x, PolyanaError)]
        print(json.dumps(document(reports, [error_record(*failure) for failure in failures])))
    elif reports:
        print("\n\n".join(report["text"] for report in reports))
    exit_if_any_failed(results)


def _report(
    selection: options.Selection, as_json: bool, witnesses: bool, path: str
) -> list[Record]:
    return [
        kernel_record(kernel, witnesses) if as_json else {"text": _text(path, kernel, witnesses)}
        for kernel in selection.kernels(path)
    ]


def _text(path: str, kernel: Kernel, witnesses: bool) -> str:
    dependences = kernel.dependences()
    kinds = Counter(d.kind for d in dependences)
    inexact = sum(not d.exact for d in dependences)
    summary = (
        f"{sum(loop.parallel for loop in kernel.loops)} of {len(kernel.loops)} loops parallel; "
        f"dependences: {kinds['flow']} flow, {kinds['anti']} anti, {kinds['output']} output; "
        + (f"{inexact} not exact" if inexact else "all exact")
    )
    listing = [f"  {repr(d)[1:-1]}\n    {d.witness()}" for d in dependences if witnesses]
    return "\n".join([f"{path}: {kernel}", summary, *listing])
