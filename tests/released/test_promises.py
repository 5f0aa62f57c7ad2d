"""What worked with release 0.1.0 still works. That release wrote the files beside this one.

Each line of `names.txt` is a public name and its members. In a signature, `=` marks an argument
that has a default, and `~` one that is passed by keyword only.
"""

import inspect
import json
import re
from operator import attrgetter
from pathlib import Path

import islpy
import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import polyana as pa
from polyana.cli.main import app
from tests.support.external import ROOT
from tests.support.schedules import agrees, example

HERE = Path(__file__).parent
MARKS = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": "~"}


def saved(name):
    return json.loads((HERE / name).read_text())


def broken_arguments(released, function):
    """Those that went, moved or lost their default, and new ones that have none."""
    now = [
        MARKS.get(x.kind.name, "") + name + "=" * (x.default is not x.empty)
        for name, x in inspect.signature(function).parameters.items()
        if name != "self" and name[0] != "_"
    ]
    kept = [
        old
        for position, old in enumerate(released)
        if {old, f"{old}="} & set(now if old[0] in "~*" else now[position : position + 1])
    ]
    new = [x for x in now if x not in released and x[-1] != "=" and x[0] != "*"]
    return [x for x in released if x not in kept] + new


def test_every_name_member_and_argument_is_kept():
    broken = {}
    for line in (HERE / "names.txt").read_text().splitlines():
        (name, arguments), *members = re.findall(r"([\w.]+)(\(\S*\))?", line)
        package, _, exported = name.rpartition(".")
        assert exported in (pa.sparse if package else pa).__all__
        for path, signature in [(name, arguments), *((f"{name}.{x}", y) for x, y in members)]:
            found = attrgetter(path)(pa)
            if signature and (wrong := broken_arguments(re.findall(r"[^(,)]+", signature), found)):
                broken[path] = wrong
    assert broken == {}


def test_every_flag_is_kept():
    main = typer.main.get_command(app)
    for name, flags in saved("flags.json").items():
        options = (main.commands[name] if name else main).params
        assert set(flags) <= {flag for x in options for flag in x.opts + x.secondary_opts}


def with_keys_of(old, new):
    """The new document, less the keys that have been added."""
    if isinstance(old, dict):
        return {key: with_keys_of(value, new[key]) for key, value in old.items()}
    if isinstance(old, list):
        return [with_keys_of(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_a_report_has_its_keys_and_values(monkeypatch):
    monkeypatch.chdir(ROOT)
    command = "analyze examples/matmul.c missing.c --json --witnesses --counts"
    old, new = saved("report.json"), json.loads(CliRunner().invoke(app, command.split()).stdout)
    assert with_keys_of(old, new) == old


@pytest.mark.parametrize("old", saved("schedules.json"), ids=lambda old: Path(old["file"]).stem)
def test_a_saved_schedule_gives_the_same_times(old):
    schedule = pa.load(ROOT / old["file"]).schedule(json.dumps(old["saved"]))
    assert (schedule.check().status, list(schedule.loops)) == (old["status"], old["loops"])
    assert schedule.to_isl().is_equal(islpy.UnionMap(old["times"]))


@pytest.mark.parametrize("path", sorted((HERE / "steps").iterdir()), ids=lambda x: x.stem)
def test_saved_steps_are_written_back_alike_and_compute_the_same(path):
    schedule = example(path.stem).schedule(text := path.read_text())
    assert schedule.to_json() == text.strip()
    agrees(schedule, 6)


def test_an_assignment_whose_subscript_reads_a_later_target_stays_one_statement():
    text = "def f(log, at):\n for i in range(3):\n  log[at[0]], at[0] = i + 5, at[0] + 2"
    kernel, scope = pa.loads(text, format="python"), {}
    exec(text, scope)
    found, expected = ([np.zeros(6, int), np.zeros(1, int)] for _ in range(2))
    kernel.run(*found), scope["f"](*expected)
    assert len(kernel.statements) == 1 and all(map(np.array_equal, found, expected))
