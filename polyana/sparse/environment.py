"""One emission, from a plan to a program in the loop IR."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from polyana.ir.expressions import Ref
from polyana.ir.nodes import Program
from polyana.ir.uses import expressions_in
from polyana.sparse.emitter import LoopEmitter
from polyana.sparse.merger import Merger
from polyana.sparse.operands import Plan
from polyana.sparse.results import RESULTS
from polyana.sparse.variables import Part, Types, Variables


class Emission(NamedTuple):
    """A program, what each of its arguments is, and the inputs that it needs in order."""

    program: Program
    parts: Mapping[str, Part]
    ordered: frozenset[Ref]


class Environment:
    """Owns the order, the merger and the emitter. It is complete when made, and emits once.

    With `counting`, the program only finds how many entries a sparse result has.
    """

    def __init__(self, plan: Plan, types: Types, counting: bool = False) -> None:
        self._plan, self._variables = plan, Variables(plan, types)
        result = RESULTS[plan.assembly](plan, self._variables, counting)
        self._emitter: LoopEmitter | None = LoopEmitter(plan, Merger(plan), self._variables, result)

    def emit(self) -> Emission:
        emitter, self._emitter = self._emitter, None
        if emitter is None:
            raise RuntimeError("this environment has already emitted its code")
        body, variables = emitter.nest(), self._variables
        accesses = [None, *(operand.access for operand in self._plan.operands)]

        def place(part: Part) -> tuple[bool, int, bool, int, bool]:
            """Sizes, then each tensor's levels and values, then the workspace."""
            is_array, is_values = part.role not in ("extent", "size"), part.role == "values"
            owner = accesses.index(part.access) or len(accesses) * is_array
            return is_array, owner, is_values, part.level, part.role != "pos"

        parts = {variables.parts[part]: part for part in sorted(variables.parts, key=place)}
        # When counting, the result's arrays are named but never touched.
        used = {part.array for part in expressions_in(body) if isinstance(part, Ref)}
        parts = {n: part for n, part in parts.items() if n in used or n not in variables.arrays}
        sizes = tuple(name for name in parts if name not in variables.arrays)
        name = f"compute_{self._plan.output.access.array}"
        program = Program(name, sizes, tuple(variables.arrays.values()), body, tuple(parts))
        return Emission(program, parts, frozenset(emitter.ordered))
