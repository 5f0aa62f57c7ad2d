import re

import ipywidgets
import pytest

import polyana as pa
from polyana.display.explorer.forms import StepForm
from polyana.display.explorer.snippet import snippet
from polyana.transform.steps.catalog import STEP_NAMES
from tests.support.external import needs_compiler
from tests.support.views import Page, example

HEAT, JACOBI, PRODUCT = map(example, ["heat_1d.c", "jacobi_2d.c", "matmul.c"])
SHIFTED = pa.loads(
    "def f(N, s, A):\n for i in range(N):\n  for j in range(N):\n   A[i + s, j] = A[i, j + 1]",
    "python",
)


def fill(form, step, fields):
    form.menu.value = step
    for name, value in fields.items():
        form.fields[name].value = value


def add(explorer, step, **fields):
    fill(explorer.form, step, fields)
    explorer.controls["Add step"].click()


def markup(widget):
    children = getattr(widget, "children", ())
    return widget.value if isinstance(widget, ipywidgets.HTML) else "".join(map(markup, children))


def text_of(widget):
    return Page(markup(widget)).text


def to_copy(widget):
    return [Page(x).text for x in re.findall(r"<pre.*?</pre>", markup(widget), re.DOTALL)]


def test_controls_update_the_verdict_the_picture_and_the_code():
    explorer = pa.explore(HEAT, steps=3)
    _, verdict, _, picture, code = explorer.children
    assert explorer.controls["steps"].value == 3 and explorer.schedule == HEAT.schedule()
    first = picture.value
    explorer.controls["order"].value = ("x", "t")
    assert "illegal" in Page(verdict.value).text and picture.value != first
    explorer.controls["skew x by t"].value = 1
    explorer.controls["tile t"].value = 4
    assert explorer.schedule == HEAT.schedule().skew("x", by="t").permute("x", "t").tile({"t": 4})
    assert "illegal" not in Page(verdict.value).text
    assert explorer.schedule.apply().to_c().strip() in Page(code.value).text


def test_a_picture_that_is_too_large_leaves_the_verdict():
    explorer = pa.explore(HEAT, steps=1000, n=1000)
    _, verdict, notice, picture, _ = explorer.children
    assert "legal" in verdict.value and "too many points" in notice.value and not picture.value
    assert pa.explore(HEAT, steps=1000, n=100, t=0).children[3].value  # the slice that it advises


@pytest.mark.parametrize(
    "arguments, parameters",
    [((3,), {}), ((HEAT, ["z"]), {}), ((HEAT,), {"N": 3}), ((HEAT,), {"n": "3"})],
)
def test_bad_arguments(arguments, parameters):
    with pytest.raises(pa.InvalidArgumentError):
        pa.explore(*arguments, **parameters)


def test_undo_redo_reset_repair_and_auto():
    explorer = pa.explore(JACOBI)
    _, verdict, notice, _, code = explorer.children

    def after(label):
        explorer.controls[label].click()
        return explorer.schedule

    add(explorer, "tile", sizes="t: 32, i.0: 32, i.1: 32")
    tiled = JACOBI.schedule().tile({"t": 32, "i.0": 32, "i.1": 32})
    assert explorer.schedule == tiled and "do not use" in text_of(code) and not notice.value
    assert after("Repair") == tiled.repair() and text_of(verdict).startswith("legal")
    assert eval(to_copy(explorer)[0]) == tiled.repair()
    assert (after("Undo"), after("Redo")) == (tiled, tiled.repair())
    assert explorer.controls["Redo"].disabled
    assert after("Reset") == JACOBI.schedule()
    assert after("Auto") == JACOBI.auto_schedule(tile=True)


def test_a_refused_step_changes_nothing():
    explorer = pa.explore(HEAT)
    explorer.controls["tile x"].value = 32
    for fields in [{"sizes": ""}, {"sizes": "z: 4"}, {"sizes": "t: ("}, {"sizes": "exit()"}]:
        add(explorer, "tile", **fields)
        assert text_of(explorer.children[2])
    explorer.controls["tile x"].value = 0
    assert "positive" in text_of(explorer.children[2]) and explorer.controls["tile x"].value == 32
    assert explorer.schedule == HEAT.schedule().tile({"x": 32})


def test_the_nests_controls_follow_the_steps():
    explorer = pa.explore(HEAT)
    explorer.controls["skew x by t"].value = 5
    add(explorer, "interchange")
    assert explorer.schedule == HEAT.schedule().skew("x", "t", 5).interchange("t", "x")
    assert [explorer.controls[x].value for x in ("skew x by t", "order")] == [0, ("x", "t")]
    explorer.controls["Undo"].click()
    assert [explorer.controls[x].value for x in ("skew x by t", "order")] == [5, ("t", "x")]


def test_an_assumption_is_shown_and_copied():
    explorer = pa.explore(SHIFTED.assume("s >= N"))
    explorer.controls["order"].value = ("j", "i")
    assert text_of(explorer.children[1]).startswith("legal assuming s >= N")
    assert "assuming s >= N" in text_of(explorer.children[4])
    line = to_copy(explorer)[0]
    assert line.startswith("SHIFTED.assume(") and eval(line) == explorer.schedule


def test_a_kernel_that_no_variable_holds_gets_one():
    variables = {"heat_1d": JACOBI, "explored_heat_1d": 1, "_": HEAT}
    schedule = HEAT.schedule().reverse("x")
    assert eval(snippet(schedule, variables), {}, variables) == schedule
    assert variables["heat_1d"] is JACOBI and variables["explored_heat_1d"] == 1


def test_long_code_is_not_cut():
    wide = "B" * 450
    text = f"def f(N, A, {wide}):\n for i in range(N):\n  A[i] = {wide}[i]"
    schedule = pa.loads(text, "python").schedule().unroll("i", 125)
    (listed,) = re.findall(r"<pre.*?</pre>", schedule._repr_html_(), re.DOTALL)
    exec(Page(listed).text, scope := {})
    scope["f"](131, result := [0] * 131, range(131))
    assert result == list(range(131))


@needs_compiler
def test_misses_and_times_come_on_request_and_leave_with_their_schedule():
    explorer = pa.explore(PRODUCT)
    add(explorer, "interchange", first="j", second="k")
    sizes = dict.fromkeys(PRODUCT.parameters, 40)
    explorer.controls["measure at"].value = ", ".join(f"{x}=40" for x in sizes)
    explorer.controls["Predict misses"].click()
    assert ["with these steps", repr(explorer.schedule.cache_misses(**sizes))] in Page(
        markup(explorer)
    ).rows
    explorer.controls["Measure time"].click()
    assert text_of(explorer).count("least of") == 2
    explorer.controls["Undo"].click()
    assert "as written" not in text_of(explorer)


def test_every_step_has_a_form():
    form = StepForm(PRODUCT.schedule(), ipywidgets.Button())
    assert set(form.menu.options) == set(STEP_NAMES)
    for name in STEP_NAMES:
        form.menu.value = name
        assert form.fields and text_of(form)


FORMS = [
    ("permute", {"loops": "k, j"}, "permute(['k', 'j'])"),
    ("shift", {"loop": "j", "amount": "n - 1"}, "shift('j', 'n - 1')"),
    ("shift", {"loop": "j", "amount": "-2", "statement": "S0"}, "shift('j', -2, statement='S0')"),
    ("transform", {"loops": "i, j", "matrix": "[[1, 0], [1, 1]]"}, None),
    ("strip_mine", {"loop": "k", "size": "Tk"}, "strip_mine('k', 'Tk')"),
    ("tile", {"sizes": '{"i": [64, 8], "j": "Tj"}'}, "tile({'i': (64, 8), 'j': 'Tj'})"),
    ("distribute", {"loop": "j", "groups": "[S0], [k]"}, None),
    ("reorder", {"parts": "k, S0"}, "reorder(['k', 'S0'])"),
    ("sink", {"part": "S0", "into": "k"}, "sink('S0', into='k')"),
    ("parallelize", {"loop": "k", "reductions": "True"}, "parallelize('k', reductions=True)"),
    ("wavefront", {"loops": "i, j", "parallel": False}, "wavefront(['i', 'j'], parallel=False)"),
    ("reschedule", {"maps": "S0: '(i, j) -> (j, i, -1)', S1: '(i, j, k) -> (j, i, k)'"}, None),
    ("split", {"part": "i", "condition": "2 * i < n"}, "split('i', '2 * i < n')"),
    ("peel", {"loop": "k"}, "peel('k', first=1)"),
    ("diamond", {"inner": "8"}, None),
    ("vectorize", {"loop": "j", "width": "4"}, "vectorize('j', width=4)"),
    ("pack", {"array": "B", "at": "i", "order": "1, 0", "panels": "1: 8"}, None),
    ("expand", {"array": "C", "along": "i"}, "expand('C', along=['i'])"),
    ("privatize", {"array": "C"}, "privatize('C')"),
]


@pytest.mark.parametrize("step, fields, expected", FORMS, ids=[x[0] for x in FORMS])
def test_a_form_gives_a_step_that_can_be_pasted(step, fields, expected):
    kernel = example("gauss_seidel.c") if step == "diamond" else PRODUCT
    form = StepForm(kernel.schedule(), ipywidgets.Button())
    fill(form, step, fields)
    schedule = form.taken(kernel.schedule())
    assert schedule.steps[0].name == step and expected in (None, repr(schedule.steps[0]))
    assert eval(snippet(schedule, {"k": kernel}), {"k": kernel}) == schedule


def test_a_kernel_with_large_constant_loops_has_a_picture():
    assert pa.explore(example("sobel_tiled.mlir")).children[3].value
