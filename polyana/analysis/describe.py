"""Domains and dependences in words."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.affine.linear import Linear
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.formulas import expr_of
from polyana.constraints.region import Region
from polyana.constraints.text import condition_text
from polyana.ir.expressions import show
from polyana.ir.piecewise import Scope
from polyana.isl.dependence import Distance


def distance_text(distance: Distance) -> str:
    """A range is `least..greatest`, with an end left out where there is no bound.

    >>> distance_text(((0, 0), (1, None), (-2, 3), (None, None)))
    '(0, 1.., -2..3, *)'
    """

    def text(least: int | None, greatest: int | None) -> str:
        if least == greatest:
            return "*" if least is None else str(least)
        return f"{'' if least is None else least}..{'' if greatest is None else greatest}"

    return f"({', '.join(text(*bounds) for bounds in distance)})"


def describe(dependence: DependenceModel) -> str:
    source, sink = dependence.source, dependence.sink
    words = (
        f"{'' if dependence.exact else 'possible '}{dependence.kind} "
        f"{source.statement.name} {show(source.ref)} -> {sink.statement.name} {show(sink.ref)}"
    )
    return (
        f"{words}, distance {distance_text(dependence.distance)}" if dependence.distance else words
    )


def clearest(carried: Sequence[DependenceModel]) -> DependenceModel:
    """The dependence that best shows why a loop is serial: an exact flow, if there is one."""
    return min(carried, key=lambda d: (not d.exact, d.kind != "flow"))


def region_text(region: Region, scope: Scope) -> str:
    """A region as a Python condition over the scope's names."""

    def comparison(form: Linear, sign: str) -> str:
        return f" {sign} ".join(show(expr_of(side, scope)) for side in form.balanced())

    return " or ".join(condition_text(forms, comparison) for forms in region) or "False"
