"""`Schedule`: a kernel with a list of steps. The code generator loads on first use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from polyana.affine.expr import listed
from polyana.analysis.dependences import DependenceModel, direction_of
from polyana.analysis.model import AccessModel
from polyana.api.accesses import Access
from polyana.api.cutting import CuttingSteps
from polyana.api.distances import ScheduledDependence
from polyana.api.locality import Locality
from polyana.api.space import times_of_rows
from polyana.api.storage import StorageSteps
from polyana.api.tables import ListTable
from polyana.api.verdict import IllegalScheduleError, Verdict
from polyana.api.views import Loop, Statement
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.ir.nodes import Program
from polyana.isl.schedule_maps import from_schedule_map, to_schedule_map
from polyana.isl.schedule_pairs import Timed
from polyana.transform.distances import distances_in
from polyana.transform.explanation import Explanation, explanation
from polyana.transform.legality.judge import judge
from polyana.transform.legality.questions import fusable_loops, legal_permutations, tilable_bands
from polyana.transform.outline import outline
from polyana.transform.plan import Plan, times_of
from polyana.transform.steps.catalog import Step, after, from_json, names, step, to_json
from polyana.transform.steps.maps import as_text, as_texts
from polyana.viewable import Viewable

if TYPE_CHECKING:
    from polyana.api.kernel import Kernel

LoopName = str | Loop
PartName = str | Loop | Statement


class Schedule(CuttingSteps, StorageSteps, Locality, Viewable):
    """An immutable order for a kernel's instances. Get one from `Kernel.schedule`.

    Every step gives a new schedule, which may be illegal on the way to a legal one.
    """

    __slots__ = ("_is_proved", "_kernel", "_plan", "_steps")

    def __init__(self, kernel: Kernel, steps: tuple[Step, ...], plan: Plan) -> None:
        self._kernel, self._steps, self._plan = kernel, steps, plan
        self._is_proved = False  # so that `apply` need not repeat a check

    @property
    def kernel(self) -> Kernel:
        return self._kernel

    @property
    def steps(self) -> tuple[Step, ...]:
        return self._steps

    @property
    def loops(self) -> tuple[str, ...]:
        """The names of its loops, in the order in which they now stand."""
        return tuple(self._plan.loop_names())

    def _then(self, step: Step) -> Schedule:
        return Schedule(self._kernel, (*self._steps, step), after(self._plan, step))

    def _owner(self, access: AccessModel) -> Kernel:
        """The kernel that has the access: this one, or what a change of storage has made of it."""
        model = access.statement.model
        return self._kernel if model is self._kernel._model else self._kernel._derive(model.program)

    def interchange(self, first: LoopName, second: LoopName) -> Schedule:
        """`for i: for j:` becomes `for j: for i:`. What stands between them is distributed."""
        return self._then(step("interchange", first, second))

    def permute(self, *loops: LoopName | Sequence[LoopName]) -> Schedule:
        """Put nested loops in this order, from the outermost."""
        return self._then(step("permute", _one_list(loops)))

    def reverse(self, loop: LoopName) -> Schedule:
        """The loop runs through the same indices in the other direction."""
        return self._then(step("reverse", loop))

    def skew(self, loop: LoopName, by: LoopName, factor: int = 1) -> Schedule:
        """The loop's index becomes `loop + factor * by`."""
        return self._then(step("skew", loop, by, factor))

    def shift(
        self, loop: LoopName, amount: int | str, statement: PartName | None = None
    ) -> Schedule:
        """The loop's index becomes `loop + amount`, for all that it holds or for one part.

        The amount may be text that is affine in the parameters, such as "N - 1".
        """
        return self._then(step("shift", loop, amount, statement))

    def transform(self, loops: Sequence[LoopName], matrix: Iterable[Iterable[int]]) -> Schedule:
        """The indices of a perfect band become the matrix times the old ones, and run upward."""
        return self._then(step("transform", loops, matrix))

    def strip_mine(self, loop: LoopName, size: int | str) -> Schedule:
        """`for i:` becomes `for i_tile: for i:`."""
        return self._then(step("strip_mine", loop, size))

    def tile(self, sizes: Mapping[Any, int | str | Sequence[int | str]]) -> Schedule:
        """`for i: for j:` becomes `for i_tile: for j_tile: for i: for j:`.

        A tile holds the indices with one `floor(index / size)`. A list gives several levels.
        A size may be a new name, which becomes a parameter that is at least 1. The schedule is
        then legal only if it is so at every size.

        >>> import polyana as pa
        >>> k = pa.loads('''def f(N, A):
        ...     for i in range(N):
        ...         A[i] = 0''', format="python")
        >>> print(k.schedule().tile({"i": "Ti"}).apply().to_python())
        def f(N, A, Ti):
            if Ti >= 1:
                for i_tile in range(0, N, Ti):
                    for i in range(i_tile, min(N, i_tile + Ti)):
        ...
        """
        return self._then(step("tile", sizes))

    def fuse(self, first: LoopName, second: LoopName) -> Schedule:
        """`for i: A` and `for j: B` become `for i: A; B`, which answers to both names."""
        return self._then(step("fuse", first, second))

    def distribute(
        self, loop: LoopName, groups: Iterable[Iterable[PartName]] | None = None
    ) -> Schedule:
        """`for i: A; B` becomes `for i: A` and `for i.1: B`, or a loop for each of the groups."""
        return self._then(step("distribute", loop, groups))

    def reorder(self, *parts: PartName | Sequence[PartName]) -> Schedule:
        """Put statements or loops that stand side by side in this order."""
        return self._then(step("reorder", _one_list(parts)))

    def sink(self, part: PartName, into: LoopName, at: int = 0) -> Schedule:
        """`A; for i: B` becomes `for i: (A if i == at); B`."""
        return self._then(step("sink", part, into, at))

    def unroll(self, loop: LoopName, factor: int) -> Schedule:
        """Repeat the loop's body, with a cleanup loop if the trip count may leave a remainder."""
        return self._then(step("unroll", loop, factor))

    def unroll_and_jam(self, loop: LoopName, factor: int) -> Schedule:
        """Unroll an outer loop, and put its copies together inside the inner loops."""
        return self._then(step("unroll_and_jam", loop, factor))

    def parallelize(
        self,
        loop: LoopName,
        reductions: bool | Iterable[str] = False,
        private: bool | Iterable[str] = False,
    ) -> Schedule:
        """Mark a loop parallel. The options allow all variables that qualify, or those named."""
        return self._then(step("parallelize", loop, reductions, private))

    def serialize(self, loop: LoopName) -> Schedule:
        """Remove the marks of `parallelize` and `vectorize` from a loop."""
        return self._then(step("serialize", loop))

    def wavefront(self, *loops: LoopName | Sequence[LoopName], parallel: bool = True) -> Schedule:
        """The first loop of a perfect band runs over their sum, and the second is parallel."""
        return self._then(step("wavefront", _one_list(loops), parallel))

    def reschedule(self, maps: Any) -> Schedule:
        """Start afresh from an islpy map or schedule, isl's text, or affine maps by statement.

        A map may be piecewise, which splits its statement. In a dict, that is a list of pairs of
        a condition and a map, and a piece that `split` has made may have a map of its own.

        It also takes a row of `Kernel.schedule_space`, or a list of rows from the outermost. What
        they leave unordered runs in the kernel's order.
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
        """Take further steps, from a list or from the text of `to_json`."""
        schedule = self
        for item in from_json(steps) if isinstance(steps, str) else listed(steps, "steps"):
            if not isinstance(item, Step):
                raise InvalidArgumentError(f"expected one of a schedule's steps, not {item!r}")
            schedule = schedule._then(item)
        return schedule

    def to_json(self) -> str:
        """The steps, with the version of their format."""
        return to_json(self._steps)

    def to_isl(self) -> Any:
        """An `islpy.UnionMap` from instances to times. It cannot hold marks or unrolling."""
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
        """The kernel's dependences, with distances in this schedule's loops.

        There is one for each pair of accesses and each loop that carries some of their pairs.
        Tiles whose size is a name raise `UnsupportedError`.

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
        """The orders of nested loops with which the schedule is proved legal."""
        return legal_permutations(self._kernel._graph, self._plan, names(loops, "loops"))

    def tilable_bands(self) -> list[tuple[str, ...]]:
        """The longest runs of nested loops that `tile` can take with any sizes."""
        return tilable_bands(self._kernel._graph, self._plan)

    def fusable_loops(self) -> list[tuple[str, str]]:
        """Each loop with the next loop beside it, where fusing them is proved legal."""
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
        """Judge the whole schedule, for all parameter values that the kernel allows."""
        verdict = Verdict(self, judge(self._kernel._graph, self._plan))
        self._is_proved = bool(verdict)
        return verdict

    def repair(self) -> Schedule:
        """A legal schedule with these steps and some more, or else an `IllegalScheduleError`.

        It privatises the variables whose reuse is in the way, skews and shifts loops, or splits
        a loop between the two ends of a dependence.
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
        """The kernel that runs in this order. It is an error unless the schedule is legal."""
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


def _one_list(items: tuple[Any, ...]) -> Any:
    """Names may be given one by one, or as a list."""
    return items[0] if len(items) == 1 and isinstance(items[0], list | tuple) else items
