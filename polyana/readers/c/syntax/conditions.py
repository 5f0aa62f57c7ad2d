"""Evaluates the condition of an `#if`, in 64 bits as C does.

pcpp's own evaluator rounds `%` down, divides through floats, and has no limit on a shift.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from polyana.ir.expressions import COMPARISONS, Literal
from polyana.ir.operators import ON_INTEGERS
from polyana.passes.folding import integer
from polyana.readers.c.values import literal

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}


class Number(NamedTuple):
    number: int
    unsigned: bool = False

    def value(self) -> int:
        """The name that pcpp asks for."""
        return self.number


def evaluate(words: Iterable[str]) -> Number:
    """The value of tokens whose macros are expanded. ValueError if C gives them none.

    >>> evaluate("- 7 % 2 == - 1 && ! UNDEFINED".split()).value()
    1
    """
    pending = ["", *reversed(list(words))]
    result = _choice(pending, True)
    _expect(pending, "")
    return result


def _wrapped(number: int, unsigned: bool) -> Number:
    return Number(int(integer(number, "uint64" if unsigned else "int64").value), unsigned)


def _expect(pending: list[str], word: str) -> None:
    if pending.pop() != word:
        raise ValueError(word)


def _choice(pending: list[str], used: bool) -> Number:
    """An operand that is not `used` has a type, but may divide by zero."""
    test = _operation(pending, 0, used)
    if pending[-1] != "?":
        return test
    pending.pop()
    then = _choice(pending, used and test.number != 0)
    _expect(pending, ":")
    otherwise = _choice(pending, used and test.number == 0)
    chosen = then if test.number else otherwise
    return _wrapped(chosen.number, then.unsigned or otherwise.unsigned)


def _operation(pending: list[str], level: int, used: bool) -> Number:
    left = _operand(pending, used)
    while PRECEDENCE.get(pending[-1], -1) >= level:
        sign = pending.pop()
        decided = sign == ("||" if left.number else "&&")
        right = _operation(pending, PRECEDENCE[sign] + 1, used and not decided)
        left = _binary(sign, left, right, used)
    return left


def _operand(pending: list[str], used: bool) -> Number:
    word = pending.pop()
    if word == "(":
        inner = _choice(pending, used)
        _expect(pending, ")")
        return inner
    if word in ("+", "-", "~", "!"):
        x, unsigned = _operand(pending, used)
        return _wrapped({"+": x, "-": -x, "~": ~x, "!": not x}[word], unsigned and word != "!")
    if word.isidentifier():
        return Number(0)
    if not word[:1].isdigit() and not word.endswith("'"):
        raise ValueError(word)
    expr, dtype, _ = literal(word)
    if not isinstance(expr, Literal) or not isinstance(expr.value, int):
        raise ValueError(word)
    return Number(int(expr.value), dtype == "uint64" or (word[-1] != "'" and "u" in word.lower()))


def _binary(sign: str, left: Number, right: Number, used: bool) -> Number:
    if sign in ("&&", "||"):
        return Number(int((all if sign == "&&" else any)((left.number, right.number))))
    shifts = sign in ("<<", ">>")
    unsigned = left.unsigned or (right.unsigned and not shifts)
    a, b = _wrapped(left.number, unsigned).number, _wrapped(right.number, unsigned).number
    if (shifts and not 0 <= b < 64) or (sign in ("/", "%") and not b):
        if used:
            raise ValueError(sign)
        return Number(0, unsigned)
    result = int(ON_INTEGERS[{"/": "truncdiv", "%": "rem"}.get(sign, sign)](a, b))
    return Number(result) if sign in COMPARISONS else _wrapped(result, unsigned)
