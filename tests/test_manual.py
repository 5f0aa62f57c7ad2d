"""The manual names all that is public, and its links and limits are right."""

import re

import pytest

import polyana as pa
from polyana.budget import Limits
from tests.support.external import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)`", text_of("docs/reference.md")))
    assert {*pa.__all__, *pa.ir.__all__, *pa.sparse.__all__} <= listed
    assert all(hasattr(pa, name) for name in pa.__all__)


def test_the_limits_page_gives_every_default():
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+) ", text_of("docs/limits.md"), re.MULTILINE)
    assert {name: int(value.replace(",", "")) for name, value in rows} == Limits()._asdict()


def test_the_architecture_names_every_part():
    parts = {path.name for path in (ROOT / "polyana").iterdir() if path.name[0] not in "_."}
    named = set(re.findall(r"`([\w.]+)/?`", text_of("docs/architecture.md")))
    assert parts - named == {"py.typed"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", text_of(page), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"docs/{page.name}" in text_of("README.md")
