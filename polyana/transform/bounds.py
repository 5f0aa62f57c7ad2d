"""A loop bound such as `n * m` is not affine, but it can stand as a parameter of its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polyana.analysis.builder import build_model
from polyana.ir.expressions import Expr, Index, Op, Parameter, subexpressions
from polyana.ir.nodes import Loop, Node
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_nodes, rewrite_values, substituted
from polyana.ir.uses import parameters_in
from polyana.passes.normalize import fresh_name
from polyana.transform.plan import Plan


def without_products(plan: Plan) -> tuple[Plan, dict[Expr, Expr]]:
    """The plan over a kernel with further parameters, and the product that each stands for."""
    program = plan.model.program
    if all(loop.exact for loop in plan.model.loops):
        return plan, {}
    names: dict[Expr, str] = {}

    def in_bound(expr: Expr) -> Expr:
        scope = Scope((), (*program.parameters, *names.values()))
        if not (
            isinstance(expr, Op) and expr.name == "*" and all(map(parameters_in, expr.operands))
        ):
            return expr
        fixed = all(not isinstance(x, Index) for x in subexpressions(expr))
        if not fixed or any(scope.form(x) is None for x in expr.operands):
            return expr
        return Parameter(names.setdefault(expr, fresh_name("product", scope.parameters)))

    def in_loop(node: Node) -> Sequence[Node]:
        if isinstance(node, Loop):
            node = replace(
                node,
                start=rewrite_values(node.start, in_bound),
                stop=rewrite_values(node.stop, in_bound),
            )
        return (node,)

    body = rewrite_nodes(program.body, in_loop)
    meanings: dict[Expr, Expr] = {}
    for product, name in names.items():
        meanings[Parameter(name)] = substituted(product, meanings)
    program = replace(program, body=body, parameters=(*program.parameters, *names.values()))
    return plan._replace(model=build_model(program)) if names else plan, meanings
