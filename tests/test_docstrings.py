"""Every public function, and every method of `Kernel` and `Schedule`, is documented in full."""

import inspect
import re

import griffe
import pytest

import polyana as pa

FUNCTIONS = {name: x for name in pa.__all__ if inspect.isfunction(x := getattr(pa, name))}
METHODS = {
    f"{owner.__name__}.{name}": x
    for owner in (pa.Kernel, pa.Schedule)
    for name, x in inspect.getmembers(owner, inspect.isroutine)
    if not name.startswith("_") and callable(x)
}
PUBLIC = FUNCTIONS | METHODS


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_the_arguments_the_errors_and_an_example(name, caplog):
    parsed = griffe.Docstring(inspect.getdoc(PUBLIC[name]) or "").parse(
        "google", warn_missing_types=False
    )
    assert caplog.messages == []
    sections = {section.kind.value: section.value for section in parsed}
    arguments = [x for x in inspect.signature(PUBLIC[name]).parameters if x != "self"]
    assert [x.name.lstrip("*") for x in sections.get("parameters", [])] == arguments
    assert "text" in sections and ("raises" in sections or not arguments)
    for error in sections.get("raises", []):
        assert hasattr(pa, error.annotation) or hasattr(pa.ir, error.annotation)
    code = "\n".join(text for _, text in sections.get("examples", []))
    assert re.search(r"^>>> ", code, re.MULTILINE)
