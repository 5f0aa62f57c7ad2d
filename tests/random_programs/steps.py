"""Chains of random legal steps. Other modules named `steps_*` add to them."""

import polyana as pa
from tests.support.schedules import random_step

STEPS = {random_step: 16}


def step(weight):
    """Registers a function of a schedule and a `random.Random` that gives a longer schedule.

    It may raise `InvalidArgumentError` or `UnknownNameError` where the step does not fit.
    """

    def register(function):
        STEPS[function] = weight
        return function

    return register


@step(2)
def tile_one_loop(schedule, rng):
    return schedule.tile({rng.choice(schedule.loops): rng.randint(2, 5)})


@step(2)
def parallelize_by_any_means(schedule, rng):
    return schedule.parallelize(rng.choice(schedule.loops), reductions=True, private=True)


@step(0.1)
def automatic(schedule, rng):
    return schedule.kernel.auto_schedule(tile=rng.choice([False, 3]), parallel=rng.random() < 0.5)


@step(0.5)
def fast(schedule, rng):
    return schedule.kernel.auto_schedule(True, rng.random() < 0.3, rng.random() < 0.7)


def legal_chain(kernel, rng):
    """Up to three steps. One that is not legal is left out."""
    schedule, length = kernel.schedule(), rng.choice([1, 1, 1, 2, 2, 3])
    for _ in range(2 * length + 1):
        if len(schedule.steps) >= length or not schedule.loops:
            break
        try:
            longer = rng.choices(list(STEPS), STEPS.values())[0](schedule, rng)
        except (pa.InvalidArgumentError, pa.UnknownNameError):
            continue
        schedule = longer if longer.check() else schedule
    return schedule
