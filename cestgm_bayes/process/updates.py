"""How each kind of series is redrawn given the others."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from scipy.linalg import lapack
from scipy.special import gammaln

from cestgm_bayes.arrays import Bools, Floats, Ints
from cestgm_bayes.compiled.lanes import EXP_FLOOR, LANES
from cestgm_bayes.errors import InputError
from cestgm_bayes.families import Count, Family, Law, Tabulated
from cestgm_bayes.process import finite_moves, moves
from cestgm_bayes.process.links import Links

MAX_BAND = 32  # a Gaussian series with longer own lags is drawn site by site
MAX_TRANSITIONS = 300  # levels ** (own lags + 1), for a finite series to be drawn whole
LOG_RANGE = -EXP_FLOOR - 50  # of a chain's own-lag terms: they must not outweigh a level that was floored
MAX_COUNT = 2.0**53
TINY, NEARLY_ONE = np.finfo(float).tiny, np.nextafter(1.0, 0.0)


@dataclass
class Series:
    """One series within the sampler's arrays, which updates change in place."""

    name: str
    family: Family
    theta: Floats
    place: slice  # among all statistics
    links: Links  # those that act on it, with rows counted from its first statistic
    values: Floats  # (column,)
    everyone: Floats  # all series' statistics, (statistic, column)
    free: Bools
    offsets: Floats | None
    trials: Floats | None

    @cached_property
    def statistics(self) -> Floats:
        return self.everyone[self.place]

    @cached_property
    def own_coupling(self) -> Floats:
        """Its own blocks, (own lags + 1, statistic, statistic)."""
        links, size = self.links, len(self.statistics)
        own = links.where(
            (links.column >= self.place.start) & (links.column < self.place.stop) & (links.shift > 0)
        )
        coupling = np.zeros((own.lags + 1, size, size))
        coupling[own.shift, own.row, own.column - self.place.start] = own.weight
        return coupling

    @property
    def own_lags(self) -> int:
        return len(self.own_coupling) - 1

    def natural(self, rows: Ints) -> Floats:
        """The natural parameters of its interaction statistics at some rows."""
        natural = np.empty((len(self.statistics), rows.size))
        natural[:] = self.theta[: len(natural), None]
        if self.offsets is not None:
            natural += self.offsets[:, rows]
        moves.add_neighbours(natural, rows, self.everyone, *self.links[1:])
        return natural

    def independent_sets(self) -> list[Ints]:
        """Its free rows, in sets whose members are not each other's neighbours."""
        lags = np.flatnonzero(self.own_coupling.any(axis=(1, 2)))
        period = next(period for period in count(1) if (lags % period).all())
        rows = np.flatnonzero(self.free)
        return [part for phase in range(period) if (part := rows[rows % period == phase]).size]

    def set_statistics(self, rows: Ints, statistics: Floats) -> None:
        for line, entries in zip(self.statistics, statistics, strict=True):  # quicker than 2-D indexing
            line[rows] = entries

    def require(self, holds: bool | np.bool_, trouble: str) -> None:
        if not holds:
            raise InputError(
                f"Simulation diverged: {trouble} in {self.name!r}. See check(), and weaken its coupling "
                "or any offsets."
            )


class Update:
    """Redraws a series, one set of conditionally independent rows at a time."""

    def __init__(self, series: Series, overrelaxation: float) -> None:
        self.series, self.overrelaxation = series, overrelaxation
        self.sets = self.prepare()

    def prepare(self) -> list[Ints]:
        return self.series.independent_sets()

    def sweep(self, rng: np.random.Generator) -> None:
        for rows in self.sets:
            self.redraw(rows, self.series.natural(rows), rng)

    def redraw(self, rows: Ints, natural: Floats, rng: np.random.Generator) -> None:
        values = self.draw(rows, natural, rng)
        self.series.values[rows] = values
        self.series.set_statistics(rows, self.series.family.statistics(values))

    def draw(self, rows: Ints, natural: Floats, rng: np.random.Generator) -> Floats:
        raise NotImplementedError

    def finish(self) -> None:
        """Bring the values up to date, if sweeps keep only the statistics."""


class StatisticUpdate(Update):
    """An update that works on the statistics alone, and finds the values at the end."""

    def finish(self) -> None:
        series = self.series
        series.values[series.free] = values_from(series.family, series.statistics[0, series.free])


class GaussianUpdate(StatisticUpdate):
    """The whole series from its banded precision, with Adler's over-relaxation."""

    def prepare(self) -> list[Ints]:
        series, precision = self.series, self.series.theta[1]
        series.require(precision > 0, "the precision is not positive")
        self.factor = None
        if not 0 < series.own_lags <= MAX_BAND:
            return series.independent_sets()
        rows, weights = np.flatnonzero(series.free), np.append(series.own_coupling, 0.0)
        band = np.zeros((series.own_lags + 1, rows.size))
        band[0] = precision
        for step in range(1, min(len(band), rows.size)):
            band[step, :-step] = -weights[np.minimum(rows[step:] - rows[:-step], len(band))]
        self.factor, failed = lapack.dpbtrf(band, lower=1)
        series.require(not failed, "the own lags outweigh the precision")
        return [rows]

    def redraw(self, rows: Ints, natural: Floats, rng: np.random.Generator) -> None:
        statistic, precision, alpha = self.series.statistics[0], self.series.theta[1], self.overrelaxation
        present = statistic[rows]
        pull = (1 + alpha) * (natural[0] - precision * present)
        noise = np.sqrt(1 - alpha**2) * rng.standard_normal(rows.size)
        if self.factor is None:
            step = pull / precision + noise / np.sqrt(precision)
        else:
            whitened = lapack.dtbtrs(self.factor, pull, uplo="L")[0]
            step = lapack.dtbtrs(self.factor, whitened + noise, uplo="L", trans="T")[0]
        statistic[rows] = present + step


def values_from(family: Family, statistic: Floats) -> Floats:
    """A continuous family's values; any that round onto the edge of an open support move inside it."""
    values = family.from_statistic(statistic)
    for edge, inside in ((0.0, TINY), (1.0, NEARLY_ONE)):
        if not family.contains(np.array([edge]))[0]:
            values[values == edge] = inside
    return values


class CountUpdate(Update):
    def redraw(self, rows: Ints, natural: Floats, rng: np.random.Generator) -> None:
        series, precision = self.series, self.series.theta[1]
        counts, statistic = series.values[rows], series.statistics[0][rows]
        depth = rng.exponential(2 / precision, rows.size)
        root = isinstance(series.family, Count) and series.family.transform == "sqrt"
        centre, uniform = natural[0] / precision, rng.random(rows.size)
        moves.slice_counts(counts, statistic, centre, depth, uniform, self.overrelaxation, root)
        series.require(counts.max() < MAX_COUNT, "a count passed 2^53")
        series.values[rows], series.statistics[0][rows] = counts, statistic


class PoissonUpdate(Update):
    def draw(self, rows: Ints, natural: Floats, rng: np.random.Generator) -> Floats:
        self.series.require(natural.max() < np.log(MAX_COUNT), "a mean passed 2^53")
        return rng.poisson(np.exp(natural[0])).astype(float)


class GammaUpdate(Update):
    def draw(self, rows: Ints, natural: Floats, rng: np.random.Generator) -> Floats:
        shape = 1 + self.series.theta[1:].sum()  # the exponential has no own statistic
        self.series.require(natural.min() > 0 and shape > 0, "the rate or shape is not positive")
        return np.maximum(rng.standard_gamma(shape, rows.size) / natural[0], TINY)


class BetaUpdate(StatisticUpdate):
    def redraw(self, rows: Ints, natural: Floats, rng: np.random.Generator) -> None:
        shapes = natural + 1
        self.series.require(shapes.min() > 0, "a shape is not positive")
        # Gamma draws in logs, since a small shape puts values closer to 0 or 1 than a float can hold.
        logs = np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
        self.series.set_statistics(rows, logs - np.logaddexp(*logs))


class BinomialUpdate(Update):
    def draw(self, rows: Ints, natural: Floats, rng: np.random.Generator) -> Floats:
        assert self.series.trials is not None
        chance = 0.5 + 0.5 * np.tanh(natural[0] / 2)
        return rng.binomial(self.series.trials[rows].astype(np.int64), chance).astype(float)


class IntervalUpdate(Update):
    """A user's continuous family: slice sampling that shrinks from the whole support."""

    def prepare(self) -> list[Ints]:
        family = self.series.family
        assert isinstance(family, Tabulated)
        self.knots = np.array(family.points, dtype=float)
        self.table = np.vstack([_own_log_weights(self.series, self.knots) + family.base, family.interaction])
        return super().prepare()

    def _interpolated(self, x: Floats, natural: Floats) -> tuple[Floats, Floats]:
        """The statistics and the log density."""
        lines = np.empty((len(self.table), x.size))
        moves.interpolate(lines, x, self.knots, self.table)
        return lines[1:], lines[0] + (natural * lines[1:]).sum(axis=0)

    def redraw(self, rows: Ints, natural: Floats, rng: np.random.Generator) -> None:
        series, present = self.series, self.series.values[rows]
        series.require(np.isfinite(natural).all(), "a natural parameter overflowed")
        level = self._interpolated(present, natural)[1] - rng.standard_exponential(rows.size)
        lower, upper = np.full(rows.size, self.knots[0]), np.full(rows.size, self.knots[-1])
        while rows.size:
            x = rng.uniform(lower, upper)
            statistics, density = self._interpolated(x, natural)
            series.values[rows] = x
            series.set_statistics(rows, statistics)
            lower, upper = np.where(x < present, x, lower), np.where(x < present, upper, x)
            left = np.flatnonzero(density < level)
            present, level, lower, upper = present[left], level[left], lower[left], upper[left]
            rows, natural = rows[left], natural.take(left, axis=1)


class TableUpdate(Update):
    """A finite family, site by site."""

    BATCH = 1 << 22  # weights held at once

    def prepare(self) -> list[Ints]:
        self.tabulate()
        return [
            batch
            for rows in super().prepare()
            for batch in np.array_split(rows, -(-rows.size * self.points.size // self.BATCH))
        ]

    def tabulate(self) -> None:
        series = self.series
        if series.trials is None:
            self.points, base = series.family.table()
            self.base = base + _own_log_weights(series, self.points)
        else:
            self.points = np.arange(series.trials.max() + 1)
            failures = self.points[:, None] - self.points  # a row for each number of trials
            self.base = -gammaln(self.points + 1) - gammaln(np.maximum(failures + 1, 0))
        self.table = np.ascontiguousarray(series.family.statistics(self.points), dtype=float)

    def weights(self, rows: Ints, natural: Floats) -> Floats:
        trials, flat = self.series.trials, np.empty(rows.size * self.points.size + LANES)
        kinds = np.zeros_like(rows) if trials is None else trials[rows].astype(np.int64)
        finite_moves.set_weights(flat, np.atleast_2d(self.base), kinds, natural, self.table)
        return flat[:-LANES].reshape(rows.size, -1)

    def redraw(self, rows: Ints, natural: Floats, rng: np.random.Generator) -> None:
        levels = np.empty_like(rows)
        finite_moves.draw_levels(levels, self.weights(rows, natural), rng.random(rows.size))
        self.store(rows, levels)

    def store(self, rows: Ints, levels: Ints) -> None:
        self.series.values[rows] = self.points[levels]
        self.series.set_statistics(rows, self.table.take(levels, axis=1))


class ChainUpdate(TableUpdate):
    """A finite family with few levels, the whole series at once.

    Own-lag terms are measured from level 0. A held cell can then stand in the chain as level 0, while its
    true statistics act through the natural parameters of its neighbours.
    """

    def prepare(self) -> list[Ints]:
        self.tabulate()
        size, lags = self.points.size, self.series.own_lags
        states, excess = np.arange(size**lags), self.table - self.table[:, :1]
        energy = sum(
            (excess.T @ self.series.own_coupling[lag] @ excess)[states // size ** (lag - 1) % size]
            for lag in range(1, lags + 1)
        )
        self.log_pair = energy - np.max(energy)
        pair = np.exp(self.log_pair).reshape(size, -1, size).transpose(1, 2, 0)
        self.pair = np.ascontiguousarray(np.pad(pair, [(0, 0), (0, 0), (0, -size % LANES)]))
        rows = np.flatnonzero(self.series.free)
        # Held cells more than `lags` after a free one add nothing to the chain.
        self.steps = np.cumsum(np.minimum(np.diff(rows, prepend=rows[0] - 1), lags + 1)) - 1
        return [rows]

    @property
    def fits_in_floats(self) -> bool:
        return bool(-self.log_pair.min() * (self.series.own_lags + 1) < LOG_RANGE)

    def sweep(self, rng: np.random.Generator) -> None:
        (rows,), length = self.sets, self.steps[-1] + 1
        self.series.set_statistics(rows, self.table[:, 0])
        weights = self.weights(rows, self.series.natural(rows))
        if length > rows.size:
            free, weights = weights, np.zeros((length, self.points.size))
            weights[:, 0], weights[self.steps] = 1.0, free
        levels, future = np.empty(length, dtype=np.int64), np.empty((length + 1, len(self.log_pair)))
        finite_moves.draw_chain(
            levels, weights, self.pair, future, np.empty(self.pair.shape[2]), rng.random(length)
        )
        self.store(rows, levels[self.steps])


def _own_log_weights(series: Series, points: Floats) -> Floats:
    return series.theta[len(series.statistics) :] @ series.family.own_statistics(points)


_BY_LAW: dict[Law, type[Update]] = {
    Law.GAUSSIAN: GaussianUpdate,
    Law.COUNT: CountUpdate,
    Law.POISSON: PoissonUpdate,
    Law.EXPONENTIAL: GammaUpdate,
    Law.GAMMA: GammaUpdate,
    Law.BETA: BetaUpdate,
    Law.BINOMIAL: BinomialUpdate,
    Law.TABLE: TableUpdate,
}


def choose_update(series: Series, overrelaxation: float) -> Update:
    family = series.family
    if family.law == Law.TABLE and not family.discrete:
        return IntervalUpdate(series, overrelaxation)
    if family.law in (Law.TABLE, Law.BINOMIAL) and series.own_lags:
        levels = family.table()[0].size if series.trials is None else int(series.trials.max()) + 1
        if levels > 1 and levels ** (series.own_lags + 1) <= MAX_TRANSITIONS:
            chain = ChainUpdate(series, overrelaxation)
            if chain.fits_in_floats:
                return chain
    return _BY_LAW[family.law](series, overrelaxation)
