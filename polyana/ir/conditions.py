"""Conditions that users type, as for `assume` and `split`, in Python's or C's spelling."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from polyana.budget import check_limit
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.ir.expressions import Expr, Literal, Op, Parameter, chained

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.USub: "neg",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_SPELLINGS = {"&&": " and ", "||": " or ", "mod": "%", "floordiv": "//"}


def read_assumption(text: str, parameters: Sequence[str], bound: dict[str, int]) -> Expr:
    """Parse `text`. A parameter that has been bound stands for its value."""
    if not isinstance(text, str):
        raise InvalidArgumentError(f'an assumption is text such as "N >= 4", not {text!r}')
    leaves = named_values(parameters, bound)
    return read_expression(text, leaves, "assume", "parameter", "N >= 4 and N % 4 == 0")


def named_values(parameters: Sequence[str], bound: Mapping[str, int]) -> dict[str, Expr]:
    leaves: dict[str, Expr] = {name: Parameter(name) for name in parameters}
    return leaves | {name: Literal(value) for name, value in bound.items()}


def read_expression(
    text: str, leaves: Mapping[str, Expr], purpose: str, kind: str, example: str
) -> Expr:
    """Parse an integer expression over named `leaves`. The other arguments are for messages."""
    # A parameter may be `lambda` or `A.shape[0]`, so placeholders go to Python's parser.
    names = sorted((name for name in leaves if not name.isdigit()), key=len, reverse=True)
    words = "|".join([*map(re.escape, names), "mod", "floordiv"])

    def respell(match: re.Match[str]) -> str:
        word = match[0]
        return f" parameter__{names.index(word)} " if word in names else _SPELLINGS[word]

    def convert(node: ast.expr, depth: int) -> Expr:
        check_limit("nesting", depth, "the nesting of this condition")

        def apply(name: str | ast.AST, *operands: ast.expr) -> Op:
            name = name if isinstance(name, str) else _OPERATORS[type(name)]
            return Op(name, tuple([convert(operand, depth + 1) for operand in operands]))

        match node:
            case ast.Constant(int(value)):
                return Literal(int(value))
            case ast.Name(name) if name in placeholders:
                return placeholders[name]
            case ast.Name(name):
                raise UnknownNameError(
                    kind, name, [x for x in leaves if not isinstance(leaves[x], Literal)]
                )
            case ast.BinOp(lhs, operator, rhs) if type(operator) in _OPERATORS:
                return apply(operator, lhs, rhs)
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return apply(sign, operand)
            case ast.BoolOp(junction, operands):
                return chained(_OPERATORS[type(junction)], apply(junction, *operands).operands)
            case ast.Compare(first, tests, rest) if all(type(x) in _OPERATORS for x in tests):
                sides = pairwise([first, *rest])
                return chained("and", [apply(test, *pair) for test, pair in zip(tests, sides)])
            case ast.Call(ast.Name("min" | "max" as name), [_, _, *_] as operands, []):
                return apply(name, *operands)
        raise InvalidArgumentError(
            f"cannot {purpose} {text!r}: use integers, names, +, -, *, //, %, min, max, "
            "comparisons, and, or and not"
        )

    placeholders = {f"parameter__{i}": leaves[name] for i, name in enumerate(names)}
    source = re.sub(rf"&&|\|\||(?<!\w)(?:{words})(?!\w)", respell, text)
    try:
        tree = ast.parse(" ".join(source.split()), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InvalidArgumentError(
            f'cannot read {text!r}; {purpose} something like "{example}"'
        ) from None
    return convert(tree.body, 0)
