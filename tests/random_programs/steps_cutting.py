"""Steps that need others before them, which single random draws would seldom give."""

from tests.random_programs.steps import step
from tests.support.schedules import random_step


def tiled(schedule, rng):
    loops = rng.sample(schedule.loops, min(2, len(schedule.loops)))
    return schedule.tile({loop: rng.choice([2, 3, 4, "Ta", "Tb"]) for loop in loops})


@step(2)
def tile_and_go_on(schedule, rng):
    return random_step(tiled(schedule, rng), rng, named=True)


@step(1)
def jam_in_full_tiles(schedule, rng):
    full = tiled(schedule, rng).separate_full_tiles()
    return full.unroll_and_jam(rng.choice(schedule.loops), rng.randint(2, 3))


@step(1)
def vectorize_with_a_width(schedule, rng):
    return schedule.vectorize(rng.choice(schedule.loops), width=rng.randint(2, 4))
