"""`Kernel`: a loop nest, and the questions that can be asked of it."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from polyana.analysis.builder import context_of
from polyana.analysis.loops import band_box
from polyana.analysis.outline import nest_lines
from polyana.api.accesses import Dependence
from polyana.api.code import KernelCode
from polyana.api.counts import KernelCounts
from polyana.api.graph import graph_of
from polyana.api.tables import ListTable, TupleTable
from polyana.api.tuning import KernelTuning
from polyana.api.views import Loop, Statement
from polyana.arguments import in_order, integer
from polyana.collector import seldom_collecting
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.region import has_points
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.ir import nodes
from polyana.ir.conditions import read_assumption
from polyana.ir.expressions import show
from polyana.ir.nodes import Array, Program
from polyana.passes.adoption import adopted
from polyana.passes.bind import bind
from polyana.passes.premises import assumed, with_assumption
from polyana.transform.legality.marks import unproved_marks, without_marks


class Kernel(KernelCode, KernelCounts, KernelTuning):
    """An immutable loop nest. Get one from `load`, `loads` or the `kernel` decorator."""

    @classmethod
    def from_program(cls, program: Program) -> Self:
        """Make a kernel of a program that you have built or rewritten with `polyana.ir`.

        Parallel and vector marks are proved again. A loop whose mark can be neither proved nor
        refuted becomes serial, with a warning.

        Args:
            program: An `ir.Program`.

        Raises:
            InvalidProgramError: The program is malformed. The error names the node at fault.
            InvalidArgumentError: A loop's parallel or vector mark breaks a dependence.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads("void f(int n, double *A) { for (int i = 0; i < n; i++) A[i] = 0; }")
            >>> shift = lambda x: x + 1 if x == pa.ir.Index("i") else x
            >>> pa.Kernel.from_program(pa.ir.rewrite(k.program, shift)).statements[0].text
            'A[i + 1] = 0'
        """
        return cls(adopted(program))._with_proved_marks()

    def _with_proved_marks(self) -> Self:
        program = self._program
        if program.fallback:
            fallback = self._derive(program.fallback)._with_proved_marks()
            program = replace(program, fallback=fallback.program)
        loops = [x for x in nodes.nodes_in(program.body) if isinstance(x, nodes.Loop)]
        is_marked = any(loop.parallel or loop.vector for loop in loops)
        if is_marked and (names := unproved_marks(self._graph)):
            verdict = self.schedule().check()
            if verdict.status == "illegal":
                raise InvalidArgumentError(f"a parallel mark is false: {verdict.reason}")
            message = f"these loops lose marks that cannot be proved: {', '.join(names)}"
            warnings.warn(message, stacklevel=3)
            program = without_marks(program, names)
        return self if program is self._program else self._derive(program)

    @property
    def program(self) -> Program:
        """Its loops and statements, as the nodes of `polyana.ir`.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/heat_1d.c")
            >>> k.program.body[0].index
            't'
        """
        return self._program

    @property
    def name(self) -> str:
        """The name of the function that it was read from.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul.c").name
            'matmul'
        """
        return self._program.name

    @property
    def parameters(self) -> tuple[str, ...]:
        """The integers that sizes depend on, in the order of the symbols of every domain.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul.c").parameters
            ('n', 'm', 'p')
        """
        return self._program.parameters

    @property
    def assumptions(self) -> tuple[str, ...]:
        """The conditions on parameters under which every answer holds: yours and the reader's.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul.c").assume("n >= 8").assumptions
            ('n >= 8',)
        """
        return tuple(map(show, assumed(self._program)))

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
        """Make a kernel with values in place of parameters.

        Args:
            **values: An integer for each parameter to replace.

        Raises:
            UnknownNameError: A name is not one of `parameters`.
            InvalidArgumentError: A value is not an integer, or contradicts an assumption.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/matmul.c").bind(n=8)
            >>> k.parameters, k.loop("i").trip_count
            (('m', 'p'), 8)
        """
        for name in values:
            if name not in self.parameters:
                raise UnknownNameError("parameter", name, self.parameters)
        exact = {name: integer(value, f"the parameter {name}") for name, value in values.items()}
        return self._if_possible(bind(self._program, exact), f"binding {exact}")

    def assume(self, condition: str) -> Self:
        """Make a kernel for only those parameter values that satisfy a condition.

        Formulas get shorter, and more schedules may be legal. Generated code is then right only
        where the condition holds.

        Args:
            condition: Text that is affine in the parameters, written with `+ - * // %`, `min`,
                `max`, comparisons, `and`, `or` and `not`.

        Raises:
            UnknownNameError: The condition names what is not a parameter.
            InvalidArgumentError: It is not affine, or no parameter values would be left.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/matmul_update.c")
            >>> k.loop("i").trip_count, k.assume("n >= 0").loop("i").trip_count
            (Max(0, n), n)
        """
        program = self._program
        test = read_assumption(condition, program.parameters, dict(program.bound))
        return self._if_possible(with_assumption(program, test), f"assuming {condition!r}")

    def _if_possible(self, program: Program, change: str) -> Self:
        # With no parameter value left, every loop would be parallel and every schedule legal.
        if program.assumptions and not has_points(context_of(program)):
            known = f", given {' and '.join(self.assumptions)}" if self.assumptions else ""
            raise InvalidArgumentError(f"{change} leaves no possible parameter values{known}")
        return self._derive(program)

    @cached_property
    def loops(self) -> TupleTable[Loop]:
        """Its loops, in source order. The tuple prints as a table.

        Examples:
            >>> import polyana as pa
            >>> [(loop.name, loop.parallel) for loop in pa.load("examples/matmul.c").loops]
            [('i', True), ('j', True), ('k', False)]
        """
        return TupleTable([Loop(self, loop) for loop in self._model.loops])

    def loop(self, name: str) -> Loop:
        """Find a loop by its name.

        Args:
            name: The loop's index. Loops that share the index `i` are named `i.0`, `i.1`, ...

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The name is an index that several loops have.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/jacobi_2d.c").loop("i.1").line
            9
        """
        return Loop(self, self._find_loop(name))

    def box(self, loops: Iterable[str]) -> HyperRectangularSet:
        """Give the iterations of directly nested loops as a box, with a dim for each loop.

        The box's symbols are the kernel's parameters, and its context has the assumptions.

        Args:
            loops: The names of the loops, in the order that the dims should have.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The loops are not directly nested, or their iterations are not a
                box: one has a stride, or a bound that uses an index.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul.c").box(["i"])
            0 <= i <= n - 1
        """
        names = [loops] if isinstance(loops, str) else in_order(loops, "loops")
        return band_box(self._model, [self._find_loop(name) for name in names])

    @cached_property
    def statements(self) -> TupleTable[Statement]:
        """Its statements `S0`, `S1`, ..., in source order. The tuple prints as a table.

        Examples:
            >>> import polyana as pa
            >>> [statement.text for statement in pa.load("examples/matmul.c").statements]
            ['C[i, j] = 0', 'C[i, j] = C[i, j] + A[i, k] * B[k, j]']
        """
        return TupleTable([Statement(self, statement) for statement in self._model.statements])

    def statement(self, name: str) -> Statement:
        """Find a statement by its name.

        Args:
            name: `S0` for the first statement in the source, `S1` for the next, and so on.

        Raises:
            UnknownNameError: There is no such statement.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul.c").statement("S0").text
            'C[i, j] = 0'
        """
        for statement in self.statements:
            if statement.name == name:
                return statement
        raise UnknownNameError("statement", name, [s.name for s in self.statements])

    def dependences(self, dataflow: bool = False, *, reuse: bool = False) -> ListTable[Dependence]:
        """List the pairs of accesses that touch one cell, where at least one of them writes it.

        There is one `Dependence` for each pair of accesses and each loop that carries it. They are
        ordered by source and sink statement.

        Args:
            dataflow: Keep only the pairs with no write to their cell in between.
            reuse: Add the pairs of reads of one cell, at the end. Their kind is "input", and they
                constrain no schedule.

        Raises:
            LimitError: The analysis passed a budget.

        Examples:
            >>> import polyana as pa
            >>> k = pa.load("examples/heat_1d.c")
            >>> [(d.kind, d.direction) for d in k.dependences()]
            [('flow', ('<', '=')), ('flow', ('<', '<')), ('flow', ('<', '>'))]
        """
        models = self._dataflow if dataflow else self._dependences
        if reuse:
            models = models + self._memory.reuses()
        with seldom_collecting():
            return ListTable([Dependence(self, d) for d in models])

    def dependence_graph(self, dataflow: bool = False, *, reuse: bool = False) -> Any:
        """Make a `networkx.MultiDiGraph` over statement names, with an edge for each dependence.

        Args:
            dataflow: As for `dependences`.
            reuse: As for `dependences`.

        Raises:
            LimitError: The analysis passed a budget.

        Examples:
            >>> import polyana as pa
            >>> graph = pa.load("examples/matmul.c").dependence_graph()
            >>> list(graph.nodes), graph.has_edge("S0", "S1"), graph.has_edge("S1", "S0")
            (['S0', 'S1'], True, False)
        """
        return graph_of(self.name, self.statements, self.dependences(dataflow, reuse=reuse))

    def _as_run(self) -> tuple[Program, str, Mapping[str, str]]:
        return self._program, self.name + ", transformed" * self._program.transformed, {}

    def __str__(self) -> str:
        return "\n".join(nest_lines(self._model, self._memory.carried))

    def __repr__(self) -> str:
        return f"<kernel {self.name}({', '.join(self.parameters)})>"
