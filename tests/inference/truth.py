"""Node terms straight from the model's definition, on the user's scale.

`values` maps a parameter's label to an array with an entry for each of several points.
"""

from itertools import pairwise, product

import numpy as np
from scipy import stats
from scipy.special import logsumexp

MOST_PATHS = 5000  # enumerated; longer segments get a plain forward pass


def theta(model, values, name):
    family = model.families[name]
    return np.column_stack(
        [values[f"{name}: {label}"] for label in family.statistic_names + family.own_names]
    )


def block(model, values, first, second, lag):
    """(point, i, j) for statistic i of `first` at t and j of `second` at t + lag."""
    if lag < 0 or (lag == 0 and model.names.index(first) > model.names.index(second)):
        return block(model, values, second, first, -lag).mT

    def factors(name):
        labels = model.families[name].statistic_names
        return [f"{name}({label})" for label in labels] if len(labels) > 1 else [name]

    later = f"[t+{lag}]" if lag else "[t]"
    rows = [[values[f"{i}[t] * {j}{later}"] for j in factors(second)] for i in factors(first)]
    return np.array(rows).transpose(2, 0, 1)


def field(model, values, name, rows, own_lags):
    """The natural parameters (point, statistic, row). Without `own_lags`, only the end rows reach into it."""
    natural = theta(model, values, name)[:, : len(model.families[name].statistic_names), None]
    natural = np.repeat(natural, len(rows), axis=2)
    for other, x in zip(model.names, model.dataset.values, strict=True):
        statistics = model.families[other].statistics(x)
        if other == name and not own_lags:
            statistics = statistics * ~np.isin(np.arange(len(x)), rows)
        for lag in range(-model.lags, model.lags + 1):
            if lag or other != name:
                natural += block(model, values, name, other, lag) @ statistics[:, rows + lag]
    return natural


def site_densities(family, x, natural, own):
    first = natural[:, 0]
    match family.name:
        case "gaussian" | "continuous" | "positive" | "proportion":
            return stats.norm.logpdf(family.statistics(x)[0], first / own, own**-0.5)
        case "binomial":
            return stats.binom.logpmf(x, family.trials, stats.logistic.cdf(first))
        case "poisson":
            return stats.poisson.logpmf(x, np.exp(first))
        case "exponential":
            return stats.expon.logpdf(x, scale=1 / first)
        case "gamma":
            return stats.gamma.logpdf(x, own + 1, scale=1 / first)
        case "beta":
            return stats.beta.logpdf(x, first + 1, natural[:, 1] + 1)
    energy = state_energies(family, support(family, x), natural, own)
    return energy[:, np.arange(len(x)), x.astype(int)] - logsumexp(energy, axis=2)


def support(family, x):
    return np.arange(2 * x.max() + 20) if family.name == "count" else family.table()[0]


def state_energies(family, points, natural, own):
    """(point, row, state)"""
    alone = own @ family.own_statistics(points) + family.log_base(points)
    return natural.mT @ family.statistics(points) + alone[:, None]


def gaussian_chain(y, natural, precision, own_lags):
    matrix = precision[:, :, None] * np.eye(len(y))
    for lag, coefficient in enumerate(own_lags, start=1):
        matrix -= coefficient * (np.eye(len(y), k=lag) + np.eye(len(y), k=-lag))
    values = np.linalg.eigvalsh(matrix)
    error = y - np.linalg.solve(matrix, natural.mT)[..., 0]
    density = (np.log(abs(values)).sum(axis=1) - np.vecdot(error, np.matvec(matrix, error))) / 2
    return np.where(values[:, 0] > 0, density, -np.inf)


def finite_chain(path, energy, couplings):
    """`couplings[lag - 1]` is (point, earlier state, later state)."""
    _, rows, states = energy.shape

    def energy_of(paths):
        total = energy[:, np.arange(rows), paths].sum(axis=-1)
        for lag, coupling in enumerate(couplings, start=1):
            total += coupling[:, paths[:, :-lag], paths[:, lag:]].sum(axis=-1)
        return total

    if states**rows <= MOST_PATHS:
        every = energy_of(np.array(list(product(range(states), repeat=rows))))
    else:
        every = energy[:, 0]  # (point, the latest states in turn)
        for t in range(1, rows):
            every = every[..., None] + np.expand_dims(energy[:, t], tuple(range(1, every.ndim)))
            for lag in range(1, every.ndim - 1):
                others = [axis for axis in range(1, every.ndim - 1) if axis != every.ndim - 1 - lag]
                every = every + np.expand_dims(couplings[lag - 1], others)
            every = logsumexp(every, axis=1) if t >= len(couplings) else every
    return energy_of(path[None])[:, 0] - logsumexp(every.reshape(len(every), -1), axis=1)


def log_term(model, values, name):
    """Up to a constant. The `lags` rows at the ends of each segment are given."""
    family, x = model.families[name], model.dataset.values[model.names.index(name)]
    own = theta(model, values, name)[:, len(family.statistic_names) :]
    own_lags = [block(model, values, name, name, lag) for lag in range(1, model.lags + 1)]
    site_wise = model.summary().loc[name, "term"] == "site" or not model.lags
    total = 0.0
    for start, end in pairwise(model.dataset.segments):
        rows = np.arange(start + model.lags, end - model.lags)
        natural = field(model, values, name, rows, site_wise)
        if site_wise:
            total += site_densities(family, x[rows], natural, own).sum(axis=1)
        elif not family.discrete:
            total += gaussian_chain(family.statistics(x[rows])[0], natural, own, own_lags)
        else:
            points = support(family, x)
            table = family.statistics(points)
            energy = state_energies(family, points, natural, own)
            total += finite_chain(x[rows].astype(int), energy, [table.T @ lag @ table for lag in own_lags])
    return total
