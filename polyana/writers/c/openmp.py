"""Parallel loops as OpenMP."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from polyana.errors import UnsupportedError
from polyana.ir.expressions import Index, op
from polyana.ir.nodes import Array, Loop, step_of
from polyana.writers.c.language import c_type
from polyana.writers.c.statements import Statements

GATE = "pa_use_threads"
"""If the caller defines this function, it decides at each start of a loop."""


class ParallelStatements(Statements):
    """Prints bodies with a pragma on each loop that is marked parallel."""

    def loop(self, loop: Loop, first: Iterable[str] = (), own: Iterable[Array] = ()) -> list[str]:
        if loop.parallel is None:
            return super().loop(loop, first, own)
        marks = loop.parallel
        private, kept, reduced = (
            [self.arrays[name] for name in names if name not in loop.private]
            for names in (marks.private, marks.last_private, [n for _, n in marks.reductions])
        )
        clauses = ["#pragma omp parallel for"]
        if GATE in self.externals:
            clauses.append(f"if({GATE}())")
        for keyword, arrays in (("private", private), ("lastprivate", kept)):
            if scalars := [self.names.arrays[a.name] for a in arrays if not a.shape]:
                clauses.append(f"{keyword}({', '.join(scalars)})")
        for operator, name in marks.reductions:
            if self.arrays[name] in reduced:
                clauses.append(f"reduction({operator}:{self._section(self.arrays[name])})")
        # An array may be a pointer here, and a clause would copy the pointer, not its cells.
        outside = dict(self.names.arrays)
        copies = [array for array in private + kept if array.shape]
        for array in copies:
            self.names.arrays[array.name] = self.names.fresh(f"{outside[array.name]}_own")
        choices = [self._shared_at_last(loop, a, outside[a.name]) for a in kept if a.shape]
        spares = [spare for spare, _ in choices]
        own = [array for array in private if array.shape] + spares
        lines = super().loop(loop, [line for _, line in choices], own)
        self.names.arrays.update(outside)
        return [" ".join(clauses), *lines]

    def _section(self, array: Array) -> str:
        if None in array.shape:
            raise UnsupportedError(f"OpenMP needs the shape of {array.name} to reduce into it")
        sections = [f"[0:{self.text(x)}]" for x in array.shape if x is not None]
        return self.names.arrays[array.name] + "".join(sections)

    def _shared_at_last(self, loop: Loop, array: Array, shared: str) -> tuple[Array, str]:
        """A spare array, and the line that has every iteration but the last work in it."""
        if None in array.shape:
            raise UnsupportedError(f"OpenMP needs the shape of {array.name} to make it private")
        name = self.names.fresh(f"{shared}_spare")
        spare = replace(array, name=f"<{name}>")
        self.names.arrays[spare.name] = name
        test = self.continues(loop)
        more = self.text(op(test.name, op("+", Index(loop.index), step_of(loop)), test.operands[1]))
        rows = "".join(f"[{self.text(x)}]" for x in array.shape[1:] if x is not None)
        pointer = f"*{self.names.arrays[array.name]}"
        declarator = f"({pointer}){rows}" if rows else pointer
        return spare, f"{c_type(array.dtype)} {declarator} = {more} ? {name} : {shared};"
