"""What is known about integers at one place of a kernel that is still being built.

`polyana.ir.places` answers the same questions in a finished nest, whose indices and parameters are
known. Here they are not, so any integer that is not affine counts as an unknown of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from math import prod

from polyana.affine.expr import AffineExpr, FloorDiv, Symbol
from polyana.affine.linear import Linear, as_sum
from polyana.constraints.conjunction import as_rows, irredundant
from polyana.constraints.elimination import real_shadow
from polyana.constraints.region import Conjunction, Region, conjoin, has_points, intersect, pruned
from polyana.constraints.rows import System
from polyana.constraints.steps import Steps
from polyana.ir.expressions import (
    COMPARISONS,
    DIVISIONS,
    LOGIC,
    Expr,
    Literal,
    Op,
    Parameter,
    op,
    subexpressions,
)
from polyana.ir.piecewise import Scope
from polyana.passes.folding import constant, disjunction, flattened, folded
from polyana.passes.sums import ONE, collected, sum_of

_PIECEWISE = {"+", "-", "neg", "abs", "min", "max", "select"} | COMPARISONS | LOGIC
_MOST_TRIALS = 256


class _Atoms:
    """Reads conditions as regions, with one unknown for each distinct part that is not affine."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.atoms: dict[Expr, Parameter] = {}
        self.scope = Scope((), self.names)
        self.answers: dict[tuple[Expr, ...], dict[Expr, bool]] = {}
        """What each list of facts has been found to allow."""
        self.read = lru_cache(maxsize=None)(self._read)

    def _read(self, condition: Expr) -> tuple[Region, frozenset[Expr]]:
        """Where it holds, and the atoms in it."""
        affine = self._affine(condition)
        found = frozenset(x for x in subexpressions(affine) if isinstance(x, Parameter))
        return self.scope.region(affine)[0], found

    def _affine(self, expr: Expr) -> Expr:
        match expr:
            case Literal(int(value)):
                return Literal(int(value))
            case Op(name, operands) if (
                name in _PIECEWISE
                or (name == "*" and any(constant(x) is not None for x in operands))
                or (name in DIVISIONS and constant(operands[1]))
            ):
                return Op(name, tuple(map(self._affine, operands)))
        if expr not in self.atoms:
            self.names.append(str(len(self.names)))
            self.atoms[expr] = Parameter(self.names[-1])
        return self.atoms[expr]

    def meaning(self, atom: AffineExpr) -> Expr:
        if isinstance(atom, Symbol):
            return list(self.atoms)[atom.position]
        assert isinstance(atom, FloorDiv)
        return op("floordiv", self.value(as_sum(atom.lhs)), self.value(as_sum(atom.rhs)))

    def value(self, form: Linear) -> Expr:
        return sum_of({self.meaning(x): factor for x, factor in form.terms} | {ONE: form.constant})

    def is_negative(self, form: Linear) -> Expr:
        """`form < 0`, with no negative factor."""
        gap = form.negated()
        left = Linear(tuple(term for term in gap.terms if term[1] > 0))
        if left.terms:
            return op(">=", self.value(left), self.value(left.minus(gap)))
        return op("<=", self.value(Linear(form.terms)), gap.constant)


class Facts:
    """Conditions that hold. Each is about integers that do not change while it is in use.

    >>> n = Parameter("n")
    >>> facts = Facts().given(op(">=", n, 3))
    >>> facts.implies(op(">", n, 0)), facts.simplified(op("min", 2, n))  == Literal(2)
    (True, True)
    """

    def __init__(self, conditions: Sequence[Expr] = (), atoms: _Atoms | None = None) -> None:
        self.conditions, self._atoms = tuple(conditions), atoms or _Atoms()

    @cached_property
    def _parts(self) -> list[tuple[Region, frozenset[Expr]]]:
        return [self._atoms.read(condition) for condition in self.conditions]

    @cached_property
    def _answers(self) -> dict[Expr, bool]:
        return self._atoms.answers.setdefault(self.conditions, {})

    def given(self, *conditions: Expr) -> Facts:
        """These facts and some more."""
        return Facts((*self.conditions, *conditions), self._atoms) if conditions else self

    def instead(self, conditions: Sequence[Expr]) -> Facts:
        """Other facts about the same kernel. This is quicker than starting afresh."""
        return Facts(conditions, self._atoms)

    def allows(self, condition: Expr) -> bool:
        """Whether the condition may hold. False is a proof; True may mean "could not tell"."""
        if condition not in self._answers:
            self._answers[condition] = self.allows_all(condition)
        return self._answers[condition]

    def allows_all(self, *conditions: Expr) -> bool:
        """`allows` of a conjunction, whose cases are tried one by one rather than multiplied."""
        regions, atoms = zip(*map(self._atoms.read, conditions))
        every = sorted([*regions, *self._about(frozenset().union(*atoms))], key=len)
        return _meet((), every, iter(range(_MOST_TRIALS)))

    def implies(self, condition: Expr) -> bool:
        """Whether the condition is proved to hold."""
        return not self.allows(op("not", condition))

    def excluding(self, condition: Expr, may_use: Callable[[Expr], bool]) -> list[Expr]:
        """Tests that together rule the condition out. They hold only atoms that they `may_use`.

        >>> i, n, s = map(Parameter, "ins")
        >>> facts = Facts([op(">=", i, 2), op("<", i, n)])
        >>> print(*facts.excluding(op("<", op("+", i, s), 0), lambda x: x != i))
        s >= -2
        """
        region, atoms = self._atoms.read(condition)
        known: Region = ((),)
        for part in sorted(self._about(atoms), key=len):
            known = pruned(intersect(known, part))

        def shadow(forms: Conjunction) -> Conjunction:
            columns, rows, definitions = as_rows(forms)
            system, steps = System(len(columns), (), rows + definitions), Steps()
            for column, atom in enumerate(columns):
                if not may_use(self._atoms.meaning(atom)):
                    system = real_shadow(system, column, steps)
            result = []
            for row in system.as_inequalities():
                form = Linear((), row[-1])
                for atom, factor in zip(columns, row):
                    form = form.plus(Linear.atom(atom), factor) if factor else form
                result.append(form)
            return tuple(result)

        tests = []
        for case in known:
            for forms in intersect((case,), region):
                if has_points((forms,)):
                    # Where the facts cannot hold, the answer does not matter, so it may be short.
                    whole = irredundant(shadow(forms))
                    needed = irredundant(whole, [shadow(case)]) or whole
                    tests.append(disjunction(*map(self._atoms.is_negative, needed)))
        return tests

    def essential(self, tests: Sequence[Expr]) -> list[Expr]:
        """Those of the tests that do not follow from these facts and the other tests."""
        kept = list(dict.fromkeys(tests))
        for test in tuple(kept):
            if self.given(*(x for x in kept if x is not test)).implies(test):
                kept.remove(test)
        return kept

    def cases(self, condition: Expr) -> int:
        """How many conjunctions it takes to state these facts and one more, at most."""
        return prod(len(region) for region, _ in (*self._parts, self._atoms.read(condition)))

    def _about(self, atoms: frozenset[Expr]) -> Iterator[Region]:
        """The facts that bear on these atoms, directly or through other facts."""
        rest = self._parts
        while near := [part for part in rest if not atoms.isdisjoint(part[1])]:
            rest = [part for part in rest if atoms.isdisjoint(part[1])]
            atoms = atoms.union(*(found for _, found in near))
            yield from (region for region, _ in near)

    def simplified(self, expr: Expr) -> Expr:
        """An integer with its terms collected, and without the cases that cannot occur."""
        if not isinstance(expr, Op):
            return expr
        if expr.name == "select":
            test, then, otherwise = expr.operands
            if self.implies(test) or not self.allows(test):
                return self.simplified(then if self.allows(test) else otherwise)
            then = self.given(test).simplified(then)
            otherwise = self.given(op("not", test)).simplified(otherwise)
            return then if then == otherwise else op("select", test, then, otherwise)
        operands = list(map(self.simplified, expr.operands))
        if expr.name not in ("min", "max"):
            return collected(folded(expr.name, *operands))
        kept = list(dict.fromkeys(flattened(expr.name, operands)))
        beats = "<=" if expr.name == "min" else ">="
        for x in kept[::-1]:
            if any(y is not x and self.implies(op(beats, y, x)) for y in kept):
                kept.remove(x)
        return Op(expr.name, tuple(kept)) if len(kept) > 1 else kept[0]


def _meet(forms: Conjunction, regions: Sequence[Region], trials: Iterator[int]) -> bool:
    """Whether a point of `forms` may lie in all the regions, which come smallest first."""
    for at, region in enumerate(regions):
        if len(region) != 1:
            if next(trials, None) is None:
                return True
            parts = [x for part in region if (x := conjoin(forms, *part)) is not None]
            return any(has_points((x,)) and _meet(x, regions[at + 1 :], trials) for x in parts)
        both = conjoin(forms, *region[0])
        if both is None:
            return False
        forms = both
    return has_points((forms,))
