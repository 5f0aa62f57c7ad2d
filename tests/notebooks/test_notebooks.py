import re

import nbformat
import pytest

from notebooks.refresh import HERE, executed
from tests.support.external import ROOT

NOTEBOOKS = sorted(HERE.glob("*.ipynb"))
# The answer to each notebook's question, which its prose relies on.
ANSWERS = {
    "01-tour": ["array([1., 2., 3., 4.])", "(True, False)", "possible flow"],
    "02-constraints": ["(True, True)", "((1, 2), False)", "comparisons agree"],
    "03-trip-counts": ["divisor  4, constant None, no cleanup", "match exactly"],
    "04-gauss-seidel": ["illegal: with", "skew('i', by='t', factor=1)", "match exactly"],
    "05-counting": ["2*n**3", "T*(T + 4)", "n**3/3"],
    "06-mlir-and-search": ["[[0, 1], [1, 0]])  legal    0", "affine.for"],
    "07-sparse": ["A csr, B csr: ikj", "convert B[i, j] from csc to csr"],
    "08-your-own-transformation": [
        "100 written cells match exactly",
        "differ (",
        "[{'S0': {'t': 1}}, {'S0': {'t': 1, 'i': 1}}, {'S0': {'t': 1, 'j': 1}}]",
    ],
    "10-packed-product": ["% of NumPy", "match exactly", "C_packed[6][8]"],
    "09-why-tiling-helps": ["151,200 misses", "T/12", "at most 2 and 50 Gflop/s"],
}


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_answers_its_question(path):
    stored, fresh = outputs(nbformat.read(path, as_version=4)), outputs(executed(path))
    # IPython reports a view that fails as an output, and does not fail the cell.
    assert [x for x in fresh if x.output_type == "error"] == []
    assert [sorted(x.get("data", ())) for x in fresh] == [sorted(x.get("data", ())) for x in stored]
    for found in (stored, fresh):
        text = "\n".join(x.get("text") or x.data["text/plain"] for x in found)
        assert [answer for answer in ANSWERS[path.stem] if answer not in text] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_stored_outputs_are_small_and_portable(path):
    text = path.read_text(encoding="utf-8")
    assert len(text) < 150_000
    assert not re.search(
        rf"{re.escape(str(ROOT))}/|site-packages| at 0x|jupyter\.widget|iopub", text
    )
