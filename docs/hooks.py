"""MkDocs hooks: the reference's pages come from `__all__`, and the notebooks join the site."""

import inspect
import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File

import polyana as pa

ROOT = Path(__file__).parent.parent
TITLES = {
    "functions": "Functions",
    "kernel": "Kernel",
    "schedule": "Schedule",
    "results": "Parts and results",
    "algebra": "Expressions and sets",
    "errors": "Errors",
    "ir": "polyana.ir",
    "sparse": "polyana.sparse",
}


def page_of(value):
    """The page for one of polyana's own names."""
    if not inspect.isclass(value):
        return "functions"
    if issubclass(value, Exception):
        return "errors"
    if value in (pa.Kernel, pa.Schedule):
        return value.__name__.lower()
    layer = value.__module__.split(".")[1]
    return "algebra" if layer in ("affine", "constraints") else "results"


def reference_pages():
    """The text of each page, with an entry for every public name."""
    pages = {page: f"# {title}\n" for page, title in TITLES.items()}
    for module, page in ((pa, None), (pa.ir, "ir"), (pa.sparse, "sparse")):
        for name in module.__all__:
            if not inspect.ismodule(value := getattr(module, name)):
                pages[page or page_of(value)] += f"\n::: {module.__name__}.{name}\n"
    return pages


class FenceExamples(griffe.Extension):
    """A doctest outside an `Examples:` section would read as a quotation in Markdown."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            block = re.compile(r"^>>> .*(\n.+)*", re.MULTILINE)
            obj.docstring.value = block.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)


def on_files(files, config):
    for page, text in reference_pages().items():
        files.append(File.generated(config, f"reference/{page}.md", content=text))
    for path in (ROOT / "notebooks").glob("*.ipynb"):
        files.append(File.generated(config, f"notebooks/{path.name}", abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, **_):
    # In the repository the notebooks are beside docs/, and in the site they are inside it.
    return markdown.replace("../notebooks/", "notebooks/")
