"""Independent answers for simulation tests: dense transfer matrices, enumeration and Monte Carlo error."""

from itertools import product

import numpy as np

from cestgm_bayes import Process


def chain(family, theta, *own):
    """One series with the given coefficients at lags 1, 2, ..."""
    return Process({"x": family}, {"x": theta}, {("x", "x", lag): v for lag, v in enumerate(own, start=1)})


def assert_mean(draws, expected, errors=4.5):
    """The mean of independent draws (first axis) is within its Monte Carlo error of the truth."""
    draws = np.asarray(draws, dtype=float)
    error = draws.std(axis=0, ddof=1) / np.sqrt(len(draws))
    np.testing.assert_array_less(np.abs(draws.mean(axis=0) - expected), errors * error + 1e-9)


def batch_means(terms, batches=50):
    return np.asarray(terms)[: len(terms) // batches * batches].reshape(batches, -1, *terms.shape[1:]).mean(1)


def assert_moments(path, mean, covariance, lagged):
    """A (row, column) path has this mean, covariance and cov(x_t, x_{t+1})."""
    centred = np.asarray(path, dtype=float).reshape(len(path), -1) - mean
    assert_mean(batch_means(centred), 0)
    assert_mean(batch_means(centred[:, :, None] * centred[:, None, :]), covariance)
    assert_mean(batch_means(centred[:-1, :, None] * centred[1:, None, :]), lagged)


def statistics(process, values):
    """(row, statistic) from (series, row)."""
    return np.vstack([f.statistics(x) for f, x in zip(process.families.values(), values, strict=True)]).T


def own_energy(process, values):
    energy = 0.0
    for (name, family), x in zip(process.families.items(), values, strict=True):
        energy += process.theta[name] @ np.vstack([family.statistics(x), family.own_statistics(x)])
        energy += family.log_base(x)
    return energy


def transfer_moments(process, *grids):
    """The moments of a one-lag process's statistics, on an evenly spaced grid for each series."""
    values = np.array(list(product(*grids)), dtype=float).T
    s, coupling = statistics(process, values), process.coupling()
    half = own_energy(process, values) / 2 + np.einsum("ia,ab,ib->i", s, coupling[0], s) / 4
    log_kernel = half[:, None] + s @ coupling[1] @ s.T + half
    kernel = power = np.exp(log_kernel - log_kernel.max())
    for _ in range(16):
        power = power @ power
        power /= power.max()
        power[power < 1e-100] = 0
    pair = power.sum(axis=0)[:, None] * kernel * power.sum(axis=1)
    pair /= pair.sum()
    mean = pair.sum(axis=1) @ s
    s = s - mean
    return mean, s.T @ (pair.sum(axis=1)[:, None] * s), s.T @ pair @ s


def log_density(process, values, offsets=0.0):
    """Of one (series, row) table with reflective ends, up to a constant."""
    s, coupling = statistics(process, values), process.coupling()
    energy = own_energy(process, values).sum() + (offsets * s.T).sum() + (s @ coupling[0] * s).sum() / 2
    return energy + sum((s[:-lag] @ coupling[lag] * s[lag:]).sum() for lag in range(1, len(coupling)))


def dense_precision(process, rows):
    """Of a Gaussian path with reflective ends, time-major."""
    coupling = process.coupling()
    matrix = np.kron(np.eye(rows), np.diag([theta[1] for theta in process.theta.values()]) - coupling[0])
    for lag in range(1, len(coupling)):
        band = np.kron(np.eye(rows, k=lag), coupling[lag])
        matrix -= band + band.T
    return matrix
