"""Kernels as plain data for JSON, one at a time or from many files."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

from polyana.analysis.describe import region_text
from polyana.analysis.formulas import as_text, trip_formula
from polyana.analysis.model import AccessModel
from polyana.analysis.reasons import reasons_of
from polyana.analysis.trip_counts import trip_facts
from polyana.analysis.witness import Instance, Witness, witness_of
from polyana.api.base import KernelBase
from polyana.api.kernel import Kernel
from polyana.api.loading import Defines, Includes, PathLike, load_all, path_list
from polyana.api.views import Loop
from polyana.errors import PolyanaError, SourceError
from polyana.ir.expressions import show
from polyana.jobs import run_jobs
from polyana.readers.failures import collecting, one_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

R = TypeVar("R")
SCHEMA = 1
Record = dict[str, Any]


def analyze(
    paths: PathLike | Iterable[PathLike],
    function: str | None = None,
    include: Includes = (),
    define: Defines = None,
    *,
    executor: Executor | None = None,
    progress: bool = False,
) -> Record:
    """Analyse files, and give the data that `polyana analyze --json` prints.

    A file or function that cannot be read raises nothing. It is listed under "errors".

    Args:
        paths: One file or several.
        function: Analyse only the function with this name.
        include: As for `load`.
        define: As for `load`.
        executor: Any `concurrent.futures.Executor`, to work on several files at once.
        progress: Show a progress bar.

    Raises:
        InvalidArgumentError: `executor` is not an executor.

    Examples:
        >>> import polyana as pa
        >>> report = pa.analyze(["examples/matmul.c", "missing.c"])
        >>> len(report["kernels"]), [error["file"] for error in report["errors"]]
        (1, ['missing.c'])
    """
    work = partial(_analyze_file, function=function, include=path_list(include), define=define)
    parts = list(run_jobs(work, path_list(paths), executor, "Analysing" if progress else None))
    kernels = [kernel for found, _ in parts for kernel in found]
    return document(kernels, [error for _, errors in parts for error in errors])


def _analyze_file(path: str, **options: Any) -> tuple[list[Record], list[Record]]:
    errors: list[PolyanaError] = []
    try:
        records = each_of(load_all(path, errors=errors, **options), kernel_record, errors)
    except PolyanaError as error:
        records, errors = [], [error]
    return records, [error_record(path, error) for error in errors]


def each_of(
    kernels: list[Kernel], work: Callable[[Kernel], R], errors: list[PolyanaError]
) -> list[R]:
    """The results for the kernels of one file. One that fails adds to `errors` instead."""
    results = []
    for kernel in kernels:
        with collecting(errors), one_of(kernel.name, ()):
            results.append(work(kernel))
    return results


def document(kernels: list[Record], errors: list[Record]) -> Record:
    return {"schema": SCHEMA, "kernels": kernels, "errors": errors}


def error_record(path: str, error: PolyanaError) -> Record:
    line = error.line if isinstance(error, SourceError) and error.file == path else 0
    return {"file": path, "line": line or None, "message": str(error), "function": error.function}


def kernel_record(kernel: Kernel, witnesses: bool = False) -> Record:
    @cache
    def access(model: AccessModel) -> Record:
        node = model.statement.node
        place = {"statement": node.name, "array": model.array, "line": node.location.line}
        return {**place, "text": show(model.ref), "exact": model.exact, **_reasons(kernel, model)}

    source, domain = kernel._program.source, cache(region_text)
    return {
        "name": kernel.name,
        "file": source and source.file,
        "parameters": list(kernel.parameters),
        "assumptions": list(kernel.assumptions),
        "notes": list(kernel.notes),
        "loops": [_loop_record(loop) for loop in kernel.loops],
        "statements": [
            {
                "name": s.name,
                "line": s.line,
                "text": s.text,
                "loops": [loop.name for loop in s.loops],
                "domain": domain(s._model.region, s._model.scope),
                "exact": s.exact,
                **_reasons(kernel, s._model),
                "reads": [access(a._model) for a in s.reads],
                "writes": [access(a._model) for a in s.writes],
            }
            for s in kernel.statements
        ],
        "dependences": [
            {
                "source": access(d.source),
                "sink": access(d.sink),
                "kind": d.kind,
                "depth": d.depth,
                "distance": list(map(list, d.distance)),
                "direction": list(d.direction),
                "exact": d.exact,
                **_reasons(kernel, d),
                **({"witness": _witness_record(witness_of(d))} if witnesses else {}),
            }
            for d in kernel._dependences
        ],
    }


def _reasons(kernel: KernelBase, part: Any) -> Record:
    """A key that only what is not exact has."""
    return {} if part.exact else {"reasons": [x._asdict() for x in reasons_of(kernel._model, part)]}


def _loop_record(loop: Loop) -> Record:
    formula = trip_formula(loop._kernel._model, loop._model)
    facts = trip_facts(loop._kernel._model, loop._model)
    return {
        "name": loop.name,
        "line": loop.line,
        "depth": loop.depth,
        "trip_count": formula and as_text(formula),
        "constant_trip_count": facts.constant,
        "trip_count_divisor": facts.divisor,
        "exact": loop.exact,
        **_reasons(loop._kernel, loop._model),
        "parallel": loop.parallel,
        "reductions": [{**x._asdict(), "statements": list(x.statements)} for x in loop.reductions],
    }


def _witness_record(witness: Witness) -> Record:
    def indices(instance: Instance) -> dict[str, int]:
        return dict(zip(instance.index_names, instance.indices))

    ends = {"source": indices(witness.source), "sink": indices(witness.sink)}
    return {"parameters": witness.parameters, **ends, "cell": list(witness.cell)}
