"""The regions that named `linalg` operations leave unwritten, as operations of `arith`."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.readers.mlir.builder import Builder
from polyana.readers.mlir.syntax.named import BINARY, LAYOUTS, UNARY
from polyana.readers.mlir.syntax.tree import Block, Number, Operation, Type, Value

# On floats, on integers, and on booleans where that differs.
_BINARY = {
    "add": ("addf", "addi", "ori"),
    "sub": ("subf", "subi"),
    "mul": ("mulf", "muli", "andi"),
    "div": ("divf", "divsi"),
    "div_unsigned": ("divf", "divui"),
    "max_signed": ("maximumf", "maxsi"),
    "min_signed": ("minimumf", "minsi"),
    "max_unsigned": ("maximumf", "maxui"),
    "min_unsigned": ("minimumf", "minui"),
}
_SYNONYMS = {"sum": "add", "max": "max_signed", "min": "min_signed"}


def payload_of(b: Builder, op: Operation, operands: Sequence[Value]) -> Block:
    """A block that takes an element of each operand, the output last, and yields the output's."""
    block = _Payload(b, op, operands)
    *inputs, output = block.arguments
    name = op.name.removeprefix("linalg.")
    if not op.name.startswith("linalg."):  # arithmetic on whole tensors
        result = block.apply(op.name, inputs, output.type, op.attributes)
    elif isinstance(short := op.attributes.get("payload"), tuple):
        taken = [output, *inputs] if name == "reduce" else inputs
        result = block.apply(short[0], taken, output.type, short[1])
    elif name.startswith("pooling_") and len(inputs) == 2:
        function = name.split("_", 2)[2]
        result = block.compute(function, output, block.converted(inputs[0]))
    elif (name in LAYOUTS or name == "contract") and len(inputs) in (2, 4):
        factors = [block.converted(x) for x in inputs]
        if zero_points := factors[2:]:
            factors = [block.compute("sub", *pair) for pair in zip(factors, zero_points)]
        result = block.compute("add", output, block.compute("mul", *factors))
    elif name.startswith("elem"):
        inputs = inputs if name == "elementwise" else [block.converted(x) for x in inputs]
        default = {"elemwise_unary": "exp", "elemwise_binary": "add"}.get(name)
        function = str(op.attributes.get("kind") or op.attributes.get("fun") or default)
        result = block.compute(function.rstrip("> ").rpartition("<")[2].strip(), *inputs)
    elif name in (*UNARY, *BINARY, "select"):
        result = block.compute(name, *inputs)
    elif len(inputs) == 1:
        result = block.converted(inputs[0])
    else:
        raise b.error(op, f"{op.name} cannot take {len(inputs)} inputs")
    block.apply("linalg.yield", [result], None)
    return block


def _is_float(type: Type) -> bool:
    return type.name.startswith(("f", "bf", "tf"))


class _Payload(Block):
    def __init__(self, b: Builder, op: Operation, operands: Sequence[Value]) -> None:
        elements = [Value("%in", op.offset, x.type.element or x.type) for x in operands]
        super().__init__(op, "", elements)
        self._b = b

    def apply(
        self,
        name: str,
        operands: Sequence[Value],
        type: Type | None,
        attributes: dict[str, object] | None = None,
    ) -> Value:
        step = Operation(name, self.owner.offset, self)
        step.operands, step.attributes = list(operands), attributes or {}
        step.results = [Value("%out", step.offset, type)] if type else []
        for operand in operands:
            operand.users.append(step)
        self.operations.append(step)
        return (step.results or step.operands)[0]

    def compute(self, function: str, *operands: Value) -> Value:
        """One of the functions of `linalg.elementwise`."""
        function = _SYNONYMS.get(function, function)
        wanted = 3 if function == "select" else 2 if function in (*_BINARY, "powf") else 1
        if len(operands) != wanted or (wanted == 1 and function not in UNARY):
            problem = f"{self.owner.name} has no function {function} of {len(operands)} inputs"
            raise self._b.error(self.owner, problem)
        type = operands[-1].type
        if function == "square":
            return self.compute("mul", *operands * 2)
        if function == "reciprocal":
            one = self.apply(
                "arith.constant", [], type, {"value": Number("1.0", self.owner.offset)}
            )
            return self.compute("div", one, *operands)
        if names := _BINARY.get(function):
            name = names[0 if _is_float(type) else -1 if type.name == "i1" else 1]
            return self.apply(f"arith.{name}", operands, type)
        dialect = "arith" if function in ("negf", "select") else "math"
        return self.apply(f"{dialect}.{function.replace('abs', 'absf')}", operands, type)

    def converted(self, value: Value) -> Value:
        """The value in the output's type. Integers are signed unless the operation says not."""
        source, target = value.type, self.arguments[-1].type
        unsigned = "unsigned" in f"{self.owner.name} {self.owner.attributes.get('cast')}"
        sign = "u" if unsigned else "s"
        if source.name == target.name or not (source.number and target.number):
            return value
        wider = target.number.width > source.number.width
        if _is_float(source):
            name = ("extf" if wider else "truncf") if _is_float(target) else f"fpto{sign}i"
        elif _is_float(target):
            name = f"{sign}itofp"
        elif "index" in (source.name, target.name):
            name = "index_cast"
        else:
            name = f"ext{sign}i" if wider else "trunci"
        return self.apply(f"arith.{name}", [value], target)
