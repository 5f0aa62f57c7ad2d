"""Reads the body of a function, with its returns."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from polyana.ir.expressions import Expr, Ref
from polyana.ir.nodes import Goto, Label
from polyana.passes.array_types import promoted
from polyana.readers.python import ranks
from polyana.readers.python.builder import ReadAgain, varies
from polyana.readers.python.loops import Loops
from polyana.readers.python.scopes import own_nodes
from polyana.readers.python.shapes import agree
from polyana.readers.python.stores import create, settled, store, strong_type
from polyana.readers.python.values import (
    Tensor,
    Value,
    any_cell,
    bases_of,
)

_REFUSED: dict[type, tuple[str, str]] = {
    ast.Raise: ("raise", "check for errors before the loops, with a test on sizes alone"),
    ast.ImportFrom: ("an import inside the kernel", "move it to the top of the file"),
    ast.FunctionDef: ("a nested function with a decorator", "move it to the top of the file"),
}
_NO_RESULT = object()


@dataclass
class _Call:
    """A function that is being read. With several returns, each leaves its value in `result`.

    Arrays are `copied` there, unless all returns give the same ones.
    """

    key: tuple[str, int]
    depth: int
    body: object
    guards: int
    copied: bool
    result: Value = _NO_RESULT
    jumps: bool = False
    old: set[str] = field(default_factory=set)
    aliased: set[str] = field(default_factory=set)


class Functions(Loops):
    calls: tuple[_Call, ...] = ()

    def run(self) -> Value:
        """Read the function of the present scope, and give what it returns."""
        b, key = self.b, ("call", next(self.b.sequence))
        call = _Call(key, len(b.levels) - 1, b.body, len(b.guards), key in b.findings.places)
        call.old = set(b.arrays)
        outer = self.calls, self.running
        self.calls, self.running = (*self.calls, call), ()
        body = self.scope.function.body
        if self.block(_with_one_return(body) if self.scopes[1:] else body):
            self._return(None)
        self.calls, self.running = outer
        del b.guards[call.guards :]
        problem = "a write to an array that a function may return in place of another"
        b.freeze(call.aliased, problem, "return a copy")
        if call.jumps:
            b.emit(Label(f"return {key[1]}", b.location))
        return None if call.result is _NO_RESULT else call.result

    def control(self, node: ast.stmt) -> bool:
        match node:
            case ast.For():
                self.loop(node)
                return True
            case ast.While():
                self.loop(node)
                return not _is_endless(node)
            case ast.Break() | ast.Continue():
                self.jump(type(node).__name__.lower())
            case ast.Return(value):
                if value:
                    self.named[id(value)] = "result"
                self._return(value and self.value(value))
            case ast.With(items, body) if all(self._is_quiet(x) for x in items):
                return self.block(body)
            case _:
                default = (
                    f"a {type(node).__name__.lower()} statement",
                    "use for, while, if and assignments",
                )
                raise self.b.error(*_REFUSED.get(type(node), default))
        return False

    def _is_quiet(self, item: ast.withitem) -> bool:
        call = item.context_expr
        return (
            isinstance(call, ast.Call)
            and self.scope.around.qualified(call.func) == "numpy.errstate"
        )

    def _return(self, value: Value) -> None:
        b, call = self.b, self.calls[-1]
        if b.body is call.body and call.result is _NO_RESULT:
            call.result = value
            return
        call.result = self._left(call, call.result, value)
        if b.body is not call.body:
            call.jumps = True
            b.emit(Goto(f"return {call.key[1]}", b.location))

    def _left(self, call: _Call, place: Value, value: Value) -> Value:
        """Leave a value where the other returns leave theirs, and give that place."""
        b, first = self.b, place is _NO_RESULT
        if isinstance(value, Tensor) and not value.rank:
            value = settled(b, value)
        if isinstance(value, tuple) and (
            first or (isinstance(place, tuple) and len(place) == len(value))
        ):
            value = settled(b, value)
            places = [_NO_RESULT] * len(value) if first else place
            return tuple(self._left(call, x, y) for x, y in zip(places, value))
        if isinstance(value, Expr) and (first or isinstance(place, Ref)):
            stem = self.scope.function.name if self.scopes[1:] else "result"
            place = b.new_scalar(stem, call.depth) if first else place
            known = b.types[place.array]
            b.assign((place,), (value,))
            b.types[place.array] = (
                b.types[place.array] if first else promoted(known, b.types[place.array])
            )
            return place
        if isinstance(value, Tensor) and (first or ranks.rank_of(place) == value.rank):
            return self._left_array(call, None if first else place, value)
        if value is None and (first or place is None):
            return None
        raise b.error("returns that give different kinds of value", "return the same from each")

    def _left_array(self, call: _Call, place: Tensor | None, value: Tensor) -> Tensor:
        b = self.b
        if not call.copied:
            inner = {x for level in b.levels[call.depth + 1 :] for x in level.private}
            lasts = self._is_whole(value, inner)
            if lasts and (
                place is None or (place.shape, place.element) == (value.shape, value.element)
            ):
                return value
            b.findings.places[call.key] = True
            raise ReadAgain
        if place is None:
            if any(map(varies, value.shape)) and len(b.levels) - 1 > call.depth:
                raise b.error("an array that is returned from the iteration that decides its shape")
            place = create(
                b, "result", value.shape, strong_type(b, value), call.depth, origin=value
            )
        elif strong_type(b, value) != strong_type(b, place):
            raise b.error(
                "returns that give arrays of different types",
                "convert them with astype, or give like=",
            )
        shape = tuple(agree(b, *pair) for pair in zip(place.shape, value.shape))
        store(b, place, Tensor(shape, value.at, costly=value.costly))
        if self.scopes[1:] and (shared := bases_of(value) & call.old):
            call.aliased |= shared | bases_of(place)
        return place

    def _is_whole(self, value: Tensor, inner: set[str]) -> bool:
        cell = value.element
        whole = value.view and isinstance(cell, Ref) and cell.subscripts == any_cell(value.rank)
        return whole and bases_of(value).isdisjoint(inner) and not any(map(varies, value.shape))


def _with_one_return(body: list[ast.stmt]) -> list[ast.stmt]:
    """`if c: return a` before `return b` is `return a if c else b`, which writes no variable."""
    for at, node in enumerate(body):
        if isinstance(node, ast.If) and isinstance(node.body[0], ast.Return):
            match node.body, _with_one_return([*node.orelse, *body[at + 1 :]]):
                case [ast.Return(ast.expr() as then)], [ast.Return(ast.expr() as otherwise), *_]:
                    choice = ast.copy_location(ast.IfExp(node.test, then, otherwise), node)
                    return [*body[:at], ast.copy_location(ast.Return(choice), node)]
            break
    return body


def _is_endless(loop: ast.While) -> bool:
    always = isinstance(loop.test, ast.Constant) and loop.test.value
    return bool(always) and not any(isinstance(x, ast.Break) for x in own_nodes(loop.body))
