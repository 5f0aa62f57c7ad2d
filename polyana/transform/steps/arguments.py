"""Conditions and amounts that steps take as text."""

from __future__ import annotations

from collections.abc import Mapping

from polyana.affine.linear import Linear
from polyana.analysis.model import StatementModel
from polyana.analysis.regions import dim_form
from polyana.constraints.region import Region
from polyana.errors import InvalidArgumentError
from polyana.ir.conditions import named_values, read_expression
from polyana.ir.expressions import COMPARISONS, LOGIC, Index, Op
from polyana.ir.nodes import Program
from polyana.ir.piecewise import Scope
from polyana.transform.forms import at_dims


def own_indices(statement: StatementModel) -> dict[str, Linear]:
    return {name: dim_form(level) for level, name in enumerate(statement.scope.indices)}


def read_region(text: str, indices: Mapping[str, Linear], program: Program, purpose: str) -> Region:
    """Where an affine condition on parameters and on these indices holds."""
    leaves = named_values(program.parameters, dict(program.bound)) | {x: Index(x) for x in indices}
    condition = read_expression(text, leaves, purpose, "index or parameter", "2 * i < N")
    region, exact = Scope(list(indices), program.parameters).region(condition)
    if not exact or not (isinstance(condition, Op) and condition.name in COMPARISONS | LOGIC):
        raise InvalidArgumentError(
            f'cannot {purpose} {text!r}: write an affine condition, such as "2 * i < N". '
            "It may multiply and divide by numbers only"
        )
    return at_dims(region, list(indices.values()))


def read_amount(amount: int | str, program: Program) -> Linear:
    """A number, or an affine expression of the parameters."""
    if isinstance(amount, int):
        return Linear((), amount)
    leaves = named_values(program.parameters, dict(program.bound))
    expr = read_expression(amount, leaves, "shift by", "parameter", "N - 1")
    if (form := Scope((), program.parameters).form(expr)) is None:
        raise InvalidArgumentError(
            f'cannot shift by {amount!r}: write an integer, or an affine amount such as "N - 1"'
        )
    return form
