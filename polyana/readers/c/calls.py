"""Translates calls: the file's own functions are inlined, and unknown ones touch all they can."""

from __future__ import annotations

from itertools import islice

from polyana.budget import current_limits
from polyana.ir.expressions import Expr, Opaque, subexpressions
from polyana.ir.nodes import WORLD
from polyana.passes.folding import has_call
from polyana.readers.c import access, flow, library, pointers, values
from polyana.readers.c.areas import Area, Pointer, is_pointer_variable
from polyana.readers.c.context import Activation, Context, Operand, Unmodelled, Whole
from polyana.readers.c.declarations import initialise
from polyana.readers.c.heap import managed
from polyana.readers.c.mathematics import mathematical
from polyana.readers.c.syntax.tree import (
    DOUBLE,
    INT,
    UNDECLARED,
    VOID,
    Branch,
    Call,
    Constant,
    CType,
    Foreign,
    Jump,
    Name,
    PointerTo,
    Record,
    Scalar,
    Signature,
    Syntax,
    sequence,
    symbol_of,
)
from polyana.readers.c.syntax.unit import Function
from polyana.readers.c.values import Value

END = "the end of the kernel"
_COST_OF_A_CALL = 32  # an argument may be read twice, so nested calls can take exponential time
_DEEPEST = 8


def translate_call(reader: Context, call: Call) -> Operand:
    reader.charge(_COST_OF_A_CALL)
    symbol = symbol_of(call.callee)
    if not symbol or not (isinstance(symbol.ctype, Signature) or symbol.ctype is UNDECLARED):
        return _through_pointer(reader, call)
    result = symbol.ctype.result if isinstance(symbol.ctype, Signature) else None
    if definitions := reader.unit.definitions.get(symbol.name):
        if len(definitions) > 1:
            problem = f"the overloaded function {symbol.name} is C++ that polyana does not read"
            raise reader.unit.fault(problem, call, "give each a name of its own")
        function = definitions[0]
        if _can_inline(reader, function, call):
            return _inlined(reader, function, call)
        _forget_global_pointers(reader)
        return _unknown(reader, symbol.name, call, result or INT, is_library=False)
    name = symbol.name.removeprefix("std::").removeprefix("__builtin_")
    if known := mathematical(reader, symbol.name, call, result) or managed(reader, name, call):
        return known
    is_builtin = symbol.name != name
    is_library = is_builtin or library.is_function(name)
    is_library |= symbol.from_system and not reader.unit.source.system.has_others
    guess = DOUBLE if name in ("drand48", "atof") else PointerTo(VOID) if name == "realloc" else INT
    value = _unknown(reader, symbol.name.removeprefix("std::"), call, result or guess, is_library)
    if name in library.NEVER_RETURN and isinstance(value, Value):
        reader.emit(None, value.expr)
        flow.jump(reader, END)
        return access.ZERO
    return value


def _through_pointer(reader: Context, call: Call) -> Operand:
    callee = reader.evaluate(call.callee)
    if not isinstance(callee, Pointer) or not isinstance(callee.target, Signature):
        raise Unmodelled("a call through a pointer")
    _forget_global_pointers(reader)
    evidence = reader.evidence(callee)
    return _unknown(
        reader, "a call through a pointer", call, callee.target.result, False, *evidence
    )


def _can_inline(reader: Context, function: Function, call: Call) -> bool:
    signature = function.signature
    types = [signature.result, *(x.ctype for x in signature.parameters)]
    return not (
        function.error
        or signature.is_variadic
        or len(signature.parameters) != len(call.arguments)
        or any(function is x.function for x in reader.stack)
        or any(isinstance(x, Foreign) and x != VOID for x in types)
        or len(reader.stack) > _DEEPEST
        or len(reader.loops) > current_limits().loop_depth // 2
        or reader.inlined_tokens + len(function.tokens) > current_limits().inlined_tokens
    )


def _inlined(reader: Context, function: Function, call: Call) -> Operand:
    reader.unit.check_nesting(*function.items)
    operands = [reader.evaluate(x) for x in call.arguments]
    frame, location = (*reader.frame, call), reader.location
    if formula := _as_formula(reader, Activation(function, frame), operands):
        return formula
    reader.inlined_tokens += len(function.tokens)
    ctype = function.signature.result
    result = (
        None
        if ctype == VOID
        else reader.temporary(f"{function.name}_result", reader.resolved(ctype), call)
    )
    with reader.inside(Activation(function, frame, result)):
        for parameter, operand in zip(function.signature.parameters, operands):
            area = reader.variable(parameter)
            reader.own(area)
            initialise(reader, area, operand)
        reader.block(function.items)
        flow.land(reader, (frame, "return"))
    reader.location = location
    value = access.load(reader, pointers.start_of(result, result.ctype)) if result else access.ZERO
    if reader.pointers:
        reader.pointers = {
            x: held
            for x, held in reader.pointers.items()
            if x.frame[: len(frame)] != frame or x.origin == "heap"
        }
    return value


def _as_formula(reader: Context, callee: Activation, operands: list[Operand]) -> Value | None:
    """The value of a function of numbers that only chooses what to return, as `min` does."""
    signature = callee.function.signature
    types = [signature.result, *(x.ctype for x in signature.parameters)]
    if not all(isinstance(x, Scalar) and not x.spelling for x in types) or callee.function.changes:
        return None
    if not all(isinstance(x, Value) and not has_call(x.expr) for x in operands):
        return None
    numbers = [
        reader.number(access.convert(reader, x, ctype)) for x, ctype in zip(operands, types[1:])
    ]
    callee = callee._replace(values=dict(zip(signature.parameters, numbers)))
    spent = reader.inlined_tokens
    with reader.trial() as nodes, reader.inside(callee):
        found = _returned(reader, callee.function.items, signature.result)
    reader.inlined_tokens = spent
    if found is None or nodes or has_call(found.expr):
        return None
    reader.charge(sum(1 for _ in islice(subexpressions(found.expr), current_limits().macro_tokens)))
    return found


def _returned(reader: Context, items: list[Syntax], ctype: CType) -> Value | None:
    match items:
        case [Jump(value=Syntax() as value, label=""), *_]:
            return reader.number(access.convert(reader, reader.evaluate(value), ctype))
        case [Branch() as branch, *rest]:
            then = _returned(reader, sequence(branch.then), ctype)
            otherwise = then and _returned(reader, sequence(branch.otherwise) or rest, ctype)
            if then and otherwise:
                test = access.truth(reader, reader.evaluate(branch.test))
                return values.conditional(test, then, otherwise)
    return None


def _forget_global_pointers(reader: Context) -> None:
    """A function of the file that is not followed may set those that any function sets."""
    for area in list(reader.knowledge.roots.values()):
        if (
            area.origin == "global"
            and is_pointer_variable(area)
            and reader.region.may_alias(area.symbol)
        ):
            reader.learn(area.held, [reader.knowledge.anywhere])


def _unknown(
    reader: Context, name: str, call: Call, result: CType, is_library: bool, *evidence: Expr
) -> Operand:
    """It may read and write all that it is given, and the state of the world."""
    operands, given, copies = list(evidence), set[Area](), set[Area]()
    for argument in call.arguments:
        if spelling := _text_or_stream(reader, argument):
            operands.append(Opaque(spelling))
            continue
        operand = reader.evaluate(argument)
        if isinstance(operand, Value):
            operands.append(operand.expr)
            continue
        pointer = operand if isinstance(operand, Pointer) else operand.place
        parts = reader.evidence(pointer) if pointer.at is None else pointer.operands
        title = " or ".join(sorted(area.title for area in pointer.areas)) or "nothing"
        operands.append(Opaque(f"&{title}", parts, dtype="int64"))
        (copies if isinstance(operand, Whole) else given).update(pointer.areas)
    knowledge, short = reader.knowledge, name.removeprefix("__builtin_")
    for area in given | copies:
        reader.learn(area.marks, ["vague"] if isinstance(area.ctype, Record) else [])
    given |= {x if x is knowledge.anywhere else access.beyond(reader, x) for x in copies}
    if is_library:
        only_reads = short in library.PURE | library.PRINTING
        world = set() if short in library.PURE else {knowledge.world}
        written = world if only_reads else world | given
    else:
        written = given | {knowledge.globals}
        reader.escape(given)
    for area in written:
        if area.symbol.name != WORLD and not isinstance(area.ctype, Scalar):
            is_own = area.origin == "kernel" and not area.is_behind_pointer
            if is_pointer_variable(area) or (is_own and not is_library):
                reader.learn(area.held, [knowledge.anywhere])
            elif isinstance(area.ctype, Record) and not is_library:
                reader.learn(area.held, given - {area})
    reads, writes = ((reader.reach(x),) if x else () for x in (written | given | copies, written))
    result = reader.resolved(result)
    dtype = result.dtype if isinstance(result, Scalar) else "int32"
    expr = Opaque(name, tuple(operands), reads, writes, dtype)
    if isinstance(result, Scalar) or result == VOID:
        return Value(expr, dtype)
    if isinstance(result, Foreign):
        raise Unmodelled(f"the result of {name}")
    areas = frozenset(given | {knowledge.world} if is_library else [knowledge.anywhere])
    target = result.target if isinstance(result, PointerTo) else result
    pointer = Pointer(target, areas, evidence=(reader.saved(Value(expr, "int64"), "address").expr,))
    return pointer if isinstance(result, PointerTo) else Whole(pointer)


def _text_or_stream(reader: Context, node: Syntax) -> str:
    if isinstance(node, Name) and node.symbol.kind != "local" and not reader.frame:
        stream = reader.unit.find("FILE")
        is_stream = stream and node.symbol.ctype == PointerTo(stream.ctype)
        return node.symbol.name if is_stream else ""
    return node.text if isinstance(node, Constant) and values.is_text(node.text) else ""
