"""Counts that are exact, labelled as upper bounds, or refused."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from polyana.affine.expr import Dim
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.model import Model, StatementModel
from polyana.constraints.algebra import UnboundedError
from polyana.counting.forms import has_floor
from polyana.counting.points import Countable, count_total
from polyana.counting.polyhedra import Polyhedra
from polyana.errors import UnsupportedError


def labelled(formula: Any, exact: bool) -> Any:
    import sympy

    from polyana.affine.formulas import whole
    from polyana.counting.labels import UpperBound, with_cases_shared

    return whole(formula) if exact else UpperBound(whole(with_cases_shared(sympy.sympify(formula))))


def no_bound(what: str, why: str = "a loop bound depends on data or is not affine") -> Exception:
    return UnsupportedError(f"{what} cannot be bounded: {why}")


def total(model: Model, weighted: Iterable[tuple[Countable, int]], exact: bool, what: str) -> Any:
    """The weighted total of the sets' sizes, which are only covers unless they are `exact`."""
    try:
        return labelled(count_total(weighted, model.parameters, model.context), exact)
    except UnboundedError:
        raise no_bound(what) from None


def instances(statement: StatementModel) -> Sequence[Countable]:
    """The statement's domain, in disjoint parts."""
    if any(has_floor(form) for forms in statement.region for form in forms):
        return statement.domain.pieces
    indices, names = tuple(map(Dim, range(len(statement.loops)))), statement.scope.parameters
    return [Polyhedra(indices, (forms,), names) for forms in statement.region]


def instance_count(model: Model, statement: StatementModel) -> Any:
    parts = [(piece, 1) for piece in instances(statement)]
    return total(model, parts, statement.exact, f"the number of instances of {statement.name}")


def pair_count(model: Model, dependence: DependenceModel) -> Any:
    ends = f"{dependence.source.statement.name} to {dependence.sink.statement.name}"
    what = f"the number of pairs from {ends}"
    return total(model, [(dependence.relation(), 1)], dependence.exact, what)
