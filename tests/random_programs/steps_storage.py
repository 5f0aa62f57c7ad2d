"""The steps that move storage, for the random chains."""

from tests.random_programs.steps import step
from tests.support.temporaries import storage_step

step(8)(storage_step)
