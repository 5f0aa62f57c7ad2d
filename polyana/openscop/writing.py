"""From a kernel to a scop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyana.affine.expr import AffineExpr, Dim, Symbol
from polyana.affine.linear import Linear, divisions_in
from polyana.analysis.builder import build_model
from polyana.analysis.dataflow import source_order
from polyana.analysis.model import AccessModel, Model, StatementModel
from polyana.analysis.regions import dim_form
from polyana.constraints.region import Conjunction, Region
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Literal, Opaque, Parameter, op
from polyana.ir.nodes import WORLD, Array, Body, If, Program
from polyana.ir.uses import expressions_in, returned_arrays
from polyana.openscop.scop import Part, Relation, Scop, Statement, text_of
from polyana.passes.inference import with_types
from polyana.writers.c.language import AS_MACROS, RESERVED, c_name
from polyana.writers.c.statements import Statements
from polyana.writers.forms import check_repetition
from polyana.writers.names import Identifiers, Names

Rows = tuple[Sequence[Linear], Conjunction]
"""Forms that are zero, and forms that are not negative."""


def to_openscop(program: Program) -> str:
    """The kernel's statements, with its own order as their scatterings."""
    check_repetition(program, AS_MACROS)
    model = build_model(with_types(program))
    for loop in model.loops:
        if not loop.has_affine_bounds:
            raise UnsupportedError(
                f"OpenScop needs affine bounds and steps, and the loop {loop.node.name} has others"
            )
    if program.loaded:
        raise UnsupportedError(
            f"OpenScop has no parameter that is loaded, as {program.loaded[0]} is"
        )
    return text_of(_Writer(model).scop())


class _Writer:
    def __init__(self, model: Model) -> None:
        program, self.model = model.program, model
        calls = _printable_calls(program)
        self.names = Names(program, Identifiers(RESERVED | calls, c_name))
        self.code = Statements(model.arrays, self.names, calls)
        self.numbers = {name: number for number, name in enumerate(model.accesses, 1)}

    def scop(self) -> Scop:
        model = self.model
        statements = tuple(map(self.statement, model.statements))
        context = self.relation("CONTEXT", 0, 0, _rows(model.context))
        parameters = tuple(self.names.parameters[name] for name in model.parameters)
        arrays = {number: self.names.arrays[name] for name, number in self.numbers.items()}
        length = max((2 * len(x.loops) + 1 for x in model.statements), default=0)
        times = tuple(self.names.fresh(f"c{k + 1}") for k in range(length))
        declared = (x for name, x in model.arrays.items() if name in self.numbers and x.dtype)
        declarations = tuple(map(self.declaration, declared))
        return Scop("C", context, parameters, statements, arrays, times, declarations)

    def declaration(self, array: Array) -> str:
        extents = [
            self.code.text(x) if isinstance(x, Literal | Parameter) else "" for x in array.shape
        ]
        returned = [x.name for x in returned_arrays(self.model.program).values()]
        kept = array.contents is not None or array.name in returned
        storage = "argument" if kept else array.storage
        return f"{storage} {array.dtype} {self.names.arrays[array.name]}" + "".join(
            f"[{x}]" for x in extents
        )

    def statement(self, statement: StatementModel) -> Statement:
        depth, time = len(statement.loops), source_order(statement)
        same = [form.minus(dim_form(depth + k)) for k, form in enumerate(time)]
        return Statement(
            self.relation("DOMAIN", depth, 0, _rows(statement.region)),
            self.relation("SCATTERING", len(time), depth, [(same, ())]),
            tuple(x for access in statement.accesses for x in self.access(access)),
            tuple(self.names.indices[name] for name in statement.scope.indices),
            self.body(statement),
        )

    def access(self, access: AccessModel) -> Iterator[Relation]:
        """The relation of an access. A private variable becomes shared, as in its body."""
        if all(x.unsplit or not x.strides for x in self.model.accesses[access.array]):
            access = access.unsplit or access
        depth, parts = len(access.statement.loops), []
        for where, cell in access.cases:
            zero = [Linear((), self.numbers[access.array]).minus(dim_form(depth))]
            bounds = list(where) if access.cases[1:] else []
            for k, interval in enumerate(cell[access.private_depth :], depth + 1):
                if interval and interval[0] == interval[1]:
                    zero.append(interval[0].minus(dim_form(k)))
                elif interval:
                    bounds += [dim_form(k).minus(interval[0]), interval[1].minus(dim_form(k))]
            parts.append((zero, tuple(bounds)))
        kind = "READ" if not access.is_write else "WRITE" if access.exact else "MAY_WRITE"
        if parts:
            yield self.relation(kind, 1 + access.rank - access.private_depth, depth, parts)

    def body(self, statement: StatementModel) -> str:
        """The statement in C, under the tests that its domain cannot state; or else a call."""
        body: Body = (statement.node,)
        for test, holds in reversed(statement.guards):
            if not statement.scope.region(test, holds)[1]:
                body = (If(test if holds else op("not", test), body),)
        try:
            return " ".join(line.strip() for line in self.code.body(body)).replace("#", r"\043")
        except UnsupportedError:
            indices = ", ".join(self.names.indices[name] for name in statement.scope.indices)
            return f"{self.names.fresh(statement.name)}({indices});"

    def relation(self, kind: str, outputs: int, inputs: int, parts: Sequence[Rows]) -> Relation:
        """In the forms, the dims are the inputs and then the outputs."""
        count = len(self.model.parameters)
        dims = [*map(Dim, range(inputs, inputs + outputs)), *map(Dim, range(inputs))]
        symbols = list(map(Symbol, range(count)))
        return Relation(kind, outputs, inputs, count, tuple(_part(x, dims, symbols) for x in parts))


def _rows(region: Region) -> list[Rows]:
    """The format has no empty union, so an empty region is one part that nothing satisfies."""
    return [((), forms) for forms in region or [(Linear((), -1),)]]


def _part(rows: Rows, dims: Sequence[AffineExpr], symbols: Sequence[AffineExpr]) -> Part:
    """Each division is a local dimension, with the two rows that define it."""
    zero, positive = list(rows[0]), list(rows[1])
    divisions = divisions_in([*zero, *positive])
    for atom, (numerator, divisor) in divisions.items():
        remainder = numerator.plus(Linear.atom(atom), -divisor)
        if remainder.times(-1) in positive:  # a stride
            positive.remove(remainder.times(-1))
            zero.append(remainder)
        else:
            positive += [remainder, remainder.times(-1).shifted(divisor - 1)]
    columns = [*dims, *divisions, *symbols]
    return Part(
        len(divisions),
        tuple(
            (kind, *map(form.coefficient, columns), form.constant)
            for kind, forms in enumerate((zero, positive))
            for form in forms
        ),
    )


def _printable_calls(program: Program) -> set[str]:
    """The functions whose calls can be printed. The IR keeps no argument that is a pointer."""
    if not program.source or program.source.language not in ("c", "openscop"):
        return set()
    calls = [x for x in expressions_in(program.body) if isinstance(x, Opaque)]
    partial = {x.name for x in calls if {ref.array for ref in x.reads + x.writes} - {WORLD}}
    return {x.name for x in calls} - partial
