import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import cestgm_bayes as cg
from cestgm_bayes.errors import DataWarning


@pytest.fixture(autouse=True)
def no_advice():
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        yield


@pytest.fixture
def quick():
    return {"draws": 100, "tune": 50, "chains": 1, "random_seed": 1}


@pytest.fixture
def linked():
    """Four AR(1) series; b also takes `strength` times a, `lag` rows earlier."""

    def simulate(rows, seed, strength=0.6, lag=1, own=0.4):
        x = lfilter([1], [1, -own], np.random.default_rng(seed).standard_normal((4, rows + 50)))
        x[1] += lfilter([strength], [1, -own], np.roll(x[0], lag))
        return pd.DataFrame(x.T[50:], columns=list("abcd"))

    return simulate


@pytest.fixture
def panel(linked):
    """Six subjects, with covariates, gaps, missing cells, varying trials and each sign-free family."""
    rng, frame = np.random.default_rng(3), linked(480, 3, strength=1.0)
    trials = rng.integers(3, 9, 480)
    frame = frame.assign(
        c=np.exp(frame["c"]),
        d=np.where(frame["d"] > 0, "yes", "no"),
        cases=rng.poisson(2, 480),
        kind=rng.choice(list("uvw"), 480),
        rating=rng.integers(1, 5, 480),
        hits=rng.binomial(trials, 0.4),
    )
    series = list(frame)
    frame = frame.mask(rng.random(frame.shape) < 0.05).assign(
        id=np.arange(480) // 80, day=np.arange(480) % 80, trials=trials, dose=rng.standard_normal(480)
    )
    families = {"cases": "count", "rating": "ordinal", "hits": cg.Binomial("trials"), "c": "continuous"}
    frame = frame.drop(index=[*range(30, 40), 100]).sample(frac=1, random_state=0)
    return cg.Model(frame, series, families, subject="id", time="day", covariates="dose")
