"""The space of legal schedule rows, by Farkas' lemma.

A row gives each statement an affine time. The gap that it puts between the two ends of a
dependence is affine in the pair, with coefficients that are linear in those of the row. The gap
is never negative on a polyhedron exactly if it is not at any vertex, nor along any ray. So each
vertex and ray of a dependence is one linear constraint on the row.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from polyana.affine.expr import Dim, Symbol
from polyana.affine.linear import Linear
from polyana.analysis.dataflow import source_order
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.model import StatementModel
from polyana.arguments import integer
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.isl.schedule_pairs import Generator
from polyana.passes.normalize import fresh_name
from polyana.transform.legality.order import DependenceGraph, Level, gaps
from polyana.transform.legality.questions import is_legal
from polyana.transform.plan import Row
from polyana.transform.search.heuristics import rank
from polyana.transform.steps.maps import plan_of

Point = tuple[int, ...]
"""A row, as a value for each coefficient."""

CONSTANT = "const"


class Coefficients:
    """The unknowns of a row: for each statement those of its indices, the parameters and 1."""

    def __init__(self, graph: DependenceGraph) -> None:
        self.graph, self.statements = graph, graph.model.statements
        self.names: list[str] = []
        self.columns: dict[str, dict[str, int]] = {}
        for statement in self.statements:
            own = self.columns[statement.name] = {}
            for name in (*statement.scope.indices, *graph.model.parameters, CONSTANT):
                key = fresh_name(name, own)
                own[key] = len(self.names)
                self.names.append(
                    fresh_name(re.sub(r"\W+", "_", f"{statement.name}_{key}"), self.names)
                )
        self._generators: dict[object, list[Generator]] = {}

    def point(self, row: object) -> Point:
        """From a user's dict of dicts, in which a coefficient that is left out is 0."""
        if not isinstance(row, Mapping) or not all(isinstance(x, Mapping) for x in row.values()):
            raise InvalidArgumentError(f"write a row like {{'S0': {{'i': 1}}}}, not {row!r}")
        point = [0] * len(self.names)
        for statement, given in row.items():
            if (own := self.columns.get(str(getattr(statement, "name", statement)))) is None:
                raise UnknownNameError("statement", statement, self.columns)
            for key, value in given.items():
                if (column := own.get(CONSTANT if key == 1 else key)) is None:
                    raise UnknownNameError(f"coefficient of {statement}", key, own)
                point[column] = integer(value, "a coefficient")
        return tuple(point)

    def row(self, point: Sequence[int]) -> dict[str, dict[str, int]]:
        return {
            statement: {key: point[column] for key, column in own.items() if point[column]}
            for statement, own in self.columns.items()
        }

    def time(self, point: Point, statement: StatementModel) -> Linear:
        *factors, constant = (point[column] for column in self.columns[statement.name].values())
        return Linear.of(dict(zip(self._variables(len(statement.loops)), factors)), constant)

    def _variables(self, num_dims: int) -> list[Dim | Symbol]:
        return [*map(Dim, range(num_dims)), *map(Symbol, range(len(self.graph.model.parameters)))]

    def generators(self, dependence: DependenceModel, outer: tuple[Point, ...]) -> list[Generator]:
        """The vertices and rays of the pairs to which each of the `outer` rows gives one time."""
        key = dependence, outer
        if key not in self._generators:
            source, sink = dependence.source.statement, dependence.sink.statement
            levels = [Level(self.time(row, source), self.time(row, sink)) for row in outer]
            ties = [gap.form for gap in gaps(dependence, levels)]
            variables = map(Linear.atom, self._variables(len(source.loops) + len(sink.loops)))
            hulls = self.graph.pairs(dependence).hulls(ties, list(variables))
            self._generators[key] = [x for hull in hulls for x in hull.generators]
        return self._generators[key]

    def bounding(
        self, dependence: DependenceModel, outer: tuple[Point, ...], bound: int, sign: int = 1
    ) -> Iterator[Point]:
        """Inequalities that make every gap at least `bound`, or with the `sign` -1 at most."""
        source, sink = dependence.source.statement, dependence.sink.statement
        middle, end = len(source.loops), len(source.loops) + len(sink.loops)
        for denominator, vector in self.generators(dependence, outer):
            inequality = [0] * len(self.names) + [-sign * bound * denominator]
            for statement, indices, side in (
                (source, vector[:middle], -sign),
                (sink, vector[middle:end], sign),
            ):
                values = *indices, *vector[end:], denominator
                for column, value in zip(self.columns[statement.name].values(), values):
                    inequality[column] += side * value
            if any(inequality):
                yield tuple(inequality)

    def completed(self, rows: Sequence[Point]) -> dict[int, list[Linear]]:
        """Times that start with the rows, and leave what those do not order as the kernel has it.

        Loops that would run once are left out, if the result is legal without them.
        """
        first = {s.number: [self.time(row, s) for row in rows] for s in self.statements}
        whole = {s.number: first[s.number] + source_order(s) for s in self.statements}
        short = {}
        for statement in self.statements:
            time, size = whole[statement.number], len(statement.loops)
            needed = next(
                n for n in range(len(rows), len(time) + 1) if rank(time[:n], size) == size
            )
            short[statement.number] = [*time[:needed], Linear((), statement.number)]
        pieces = {Row(number, (), ()): time for number, time in short.items()}
        return short if is_legal(self.graph, plan_of(self.graph.plan, pieces)) else whole
