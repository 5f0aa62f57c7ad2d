"""Seeded random programs of slices, broadcasting and reductions, judged by NumPy.

A program is made for arrays of some sizes, but its text does not say them. So it is also tried
at other sizes, where polyana must agree with NumPy or refuse the call.
"""

import os
import random
import re

import numpy as np
import pytest

import polyana as pa
from tests.support.external import needs_compiler
from tests.support.numpy_judge import assert_runs_as
from tests.support.running import defined

SEEDS = range(int(os.environ.get("POLYANA_SEEDS", "40")))


class Writer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.shapes = {x: (rng.randint(4, 9),) for x in "xy"}
        self.shapes |= {x: (rng.randint(3, 6), rng.randint(3, 6)) for x in "AB"}
        self.names, self.k = dict(self.shapes), rng.randint(-3, 3)
        lines = [line for n in range(rng.randint(1, 3)) for line in self.statement(n)]
        if rng.random() < 0.3:
            lines = ["for t in range(2):", *(f"    {line}" for line in lines)]
        body = "".join(f"    {line}\n" for line in lines)
        self.text = f"import numpy as np\ndef f(x, y, A, B, k):\n{body}"

    def bound(self, position, size, start, step):
        """One of the ways to write a bound of a slice, which may lie past either end."""
        ways = [position, position - size] if 0 <= position < size else []
        if position >= size - (step < 0) and start == (step < 0):
            ways += [None, None, size + self.rng.randint(0, 20)]
        if position <= -(step < 0) and start == (step > 0):
            ways += [None, None, -size - self.rng.randint(1, 20)]
        way = self.rng.choice(ways)
        return "" if way is None else f"k + {way - self.k}" if self.rng.random() < 0.07 else way

    def slice(self, size, count):
        steps = [x for x in (1, 1, 1, -1, -1, 2, -2, 3, -3) if (count - 1) * abs(x) < size]
        step = self.rng.choice(steps)
        low = self.rng.randint(0, size - 1 - (count - 1) * abs(step))
        high = low + (count - 1) * abs(step)
        slack = self.rng.randint(1, abs(step))
        ends = (low, min(high + slack, size)) if step > 0 else (high, max(low - slack, -1))
        text = f"{self.bound(ends[0], size, True, step)}:{self.bound(ends[1], size, False, step)}"
        return text if step == 1 else f"{text}:{step}"

    def view(self, shape):
        """A part of some array that has this shape."""
        options = []
        for name, whole in self.names.items():
            options += [(name, whole), (f"{name}.T", whole[::-1])][: len(whole)]
        self.rng.shuffle(options)
        for name, whole in options:
            skipped = self.rng.randrange(len(whole)) if len(whole) > len(shape) else None
            kept = [size for axis, size in enumerate(whole) if axis != skipped]
            if len(kept) == len(shape) and all(a >= b for a, b in zip(kept, shape)):
                parts = list(map(self.slice, kept, shape))
                if skipped is not None:
                    parts.insert(skipped, str(self.rng.randrange(-whole[skipped], whole[skipped])))
                return f"{name}[{', '.join(parts)}]"
        raise AssertionError("every array is long enough for the shapes that are chosen")

    def value(self, shape, depth=2):
        rng, kind = self.rng, self.rng.random()
        if not depth or kind < 0.3:
            return self.view(shape)
        if kind < 0.65:
            form = rng.choice(["({} + {})", "({} - {})", "np.maximum({}, {})", "({} * 2 + {})"])
            return form.format(self.value(shape, depth - 1), self.value(shape, depth - 1))
        if kind < 0.8 and len(shape) == 2:
            row, column = self.value(shape[1:], depth - 1), self.value(shape[:1], depth - 1)
            return f"({row} + {column}[:, None])"
        inner, name = rng.randint(2, 3), rng.choice(["sum", "max", "min"])
        if kind < 0.9:
            whole = self.value((inner,), depth - 1)
            return f"({self.view(shape)} - {whole}.{name}())"
        if len(shape) == 2:
            return f"({self.view((shape[0], inner))} @ {self.view((inner, shape[1]))} % 7)"
        return f"{self.value((inner, *shape), depth - 1)}.{name}(axis=0)"

    def statement(self, number):
        shape = tuple(self.rng.randint(2, 3) for _ in range(self.rng.randint(1, 2)))
        if self.rng.random() < 0.25:
            yield f"v{number} = {self.value(shape, self.rng.randint(0, 1))}"
            self.names[f"v{number}"] = shape
        yield f"{self.view(shape)} {self.rng.choice(['=', '=', '+=', '-='])} {self.value(shape)}"

    def arguments(self, change=0):
        rng = np.random.default_rng(0)
        sizes = [[max(0, x + change) for x in shape] for shape in self.shapes.values()]
        return *(rng.integers(-50, 50, shape) for shape in sizes), self.k

    def original(self):
        """NumPy copies one vector view onto another that overlaps it without a buffer, and in the
        wrong order if their steps differ. The judge is therefore given a copy."""
        return defined(re.sub(r"\] = (.*)", r"] = np.array(\1)", self.text))

    def kernel(self):
        return pa.loads(self.text, "python", like=dict(zip("xyABk", self.arguments())))


@pytest.mark.parametrize("seed", SEEDS)
def test_it_agrees_with_numpy(seed):
    writer = Writer(seed)
    kernel, original = writer.kernel(), writer.original()
    functions = kernel.run, defined(kernel.to_python())
    assert_runs_as(functions, original, writer.arguments(), writer.text)
    for change in (-4, -1, 1, 30):
        try:
            original(*writer.arguments(change))
        except (ValueError, IndexError):
            continue
        try:
            assert_runs_as([kernel.run], original, writer.arguments(change), writer.text)
        except pa.InvalidArgumentError as error:
            assert "assumes" in str(error)


@needs_compiler
@pytest.mark.parametrize("seed", SEEDS[::20])
def test_it_agrees_when_scheduled_and_compiled(seed):
    writer = Writer(seed)
    scheduled = writer.kernel().auto_schedule().apply().compile(flags=["-O0"])
    assert_runs_as([scheduled], writer.original(), writer.arguments(), writer.text)
