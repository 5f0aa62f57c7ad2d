"""The manual names all that is public, and its links and limits are right."""

import inspect
import re
from ast import literal_eval

import pytest

import polyana as pa
from docs.hooks import reference_pages
from polyana.budget import Limits
from tests.support.external import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"^::: polyana\.(.*)", "".join(reference_pages().values()), re.M))
    inner = {f"{part}.{name}" for part in ("ir", "sparse") for name in getattr(pa, part).__all__}
    assert listed == {*pa.__all__, *inner} - {"ir", "sparse"}


def test_the_limits_page_gives_every_default():
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+|None) ", text_of("docs/limits.md"), re.MULTILINE)
    given = {name: literal_eval(value.replace(",", "")) for name, value in rows}
    assert given == Limits()._asdict()


def real_signatures(name):
    """Those of the public functions and methods with this name, as prose would write them."""
    owners = [pa, pa.ir, pa.sparse, *filter(inspect.isclass, map(vars(pa).get, pa.__all__))]
    for function in (getattr(x, name, None) for x in owners):
        if not (inspect.isfunction(function) or inspect.ismethod(function)):
            continue
        parameters = inspect.signature(function).parameters.values()
        bare = [x.replace(annotation=x.empty) for x in parameters if x.name != "self"]
        yield str(inspect.Signature(bare)).replace("'", '"').replace(", /", "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_signatures_in_prose_are_the_real_ones(page):
    """Text counts as a signature, and not as a call, if it shows an argument's default."""
    prose = re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)
    wrong = []
    for name, written in re.findall(r"`(?:\w+\.)*(\w+)(\([^`]*\))`", prose):
        real, written = list(real_signatures(name)), " ".join(written.split())
        defaults = set(re.findall(r"\w+=[^,)]+", " ".join(real)))
        if written not in real and defaults & set(re.findall(r"\w+=[^,)]+", written)):
            wrong.append((name + written, real))
    assert wrong == []


def test_the_architecture_names_every_part():
    parts = {path.name for path in (ROOT / "polyana").iterdir() if path.name[0] not in "_."}
    named = set(re.findall(r"`([\w.]+)/?`", text_of("docs/architecture.md")))
    assert parts - named == {"py.typed"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", text_of(page), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((?:docs/)?([^)#]+)", text_of("README.md") + text_of("docs/index.md"))
    assert {page.relative_to(ROOT / "docs").as_posix() for page in PAGES[1:]} <= set(linked)
