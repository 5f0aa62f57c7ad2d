"""The proof that generated loops run each instance exactly once, in the schedule's order.

The loops are read back as any kernel's are, with a marker wherever a unit runs. They are right if
the markers cover each unit's domain and nothing else, and the schedule's time grows from each
marker to every one that runs later. Time is a function of the instance, so none can run twice.

Most loops run over one entry of the time. Once that is shown, the order of most pairs of markers
can be read off their forms. isl decides the other pairs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from polyana.affine.linear import Linear, divisions_in
from polyana.analysis.regions import dim_form
from polyana.constraints.region import Region, bounds_in, intersect, pruned
from polyana.constraints.union import PointSet
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr
from polyana.ir.nodes import Body, If, Loop, Statement, iterations_of
from polyana.ir.piecewise import Scope
from polyana.isl.visits import Fault, Precedence, Visit, first_fault
from polyana.transform.forms import at_dims, dims_in, substituted


class ProofError(UnsupportedError):
    """Generated loops are wrong, or could not be shown to be right."""


class Expected(NamedTuple):
    """What a unit must do. `region` is its domain as forms, and `loops` says which entry of
    `time` each of its loops runs over."""

    name: str
    domain: PointSet
    region: Region
    time: Sequence[Linear]
    loops: Mapping[str, int]


def marker(unit: int, indices: Sequence[Expr]) -> Statement:
    """What stands in generated loops for an instance of a unit."""
    return Statement((), tuple(indices), name=str(unit))


def unit_of(marker: Statement) -> int:
    return int(marker.name)


def prove(body: Body, expected: Mapping[int, Expected], scope: Scope, reach: Region) -> None:
    """Raise `ProofError` unless the body is right wherever `reach` holds."""
    domains = {unit: x.domain for unit, x in expected.items()}
    for by_name in (True, False):
        reader = _Reader(expected, by_name)
        reader.body(body, scope, reach, ())
        if not reader.precedences and not any(reader.zeros) and _is_plain(reader.visits, expected):
            return
        fault = first_fault(reader.visits, domains, reader.zeros, reader.precedences)
        if fault is None:
            return
        if fault.problem != "is in another iteration":  # that only refutes the shortcut
            break
    assert fault
    raise ProofError(f"the generated loops are wrong: {_described(fault, expected[fault.unit])}")


def _is_plain(visits: Sequence[Visit], expected: Mapping[int, Expected]) -> bool:
    """Whether each unit is visited once, over its own domain in unimodular coordinates."""
    if sorted(visit.unit for visit in visits) != sorted(expected):
        return False
    for visit in visits:
        wanted = at_dims(expected[visit.unit].region, visit.indices)
        if set(map(frozenset, wanted)) != set(map(frozenset, visit.region)):
            return False
        known: set[int] = set()  # the change is unimodular if each index adds one dim, once
        for form in sorted(visit.indices, key=lambda form: len(dims_in([form]))):
            new = dims_in([form]) - known
            if len(new) != 1 or not any(
                new.isdisjoint(dims_in([form.plus(dim_form(min(new)), sign)])) for sign in (1, -1)
            ):
                return False
            known |= new
        if len(known) != visit.depth:
            return False
    return True


def _described(fault: Fault, unit: Expected) -> str:
    indices, sizes = fault.point or ((), ())
    at, given = (
        ", ".join(f"{name}={value}" for name, value in zip(names, values))
        for names, values in ((unit.domain.dim_names, indices), (unit.domain.symbol_names, sizes))
    )
    return f"{f'with {given}, ' if given else ''}{unit.name}({at}) {fault.problem}"


class _Reader:
    """Reads generated loops into visits, and the orders between them that are left to prove.

    With `by_name` it takes each loop to run over the entry of the time that has its name, and lists
    that claim in `zeros`.
    """

    def __init__(self, expected: Mapping[int, Expected], by_name: bool) -> None:
        self.expected, self.by_name = expected, by_name
        self.visits: list[Visit] = []
        self.zeros: list[list[Linear]] = []
        self.precedences: list[Precedence] = []

    def body(self, body: Body, scope: Scope, region: Region, loops: tuple[Loop, ...]) -> range:
        """Read a body, and return the positions of its visits."""
        first, depth, parts = len(self.visits), len(scope.indices), []
        for node in body:
            start = len(self.visits)
            if isinstance(node, Statement):
                self.marker(node, scope, region, loops)
            elif isinstance(node, If):
                for holds, branch in ((True, node.body), (False, node.orelse)):
                    if branch:
                        self.body(
                            branch, scope, _given(region, scope, node.condition, holds), loops
                        )
            elif isinstance(node, Loop):
                inner = scope.inside(node.index)
                inside = _given(region, inner, iterations_of(node))
                own = self.body(node.body, inner, inside, (*loops, node))
                self.require(own, own, depth, 1 if node.step > 0 else -1)
            parts.append(range(start, len(self.visits)))
        for earlier, later in combinations(parts, 2):
            self.require(earlier, later, depth, 0)
        return range(first, len(self.visits))

    def marker(self, node: Statement, scope: Scope, region: Region, loops: Sequence[Loop]) -> None:
        unit, depth = unit_of(node), len(scope.indices)
        expected, values = self.expected[unit], [scope.value(x) for x in node.values]
        if None in values:
            raise ProofError(f"the generated indices of {expected.name} are not affine")
        for cases in product(*(value or () for value in values)):
            part = region
            for when, _ in cases:
                part = intersect(part, (when,))
            indices = tuple(form for _, form in cases)
            time, zeros = [substituted(form, indices) for form in expected.time], []
            claimed = []
            for level, loop in enumerate(loops, depth - len(loops)):
                if self.by_name and (entry := expected.loops.get(loop.name)) is not None:
                    own = dim_form(level).times(sign := 1 if loop.step > 0 else -1)
                    if (gap := time[entry].minus(own)).terms:
                        time[entry] = own
                        zeros.append(gap)
                    shift = 0 if gap.terms else gap.constant
                    claimed.append(expected.time[entry].shifted(-shift).times(sign))
            for entry, form in enumerate(time):  # the loop over a single tile is not there
                least, most = (divisions_in([form]) and bounds_in(part, form)) or (None, None)
                if least is not None and least == most:
                    time[entry] = Linear((), least)
            inverse = tuple(claimed) if len(claimed) == depth else None
            self.visits.append(Visit(unit, depth, part, indices, tuple(time), inverse))
            self.zeros.append(zeros)

    def require(self, earlier: range, later: range, shared: int, direction: int) -> None:
        for first, second in product(earlier, later):
            if not _is_later(self.visits[first].time, self.visits[second].time, shared, direction):
                self.precedences.append(Precedence(first, second, shared, direction))


def _given(region: Region, scope: Scope, test: Expr, holds: bool = True) -> Region:
    allowed, exact = scope.region(test, holds)
    if not exact:
        raise ProofError("a generated bound or test is not affine")
    return pruned(intersect(region, allowed))


def _is_later(
    first: Sequence[Linear], second: Sequence[Linear], shared: int, direction: int
) -> bool:
    """Whether the forms alone show a `Precedence` to hold."""
    for a, b in zip(first, second):
        if a.terms != b.terms:
            return False
        if direction and a.terms == dim_form(shared).times(direction).terms:
            return b.constant >= a.constant
        if a.terms and max(dims_in([a]), default=-1) >= shared:
            return False
        if a.constant != b.constant:
            return b.constant > a.constant
    return False
