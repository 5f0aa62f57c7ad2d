"""`Schedule`: a kernel with a list of steps. The code generator loads on first use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from polyana.analysis.dependences import DependenceModel, direction_of
from polyana.analysis.model import AccessModel
from polyana.api.accesses import Access
from polyana.api.base import KernelBase
from polyana.api.distances import ScheduledDependence
from polyana.api.space import times_of_rows
from polyana.api.steps.base import LoopName
from polyana.api.steps.cutting import CuttingSteps
from polyana.api.steps.parallel import ParallelSteps
from polyana.api.steps.reordering import ReorderingSteps
from polyana.api.steps.storage import StorageSteps
from polyana.api.steps.tiling import TilingSteps
from polyana.api.tables import ListTable
from polyana.api.timing import Features
from polyana.api.verdict import IllegalScheduleError, Verdict
from polyana.arguments import listed
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.ir.nodes import Program
from polyana.isl.schedule_maps import from_schedule_map, to_schedule_map
from polyana.isl.schedule_pairs import Timed
from polyana.transform.explanation import Explanation, explanation
from polyana.transform.legality.distances import distances_in
from polyana.transform.legality.judge import judge
from polyana.transform.legality.questions import fusable_loops, legal_permutations, tilable_bands
from polyana.transform.outline import outline
from polyana.transform.plan import Plan, times_of
from polyana.transform.steps.catalog import Step, after, from_json, names, step, to_json
from polyana.transform.steps.maps import as_text, as_texts
from polyana.viewable import Viewable

if TYPE_CHECKING:
    from polyana.api.kernel import Kernel


class Schedule(
    ReorderingSteps, CuttingSteps, TilingSteps, ParallelSteps, StorageSteps, Features, Viewable
):
    """An order in which to run a kernel's statements. Get one from `Kernel.schedule`.

    A schedule never changes: every step gives a new one, which may be illegal on the way to a
    legal one. Steps take a loop or a statement by its name, or as the object that the kernel gives.
    """

    __slots__ = ("_is_proved", "_kernel", "_plan", "_steps")

    def __init__(self, kernel: KernelBase, steps: tuple[Step, ...], plan: Plan) -> None:
        self._kernel, self._steps, self._plan = cast("Kernel", kernel), steps, plan
        self._is_proved = False  # so that `apply` need not repeat a check

    @property
    def kernel(self) -> Kernel:
        """The kernel that is being scheduled, as it was before any step.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul.c").schedule().reverse("i").kernel
            <kernel matmul(n, m, p)>
        """
        return self._kernel

    @property
    def steps(self) -> tuple[Step, ...]:
        """The steps that have been taken, from the first.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul.c").schedule().reverse("i").unroll("k", 4).steps
            (reverse('i'), unroll('k', factor=4))
        """
        return self._steps

    @property
    def loops(self) -> tuple[str, ...]:
        """The names of its loops, in the order in which they now stand.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/heat_1d.c").schedule().strip_mine("x", 32).loops
            ('t', 'x_tile', 'x')
        """
        return tuple(self._plan.loop_names())

    def _then(self, step: Step) -> Schedule:
        return Schedule(self._kernel, (*self._steps, step), after(self._plan, step))

    def _owner(self, access: AccessModel) -> Kernel:
        """The kernel that has the access: this one, or what a change of storage has made of it."""
        model = access.statement.model
        return self._kernel if model is self._kernel._model else self._kernel._derive(model.program)

    def reschedule(self, maps: Any) -> Schedule:
        """Start afresh from a time for each statement. Marks, unrolling and packs are dropped.

        A piecewise map splits its statement. In a dict, such a map is a list of pairs of a
        condition and a map, and a piece that `split` has made may have a map of its own.

        Args:
            maps: An islpy map or schedule; isl's text; a dict from statement names to affine maps;
                or a row of `Kernel.schedule_space`, or a list of rows from the outermost. What rows
                leave unordered runs in the kernel's order.

        Raises:
            InvalidArgumentError: A map gives an instance no time, or several.
            UnknownNameError: There is no such statement.

        Examples:
            >>> import polyana as pa
            >>> s = pa.load("examples/heat_1d.c").schedule()
            >>> s.reschedule("{ S0[t, x] -> [t + x, t] }").check()
            legal
        """
        model = self._plan.model
        if (times := times_of_rows(self._kernel, maps)) is not None:
            maps = dict(as_texts(self._kernel._model, times))
        elif not isinstance(maps, Mapping):
            domains = {statement.name: statement.domain for statement in model.statements}
            found = from_schedule_map(maps, domains, model.parameters)
            maps = {x.name: as_text(x, found[x.name]) for x in model.statements}
        return self._then(step("reschedule", maps))

    def replay(self, steps: Iterable[Step] | str) -> Schedule:
        """Take further steps.

        Args:
            steps: The `steps` of a schedule, or the text of its `to_json`.

        Raises:
            InvalidArgumentError: The steps are malformed, or cannot be taken here.
            UnknownNameError: A step names a loop that is not there.

        Examples:
            >>> import polyana as pa
            >>> steps = pa.load("examples/matmul_update.c").schedule().tile({"i": 8}).steps
            >>> pa.load("examples/matmul.c").schedule().replay(steps)
            matmul.schedule().tile({'i': 8})
        """
        schedule = self
        for item in from_json(steps) if isinstance(steps, str) else listed(steps, "steps"):
            if not isinstance(item, Step):
                raise InvalidArgumentError(f"expected one of a schedule's steps, not {item!r}")
            schedule = schedule._then(item)
        return schedule

    def to_json(self) -> str:
        """Write the steps as text that `Kernel.schedule` and `polyana transform --steps` read.

        Examples:
            >>> import polyana as pa
            >>> print(pa.load("examples/matmul.c").schedule().reverse("i").to_json())
            {"version": 1, "steps": [{"step": "reverse", "loop": "i"}]}
        """
        return to_json(self._steps)

    def to_isl(self) -> Any:
        """Give an `islpy.UnionMap` from instances to times. It holds no marks or unrolling.

        Raises:
            UnsupportedError: A tile size is a name.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/heat_1d.c").schedule().to_isl().is_injective()
            True
        """
        plan, model = self._plan, self._plan.model
        if plan.sizes:
            raise UnsupportedError(
                f"an isl map cannot divide by {plan.sizes[0]}; tile with numbers"
            )
        timed = [
            (model.statements[row.statement].name, Timed(plan.domain(row), time))
            for row, time in zip(plan.rows, times_of(plan))
        ]
        return to_schedule_map(timed, model.parameters)

    def dependences(self) -> ListTable[ScheduledDependence]:
        """List the kernel's dependences, with their distances in this schedule's loops.

        There is one for each pair of accesses and each loop that carries some of their pairs.

        Raises:
            UnsupportedError: A tile size is a name.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''def sweep(N, A):
            ...     for i in range(1, N):
            ...         for j in range(N - 1):
            ...             A[i, j] = A[i - 1, j + 1]''', format="python")
            >>> k.schedule().skew("j", by="i").dependences()
            [<flow S0 A[i, j] -> S0 A[i - 1, j + 1], distance (1, 0) in (i, j)>]
        """
        found = ListTable[ScheduledDependence]()
        for arc, distance in distances_in(self._kernel._graph, self._plan).items():
            ends = [Access(self._owner(arc.source), x) for x in (arc.source, arc.sink)]
            kind = DependenceModel(arc.source, arc.sink, None, (), True).kind
            direction = direction_of(distance, [self._plan.axes[x].downward for x in arc.loops])
            facts = arc.loops, arc.depth, distance, direction, arc.forward, arc.exact
            found.append(ScheduledDependence(ends[0], ends[1], kind, *facts))
        return found

    def legal_permutations(self, loops: Sequence[LoopName]) -> list[tuple[str, ...]]:
        """List the orders of nested loops with which the schedule is proved legal.

        Args:
            loops: The names of up to 8 nested loops.

        Raises:
            UnknownNameError: There is no such loop.
            InvalidArgumentError: The loops are not nested.

        Examples:
            >>> import polyana as pa
            >>> s = pa.load("examples/heat_1d.c").schedule()
            >>> s.skew("x", by="t").legal_permutations(["t", "x"])
            [('t', 'x'), ('x', 't')]
        """
        return legal_permutations(self._kernel._graph, self._plan, names(loops, "loops"))

    def tilable_bands(self) -> list[tuple[str, ...]]:
        """List the largest sets of its nested loops that `tile` can take, with any sizes.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/heat_1d.c").schedule().skew("x", by="t").tilable_bands()
            [('t', 'x')]
        """
        return tilable_bands(self._kernel._graph, self._plan)

    def fusable_loops(self) -> list[tuple[str, str]]:
        """Pair each of its loops with the next loop beside it, where fusing them is proved legal.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/matmul.c").schedule().distribute("j").fusable_loops()
            [('j.1', 'j')]
        """
        return fusable_loops(self._kernel._graph, self._plan)

    def explain(self) -> str:
        """For each nest, what the steps have done, and which dependence stops what they have not.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads('''def prefix_sums(N, A):
            ...     for i in range(N):
            ...         for j in range(1, N):
            ...             A[i, j] += A[i, j - 1]''', format="python")
            >>> k.auto_schedule(tile=True, parallel=True).explain()
            Nest i (S0; line 4):
              i runs on threads
              i is unrolled 8 times and jammed
              j is not vectorised, since it carries this: flow S0 A[i, j] -> S0 A[i, j - 1], ...
        """
        return Explanation("\n".join(explanation(self._kernel._graph, self._plan)))

    def check(self) -> Verdict:
        """Judge the whole schedule, for all parameter values that the kernel allows.

        Returns:
            A verdict whose `status` is "legal", "illegal" or "unknown". Only a legal one is true.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/heat_1d.c").schedule().interchange("t", "x").check()
            illegal: with steps=2, n=4, S0(t=0, x=2) on line 7 writes u[1, 2], and S0(t=1, x=1)
            reads it, but would now run first
        """
        verdict = Verdict(self, judge(self._kernel._graph, self._plan))
        self._is_proved = bool(verdict)
        return verdict

    def repair(self) -> Schedule:
        """Find a legal schedule that has these steps and some more.

        It privatises the variables whose reuse is in the way, skews and shifts loops, or splits a
        loop between the two ends of a dependence.

        Raises:
            IllegalScheduleError: No repair was found. The error has the `verdict`.

        Examples:
            >>> import polyana as pa
            >>> pa.load("examples/heat_1d.c").schedule().tile({"t": 8, "x": 8}).repair().steps
            (skew('x', by='t', factor=1), tile({'t': 8, 'x': 8}))
        """
        from polyana.transform.search.repair import repaired

        verdict = self.check()
        if verdict:
            return self
        steps = repaired(self._kernel._graph, self._steps)
        if steps is None:
            problem = "no skews and shifts were found that make this legal, nor copies or splits"
            raise IllegalScheduleError(problem, verdict)
        return self._kernel.schedule(steps)

    def apply(self) -> Kernel:
        """Generate the kernel that runs in this order. It can be run, printed and analysed.

        Raises:
            IllegalScheduleError: The schedule is not proved legal. The error has the `verdict`.
            UnsupportedError: Loops cannot be generated for it, or cannot be proved right.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads("void f(int n, int *A) { for (int i = 0; i < n; i++) A[i] = 0; }")
            >>> print(k.schedule().reverse("i").apply().to_python(), end="")
            def f(n, A):
                for i in range(n - 1, -1, -1):
                    A[i] = 0
        """
        from polyana.transform.codegen.application import applied

        if not self._is_proved and not (verdict := self.check()):
            raise IllegalScheduleError("only a legal schedule can be applied", verdict)
        return self._kernel._derive(applied(self._plan, self._kernel._program))

    def _as_run(self) -> tuple[Program, str, Mapping[str, str]]:
        if not self._steps:
            return self._kernel._as_run()
        applied, own = self.apply(), {statement.name for statement in self._kernel.statements}
        copies = [x.name for x in applied.statements if x.name not in own]
        origins = {x: stem for x in copies if (stem := x.rpartition(".")[0]) in own}
        return applied.program, ".".join(map(repr, self._steps)), origins

    def __eq__(self, other: object) -> bool:
        same = isinstance(other, Schedule) and other._steps == self._steps
        return same and isinstance(other, Schedule) and other._kernel == self._kernel

    def __hash__(self) -> int:
        return hash((self._kernel, self._steps))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self._kernel).schedule, (self._kernel, self._steps)

    def __repr__(self) -> str:
        return ".".join([f"{self._kernel.name}.schedule()", *map(repr, self._steps)])

    def __str__(self) -> str:
        return "\n".join([repr(self), *outline(self._plan)])
