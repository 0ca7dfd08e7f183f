"""How often 90% forecast intervals cover fresh values: `python benchmarks/forecasts.py`.

Each trial simulates a few unrelated copies of a process, fits the first rows, and forecasts the rest.
"""

import argparse
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

import cestgm_bayes as cg
from cestgm_bayes.errors import ConvergenceWarning, DataWarning

ROWS, STEPS, SERIES, LEVEL = 500, 20, 10, 0.9
HORIZONS = {"step 1": (1, 1), "2-5": (2, 5), "6-20": (6, 20)}

type Maker = Callable[[np.random.Generator], pd.DataFrame]


def from_process(process: cg.Process) -> tuple[Maker, dict]:
    return lambda rng: process.simulate(ROWS + STEPS, rng), process.families


def persistent(
    values: Callable[[np.ndarray], np.ndarray], family: str, correlation: float = 0.5, series: int = 2
) -> tuple[Maker, dict]:
    """A function of correlated AR(1) 0.95 paths of variance 1."""
    noise = (1 - 0.95**2) * (correlation + (1 - correlation) * np.eye(series))
    process = cg.Process.from_var(0.95 * np.eye(series), noise)
    return lambda rng: values(process.simulate(ROWS + STEPS, rng)), dict.fromkeys(process.names, family)


MIXED = cg.Process(
    {"level": "gaussian", "state": "bernoulli", "events": "count", "grade": cg.Ordinal(4)},
    {"level": (0, 1.25), "state": -1.5, "events": (1, 3), "grade": (-1, -0.3, -0.9)},
    {
        ("level", "level", 1): 0.45,
        ("state", "state", 1): 1.0,
        ("events", "events", 1): 0.8,
        ("grade", "grade", 1): 0.4,
        ("level", "state", 1): 0.4,
        ("state", "events", 0): 0.6,
        ("level", "grade", 0): 0.2,
    },
)
CONSTRAINED = cg.Process(
    {"arrivals": "poisson", "wait": "gamma", "share": "beta"},
    {"arrivals": 2.0, "wait": (1, 1.5), "share": (1, 2)},
    {
        ("arrivals", "arrivals", 1): -0.08,
        ("arrivals", "wait", 0): 0.1,
        ("share", "share", 1): [[0, -1.5], [-1.5, 0]],
    },
)
SCENARIOS = {
    "mixed, sign-free": from_process(MIXED),
    "Poisson, gamma, beta": from_process(CONSTRAINED),
    "AR(1) 0.95, gaussian": persistent(np.positive, "gaussian"),
    "AR(1) 0.95, five with correlation 0.8": persistent(np.positive, "gaussian", 0.8, 5),
    "AR(1) 0.95, continuous": persistent(np.sinh, "continuous"),
    "AR(1) 0.95, rounded to counts": persistent(lambda path: np.floor(np.exp(1.5 + path)), "count"),
}


def codes(table: pd.DataFrame) -> np.ndarray:
    return table.apply(lambda x: x.cat.codes if x.dtype == "category" else x).to_numpy(float)


def trial(make: Maker, families: dict, rng: np.random.Generator) -> np.ndarray:
    """(plain or randomised, step): the share of series inside their interval."""
    frame = pd.concat([make(rng).add_suffix(str(copy)) for copy in range(SERIES // len(families))], axis=1)
    model = cg.Model(frame[:ROWS], families={name: families[name[:-1]] for name in frame})
    fit = model.fit(200, 100, chains=1, random_seed=rng, progressbar=False, cores=1)
    truth = codes(frame[ROWS:])
    paths = codes(fit.forecast_paths(STEPS, random_seed=rng)).reshape(-1, *truth.shape)
    tail = (1 - LEVEL) / 2
    lower, upper = np.quantile(paths, [tail, 1 - tail], axis=0, method="inverted_cdf")
    rank = (paths < truth).mean(axis=0) + rng.random(truth.shape) * (paths == truth).mean(axis=0)
    return np.mean([(lower <= truth) & (truth <= upper), (tail <= rank) & (rank < 1 - tail)], axis=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    trials = parser.parse_args().trials
    for category in (ConvergenceWarning, DataWarning):
        warnings.simplefilter("ignore", category)
    print(f"| process | covered | randomised | {' | '.join(HORIZONS)} |\n|{'---|' * (3 + len(HORIZONS))}")
    for seed, (name, scenario) in enumerate(SCENARIOS.items()):
        rng = np.random.default_rng(seed)
        plain, randomised = np.stack([trial(*scenario, rng) for _ in range(trials)], axis=1)
        parts = [plain, randomised, *(randomised[:, a - 1 : b] for a, b in HORIZONS.values())]
        shares = [100 * part.mean(axis=1) for part in parts]
        cells = [f"{share.mean():.1f} ± {share.std(ddof=1) / np.sqrt(trials):.1f}" for share in shares]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"{time.process_time():.0f} CPU-seconds")


if __name__ == "__main__":
    main()
