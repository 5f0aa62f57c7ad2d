import nbformat

from tests.support.external import EXAMPLES, needs_chromium
from tests.support.jupyter import browser_page, jupyter_lab, run_all_cells


@needs_chromium
def test_moving_a_control_changes_the_verdict(tmp_path):
    source = f"import polyana as pa\npa.explore(pa.load({str(EXAMPLES / 'heat_1d.c')!r}))"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "explore.ipynb")

    with jupyter_lab(tmp_path, tmp_path / "home") as address, browser_page() as page:
        page.goto(address("explore.ipynb"))
        run_all_cells(page)
        output = page.locator(".jp-OutputArea")

        def see(status):
            output.get_by_text(status, exact=True).wait_for()

        see("legal")
        first = output.locator("img").get_attribute("src")
        output.get_by_label("order").select_option(label="x, t")
        see("illegal")
        assert "would now run first" in output.inner_text()
        output.locator(f'img:not([src="{first}"])').wait_for()

        slider = output.locator(".widget-slider", has_text="skew x by t")
        slider.locator(".noUi-handle").press("ArrowRight")
        see("legal")
        assert "skew('x', by='t', factor=1)" in output.inner_text()
