"""The syntax tree of C, and its types. The parser has already tied each name to its symbol."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal as OneOf
from typing import NamedTuple, TypeVar

from polyana.errors import Location, SourceError


class Token(NamedTuple):
    """`serial` orders tokens as the preprocessed text does."""

    text: str
    location: Location
    serial: int


@dataclass(frozen=True)
class Scalar:
    """A number. With a `spelling`, such as `long double`, its arithmetic is not modelled."""

    dtype: str
    spelling: str = ""


@dataclass(frozen=True)
class Foreign:
    """A type of which nothing is known but its name: `void`, or one whose header `is_missing`."""

    spelling: str
    is_missing: bool = False


@dataclass(frozen=True)
class PointerTo:
    target: CType
    is_reference: bool = False


@dataclass(frozen=True)
class ArrayOf:
    element: CType
    size: Syntax | None = None


@dataclass(eq=False)
class Record:
    """A struct or a union. A member with no name of its own has a number."""

    is_union: bool = False
    members: dict[str, CType] = field(default_factory=dict)
    has_natural_layout: bool = True
    error: SourceError | None = None
    """Why its definition could not be read, which fails whatever names it."""


@dataclass(frozen=True)
class Signature:
    result: CType
    parameters: tuple[Symbol, ...] = ()
    is_variadic: bool = False


@dataclass(frozen=True)
class TypeOf:
    """The type of an expression, by `typeof` or `auto`. With `auto`, an array decays."""

    operand: Syntax | None
    decays: bool = False


CType = Scalar | Foreign | PointerTo | ArrayOf | Record | Signature | TypeOf
VOID, INT, DOUBLE = Foreign("void"), Scalar("int32"), Scalar("float64")
UNDECLARED = Foreign("undeclared")


@dataclass(eq=False)
class Symbol:
    """What a declaration declares. An enumerator is a constant whose `initial` is its value."""

    name: str
    ctype: CType
    token: Token
    kind: OneOf["global", "argument", "local", "static", "type", "enumerator", "undeclared"]
    is_const: bool = False
    initial: Syntax | None = None
    from_system: bool = False


@dataclass(eq=False)
class Syntax:
    """An expression or a statement. `token` is its first one."""

    token: Token

    _descendants: list[Syntax] | None = field(default=None, init=False, repr=False)

    def parts(self) -> Sequence[Syntax]:
        found = []
        for name in self.__match_args__:
            if isinstance(value := getattr(self, name), Syntax):
                found.append(value)
            elif type(value) is list:
                found += value
        return found


_Kind = TypeVar("_Kind", bound=Syntax)


@dataclass(eq=False)
class Name(Syntax):
    symbol: Symbol


@dataclass(eq=False)
class Constant(Syntax):
    """A number, a character or a string, as it is spelled."""

    text: str


@dataclass(eq=False)
class Unary(Syntax):
    sign: str
    operand: Syntax


@dataclass(eq=False)
class Binary(Syntax):
    """Also the comma. `a[i]` has the sign `[]`."""

    sign: str
    left: Syntax
    right: Syntax


@dataclass(eq=False)
class Assignment(Syntax):
    """`sign` is that of `+=` and the like, or empty. `i++` is `i += 1` that `gives_old`."""

    sign: str
    target: Syntax
    value: Syntax
    gives_old: bool = False


@dataclass(eq=False)
class Choice(Syntax):
    test: Syntax
    then: Syntax
    otherwise: Syntax


@dataclass(eq=False)
class Member(Syntax):
    record: Syntax
    name: str


@dataclass(eq=False)
class Call(Syntax):
    callee: Syntax
    arguments: list[Syntax]


@dataclass(eq=False)
class Conversion(Syntax):
    ctype: CType
    operand: Syntax


@dataclass(eq=False)
class SizeOf(Syntax):
    ctype: CType


@dataclass(eq=False)
class Braces(Syntax):
    """An initialiser list."""

    items: list[Syntax]


@dataclass(eq=False)
class Designated(Syntax):
    """`.key = value` or `[key] = value` in an initialiser list."""

    key: str | Syntax
    value: Syntax


@dataclass(eq=False)
class Special(Syntax):
    """Valid C that has no translation, such as `asm`, with the expressions in it."""

    what: str
    operands: list[Syntax]


@dataclass(eq=False)
class Compound(Syntax):
    """A block. As an expression, it has the value of its last item."""

    items: list[Syntax]


@dataclass(eq=False)
class Declaration(Syntax):
    symbol: Symbol
    initial: Syntax | None


@dataclass(eq=False)
class Branch(Syntax):
    test: Syntax
    then: Syntax
    otherwise: Syntax | None


@dataclass(eq=False)
class Repetition(Syntax):
    """A `for`, `while` or `do` loop, as its token says."""

    start: list[Syntax]
    test: Syntax | None
    step: Syntax | None
    body: Syntax


@dataclass(eq=False)
class Switch(Syntax):
    value: Syntax
    body: Syntax


@dataclass(eq=False)
class Label(Syntax):
    """An item of its block. `case` and `default` have no name; `case 1 ... 3` has two values."""

    name: str
    values: list[Syntax]


@dataclass(eq=False)
class Jump(Syntax):
    """`break`, `continue`, `return` or `goto`, as its token says."""

    label: str = ""
    value: Syntax | None = None


@dataclass(eq=False)
class Pragma(Syntax):
    """`#pragma scop` or `#pragma endscop`, as its token says."""


def descendants(*nodes: Syntax | None) -> list[Syntax]:
    """Every node under `nodes`, in source order. Each of them keeps its own for next time."""
    found: list[Syntax] = []
    for node in nodes:
        if node is not None:
            if node._descendants is None:
                node._descendants = _below(node)
            found.append(node)
            found += node._descendants
    return found


def of_kinds(nodes: Iterable[Syntax | None], *kinds: type[_Kind]) -> list[_Kind]:
    """The `descendants` of these kinds."""
    return [x for x in descendants(*nodes) if type(x) in kinds]  # type: ignore[misc]


def _below(root: Syntax) -> list[Syntax]:
    found, stack = list[Syntax](), [*reversed(root.parts())]
    while stack:
        node = stack.pop()
        found.append(node)
        if type(node) is Binary:
            stack += node.right, node.left
        elif type(node) is Repetition:  # the body is asked about for each loop around it
            found += descendants(*node.parts())
        elif type(node) is not Name and type(node) is not Constant:
            stack += reversed(node.parts())
    return found


def sequence(node: Syntax | None) -> list[Syntax]:
    """The items of a block or of a comma expression; or else the node alone."""
    if isinstance(node, Binary) and node.sign == ",":
        return [*sequence(node.left), *sequence(node.right)]
    return list(node.items) if isinstance(node, Compound) else [node] if node else []


def symbol_of(node: Syntax | None) -> Symbol | None:
    return node.symbol if isinstance(node, Name) else None


def mentions(symbol: Symbol, *nodes: Syntax | None) -> bool:
    return symbol in [node.symbol for node in descendants(*nodes) if type(node) is Name]


def changed_in(*nodes: Syntax | None) -> set[Symbol | None]:
    return set(map(changed_by, of_kinds(nodes, Assignment, Unary)))


def changed_by(node: Syntax) -> Symbol | None:
    """The variable that the node itself assigns, or takes the address of."""
    if isinstance(node, Assignment):
        return symbol_of(node.target)
    return symbol_of(node.operand) if isinstance(node, Unary) and node.sign == "&" else None


def is_reference(ctype: CType | None) -> bool:
    return isinstance(ctype, PointerTo) and ctype.is_reference


def is_lvalue(node: Syntax) -> bool:
    """In C++, an assignment is one, and so are a comma and a choice that end in one."""
    match node:
        case Name(symbol=symbol):
            return symbol.kind != "enumerator"
        case Assignment(gives_old=False) | Member() | Binary(sign="[]") | Unary(sign="*"):
            return True
        case Binary(sign=",", right=right):
            return is_lvalue(right)
    return isinstance(node, Choice) and is_lvalue(node.then) and is_lvalue(node.otherwise)


def as_place(node: Syntax) -> Syntax:
    """One of C++'s lvalues, as C would spell it."""
    if isinstance(node, Assignment | Choice) or (isinstance(node, Binary) and node.sign == ","):
        return Unary(node.token, "*", address_of(node)) if is_lvalue(node) else node
    return node


def address_of(node: Syntax) -> Syntax:
    """What a reference is bound to."""
    token = node.token
    match node if is_lvalue(node) else None:
        case Choice(test=test, then=then, otherwise=otherwise):
            return Choice(token, test, address_of(then), address_of(otherwise))
        case Binary(sign=",", left=left, right=right):
            return Binary(token, ",", left, address_of(right))
        case Assignment(sign=sign, target=target, value=value):
            start = Unary(token, "&", target)
            symbol = Symbol("place", TypeOf(start), token, "local", initial=start)
            step = Assignment(token, sign, Unary(token, "*", Name(token, symbol)), value)
            return Compound(token, [Declaration(token, symbol, start), step, Name(token, symbol)])
    return Unary(token, "&", node)


def dimensions(ctype: CType) -> tuple[list[Syntax | None], CType]:
    """The sizes of an array, outermost first, and the type of its cells."""
    sizes = []
    while isinstance(ctype, ArrayOf):
        sizes.append(ctype.size)
        ctype = ctype.element
    return sizes, ctype


def is_plain(*nodes: Syntax | None) -> bool:
    """Whether evaluating the expressions surely changes nothing."""
    return {Assignment, Call, Special, Compound}.isdisjoint(map(type, descendants(*nodes)))


def is_statement(node: Syntax) -> bool:
    return isinstance(node, Declaration | Branch | Repetition | Switch | Label | Jump | Pragma)


def runs_once(loop: Repetition) -> bool:
    """Whether it is the `do ... while (0)` that macros wrap their statements in."""
    return loop.token.text == "do" and isinstance(loop.test, Constant) and loop.test.text == "0"
