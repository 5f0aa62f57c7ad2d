import re

import nbformat
import pytest

import polyana as pa
from polyana.display import page as report
from tests.support.external import EXAMPLES, needs_chromium
from tests.support.jupyter import browser_page, jupyter_lab, run_all_cells

MISTAKE = "import polyana as pa\n\n@pa.kernel\ndef f(A):\n    yield A[0]"
TIMED = "%%time\n@pa.kernel\ndef g(N, A):\n    for i in range(N):\n        A[i] = 0"
EXPLORE = """
@pa.kernel
def f(N, s, A):
    for i in range(N):
        for j in range(N):
            A[i + s, j] = A[i, j + 1]

explorer = pa.explore(f.assume("s >= 1"))
explorer
"""
# Labels and buttons whose text does not fit.
CUT = """root => [...root.querySelectorAll('label, button')]
    .filter(x => x.scrollWidth > x.clientWidth + 1).map(x => x.textContent)"""
# The sign may come and go between two looks.
WATCH = """root => new MutationObserver(() => {
    window.wasWorking ||= root.textContent.includes('working ...')
}).observe(root, {subtree: true, childList: true})"""


def paste(page, source):
    """Run a new cell, and return what it shows."""
    page.evaluate(
        """async source => {
            const app = window.jupyterapp, notebook = app.shell.currentWidget.content;
            notebook.activeCellIndex = notebook.widgets.length - 1;
            await app.commands.execute('notebook:insert-cell-below');
            notebook.activeCell.model.sharedModel.setSource(source);
            await app.commands.execute('notebook:run-cell');
        }""",
        source,
    )
    output = page.locator(".jp-Cell").last.locator(".jp-OutputArea-output")
    output.last.get_by_text(re.compile(r"\S")).first.wait_for()
    return "".join(output.all_inner_texts())


@needs_chromium
def test_a_session_with_the_explorer(tmp_path):
    cells = [nbformat.v4.new_code_cell(f"import polyana as pa\n{EXPLORE}")]
    notebook = nbformat.v4.new_notebook(cells=cells)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "explore.ipynb")

    with jupyter_lab(tmp_path, tmp_path / "home") as address, browser_page(height=2400) as page:
        page.goto(address("explore.ipynb"))
        run_all_cells(page)
        output = page.locator(".jp-OutputArea").first

        def see(status):
            output.get_by_text(status, exact=True).wait_for()
            output.get_by_text("working ...").wait_for(state="hidden")

        def press(label):
            output.get_by_role("button", name=label).click()

        see("legal")
        assert "assuming s >= 1" in output.inner_text() and not output.evaluate(CUT)
        first = output.locator("img").get_attribute("src")
        output.get_by_label("sizes").fill("i: 32, j: 32")
        output.evaluate(WATCH)
        press("Add step")
        see("illegal")
        assert page.evaluate("window.wasWorking")
        assert "would now run first" in output.inner_text()
        output.locator(f'img:not([src="{first}"])').wait_for()
        press("Repair")
        see("legal")
        press("Undo")
        see("illegal")
        press("Redo")
        see("legal")

        steps, code = output.locator("pre").all_inner_texts()
        assert "tile({'i': 32, 'j': 32})" in steps
        assert paste(page, f"{steps} == explorer.schedule").strip() == "True"
        check = """
import numpy as np
A, B = np.random.default_rng(0).random((1, 42, 41)).repeat(2, axis=0)
f(40, 2, A), explorer.schedule.kernel.run(40, 2, B)
print((A == B).all())"""
        assert paste(page, code + check).strip() == "True"

        mistake = paste(page, MISTAKE)
        assert mistake.startswith("SourceError: Cell In[4], line 5:") and ".py" not in mistake
        assert "without %%time" in paste(page, TIMED)


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """A page with NumPy, an inexact kernel, a wide graph and a long error."""
    statements = "".join(f"  A[i, {n}] = B[i] + B[i + 1] + B[i + 2] + B[i + 3]\n" for n in range(8))
    wide = pa.loads(f"def wide(N, A, B):\n for i in range(N):\n{statements}", "python")
    kernels = [pa.load(EXAMPLES / "diffusion.py"), pa.load(EXAMPLES / "histogram.py"), wide]
    error = report.error_section("/folder" * 30, pa.LimitError("x" * 400))
    file = tmp_path_factory.mktemp("page") / "report.html"
    file.write_text(report.page([*map(report.section, kernels), error]), encoding="utf-8")
    return file


@needs_chromium
def test_the_page_fits_the_window(shown):
    with browser_page() as page:
        page.goto(shown.as_uri())
        assert page.locator("h1").inner_text() in page.title()
        assert page.locator("header").get_by_text("may be serial").is_visible()
        for width in (390, 640, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            lines = page.locator(".listed td:last-child")
            edges = lines.evaluate_all("all => all.map(x => x.getBoundingClientRect().right)")
            assert edges and max(edges) <= width
            images = page.locator("img")
            assert min(images.evaluate_all("all => all.map(x => x.width / x.naturalWidth)")) > 0.7
        page.get_by_role("link", name="histogram").click()
        assert page.locator(":target h2").inner_text().startswith("histogram")
