"""Accesses, and the dependences between them, as users see them."""

from __future__ import annotations

from typing import Any

from polyana.affine.map import AffineMap
from polyana.analysis.counts.amounts import pair_count
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.describe import describe
from polyana.analysis.loops import access_map
from polyana.analysis.model import AccessModel
from polyana.analysis.witness import Witness, witness_of
from polyana.api.base import KernelBase, View
from polyana.constraints.union import Relation
from polyana.ir.expressions import Expr, show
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
    def subscripts(self) -> tuple[Expr, ...]:
        """The subscripts as expressions of `polyana.ir`. A scalar has none.

        >>> from polyana import loads
        >>> text = "void f(int N, int *A) { for (int i = 0; i < N; i++) %s }"
        >>> k = loads(text % "for (int j = 0; j < i; j++) A[j + 1] = i;", format="c")
        >>> len(k.statements[0].writes[0].subscripts)
        1
        """
        return self._model.ref.subscripts

    @property
    def map(self) -> AffineMap | None:
        """The subscripts as a map of the statement's indices, with the parameters as symbols.

        `A[i * N + j]` gives a semi-affine map. It is None if no one map gives the subscripts
        at every instance, as for `A[B[i]]` or `A[max(i - 1, 0)]`.

        >>> from polyana import loads
        >>> text = "void f(int N, int *A) { for (int i = 0; i < N; i++) %s }"
        >>> k = loads(text % "for (int j = 0; j < i; j++) A[j + 1] = i;", format="c")
        >>> k.statements[0].writes[0].map
        (d0, d1)[s0] -> (d1 + 1)
        """
        return access_map(self._model)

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


class Dependence(View):
    """The pairs of instances of two accesses that must keep their order, at one depth."""

    __slots__ = ()
    _model: DependenceModel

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

    @property
    def count(self) -> Any:
        """How many pairs of instances it has."""
        return pair_count(self._kernel._model, self._model)

    def __repr__(self) -> str:
        return f"<{describe(self._model)}>"

    def _key(self) -> tuple[Any, ...]:
        return self.source._key(), self.sink._key(), *self._model[2:]

    @classmethod
    def _find(cls, kernel: KernelBase, key: tuple[Any, ...]) -> DependenceModel:
        source, sink, *rest = key
        return DependenceModel(Access._find(kernel, source), Access._find(kernel, sink), *rest)
