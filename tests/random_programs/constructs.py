"""Loops, tests and assignments. Other modules named `constructs_*` add to them."""

from tests.random_programs.writer import construct


def bounds(w):
    """A start and a stop between -12 and 12."""
    start = w.pick(0, 0, 1, -2, w.divided(w.pick("n", "m", "m - 3")))
    stop = w.pick("n", "n", "m", "n - 1", 5, w.divided("n + m").replace("%", w.either("/", "//")))
    if w.indices and w.chance(0.35):
        outer = w.pick(*w.indices)
        return w.pick((outer, stop), (start, outer), (w.divided(f"{outer} + m"), stop))
    return start, stop


@construct(10)
def loop(w):
    if len(w.indices) >= w.deepest:
        return None
    index, (start, stop), step = w.new_index(), bounds(w), w.pick(1, 1, 1, 2, 2, 3)
    if w.chance(0.2):
        start, stop, step = stop, start, -step
    if not w.is_c:
        return w.suite("for", f"{index} in range({start}, {stop}, {step})", w.block(index))
    kind = w.pick("int", "int", "int", "long", "short", "signed char")
    kind = "unsigned char" if start in (0, 1) and step > 0 and w.chance(0.1) else kind
    test = f"{index} {'<' if step > 0 else '>'}{w.pick('', '', '=')} {stop}"
    advance = f"{index} {'+' if step > 0 else '-'}= {abs(step)}"
    return w.suite("for", f"{kind} {index} = {start}; {test}; {advance}", w.block(index))


@construct(1.5)
def branch(w):
    if not w.may_nest:
        return None
    lines = w.suite("if", w.condition(), w.block())
    return lines + w.suite("else", "", w.block()) if w.chance(0.3) else lines


@construct(5)
def integer_assignment(w):
    modulus = 1009 if w.is_c else 101  # C wraps what NumPy refuses
    return w.line(f"{w.cell()} = ({w.integer()}) % {modulus}")


@construct(1.5)
def real_assignment(w):
    return w.line(f"{w.pick(w.cell('X'), w.cell('X'), 'x')} = {w.real()}")


@construct(1)
def accumulation(w):
    return w.line(w.pick(f"s += {w.cell()} % 7", f"{w.cell('C')} += {w.cell('A')} % 7"))


@construct(1)
def temporary(w):
    value = f"({w.integer()}) % 101"
    first = w.line(f"s = {w.either(value, f'np.int64({value})')}")
    return first + w.line(f"{w.cell()} = (s + {w.cell()}) % 101")


@construct(0.3, ["c"])
def conditional_compilation(w):
    tests = ["INT_MAX > 32767", "CHAR_BIT == 8", "defined(__GNUC__)", "LONG_MAX == INT_MAX"]
    distance, index = w.fresh("DISTANCE"), w.affine()
    w.head += ["#include <limits.h>"]
    w.head += [f"#if {w.pick(*tests)}\n#define {distance} 1\n#else\n#define {distance} 0\n#endif"]
    return w.line(f"B[{index} + 48] = (B[{index} + 48 - {distance}] + 1) % 101")
