"""Reads C: preprocess, parse, find the regions, translate them, and settle what may wrap."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from polyana.errors import Location, SourceError, UnknownNameError
from polyana.ir.nodes import Program, Source
from polyana.passes.finishing import naming_the_others, within_the_stack
from polyana.readers.c.kernels import translate
from polyana.readers.c.preprocess import preprocess
from polyana.readers.c.regions import Scop, functions_of, scops_of, whole_body
from polyana.readers.c.syntax import Unit, spelled

__all__ = ["read_c"]


def read_c(
    text: str,
    file: str,
    function: str | None = None,
    include: Sequence[str] = (),
    define: Mapping[str, object] | None = None,
) -> list[Program]:
    """Each `#pragma scop` region of the file, or else each function with loops.

    >>> text = "void f(int n, int A[n]) { for (int i = 0; i < n; i++) A[i] = 0; }"
    >>> (clear,) = read_c(text, "f.c")
    >>> clear.name, clear.parameters
    ('f', ('n',))
    """
    with within_the_stack(file):
        unit = Unit(preprocess(text, file, include, define or {}))
        regions, programs = _select(unit, file, function), []
        for name, region in regions.items():
            with naming_the_others(name, regions):
                programs.append(
                    translate(unit, region, name, Source("c", file, text, *region.lines))
                )
        return programs


def _select(unit: Unit, file: str, wanted: str | None) -> dict[str, Scop]:
    """The regions by name. Several scops of one function `f` are `f.0`, `f.1` and so on."""
    regions: dict[str, Scop] = {}
    for function in functions_of(unit):
        if unit.location(function.node).file != file:
            continue
        name = spelled(function.node.decl.name)
        found = list(scops_of(function, unit)) if function.has_scop else []
        found = found or [whole_body(function, unit)]
        for at, region in enumerate(found):
            regions[f"{name}.{at}" if len(found) > 1 else name] = region
    kernels = {name: x for name, x in regions.items() if x.is_scop}
    kernels = kernels or {name: x for name, x in regions.items() if x.function.has_loop}
    if wanted is None:
        if not kernels:
            hint = "put the loops in a function"
            raise SourceError("no #pragma scop, and no function with a loop", Location(file), hint)
        return kernels
    chosen = {name: x for name, x in regions.items() if wanted in (name, name.partition(".")[0])}
    if not chosen:
        raise UnknownNameError("function", wanted, kernels)
    return chosen
