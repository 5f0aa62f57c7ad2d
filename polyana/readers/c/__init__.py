"""Reads C: preprocess, parse, find the regions, translate them, and settle what may wrap."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from polyana.errors import Location, PolyanaError, SourceError, UnknownNameError
from polyana.ir.nodes import Program, Source
from polyana.readers.c.fragments import infer_types
from polyana.readers.c.kernels import translate
from polyana.readers.c.regions import Scop, Survey, scops_of, whole_body
from polyana.readers.c.syntax.preprocess import preprocess
from polyana.readers.c.syntax.unit import Function, Unit
from polyana.readers.failures import one_of, within_the_stack

__all__ = ["read_c", "read_cpp"]

_Regions = dict[str, tuple[Function, Scop | PolyanaError]]


def read_c(
    text: str,
    file: str,
    function: str | None = None,
    include: Sequence[str] = (),
    define: Mapping[str, object] | None = None,
    is_cpp: bool = False,
) -> list[Program]:
    """Each `#pragma scop` region of the file, or else each function with loops.

    >>> text = "void f(int n, int A[n]) { for (int i = 0; i < n; i++) A[i] = 0; }"
    >>> (clear,) = read_c(text, "f.c")
    >>> clear.name, clear.parameters
    ('f', ('n',))
    """
    with within_the_stack(file):
        unit = Unit(preprocess(text, file, include, define or {}, is_cpp))
        regions, programs = _select(unit, _regions(unit, file), file, function), []
    for name, (owner, region) in regions.items():
        with one_of(name, regions), within_the_stack(file):
            if isinstance(region, PolyanaError):
                raise region
            if owner.is_fragment:
                infer_types(unit, owner.items)
            source = Source("c", file, text, *region.lines, extent=region.extent)
            programs.append(translate(region, name, source))
    return programs


read_cpp = partial(read_c, is_cpp=True)


def _regions(unit: Unit, file: str) -> _Regions:
    """By name. Several scops of one function `f` are `f.0`, `f.1` and so on."""
    survey, found = Survey(unit), dict[str, list[tuple[Function, Scop | PolyanaError]]]()
    for function in unit.functions:
        if function.tokens and function.tokens[-1].location.file == file:
            try:
                if function.error:
                    raise function.error
                scops = list(scops_of(survey, function)) if _has_scop(function) else []
                parts: Sequence[Scop | PolyanaError] = scops or [whole_body(survey, function)]
            except PolyanaError as error:
                parts = [error]
            found.setdefault(function.name, []).extend((function, part) for part in parts)
    return {
        f"{name}.{at}" if len(group) > 1 else name: region
        for name, group in found.items()
        for at, region in enumerate(group)
    }


def _has_scop(function: Function) -> bool:
    return not function.words.isdisjoint({"#scop", "#endscop"})


def _select(unit: Unit, regions: _Regions, file: str, wanted: str | None) -> _Regions:
    kernels = {name: x for name, x in regions.items() if _has_scop(x[0])}
    kernels = kernels or {name: x for name, x in regions.items() if x[0].has_loop}
    if wanted is not None:
        chosen = {x: region for x, region in regions.items() if wanted in (x, x.partition(".")[0])}
        if not chosen:
            raise unit.spoiled.get(wanted) or UnknownNameError("function", wanted, kernels)
        return chosen
    if not kernels:
        errors = [*(x.error for x in unit.functions if x.error), *unit.failures]
        problem = "no #pragma scop, and no function with a loop"
        raise errors[0] if errors else SourceError(problem, Location(file))
    return kernels
