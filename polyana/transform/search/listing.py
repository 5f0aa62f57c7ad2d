"""The legal schedules over fusions, orders, tiles and jams, as a tree of decisions.

Each decision asks `follow` which of its options to take. A listing takes all, and a tuner one.
The first option always leaves the loops as they are. A branch ends at its first illegal step.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise, permutations
from typing import NamedTuple

from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.transform.legality.order import DependenceGraph
from polyana.transform.legality.questions import components, is_legal, loops_in, perfect_nests
from polyana.transform.plan import Plan
from polyana.transform.search.draft import fixed_loops
from polyana.transform.steps.catalog import Step, after, step
from polyana.transform.steps.structure import private_variables

Follow = Callable[[str, int], Iterable[int]]
"""From the name of a decision and the number of its options, the positions of those to take."""
_MOST_ORDERED = 7


class _Node(NamedTuple):
    plan: Plan
    steps: tuple[Step, ...]


_Stage = Callable[[_Node], Iterator[_Node]]


def _through(node: _Node, stages: Sequence[_Stage]) -> Iterator[_Node]:
    """Depth first, and with no recursion, since a long kernel has hundreds of stages."""
    stack = [iter([node])]
    while stack:
        if (found := next(stack[-1], None)) is None:
            stack.pop()
        elif len(stack) > len(stages):
            yield found
        else:
            stack.append(stages[len(stack) - 1](found))


@dataclass
class Listing:
    """With `square`, the loops of a nest share one tile size. Else the innermost has its own."""

    graph: DependenceGraph
    tiles: Sequence[int]
    jams: Sequence[int]
    follow: Follow = lambda name, count: range(count)
    square: bool = True

    def __post_init__(self) -> None:
        self.fixed = {loop.node.name for loop in fixed_loops(self.graph.model)}

    def __iter__(self) -> Iterator[tuple[Step, ...]]:
        plan, seen = self.graph.plan, set()
        for node in _through(_Node(plan, ()), [partial(self.fusions, None), self.distributions]):
            # Distribution around a fusion can undo it, and only the loops' names then differ.
            names = {name: n for n, name in enumerate(node.plan.loop_names())}
            shape = tuple((x.statement, *map(names.get, x.loops)) for x in node.plan.rows)
            if shape not in seen:
                seen.add(shape)
                yield from (leaf.steps for leaf in self.nests(node))

    def decide(self, node: _Node, name: str, options: Sequence[Step]) -> Iterator[_Node]:
        for position in self.follow(name, len(options) + 1) if options else [0]:
            if not position:
                yield node
                continue
            try:
                plan = after(node.plan, options[position - 1])
            except (InvalidArgumentError, UnsupportedError):  # the step does not fit these loops
                continue
            if is_legal(self.graph, plan):
                yield _Node(plan, (*node.steps, options[position - 1]))

    def children(self, plan: Plan, around: str | None) -> list[str]:
        inside = loops_in(plan, None if around is None else plan.loop(around))
        return [loop.name for loop in inside if loop.name not in self.fixed]

    def fusions(self, around: str | None, node: _Node) -> Iterator[_Node]:
        def fusion(first: str, second: str, node: _Node) -> Iterator[_Node]:
            fuse = step("fuse", node.plan.loop(first).name, second)
            return self.decide(node, f"fuse {first} {second}", [fuse])

        def inside(node: _Node) -> Iterator[_Node]:
            loops = self.children(node.plan, around)
            return _through(node, [partial(self.fusions, name) for name in loops])

        pairs = pairwise(self.children(node.plan, around))
        return _through(node, [*(partial(fusion, *pair) for pair in pairs), inside])

    def distributions(self, node: _Node) -> Iterator[_Node]:
        """From the inside out, of loops that hold loops and were not fused."""

        def distribution(name: str, node: _Node) -> Iterator[_Node]:
            plan, loop = node.plan, node.plan.loop(name)
            groups = components(self.graph, plan, loop, lambda x: [x.loops, *private_variables(x)])
            options = [step("distribute", name, groups)] if len(groups) > 1 else []
            return self.decide(node, f"distribute {name}", options)

        fused = {x.arguments["first"] for x in node.steps}
        names = [x for x in node.plan.loop_names() if x not in self.fixed | fused]
        return _through(node, [partial(distribution, name) for name in reversed(names)])

    def nests(self, node: _Node) -> Iterator[_Node]:
        nests = [[x.name for x in y if x.name not in self.fixed] for y in perfect_nests(node.plan)]
        return _through(node, [partial(self.nest, names) for names in nests if names])

    def nest(self, names: list[str], node: _Node) -> Iterator[_Node]:
        """An order of the innermost few loops, then tiles, then a jam of one loop."""
        label, moved = " ".join(names), names[-_MOST_ORDERED:]
        orders = [step("permute", list(x)) for x in islice(permutations(moved), 1, None)]

        def tilings(node: _Node) -> Iterator[_Node]:
            order = sorted(names, key=lambda name: node.plan.loop(name).depth)
            # Where the outermost loops cannot be in a tile, those inside them may be.
            for band in (order[start:] for start in range(len(order) - 1)):
                probe = after(node.plan, step("tile", dict.fromkeys(band, 2)))
                if self.tiles and is_legal(self.graph, probe):
                    return self.decide(node, f"tile {label}", self.sizes(band))
            return iter([node])

        def jams(node: _Node) -> Iterator[_Node]:
            order = sorted(names, key=lambda name: node.plan.loop(name).depth)
            outer = [x for x in order if self.children(node.plan, x)][-2:]
            options = [step("unroll_and_jam", x, n) for x in outer for n in self.jams if n > 1]
            return self.decide(node, f"jam {label}", options)

        return _through(node, [lambda x: self.decide(x, f"order {label}", orders), tilings, jams])

    def sizes(self, band: Sequence[str]) -> list[Step]:
        pairs = [(a, b) for a in self.tiles for b in self.tiles if a == b or not self.square]
        return [step("tile", dict.fromkeys(band, a) | {band[-1]: b}) for a, b in pairs if a <= b]
