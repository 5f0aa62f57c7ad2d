"""The custom forms of the affine dialect."""

from __future__ import annotations

import re

from polyana.affine.expr import AffineExpr, Constant, Dim, Symbol
from polyana.readers.mlir.syntax.attributes import MapParser
from polyana.readers.mlir.syntax.common import carried, element_of, mixed, results, typed_as
from polyana.readers.mlir.syntax.operations import Form, OperationParser
from polyana.readers.mlir.syntax.tree import INDEX, Map, Operation, Type, Value

_SUBSCRIPTS = re.compile(r"\[[^\]/]*\]")


class _Inputs:
    """Numbers the values that affine expressions name, as dims and as symbols."""

    def __init__(self, parser: OperationParser) -> None:
        self.affine = MapParser(parser.text, parser.start, parser.source.file)
        self.dims: dict[str, int] = {}
        self.symbols: dict[str, int] = {}

    def expression(self) -> AffineExpr:
        return self.affine.expression(self._resolve)

    def _resolve(self, token: str) -> AffineExpr | None:
        if token[0] == "%":
            return Dim(self.dims.setdefault(token, len(self.dims)))
        if token[-1] != ")":
            return None
        name = token[token.index("%") : -1].rstrip()
        return Symbol(self.symbols.setdefault(name, len(self.symbols)))

    def map(self, exprs: list[AffineExpr]) -> tuple[Map, list[str]]:
        return Map(len(self.dims), len(self.symbols), tuple(exprs)), [*self.dims, *self.symbols]


def _named(parser: OperationParser, names: list[str], start: int) -> list[Value]:
    def undefined(name: str) -> Value:
        place = re.compile(rf"{re.escape(name)}(?![\w$.])").search(parser.text, start)
        return parser.use(name, place.start() if place else start)

    return [parser.known(name) or undefined(name) for name in names]


def _access(parser: OperationParser, op: Operation, key: str = "map") -> Value:
    """`%A[%i + 1, symbol(%n)]`. Most subscripts recur, and are parsed once."""
    memref = parser.operand()
    start, plain = parser.start, _SUBSCRIPTS.match(parser.text, parser.start)
    if plain and plain[0] in parser.subscripts:
        found, stop = parser.subscripts[plain[0]], plain.end()
    else:
        inputs = _Inputs(parser)
        found = inputs.map(inputs.affine.listed("[", inputs.expression, "]"))
        stop = inputs.affine.offset
        parser.subscripts[parser.text[start:stop]] = found
    parser.seek(stop)
    op.attributes[key] = found[0]
    op.operands += [memref, *_named(parser, found[1], start)]
    return memref


def _applied(parser: OperationParser, op: Operation, key: str) -> Map:
    """`#map(%i)[%n]`, or the same of a set."""
    start, found = parser.start, parser.attribute()
    if not isinstance(found, Map):
        raise parser.error("expected an affine map or set", start)
    start, dims = parser.start, parser.listed("(", parser.operand)
    symbols = parser.listed("[", parser.operand) if parser.token == "[" else []
    if (len(dims), len(symbols)) != (found.dims, found.symbols):
        raise parser.error(
            f"this {'map' if found.equalities is None else 'set'} takes {found.dims} dim and "
            f"{found.symbols} symbol operands, not {len(dims)} and {len(symbols)}",
            start,
        )
    op.attributes[key] = found
    op.operands += dims + symbols
    return found


def _apply(parser: OperationParser, op: Operation) -> list[Type]:
    _applied(parser, op, "map")
    parser.dictionary()
    return [INDEX]


def _bound(parser: OperationParser, op: Operation, key: str, keyword: str) -> int:
    """Parse a bound of `affine.for`, and count its operands."""
    before, start, several = len(op.operands), parser.start, parser.accept(keyword)
    if parser.token[:1] == "%":
        op.operands.append(parser.operand())
        op.attributes[key] = Map(0, 1, (Symbol(0),))
    elif parser.token == "-" or parser.token[:1].isdigit():
        op.attributes[key] = Map(0, 0, (Constant(parser.integer()),))
    elif parser.token[:1] != "#" and parser.token != "affine_map":
        raise parser.unexpected("a bound: an integer, a value or a map")
    elif len(_applied(parser, op, key).results) > 1 and not several:
        raise parser.error(f"a bound with several results needs {keyword!r} before it", start)
    return len(op.operands) - before


def _for(parser: OperationParser, op: Operation) -> list[Type]:
    index = parser.new_value(INDEX)
    parser.skip_location()
    parser.expect("=")
    lower = _bound(parser, op, "lowerBoundMap", "max")
    parser.expect("to")
    upper = _bound(parser, op, "upperBoundMap", "min")
    op.attributes["step"] = parser.integer() if parser.accept("step") else 1
    arguments = carried(parser, op)
    op.attributes["operandSegmentSizes"] = [lower, upper, len(arguments)]
    parser.region(op, [index, *arguments])
    parser.dictionary()
    return [value.type for value in arguments]


def _parallel_bounds(parser: OperationParser, op: Operation, side: str, keyword: str) -> None:
    start, inputs = parser.start, _Inputs(parser)

    def group() -> list[AffineExpr]:
        if inputs.affine.accept(keyword):
            return inputs.affine.listed("(", inputs.expression, ")")
        return [inputs.expression()]

    groups = inputs.affine.listed("(", group, ")")
    parser.seek(inputs.affine.offset)
    op.attributes[f"{side}BoundsMap"], names = inputs.map([x for xs in groups for x in xs])
    op.attributes[f"{side}BoundsGroups"] = [len(xs) for xs in groups]
    op.operands += _named(parser, names, start)


def _parallel(parser: OperationParser, op: Operation) -> list[Type]:
    indices = parser.listed("(", lambda: parser.new_value(INDEX))
    parser.expect("=")
    _parallel_bounds(parser, op, "lower", "max")
    parser.expect("to")
    _parallel_bounds(parser, op, "upper", "min")
    stepped = parser.accept("step")
    op.attributes["steps"] = parser.listed("(", parser.integer) if stepped else [1] * len(indices)
    op.attributes["reductions"] = parser.listed("(", parser.word) if parser.accept("reduce") else []
    types = results(parser)
    parser.region(op, indices)
    parser.dictionary()
    return types


def branches(parser: OperationParser, op: Operation) -> list[Type]:
    """What follows the condition of an `if`."""
    types = results(parser)
    parser.region(op)
    if parser.accept("else"):
        parser.region(op)
    else:
        op.regions += ([],)
    parser.dictionary()
    return types


def _if(parser: OperationParser, op: Operation) -> list[Type]:
    _applied(parser, op, "condition")
    return branches(parser, op)


def _load(parser: OperationParser, op: Operation) -> list[Type]:
    memref = _access(parser, op)
    types = typed_as(parser, op, [memref], extra=op.name == "affine.vector_load")
    return types[1:] or [element_of(parser, op, types[0])]


def _store(parser: OperationParser, op: Operation) -> None:
    op.operands.append(value := parser.operand())
    parser.expect(",")
    memref = _access(parser, op)
    if op.name == "affine.vector_store":
        typed_as(parser, op, [memref, value])
    else:
        parser.typed(op, [value], [element_of(parser, op, typed_as(parser, op, [memref])[0])])


def _prefetch(parser: OperationParser, op: Operation) -> None:
    memref = _access(parser, op)
    parser.expect(",")
    parser.word()
    parser.expect(",", "locality", "<")
    parser.integer()
    parser.expect(">", ",")
    parser.word()
    typed_as(parser, op, [memref])


def _dma(parser: OperationParser, op: Operation) -> None:
    memrefs = []
    for key in ("src_map", "dst_map", "tag_map") if op.name.endswith("start") else ("tag_map",):
        memrefs.append(_access(parser, op, key))
        parser.expect(",")
    op.operands.append(parser.operand())
    while parser.accept(",") and parser.token != ":":  # a stride, which may be an empty list
        op.operands.append(parser.operand())
    typed_as(parser, op, memrefs)


def _linearize(parser: OperationParser, op: Operation) -> list[Type]:
    parser.accept("disjoint")
    op.operands = parser.listed("[", parser.operand)
    indices = len(op.operands)
    parser.expect("by")
    op.attributes["operandSegmentSizes"] = [indices, mixed(parser, op, "static_basis", "(")]
    return typed_as(parser, op, [], extra=True)


def _delinearize(parser: OperationParser, op: Operation) -> list[Type]:
    op.operands.append(parser.operand())
    parser.expect("into")
    mixed(parser, op, "static_basis", "(")
    parser.dictionary()
    parser.expect(":")
    return parser.separated(parser.type)


FORMS: dict[str, Form] = {
    **dict.fromkeys(["affine.apply", "affine.min", "affine.max"], _apply),
    **dict.fromkeys(["affine.load", "affine.vector_load"], _load),
    **dict.fromkeys(["affine.store", "affine.vector_store"], _store),
    **dict.fromkeys(["affine.dma_start", "affine.dma_wait"], _dma),
    "affine.for": _for,
    "affine.parallel": _parallel,
    "affine.if": _if,
    "affine.prefetch": _prefetch,
    "affine.linearize_index": _linearize,
    "affine.delinearize_index": _delinearize,
}
