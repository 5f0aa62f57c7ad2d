"""Loops and statements as users see them."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

from polyana.affine.values import AffineValueMap
from polyana.analysis.counts.amounts import instance_count
from polyana.analysis.counts.operations import flop_count
from polyana.analysis.formulas import as_sympy, step_formula, trip_formula
from polyana.analysis.loops import bound_maps, children_of
from polyana.analysis.model import LoopModel, StatementModel
from polyana.analysis.reductions import Reduction, loop_reductions
from polyana.analysis.strides import array_accesses, element_step, subscript_steps
from polyana.analysis.trip_counts import trip_facts
from polyana.api.accesses import Access, Dependence
from polyana.api.base import KernelBase, View
from polyana.api.regions import ArrayRegion
from polyana.api.tables import TupleTable
from polyana.arguments import positive
from polyana.constraints.union import PointSet
from polyana.ir.nodes import show_statement
from polyana.transform.legality.exemptions import justified
from polyana.transform.legality.questions import components
from polyana.transform.steps.structure import values_of


class Stride(NamedTuple):
    """How far an access moves in one iteration: in each subscript, and in row-major cells.

    Each is an int, a sympy formula, or None where it is irregular or the shape is not known.
    """

    access: Access
    subscripts: tuple[Any, ...]
    cells: Any


class Statement(View):
    """A statement, with the instances at which it runs."""

    __slots__ = ()
    _model: StatementModel

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def line(self) -> int:
        return self._model.node.location.line

    @property
    def text(self) -> str:
        return show_statement(self._model.node)

    @property
    def loops(self) -> TupleTable[Loop]:
        """The loops around it, outermost first."""
        return TupleTable(Loop(self._kernel, loop) for loop in self._model.loops)

    @property
    def domain(self) -> PointSet:
        """The index values at which it runs; the symbols are the kernel's parameters."""
        return self._model.domain

    @property
    def exact(self) -> bool:
        """False when `domain` only covers the instances, as under a test of data."""
        return self._model.exact

    @property
    def reads(self) -> TupleTable[Access]:
        return TupleTable(Access(self._kernel, a) for a in self._model.accesses if not a.is_write)

    @property
    def writes(self) -> TupleTable[Access]:
        return TupleTable(Access(self._kernel, a) for a in self._model.accesses if a.is_write)

    @property
    def count(self) -> Any:
        """How many times it runs."""
        return instance_count(self._kernel._model, self._model)

    def flops(self) -> Any:
        """Its share of the kernel's `flops()`."""
        return flop_count(self._kernel._model, [self._model])

    def __repr__(self) -> str:
        return f"<{self.name} on line {self.line}: {self.text}>"

    def _key(self) -> int:
        return self._model.number

    @classmethod
    def _find(cls, kernel: KernelBase, key: int) -> StatementModel:
        return kernel._model.statements[key]


class Loop(View):
    """A loop, with its trip count and whether its iterations are independent."""

    __slots__ = ()
    _model: LoopModel

    @property
    def name(self) -> str:
        return self._model.node.name

    @property
    def line(self) -> int:
        return self._model.node.location.line

    @property
    def depth(self) -> int:
        """1 for an outermost loop."""
        return self._model.depth

    @property
    def parent(self) -> Loop | None:
        """The loop directly around this one, or None.

        >>> from polyana import loads
        >>> text = "void f(int N, int *A) { for (int i = 0; i < N; i++) %s }"
        >>> k = loads(text % "for (int j = 0; j < i; j++) A[j + 1] = i;", format="c")
        >>> k.loop("j").parent, k.loop("i").parent
        (<loop i on line 1>, None)
        """
        return Loop(self._kernel, self._model.outer[-1]) if self._model.outer else None

    @property
    def children(self) -> tuple[Loop | Statement, ...]:
        """The loops and statements directly inside, those under an `if` too, in source order.

        >>> from polyana import loads
        >>> text = "void f(int N, int *A) { for (int i = 0; i < N; i++) %s }"
        >>> k = loads(text % "for (int j = 0; j < i; j++) A[j + 1] = i;", format="c")
        >>> [child.name for loop in k.loops for child in loop.children]
        ['j', 'S0']
        """
        return tuple(
            (Loop if isinstance(child, LoopModel) else Statement)(self._kernel, child)
            for child in children_of(self._kernel._model, self._model)
        )

    @property
    def step(self) -> Any:
        """What an iteration adds to the index: an int, a sympy formula, or None if data decide.

        >>> from polyana import loads
        >>> text = "void f(int N, int *A) { for (int i = 0; i < N; i++) %s }"
        >>> k = loads(text % "for (int j = 0; j < i; j++) A[j + 1] = i;", format="c")
        >>> k.loop("j").step
        1
        """
        return step_formula(self._model)

    @property
    def lower(self) -> AffineValueMap | None:
        """The lower bounds: `max(lower) <= index <= min(upper)`, whichever way the loop runs.

        The operands are the indices of the loops around it, then the kernel's parameters. It is
        None if the bound is not the maximum of affine expressions.

        >>> from polyana import loads
        >>> text = "void f(int N, int *A) { for (int i = 0; i < N; i++) %s }"
        >>> k = loads(text % "for (int j = 0; j < i; j++) A[j + 1] = i;", format="c")
        >>> k.loop("j").lower
        AffineValueMap(map=(d0)[s0] -> (0), operands=('i', 'N'))
        """
        return bound_maps(self._kernel._model, self._model)[0]

    @property
    def upper(self) -> AffineValueMap | None:
        """The upper bounds, which are inclusive. See `lower`.

        >>> from polyana import loads
        >>> text = "void f(int N, int *A) { for (int i = 0; i < N; i++) %s }"
        >>> k = loads(text % "for (int j = 0; j < i; j++) A[j + 1] = i;", format="c")
        >>> k.loop("j").upper.evaluate({"i": 5, "N": 9})
        (4,)
        """
        return bound_maps(self._kernel._model, self._model)[1]

    @property
    def domain(self) -> PointSet:
        """The iterations, over the outer indices and its own. Unless `exact`, it only covers them.

        >>> from polyana import loads
        >>> text = "void f(int N, int *A) { for (int i = 0; i < N; i++) %s }"
        >>> k = loads(text % "for (int j = 0; j < i; j++) A[j + 1] = i;", format="c")
        >>> k.loop("j").domain.points({"N": 3})
        [(1, 0), (2, 0), (2, 1)]
        """
        return self._model.domain

    @property
    def exact(self) -> bool:
        """False when a bound or an enclosing test is not affine.

        The constant trip count and the divisor are then still true, but may not be the best.
        """
        return self._model.exact

    @property
    def trip_count(self) -> Any:
        """A sympy formula over parameters and outer indices; None if it depends on data."""
        formula = trip_formula(self._kernel._model, self._model)
        return None if formula is None else as_sympy(formula)

    @property
    def constant_trip_count(self) -> int | None:
        """The trip count, if it is the same every time that the loop is entered."""
        return trip_facts(self._kernel._model, self._model).constant

    @property
    def trip_count_divisor(self) -> int:
        """The largest integer that divides every trip count; 0 if the loop never runs."""
        return trip_facts(self._kernel._model, self._model).divisor

    def needs_cleanup(self, factor: int) -> bool:
        """Whether unrolling by `factor` can leave iterations over."""
        return self.trip_count_divisor % positive(factor, "an unroll factor") != 0

    @property
    def parallel(self) -> bool:
        """True when the loop is proved to carry no dependence."""
        return not self._kernel._memory.carries(self._model)

    @property
    def carried(self) -> TupleTable[Dependence]:
        """The dependences that make the loop serial."""
        return TupleTable(
            Dependence(self._kernel, d) for d in self._kernel._memory.carried.get(self._model, ())
        )

    def region(self, array: str, kind: str = "all") -> ArrayRegion:
        """What one iteration touches. Its index and the outer ones become symbols."""
        return ArrayRegion(self._kernel, ((self.name, 1),), array, kind)

    @property
    def reductions(self) -> tuple[Reduction, ...]:
        """The variables that the loop only accumulates into, across its iterations."""
        carried = self._kernel._memory.carried.get(self._model, ())
        return loop_reductions(self._kernel._model, self._model, carried, self._inside)

    def _inside(self) -> list[Any]:
        return self._kernel._graph.among([statement.number for statement in self._model.statements])

    @property
    def privatizable(self) -> tuple[str, ...]:
        """The variables that make the loop serial, though each iteration could have its own."""
        if self.parallel:
            return ()
        plan = self._kernel._graph.plan
        found = justified(self._kernel._graph, plan, plan.loop(self._model.node.name), False, True)
        return tuple(variable.array for variable in found.private)

    @property
    def distribution(self) -> tuple[tuple[str, ...], ...]:
        """The smallest groups of statements that `distribute` can part, in a legal order."""
        if not self._model.statements:
            return ()
        plan = self._kernel._graph.plan
        loop, ties = plan.loop(self._model.node.name), partial(values_of, plan.model)
        return tuple(map(tuple, components(self._kernel._graph, plan, loop, ties)))

    @property
    def strides(self) -> tuple[Stride, ...]:
        """One for each access in the loop that has subscripts. Inner indices are held fixed."""
        model, steps = self._kernel._model, partial(subscript_steps, loop=self._model)
        return tuple(
            Stride(Access(self._kernel, x), moves := steps(x), element_step(model, x, moves))
            for x in array_accesses(self._model)
        )

    @property
    def invariant_accesses(self) -> tuple[Access, ...]:
        """The accesses whose subscripts do not change with this loop's index."""
        return tuple(x.access for x in self.strides if all(step == 0 for step in x.subscripts))

    def __repr__(self) -> str:
        return f"<loop {self.name} on line {self.line}>"

    def _key(self) -> str:
        return self.name

    @classmethod
    def _find(cls, kernel: KernelBase, key: str) -> LoopModel:
        return kernel._find_loop(key)
