"""A kernel's loops and accesses as affine values: bounds, maps and boxes.

Dims are the indices of the enclosing loops, outermost first, and symbols are the parameters.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import mul

from polyana.affine.expr import AffineExpr, constant
from polyana.affine.inputs import variables
from polyana.affine.linear import Conjunction, Linear
from polyana.affine.map import AffineMap
from polyana.affine.values import AffineValueMap
from polyana.analysis.model import AccessModel, LoopModel, Model, StatementModel
from polyana.analysis.polynomials import polynomial_of
from polyana.analysis.regions import dim_form
from polyana.constraints.bounds import tightest
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.conjunction import irredundant
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.forms import Forms, to_system
from polyana.constraints.region import Region, has_points, intersect, is_subset, where
from polyana.constraints.steps import Steps
from polyana.constraints.union import points_of, union_of
from polyana.errors import InvalidArgumentError
from polyana.ir.expressions import Expr, Index, Span, op
from polyana.ir.nodes import Body, If
from polyana.ir.piecewise import Scope


def children_of(model: Model, loop: LoopModel) -> list[LoopModel | StatementModel]:
    """The loops and statements directly in a loop, or under its `if`s, in source order."""

    def directly_in(body: Body) -> Iterator[int]:
        for node in body:
            yield from directly_in(node.body + node.orelse) if isinstance(node, If) else [id(node)]

    inside: list[LoopModel | StatementModel] = [x for x in model.loops if loop in x.outer[-1:]]
    inside += [x for x in loop.statements if x.loops[-1] is loop]
    order = {node: position for position, node in enumerate(directly_in(loop.node.body))}
    return sorted(inside, key=lambda child: order[id(child.node)])


def bound_maps(model: Model, loop: LoopModel) -> tuple[AffineValueMap | None, ...]:
    """The maps with `max(lower) <= index <= min(upper)`."""
    scope = loop.scope
    operands = (*scope.indices, *scope.parameters)
    return tuple(
        AffineValueMap(_map(scope, [form.to_expr() for form in side]), operands) if side else None
        for side in _sides(model, loop)
    )


def _ends(loop: LoopModel) -> tuple[Expr, Expr]:
    """The inclusive ends of a loop's range, the lower one first."""
    start, stop = loop.node.start, loop.node.stop
    return (start, op("-", stop, 1)) if loop.node.step > 0 else (op("+", stop, 1), start)


def _sides(model: Model, loop: LoopModel) -> list[list[Linear] | None]:
    """The lower and the upper bounds of an index. None where they are not affine."""
    scope, index, ends = loop.scope, dim_form(len(loop.outer)), _ends(loop)
    inner = scope.inside(loop.node.index)
    tests = [op(name, Index(loop.node.index), end) for name, end in zip((">=", "<="), ends)]
    halves = [intersect(loop.reach, inner.region(test)[0]) for test in tests]
    between = intersect(*halves)
    sides: list[list[Linear] | None] = []
    for end, sign, other in zip(ends, (1, -1), reversed(halves)):
        forms = scope.extremes(end, "max" if sign > 0 else "min")
        if forms is None and (cases := scope.value(end)):
            # An end with cases, such as C's `n / 2`, may still give the iterations of a min or max.
            gaps = {form: index.minus(form).times(sign) for _, form in cases}
            kept = {form: gap for form, gap in gaps.items() if is_subset(between, where(gap))}
            if is_subset(intersect(other, where(*kept.values())), between):
                forms = list(kept)
        sides.append(merged_bounds(forms, sign, scope, model.context) if forms else None)
    return sides


def merged_bounds(bounds: list[Linear], sign: int, scope: Scope, context: Region) -> list[Linear]:
    """The bounds that matter somewhere in the context, as a box keeps them."""
    atoms, steps = variables(len(scope.indices), len(scope.parameters)), Steps()
    systems = [to_system(atoms, Forms((), forms)) for forms in context]
    kept = {form for system in systems for form in tightest(bounds, sign, system, atoms, steps)}
    return [form for form in dict.fromkeys(bounds) if form in kept or not systems]


def access_map(access: AccessModel) -> AffineMap | None:
    """From a statement's indices to the subscripts, if one map gives them wherever it runs."""
    statement = access.statement
    results = [_subscript(x, statement.scope, statement.region) for x in access.ref.subscripts]
    known = [result for result in results if result is not None]
    return _map(statement.scope, known) if len(known) == len(results) else None


def _subscript(subscript: Expr, scope: Scope, domain: Region) -> AffineExpr | None:
    if isinstance(subscript, Span):
        return None
    if cases := scope.value(subscript):
        parts = [(intersect(domain, (when,)), form) for when, form in cases]
        parts.sort(key=lambda part: not has_points(part[0]))
        for _, candidate in parts:
            gaps = ((part, form.minus(candidate)) for part, form in parts if form != candidate)
            if all(is_subset(part, where(gap, gap.times(-1))) for part, gap in gaps):
                return candidate.to_expr()
        return None
    polynomial = polynomial_of(subscript, scope)  # `i * N + j` is semi-affine
    if polynomial is None or any(
        sum(not atom.is_symbolic_or_constant for atom in atoms) > 1 for atoms in polynomial.terms
    ):
        return None
    return sum(
        (reduce(mul, atoms, constant(c)) for atoms, c in polynomial.terms.items()), constant(0)
    )


def _map(scope: Scope, results: Sequence[AffineExpr]) -> AffineMap:
    return AffineMap(len(scope.indices), len(scope.parameters), results).simplify()


def band_box(model: Model, loops: Sequence[LoopModel]) -> HyperRectangularSet:
    """The iterations of directly nested loops, with their dims in the order given."""
    band = sorted(loops, key=lambda loop: loop.depth)
    names = ", ".join(loop.node.name for loop in loops)
    if not band or tuple(band[:-1]) != band[-1].outer[band[0].depth - 1 :]:
        raise InvalidArgumentError(
            f"a band is one or more loops, each directly inside the one before, not [{names}]"
        )
    if not band[-1].exact:
        raise InvalidArgumentError(f"the band {names} is no box: a bound or a test is not affine")
    outer, inner = band[0].scope, band[-1].scope.inside(band[-1].node.index)
    own = set(variables(len(inner.indices), 0)[len(outer.indices) :])

    def inside_band(forms: Conjunction) -> Conjunction:
        """Without what holds wherever the band is entered."""
        mine = [x for x in forms if not own.isdisjoint(x.to_expr().walk())]
        return (*mine, *irredundant([x for x in forms if x not in mine], band[0].reach))

    region = intersect(model.context, tuple(map(inside_band, band[-1].region)))
    indices, dims = inner.indices, [loop.node.index for loop in loops]
    order = [*outer.indices, *dims], inner.parameters
    pieces = [piece.align(*order) for piece in points_of(region, indices, inner.parameters).pieces]
    whole = union_of(pieces, *order)
    points = whole.project_out(0, len(outer.indices))
    box: HyperRectangularSet = points.bounding_box()
    if isinstance(points, FlatAffineConstraints):
        with suppress(InvalidArgumentError):  # this keeps the bounds as they are written
            box = HyperRectangularSet.from_constraints(points)
    if not box.to_constraints().align(*order).is_equal(whole):
        raise InvalidArgumentError(
            f"the band {names} is no box: it has a stride, or a bound or a test that uses an "
            "index; the domain of its innermost loop gives its points"
        )
    return box
