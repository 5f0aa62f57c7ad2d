"""The steps that the C and Python readers share, from a literal translation to a kernel."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from polyana.errors import LimitError, SourceError
from polyana.ir.expressions import Expr, Op, Parameter, Ref, rewrite
from polyana.ir.nodes import (
    Body,
    If,
    Loop,
    Node,
    Program,
    expressions_of,
    rewrite_body,
    walk,
    written_arrays,
)
from polyana.ir.normalize import normalize
from polyana.ir.temporaries import inline_temporaries, is_closed
from polyana.ir.uses import arrays_in
from polyana.readers.exits import sink_exit_values
from polyana.readers.folding import choice, fold


@contextmanager
def within_the_stack(file: str) -> Iterator[None]:
    """Parsers recurse, and may run out of stack before the nesting limit is reached."""
    try:
        yield
    except RecursionError:
        raise LimitError(
            f"{file}: the nesting of this source is too deep for Python's stack; "
            "split the deepest expression, or raise sys.setrecursionlimit"
        ) from None


@contextmanager
def naming_the_others(kernel: str, kernels: Collection[str]) -> Iterator[None]:
    """A refusal may be about a `main` that the user never meant to analyse."""
    try:
        yield
    except SourceError as error:
        if len(kernels) > 1:
            other = next(name for name in kernels if name != kernel)
            advice = f"this is in {kernel}; to read another kernel alone, use --function {other}"
            error.args = (f"{error}\n{advice} or function={other!r}",)
        raise


def rewrite_program(program: Program, change: Callable[[Expr], Expr]) -> Program:
    """Apply `rewrite` to the body, the shapes and the returned values."""
    arrays = tuple(
        replace(array, shape=tuple(x and rewrite(x, change) for x in array.shape))
        for array in program.arrays
    )
    returns = tuple(rewrite(value, change) for value in program.returns)
    return replace(program, body=rewrite_body(program.body, change), arrays=arrays, returns=returns)


def with_parameters(program: Program, names: Sequence[str]) -> Program:
    """Turn scalars that the kernel never writes into its first parameters."""
    leaves: dict[str, Expr] = {name: Parameter(name) for name in names}
    arrays = tuple(array for array in program.arrays if array.name not in leaves)
    program = replace(program, parameters=(*names, *program.parameters), arrays=arrays)
    return rewrite_program(program, lambda x: leaves.get(x.array, x) if isinstance(x, Ref) else x)


def resolve_scalars(program: Program, unseen: Collection[str] = ()) -> Program:
    """Substitute temporaries, and keep only the exit values that something reads."""

    def tidy(expr: Expr) -> Expr:
        if isinstance(expr, Op) and expr.name == "select" and is_closed(expr):
            return choice(*expr.operands)
        return fold(expr)

    return rewrite_program(inline_temporaries(program, unseen), tidy)


def finish(program: Program) -> Program:
    """Drop the variables that are no longer used, and normalize."""
    body = sink_exit_values(program.body)
    used = written_arrays(body) | arrays_in(*program.returns) | set(program.arguments)
    used |= arrays_in(*(x for node in walk(body) for x in expressions_of(node)))
    arrays = tuple(array for array in program.arrays if array.name in used)
    return normalize(replace(program, body=_keep_private(body, used), arrays=arrays))


def _keep_private(body: Body, used: set[str]) -> Body:
    def visit(node: Node) -> Node:
        if isinstance(node, Loop):
            private = tuple(name for name in node.private if name in used)
            return replace(node, body=_keep_private(node.body, used), private=private)
        if isinstance(node, If):
            then, otherwise = _keep_private(node.body, used), _keep_private(node.orelse, used)
            return replace(node, body=then, orelse=otherwise)
        return node

    return tuple(map(visit, body))
