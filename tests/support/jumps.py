"""Random programs with jumps, `while` loops and counters, as IR and as the same text in C."""

from dataclasses import replace
from itertools import count

from polyana.ir.expressions import Cast, Index, Literal, Op, Parameter, Ref, op
from polyana.ir.nodes import Array, Goto, If, Label, Loop, Program, Statement, While, stop_of
from polyana.ir.traversal import rewrite_nodes

CELLS = 64
COUNTERS = {"j": "int64", "k": "int64", "q": "int64", "u": "uint32"}
FUEL, DIGEST = Ref("H", (Literal(1),)), Ref("H", (Literal(0),))


def assign(target, value):
    return Statement((target,), (Literal(value) if isinstance(value, int) else value,))


def add(name, amount):
    total = op("+", Ref(name), amount)
    return assign(Ref(name), Cast("uint32", total) if name == "u" else total)


class Maker:
    """`frozen` counters end a `while` around the place, so only that loop changes them."""

    def __init__(self, rng):
        self.rng, self.numbers = rng, count()

    def program(self, name, depth):
        starts = [assign(Ref(x), self.rng.choice([0, 1, self.data(())])) for x in COUNTERS]
        body = self.block((), frozenset(), ("return",), depth)
        seen = [self.note(Ref(x)) for x in COUNTERS if self.rng.random() < 0.5]
        arrays = [Array(x, (Literal(CELLS),), "int64") for x in "ADH"]
        arrays += [Array(x, (), dtype, "local") for x, dtype in COUNTERS.items()]
        body = (*starts, *body, Label("return"), *seen)
        return Program(name, ("n", "m"), tuple(arrays), body, ("n", "m", "A", "D", "H"))

    def label(self):
        return f"L{next(self.numbers)}"

    def term(self, indices):
        leaves = [*map(Index, indices * 3), Parameter("n"), Parameter("m"), *map(Ref, "jkq")]
        leaf, offset = self.rng.choice(leaves), self.rng.randint(-2, 3)
        return op("+", op("*", self.rng.choice([1, 1, 1, 2, -1]), leaf), offset)

    def data(self, indices):
        return Ref("D", (op("mod", self.term(indices), CELLS) if indices else Literal(3),))

    def test(self, indices):
        rng = self.rng
        if rng.random() < 0.2:
            return op(rng.choice(["and", "or"]), self.test(indices), self.test(indices))
        left = self.data(indices) if rng.random() < 0.25 else self.term(indices)
        right = rng.choice([Parameter("n"), Parameter("m"), Literal(2), self.term(indices)])
        return op(rng.choice(["<", "<=", ">", ">=", "==", "!="]), left, right)

    def note(self, value):
        return assign(DIGEST, op("mod", op("+", op("*", 31, DIGEST), value), 1000003))

    def block(self, indices, frozen, ways, depth):
        nodes, later = [], []
        for _ in range(self.rng.randint(1, 4)):
            if self.rng.random() < 0.15:
                later.append(self.label())
            nodes += self.node(indices, frozen, (*ways, *later), depth)
            if later and self.rng.random() < 0.4:
                nodes.append(Label(later.pop(self.rng.randrange(len(later)))))
        return (*nodes, *map(Label, later))

    def node(self, indices, frozen, ways, depth):
        rng, free = self.rng, [x for x in COUNTERS if x not in frozen]
        kinds = ["note", "store", "store", "jump"] + ["count"] * 2 * bool(free)
        kind = rng.choice(kinds + ["if", "for", "for", "while", "while", "tangle"] * (depth > 0))
        if kind == "note":
            return [self.note(rng.choice([self.term(indices), Ref("u")]))]
        if kind == "store":
            cell = Ref("A", (op("mod", self.term(indices), CELLS),))
            return [assign(cell, op("+", cell, self.term(indices)))]
        if kind == "jump":
            jump = (
                *self.node(indices, frozen, ways, 0)[: rng.randint(0, 1)],
                Goto(rng.choice(ways[-3:])),
            )
            return [If(self.test(indices), jump)]
        if kind == "count":
            amounts = [1, 1, 1, 2, -1, Parameter("m"), *map(Index, indices[-1:])]
            return [add(rng.choice(free), rng.choice(amounts))]
        if kind == "if":
            arms = [self.block(indices, frozen, ways, depth - 1) for _ in range(rng.randint(1, 2))]
            return [If(self.test(indices), *arms)]
        if kind == "tangle":
            return self.tangle(indices, frozen, ways, depth)
        end, again = self.label(), self.label()
        if kind == "while" and free:
            return [
                *self.counting(rng.choice(free), indices, frozen, (*ways, end), depth),
                Label(end),
            ]
        index = f"i{len(indices)}"
        body = self.block((*indices, index), frozen, (*ways, end, again), depth - 1)
        low = rng.choice([Literal(0), Literal(1), *map(Index, indices)])
        high = rng.choice([Parameter("n"), Parameter("m"), Literal(4), *map(Index, indices)])
        step, scale = rng.choice([1, 1, 1, 2, -1, -3]), None
        if rng.random() < 0.1:
            scale = op("max", 1, Parameter("m"))
        bounds = (low, high) if step > 0 else (high, low)
        return [Loop(index, *bounds, step, (*body, Label(again)), scale=scale), Label(end)]

    def counting(self, name, indices, frozen, ways, depth):
        """A `while`, a `do`, or a `while` that counts in its test."""
        rng, again, counter = self.rng, self.label(), Ref(name)
        body = (*self.block(indices, frozen | {name}, (*ways, again), depth - 1), Label(again))
        limit = rng.choice([Parameter("n"), Literal(5), self.data(())])
        start = assign(counter, rng.choice([Literal(0), Literal(3), self.data(())]))
        upward, size = (
            rng.random() < 0.7,
            rng.choice([1, 1, 2, op("+", op("abs", Parameter("m")), 1)]),
        )
        if name == "u" and not upward:
            limit, size = Literal(0), 1
        test = op(
            rng.choice(["<", "<="]) if upward else ">", counter, limit if upward else Literal(0)
        )
        if rng.random() < 0.3:
            test = op("and", test, self.test(indices))
        step = add(name, size if upward else -size if isinstance(size, int) else op("neg", size))
        leave = If(op("not", test), (Goto(ways[-1]),))
        forms = [While(test, (*body, step)), While(test, (step, *body))]
        if name != "u" or upward:
            forms += [While(Literal(1), x) for x in [(*body, step, leave), (step, leave, *body)]]
        return [start, rng.choice(forms)]

    def tangle(self, indices, frozen, ways, depth):
        """Jumps in any direction, and into branches. Fuel makes sure that they end."""
        rng, names = self.rng, [self.label(), self.label()]
        parts = [[Label(x)] for x in names]
        for _ in range(3):
            jump = add_fuel(Goto(rng.choice(names)))
            parts += [
                [If(self.test(indices), (jump,))],
                self.node(indices, frozen, ways, depth - 1),
            ]
        rng.shuffle(parts)
        a, b, c = (tuple(x for part in parts[k::3] for x in part) for k in range(3))
        return rng.choice(
            [[*a, *b, *c], [*a, If(self.test(indices), b, c)], [If(self.test(indices), a), *b, *c]]
        )


def add_fuel(jump):
    return If(op(">", FUEL, 0), (assign(FUEL, op("-", FUEL, 1)), jump))


PRELUDE = """
static long mod(long a, long b) { return (a % b + b) % b; }
static long max(long a, long b) { return a > b ? a : b; }
static long magnitude(long a) { return max(a, -a); }
"""


def in_c(program):
    body = " ".join(map(_node, program.body))
    head = f"void {program.name}(long n, long m, long *A, long *D, long *H)"
    return f"{head} {{ long j, k, q; unsigned u; {body} }}\n"


def _node(node):
    def block(nodes):
        return "{ " + " ".join(map(_node, nodes)) + " }"

    match node:
        case Statement((target,), (value,)):
            return f"{_text(target)} = {_text(value)};"
        case Label(name):
            return f"_{name}: ;"
        case Goto(label):
            return f"goto _{label};"
        case While(test, body):
            return f"while ({_text(test)}) {block(body)}"
        case If(test, then, otherwise):
            return f"if ({_text(test)}) {block(then)} else {block(otherwise)}"
    i, step = node.index, f"{node.step} * {_text(node.scale or Literal(1))}"
    test = f"{i} {'<' if node.step > 0 else '>'} {_text(node.stop)}"
    return f"for (long {i} = {_text(node.start)}; {test}; {i} += {step}) {block(node.body)}"


def _text(expr):
    match expr:
        case Literal(value):
            return f"({value}L)"
        case Index(name) | Parameter(name) | Ref(name, ()):
            return name
        case Ref(name, (subscript,)):
            return f"{name}[{_text(subscript)}]"
        case Cast(_, operand):
            return f"(unsigned){_text(operand)}"
        case Op("mod" | "max" | "abs" as name, operands):
            return f"{name.replace('abs', 'magnitude')}({', '.join(map(_text, operands))})"
        case Op("not" | "neg" as name, (operand,)):
            return f"({'!' if name == 'not' else '-'}{_text(operand)})"
    sign = {"and": "&&", "or": "||"}.get(expr.name, expr.name)
    return f"({f' {sign} '.join(map(_text, expr.operands))})"


def with_loops_reversed(program, names):
    """The program with these loops run backwards."""

    def reverse(node):
        if not isinstance(node, Loop) or node.name not in names:
            return node
        if node.condition:  # it is parallel only if it never comes to a second iteration
            once = op("+", node.start, node.step)
            bound = op("min" if node.step > 0 else "max", node.bound or once, once)
            return replace(node, stop=stop_of(node.condition, bound))
        step = op("*", node.step, node.scale or 1)
        trips = op("ceildiv", op("-", node.stop, node.start), step)
        last = op("+", node.start, op("*", step, op("-", trips, 1)))
        stop = op("-", node.start, 1 if node.step > 0 else -1)
        return replace(node, start=last, stop=stop, step=-node.step)

    return replace(program, body=rewrite_nodes(program.body, reverse))
