"""The same kind of model in plain PyMC, with its stock steps: the baseline for the sampler's speed."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

WEIGHT, SLAB_SCALE = 0.5, 0.15


def guess_trials(frame: pd.DataFrame) -> dict[str, int]:
    """Columns of whole numbers are binomial, out of their largest value."""
    return {name: int(column.max()) for name, column in frame.items() if (column % 1 == 0).all()}


def plain_model(frame: pd.DataFrame, lags: int = 1, trials: Mapping[str, int] | None = None) -> pm.Model:
    """Site-wise terms at weight 1/2, and a normal slab on the standardised series.

    `trials` names the binomial columns (1 for a Bernoulli); the others are Gaussian.
    """
    trials = guess_trials(frame) if trials is None else trials
    x = frame.to_numpy(float)
    rows, nodes = x.shape
    mean, sd, scored = x.mean(axis=0), x.std(axis=0), slice(lags, rows - lags)
    z = (x - mean) / sd
    windows = np.hstack([z[shift : rows - 2 * lags + shift] for shift in range(2 * lags + 1)])
    first, second = np.triu_indices(nodes, 1)
    counted = np.array([name in trials for name in frame])
    binomial, gaussian = np.flatnonzero(counted), np.flatnonzero(~counted)
    size = np.array([trials[name] for name in frame.columns[binomial]])
    pairs = [f"{a} -- {b}" for a, b in zip(frame.columns[first], frame.columns[second], strict=True)]

    with pm.Model(coords={"pair": pairs}) as model:
        edge = pm.Bernoulli("edge", pm.Beta("inclusion", 1, max(1, nodes / 2 - 1)), dims="pair")
        block = SLAB_SCALE * pm.Normal("slab", shape=(2 * lags + 1, len(first))) * edge
        # coupling[lags + lag, b, a] multiplies b at t + lag in the field of a at t.
        coupling = pt.zeros((2 * lags + 1, nodes, nodes))[:, second, first].set(block)
        coupling = coupling[:, first, second].set(block[::-1])
        if lags:
            own, every = pm.Normal("own_lag", shape=(lags, nodes)), np.arange(nodes)
            coupling = coupling[:, every, every].set(pt.concatenate([own[::-1], pt.zeros((1, nodes)), own]))
        field = pm.Normal("intercept", 0, 2, shape=nodes) + windows @ coupling.reshape((-1, nodes))
        if len(gaussian):
            precision = pm.LogNormal("precision", shape=len(gaussian))
            error = precision * z[scored, gaussian] - field[:, gaussian]
            pm.Potential("gaussian", WEIGHT * (pt.log(precision) - error**2 / precision).sum() / 2)
        if len(binomial):
            log_odds = np.log(mean[binomial] / (size - mean[binomial])) + field[:, binomial] / sd[binomial]
            pm.Potential(
                "binomial", WEIGHT * (x[scored, binomial] * log_odds - size * pt.softplus(log_odds)).sum()
            )
    return model


def sample_plain(
    frame: pd.DataFrame,
    draws: int,
    tune: int,
    chains: int = 1,
    random_seed: int = 1,
    lags: int = 1,
    trials: Mapping[str, int] | None = None,
) -> tuple[xr.DataArray, float]:
    """The indicators (chain, draw, pair), labelled as in `fit.idata`, and the CPU seconds they took.

    The seconds include tuning. They start after the first sweep, in which PyMC is still compiling.
    """
    clock: list[float] = []

    def tick(**_: Any) -> None:
        clock.append(time.process_time())

    with plain_model(frame, lags, trials) as model:
        smooth = [variable for variable in model.free_RVs if variable.name != "edge"]
        idata = pm.sample(
            draws,
            tune=tune,
            chains=chains,
            cores=1,
            step=[pm.NUTS(smooth), pm.BinaryGibbsMetropolis([model["edge"]])],
            initvals={"edge": np.zeros(len(model.coords["pair"]), dtype=int)},
            var_names=["edge"],
            random_seed=random_seed,
            callback=tick,
            progressbar=False,
            compute_convergence_checks=False,
        )
    return idata.posterior["edge"].astype(np.int8), clock[-1] - clock[0]
