"""What the simplifier knows about the values of a form, with or without a context."""

from __future__ import annotations

from contextlib import suppress

from polyana.affine import inputs
from polyana.affine.expr import AffineExpr, CeilDiv, Constant, Context, Division, Mod
from polyana.affine.facts import bounds_from
from polyana.affine.interval import ANY, Bounds, Interval
from polyana.affine.linear import Linear, as_sum
from polyana.affine.products import WIDE, divisions_of
from polyana.errors import InvalidArgumentError, PolyanaError

_MOST_DIVISIONS = 8  # in one question to a solver, whose time grows fast with them


class Ranges:
    """Bounds that hold at every point of the context at which the form is defined."""

    def __init__(self, context: Context | None) -> None:
        # An IntegerSet states facts. The other kinds of set have a solver to ask.
        self._facts = getattr(context, "constraints", ())
        self._solve = getattr(context, "bounds_of", None)
        stated = hasattr(context, "constraints") and hasattr(context, "num_dims")
        if not (context is None or stated or self._solve):
            raise InvalidArgumentError(
                f"a context is constraints, a box or an IntegerSet, not {context!r}"
            )
        self.context = context
        self._variables = (
            [] if context is None else inputs.variables(context.num_dims, context.num_symbols)
        )
        self._intervals: dict[AffineExpr, Interval] = {}
        self._answers: dict[tuple[Linear, Linear], Bounds] = {}

    def constant(self, form: Linear) -> int | None:
        """The value of the form, if it has only one."""
        least, greatest = self.bounds(form, Linear((), 1))
        return least if least == greatest else None

    def quotient(self, dividend: Linear, divisor: Linear) -> Linear | None:
        """`dividend floordiv divisor` with no division, if the ranges settle it."""
        if not dividend.terms and not (divisor.terms and dividend.constant):
            return Linear((), dividend.constant // (divisor.constant or 1))
        if divisor.terms:
            # The quotient is k where k * divisor <= dividend < (k + 1) * divisor.
            for k in (0, -1):
                rest = dividend.plus(divisor, -k)
                gaps = rest, divisor.minus(rest).shifted(-1)
                if all(self._is_nonnegative(gap, divisor) for gap in gaps):
                    return Linear((), k)
            return None
        # In a tile, where `32 * t <= i < 32 * t + 32`, the quotient is a variable.
        for guess in (Linear(), *map(Linear.atom, self._variables)):
            least, greatest = self.bounds(dividend.plus(guess, -divisor.constant), divisor)
            if least is not None and greatest is not None:
                k = least // divisor.constant
                if k == greatest // divisor.constant and self._may_stand_for(guess, dividend):
                    return guess.shifted(k)
        return None

    @staticmethod
    def _may_stand_for(new: Linear, old: Linear) -> bool:
        """A part with no dim may be a factor or a divisor, so it must not gain one."""
        return _is_symbolic(new) or not _is_symbolic(old)

    def _is_nonnegative(self, form: Linear, divisor: Linear) -> bool:
        least = self.bounds(form, divisor)[0]
        return least is not None and least >= 0

    def bounds(self, form: Linear, divisor: Linear) -> Bounds:
        """Bounds on `form`, given that `divisor` is positive."""
        key = form, divisor if divisor.terms else Linear()
        if key not in self._answers:
            found = self._interval(form)
            if form.terms and len(form.terms) <= WIDE and divisions_of(form) <= _MOST_DIVISIONS:
                for bounds in self._proved(form, divisor):
                    found = found.meet(Interval.of(bounds))
            self._answers[key] = found.bounds
        return self._answers[key]

    def _proved(self, form: Linear, divisor: Linear) -> list[Bounds]:
        found = []
        facts = list(self._facts)
        if divisor.terms and len(divisor.terms) <= WIDE:
            facts.append((divisor.shifted(-1).to_expr(), False))
        if facts or (divisions_of(form) and len(form.terms) > 1):
            found.append(bounds_from(facts, form))
        if self._solve:
            # The solver refuses semi-affine forms, empty sets and hard problems: no bound then.
            with suppress(PolyanaError):
                found.append(self._solve(form.to_expr()))
        return found

    def note(self, atom: Division) -> None:
        """Record the interval of a new atom. Inner atoms come first, so depth costs nothing."""
        divisor = Interval.exactly(atom.rhs.value) if isinstance(atom.rhs, Constant) else ANY
        if isinstance(atom, Mod):
            self._intervals[atom] = ANY.mod(divisor)
        elif divisor != ANY:
            divide = Interval.ceildiv if isinstance(atom, CeilDiv) else Interval.floordiv
            self._intervals[atom] = divide(self._interval(as_sum(atom.lhs)), divisor)

    def _interval(self, form: Linear) -> Interval:
        total = Interval.exactly(form.constant)
        for atom, coefficient in form.terms:
            if atom not in self._intervals:
                return ANY
            total += self._intervals[atom] * Interval.exactly(coefficient)
        return total


def _is_symbolic(form: Linear) -> bool:
    return all(atom.is_symbolic_or_constant for atom, _ in form.terms)
