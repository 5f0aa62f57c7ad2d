"""Makes negative subscripts count from the end, as in NumPy.

Doing so for every subscript that could be negative would give `A[n - 1]` a second case, and every
answer a second piece. So a subscript wraps if it is negative at some instance *whatever the
sizes* (tiny ones aside), as `A[i - 1]` is from 0, or if one of its cases is nothing but negative.
If it is negative only at some sizes, a premise excludes those, and the kernel's fallback wraps it
there. Only its value decides, never its spelling.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from polyana.errors import LimitError
from polyana.ir.expressions import (
    CELL,
    INDEX,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
    Span,
    children,
    op,
    subexpressions,
)
from polyana.ir.nodes import (
    Body,
    If,
    Loop,
    Node,
    Program,
    Statement,
    expressions_of,
    features_of,
    iterations_of,
    nodes_under,
    with_results,
)
from polyana.ir.traversal import rewrite_values
from polyana.ir.uses import arrays_in, parameters_in
from polyana.passes.folding import constant, fold, total
from polyana.passes.sums import ONE, collected, terms_of
from polyana.passes.temporaries import is_closed
from polyana.readers.python.builder import Builder

# Sizes that are large, and far enough apart that no constant of a kernel bridges them.
_SMALL, _LARGE = 10**9, 10**18
# Sizes at which `A[-i]` is negative and `A[80 - i]`, whose author means no wrap, is not.
_MODEST = 8


def count_from_the_end(program: Program, b: Builder, assume: bool) -> Program:
    """The program with its negative subscripts wrapped. Every array must have its whole shape.

    Unless it may `assume`, every subscript that can be negative wraps, and there is no premise.
    """
    nodes = with_results(program)
    plain = [_never_wraps(node, ()) for node in nodes]
    if all(plain):
        return replace(program, premises=())
    wrapper = _Wrapper(program, b, assume)
    *body, last = (x if skips else wrapper.node(x, ()) for x, skips in zip(nodes, plain))
    assert isinstance(last, Statement)
    premises = tuple(wrapper.facts.essential(wrapper.premises))
    return replace(program, body=tuple(body), returns=last.values, premises=premises)


def _never_wraps(node: Node, starts: tuple[tuple[str, Expr], ...]) -> bool:
    """The common case needs no solver. `starts` has the rising indices around, and their starts."""
    if not features_of(node) & CELL:
        return True
    parts = [*node.targets, *node.values] if type(node) is Statement else [*expressions_of(node)]
    for part in parts:
        if part.features & CELL:
            parts += children(part)
            if type(part) is Ref and not _never_negative(part.subscripts, starts):
                return False
    if type(node) is Loop and node.step > 0:
        starts = (*starts, (node.index, node.start))
    return all(_never_wraps(x, starts) for x in nodes_under(node))


@lru_cache(maxsize=1024)
def _never_negative(subscripts: tuple[Expr, ...], starts: tuple[tuple[str, Expr], ...]) -> bool:
    """Whether each adds up indices that start from constants, and comes to 0 or more."""
    least = {ONE: 1}
    for index, start in starts:
        if (bound := _lower_bound(start, least)) is not None:
            least[Index(index)] = bound
    return all((bound := _lower_bound(x, least)) is not None and bound >= 0 for x in subscripts)


class _Wrapper:
    """`around` holds the conditions of the loops and tests around a place."""

    def __init__(self, program: Program, b: Builder, assume: bool) -> None:
        self.arrays, self.assume = {x.name: x for x in program.arrays}, assume
        self.facts, self.done = b.everywhere.given(*program.assumptions), b.from_the_end
        self.known: dict[tuple[Expr, tuple[Expr, ...]], str | None] = {}
        self.premises: list[Expr] = []

    def body(self, body: Body, around: tuple[Expr, ...]) -> Body:
        return tuple(self.node(node, around) for node in body)

    def node(self, node: Node, around: tuple[Expr, ...]) -> Node:
        if isinstance(node, Loop):
            start, stop = self.value(node.start, around), self.value(node.stop, around)
            body = self.body(node.body, _given(around, iterations_of(node)))
            scale = node.scale and self.value(node.scale, around)
            return replace(node, start=start, stop=stop, scale=scale, body=body)
        if isinstance(node, If):
            test = node.condition
            then = self.body(node.body, _given(around, test))
            otherwise = self.body(node.orelse, _given(around, op("not", test)))
            return If(self.value(test, around), then, otherwise, node.location)
        assert isinstance(node, Statement)
        values = tuple(self.value(x, around) for x in node.values)
        return replace(
            node, targets=tuple(self.cell(x, around) for x in node.targets), values=values
        )

    def value(self, expr: Expr, around: tuple[Expr, ...]) -> Expr:
        match expr:
            case Ref():
                return self.cell(expr, around)
            case Op("select", (test, then, otherwise)):
                first = self.value(then, _given(around, test))
                second = self.value(otherwise, _given(around, op("not", test)))
                return op("select", self.value(test, around), first, second)
            case Op("and" | "or" as name, (first, second)):
                reached = _given(around, first if name == "and" else op("not", first))
                return op(name, self.value(first, around), self.value(second, reached))
            case Op(name, operands):
                return Op(name, tuple(self.value(x, around) for x in operands))
            case Cast():
                return replace(expr, operand=self.value(expr.operand, around))
            case Opaque(_, operands, reads, writes):
                reads, writes = (tuple(self.cell(x, around) for x in y) for y in (reads, writes))
                operands = tuple(self.value(x, around) for x in operands)
                return replace(expr, operands=operands, reads=reads, writes=writes)
        return expr

    def cell(self, ref: Ref, around: tuple[Expr, ...]) -> Ref:
        subscripts = [self.value(x, around) for x in ref.subscripts]
        for axis, (given, subscript) in enumerate(zip(ref.subscripts, subscripts)):
            extent = self.arrays[ref.array].shape[axis]
            if not extent or isinstance(given, Span) or _is_plainly_positive(given, around):
                continue
            if (ref.array, collected(given)) in self.done:
                continue
            value = self._without_tables(given)
            if (given, around) not in self.known:
                self.known[given, around] = self._signs(value, around)
            signs = self.known[given, around]
            if signs == "sometimes":
                signs = None if self._is_excluded(value, extent, around) else "mixed"
            if signs:
                wrapped = total(extent, subscript)
                either = op("select", op("<", subscript, 0), wrapped, subscript)
                subscripts[axis] = either if signs == "mixed" else wrapped
        return Ref(ref.array, tuple(subscripts))

    def _without_tables(self, expr: Expr) -> Expr:
        """An entry of a table of integers is at worst the least of them."""

        def entry(x: Expr) -> Expr:
            contents = self.arrays[x.array].contents if isinstance(x, Ref) else None
            if not contents or not isinstance(contents[0], int):
                return x
            return op(
                "select", Parameter(f"<{x!r}>"), Literal(min(contents)), Literal(max(contents))
            )

        return rewrite_values(expr, entry) if arrays_in(expr) else expr

    def _signs(self, subscript: Expr, around: tuple[Expr, ...]) -> str | None:
        """Says "negative" or "mixed" if it wraps, and "sometimes" if that is up to the sizes."""
        if not is_closed(subscript):
            return None
        facts, below = self.facts.instead(around), op("<", subscript, 0)
        if not facts.allows(below):
            return None
        if facts.implies(below):
            return "negative"
        cases = [(facts.given(*when), op("<", x, 0)) for when, x in _cases(subscript)]
        if any(known.allows(test) and known.implies(test) for known, test in cases):
            return "mixed"
        reached, tested, free = False, (below, *around), facts.instead(())
        for sizes in _trial_sizes(subscript, around):
            # What a remainder of the sizes decides, as from `n % 3`, recurs however large they are.
            nearby = [_at(x, sizes) for x in tested]
            if free.allows_all(*nearby[1:], ONE):
                if not free.allows_all(*nearby):
                    return "sometimes"
                reached = True
        return "mixed" if reached else "sometimes"

    def _is_excluded(self, subscript: Expr, extent: Expr, around: tuple[Expr, ...]) -> bool:
        """Whether no valid run wraps the subscript, if need be by premises that this adds."""
        below = op("<", subscript, 0)
        facts = self.facts.given(*around, *_signs_of_products(subscript, around))
        # Further down it is an error, as `A[len(A) - 1]` is whenever it is negative.
        if not facts.allows_all(below, op(">=", op("+", subscript, extent), 0)):
            return True
        if not self.assume:
            return False
        try:
            tests = facts.excluding(below, _is_known_on_entry)
        except LimitError:
            return False
        if any(isinstance(x, Literal) for x in tests):
            return False
        self.premises += tests
        return True


def _is_known_on_entry(expr: Expr) -> bool:
    """A test of it before all loops must not fail, as a division by a size can."""
    for part in subexpressions(expr):
        match part:
            case Parameter(name) if not name.startswith("<"):
                pass
            case Literal() | Op("+" | "-" | "*" | "neg") | Op("floordiv", (_, Literal())):
                pass
            case _:
                return False
    return True


def _signs_of_products(subscript: Expr, around: Sequence[Expr]) -> Iterator[Expr]:
    """What the solver cannot know of `i * n`, `i // n` and `i % n`."""
    least = _least(around)
    for part in dict.fromkeys(subexpressions(subscript, *around)):
        match part:
            case Op("*", (x, y)) if constant(x) is None and constant(y) is None:
                if y.features & INDEX:
                    x, y = y, x
                low = _lower_bound(x, least) or 0
                both = op("and", op(">=", x, low), op(">=", y, 0))
                yield op("or", op("not", both), op(">=", part, op("*", low, y)))
                if not isinstance(x, Index):  # the size of a flattened array
                    yield op("or", op("<", x, 1), op("<", y, 1), op(">=", part, 1))
            case Op("floordiv", (x, y)) if constant(y) is None:
                both = op("and", op(">=", x, 0), op(">=", y, 0))
                yield op("or", op("not", both), op(">=", part, 0))
            case Op("mod", (_, y)) if constant(y) is None:
                yield op("or", op("<", y, 0), op(">=", part, 0))


def _is_plainly_positive(subscript: Expr, around: tuple[Expr, ...]) -> bool:
    bound = _lower_bound(subscript, _least(around))
    return bound is not None and bound >= 0


def _least(around: Sequence[Expr]) -> dict[Expr, int]:
    least = {ONE: 1}
    for condition in around:
        match condition:
            case Op(">=", (index, Literal(int(start)))):
                least[index] = start
    return least


def _lower_bound(expr: Expr, least: dict[Expr, int]) -> int | None:
    bound = 0
    for term, factor in terms_of(expr).items():
        if term not in least or (factor < 0 and term is not ONE):
            return None
        bound += least[term] * factor
    return bound


def _given(around: tuple[Expr, ...], condition: Expr) -> tuple[Expr, ...]:
    if isinstance(condition, Op) and condition.name == "and":
        return (*around, *(y for x in condition.operands for y in _given((), x)))
    return (*around, condition) if is_closed(condition) else around


def _cases(expr: Expr) -> Iterator[tuple[tuple[Expr, ...], Expr]]:
    """The values that a choice has, each with the conditions under which it has it."""
    if isinstance(expr, Op) and expr.name == "select":
        for value, holds in zip(expr.operands[1:], (expr.operands[0], op("not", expr.operands[0]))):
            yield from (((holds, *when), x) for when, x in _cases(value))
    else:
        yield (), expr


def _trial_sizes(subscript: Expr, around: tuple[Expr, ...]) -> Iterator[dict[str, int]]:
    """Sizes to try: all modest, all large, and then each far below or above the others."""
    names = sorted(x for x in parameters_in(subscript, *around) if not x.startswith("<"))
    yield dict.fromkeys(names, _MODEST)
    yield dict.fromkeys(names, _SMALL)
    for name in names if names[1:] else ():
        yield dict.fromkeys(names, _LARGE) | {name: _SMALL}
        yield dict.fromkeys(names, _SMALL) | {name: _LARGE}


def _at(expr: Expr, sizes: dict[str, int]) -> Expr:
    """`expr` at these sizes, except in its remainders by constants."""
    match expr:
        case Parameter(name) if name in sizes:
            return Literal(sizes[name])
        case Op("mod", (_, Literal())):
            return expr
        case Op(name, operands):
            return fold(Op(name, tuple(_at(x, sizes) for x in operands)))
        case Cast():
            return replace(expr, operand=_at(expr.operand, sizes))
    return expr
