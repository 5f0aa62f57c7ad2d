"""Cross-checks of what only a single constraint system answers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

from polyana.checking.report import ISL, Comparison, Outcome, Outcomes, compare, equal
from polyana.checking.sets import AGREED, Check, SetChecks, covers, same_sets
from polyana.constraints.flat import FlatAffineConstraints
from polyana.isl.judge import IslSet


def _with_visible_locals(system: FlatAffineConstraints) -> FlatAffineConstraints:
    if not system.num_locals:
        return system
    width = system.num_dims + system.num_symbols + system.num_locals
    return FlatAffineConstraints(width, 0, 0, system.equalities, system.inequalities)


class SystemChecks(SetChecks):
    points: FlatAffineConstraints

    def all(self) -> list[Check]:
        system = self.points
        return [
            *super().all(),
            self.gcd_test,
            partial(self.result, "tighten", system.tighten),
            partial(self.result, "remove_redundant", system.remove_redundant),
            self.to_integer_set,
            *(partial(self.fourier_motzkin, column) for column in range(len(self.names))),
            *(partial(self.symbolic_bounds, dim) for dim in range(self.num_dims)),
            self.is_hyper_rectangular,
        ]

    def gcd_test(self) -> Iterator[Comparison]:
        def by_isl() -> Outcomes:
            consistent = self.points.passes_gcd_test() or self.witness is None
            yield Outcome(self.named(self.witness or ()), "False", "a point", consistent)

        yield compare("passes_gcd_test", ISL, by_isl())

    def to_integer_set(self) -> Iterator[Comparison]:
        def by_isl() -> Outcomes:
            ours = universe = IslSet.universe(len(self.names))
            for expr, is_equality in self.points.to_integer_set().constraints:
                ours &= universe.function(expr, self.num_dims).where(
                    "==" if is_equality else ">=", 0
                )
            yield from same_sets(ours, self.in_isl, self.names)

        yield compare("to_integer_set", ISL, by_isl())

    def fourier_motzkin(self, column: int) -> Iterator[Comparison]:
        answer = f"fourier_motzkin of {self.names[column]}"
        shadow = cache(partial(self.points.fourier_motzkin, column))

        def exactness() -> Outcomes:
            # Exactness is about every column that stays, the locals included.
            systems = self.points, shadow().constraints
            before, after = (self.to_isl(_with_visible_locals(x)) for x in systems)
            extra = after.sample_outside(before.without(column))
            names = [*self.names[:column], *self.names[column + 1 :]]
            names += [f"q{local}" for local in range(self.points.num_locals)]
            yield equal(dict(zip(names, extra or ())), shadow().exact, extra is None)

        yield from self.result(answer, lambda: shadow().constraints, column, exact=False)
        yield compare(f"exactness of {answer}", ISL, exactness())

    def symbolic_bounds(self, dim: int) -> Iterator[Comparison]:
        def by_isl() -> Outcomes:
            if self.witness is None or self.points.is_empty():
                return
            lower, upper, exact = self.points.symbolic_bounds(dim)
            theirs = self.in_isl.without(dim + 1, self.num_dims - dim - 1)
            ours = theirs.without(dim).with_free(dim)  # wherever the dim has any value
            for comparison, bounds in ((">=", lower), ("<=", upper)):
                for bound in bounds:
                    ours &= ours.variable(dim).where(comparison, ours.function(bound, dim + 1))
            names = self.names[: dim + 1] + self.points.symbol_names
            yield from (same_sets if exact else covers)(ours, theirs, names)

        yield compare(f"symbolic_bounds of {self.names[dim]}", ISL, by_isl())

    def is_hyper_rectangular(self) -> Iterator[Comparison]:
        def by_isl() -> Outcomes:
            # The least box around the set: in each dim, some point is below and some above.
            dims = self.num_dims
            others, box = self.in_isl.with_free(dims, dims), self.in_isl.without(0, dims)
            box = box.with_free(0, dims)
            for dim in range(dims):
                for comparison in ("<=", ">="):
                    side = others.variable(dim).where(comparison, others.variable(dims + dim))
                    box &= (others & side).without(0, dims)
            hole, ours = box.sample_outside(self.in_isl), self.points.is_hyper_rectangular()
            yield AGREED if ours and hole is None else equal(self.named(hole or ()), ours, not hole)

        yield compare("is_hyper_rectangular", ISL, by_isl())
