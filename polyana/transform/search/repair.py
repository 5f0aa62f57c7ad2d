"""Repair: copies and splits from `remedies`, and the skews and shifts that make a band legal.

A band can be tiled or permuted when no dependence goes back in any of its loops. Taking the loops
from the outermost, each gets multiples of those before it and a shift for each part that it
holds. Asking that of every vertex and ray of the distances is a small integer program, whose
least solution gives the steps. The legality test has the last word.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import pairwise

from polyana.constraints.flat import FlatAffineConstraints
from polyana.errors import InvalidArgumentError
from polyana.isl.schedule_pairs import least_solution
from polyana.transform.legality.order import DependenceGraph, Level, gaps, levels_of
from polyana.transform.legality.questions import inside, is_legal, loops_in, perfect_nest
from polyana.transform.plan import Plan, Row, Span, nested
from polyana.transform.search.remedies import splits, with_copies
from polyana.transform.steps.catalog import Step, after, step
from polyana.transform.steps.tiling import outermost, tile_groups

_PERMUTING = ("interchange", "permute", "transform", "wavefront", "unroll_and_jam")
_REPAIRABLE = ("tile", "fuse", *_PERMUTING)


def repaired(graph: DependenceGraph, steps: Sequence[Step]) -> list[Step] | None:
    """Copies of variables are tried first, since they leave the loops as they were asked for."""
    plan = reduce(after, steps, graph.plan)
    copied, copies = with_copies(graph, plan)
    if copies and is_legal(graph, copied):
        return [*steps, *copies]
    found = _skewed(graph, steps)
    if found is None and copies:
        found = _skewed(graph, [*copies, *steps])
    if found is None and (cuts := splits(graph, copied)):
        found = [*steps, *copies, *cuts]
    return found


def _skewed(graph: DependenceGraph, steps: Sequence[Step]) -> list[Step] | None:
    """Later steps are mended first, since a schedule may be illegal on the way on purpose."""
    starts = [i for i, item in enumerate(steps) if item.name in _REPAIRABLE]
    for widen in (False, True):
        for start in reversed(starts):
            # A wider tile step gives other names, which later steps may then not find.
            with suppress(InvalidArgumentError):
                draft = _Draft(graph, graph.plan)
                for position, item in enumerate(steps):
                    if position >= start and not is_legal(graph, after(draft.plan, item)):
                        draft.take_mended(item, widen)
                    else:
                        draft.take(item)
                if is_legal(graph, draft.plan):
                    return draft.steps
    return None


def mended(graph: DependenceGraph, plan: Plan, item: Step, widen: bool) -> list[Step]:
    """The step with the skews and shifts that it needs. It may still be illegal."""
    draft = _Draft(graph, plan)
    draft.take_mended(item, widen)
    return draft.steps


class _Draft:
    def __init__(self, graph: DependenceGraph, plan: Plan) -> None:
        self.graph, self.plan = graph, plan
        self.steps: list[Step] = []

    def take(self, item: Step) -> None:
        self.plan = after(self.plan, item)
        self.steps.append(item)

    def take_mended(self, item: Step, widen: bool) -> None:
        arguments = item.arguments
        if item.name == "tile":
            sizes = {self.plan.loop(name).name: size for name, size in arguments["sizes"].items()}
            if widen and (wider := self.widened(sizes)) != sizes:
                sizes, item = wider, step("tile", wider)
            for root in outermost(self.plan, list(sizes)):
                self.make_permutable(root, tile_groups(self.plan, root, sizes))
        elif item.name in _PERMUTING:
            band = _band_of(self.plan, item)
            self.make_permutable(self.plan.loop(band[0]), {name: name for name in band})
        self.take(item)
        if item.name == "fuse":
            fused = self.plan.loop(arguments["first"])
            for name in (*self.plan.around(fused), fused.name):
                self.make_permutable(self.plan.loop(name), {name: name})

    def widened(self, sizes: Mapping[str, object]) -> dict[str, object]:
        """The sizes for every loop at a tiled depth, once what stands too high has been sunk."""
        wider = dict(sizes)
        for root in outermost(self.plan, list(sizes)):
            spans = [span for span in map(self.plan.loop, sizes) if root.holds(span)]
            by_depth = {span.depth: sizes[span.name] for span in spans}
            while move := next(sinkings(self.plan, root, max(by_depth) + 1), None):
                self.take(move)
            for row in self.plan.rows_of(root):
                wider |= {row.loops[x]: size for x, size in by_depth.items() if x < len(row.loops)}
        return {
            name: sizes.get(name, size)
            for name, size in wider.items()
            if not self.plan.axes[name].jam
        }

    def make_permutable(self, root: Span, leaders: Mapping[str, str]) -> None:
        """Loops with one leader count as one loop of the band."""
        for leader in dict.fromkeys(leaders.values()):
            depths = {}
            for row in self.plan.rows_of(root):
                chain = [depth for depth, name in enumerate(row.loops) if name in leaders]
                for level, depth in enumerate(chain):
                    if leaders[row.loops[depth]] == leader:
                        depths[row.statement] = chain[: level + 1]
            if solution := _solve(self.graph, self.plan, root, depths):
                rows = [row for row in self.plan.rows_of(root) if row.statement in depths]
                for item in list(_steps_for(self.plan, rows, depths, *solution)):
                    self.take(item)


def _band_of(plan: Plan, item: Step) -> Sequence[str]:
    arguments = item.arguments
    if item.name == "unroll_and_jam":
        return [span.name for span in perfect_nest(plan, plan.loop(arguments["loop"]))]
    spans = nested(plan, arguments.get("loops") or list(arguments.values()))
    return plan.rows[spans[-1].start].loops[spans[0].depth : spans[-1].depth + 1]


def sinkings(plan: Plan, loop: Span, depth: int) -> Iterator[Step]:
    """Steps that put a child with fewer than `depth` loops into a neighbour that has more."""

    def reach(span: Span) -> int:
        return min(depth, max(len(row.loops) for row in plan.rows_of(span)))

    children, loops = list(plan.children(loop)), loops_in(plan, loop)
    for child, neighbour in [*pairwise(children), *pairwise(reversed(children))]:
        named = child in loops or not plan.is_loop(child)
        if named and neighbour in loops and reach(child) < reach(neighbour):
            yield step("sink", child.name, neighbour.name, 0)
    for child in loops:
        yield from sinkings(plan, child, depth)


def _solve(
    graph: DependenceGraph, plan: Plan, root: Span, depths: Mapping[int, Sequence[int]]
) -> tuple[list[int], dict[int, int]] | None:
    """The factors of the outer loops, and each statement's shift. One body shifts as a whole."""
    bodies = {n: plan.model.statements[n].loops[-1:] for n in depths}
    parts = {body: position for position, body in enumerate(dict.fromkeys(bodies.values()))}
    count = min(map(len, depths.values())) - 1
    width = count + len(parts)
    needs = {tuple(int(i == j) for j in range(width + 1)) for i in range(width)}
    for dependence, source, sink in inside(graph, plan, root):
        a, b = source.statement, sink.statement
        if a in depths and b in depths:
            outer = gaps(dependence, levels_of(plan, source, sink, root.depth))
            own = [
                Level(plan.time(source, x), plan.time(sink, y))
                for x, y in zip(depths[a], depths[b])
            ]
            forms = [[gap.form for gap in part] for part in (outer, gaps(dependence, own))]
            for hull in graph.pairs(dependence).hulls(*forms):
                for denominator, vector in hull.generators:
                    shifts = [0] * len(parts)
                    shifts[parts[bodies[b]]] += denominator
                    shifts[parts[bodies[a]]] -= denominator
                    needs.add((*vector[:count][::-1], *shifts, vector[-1]))
    # Least is the sum of the factors, then that of the shifts, then the innermost loop's factor.
    sums = [
        [-1, 0, *[1] * count, *[0] * len(parts), 0],
        [0, -1, *[0] * count, *[1] * len(parts), 0],
    ]
    point = least_solution(
        FlatAffineConstraints(width + 2, 0, 0, sums, [(0, 0, *x) for x in needs])
    )
    if point is None:
        return None
    return point[2 : 2 + count][::-1], {
        n: point[2 + count + parts[body]] for n, body in bodies.items()
    }


def _steps_for(
    plan: Plan,
    rows: Sequence[Row],
    depths: Mapping[int, Sequence[int]],
    factors: Sequence[int],
    shifts: Mapping[int, int],
) -> Iterator[Step]:
    """The solution is in times, and steps are in indices, which fall in a downward loop."""

    def sign(name: str) -> int:
        return -1 if plan.axes[name].downward else 1

    def shifted(loop: str, part: Span) -> Iterator[Step]:
        amounts = {shifts[row.statement] for row in plan.rows_of(part)}
        if len(amounts) > 1:
            for child in plan.children(part):
                yield from shifted(loop, child)
        elif amount := amounts.pop():
            if plan.is_loop(part) and plan.axes[part.name].jam:
                names = list(map(plan.name, plan.rows_of(part)))
            else:
                names = [part.name]
            for name in names:
                yield step("shift", loop, amount * sign(loop), None if name == loop else name)

    chains = {tuple(row.loops[depth] for depth in depths[row.statement]): 0 for row in rows}
    for *outer, loop in chains:
        for other, factor in zip(outer, factors):
            if factor:
                yield step("skew", loop, other, factor * sign(loop) * sign(other))
        yield from shifted(loop, plan.loop(loop))
