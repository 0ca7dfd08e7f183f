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

import cestgm_bayes as cg
from benchmarks import scoring
from benchmarks.generators import Rng, Sample, autoregressions, cestgm, sample_of, simulated, var_tree

PAST, STEPS, SERIES, LEVEL, PATHS = 500, 20, 10, 0.9, 200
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


def correlated(
    rng: Rng, slope: float, correlation: float, group: int, scale: Callable = np.positive, **options: str
) -> Sample:
    """A function of AR(1) series of variance 1, which are correlated within groups."""
    same = np.arange(SERIES)[:, None] // group == np.arange(SERIES) // group
    root = np.linalg.cholesky(correlation * same + (1 - correlation) * np.eye(SERIES))
    paths = np.sqrt(1 - slope**2) * autoregressions(rng, slope, ROWS, SERIES) @ root.T
    return sample_of(scale(paths), same, **options)


SCENARIOS: dict[str, Callable[[Rng], Sample]] = {
    "mixed CEStGM": lambda rng: cestgm(
        rng, SERIES, ROWS, ("gaussian", "bernoulli", "binomial", "count", "ordinal")
    ),
    "Poisson, gamma, beta": lambda rng: simulated(CONSTRAINED, ROWS, rng, families=CONSTRAINED.families),
    "persistent VAR": lambda rng: var_tree(rng, (0.75, 0.92), (0.05, 0.12), SERIES, ROWS),
    "AR(1) 0.6, pairs with correlation 0.98": lambda rng: correlated(rng, 0.6, 0.98, 2),
    "AR(1) 0.95, independent": lambda rng: correlated(rng, 0.95, 0.0, 1),
    "AR(1) 0.95, fives with correlation 0.8": lambda rng: correlated(rng, 0.95, 0.8, 5),
    "AR(1) 0.95, not normal": lambda rng: correlated(rng, 0.95, 0.5, 2, np.sinh, families="continuous"),
    "AR(1) 0.95, as counts": lambda rng: correlated(
        rng, 0.95, 0.5, 2, lambda path: np.floor(np.exp(1.5 + path)), families="count"
    ),
}


def trial(make: Callable[[Rng], Sample], rng: Rng) -> dict[str, float]:
    """The percentage of values inside their interval."""
    sample = make(rng)
    frame = sample.frame.apply(lambda x: x.cat.codes if x.dtype == "category" else x)
    fit = scoring.fit(replace(sample, frame=frame[:PAST]), draws=100, tune=50)
    truth = frame[PAST:].to_numpy(float)
    paths = fit.forecast_paths(STEPS, random_seed=rng, paths=PATHS).to_numpy(float).reshape(-1, *truth.shape)
    tail = (1 - LEVEL) / 2
    lower, upper = np.quantile(paths, [tail, 1 - tail], axis=0, method="inverted_cdf")
    rank = (paths < truth).mean(axis=0) + rng.random(truth.shape) * (paths == truth).mean(axis=0)
    inside = (tail <= rank) & (rank < 1 - tail)
    parts = {"covered": (lower <= truth) & (truth <= upper), "randomised": inside}
    parts |= {name: inside[steps] for name, steps in HORIZONS.items()}
    return {name: 100 * part.mean() for name, part in parts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=12)
    trials, rows = parser.parse_args().trials, {}
    for name, make in SCENARIOS.items():
        found = pd.DataFrame(scoring.each(partial(trial, make), scoring.generators(name, trials)))
        rows[name] = found.mean().map("{:.1f}".format) + found.sem().map(" ± {:.1f}".format)
    title = f"Coverage of {LEVEL:.0%} forecast intervals, in %, ± its standard error over {trials} trials"
    scoring.show(title, pd.DataFrame(rows).T.rename_axis("process"))


if __name__ == "__main__":
    main()
