"""An indexed operation reads before it writes, and has a temporary only if it needs one."""

from itertools import product

import numpy as np

import polyana as pa
from polyana.ir.expressions import Index, Literal, Ref, op
from polyana.ir.nodes import Array, Program
from polyana.passes.facts import Facts
from polyana.passes.finishing import finish
from polyana.passes.indexed import Axis, Indexed, Reduction, lower

ROW, COLUMN = Index("i"), Index("k")


def kernel(operation, *arrays):
    made = []

    def declare(_, dtype, shape):
        made.append(Array(f"T{len(made)}", shape, dtype or "float64", "local"))
        return made[-1].name

    body = lower(operation, Facts(), declare)
    arguments = tuple(x.name for x in arrays if x.storage == "argument")
    return pa.Kernel(finish(Program("f", (), (*arrays, *made), body, arguments))), len(made)


def test_a_temporary_is_made_exactly_where_plain_loops_would_differ():
    array, steps = Array("A", (Literal(16),), "float64"), np.arange(4)
    for a, b, c, d in product((1, 2, -1), (7, 8), (1, 2, -2, 0), (6, 7, 9)):
        written, read = (Ref("A", (op("+", op("*", x, ROW), y),)) for x, y in ((a, b), (c, d)))
        operation = Indexed((Axis("i", Literal(0), Literal(4)),), (written,), (op("+", read, 100),))
        found, temporaries = kernel(operation, array)
        ours, numpy, plain = (np.arange(16.0) for _ in range(3))
        found.run(ours)
        numpy[a * steps + b] = numpy[c * steps + d] + 100
        for i in steps:
            plain[a * i + b] = plain[c * i + d] + 100
        assert (ours == numpy).all()
        assert temporaries == (plain != numpy).any()


def test_a_product_accumulates_in_its_target_unless_it_reads_it():
    three, total = Literal(3), Ref("s")
    arrays = [Array("M", (three, three), "float64"), *(Array(x, (three,), "float64") for x in "xy")]
    for source, scalars, temporaries in (("x", 0, 0), ("y", 0, 1)):
        update = op("+", total, op("*", Ref("M", (ROW, COLUMN)), Ref(source, (COLUMN,))))
        product_ = Reduction(
            (Axis("k", Literal(0), three),), (total,), (update,), (Literal(0),), None, True
        )
        operation = Indexed(
            (Axis("i", Literal(0), three),), (Ref("y", (ROW,)),), (total,), (product_,)
        )
        found, made = kernel(operation, *arrays, Array("s", (), "float64", "local"))
        data = {"M": np.arange(9.0).reshape(3, 3), "x": np.arange(3.0), "y": np.arange(1.0, 4)}
        expected = data["M"] @ data[source]
        found.run(**data)
        assert (data["y"] == expected).all()
        assert (sum(x.name == "s" for x in found._program.arrays), made) == (scalars, temporaries)
