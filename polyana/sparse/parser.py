"""Reads index notation, such as `y[i] += A[i, j] * x[j]`."""

from __future__ import annotations

import re
from collections.abc import Callable

from polyana.analysis.formulas import expr_of
from polyana.budget import check_limit
from polyana.errors import InvalidArgumentError, SourceError
from polyana.ir.expressions import Expr, Index, Literal, Op, Ref, show
from polyana.ir.piecewise import Scope
from polyana.sparse.notation import Assignment, accesses_in, indices_in, is_plain

_TOKEN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|\w+|\+=|\S|\Z")


def parse(text: str) -> Assignment:
    if not isinstance(text, str):
        raise InvalidArgumentError(f"expected index notation as text, not {text!r}")
    return _Parser(text).assignment()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.tokens, self.operations = text, _TOKEN.finditer(text), 0
        self.ranks: dict[str, int] = {}
        self.advance()

    def advance(self) -> None:
        match = next(self.tokens)
        self.token, self.offset = match[0], match.start()

    def accept(self, *tokens: str) -> str:
        found = self.token if self.token in tokens else ""
        if found:
            self.advance()
        return found

    def error(self, problem: str, offset: int | None = None, hint: str = "") -> SourceError:
        return SourceError.at(
            problem, self.text, self.offset if offset is None else offset, "", hint
        )

    def unexpected(self, wanted: str) -> SourceError:
        return self.error(
            f"expected {wanted}, found {repr(self.token) if self.token else 'the end'}"
        )

    def count_operation(self) -> None:
        self.operations += 1
        check_limit("nesting", self.operations, "the number of operations and brackets")

    def assignment(self) -> Assignment:
        target = self.access()
        sign = self.accept("=", "+=")
        if not sign:
            raise self.unexpected("'=' or '+='")
        start = self.offset
        value = self.sum(self.access)
        if self.token:
            raise self.unexpected("'+', '-', '*' or the end")
        result = Assignment(target, value, sign == "+=")
        check_limit("loop_depth", len(result.indices), "the number of indices")
        if any(ref.array == target.array for ref in accesses_in(value)):
            raise self.error(f"the result {target.array} is also read", start, "add to it with +=")
        if clash := sorted(self.ranks.keys() & result.indices):
            raise self.error(f"{clash[0]} names both a tensor and an index", 0)
        if not result.accumulates:
            self.refuse_unclear_sums(result, start)
        return result

    def refuse_unclear_sums(self, assignment: Assignment, offset: int) -> None:
        """In `y[i] = A[i, j] + b[i]`, some would add b once and others once for each j."""
        for index in assignment.reductions:
            if not _in_every_term(index, assignment.value):
                hint = f"write += to add every term once for each {index}, or split the assignment"
                raise self.error(f"some terms lack the summed index {index}", offset, hint)
        if not is_plain(assignment.target):
            problem = f"{show(assignment.target)} does not have one index for each dimension"
            raise self.error(problem, 0, "add to it with +=")

    def sum(self, named: Callable[[], Expr]) -> Expr:
        """`named` reads what starts with a name: an access, or in a subscript an index."""
        total = self.product(named)
        while sign := self.accept("+", "-"):
            self.count_operation()
            total = Op(sign, (total, self.product(named)))
        return total

    def product(self, named: Callable[[], Expr]) -> Expr:
        total = self.factor(named)
        while self.accept("*"):
            self.count_operation()
            total = Op("*", (total, self.factor(named)))
        return total

    def factor(self, named: Callable[[], Expr]) -> Expr:
        if opening := self.accept("-", "+", "("):
            self.count_operation()
            if opening != "(":
                signed = self.factor(named)
                return Op("neg", (signed,)) if opening == "-" else signed
            inner = self.sum(named)
            if not self.accept(")"):
                raise self.unexpected("')'")
            return inner
        if not re.match(r"\.?[0-9]", self.token):
            return named()
        if self.token.isdigit() and float(self.token) >= 2**62:
            raise self.error("this integer is too large", hint="write it with a decimal point")
        number = int(self.token[-20:]) if self.token.isdigit() else float(self.token)
        self.advance()
        return Literal(number)

    def name(self) -> str:
        name = self.token
        if not name.isidentifier():
            raise self.unexpected("a name")
        self.advance()
        return name

    def access(self) -> Ref:
        start, name = self.offset, self.name()
        subscripts: list[Expr] = []
        while self.accept("["):
            if not subscripts and self.accept("]"):  # a scalar may be written `s[]`
                break
            subscripts.append(self.subscript())
            while self.accept(","):
                subscripts.append(self.subscript())
            if not self.accept("]"):
                raise self.unexpected("',' or ']'")
        if self.token == "(":
            raise self.error(f"{name} is called", hint=f"subscripts go in brackets: {name}[i, j]")
        rank = self.ranks.setdefault(name, len(subscripts))
        if rank != len(subscripts):
            raise self.error(f"{name} has rank {len(subscripts)} here and {rank} before", start)
        return Ref(name, tuple(subscripts))

    def subscript(self) -> Expr:
        """In one form, so that equal accesses are one operand."""
        start, written = self.offset, self.sum(lambda: Index(self.name()))
        scope = Scope(sorted(indices_in(written)), ())
        form = scope.form(written)
        if form is None:
            raise self.error(f"the subscript {show(written)} is not affine", start)
        return expr_of(form, scope)


def _in_every_term(index: str, expr: Expr) -> bool:
    if not isinstance(expr, Op):
        return index in indices_in(expr)
    combine = any if expr.name == "*" else all
    return combine([_in_every_term(index, operand) for operand in expr.operands])
