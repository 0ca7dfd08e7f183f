"""Fitting a sample, and scoring a ranking of its pairs."""

import argparse
import os
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cestgm_bayes as cg
from benchmarks.generators import Sample
from cestgm_bayes.errors import ConvergenceWarning, DataWarning

# The real data and the series with known graphs are not part of the repository.
SHARED = Path(os.environ.get("CESTGM_SHARED", Path(__file__).parent.parent.parent / "shared"))
QUICK = {"draws": 300, "tune": 100, "chains": 1}
DEFAULT = {"draws": None, "tune": None, "chains": 4}


def fit(sample: Sample, **run: Any) -> cg.Fit:
    return cg.Model(sample.frame, **sample.options).fit(
        **{"random_seed": 1, "progressbar": False, "cores": 1} | QUICK | run
    )


def upper(matrix: Any) -> np.ndarray:
    return np.asarray(matrix)[np.triu_indices(len(matrix), 1)]


def average_precision(score: np.ndarray, truth: np.ndarray) -> float:
    """Tied pairs share the precision at the end of their tie."""
    if not truth.any():
        return np.nan
    at_least = [
        len(values) - np.searchsorted(np.sort(values), score[truth]) for values in (score[truth], score)
    ]
    return float(np.mean(at_least[0] / at_least[1]))


def scores(score: np.ndarray, chosen: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    f1 = 2 * (chosen & truth).sum() / (chosen.sum() + truth.sum()) if truth.any() else np.nan
    return {"AP": average_precision(score, truth), "F1": f1, "false": int((chosen & ~truth).sum())}


def fit_scores(result: cg.Fit, sample: Sample) -> dict[str, float]:
    probability = upper(result.edge_probabilities())
    return scores(probability, probability > 0.5, upper(sample.truth))


def quiet() -> None:
    """Short chains and odd data are meant, so their warnings are not shown."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", DataWarning)


def each[T](function: Callable[..., T], arguments: Iterable[Any]) -> list[T]:
    """On all cores."""
    quiet()
    with ThreadPoolExecutor(int(os.environ.get("CESTGM_CORES", os.cpu_count() or 1))) as pool:
        return list(pool.map(function, arguments))


def generators(name: str, count: int) -> list[np.random.Generator]:
    """Seeded by the name of the case, and by CESTGM_SEED."""
    return np.random.default_rng([int(os.environ.get("CESTGM_SEED", 2)), *name.encode()]).spawn(count)


def show(title: str, table: pd.DataFrame, digits: int = 3) -> None:
    """As Markdown."""
    table = table.round(digits).reset_index()
    lines = [
        map(str, table.columns),
        ["---"] * table.shape[1],
        *(map(str, row) for row in table.astype(object).to_numpy()),
    ]
    print(f"\n### {title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)


def run_parts(description: str | None, *parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or all of them."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", choices=list(named))
    quiet()
    for name in parser.parse_args().parts or named:
        named[name]()
