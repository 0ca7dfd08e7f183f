"""False edges on data with subjects, seasons, covariates and short segments."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.generators import Rng, Sample, autoregressions, cestgm, sample_of
from benchmarks.scoring import each, fit, fit_scores, generators, run_parts, show, upper

SERIES, RUNS = 12, 8


def _beside(sample: Sample, **columns: np.ndarray) -> Sample:
    return replace(sample, frame=sample.frame.assign(**columns))


def _mixed(values: np.ndarray, rng: Rng) -> np.ndarray:
    """A third each of measurements, yes/no and counts."""
    values[:, 1::3] = values[:, 1::3] > 0
    values[:, 2::3] = rng.poisson(6 * np.exp(values[:, 2::3] / 3))
    return values


def panel(rng: Rng) -> Sample:
    means = 0.8 * rng.standard_normal((60, 1)) + 0.6 * rng.standard_normal((60, SERIES))
    values = autoregressions(rng, 0.4, 2400, SERIES) + np.repeat(means, 40, axis=0)
    return _beside(sample_of(_mixed(values, rng), subject="person"), person=np.arange(2400) // 40)


def seasonal(rng: Rng) -> Sample:
    season = 3 * np.sin(2 * np.pi * np.arange(1040)[:, None] / 52 + rng.uniform(-0.5, 0.5, SERIES))
    return sample_of(_mixed(season + autoregressions(rng, 0.4, 1040, SERIES), rng), covariates="season(52)")


def driven(rng: Rng) -> Sample:
    driver = rng.standard_normal(600)
    values = autoregressions(rng, 0.8, 600, SERIES) + np.outer(driver, rng.uniform(1, 2, SERIES))
    return _beside(sample_of(values, covariates="driver"), driver=driver)


def brief(rng: Rng, count: int = SERIES) -> Sample:
    """Pieces of one long path, too far apart to depend on each other."""
    sample = cestgm(rng, count, 300 * 20)
    frame = sample.frame[np.arange(6000) % 20 < 4].reset_index(drop=True)
    return _beside(replace(sample, frame=frame, options={"segment": "piece"}), piece=np.arange(1200) // 4)


CASES = {
    "60 subjects of 40 rows, correlated means": panel,
    "a strong shared season, `season()` given": seasonal,
    "persistent series with a shared covariate": driven,
    "300 segments of 4 rows, 21 series with 25 edges": partial(brief, count=21),
    "300 segments of 4 rows, 12 series with 14 edges": brief,
    "the latter kind of process, 1,200 unbroken rows": partial(cestgm, count=SERIES, rows=1200),
}


def _trial(sample: Sample) -> dict[str, float]:
    return fit_scores(fit(sample), sample) | {"absent": (~upper(sample.truth)).sum()}


def false_edges() -> None:
    rows = {}
    for name, make in CASES.items():
        found = pd.DataFrame(each(_trial, map(make, generators(name, RUNS))))
        absent = found["absent"].sum()
        rows[name] = {"absent pairs": absent, "% above 0.5": 100 * found["false"].sum() / absent}
    show("Structured data", pd.DataFrame.from_dict(rows, orient="index").rename_axis("data"), 2)


if __name__ == "__main__":
    run_parts(__doc__, false_edges)
