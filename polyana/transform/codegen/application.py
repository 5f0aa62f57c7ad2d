"""A legal plan as a program: generate, unroll, name and mark."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

from polyana.analysis.builder import build_model
from polyana.ir.expressions import Parameter, op
from polyana.ir.nodes import Body, If, Loop, Node, Parallel, Program, Statement, Vector, nodes_in
from polyana.ir.traversal import rewrite_bodies, rewrite_nodes, substituted
from polyana.passes.premises import with_premises
from polyana.transform.bounds import without_products
from polyana.transform.codegen.clauses import with_clauses
from polyana.transform.codegen.generation import Variables, generated_body
from polyana.transform.codegen.packing import packed
from polyana.transform.codegen.unrolling import unrolled
from polyana.transform.legality.exemptions import exemptions_of
from polyana.transform.legality.order import graph_of
from polyana.transform.plan import Mark, OptIn, Plan, copy_name


def applied(plan: Plan, kernel: Program | None = None) -> Program:
    """The program that runs in the plan's order.

    `kernel` is the program before any step. It runs instead wherever a premise fails.
    """
    program = plan.model.program
    kernel = kernel or program
    exemptions = exemptions_of(graph_of(plan.model), plan)
    need_clauses = {name for name, x in exemptions.items() if x.reductions or x.private}
    if plan.sizes:
        program = replace(program, parameters=(*program.parameters, *plan.sizes))
        program = with_premises(program, [op(">=", Parameter(name), 1) for name in plan.sizes])
        plan = plan._replace(model=build_model(program))
    parameters = program.parameters
    plan, products = without_products(plan)
    program = substituted(_applied(plan, need_clauses), products)
    # The new loops rest on the premises, even if the old ones did not.
    old = kernel.fallback or kernel
    every = tuple(dict.fromkeys(parameters + old.parameters))
    fallback = replace(old, parameters=every) if program.premises else None
    return replace(program, parameters=parameters, transformed=True, fallback=fallback)


def _applied(plan: Plan, need_clauses: set[str]) -> Program:
    variables = Variables(plan.model.arrays)

    def program(body: Body) -> Program:
        return replace(plan.model.program, body=body, arrays=tuple(variables.arrays.values()))

    def marked(node: Node) -> Sequence[Node]:
        if not any(isinstance(x, Statement) for x in nodes_in((node,))):
            return ()
        if isinstance(node, Loop):
            node = replace(node, parallel=plan.axes[node.name].mark and Parallel(), vector=None)
        return (node,)

    def with_copies(opt_in: OptIn) -> OptIn:
        if isinstance(opt_in, bool):
            return opt_in
        return (*opt_in, *(name for name, origin in variables.origins.items() if origin in opt_in))

    body = rewrite_nodes(generated_body(plan, variables), marked)
    body, doubtful = packed(plan, body, variables, program)
    jams = {name for name, axis in plan.axes.items() if axis.jam}
    factors = {name: x.unroll for name, x in plan.axes.items() if x.unroll > 1 and not x.jam}
    if factors or jams:
        body = unrolled(program(body), factors, jams, variables)
    taken = plan.names_taken() | {*map(plan.name, plan.rows)}
    body, origins = _with_distinct_names(body, taken)
    marks = {name: mark for name, x in origins.items() if x in plan.axes and (mark := plan.mark(x))}
    opt_ins = {
        name: x._replace(reductions=with_copies(x.reductions), private=with_copies(x.private))
        for name, x in marks.items()
        if origins[name] in need_clauses | doubtful
    }
    if opt_ins:
        body, _ = _with_distinct_names(with_clauses(program(body), opt_ins, variables), taken)
    rolled = {name for name, origin in origins.items() if origin in jams}
    free = {*plan.model.program.reassociated, *plan.storage.family(*plan.storage.reassociated)}
    reassociated = tuple(x for x in variables.arrays if variables.origins.get(x, x) in free)
    return replace(program(_with_vectors(body, marks, rolled)), reassociated=reassociated)


def _with_vectors(body: Body, marks: Mapping[str, Mark], rolled: Container[str]) -> Body:
    """Turn the marks of vectorised loops from parallel ones into vector ones.

    A loop around one of the `rolled` loops, which run what a jam leaves over, gets no vector mark.
    """

    def change(node: Node) -> Node:
        if not (isinstance(node, Loop) and node.parallel and marks[node.name].vector):
            return node
        mark, clauses = marks[node.name], node.parallel
        lanes = 0 if mark.threads else mark.width // abs(node.step)
        too_narrow = mark.width and not mark.threads and lanes < 2
        leftover = any(isinstance(x, Loop) and x.name in rolled for x in nodes_in(node.body))
        vector = Vector(clauses.reductions, clauses.private, clauses.last_private, lanes)
        return replace(
            node,
            parallel=clauses if mark.threads else None,
            vector=None if too_narrow or leftover else vector,
        )

    return rewrite_nodes(body, change) if any(x.vector for x in marks.values()) else body


def _with_distinct_names(body: Body, taken: set[str]) -> tuple[Body, dict[str, str]]:
    """The body with a unique name for each loop and statement, and each loop's old name.

    Of several with one name, the largest loop or the deepest statement keeps it.
    """
    main: dict[tuple[type, str], tuple[int, int]] = {}
    for position, (node, weight) in enumerate(_weights(body, 0)):
        key = type(node), node.name
        main[key] = max(main.get(key, (-1, 0)), (weight, -position))
    keepers = {-position for _, position in main.values()}
    positions, origins = iter(range(len(list(nodes_in(body))))), {}

    def visit(node: Node) -> Node:
        if not isinstance(node, Statement | Loop):
            return rewrite_bodies(node, lambda body: tuple(map(visit, body)))
        name = node.name
        if next(positions) not in keepers or not name:
            unnamed = (x for n in range(len(taken) + 1) if (x := f"S{n}") not in taken)
            taken.add(name := copy_name(name, taken) if name else next(unnamed))
        if isinstance(node, Statement):
            return replace(node, name=name)
        origins[name] = node.name
        return replace(node, name=name, body=tuple(map(visit, node.body)))

    return tuple(map(visit, body)), origins


def _weights(body: Body, depth: int) -> Iterator[tuple[Statement | Loop, int]]:
    """Each statement with its depth and each loop with its size, in source order."""
    for node in body:
        if isinstance(node, If):
            yield from _weights(node.body + node.orelse, depth)
        elif isinstance(node, Loop):
            yield node, sum(not isinstance(x, If) for x in nodes_in(node.body))
            yield from _weights(node.body, depth + 1)
        elif isinstance(node, Statement):
            yield node, depth
