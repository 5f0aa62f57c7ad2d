"""The iteration graph, whose edges say which index must come first, and the choice of an order.

A sparse level is walked under one position of its parent, so the indices of the levels above it
come first. A sparse result is appended to, so its indices come first and in its own order; the
last may come later, at the price of a workspace. A dense tensor only has preferences.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, pairwise, permutations
from typing import Any

from polyana.budget import check_limit
from polyana.sparse.formats import Format
from polyana.sparse.notation import Assignment, indices_in
from polyana.sparse.operands import Operand, Plan

Edge = tuple[str, str]


def demands(assignment: Assignment, operand: Operand) -> list[Edge]:
    if operand.access != assignment.target:
        levels = operand.iterated().items()
        return [(above, index) for index, level in levels for above in operand.indices_above(level)]
    depth = operand.sparse_depth
    if 0 < depth == len(operand.subscripts):
        depth -= 1
    return _leading(assignment, operand.indices_above(depth))


def _leading(assignment: Assignment, indices: tuple[str, ...]) -> list[Edge]:
    """The edges that make `indices` the outermost loops."""
    rest = [index for index in assignment.indices if index not in indices]
    return [*pairwise(indices), *((last, other) for last in indices[-1:] for other in rest)]


def iteration_graph(assignment: Assignment, operands: Iterable[Operand]) -> Any:
    import networkx

    graph = networkx.DiGraph(name=str(assignment))
    for index in assignment.indices:
        graph.add_node(index, reduction=index in assignment.reductions)
    for operand in operands:
        for edge in demands(assignment, operand):
            known = graph.edges[edge]["tensors"] if graph.has_edge(*edge) else ()
            graph.add_edge(*edge, tensors=tuple(dict.fromkeys((*known, operand.access.array))))
    return graph


def is_acyclic(graph: Any) -> bool:
    import networkx

    return bool(networkx.is_directed_acyclic_graph(graph))


def _choices(output: Operand, inputs: Sequence[Operand]) -> Iterator[tuple[Operand, ...]]:
    """The result in some format, and the inputs that keep theirs: fewest conversions first."""
    for converted in range(len(inputs) + 1):
        for kept in combinations(inputs, len(inputs) - converted):
            yield output, *kept
        if converted and not output.layout.is_dense:
            for kept in combinations(inputs, len(inputs) - converted + 1):
                for order in permutations(output.layout.order):
                    yield output._replace(layout=Format(output.layout.levels, order)), *kept


def best_order(assignment: Assignment, operands: Sequence[Operand]) -> tuple[str, ...]:
    """`operands` are the result and then the inputs."""
    import networkx

    demanding = [operand for operand in operands[1:] if demands(assignment, operand)]
    for tried, choice in enumerate(_choices(operands[0], demanding)):
        check_limit("cases", tried, "the number of sets of conversions to try")
        if is_acyclic(graph := iteration_graph(assignment, choice)):
            break
    output = choice[0]
    wishes = [_leading(assignment, output.indices_above(output.sparse_depth))]
    for operand in (*operands[1:], output):
        wishes += [[edge] for edge in pairwise(indices_in(*operand.subscripts))]
    for edges in wishes:
        if is_acyclic(networkx.DiGraph([*graph.edges, *edges])):
            graph.add_edges_from(edges)
    # The result's indices, which are the parallel ones, are listed first.
    return tuple(networkx.lexicographical_topological_sort(graph, assignment.indices.index))


def plan_for(assignment: Assignment, operands: Sequence[Operand], order: tuple[str, ...]) -> Plan:
    """Each operand that forbids the order gets its dimensions in that order."""

    def admits(operand: Operand) -> bool:
        return all(order.index(a) < order.index(b) for a, b in demands(assignment, operand))

    output, *inputs = (x if admits(x) else x.in_loop_order(order) for x in operands)
    return Plan(assignment, output, tuple(inputs), order)
