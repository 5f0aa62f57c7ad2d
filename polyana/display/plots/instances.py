"""A kernel's instances at some parameter values, and the dependent pairs among them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from polyana.affine.expr import AffineExpr, Constant, Dim, Symbol
from polyana.affine.linear import Linear
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.model import Model
from polyana.budget import current_limits
from polyana.constraints.union import PointSet
from polyana.display.plots.geometry import Array
from polyana.display.plots.request import Request, TooManyPointsError, nearest, settings
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.isl.points import listed_points
from polyana.transform.plan import Plan

_PAIRS_PER_POINT = 20


class Pair(NamedTuple):
    """Two positions in a list of instances."""

    source: int
    sink: int
    dependence: DependenceModel


class Instances(NamedTuple):
    """`points` are a statement's number with its indices, grouped by statement."""

    parameters: dict[str, int]
    points: list[tuple[int, tuple[int, ...]]]
    pairs: list[Pair]

    def rows(self, plan: Plan) -> list[int]:
        """For each instance, the position of its row. A statement that is split has several."""
        pieces: dict[int, dict[int, PointSet]] = {}
        for position, row in enumerate(plan.rows):
            pieces.setdefault(row.statement, {})[position] = plan.domain(row)
        symbols = list(self.parameters.values())

        def row_of(number: int, indices: tuple[int, ...]) -> int:
            *others, last = own = pieces[number]
            return next((x for x in others if own[x].contains(indices, symbols)), last)

        return [row_of(*point) for point in self.points]

    def evaluate(
        self, rows: Sequence[int], forms: Sequence[Sequence[Linear]]
    ) -> list[tuple[int, ...]]:
        """For each instance, the values of its row's forms."""
        symbols = list(self.parameters.values())
        result: dict[int, tuple[int, ...]] = {}
        for number, group in groupby(
            sorted(range(len(rows)), key=rows.__getitem__), rows.__getitem__
        ):
            members = list(group)
            indices = np.array([self.points[i][1] for i in members], object)
            table = np.empty((len(indices), len(forms[number])), object)
            for column, form in enumerate(forms[number]):
                table[:, column] = _values(form.to_expr(), indices, symbols)
            result.update(zip(members, map(tuple, table.tolist())))
        return [result[i] for i in range(len(rows))]


def _values(expr: AffineExpr, indices: Array, symbols: Sequence[int]) -> Array:
    def leaf(node: AffineExpr) -> Array:
        if isinstance(node, Dim):
            return indices[:, node.position]
        assert isinstance(node, Symbol | Constant)
        return symbols[node.position] if isinstance(node, Symbol) else node.value

    return expr.fold(leaf, lambda node, lhs, rhs: node.apply(lhs, rhs))


def parameters_near(model: Model, request: Request, wishes: Mapping[str, int]) -> dict[str, int]:
    """Values for all parameters, at which one of the deepest statements runs.

    Those of the request stay. Each other one is as near as it can be to its value in `wishes`.
    """
    names = model.parameters
    given = request.positions((), names)
    for statement in sorted(model.statements, key=lambda s: -len(s.loops)):
        depth, known = len(statement.loops), request.positions(statement.scope.indices, names)
        if listed_points(statement.domain, known, 0) is None:  # more than 0 points
            found = nearest(
                statement.domain, known, dict(enumerate(map(wishes.__getitem__, names), depth))
            )
            return {name: found[position] for position, name in enumerate(names, depth)}
    found = nearest(model.assumed, given, dict(enumerate(map(wishes.__getitem__, names))))
    values = {name: found[position] for position, name in enumerate(names)}
    if not model.assumed.contains((), list(values.values())):
        raise InvalidArgumentError(f"the kernel's assumptions rule out {settings(values.items())}")
    return values


def instances_of(
    model: Model,
    dependences: Iterable[DependenceModel],
    parameters: dict[str, int],
    request: Request,
) -> Instances:
    """List the instances and their dependent pairs. A value for an index takes a slice."""
    at, names = request._replace(values={**request.values, **parameters}), model.parameters
    room, points = current_limits().plot_points, list[tuple[int, tuple[int, ...]]]()
    refusal = TooManyPointsError(model.program.name, settings(at.values.items()))
    for statement in model.statements:
        known = at.positions(statement.scope.indices, names)
        found = listed_points(statement.domain, known, room - len(points))
        if found is None and not statement.exact:
            raise UnsupportedError(
                f"the instances of {statement.name} depend on data, and too many are possible "
                "to draw; take a slice with a value for the index whose bound is not known"
            )
        if found is None:
            raise refusal
        points += [(statement.number, indices) for indices in found]
    place, pairs = {point: position for position, point in enumerate(points)}, list[Pair]()
    for dependence in dependences:
        source, sink = dependence.source.statement, dependence.sink.statement
        known = at.positions(source.scope.indices + sink.scope.indices, names)
        found = listed_points(dependence.relation(), known, _PAIRS_PER_POINT * room - len(pairs))
        if found is None:
            raise refusal
        depth = len(source.loops)
        pairs += [
            Pair(place[source.number, x[:depth]], place[sink.number, x[depth:]], dependence)
            for x in found
        ]
    return Instances(parameters, points, pairs)
