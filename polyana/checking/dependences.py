"""Cross-checks of dependences: against the traced pairs, and against isl's general test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from polyana.analysis.memory import memory_dependences
from polyana.analysis.witness import Witness, witness_of
from polyana.checking.answers import DependenceAnswers
from polyana.checking.evaluation import Point
from polyana.checking.report import ENUMERATION, ISL, Comparison, Outcome, Outcomes, compare, equal
from polyana.checking.runs import Runs
from polyana.checking.sets import AGREED
from polyana.checking.trace import Event, Trace
from polyana.ir.expressions import Ref, show

_KINDS = {(True, False): "flow", (False, True): "anti", (True, True): "output"}


class End(NamedTuple):
    statement: str
    ref: Ref
    is_write: bool


class Edge(NamedTuple):
    """What tells one dependence from another."""

    source: End
    sink: End
    depth: int | None

    def __str__(self) -> str:
        ends = " to ".join(f"{show(end.ref)} in {end.statement}" for end in self[:2])
        depth = f"at depth {self.depth}" if self.depth else "within an iteration"
        return f"{_KINDS[self.source.is_write, self.sink.is_write]} from {ends} {depth}"


def edge_of(dependence: DependenceAnswers) -> Edge:
    ends = dependence.source, dependence.sink
    source, sink = (End(x.statement, Ref(x.array, x.subscripts), x.is_write) for x in ends)
    return Edge(source, sink, dependence.depth)


def traced_pairs(run: Trace, dataflow: bool = False) -> dict[Edge, set[Point]]:
    """The source's indices and the sink's, for every two touches of a cell that must keep order."""
    numbers: dict[End, int] = {}  # a reference is slow to hash
    found: dict[tuple[int, int, int | None], set[Point]] = defaultdict(set)
    for history in run.history.values():
        earlier: list[tuple[int, Event]] = []
        writes: list[tuple[int, Event]] = []
        if not any(event.touch.is_write for event in history):
            continue
        for sink in history:
            number = numbers.setdefault(End(sink.statement, *sink.touch[:2]), len(numbers))
            for other, source in earlier if sink.touch.is_write else writes:
                if (source.statement, source.indices) != (sink.statement, sink.indices):
                    found[other, number, _depth(source, sink)].add(source.indices + sink.indices)
            if sink.touch.is_write:
                if dataflow:
                    earlier, writes = [], []
                writes.append((number, sink))
            earlier.append((number, sink))
    ends = list(numbers)
    return {Edge(ends[a], ends[b], depth): pairs for (a, b, depth), pairs in found.items()}


def _depth(source: Event, sink: Event) -> int | None:
    steps = zip(source.loops, sink.loops, source.indices, sink.indices)
    for depth, (loop, other_loop, before, after) in enumerate(steps, 1):
        if loop != other_loop:
            break
        if before != after:
            return depth
    return None


def check_dependences(runs: Runs) -> Iterator[Comparison]:
    checks = _Checks(runs)
    witnesses = compare("witnesses", ENUMERATION, checks.witnesses())
    exact = all(access.exact for s in runs.kernel.statements for access in (*s.reads, *s.writes))
    note = runs.note() if exact else "those that are not exact cover the trace"
    yield compare("dependences", ISL, checks.general_test())
    yield compare("dependences", ENUMERATION, checks.relations(False), note)
    yield compare("distances and directions", ENUMERATION, checks.distances())
    yield compare("parallel loops", ENUMERATION, checks.parallel())
    yield compare("dataflow dependences", ENUMERATION, checks.relations(True), note)
    yield witnesses


class _Checks:
    def __init__(self, runs: Runs) -> None:
        self.runs, self.kernel = runs, runs.kernel
        self._pairs: dict[tuple[int, bool], dict[Edge, set[Point]]] = {}

    def pairs(self, run: Trace, dataflow: bool = False) -> dict[Edge, set[Point]]:
        if (id(run), dataflow) not in self._pairs:
            self._pairs[id(run), dataflow] = traced_pairs(run, dataflow)
        return self._pairs[id(run), dataflow]

    def ours(self, dataflow: bool = False) -> dict[Edge, DependenceAnswers]:
        return {edge_of(d): d for d in self.kernel.dependences(dataflow)}

    def named(self, run: Trace, edge: Edge, pair: Point) -> dict[str, int]:
        source, sink = (self.kernel.statement(end.statement).domain.dim_names for end in edge[:2])
        return run.sizes | dict(zip([*source, *(f"{name}'" for name in sink)], pair))

    def general_test(self) -> Outcomes:
        ours = self.ours()
        theirs = {}
        for d in memory_dependences(self.runs.model, fast=False):
            source, sink = (End(x.statement.name, x.ref, x.is_write) for x in (d.source, d.sink))
            theirs[Edge(source, sink, d.depth)] = d
        yield AGREED
        for edge in {**ours, **theirs}:
            mine, general = (
                f"{edge}, distance {found[edge].distance}"
                if edge in found
                else "no such dependence"
                for found in (ours, theirs)
            )
            if mine != general:
                witness = witness_of(theirs[edge]) if edge in theirs else None
                yield Outcome(_point_of(witness) if witness else {}, mine, general, False)

    def relations(self, dataflow: bool) -> Outcomes:
        ours = self.ours(dataflow)
        # A partial trace may lack the write between two touches, so it cannot judge dataflow.
        runs = [run for run in self.runs.traces if run.complete or not dataflow]
        for run in runs:
            yield AGREED
            for edge, pairs in self.pairs(run, dataflow).items():
                if edge not in ours:
                    yield Outcome(
                        self.named(run, edge, min(pairs)), "no such dependence", edge, False
                    )
        for edge, dependence in ours.items():
            traced = ((run, self.pairs(run, dataflow).get(edge, ())) for run in runs)
            for case in self.runs.same_points(dependence.relation, dependence.exact, traced):
                yield case if case.agrees else case._replace(ours=f"{case.ours} in the {edge}")

    def distances(self) -> Outcomes:
        nests = {statement.name: statement.loops for statement in self.runs.model.statements}
        for edge, dependence in self.ours().items():
            loops, direction = nests[edge.source.statement], dependence.direction
            first = len(loops)
            for run in self.runs.traces:
                pairs = self.pairs(run).get(edge, ())
                for level, (least, greatest) in enumerate(dependence.distance):
                    for gap, pair in {p[first + level] - p[level]: p for p in pairs}.items():
                        time = gap * loops[level].node.step
                        sign = "<" if time > 0 else ">" if time < 0 else "="
                        if (
                            (least is None or least <= gap)
                            and (greatest is None or gap <= greatest)
                            and (direction[level] == "*" or sign in direction[level])
                        ):
                            yield AGREED
                        else:
                            ours = f"distance {dependence.distance}, direction {direction}"
                            theirs = f"{gap} in loop {level + 1} of the {edge}"
                            yield Outcome(self.named(run, edge, pair), ours, theirs, False)

    def parallel(self) -> Outcomes:
        carried = {}
        for run in self.runs.traces:
            for edge, pairs in self.pairs(run).items():
                if edge.depth:
                    loop = self.kernel.statement(edge.source.statement).loops[edge.depth - 1]
                    carried[loop.name] = self.named(run, edge, min(pairs)), edge
        for loop in self.kernel.loops:
            if loop.name in carried:
                point, edge = carried[loop.name]
                yield Outcome(point, f"that {loop.name} is parallel", edge, not loop.parallel)
            else:  # it may carry one at other sizes, which the check of `dependences` looks into
                yield equal({}, loop.parallel, not loop.carried)

    def witnesses(self) -> Outcomes:
        for edge, dependence in self.ours().items():
            if dependence.exact:
                witness = dependence.witness()
                run = self.runs.at(witness.parameters)
                if run is not None and run.complete:
                    pair = witness.source.indices + witness.sink.indices
                    seen = pair in self.pairs(run).get(edge, ())
                    yield Outcome(_point_of(witness), f"a pair of the {edge}", "no such pair", seen)


def _point_of(witness: Witness) -> dict[str, int]:
    source, sink = witness.source, witness.sink
    names = [*source.index_names, *(f"{name}'" for name in sink.index_names)]
    return {**witness.parameters, **dict(zip(names, source.indices + sink.indices))}
