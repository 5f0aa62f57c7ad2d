"""The parts of a kernel as users see them: loops, statements, accesses and dependences."""

from __future__ import annotations

from typing import Any

from polyana.affine.expr import integer
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.describe import describe
from polyana.analysis.formulas import as_sympy, trip_formula
from polyana.analysis.model import AccessModel, LoopModel, StatementModel
from polyana.analysis.trip_counts import trip_facts
from polyana.analysis.witness import Witness, witness_of
from polyana.api.base import KernelBase, View
from polyana.api.counts import DependenceCounts, LoopCounts, StatementCounts
from polyana.api.tables import TupleTable
from polyana.api.transforms import LoopTransforms
from polyana.constraints.union import PointSet, Relation
from polyana.errors import InvalidArgumentError
from polyana.ir.text import show, show_statement
from polyana.isl.dependence import Distance


class Access(View):
    """One distinct reference in a statement, read or written."""

    __slots__ = ()
    _model: AccessModel

    @property
    def statement(self) -> str:
        """The name of its statement."""
        return self._model.statement.name

    @property
    def array(self) -> str:
        return self._model.array

    @property
    def line(self) -> int:
        """The first line of its statement."""
        return self._model.statement.node.location.line

    @property
    def is_write(self) -> bool:
        return self._model.is_write

    @property
    def exact(self) -> bool:
        """False when `relation` only covers the cells that are touched."""
        return self._model.exact

    @property
    def relation(self) -> Relation:
        """From the statement's indices to the cells."""
        return self._model.relation()

    @property
    def text(self) -> str:
        return show(self._model.ref)

    def __repr__(self) -> str:
        return f"<{self.statement} {'writes' if self.is_write else 'reads'} {self.text}>"

    def _key(self) -> tuple[int, int]:
        statement = self._model.statement
        return statement.number, statement.accesses.index(self._model)

    @classmethod
    def _find(cls, kernel: KernelBase, key: tuple[int, int]) -> AccessModel:
        return kernel._model.statements[key[0]].accesses[key[1]]


class Statement(StatementCounts):
    """A statement, with the instances at which it runs."""

    __slots__ = ()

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

    def __repr__(self) -> str:
        return f"<{self.name} on line {self.line}: {self.text}>"

    def _key(self) -> int:
        return self._model.number

    @classmethod
    def _find(cls, kernel: KernelBase, key: int) -> StatementModel:
        return kernel._model.statements[key]


class Loop(LoopCounts, LoopTransforms):
    """A loop, with its trip count and whether its iterations are independent."""

    __slots__ = ()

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
        if integer(factor, "an unroll factor") < 1:
            raise InvalidArgumentError(f"an unroll factor must be positive, not {factor}")
        return self.trip_count_divisor % int(factor) != 0

    @property
    def parallel(self) -> bool:
        """True when the loop is proved to carry no dependence."""
        return self._model not in self._kernel._carried

    @property
    def carried(self) -> TupleTable[Dependence]:
        """The dependences that make the loop serial."""
        return TupleTable(
            Dependence(self._kernel, d) for d in self._kernel._carried.get(self._model, ())
        )

    def __repr__(self) -> str:
        return f"<loop {self.name} on line {self.line}>"

    def _key(self) -> str:
        return self.name

    @classmethod
    def _find(cls, kernel: KernelBase, key: str) -> LoopModel:
        return kernel._find_loop(key)


class Dependence(DependenceCounts):
    """The pairs of instances of two accesses that must keep their order, at one depth."""

    __slots__ = ()

    @property
    def source(self) -> Access:
        """The access that runs first."""
        return Access(self._kernel, self._model.source)

    @property
    def sink(self) -> Access:
        return Access(self._kernel, self._model.sink)

    @property
    def array(self) -> str:
        return self._model.source.array

    @property
    def kind(self) -> str:
        """One of "flow", "anti" and "output"."""
        return self._model.kind

    @property
    def depth(self) -> int | None:
        """Which common loop carries it, from 1; None if none does."""
        return self._model.depth

    @property
    def distance(self) -> Distance:
        """Per common loop, the least and greatest sink index minus source index, or None."""
        return self._model.distance

    @property
    def direction(self) -> tuple[str, ...]:
        """Per common loop, in execution order: "<", "<=", "=", ">=", ">" or "*"."""
        return self._model.direction

    @property
    def exact(self) -> bool:
        """False when it covers the true pairs, and there may be fewer or none."""
        return self._model.exact

    @property
    def relation(self) -> Relation:
        """The pairs, from the source's indices to the sink's."""
        return self._model.relation()

    def witness(self) -> Witness:
        """One pair, at the smallest sizes that have one."""
        return witness_of(self._model)

    def __repr__(self) -> str:
        return f"<{describe(self._model)}>"

    def _key(self) -> tuple[Any, ...]:
        return self.source._key(), self.sink._key(), *self._model[2:]

    @classmethod
    def _find(cls, kernel: KernelBase, key: tuple[Any, ...]) -> DependenceModel:
        source, sink, *rest = key
        return DependenceModel(Access._find(kernel, source), Access._find(kernel, sink), *rest)
