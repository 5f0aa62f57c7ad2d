"""Translates C expressions. Their side effects become statements that run before them."""

from __future__ import annotations

from polyana.ir.expressions import COMPARISONS, Cast, Literal, Opaque, Ref, op
from polyana.ir.nodes import If, Node, Statement
from polyana.ir.types import is_float
from polyana.passes.folding import constant, has_call
from polyana.readers.c import access, flow, plain_cells, pointers, values
from polyana.readers.c.areas import Pointer
from polyana.readers.c.calls import translate_call
from polyana.readers.c.context import Context, Operand, Unmodelled, Whole
from polyana.readers.c.declarations import constant_of, place_of
from polyana.readers.c.sizes import bytes_of
from polyana.readers.c.syntax.tree import (
    UNDECLARED,
    VOID,
    ArrayOf,
    Assignment,
    Binary,
    Call,
    Choice,
    Compound,
    Constant,
    Conversion,
    CType,
    Member,
    Name,
    PointerTo,
    Scalar,
    Signature,
    SizeOf,
    Special,
    Syntax,
    Unary,
    is_plain,
    is_statement,
    symbol_of,
)
from polyana.readers.c.values import Value

_ON_INTEGERS_ONLY = ("%", "&", "|", "^", "<<", ">>")


def evaluate(reader: Context, node: Syntax) -> Operand:
    if type(node) is Constant:
        return _constant(reader, node, node.text)
    if value := plain_cells.value_of(reader, node):
        return value
    if type(node) is Binary and node.sign not in ("[]", ",", "&&", "||"):
        operands = _base(reader, node.left), evaluate(reader, node.right)
        return _binary(reader, node.sign, *operands, node)
    match node:
        case Name(symbol=symbol) if symbol in reader.stack[-1].values:
            return reader.stack[-1].values[symbol]
        case Name(symbol=symbol) if symbol.kind == "enumerator":
            return _enumerator(reader, node)
        case Name(symbol=symbol) if not _is_function(reader, node):
            return constant_of(reader, reader.variable(symbol)) or access.load(
                reader, place(reader, node)
            )
        case Name() | Member() | Binary(sign="[]") | Unary(sign="*"):
            return access.load(reader, place(reader, node))
        case Unary(sign="&", operand=operand):
            found = place(reader, operand)
            for area in found.areas:
                area.marks.add("exposed")
            return found._replace(is_sure=found.is_sure or found.variable is None)
        case Unary(sign="!", operand=operand):
            return values.unary("!", test(reader, operand))
        case Unary(sign="~", operand=operand):
            value = reader.value(operand)
            if is_float(value.dtype):
                raise Unmodelled("~ on a number that is not an integer")
            return values.unary("~", value)
        case Unary(sign=sign, operand=operand):
            return values.unary(sign, reader.value(operand))
        case Binary(sign=",", left=left, right=right):
            perform(reader, left)
            return evaluate(reader, right)
        case Binary(sign="&&" | "||"):
            return _junction(reader, node)
        case Assignment():
            return _assignment(reader, node, is_used=True)
        case Choice():
            return _choice(reader, node)
        case Conversion():
            return _cast(reader, node)
        case SizeOf(ctype=ctype):
            size = bytes_of(reader, reader.resolved(ctype)) or Opaque(
                "sizeof of this type", dtype="int64"
            )
            return values.convert(Value(size, "int64"), "uint64")
        case Call():
            return translate_call(reader, node)
        case Compound(items=[*items, last]) if not is_statement(last):
            reader.block(items)
            return evaluate(reader, last)
        case Compound(items=items):
            reader.block(items)
            return access.ZERO
        case Special(what=what, operands=[]) if what != "asm":
            return Value(Opaque(f"this {what}", dtype="uint64"), "uint64")
    raise Unmodelled(getattr(node, "what", "this kind of expression"))


def test(reader: Context, node: Syntax) -> Value:
    return access.truth(reader, evaluate(reader, node))


def place(reader: Context, node: Syntax) -> Pointer:
    """An lvalue. Any other expression gets a place of its own, as a C++ reference gives it."""
    if type(node) is Binary and (cell := plain_cells.place_of(reader, node)):
        return cell
    match node:
        case Name(symbol=symbol) if _is_function(reader, node):
            signature = symbol.ctype if isinstance(symbol.ctype, Signature) else Signature(VOID)
            return pointers.anywhere(reader, signature)._replace(is_sure=True)
        case Name(symbol=symbol) if (
            symbol.kind != "enumerator" and symbol not in reader.stack[-1].values
        ):
            return place_of(reader, reader.variable(symbol))
        case Member(record=record, name=name):
            return pointers.member(reader, place(reader, record), name)
        case Unary(sign="*", operand=operand):
            return _pointer(reader, evaluate(reader, operand), node)
        case Binary(sign="[]", left=left, right=right):
            base, offset = _base(reader, left), evaluate(reader, right)
            base, offset = (offset, base) if isinstance(offset, Pointer) else (base, offset)
            if is_float(reader.number(offset).dtype):
                raise reader.unit.fault("a subscript is not an integer", node, "cast it to int")
            start, number = _pointer(reader, base, node), reader.number(offset)
            is_first = start.at is not None and start.at[-1:] == (Literal(0),) and not start.is_flat
            found = pointers.moved(
                reader, start, number.expr if is_first else values.signed(number)
            )
            plain_cells.note(reader, node, found)
            return found
        case Compound(items=[*items, Name() as last]):
            reader.block(items)
            return place(reader, last)
    value = evaluate(reader, node)
    return value.place if isinstance(value, Whole) else _held(reader, node, value)


def _base(reader: Context, node: Syntax) -> Operand:
    """`(&A[0][0])[k]` and `*(*A + k)` are ways to reach any cell of a matrix."""
    found = evaluate(reader, node)
    if isinstance(node, Unary) and isinstance(found, Pointer):
        return pointers.free_to_walk(reader, found)
    return found


def _held(reader: Context, node: Syntax, operand: Operand) -> Pointer:
    area = reader.temporary("value", _type(operand), node)
    found = pointers.start_of(area, area.ctype)
    access.store(reader, found, operand)
    return found


def _type(operand: Operand) -> CType:
    if isinstance(operand, Value):
        return Scalar(operand.dtype)
    return PointerTo(operand.target) if isinstance(operand, Pointer) else operand.place.target


def type_of(reader: Context, node: Syntax) -> CType:
    """The type of an expression that is not evaluated. An array does not decay."""
    reader.charge(8)
    if isinstance(node, Constant) and node.text.startswith('"'):
        length = Constant(node.token, str(len(values.characters(node.text)) + 1))
        return ArrayOf(Scalar("int8"), length)
    spent = reader.inlined_tokens
    with reader.trial():
        is_lvalue = isinstance(node, Name | Member) or getattr(node, "sign", "") == "[]"
        if is_lvalue or (isinstance(node, Unary) and node.sign == "*"):
            return place(reader, node).target
        operand = evaluate(reader, node)
    reader.inlined_tokens = spent
    if isinstance(operand, Value) and is_float(operand.dtype) and values.is_opaque(operand):
        raise Unmodelled("the type of this expression")  # it may be long double
    return _type(operand)


def _is_function(reader: Context, node: Name) -> bool:
    is_defined = node.symbol.ctype is UNDECLARED and node.symbol.name in reader.unit.definitions
    return isinstance(node.symbol.ctype, Signature) or is_defined


def _pointer(reader: Context, operand: Operand, node: Syntax) -> Pointer:
    if isinstance(operand, Pointer):
        return operand
    if isinstance(operand, Value) and has_call(operand.expr):  # whose type is only a guess
        raise Unmodelled("the result of a function that is not declared")
    raise reader.unit.fault("too many subscripts: this is no array or pointer", node)


def _constant(reader: Context, node: Syntax, text: str) -> Operand:
    if values.is_text(text):
        area = reader.temporary("text", Scalar("int8"), node)
        return Pointer(area.ctype, frozenset([area]), is_sure=True)
    try:
        return values.literal(text)
    except (ValueError, OverflowError):
        raise reader.unit.fault(f"the constant {text} is malformed or too large", node) from None


def _enumerator(reader: Context, node: Name) -> Value:
    symbol = node.symbol
    assert symbol.initial is not None
    if symbol not in reader.enumerators:
        reader.unit.check_nesting(symbol.initial)
        reader.enumerators[symbol] = reader.value(symbol.initial)
    return reader.enumerators[symbol]


def _binary(reader: Context, sign: str, left: Operand, right: Operand, node: Syntax) -> Operand:
    if isinstance(left, Pointer) or isinstance(right, Pointer):
        both = isinstance(left, Pointer) and isinstance(right, Pointer)
        if sign in COMPARISONS or (both and sign == "-"):
            a, b = (
                x if isinstance(x, Pointer) else access.convert(reader, x, PointerTo(VOID))
                for x in (left, right)
            )
            assert isinstance(a, Pointer) and isinstance(b, Pointer)
            return pointers.compared(reader, sign, a, b)
        base, offset = (left, right) if isinstance(left, Pointer) else (right, left)
        step = reader.number(offset)
        if sign in ("+", "-") and isinstance(base, Pointer) and not (both or is_float(step.dtype)):
            return pointers.moved(reader, base, values.signed(step), sign == "-")
        raise reader.unit.fault(f"{sign} does not apply to these operands", node)
    x, y = reader.number(left), reader.number(right)
    if sign in _ON_INTEGERS_ONLY and (is_float(x.dtype) or is_float(y.dtype)):
        raise reader.unit.fault(f"{sign} on a floating-point value", node, "cast it to int")
    result = values.binary(sign, x, y)
    if sign in ("/", "%") and not is_float(result.dtype) and constant(y.expr) == 0:
        return Value(Opaque("a division by zero", (x.expr,), dtype=result.dtype), result.dtype)
    return result


def _junction(reader: Context, node: Binary) -> Value:
    left, before = test(reader, node.left), reader.pointers
    with reader.collecting() as effects:
        right = test(reader, node.right)
    if not effects:
        return values.binary(node.sign, left, right)
    reader.pointers = flow.joined(reader, before, reader.pointers)
    result = Ref(reader.name_of(reader.temporary("holds", Scalar("int32"))))
    decided = Statement((result,), (Literal(int(node.sign == "||")),), reader.location)
    rest = (*effects, Statement((result,), (op("!=", right.expr, 0),), reader.location))
    arms = (rest, (decided,)) if node.sign == "&&" else ((decided,), rest)
    reader.nodes.append(If(left.expr, arms[0], arms[1], reader.location))
    return Value(result, "int32")


def _choice(reader: Context, node: Choice) -> Operand:
    condition, before = test(reader, node.test), reader.pointers
    arms: list[tuple[list[Node], Operand, flow.State]] = []
    for part in (node.then, node.otherwise):
        reader.pointers = before
        with reader.collecting() as effects:
            operand = evaluate(reader, part)
        arms.append((effects, operand, reader.pointers))
    (first, a, _), (second, b, _) = arms
    if isinstance(a, Value) and isinstance(b, Value):
        if not first and not second:
            return values.conditional(condition, a, b)
        ctype: CType = Scalar(values.balanced(a, b)[1])
    else:
        is_typed = isinstance(a, Whole) or (
            isinstance(a, Pointer) and (a.areas or isinstance(b, Value))
        )
        ctype = _type(a if is_typed else b)
    result, after = pointers.start_of(reader.temporary("chosen", ctype, node), ctype), None
    for effects, operand, reader.pointers in arms:
        with reader.collecting() as stores:
            access.store(reader, result, operand)
        effects += stores
        after = flow.joined(reader, after, reader.pointers)
    reader.pointers = after
    reader.nodes.append(If(condition.expr, tuple(first), tuple(second), reader.location))
    return access.load(reader, result)


def _cast(reader: Context, node: Conversion) -> Operand:
    ctype, inner = reader.resolved(node.ctype), node.operand
    if ctype == VOID:
        perform(reader, inner)
        return access.ZERO
    if ctype == Scalar("float64") and isinstance(inner, Constant) and "." in inner.text:
        inner = Constant(inner.token, inner.text.rstrip("lL"))  # as <float.h> spells DBL_MAX
    operand = evaluate(reader, inner)
    if isinstance(operand, Value) and isinstance(ctype, Scalar) and has_call(operand.expr):
        return Value(Cast(ctype.dtype, operand.expr), ctype.dtype)  # its type may be a guess
    return access.convert(reader, operand, ctype)


def _kept(reader: Context, operand: Operand, stem: str) -> Operand:
    if isinstance(operand, Value):
        return reader.saved(operand, stem)
    return reader.settled(operand, always=True) if isinstance(operand, Pointer) else operand


def _assignment(reader: Context, node: Assignment, is_used: bool) -> Operand:
    operand, target = evaluate(reader, node.value), place(reader, node.target)
    symbol = symbol_of(node.target)
    stem, old = (
        f"{symbol.name}_{'old' if node.gives_old else 'new'}" if symbol else "value",
        operand,
    )
    if node.sign:
        target = reader.settled(target)
        old = access.load(reader, target)
        old = _kept(reader, old, stem) if is_used and node.gives_old else old
        now = access.load(reader, target) if is_used and node.gives_old and symbol else old
        operand = _binary(reader, node.sign, now, operand, node)
    if is_used and not node.gives_old:
        operand = _kept(reader, access.convert(reader, operand, target.target), stem)
    access.store(reader, target, operand)
    return old if node.gives_old else operand


def perform(reader: Context, node: Syntax) -> None:
    """Evaluate an expression for its effects alone."""
    match node:
        case Assignment(value=Assignment(gives_old=False)) if _chain(reader, node):
            pass
        case Assignment():
            _assignment(reader, node, is_used=False)
        case Binary(sign=",", left=left, right=right):
            perform(reader, left)
            perform(reader, right)
        case Conversion() if node.ctype == VOID:
            if not is_plain(node.operand):
                perform(reader, node.operand)
        case Call(callee=Name(symbol=symbol)) if symbol.name == "assert" and is_plain(
            *node.arguments
        ):
            pass
        case _:
            count, operand = len(reader.nodes), evaluate(reader, node)
            is_idle = len(reader.nodes) > count or operand is access.ZERO
            if isinstance(operand, Value) and (has_call(operand.expr) or not is_idle):
                reader.emit(None, operand.expr)
            elif isinstance(operand, Pointer):
                reader.settled(operand)


def _chain(reader: Context, node: Assignment) -> bool:
    """Translate `a = b = 0` as one statement, if all its parts are plain numbers."""
    links: list[Assignment] = []
    last: Syntax = node
    while isinstance(last, Assignment) and not last.gives_old:
        links.insert(0, last)
        last = last.value
    if not is_plain(*(link.target for link in links)):
        return False
    with reader.trial() as effects:
        value, places = evaluate(reader, last), [place(reader, link.target) for link in links]
    cells = [access.cell_of(reader, x) for x in places]
    if effects or not isinstance(value, Value) or has_call(value.expr) or None in cells:
        return False
    stored = []
    for link, target, cell in zip(links, places, cells):
        assert isinstance(target.target, Scalar) and cell
        dtype = target.target.dtype
        if link.sign:
            value = reader.number(_binary(reader, link.sign, Value(cell, dtype), value, link))
        stored.append(values.stored(value, dtype))
        value = values.convert(value, dtype)
    shared = stored if len(set(stored)) > 1 else stored[:1]
    reader.nodes.append(Statement(tuple(filter(None, cells)), tuple(shared), reader.location))
    return True
