"""What makes the compiled loops faster, and would only clutter the ones that users read."""

from __future__ import annotations

from dataclasses import replace

from polyana.ir.expressions import Index, Op, Opaque, Ref, subexpressions
from polyana.ir.nodes import Body, Loop, Node, Statement
from polyana.ir.uses import expressions_in
from polyana.runtime.compiler import accepts
from polyana.sparse.operands import Plan

HELPERS = {
    "pa_prefetch": """\
#ifdef __GNUC__
#define pa_prefetch(array, at) \\
  for (unsigned long pa_line = 0; pa_line < sizeof *array * 24; pa_line += 64) \\
    __builtin_prefetch((void *)((unsigned long)array + sizeof *array * (at + 256L) + pa_line))
#else
#define pa_prefetch(array, at)
#endif
"""
}
_VECTOR_SUMS = ("-march=native", "-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math")


def with_prefetches(body: Body) -> Body:
    """Before each row, ask for entries some rows ahead.

    The processor mispredicts the end of a short row, so it does not run that far ahead itself.
    """
    nodes: list[Node] = []
    for node in body:
        match node:
            case Loop(index, Ref(_, (Index(),)) as start):
                refs = [x for x in expressions_in(node.body) if isinstance(x, Ref)]
                streams = dict.fromkeys(x.array for x in refs if x.subscripts == (Index(index),))
                calls = [Opaque("pa_prefetch", (Ref(name), start)) for name in streams]
                nodes += [Statement((), (call,)) for call in calls]
        nodes.append(
            replace(node, body=with_prefetches(node.body)) if isinstance(node, Loop) else node
        )
    return tuple(nodes)


def flags_for(plan: Plan) -> tuple[str, ...]:
    """An innermost dense sum of products may be added in any order, so in vectors.

    An expression with sums of its own is left alone, since its brackets may guard a cancellation.
    """
    walked = {index for operand in plan.inputs for index in operand.iterated()}
    dense_sums = set(plan.assignment.reductions) - walked
    adds = any(isinstance(x, Op) and x.name in "+-" for x in subexpressions(plan.assignment.value))
    vectors = not adds and dense_sums.intersection(plan.order[-1:]) and accepts(*_VECTOR_SUMS)
    return ("-O3", *_VECTOR_SUMS) if vectors else ("-O3",)
