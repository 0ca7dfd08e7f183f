"""What every family states about itself."""

from dataclasses import dataclass, fields
from enum import Enum, IntEnum, auto
from typing import Any, ClassVar

import numpy as np

from cestgm_bayes.arrays import Bools, Floats


class Law(IntEnum):
    """The form of a node's conditional distribution; kernels branch on it."""

    GAUSSIAN = 0  # normal in the statistic
    TABLE = 1  # finitely many points, or a quadrature rule: see Family.table
    COUNT = 2
    BINOMIAL = 3
    POISSON = 4
    EXPONENTIAL = 5
    GAMMA = 6
    BETA = 7


class Tail(Enum):
    """How far the interaction statistics reach, which decides the signs that an edge may take."""

    BOUNDED = auto()
    GAUSSIAN = auto()
    COUNT = auto()
    ONE_SIDED = auto()  # unbounded on one side, with nothing quadratic to hold it


@dataclass(frozen=True)
class Family:
    """The density exp(natural · statistics(x) + own · own_statistics(x) + log_base(x)), up to a constant.

    Methods take a 1-D float array. A family with levels takes each level's position, 0, 1, ...
    """

    name: ClassVar[str]
    law: ClassVar[Law]
    tail: ClassVar[Tail]

    @property
    def statistic_names(self) -> tuple[str, ...]:
        """One name for each interaction statistic."""
        return ("x",)

    @property
    def own_names(self) -> tuple[str, ...]:
        """One name for the coefficient of each own statistic."""
        return ()

    @property
    def domain(self) -> str:
        """The support in words, for messages."""
        raise NotImplementedError

    @property
    def discrete(self) -> bool:
        return self.law in (Law.TABLE, Law.COUNT, Law.BINOMIAL, Law.POISSON)

    @property
    def direction(self) -> int:
        """1 or -1 if the family's only statistic rises or falls with x, so that an edge has a sign."""
        return int(len(self.statistic_names) == 1)

    def contains(self, x: Floats) -> Bools:
        raise NotImplementedError

    def statistics(self, x: Floats) -> Floats:
        """Interaction statistics, (statistic, row)."""
        return x[None, :]

    def own_statistics(self, x: Floats) -> Floats:
        """Statistics that meet no other node, (statistic, row)."""
        return np.empty((0, x.size))

    def log_base(self, x: Floats) -> Floats:
        """The log base measure against Lebesgue or counting measure."""
        return np.zeros_like(x)

    def from_statistic(self, statistic: Floats) -> Floats:
        """The value whose first interaction statistic is nearest to the one given."""
        return statistic

    def bounds(self) -> Floats:
        """The least and greatest value of each interaction statistic, (statistic, 2)."""
        statistics = self.statistics(self.table()[0])
        return np.column_stack([statistics.min(axis=1), statistics.max(axis=1)])

    def table(self) -> tuple[Floats, Floats]:
        """For a bounded family: its points and their log weights, base measure included."""
        raise NotImplementedError

    def decode(self, x: Floats) -> np.ndarray:
        """Values as the user wrote them."""
        return x

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `family_from` turns back into this family."""
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"name": self.name} | {key: value for key, value in settings.items() if value is not None}

    def __str__(self) -> str:
        return self.name


def is_count(x: Floats) -> Bools:
    return np.isfinite(x) & (x >= 0) & (x == np.floor(x))


def is_table(points: Any, *lines: Any) -> bool:
    """Whether two or more points increase, and every line has a finite number for each."""
    try:
        table = np.array([points, *lines])
    except ValueError:
        return False
    numeric = table.ndim == 2 and table.shape[1] > 1 and table.dtype.kind in "iuf"
    return bool(numeric and np.isfinite(table).all() and (np.diff(table[0]) > 0).all())
