"""The bias that covariates give a Gaussian node's precision and own lags, and the tilt that undoes it.

A flexible trend empties the lowest frequencies, so the fit takes them to be quiet, and chance agreement
there passes for an edge. The restricted likelihood has the further factor det(information about the
covariates' coefficients) ^ (1/2); integrating those coefficients divides by it once more.
"""

import numpy as np

from cestgm_bayes.arrays import Floats
from cestgm_bayes.inference.pilot.linearise import Linearised
from cestgm_bayes.inference.point import core_gradients, evaluate
from cestgm_bayes.inference.terms.records import NORMAL, Point

RIDGE = 1e-7  # columns can be collinear on the scored rows


def covariate_tilt(point: Point, power: Floats) -> Floats:
    """The slope of log det ^ (power / 2). The intercept's share is left to the prior on memory."""
    layout, start = point.terms.layout, point.x.copy()
    cores, counts = np.diff(layout.group_start[: 2 * layout.nodes + 1]).reshape(2, -1)
    counts = counts * (point.terms.kind == NORMAL)
    if not counts.any():
        return np.zeros(layout.own_size)
    local = Linearised(point, np.empty(0, dtype=np.int64)).local
    directions = np.zeros((counts.max(), layout.own_size))
    for node in np.flatnonzero(counts).tolist():
        matrix = local.information[local.matrix_start[node] : local.matrix_start[node + 1]]
        rows = np.r_[0, cores[node] + np.arange(counts[node])]
        information = matrix.reshape(local.sizes[node], -1)[np.ix_(rows, rows)]
        factor = np.linalg.cholesky(information + RIDGE * np.trace(information) * np.eye(len(rows)))
        positions = np.r_[layout.group_start[node], layout.group(layout.nodes + node)]
        directions[: counts[node], positions] = np.linalg.inv(factor)[1:]

    def gradients(change: Floats | float) -> Floats:
        point.x[: layout.own_size] = start[: layout.own_size] + change
        return core_gradients(point)

    # The term is quadratic in these directions, so second differences give the log determinant's slope.
    middle, tilt = gradients(0.0), np.zeros(layout.own_size)
    for direction in directions:
        tilt[: len(middle)] += 2 * middle - gradients(direction) - gradients(-direction)
    point.x[:] = start
    evaluate(point)
    tilt[: len(middle)] *= np.repeat(power / 2 * (counts > 0), cores)
    return tilt
