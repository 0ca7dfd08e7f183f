"""Gibbs sweeps over a table of values: the engine under simulation, replicates and forecasts."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cestgm_bayes.arguments import whole_number
from cestgm_bayes.arrays import Bools, Floats, Ints
from cestgm_bayes.errors import InputError
from cestgm_bayes.families import Binomial, Family, Tabulated
from cestgm_bayes.families.base import is_count
from cestgm_bayes.process.updates import Series, choose_update

if TYPE_CHECKING:
    from cestgm_bayes.process.process import Process

THREADED_ROWS = 1500  # in shorter runs Python's lock, not the arithmetic, sets the pace


def gibbs(
    process: "Process",
    start: Floats,
    sweeps: int,
    rng: np.random.Generator,
    *,
    fixed: Bools | None = None,
    offsets: Floats | None = None,
    trials: Mapping[str, Floats] | None = None,
    boundaries: Sequence[int] | Ints | None = None,
    outside: Floats | None = None,
    overrelaxation: float = 0.0,
) -> Floats:
    """Redraw every free cell `sweeps` times from its law given all others, and return the values.

    start: (series, row), on the data's scale, with a level as its position. Not changed. NaN in a free cell
        stands for any value; `BurnIn.start` is a better one.
    fixed: (series, row), or anything that broadcasts to it. True cells keep their start value.
    offsets: (S, row), added to the natural parameters; `process.slices` says whose each line is.
    trials: for some binomial series by name, the trials in each row.
    boundaries: 0, the first row of each later segment, and the number of rows. No lag crosses one, so
        many short runs are quickest as segments of one call.
    outside: (S,), the statistics of the rows beyond each end of a segment. The default, zero, is the paper's
        reflective end; `BurnIn.outside`, the stationary mean, disturbs the ends far less.
    overrelaxation: from 0 to below 1, for Gaussian-type and count series. It changes the speed, not the law.

    Nothing here pads, burns in or checks existence: `measure_burn_in` gives the settings. A run that
    overflows, or meets a rate or shape that is not positive, raises InputError.
    """
    sweeps = whole_number(sweeps, "sweeps", 0)
    if not 0 <= overrelaxation < 1:
        raise InputError(f"overrelaxation must be from 0 to below 1, not {overrelaxation!r}.")
    start = np.asarray(start, dtype=float)
    if start.ndim != 2 or len(start) != len(process.names) or not start.size:
        raise InputError(f"start must have shape ({len(process.names)}, rows), not {start.shape}.")
    rows, size = start.shape[1], process.statistic_count
    columns, width = _lay_out(boundaries, rows, process.links.lags)

    def spread(table: Any, filler: Any = 0.0) -> np.ndarray:
        wide = np.full((*table.shape[:-1], width), filler)
        wide[..., columns] = table
        return wide

    free = spread(~_shaped(False if fixed is None else fixed, start.shape, "fixed").astype(bool), False)
    offsets = None if offsets is None else spread(_shaped(offsets, (size, rows), "offsets"))
    statistics = np.repeat(
        _shaped(0.0 if outside is None else outside, (size,), "outside")[:, None], width, 1
    )
    values, limits, updates = spread(start), _trials(process, trials or {}, rows), []
    for index, (name, family) in enumerate(process.families.items()):
        place, links = process.slices[name], process.links.into(process.slices[name])
        series = Series(
            name,
            family,
            process.theta[name],
            place,
            links._replace(row=links.row - place.start),
            values[index],
            statistics,
            free[index],
            None if offsets is None else offsets[place],
            spread(limits[name]) if name in limits else None,
        )
        _initialise(series, columns)
        if series.free.any():
            updates.append(choose_update(series, float(overrelaxation)))
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(sweeps):
            for update in updates:
                update.sweep(rng)
        for update in updates:
            update.finish()
            series = update.series
            series.require(np.isfinite(series.values + series.statistics).all(), "values overflowed")
    return values[:, columns]


def _shaped(value: Any, shape: tuple[int, ...], what: str) -> Floats:
    try:
        array = np.broadcast_to(np.asarray(value, dtype=float), shape)
    except ValueError:
        raise InputError(f"{what} must be numbers of shape {shape}, not {np.shape(value)}.") from None
    if not np.isfinite(array).all():
        raise InputError(f"{what} must be finite.")
    return array


def _lay_out(boundaries: Sequence[int] | Ints | None, rows: int, lags: int) -> tuple[Ints, int]:
    """Each row's column, and the number of columns, with `lags` held columns around every segment."""
    edges = np.asarray([0, rows] if boundaries is None else boundaries)
    if edges.dtype.kind not in "iu" or edges.ndim != 1 or edges.size < 2:
        raise InputError("boundaries must list whole row numbers, from 0 to the number of rows.")
    lengths: Ints = np.subtract(edges[1:], edges[:-1], dtype=np.int64)
    if edges[0] != 0 or edges[-1] != rows or (lengths < 0).any():
        raise InputError(f"boundaries must rise from 0 to the number of rows, {rows}.")
    return np.arange(rows) + lags * np.repeat(np.arange(1, edges.size), lengths), rows + lags * edges.size


def _trials(process: "Process", given: Mapping[str, Floats], rows: int) -> dict[str, Floats]:
    usual = {name: f.trials for name, f in process.families.items() if isinstance(f, Binomial)}
    if unknown := set(given) - set(usual):
        raise InputError(f"trials names {sorted(unknown)}, which are not binomial series of the process.")
    trials = {name: _shaped(given.get(name, usual[name]), (rows,), f"trials of {name!r}") for name in usual}
    for name, counts in trials.items():
        if not is_count(counts).all():
            raise InputError(f"trials of {name!r} must be whole numbers from 0.")
    return trials


def _initialise(series: Series, columns: Ints) -> None:
    family, values, free = series.family, series.values[columns], series.free[columns]
    if (blank := np.isnan(values) & free).any():
        values[blank] = any_value(family)
    if series.trials is None:
        valid = family.contains(values)
    else:
        values[free] = np.minimum(values, series.trials[columns])[free]
        valid = is_count(values) & (values <= series.trials[columns])
    if not valid.all():
        row = valid.argmin()
        raise InputError(f"start has {values[row]:g} in row {row} of {series.name!r}; use {family.domain}.")
    series.values[columns], series.statistics[:, columns] = values, family.statistics(values)


def any_value(family: Family) -> float:
    """A point of the support."""
    if isinstance(family, Tabulated):
        return family.points[0]
    return 0.0 if family.discrete else 0.5
