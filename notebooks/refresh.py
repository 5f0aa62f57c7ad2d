"""Run notebooks, and store their outputs small: `python notebooks/refresh.py [NOTEBOOK...]`."""

import sys
from base64 import b64decode, b64encode
from io import BytesIO
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

HERE = Path(__file__).parent
WIDGET = "application/vnd.jupyter.widget-view+json"


def executed(path):
    """The notebook with fresh outputs, run in its own directory."""
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": str(path.parent)}}
    options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
    NotebookClient(
        notebook, resources=resources, timeout=600, startup_timeout=300, **options
    ).execute()
    notebook.metadata.language_info = {"name": "python"}
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        # Libraries warn there about the machine's fonts.
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for output in cell.outputs:
            slim(output.get("data", {}))
    return notebook


def slim(data):
    # A widget is dead without its kernel, and a graph's HTML already holds its SVG.
    data.pop(WIDGET, None)
    data.pop("image/svg+xml", None)
    if "image/png" in data:
        picture, file = Image.open(BytesIO(b64decode(data["image/png"]))), BytesIO()
        picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
            file, "png", optimize=True
        )
        data["image/png"] = b64encode(file.getvalue()).decode()


if __name__ == "__main__":
    for path in list(map(Path, sys.argv[1:])) or sorted(HERE.glob("*.ipynb")):
        nbformat.write(executed(path), path)
        print(path.name)
