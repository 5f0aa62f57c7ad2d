"""Optuna's part in tuning: which choices to try next, and the file that keeps the trials.

Every choice is an integer, and 0 means what would be done anyway. Choices are found by making
them, since which ones a kernel has depends on those before.
"""

from __future__ import annotations

import json
import os
import random
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import IntDistribution
from optuna.trial import FrozenTrial, Trial, TrialState
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.pool import NullPool

from polyana.errors import InvalidArgumentError
from polyana.runtime.report import Verification
from polyana.transform.search.trials import Outcome
from polyana.transform.steps.catalog import from_json, to_json

VERSION = 1
_NAME = "polyana"


class _Sampler(optuna.samplers.TPESampler):
    """Optuna's estimator of good values, unless the choices are `fixed`."""

    fixed: Mapping[str, int] | None = None

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: Any
    ) -> Any:
        if self.fixed is None:
            return super().sample_independent(study, trial, param_name, param_distribution)
        return min(self.fixed.get(param_name, 0), param_distribution.high)


class Study:
    """The search runs in memory. A trial enters the store when it is over, in one transaction.

    So a kill leaves no half of a trial behind. `identity` says what the times are of.
    """

    def __init__(self, store: Path | None, identity: Mapping[str, Any], seed: int) -> None:
        self.store = None if store is None else _Store(store, identity)
        earlier = self.store.trials if self.store else []
        self.resumed = self.store.outcomes if self.store else []
        self.random = random.Random(seed + len(earlier))
        self.sampler = _Sampler(
            n_startup_trials=4, multivariate=False, seed=self.random.getrandbits(32)
        )
        with _quietly():
            self.study = optuna.create_study(sampler=self.sampler)
        self.study.add_trials(earlier)
        self.timed = [trial for trial in earlier if trial.value is not None]
        self.tried = {frozenset(_changes(trial.params)) for trial in earlier}

    def ask(self, fixed: Mapping[str, int] | None) -> Trial:
        self.sampler.fixed = fixed
        return self.study.ask()

    def neighbour(self) -> dict[str, int] | None:
        """The choices of a fast trial, with one changed a little, if that is still to be tried."""
        for trial in sorted(self.timed, key=lambda trial: trial.values)[:3]:
            near = [
                {**trial.params, name: value}
                for name, span in trial.distributions.items()
                for value in (trial.params[name] - 1, trial.params[name] + 1)
                if isinstance(span, IntDistribution) and span.low <= value <= span.high
            ]
            if near := [x for x in near if frozenset(_changes(x)) not in self.tried]:
                self.tried.add(frozenset(_changes(chosen := self.random.choice(near))))
                return chosen
        return None

    def drop(self, trial: Trial) -> None:
        """End a trial whose choices gave no new schedule."""
        with _quietly():
            self.study.tell(trial, state=TrialState.FAIL)

    def tell(self, trial: Trial, outcome: Outcome) -> None:
        """Record an outcome. Any that was not timed counts as pruned, so Optuna avoids it."""
        trial.set_user_attr("outcome", _record(outcome))
        with _quietly():
            if outcome.times:
                self.timed.append(done := self.study.tell(trial, outcome.seconds))
            else:
                done = self.study.tell(trial, state=TrialState.PRUNED)
        self.tried.add(frozenset(_changes(done.params)))
        if self.store:
            self.store.add(done)


def _changes(choices: Mapping[str, int]) -> list[tuple[str, int]]:
    return [(name, value) for name, value in choices.items() if value]


def _record(outcome: Outcome) -> dict[str, Any]:
    plain = ("origin", "status", "reason", "times", "cost", "spent")
    verification = None if outcome.verification is None else asdict(outcome.verification)
    record = {"steps": json.loads(to_json(outcome.steps)), "verification": verification}
    return record | {name: getattr(outcome, name) for name in plain}


def _outcome(steps: Any, verification: Any, times: Any, **plain: Any) -> Outcome:
    return Outcome(
        tuple(from_json(json.dumps(steps))),
        times=tuple(map(float, times)),
        verification=verification and Verification(**verification),
        **plain,
    )


@contextmanager
def _quietly() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)


class _Store:
    """An ordinary Optuna study in SQLite. A file that is refused is left as it was."""

    def __init__(self, path: Path, identity: Mapping[str, Any]) -> None:
        self.path = path
        with self.explained():
            if not path.exists() or not path.stat().st_size:
                self.create(identity)
            self.check(identity)
            self.study = optuna.load_study(study_name=_NAME, storage=_storage(path))
            self.trials = [trial for trial in self.study.trials if "outcome" in trial.user_attrs]
            self.outcomes = [_outcome(**trial.user_attrs["outcome"]) for trial in self.trials]

    def create(self, identity: Mapping[str, Any]) -> None:
        """Make an empty store. The file appears whole or not at all."""
        with tempfile.TemporaryDirectory(dir=self.path.parent) as folder, _quietly():
            fresh = Path(folder, "store")
            study = optuna.create_study(storage=_storage(fresh), study_name=_NAME)
            study.set_user_attr(_NAME, {"version": VERSION, **identity})
            os.replace(fresh, self.path.resolve())

    def check(self, identity: Mapping[str, Any]) -> None:
        """Refuse a file that was made for something else.

        This uses sqlite3, since Optuna would add its tables to any database that it opens.
        """
        with closing(sqlite3.connect(self.path)) as database:
            query = "SELECT value_json FROM study_user_attributes WHERE key = ?"
            found = database.execute(query, [_NAME]).fetchone()
        if found is None:
            raise sqlite3.DatabaseError("polyana did not make it")
        stored = json.loads(found[0])
        if stored["version"] != VERSION:
            raise InvalidArgumentError(
                f"the store {self.path} has the version {stored['version']!r}, and this polyana "
                f"reads {VERSION}; upgrade polyana, or name a new file"
            )
        for key, value in identity.items():
            if stored[key] != value:
                what = {
                    "kernel": f"another kernel, {stored[key]}",
                    "code": f"another version of {stored['kernel']}",
                    "arrays": "other arrays",
                }.get(key, f"the {key} {stored[key]}, not {value}")
                raise InvalidArgumentError(
                    f"the store {self.path} was made for {what}; name a new file"
                )

    def add(self, trial: FrozenTrial) -> None:
        with self.explained():
            self.study.add_trial(trial)

    @contextmanager
    def explained(self) -> Iterator[None]:
        failures = (sqlite3.Error, SQLAlchemyError, optuna.exceptions.OptunaError, RuntimeError)
        try:
            yield
        except (OSError, KeyError, TypeError, json.JSONDecodeError, *failures) as error:
            cause = getattr(error, "strerror", None) or error.__cause__ or error
            raise InvalidArgumentError(f"cannot use {self.path} as a store: {cause}") from None


def _storage(path: Path) -> optuna.storages.RDBStorage:
    """Optuna's storage for a file.

    It connects by a function, as a URL cannot hold every path. It has no pool, so that no
    connection is open across a fork.
    """
    connect = partial(sqlite3.connect, path.absolute())
    return optuna.storages.RDBStorage("sqlite://", {"creator": connect, "poolclass": NullPool})
