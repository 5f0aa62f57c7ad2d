"""Seeded random affine expressions, with the shapes that a simplifier must get right."""

import re

from polyana.affine.expr import constant, dim, symbol

NUM_DIMS, NUM_SYMBOLS = 3, 2
DIVISORS = (1, 2, 2, 3, 4, 4, 5, 6, 8, 12, 16, 32)


def random_expr(rng, depth=4, semi_affine=False, huge=False):
    """Parts recur, as they do in code that has been tiled or linearised.

    A symbolic divisor is positive wherever the symbols are.
    """
    earlier = []

    def number(choices):
        return rng.choice(choices) * (
            2**64 + rng.randrange(3) if huge and rng.random() < 0.3 else 1
        )

    def positive():
        if not semi_affine or rng.random() < 0.5:
            return constant(number(DIVISORS))
        s, t = (symbol(rng.randrange(NUM_SYMBOLS)) for _ in range(2))
        return rng.choice([s, s, s, s, s * number(DIVISORS), s * t, s + 1, s + t, s.ceildiv(2)])

    def leaf():
        roll = rng.random()
        if roll < 0.15:
            return constant(number(range(-9, 10)))
        return dim(rng.randrange(NUM_DIMS)) if roll < 0.7 else symbol(rng.randrange(NUM_SYMBOLS))

    def build(depth):
        if earlier and rng.random() < 0.2:
            return rng.choice(earlier)
        if depth == 0:
            return leaf()
        operand, by = build(depth - 1), positive()
        match rng.randrange(13):
            case 0 | 1 | 2:
                result = operand + build(rng.randrange(depth))
            case 3:
                result = operand - build(depth - 1)
            case 4:
                result = operand * number(range(-6, 7))
            case 5:
                result = operand * by + build(rng.randrange(depth))
            case 6 | 7:
                result = operand // by
            case 8:
                result = operand.ceildiv(by)
            case 9 | 10:
                result = operand % by
            case 11:
                result = operand - operand // by * by
            case _:
                result = operand // by * number(DIVISORS) + operand % by
        earlier.append(result)
        return result

    return build(depth)


def count_divisions(value):
    """The divisions in the text of an expression or a map."""
    return len(re.findall(r"\b(?:floordiv|ceildiv|mod)\b", str(value)))
