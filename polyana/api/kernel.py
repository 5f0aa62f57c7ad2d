"""`Kernel`: a loop nest, and the questions that can be asked of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from polyana.affine.expr import in_order, integer
from polyana.analysis.builder import context_of
from polyana.analysis.dependences import memory_dependences
from polyana.analysis.loops import band_box
from polyana.analysis.outline import nest_lines
from polyana.api.accesses import Dependence
from polyana.api.code import KernelCode
from polyana.api.counts import KernelCounts
from polyana.api.locality import Locality
from polyana.api.tables import ListTable, TupleTable
from polyana.api.transforms import KernelTransforms
from polyana.api.views import Loop, Statement
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.region import has_points
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.ir import nodes
from polyana.ir.conditions import read_assumption
from polyana.ir.nodes import Array, Program
from polyana.ir.text import show
from polyana.passes.adoption import adopted
from polyana.passes.bind import bind
from polyana.viewable import viewable_graph


class Kernel(KernelCode, KernelCounts, KernelTransforms, Locality):
    """An immutable loop nest. Get one from `load`, `loads` or the `kernel` decorator."""

    @classmethod
    def from_program(cls, program: Program) -> Self:
        """The kernel of a program that you have built or rewritten with `polyana.ir`.

        A malformed program raises `ir.InvalidProgramError`, which names the node at fault.

        >>> import polyana as pa
        >>> k = pa.loads("void f(int n, double *A) { for (int i = 0; i < n; i++) A[i] = 0; }")
        >>> shift = lambda x: x + 1 if x == pa.ir.Index("i") else x
        >>> pa.Kernel.from_program(pa.ir.rewrite(k.program, shift)).statements[0].text
        'A[i + 1] = 0'
        """
        kernel = cls(adopted(program))
        if any(
            isinstance(x, nodes.Loop) and x.parallel for x in nodes.nodes_in(kernel.program.body)
        ):
            verdict = kernel.schedule().check()
            if verdict.status == "illegal":
                raise InvalidArgumentError(f"a parallel mark is false: {verdict.reason}")
        return kernel

    @property
    def program(self) -> Program:
        """Its loops and statements, as the nodes of `polyana.ir`.

        >>> import polyana as pa
        >>> pa.loads("void f(int n, float A[n]) { for (int i = 0; i < n; i++) A[i] = 0; }").program
        program f(n, A: float32[n]):
          for i in range(0, n):
            S0: A[i] = 0
        """
        return self._program

    @property
    def name(self) -> str:
        return self._program.name

    @property
    def parameters(self) -> tuple[str, ...]:
        """The integers that sizes depend on, in the order of the symbols of every domain."""
        return self._program.parameters

    @property
    def assumptions(self) -> tuple[str, ...]:
        """The conditions on parameters under which every answer holds."""
        program = self._program
        return tuple(map(show, dict.fromkeys(program.assumptions + program.requirements)))

    @property
    def notes(self) -> tuple[str, ...]:
        """What else the reader took for granted, such as the types in a bare fragment of C.

        >>> import polyana as pa
        >>> pa.loads("for (i = 0; i < N; i++) A[i] = 0;").notes
        ('not declared, and taken as double: A', 'not declared, and taken as int: N')
        """
        return tuple(map(str, self._program.notes))

    @property
    def arrays(self) -> dict[str, Array]:
        """The variables by name, scalars too, each an `ir.Array` with its `shape` and `dtype`.

        An extent is an expression of `polyana.ir`. One that the source does not give is None, and
        so is such a dtype.

        >>> from polyana import loads
        >>> text = "void f(int N, int *A) { for (int i = 0; i < N; i++) %s }"
        >>> k = loads(text % "for (int j = 0; j < i; j++) A[j + 1] = i;", format="c")
        >>> k.arrays["A"].shape, k.arrays["A"].dtype
        ((None,), 'int32')
        """
        return {array.name: array for array in self._program.arrays}

    def bind(self, /, **values: int) -> Self:
        """A kernel with values in place of parameters."""
        for name in values:
            if name not in self.parameters:
                raise UnknownNameError("parameter", name, self.parameters)
        exact = {name: integer(value, f"the parameter {name}") for name, value in values.items()}
        return self._if_possible(bind(self._program, exact), f"binding {exact}")

    def assume(self, condition: str) -> Self:
        """A kernel for only the parameter values that satisfy an affine condition."""
        program = self._program
        assumed = read_assumption(condition, program.parameters, dict(program.bound))
        program = replace(program, assumptions=(*program.assumptions, assumed))
        return self._if_possible(program, f"assuming {condition!r}")

    def _if_possible(self, program: Program, change: str) -> Self:
        # With no parameter value left, every loop would be parallel and every schedule legal.
        if program.assumptions and not has_points(context_of(program)):
            known = f", given {' and '.join(self.assumptions)}" if self.assumptions else ""
            raise InvalidArgumentError(f"{change} leaves no possible parameter values{known}")
        return self._derive(program)

    @cached_property
    def loops(self) -> TupleTable[Loop]:
        """In source order."""
        return TupleTable([Loop(self, loop) for loop in self._model.loops])

    def loop(self, name: str) -> Loop:
        return Loop(self, self._find_loop(name))

    def box(self, loops: Iterable[str]) -> HyperRectangularSet:
        """The iterations of a band of directly nested `loops`, with a dim for each, in that order.

        The symbols are the parameters, and the context has the assumptions. Raises
        `InvalidArgumentError` if the loops are no band, or if their iterations are no box: one has
        a stride, or a bound that uses an index.

        >>> from polyana import loads
        >>> text = "void f(int N, int *A) { for (int i = 0; i < N; i++) %s }"
        >>> k = loads(text % "for (int j = 0; j < i; j++) A[j + 1] = i;", format="c")
        >>> k.box(["i"])
        0 <= i <= N - 1
        """
        names = [loops] if isinstance(loops, str) else in_order(loops, "loops")
        return band_box(self._model, [self._find_loop(name) for name in names])

    @cached_property
    def statements(self) -> TupleTable[Statement]:
        """In source order."""
        return TupleTable([Statement(self, statement) for statement in self._model.statements])

    def statement(self, name: str) -> Statement:
        for statement in self.statements:
            if statement.name == name:
                return statement
        raise UnknownNameError("statement", name, [s.name for s in self.statements])

    def dependences(self, dataflow: bool = False, *, reuse: bool = False) -> ListTable[Dependence]:
        """One for each pair of accesses and each depth, ordered by source and sink statement.

        With `dataflow`, only the pairs with no write to their cell between. With `reuse`, the
        pairs of reads of one cell follow. Their kind is "input", and they constrain no schedule.
        """
        models = self._dataflow if dataflow else self._dependences
        if reuse:
            models = models + memory_dependences(self._model, reuse=True)
        return ListTable([Dependence(self, d) for d in models])

    def dependence_graph(self, dataflow: bool = False, *, reuse: bool = False) -> Any:
        """A new `networkx.MultiDiGraph` over statement names, with an edge per dependence."""
        import networkx

        graph = networkx.MultiDiGraph(name=self.name)
        for statement in self.statements:
            graph.add_node(statement.name, line=statement.line, text=statement.text)
        for d in self.dependences(dataflow, reuse=reuse):
            facts = {name: getattr(d, name) for name in _EDGE_ATTRIBUTES}
            graph.add_edge(d.source.statement, d.sink.statement, dependence=d, **facts)
        return viewable_graph(graph)

    def _as_run(self) -> tuple[Program, str, Mapping[str, str]]:
        return self._program, self.name + ", transformed" * self._program.transformed, {}

    def __str__(self) -> str:
        return "\n".join(nest_lines(self._model, self._carried))

    def __repr__(self) -> str:
        return f"<kernel {self.name}({', '.join(self.parameters)})>"


_EDGE_ATTRIBUTES = ("kind", "array", "depth", "distance", "direction", "exact")
