"""Series drawn without the package's simulator, and what is known about them."""

import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import cestgm_bayes as cg
from cestgm_bayes.errors import ConvergenceWarning, DataWarning

# x_t = A x_{t-1} + unit noise: a raises b, b lowers c, and d is alone. The columns are MEAN + UNIT * x.
NAMES, ROWS = ["a", "b", "c", "d"], 1000
A = np.array([[0.5, 0, 0, 0], [0.4, 0, 0, 0], [0, -0.4, 0.5, 0], [0, 0, 0, 0.6]])
MEAN, UNIT = np.array([10.0, -3.0, 0.0, 0.0]), np.array([2.0, 0.1, 30.0, 1.0])
# From expanding the log density, -sum |x_t - A x_{t-1}|² / 2.
PRECISION = (np.eye(4) + A.T @ A) / np.outer(UNIT, UNIT)
NEXT = A.T / np.outer(UNIT, UNIT)  # [i, j] multiplies i at t and j at t + 1
ODD_NAMES = ["<b>x</b>", "$a_b$", "=SUM(A1)", "a/b", "draw"]


def var_table(rng, rows=ROWS):
    x = rng.normal(size=(rows + 100, 4))
    for t in range(1, len(x)):
        x[t] += A @ x[t - 1]
    return pd.DataFrame(MEAN + UNIT * x[100:], columns=NAMES)


def ar(rng, slope, rows):
    """With unit innovations."""
    return lfilter([1], [1, -slope], rng.normal(size=rows + 300))[300:]


def markov_chain(rng, transition, rows):
    cumulative, states = np.cumsum(transition, axis=1), [0]
    for uniform in rng.random(rows + 50):
        states.append(np.searchsorted(cumulative[states[-1]], uniform))
    return np.array(states[-rows:])


def quick_fit(table, draws=100, chains=1, **options):
    """A short run, on data that may be odd on purpose."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", DataWarning)
        model = cg.Model(pd.DataFrame(table), **options)
        return model.fit(draws, 50, chains, random_seed=1, progressbar=False, cores=1)
