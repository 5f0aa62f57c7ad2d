"""A kernel as a function, after the globals that hold its constant tables.

Its arguments are the kernel's own, in order, and then the outer parameters and variables.
"""

from __future__ import annotations

import re
from itertools import starmap, zip_longest

from polyana.budget import limit_error
from polyana.ir.dense import literal_of, of_values
from polyana.ir.expressions import Expr, Literal, Op, Opaque, Parameter, Ref, show
from polyana.ir.mlir_source import Declared, MlirSource
from polyana.ir.nodes import WORLD, Array, Program, written_arrays
from polyana.ir.uses import expressions_in, is_internal, shared_locals
from polyana.passes.inference import is_typed, with_types
from polyana.passes.loaded import unloaded
from polyana.writers.forms import assumptions_comment
from polyana.writers.mlir.output import INDEX, Value, element_type, memref_type, not_modelled
from polyana.writers.mlir.parallel import without_clauses
from polyana.writers.mlir.statements import Statements
from polyana.writers.names import Identifiers, ascii_name


def to_mlir(program: Program) -> str:
    """The kernel as MLIR that `mlir-opt` accepts."""
    program = unloaded(program)
    if isinstance(program.source, MlirSource):
        _check_modelled(program)
    try:
        function = _Function(with_types(program))
        function.counts_from_the_end = not is_typed(program)
        return function.text()
    except RecursionError:
        raise limit_error("nesting", f"the nesting of {program.name}") from None


def _check_modelled(program: Program) -> None:
    """In MLIR everything has a type, so one that the IR lacks must not be inferred."""
    unknown = [x.name for x in expressions_in(program.body) if isinstance(x, Opaque)]
    unknown += [f"the type of {array.name}" for array in program.arrays if array.dtype is None]
    if unknown:
        raise not_modelled(unknown[0])


def _symbol(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$.]*", text) else ascii_name(text)


class _Function(Statements):
    def __init__(self, program: Program) -> None:
        program = without_clauses(program)
        super().__init__(program)
        self.program, self.written = program, written_arrays(program.body)
        self.symbols = Identifiers(spell=_symbol)

    def text(self) -> str:
        program, out = self.program, self.out
        name, signature = self.symbols.fresh(program.name), self._signature()
        local = shared_locals(program)
        tables = [self._table(array) for array in local if array.contents is not None]
        releases = self.allocated([a.name for a in local if a.contents is None], outermost=True)
        self.body(program.body)
        declared = self.origin.results if self.origin else ()
        results = list(starmap(self._result, zip_longest(program.returns, declared)))
        out.line(*(line for array, line in releases.items() if Ref(array) not in program.returns))
        values, types = (", ".join(result[k] for result in results) for k in (0, 1))
        out.line(f"return {values} : {types}" if results else "return")
        header = f"func.func @{name}({', '.join(signature)})"
        header += f" -> ({types})" if results[1:] else f" -> {types}" if results else ""
        constants = [f"  {value} = arith.constant {text}" for text, value in out.constants.items()]
        return "\n".join(
            [
                *assumptions_comment(program, "//"),
                *tables,
                header + " {",
                *constants,
                *out.lines,
                "}",
                "",
            ]
        )

    def _signature(self) -> list[str]:
        """The arguments, after the lines that make parameters and variables of them."""
        program = self.program
        passed = {a.name: a for a in program.arrays if not is_internal(a) and a.name != WORLD}
        own = [x for x in program.arguments if x in passed or x in program.parameters]
        outer = [x for x in passed if x in self.used and x not in own]
        sizes: set[str] = set()
        for name in (x for x in own + outer if x in passed):
            for position, extent in enumerate(passed[name].shape):
                if isinstance(extent, Parameter) and extent.name not in {*own, *sizes}:
                    sizes.add(extent.name)
                    self._size(extent, name, position)
        signature = [self._array(passed[x]) if x in passed else self._parameter(x) for x in own]
        signature += [self._parameter(x) for x in program.parameters if x not in {*own, *sizes}]
        signature += [self._array(passed[x]) for x in outer]
        evident = {Op(">=", (Parameter(name), Literal(0))) for name in sizes}
        for condition in (x for x in program.assumptions if x not in evident):
            message = re.sub(r'[^ -~]|["\\]', "?", show(condition))
            self.out.line(f'cf.assert {self.value(condition, "bool").name}, "{message}"')
        return signature

    def _size(self, parameter: Parameter, array: str, position: int) -> None:
        operands = f"%{self.names.arrays[array]}, {self.out.constant(position, INDEX).name}"
        self.out.line(
            f"{self.known[parameter].name} = memref.dim {operands} : {self.memref(array)}"
        )

    def _parameter(self, name: str) -> str:
        """One that was read as an integer stays so, and is an index under another name."""
        given = self.known[Parameter(name)]
        if name in self.declared and self.declared[name].dtype != INDEX:
            given = Value(given.name, self.declared[name].dtype)
            index = self.out.convert(given, INDEX)
            index = self.out.rename(index, "%" + self.names.fresh(f"{name}_index"))
            self.known[Parameter(name)] = index
            self.maps.symbols[self.program.parameters.index(name)] = index.name
        return f"{given.name}: {given.type}"

    def _array(self, array: Array) -> str:
        """A scalar is passed by value, unless the caller must see it written."""
        name, written = "%" + self.names.arrays[array.name], array.name in self.written
        declared = self.declared.get(array.name)
        seen = written and (array.storage == "outer" or self.origin)
        if array.shape or seen or (declared and declared.memref):
            return f"{name}: {self.memref(array.name)}"
        value = Value(name, str(array.dtype))
        if written:
            value = value._replace(name="%" + self.names.fresh(f"{array.name}_given"))
            self.allocated([array.name], outermost=True)
            self.out.line(f"affine.store {value.name}, {self.place(Ref(array.name))[1]}")
        else:
            self.known[Ref(array.name)] = value
        return f"{value.name}: {value.type}"

    def _result(self, expr: Expr, declared: Declared | None) -> tuple[str, str]:
        if isinstance(expr, Ref) and self.arrays[expr.array].shape and not expr.subscripts:
            return "%" + self.names.arrays[expr.array], self.memref(expr.array)
        value = self.value(expr, declared.dtype if declared else self.dtype(expr))
        return value.name, value.type

    def _table(self, array: Array) -> str:
        symbol, type = self.symbols.fresh(array.name), memref_type(array)
        self.out.line(f"%{self.names.arrays[array.name]} = memref.get_global @{symbol} : {type}")
        shape = [int(extent.value) for extent in array.shape if isinstance(extent, Literal)]
        dense = of_values(array.contents or (), shape, element_type(array.dtype))
        return f'memref.global "private" constant @{symbol} : {type} = dense<{literal_of(dense)}>'
