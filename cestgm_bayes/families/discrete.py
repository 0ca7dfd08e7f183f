"""The sign-free discrete families."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import gammaln

from cestgm_bayes.arrays import Bools, Floats
from cestgm_bayes.errors import InputError
from cestgm_bayes.families.base import Family, Law, Tail, is_count

MAX_LEVELS = 100_000
TRUTH = dict.fromkeys(["true", "t", "yes", "y"], True) | dict.fromkeys(["false", "f", "no", "n"], False)


@dataclass(frozen=True)
class Levelled(Family):
    """A family on labelled levels. `levels` is the labels in order, or how many there are (0, 1, ...).

    A model reads them from the column when they are not given.
    """

    law = Law.TABLE
    tail = Tail.BOUNDED
    levels: Sequence[Any] | int | None = None

    def __post_init__(self) -> None:
        if self.levels is None:
            return
        given = range(self.levels) if isinstance(self.levels, int | np.integer) else self.levels
        if isinstance(given, range) and given.stop > MAX_LEVELS:
            raise InputError(f"The {self.name} family takes at most {MAX_LEVELS:,} levels. Merge some.")
        labels = tuple(label.item() if isinstance(label, np.generic) else label for label in given)
        if len(set(labels)) != len(labels) or len(labels) < 2:
            raise InputError(f"The {self.name} family needs two or more distinct levels, not {list(labels)}.")
        object.__setattr__(self, "levels", labels)

    @property
    def labels(self) -> tuple[Any, ...]:
        if not isinstance(self.levels, tuple):
            raise InputError(f"State the levels of this {self.name} series: cg.{type(self).__name__}([...]).")
        return self.levels

    @property
    def domain(self) -> str:
        return f"the levels {list(self.labels)}"

    def contains(self, x: Floats) -> Bools:
        return is_count(x) & (x < len(self.labels))

    def table(self) -> tuple[Floats, Floats]:
        return np.arange(len(self.labels), dtype=float), np.zeros(len(self.labels))

    def decode(self, x: Floats) -> np.ndarray:
        mixed = len({type(label) for label in self.labels}) > 1
        return np.array(self.labels, dtype=object if mixed else None)[x.astype(int)]

    def _indicators(self, x: Floats, first: int) -> Floats:
        return (x == np.arange(first, len(self.labels))[:, None]).astype(float)


@dataclass(frozen=True)
class Bernoulli(Levelled):
    """Two levels; the statistic is 1 at the second."""

    name = "bernoulli"

    @property
    def labels(self) -> tuple[Any, ...]:
        return (0, 1) if self.levels is None else super().labels


@dataclass(frozen=True)
class Ordinal(Levelled):
    """Ordered levels that interact through their rank. From the third on, each has a free weight."""

    name = "ordinal"

    @property
    def statistic_names(self) -> tuple[str, ...]:
        return ("rank",)

    @property
    def own_names(self) -> tuple[str, ...]:
        return tuple(f"={label}" for label in self.labels[2:])

    def own_statistics(self, x: Floats) -> Floats:
        return self._indicators(x, 2)


@dataclass(frozen=True)
class Categorical(Levelled):
    """Unordered levels; the statistics are indicators of all but the first."""

    name = "categorical"

    @property
    def statistic_names(self) -> tuple[str, ...]:
        return tuple(f"={label}" for label in self.labels[1:])

    @property
    def direction(self) -> int:
        return 0

    def statistics(self, x: Floats) -> Floats:
        return self._indicators(x, 1)


@dataclass(frozen=True)
class Binomial(Family):
    """Successes out of `trials`: a number, or the name of a column that gives it row by row."""

    name = "binomial"
    law = Law.BINOMIAL
    tail = Tail.BOUNDED
    trials: int | str

    def __post_init__(self) -> None:
        if not isinstance(self.trials, str):
            if not is_count(np.array(self.trials, dtype=float)) or self.trials < 1:
                raise InputError(f"Binomial trials must be a whole number from 1, not {self.trials!r}.")
            object.__setattr__(self, "trials", int(self.trials))

    @property
    def fixed_trials(self) -> int:
        if isinstance(self.trials, str):
            raise InputError(f"Trials vary with the column {self.trials!r}; here they must be one number.")
        return self.trials

    @property
    def domain(self) -> str:
        return f"whole numbers from 0 to {self.trials}"

    def contains(self, x: Floats) -> Bools:
        return is_count(x) & (x <= (np.inf if isinstance(self.trials, str) else self.trials))

    def log_base(self, x: Floats) -> Floats:
        return log_choose(np.float64(self.fixed_trials), x)

    def bounds(self) -> Floats:
        return np.array([[0.0, self.fixed_trials]])

    def table(self) -> tuple[Floats, Floats]:
        points = np.arange(self.fixed_trials + 1.0)
        return points, self.log_base(points)

    def decode(self, x: Floats) -> np.ndarray:
        return x.astype(np.int64)

    def __str__(self) -> str:
        return f"binomial({self.trials})"


def log_choose(trials: Floats | np.float64, x: Floats) -> Floats:
    return gammaln(trials + 1) - gammaln(x + 1) - gammaln(trials - x + 1)


@dataclass(frozen=True)
class Count(Family):
    """A Gaussian on t(x) = log(1 + x) or sqrt(x), restricted to the counts.

    The statistics are (t, -t²/2) and the base measure is t(x + 1) - t(x), so that large counts are
    Gaussian in t. With no `transform` a model chooses one from the data, and a process takes "log".
    """

    name = "count"
    law = Law.COUNT
    tail = Tail.COUNT
    transform: Literal["log", "sqrt"] | None = None

    def __post_init__(self) -> None:
        if self.transform not in (None, "log", "sqrt"):
            raise InputError(f"A count's transform is 'log' or 'sqrt', not {self.transform!r}.")

    @property
    def statistic_names(self) -> tuple[str, ...]:
        return ("sqrt x" if self.transform == "sqrt" else "log(1+x)",)

    @property
    def own_names(self) -> tuple[str, ...]:
        return ("precision",)

    @property
    def domain(self) -> str:
        return "whole numbers from 0"

    def contains(self, x: Floats) -> Bools:
        return is_count(x)

    def statistics(self, x: Floats) -> Floats:
        return (np.sqrt(x) if self.transform == "sqrt" else np.log1p(x))[None, :]

    def own_statistics(self, x: Floats) -> Floats:
        return -0.5 * self.statistics(x) ** 2

    def log_base(self, x: Floats) -> Floats:
        if self.transform == "sqrt":
            return -np.log(np.sqrt(x + 1) + np.sqrt(x))
        return np.log(np.log1p(1 / (1 + x)))

    def from_statistic(self, statistic: Floats) -> Floats:
        t = np.maximum(statistic, 0.0)
        return np.round(t**2 if self.transform == "sqrt" else np.expm1(t))

    def bounds(self) -> Floats:
        return np.array([[0.0, np.inf]])

    def decode(self, x: Floats) -> np.ndarray:
        return x.astype(np.int64)

    def __str__(self) -> str:
        return f"count({self.transform})" if self.transform else self.name
