"""Steps as data: their arguments, their text and their JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from polyana.arguments import integer, listed, positive
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.transform.plan import OptIn, Plan
from polyana.transform.steps import (
    copies,
    diamond,
    indices,
    maps,
    requests,
    splitting,
    structure,
    tiling,
)
from polyana.transform.steps.maps import MapText
from polyana.transform.steps.tiling import Size

VERSION = 1
_TABLES = ("sizes", "maps", "panels")  # the arguments that users give as dicts


@dataclass(frozen=True, slots=True, repr=False)
class Step:
    """A call of the `Schedule` method with this name."""

    name: str
    _values: tuple[Any, ...]

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name not in _STEPS:
            raise UnknownNameError("step", self.name, _STEPS)
        readers, given = _STEPS[self.name][1], self._values
        if not isinstance(given, tuple) or len(given) != len(readers):
            raise InvalidArgumentError(
                f"{self.name} needs a tuple of values for {', '.join(readers)}, not {given!r}"
            )
        values = [read(value, key) for (key, read), value in zip(readers.items(), given)]
        object.__setattr__(self, "_values", tuple(values))

    @property
    def arguments(self) -> dict[str, Any]:
        pairs = zip(_STEPS[self.name][1], self._values)
        return {
            key: dict(value) if key in _TABLES and value is not None else value
            for key, value in pairs
        }

    def __repr__(self) -> str:
        def shown(value: object) -> object:
            return [shown(x) for x in value] if isinstance(value, tuple) else value

        texts = [
            f"{key}={shown(value)!r}"
            if key in _KEYWORDS or key in _OWN_DEFAULTS.get(self.name, ())
            else repr(shown(value))
            for key, value in self.arguments.items()
            if key in ("factor", "size") or value != _defaults(self.name).get(key, ...)
        ]
        return f"{self.name}({', '.join(texts)})"


def _name(value: Any, what: str) -> str:
    """A name, or the loop or statement itself."""
    name = value if isinstance(value, str) else getattr(value, "name", None)
    if not isinstance(name, str):
        raise InvalidArgumentError(f"{what} must be a name, not {value!r}")
    return name


def names(value: Any, what: str) -> tuple[str, ...]:
    return tuple([_name(x, f"each of the {what}") for x in listed(value, what)])


def _table(value: Any, what: str, entry: Callable[[Any], Any]) -> tuple[tuple[str, Any], ...]:
    if not isinstance(value, Mapping) or (what == "sizes" and not value):
        raise InvalidArgumentError(f"{what} must be a dict with an entry for each name: {value!r}")
    return tuple([(_name(key, f"a key of {what}"), entry(x)) for key, x in value.items()])


def _size(value: Any, what: str) -> Size:
    if not isinstance(value, str):
        return positive(value, "a tile size")
    if not value.isidentifier():
        raise InvalidArgumentError(
            f'a tile size must be a positive integer, or a name such as "Ti", not {value!r}'
        )
    return value


def _sizes(value: Any, what: str) -> tuple[Size, ...]:
    return tuple(_size(x, what) for x in (value if isinstance(value, list | tuple) else [value]))


def _tile_size(value: Any) -> Size | tuple[Size, ...]:
    return (_sizes if isinstance(value, list | tuple) and value else _size)(value, "")


def _count(value: Any, what: str) -> int:
    if (number := integer(value, what)) < 0:
        raise InvalidArgumentError(f"{what} counts iterations, so it cannot be {number}")
    return number


def _condition(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise InvalidArgumentError(f'{what} must be text such as "2 * i < N", not {value!r}')
    return value


def _amount(value: Any, what: str) -> int | str:
    return value if isinstance(value, str) else integer(value, what)


def _map(value: Any) -> MapText:
    """A map, or pairs of a condition and a map."""
    if not isinstance(value, list | tuple):
        return str(value)
    if not value or any(not isinstance(x, list | tuple) or len(x) != 2 for x in value):
        raise InvalidArgumentError(
            f"give a map, or a list of pairs of a condition and a map, not {value!r}"
        )
    return tuple((_condition(test, "a condition"), str(text)) for test, text in value)


def _matrix(value: Any, what: str) -> tuple[tuple[int, ...], ...]:
    rows = [listed(row, "a row of the matrix") for row in listed(value, what)]
    return tuple(tuple([integer(x, "an entry of the matrix") for x in row]) for row in rows)


def _flag(value: Any, what: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidArgumentError(f"{what} must be True or False, not {value!r}")
    return value


def _opt_in(value: Any, what: str) -> OptIn:
    if isinstance(value, bool):
        return value
    items = [value] if isinstance(value, str) else listed(value, what)
    return names([getattr(item, "array", item) for item in items], what) or False


def _groups(value: Any, what: str) -> tuple[tuple[str, ...], ...] | None:
    return None if value is None else tuple(names(x, "groups") for x in listed(value, what))


_Reader = Callable[[Any, str], Any]


def _optional(read: _Reader) -> _Reader:
    return lambda value, what: None if value is None else read(value, what)


def _variable(value: Any, what: str) -> str:
    """A name, or an array, an access or a reduction."""
    return _name(getattr(value, "array", value), what)


def _one_or_more(value: Any, what: str) -> tuple[str, ...]:
    return names([value] if isinstance(value, str) or hasattr(value, "name") else value, what)


def _order(value: Any, what: str) -> tuple[int, ...]:
    return tuple([integer(x, f"each dimension in {what}") for x in listed(value, what)])


def _panels(value: Any, what: str) -> tuple[tuple[int, int], ...]:
    """JSON holds the dimensions as text."""
    if not isinstance(value, Mapping):
        raise InvalidArgumentError(f"{what} must be a dict of widths, such as {{1: 8}}: {value!r}")
    keys = [int(x) if isinstance(x, str) and x.isdecimal() else x for x in value]
    widths = [positive(x, "the width of a panel") for x in value.values()]
    return tuple(zip(_order(keys, what), widths))


_STEPS: dict[str, tuple[Callable[..., Plan], dict[str, _Reader]]] = {
    "interchange": (indices.interchange, {"first": _name, "second": _name}),
    "permute": (indices.permute, {"loops": names}),
    "reverse": (indices.reverse, {"loop": _name}),
    "skew": (indices.skew, {"loop": _name, "by": _name, "factor": integer}),
    "shift": (
        indices.shift,
        {"loop": _name, "amount": _amount, "statement": _optional(_name)},
    ),
    "transform": (indices.transform, {"loops": names, "matrix": _matrix}),
    "strip_mine": (tiling.strip_mine, {"loop": _name, "size": _size}),
    "tile": (tiling.tile, {"sizes": lambda x, what: _table(x, what, _tile_size)}),
    "fuse": (structure.fuse, {"first": _name, "second": _name}),
    "distribute": (structure.distribute, {"loop": _name, "groups": _groups}),
    "reorder": (structure.reorder, {"parts": names}),
    "sink": (structure.sink, {"part": _name, "into": _name, "at": integer}),
    "unroll": (indices.unroll, {"loop": _name, "factor": positive}),
    "unroll_and_jam": (tiling.unroll_and_jam, {"loop": _name, "factor": positive}),
    "parallelize": (
        indices.parallelize,
        {"loop": _name, "reductions": _opt_in, "private": _opt_in},
    ),
    "serialize": (indices.serialize, {"loop": _name}),
    "wavefront": (indices.wavefront, {"loops": names, "parallel": _flag}),
    "reschedule": (maps.reschedule, {"maps": lambda x, what: _table(x, what, _map)}),
    "split": (splitting.split, {"part": _name, "condition": _condition}),
    "peel": (splitting.peel, {"loop": _name, "first": _count, "last": _count}),
    "diamond": (
        diamond.diamond,
        {"time": _name, "space": _name, "size": _size, "slope": positive, "inner": _sizes},
    ),
    "separate_full_tiles": (tiling.separate_full_tiles, {"loop": _optional(_name)}),
    "vectorize": (indices.vectorize, {"loop": _name, "width": _optional(positive)}),
    "privatize": (copies.privatize, {"array": _variable, "at": _optional(_name)}),
    "expand": (copies.expand, {"array": _variable, "along": _one_or_more}),
    "contract": (requests.contract, {"array": _variable}),
    "pack": (
        requests.pack,
        {
            "array": _variable,
            "at": _name,
            "order": _optional(_order),
            "panels": _optional(_panels),
            "read_only": _flag,
        },
    ),
    "reassociate": (requests.reassociate, {"array": _variable}),
}
STEP_NAMES = tuple(_STEPS)
_DEFAULTS = {"factor": 1, "statement": None, "groups": None, "at": 0, "parallel": True}
_DEFAULTS |= {
    "reductions": False,
    "private": False,
    "order": None,
    "panels": None,
    "read_only": False,
}
_OWN_DEFAULTS: dict[str, dict[str, Any]] = {
    "privatize": {"at": None},
    "peel": {"first": 0, "last": 0},
    "diamond": {"size": 32, "slope": 1, "inner": ()},
    "separate_full_tiles": {"loop": None},
    "vectorize": {"width": None},
}
_KEYWORDS = {"by", "into", "along", *_DEFAULTS}


def _defaults(name: str) -> dict[str, Any]:
    """`at` is an iteration to `sink`, and a loop to the steps that move storage."""
    if name == "pack":
        return {key: value for key, value in _DEFAULTS.items() if key != "at"}
    return _DEFAULTS | _OWN_DEFAULTS.get(name, {})


def step(name: str, *values: Any) -> Step:
    """A step from all of its arguments in order, as a user gave them."""
    return Step(name, values)


def after(plan: Plan, step: Step) -> Plan:
    return _STEPS[step.name][0](plan, *step._values)


def to_json(steps: Iterable[Step]) -> str:
    records = [{"step": step.name, **step.arguments} for step in steps]
    return json.dumps({"version": VERSION, "steps": records}, ensure_ascii=False)


def from_json(text: str) -> list[Step]:
    try:
        document = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"the steps are not valid JSON: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.get("steps"), list):
        raise InvalidArgumentError('expected {"version": 1, "steps": [...]}, as to_json writes')
    if document.get("version") != VERSION:
        raise InvalidArgumentError(
            f"the steps have the version {document.get('version')!r}, and this is {VERSION}"
        )
    return list(map(_from_record, document["steps"]))


def _from_record(record: object) -> Step:
    name = record.get("step") if isinstance(record, dict) else None
    if not isinstance(record, dict) or not isinstance(name, str) or name not in _STEPS:
        raise UnknownNameError("step", name or record, _STEPS)
    keys = _STEPS[name][1].keys()
    for key in record.keys() - {"step", *keys}:
        raise UnknownNameError(f"argument of {name}", key, keys)
    for key in keys - record.keys() - _defaults(name).keys():
        raise InvalidArgumentError(f"{name} needs the argument {key}")
    return step(name, *[record.get(key, _defaults(name).get(key)) for key in keys])
