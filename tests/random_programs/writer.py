"""Seeded random kernels as text, in C and in Python.

A kernel is `kernel_<seed>(n, m, A, B, C, X)`. A has two dimensions. A, B and C hold integers of
random types, and X holds floats. `s` is an integer local, and `x` a float.
"""

import itertools
import random

EXTENT, OFFSET = 96, 48
C_TYPES = {
    **{"int8": "signed char", "uint8": "unsigned char", "int16": "short", "int32": "int"},
    **{"uint16": "unsigned short", "uint32": "unsigned", "int64": "long"},
    **{"float32": "float", "float64": "double"},
}
CONSTRUCTS = {"c": {}, "python": {}}


def construct(weight, languages=("c", "python")):
    """Registers a function that takes a `Writer` and gives lines, or None if it does not fit."""

    def register(function):
        for language in languages:
            CONSTRUCTS[language][function] = weight
        return function

    return register


class Writer:
    """`head` holds the lines before the kernel, and `indices` those of the loops around."""

    def __init__(self, seed, language):
        self.seed, self.language, self.rng = seed, language, random.Random(seed)
        self.is_c, self.head, self.indices = language == "c", [], []
        self.dtypes = {name: self.pick(*list(C_TYPES)[:7], "int64", "int32") for name in "ABC"}
        self.dtypes["X"] = self.pick("float32", "float64")
        self.name, self.deepest = f"kernel_{seed}", self.pick(*[1] * 8, *[2] * 11, 3)
        self._numbers, self._blocks, self._budget = (
            itertools.count(),
            0,
            self.pick(1, 1, 2, 2, 2, 3),
        )
        self._letters = (f"{letter}{n or ''}" for n in itertools.count() for letter in "ijklpq")

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def fresh(self, stem):
        """A name that no other kernel has, since many are compiled as one file."""
        return f"{stem}_{self.seed}_{next(self._numbers)}"

    def new_index(self):
        return next(self._letters)

    def either(self, in_c, in_python):
        return in_c if self.is_c else in_python

    def line(self, text):
        return [text + ";" * self.is_c]

    def suite(self, keyword, header, lines):
        inner = ["    " + line for line in lines]
        if self.is_c:
            return [f"{keyword} {header and f'({header}) '}{{", *inner, "}"]
        return [f"{keyword} {header}".strip() + ":", *inner]

    def block(self, index=None):
        """The lines of a body, inside a new loop if its index is given."""
        self.indices += [index] * bool(index)
        self._blocks += 1
        lines = self.statement()
        while self._budget > 0 and self.chance(0.3):
            lines += self.statement()
        self._blocks -= 1
        del self.indices[len(self.indices) - bool(index) :]
        return lines

    def statement(self):
        table = CONSTRUCTS[self.language]
        while not (lines := self.rng.choices(list(table), table.values())[0](self)):
            pass
        self._budget -= 1
        return lines

    @property
    def may_nest(self):
        return self._blocks <= self.deepest and self._budget > 0

    def divided(self, text):
        sign = self.pick(self.either("/", "//"), self.either("/", "//"), "%")
        return f"({text}) {sign} {self.pick(2, 3, 4, 5)}"

    def affine(self):
        """Between -40 and 40, if each index is between -12 and 12."""
        text = self.pick(*self.indices or ["m"])
        if self.chance(0.2):
            text = self.pick(
                f"2 * {text}", f"n - {text}", f"{text} + {self.pick(*self.indices, 1)}"
            )
        if self.chance(0.5):
            text += self.pick(" - 2", " - 1", " + 1", " + 2")
        return self.divided(text) if self.chance(0.1) else text

    def subscript(self):
        if not self.is_c and self.chance(0.04):  # it may count from the end
            return self.affine()
        return f"{self.affine()} + {OFFSET}" if self.chance(0.9) else str(OFFSET)

    def cell(self, array=None):
        """A cell of `array`, or of a random array of integers."""
        array = array or self.pick(*"AABBC")
        subscripts = [self.subscript() for _ in range(1 + (array == "A"))]
        return f"{array}[{self.either('][', ', ').join(subscripts)}]"

    def integer(self):
        """An integer of data, below 2**20 in size."""
        a, b = self.cell(), self.pick(self.cell(), self.cell(), "s", self.affine())
        if not self.is_c:
            a = f"{self.pick('np.int64', 'np.int64', 'np.int32', 'np.int16')}({a})"
        either = self.either(f"({a} > ({b}) ? {a} : 7)", f"np.maximum({a}, {b})")
        narrowed = self.either(f"(signed char)({a} + ({b}))", f"np.int8({a} + ({b}))")
        usual = [f"{a} * 3 + ({b})"] * 5
        return self.pick(*usual, f"({a} >> 1) - ({b})", f"({a} ^ ({b}))", either, narrowed)

    def real(self):
        a, b = self.cell("X"), self.pick(self.cell("X"), self.cell(), "x")
        extreme = self.either(
            f"{a} < {b} ? {a} : {b}", f"np.{self.pick('min', 'max')}imum({a}, {b})"
        )
        return self.pick(f"{a} * 0.5 + {b}", f"{b} - {a} * 0.1", extreme)

    def condition(self):
        a, b = self.affine(), self.pick(0, 1, "m", *self.indices)
        test = f"{a} {self.pick('<', '<=', '==', '!=', '>')} {b}"
        if self.chance(0.25):
            return self.pick(f"{self.cell()} > 3", f"{self.cell('X')} < 0.5")
        if self.is_c and self.chance(0.1):
            return f"({self.pick('unsigned', 'unsigned char')})({a}) < 4"
        if self.chance(0.2):
            joint = self.pick(self.either("&&", "and"), self.either("||", "or"))
            return f"({test}) {joint} ({self.condition()})"
        return test

    def kernel(self, body):
        """The whole text, around these lines."""
        if self.is_c:
            types = {name: C_TYPES[dtype] for name, dtype in self.dtypes.items()}
            arrays = [f"{types[x]} {x}{f'[{EXTENT}]' * (1 + (x == 'A'))}" for x in types]
            head = [
                *dict.fromkeys(self.head),
                f"void {self.name}(int n, int m, {', '.join(arrays)}) {{",
            ]
            start = ["long s = 1;", f"{types['X']} x = 2;"]
        else:
            head = [
                "import numpy as np",
                *self.head,
                f"def {self.name}(n: int, m: int, A, B, C, X):",
            ]
            start = ["s = np.int64(1)", f"x = np.{self.dtypes['X']}(2)"]
        words = "".join(x if x.isalnum() or x == "_" else " " for x in " ".join(body)).split()
        ends = {"s": self.line("C[0] = s % 101"), "x": self.line("X[0] = x")}
        start = [line for name, line in zip(ends, start) if name in words]
        end = [ends[name][0] for name in ends if name in words and self.chance(0.7)]
        lines = ["    " + line for line in (*start, *body, *end)]
        return "\n".join([*head, *lines, "}" * self.is_c]) + "\n"
