"""The families of the CEStGM paper whose process exists only for some signs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import gammaln

from cestgm_bayes.arrays import Bools, Floats
from cestgm_bayes.families.base import Family, Law, Tail, is_count


@dataclass(frozen=True)
class Constrained(Family):
    tail = Tail.ONE_SIDED
    side: ClassVar[int]  # the sign that every interaction statistic has
    floor: ClassVar[float]  # natural parameters must stay above this
    sign_free: ClassVar[str]  # the family on the same support that allows any sign

    def bounds(self) -> Floats:
        return np.tile([0.0, np.inf] if self.side > 0 else [-np.inf, 0.0], (len(self.statistic_names), 1))


@dataclass(frozen=True)
class Poisson(Constrained):
    name = "poisson"
    law = Law.POISSON
    side, floor, sign_free = 1, -np.inf, "count"

    @property
    def domain(self) -> str:
        return "whole numbers from 0"

    def contains(self, x: Floats) -> Bools:
        return is_count(x)

    def log_base(self, x: Floats) -> Floats:
        return -gammaln(x + 1)

    def decode(self, x: Floats) -> np.ndarray:
        return x.astype(np.int64)


@dataclass(frozen=True)
class Exponential(Constrained):
    """The statistic is -x, so the natural parameter is the rate."""

    name = "exponential"
    law = Law.EXPONENTIAL
    side, floor, sign_free = -1, 0.0, "continuous"

    @property
    def statistic_names(self) -> tuple[str, ...]:
        return ("-x",)

    @property
    def direction(self) -> int:
        return -1

    @property
    def domain(self) -> str:
        return "numbers from 0"

    def contains(self, x: Floats) -> Bools:
        return np.isfinite(x) & (x >= 0)

    def statistics(self, x: Floats) -> Floats:
        return -x[None, :]

    def from_statistic(self, statistic: Floats) -> Floats:
        return -statistic


@dataclass(frozen=True)
class Gamma(Exponential):
    """The exponential with the own statistic log x, whose coefficient is the shape less 1."""

    name = "gamma"
    law = Law.GAMMA
    sign_free = "positive"

    @property
    def own_names(self) -> tuple[str, ...]:
        return ("log x",)

    @property
    def domain(self) -> str:
        return "numbers above 0"

    def contains(self, x: Floats) -> Bools:
        return np.isfinite(x) & (x > 0)

    def own_statistics(self, x: Floats) -> Floats:
        return np.log(x)[None, :]


@dataclass(frozen=True)
class Beta(Constrained):
    """The statistics are (log x, log(1 - x)); the natural parameters are the shapes less 1."""

    name = "beta"
    law = Law.BETA
    side, floor, sign_free = -1, -1.0, "proportion"

    @property
    def statistic_names(self) -> tuple[str, ...]:
        return ("log x", "log(1-x)")

    @property
    def domain(self) -> str:
        return "numbers strictly between 0 and 1"

    def contains(self, x: Floats) -> Bools:
        return (x > 0) & (x < 1)

    def statistics(self, x: Floats) -> Floats:
        return np.stack([np.log(x), np.log1p(-x)])

    def from_statistic(self, statistic: Floats) -> Floats:
        return np.exp(statistic)


def allowed_sign(first: Family, second: Family) -> int | None:
    """The sign that existence forces on the coefficients between two families' statistics.

    -1 or 1 for that sign or zero, 0 for any sign, None when the pair can carry no edge.
    """
    tails = {first.tail, second.tail}
    if Tail.ONE_SIDED not in tails or Tail.BOUNDED in tails:
        return 0
    if Tail.GAUSSIAN in tails:
        return None
    sides = [family.side if isinstance(family, Constrained) else 1 for family in (first, second)]
    return -sides[0] * sides[1]
