"""All 30 unmodified kernels of PolyBench/C 4.2.1 against their traced results."""

from collections import defaultdict

import pytest

from polyana.analysis.memory import memory_dependences
from tests.support.external import needs_polybench
from tests.support.polybench import ENTRIES, load_polybench

pytestmark = needs_polybench


def test_all_thirty_are_listed():
    assert len(ENTRIES) == 30


@pytest.mark.parametrize("name", ENTRIES)
def test_loops_and_dependences(name):
    kernel, expected = load_polybench(name), ENTRIES[name]
    assert [[loop.line, loop.parallel] for loop in kernel.loops] == expected["loops"]
    assert memory_dependences(kernel._model) == memory_dependences(kernel._model, fast=False)
    merged = defaultdict(list)
    for d in kernel.bind(**expected["sizes"]).dependences():
        assert d.exact
        merged[d.source.line, d.sink.line, d.kind, d.depth].append(d.distance)
    assert {
        key: [[min(a for a, _ in x), max(b for _, b in x)] for x in zip(*distances)]
        for key, distances in merged.items()
    } == {tuple(entry[:4]): entry[4] for entry in expected["dependences"]}
