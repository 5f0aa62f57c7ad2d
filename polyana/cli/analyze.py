"""`polyana analyze`."""

import json
from collections import Counter
from functools import partial
from typing import Annotated, NamedTuple

import typer

from polyana.analysis.describe import describe
from polyana.api.kernel import Kernel
from polyana.api.report import Record, document, error_record, kernel_record
from polyana.cli import options
from polyana.cli.batch import exit_if_any_failed, for_each_file
from polyana.cli.counts import add_counts, count_lines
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
    counts: Annotated[
        bool, typer.Option("--counts", help="Add iteration counts, operations and footprints.")
    ] = False,
    jobs: options.Jobs = 1,
    timeout: options.Timeout = None,
    limit: options.Limit = None,
) -> None:
    """Show each kernel's loops, trip counts and dependences."""
    selection = options.Selection(function, include, define, param, assume)
    work = partial(_reports, selection, _Contents(as_json, witnesses, counts))
    results = for_each_file(context, work, files, jobs)
    reports = [x for result in results if not isinstance(result, PolyanaError) for x in result]
    if as_json:
        failures = [(path, x) for path, x in zip(files, results) if isinstance(x, PolyanaError)]
        print(json.dumps(document(reports, [error_record(*failure) for failure in failures])))
    elif reports:
        print("\n\n".join(report["text"] for report in reports))
    exit_if_any_failed(results)


class _Contents(NamedTuple):
    as_json: bool
    witnesses: bool
    counts: bool


def _reports(selection: options.Selection, contents: _Contents, path: str) -> list[Record]:
    return [
        _record(kernel, contents) if contents.as_json else {"text": _text(path, kernel, contents)}
        for kernel in selection.kernels(path)
    ]


def _record(kernel: Kernel, contents: _Contents) -> Record:
    record = kernel_record(kernel, contents.witnesses)
    return add_counts(record, kernel) if contents.counts else record


def _text(path: str, kernel: Kernel, contents: _Contents) -> str:
    dependences = kernel.dependences()
    kinds = Counter(d.kind for d in dependences)
    inexact = sum(not d.exact for d in dependences)
    lines = [
        f"{path}: {kernel}",
        f"{sum(loop.parallel for loop in kernel.loops)} of {len(kernel.loops)} loops parallel; "
        f"dependences: {kinds['flow']} flow, {kinds['anti']} anti, {kinds['output']} output; "
        + (f"{inexact} not exact" if inexact else "all exact"),
    ]
    if contents.witnesses:
        lines += [f"  {describe(d._model)}\n    {d.witness()}" for d in dependences]
    if contents.counts:
        lines += count_lines(kernel)
    return "\n".join(lines)
