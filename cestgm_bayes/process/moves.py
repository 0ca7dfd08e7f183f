"""The compiled loops of simulation. Random numbers come in as arrays."""

import math

import numpy as np

from cestgm_bayes.arrays import F1, F2, I1
from cestgm_bayes.compiled.jit import inner, lean


@lean
def add_neighbours(natural: F2, rows: I1, statistics: F2, row: I1, column: I1, shift: I1, weight: F1) -> None:
    """natural[row, i] += weight × statistics[column, rows[i] + shift], over the links."""
    for link in range(row.size):
        target, source = natural[row[link]], statistics[column[link]]
        offset, factor = shift[link], weight[link]
        for i in range(rows.size):
            target[i] += factor * source[np.uint64(rows[i] + offset)]


@lean
def autoregress(path: F2, stacked: F2, lags: int) -> None:
    """Turn the noise in path[lags:] into a VAR; `stacked` multiplies the last rows, the earliest first."""
    series = path.shape[1]
    for time in range(lags, path.shape[0]):
        for target in range(series):
            total = 0.0
            for lag in range(lags):
                past, weights = path[time - lags + lag], stacked[target, lag * series :]
                for source in range(series):
                    total += weights[source] * past[source]
            path[time, target] += total


@lean
def interpolate(out: F2, x: F1, knots: F1, table: F2) -> None:
    """Each line of `table` at x. Quicker than np.interp's search when the knots are evenly spaced."""
    last = knots.size - 2
    for i in range(x.size):
        cell = min(int((x[i] - knots[0]) / (knots[-1] - knots[0]) * (last + 1)), last)
        while cell > 0 and x[i] < knots[cell]:
            cell -= 1
        while cell < last and x[i] > knots[cell + 1]:
            cell += 1
        share = (x[i] - knots[cell]) / (knots[cell + 1] - knots[cell])
        for line in range(table.shape[0]):
            out[line, i] = table[line, cell] + share * (table[line, cell + 1] - table[line, cell])


@inner
def _scale(count: float, root: bool) -> float:
    return math.sqrt(count) if root else math.log(1.0 + count)


@inner
def _unscale(t: float, root: bool) -> float:
    return t * t if root else math.exp(t) - 1.0


@lean
def slice_counts(counts: F1, t: F1, centre: F1, depth: F1, uniform: F1, reflect: float, root: bool) -> None:
    """One slice-sampling step for each count and its statistic t, at a cost that is the same for any mean.

    Spread count x evenly over [t(x), t(x + 1)). The counts with (t - centre)² at most `depth` above this
    one's then fill an interval. Draw from it, or with probability `reflect` take the mirror image in it.
    """
    for i in range(counts.size):
        radius = math.sqrt((t[i] - centre[i]) ** 2 + depth[i])
        least = min(np.ceil(_unscale(max(centre[i] - radius, 0.0), root)), counts[i])
        most = max(np.floor(_unscale(max(centre[i] + radius, 0.0), root)), counts[i])
        if least == most:
            continue
        lower, upper = _scale(least, root), _scale(most + 1, root)
        if uniform[i] < reflect:
            point = lower + upper - t[i] - uniform[i] / reflect * (_scale(counts[i] + 1, root) - t[i])
        else:
            point = lower + (uniform[i] - reflect) / (1 - reflect) * (upper - lower)
        counts[i] = min(max(np.floor(_unscale(point, root)), least), most)
        t[i] = _scale(counts[i], root)
