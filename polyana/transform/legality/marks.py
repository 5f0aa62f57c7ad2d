"""The parallel and vector marks of a program that has been changed since they were proved."""

from __future__ import annotations

from dataclasses import replace

from polyana.errors import LimitError
from polyana.ir.nodes import Loop, Node, Parallel, Program
from polyana.ir.traversal import rewrite_nodes
from polyana.transform.legality.exemptions import Exemptions, exemptions_of
from polyana.transform.legality.judge import judge
from polyana.transform.legality.order import DependenceGraph


def unproved_marks(graph: DependenceGraph) -> list[str]:
    """The marked loops that may carry a dependence, or whose clauses no longer fit their bodies."""
    loops = [x.node for x in graph.model.loops if x.node.parallel or x.node.vector]
    return [loop.name for loop in loops if not _is_proved(graph, loop)]


def _is_proved(graph: DependenceGraph, loop: Loop) -> bool:
    others = {name: x for name, x in graph.plan.axes.items() if name != loop.name}
    plan = graph.plan.with_axes({name: x._replace(mark=None) for name, x in others.items()})
    if judge(graph, plan).status != "legal":
        return False
    try:
        needed = exemptions_of(graph, plan).get(loop.name, Exemptions([], []))
    except LimitError:
        return False
    return all(_fit(clauses, needed) for clauses in (loop.parallel, loop.vector) if clauses)


def _fit(clauses: Parallel, needed: Exemptions) -> bool:
    """A clause too many is wrong too, since each thread's copy starts without the value."""
    reductions = {(updates[0].operator, updates[0].store.array) for updates in needed.reductions}
    return (
        set(clauses.reductions) == reductions
        and set(clauses.private) == {x.array for x in needed.private if not x.keeps_last}
        and set(clauses.last_private) == {x.array for x in needed.private if x.keeps_last}
    )


def without_marks(program: Program, names: list[str]) -> Program:
    def change(node: Node) -> Node:
        if isinstance(node, Loop) and node.name in names:
            return replace(node, parallel=None, vector=None)
        return node

    return replace(program, body=rewrite_nodes(program.body, change))
