"""Small kernels, random steps, and what runs say about a schedule."""

import polyana as pa
from polyana.transform.plan import times_of
from tests.support.external import EXAMPLES
from tests.support.nests import dependent_pairs


def random_step(schedule, rng, named=False):
    """The schedule after one more step. Steps that do not fit its loops are drawn again.

    With `named`, tile sizes may be the names `Ta` and `Tb`.
    """
    statements = list(map(schedule._plan.name, schedule._plan.rows))

    def loop():
        return rng.choice(schedule.loops)

    def part():
        return rng.choice([*statements, *schedule.loops])

    def size():
        return rng.choice([2, 3, 4, *["Ta", "Tb"] * named])

    def condition():
        index, other = loop(), rng.choice([*schedule.kernel.parameters, *schedule.loops, "3"])
        return rng.choice(
            [f"2 * {index} < {other}", f"{index} >= {other} - 1", f"{index} % 2 == 0"]
        )

    def matrix():
        return [[rng.randint(-1, 2) for _ in range(2)] for _ in range(2)]

    steps = [
        lambda: schedule.interchange(loop(), loop()),
        lambda: schedule.permute(loop(), loop(), loop()),
        lambda: schedule.reverse(loop()),
        lambda: schedule.skew(loop(), by=loop(), factor=rng.choice([-1, 1, 2])),
        lambda: schedule.shift(loop(), rng.randint(-2, 2), rng.choice([None, *statements])),
        lambda: schedule.transform([loop(), loop()], matrix()),
        lambda: schedule.strip_mine(loop(), rng.randint(1, 3)),
        lambda: schedule.tile({loop(): rng.randint(2, 3), loop(): 2}),
        lambda: schedule.fuse(loop(), loop()),
        lambda: schedule.distribute(loop()),
        lambda: schedule.reorder(part(), part()),
        lambda: schedule.sink(part(), into=loop(), at=rng.randint(-1, 2)),
        lambda: schedule.unroll(loop(), rng.randint(2, 3)),
        lambda: schedule.unroll_and_jam(loop(), 2),
        lambda: schedule.parallelize(loop()),
        lambda: schedule.wavefront(loop(), loop()),
        lambda: schedule.split(part(), condition()),
        lambda: schedule.peel(loop(), rng.randint(0, 2), rng.randint(0, 1)),
        lambda: schedule.diamond(loop(), loop(), size()),
        lambda: schedule.tile({loop(): size(), loop(): size()}),
        lambda: schedule.tile({loop(): size(), loop(): size()}).separate_full_tiles(),
        lambda: schedule.vectorize(loop()),
    ]
    while True:
        draw = rng.choice(steps)
        for _ in range(6):
            try:
                return draw()
            except (pa.InvalidArgumentError, pa.UnsupportedError):
                pass


def random_schedule(kernel, rng, most=3, named=False):
    schedule = kernel.schedule()
    for _ in range(rng.randint(1, most)):
        schedule = random_step(schedule, rng, named)
    return schedule


def traced_faults(nest, schedule, sizes):
    """The pairs (statement, indices) of the trace that the schedule reorders or runs at once."""
    plan, values = schedule._plan, [sizes.get(name, 0) for name in schedule.kernel.parameters]
    forms = {row: [form.to_expr() for form in x] for row, x in zip(plan.rows, times_of(plan))}
    domains = {row: plan.domain(row) for row in plan.rows}
    touches, _ = nest.trace(**sizes)
    instances = {(touch.statement, touch.indices) for touch in touches}
    rows = {}
    for number, indices in instances:
        own = [row for row in plan.rows if row.statement == number]
        (rows[number, indices],) = [
            x for x in own if not own[1:] or domains[x].contains(indices, values)
        ]
    values += [sizes.get(name, 2) for name in plan.sizes]
    times = {x: [form.evaluate(x[1], values) for form in forms[rows[x]]] for x in instances}
    faults = set()
    for pair in dependent_pairs(touches):
        a, b = ((touch.statement, touch.indices) for touch in pair)
        split = next((i for i, (x, y) in enumerate(zip(times[a], times[b])) if x != y), 0)
        at_once = split % 2 and plan.axes[rows[a].loops[split // 2]].mark
        if times[a] >= times[b] or at_once:
            faults.add((a, b))
    return faults, times


def c_kernel(loops, arguments="int n, double A[n][n], double B[n][n], double x[n], double y[n]"):
    return pa.loads(f"void f({arguments}) {{\n{loops}\n}}")


def example(name):
    return pa.load(EXAMPLES / name)


def agrees(schedule, size=7, **sizes):
    """The applied schedule, once it has computed what its kernel does."""
    kernel, result = schedule.kernel, schedule.apply()
    values = {name: sizes.get(name, size) for name in kernel.parameters}
    report = pa.verify(kernel, result, values, compiled=False)
    assert report, report
    return result
