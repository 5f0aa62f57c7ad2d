"""A quick share of the long run."""

import polyana as pa
from tests.random_programs import judge
from tests.support.external import needs_compiler


@needs_compiler
def test_generated_code_does_what_the_original_does():
    faults, tally = judge.judge(range(60))
    assert not faults, "\n".join(faults)
    assert tally["compared"] >= 45 and tally["steps"] >= 40


@needs_compiler
def test_the_judge_sees_wrong_code(monkeypatch):
    written = pa.Kernel.to_python
    monkeypatch.setattr(pa.Kernel, "to_python", lambda k: written(k).replace("101", "103"))
    faults, _ = judge.judge(range(1, 17, 2))
    assert faults and all("to_python" in fault for fault in faults)
