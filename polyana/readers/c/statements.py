"""Translates C statements."""

from __future__ import annotations

from pycparser import c_ast

from polyana.budget import check_limit
from polyana.ir.expressions import Cast, Expr, Index, Literal, Opaque, Ref
from polyana.ir.nodes import (
    Body,
    If,
    Loop,
    Node,
    Statement,
    written_arrays,
)
from polyana.ir.types import is_float
from polyana.ir.uses import arrays_in, expressions_in
from polyana.passes.exit_values import with_first_failing_value
from polyana.passes.folding import has_call, plus
from polyana.passes.normalize import fresh_name
from polyana.readers.c import loops, values
from polyana.readers.c.declarations import declare_local
from polyana.readers.c.expressions import Expressions
from polyana.readers.c.regions import STEPS
from polyana.readers.c.syntax import Syntax, descendants, is_name, mentions, sequence, spelled
from polyana.readers.c.values import Value
from polyana.readers.c.variables import Variable
from polyana.readers.c.wrapping import as_bound, checks

_REFUSED = {
    "While": ("a while loop", loops.FORM),
    "DoWhile": ("a do-while loop", loops.FORM),
    "Break": ("break", "put the condition in the loop's bounds, or guard the body with an if"),
    "Continue": ("continue from this depth", "guard the rest of the body with an if"),
    "Goto": ("goto", "use if and for"),
    "Return": ("return inside the kernel", "guard the rest with an if, and return at the end"),
    "Switch": ("switch", "use if and else"),
    "Case": ("case", "use if and else"),
    "Default": ("default", "use if and else"),
}


class Statements:
    def __init__(self, reader: Expressions) -> None:
        self.reader, self.unit = reader, reader.unit
        self._indices: list[str] = []
        self._locals: list[Variable] = []
        self._skips = 0

    def block(self, items: list[Syntax], ends_iteration: bool = False) -> Body:
        """Where the block ends an iteration, `if (c) continue;` guards the rest of it."""
        nodes: list[Node] = []
        for at, item in enumerate(items):
            if ends_iteration and isinstance(item, c_ast.Continue):
                break
            if ends_iteration and _skips_the_rest(item):
                test, then = self.reader.value(item.cond), self.scoped(item.iftrue, True)
                self._skips += 1
                check_limit(
                    "nesting", self._skips, "the nesting of this code", self.unit.location(item)
                )
                rest = self.scoped(item.iffalse) + self.block(items[at + 1 :], True)
                self._skips -= 1
                if not then:
                    test, then, rest = values.unary("!", test), rest, ()
                nodes.append(If(test.expr, then, rest, self.unit.location(item)))
                break
            nodes += self._statement(item, ends_iteration and at == len(items) - 1)
        return tuple(nodes)

    def scoped(self, node: Syntax, ends_iteration: bool = False) -> Body:
        with self.reader.seeing(self.reader.names.inner()):
            return self.block(sequence(node), ends_iteration)

    def _statement(self, node: Syntax, ends_iteration: bool) -> Body:
        reader, location = self.reader, self.unit.location(node)
        match node:
            case c_ast.For():
                with reader.seeing(reader.names.inner()):
                    return self._loop(node)
            case c_ast.If():
                test = reader.value(node.cond).expr
                then = self.scoped(node.iftrue, ends_iteration)
                return (If(test, then, self.scoped(node.iffalse, ends_iteration), location),)
            case c_ast.Compound() | c_ast.ExprList():
                return self.scoped(node, ends_iteration)
            case c_ast.Decl() | c_ast.Typedef():
                return declare_local(reader, node, self._locals)
            case c_ast.Label():
                return self.block([node.stmt] if node.stmt else [])
            case c_ast.DoWhile(cond=c_ast.Constant(value="0")):
                return self.scoped(node.stmt)
            case c_ast.Pragma() | c_ast.EmptyStatement() | c_ast.StaticAssert():
                return ()
            case c_ast.FuncCall(name=c_ast.ID(name="assert")) if _is_plain(node.args):
                return ()
            case c_ast.Cast(to_type=to) if reader.names.type_of(to).spelling == "void":
                unused = isinstance(node.expr, c_ast.ID)
                return () if unused else self._statement(node.expr, False)
            case c_ast.Assignment() | c_ast.UnaryOp() if _assigns(node):
                pairs = self._assignment(node)[0]
                stored = tuple(value for _, value in pairs)
                if len(set(stored)) > 1 and has_call(*stored):
                    problem = "an unknown call in a chain of assignments"
                    raise self.unit.error(problem, node, "assign one variable at a time")
                stored = stored if len(set(stored)) > 1 else stored[:1]
                return (Statement(tuple(ref for ref, _ in pairs), stored, location),)
        if refusal := _REFUSED.get(type(node).__name__):
            raise self.unit.error(refusal[0], node, refusal[1])
        return (Statement((), (reader.value(node).expr,), location),)

    def _assignment(self, node: Syntax) -> tuple[list[tuple[Ref, Expr]], Value]:
        """The cells that a chain of assignments writes, with their values; and its own value."""
        reader = self.reader
        pairs: list[tuple[Ref, Expr]] = []
        if isinstance(node, c_ast.UnaryOp):
            target, sign, value = node.expr, "+-"[STEPS[node.op] < 0], Value(Literal(1), "int32")
        else:
            target, sign = node.lvalue, node.op[:-1]
            chained = isinstance(node.rvalue, c_ast.Assignment)
            pairs, value = (
                self._assignment(node.rvalue) if chained else ([], reader.value(node.rvalue))
            )
        if isinstance(target, c_ast.ID) and reader.variable(target).index is not None:
            problem = f"the index '{target.name}' is modified inside its loop"
            raise self.unit.error(problem, node, "change it only in the header of the loop")
        ref, dtype = reader.cell(target)
        if sign:
            if has_call(ref):
                problem = f"an unknown call in the subscript of a {sign}= target"
                raise self.unit.error(problem, node, "store its result in a variable first")
            value = reader.binary(sign, Value(ref, dtype), value, node)
        return [*pairs, (ref, values.stored(value, dtype))], values.convert(value, dtype)

    def _loop(self, node: Syntax) -> Body:
        reader, location = self.reader, self.unit.location(node)
        check_limit("loop_depth", len(self._indices) + 1, "the depth of this loop", location)
        shifted = loops.counts_down_in_test(node)
        node = shifted or node
        name = loops.stepped_name(reader, node)
        before, variable, start = self._start(node, name)
        dtype = str(variable.ctype.dtype)
        step = loops.read_step(reader, node, name.name)
        index = Index(fresh_name(spelled(name.name), self._indices))
        if has_call(start):
            hint = "store its result in a variable first"
            raise self.unit.error("an unknown call in the start of a loop", node, hint)
        start = as_bound(start, index, reader.variables)

        self._indices.append(index.name)
        variable.index, outer_locals, self._locals = index.name, self._locals, []
        stop, unwrapped, distance = loops.read_test(reader, node, index, start, step)
        body = self.scoped(node.stmt, ends_iteration=True)
        private = tuple(reader.used[x] for x in self._locals if x in reader.used)
        variable.index, self._locals = None, outer_locals
        self._indices.pop()

        self._check_steady(node, variable, stop, body)
        wraps = dtype not in ("int32", "int64")
        on_entry = [Cast("uint64", distance)] if distance and (wraps or unwrapped) else []
        entry = checks(unwrapped + on_entry, index, start, location)
        if shifted:
            start, stop = plus(start, -1), plus(stop, -1)
        else:
            on_step = unwrapped + [Cast(dtype, index)] * wraps
            body = checks(on_step, index, plus(index, step), location) + body
        loop = Loop(index.name, start, stop, step, body, location, private)
        if variable.declaration in sequence(node.init):
            return (*before, *entry, loop)
        return (*before, *entry, *with_first_failing_value(loop, reader.name_of(variable)))

    def _start(self, loop: Syntax, name: Syntax) -> tuple[Body, Variable, Expr]:
        """What the header does before the loop, the index variable, and its first value."""
        reader, parts, first = self.reader, sequence(loop.init), None
        for at, part in enumerate(parts):
            declares = isinstance(part, c_ast.Decl) and part.name == name.name and part.init
            sets = isinstance(part, c_ast.Assignment) and is_name(part.lvalue, name.name)
            if (declares or (sets and part.op == "=")) and _commutes(part, parts[at + 1 :], name):
                first = parts.pop(at)
                break
        before = self.block(parts)
        if isinstance(first, c_ast.Decl):
            reader.names.declare(first, "kernel")
        variable = reader.variable(name)
        dtype = reader.dtype_of(variable.ctype, loop, f"'{variable.name}'")
        if variable.rank:
            raise self.unit.error(f"pointer arithmetic on '{variable.name}'", loop, loops.FORM)
        if is_float(dtype) or dtype == "bool":
            hint = "count with an int, and compute the value from it"
            raise self.unit.error(f"the index '{variable.name}' is not an integer", loop, hint)
        if variable.index is not None:
            problem = f"the index '{variable.name}' is modified inside its loop"
            raise self.unit.error(problem, loop, "give the inner loop an index of its own")
        start = name if first is None else getattr(first, "init", None) or first.rvalue
        return before, variable, values.implicit(reader.value(start), dtype).expr

    def _check_steady(self, node: Syntax, index: Variable, stop: Expr, body: Body) -> None:
        """C evaluates the test again and again, so the body must leave it alone."""
        read = arrays_in(stop)
        changed = read & written_arrays(body) if read else set()
        shared = {name for name in read if self.reader.variables[name].is_changed_by_calls}
        if index.origin == "global":
            shared.add(index.name)
        if shared and (call := self._call_that_reaches_globals(body)):
            problem = f"{call}() may change the global '{min(shared)}', which this loop tests"
            raise self.unit.error(problem, node, "copy it to a local variable")
        if changed:
            problem = f"the body of this loop may change '{min(changed)}', which its test reads"
            raise self.unit.error(problem, node, "copy the bound to a variable before the loop")

    def _call_that_reaches_globals(self, body: Body) -> str | None:
        calls = (x for x in expressions_in(body) if isinstance(x, Opaque) and x.writes)
        return next((x.name for x in calls if self.reader.reaches_globals(x)), None)


def _assigns(node: Syntax) -> bool:
    return isinstance(node, c_ast.Assignment) or (
        isinstance(node, c_ast.UnaryOp) and node.op in STEPS
    )


def _is_plain(node: Syntax) -> bool:
    """Whether evaluating `node` changes nothing."""
    return not any(_assigns(x) or isinstance(x, c_ast.FuncCall) for x in descendants(node))


def _commutes(first: Syntax, rest: list[Syntax], index: Syntax) -> bool:
    """Whether the index may be set after the rest of the header's first part, not before it."""
    value = getattr(first, "init", None) or first.rvalue
    if not _is_plain(value) and (rest or _assigns(value)):
        return False
    return not rest or (isinstance(value, c_ast.Constant) and not mentions(index.name, *rest))


def _skips_the_rest(node: Syntax) -> bool:
    branch = sequence(node.iftrue) if isinstance(node, c_ast.If) else []
    return bool(branch) and isinstance(branch[-1], c_ast.Continue)
