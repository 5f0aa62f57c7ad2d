"""`polyana analyze`."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from polyana.analysis.describe import describe
from polyana.api.kernel import Kernel
from polyana.api.languages import FORMATS
from polyana.api.report import Record, document, each_of, error_record, kernel_record
from polyana.cli import options
from polyana.cli.batch import exit_if_any_failed, for_each_file, print_error
from polyana.cli.cache import add_misses, miss_lines
from polyana.cli.counts import add_counts, count_lines
from polyana.cli.files import replace_file
from polyana.display import page
from polyana.errors import InvalidArgumentError, PolyanaError


def analyze(
    context: typer.Context,
    files: options.Files,
    include: options.Include = None,
    define: options.Define = None,
    function: options.Function = None,
    param: options.Param = None,
    assume: options.Assume = None,
    like: options.Like = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    witnesses: Annotated[
        bool, typer.Option("--witnesses", help="Give every dependence with a witness.")
    ] = False,
    counts: Annotated[
        bool, typer.Option("--counts", help="Add iteration counts, operations and footprints.")
    ] = False,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also write a self-contained page."),
    ] = None,
    jobs: options.Jobs = 1,
    timeout: options.Timeout = None,
    limit: options.Limit = None,
    cache: Annotated[
        str | None,
        typer.Option(
            metavar="SIZES", help="Predict misses in caches such as 32K,1M, or `machine`."
        ),
    ] = None,
    line_bytes: Annotated[int, typer.Option(min=1, help="The size of a cache line.")] = 64,
) -> None:
    """Show each kernel's loops, trip counts and dependences."""
    if html:
        _check_page(html)
    selection = options.Selection(function, include, define, param, assume, like)
    work = partial(
        _reports,
        selection,
        _Contents(as_json, witnesses, counts, html is not None, cache, line_bytes),
    )
    results = for_each_file(context, work, files, jobs)
    reports: list[_Report] = []
    failures: list[tuple[str, PolyanaError]] = []
    for path, result in zip(files, results):
        if isinstance(result, PolyanaError):
            failures.append((path, result))
            continue
        reports += result[0]
        for error in result[1]:
            failures.append((path, error))
            print_error(path, error)
    printed = [report.printed for report in reports]
    if as_json:
        print(json.dumps(document(printed, [error_record(*failure) for failure in failures])))
    elif printed:
        print("\n\n".join(printed))
    if html:
        errors = [page.error_section(*failure) for failure in failures]
        sections = [report.section for report in reports if report.section]
        replace_file(html, page.page(sections + errors).encode())
    exit_if_any_failed([error for _, error in failures])


class _Contents(NamedTuple):
    as_json: bool
    witnesses: bool
    counts: bool
    html: bool
    cache: str | None
    line_bytes: int


class _Report(NamedTuple):
    """One kernel: its record or its text, and its part of the page."""

    printed: Any
    section: page.Section | None


def _check_page(path: Path) -> None:
    page.require_libraries()
    # `--html *.c` would otherwise take the first source for the page, and overwrite it.
    if path.suffix.lower() in FORMATS:
        raise InvalidArgumentError(f"--html takes the name of the page to write, not {path}")


def _reports(
    selection: options.Selection, contents: _Contents, path: str
) -> tuple[list[_Report], list[PolyanaError]]:
    """A report for each kernel of a file, and the errors of the functions that failed."""

    def report(kernel: Kernel) -> _Report:
        return _Report(
            _record(kernel, contents) if contents.as_json else _text(path, kernel, contents),
            page.section(kernel) if contents.html else None,
        )

    errors: list[PolyanaError] = []
    return each_of(selection.kernels(path, errors), report, errors), errors


def _record(kernel: Kernel, contents: _Contents) -> Record:
    record = kernel_record(kernel, contents.witnesses)
    if contents.cache is not None:
        record = add_misses(record, kernel, contents.cache, contents.line_bytes)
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
    if contents.cache is not None:
        lines += miss_lines(kernel, contents.cache, contents.line_bytes)
    return "\n".join(lines)
