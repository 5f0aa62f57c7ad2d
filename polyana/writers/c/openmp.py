"""Parallel and vector loops as OpenMP.

OpenMP's clauses put each thread's copy of an array on its stack, which a large one overflows.
So a loop that needs such copies stands in a parallel region that allocates and combines them.
"""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import replace
from itertools import chain

from polyana.errors import UnsupportedError
from polyana.ir.expressions import Index, Op, op
from polyana.ir.nodes import Array, Loop, Parallel, nodes_in, step_of
from polyana.ir.traversal import walk
from polyana.ir.types import is_float
from polyana.writers.c.expressions import SUM
from polyana.writers.c.language import c_type
from polyana.writers.c.statements import INDENT, Statements
from polyana.writers.forms import indented

GATE = "pa_use_threads"
"""If the caller defines this function, it decides at each start of a loop."""


def _keeps_nan(part: object) -> bool:
    match part:
        case Op("!=", (first, second)):
            return first == second
    return isinstance(part, Op) and part.name in ("minimum", "maximum")


class ParallelStatements(Statements):
    """Prints bodies with a pragma on each marked loop."""

    threads = vectors = True

    def loop(self, loop: Loop, first: Iterable[str] = (), own: Iterable[Array] = ()) -> list[str]:
        # OpenMP needs a trip count. A loop that data may end is parallel only if it runs once.
        if self.threads and loop.parallel and not loop.condition:
            return self._parallel(loop, loop.parallel)
        if simd := self._simd(loop):
            with self.hoisting(possible=False):  # the lanes would share one array
                return [f"#pragma omp{simd}{self._clauses(loop, loop.vector)}", *super().loop(loop)]
        return super().loop(loop, first, own)

    def _simd(self, loop: Loop) -> str:
        """Empty unless the loop is marked, and its lanes need copies of scalars alone."""
        marks = loop.vector
        if marks is None or loop.condition or not self.vectors:
            return ""
        inner = (x for x in nodes_in(loop.body) if isinstance(x, Loop))
        if self.threads and any(x.parallel for x in inner):
            return ""  # OpenMP cannot start threads within a vector
        names = (*marks.private, *marks.last_private, *(name for _, name in marks.reductions))
        if any(self.arrays[name].shape for name in names) or self._combined_by_hand(loop, marks):
            return ""
        return f" simd safelen({marks.lanes})" if marks.lanes else " simd"

    def _combined_by_hand(self, loop: Loop, marks: Parallel) -> dict[str, str]:
        """The operators of the reductions that are too large for a clause, or must keep a NaN.

        What a clause makes of a NaN is open. Printed code has one unless the loop tests for NaN.
        """
        careful = bool(self.externals) or any(map(_keeps_nan, walk(loop.body)))
        return {
            name: operator
            for operator, name in marks.reductions
            if name not in loop.private
            if self.on_heap(array := self.arrays[name])
            or (careful and operator in ("min", "max") and is_float(array.dtype))
        }

    def _clauses(self, loop: Loop, marks: Parallel | None, skipped: Container[str] = ()) -> str:
        assert marks is not None
        clauses = []
        for keyword, names in (("private", marks.private), ("lastprivate", marks.last_private)):
            scalars = [x for x in names if x not in loop.private and not self.arrays[x].shape]
            if scalars:
                clauses.append(f" {keyword}({', '.join(self.names.arrays[x] for x in scalars)})")
        for operator, name in marks.reductions:
            if name not in loop.private and name not in skipped:
                clauses.append(f" reduction({operator}:{self._section(self.arrays[name])})")
        return "".join(clauses)

    def _parallel(self, loop: Loop, marks: Parallel) -> list[str]:
        reduced, simd = self._combined_by_hand(loop, marks), self._simd(loop)
        gate = f" if({'parallel: ' * bool(simd)}{GATE}())" if GATE in self.externals else ""
        clauses = self._clauses(loop, marks, reduced)
        private, kept = (
            [self.arrays[x] for x in names if x not in loop.private and self.arrays[x].shape]
            for names in (marks.private, marks.last_private)
        )
        # An array may be a pointer here, and a clause would copy the pointer, not its cells.
        shared = {
            name: self.names.arrays[name] for name in (*reduced, *(a.name for a in private + kept))
        }
        self.names.arrays |= {name: self.names.fresh(f"{x}_own") for name, x in shared.items()}
        choices = [self._shared_at_last(loop, array, shared[array.name]) for array in kept]
        with self.hoisting(possible=not simd) as hoisted:
            own = private + [spare for spare, _ in choices]
            lines = super().loop(loop, [line for _, line in choices], own)
        created, released = self.declarations(
            [*(self.arrays[x] for x in reduced), *hoisted.values()]
        )
        steps = [self._reduction(loop, name, reduced[name], shared[name]) for name in reduced]
        self.names.arrays |= shared
        if not created:
            return [f"#pragma omp parallel for{simd}{gate}{clauses}", *lines]
        # The barrier that ends the loop keeps all starting values apart from all combining.
        region = [*created, *chain(*(start for start, _ in steps))]
        region += [f"#pragma omp for{simd}{clauses}", *lines]
        for _, combine in steps:
            region += ["#pragma omp critical", *combine]
        return [f"#pragma omp parallel{gate}", "{", *indented(region + released, INDENT), "}"]

    def _reduction(
        self, loop: Loop, name: str, operator: str, shared: str
    ) -> tuple[list[str], list[str]]:
        """The lines that start a thread's copy, and those that add it to the shared variable."""
        heads, cell = [], ""
        for depth, extent in enumerate(self.arrays[name].shape):
            assert extent is not None  # or it could not have been declared
            at = self.names.fresh("cell")
            stop = self.code(extent).within(SUM)
            heads.append(f"{INDENT * depth}for (long {at} = 0; {at} < {stop}; {at}++)")
            cell += f"[{at}]"
        mine, ours = self.names.arrays[name] + cell, shared + cell
        if operator in "+*":
            steps = f"{mine} = {int(operator == '*')};", f"{ours} {operator}= {mine};"
        else:
            skips_nan = any(isinstance(x, Op) and x.name in ("fmin", "fmax") for x in walk(loop))
            nan = f"{ours} != {ours}" if skips_nan else f"{mine} != {mine}"
            better = f"{mine} {'<' if operator == 'min' else '>'} {ours}"
            better += f" || {nan}" if is_float(self.arrays[name].dtype) else ""
            steps = f"{mine} = {ours};", f"if ({better}) {ours} = {mine};"
        start, combine = ([*heads, INDENT * len(heads) + step] for step in steps)
        return start, combine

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
