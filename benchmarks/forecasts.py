"""How often 90% forecast intervals cover fresh values: `python -m benchmarks.forecasts`.

Each trial fits the first rows of a fresh sample and forecasts the rest. An interval of a discrete series
holds whole values, and so covers more than it says; "randomised" breaks those ties, and should be 90.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import cestgm_bayes as cg
from benchmarks import scoring
from benchmarks.generators import Rng, Sample, autoregressions, cestgm, sample_of, simulated, var_tree

PAST, STEPS, SERIES, LEVEL, PATHS, FUTURES = 500, 20, 10, 0.9, 200, 100
ROWS = PAST + STEPS
HORIZONS = {"step 1": slice(0, 1), "steps 2-5": slice(1, 5), "steps 6-20": slice(5, 20)}
CONSTRAINED = cg.Process(
    {"arrivals": "poisson", "wait": "gamma", "share": "beta"},
    {"arrivals": 2.0, "wait": (1, 1.5), "share": (1, 2)},
    {
        ("arrivals", "arrivals", 1): -0.08,
        ("arrivals", "wait", 0): 0.1,
        ("share", "share", 1): [[0, -1.5], [-1.5, 0]],
    },
)


type Case = tuple[Sample, np.ndarray]  # the past, and what follows it as (future, step, series)


def split(sample: Sample) -> Case:
    frame = sample.frame.apply(lambda x: x.cat.codes if x.dtype == "category" else x)
    return replace(sample, frame=frame[:PAST]), frame[PAST:].to_numpy(float)[None]


def correlated(
    rng: Rng,
    slope: float,
    correlation: float,
    group: int,
    scale: Callable = np.positive,
    series: int = SERIES,
    **options: str,
) -> Case:
    """A function of AR(1) series of variance 1, which are correlated within groups, with many futures."""
    same = np.arange(series)[:, None] // group == np.arange(series) // group
    root = np.sqrt(1 - slope**2) * np.linalg.cholesky(correlation * same + (1 - correlation) * np.eye(series))
    past = autoregressions(rng, slope, PAST, series)
    futures = lfilter([1], [1, -slope], rng.standard_normal((FUTURES, STEPS, series)), axis=1)
    futures += slope ** np.arange(1, STEPS + 1)[:, None] * past[-1]
    return sample_of(scale(past @ root.T), same, **options), scale(futures @ root.T)


SCENARIOS: dict[str, Callable[[Rng], Case]] = {
    "mixed CEStGM": lambda rng: split(
        cestgm(rng, SERIES, ROWS, ("gaussian", "bernoulli", "binomial", "count", "ordinal"))
    ),
    "Poisson, gamma, beta": lambda rng: split(
        simulated(CONSTRAINED, ROWS, rng, families=CONSTRAINED.families)
    ),
    "persistent VAR": lambda rng: split(var_tree(rng, (0.75, 0.92), (0.05, 0.12), SERIES, ROWS)),
    "AR(1) 0.6, pairs with correlation 0.98": lambda rng: correlated(rng, 0.6, 0.98, 2),
    "AR(1) 0.95, independent": lambda rng: correlated(rng, 0.95, 0.0, 1),
    "AR(1) 0.95, fives with correlation 0.8": lambda rng: correlated(rng, 0.95, 0.8, 5),
    "AR(1) 0.95, not normal": lambda rng: correlated(rng, 0.95, 0.5, 2, np.sinh, families="continuous"),
    "AR(1) 0.95, a pair of counts": lambda rng: correlated(
        rng, 0.95, 0.5, 2, lambda path: np.floor(np.exp(1.5 + path)), series=2, families="count"
    ),
}


def trial(make: Callable[[Rng], Case], rng: Rng) -> dict[str, float]:
    """The percentage of values inside their interval."""
    past, truth = make(rng)
    fit = scoring.fit(past, draws=100, tune=50)
    paths = fit.forecast_paths(STEPS, random_seed=rng, paths=PATHS).to_numpy(float)
    paths = paths.reshape(PATHS, 1, *truth.shape[1:])
    tail = (1 - LEVEL) / 2
    lower, upper = np.quantile(paths, [tail, 1 - tail], axis=0, method="inverted_cdf")
    ties = rng.random(truth.shape) * ((paths == truth).sum(axis=0) + 1)
    rank = ((paths < truth).sum(axis=0) + ties) / (PATHS + 1)
    inside = (tail <= rank) & (rank < 1 - tail)
    parts = {"covered": (lower <= truth) & (truth <= upper), "randomised": inside}
    parts |= {name: inside[:, steps] for name, steps in HORIZONS.items()}
    return {name: 100 * part.mean() for name, part in parts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=8)
    trials, rows = parser.parse_args().trials, {}
    for name, make in SCENARIOS.items():
        found = pd.DataFrame(scoring.each(partial(trial, make), scoring.generators(name, trials)))
        rows[name] = found.mean().map("{:.1f}".format) + found.sem().map(" ± {:.1f}".format)
    title = f"Coverage of {LEVEL:.0%} forecast intervals, in %, ± its standard error over {trials} trials"
    scoring.show(title, pd.DataFrame(rows).T.rename_axis("process"))


if __name__ == "__main__":
    main()
